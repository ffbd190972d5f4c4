"""What a combiner's score loses without one of the members."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._combiners.adapter import check_combiner
from .._combiners.calibrated import CalibratedPoolCombiner, RefittablePool
from .._core.warn import hold_back_warnings
from .._held_out.cross_fit import FittedFold, cross_fit
from .._held_out.splitting import Split
from .._members.capabilities import is_frozen
from .._members.cloning import clone_model
from .._outputs.outputs import as_outputs
from .combiners import predict_folds, splits_for
from .intervals import Difference
from .metrics import Scored, ScoreEstimator
from .ranking import Columns
from .table import Table


def ready_for_refits(combiner: Any) -> Any:
    """Return the same combiner, in a form that is quicker to fit again if it has one."""
    if type(combiner) is CalibratedPoolCombiner:
        return RefittablePool(**combiner.get_params())
    return combiner


def choose_members(
    folds: Sequence[FittedFold], columns: Columns, n_members: int
) -> list[int]:
    """Sort the members by their weight in the combiner, their answers and their score."""
    weights = np.zeros(n_members)
    for fold in folds:
        if hasattr(fold.combiner, "weights_"):
            weights[fold.used] += fold.combiner.weights_[fold.combiner.used_positions()]
    keys = [columns[key][:n_members] for key in ("score", "answered")]
    return np.lexsort(-np.array([*keys, weights])).tolist()


def measure_contributions(
    combiner: Any,
    folds: Sequence[FittedFold],
    with_all: Scored,
    members: Sequence[int],
    metric: ScoreEstimator,
    splits: Sequence[Split],
) -> dict[int, Difference]:
    """Return the contributions of those ``members`` that the combiner can do without.

    ``folds`` hold the combiner as it was fitted with all members.
    """
    if is_frozen(combiner) or len(metric.table.outputs.members) == 1:
        return {}
    splits, found = splits_for(combiner, metric.table, splits), {}
    for member in members:
        if isinstance(combiner, RefittablePool):
            refits = _refit_pools(member, folds, metric.table)
        else:
            refits = _fit_anew(member, combiner, metric.table, splits)
        try:
            with hold_back_warnings():
                answers = predict_folds(refits, metric.needs_probas)
        except ValueError:  # It cannot do without this one, as when no other has weight.
            continue
        found[member] = metric.compare(
            with_all, Scored(answers, metric.estimate(answers))
        )
    return found


def _fit_anew(
    member: int, combiner: Any, table: Table, splits: Sequence[Split]
) -> Iterator[FittedFold]:
    others = np.delete(np.arange(table.outputs.shape[1]), member)
    fewer = replace(table, outputs=table.outputs.take(members=others))
    combiner = clone_model(combiner)
    check_combiner(combiner, table.outputs.members, fewer.outputs.members, True)
    yield from cross_fit(combiner, fewer, splits)


def _refit_pools(
    member: int, folds: Sequence[FittedFold], table: Table
) -> Iterator[FittedFold]:
    for fold in folds:
        pool = fold.model.without(member)
        used = pool.used_positions()
        outputs = as_outputs(table.outputs.take(fold.rows, used))
        yield FittedFold(pool, used, outputs, fold.rows, pool)
