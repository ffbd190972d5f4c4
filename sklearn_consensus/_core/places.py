"""The range of places that tied scores share."""

import numpy as np

from .compile import kernel

# Up to here, comparing every pair without a branch is faster than sorting.
_MAX_COUNTED = 300
# Samples that are compared side by side.
_TILE = 64
# Up to here, the sum of two places fits in 16 bits.
_MAX_SHORT = 2**14


def place_ranges(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each class's first and last place, from 0, for a stack of scores.

    The highest score comes first, so ``first`` also counts the classes strictly ahead.
    The results have the shape (n_members, n_classes, n_samples): with the samples
    last, loops are long enough to vectorise even when there are few classes.
    """
    n_members, n_samples, n_classes = scores.shape
    # Narrow numbers fill more lanes of a vector, here and wherever places are compared.
    kind = np.int16 if n_classes <= _MAX_SHORT else np.int32
    first = np.empty((n_members, n_classes, n_samples), kind)
    last = np.empty_like(first)
    if n_classes <= _MAX_COUNTED:
        scores = np.require(scores, np.float64, ["C", "W"])
        size = n_classes * _TILE
        work = (
            np.empty(2 * size),
            np.empty(2 * size, np.float32),
            np.empty(size, np.int32),
        )
        _count_places(scores, first, last, *work)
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
def _load_tile(
    scores: np.ndarray, m: int, start: int, width: int, tile: np.ndarray
) -> None:
    """Copy some samples of a member, class by class."""
    for k in range(np.uintp(scores.shape[2])):
        offset = np.uintp(k * width)
        for i in range(np.uintp(width)):
            tile[offset + i] = scores[m, np.uintp(start) + i, k]


@kernel
def _narrow(tile: np.ndarray, size: int, narrow: np.ndarray) -> bool:
    """Copy a tile to 32 bits, and say whether that was exact, as it is for ranks."""
    n_changed = 0
    for x in range(size):
        narrow[x] = value = np.float32(tile[x])
        n_changed += value != tile[x]
    return n_changed == 0


@kernel
def _compare_classes(
    tile: np.ndarray, n_classes: int, width: int, counts: np.ndarray
) -> None:
    """Count the classes ahead in the high 16 bits, and those behind in the low."""
    size = np.uintp(n_classes * width)
    # The tile is stored twice, so that each shift pairs every class with another.
    for x in range(size):
        tile[size + x], counts[x] = tile[x], 0
    for shift in range(1, n_classes, 3):
        # A shift by all of the classes pairs each with itself, and adds nothing.
        a = np.uintp(shift * width)
        b = np.uintp(min(shift + 1, n_classes) * width)
        c = np.uintp(min(shift + 2, n_classes) * width)
        for x in range(size):
            score, one, two, three = tile[x], tile[a + x], tile[b + x], tile[c + x]
            ahead = int(one > score) + int(two > score) + int(three > score)
            behind = int(one < score) + int(two < score) + int(three < score)
            counts[x] += (ahead << 16) + behind


@kernel
def _count_places(
    scores: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    tile: np.ndarray,
    narrow: np.ndarray,
    counts: np.ndarray,
) -> None:
    n_members, n_samples, n_classes = scores.shape
    for m in range(n_members):
        # After one tile that needs 64 bits, the member's others are not tried.
        exact = True
        for start in range(0, n_samples, _TILE):
            width = min(_TILE, n_samples - start)
            _load_tile(scores, m, start, width, tile)
            exact = exact and _narrow(tile, n_classes * width, narrow)
            if exact:
                _compare_classes(narrow, n_classes, width, counts)
            else:
                _compare_classes(tile, n_classes, width, counts)
            for k in range(n_classes):
                offset, sample = np.uintp(k * width), np.uintp(start)
                for i in range(np.uintp(width)):
                    found = counts[offset + i]
                    first[m, k, sample + i] = found >> 16
                    last[m, k, sample + i] = n_classes - 1 - (found & 0xFFFF)
