"""Which rows to send a member next, so that a failure costs only the rows at fault."""

from collections import deque
from typing import NamedTuple

import numpy as np

# After this many failed calls in a row, single rows from all over the block are tried.
_FAILURES_BEFORE_PROBING = 20
# If as many of those fail too, the member is down.
FAILURES_OF_AN_OUTAGE = 2 * _FAILURES_BEFORE_PROBING


class Call(NamedTuple):
    number: int  # from 1, in the order of starting
    rows: range


class CallSchedule:
    """The calls to one member for one block of rows.

    It sends the batches, then the halves of those that failed, then the halves of those,
    down to single rows. Calls may overlap, yet which ones are made does not depend on
    the order in which they end: a call starts only once a recent one has succeeded, and
    each round is planned when the round before it is over.
    """

    def __init__(self, batches: list[range], may_fail: bool) -> None:
        self.may_fail = may_fail
        self.waiting = deque(batches)
        self.probes: deque[range] = deque()
        self.halves: list[range] = []
        self.n_started = self.n_running = self.last_success = 0
        self.given_up: list[range] = []

    @property
    def n_left(self) -> int:
        """The calls that are running or planned."""
        return self.n_running + len(self.waiting) + len(self.probes) + len(self.halves)

    @property
    def _n_since_success(self) -> int:
        return self.n_started - self.last_success

    @property
    def _in_doubt(self) -> bool:
        return self.may_fail and self._n_since_success >= _FAILURES_BEFORE_PROBING

    def start(self) -> Call | None:
        """Return the next call, or None if there is none until another has ended."""
        if not self._next_queue() and not self.n_running:
            self._plan_round()
        if not (queue := self._next_queue()):
            return None
        self.n_started += 1
        self.n_running += 1
        return Call(self.n_started, queue.popleft())

    def end(self, call: Call, succeeded: bool) -> None:
        self.n_running -= 1
        if succeeded:
            self.last_success = max(self.last_success, call.number)
        elif middle := len(call.rows) // 2:
            self.halves += [call.rows[:middle], call.rows[middle:]]

    def _next_queue(self) -> deque[range] | None:
        return self.probes or (None if self._in_doubt else self.waiting)

    def _plan_round(self) -> None:
        self.waiting.extend(sorted(self.halves, key=lambda rows: rows.start))
        self.halves = []
        if self._n_since_success >= FAILURES_OF_AN_OUTAGE:
            self.given_up += self.waiting
            self.waiting.clear()
        elif self._in_doubt and self.waiting:
            self._plan_probes()

    def _plan_probes(self) -> None:
        """Take single rows out of the waiting calls: the first, the last, and a sample.

        Evenly spaced ones could all fall on bad rows that recur at a fixed distance.
        """
        waiting = sorted(self.waiting, key=lambda rows: rows.start)
        starts = np.cumsum([0, *map(len, waiting)])
        n_rows, random = starts[-1], np.random.default_rng(self.n_started)
        n_inner = max(n_rows - 2, 0)
        inner = random.choice(n_inner, min(n_inner, _FAILURES_BEFORE_PROBING - 2), False)
        # From the last to the first, so that a cut leaves earlier positions as they are.
        for position in np.unique([0, *(inner + 1), n_rows - 1])[::-1]:
            i = starts.searchsorted(position, "right") - 1
            rows, at = waiting[i], position - starts[i]
            self.probes.append(rows[at : at + 1])
            waiting[i : i + 1] = rows[:at], rows[at + 1 :]
        self.waiting = deque(filter(None, waiting))
