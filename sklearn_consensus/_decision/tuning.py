"""Find the costs whose decisions suit a scorer best.

A rare class has few held-out rows, so its observed counts are noisy. The search scores a
blend of those and of the counts that the probabilities expect, which is steadier.
"""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from .._combiners.scorers import LabelMetric, make_label_metric
from .._core.columns import one_hot
from .._probability.calibration import apply_pool, fit_pool
from .costs import decide

# The observed counts make up half of the blend once the rarest class has this many rows.
_ROWS_FOR_HALF = 200
# Powers of the class shares. At 1, calibrated probabilities treat all classes alike.
_POWERS = np.linspace(-2, 6, 161)
_FACTORS = np.exp(np.linspace(-4, 4, 81))
_MOST_CLASSES_TUNED_SINGLY = 30
# From this many labels a class, on average, the tuned factors count in full.
_ENOUGH_LABELS = 50
_N_CUTS, _MOST_SWEEPS, _N_TRIED_AT_ONCE = 1025, 4, 17

# What is being tried -> its score
Score = Callable[[np.ndarray], float]


class Sample(NamedTuple):
    """Held-out probabilities. ``y`` holds columns, and other values mean no label."""

    probas: np.ndarray
    y: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(part[rows] for part in self))

    def labelled(self) -> Self:
        known = (self.y >= 0) & (self.y < self.probas.shape[1])
        return self.take(known & (self.weights > 0))


def tune_costs(
    scoring: Any, classes: np.ndarray, sample: Sample, grades: np.ndarray | None
) -> np.ndarray:
    """Return the table of costs. With ``grades`` it cuts the expected grade."""
    probas, y, weights = sample = sample.labelled()
    mistakes = 1 - np.eye(len(classes))
    if len(np.unique(y)) < 2:  # as in a fold of very few labels
        return mistakes
    shares = np.bincount(y, weights, len(classes)) / weights.sum()
    if len(classes) == 2:  # The one cut is then a threshold on the probability.
        grades = np.arange(2.0)
    # Some of the decisions that are tried never predict a class, and metrics warn of it.
    with warnings.catch_warnings(action="ignore"):
        score = _make_score(make_label_metric(scoring, classes), sample)
        if grades is None:
            costs = _tune_factors(score, probas, shares)[:, None] * mistakes
        else:
            rising = grades.argsort()
            cuts = _tune_cuts(score, probas @ grades, rising, shares)
            # Each step up the scale pays off where the expected grade is above its cut.
            steps = np.pad(cuts - grades[:, None], [(0, 0), (1, 0)])
            costs = steps.cumsum(axis=1)[:, rising.argsort()]
        plain, tuned = (score(decide(probas, table)) for table in (mistakes, costs))
        if max(plain, tuned) == -np.inf:
            raise ValueError(
                "scoring gave NaN or -inf for every decision that was tried. Choose a "
                "scorer that is defined on these labels, or loosen its constraint."
            )
    return costs if tuned > plain else mistakes


def _tune_factors(score: Score, probas: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return what missing each class costs: a power of its share, then adjusted."""

    def score_factors(factors: np.ndarray) -> float:
        return score((probas * factors).argmax(axis=1))

    rarity = shares.max() / np.where(shares > 0, shares, shares.max())
    factors = _improve(score_factors, np.ones(len(shares)), rarity ** _POWERS[:, None])
    if len(shares) <= _MOST_CLASSES_TUNED_SINGLY:
        factors = _improve_in_turn(score_factors, factors, lambda at, k: at[k] * _FACTORS)

    # Factors from few labels are mostly noise, so they are drawn toward 1. That stops
    # where the whole gain would be lost, as it is if a scorer's constraint breaks.
    trust = min(1, np.sqrt(len(probas) / len(shares) / _ENOUGH_LABELS))
    plain = score(probas.argmax(axis=1))
    drawn = (factors**power for power in np.linspace(trust, 1, 5))
    return next((some for some in drawn if score_factors(some) > plain), factors)


def _tune_cuts(
    score: Score, expected: np.ndarray, rising: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Return the cuts between the ``rising`` columns, each moved in turn."""

    def score_cuts(cuts: np.ndarray) -> float:
        return score(rising[cuts.searchsorted(expected)])

    values = np.sort(expected.round(9))
    distinct = np.unique(values)
    between = np.r_[values[0] - 1, (distinct[:-1] + distinct[1:]) / 2, values[-1] + 1]

    def cuts_above(parts: np.ndarray) -> np.ndarray:
        counts = (parts * len(values)).round().astype(int)
        return between[distinct.searchsorted(np.r_[-np.inf, values][counts], "right")]

    # The candidates lie densest at both ends, where the cut for a rare class is.
    reach = np.log(4 * len(values))
    candidates = np.unique(cuts_above(expit(np.linspace(-reach, reach, _N_CUTS))))

    def allowed(cuts: np.ndarray, k: int) -> np.ndarray:
        low, _, high = np.r_[-np.inf, cuts, np.inf][k : k + 3]
        return np.unique(candidates.clip(low, high))

    # At the start, each class is predicted as often as it is true.
    return _improve_in_turn(score_cuts, cuts_above(shares[rising].cumsum()[:-1]), allowed)


def _improve_in_turn(
    score: Score, point: np.ndarray, values: Callable[[np.ndarray, int], np.ndarray]
) -> np.ndarray:
    """Try the ``values`` for each place of the point in turn, until none gains."""
    places, last_moved = np.arange(len(point)), 0
    for step in range(_MOST_SWEEPS * len(point)):
        if step == last_moved + len(point):
            break
        k = step % len(point)
        line = np.where(places == k, values(point, k)[:, None], point)
        if (better := _improve(score, point, line)) is not point:
            point, last_moved = better, step
    return point


def _improve(score: Score, start: np.ndarray, line: np.ndarray) -> np.ndarray:
    """Search the line from coarse to fine. Return its best, if that beats ``start``."""
    score_at, low, high = cache(lambda i: score(line[i])), 0, len(line) - 1
    while True:
        tried = np.unique(np.linspace(low, high, _N_TRIED_AT_ONCE).round()).astype(int)
        scores = np.array([score_at(i) for i in tried])
        equals = np.flatnonzero(scores == scores.max())
        best = equals[len(equals) // 2]
        if len(tried) > high - low:
            return line[tried[best]] if scores[best] > score(start) else start
        low, high = tried[max(best - 1, 0)], tried[min(best + 1, len(tried) - 1)]


def _make_score(metric: LabelMetric, sample: Sample) -> Score:
    probas, y, weights = sample
    n_classes = probas.shape[1]
    on_rows = partial(metric, y=y, counts=weights)
    truth = one_hot(y, n_classes)

    # A scorer may take no weights, or know something of each row. Some made-up mistakes
    # show whether the confusion matrix is enough for it.
    made_up = np.where(np.arange(len(y)) % 3, y, np.roll(y, len(y) // 2 + 1))
    wanted = on_rows(made_up)
    try:
        found = _score_confusion(metric, truth * weights[:, None], made_up)
    except (IndexError, TypeError, ValueError):
        return on_rows
    if not np.isclose(found, wanted):
        return on_rows

    counts = np.bincount(y, minlength=n_classes)
    rarest = counts[counts > 0].min()
    trust = rarest / (rarest + _ROWS_FOR_HALF)
    blend = trust * truth + (1 - trust) * _calibrate(sample, counts > 0)
    return partial(_score_confusion, metric, blend * weights[:, None])


def _calibrate(sample: Sample, seen: np.ndarray) -> np.ndarray:
    """Return probabilities that suit the labels, over the classes ``seen`` in those."""
    probas, weights = sample.probas[None], sample.weights / sample.weights.mean()
    model = fit_pool(lambda rows: probas[:, rows], probas.shape, sample.y, weights, 1.0)
    calibrated = apply_pool(model, probas).clip(np.finfo(float).tiny) * seen
    return calibrated / calibrated.sum(axis=1, keepdims=True)


def _score_confusion(
    metric: LabelMetric, masses: np.ndarray, predicted: np.ndarray
) -> float:
    """Score a weighted row for each cell. ``masses`` is each row's weight by class."""
    n_rows, n_classes = masses.shape
    chosen = np.ones(n_rows), predicted, np.arange(n_rows + 1)
    confusion = csr_array(chosen, (n_rows, n_classes)).T @ masses
    cells = confusion.nonzero()
    return metric(*cells, confusion[cells])
