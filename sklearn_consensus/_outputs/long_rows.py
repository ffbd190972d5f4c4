"""Labels that come as one answer a row, read into a sparse table."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._validation.labels import (
    ABSENT,
    check_classes,
    drop_values,
    factorize,
    list_missing,
    renumber,
    restore_integer,
)
from .._validation.matching import find_missing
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
    classes, moved = find_classes(found, votes, stated, "labels")
    answers = renumber(votes[0], moved)
    given = answers != ABSENT
    ids, rows = _read_ids(samples, given, "samples")
    names, who = _read_ids(members, given, "members")
    if not names:
        raise ValueError("The columns are empty. Give at least one answer.")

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
    indexes = [own for own in map(pandas_index, columns.values()) if own is not None]
    if not all(own.equals(indexes[0]) for own in indexes[1:]):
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


def _as_index(ids: list[Any], samples: Any) -> Any:
    """Return a pandas index if the ids came from pandas, and otherwise an array."""
    values = np.array(ids) if isinstance(ids[0], int) else np.fromiter(ids, object)
    if pandas_index(samples) is None:
        return values
    # The name tells integer ids from pandas' row numbers.
    return type(samples)(index=values, dtype=bool).index.rename(samples.name or "sample")
