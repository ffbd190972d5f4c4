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
from .._validation.matching import find_labels, find_missing, refuse_marks, spell_labels

_LONG_HINT = (
    "If each row is one answer, pass the three columns to "
    "MemberOutputs.from_long(samples, members, labels)."
)
# On fewer rows, two members with many classes may never repeat a pair of labels.
_FEWEST_LONG_ROWS = 50


def read_label_columns(
    columns: Iterable[Any], missing: Collection[Any], classes: Sequence[Any] = ()
) -> tuple[list[Any], list[np.ndarray]]:
    """Return every spelling that occurs, and each column as positions among those."""
    position: dict[Any, int] = {}
    votes = []
    for column in columns:
        labels, codes = factorize(column)
        moved = [position.setdefault(restore_integer(c), len(position)) for c in labels]
        votes.append(renumber(codes.astype(np.int32), moved))
    labels = list(position)
    gone = find_missing(labels, missing, classes)
    kept = [label for label, dropped in zip(labels, gone, strict=True) if not dropped]
    return kept, [drop_values(labels, codes, gone)[1] for codes in votes]


def count_labels(labels: Sequence[Any], votes: Iterable[np.ndarray]) -> np.ndarray:
    return sum(
        (count_values(codes, len(labels)) for codes in votes), np.zeros(len(labels), int)
    )


def check_inferred_classes(labels: list[Any], who: str) -> None:
    """Refuse labels that cannot all be taken for classes."""
    refuse_marks(labels, who)
    refuse_mixed_types(labels)


def place_labels(
    labels: Sequence[Any], classes: Sequence[Any], who: str, stated: bool = True
) -> np.ndarray:
    """Return the position of each label among the classes, or refuse those without."""
    found = find_labels(labels, classes, stated)
    if unknown := [c for c, k in zip(labels, found, strict=True) if k == ABSENT]:
        raise ValueError(
            f"{who} holds the labels {preview(unknown)}, which are not among the classes "
            f"{preview(classes)}. Correct them, pass them as missing_values if they mean "
            "no answer, or list every class in classes=."
        )
    return found


def find_classes(
    labels: Sequence[Any], votes: Sequence[np.ndarray], stated: list[Any] | None, who: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and the position of each of ``labels`` among them."""
    if stated is None:
        labels = spell_labels(labels, count_labels(labels, votes))
        stated = list(dict.fromkeys(labels))
        check_inferred_classes(stated, who)
    if not stated:
        raise ValueError(f"{who} holds no label. List the classes in classes=.")
    return np.array(sorted(stated)), place_labels(labels, sorted(stated), who)


def refuse_non_members(names: Sequence[str], votes: np.ndarray, in_y: np.ndarray) -> None:
    """Refuse a column of ids or remarks, and the three columns of a long table.

    ``votes`` holds positions of labels, and ``in_y`` says which labels y has.
    """
    if len(votes) < 2:
        return
    given = [np.unique(own[own != ABSENT]) for own in votes]
    # Two columns of ids must not vouch for each other, beside members with few labels.
    plain = [len(own) < max(0.9 * votes.shape[1], _FEWEST_LONG_ROWS) for own in given]
    givers = in_y.astype(int)
    for labels, vouches in zip(given, plain, strict=True):
        givers[labels] += vouches or not any(plain)
    strays = {}
    for name, own, vouches in zip(names, votes, plain, strict=True):
        answers = own[own != ABSENT]
        unshared = answers[givers[answers] == (vouches or not any(plain))]
        # A labelling rule gives one label, which may be its own.
        if 2 * len(unshared) > len(answers) and (count := len(np.unique(unshared))) > 1:
            strays[name] = count
    if strays:
        raise ValueError(
            f"Column {max(strays, key=strays.__getitem__)!r} does not look like a "
            "member: most of its values are labels that neither another column nor y "
            "has. If it holds ids, move it into the index with set_index, and drop "
            f"remarks. {_LONG_HINT} If it is a member, give it the others' labels, or "
            "list all classes in classes=."
        )
    if len(votes) == 3 and _are_ids_of_answers(votes):
        raise ValueError(
            f"The columns {list(names[:2])} hardly ever agree, and never repeat as a "
            f"pair, like the ids of samples and members. {_LONG_HINT} If they are "
            "members, list all classes in classes=."
        )


def _are_ids_of_answers(votes: np.ndarray) -> bool:
    first, second = votes[:2, (votes[:2] != ABSENT).all(axis=0)].astype(np.int64)
    n_pairs = len(np.unique(first * (second.max(initial=0) + 1) + second))
    # A log may repeat a few of its rows.
    distinct = n_pairs >= max(_FEWEST_LONG_ROWS, 0.95 * len(first))
    return distinct and bool(np.mean(first == second) < 0.1)
