"""What ``cv`` means: the rows that each fold trains on, and those that it tests."""

from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any, ClassVar

import joblib
import numpy as np
from sklearn.model_selection import (
    BaseCrossValidator,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)
from sklearn.utils.metadata_routing import get_routing_for_object

from .._members.rows import holds_inputs
from .auto_folds import keep_enough, split_by_order
from .groups import number_groups

Split = tuple[np.ndarray, np.ndarray]

_AUTO_FOLDS = 5


def is_auto(cv: Any) -> bool:
    return isinstance(cv, str) and cv == "auto"


def can_share_folds(cv: Any, inner_cv: Any) -> bool:
    """Whether a wrapper with ``cv`` may reuse the folds of the ensemble inside it."""
    # Splitters have no equality, so they are compared by their contents.
    return is_auto(cv) or joblib.hash(cv) == joblib.hash(inner_cv)


class DefaultSplitter(BaseCrossValidator):
    """The folds of ``cv="auto"``, or of an integer. Both keep each group in one fold."""

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(self, cv: Any) -> None:
        self.cv = cv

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
            splits = split_by_order(y, n_folds)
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


def as_splitter(cv: Any) -> Any:
    """Return a splitter for "auto", None or an integer, and anything else as it is."""
    cv = _AUTO_FOLDS if cv is None else cv
    return DefaultSplitter(cv) if is_auto(cv) or isinstance(cv, Integral) else cv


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
    if not is_auto(cv):
        return splits
    return keep_enough(splits, y, params.get("groups"), sample_weight)


def first_tests(rows: np.ndarray) -> np.ndarray:
    """Return where each of the tested ``rows`` first stands, in the order of X.

    Repeated splitters test a sample more than once. It is still one observation.
    """
    return np.unique(rows, return_index=True)[1]
