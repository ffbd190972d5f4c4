"""Count and take the rows of X, whatever it is."""

import copy
from collections.abc import Collection, Mapping, MutableMapping
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing

from .._validation.labels import check_target
from .._validation.target import mask_missing


def _is_mapping(X: Any) -> bool:
    # One that has a shape, as skorch's SliceDict does, is sliced like an array.
    return isinstance(X, Mapping) and not hasattr(X, "shape")


def _shared_count(parts: Any) -> int | None:
    counts = {count_rows(part) for part in parts if not np.isscalar(part)} - {None}
    return counts.pop() if len(counts) == 1 else None


def count_rows(X: Any, several: bool = False) -> int | None:
    """Return the number of rows, or None if X cannot be sliced by row.

    A dict holds several inputs with the same rows. So does a list, if ``several``.
    """
    if isinstance(X, np.ndarray):
        return len(X) if X.ndim else None
    if _is_mapping(X):
        return _shared_count(X.values())
    if several and isinstance(X, list | tuple):
        return _shared_count(X)
    if issparse(X):
        return int(X.shape[0])
    if isinstance(X, str) or not hasattr(X, "__getitem__"):
        return None
    if hasattr(X, "shape"):
        return int(X.shape[0]) if X.shape and isinstance(X.shape[0], Integral) else None
    return len(X) if hasattr(X, "__len__") else None


def holds_inputs(X: Any, n_samples: int | None) -> bool:
    """Whether X is a list of inputs that each have ``n_samples`` rows."""
    return (
        isinstance(X, list | tuple)
        and n_samples not in (None, len(X))
        and count_rows(X, several=True) == n_samples
    )


def read_target(y: Any, X: Any, missing: Collection[Any] | None = None) -> np.ndarray:
    """Return one class label for each sample of X, in the user's own type.

    With ``missing``, y may have gaps and those marks, which come back masked.
    """
    labels = check_target(y) if missing is None else mask_missing(y, missing)
    counts = possible_counts(X)
    if not counts & {None, len(labels)} and not holds_inputs(X, len(labels)):
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {count_rows(X)} and "
            f"{len(labels)}. Give one label for each row."
        )
    return labels


def possible_counts(X: Any) -> set[int | None]:
    """Return how many samples X may hold, where only its member knows what it is."""
    counts = {count_rows(X)}
    if _is_mapping(X):
        counts.add(len(X))  # a record for each sample
    elif (
        isinstance(X, list | tuple)
        and all(hasattr(part, "shape") for part in X)
        and (isinstance(X, tuple) or any(len(part.shape) > 1 for part in X))
    ):
        counts |= {count_rows(X, several=True)} - {None}
    return counts


def sample_counts(X: Any, several: bool) -> set[int | None]:
    """As `possible_counts`, unless X is known to hold ``several`` inputs."""
    return {count_rows(X, True)} if several else possible_counts(X)


def sliceable(X: Any) -> Any:
    """The other sparse formats cannot be sliced, or only slowly."""
    return X.tocsr() if issparse(X) and X.format not in ("csr", "csc") else X


def take_rows(X: Any, rows: slice | np.ndarray, several: bool = False) -> Any:
    def take(part: Any) -> Any:
        return part if count_rows(part) is None else take_rows(part, rows)

    if _is_mapping(X):
        taken: Any = copy.copy(X) if isinstance(X, MutableMapping) else {}
        taken.update({key: take(part) for key, part in X.items()})
        return taken
    if several and isinstance(X, list | tuple):
        return getattr(X, "_make", type(X))(map(take, X))
    if isinstance(X, np.ndarray):
        return X[rows]
    if isinstance(X, list | tuple) and isinstance(rows, slice):
        return X[rows]
    return _safe_indexing(sliceable(X), rows)


def try_take_rows(X: Any, rows: np.ndarray, n_rows: int, several: bool) -> Any:
    """Return some of the ``n_rows`` samples that members find in X, or None if unsure."""
    if count_rows(X, several) != n_rows:
        return None
    if several or hasattr(X, "shape"):
        return take_rows(X, rows, several)
    # Two inputs of two rows look like two samples, as a dict of them looks like records.
    if isinstance(X, Mapping):
        return None if len(X) == n_rows else take_rows(X, rows)
    if isinstance(X, list | tuple | range):
        return None if getattr(X[0], "shape", ())[:1] == (n_rows,) else take_rows(X, rows)
    try:
        return X[rows]  # A container of the user's own must keep its type.
    except (TypeError, ValueError, LookupError):
        return None


def known_row_count(X: Any, several: bool) -> int | None:
    """Return the number of samples, or None if only a member can tell."""
    if several or isinstance(X, Mapping):
        return count_rows(X, several)
    counts = possible_counts(X)
    return counts.pop() if len(counts) == 1 else None


def can_be_cut(X: Any, several: bool) -> bool:
    """Whether it is certain how to take some of the samples of X."""
    n_rows = known_row_count(X, several)
    first = np.zeros(1, int)
    return n_rows is not None and try_take_rows(X, first, n_rows, several) is not None


def find_non_finite_row(X: Any) -> np.ndarray | None:
    """Return the first row with NaN or infinity, if X is an array that has one."""
    if not (type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f"):
        return None
    with np.errstate(all="ignore"):
        if np.isfinite(X.sum()):
            return None
    rows = np.flatnonzero(~np.isfinite(X).all(axis=1))[:1]
    return X[rows] if len(rows) else None
