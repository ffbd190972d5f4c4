"""Columns of labels: what they hold, and which classes that makes."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from .._validation.labels import (
    ABSENT,
    count_values,
    drop_values,
    factorize,
    preview,
    refuse_mixed_types,
    renumber,
    restore_integer,
)
from .._validation.matching import find_labels, find_missing, refuse_marks
from .._validation.options import check_option

IGNORE_HINT = (
    "To take all but the classes as no answer, pass classes= and handle_unknown='ignore' "
    "to stack_outputs or MemberOutputs.from_long."
)


def ignores_unknown(handle_unknown: Any, classes: Any) -> bool:
    """Check the option, and return whether it is "ignore"."""
    ignore = (
        check_option(handle_unknown, "handle_unknown", ("error", "ignore")) == "ignore"
    )
    if ignore and classes is None:
        raise ValueError(
            "handle_unknown='ignore' drops the answers that are none of the classes, so "
            "it needs those. List them in classes=."
        )
    return ignore


def read_label_columns(
    columns: Iterable[Any],
    missing: Collection[Any],
    classes: Sequence[Any] = (),
    ignore_unknown: bool = False,
) -> tuple[list[Any], list[np.ndarray]]:
    """Return every spelling that occurs, and each column as positions among those.

    With ``ignore_unknown``, whatever is none of the ``classes`` is no answer.
    """
    position: dict[Any, int] = {}
    votes = []
    for column in columns:
        labels, codes = factorize(column)
        moved = [position.setdefault(restore_integer(c), len(position)) for c in labels]
        votes.append(renumber(codes.astype(np.int32), moved))
    labels = list(position)
    gone = find_missing(labels, missing, classes)
    if ignore_unknown and not gone.all():
        given = [
            label for label, dropped in zip(labels, gone, strict=True) if not dropped
        ]
        gone[~gone] = find_labels(given, classes, stated=True) == ABSENT
        if gone.all():
            raise ValueError(
                f"None of the answers {preview(given)} is among the classes "
                f"{preview(classes)}. List the classes as the members spell them."
            )
    kept = [label for label, dropped in zip(labels, gone, strict=True) if not dropped]
    return kept, [drop_values(labels, codes, gone)[1] for codes in votes]


def count_labels(labels: Sequence[Any], votes: Iterable[np.ndarray]) -> np.ndarray:
    return sum(
        (count_values(codes, len(labels)) for codes in votes), np.zeros(len(labels), int)
    )


def check_inferred_classes(labels: list[Any], who: str) -> None:
    """Refuse labels that cannot all be taken for classes."""
    refuse_marks(labels, who)
    refuse_mixed_types(labels, f" Drop any column of remarks. {IGNORE_HINT}")


def place_labels(
    labels: Sequence[Any], classes: Sequence[Any], who: str, stated: bool = True
) -> np.ndarray:
    """Return the position of each label among the classes, or refuse those without."""
    found = find_labels(labels, classes, stated)
    if unknown := [c for c, k in zip(labels, found, strict=True) if k == ABSENT]:
        raise ValueError(
            f"{who} holds the labels {preview(unknown)}, which are not among the classes "
            f"{preview(classes)}. Correct them, pass them as missing_values if they mean "
            f"no answer, or list every class in classes=. {IGNORE_HINT}"
        )
    return found
