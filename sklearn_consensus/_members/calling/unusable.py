"""Read what one call returned, and tell its usable answers from the rest."""

from collections.abc import Collection
from typing import Any

import numpy as np

from ..._validation.values import normalise_probas
from ..rows import count_rows, take_rows
from .failures import Failure, join_failures
from .fitted import FittedMember
from .predictions import RowNumbers, as_table, describe_row, numbers_at, scores_to_probas


def read_table(
    member: FittedMember, returned: Any, n_rows: Collection[int | None], rows: RowNumbers
) -> np.ndarray:
    return as_table(returned, member.kind, member.labels, n_rows, member.name, rows)


def read_answers(
    member: FittedMember,
    returned: Any,
    n_rows: Collection[int | None],
    rows: RowNumbers,
    allow_absent: bool,
) -> np.ndarray:
    """As `read_table`, but bad probabilities raise now, before more calls are paid."""
    table = read_table(member, returned, n_rows, rows)
    probas = scores_to_probas(table) if member.kind == "score" else table.copy()
    normalise_probas(
        probas[None],
        lambda _, row: describe_row(member.name, rows, row),
        allow_absent,
        one_against_all=True,
    )
    return table


def read_usable_answers(
    member: FittedMember,
    returned: Any,
    n_rows: Collection[int | None],
    rows: RowNumbers,
    allow_absent: bool,
) -> tuple[np.ndarray, Failure | None]:
    """Give NaN for unusable answers, which are found by halving what was returned.

    The wrong number of answers still raises, since none of them can be placed.
    """
    try:
        return read_answers(member, returned, n_rows, rows, allow_absent), None
    except Exception as error:
        count = count_rows(returned)
        if not (count and (count in n_rows or None in n_rows)):
            raise
        numbers = numbers_at(rows, np.arange(count))
        if count == 1:
            gap = np.full((1, len(member.labels)), np.nan)
            return gap, Failure(1, int(numbers[0]), error)
    (first, one), (second, other) = (
        read_usable_answers(
            member,
            take_rows(returned, half),
            {len(numbers[half])},
            numbers[half],
            allow_absent,
        )
        for half in (slice(count // 2), slice(count // 2, None))
    )
    return np.concatenate([first, second]), join_failures(one, other)
