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
from .._validation.matching import NameIndex, find_missing, spell_labels
from .._validation.options import check_option
from .._validation.tables import SortedIds, is_column, pandas_index
from .arrays import OutputArrays
from .label_tables import (
    check_inferred_classes,
    count_labels,
    ignores_unknown,
    place_labels,
    read_label_columns,
)
from .sources import refuse_meaningful_spellings


def read_long_rows(
    samples: Any,
    members: Any,
    labels: Any,
    classes: Any,
    missing_values: Any,
    repeats: Any,
    handle_unknown: Any,
) -> OutputArrays:
    """Do the work of ``MemberOutputs.from_long``."""
    check_option(repeats, "repeats", ("raise", "average"))
    ignore_unknown = ignores_unknown(handle_unknown, classes)
    _check_columns({"samples": samples, "members": members, "labels": labels})
    stated = None if classes is None else check_classes(classes)
    found, (answers,) = read_label_columns(
        [labels], list_missing(missing_values), stated or (), ignore_unknown
    )
    given = answers != ABSENT
    ids, rows = _read_ids(samples, given, "samples")
    names, who = _read_ids(members, given, "members")
    if stated is None:
        headings = [getattr(c, "name", None) for c in (samples, members, labels)]
        if headings[0] in ids and headings[1] in names and headings[2] in found:
            raise ValueError(
                f"The columns hold their headings, {headings}, as where files were "
                "joined with their header rows. Drop those rows."
            )
        found, stated = _infer_classes(found, answers, who, rows)
    if not names:
        raise ValueError("The columns are empty. Give at least one answer.")
    classes = np.array(sorted(stated))
    answers = renumber(answers, place_labels(found, sorted(stated), "labels"))
    _refuse_variants(ids, rows[given], who[given], "samples")
    _refuse_variants(names, who[given], rows[given], "members")

    index = _as_index(ids, samples)
    # In the order of first appearance, no row is more than one past all earlier ones.
    if np.diff(np.maximum.accumulate(rows), prepend=ABSENT).max() > 1:
        index = SortedIds(index)

    cells = rows[given].astype(np.int64) * len(names) + who[given]
    order = cells.argsort(kind="stable")
    cells, answers = cells[order], answers[given][order]
    repeated = np.diff(cells, prepend=-1) == 0
    conflicts = np.flatnonzero(repeated & (np.diff(answers, prepend=0) != 0))
    if not len(conflicts):
        cells, answers = cells[~repeated], answers[~repeated]
    elif repeats == "raise":
        row, member = divmod(cells[conflicts[0]], len(names))
        both = classes[answers[conflicts[0] - 1 : conflicts[0] + 1]].tolist()
        raise ValueError(
            f"Member {names[member]!r} gave sample {ids[row]!r} two different answers, "
            f"{both}. If those are repeated runs, pass repeats='average' to turn them "
            "into shares, or name each run as a separate member. If the later answer "
            "corrects the earlier, use drop_duplicates([sample, member], keep='last')."
        )
    rows, who = np.divmod(cells, len(names))
    starts = rows.searchsorted(np.arange(len(ids) + 1))
    return OutputArrays(
        classes,
        list(map(str, names)),
        long=csr_array((answers + 1, who, starts), (len(ids), len(names))),
        has_repeats=len(conflicts) > 0,
        ids=index,
    )


def _infer_classes(
    labels: list[Any], answers: np.ndarray, members: np.ndarray, rows: np.ndarray
) -> tuple[list[Any], list[Any]]:
    """Return the class of each of ``labels``, and the distinct classes."""
    if not labels:
        raise ValueError("labels holds no label. List the classes in classes=.")
    if fractions := [label for label in labels if isinstance(label, float)]:
        raise ValueError(
            f"labels holds {fractions[0]}, which does not look like a label. For "
            "probabilities use stack_outputs. If these are labels, list them in classes=."
        )
    refuse_meaningful_spellings(labels, answers, (members, rows))
    spelled = spell_labels(labels, count_labels(labels, [answers]))
    classes = list(dict.fromkeys(spelled))
    check_inferred_classes(classes, "labels")
    return spelled, classes


def _check_columns(columns: dict[str, Any]) -> None:
    if (
        not all(map(is_column, columns.values()))
        or len(set(map(len, columns.values()))) > 1
    ):
        shapes = {name: np.shape(column) for name, column in columns.items()}
        raise ValueError(
            "samples, members and labels must be three columns of equal length, such as "
            f"table['task'], table['worker'] and table['label']; got the shapes {shapes}."
        )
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
