"""Refuse tables that do not have a row for each sample and a column for each member."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._validation.labels import ABSENT, count_values, is_text, preview
from .._validation.matching import as_number

_LONG_HINT = (
    "If each row is one answer, pass the three columns to "
    "MemberOutputs.from_long(samples, members, labels)."
)
# On fewer rows, two members with many classes may never repeat a pair of labels.
_FEWEST_LONG_ROWS = 50
# On fewer rows, chance can make answers look like counts, or a first row like headings.
_FEWEST_ROWS = 20


def refuse_swapped_axes(n_members: int, n_samples: int, ndim: int) -> None:
    """Refuse an array or a frame whose shape suggests that it is transposed."""
    if n_members > max(20, 10 * n_samples) and n_samples > 1:
        fix = "array.transpose(1, 0, 2)" if ndim == 3 else "table.transpose()"
        raise ValueError(
            f"This would be read as {n_members} members and {n_samples} samples, so it "
            f"looks transposed. If it is, pass {fix}. If not, pass stack_outputs a list "
            "or dict with each member's outputs."
        )


def refuse_other_layouts(
    names: Sequence[str], votes: np.ndarray, labels: list[Any], in_y: np.ndarray
) -> None:
    """Check a table of answers whose classes were not stated.

    ``votes`` has a row for each of the table's columns, with positions among ``labels``.
    ``in_y`` says which labels y has.
    """
    if len(votes) == 1 or len(labels) > votes.shape[1]:
        _refuse_unsplit_columns(labels, in_y)
    if len(votes) == 1:
        return
    _refuse_counts(votes, labels)
    _refuse_other_rows(names, votes, labels, in_y)
    if _are_fine_ratings(votes, labels):
        return
    _refuse_non_members(names, votes, in_y)
    if len(votes) == 3 and _are_ids_of_answers(votes):
        raise ValueError(
            f"The columns {list(names[:2])} hardly ever agree, and never repeat as a "
            f"pair, like the ids of samples and members. {_LONG_HINT} If they are "
            "members, list all classes in classes=."
        )


def _refuse_unsplit_columns(labels: list[Any], in_y: np.ndarray) -> None:
    for separator in ";\t|," if labels and not in_y.any() else ():
        if all(isinstance(label, str) and separator in label for label in labels):
            raise ValueError(
                f"Every value looks like a whole line of a file, as {labels[0]!r} does. "
                f"If it holds several columns, read the file with sep={separator!r}. If "
                "these are classes, list all classes in classes=."
            )


def _refuse_counts(votes: np.ndarray, labels: list[Any]) -> None:
    """Members rise and fall together. Counts make up for each other, to one sum."""
    numbers = list(map(as_number, labels))
    are_counts = all(isinstance(number, int) and number >= 0 for number in numbers)
    if votes.shape[1] < _FEWEST_ROWS or not are_counts:
        return
    values = np.array([*numbers, 0], float)  # An empty cell is a count of 0.
    sums, variance = np.zeros(votes.shape[1]), 0.0
    for column in votes:
        sums += values[column]
        # A crowd's gaps also make up for each other, so they are no evidence.
        if len(given := values[column[column != ABSENT]]):
            variance += given.var() * len(given) / len(column)
    # Of several votes, two would sometimes be for one class.
    if sums.var() >= 0.3 * variance or values.max() < min(np.median(sums), 2):
        return
    is_unanimous = (votes == votes[0]).all(axis=0)
    if is_unanimous.mean() < 0.5:
        raise ValueError(
            "The table looks like counts of votes, with a column for each class: its "
            f"rows sum to about {np.median(sums):g}, and few are unanimous. To use them "
            "as one member's probabilities, pass "
            "stack_outputs([counts.fillna(0).div(counts.sum(axis=1), axis=0)]). To "
            "measure agreement, give each vote a column, with "
            "pd.DataFrame([pd.Series(counts.columns.repeat(row)) for row in "
            "counts.fillna(0).to_numpy(int)]). If the columns are members, list all "
            "classes in classes=."
        )


def _refuse_other_rows(
    names: Sequence[str], votes: np.ndarray, labels: list[Any], in_y: np.ndarray
) -> None:
    """Refuse rows of headings or totals, whose values occur in no other row."""
    suspects, position = [], {label: k for k, label in enumerate(labels)}
    if set(names) <= set(position):  # Files that were joined repeat their header row.
        headings = [position[name] for name in names]
        suspects.append(np.flatnonzero(np.equal(votes.T, headings).all(axis=1)))
    answered = np.flatnonzero((votes != ABSENT).any(axis=0))
    if len(answered) >= max(_FEWEST_ROWS, 5 * len(labels)):
        # Headings are text, and totals differ from each other.
        if is_text(labels):
            suspects.append(answered[:1])
        if np.ptp(votes[:, answered[-1]]):
            suspects.append(answered[-1:])
    for rows in suspects:
        cells = votes[:, rows]
        if not len(rows) or ABSENT in cells or in_y[cells].all():
            continue
        if sum(np.count_nonzero(votes == k) for k in np.unique(cells)) == cells.size:
            raise ValueError(
                f"Row {rows[0]} holds {preview([labels[k] for k in cells[:, 0]])}, which "
                "are no answers elsewhere, so it looks like a second header row, or a "
                "row of totals. Drop such rows, or skip them when reading the file, as "
                "with skiprows=[1]. If these are classes, list all classes in classes=."
            )


def _are_fine_ratings(votes: np.ndarray, labels: list[Any]) -> bool:
    """On a scale with many steps, members seldom give the same number, but correlate."""
    if is_text(labels) or any(
        np.count_nonzero(count_values(column, len(labels))) <= 10 for column in votes
    ):
        return False
    given, ratings = votes != ABSENT, np.array([*labels, 0], float)[votes]
    ratings -= given * (ratings.sum(axis=1) / given.sum(axis=1))[:, None]
    ratings /= np.linalg.norm(ratings, axis=1, keepdims=True)
    others = given * (ratings.sum(axis=0) - ratings)
    return all((ratings * others).sum(axis=1) > 0.3 * np.linalg.norm(others, axis=1))


def _refuse_non_members(
    names: Sequence[str], votes: np.ndarray, in_y: np.ndarray
) -> None:
    """Refuse a column of ids or remarks, even where a stray is only a lost vote."""
    given = [count_values(column, len(in_y)).nonzero()[0] for column in votes]
    # Two columns of ids must not confirm each other, beside members with few labels.
    most_labels = max(0.9 * votes.shape[1], _FEWEST_LONG_ROWS)
    is_source = np.array([len(labels) < most_labels for labels in given])
    is_source |= not is_source.any()
    n_sources = in_y.astype(int)
    for labels, counted in zip(given, is_source, strict=True):
        n_sources[labels] += counted
    strays = {}
    for name, column, counted in zip(names, votes, is_source, strict=True):
        answers = column[column != ABSENT]
        unshared = answers[n_sources[answers] == counted]
        # A labelling rule gives one label, and may be the only member to give it.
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


def _are_ids_of_answers(votes: np.ndarray) -> bool:
    first, second = votes[:2, (votes[:2] != ABSENT).all(axis=0)].astype(np.int64)
    n_pairs = len(np.unique(first * (second.max(initial=0) + 1) + second))
    # A log may repeat a few of its rows.
    distinct = n_pairs >= max(_FEWEST_LONG_ROWS, 0.95 * len(first))
    return distinct and bool(np.mean(first == second) < 0.1)
