"""Fit the ensemble inside a cascade, and keep its outputs on rows that it did not see."""

import copy
from typing import Any, NamedTuple

import joblib
import numpy as np

from .._ensemble.parts import (
    fit_keeping_outputs,
    parts_of,
    score_in_folds,
    trains_members,
)
from .._members.kinds import is_fitted, is_frozen
from .._members.nesting import fresh
from .._members.rows import read_target
from .._members.splitting import first_tests, is_auto, make_splits
from .._outputs.stack import Stack


class Folds(NamedTuple):
    """How to score members out of fold, if the ensemble does not do so itself."""

    cv: Any
    params: dict[str, Any]  # of the splitter
    n_jobs: int | None


class Fit(NamedTuple):
    estimator: Any
    held_out: Stack | None = None  # of the members that the combiner uses
    saw_X: bool = False  # whether any member was trained on it


def fit_ensemble(
    estimator: Any, X: Any, y: Any, params: dict[str, Any], folds: Folds | None
) -> Fit:
    if is_frozen(estimator):
        return Fit(estimator)
    if y is None and is_fitted(estimator):
        return Fit(copy.copy(estimator))  # so that a later fit of it changes nothing

    ensemble, trains = fresh(estimator), trains_members(estimator)
    held = fit_keeping_outputs(ensemble, X, y, params)
    if trains and folds is not None:
        cv = ensemble.cv if is_auto(folds.cv) else folds.cv
        # Splitters have no equality, so they are compared by their contents.
        if held is None or joblib.hash(cv) != joblib.hash(ensemble.cv):
            labels = read_target(y, X)
            splits = make_splits(cv, X, labels, folds.params)
            held = score_in_folds(ensemble, X, labels, params, splits, folds.n_jobs)
    if held is None:
        return Fit(ensemble, None, trains)
    (stack, rows), (pool, _, question, _) = held, parts_of(ensemble)
    members = np.array([stack.members.index(pool.names[m]) for m in question.members])
    return Fit(ensemble, stack.take(members, first_tests(rows)), trains)
