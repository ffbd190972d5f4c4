"""Call several members together, for the rows that they have not answered yet."""

from collections import deque
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._core.blocks import count_threads
from ..._core.threads import Task, run_tasks
from ..progress import CallProgress
from .call_log import CallLog
from .predictions import RowNumbers, as_table
from .request import Block, Reply, Request

if TYPE_CHECKING:
    from .fitted import FittedMembers


def ask_members(
    members: "FittedMembers",
    X: Any,
    rows: RowNumbers,
    log: CallLog,
    skipped: np.ndarray | None,
    results_so_far: list[Any],
) -> list[np.ndarray]:
    """Return each member's table for one block, with NaN where it failed.

    ``skipped`` has for each member the rows that are to be NaN, and not to be sent.
    ``results_so_far`` has the result or the error of the first members' calls on the
    whole block, if those have been made already.
    """
    n_threads = 1 if members.n_jobs is None else count_threads(members.n_jobs)
    block, requests = Block(X, rows, members.several_inputs, shared=n_threads > 1), []
    for m, member in enumerate(members):
        key = member.name, member.method
        known = None if log.saved is None else log.saved.find(key, rows, block.n_rows)
        if known is None and skipped is not None and skipped.shape[1] == block.n_rows:
            known = np.full((skipped.shape[1], len(member.labels)), np.nan), skipped[m]
        requests.append(
            Request(
                member,
                block,
                known,
                results_so_far[m : m + 1],
                allow_absent=members.allow_absent,
                may_fail=members.on_error == "absent",
                timed=log.timed,
            )
        )
    _make_calls(requests, n_threads, members.title, log)

    # Where X does not say how many samples it holds, the first answer does.
    counts = (len(own.table) for own in requests if own.table is not None)
    n_samples, tables = next(counts, block.n_rows or 0), []
    for member, request in zip(members, requests, strict=True):
        table = request.finish(n_samples)
        table = as_table(table, "proba", member.labels, {n_samples}, member.name, rows)
        tables.append(table)
        log.merge(request.log)
        if log.saved is not None:
            log.saved.add((member.name, member.method), rows, table)
    return tables


def _make_calls(
    requests: list[Request], n_threads: int, title: str | None, log: CallLog
) -> None:
    """The members take turns, so that each service gets a share of the threads."""
    turns = deque(requests)

    def next_task() -> Task | None:
        for _ in range(len(turns)):
            request = turns.popleft()
            call = request.schedule.start()
            if request.schedule.n_left:
                turns.append(request)
            elif request.schedule.given_up and log.for_fit:
                _refuse_outage(request, log)
            if call is not None:
                return partial(request.send, call)
        return None

    def count_calls_left() -> int:
        return sum(request.schedule.n_left for request in turns)

    def finish(reply: Reply) -> None:
        reply.request.receive(reply)
        progress.advance()

    if count_calls_left() == 1 and not requests[0].may_fail:
        n_threads = 1
    with CallProgress(title, count_calls_left) as progress:
        run_tasks(next_task, finish, n_threads)


def _refuse_outage(request: Request, log: CallLog) -> None:
    """Judge a member that has gone down by this block and all the earlier calls."""
    request.finish(request.n_rows)
    so_far = CallLog()
    so_far.merge(request.log)
    so_far.merge(log)
    so_far.refuse_outage()
