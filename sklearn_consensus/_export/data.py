"""X at some point of a pipeline: its value in Python, and its columns in the graph."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing

from .._members.rows import sliceable, take_rows
from .graph import Graph, Tensor
from .tables import TEXT, as_text, column_names

OUTPUTS = ("label", "probabilities")


class Matrix(NamedTuple):
    """A tensor of shape (n_samples, width)."""

    tensor: Tensor
    dtype: np.dtype
    width: int


class Column(NamedTuple):
    matrix: Matrix
    position: int


@dataclass(frozen=True, eq=False)
class Data:
    sample: Any  # what the next step gets in Python
    columns: list[Column]
    path: tuple[Callable[[Any], Any], ...] = ()  # the calls that made the sample from X

    @classmethod
    def of(cls, sample: Any, matrices: Sequence[Matrix]) -> Self:
        return cls(sample, [Column(m, i) for m in matrices for i in range(m.width)])

    @property
    def dtypes(self) -> list[np.dtype]:
        return [column.matrix.dtype for column in self.columns]

    def take(self, positions: int | list[int]) -> Self:
        """Select columns. A single position gives a flat sample, as vectorisers want."""

        def select(sample: Any) -> Any:
            return _safe_indexing(sliceable(sample), positions, axis=1)

        columns = [self.columns[i] for i in np.atleast_1d(positions)]
        return type(self)(select(self.sample), columns, (*self.path, select))

    def sample_from(self, X: Any) -> Any:
        """Return what the sample would be for other rows of X."""
        for call in self.path:
            X = call(X)
        return X

    def first_rows(self, n_rows: int) -> np.ndarray:
        parts = as_feed(take_rows(self.sample, slice(0, n_rows))).values()
        return np.hstack([part.toarray() if issparse(part) else part for part in parts])

    def matrices(self, number: DTypeLike) -> list[Matrix]:
        """Join neighbouring columns of text, and those of numbers as ``number``."""
        runs = itertools.groupby(self.columns, lambda column: column.matrix.dtype == TEXT)
        return [
            _join(list(run), TEXT if text else np.dtype(number)) for text, run in runs
        ]


def _join(columns: list[Column], dtype: np.dtype) -> Matrix:
    parts = []
    for matrix, run in itertools.groupby(columns, lambda column: column.matrix):
        positions = [column.position for column in run]
        whole = positions == list(range(matrix.width))
        part = matrix.tensor if whole else matrix.tensor.take(positions, 1)
        parts.append(part if matrix.dtype == dtype else part.cast(dtype))
    return Matrix(parts[0].graph.concat(parts, 1), dtype, len(columns))


def _as_input(X: Any) -> Any:
    """Return a table of numbers or of text."""
    if issparse(X):
        return sliceable(X)
    array = np.asarray(X)
    array = array[:, None] if array.ndim == 1 else array
    if array.dtype.kind in "biuf":
        return array
    if array.dtype == TEXT and all(isinstance(v, Real | None) for v in array.flat):
        return array.astype(np.float64)
    return as_text(array)


def as_feed(X: Any) -> dict[str, Any]:
    """Return X as the graph's inputs: a frame's columns by name, or else one "X"."""
    if (names := column_names(X)) is None:
        return {"X": _as_input(X)}
    return {name: _as_input(_safe_indexing(X, i, axis=1)) for i, name in enumerate(names)}


def check_input(X: Any) -> None:
    shape = getattr(X, "shape", None)
    if shape is None and isinstance(X, list | tuple):
        shape = np.asarray(X, object).shape
    if isinstance(X, Mapping) or shape is None or len(shape) not in (1, 2):
        found = type(X).__name__ + ("" if shape is None else f" of shape {shape}")
        raise TypeError(
            "X must be some rows as a 2-D array, a sparse matrix, a DataFrame or a list "
            f"of texts; got {found}."
        )
    if not shape[0]:
        raise ValueError("X has no rows. Pass some, on which the graph is checked.")
    if not column_names(X) and getattr(X, "dtype", TEXT) == TEXT:
        # NaN, which is not equal to itself, is a missing value beside either.
        cells = [v for v in np.asarray(X, object).flat if isinstance(v, str | Real)]
        if len({isinstance(v, str) for v in cells if v == v}) > 1:
            raise TypeError(
                "X holds both text and numbers, but an input has one type. Pass a "
                "DataFrame with named columns, each of which becomes an input."
            )
    if bad := [name for name in column_names(X) or () if name in ("", *OUTPUTS)]:
        raise ValueError(
            f"X has the columns {bad}. Each column becomes an input, which needs a name "
            f"other than those of the outputs, {OUTPUTS}. Rename or drop them."
        )


def declare_inputs(graph: Graph, X: Any, feed: Mapping[str, Any]) -> Data:
    matrices = []
    for name, array in feed.items():
        width = array.shape[1]
        tensor = graph.input(name, array.dtype, [None, width])
        matrices.append(Matrix(tensor, array.dtype, width))
    return Data.of(X, matrices)
