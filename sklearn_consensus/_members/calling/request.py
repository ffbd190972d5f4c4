"""Ask one member for one block of rows: in batches, and around bad rows."""

from functools import cached_property
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from ..features import MissingColumnsError
from ..rows import can_be_cut, count_rows, sample_counts, sliceable, take_rows
from .failures import Failure, Outcome, join_failures
from .fitted import FittedMembers
from .narrowing import Call, CallSchedule
from .predictions import RowNumbers, numbers_at
from .stopwatch import Stopwatch
from .unusable import read_answers, read_table, read_usable_answers

# The least time of a few calls leaves out warming up, and other work on the machine.
_SINGLE_ROWS_TO_TIME = 3


class RowsOfX:
    """Some ``rows`` of the user's X, which threads may share."""

    def __init__(
        self, X: Any, rows: RowNumbers, several_inputs: bool, shared: bool
    ) -> None:
        self.X, self.rows, self.several_inputs = X, rows, several_inputs
        self.n_rows, self.shared = count_rows(X, several_inputs), shared
        self.sample_counts = sample_counts(X, several_inputs)

    @property
    def may_hold_inputs(self) -> bool:
        return isinstance(self.X, list | tuple) and len(self.sample_counts) > 1

    def whole(self) -> Any:
        # SVC, for one, sorts the indices of a sparse matrix in place.
        return self.X.copy() if self.shared and issparse(self.X) else self.X

    @cached_property
    def _sliceable(self) -> Any:
        return sliceable(self.X)

    def take(self, positions: np.ndarray) -> Any:
        """Return X at sorted positions, by a slice if they are next to each other."""
        first, last = int(positions[0]), int(positions[-1])
        key = slice(first, last + 1) if last - first < len(positions) else positions
        return take_rows(self._sliceable, key, self.several_inputs)


class Reply(NamedTuple):
    """What came of one call."""

    request: "Request"
    call: Call
    table: np.ndarray | None = None  # None if the call failed
    failure: Failure | None = None  # of the call, or of its unusable answers
    seconds: float = 0.0


class Request:
    """All that one of the members is asked for in one block, and its answers so far.

    ``known`` is a table for the block, and which of its rows need not be asked for. Only
    `send` runs in other threads, and it writes nothing.
    """

    def __init__(
        self,
        members: FittedMembers,
        position: int,
        block: RowsOfX,
        known: tuple[np.ndarray, np.ndarray] | None,
        stopwatch: Stopwatch | None,
    ) -> None:
        self.member, self.position = members.members[position], position
        self.allow_absent = members.allow_absent
        self.may_fail = members.on_error == "absent"
        self.block, self.stopwatch = block, stopwatch
        self.table: np.ndarray | None = None
        self.wanted: range | np.ndarray
        if known is None:
            # An X that cannot be cut goes in one call, as if it were a single row.
            self.n_rows = block.n_rows or 1
            self.wanted = range(self.n_rows)
        else:
            self.table, self.n_rows = known[0], len(known[0])
            self.wanted = np.flatnonzero(~known[1])
        self.schedule = CallSchedule(self._plan_batches(), self.may_fail)
        self.has_table, self.is_handed_over = known is not None, False
        self.n_answered, self.any_returned = 0, False
        self.failure: Failure | None = None
        self.first_error: Exception | None = None

    def _plan_batches(self) -> list[range]:
        rows, size, block = range(len(self.wanted)), self.member.batch_size, self.block
        if size is not None and block.n_rows is None:
            raise ValueError(
                f"Member {self.member.name!r} has a batch_size, but X, of type "
                f"{type(block.X).__name__}, cannot be cut into rows. Pass a list, an "
                "array, a frame or a dict of those, or set batch_size=None."
            )
        batches, size = [], size or self.n_rows or 1
        if self.stopwatch is not None and can_be_cut(block.X, block.several_inputs):
            batches = [rows[i : i + 1] for i in rows[:_SINGLE_ROWS_TO_TIME]]
        return batches + [rows[i : i + size] for i in rows[len(batches) :: size]]

    def _positions(self, call: Call) -> np.ndarray:
        return np.asarray(self.wanted[call.rows.start : call.rows.stop])

    def send(self, call: Call) -> Reply:
        """Make the call, and read what comes back."""
        member, block, whole = self.member, self.block, len(call.rows) == self.n_rows
        batched = member.batch_size is not None
        counts = block.sample_counts if whole and not batched else {len(call.rows)}
        rows = block.rows if whole else numbers_at(block.rows, self._positions(call))
        try:
            X = block.whole() if whole else block.take(self._positions(call))
            start = perf_counter()
            table, unusable = self._read(member.call(X), counts, rows, whole)
        except Exception as error:
            if batched and block.may_hold_inputs:
                error.add_note(
                    "batch_size takes each item of X as a sample. If the items are "
                    "several inputs, pass them in a dict."
                )
            if not self.may_fail or isinstance(error, MissingColumnsError):
                raise
            failure = Failure(len(call.rows), numbers_at(rows, 0), error)
            return Reply(self, call, None, failure)
        if block.shared:  # The member may write its next answer to the same array.
            table = table.copy()
        return Reply(self, call, table, unusable, perf_counter() - start)

    def _read(
        self, returned: Any, counts: set[Any], rows: RowNumbers, whole: bool
    ) -> tuple[np.ndarray, Failure | None]:
        member = self.member
        if self.may_fail:
            return read_usable_answers(member, returned, counts, rows, self.allow_absent)
        if whole:  # No further call to it is at stake, so the stack's check will do.
            return read_table(member, returned, counts, rows), None
        return read_answers(member, returned, counts, rows, self.allow_absent), None

    def receive(self, reply: Reply) -> None:
        _, call, table, failure, seconds = reply
        self.schedule.end(call, succeeded=table is not None)
        # The rows of a larger call that failed are sent again.
        if failure and (table is not None or len(call.rows) == 1):
            self.failure = join_failures(self.failure, failure)
        if table is None:
            assert failure is not None
            self.first_error = failure.cause if call.number == 1 else self.first_error
            return
        if len(call.rows) == self.n_rows:
            self.table = table
        else:
            if self.table is None:
                self.table = np.full((self.n_rows, table.shape[1]), np.nan)
            self.table[self._positions(call)] = table
        self.has_table = self.any_returned = True
        self.n_answered += len(table) - (failure.n_rows if failure else 0)
        if self.stopwatch is not None:
            self.stopwatch.calls[self.member.name].append((len(table), seconds))

    def hand_over(self, n_samples: int) -> np.ndarray:
        """Return the table, with NaN where the member failed, and let go of it."""
        table, self.table, self.is_handed_over = self.table, None, True
        if table is None:
            return np.full((n_samples, len(self.member.labels)), np.nan)
        return table

    def outcome(self, n_samples: int | None = None) -> Outcome:
        """Sum up the calls, once none is left. Other members may know ``n_samples``."""
        failure = self.failure
        if failure and (n_given_up := sum(map(len, self.schedule.given_up))):
            failure = failure._replace(n_rows=failure.n_rows + n_given_up, was_down=True)
        if failure and not self.has_table:
            # No call came back. The first error is free of any that cutting X has caused.
            assert self.first_error is not None
            failure = failure._replace(
                n_rows=self.n_rows if n_samples is None else n_samples,
                first_row=numbers_at(self.block.rows, 0),
                cause=self.first_error,
            )
        return Outcome(self.n_answered, self.any_returned, failure)
