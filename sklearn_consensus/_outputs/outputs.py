"""The members' outputs as users hold them, and as a combiner's methods get them."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from .._base.state import State, Versioned
from .._validation.tables import pandas_index
from .arrays import ALL, OutputArrays, Positions
from .fold_marks import FoldMarks
from .long_rows import read_long_rows
from .notes import ReadingNotes
from .plain_ids import from_plain_ids, to_plain_ids

_NO_NOTES = ReadingNotes()


class MemberOutputs(Versioned):
    """What each member said of each sample, with the names of both.

    It comes from :func:`cross_val_outputs`, :func:`stack_outputs`, :meth:`from_long` or
    an ensemble's ``member_outputs``. Combiners and the array functions take it, splitters
    and searches cut it by rows, and it pickles.

    It holds probabilities, a table of answers, or only the answers that were given, and
    expands answers only when probabilities are asked for. Beside probabilities it keeps
    the members' ``predict`` and ``decision_function``, for the rules and scorers that
    read those.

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

    _arrays: OutputArrays
    _notes: ReadingNotes  # only passed on, to the code that reads a combiner's X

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
        repeats: str = "raise",
        handle_unknown: str = "error",
    ) -> "MemberOutputs":
        """Read a table with one answer a row, as in a crowd's or a judge's log.

        Memory follows the number of answers.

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
        repeats : {"raise", "average"}, default="raise"
            What to do if one member gave one sample different answers: refuse them, or
            take each class's share of them as the member's probabilities. Answers that
            are all the same count once either way. A member's vote is its most frequent
            answer, and on a tie the one that is listed first.
        handle_unknown : {"error", "ignore"}, default="error"
            What to do with an answer that is not in ``classes``, such as a reply that
            could not be parsed: refuse it, or take it as no answer.

        Returns
        -------
        MemberOutputs
            With the samples and the members sorted, as from pandas' ``pivot``. If that
            changed the order of the samples, then y and other values for each sample
            need ids: pass a Series indexed by id, or a dict. If they follow
            ``outputs.index`` already, pass ``outputs[:]``, which is matched by position.
        """
        arrays = read_long_rows(
            samples, members, labels, classes, missing_values, repeats, handle_unknown
        )
        return as_outputs(arrays, ReadingNotes(inferred=classes is None))

    @property
    def classes(self) -> np.ndarray:
        return self._arrays.classes.copy()

    @property
    def members(self) -> list[str]:
        return list(self._arrays.members)

    @property
    def index(self) -> Any:
        return self._arrays.index

    @property
    def shape(self) -> tuple[int, int, int]:
        return self._arrays.shape

    def __len__(self) -> int:
        return len(self._arrays)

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
        probas = self._arrays.probas_by_member()
        return np.array(probas.transpose(1, 0, 2), dtype, order="C")

    def __output_arrays__(self) -> OutputArrays:
        """Serve the array functions, which lie below this class and cannot import it."""
        return self._arrays

    def __getitem__(self, key: Any) -> "MemberOutputs":
        keys = key if isinstance(key, tuple) else (key,)
        keys = tuple(ALL if part is Ellipsis else part for part in keys)
        rows, members, *rest = *keys, ALL, ALL
        if not all(map(_is_all, rest)):
            raise IndexError(
                "MemberOutputs is cut by rows and members. For classes, index "
                "np.asarray(outputs)."
            )
        only_members = _is_all(rows) and not _is_all(members)
        rows = _positions(rows, len(self))
        cut = self._arrays.take(rows, self._find_members(members))
        if not 0 < len(cut.members) == len(set(cut.members)):
            raise IndexError(f"Choose each member once, and at least one; got {members}.")
        if self._arrays.ids is None:
            cut = replace(cut, row_numbers=self.index[rows])
        elif only_members:
            cut = replace(cut, ids=self._arrays.ids)
        else:
            cut = replace(cut, ids=self.index[rows])
        return as_outputs(cut, self._notes)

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
        state, arrays = super().__getstate__(), self._arrays
        plain = {field.name: getattr(arrays, field.name) for field in fields(arrays)}
        if arrays.long is not None:
            plain["long"] = arrays.long.data, arrays.long.indices, arrays.long.indptr
        if arrays.folds is not None:
            plain["folds"] = tuple(arrays.folds)
        plain["ids"] = to_plain_ids(arrays.ids)
        return state | {"_arrays": plain, "_notes": self._notes._asdict()}

    def __setstate__(self, state: State) -> None:
        super().__setstate__(state)
        arrays = self._arrays = OutputArrays(**vars(self)["_arrays"])
        self._notes = ReadingNotes(**vars(self)["_notes"])
        arrays.ids = from_plain_ids(arrays.ids)
        if (parts := arrays.long) is not None:
            arrays.long = csr_array(parts, (len(parts[2]) - 1, len(arrays.members)))
        if arrays.folds is not None:
            arrays.folds = FoldMarks(*arrays.folds)


def as_outputs(arrays: OutputArrays, notes: ReadingNotes = _NO_NOTES) -> MemberOutputs:
    """Return the public value that holds these arrays. Nothing is copied."""
    outputs = object.__new__(MemberOutputs)
    outputs._arrays, outputs._notes = arrays, notes
    return outputs


def arrays_of(outputs: MemberOutputs) -> OutputArrays:
    """Undo `as_outputs`."""
    return outputs._arrays


def notes_of(outputs: MemberOutputs) -> ReadingNotes:
    return outputs._notes


def ids_of(X: Any) -> Any:
    """Return the samples' ids in a combiner's X, or None if it has none."""
    return arrays_of(X).ids if isinstance(X, MemberOutputs) else pandas_index(X)


def keep_used(outputs: MemberOutputs, used: np.ndarray) -> OutputArrays:
    """Return the ``used`` members, whether ``outputs`` has all members or only those."""
    arrays = arrays_of(outputs)
    return arrays if len(arrays.members) == len(used) else arrays.take(members=used)


def _is_all(key: Any) -> bool:
    return isinstance(key, slice) and key == ALL


def _positions(key: Any, count: int) -> Positions:
    if isinstance(key, slice):
        return key
    key = np.atleast_1d(key)
    if key.ndim != 1:
        raise IndexError(f"Give a flat list of positions; got the shape {key.shape}.")
    return np.arange(count)[key if key.size else []]
