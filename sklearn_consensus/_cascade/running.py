"""Carry out a plan on one block of rows, calling members stage by stage."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._combiners.base import early_exit_of
from .._combiners.early_exit import OPEN, Exit
from .._ensemble.parts import Predictor
from .._members.rows import holds_inputs, known_row_count, try_take_rows
from .._outputs.arrays import OutputArrays, join_members
from .._outputs.outputs import as_outputs
from .agreement import AgreementExit, AgreementModel, first_stops, score_steps

# (members, rows or None for all) -> their outputs
Fetch = Callable[[np.ndarray, np.ndarray | None], OutputArrays]


class Plan(NamedTuple):
    order: np.ndarray  # positions among the members that the combiner uses
    ends: list[int]  # after how many of them a sample may stop
    thresholds: np.ndarray  # for each step; all infinite in an exact plan
    model: AgreementModel | None = None  # None in an exact plan


class Stages(NamedTuple):
    """What came of calling the members in stages, all but the last."""

    winner: np.ndarray  # OPEN for a sample that needs the combiner
    depth: np.ndarray  # how many members of the order each sample needs
    fetched: list[tuple[np.ndarray, OutputArrays]]  # each stage's rows and outputs


def run_stages(
    fetch: Fetch, order: np.ndarray, ends: Sequence[int], exit: Exit
) -> Stages:
    """Try the exit after each number of members in ``ends``, and leave the others."""
    outputs = fetch(order[: ends[0]], None)
    rows = np.arange(len(outputs))
    winner, depth = np.full(len(rows), OPEN), np.full(len(rows), len(order))
    fetched, tally = [], None
    for start, end in zip([0, *ends], ends, strict=False):
        if start:
            outputs = fetch(order[start:end], rows)
        fetched.append((rows, outputs))
        tally = exit.add(tally, outputs, order[start:end])
        found = exit.winners(tally, order[:end])
        left = (found == OPEN).nonzero()[0]
        if len(left) < len(rows):
            winner[rows] = found
            depth[rows[found != OPEN]] = end
            rows, tally = rows[left], exit.keep(tally, left)
        if not len(rows):
            break
    return Stages(winner, depth, fetched)


class BlockRunner:
    """Answers one block of X."""

    def __init__(self, predictor: Predictor, X: Any, first_row: int = 0) -> None:
        self.members, self.combiner, self.caller = predictor
        self.X, self.first_row, self.n_rows = X, first_row, 0

    def fetch(
        self, positions: np.ndarray | None, rows: np.ndarray | None
    ) -> OutputArrays:
        """Call some members, or all. The first call is for all rows, and counts them."""
        if rows is None or len(rows) == self.n_rows:
            outputs = self._call(positions, self.X, None)
            self.n_rows = len(outputs)
            return outputs
        several = self.members.several_inputs or holds_inputs(self.X, self.n_rows)
        if (part := try_take_rows(self.X, rows, self.n_rows, several)) is None:
            return self._call(positions, self.X, None).take(rows)
        return self._call(positions, part, rows)

    def _call(
        self, positions: np.ndarray | None, part: Any, rows: np.ndarray | None
    ) -> OutputArrays:
        members = self.members if positions is None else self.members.take(positions)
        numbers = slice(self.first_row, None) if rows is None else self.first_row + rows
        return self.caller.call(members, part, numbers)

    def _combine(self, outputs: OutputArrays) -> np.ndarray:
        return self.combiner.predict(as_outputs(outputs))

    def predict_in_stages(self, plan: Plan) -> np.ndarray:
        stages = self._run_stages(plan)
        labels = self.combiner.classes_[stages.winner]
        if len(rows := (stages.winner == OPEN).nonzero()[0]):
            labels[rows] = self._combine(self._finish(plan, stages, rows))
        return labels

    def predict_at_once(self, plan: Plan) -> np.ndarray:
        """Give the labels of the stages, where stages would cost more than they save."""
        outputs = self.fetch(None, None)
        if plan.model is None:
            return self._combine(outputs)
        steps = score_steps(plan.model, outputs.take(members=plan.order[:-1]))
        winner, _ = first_stops(*steps, plan.thresholds)
        labels, rows = self.combiner.classes_[winner], (winner == OPEN).nonzero()[0]
        if 2 * len(rows) > len(winner):
            # Answering the settled samples too is quicker than cutting them out.
            labels[rows] = self._combine(outputs)[rows]
        elif len(rows):
            labels[rows] = self._combine(outputs.take(rows))
        return labels

    def count_calls(self, plan: Plan) -> np.ndarray:
        """Return how many members of the order each sample needs, calling no more."""
        n_rows = known_row_count(self.X, self.members.several_inputs)
        if not plan.ends or n_rows == 0:
            n_rows = len(self.fetch(plan.order[:1], None)) if n_rows is None else n_rows
            return np.full(n_rows, len(plan.order))
        stages = self._run_stages(plan)
        if self.caller.every_call_failed:
            # That is fatal only if the rest raise too.
            self._finish(plan, stages, (stages.winner == OPEN).nonzero()[0])
        return stages.depth

    def _run_stages(self, plan: Plan) -> Stages:
        if plan.model is not None:
            exit: Exit | None = AgreementExit(plan.model, plan.order, plan.thresholds)
        else:
            exit = early_exit_of(self.combiner)
        assert exit is not None  # Otherwise the plan has no stages.
        return run_stages(self.fetch, plan.order, plan.ends, exit)

    def _finish(self, plan: Plan, stages: Stages, rows: np.ndarray) -> OutputArrays:
        """Call the last stage, and return all members' outputs on the open ``rows``."""
        parts = [
            outputs if len(own) == len(rows) else outputs.take(own.searchsorted(rows))
            for own, outputs in stages.fetched
        ]
        n_called = sum(part.shape[1] for part in parts)
        parts.append(self.fetch(plan.order[n_called:], rows))
        return join_members(parts).take(members=plan.order.argsort())
