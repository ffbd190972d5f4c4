"""What a combiner learns of its input in ``fit``, and how later input must match it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from .._probability.answers import sum_answers
from .._validation.class_order import choose_reading, list_readings
from .._validation.labels import (
    ABSENT,
    are_codes,
    check_classes,
    check_target,
    count_values,
    drop_values,
    is_text,
    list_missing,
    preview,
    refuse_mixed_types,
    renumber,
)
from .._validation.matching import (
    NameIndex,
    find_labels,
    find_missing,
    match_headings,
    refuse_marks,
    spell_labels,
)
from .._validation.options import check_option
from .._validation.tables import is_column
from .._validation.target import factorize_target
from .arrays import OutputArrays
from .label_tables import check_inferred_classes, count_labels, place_labels
from .layouts import refuse_other_layouts, refuse_swapped_axes
from .notes import apply_headings
from .outputs import MemberOutputs
from .reading import INPUTS, RawInput, naming_of, read_input
from .sources import refuse_meaningful_spellings, refuse_new_labels, refuse_strays

# The labelled rows that check an order of the classes hold at most this many numbers.
_MOST_CHECKED = 2**21
_STATE_THE_ORDER = (
    "State the meaning. List the classes of unnamed columns in order with classes=, "
    "where a single column is the probability of the second. Otherwise give X and y the "
    "same labels."
)


class Schema(TypedDict):
    members: tuple[str, ...]
    naming: str  # as in RawInput
    labels: np.ndarray  # what X calls each class. It differs where one side is codes
    order: np.ndarray  # the class of each column of an array
    stated: bool  # whether the classes were listed, and not inferred from labels
    input: str
    missing: tuple[Any, ...]


def schema_of(outputs: OutputArrays) -> Schema:
    """Return the schema of outputs that need no matching, as an ensemble's."""
    return Schema(
        members=tuple(outputs.members),
        naming=naming_of(outputs),
        labels=outputs.classes,
        order=np.arange(outputs.shape[2]),
        stated=True,
        input="auto",
        missing=(),
    )


def read_for_fit(
    X: Any,
    y: Any,
    input: Any,
    classes: Any,
    missing_values: Any,
    *,
    allow_strays: bool = False,
) -> tuple[OutputArrays, np.ndarray | None, Schema]:
    """Return X over the sorted classes, y as positions among those, and the schema.

    ``allow_strays`` is for callers that neither learn nor score, to whom a class that
    only one member gives is just a lost vote.
    """
    check_option(input, "input", INPUTS)
    missing = tuple(list_missing(missing_values))
    stated = None if classes is None else check_classes(classes)
    if both := [label for label in stated or () if label in set(missing)]:
        raise ValueError(f"{both} is in classes and in missing_values. Keep it in one.")
    raw = read_input(X, input, missing, stated or ())
    n_samples, n_members, _ = raw.outputs.shape
    is_bare = not isinstance(X, MemberOutputs)
    if is_bare and (y is None or (is_column(y) and len(y) == n_members)):
        is_table = input == "proba" or raw.labels is not None
        refuse_swapped_axes(n_members, n_samples, ndim=2 if is_table else 3)
    y_labels, positions = _read_target(y, raw, missing, stated)
    if len(positions) != n_samples:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_samples} and "
            f"{len(positions)}. Give None for each sample without a label, or pass y "
            "as a Series with the samples' ids. If X has the members on its first axis, "
            "pass stack_outputs(X)."
        )
    inferred = stated is None and raw.notes.inferred
    if inferred and is_bare:
        _check_spellings(raw, y_labels, positions)

    # First the classes as X has them, and then what y calls each of those.
    outputs, x_classes = _name_classes(raw, stated, y_labels, spelled=not is_bare)
    listed = stated is not None or not is_bare
    y_spelled = _spell_target(
        y_labels, positions, x_classes or [], listed and x_classes is not None
    )
    outputs = apply_headings(outputs, raw.notes, x_classes or sorted(set(y_spelled)))
    x_classes_in_y, by_code = _match_to_target(
        raw._replace(outputs=outputs, labels=x_classes),
        y_spelled,
        positions,
        stated is not None,
    )
    united = _unite_classes(
        x_classes_in_y, y_spelled, closed=stated is not None or outputs.probas is not None
    )

    index = NameIndex(united)
    order = index.find(x_classes_in_y)
    outputs = outputs.with_classes(_as_array(united, y_spelled, y), order)
    columns = renumber(positions, index.find(y_spelled)) if y_spelled else None
    if inferred and not allow_strays:
        refuse_strays(outputs, columns)
    elif columns is not None and not allow_strays:
        is_new = (columns != ABSENT) & ~np.isin(columns, order)
        refuse_new_labels(columns, is_new, united, x_classes_in_y)
    schema = Schema(
        members=tuple(outputs.members),
        naming=raw.naming,
        labels=np.array(x_classes)[order.argsort()]
        if by_code and x_classes
        else outputs.classes,
        order=order if stated else np.arange(len(united)),
        stated=not inferred,
        input=input,
        missing=missing,
    )
    return outputs, columns, schema


def _read_target(
    y: Any, raw: RawInput, missing: Sequence[Any], stated: list[Any] | None
) -> tuple[list[Any], np.ndarray]:
    """Return the labels as y writes them, and each sample's position or ABSENT."""
    if y is None:
        return [], np.full(len(raw.outputs), ABSENT)
    labels, positions = factorize_target(y, raw.outputs.ids)
    x_classes = stated or raw.labels or []
    # A caller that encodes y may give a class the code that marks no answer in X.
    encoded = (
        len(labels) == len(x_classes) and are_codes(labels) and not are_codes(x_classes)
    )
    known = x_classes if stated or not raw.notes.inferred else ()
    marked = find_missing(labels, () if encoded else missing, known)
    labels, positions = drop_values(labels, positions, marked)
    if floats := [c for c in labels if isinstance(c, float) and c not in x_classes]:
        check_target(np.array(floats))
    return labels, positions


def _check_spellings(raw: RawInput, y_labels: list[Any], positions: np.ndarray) -> None:
    labels = raw.labels or []
    y = renumber(positions, len(labels) + np.arange(len(y_labels)))
    table = np.vstack([raw.outputs.votes_by_member(), y], dtype=np.int32)
    refuse_meaningful_spellings([*labels, *y_labels], table)


def _name_classes(
    raw: RawInput, stated: list[Any] | None, in_y: list[Any], spelled: bool
) -> tuple[OutputArrays, list[Any] | None]:
    """Return the outputs over the classes of X, and those, unless they have no names."""
    outputs, x_classes = raw.outputs, raw.labels
    if stated is not None:
        columns = _place_classes(raw, stated, np.arange(len(stated)), stated=True)
        return outputs.with_classes(np.array(stated), columns), stated
    if x_classes is None or not raw.notes.inferred or outputs.is_long:
        return outputs, x_classes
    votes = outputs.votes_by_member()
    labels = (
        x_classes if spelled else spell_labels(x_classes, count_labels(x_classes, votes))
    )
    x_classes = list(dict.fromkeys(labels))
    outputs = outputs.with_classes(
        np.arange(len(x_classes)), NameIndex(x_classes).find(labels)
    )
    known = np.zeros(len(x_classes) + 1, bool)
    known[NameIndex(x_classes).find(in_y)] = True
    refuse_other_layouts(
        outputs.members, outputs.votes_by_member(), x_classes, known[:-1]
    )
    if not spelled:
        check_inferred_classes(x_classes, "X")
    return outputs, x_classes


def _spell_target(
    written: list[Any], positions: np.ndarray, x_classes: list[Any], listed: bool
) -> list[Any]:
    """Return y's labels as X's ``listed`` classes spell them, or else as y does."""
    counts = count_values(positions, len(written))
    if listed and not list_readings(x_classes, written)[1]:
        y_classes = spell_labels(written, counts, x_classes, stated=True)
        # Where they are equal, y's False and True stay that, and do not become 0 and 1.
        y_classes = [
            old if old == new else new
            for old, new in zip(written, y_classes, strict=True)
        ]
    else:
        y_classes = spell_labels(written, counts)
        find_labels(y_classes, x_classes, stated=listed)  # It refuses "a" beside "A".
    refuse_marks(
        [c for c in dict.fromkeys(y_classes) if not listed or c not in x_classes],
        "y",
        x_classes,
    )
    refuse_mixed_types(y_classes)
    return y_classes


def _match_to_target(
    raw: RawInput,
    y_classes: list[Any],
    positions: np.ndarray,
    stated: bool,
) -> tuple[list[Any], bool]:
    """Return what y calls each class of X, and whether one is the other's code."""
    outputs, x_classes, target = raw.outputs, raw.labels, sorted(set(y_classes))
    has_columns = outputs.probas is not None
    if x_classes is None:
        readings = [_name_columns(outputs.shape[2], target)]
        by_order = not are_codes(readings[0])
    else:
        readings, by_order = list_readings(x_classes, target, has_columns and not stated)
    doubtful = by_order | np.isin(outputs.members, raw.notes.by_position)
    if not y_classes or not doubtful.any():
        return readings[0], False

    rows = np.flatnonzero(positions != ABSENT)
    rows = rows[:: math.ceil(len(rows) * outputs.shape[2] / _MOST_CHECKED)]
    labelled, y = outputs.take(rows), np.array(y_classes, object)[positions[rows]]
    reading = readings[0]
    if by_order:
        totals = sum_answers(labelled.to_sparse(), outputs.shape[2])
        with np.errstate(invalid="ignore"):
            mean = totals / totals.sum(axis=1, keepdims=True)
        reading = choose_reading(readings, mean, y, "The classes of X", _STATE_THE_ORDER)
    # Single members of a crowd may well be contrary, but a model's columns are not.
    for m in np.flatnonzero(doubtful & has_columns):
        probas = labelled.take(members=slice(m, m + 1)).probas_by_member()[0]
        who = f"The columns of member {outputs.members[m]!r}"
        choose_reading([reading], probas, y, who, _STATE_THE_ORDER)
    return reading, x_classes is not None and by_order and set(reading) == set(target)


def _name_columns(n_columns: int, target: list[Any]) -> list[Any]:
    """Return the classes of probabilities that come without names."""
    if len(target) == n_columns:
        return target
    if not set(target) <= set(range(n_columns)):
        raise ValueError(
            f"X has columns for {n_columns} classes, but y holds {preview(target)}. Name "
            "the columns, in order, with classes=. If some mean no label, list those in "
            "missing_values."
        )
    return list(range(n_columns))


def _unite_classes(x_classes: list[Any], y_classes: list[Any], closed: bool) -> list[Any]:
    """Return the sorted classes of X and y. If X's are ``closed``, y may add none."""
    if not x_classes and not y_classes:
        raise ValueError("X holds no label. List the classes in classes=, or pass y.")
    # y comes first, and keeps its type.
    united = list(dict.fromkeys([*y_classes, *x_classes]))
    if is_text(united) and not all(isinstance(label, str) for label in united):
        raise ValueError(
            f"X has the classes {preview(x_classes)}, which cannot be matched to "
            f"{preview(sorted(set(y_classes)))} in y. Give both the same labels. If some "
            "mean no answer, list those in missing_values. If y is codes and X lacks a "
            "class, list all classes in classes=."
        )
    if closed and (new := sorted(set(y_classes) - set(x_classes))):
        raise ValueError(
            f"y holds the labels {preview(new)}, which are not among the classes "
            f"{preview(x_classes)}. Give the columns of X the names that y uses, "
            "correct y, or pass those labels as missing_values."
        )
    return sorted(united)


def _as_array(classes: list[Any], y_classes: list[Any], y: Any) -> np.ndarray:
    """Return the classes in y's type of integer, if they are all y's."""
    dtype = getattr(y, "dtype", None)
    integers = isinstance(dtype, np.dtype) and dtype.kind in "iu"
    return np.array(
        classes,
        dtype
        if integers and set(classes) == set(y_classes) and not is_text(classes)
        else None,
    )


def read_for_predict(
    X: Any, schema: Schema, classes: np.ndarray, used: np.ndarray
) -> OutputArrays:
    """Return the ``used`` members of X, in that order, over the fitted ``classes``."""
    wanted = [schema["members"][m] for m in used.tolist()]
    labels = schema["labels"].tolist()
    raw = read_input(
        X, schema["input"], schema["missing"], labels if schema["stated"] else ()
    )
    columns = _place_classes(raw, labels, schema["order"], schema["stated"])
    outputs = apply_headings(raw.outputs, raw.notes, classes[columns].tolist())
    outputs = outputs.with_classes(classes, columns)
    if outputs.is_long and schema["naming"] != "none":
        everyone = schema["members"]
        outputs = outputs.among_members(
            everyone, _place_members(outputs.members, everyone)
        )
        found = used
    else:
        found = find_members(schema, outputs.members, raw.naming, used)
    if found.tolist() != list(range(outputs.shape[1])):
        outputs = outputs.take(members=found)
    return replace(outputs, members=wanted)


def _place_classes(
    raw: RawInput, classes: list[Any], order: np.ndarray, stated: bool
) -> np.ndarray:
    """Return where X's labels or columns go. Columns without names follow ``order``."""
    if raw.labels is not None:
        has_columns = raw.outputs.probas is not None
        renamed = match_headings(raw.labels, classes) if has_columns else None
        return place_labels(renamed or raw.labels, classes, "X", stated)
    if raw.outputs.shape[2] != len(order):
        raise ValueError(
            f"X has columns for {raw.outputs.shape[2]} classes, but there are "
            f"{len(order)}: {preview([classes[k] for k in order])}. Give each class a "
            "column, along the last axis."
        )
    return order


def find_members(
    schema: Schema, given: Sequence[str], naming: str, used: np.ndarray
) -> np.ndarray:
    """Return where the ``used`` members are among those ``given``."""
    fitted, namings = schema["members"], (naming, schema["naming"])
    # Default numbers count as names only where the other side has some of them too.
    if "none" in namings or ("default" in namings and set(given).isdisjoint(fitted)):
        if len(given) != len(fitted):
            raise ValueError(
                f"X has {len(given)} members, but the combiner was fitted on "
                f"{len(fitted)}. Give it the same members, with samples on the first "
                "axis."
            )
        return used
    places = np.full(len(fitted), ABSENT)
    places[_place_members(given, fitted)] = np.arange(len(given))
    if lacking := [fitted[m] for m in used if places[m] == ABSENT]:
        raise ValueError(
            f"The combiner was fitted on the members {preview(lacking)}, which are not "
            f"among {preview(given)}. Give it the same members, by name. If those gave "
            "no answer, add empty columns with X.reindex(columns=...)."
        )
    return places[used]


def _place_members(given: Sequence[str], fitted: Sequence[str]) -> np.ndarray:
    found = NameIndex(fitted).find(given, distinct=True)
    if new := [name for name, m in zip(given, found, strict=True) if m == ABSENT]:
        raise ValueError(
            f"The combiner was fitted on the members {preview(fitted)}, and knows "
            f"nothing of {preview(new)}. Leave those out, or fit it again with them."
        )
    return found
