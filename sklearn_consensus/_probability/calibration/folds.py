"""The folds of the pool's search, for rows that are known to belong together.

If near-copies of a row were on both sides of a split, the search would reward a pool for
learning them by heart.
"""

from typing import NamedTuple

import numpy as np

from ..._core.runs import cut_each_class

N_FOLDS = 3
# Each fold joins a few parts, since more parts show better how alike their rows are.
_MOST_PARTS = 3 * N_FOLDS
# A selection of the rows may lie nearly all in one fold, which leaves few to train on.
_LARGEST_PART = 2 / 3


class Partition(NamedTuple):
    """Parts of the rows, each of which stays whole in one fold of the search."""

    parts: np.ndarray  # each row's part, counted from 0
    by_groups: bool  # whether the user said which rows belong together
    is_weighted: bool = False  # whether the rows' weights differ


def keep_together(
    tested: np.ndarray | None,
    groups: np.ndarray | None,
    y: np.ndarray,
    weight: np.ndarray,
) -> Partition | None:
    """Return parts that divide neither the members' folds nor the groups.

    ``tested`` is the fold in which the members gave each row's outputs. Rows of weight 0
    do not count. None means that nothing is known of how the rows belong together.
    """
    rows = np.flatnonzero(weight)
    parts = None if tested is None else _follow_folds(tested[rows])
    by_groups = groups is not None and np.ptp(groups[rows]) > 0
    if groups is not None and by_groups:
        if parts is None or _divides_a_group(parts, groups[rows]):
            parts = _deal_groups(groups[rows], y[rows])
    elif tested is not None and parts is None:  # As on a large table, with one fold run.
        parts = cut_each_class(y[rows], _MOST_PARTS) % _MOST_PARTS
    if parts is None:
        return None
    of_all_rows = np.zeros(len(y), np.intp)
    of_all_rows[rows] = parts
    return Partition(of_all_rows, bool(by_groups), len(np.unique(weight[rows])) > 1)


def _follow_folds(tested: np.ndarray) -> np.ndarray | None:
    """Return the members' folds as parts, or None if one holds too many of the rows."""
    found, folds = np.unique(tested, return_inverse=True)
    parts = folds * min(_MOST_PARTS, len(found)) // len(found)  # Neighbours are joined.
    return None if np.bincount(parts).max() > _LARGEST_PART * len(parts) else parts


def _divides_a_group(parts: np.ndarray, groups: np.ndarray) -> bool:
    return len(np.unique(groups * _MOST_PARTS + parts)) > len(np.unique(groups))


def _deal_groups(groups: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Sort the groups by their classes and sizes, and deal them to the parts in turn."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.lexsort((sizes, np.bincount(groups, y) / sizes))
    turn = order.argsort()[groups]
    # Successive groups go to different folds, so that each fold has groups of each class.
    parts = turn % N_FOLDS * _MOST_PARTS + turn % _MOST_PARTS
    return np.unique(parts, return_inverse=True)[1]
