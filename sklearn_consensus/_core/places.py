"""The range of places that tied scores share."""

import numpy as np
from scipy.stats import rankdata

from .compile import kernel

# Up to here, comparing every pair without a branch is faster than sorting.
_MAX_COUNTED = 300


def place_ranges(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each class's first and last place along the last axis, from 0.

    The highest score comes first. ``first`` also counts the classes strictly ahead.
    """
    n_classes = scores.shape[-1]
    rows = np.require(scores, np.float64, ["C", "W"]).reshape(-1, n_classes)
    first, last = np.empty(rows.shape, np.int32), np.empty(rows.shape, np.int32)
    if n_classes <= _MAX_COUNTED:
        _count_places(rows, first, last)
    elif rows.size:
        first[:] = n_classes - rankdata(rows, "max", axis=1)
        last[:] = n_classes - rankdata(rows, "min", axis=1)
    return first.reshape(scores.shape), last.reshape(scores.shape)


def mean_ranks(scores: np.ndarray) -> np.ndarray:
    """Rank along the last axis from 1. Tied classes share the mean of their places."""
    first, last = place_ranges(scores)
    return (first + last) / 2 + 1


@kernel
def _count_places(scores: np.ndarray, first: np.ndarray, last: np.ndarray) -> None:
    n_rows, n_classes = scores.shape
    for row in range(n_rows):
        for k in range(n_classes):
            score = scores[row, k]
            ahead = not_behind = 0
            for other in range(n_classes):
                ahead += scores[row, other] > score
                not_behind += scores[row, other] >= score
            first[row, k] = ahead
            last[row, k] = not_behind - 1
