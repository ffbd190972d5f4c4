"""Any classifier's probabilities, and which samples they say something about."""

from typing import Any

import numpy as np

from .._base.nesting import find_final
from .._base.subclasses import shortcut_holds
from .._combiners.base import BaseCombiner, find_answered
from .._core.blocks import Arrays
from .._core.columns import spread
from .._ensemble.base import predictor_of
from .._validation.matching import NameIndex
from .options import refuse_without_probabilities


def ask_probabilities(model: Any, X: Any) -> np.ndarray:
    refuse_without_probabilities(model)
    probas = np.asarray(model.predict_proba(X), np.float64)
    if len(gaps := np.flatnonzero(np.isnan(probas).any(axis=1))):
        raise ValueError(
            f"The probabilities of estimator are NaN at row {gaps[0]}. Repair the "
            "estimator or its input."
        )
    return probas


def ask_with_answered(model: Any, X: Any) -> Arrays:
    """Also return which samples any member answered. Members are called once."""
    model, X = find_final(model, X, _has_members) or (model, X)
    if _is_ensemble(model):
        return predictor_of(model, X).combine(ask_with_answered, X)
    probas = ask_probabilities(model, X)
    if isinstance(model, BaseCombiner):
        return probas, find_answered(model, X)
    return probas, np.ones(len(probas), bool)


def ask_in_fold(whole: Any, model: Any, X: Any) -> Arrays:
    """As `ask_with_answered`, with 0 for the classes that only the ``whole`` fit saw."""
    probas, answered = ask_with_answered(model, X)
    classes = np.asarray(whole.classes_).tolist()
    columns = NameIndex(classes).find(np.asarray(model.classes_).tolist())
    return spread(probas, columns, len(classes), 0.0), answered


def confidence_in(
    winner: np.ndarray, probas: np.ndarray, answered: np.ndarray
) -> np.ndarray:
    return probas[np.arange(len(winner)), winner] * answered


def _is_ensemble(model: Any) -> bool:
    return shortcut_holds(model, "_ask", ["predict_proba"])


def _has_members(model: Any) -> bool:
    return _is_ensemble(model) or isinstance(model, BaseCombiner)
