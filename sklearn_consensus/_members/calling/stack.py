"""Put the members' tables together, as each one arrives."""

import numpy as np

from ..._core.columns import spread
from ..._outputs.arrays import OutputArrays
from ..._validation.values import normalise_probas
from .fitted import FittedMembers
from .predictions import RowNumbers, check_shape, describe_row, scores_to_probas


class TableStack:
    """The outputs on one block, in the order of the classes."""

    def __init__(self, members: FittedMembers, rows: RowNumbers) -> None:
        self.members, self.rows = members, rows
        self.probas: np.ndarray | None = None
        self.raw_scores: dict[int, np.ndarray] = {}

    @property
    def n_samples(self) -> int | None:
        """Where X does not say how many samples it holds, the first table does."""
        return None if self.probas is None else self.probas.shape[1]

    def put(self, position: int, table: np.ndarray) -> None:
        """Copy in the table of one member, as `as_table` returned it."""
        member, n_classes = self.members.members[position], len(self.members.classes)
        if self.probas is None:
            self.probas = np.empty((len(self.members), len(table), n_classes))
        elif len(table) != self.probas.shape[1]:
            check_shape(table, table.shape, member.labels, {self.n_samples}, member.name)
        if member.kind == "score":
            scores = spread(table, member.columns, n_classes, -np.inf)
            self.raw_scores[position], table = scores.copy(), scores_to_probas(table)
        self.probas[position] = spread(table, member.columns, n_classes, 0.0)

    def finish(self) -> OutputArrays:
        """Check and normalise the probabilities, once every table is in."""
        assert self.probas is not None
        names, may_be_absent = self.members.names, self.members.may_be_absent
        normalise_probas(
            self.probas,
            lambda m, row: describe_row(names[m], self.rows, row),
            may_be_absent,
            one_against_all=True,
        )
        scores = None
        if self.raw_scores:
            tables = enumerate(self.probas)
            scores = np.stack([self.raw_scores.get(m, table) for m, table in tables])
        return OutputArrays(
            self.members.classes,
            names,
            probas=self.probas,
            scores=scores,
            complete=not may_be_absent,
        )
