"""Cross-validate the combiners of a leaderboard on its table."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._base.nesting import is_estimator
from .._combiners.adapter import check_combiner, needs_training
from .._combiners.calibrated import CalibratedPoolCombiner
from .._ensemble.base import BaseEnsemble
from .._evaluation.comparison import name_rules
from .._held_out.cross_fit import FittedFold, follow_folds
from .._held_out.splitting import Split, is_auto, make_splits
from .._members.cloning import clone_model
from .._members.estimator_list import NamedEstimators
from .._members.fitting.encoding import encode_if_needed
from .._members.libraries import scores_pairs
from .._validation.labels import to_positions
from .predictions import Predictions, if_complete, join_folds
from .table import Table


def check_combiners(
    combiners: Any, ensembles_combiner: Any, table: Table
) -> NamedEstimators:
    """Return checked clones, by name."""
    first = [] if ensembles_combiner is None else [("ensemble", ensembles_combiner)]
    if combiners is None:
        first = first or [("calibrated pool", CalibratedPoolCombiner())]
        combiners = {"mean": "sum"}
    members, checked = table.outputs.members, []
    for name, combiner in first + name_rules(combiners):
        combiner = clone_model(combiner) if is_estimator(combiner) else combiner
        check_combiner(combiner, members, members, has_y=True)
        checked.append((name, encode_if_needed(combiner, table.outputs.classes)))
    return checked


def split_table(table: Table, cv: Any, ensemble: BaseEnsemble | None) -> list[Split]:
    """Return the folds in which combiners are scored."""
    if is_auto(cv):
        if table.splits is None and table.outputs.folds is None:
            raise ValueError(
                "This ensemble was saved by sklearn-consensus 0.3, which did not record "
                "the rows that each fold trained on, so a combiner could be trained on "
                "the future. Fit the ensemble again, or pass a cv for its held-out "
                "rows, such as cv=TimeSeriesSplit(4) if they are in order of time."
            )
        if splits := follow_folds(table):
            return splits
        if ensemble is not None and table.splits == []:  # Its members came fitted.
            cv = ensemble.cv
    by_group = {} if table.groups is None else {"groups": table.groups}
    return make_splits(cv, table.y[:, None], table.y, by_group)


def splits_for(combiner: Any, table: Table, splits: Sequence[Split]) -> list[Split]:
    """Test only rows with an answer. A combiner that learns nothing needs no folds."""
    rows = np.flatnonzero(table.outputs.find_answered())
    if not needs_training(combiner):
        return [(table.rows, rows)]
    return [(train, np.intersect1d(test, rows)) for train, test in splits]


def predict_folds(folds: Iterable[FittedFold], with_probas: bool) -> Predictions:
    return join_folds([predict_fold(fold, with_probas) for fold in folds])


def predict_fold(fold: FittedFold, with_probas: bool) -> Predictions:
    combiner: Any = fold.combiner
    outputs, rows = fold.outputs, fold.rows
    with warnings.catch_warnings():  # What it then answers is scored like the rest.
        warnings.filterwarnings("ignore", ".* have no answer from any member")
        labels = to_positions(combiner.predict(outputs), outputs.classes)
        if with_probas and hasattr(combiner, "predict_proba"):
            probas = combiner.predict_proba(outputs)
            return Predictions(rows, labels, probas, _decision_values(fold))
        if with_probas and hasattr(combiner, "decision_function"):
            return Predictions(rows, labels, scores=combiner.decision_function(outputs))
    return Predictions(rows, labels)


def _decision_values(fold: FittedFold) -> np.ndarray | None:
    if not hasattr(fold.combiner, "decision_function") or scores_pairs(fold.model):
        return None
    try:
        return if_complete(fold.combiner.decision_function(fold.outputs))
    except ValueError:  # as from bagging, if a bag lacks a class
        return None
