"""Take rows of X, whatever it is, and split it into folds."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing, indexable

Split = tuple[np.ndarray, np.ndarray]


def count_rows(X: Any) -> int | None:
    """Return the number of rows, or None if X cannot be sliced by row."""
    if isinstance(X, Mapping | str):
        return None
    if issparse(X):
        return int(X.shape[0])
    if not hasattr(X, "__getitem__"):
        return None
    if hasattr(X, "shape"):
        return int(X.shape[0]) if X.shape and isinstance(X.shape[0], Integral) else None
    return len(X) if hasattr(X, "__len__") else None


def take_rows(X: Any, rows: slice | np.ndarray) -> Any:
    if isinstance(rows, slice) and isinstance(X, list | tuple | np.ndarray):
        return X[rows]
    return _safe_indexing(X, rows)


def make_splits(cv: Any, X: Any, y: Any, params: Mapping[str, Any]) -> list[Split]:
    """Split by ``cv``. A number of folds is cut to what the largest class can fill."""
    if isinstance(cv, Integral):
        largest = np.unique(y, return_counts=True)[1].max(initial=0)
        cv = min(int(cv), max(int(largest), 2))
    splits = list(check_cv(cv, y, classifier=True).split(X, y, **params))
    if not splits:
        raise ValueError(
            "cv gave no splits. A generator is empty after one fit: pass a list."
        )
    return splits


def split_data(X: Any, split: Split, pairwise: bool) -> tuple[Any, Any]:
    """Return the training and test parts. A kernel keeps the training columns."""
    (X,) = indexable(X)
    train, test = (take_rows(X, rows) for rows in split)
    if not pairwise:
        return train, test
    shape = np.shape(X)
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(
            "A member takes a precomputed kernel or distances, so X must be a square "
            f"matrix; got the shape {shape}."
        )
    train, test = (np.asarray(p) if isinstance(p, list) else p for p in (train, test))
    return (
        _safe_indexing(train, split[0], axis=1),
        _safe_indexing(test, split[0], axis=1),
    )


def take_params(
    params: Mapping[str, Any], rows: np.ndarray, n_samples: int
) -> dict[str, Any]:
    """Take ``rows`` of the fit parameters that have one entry for each sample."""
    taken = {}
    for key, value in params.items():
        if hasattr(value, "__array__") and not hasattr(value, "__getitem__"):
            value = np.asarray(value)
        taken[key] = take_rows(value, rows) if count_rows(value) == n_samples else value
    return taken
