"""Labels, and columns of them, whichever library holds them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import type_of_target

# In an array of positions: no answer, no label, or no match.
ABSENT = -1


def _as_list(labels: Any) -> list[Any]:
    return labels.tolist() if isinstance(labels, np.ndarray) else list(labels)


def preview(labels: np.ndarray | Sequence[Any]) -> str:
    """Return the first few, for a message."""
    more = f" and {len(labels) - 20} more" if len(labels) > 20 else ""
    return f"{_as_list(labels[:20])}{more}"


def is_null(value: Any) -> bool:
    # Compared with itself, NaN is unequal, and pandas' NA gives NA.
    return value is None or (value == value) is not True


def is_text(labels: Any) -> bool:
    return any(isinstance(label, str | bytes) for label in _as_list(labels))


def are_codes(labels: Any) -> bool:
    """Whether the distinct ``labels`` are 0..K-1."""
    return set(_as_list(labels)) == set(range(len(labels)))


def restore_integer(label: Any) -> Any:
    """A column with gaps turns its integers into floats. Turn them back."""
    return int(label) if isinstance(label, float) and label.is_integer() else label


def list_missing(missing_values: Any) -> list[Any]:
    several = isinstance(missing_values, Iterable) and not isinstance(missing_values, str)
    return list(missing_values) if several else [missing_values]


def factorize(column: Any) -> tuple[list[Any], np.ndarray]:
    """Return a column's distinct values, and each entry's position, or ABSENT if null.

    Only an array goes through numpy, which would turn gaps into text, large integers into
    floats, and the nulls of an Arrow dictionary into values.
    """
    try:
        if hasattr(column, "factorize"):  # pandas
            positions, distinct = column.factorize()
            values = distinct.tolist()
        elif isinstance(column, np.ndarray) and column.dtype != object:
            distinct, positions = np.unique(column, return_inverse=True)
            values = distinct.tolist()
        else:
            cells = column.to_pylist() if hasattr(column, "to_pylist") else column
            cells = cells.values() if isinstance(cells, Mapping) else cells
            seen: dict[Any, int] = {}
            positions = np.array([seen.setdefault(c, len(seen)) for c in cells], np.intp)
            values = list(seen)
    except TypeError as error:
        raise TypeError(
            f"Each cell must hold one label ({error}). For lists of labels use "
            "top_k_to_ranks, and for probabilities stack_outputs."
        ) from None
    values = [v.item() if isinstance(v, np.generic) else v for v in values]
    return drop_values(values, positions, np.array(list(map(is_null, values)), bool))


def drop_values(
    values: list[Any], positions: np.ndarray, dropped: np.ndarray
) -> tuple[list[Any], np.ndarray]:
    """Remove some of a factorized column's values. Their entries become ABSENT."""
    if not dropped.any():
        return values, positions
    kept = [value for value, gone in zip(values, dropped, strict=True) if not gone]
    return kept, renumber(positions, np.where(dropped, ABSENT, (~dropped).cumsum() - 1))


def renumber(positions: np.ndarray, new: Any) -> np.ndarray:
    """Return ``new[positions]``, where ABSENT stays ABSENT."""
    return np.append(new, ABSENT).astype(positions.dtype)[positions]


def to_positions(y: Any, classes: np.ndarray) -> np.ndarray:
    """Return each label's position among the sorted classes, or ABSENT if masked."""
    positions = classes.searchsorted(np.asarray(y))
    return np.where(y.mask, ABSENT, positions) if np.ma.isMaskedArray(y) else positions


def to_labels(positions: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Undo `to_positions`. If any is ABSENT, return objects, with None there."""
    if ABSENT in positions:
        classes = np.array([*classes.tolist(), None], object)
    return classes[positions]


def count_values(positions: np.ndarray, n_values: int) -> np.ndarray:
    return np.bincount(positions + 1, minlength=n_values + 1)[1:]


def refuse_mixed_types(labels: Sequence[Any], advice: str = "") -> None:
    text = [label for label in labels if isinstance(label, str)]
    if 0 < len(text) < len(labels):
        others = [label for label in labels if not isinstance(label, str)]
        raise ValueError(
            f"The labels mix the text {preview(text)} with {preview(others)}. Give them "
            f"one type. If some mean no answer, list those in missing_values.{advice}"
        )


def check_classes(classes: Any) -> list[Any]:
    listed = np.asarray(classes, object)
    labels = [c.item() if isinstance(c, np.generic) else c for c in listed.ravel()]
    if listed.ndim != 1 or not 0 < len(set(labels)) == len(labels):
        raise ValueError(f"classes must list distinct labels; got {classes!r}.")
    refuse_mixed_types(labels)
    return labels


def _has_gaps(y: Any) -> bool:
    if hasattr(y, "isna"):
        return bool(np.any(y.isna()))
    if hasattr(y, "to_pylist"):
        return bool(y.null_count)
    if hasattr(y, "__array__"):
        values = np.asarray(y)
        if values.dtype != object:
            return values.dtype.kind == "f" and bool(np.isnan(values).any())
        y = values.ravel().tolist()
    cells = y if isinstance(y, list | tuple) else ()
    return any(is_null(cell) for cell in cells if not hasattr(cell, "shape"))


def check_target(y: Any) -> np.ndarray:
    """Return one class label for each sample, in the type that the user gave."""
    if _has_gaps(y):
        raise ValueError("Input y contains NaN. Drop the samples that have no label.")
    if hasattr(y, "__array__"):
        y = np.asarray(y)
        if y.dtype.kind == "f":
            assert_all_finite(y, input_name="y")
    kind = type_of_target(y, input_name="y")
    if kind in ("multilabel-indicator", "multiclass-multioutput"):
        raise ValueError(
            f"y must hold one class for each sample; got a {kind} target. Wrap the "
            "estimator in MultiOutputClassifier or ClassifierChain, or undo a one-hot "
            "encoding with argmax."
        )
    if kind not in ("binary", "multiclass"):
        raise ValueError(
            f"Unknown label type: {kind}. y must hold discrete classes, such as "
            "integers or strings. For a continuous target use a regressor."
        )
    return column_or_1d(y, warn=True)
