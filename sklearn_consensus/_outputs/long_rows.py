"""Labels that come as one answer a row, read into a sparse table."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._validation.labels import (
    ABSENT,
    check_classes,
    drop_values,
    factorize,
    is_text,
    list_missing,
    renumber,
    restore_integer,
)
from .._validation.matching import NameIndex, find_missing
from .._validation.tables import is_column, pandas_index
from .label_tables import find_classes, read_label_columns


def read_long_rows(
    samples: Any, members: Any, labels: Any, classes: Any, missing_values: Any
) -> tuple[Any, list[str], np.ndarray, csr_array]:
    """Return the samples' ids, the members' names, the classes, and the table.

    The table has a row for each sample and a column for each member. It holds the
    position of each answer's class plus 1, so that 0 is no answer.
    """
    columns = {"samples": samples, "members": members, "labels": labels}
    if (
        not all(map(is_column, columns.values()))
        or len(set(map(len, columns.values()))) > 1
    ):
        shapes = {name: np.shape(column) for name, column in columns.items()}
        raise ValueError(
            "samples, members and labels must be three columns of equal length, such as "
            f"table['task'], table['worker'] and table['label']; got the shapes {shapes}."
        )
    _refuse_other_indexes(columns)
    stated = None if classes is None else check_classes(classes)
    found, votes = read_label_columns(
        [labels], list_missing(missing_values), stated or ()
    )
    if stated is None and (fractions := [c for c in found if isinstance(c, float)]):
        raise ValueError(
            f"labels holds {fractions[0]}, which does not look like a label. For "
            "probabilities use stack_outputs. If these are labels, list them in classes=."
        )
    classes, moved = find_classes(found, votes, stated, "labels")
    answers = renumber(votes[0], moved)
    given = answers != ABSENT
    ids, rows = _read_ids(samples, given, "samples")
    names, who = _read_ids(members, given, "members")
    if not names:
        raise ValueError("The columns are empty. Give at least one answer.")
    _refuse_variants(ids, rows[given], who[given], "samples")
    _refuse_variants(names, who[given], rows[given], "members")

    cells = rows[given].astype(np.int64) * len(names) + who[given]
    order = cells.argsort(kind="stable")
    cells, answers = cells[order], answers[given][order]
    repeated = np.diff(cells, prepend=-1) == 0
    if (conflicts := np.flatnonzero(repeated & (np.diff(answers, prepend=0) != 0))).size:
        row, member = divmod(cells[conflicts[0]], len(names))
        both = classes[answers[conflicts[0] - 1 : conflicts[0] + 1]].tolist()
        raise ValueError(
            f"Member {names[member]!r} gave sample {ids[row]!r} two different answers, "
            f"{both}. Keep one, for example with drop_duplicates([sample, member], "
            "keep='last'), or give each run of a member its own name."
        )
    rows, who = np.divmod(cells[~repeated], len(names))
    starts = rows.searchsorted(np.arange(len(ids) + 1))
    table = csr_array((answers[~repeated] + 1, who, starts), (len(ids), len(names)))
    return _as_index(ids, samples), list(map(str, names)), classes, table


def _refuse_other_indexes(columns: dict[str, Any]) -> None:
    indexes = [
        index for index in map(pandas_index, columns.values()) if index is not None
    ]
    if not all(index.equals(indexes[0]) for index in indexes[1:]):
        raise ValueError(
            "samples, members and labels have different indexes, so their rows may not "
            "belong together. Take all three from one table."
        )


def _read_ids(column: Any, given: np.ndarray, name: str) -> tuple[list[Any], np.ndarray]:
    """Return the sorted distinct ids, and each row's position among them."""
    ids, positions = factorize(column)
    ids, positions = drop_values(ids, positions, find_missing(ids, ()))
    if (lacking := np.flatnonzero(given & (positions == ABSENT))).size:
        raise ValueError(
            f"{name} is blank in row {lacking[0]}, which has an answer. Fill it in, or "
            "drop the row."
        )
    try:
        order = sorted(range(len(ids)), key=ids.__getitem__)
    except TypeError as error:
        raise TypeError(f"{name} cannot be sorted ({error}). Give it one type.") from None
    return [restore_integer(ids[i]) for i in order], renumber(
        positions, np.argsort(order)
    )


def _refuse_variants(
    ids: list[Any], positions: np.ndarray, partners: np.ndarray, name: str
) -> None:
    """Refuse ids that differ only in spelling, as where several logs were joined.

    They are distinct ids if one member answered two of them, or two answered one sample.
    """
    if not is_text(ids[:1]):
        return
    first = NameIndex(ids).find_first_variants()
    doubtful = (np.bincount(first)[first] > 1)[positions]
    if not doubtful.any():
        return
    pairs = np.unique(np.column_stack([positions, partners])[doubtful], axis=0)
    merged = np.unique(np.column_stack([first[pairs[:, 0]], pairs[:, 1]]), axis=0)
    if len(merged) == len(pairs):
        i = int((first != np.arange(len(ids))).argmax())
        raise ValueError(
            f"{name} holds {ids[first[i]]!r} and {ids[i]!r}, which could be one id or "
            "two. Spell them alike, for example with .str.strip().str.lower(). If they "
            "are different, number the ids with pandas.factorize."
        )


def _as_index(ids: list[Any], samples: Any) -> Any:
    """Return a pandas index if the ids came from pandas, and otherwise an array."""
    values = np.array(ids) if isinstance(ids[0], int) else np.fromiter(ids, object)
    if pandas_index(samples) is None:
        return values
    # The name tells integer ids from pandas' row numbers.
    return type(samples)(index=values, dtype=bool).index.rename(samples.name or "sample")
