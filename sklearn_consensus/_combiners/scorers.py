"""Scorers as functions of probabilities. The common ones skip scikit-learn's checks."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring as check_sklearn_scoring

from .._base.stand_in import StandIn
from .._probability.greedy import Metric
from .._validation.labels import preview


def _on_probabilities(classes: np.ndarray, with_scores: bool = False) -> StandIn:
    """Return a classifier whose X is its own probabilities."""

    def scores(X: np.ndarray) -> np.ndarray:
        return np.log(X.clip(np.finfo(float).tiny)) if len(classes) == 2 else X

    return StandIn(
        classes,
        lambda X: classes[X.argmax(axis=1)],
        np.asarray,
        scores if with_scores else None,
    )


def _tally(probas: np.ndarray, y: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
    """Return each class's weight of hits, of true samples and of predicted ones."""
    winner = probas.argmax(axis=1)
    tallies = (y, counts * (winner == y)), (y, counts), (winner, counts)
    return [np.bincount(k, weight, probas.shape[1]) for k, weight in tallies]


def _accuracy(probas: np.ndarray, y: np.ndarray, counts: np.ndarray) -> float:
    return np.average(probas.argmax(axis=1) == y, weights=counts)


def _balanced_accuracy(probas: np.ndarray, y: np.ndarray, counts: np.ndarray) -> float:
    hits, true, _ = _tally(probas, y, counts)
    return np.mean(hits[true > 0] / true[true > 0])


def _f1(
    probas: np.ndarray, y: np.ndarray, counts: np.ndarray, column: int | None = None
) -> float:
    hits, true, predicted = _tally(probas, y, counts)
    seen = true + predicted > 0
    scores = 2 * hits / np.where(seen, true + predicted, 1)
    return scores[seen].mean() if column is None else scores[column]


def _roc_auc(probas: np.ndarray, y: np.ndarray, counts: np.ndarray) -> float:
    _, level = np.unique(probas[:, 1], return_inverse=True)
    low, high = np.bincount(level, counts * (y == 0)), np.bincount(level, counts * y)
    return high @ (low.cumsum() - low / 2) / (low.sum() * high.sum())


def check_scoring(scoring: Any) -> Any:
    if not isinstance(scoring, str) and not callable(scoring):
        raise TypeError(
            "scoring must be one scorer: a name such as 'roc_auc', or the result of "
            f"make_scorer; got {scoring!r}."
        )
    return check_sklearn_scoring(None, scoring)


def make_metric(
    scoring: Any, classes: np.ndarray, y: np.ndarray, counts: np.ndarray
) -> Metric | None:
    """Return the metric, or None for log loss. ``y`` holds columns of ``classes``."""
    direct: dict[str, Callable[..., float]] = {
        "accuracy": _accuracy,
        "balanced_accuracy": _balanced_accuracy,
        "f1_macro": _f1,
    }
    if len(classes) == len(np.unique(y)) == 2:
        direct["roc_auc"] = _roc_auc
        if 1 in classes.tolist():
            direct["f1"] = partial(_f1, column=classes.tolist().index(1))
    if isinstance(scoring, str) and scoring == "neg_log_loss":
        return None
    if isinstance(scoring, str) and scoring in direct:
        return partial(direct[scoring], y=y, counts=counts)

    return _from_scorer(check_scoring(scoring), classes, y, counts)


def _from_scorer(
    scorer: Any, classes: np.ndarray, y: np.ndarray, counts: np.ndarray
) -> Metric:
    labels, lacking = classes[y], np.delete(classes, y)
    weighted = {} if (counts == 1).all() else {"sample_weight": counts}
    model = _on_probabilities(classes)

    def call(probas: np.ndarray) -> Any:
        nonlocal model
        try:
            return scorer(model, probas, labels, **weighted)
        except AttributeError as error:
            if "decision_function" not in str(error):
                raise
        # Only a scorer that takes nothing else gets scores.
        model = _on_probabilities(classes, with_scores=True)
        return scorer(model, probas, labels, **weighted)

    def metric(probas: np.ndarray) -> float:
        try:
            return _one_number(call(probas))
        except TypeError as error:
            if "sample_weight" in str(error):
                error.add_note("Let scoring's metric take sample_weight, or pass none.")
            raise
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
