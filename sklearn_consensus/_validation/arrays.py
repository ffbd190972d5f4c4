"""Saved outputs, however they are kept, as arrays of the right shape.

Arrays keep their type and are not copied here, so that a memory map is read one block
at a time.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._core.columns import one_hot
from .._core.places import mean_ranks
from .labels import ABSENT, drop_values, preview, renumber
from .matching import NameIndex, find_missing
from .tables import frame_columns, pandas_index
from .target import encode_target, factorize_target

# Some rows -> those of an array of shape (n_members, n_samples, n_classes).
RowReader = Callable[[Any], np.ndarray]

_LABELS_HINT = (
    "If these are labels, pass stack_outputs of a column for each member: for a pandas "
    "table, stack_outputs(dict(table))."
)
EXTRA_AXES_HINT = (
    "If there are extra axes, as from segmentation, make each pixel a sample: pass "
    "stack_outputs([p.reshape(-1, n_classes) for p in outputs_of_each_member]), and "
    "y.ravel(). The classes must be last, so if they are on axis 1, first take "
    "np.moveaxis(p, 1, -1)."
)


def is_member_outputs(data: Any) -> bool:
    return hasattr(data, "__output_arrays__")  # The class is built on this package.


def unpack(data: Any, part: str = "probas") -> Any:
    """Return ``MemberOutputs`` as an array with the members first, and the rest as it is.

    ``part`` is "probas", "scores", "ranks", "votes" as one-hot rows, or "order":
    probabilities that are in the order of the scores.
    """
    if not is_member_outputs(data):
        return data
    return _read_part(data.__output_arrays__(), part)


def _read_part(arrays: Any, part: str) -> np.ndarray:
    n_classes = arrays.shape[2]
    if part == "probas":
        return arrays.probas_by_member()
    if part == "votes":
        return one_hot(arrays.votes_by_member(), n_classes)
    if arrays.present_by_member() is not None:
        raise ValueError(
            "Some members gave no answer for some samples, which this function cannot "
            "take. Use a combiner, such as RankCombiner or FixedRuleCombiner."
        )
    if part == "scores":
        return arrays.scores_by_member()
    ranks, total = mean_ranks(arrays.scores_by_member()), n_classes * (n_classes + 1) / 2
    return ranks if part == "ranks" else (n_classes + 1 - ranks) / total


def class_names(data: Any) -> list[Any] | None:
    """Return the names along the last axis: a frame's columns or a Series' index."""
    if is_member_outputs(data):
        return data.classes.tolist()
    if (columns := frame_columns(data)) is not None:
        return columns
    if (index := pandas_index(data)) is not None:
        return list(index)
    if isinstance(data, list | tuple):
        named = (part for part in data if not isinstance(part, list | tuple))
        return next(filter(None, map(class_names, named)), None)
    return None


def align(parts: Sequence[Any], names: Sequence[str]) -> list[np.ndarray]:
    """Convert ``parts``, putting those with named classes in the first one's order."""
    aligned = []
    order: list[Any] | None = None
    index = None
    for part, name in zip(parts, names, strict=True):
        values = as_numbers(part, name)
        if (labels := class_names(part)) is not None:
            order = labels if order is None else order
            if labels != order or len(set(labels)) < len(labels):
                values = values[..., _positions(labels, order, name)]
        rows = _row_index(part)
        if index is None:
            index = rows
        elif rows is not None and not rows.equals(index):
            raise ValueError(
                f"{name} has a different index from the first DataFrame, so their rows "
                "may be different samples. Align them, for example with "
                "frame.loc[first.index]."
            )
        aligned.append(values)
    return aligned


def _row_index(data: Any) -> Any:
    if isinstance(data, list | tuple):
        data = next((part for part in data if hasattr(part, "columns")), None)
    return pandas_index(data) if hasattr(data, "columns") else None


def _positions(labels: list[Any], order: list[Any], name: str) -> np.ndarray:
    if len(set(labels)) < len(labels):
        raise ValueError(f"{name} repeats a column name. Give each class one column.")
    found = NameIndex(labels).find(order, distinct=True)
    if len(labels) != len(order) or ABSENT in found:
        raise ValueError(
            f"{name} has the columns {labels}, but the first has {order}. Give all of "
            "them the same columns, one for each class."
        )
    return found


def as_numbers(data: Any, name: str) -> np.ndarray:
    """Return ``data`` as an array of real numbers, aligning a list of DataFrames."""
    data = unpack(data)
    if issparse(data):
        raise TypeError(f"{name} is sparse. Convert it with .toarray().")
    if isinstance(data, list | tuple) and any(map(_needs_conversion, data)):
        data = align(data, [f"{name}[{i}]" for i in range(len(data))])
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(
            f"{name} is ragged: its parts differ in length. Every member must cover "
            "the same samples and the same classes."
        ) from error
    if array.dtype.kind in "biuf":
        return array
    message = f"{name} must hold real numbers; got a {type(data).__name__} of "
    if array.dtype != object or array.ndim == 0:
        raise TypeError(f"{message}{array.dtype}. Pass an array or a list of numbers.")
    try:
        if hasattr(data, "isna"):  # Unlike None, pandas' NA does not convert to NaN.
            array = np.where(data.isna(), np.nan, array)
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"{message}other objects ({error}). Remove text columns and missing values."
        ) from error


def _needs_conversion(part: Any) -> bool:
    named = hasattr(part, "columns") or hasattr(part, "iloc")
    return named or isinstance(part, np.ma.MaskedArray) or issparse(part)


def open_stack(
    data: Any, name: str, part: str = "probas"
) -> tuple[tuple[int, ...], RowReader]:
    """Return (n_members, n_samples, n_classes), and a reader of some of the samples.

    ``part`` says what to read of ``MemberOutputs``, as in `unpack`.
    """
    if is_member_outputs(data):
        arrays = data.__output_arrays__()
        return arrays.shape_by_member, lambda rows: _read_part(arrays.take(rows), part)
    try:
        array = as_numbers(data, name)
    except TypeError as error:
        if issparse(data):
            raise
        raise TypeError(f"{error} {_LABELS_HINT}") from None
    if array.ndim != 3 or not array.shape[0] or not array.shape[2]:
        too_few_axes = (
            f"For one sample use {name}[:, None, :]. For two classes given as the second "
            f"one's probability p, use np.stack([1 - p, p], axis=-1). {_LABELS_HINT}"
        )
        raise ValueError(
            f"{name} must have the shape (n_members, n_samples, n_classes), with at "
            f"least one member and one class; got {array.shape}. Pass a list with one "
            "table for each member, such as [m.predict_proba(X) for m in models]. "
            f"{EXTRA_AXES_HINT if array.ndim > 3 else too_few_axes}"
        )
    return array.shape, lambda rows: array[:, rows]


def check_one_sample(data: Any, name: str, part: str = "probas") -> np.ndarray:
    """Return an (n_members, n_classes) table as a stack of one sample."""
    array = as_numbers(unpack(data, part), name)
    if is_member_outputs(data):
        if array.shape[1] != 1:
            raise ValueError(f"{name} must be one sample. For sample i use {name}[i].")
        return array
    if array.ndim != 2 or not array.size:
        raise ValueError(
            f"{name} must be one sample, of shape (n_members, n_classes); got "
            f"{array.shape}. For sample i of a stack use {name}[:, i]."
        )
    return array[:, None, :]


def ids_in(data: Any) -> Any:
    """Return the samples' ids in an array function's input, or None."""
    return data.__output_arrays__().ids if is_member_outputs(data) else _row_index(data)


def check_columns(
    y: Any, data: Any, n_samples: int, n_classes: int, missing: Collection[Any] = ()
) -> np.ndarray:
    """Return the column of each sample's class in ``data``, or ABSENT for no label.

    For ``MemberOutputs`` y holds labels, or else columns, as for anything else.
    """
    if is_member_outputs(data):
        classes, given = data.classes.tolist(), np.asarray(y)
        numbers = given.dtype.kind in "iu" and set(given.ravel().tolist()) - {
            *classes,
            *missing,
        }
        known = list(range(n_classes)) if numbers else classes
        columns = encode_target(y, known, ids_in(data), missing)
        advice = f"the classes {preview(classes)}"
    else:
        labels, positions = factorize_target(y, ids_in(data))
        labels, positions = drop_values(labels, positions, find_missing(labels, missing))
        found = [int(k) if k in range(n_classes) else n_classes for k in labels]
        columns = renumber(positions, np.array(found, np.intp))
        advice = (
            f"column indices from 0 to {n_classes - 1}. Convert labels with "
            "np.searchsorted(classes, y), where classes is the sorted labels"
        )
    if columns.shape != (n_samples,):
        raise ValueError(
            f"y must hold one column index for each sample, shape ({n_samples},); "
            f"got shape {columns.shape}."
        )
    if n_classes in columns or (columns == ABSENT).all():
        raise ValueError(f"y must hold {advice}.")
    return columns
