"""The folds of ``cv="auto"``: how they follow the order of the rows, and how many run."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.stats import chi2_contingency
from sklearn.model_selection import PredefinedSplit, StratifiedKFold

from .._core.runs import cut_each_class
from .._validation.options import check_weights

# Classes count as evenly spread unless chance would give so uneven a file less often.
_CHANCE = 0.05
# Running all folds for that reason has a price, and so needs more evidence.
_RARE_CHANCE = 0.001
# Classes come in stretches if they change under this share as often as in shuffled rows.
_FEW_CHANGES = 1 / 3
# Many short runs make the folds alike. Long ones keep neighbouring near-duplicates on one
# side of a split.
_RUNS_A_FOLD, _SHORTEST_RUN = 10, 10
# A combiner has few parameters, and this many held-out rows settle them.
_ENOUGH_ROWS, _ENOUGH_OF_A_CLASS = 2500, 200
_ENOUGH_GROUPS, _ENOUGH_GROUPS_OF_A_CLASS = 50, 10


def split_by_order(y: np.ndarray, n_folds: int) -> Iterator[Any]:
    """Return stratified folds, or short runs if the rows seem sorted by a feature.

    Nothing is shuffled, since that would put near-duplicates on both sides of a split.
    Stratified folds of rows sorted by a feature would test one class where training has
    only another, so such rows are cut into runs that are dealt to the folds in turn.
    """
    if not _comes_in_stretches(y) and _drifts(y, n_folds, _CHANCE):
        runs_a_fold = np.clip(len(y) // (n_folds * _SHORTEST_RUN), 1, _RUNS_A_FOLD)
        folds = np.arange(len(y)) * n_folds * runs_a_fold // len(y) % n_folds
        # A class that these runs leave out of some fold is dealt separately.
        fewest = _count_classes(y, folds).min(axis=1)
        folds = np.where(fewest[y] > 0, folds, cut_each_class(y, n_folds) % n_folds)
        return PredefinedSplit(folds).split()
    if np.bincount(y).min() < n_folds:  # StratifiedKFold would warn.
        return PredefinedSplit(cut_each_class(y, n_folds) % n_folds).split()
    return StratifiedKFold(n_folds).split(y, y)


def keep_enough(splits: list[Any], y: Any, groups: Any, sample_weight: Any) -> list[Any]:
    """Return ``splits``, or fewer folds that hold out enough rows to train a combiner."""
    if len(y) <= _ENOUGH_ROWS:
        return splits
    codes, candidates = np.unique(y, return_inverse=True)[1], splits
    if groups is None:
        if _comes_in_stretches(codes) or _drifts(codes, len(splits), _RARE_CHANCE):
            return splits  # No part of such a file stands for the rest.
        # These folds each reach all over the file, and the middle one most evenly.
        runs = cut_each_class(codes, len(splits) * _RUNS_A_FOLD)
        dealt = (runs - len(splits) // 2) % len(splits)
        candidates = list(PredefinedSplit(dealt).split())
    weights = check_weights(sample_weight, len(y), "sample_weight", "sample")
    for n_folds in range(1, len(candidates)):
        rows = np.concatenate([test for _, test in candidates[:n_folds]])
        varied = groups is None or _have_enough_groups(
            codes[rows], np.asarray(groups)[rows]
        )
        if varied and _are_enough(
            codes[rows], weights[rows] / weights.max(), codes.max() + 1
        ):
            return candidates[:n_folds]
    return splits


def _comes_in_stretches(y: np.ndarray) -> bool:
    """Whether the class changes from row to row far less often than if shuffled.

    It does in a recording, in a file sorted by class, and where the rows of one subject
    lie side by side.
    """
    if_shuffled = len(y) - np.sum(np.bincount(y) ** 2) / len(y)
    return bool(np.count_nonzero(np.diff(y)) < _FEW_CHANGES * if_shuffled)


def _drifts(y: np.ndarray, n_parts: int, chance: float) -> bool:
    """Whether the mix of classes differs between the parts of the file."""
    table = _count_classes(y, np.arange(len(y)) * n_parts // len(y))
    return bool(chi2_contingency(table).pvalue < chance)


def _count_classes(y: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Return the rows of each class in each part, of shape (n_classes, n_parts)."""
    table = np.zeros((y.max() + 1, parts.max() + 1), int)
    np.add.at(table, (y, parts), 1)
    return table


def _have_enough_groups(y: np.ndarray, groups: np.ndarray) -> bool:
    codes = np.unique(groups, return_inverse=True)[1]
    of_each_class = np.bincount(np.unique([y, codes], axis=1)[0])
    return bool(
        codes.max() + 1 >= _ENOUGH_GROUPS
        and of_each_class.min() >= _ENOUGH_GROUPS_OF_A_CLASS
    )


def _are_enough(y: np.ndarray, weights: np.ndarray, n_classes: int) -> bool:
    """Rows of unequal weight count as the fewer equal ones that would tell as much."""
    totals, squares = (np.bincount(y, w, n_classes) for w in (weights, weights**2))
    sizes = totals**2 / squares.clip(np.finfo(float).tiny)
    return bool(sizes.sum() >= _ENOUGH_ROWS and sizes.min() >= _ENOUGH_OF_A_CLASS)
