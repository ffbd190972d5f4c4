"""The range of places that tied scores share."""

import numpy as np

from .compile import kernel

# Up to here, comparing every pair without a branch is faster than sorting.
_MAX_COUNTED = 300
# Samples that are compared side by side.
_TILE = 64


def place_ranges(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each class's first and last place, from 0, for a stack of scores.

    The highest score comes first, so ``first`` also counts the classes strictly ahead.
    The results have the shape (n_members, n_classes, n_samples): with the samples
    last, loops are long enough to vectorise even when there are few classes.
    """
    n_members, n_samples, n_classes = scores.shape
    first = np.empty((n_members, n_classes, n_samples), np.int32)
    last = np.empty_like(first)
    if n_classes <= _MAX_COUNTED:
        work = np.empty(2 * n_classes * _TILE), np.empty(n_classes * _TILE, np.int64)
        _count_places(np.require(scores, np.float64, ["C", "W"]), first, last, *work)
    else:
        # Not scipy's rankdata: in 1.12 it gives NaN if both infinities occur.
        for m, sample in np.ndindex(n_members, n_samples):
            order = scores[m, sample].argsort()
            rising = scores[m, sample, order]
            first[m, order, sample] = n_classes - rising.searchsorted(rising, "right")
            last[m, order, sample] = n_classes - 1 - rising.searchsorted(rising, "left")
    return first, last


def mean_ranks(scores: np.ndarray) -> np.ndarray:
    """Rank a stack from 1. Tied classes share the mean of their places."""
    return np.add(*place_ranges(scores)).transpose(0, 2, 1) / 2 + 1


@kernel
def _count_places(
    scores: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    tile: np.ndarray,
    counts: np.ndarray,
) -> None:
    n_members, n_samples, n_classes = scores.shape
    for m in range(n_members):
        for start in range(0, n_samples, _TILE):
            width = min(_TILE, n_samples - start)
            size = n_classes * width
            # The tile is stored twice, so that each shift pairs every class with another.
            for k in range(n_classes):
                column = scores[m, start:, k]
                once, twice = tile[k * width :], tile[size + k * width :]
                for i in range(width):
                    once[i] = twice[i] = column[i]
            # A count has the classes ahead in its high half, and those behind in its low.
            for x in range(size):
                counts[x] = 0
            for shift in range(1, n_classes, 3):
                # A shift by all of the classes pairs each with itself, and adds nothing.
                a = tile[shift * width :]
                b = tile[min(shift + 1, n_classes) * width :]
                c = tile[min(shift + 2, n_classes) * width :]
                for x in range(size):
                    own = tile[x]
                    ahead = int(a[x] > own) + int(b[x] > own) + int(c[x] > own)
                    behind = int(a[x] < own) + int(b[x] < own) + int(c[x] < own)
                    counts[x] += (ahead << 32) + behind
            for k in range(n_classes):
                found = counts[k * width :]
                own_first, own_last = first[m, k, start:], last[m, k, start:]
                for i in range(width):
                    own_first[i] = found[i] >> 32
                    own_last[i] = n_classes - 1 - (found[i] & 0xFFFFFFFF)
