"""How far the members' rankings agree.

Both kernels sum over pairs of members in one pass, by pairing each member with the
running total of those before it.
"""

from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from .._core.blocks import Arrays, map_blocks, row_blocks
from .._core.compile import kernel
from .._core.docs import shared_docs
from .._core.places import place_ranges
from .._validation.arrays import open_stack
from .._validation.options import check_option, check_weights
from .._validation.values import ranks_as_scores
from .distances import DISTANCES
from .inversions import MAX_COMPARED, count_pairs, first_places

# Comparisons in one call of I_C's kernel, so that Ctrl-C is heard.
_SLICE = 10**8
# For each class, sorting a pair of members costs about this many comparisons.
_SORT_COST = 60


@shared_docs
def conjunction_coefficient(
    ranks: ArrayLike, *, distance: str = "condorcet", weights: ArrayLike | None = None
) -> np.ndarray:
    """Measure the agreement of the members' rankings on each sample.

    The coefficients describe an ensemble. They are poor scores for rejecting samples.

    Parameters
    ----------
    ranks : array-like of shape (n_members, n_samples, n_classes)
        The members' ranks, as for :func:`rank_consensus`.
    distance : {"condorcet", "disagreement"}, default="condorcet"
        "condorcet" gives I_C, the mean of Kendall's tau-a over pairs of members.
        "disagreement" gives I_d, the mean share of classes to which two members give
        the same rank.
    weights : array-like of shape (n_members,), default=None
        A pair counts by the product of its weights. At least two must be positive.

    Returns
    -------
    ndarray of shape (n_samples,)
        The coefficient, which is 1 when all members give one ranking without ties.

    See Also
    --------
    pairwise_diversity : Agreement of each pair of members, over all samples.

    References
    ----------
    $rank_paper

    Examples
    --------
    >>> from sklearn_consensus import conjunction_coefficient
    >>> conjunction_coefficient([[[1, 2, 3, 4]], [[1, 2, 4, 3]]], distance="disagreement")
    array([0.5])
    """
    check_option(distance, "distance", DISTANCES)
    shape, read = open_stack(ranks, "ranks", "ranks")
    n_members, n_samples, n_classes = shape
    checked = check_weights(weights, n_members)
    checked /= checked.max()
    if np.count_nonzero(checked) < 2:
        raise ValueError(
            "A conjunction coefficient compares members, so ranks needs at least two "
            "members whose weights are positive."
        )
    if distance == "condorcet" and n_classes < 2:
        raise ValueError("I_C compares pairs of classes, so ranks needs at least two.")
    pair_weight = checked[1:] @ np.cumsum(checked)[:-1]

    def run(rows: slice) -> Arrays:
        scores = ranks_as_scores(read(rows))
        total = np.zeros(scores.shape[1])
        if distance == "condorcet":
            _add_concordance(scores, checked, total)
            return (total / (pair_weight * n_classes * (n_classes - 1) / 2),)
        _sum_equal_ranks(np.add(*place_ranges(scores)), checked, total)
        return (total / (pair_weight * n_classes),)

    # I_C's work grows with K**2, so many classes get shorter blocks.
    return map_blocks(run, n_samples, n_members * n_classes * (1 + n_classes // 256))[0]


def _add_concordance(scores: np.ndarray, weights: np.ndarray, total: np.ndarray) -> None:
    """Go by pairs of classes or by pairs of members, whichever is less work."""
    n_members, _, n_classes = scores.shape
    if n_classes <= max(MAX_COMPARED, _SORT_COST * n_members):
        step = max(1, _SLICE // (n_members * n_classes))
        for classes in row_blocks(n_classes, step):
            _sum_concordance(scores, weights, total, classes.start, classes.stop)
        return
    for sample in range(len(total)):
        places = first_places(scores[:, sample, None])[:, 0]
        for a, b in combinations(np.flatnonzero(weights), 2):
            alike, opposite = count_pairs(places[a], places[b])
            total[sample] += weights[a] * weights[b] * (alike - opposite)


@kernel
def _sum_concordance(
    scores: np.ndarray, weights: np.ndarray, total: np.ndarray, start: int, stop: int
) -> None:
    n_members, n_samples, _ = scores.shape
    for sample in range(n_samples):
        for i in range(start, stop):
            for j in range(i):
                earlier = agreement = 0.0
                for m in range(n_members):
                    a, b = scores[m, sample, i], scores[m, sample, j]
                    vote = weights[m] * (int(a > b) - int(a < b))
                    agreement += vote * earlier
                    earlier += vote
                total[sample] += agreement


@kernel
def _sum_equal_ranks(doubled: np.ndarray, weights: np.ndarray, total: np.ndarray) -> None:
    n_members, n_classes, n_samples = doubled.shape
    earlier = np.zeros(2 * n_classes)
    for sample in range(n_samples):
        for k in range(n_classes):
            for m in range(n_members):
                total[sample] += weights[m] * earlier[doubled[m, k, sample]]
                earlier[doubled[m, k, sample]] += weights[m]
            for m in range(n_members):
                earlier[doubled[m, k, sample]] = 0.0
