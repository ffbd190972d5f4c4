"""The threshold on confidence that meets a coverage or a risk."""

import math

import numpy as np
from scipy.stats import binom

from .._core.warn import warn

_N_CANDIDATES = 20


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
