"""Ranks from scores, and the distance between two rankings."""

import numpy as np
from numpy.typing import ArrayLike

from .._core.blocks import Arrays, map_blocks
from .._core.compile import kernel
from .._core.places import mean_ranks, place_ranges
from .._validation.arrays import align, as_numbers, unpack
from .._validation.options import check_option
from .._validation.values import ranks_as_scores
from .inversions import MAX_COMPARED, count_pairs, first_places

DISTANCES = ("condorcet", "disagreement")


def _check_last_axis(array: np.ndarray, name: str) -> None:
    if array.ndim == 0 or array.shape[-1] == 0:
        raise ValueError(
            f"{name} must have at least one class along its last axis; got the shape "
            f"{array.shape}."
        )


def scores_to_ranks(scores: ArrayLike) -> np.ndarray:
    """Rank scores along the last axis, giving the highest rank 1.

    Parameters
    ----------
    scores : array-like of shape (..., n_classes)
        Probabilities, logits or any scores where higher is better. A list of
        DataFrames is aligned by column name.

    Returns
    -------
    ndarray of shape (..., n_classes)
        Ranks. Tied classes share the mean of their places.

    See Also
    --------
    top_k_to_ranks : Ranks from lists of best classes.

    Examples
    --------
    >>> from sklearn_consensus import scores_to_ranks
    >>> scores_to_ranks([0.2, 0.6, 0.2])
    array([2.5, 1. , 2.5])
    """
    array = as_numbers(unpack(scores, "scores"), "scores")
    _check_last_axis(array, "scores")
    table = array.reshape(-1, array.shape[-1])

    def run(rows: slice) -> Arrays:
        if np.isnan(table[rows]).any():
            raise ValueError("scores holds NaN. Give an unranked class the score -inf.")
        return (mean_ranks(table[None, rows])[0],)

    return map_blocks(run, *table.shape)[0].reshape(array.shape)


def rank_distance(
    a: ArrayLike, b: ArrayLike, *, distance: str = "condorcet"
) -> np.ndarray:
    """Count the differences between rankings, along the last axis.

    Parameters
    ----------
    a, b : array-like of shape (..., n_classes)
        Ranks from 1, with ties and ``inf`` allowed. The leading axes broadcast.
    distance : {"condorcet", "disagreement"}, default="condorcet"
        "condorcet" counts the pairs that the two order strictly and oppositely.
        "disagreement" counts the classes whose ranges of places do not overlap.

    Returns
    -------
    int or ndarray of int
        The distances, which are symmetric in ``a`` and ``b``.

    See Also
    --------
    rank_consensus : The ranking with the least total distance.

    Examples
    --------
    >>> from sklearn_consensus import rank_distance
    >>> rank_distance([1, 2, 3], [[3, 2, 1], [1, 2, 2]])
    array([3, 0])
    >>> rank_distance([1, 2, 3], [[3, 2, 1], [1, 2, 2]], distance="disagreement")
    array([2, 0])
    """
    check_option(distance, "distance", DISTANCES)
    left, right = align([unpack(a, "ranks"), unpack(b, "ranks")], ["a", "b"])
    _check_last_axis(left, "a")
    _check_last_axis(right, "b")
    pairs = zip(left.shape[-2::-1], right.shape[-2::-1], strict=False)
    if left.shape[-1] != right.shape[-1] or any(1 != i != j != 1 for i, j in pairs):
        raise ValueError(
            "a and b must have the same classes along the last axis, and other axes "
            f"that broadcast; got the shapes {left.shape} and {right.shape}."
        )
    left, right = np.broadcast_arrays(left, right)
    *leading, n_classes = left.shape
    left, right = left.reshape(-1, n_classes), right.reshape(-1, n_classes)

    def run(rows: slice) -> Arrays:
        x, y = ranks_as_scores(left[rows], "a"), ranks_as_scores(right[rows], "b")
        if distance == "condorcet" and n_classes > MAX_COMPARED:
            places = first_places(np.stack([x, y]))
            opposite = [count_pairs(*pair)[1] for pair in zip(*places, strict=True)]
            return (np.array(opposite, np.int64),)
        if distance == "condorcet":
            counts = np.empty(len(x), np.int64)
            _count_opposite_pairs(x, y, counts)
            return (counts,)
        first, last = place_ranges(np.stack([x, y]))
        return ((first.max(axis=0) > last.min(axis=0)).sum(axis=0),)

    return map_blocks(run, *left.shape)[0].reshape(leading)[()]


@kernel
def _count_opposite_pairs(x: np.ndarray, y: np.ndarray, counts: np.ndarray) -> None:
    n_rows, n_classes = x.shape
    for row in range(n_rows):
        count = 0
        for i in range(n_classes):
            for j in range(n_classes):
                count += (x[row, i] < x[row, j]) & (y[row, i] > y[row, j])
        counts[row] = count
