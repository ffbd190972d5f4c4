"""One figure for how well a whole panel agrees, and its confidence interval."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, identity
from scipy.special import gammaincinv, ndtr, stdtrit

from .._core.docs import shared_docs
from .._held_out.groups import number_groups
from .._outputs.arrays import OutputArrays
from .._outputs.schema import read_for_fit
from .._validation.grades import grades_of
from .._validation.options import check_option, check_share

_LEVELS = ("nominal", "ordinal", "interval")


@shared_docs
def krippendorff_alpha(
    outputs: Any,
    *,
    level: str = "nominal",
    order: ArrayLike | None = None,
    input: str = "auto",
    classes: ArrayLike | None = None,
    missing_values: Any = np.nan,
) -> float:
    """Return Krippendorff's alpha: agreement beyond chance.

    It is 1 if the members always agree, 0 if they agree as often as answers drawn at
    random from all that were given, and negative if less often. Samples with fewer than
    two answers are left out. A member that gives probabilities answers its most probable
    class. Members can agree and still be wrong.

    Parameters
    ----------
    $saved_outputs
    $levels
    $reading

    Returns
    -------
    float
        At most 1.

    See Also
    --------
    krippendorff_interval : Its confidence interval.
    pairwise_diversity : Agreement pair by pair.
    leaderboard : How often the members are right.

    References
    ----------
    Krippendorff, "Computing Krippendorff's Alpha-Reliability", 2011.

    Examples
    --------
    >>> from sklearn_consensus import krippendorff_alpha
    >>> answers = [["cat", "cat", "cat"], ["dog", "dog", None], ["cat", "dog", "dog"]]
    >>> round(krippendorff_alpha(answers), 4)
    0.5625
    >>> stars = [[1, 2, 1], [3, 3, 4], [5, 4, 5]]
    >>> round(krippendorff_alpha(stars, level="interval"), 4)
    0.8588
    """
    read = _read(outputs, level, order, input, classes, missing_values)
    counts, _, scale = _count_answers(read, level, order)
    return float(1 - scale.disagreement(counts).sum() / scale.by_chance(counts))


@shared_docs
def krippendorff_interval(
    outputs: Any,
    *,
    level: str = "nominal",
    order: ArrayLike | None = None,
    confidence_level: float = 0.95,
    groups: ArrayLike | None = None,
    input: str = "auto",
    classes: ArrayLike | None = None,
    missing_values: Any = np.nan,
) -> tuple[float, float]:
    """Return an approximate confidence interval for Krippendorff's alpha.

    It is for these members on more samples of the same kind. The variance comes from a
    jackknife over the samples, so nothing is random. Each end allows for one more sample
    in its direction, so members that never disagreed still get a lower end below 1.

    Parameters
    ----------
    $saved_outputs
    $levels
    confidence_level : float, default=0.95
        How often the interval should hold the true alpha.
    groups : array-like of shape (n_samples,), default=None
        Samples that belong together, such as the turns of one conversation. Without
        them, such samples make the interval too narrow.
    $reading

    Returns
    -------
    low, high : float
        The ends of the interval, between -1 and 1.

    See Also
    --------
    krippendorff_alpha : The estimate itself.

    Examples
    --------
    >>> from sklearn_consensus import krippendorff_interval
    >>> answers = [["cat", "cat"], ["dog", "dog"]] * 20 + [["cat", "dog"]] * 5
    >>> low, high = krippendorff_interval(answers)
    >>> print(f"{low:.2f} to {high:.2f}")
    0.49 to 0.93
    """
    check_share(confidence_level, "confidence_level")
    read = _read(outputs, level, order, input, classes, missing_values)
    counts, rows, scale = _count_answers(read, level, order)
    if groups is not None:
        rows = number_groups(groups, len(read), read.ids)[rows]
    elif read.groups is not None:
        rows = read.groups[rows]
    distinct, group_of_row = np.unique(rows, return_inverse=True)
    if (n_groups := len(distinct)) < 2:
        raise ValueError(
            "An interval needs at least two samples, or two groups, with answers from "
            "several members. Add more of them."
        )
    by_group = csr_array((np.ones(len(rows)), (group_of_row, np.arange(len(rows)))))

    # All of this is about 1 - alpha, the ratio of the observed disagreement to chance.
    observed, by_chance = by_group @ scale.disagreement(counts), scale.by_chance(counts)
    ratio = observed.sum() / by_chance
    left = scale.by_chance_without_each(by_group @ counts)
    # A group that holds nearly all of the variety would leave 0 to divide by.
    changes = (observed - ratio * (by_chance - left)) / left.clip(min=by_chance / 2)
    variance = (n_groups - 1) * changes.var()

    # What one more sample would change, with a dissent of the usual size or without.
    up = 2 * _usual_distance(counts, scale) / by_chance
    down = ratio * up / (1 + up)
    # Student's t gives the wider tails that a variance from few groups needs.
    tail = ndtr(stdtrit(n_groups - 1, (1 - confidence_level) / 2))
    low = 1 - _gamma_quantile(ratio + up, variance + up**2, 1 - tail)
    high = 1 - _gamma_quantile(ratio - down, variance + down**2, tail)
    alpha = float(1 - ratio)
    return min(max(low, -1.0), alpha), max(high, alpha)


def _gamma_quantile(mean: float, variance: float, probability: float) -> float:
    """Disagreements are counts of rare events, so their error is skewed as a gamma's."""
    if mean == 0:
        return 0.0
    return float(gammaincinv(mean**2 / variance, probability) * variance / mean)


class _Scale(NamedTuple):
    """Each class as a point. Two answers disagree by the squared distance of theirs.

    The methods take ``counts``, which has how often each class was answered in each row.
    They visit no pair of answers or of classes, as sums of the points are enough.
    """

    points: csr_array  # (n_classes, n_dimensions)

    def disagreement(self, counts: csr_array) -> np.ndarray:
        """Return each row's total, in which an answer counts its mean to the others."""
        sizes, squares, sums = self._moments(counts)
        totals = _sum_over_pairs(sizes, squares, sums.power(2).sum(axis=1))
        return np.where(np.diff(counts.indptr) > 1, totals, 0.0)  # exact, if all agree

    def by_chance(self, counts: csr_array) -> float:
        """Return the disagreement of all answers, taken as one row."""
        return float(self.disagreement(csr_array(counts.sum(axis=0)[None]))[0])

    def by_chance_without_each(self, counts: csr_array) -> np.ndarray:
        """Return for each row the result of `by_chance` on the other rows."""
        sizes, squares, sums = self._moments(counts)
        total = sums.sum(axis=0)
        lengths = total @ total - 2 * (sums @ total) + sums.power(2).sum(axis=1)
        return _sum_over_pairs(sizes.sum() - sizes, squares.sum() - squares, lengths)

    def _moments(self, counts: csr_array) -> tuple[np.ndarray, np.ndarray, csr_array]:
        squares = counts @ self.points.power(2).sum(axis=1)
        return counts.sum(axis=1), squares, counts @ self.points


def _sum_over_pairs(
    n_points: np.ndarray, sum_of_squares: np.ndarray, square_of_sum: np.ndarray
) -> np.ndarray:
    """Return the sum over points of their mean squared distance to the other points."""
    return 2 * (n_points * sum_of_squares - square_of_sum) / (n_points - 1)


def _nominal_scale(n_classes: int) -> _Scale:
    """Put all classes at a distance of 1 from each other."""
    return _Scale(csr_array(identity(n_classes)) / np.sqrt(2))


def _usual_distance(counts: csr_array, scale: _Scale) -> float:
    """Return the mean disagreement of two different answers to one sample.

    If there are none, it is that of two different answers to any samples.
    """
    nominal = _nominal_scale(counts.shape[1])
    if n_different := nominal.disagreement(counts).sum():
        return scale.disagreement(counts).sum() / n_different
    return scale.by_chance(counts) / nominal.by_chance(counts)


def _read(
    outputs: Any, level: str, order: Any, input: str, classes: Any, missing_values: Any
) -> OutputArrays:
    if check_option(level, "level", _LEVELS) == "nominal":
        if order is not None:
            raise ValueError(
                "order has no effect on level='nominal'. Pass level='ordinal' or "
                "level='interval' with it."
            )
    elif input == "auto":
        input = "label"  # A rating may be a fraction.
    read = read_for_fit(outputs, None, input, classes, missing_values, allow_strays=True)
    return read[0]


def _count_answers(
    read: OutputArrays, level: str, order: Any
) -> tuple[csr_array, np.ndarray, _Scale]:
    """Return the counts of the samples with several answers, their rows, and a scale."""
    n_samples, _, n_classes = read.shape
    answers = read.as_votes().to_sparse()
    parts = answers.data, answers.indices % n_classes, answers.indptr
    counts = csr_array(parts, (n_samples, n_classes), copy=True)
    counts.sum_duplicates()
    rows = np.flatnonzero(counts.sum(axis=1) >= 2)
    if not len(rows):
        raise ValueError(
            "No sample has answers from two members, so there is no agreement to "
            "measure. Have several members answer the same samples."
        )
    counts = counts[rows]
    totals = counts.sum(axis=0)
    if np.count_nonzero(totals) == 1:
        raise ValueError(
            "All answers that can be compared are the same class, so agreement cannot be "
            "told from chance. Add samples of other classes."
        )
    if level == "nominal":
        return counts, rows, _nominal_scale(n_classes)
    grades = grades_of(read.classes.tolist(), order)
    if level == "ordinal":  # A class stands at the mean rank of its answers.
        rising = grades.argsort()
        grades[rising] = totals[rising].cumsum() - totals[rising] / 2
    # Centring keeps the differences of large numbers from being lost to rounding.
    grades -= np.average(grades, weights=totals)
    return counts, rows, _Scale(csr_array(grades[:, None] / np.abs(grades).max()))
