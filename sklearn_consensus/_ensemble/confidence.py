"""Any classifier's confidence, and the threshold that meets a target."""

import math
from typing import Any

import numpy as np
from scipy.stats import binom

from .._core.warn import warn
from .outputs import scores_to_probas
from .wiring import reach_through, refuse_pairwise_scores

_N_CANDIDATES = 20


def confidence_of(model: Any, X: Any) -> np.ndarray:
    """Return a fitted classifier's confidence in each of its predictions."""
    confidence = np.asarray(_read_confidence(model, X), np.float64)
    if np.isnan(confidence).any():
        raise ValueError(
            f"The confidence of estimator is NaN at row {np.isnan(confidence).argmax()}. "
            "Repair the estimator or its input."
        )
    return confidence


def _read_confidence(model: Any, X: Any) -> np.ndarray:
    if found := reach_through(model, X, lambda m: hasattr(m, "predict_confidence")):
        inner, transformed = found
        return inner.predict_confidence(transformed)
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X)).max(axis=1)
    if not hasattr(model, "decision_function"):
        raise TypeError(
            "estimator gives no confidence: it needs predict_confidence, predict_proba "
            "or decision_function. "
            "Choose a classifier that scores its classes."
        )
    refuse_pairwise_scores(model, "estimator")
    scores = np.asarray(model.decision_function(X), np.float64)
    if scores.size == len(scores):
        scores = np.column_stack([np.zeros(len(scores)), scores])
    return scores_to_probas(scores).max(axis=1)


def threshold_for_coverage(confidence: np.ndarray, coverage: float) -> float:
    """Return the highest threshold that accepts at least ``coverage`` of the samples."""
    if coverage == 1:
        return -math.inf  # so that new samples are all accepted too
    shares = np.arange(1, len(confidence) + 1) / len(confidence)
    return float(np.sort(confidence)[::-1][shares.searchsorted(coverage)])


def threshold_for_risk(
    confidence: np.ndarray, wrong: np.ndarray, max_risk: float, confidence_level: float
) -> float:
    """Return the lowest threshold whose error rate is provably at most ``max_risk``.

    A candidate accepts what lies strictly above a quantile. Given that quantile, those
    samples are independent draws from the accepted population, so their count of errors
    is exactly binomial even though the quantile came from the same data.
    """
    positions = np.arange(1, _N_CANDIDATES) * len(confidence) // _N_CANDIDATES
    quantiles = np.sort(confidence)[np.maximum(positions - 1, 0)]
    for threshold in [-math.inf, *np.nextafter(quantiles, math.inf)]:
        errors = wrong[confidence >= threshold]
        # The Clopper-Pearson upper bound is at most max_risk, after Bonferroni.
        p_value = binom.cdf(errors.sum(), len(errors), max_risk)
        if p_value <= (1 - confidence_level) / _N_CANDIDATES:
            return float(threshold)
    warn(
        f"No threshold keeps the error rate under max_risk={max_risk} at "
        f"confidence_level={confidence_level} on these {len(wrong)} samples, so every "
        "sample will be rejected. Raise max_risk, or use more data or a better model.",
        UserWarning,
    )
    return math.inf
