"""Any classifier's predictions, with its confidence in them."""

from typing import Any

import numpy as np

from .._base.nesting import find_final
from .._combiners.base import ask_with_confidence
from .._members.calling.predictions import scores_to_probas
from .._members.fitting.inspection import refuse_pairwise_scores
from .._members.function import FunctionClassifier, predict_with_probas


def predict_with_confidence(model: Any, X: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return a fitted classifier's labels and confidence. Members are called once."""
    labels, confidence = _read(model, X)
    confidence = np.asarray(confidence, np.float64)
    if np.isnan(confidence).any():
        raise ValueError(
            f"The confidence of estimator is NaN at row {np.isnan(confidence).argmax()}. "
            "Repair the estimator or its input."
        )
    return np.asarray(labels).reshape(confidence.shape), confidence


def _read(model: Any, X: Any) -> tuple[Any, Any]:
    if found := find_final(model, X, lambda m: hasattr(m, "predict_confidence")):
        return ask_with_confidence(*found)

    if found := find_final(model, X, _is_scoring_function):
        labels, probas = predict_with_probas(*found)
    else:
        probas = _probabilities(model, X)
        labels = np.asarray(model.predict(X)).ravel()
    # A tuned threshold can predict a class that is not the most probable.
    classes = np.asarray(model.classes_)
    order = classes.argsort()
    columns = order[classes[order].searchsorted(labels)]
    return labels, probas[np.arange(len(labels)), columns]


def _is_scoring_function(model: Any) -> bool:
    return isinstance(model, FunctionClassifier) and model.output != "label"


def _probabilities(model: Any, X: Any) -> np.ndarray:
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X))
    if not hasattr(model, "decision_function"):
        raise TypeError(
            "estimator gives no confidence: it needs predict_confidence, predict_proba "
            "or decision_function. Choose a classifier that scores its classes."
        )
    refuse_pairwise_scores(model, "estimator")
    scores = np.asarray(model.decision_function(X), np.float64)
    if scores.size == len(scores):
        scores = np.column_stack([np.zeros(len(scores)), scores])
    return scores_to_probas(scores)
