"""What a member returned, as a table with a column for each of its classes."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from ..._core.columns import one_hot, spread
from ..._validation.arrays import as_numbers
from ..._validation.labels import (
    ABSENT,
    are_codes,
    drop_values,
    factorize,
    preview,
    renumber,
)
from ..._validation.matching import (
    NameIndex,
    find_lone_column,
    find_missing,
    match_headings,
)
from ..._validation.tables import frame_columns, has_default_columns, is_column
from ..libraries import from_tensor, scores_by_label

# The rows of the user's X that a block holds, for error messages.
RowNumbers = slice | np.ndarray
ALL_ROWS = slice(0, None)

# A list of scores may leave out classes that together hold no more than this.
_UNLISTED = 0.05
# What stands for a probability of 0.
_ZERO = {"proba": 0.0, "score": -np.inf}


def numbers_at(rows: RowNumbers, positions: Any) -> Any:
    """Return the numbers in the user's X of one or more positions in a block."""
    return rows.start + positions if isinstance(rows, slice) else rows[positions]


def describe_row(member: str, rows: RowNumbers, row: int) -> str:
    return f"the output of member {member!r}, at row {numbers_at(rows, row)}"


def scores_to_probas(scores: np.ndarray) -> np.ndarray:
    """Softmax, in which infinite scores are merely very large."""
    return softmax(scores.clip(-1e300, 1e300), axis=1)


def as_table(
    returned: Any,
    kind: str,
    labels: np.ndarray,
    n_rows: Collection[int | None],
    member: str,
    rows: RowNumbers,
) -> np.ndarray:
    """Return float64 of shape (one of ``n_rows``, labels), with NaN for no answer."""
    if type(returned) is np.ndarray and returned.dtype.kind == "f" and kind != "label":
        table = returned
    elif kind == "label":
        table = one_hot(
            _from_labels(returned, labels.tolist(), member, rows), len(labels)
        )
    elif (records := scores_by_label(returned)) is not None:
        table = _from_records(records, kind, labels.tolist(), member, rows)
    else:
        table = _from_numbers(returned, kind, labels.tolist(), member)
    table = np.asarray(table, np.float64)
    shape = table.shape
    if len(labels) == 2 and table.ndim > 0 and shape[1:] in ((), (1,)):
        table = _both_columns(table.ravel(), kind)
    check_shape(table, shape, labels, n_rows, member)
    if kind == "score":
        _refuse_bad_scores(table, member, rows)
    return table


def check_shape(
    table: np.ndarray,
    shape: tuple[int, ...],
    labels: np.ndarray,
    n_rows: Collection[int | None],
    member: str,
) -> None:
    """``shape`` is that in which the member returned the table."""
    if table.shape[1:] != labels.shape or not (None in n_rows or len(table) in n_rows):
        counts = " or ".join(sorted(str(n or "n_samples") for n in n_rows))
        raise ValueError(
            f"The output of member {member!r} has the shape {shape}, but must have a row "
            f"for each sample and a column for each of its classes: ({counts}, "
            f"{len(labels)}). Check its classes, or reshape it in a FunctionClassifier. "
            "Even for one sample, a function must return a list of rows."
        )


def _both_columns(second: np.ndarray, kind: str) -> np.ndarray:
    first = 1 - second if kind == "proba" else np.where(np.isnan(second), np.nan, 0)
    return np.column_stack([first, second])


def _refuse_bad_scores(scores: np.ndarray, member: str, rows: RowNumbers) -> None:
    """A whole row of NaN is no answer, and is judged with the probabilities."""
    if np.isfinite(scores).all():
        return
    unknown = np.isnan(scores)
    infinite = (scores == np.inf).all(axis=1) | (scores == -np.inf).all(axis=1)
    for problem, bad in [
        ("NaN", unknown.any(axis=1) & ~unknown.all(axis=1)),
        ("The same infinite score for every class", infinite & (scores.shape[1] > 1)),
    ]:
        if bad.any():
            raise ValueError(
                f"{problem} in {describe_row(member, rows, int(bad.argmax()))}. Repair "
                "the member or its input, or drop it."
            )


def _from_numbers(returned: Any, kind: str, labels: list[Any], member: str) -> np.ndarray:
    """Convert an array, a tensor or a frame. Headings, if any, must name the classes."""
    source = f"The output of member {member!r}"
    headings = None if has_default_columns(returned) else frame_columns(returned)
    if headings is not None and len(headings) > 1:
        if are_codes(headings) and set(headings) != set(labels):
            return as_numbers(returned, source)[:, np.argsort(headings)]
        columns = NameIndex(labels).find(match_headings(headings, labels) or headings)
        if set(columns.tolist()) != set(range(len(labels))):
            raise ValueError(
                f"{source} has the columns {preview(headings)}, which do not name its "
                f"classes, {preview(labels)}. Return a column for each class, and "
                "drop any of predicted labels. Rename them, or return an array in the "
                "order of the classes."
            )
        return spread(as_numbers(returned, source), columns, len(labels), _ZERO[kind])

    table = as_numbers(from_tensor(returned), source)
    if len(labels) != 2 or table.shape[1:] not in ((), (1,)):
        return table
    if (
        kind == "proba"
        and table.dtype.kind in "biu"
        and (labels[0] == 1 or labels[1] == 0)
    ):
        raise ValueError(
            f"{source} is one column of integers, which could be labels, or "
            f"probabilities of the second class, {labels[1]!r}. For labels, use "
            "FunctionClassifier(output='label'). For probabilities, return floats."
        )
    heading = headings[0] if headings else getattr(returned, "name", None)
    if find_lone_column(heading, labels, source) == 0:
        return _both_columns(table.ravel().astype(float), kind)[:, ::-1]
    return table


def _from_labels(
    returned: Any, labels: list[Any], member: str, rows: RowNumbers
) -> np.ndarray:
    column = from_tensor(returned)
    if hasattr(returned, "detach") or not is_column(column):
        column = np.asarray(column, object if isinstance(column, list | tuple) else None)
        if column.ndim == 0 or column.shape[1:] not in ((), (1,)):
            raise ValueError(
                f"The output of member {member!r} has the shape {column.shape}, but "
                "must be a list with one label for each sample, even if there is only "
                "one sample. For scores, use FunctionClassifier(output='score')."
            )
        column = column.ravel()
    given, positions = factorize(column)
    given, positions = drop_values(given, positions, find_missing(given, (), labels))
    found = NameIndex(labels).find(given)
    if ABSENT in found:
        row = int(np.isin(positions, np.flatnonzero(found == ABSENT)).argmax())
        raise ValueError(
            f"Unknown label in {describe_row(member, rows, row)}: "
            f"{given[positions[row]]!r}. The member must return one of its classes, "
            f"{preview(labels)}, or None for no answer."
        )
    return renumber(positions, found)


def _from_records(
    records: Sequence[list[tuple[Any, Any]]],
    kind: str,
    labels: list[Any],
    member: str,
    rows: RowNumbers,
) -> np.ndarray:
    index = NameIndex(labels)
    table = np.full((len(records), len(labels)), np.nan)
    for row, pairs in enumerate(records):
        if not pairs:
            continue
        names, scores = zip(*pairs, strict=True)
        columns = index.find(names)
        if unknown := [c for c, k in zip(names, columns, strict=True) if k == ABSENT]:
            raise ValueError(
                f"Unknown labels in {describe_row(member, rows, row)}: "
                f"{preview(unknown)}. List the model's own labels in classes, which has "
                f"{preview(labels)}."
            )
        n_listed = len(set(columns.tolist()))
        rest, n_unlisted = max(1 - sum(scores), 0), len(labels) - n_listed
        if kind == "proba" and n_unlisted > 1 and rest > _UNLISTED:
            raise ValueError(
                f"Only {n_listed} of {len(labels)} classes have a probability in "
                f"{describe_row(member, rows, row)}. Ask the model for all of them; in a "
                "Hugging Face pipeline, with top_k=None."
            )
        table[row] = rest / max(n_unlisted, 1) if kind == "proba" else -np.inf
        # Two tokens, such as "4" and " 4", may stand for one class.
        table[row, columns] = _ZERO[kind]
        (np.add if kind == "proba" else np.logaddexp).at(table[row], columns, scores)
    return table
