"""The names and columns of pandas, polars and Arrow tables. None of them is imported."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class SortedIds:
    """Ids that we put in another order than the user had, so positions match nothing."""

    values: Any  # a pandas index or an array

    def __getitem__(self, rows: Any) -> Any:
        """Return plain ids: whoever selects rows, as scikit-learn does, cuts y alike."""
        return self.values[rows]


def id_values(ids: Any) -> Any:
    return ids.values if isinstance(ids, SortedIds) else ids


def frame_columns(data: Any) -> list[Any] | None:
    """Return the column names of a table, or None for anything else."""
    if hasattr(data, "columns") and len(getattr(data, "shape", ())) == 2:
        # A pyarrow Table keeps its data in `columns` and its names in `column_names`.
        named = hasattr(type(data), "column_names")
        return list(data.column_names if named else data.columns)
    return None


def has_default_columns(data: Any) -> bool:
    """Whether a table's columns have only the numbers that pandas gives by default."""
    columns = getattr(data, "columns", None)
    # Of pandas' indexes only a RangeIndex has a step.
    return hasattr(columns, "step") and are_row_numbers(columns)


def get_column(table: Any, position: int) -> Any:
    if hasattr(table, "iloc"):
        return table.iloc[:, position]
    return (
        table.column(position) if hasattr(type(table), "column") else table[:, position]
    )


def is_column(data: Any) -> bool:
    """Whether ``data`` is flat: a list of values, a Series or a one-dimensional array."""
    if isinstance(data, list | tuple | range):
        return not any(map(np.ndim, data[:1]))
    return (
        hasattr(data, "null_count")
        if not hasattr(data, "shape")
        else len(data.shape) == 1
    )


def only_column(data: Any) -> Any:
    """Return the column of a table that has just one, and anything else as it is."""
    return get_column(data, 0) if len(frame_columns(data) or ()) == 1 else data


def pandas_index(data: Any) -> Any:
    return data.index if hasattr(data, "iloc") else None


def are_row_numbers(index: Any) -> bool:
    """Whether a pandas index is the default one: 0, 1, 2 and so on, without a name."""
    return (
        getattr(index, "names", None) == [None]
        and index.dtype.kind == "i"
        and np.array_equal(index, np.arange(len(index)))
    )


def find_blank_ids(ids: Any) -> np.ndarray:
    """Return which ids of a pandas index are null or empty."""
    if ids.nlevels > 1:
        return ids.to_frame().isna().to_numpy().all(axis=1)
    return ids.isna() | (ids.isin([""]) if ids.dtype.kind == "O" else False)
