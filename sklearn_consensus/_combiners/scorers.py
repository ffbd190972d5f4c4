"""Scorers as functions of arrays. The common ones skip scikit-learn's checks."""

import warnings
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring as check_sklearn_scoring

from .._base.stand_in import StandIn
from .._probability.greedy import Metric
from .._validation.labels import preview

# (predicted columns, true columns, how much each sample counts) -> the score
LabelMetric = Callable[..., float]


def _on_probabilities(classes: np.ndarray, with_scores: bool = False) -> StandIn:
    """Return a classifier whose X is the probabilities that it gives."""

    def scores(X: np.ndarray) -> np.ndarray:
        return np.log(X.clip(np.finfo(float).tiny)) if len(classes) == 2 else X

    return StandIn(
        classes,
        lambda X: classes[X.argmax(axis=1)],
        np.asarray,
        scores if with_scores else None,
    )


def _tally(predicted: np.ndarray, y: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
    """Return each class's weight of hits, of true samples and of predicted ones."""
    tallies = (y, counts * (predicted == y)), (y, counts), (predicted, counts)
    n_classes = max(predicted.max(), y.max(), 1) + 1
    return [np.bincount(k, weight, n_classes) for k, weight in tallies]


def _accuracy(predicted: np.ndarray, y: np.ndarray, counts: np.ndarray) -> float:
    return np.average(predicted == y, weights=counts)


def _balanced_accuracy(predicted: np.ndarray, y: np.ndarray, counts: np.ndarray) -> float:
    hits, true, _ = _tally(predicted, y, counts)
    return np.mean(hits[true > 0] / true[true > 0])


def _f1(
    predicted: np.ndarray, y: np.ndarray, counts: np.ndarray, column: int | None = None
) -> float:
    hits, true, chosen = _tally(predicted, y, counts)
    seen = true + chosen > 0
    scores = 2 * hits / np.where(seen, true + chosen, 1)
    return scores[seen].mean() if column is None else scores[column]


def find_direct_metric(scoring: Any, classes: np.ndarray) -> LabelMetric | None:
    """Return a quick form of the scorer, if it is a common one of predicted classes."""
    direct: dict[str, LabelMetric] = {
        "accuracy": _accuracy,
        "balanced_accuracy": _balanced_accuracy,
        "f1_macro": _f1,
    }
    if len(classes) == 2 and 1 in classes.tolist():
        direct["f1"] = partial(_f1, column=classes.tolist().index(1))
    return direct.get(scoring) if isinstance(scoring, str) else None


def binary_roc_auc(scores: np.ndarray, y: np.ndarray, counts: np.ndarray) -> float:
    """``scores`` are those of the second class. Both classes must have some weight."""
    _, level = np.unique(scores, return_inverse=True)
    low, high = np.bincount(level, counts * (y == 0)), np.bincount(level, counts * y)
    return high @ (low.cumsum() - low / 2) / (low.sum() * high.sum())


def check_scoring(scoring: Any) -> Any:
    if not isinstance(scoring, str) and not callable(scoring):
        raise TypeError(
            "scoring must be one scorer: a name such as 'f1_macro', or the result of "
            f"make_scorer; got {scoring!r}."
        )
    return check_sklearn_scoring(None, scoring)


def call_scorer(scorer: Any, model: Any, X: Any, y: np.ndarray, **params: Any) -> Any:
    """Return the score, or None if it needs a method that the model lacks."""
    try:
        return scorer(model, X, y, **params)
    except AttributeError as error:
        methods = ("predict_proba", "decision_function")
        if not any(m in str(error) and not hasattr(model, m) for m in methods):
            raise
        return None


def check_label_scoring(scoring: Any) -> None:
    """Refuse a scorer that needs more than the predicted classes."""
    scorer, classes = check_scoring(scoring), np.arange(3)
    try:
        with warnings.catch_warnings(action="ignore"):
            score = call_scorer(scorer, StandIn(classes, np.asarray), classes, classes)
    except Exception:  # These classes are made up. A real fault shows on the real ones.
        return
    if score is None:
        raise ValueError(
            f"scoring={scoring!r} reads probabilities or scores, which no decision "
            "changes. Choose a scorer of predicted classes, such as 'balanced_accuracy' "
            "or 'f1_macro', or use the estimator as it is."
        )


def make_label_metric(scoring: Any, classes: np.ndarray) -> LabelMetric:
    """Return the metric of a scorer of predicted classes. An undefined score is -inf."""
    scorer, model = check_scoring(scoring), StandIn(classes, np.asarray)

    def metric(predicted: np.ndarray, y: np.ndarray, counts: np.ndarray) -> float:
        score = _call_weighted(scorer, model, classes[predicted], classes[y], counts)
        return -np.inf if score != score else _one_number(score)

    return find_direct_metric(scoring, classes) or metric


def _call_weighted(
    scorer: Any, model: StandIn, X: np.ndarray, y: np.ndarray, counts: np.ndarray
) -> Any:
    if (counts == 1).all():
        return scorer(model, X, y)
    try:
        return scorer(model, X, y, sample_weight=counts)
    except TypeError as error:
        if "sample_weight" in str(error):
            error.add_note("Let scoring's metric take sample_weight, or pass none.")
        raise


def make_metric(
    scoring: Any, classes: np.ndarray, y: np.ndarray, counts: np.ndarray
) -> Metric | None:
    """Return the metric, or None for log loss. ``y`` holds columns of ``classes``."""
    name = scoring if isinstance(scoring, str) else None
    if name == "neg_log_loss":
        return None
    if name == "roc_auc" and len(classes) == len(np.unique(y)) == 2:
        return lambda probas: binary_roc_auc(probas[:, 1], y, counts)
    if direct := find_direct_metric(scoring, classes):
        return lambda probas: direct(probas.argmax(axis=1), y, counts)
    return _from_scorer(check_scoring(scoring), classes, y, counts)


def _from_scorer(
    scorer: Any, classes: np.ndarray, y: np.ndarray, counts: np.ndarray
) -> Metric:
    labels, lacking = classes[y], np.delete(classes, y)
    model = _on_probabilities(classes)

    def call(probas: np.ndarray) -> Any:
        nonlocal model
        try:
            return _call_weighted(scorer, model, probas, labels, counts)
        except AttributeError as error:
            if "decision_function" not in str(error):
                raise
        # Only a scorer that takes nothing else gets scores.
        model = _on_probabilities(classes, with_scores=True)
        return _call_weighted(scorer, model, probas, labels, counts)

    def metric(probas: np.ndarray) -> float:
        try:
            return _one_number(call(probas))
        except ValueError as error:
            if not len(lacking):
                raise
            raise ValueError(
                f"scoring failed on samples that lack the classes {preview(lacking)}. "
                "Fit on samples of every class, or choose a scorer that does without, "
                f"such as 'neg_log_loss' or 'accuracy'. The failure was: {error}"
            ) from error

    return metric


def _one_number(score: Any) -> float:
    if not isinstance(score, Real) or np.isnan(float(score)):
        raise ValueError(
            f"scoring gave {score!r}, where one number is needed. Choose a single "
            "scorer that is defined on these labels."
        )
    return float(score)
