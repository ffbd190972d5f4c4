"""Refuse a step or member whose nodes fail on made-up rows that Python accepts.

Each one's own output is compared. The combined result would hide a fault in a member of
low weight, and on far-off rows it often ties.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._members.rows import count_rows, take_rows
from .data import Data
from .parts import Part
from .probes import CHANGES_TO_X, Change, changed, changes_for_step
from .refusals import refusal
from .tables import as_cells, like

# These bound the time and the memory, however wide the table or the vocabulary.
_MIN_ROWS, _MAX_ROWS, _MAX_CELLS = 4, 128, 500_000
_MAX_GROUPS = 16


def probe_parts(parts: Sequence[Part], inputs: Data) -> None:
    """``parts`` are in the order in which they run, so the first at fault is named."""
    widths = [len(inputs.columns), *(m.width for part in parts for m in part.outputs)]
    n_rows = int(np.clip(_MAX_CELLS // max(widths), _MIN_ROWS, _MAX_ROWS))
    for step in (part for part in parts if part.is_step):
        make = _row_maker(step.data, n_rows)
        for change in changes_for_step(step.model):
            sample = make(change, np.arange(len(step.data.columns)))
            if _accepts(step.in_python, sample):
                # These values are exact, so a step must be right at a threshold too.
                _compare(step, sample, change, allow_ties=False)

    def in_python(X: Any) -> None:
        for part in parts:
            if not part.is_step:
                part.in_python(part.data.sample_from(X))

    make, groups = _row_maker(inputs, n_rows), _column_groups(parts, inputs)
    for change in CHANGES_TO_X:
        X = make(change, np.concatenate(groups))
        if not _accepts(in_python, X):
            # An encoder that raises on its columns must not shield the other columns.
            free = [group for group in groups if _accepts(in_python, make(change, group))]
            if not free or not _accepts(in_python, X := make(change, np.hstack(free))):
                continue
        for part in parts:
            _compare(part, part.data.sample_from(X), change, allow_ties=True)


def _row_maker(data: Data, n_rows: int) -> Callable[[Change, np.ndarray], Any]:
    """Return a function that makes a change to some columns of evenly spaced rows."""
    rows = np.linspace(0, (count_rows(data.sample) or 1) - 1, n_rows).astype(np.intp)
    real, dtypes = take_rows(data.sample, rows), data.dtypes
    cells = as_cells(real)
    return lambda change, columns: like(
        real, changed(cells, dtypes, change, columns), dtypes
    )


def _column_groups(parts: Sequence[Part], inputs: Data) -> list[np.ndarray]:
    """Group the positions of X's columns by the parts that read them."""
    read = [set(part.data.columns) for part in parts]
    groups: dict[tuple[bool, ...], list[int]] = {}
    for i, column in enumerate(inputs.columns):
        if any(readers := tuple(column in columns for columns in read)):
            groups.setdefault(readers, []).append(i)
    found = list(groups.values()) or [list(range(len(inputs.columns)))]
    return [np.hstack(found[i::_MAX_GROUPS]) for i in range(min(len(found), _MAX_GROUPS))]


def _accepts(call: Callable[[Any], Any], sample: Any) -> bool:
    try:
        call(sample)
    except Exception:  # Each library has its own errors for bad input.
        return False
    return True


def _compare(part: Part, sample: Any, change: Change, allow_ties: bool) -> None:
    expected = part.in_python(sample)
    try:
        found = part.in_graph(sample)
    except Exception as error:
        raise _refusal(part, change, "raises an error") from error
    rows = np.flatnonzero(part.differs(found, expected))
    if not rows.size:
        return
    if any(array.dtype.kind == "f" and np.isnan(array[rows]).any() for array in found):
        raise _refusal(part, change, "gives NaN")
    if not allow_ties or not part.is_near_a_tie(take_rows(sample, rows)).all():
        raise _refusal(part, change, "gives another result")


def _refusal(part: Part, change: Change, fault: str) -> ValueError:
    name = type(part.model).__name__
    return refusal(
        part.who,
        f"for {change.name}, which Python accepts, the graph of {name} {fault}. Use "
        f"other settings or another {'step' if part.is_step else 'model'}. "
        f"{change.advice}".rstrip(),
    )
