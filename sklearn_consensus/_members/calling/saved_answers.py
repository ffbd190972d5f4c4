"""The members' answers on the rows of one X, kept while a ``fit`` may need them again."""

from collections.abc import Hashable
from typing import Self

import numpy as np

from .predictions import ALL_ROWS, RowNumbers, row_numbers


class SavedAnswers:
    """For each key, a table as from `as_table`, and which of its rows were asked for."""

    def __init__(self) -> None:
        self.tables: dict[Hashable, tuple[np.ndarray, np.ndarray]] = {}
        self.n_samples: int | None = None  # For some X, only an answer can tell.

    def find(
        self, key: Hashable, rows: RowNumbers, n_rows: int | None
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """Return a copy of the table on these rows, and which of them were asked for."""
        if key not in self.tables:
            return None
        n_rows = (self.n_samples if rows is ALL_ROWS else None) or n_rows
        numbers = row_numbers(rows, n_rows or 0)
        table, asked = self._with_room(key, numbers)
        return table[numbers], asked[numbers]

    def add(self, key: Hashable, rows: RowNumbers, answers: np.ndarray) -> None:
        if rows is ALL_ROWS:
            self.n_samples = len(answers)
            self.tables[key] = answers, np.ones(len(answers), bool)
            return
        self.tables.setdefault(key, (answers[:0], np.empty(0, bool)))
        numbers = row_numbers(rows, len(answers))
        table, asked = self._with_room(key, numbers)
        table[numbers], asked[numbers] = answers, True

    def take(self, rows: np.ndarray) -> Self:
        """Return the answers for an X made of these rows."""
        taken = type(self)()
        for key in self.tables:
            table, asked = self._with_room(key, rows)
            taken.tables[key] = table[rows], asked[rows]
        return taken

    def _with_room(
        self, key: Hashable, numbers: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        table, asked = self.tables[key]
        if (lacking := numbers.max(initial=-1) + 1 - len(table)) > 0:
            more = max(lacking, len(table) // 4)  # Few copies, however many blocks.
            table = np.pad(table, [(0, more), (0, 0)], constant_values=np.nan)
            self.tables[key] = table, np.pad(asked, (0, more))
        return self.tables[key]
