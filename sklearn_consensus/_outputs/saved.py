"""One member's saved output, in whatever form it was kept."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._validation.arrays import EXTRA_AXES_HINT, as_numbers
from .._validation.labels import (
    ABSENT,
    count_values,
    drop_values,
    factorize,
    is_text,
    preview,
)
from .._validation.matching import NameIndex, as_number, find_missing
from .._validation.tables import (
    find_blank_ids,
    frame_columns,
    get_column,
    has_default_columns,
    is_column,
    pandas_index,
)
from .._validation.values import normalise_probas
from .outputs import MemberOutputs, arrays_of, notes_of
from .reading import filled_columns

_IDS_HINT = "If a column holds ids, move it into the index, with set_index."


class Saved(NamedTuple):
    """An entry of ``stack_outputs``, whose values have not been converted yet."""

    name: str
    data: Any  # MemberOutputs, a table of probabilities, or one column
    ids: Any  # None for rows without ids
    headings: list[Any] | None  # of a table's columns, or the one name of a column

    @property
    def source(self) -> str:
        return f"The output of member {self.name!r}"

    @property
    def is_table(self) -> bool:
        return not isinstance(self.data, MemberOutputs) and not is_column(self.data)

    @property
    def has_inferred_classes(self) -> bool:
        """Whether it is ``MemberOutputs`` whose classes are just the answers in it."""
        return isinstance(self.data, MemberOutputs) and notes_of(self.data).inferred


def open_saved(name: str, data: Any) -> Saved:
    """Find an entry's ids and headings, and drop the rows and columns that are empty."""
    if isinstance(data, MemberOutputs):
        return Saved(name, data, arrays_of(data).ids, data.classes.tolist())
    headings = frame_columns(data)
    if (
        headings is not None
        and len(kept := filled_columns(data)) < len(headings)
        and len(data)
    ):
        data = (
            data.iloc[:, kept]
            if hasattr(data, "iloc")
            else data.select([headings[j] for j in kept])
        )
        headings = frame_columns(data)
    if (ids := pandas_index(data)) is not None and (blank := find_blank_ids(ids)).any():
        if not data[blank].isna().to_numpy().all():
            raise ValueError(
                f"Member {name!r} has values in rows without an id. Give those rows ids, "
                "or drop them with frame[frame.index.notna()]."
            )
        data = data[~blank]
    if headings == []:
        raise ValueError(
            f"The output of member {name!r} has no columns. If it is from a file, check "
            "the separator, such as sep=';'."
        )
    if headings is not None and not len(data):
        raise ValueError(
            f"The output of member {name!r} has headings but no rows. Check its file, or "
            "leave the member out."
        )
    if headings is None and not is_column(data):
        data = (
            as_numbers(data, f"The output of member {name!r}")
            if isinstance(data, list | tuple) and np.shape(data[0]) != (1,)
            else np.asarray(data)
        )
    ids = pandas_index(data)
    if getattr(data, "shape", ())[1:] == (1,):
        headings = None if has_default_columns(data) else headings
        data = get_column(data, 0)
    elif is_column(data) and getattr(data, "name", None) not in (None, ""):
        headings = [data.name]
    return Saved(name, data, ids, headings)


def merge_spaced_headings(headings: list[Any], stated: Sequence[Any]) -> list[Any]:
    """Give one name to headings that differ only in spaces, as a model's tokens do."""
    trimmed = [
        " ".join(h.split()) if isinstance(h, str) and h not in stated else h
        for h in headings
    ]
    counts = Counter(trimmed)
    return [t if counts[t] > 1 else h for h, t in zip(headings, trimmed, strict=True)]


def parse_headings(headings: list[Any], known: Sequence[Any]) -> list[Any]:
    """A file turns headings into text. Read them as numbers, if all spell one."""
    numbers = list(map(as_number, headings))
    keep = None in numbers or len(set(numbers)) < len(numbers) or is_text(known)
    return headings if keep else numbers


def holds_labels(
    saved: Saved, known: Sequence[Any], missing: Collection[Any], ignore_unknown: bool
) -> bool:
    """Whether one column holds labels, and not probabilities of the second class."""
    values, positions = factorize(saved.data)
    gone = find_missing(values, missing, known)
    values, positions = drop_values(values, positions, gone)
    # Beside a mark for no answer, a file's numbers are read as text.
    numbers, classes = list(map(as_number, values)), list(map(as_number, known))
    if ignore_unknown:  # Any value may be a bad reply, so the commoner kind decides.
        counts = count_values(positions, len(values))
        is_class = NameIndex(known).find(values) != ABSENT
        is_fraction = np.array([n is not None and 0 < n < 1 for n in numbers], bool)
        if counts[is_fraction].sum() > counts[is_class].sum():
            return False
        if len(known) != 2:
            return True
    if None in numbers or (is_text(values) and set(values) <= set(known)):
        return True
    if any(isinstance(number, float) and not number.is_integer() for number in numbers):
        return False
    if not known or not set(numbers) <= {0, 1}:
        return True
    if not set(numbers) <= set(classes):
        return False
    floats = [value for value in values if isinstance(value, float)]
    if len(known) == 2 and any(classes[int(value)] != value for value in floats):
        raise ValueError(
            f"{saved.source} holds only {values}, which could be labels, or "
            f"probabilities of the class {known[1]!r}. Give labels an integer type, "
            "such as 'Int64', or give probabilities a column for each class."
        )
    return True


def read_table(saved: Saved) -> np.ndarray:
    """Return a table of probabilities, checked and in float64."""
    try:
        table = as_numbers(saved.data, saved.source)
        if table.ndim != 2 or not table.shape[1]:
            raise ValueError(
                f"{saved.source} must have the shape (n_samples, n_classes); got "
                f"{table.shape}. {EXTRA_AXES_HINT if table.ndim > 2 else ''}"
            )
        rows = range(len(table)) if saved.ids is None else saved.ids
        probas = np.array(table[None], np.float64, order="C")
        normalise_probas(
            probas,
            lambda _, i: f"the output of member {saved.name!r}, at row {rows[i]}",
            True,
        )
    except (TypeError, ValueError):
        refuse_other_columns(saved)
        raise
    return probas[0]


def refuse_other_columns(saved: Saved) -> None:
    """Refuse a column of labels or ids beside the probabilities, as H2O writes one."""
    if np.ndim(saved.data) != 2:
        return
    headings = frame_columns(saved.data) or list(range(saved.data.shape[1]))
    others, n_probabilities = [], 0
    for j, heading in enumerate(headings):
        values = factorize(get_column(saved.data, j))[0]
        numbers = list(map(as_number, values[:1000]))
        if any(n is not None and 0 < n < 1 for n in numbers):
            n_probabilities += all(n is not None and 0 <= n <= 1 for n in numbers)
        elif any(n != 0 for n in numbers):
            others.append(heading)
    if 0 < len(others) <= n_probabilities:
        raise ValueError(
            f"{saved.source} has the columns {preview(others)} beside its probabilities. "
            f"If they hold predicted labels, drop them. {_IDS_HINT}"
        ) from None
