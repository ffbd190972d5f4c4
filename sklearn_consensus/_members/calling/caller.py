"""The one way to call fitted members."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from ..._core.threads import Task, count_threads, run_tasks, stop_if_abandoned
from ..._outputs.arrays import OutputArrays, join_rows
from ..._validation.labels import ABSENT
from ..libraries import scores_pairs
from ..progress import CallProgress, show_block
from ..rows import (
    count_rows,
    holds_inputs,
    known_row_count,
    sliceable,
    take_rows,
    try_take_rows,
)
from .failures import FailureReport
from .fitted import FittedMember, FittedMembers
from .outages import refuse_outage
from .predictions import ALL_ROWS, RowNumbers
from .request import Reply, Request, RowsOfX
from .saved_answers import SavedAnswers
from .stack import TableStack
from .stopwatch import Stopwatch, Times
from .unusable import read_table


@dataclass
class Caller:
    """Makes the calls of one ``fit`` or one prediction, all on rows of the same X.

    As a context manager, it reports the members that failed at the end.
    """

    n_jobs: int | None = None  # the most calls in flight
    title: str | None = None  # of the progress bar, if there is to be one
    in_fit: bool = False  # If so, an outage is refused before other members are paid.
    _failures: FailureReport = field(default_factory=FailureReport)
    _saved: SavedAnswers | None = None
    _stopwatch: Stopwatch | None = None

    # Calling.

    def call(self, members: FittedMembers, X: Any, rows: RowNumbers) -> OutputArrays:
        """Return the members' outputs on one block, which is ``rows`` of the user's X."""
        if count_rows(X, members.several_inputs) == 0:
            return members.empty_outputs()
        if members.wanted == "votes":
            return self._collect(members.as_voters(), X, rows).as_votes()
        outputs = self._collect(members, X, rows)
        if members.wanted != "probas":
            outputs.votes = self._ask_for_votes(members, outputs, X, rows)
        if members.wanted == "all":
            outputs.decision_values = self._ask_for_decision_values(
                members, outputs, X, rows
            )
        return outputs

    def call_in_blocks(
        self, members: FittedMembers, X: Any, rows: np.ndarray | None = None
    ) -> OutputArrays:
        """As `call`, for any number of rows."""
        outputs = [
            self.call(members, part, block if rows is None else rows[block.start :])
            for block, part in self.iter_blocks(members, X, members.plan_blocks(X))
        ]
        return members.describe(join_rows(outputs))

    def call_on_rows(
        self, members: FittedMembers, X: Any, rows: np.ndarray
    ) -> OutputArrays:
        """Return the outputs on some sorted rows, sending no others if X can be cut."""
        n_rows = known_row_count(X, members.several_inputs) or 0
        if len(rows) < n_rows:
            part = try_take_rows(X, rows, n_rows, members.several_inputs)
            if part is not None:
                return self.call_in_blocks(members, part, rows)
        outputs = self.call_in_blocks(members, X)
        return outputs if len(rows) == len(outputs) else outputs.take(rows)

    def iter_blocks(
        self, members: FittedMembers, X: Any, blocks: list[slice]
    ) -> Iterator[tuple[slice, Any]]:
        """Yield each block and its part of X. A single block is X untouched."""
        if len(blocks) == 1:
            yield ALL_ROWS, X
            return
        X = sliceable(X)
        for done, rows in enumerate(blocks, 1):
            yield rows, take_rows(X, rows, members.several_inputs)
            if self.title is not None:
                show_block(self.title, done, len(blocks))

    def _ask_for_votes(
        self, members: FittedMembers, outputs: OutputArrays, X: Any, rows: RowNumbers
    ) -> np.ndarray:
        """Return each member's ``predict``, where it answered."""
        votes = outputs.votes_by_member()
        absent = votes == ABSENT
        asked = [
            m
            for m, member in enumerate(members)
            if member.has_separate_vote() and not absent[m].all()
        ]
        if asked:
            # Rows on which a member has failed would have to be narrowed down again.
            failed = members.on_error == "absent" and absent[asked].any()
            voters, skipped = members.take(asked).as_voters(), absent[asked]
            answers = self._collect(voters, X, rows, skipped if failed else None)
            votes[asked] = np.where(skipped, ABSENT, answers.votes_by_member())
        return votes

    def _ask_for_decision_values(
        self, members: FittedMembers, outputs: OutputArrays, X: Any, rows: RowNumbers
    ) -> np.ndarray | None:
        """Return the ``decision_function`` of members that gave probabilities.

        Nothing depends on it but a scorer, which then takes the probabilities. So it is
        just NaN where it fails, as bagging's does if a bag lacks a class. A failed call
        is not narrowed down, since on a single row bagging then returns nonsense.
        """
        absent, values = outputs.votes_by_member() == ABSENT, None
        for m, member in enumerate(members):
            if not _has_decision_values(member) or absent[m].all():
                continue
            if values is None:
                values = np.full(outputs.shape_by_member, np.nan)
            scoring = replace(member, method="decision_function", kind="score")
            alone = FittedMembers(
                [scoring],
                members.classes,
                allow_absent=True,
                several_inputs=members.several_inputs,
            )
            skipped = absent[[m]] if absent[m].any() else None
            with suppress(Exception):
                answers = Caller(_saved=self._saved)._collect(alone, X, rows, skipped)
                values[m] = answers.scores_by_member()[0]
        return values

    def _collect(
        self,
        members: FittedMembers,
        X: Any,
        rows: RowNumbers,
        skipped: np.ndarray | None = None,
    ) -> OutputArrays:
        """Return the outputs on one block, with NaN where a member failed.

        ``skipped`` has for each member the rows that are to be NaN, and not to be sent.
        """
        n_threads = 1 if self.n_jobs is None else count_threads(self.n_jobs)
        block = RowsOfX(X, rows, members.several_inputs, shared=n_threads > 1)
        saved, stack, requests = self._saved, TableStack(members, rows), []
        if n_threads == 1 and skipped is None and self._has_nothing_to_schedule(members):
            for m, member in enumerate(members):
                stop_if_abandoned()
                stack.put(
                    m, read_table(member, member.call(X), block.sample_counts, rows)
                )
            return stack.finish()

        for m, member in enumerate(members):
            known = None if saved is None else saved.find(member, rows, block.n_rows)
            if known is None and skipped is not None and skipped.shape[1] == block.n_rows:
                gaps = np.full((skipped.shape[1], len(member.labels)), np.nan)
                known = gaps, skipped[m]
            requests.append(Request(members, m, block, known, self._stopwatch))

        def deliver(request: Request) -> None:
            table = request.hand_over(stack.n_samples or block.n_rows or 0)
            stack.put(request.position, table)
            if saved is not None:
                saved.add(request.member, rows, table)

        self._make_calls(requests, n_threads, deliver)
        # These made no call, or gave up. Those with a table say how many samples X has.
        left = [request for request in requests if not request.is_handed_over]
        for request in sorted(left, key=lambda request: request.table is None):
            deliver(request)
        if members.on_error != "raise":
            for request in requests:
                self._failures.add(request.member.name, request.outcome(stack.n_samples))
        return stack.finish()

    def _has_nothing_to_schedule(self, members: FittedMembers) -> bool:
        """Whether each member gets one plain call, beside which a `Request` is slow."""
        return (
            members.on_error == "raise"
            and self.title is self._saved is self._stopwatch is None
            and all(member.batch_size is None for member in members)
        )

    def _make_calls(
        self, requests: list[Request], n_threads: int, deliver: Callable[[Request], None]
    ) -> None:
        """The members take turns, so that each service gets a share of the threads."""
        turns = deque(requests)

        def next_task() -> Task | None:
            for _ in range(len(turns)):
                request = turns.popleft()
                call = request.schedule.start()
                if request.schedule.n_left:
                    turns.append(request)
                elif request.schedule.given_up and self.in_fit:
                    name = request.member.name
                    refuse_outage(name, self._failures.so_far(name, request.outcome()))
                if call is not None:
                    return partial(request.send, call)
            return None

        def count_calls_left() -> int:
            return sum(request.schedule.n_left for request in turns)

        def finish(reply: Reply) -> None:
            request = reply.request
            request.receive(reply)
            if not request.schedule.n_left and request.table is not None:
                deliver(request)  # Only one member's table is then held at a time.
            progress.advance()

        if n_threads > 1 and count_calls_left() == 1 and not requests[0].may_fail:
            n_threads = 1
        with CallProgress(self.title, count_calls_left) as progress:
            run_tasks(next_task, finish, n_threads)

    # Paying once, and timing.

    def remember_answers(self) -> None:
        """From now on, ask no member twice for a row."""
        self._saved = self._saved or SavedAnswers()

    def recall(self, members: FittedMembers) -> OutputArrays:
        """Return the remembered answers on all rows, with NaN where there is none."""
        assert self._saved is not None
        read = members.as_voters() if members.wanted == "votes" else members
        stack = TableStack(read, ALL_ROWS)
        for m, member in enumerate(read):
            stack.put(m, self._saved.whole_table(member))
        outputs = stack.finish() if read is members else stack.finish().as_votes()
        return members.describe(outputs)

    def start_timing(self) -> None:
        """From now on, time each call, and send a few rows singly to time those too."""
        self._stopwatch = Stopwatch()

    def times(self, members: FittedMembers) -> Times:
        assert self._stopwatch is not None
        return self._stopwatch.read(members.names)

    def for_rows(self, rows: np.ndarray) -> Self:
        """Return a caller for an X made of these rows, with their remembered answers."""
        assert self._saved is not None
        failures = FailureReport(any_returned=self._failures.any_returned)
        return replace(self, _failures=failures, _saved=self._saved.take(rows))

    def for_worker(self) -> "Caller":
        """Return a caller that can go to another process. `merge` it afterwards."""
        return Caller(_stopwatch=None if self._stopwatch is None else Stopwatch())

    def merge(self, worker: "Caller") -> None:
        self._failures.merge(worker._failures)
        if self._stopwatch is not None and worker._stopwatch is not None:
            self._stopwatch.merge(worker._stopwatch)

    # Failures.

    @property
    def every_call_failed(self) -> bool:
        return self._failures.every_call_failed

    def refuse_outages(self) -> None:
        for name, outcome in self._failures.outcomes.items():
            refuse_outage(name, outcome)

    def report(self) -> None:
        """Warn of the members that failed since the last report."""
        self._failures.report()

    def report_in_fit(self) -> None:
        """Refuse a member that was down, and warn of the others that failed."""
        self.refuse_outages()
        self.report()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: Any, error: BaseException | None, __: Any) -> None:
        # A combiner's error may be due to the gaps, whose cause is then worth knowing.
        if error is None or isinstance(error, Exception):
            self.report()


def _has_decision_values(member: FittedMember) -> bool:
    return (
        member.method == "predict_proba"
        and hasattr(member.model, "decision_function")
        and not scores_pairs(member.model)
    )


class BlockOfX:
    """Calls members on one block of X, or on those of its rows that are still open."""

    def __init__(self, caller: Caller, X: Any, first_row: int = 0) -> None:
        self.caller, self.X, self.first_row, self.n_rows = caller, X, first_row, 0

    def fetch(self, members: FittedMembers, rows: np.ndarray | None) -> OutputArrays:
        """The first call is for all rows, given as None, and counts them."""
        if rows is None or len(rows) == self.n_rows:
            outputs = self._call(members, self.X, None)
            self.n_rows = len(outputs)
            return outputs
        several = members.several_inputs or holds_inputs(self.X, self.n_rows)
        if (part := try_take_rows(self.X, rows, self.n_rows, several)) is None:
            return self._call(members, self.X, None).take(rows)
        return self._call(members, part, rows)

    def _call(
        self, members: FittedMembers, part: Any, rows: np.ndarray | None
    ) -> OutputArrays:
        numbers = slice(self.first_row, None) if rows is None else self.first_row + rows
        return self.caller.call(members, part, numbers)
