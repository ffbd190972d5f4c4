"""Carry out a plan on one block of rows, calling members stage by stage."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._combiners.base import early_exit_of
from .._combiners.early_exit import OPEN, Exit
from .._ensemble.parts import Predictor
from .._members.calling.caller import BlockOfX
from .._members.rows import known_row_count
from .._outputs.arrays import OutputArrays, join_members
from .agreement import AgreementExit, AgreementModel, first_stops, score_steps

# (members, rows or None for all) -> their outputs
FetchByPosition = Callable[[np.ndarray, np.ndarray | None], OutputArrays]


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
    fetch: FetchByPosition, order: np.ndarray, ends: Sequence[int], exit: Exit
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

    def __init__(self, predictor: Predictor, block: BlockOfX) -> None:
        self.predictor, self.block = predictor, block
        self.members, self.combiner = predictor.members, predictor.combiner

    def fetch(
        self, positions: np.ndarray | None, rows: np.ndarray | None
    ) -> OutputArrays:
        """Call some members, or all."""
        members = self.members if positions is None else self.members.take(positions)
        return self.block.fetch(members, rows)

    def _combine(self, outputs: OutputArrays, rows: np.ndarray | None = None) -> Any:
        """Return the labels for outputs on these rows of the block, or on all."""
        return self.predictor.answer(
            lambda combiner, outputs: combiner.predict(outputs),
            outputs,
            lambda backups, gaps: self.block.fetch(
                backups, gaps if rows is None else rows[gaps]
            ),
        )

    def predict_in_stages(self, plan: Plan) -> np.ndarray:
        stages = self._run_stages(plan)
        labels = self.combiner.classes_[stages.winner]
        if len(rows := (stages.winner == OPEN).nonzero()[0]):
            labels[rows] = self._combine(self._finish(plan, stages, rows), rows)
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
            labels[rows] = self._combine(outputs.take(rows), rows)
        return labels

    def count_calls(self, plan: Plan) -> np.ndarray:
        """Return how many members each sample needs: of the order, and then backups."""
        n_rows = known_row_count(self.block.X, self.members.several_inputs)
        backups = self.predictor.backups
        if plan.ends and n_rows != 0:
            stages = self._run_stages(plan)
            depth, rows = stages.depth, (stages.winner == OPEN).nonzero()[0]
            # If every call has failed, that is fatal only if the rest raise too.
            if not (len(rows) and (backups or self.block.caller.every_call_failed)):
                return depth
            outputs = self._finish(plan, stages, rows)
        elif backups or n_rows is None:
            outputs = self.fetch(None if backups else plan.order[:1], None)
            depth, rows = np.full(len(outputs), len(plan.order)), np.arange(len(outputs))
        else:
            return np.full(n_rows, len(plan.order))
        for backup in backups:
            if (unanswered := outputs.find_unanswered()) is None:
                break
            rows = rows[unanswered]
            depth[rows] += len(backup.members)
            outputs = self.block.fetch(backup.members, rows)
        return depth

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
            outputs if len(had) == len(rows) else outputs.take(had.searchsorted(rows))
            for had, outputs in stages.fetched
        ]
        n_called = sum(part.shape[1] for part in parts)
        parts.append(self.fetch(plan.order[n_called:], rows))
        return join_members(parts).take(members=plan.order.argsort())
