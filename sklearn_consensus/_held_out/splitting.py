"""What ``cv`` means: the rows that each fold trains on, and those that it tests."""

from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any, ClassVar

import joblib
import numpy as np
from scipy.stats import chi2_contingency
from sklearn.model_selection import (
    BaseCrossValidator,
    PredefinedSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)
from sklearn.utils.metadata_routing import get_routing_for_object

from .._members.rows import holds_inputs
from .._validation.options import check_weights
from .groups import number_groups

Split = tuple[np.ndarray, np.ndarray]

_AUTO_FOLDS = 5
# Classes count as evenly spread unless chance would give so uneven a file less often.
_CHANCE = 0.05
# Running all folds for that reason has a price, and so needs more evidence.
_RARE_CHANCE = 0.001
# Many short runs spread a sorted class over the folds. Long ones keep neighbouring
# near-duplicates on one side of a split.
_MOST_RUNS_A_FOLD, _SHORTEST_RUN = 10, 10
# A combiner has few parameters, and this many held-out rows settle them.
_ENOUGH_ROWS, _ENOUGH_OF_A_CLASS = 2500, 200
_ENOUGH_GROUPS, _ENOUGH_GROUPS_OF_A_CLASS = 50, 10


def is_auto(cv: Any) -> bool:
    return isinstance(cv, str) and cv == "auto"


def can_share_folds(cv: Any, inner_cv: Any) -> bool:
    """Whether a wrapper with ``cv`` may reuse the folds of the ensemble inside it."""
    # Splitters have no equality, so they are compared by their contents.
    return is_auto(cv) or joblib.hash(cv) == joblib.hash(inner_cv)


class DefaultSplitter(BaseCrossValidator):
    """The folds of ``cv="auto"``, or of an integer. Both keep each group in one fold.

    Folds that are scored one by one need ``every_class`` among their test rows.
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(self, cv: Any, every_class: bool = False) -> None:
        self.cv = cv
        self.every_class = every_class

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(list(self.split(X, y, groups)))

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        _, y, counts = np.unique(y, return_inverse=True, return_counts=True)
        wanted = _AUTO_FOLDS if is_auto(self.cv) else int(self.cv)
        n_folds = min(wanted, max(counts.max(), 2))
        if len(y) < 2:
            raise ValueError(f"Folds need at least 2 samples; got n_samples={len(y)}.")
        if groups is not None:
            splits = _split_groups(y, groups, n_folds)
        elif is_auto(self.cv):
            splits = _split_runs(y, n_folds, self.every_class)
        else:
            splits = StratifiedKFold(n_folds).split(y, y)
        return (split for split in splits if len(split[1]))


def _split_groups(y: np.ndarray, groups: Any, n_folds: int) -> Iterator[Split]:
    groups = np.asarray(groups)
    if groups.shape != y.shape:
        raise ValueError(
            f"groups must hold one group for each of the {len(y)} samples; got the shape "
            f"{groups.shape}."
        )
    if (n_groups := len(np.unique(groups))) < 2:
        raise ValueError(
            "groups puts all samples in one group, which leaves none to hold out. Pass "
            "at least two groups, or leave groups out."
        )
    return StratifiedGroupKFold(min(n_folds, n_groups)).split(y, y, groups)


def _split_runs(y: np.ndarray, n_folds: int, every_class: bool) -> Iterator[Split]:
    """Return folds that are made of runs of neighbouring rows.

    Shuffled folds would put near-duplicates on both sides of a split. Stratified folds of
    rows sorted by a feature test one class where training has only another. And if the
    folds differ much in their classes, a combiner learns to tell the class from the
    quirks of each fold's members. So drifting rows are dealt in many short runs.
    """
    order = _describe_order(y, n_folds)
    if order in ("even", "in stretches"):
        return StratifiedKFold(n_folds).split(y, y)
    folds = _cut_into_runs(len(y), n_folds) % n_folds
    if order == "by class" or (every_class and not _count_classes(y, folds).all()):
        folds = _deal_runs_of_each_class(y, n_folds)
    return PredefinedSplit(folds).split()


def _describe_order(y: np.ndarray, n_folds: int, chance: float = _CHANCE) -> str:
    """Return how the classes lie: "even", "by class", "in stretches" or "drifting"."""
    counts, rows = np.bincount(y), np.arange(len(y))
    table = _count_classes(y, rows * n_folds // len(y))
    plentiful = counts.min() >= n_folds
    if plentiful and chi2_contingency(table).pvalue > chance:
        return "even"
    concentrated = ((2 * table.max(axis=1) > counts) & (counts > 1)).any()
    if concentrated or _is_sorted_by_class(y, n_folds):
        return "by class"
    # Sorted by a feature, a class grows steadily along the file, or the class changes as
    # often as if each run were shuffled. In a recording it changes far less often.
    if not plentiful or (np.diff(table) >= 0).all(axis=1).any():
        return "drifting"
    runs = _count_classes(y, _cut_into_runs(len(y), n_folds))
    by_chance = len(y) - np.sum(runs**2 / runs.sum(axis=0))
    n_changes = np.count_nonzero(np.diff(y))
    return "in stretches" if 2 * n_changes < by_chance else "drifting"


def _is_sorted_by_class(y: np.ndarray, n_folds: int) -> bool:
    """Whether the classes lie in fewer blocks each than there are folds."""
    return bool(np.count_nonzero(np.diff(y)) < n_folds * (y.max() + 1))


def _count_classes(y: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Return the rows of each class in each part, of shape (n_classes, n_parts)."""
    table = np.zeros((y.max() + 1, parts.max() + 1), int)
    np.add.at(table, (y, parts), 1)
    return table


def _count_runs_a_fold(n_rows: Any, n_folds: int) -> np.ndarray:
    return np.clip(n_rows // (n_folds * _SHORTEST_RUN), 1, _MOST_RUNS_A_FOLD)


def _cut_into_runs(n_rows: int, n_folds: int) -> np.ndarray:
    """Return the number of each row's run, whatever its class."""
    n_runs = n_folds * _count_runs_a_fold(n_rows, n_folds)
    return np.arange(n_rows) * n_runs // n_rows


def _deal_runs_of_each_class(y: np.ndarray, n_folds: int) -> np.ndarray:
    """Cut each class into runs, and deal all runs to the folds in turn."""
    counts = np.bincount(y)
    n_runs = np.minimum(n_folds * _count_runs_a_fold(counts, n_folds), counts)
    place_in_class = y.argsort(kind="stable").argsort() - (counts.cumsum() - counts)[y]
    first_run = n_runs.cumsum() - n_runs
    return (first_run[y] + place_in_class * n_runs[y] // counts[y]) % n_folds


def as_splitter(cv: Any, every_class: bool = False) -> Any:
    """Return a splitter for "auto", None or an integer, and anything else as it is."""
    cv = _AUTO_FOLDS if cv is None else cv
    return (
        DefaultSplitter(cv, every_class)
        if is_auto(cv) or isinstance(cv, Integral)
        else cv
    )


def check_cv_option(cv: Any) -> None:
    if isinstance(cv, str) and cv == "prefit":
        raise ValueError(
            "cv='prefit' is not an option here. To use fitted members as they are, pass "
            "prefit=True to the ensemble, or wrap a fitted model in FrozenEstimator."
        )
    if (isinstance(cv, str) and not is_auto(cv)) or (
        isinstance(cv, Integral) and int(cv) < 2
    ):
        raise ValueError(
            "cv must be 'auto', a number of folds of at least 2, a splitter, or a list "
            f"of (train, test) splits; got {cv!r}."
        )


def _check_groups(cv: Any, groups: Any, n_samples: int) -> None:
    if np.ndim(groups) == 1:  # A splitter of the user's own may take a whole table.
        number_groups(groups, n_samples)
    if groups is None or not type(cv).__module__.startswith("sklearn."):
        return
    if "groups" not in get_routing_for_object(cv).split.requests:
        raise ValueError(
            f"cv={cv!r} ignores groups, so a fold would test samples whose group it was "
            "trained on. Use cv='auto' or a splitter such as GroupKFold, or leave "
            "groups out."
        )


def make_splits(cv: Any, X: Any, y: Any, params: Mapping[str, Any]) -> list[Split]:
    """Return the positions of each fold's training and test rows."""
    check_cv_option(cv)
    _check_groups(cv, params.get("groups"), len(y))
    positions = np.arange(len(y))
    if isinstance(X, Mapping) or holds_inputs(X, len(y)):
        X = positions[:, None]  # Splitters would count the inputs, and not their rows.
    splits = check_cv(as_splitter(cv)).split(X, y, **params)
    # Indexing turns masks, lists and negative positions into one form.
    checked = [tuple(positions[np.asarray(rows)] for rows in split) for split in splits]
    if not checked:
        raise ValueError(
            "cv gave no splits. A generator is empty after one fit: pass a list."
        )
    return [(train, test) for train, test in checked]


def make_enough_splits(
    cv: Any, X: Any, y: Any, params: Mapping[str, Any], sample_weight: Any = None
) -> list[Split]:
    """As `make_splits`, but "auto" gives only as many folds as a combiner needs."""
    splits = make_splits(cv, X, y, params)
    if not is_auto(cv) or len(y) <= _ENOUGH_ROWS:
        return splits
    codes, groups = np.unique(y, return_inverse=True)[1], params.get("groups")
    candidates = splits
    if groups is None:
        shuffled = _describe_order(codes, len(splits), _RARE_CHANCE) == "even"
        if not shuffled and not _is_sorted_by_class(codes, len(splits)):
            return splits  # No part of such a file stands for the rest.
        # These folds each reach all over the file, and the middle one most evenly.
        n_splits = len(splits)
        dealt = (_deal_runs_of_each_class(codes, n_splits) - n_splits // 2) % n_splits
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


def first_tests(rows: np.ndarray) -> np.ndarray:
    """Return where each of the tested ``rows`` first stands, in the order of X.

    Repeated splitters test a sample more than once. It is still one observation.
    """
    return np.unique(rows, return_index=True)[1]
