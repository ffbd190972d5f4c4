"""The members' answers on the rows of one X, kept while a ``fit`` may need them again."""

from collections.abc import Hashable
from typing import Self

import numpy as np

from .fitted import FittedMember
from .predictions import ALL_ROWS, RowNumbers, numbers_at


class SavedAnswers:
    """For each member and method, a table and which of its rows were asked for."""

    def __init__(self) -> None:
        self.tables: dict[Hashable, tuple[np.ndarray, np.ndarray]] = {}
        self.n_samples: int | None = None  # For some X, only an answer can tell.
        self.end = 0  # of the rows that have been asked for

    def find(
        self, member: FittedMember, rows: RowNumbers, n_rows: int | None
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """Return a copy of the table on these rows, and which of them were asked for."""
        if (key := (member.name, member.method)) not in self.tables:
            return None
        n_rows = (self.n_samples if rows is ALL_ROWS else None) or n_rows
        numbers = numbers_at(rows, np.arange(n_rows or 0))
        table, asked = self._with_room(key, numbers)
        return table[numbers], asked[numbers]

    def add(self, member: FittedMember, rows: RowNumbers, answers: np.ndarray) -> None:
        key = member.name, member.method
        if rows is ALL_ROWS:
            self.n_samples = len(answers)
        from_start = isinstance(rows, slice) and rows.start == 0
        if rows is ALL_ROWS or (from_start and key not in self.tables):
            self.tables[key] = answers.copy(), np.ones(len(answers), bool)
            self.end = max(self.end, len(answers))
            return
        self.tables.setdefault(key, (answers[:0], np.empty(0, bool)))
        numbers = numbers_at(rows, np.arange(len(answers)))
        table, asked = self._with_room(key, numbers)
        table[numbers], asked[numbers] = answers, True
        self.end = max(self.end, numbers.max(initial=-1) + 1)

    def whole_table(self, member: FittedMember) -> np.ndarray:
        """Return the table up to the last row that any member was asked for."""
        found = self.find(member, slice(0, self.end), self.end)
        return (
            np.full((self.end, len(member.labels)), np.nan) if found is None else found[0]
        )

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
