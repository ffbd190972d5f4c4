"""Tables over pairs of members, from the samples that both answered.

They are worked out a tile at a time, so little is held beside the table itself and
Ctrl-C is heard.
"""

import math
from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np

from .blocks import BLOCK_SIZE, cache_blocks, row_blocks

TILE = math.isqrt(BLOCK_SIZE)


def tiles(n_members: int) -> Iterator[tuple[slice, slice]]:
    """Yield the rows and columns of the tiles on and above the diagonal."""
    return combinations_with_replacement(row_blocks(n_members, TILE), 2)


def set_tile(table: np.ndarray, a: slice, b: slice, values: np.ndarray) -> None:
    """Write a tile of a symmetric table, and its mirror image."""
    table[a, b] = values
    if a != b:
        table[b, a] = values.T


def count_both(
    first: np.ndarray, second: np.ndarray, weight: np.ndarray | None = None
) -> np.ndarray:
    """Count the samples that are true in a row of ``first`` and one of ``second``."""
    total = np.zeros((len(first), len(second)))
    for rows in cache_blocks(first.shape[1], max(total.shape)):
        if weight is None:
            # A block's counts are exact in single precision, which is twice as fast.
            left = first[:, rows].astype(np.float32)
            total += left @ (left if second is first else second[:, rows]).T
        else:
            total += (first[:, rows] * weight[rows]) @ second[:, rows].T
    return total


def collapse(present: np.ndarray) -> np.ndarray:
    """Without gaps, let one row stand for every member. Its counts broadcast."""
    return present[:1] if present.all() else present


def count_matches(
    votes: np.ndarray, a: slice, b: slice, weight: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Count a tile's common samples, and its equal votes among them.

    Equal votes are counted twice over: on the same sample, and over all pairs of common
    samples, which is what chance would give. An absent member's vote is -1.
    """
    in_a, in_b = collapse(votes[a] >= 0), collapse(votes[b] >= 0)
    matches, by_chance = np.zeros((2, len(votes[a]), len(votes[b])))
    chosen = np.zeros(int(votes[a].max(initial=0)) + 2, bool)
    for rows in cache_blocks(votes.shape[1], len(matches)):
        chosen[votes[a, rows]] = True
    for k in np.flatnonzero(chosen[:-1]).tolist():
        chose_a = votes[a] == k
        chose_b = chose_a if a == b else votes[b] == k
        matches += count_both(chose_a, chose_b, weight)
        of_a = count_both(chose_a, in_b, weight)
        by_chance += of_a * (of_a if a == b else count_both(chose_b, in_a, weight)).T
    return count_both(in_a, in_b, weight), matches, by_chance
