"""The error rate among accepted samples, against the share accepted."""

import numpy as np
from numpy.typing import ArrayLike

from .._validation.arrays import as_numbers
from .._validation.labels import ABSENT, factorize, is_text, to_labels, to_positions
from .._validation.matching import NameIndex, find_rows
from .._validation.tables import pandas_index


def risk_coverage_curve(
    y_true: ArrayLike, y_pred: ArrayLike, y_score: ArrayLike
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compute the error rate and the share accepted at each confidence threshold.

    Samples of equal confidence are accepted together, so the curve has one point for
    each distinct confidence and does not depend on the order of the rows.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        True labels.
    y_pred : array-like of shape (n_samples,)
        Predicted classes.
    y_score : array-like of shape (n_samples,)
        Confidence in each prediction, such as ``predict_confidence``.

    Returns
    -------
    coverage : ndarray of shape (n_thresholds,)
        Share of the samples with ``y_score >= threshold``, rising to 1.
    risk : ndarray of shape (n_thresholds,)
        Error rate among those samples.
    thresholds : ndarray of shape (n_thresholds,)
        The distinct confidences, falling.

    See Also
    --------
    RiskCoverageDisplay : Draws it.
    RejectOptionClassifier : Choose a point on it.

    Examples
    --------
    >>> from sklearn_consensus import risk_coverage_curve
    >>> risk_coverage_curve([0, 1, 1, 0], [0, 1, 0, 0], [0.9, 0.8, 0.6, 0.6])
    (array([0.25, 0.5 , 1.  ]), array([0.  , 0.  , 0.25]), array([0.9, 0.8, 0.6]))
    """
    truth, predicted = np.asarray(y_true), np.asarray(y_pred)
    if (rows := find_rows(pandas_index(y_pred), y_true, "y_true")) is not None:
        truth = to_labels(rows, truth)
    scores = as_numbers(y_score, "y_score").astype(np.float64)
    if truth.ndim != 1 or not truth.shape == predicted.shape == scores.shape:
        raise ValueError(
            "y_true, y_pred and y_score must each have the shape (n_samples,); got "
            f"{truth.shape}, {predicted.shape} and {scores.shape}. For probabilities, "
            "pass y_score=probas.max(axis=1)."
        )
    if np.isnan(scores).any():
        raise ValueError("y_score holds NaN. Give every prediction a confidence.")
    classes = np.unique(predicted)
    if (
        len(classes)
        and is_text(truth[:1]) != is_text(classes)
        and (NameIndex(classes.tolist()).find(np.unique(truth).tolist()) == ABSENT).all()
    ):
        raise ValueError(
            "One of y_true and y_pred holds text and the other numbers. Turn column "
            "indices into labels with classes[winner]."
        )
    labels, positions = factorize(truth)
    if ABSENT in positions:
        raise ValueError("y_true has gaps. Drop the samples that have no label.")
    found = NameIndex(classes.tolist()).find(labels)
    wrong = found[positions] != to_positions(predicted, classes)
    negated, group, counts = np.unique(-scores, return_inverse=True, return_counts=True)
    accepted = counts.cumsum()
    errors = np.bincount(group, wrong, len(counts)).cumsum()
    return accepted / max(len(scores), 1), errors / accepted, 0 - negated
