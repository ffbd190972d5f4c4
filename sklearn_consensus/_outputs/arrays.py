"""The arrays behind ``MemberOutputs``, which the package itself works with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, vstack

from .._core.blocks import cache_blocks
from .._core.columns import first_largest, one_hot, spread
from .._probability.answers import as_shares, from_labels, from_probas
from .._validation.labels import ABSENT, count_values, renumber
from .._validation.tables import id_values
from .._validation.values import normalise_probas
from .fold_marks import FoldMarks

Positions = slice | np.ndarray
ALL = slice(None)


@dataclass(eq=False, slots=True)
class OutputArrays:
    """What each member said of each sample. To change one, use `dataclasses.replace`."""

    classes: np.ndarray
    members: list[str]
    # The arrays have the members first. At least one of these three is set.
    probas: np.ndarray | None = None  # (n_members, n_samples, n_columns)
    votes: np.ndarray | None = None  # (n_members, n_samples): a class, or ABSENT
    long: Any = None  # sparse (n_samples, n_members): a class plus 1
    scores: np.ndarray | None = None  # like probas, if a member gave raw scores
    # Like probas, and only for scorers: a member's decision_function where `scores` will
    # not do, and else NaN. It has probabilities too, or its folds were put on one scale.
    decision_values: np.ndarray | None = None
    # Whether `long` may hold several entries for one cell, which are a member's repeated
    # answers to a sample. Their shares are then its probabilities.
    has_repeats: bool = False

    # A user's array is not copied. It is checked and reordered one block at a time.
    columns: np.ndarray | None = None  # the class of each column, if not in order
    is_checked: bool = True
    complete: bool = False  # True if every member is known to have answered every sample

    ids: Any = None  # a pandas index, an array, or SortedIds
    row_numbers: Any = None  # of rows that were cut and have no ids
    # Which rows belong together, if the outputs were held out by this package.
    folds: FoldMarks | None = None
    groups: np.ndarray | None = None  # (n_samples,): a number for each group

    # For each member: "label" if it gives only labels, and otherwise "proba".
    given_kinds: np.ndarray | None = None
    known: np.ndarray | None = None  # (n_members, n_classes), if any lacks a class

    def __len__(self) -> int:
        if self.probas is not None:
            return self.probas.shape[1]
        return self.long.shape[0] if self.votes is None else self.votes.shape[1]

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self), len(self.members), len(self.classes)

    @property
    def shape_by_member(self) -> tuple[int, int, int]:
        return len(self.members), len(self), len(self.classes)

    @property
    def index(self) -> Any:
        if self.ids is not None:
            return id_values(self.ids)
        return np.arange(len(self)) if self.row_numbers is None else self.row_numbers

    @property
    def has_probas(self) -> bool:
        return self.probas is not None or self.has_repeats

    @property
    def has_raw_scores(self) -> bool:
        return self.scores is not None

    @property
    def has_decision_values(self) -> bool:
        return self.decision_values is not None

    @property
    def has_votes(self) -> bool:
        return self.votes is not None or not self.has_probas

    @property
    def is_long(self) -> bool:
        return self.long is not None

    @property
    def kinds(self) -> np.ndarray:
        if self.given_kinds is not None:
            return self.given_kinds
        return np.full(len(self.members), "proba" if self.has_probas else "label")

    @property
    def has_only_answers(self) -> bool:
        """Whether every member gives labels, in one run or in several."""
        return self.is_long or bool((self.kinds == "label").all())

    @property
    def known_classes(self) -> np.ndarray:
        """Which classes each member can give, of shape (n_members, n_classes)."""
        return np.ones(self.shape[1:], bool) if self.known is None else self.known

    def take(self, rows: Positions = ALL, members: Positions = ALL) -> Self:
        """Cut by position. Unlike indexing, this checks nothing and drops the ids."""
        cut, key = replace(self, ids=None, row_numbers=None), (members, rows)
        if not isinstance(rows, slice) and not isinstance(members, slice):
            key = members[:, None], rows
        cut.probas = _take(self.probas, key)
        cut.scores = _take(self.scores, key)
        cut.decision_values = _take(self.decision_values, key)
        cut.votes = _take(self.votes, key)
        cut.groups = _take(self.groups, rows)
        cut.folds = None if self.folds is None else self.folds.take(rows)
        if self.is_long:
            table = self.long if rows is ALL else self.long[rows]
            cut.long = table if members is ALL else table[:, members].sorted_indices()
        if members is not ALL:
            cut.members = np.array(self.members, object)[members].tolist()
            cut.given_kinds = _take(self.given_kinds, members)
            cut.known = _take(self.known, members)
        if not self.is_checked:  # An error must be able to say which row is at fault.
            every = range(len(self)) if self.row_numbers is None else self.row_numbers
            if isinstance(rows, slice):
                cut.row_numbers = every[rows]
            else:
                cut.row_numbers = (
                    rows if self.row_numbers is None else np.take(every, rows)
                )
        return cut

    def blocks(self) -> list[slice]:
        """Return slices of rows whose probabilities stay in the processor's cache."""
        n_samples, n_members, n_classes = self.shape
        return cache_blocks(n_samples, n_members * n_classes)

    def with_classes(self, classes: np.ndarray, moved: Any) -> Self:
        """Rename class ``k`` to ``classes[moved[k]]``. A label may also become ABSENT.

        The probabilities of classes that get the same name are added.
        """
        moved = np.asarray(moved, np.intp)
        renamed = replace(self, classes=classes)
        if moved.tolist() == list(range(len(classes))):
            return renamed
        renamed.known = None
        if self.votes is not None:
            renamed.votes = renumber(self.votes, moved)
        if self.is_long:
            renamed.long = self.long.copy()
            renamed.long.data = renumber(self.long.data - 1, moved) + 1
            renamed.long.eliminate_zeros()
        if self.probas is not None:
            renamed.columns = moved if self.columns is None else moved[self.columns]
            renamed.known = np.zeros(renamed.shape[1:], bool)
            np.logical_or.at(renamed.known.T, moved, self.known_classes.T)
            if len(np.unique(moved)) < len(moved):  # The sums may have another order.
                renamed.scores = renamed.decision_values = renamed.votes = None
        return renamed

    def among_members(self, members: Sequence[str], positions: np.ndarray) -> Self:
        """Place the members of long rows among more ``members``, who gave no answer."""
        parts = self.long.data, positions[self.long.indices], self.long.indptr
        table = csr_array(parts, (len(self), len(members))).sorted_indices()
        return replace(self, members=list(members), long=table)

    def as_votes(self) -> Self:
        """Keep each member's vote or, where there is none, its most probable class."""
        if not self.has_probas:
            return self
        if self.has_repeats:
            return replace(self, long=self._most_frequent_answers(), has_repeats=False)
        return replace(
            self,
            votes=self.votes_by_member(),
            probas=None,
            scores=None,
            decision_values=None,
            columns=None,
            is_checked=True,
        )

    def checked(self) -> Self:
        """Return the outputs with any probabilities checked and put in order."""
        if self.is_checked and self.columns is None:
            return self
        ordered = replace(self, columns=None, is_checked=True)
        ordered.probas = self.probas_by_member()
        if self.has_raw_scores:
            ordered.scores = self.scores_by_member()
        if self.has_decision_values:
            ordered.decision_values = self.decision_values_by_member()
        return ordered

    def probas_by_member(self) -> np.ndarray:
        """Return float64 of shape (n_members, n_samples, n_classes), to be read only."""
        if self.has_repeats:
            shares = self.to_sparse().toarray().reshape(self.shape)
            shares[~shares.any(axis=2)] = np.nan
            return np.ascontiguousarray(shares.transpose(1, 0, 2))
        if self.probas is None:
            return one_hot(self.votes_by_member(), len(self.classes))
        if self.is_checked:
            return self._in_order(self.probas, 0.0)
        probas = np.array(self.probas, np.float64, order="C")
        normalise_probas(probas, self._locate, allow_absent=True)
        return self._in_order(probas, 0.0)

    def scores_by_member(self) -> np.ndarray:
        """Return what ranks are taken from: raw scores, as softmax can round to a tie."""
        if self.scores is None:
            return self.probas_by_member()
        return self._in_order(self.scores, -np.inf)

    def decision_values_by_member(self) -> np.ndarray:
        if self.decision_values is None:
            return np.full(self.shape_by_member, np.nan)
        return self._in_order(self.decision_values, -np.inf)

    def scores_for_scorers(self) -> np.ndarray:
        """Return the decision values where there are any, and else `scores_by_member`."""
        values = self.decision_values_by_member()
        return np.where(np.isnan(values), self.scores_by_member(), values)

    def votes_by_member(self) -> np.ndarray:
        """Return positions in ``classes``, or ABSENT, of shape (n_members, n_samples)."""
        if self.votes is not None:
            return self.votes
        if self.is_long:
            return self.as_votes().long.T.toarray() - 1
        votes = np.empty((len(self.members), len(self)), np.intp)
        for rows in self.blocks():
            votes[:, rows] = first_largest(self.take(rows).scores_by_member())
        return votes

    def present_by_member(self) -> np.ndarray | None:
        """Return who answered, of shape (n_members, n_samples), or None if all did."""
        if self.complete:
            return None
        if self.probas is None:
            present = self.votes_by_member() != ABSENT
        else:
            present = ~np.isnan(self.checked().probas[:, :, 0])  # type: ignore[index]
        return None if present.all() else present

    def find_unanswered(self) -> np.ndarray | None:
        """Return which samples no member answered, or None if there are none."""
        if self.is_long:
            unanswered = np.diff(self.long.indptr) == 0
        elif (present := self.present_by_member()) is not None:
            unanswered = ~present.any(axis=0)
        else:
            return None
        return unanswered if unanswered.any() else None

    def find_answered(self) -> np.ndarray:
        """Return which samples at least one member answered."""
        unanswered = self.find_unanswered()
        return np.ones(len(self), bool) if unanswered is None else ~unanswered

    def sparse_row_size(self) -> int:
        """Return about how many numbers a sample takes in `to_sparse` and a result."""
        n_samples, n_members, n_classes = self.shape
        if self.is_long:
            return n_classes + self.long.nnz // max(n_samples, 1)
        return n_members * n_classes if self.has_probas else n_members + n_classes

    def to_sparse(self) -> csr_array:
        """Return the matrix of ``_probability.answers``, which holds only the answers."""
        n_samples, n_members, n_classes = self.shape
        if self.is_long:
            table = self.long
            columns = table.indices.astype(np.intp) * n_classes + (table.data - 1)
            parts = np.ones(table.nnz), columns, table.indptr
            answers = csr_array(parts, (n_samples, n_members * n_classes))
            return as_shares(answers, n_classes) if self.has_repeats else answers
        if not self.has_probas:
            return from_labels(self.votes_by_member(), n_classes)
        blocks = [
            from_probas(self.take(rows).probas_by_member()) for rows in self.blocks()
        ]
        return blocks[0] if len(blocks) == 1 else vstack(blocks, "csr")

    def count_answers(self) -> csr_array:
        """Return how often each member gave each class, as (n_members, n_classes)."""
        if self.is_long:
            cells = self.long.indices, self.long.data - 1
            return csr_array((np.ones(self.long.nnz, int), cells), self.shape[1:])
        n_classes = len(self.classes)
        return csr_array([count_values(row, n_classes) for row in self.votes_by_member()])

    def read_probas(self, rows: Positions, members: Positions = ALL) -> np.ndarray:
        """Return a fresh copy of some of `probas_by_member`, as the solvers ask for."""
        probas = self.take(rows, members).probas_by_member()
        return probas.copy() if self.has_probas and self.is_checked else probas

    def _most_frequent_answers(self) -> csr_array:
        """Return `long` with one answer a cell. On a tie, it is the earliest run's."""
        table = self.long.tocoo()
        cells = table.row.astype(np.int64) * len(self.members) + table.col
        answers = cells * len(self.classes) + table.data
        _, answer, counts = np.unique(answers, return_inverse=True, return_counts=True)
        order = np.lexsort((-counts[answer], cells))
        best = order[np.unique(cells[order], return_index=True)[1]]
        parts = table.data[best], (table.row[best], table.col[best])
        return csr_array(parts, table.shape)

    def _in_order(self, table: np.ndarray, fill: float) -> np.ndarray:
        table = np.require(table, np.float64, ["C", "W", "E"])  # as the kernels need
        if self.columns is None:
            return table
        return spread(table, self.columns, len(self.classes), fill)

    def _locate(self, member: int, row: int) -> str:
        return f"X (member {self.members[member]!r}, row {self.index[row]})"


def _take(array: np.ndarray | None, key: Any) -> np.ndarray | None:
    return None if array is None else array[key]


def join_members(parts: Sequence[OutputArrays]) -> OutputArrays:
    """Join outputs of other members on the same rows and classes."""
    return OutputArrays(
        parts[0].classes,
        [name for part in parts for name in part.members],
        given_kinds=np.concatenate([part.kinds for part in parts]),
        known=np.concatenate([part.known_classes for part in parts]),
        **_concatenate(parts, axis=0),
    )


def join_rows(parts: Sequence[OutputArrays]) -> OutputArrays:
    """Join outputs of the same members and classes on other rows, without marks."""
    if len(parts) == 1:
        return parts[0]
    arrays = _concatenate(parts, axis=1)
    return replace(parts[0], complete=False, folds=None, groups=None, **arrays)


def _concatenate(parts: Sequence[OutputArrays], axis: int) -> dict[str, Any]:
    # The parts can differ: a member may be a search, whose choice varies by fold.
    arrays = {}
    if any(part.has_probas for part in parts):
        arrays["probas"] = [part.probas_by_member() for part in parts]
    if any(part.has_raw_scores for part in parts):
        arrays["scores"] = [part.scores_by_member() for part in parts]
    if any(part.has_decision_values for part in parts):
        arrays["decision_values"] = [part.decision_values_by_member() for part in parts]
    if any(part.has_votes for part in parts):
        arrays["votes"] = [part.votes_by_member() for part in parts]
    return {name: np.concatenate(tables, axis) for name, tables in arrays.items()}
