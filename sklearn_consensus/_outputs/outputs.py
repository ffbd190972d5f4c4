"""The one value that passes from the members, or from saved files, to a combiner."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, vstack

from .._base.state import State, Versioned
from .._core.blocks import cache_blocks
from .._core.columns import first_largest, one_hot, spread
from .._probability.answers import from_labels, from_probas
from .._validation.labels import ABSENT, renumber
from .._validation.matching import find_lone_column
from .._validation.values import normalise_probas
from .long_rows import read_long_rows

Positions = slice | np.ndarray
ALL = slice(None)


class MemberOutputs(Versioned):
    """What each member said of each sample, with the names of both.

    It comes from :func:`cross_val_outputs`, :func:`stack_outputs`, :meth:`from_long` or
    an ensemble's ``member_outputs``. Combiners and the array functions take it, splitters
    and searches cut it by rows, and it pickles.

    It holds probabilities, a table of answers, or only the answers that were given, and
    expands answers only when probabilities are asked for. Beside probabilities it keeps
    the raw scores of members that have none, and the members' own votes.

    ``outputs[rows]`` and ``outputs[:, members]`` are ``MemberOutputs`` too. Rows go by
    position, and members by position or name. ``np.asarray(outputs)`` is the
    probabilities, with NaN where a member gave no answer.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The sorted classes of the last axis.
    members : list of str
        The members' names.
    index : pandas.Index or ndarray of shape (n_samples,)
        The samples' ids if they came with any, else their positions.
    shape : tuple
        ``(n_samples, n_members, n_classes)``.

    See Also
    --------
    cross_val_outputs : Out-of-fold outputs of estimators.
    stack_outputs : Outputs that were saved in arrays or frames.

    Examples
    --------
    >>> from sklearn_consensus import MemberOutputs, stack_outputs
    >>> outputs = stack_outputs({"a": [0.9, 0.2], "b": [0.6, 0.4]}, classes=["no", "yes"])
    >>> outputs[:1, ["b"]]
    MemberOutputs(n_samples=1, members=['b'], classes=['no', 'yes'])
    >>> MemberOutputs.from_long([7, 7, 8], ["b", "a", "b"], ["yes", "no", "no"])
    MemberOutputs(n_samples=2, members=['a', 'b'], classes=['no', 'yes'])
    """

    _classes: np.ndarray
    _members: tuple[str, ...]
    # The arrays have the members first. At least one of these three is set.
    _probas: np.ndarray | None = None  # (n_members, n_samples, n_columns)
    _votes: np.ndarray | None = None  # (n_members, n_samples): a class, or ABSENT
    _long: Any = None  # sparse (n_samples, n_members): a class plus 1
    _scores: np.ndarray | None = None  # like _probas, if a member gave raw scores

    # A user's array stays as it is, and is put right one block at a time.
    _columns: np.ndarray | None = None  # the class of each column, if not in order
    _checked = True
    _complete = False  # True if every member is known to have answered every sample

    _ids: Any = None
    _row_numbers: Any = None  # of rows that were cut and have no ids
    # For each member: "label" if it gives only labels, "unnamed" if its columns were
    # matched to the classes by position, and otherwise "proba".
    _kinds: np.ndarray | None = None
    _known: np.ndarray | None = None  # (n_members, n_classes), if any lacks a class
    # If each member is one column and no class has a name: the columns' headings.
    _headings: np.ndarray | None = None
    _inferred = False  # whether the classes are just the labels that occur

    def __init__(self) -> None:
        raise TypeError(
            "MemberOutputs is made by stack_outputs, cross_val_outputs, "
            "MemberOutputs.from_long or an ensemble's member_outputs."
        )

    @classmethod
    def from_long(
        cls,
        samples: ArrayLike,
        members: ArrayLike,
        labels: ArrayLike,
        *,
        classes: ArrayLike | None = None,
        missing_values: Any = np.nan,
    ) -> Self:
        """Read a table with one answer a row, as in a crowd's or a judge's log.

        Memory follows the number of answers. An answer that is repeated counts once, and
        two different answers from one member to one sample are refused.

        Parameters
        ----------
        samples : array-like of shape (n_answers,)
            The id of the sample that each row is about.
        members : array-like of shape (n_answers,)
            Who answered.
        labels : array-like of shape (n_answers,)
            The answer.
        classes : array-like of shape (n_classes,), default=None
            All classes. By default, those that occur.
        missing_values : scalar or list, default=np.nan
            What stands for no answer. NaN, None, null and blank text always do.

        Returns
        -------
        MemberOutputs
            With the samples and the members sorted, as from pandas' ``pivot``.
        """
        ids, names, found, table = read_long_rows(
            samples, members, labels, classes, missing_values
        )
        return cls.build(found, names, long=table, ids=ids, inferred=classes is None)

    @property
    def classes(self) -> np.ndarray:
        return self._classes.copy()

    @property
    def members(self) -> list[str]:
        return list(self._members)

    @property
    def index(self) -> Any:
        if self._ids is not None:
            return self._ids
        return np.arange(len(self)) if self._row_numbers is None else self._row_numbers

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self), len(self._members), len(self._classes)

    def __len__(self) -> int:
        if self._probas is not None:
            return self._probas.shape[1]
        return self._long.shape[0] if self._votes is None else self._votes.shape[1]

    def __repr__(self) -> str:
        def few(names: list[Any]) -> str:
            return str(names) if len(names) <= 10 else f"{str(names[:10])[:-1]}, ...]"

        return (
            f"MemberOutputs(n_samples={len(self)}, members={few(self.members)}, "
            f"classes={few(self.classes.tolist())})"
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("MemberOutputs cannot be viewed as an array without a copy.")
        return np.array(self.probas_by_member().transpose(1, 0, 2), dtype, order="C")

    def __getitem__(self, key: Any) -> Self:
        keys = key if isinstance(key, tuple) else (key,)
        keys = tuple(ALL if own is Ellipsis else own for own in keys)
        rows, members, *rest = *keys, ALL, ALL
        if not all(isinstance(own, slice) and own == ALL for own in rest):
            raise IndexError(
                "MemberOutputs is cut by rows and members. For classes, index "
                "np.asarray(outputs)."
            )
        rows = _positions(rows, len(self))
        cut = self.take(rows, self._find_members(members))
        if not 0 < len(cut._members) == len(set(cut._members)):
            raise IndexError(f"Choose each member once, and at least one; got {members}.")
        if self._ids is None:
            return cut.replace(row_numbers=self.index[rows])
        return cut.replace(ids=self._ids[rows])

    def _find_members(self, key: Any) -> Positions:
        members = self.members
        if not isinstance(key, slice):
            names = np.atleast_1d(key).tolist()
            if any(isinstance(name, str) for name in names):
                if stray := [name for name in names if name not in members]:
                    raise KeyError(f"No member is named {stray}. There are {members}.")
                key = [members.index(name) for name in names]
        return _positions(key, len(members))

    def __getstate__(self) -> State:
        state, table = super().__getstate__(), self._long
        if table is not None:
            state["_long"] = table.data, table.indices, table.indptr
        return state

    def __setstate__(self, state: State) -> None:
        super().__setstate__(state)
        if (parts := self._long) is not None:
            self._long = csr_array(parts, (len(parts[2]) - 1, len(self._members)))

    # The rest is for this package, and is left out of the manual.

    @classmethod
    def build(cls, classes: np.ndarray, members: Sequence[str], **held: Any) -> Self:
        """Return outputs with the attributes ``held``, named without their underscore."""
        outputs = object.__new__(cls)
        outputs._classes, outputs._members = classes, tuple(members)
        vars(outputs).update({f"_{name}": value for name, value in held.items()})
        return outputs

    def replace(self, **changes: Any) -> Self:
        """Return a shallow copy with other attributes, named as in `build`."""
        outputs = object.__new__(type(self))
        vars(outputs).update(vars(self), **{f"_{k}": v for k, v in changes.items()})
        return outputs

    @property
    def ids(self) -> Any:
        """The samples' ids, or None if they have none."""
        return self._ids

    @property
    def shape_by_member(self) -> tuple[int, int, int]:
        return len(self._members), len(self), len(self._classes)

    @property
    def has_probas(self) -> bool:
        return self._probas is not None

    @property
    def has_raw_scores(self) -> bool:
        return self._scores is not None

    @property
    def has_own_votes(self) -> bool:
        return self._votes is not None or self.is_long

    @property
    def is_long(self) -> bool:
        return self._long is not None

    @property
    def has_inferred_classes(self) -> bool:
        return self._inferred

    @property
    def kinds(self) -> np.ndarray:
        if self._kinds is not None:
            return self._kinds
        return np.full(len(self._members), "proba" if self.has_probas else "label")

    @property
    def known_classes(self) -> np.ndarray:
        """Which classes each member can give, of shape (n_members, n_classes)."""
        return np.ones(self.shape[1:], bool) if self._known is None else self._known

    def take(self, rows: Positions = ALL, members: Positions = ALL) -> Self:
        """Cut by position. Unlike indexing, this checks nothing and drops the ids."""
        cut, key = self.replace(ids=None, row_numbers=None), (members, rows)
        if not isinstance(rows, slice) and not isinstance(members, slice):
            key = members[:, None], rows
        for name in ("_probas", "_scores", "_votes"):
            if (array := getattr(self, name)) is not None:
                setattr(cut, name, array[key])
        if self.is_long:
            table = self._long if rows is ALL else self._long[rows]
            cut._long = table if members is ALL else table[:, members].sorted_indices()
        if members is not ALL:
            cut._members = tuple(np.array(self._members, object)[members])
            cut._kinds = None if self._kinds is None else self._kinds[members]
            cut._headings = None if self._headings is None else self._headings[members]
            cut._known = None if self._known is None else self._known[members]
        if not self._checked:  # An error must be able to say which row is at fault.
            every = range(len(self)) if self._row_numbers is None else self._row_numbers
            if isinstance(rows, slice):
                cut._row_numbers = every[rows]
            else:
                cut._row_numbers = (
                    rows if self._row_numbers is None else np.take(every, rows)
                )
        return cut

    def blocks(self) -> list[slice]:
        """Return slices of rows whose probabilities stay in the processor's cache."""
        n_samples, n_members, n_classes = self.shape
        return cache_blocks(n_samples, n_members * n_classes)

    def with_classes(self, classes: np.ndarray, moved: Any) -> Self:
        """Rename class ``k`` to ``classes[moved[k]]``. A label may also become ABSENT."""
        moved = np.asarray(moved, np.intp)
        renamed = self.replace(classes=classes)
        if moved.tolist() == list(range(len(classes))):
            return renamed
        if self._votes is not None:
            renamed._votes = renumber(self._votes, moved)
        if self.is_long:
            renamed._long = self._long.copy()
            renamed._long.data = renumber(self._long.data - 1, moved) + 1
            renamed._long.eliminate_zeros()
        if self.has_probas:
            renamed._columns = moved if self._columns is None else moved[self._columns]
            renamed._known = np.zeros(renamed.shape[1:], bool)
            renamed._known[:, moved] = self.known_classes
        return renamed

    @property
    def awaits_classes(self) -> bool:
        return self._headings is not None

    def with_headings_read(self, classes: Sequence[Any]) -> Self:
        """Swap the two columns of each member whose heading names the first class."""
        if self._headings is None or self._probas is None or len(classes) != 2:
            return self
        first = [
            find_lone_column(heading, classes, f"The output of member {name!r}") == 0
            for name, heading in zip(self._members, self._headings, strict=True)
        ]
        probas = np.where(
            np.reshape(first, (-1, 1, 1)), self._probas[..., ::-1], self._probas
        )
        return self.replace(probas=probas, headings=None)

    def among_members(self, members: Sequence[str], positions: np.ndarray) -> Self:
        """Place the members of long rows among more ``members``, who gave no answer."""
        parts = self._long.data, positions[self._long.indices], self._long.indptr
        table = csr_array(parts, (len(self), len(members))).sorted_indices()
        return self.replace(members=tuple(members), long=table)

    def as_votes(self) -> Self:
        """Keep each member's own vote or, where there is none, its first largest."""
        if not self.has_probas:
            return self
        votes = self.votes_by_member()
        return self.replace(
            votes=votes, probas=None, scores=None, columns=None, checked=True
        )

    def checked(self) -> Self:
        """Return the outputs with any probabilities checked and put in order."""
        if self._checked and self._columns is None:
            return self
        scores = None if self._scores is None else self.scores_by_member()
        probas = self.probas_by_member()
        return self.replace(probas=probas, scores=scores, columns=None, checked=True)

    def probas_by_member(self) -> np.ndarray:
        """Return float64 of shape (n_members, n_samples, n_classes), to be read only."""
        if self._probas is None:
            return one_hot(self.votes_by_member(), len(self._classes))
        if self._checked:
            return self._in_order(self._probas, 0.0)
        probas = np.array(self._probas, np.float64, order="C")
        normalise_probas(probas, self._locate, allow_absent=True)
        return self._in_order(probas, 0.0)

    def scores_by_member(self) -> np.ndarray:
        """Return what ranks are taken from: raw scores, as softmax can round to a tie."""
        if self._scores is None:
            return self.probas_by_member()
        return self._in_order(self._scores, -np.inf)

    def votes_by_member(self) -> np.ndarray:
        """Return positions in ``classes``, or ABSENT, of shape (n_members, n_samples)."""
        if self._votes is not None:
            return self._votes
        if self.is_long:
            return self._long.T.toarray() - 1
        votes = np.empty((len(self._members), len(self)), np.intp)
        for rows in self.blocks():
            votes[:, rows] = first_largest(self.take(rows).scores_by_member())
        return votes

    def present_by_member(self) -> np.ndarray | None:
        """Return who answered, of shape (n_members, n_samples), or None if all did."""
        if self._complete:
            return None
        if self._probas is None:
            present = self.votes_by_member() != ABSENT
        else:
            present = ~np.isnan(self.checked()._probas[:, :, 0])  # type: ignore[index]
        return None if present.all() else present

    def find_unanswered(self) -> np.ndarray | None:
        """Return which samples no member answered, or None if there are none."""
        if self.is_long:
            unanswered = np.diff(self._long.indptr) == 0
        elif (present := self.present_by_member()) is not None:
            unanswered = ~present.any(axis=0)
        else:
            return None
        return unanswered if unanswered.any() else None

    def sparse_row_size(self) -> int:
        """Return about how many numbers a sample takes in `to_sparse` and a result."""
        n_samples, n_members, n_classes = self.shape
        if self.is_long:
            return n_classes + self._long.nnz // max(n_samples, 1)
        return n_members * n_classes if self.has_probas else n_members + n_classes

    def to_sparse(self) -> csr_array:
        """Return the matrix of ``_probability.answers``, which holds only the answers."""
        n_samples, n_members, n_classes = self.shape
        if self.is_long:
            table = self._long
            columns = table.indices.astype(np.intp) * n_classes + (table.data - 1)
            parts = np.ones(table.nnz), columns, table.indptr
            return csr_array(parts, (n_samples, n_members * n_classes))
        if not self.has_probas:
            return from_labels(self.votes_by_member(), n_classes)
        blocks = [
            from_probas(self.take(rows).probas_by_member()) for rows in self.blocks()
        ]
        return blocks[0] if len(blocks) == 1 else vstack(blocks, "csr")

    def read_probas(self, rows: Positions, members: Positions = ALL) -> np.ndarray:
        """Return a fresh copy of some of `probas_by_member`, as the solvers ask for."""
        probas = self.take(rows, members).probas_by_member()
        return probas.copy() if self.has_probas and self._checked else probas

    def _in_order(self, table: np.ndarray, fill: float) -> np.ndarray:
        table = np.require(table, np.float64, ["C", "W", "E"])  # as the kernels need
        if self._columns is None:
            return table
        return spread(table, self._columns, len(self._classes), fill)

    def _locate(self, member: int, row: int) -> str:
        return f"X (member {self._members[member]!r}, row {self.index[row]})"


def _positions(key: Any, count: int) -> Positions:
    if isinstance(key, slice):
        return key
    key = np.atleast_1d(key)
    if key.ndim != 1:
        raise IndexError(f"Give a flat list of positions; got the shape {key.shape}.")
    return np.arange(count)[key if key.size else []]


def join_members(parts: Sequence[MemberOutputs]) -> MemberOutputs:
    """Join outputs of other members on the same rows and classes."""
    return MemberOutputs.build(
        parts[0].classes,
        [name for part in parts for name in part.members],
        kinds=np.concatenate([part.kinds for part in parts]),
        known=np.concatenate([part.known_classes for part in parts]),
        **_concatenate(parts, axis=0),
    )


def join_rows(parts: Sequence[MemberOutputs]) -> MemberOutputs:
    """Join outputs of the same members and classes on other rows."""
    if len(parts) == 1:
        return parts[0]
    return parts[0].replace(complete=False, **_concatenate(parts, axis=1))


def _concatenate(parts: Sequence[MemberOutputs], axis: int) -> dict[str, np.ndarray]:
    # The parts can differ: a member may be a search, whose choice varies by fold.
    arrays = {}
    if any(part.has_probas for part in parts):
        arrays["probas"] = [part.probas_by_member() for part in parts]
    if any(part.has_raw_scores for part in parts):
        arrays["scores"] = [part.scores_by_member() for part in parts]
    if any(part.has_own_votes for part in parts):
        arrays["votes"] = [part.votes_by_member() for part in parts]
    return {name: np.concatenate(own, axis) for name, own in arrays.items()}
