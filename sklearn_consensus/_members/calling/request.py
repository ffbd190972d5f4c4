"""Ask one member for one block of rows: in batches, and around bad rows."""

from functools import cached_property
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from ..features import MissingColumnsError
from ..rows import can_be_cut, count_rows, sample_counts, sliceable, take_rows
from .call_log import CallLog, Failure
from .narrowing import Call, CallSchedule
from .predictions import RowNumbers, row_numbers
from .unusable import read_answers, read_usable_answers

if TYPE_CHECKING:
    from .fitted import FittedMember

# The least time of a few calls leaves out warming up, and other work on the machine.
_SINGLE_ROWS_TO_TIME = 3


class Block:
    """Some ``rows`` of the user's X, which threads may share."""

    def __init__(
        self, X: Any, rows: RowNumbers, several_inputs: bool, shared: bool
    ) -> None:
        self.X, self.rows, self.several_inputs = X, rows, several_inputs
        self.n_rows, self.shared = count_rows(X, several_inputs), shared
        self.sample_counts = sample_counts(X, several_inputs)
        self.may_hold_inputs = isinstance(X, list | tuple) and len(self.sample_counts) > 1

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
    """All that one member is asked for in one block, and its answers so far.

    ``known`` is a table for the block, and which of its rows need not be asked for.
    ``made`` has the result or the error of the first call, if that has been made. Only
    `send` runs in other threads, and it writes nothing.
    """

    def __init__(
        self,
        member: "FittedMember",
        block: Block,
        known: tuple[np.ndarray, np.ndarray] | None,
        made: list[Any],
        *,
        allow_absent: bool,
        may_fail: bool,
        timed: bool,
    ) -> None:
        self.member, self.block, self.made = member, block, made
        self.allow_absent, self.may_fail = allow_absent, may_fail
        self.table = None if known is None else known[0]
        # An X that cannot be cut goes in one call, as if it were a single row.
        self.n_rows = (block.n_rows or 1) if known is None else len(known[0])
        self.wanted = (
            np.arange(self.n_rows) if known is None else np.flatnonzero(~known[1])
        )
        self.numbers = row_numbers(block.rows, self.n_rows)
        self.schedule = CallSchedule(self._plan_batches(timed), may_fail)
        self.log = CallLog(timed=timed)
        self.first_error: Exception | None = None

    def _plan_batches(self, timed: bool) -> list[range]:
        rows, size = range(len(self.wanted)), self.member.batch_size
        if size is not None and self.block.n_rows is None:
            raise ValueError(
                f"Member {self.member.name!r} has a batch_size, but X, of type "
                f"{type(self.block.X).__name__}, cannot be cut into rows. Pass a list, "
                "an array, a frame or a dict of those, or set batch_size=None."
            )
        timed = timed and can_be_cut(self.block.X, self.block.several_inputs)
        n_single, size = _SINGLE_ROWS_TO_TIME if timed else 0, size or self.n_rows or 1
        singles = [rows[i : i + 1] for i in rows[:n_single]]
        return singles + [rows[i : i + size] for i in rows[n_single::size]]

    def _is_whole(self, call: Call) -> bool:
        return len(call.rows) == self.n_rows

    def _positions(self, rows: range) -> np.ndarray:
        return self.wanted[rows.start : rows.stop]

    def send(self, call: Call) -> Reply:
        """Make the call, and read what comes back."""
        member, block, positions = self.member, self.block, self._positions(call.rows)
        whole, batched = self._is_whole(call), member.batch_size is not None
        rows = block.rows if whole else self.numbers[positions]
        counts = block.sample_counts if whole and not batched else [len(positions)]
        try:
            X = block.whole() if whole else block.take(positions)
            start = perf_counter()
            reading = member, self._call(call, X), counts, rows, self.allow_absent
            if self.may_fail:
                table, unusable = read_usable_answers(*reading)
            else:
                table, unusable = read_answers(*reading), None
        except Exception as error:
            if batched and block.may_hold_inputs:
                error.add_note(
                    "batch_size takes each item of X as a sample. If the items are "
                    "several inputs, pass them in a dict."
                )
            if not self.may_fail or isinstance(error, MissingColumnsError):
                raise
            first_row = int(self.numbers[positions[0]])
            return Reply(self, call, None, Failure(len(positions), first_row, error))
        return Reply(self, call, table, unusable, perf_counter() - start)

    def _call(self, call: Call, X: Any) -> Any:
        if call.number > len(self.made):
            return self.member.call(X)
        if isinstance(self.made[0], Exception):
            raise self.made[0]
        return self.made[0]

    def receive(self, reply: Reply) -> None:
        _, call, table, failure, seconds = reply
        name, log = self.member.name, self.log
        self.schedule.end(call, succeeded=table is not None)
        # The rows of a larger call that failed are sent again.
        if failure and (table is not None or len(call.rows) == 1):
            log.add_failure(name, failure)
        if table is None:
            assert failure is not None
            self.first_error = failure.cause if call.number == 1 else self.first_error
            return
        if self._is_whole(call):
            self.table = table
        else:
            if self.table is None:
                self.table = np.full((self.n_rows, table.shape[1]), np.nan)
            self.table[self._positions(call.rows)] = table
        log.add_answers([name], len(table) - (failure.n_rows if failure else 0))
        if log.timed:
            log.times[name].append((len(table), seconds))

    def finish(self, n_samples: int) -> np.ndarray:
        """Complete the log, and return the table, with NaN where the member failed."""
        name, failures = self.member.name, self.log.failures
        if n_given_up := sum(map(len, self.schedule.given_up)):
            n_rows = failures[name].n_rows + n_given_up
            failures[name] = failures[name]._replace(n_rows=n_rows, was_down=True)
            self.schedule.given_up.clear()  # They are counted once.
        if self.table is not None:
            return self.table
        # No call came back. The first error is free of any that cutting X has caused.
        assert self.first_error is not None
        failures[name] = failures[name]._replace(
            n_rows=n_samples, first_row=int(self.numbers[0]), cause=self.first_error
        )
        return np.full((n_samples, len(self.member.labels)), np.nan)
