"""What each member costs: as the user says, or as the calls of ``fit`` show."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from .._ensemble.backups import fetch_from
from .._ensemble.parts import Predictor
from .._members.calling.caller import BlockOfX, Caller
from .._members.calling.fitted import FittedMembers
from .._members.estimator_list import is_dropped
from .._members.rows import known_row_count, try_take_rows
from .._outputs.arrays import ALL, OutputArrays
from .._validation.arrays import as_numbers
from .._validation.labels import preview
from .._validation.matching import order_by_member
from .._validation.options import check_option
from .running import BlockRunner, Plan

_SAMPLE_ROWS = 2000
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


def _spaced_rows(n_rows: int, size: int) -> np.ndarray:
    return np.arange(size) * n_rows // max(size, 1)


def call_on_sample(predictor: Predictor, X: Any) -> OutputArrays:
    """Return the outputs on evenly spaced rows of X, or on all if it cannot be cut."""
    members, caller = predictor.members, predictor.caller
    n_rows = known_row_count(X, members.several_inputs) or 0
    if n_rows <= _SAMPLE_ROWS:
        return caller.call_in_blocks(members, X)
    return caller.call_on_rows(members, X, _spaced_rows(n_rows, _SAMPLE_ROWS))


class _Rehearsal(BlockOfX):
    """Cuts X as a prediction does, but reads saved outputs in place of any call."""

    def __init__(self, caller: Caller, X: Any, saved: OutputArrays) -> None:
        super().__init__(caller, X)
        self.read = fetch_from(saved)

    def _call(
        self, members: FittedMembers, part: Any, rows: np.ndarray | None
    ) -> OutputArrays:
        return self.read(members, ALL if rows is None else rows)


def _least_time(function: Callable[[], Any]) -> float:
    """The least of a few calls leaves out warming up, and other work on the machine."""
    times = []
    for _ in range(_REPEATS):
        start = perf_counter()
        function()
        times.append(perf_counter() - start)
    return min(times)


def fewest_rows(
    predictor: Predictor, plan: Plan, cost: float, X: Any, outputs: OutputArrays
) -> float:
    """Return the size of call from which a plan of mean ``cost`` is worth its stages."""
    members = predictor.members
    times = predictor.caller.times(members)
    whole, overhead = times.a_row.sum(), _SECONDS_A_STAGE * len(plan.ends)
    saved, several = whole - cost, members.several_inputs
    n_rows = known_row_count(X, several) or 0
    size = min(n_rows, len(outputs), _SAMPLE_ROWS)
    quick = times.a_row.mean() < _QUICK_A_ROW + _QUICK_A_CLASS * len(members.classes)
    if size and plan.ends and quick:
        # Only the time counts, so the rows of X need not be those of the outputs.
        part = try_take_rows(X, _spaced_rows(n_rows, size), n_rows, several)
        sample = outputs.take(_spaced_rows(len(outputs), size))
        block = _Rehearsal(predictor.caller, part, sample)
        runner = BlockRunner(predictor._replace(backups=()), block)
        staged = _least_time(partial(runner.predict_in_stages, plan))
        at_once = _least_time(partial(runner.predict_at_once, plan))
        saved += (at_once - staged + overhead) / size
    gain = saved + _SPARE * whole
    return max((overhead - _SPARE * times.a_call) / gain, 1) if gain > 0 else math.inf
