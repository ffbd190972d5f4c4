"""Turn rows of any kind into one dense array of cells, and back."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, issparse
from sklearn.utils import _safe_indexing

from .._validation.tables import frame_columns, pandas_index

TEXT = np.dtype(object)


def column_names(X: Any) -> list[str] | None:
    """Return the names of a DataFrame's columns, if they are all text."""
    names = frame_columns(X)
    return names if names and all(isinstance(name, str) for name in names) else None


def as_text(cells: np.ndarray) -> np.ndarray:
    """ONNX has no missing text, so NaN becomes "nan"."""
    return np.frompyfunc(str, 1, 1)(cells)


def as_cells(X: Any) -> np.ndarray:
    """Return a 2-D array. It holds objects for text, and for columns of several types."""
    if issparse(X):
        return X.toarray()
    if names := column_names(X):
        columns = [np.asarray(_safe_indexing(X, i, axis=1)) for i in range(len(names))]
        if len({column.dtype for column in columns}) > 1:
            columns = [column.astype(object) for column in columns]
        cells = np.column_stack(columns)
    else:
        cells = np.asarray(X, object if _is_flat_list(X) else None)
    cells = cells.astype(object) if cells.dtype.kind == "U" else cells
    return cells[:, None] if cells.ndim == 1 else cells


def _is_flat_list(X: Any) -> bool:
    return isinstance(X, list | tuple) and isinstance(X[0], str)


def like(X: Any, cells: np.ndarray, dtypes: Sequence[np.dtype]) -> Any:
    """Return the cells in the same form as X. A DataFrame's columns get ``dtypes``."""
    if issparse(X):
        return csr_matrix(cells)
    if names := column_names(X):
        # In a list of text, pandas 3 would turn None into NaN.
        is_pandas = pandas_index(X) is not None
        text = partial(X.iloc[:, 0].__class__, dtype=object) if is_pandas else list
        columns = {
            name: text(column) if dtype == TEXT else column.astype(dtype)
            for name, column, dtype in zip(names, cells.T, dtypes, strict=True)
        }
        return getattr(type(X), "from_pydict", type(X))(columns)  # The first is Arrow's.
    return cells[:, 0] if _is_flat_list(X) or np.ndim(X) == 1 else cells
