"""What ``cv`` means: the rows that each fold trains on, and those that it tests."""

from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from scipy.stats import chi2_contingency
from sklearn.model_selection import (
    BaseCrossValidator,
    PredefinedSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)

from .rows import holds_inputs

Split = tuple[np.ndarray, np.ndarray]

_AUTO_FOLDS = 5
# Classes count as evenly spread unless chance would give so uneven a file less often.
_CHANCE = 0.05
# Many short runs spread a sorted class over the folds. Long ones keep neighbouring
# near-duplicates on one side of a split.
_MOST_RUNS_A_FOLD, _SHORTEST_RUN = 10, 10


def is_auto(cv: Any) -> bool:
    return isinstance(cv, str) and cv == "auto"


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

    Shuffled folds would put near-duplicates on both sides of a split. Stratified folds
    suit classes that are spread evenly over the file. On rows sorted by a feature, they
    test one class where training has only another. So there each fold is one run,
    unless that holds out too much of a class.
    """
    counts = np.bincount(y)
    folds = np.arange(len(y)) * n_folds // len(y)
    tested = np.bincount(y * n_folds + folds, minlength=len(counts) * n_folds)
    tested = tested.reshape(-1, n_folds)
    if counts.min() >= n_folds and chi2_contingency(tested).pvalue > _CHANCE:
        return StratifiedKFold(n_folds).split(y, y)

    loses_half = ((2 * tested.max(axis=1) > counts) & (counts > 1)).any()
    grouped_by_class = np.count_nonzero(np.diff(y)) < n_folds * len(counts)
    if loses_half or grouped_by_class or (every_class and not tested.all()):
        folds = _deal_runs_of_each_class(y, n_folds)
    return PredefinedSplit(folds).split()


def _deal_runs_of_each_class(y: np.ndarray, n_folds: int) -> np.ndarray:
    """Cut each class into runs, and deal all runs to the folds in turn."""
    counts = np.bincount(y)
    runs_a_fold = (counts // (n_folds * _SHORTEST_RUN)).clip(1, _MOST_RUNS_A_FOLD)
    n_runs = np.minimum(n_folds * runs_a_fold, counts)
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


def make_splits(cv: Any, X: Any, y: Any, params: Mapping[str, Any]) -> list[Split]:
    """Return the positions of each fold's training and test rows."""
    check_cv_option(cv)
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


def first_tests(rows: np.ndarray) -> np.ndarray:
    """Return where each of the tested ``rows`` first stands, in the order of X.

    Repeated splitters test a sample more than once. It is still one observation.
    """
    return np.unique(rows, return_index=True)[1]
