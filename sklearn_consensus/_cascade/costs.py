"""What each member costs: as the user says, or as a clock does."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from .._combiners.base import BaseCombiner
from .._members.estimator_list import is_dropped
from .._members.fitted import Failures, FittedMembers
from .._members.rows import known_row_count, try_take_rows
from .._outputs.outputs import MemberOutputs, join_members, join_rows
from .._validation.arrays import as_numbers
from .._validation.labels import preview
from .._validation.matching import order_by_member
from .._validation.options import check_option
from .running import BlockRunner, Plan

_SAMPLE_ROWS = 2000
# A member that took longer than this is not called again just to be timed.
_QUICK = 0.1
# Beside members that take under this for a row, and this for each class, cutting X and
# keeping the tally count too.
_QUICK_A_ROW, _QUICK_A_CLASS = 3e-6, 3e-7
_REPEATS = 3
# Where nothing was timed, calls of this many rows go stage by stage.
MANY_ROWS = 512
# A stage's own work, however few the rows.
_SECONDS_A_STAGE = 1.5e-4
# How much stages may add to the time of a call, in the hope of skipping members.
_SPARE = 0.05


def read_costs(costs: Any, entries: Mapping[str, Any]) -> np.ndarray | None:
    """Return the cost of each member that is not dropped, or None for "measure"."""
    if isinstance(costs, str):
        check_option(costs, "member_costs, if not numbers,", ["measure"])
        return None
    kept = [name for name, member in entries.items() if not is_dropped(member)]
    costs = order_by_member(costs, list(entries), kept, "member_costs") or costs
    checked = np.array(as_numbers(costs, "member_costs"), np.float64)
    if checked.shape == (len(entries),):
        checked = checked[np.isin(list(entries), kept)]
    if checked.shape != (len(kept),) or not (np.isfinite(checked) & (checked >= 0)).all():
        raise ValueError(
            "member_costs must be 'measure', or a finite number of at least 0 for each "
            f"of {preview(kept)}; got {costs!r}."
        )
    return checked


def sample_rows(members: FittedMembers, X: Any, size: int = _SAMPLE_ROWS) -> Any:
    """Return evenly spaced rows of X, or all if it cannot be cut."""
    n_rows = known_row_count(X, members.several_inputs) or 0
    if n_rows <= size:
        return X
    rows = np.arange(size) * n_rows // size
    sample = try_take_rows(X, rows, n_rows, members.several_inputs)
    return X if sample is None else sample


def call_and_time(
    members: FittedMembers, X: Any, quiet: bool = False
) -> tuple[MemberOutputs, np.ndarray]:
    """Return the members' outputs on X, and the seconds that each of them took."""
    seconds, blocks = np.zeros(len(members)), []
    for rows, part in members.cut(X, members.plan_blocks(X)):
        failures, outputs = Failures(), []
        for m in range(len(members)):
            start = perf_counter()
            outputs.append(members.take([m]).call(part, rows, failures))
            seconds[m] += perf_counter() - start
        if not quiet:
            failures.report()
        blocks.append(join_members(outputs))
    return join_rows(blocks), seconds


class Times(NamedTuple):
    a_row: np.ndarray  # each member's seconds for one sample among many
    a_call: float  # all members' seconds for a single row


def measure(members: FittedMembers, X: Any, first: np.ndarray, n_rows: int) -> Times:
    """Improve on the seconds of a ``first`` call on the ``n_rows`` of X."""
    seconds, a_call, one_row = first.copy(), 0.0, sample_rows(members, X, 1)
    for m in range(len(seconds)):
        if seconds[m] > _QUICK:
            a_call += _QUICK
            continue
        call = partial(members.take([m]).call, failures=Failures())
        seconds[m] = min(seconds[m], _least_time(partial(call, X)))
        a_call += _least_time(partial(call, one_row))
    return Times(seconds / max(n_rows, 1), a_call)


def _least_time(function: Callable[[], Any]) -> float:
    """The least of a few calls leaves out warming up, and other work on the machine."""
    times = []
    for _ in range(_REPEATS):
        start = perf_counter()
        function()
        times.append(perf_counter() - start)
    return min(times)


def fewest_rows(
    members: FittedMembers,
    combiner: BaseCombiner,
    plan: Plan,
    cost: float,
    X: Any,
    times: Times,
) -> float:
    """Return the size of call from which a plan of mean ``cost`` is worth its stages."""
    whole, own_work = times.a_row.sum(), _SECONDS_A_STAGE * len(plan.ends)
    saved, X = whole - cost, sample_rows(members, X)
    n_rows = known_row_count(X, members.several_inputs)
    quick = times.a_row.mean() < _QUICK_A_ROW + _QUICK_A_CLASS * len(members.classes)
    if n_rows and plan.ends and quick:
        runner = BlockRunner(members, combiner, X)
        staged = _least_time(partial(runner.predict_in_stages, plan))
        at_once = _least_time(partial(runner.predict_at_once, plan))
        saved = (at_once - staged + own_work) / n_rows
    gain = saved + _SPARE * whole
    return max((own_work - _SPARE * times.a_call) / gain, 1) if gain > 0 else math.inf
