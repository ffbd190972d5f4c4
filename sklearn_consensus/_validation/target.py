"""The y that goes with saved outputs: matched by id and name, perhaps with gaps."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length

from .labels import (
    ABSENT,
    check_target,
    drop_values,
    factorize,
    is_null,
    is_text,
    preview,
    refuse_mixed_types,
    renumber,
    restore_integer,
)
from .matching import (
    NameIndex,
    find_labels,
    find_missing,
    find_rows,
    match_headings,
    refuse_marks,
)
from .tables import is_column, only_column


def factorize_target(y: Any, ids: Any) -> tuple[list[Any], np.ndarray]:
    """Return the labels of y, and the position of each sample's, or ABSENT.

    With ``ids`` for the samples, a Series or a dict is matched to those.
    """
    y = only_column(y)
    # check_target flattens one column, and refuses the rest.
    is_flat = is_column(y) or isinstance(y, Mapping)
    labels, positions = factorize(y if is_flat else check_target(y))
    if (positions == ABSENT).any():
        labels = list(map(restore_integer, labels))
    rows = find_rows(ids, y)
    return labels, positions if rows is None else renumber(rows, positions)


def mask_missing(y: Any, missing: Collection[Any]) -> np.ndarray:
    """As `check_target`, but return a masked array if some samples have no label."""
    if not is_column(only_column(y)):
        return check_target(y)
    labels, positions = factorize_target(y, None)
    labels, positions = drop_values(labels, positions, find_missing(labels, missing))
    if ABSENT not in positions:
        return check_target(y)
    if not labels:
        raise ValueError("y holds no label. Leave it out, or pass at least one.")
    refuse_mixed_types(labels)
    return np.ma.masked_array(check_target(labels)[positions], positions == ABSENT)


def align_numbers(values: Any, ids: Any, name: str, fill: float) -> Any:
    """Match a Series or a dict to the samples' ``ids``. Those it lacks get ``fill``."""
    if (rows := find_rows(ids, values, name)) is None:
        return values
    numbers = list(values.values()) if isinstance(values, Mapping) else values
    return np.append(numbers, fill)[rows]


def align_sample_weight(sample_weight: Any, ids: Any) -> Any:
    return align_numbers(sample_weight, ids, "sample_weight", fill=0)


def encode_target(
    y: Any,
    classes: Sequence[Any],
    ids: Any = None,
    missing: Collection[Any] = (),
    stated: bool = True,
) -> np.ndarray:
    """Return each sample's position among ``classes``, or ABSENT if it has no label.

    A label that is none of the classes gets ``len(classes)``.
    """
    labels, positions = factorize_target(y, ids)
    # Where y was encoded on its way here, a mark can be the code of a class.
    missing = [mark for mark in missing if is_null(mark) or mark not in classes]
    labels, positions = drop_values(
        labels, positions, find_missing(labels, missing, classes)
    )
    found = find_labels(labels, classes, stated)
    if labels and (found == ABSENT).all() and (bare := match_headings(classes, labels)):
        found = NameIndex(bare).find(labels)  # The classes are headings such as "p_cat".
    unknown = [label for label, k in zip(labels, found, strict=True) if k == ABSENT]
    refuse_marks(unknown, "y", beside=classes)
    # A small fold may hold nothing but one class that is new.
    if len(unknown) == len(labels) > 0 and (
        len(labels) > 1 or is_text(labels) != is_text(classes)
    ):
        raise ValueError(
            f"y holds {preview(labels)}, but the classes are {preview(classes)}. Pass y "
            "in the labels that are predicted."
        )
    if any(isinstance(label, float) for label in unknown):
        check_target(np.array(unknown))
    return renumber(positions, np.where(found == ABSENT, len(classes), found))


def weigh_labelled(y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the samples without a label weight 0, and any column."""
    weights = weights * (y != ABSENT)
    if not weights.any():
        raise ValueError("No sample has both a label and a sample_weight above zero.")
    return np.maximum(y, 0), weights


def score_labels(
    predicted: np.ndarray, y: np.ndarray, classes: np.ndarray, sample_weight: Any
) -> float:
    """Return the accuracy on the samples with a label. ``y`` is from `encode_target`."""
    check_consistent_length(predicted, y, sample_weight)
    if not (labelled := y != ABSENT).any():
        raise ValueError("y holds no label. Scoring needs at least one.")
    labels, positions = factorize(np.ravel(predicted))
    columns = renumber(positions, NameIndex(classes.tolist()).find(labels))
    weights = None if sample_weight is None else np.asarray(sample_weight)[labelled]
    right = (columns == y)[labelled]
    return float(np.average(right, weights=weights))
