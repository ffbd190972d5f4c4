"""A combiner's X, in each of its forms, before its names are matched to anything."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from .._validation.arrays import EXTRA_AXES_HINT, as_numbers
from .._validation.labels import ABSENT, drop_values, factorize, preview
from .._validation.matching import find_missing
from .._validation.tables import (
    frame_columns,
    get_column,
    has_default_columns,
    pandas_index,
)
from .arrays import OutputArrays
from .label_tables import read_label_columns
from .notes import ReadingNotes
from .outputs import MemberOutputs, arrays_of, notes_of

INPUTS = ("auto", "proba", "label")
# What pandas and polars call a column that has no heading.
_NO_HEADING = re.compile(r"Unnamed: \d+|_duplicated_\d+|\s*")


class RawInput(NamedTuple):
    outputs: OutputArrays  # its classes stand for `labels`, in that order
    labels: list[Any] | None  # None for columns of probabilities without names
    # Where the members' names are from: "given", "default" for a frame's or a list's
    # 0, 1, 2 and so on, or "none" for an array.
    naming: str
    notes: ReadingNotes


def default_names(n_members: int) -> list[str]:
    return list(map(str, range(n_members)))


def naming_of(outputs: OutputArrays) -> str:
    members = outputs.members
    numbered = members == default_names(len(members)) and not outputs.is_long
    return "default" if numbered else "given"


def check_member_names(names: Sequence[Any]) -> list[str]:
    checked = [str(name) for name in names]
    if repeated := [name for name, count in Counter(checked).items() if count > 1]:
        raise ValueError(f"Several members are named {repeated}. Rename all but one.")
    return checked


def filled_columns(table: Any) -> list[int]:
    """Return the positions of a table's columns, without empty ones that have no name."""

    def is_empty(column: Any) -> bool:
        return bool(find_missing(factorize(column)[0], ()).all())

    return [
        j
        for j, name in enumerate(frame_columns(table) or ())
        if not (_NO_HEADING.fullmatch(str(name)) and is_empty(get_column(table, j)))
    ]


def read_input(
    X: Any, input: str, missing: Collection[Any], classes: Sequence[Any]
) -> RawInput:
    """Read X. ``classes`` are those that are known, if any."""
    if isinstance(X, MemberOutputs):
        return _read_outputs(X, missing, classes)
    _refuse_other_forms(X)
    if (headings := frame_columns(X)) is not None:
        kept = filled_columns(X)
        names = check_member_names([headings[j] for j in kept])
        naming = "default" if has_default_columns(X) else "given"
    else:
        X = _as_array(X)
        kept, names, naming = list(range(X.shape[1])), default_names(X.shape[1]), "none"
        if X.ndim == 3:
            probas = as_numbers(X, "X").transpose(1, 0, 2)
            outputs = OutputArrays(
                np.arange(X.shape[2]), names, probas=probas, is_checked=False
            )
            return RawInput(outputs, None, naming, ReadingNotes())
    if not names:
        raise ValueError(
            "X has no columns. Give it one for each member. If it is from a file, check "
            "the separator, such as sep=';'."
        )

    columns, ids = [get_column(X, j) for j in kept], pandas_index(X)
    if input == "proba":
        probas = np.empty((len(names), X.shape[0], 2))
        for m, (name, column) in enumerate(zip(names, columns, strict=True)):
            probas[m] = read_second_class(column, missing, f"Member {name!r}")
        outputs = OutputArrays(np.arange(2), names, probas=probas, ids=ids)
        return RawInput(outputs, None, naming, ReadingNotes(by_position=names))
    labels, votes = read_label_columns(columns, missing, classes)
    if input == "auto":
        _refuse_fractions(labels, votes, names)
    outputs = OutputArrays(np.arange(len(labels)), names, votes=np.array(votes), ids=ids)
    return RawInput(outputs, labels, naming, ReadingNotes(inferred=True))


def _read_outputs(
    X: MemberOutputs, missing: Collection[Any], classes: Sequence[Any]
) -> RawInput:
    outputs, notes = arrays_of(X), notes_of(X)
    if notes.headings is not None:
        return RawInput(outputs, None, naming_of(outputs), notes)
    labels = outputs.classes.tolist()
    marked = find_missing(labels, missing, classes if notes.inferred else labels)
    if marked.any() and outputs.probas is not None:
        raise ValueError(
            f"X has probabilities for {preview(outputs.classes[marked])}, which "
            "missing_values marks as no answer. Pass missing_values to stack_outputs."
        )
    labels, moved = drop_values(labels, np.arange(len(labels)), marked)
    renamed = outputs.with_classes(outputs.classes[~marked], moved)
    return RawInput(renamed, labels, naming_of(outputs), notes)


def _refuse_other_forms(X: Any) -> None:
    per_member = isinstance(X, list | tuple) and any(
        len(getattr(part, "shape", ())) >= 2 for part in X
    )
    if per_member or isinstance(X, dict):
        raise TypeError(
            "X holds one table for each member, as the array functions take them. A "
            "combiner takes samples first: pass stack_outputs(X)."
        )
    if issparse(X):
        raise TypeError(
            "X is sparse, and its zeros could be a class or no answer. Pass its rows, "
            "columns and values to MemberOutputs.from_long, or convert it with "
            ".toarray()."
        )


def _as_array(X: Any) -> np.ndarray:
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(X.mask, np.nan, X.data.astype(float if X.ndim == 3 else object))
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError(
            "X is ragged. Give every sample an entry for each member, with None or NaN "
            "for no answer."
        ) from error
    if array.ndim == 2 and isinstance(X, list | tuple):
        array = np.array(X, object)  # numpy would give NaN and the labels one type
    if array.ndim not in (2, 3) or 0 in array.shape[1:]:
        raise ValueError(
            "X must be MemberOutputs, probabilities of shape (n_samples, n_members, "
            "n_classes), or a table of shape (n_samples, n_members); got the shape "
            f"{array.shape}. {EXTRA_AXES_HINT if array.ndim > 3 else ''}"
        )
    return array


def read_second_class(column: Any, missing: Collection[Any], who: str) -> np.ndarray:
    """Return both classes' probabilities from a column of the second one's."""
    values, positions = factorize(column)
    values, positions = drop_values(values, positions, find_missing(values, missing))
    second = as_numbers(np.array([*values, np.nan], object), who)[positions]
    if (outside := (second < 0) | (second > 1)).any():
        raise ValueError(
            f"{who} has {second[outside.argmax()]:g} at row {outside.argmax()}, which is "
            "no probability. Divide percentages by 100, pass logits through "
            "scipy.special.expit, and list marks for no answer in missing_values."
        )
    return np.column_stack([1 - second, second])


def _refuse_fractions(
    labels: list[Any], votes: list[np.ndarray], names: list[str]
) -> None:
    k = next((k for k, label in enumerate(labels) if isinstance(label, float)), ABSENT)
    if k != ABSENT:
        name = next(n for n, given in zip(names, votes, strict=True) if k in given)
        raise ValueError(
            f"Member {name!r} gives {labels[k]}, which does not look like a label. If "
            "each column is a member's probability of the second class, pass "
            "input='proba'. For several classes use stack_outputs. If these are "
            "labels, pass input='label'."
        )
