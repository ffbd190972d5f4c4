"""Lists of each member's best labels, as ranks."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from itertools import chain, repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._validation.arrays import frame_columns

_PADDING, _UNKNOWN = -1, -2
_FORM = (
    "lists must hold, for each member, a list of labels for each sample, best first, "
    "as in [[['cat', 'dog'], ['dog']], [['cat'], ['fox', 'cat']]]."
)


def top_k_to_ranks(lists: Any, *, classes: ArrayLike) -> np.ndarray:
    """Turn each member's lists of its best classes into ranks.

    Parameters
    ----------
    lists : nested sequence of shape (n_members, n_samples, any length)
        For each member and sample, the classes that it ranks highest, best first. Lists
        may differ in length, be empty, or be padded with None or NaN. A member's lists
        may be the rows of an array or a DataFrame.
    classes : array-like of shape (n_classes,)
        All the classes, in the order that the columns should have.

    Returns
    -------
    ndarray of shape (n_members, n_samples, n_classes)
        Each class's place in its list, from 1, and ``inf`` for a class that is not
        listed, which :func:`rank_consensus` reads as tied for last.

    See Also
    --------
    scores_to_ranks : Ranks from probabilities or scores.

    Examples
    --------
    >>> from sklearn_consensus import rank_consensus, top_k_to_ranks
    >>> lists = [[["fox", "dog"]], [["dog"]], [["dog", "cat"]]]
    >>> classes = ["cat", "dog", "fox"]
    >>> ranks = top_k_to_ranks(lists, classes=classes)
    >>> ranks[:, 0]
    array([[inf,  2.,  1.],
           [inf,  1., inf],
           [ 2.,  1., inf]])
    >>> classes[rank_consensus(ranks).winner[0]]
    'dog'
    """
    column_of = _number_classes(classes)
    if not _is_list(lists) or frame_columns(lists) is not None or not len(lists):
        raise ValueError(f"{_FORM} Got {_describe(lists)}. For one member, pass [table].")
    members = list(lists)
    _check_same_index(members)
    for m, member in enumerate(members):
        labels, lengths = _flatten(member, m)
        if m == 0:
            ranks = np.full((len(members), len(lengths), len(column_of)), np.inf)
        elif len(lengths) != ranks.shape[1]:
            raise ValueError(
                f"Member {m} has lists for {len(lengths)} samples, but member 0 for "
                f"{ranks.shape[1]}. Give an empty list where a member has no answer."
            )
        _fill(ranks[m], labels, lengths, _look_up(labels, column_of), m)
    return ranks


def _is_list(value: Any) -> bool:
    """Whether ``value`` holds items in an order."""
    sized = hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    return sized and not isinstance(value, str | bytes | Set | Mapping)


def _is_padding(value: Any) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA has no truth value.
        return True


def _describe(value: Any) -> str:
    if isinstance(value, np.generic):
        value = value.item()
    if hasattr(value, "shape"):
        return f"a {type(value).__name__} of shape {tuple(value.shape)}"
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _number_classes(classes: Any) -> dict[Any, int]:
    if not _is_list(classes) or getattr(classes, "ndim", 1) != 1 or not len(classes):
        raise ValueError(
            f"classes must list the labels in the order of the columns; got "
            f"{_describe(classes)}. For class ids from 0, pass range(n_classes)."
        )
    labels = np.asarray(classes).tolist() if hasattr(classes, "__array__") else classes
    for label, count in Counter(labels).items():
        if _is_padding(label):
            raise ValueError(f"classes holds {label!r}, which pads lists. Remove it.")
        if count > 1:
            raise ValueError(f"classes repeats {_describe(label)}. Name each class once.")
    return {label: column for column, label in enumerate(labels)}


def _check_same_index(members: list[Any]) -> None:
    indexed = [
        (m, member.index) for m, member in enumerate(members) if hasattr(member, "iloc")
    ]
    for m, index in indexed[1:]:
        if not index.equals(indexed[0][1]):
            raise ValueError(
                f"Member {m} has a different index from member {indexed[0][0]}, so their "
                "rows may be different samples. Align them, for example with "
                "frame.reindex(first.index)."
            )


def _flatten(member: Any, m: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a member's labels end to end, and the length of each sample's list."""
    if not _is_list(member):
        raise ValueError(f"{_FORM} Member {m} is {_describe(member)}.")
    if isinstance(member, np.ma.MaskedArray):
        member = member.tolist()
    elif hasattr(member, "__array__"):
        member = np.asarray(member)
        if member.ndim == 2:
            return member.ravel(), np.full(len(member), member.shape[1])
    rows = [
        listed if type(listed) is list else _check_row(listed, m, row)
        for row, listed in enumerate(member)
    ]
    lengths = np.fromiter(map(len, rows), np.intp, len(rows))
    return np.fromiter(chain.from_iterable(rows), object, lengths.sum()), lengths


def _check_row(labels: Any, m: int, row: int) -> Any:
    if _is_list(labels):
        return labels
    if _is_padding(labels):
        return []
    raise ValueError(
        f"{_FORM} Member {m}, row {row} is {_describe(labels)}. For one member, pass "
        "[table]; for one label a sample, labels[:, :, None]."
    )


def _look_up(labels: np.ndarray, column_of: dict[Any, int]) -> np.ndarray:
    """Return each label's column, `_PADDING` or `_UNKNOWN`."""
    if labels.dtype != object:
        distinct = np.unique(labels)
        return _look_up(distinct.astype(object), column_of)[distinct.searchsorted(labels)]
    try:
        found: Iterable[int] = map(column_of.get, labels, repeat(_UNKNOWN))
        columns = np.fromiter(found, np.intp, len(labels))
    except TypeError as error:
        raise ValueError(f"{_FORM} Some item is not a label ({error}).") from error
    missed = np.flatnonzero(columns == _UNKNOWN)
    columns[missed[np.fromiter(map(_is_padding, labels[missed]), bool)]] = _PADDING
    return columns


def _fill(
    ranks: np.ndarray,
    labels: np.ndarray,
    lengths: np.ndarray,
    columns: np.ndarray,
    m: int,
) -> None:
    """Write one member's places into ``ranks``, of shape (n_samples, n_classes)."""
    listed = np.flatnonzero(columns != _PADDING)
    rows, columns = np.arange(len(lengths)).repeat(lengths)[listed], columns[listed]

    def refuse_any(bad: np.ndarray, problem: str) -> None:
        if bad.any():
            label, row = labels[listed[bad.argmax()]], rows[bad.argmax()]
            raise ValueError(f"Member {m}, row {row} lists {_describe(label)}{problem}")

    refuse_any(
        columns == _UNKNOWN,
        ", which is not in classes. Add it there or, if it is padding, replace it with "
        "None or NaN.",
    )
    places = listed - (lengths.cumsum() - lengths)[rows] + 1
    ranks[rows, columns] = places
    # Of a label's two places, only one is left.
    refuse_any(ranks[rows, columns] != places, " twice. Keep only its first place.")
