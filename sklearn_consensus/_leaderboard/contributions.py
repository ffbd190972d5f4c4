"""What a combiner's score loses without one of the members."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._combiners.adapter import check_combiner
from .._core.warn import hold_back_warnings
from .._held_out.cross_fit import FittedFold, cross_fit
from .._held_out.splitting import Split
from .._members.capabilities import is_frozen
from .._members.cloning import clone_model
from .combiners import predict_folds, splits_for
from .intervals import Difference
from .metrics import Scored, ScoreEstimator
from .predictions import Predictions
from .ranking import Columns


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
        with hold_back_warnings():
            answers = _predict_without(member, combiner, metric, splits)
        if answers is not None:
            without = Scored(answers, metric.estimate(answers))
            found[member] = metric.compare(with_all, without)
    return found


def _predict_without(
    member: int, combiner: Any, metric: ScoreEstimator, splits: Sequence[Split]
) -> Predictions | None:
    table = metric.table
    others = np.delete(np.arange(table.outputs.shape[1]), member)
    fewer = replace(table, outputs=table.outputs.take(members=others))
    combiner = clone_model(combiner)
    try:
        check_combiner(combiner, table.outputs.members, fewer.outputs.members, True)
        return predict_folds(cross_fit(combiner, fewer, splits), metric.needs_probas)
    except ValueError:  # It cannot do without this member, as when no other has weight.
        return None
