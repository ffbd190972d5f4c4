"""Estimates, their sampling error, and the confidence intervals that follow."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

UNBOUNDED = -math.inf, math.inf


class Estimate(NamedTuple):
    """A score, and how much it would vary from one sample of rows to another."""

    value: float
    # What each independent part of the rows adds to the error. Their squares sum to the
    # variance, and two estimates from the same rows have the same parts.
    deviations: np.ndarray
    # What one more wrong answer would cost. Half of such an answer counts in the
    # variance, so that a score without errors does not look certain.
    step: float
    degrees_of_freedom: float = math.inf
    bounds: tuple[float, float] = UNBOUNDED


def unknown_estimate(value: float = math.nan) -> Estimate:
    """Return an estimate whose error cannot be told."""
    return Estimate(value, np.full(1, np.nan), math.nan)


def _quantile(degrees_of_freedom: float, confidence_level: float) -> float:
    share = (1 + confidence_level) / 2
    exact = math.isinf(degrees_of_freedom)
    return float(ndtri(share) if exact else stdtrit(degrees_of_freedom, share))


def score_interval(estimate: Estimate, confidence_level: float) -> tuple[float, float]:
    """Return Wilson's interval, at the sample size that would give the same variance.

    It holds each true value from which the estimate is at most a quantile away, where the
    variance shrinks toward a bound of the score. So near a bound it is not symmetric.
    """
    value, deviations, step, degrees_of_freedom, bounds = estimate
    z = _quantile(degrees_of_freedom, confidence_level)
    variance = deviations @ deviations + step**2 / 2
    if not z * variance > 0:  # It is 0 or NaN.
        return value - z * variance, value + z * variance
    if bounds == (0, 1):
        ratio = z**2 * variance / (value * (1 - value) + step / 2)
        centre = (value + ratio / 2) / (1 + ratio)
        radius = math.sqrt(ratio * value * (1 - value) + ratio**2 / 4) / (1 + ratio)
    elif bounds != UNBOUNDED:
        shortfall = bounds[1] - value
        ratio = z**2 * variance / (shortfall + step / 2)
        centre, radius = value - ratio / 2, math.sqrt(ratio * shortfall + ratio**2 / 4)
    else:
        centre, radius = value, z * math.sqrt(variance)
    low, high = np.clip([centre - radius, centre + radius], *bounds)
    return min(low, value), max(high, value)  # against rounding


class Difference(NamedTuple):
    """One score less another, on the same rows."""

    value: float = math.nan
    standard_error: float = math.nan
    degrees_of_freedom: float = math.inf
    largest: float = math.inf  # that the bounds of the scores allow

    def interval(self, confidence_level: float) -> tuple[float, float]:
        z = _quantile(self.degrees_of_freedom, confidence_level)
        ends = self.value - z * self.standard_error, self.value + z * self.standard_error
        low, high = np.clip(ends, -self.largest, self.largest)
        return low, high


def subtract(first: Estimate, second: Estimate) -> Difference:
    """Return the first less the second, both from the same rows."""
    deviations = first.deviations - second.deviations
    # One more row in favour of each side, as in Bonett and Price's interval.
    variance = deviations @ deviations + first.step**2 + second.step**2
    return Difference(
        first.value - second.value,
        math.sqrt(variance),
        first.degrees_of_freedom,
        first.bounds[1] - first.bounds[0],
    )


def level_for_each(confidence_level: float, n_intervals: int) -> float:
    """Return the level at which so many intervals all hold together (Bonferroni)."""
    return 1 - (1 - confidence_level) / max(n_intervals, 1)
