"""Match the rows that a function returned from pandas to the rows that it was given."""

from typing import Any

from ..._validation.labels import ABSENT, preview
from ..._validation.matching import NameIndex
from ..._validation.tables import are_row_numbers, pandas_index


def in_order_of(X: Any, returned: Any, member: str) -> Any:
    """Return a Series or a frame in the order of X's ids, which ``groupby`` changes."""
    ids, index = pandas_index(X), pandas_index(returned)
    if ids is None or index is None or index.equals(ids) or are_row_numbers(index):
        return returned
    # A wrong length is reported with the other errors of shape.
    if len(index) != len(ids) or _is_made_of_columns(index, X):
        return returned
    if index.is_unique and ids.is_unique:
        rows = NameIndex(index).find(ids, distinct=True)
        if ABSENT not in rows:
            return returned.iloc[rows]
    raise ValueError(
        f"The output of member {member!r} has the index {preview(index[:3])}, which does "
        f"not match the ids of X, {preview(ids[:3])}, one to one. Give X unique ids, and "
        "return those. If the rows are in the order of X, return result.to_numpy() or "
        "result.reset_index(drop=True)."
    )


def _is_made_of_columns(index: Any, X: Any) -> bool:
    """Whether it repeats columns of X in their order, as ``saved.loc[X["id"]]`` does."""
    table = X.to_frame() if X.ndim == 1 else X
    levels = (index.get_level_values(k) for k in range(index.nlevels))
    return all(
        any(level.equals(column.set_axis(column).index) for _, column in table.items())
        for level in levels
    )
