"""Tables of costs, and the class of least expected cost.

Every decision is such a table, with a row for each true class and a column for each
predicted one.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._validation.arrays import as_numbers
from .._validation.grades import check_order, grades_of, places_in_order
from .._validation.labels import ABSENT, are_codes, preview
from .._validation.matching import NameIndex, match_headings
from .._validation.options import check_option
from .._validation.tables import (
    are_row_numbers,
    frame_columns,
    has_default_columns,
    pandas_index,
)

# Expected costs within this factor of the least are tied with it.
TIED = 1 + 1e-9
_POWERS = {"absolute": 1, "squared": 2}


def extra_costs(costs: np.ndarray) -> np.ndarray:
    """Return the costs above each row's least, which lead to the same decisions."""
    return costs - costs.min(axis=1, keepdims=True)


def decide(probas: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Return the columns of least expected cost. A tie goes to the most probable."""
    expected = probas @ extra_costs(costs)
    tied = expected <= expected.min(axis=1, keepdims=True) * TIED
    return np.where(tied, probas, -1.0).argmax(axis=1)


def check_costs(costs: Any) -> None:
    """Refuse what is wrong whatever the classes are."""
    if isinstance(costs, str):
        check_option(costs, "costs, if not a dict or a table,", _POWERS)
        return
    if isinstance(costs, Mapping):
        if others := [key for key in costs if np.shape(key) != (2,)]:
            raise ValueError(
                "The keys of costs must be pairs of (true class, predicted class), as "
                f"in {{('ill', 'well'): 5}}; got {others[0]!r}."
            )
        values = as_numbers(list(costs.values()), "costs")
        if values.ndim != 1:
            raise ValueError(f"Each value of costs must be one number; got {costs!r}.")
    else:
        values = as_numbers(costs, "costs")
        if values.ndim != 2 or values.shape[0] != values.shape[1]:
            raise ValueError(
                "costs must be a square table, with a row for each true class and a "
                f"column for each predicted one; got the shape {values.shape}."
            )
    if not np.isfinite(values).all():
        raise ValueError(
            f"costs must be finite, but holds {values[~np.isfinite(values)][0]}. Fill "
            "every gap, and give a large cost to a mistake that must not happen."
        )


def read_costs(costs: Any, classes: list[Any], order: Any) -> np.ndarray:
    """Return checked ``costs`` as a table over the classes.

    They may cover all of ``order``, in which there can be further classes.
    """
    if isinstance(costs, str):
        grades = grades_of(classes, order)
        return np.abs(grades[:, None] - grades) ** _POWERS[costs]
    known = classes if order is None else check_order(order)
    if costs is None or isinstance(costs, Mapping):
        table = _read_pairs(costs or {}, known)
    else:
        table = _read_table(costs, known)
    places = places_in_order(classes, known)
    return table[np.ix_(places, places)]


def _read_pairs(costs: Mapping[Any, float], classes: list[Any]) -> np.ndarray:
    true, predicted = (_find([key[side] for key in costs], classes) for side in (0, 1))
    if len(set(zip(true, predicted, strict=True))) < len(costs):
        raise ValueError(
            f"costs names a pair of classes twice among {preview(list(costs))}. Keep one."
        )
    table = 1 - np.eye(len(classes))
    table[true, predicted] = list(costs.values())
    return table


def _read_table(costs: Any, classes: list[Any]) -> np.ndarray:
    table = as_numbers(costs, "costs").astype(np.float64)
    rows, columns = pandas_index(costs), frame_columns(costs)
    if not are_codes(classes):  # Then pandas' default numbers name no class.
        rows = None if are_row_numbers(rows) else rows
        columns = None if has_default_columns(costs) else columns
    named = [list(names) for names in (rows, columns) if names is not None] or [classes]
    # A side without names is in the order of the other.
    sides = [
        _find(match_headings(names, classes) or names, classes)
        for names in (named[0], named[-1])
    ]
    if any(not len(table) == len(set(side)) == len(classes) for side in sides):
        raise ValueError(
            f"costs must have one row and one column for each of {preview(classes)}; got "
            f"the shape {table.shape}. To give only some costs, pass a dict."
        )
    return table[np.ix_(sides[0].argsort(), sides[1].argsort())]


def _find(names: Sequence[Any], classes: list[Any]) -> np.ndarray:
    found = NameIndex(classes).find(names)
    if ABSENT in found:
        raise ValueError(
            f"costs names {names[int(found.argmin())]!r}, which is not among the classes "
            f"{preview(classes)}. Use those names."
        )
    return found
