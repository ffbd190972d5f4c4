"""Fitted members and a fitted combiner, and the prediction that they make together."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._base.binding import bind_to_ensemble
from .._base.nesting import unfreeze
from .._combiners.adapter import adapt_combiner, input_form, wanted_outputs
from .._combiners.base import BaseCombiner, knows_shares
from .._combiners.unanswered import UnansweredError
from .._core.blocks import JoinedBlocks
from .._core.warn import OneWarningPerCall
from .._members.calling.caller import BlockOfX, Caller
from .._members.calling.fitted import FittedMembers
from .._outputs.arrays import OutputArrays
from .._outputs.outputs import as_outputs
from .._validation.tables import pandas_index
from .backups import Ask, Backup, Fetch, ask_with_backups


class _NoClassShares(Exception):
    """A block has a sample without an answer, and nothing to give it."""


class Predictor(NamedTuple):
    """All that one prediction takes."""

    members: FittedMembers  # those that the combiner reads, in its order
    combiner: BaseCombiner
    caller: Caller
    backups: Sequence[Backup] = ()

    def combine(self, ask: Ask, X: Any) -> Any:
        """Call the members on X, and return ``ask(combiner, their outputs)``."""

        def answer(part: Any, rows: slice) -> Any:
            block = BlockOfX(self.caller, part, rows.start)
            return self.answer(ask, block.fetch(self.members, None), block.fetch)

        return self.in_blocks(answer, X)

    def answer(self, ask: Ask, outputs: OutputArrays, fetch: Fetch) -> Any:
        """Ask about one block's outputs, inside `in_blocks`."""
        if not knows_shares(self.combiner) and outputs.find_unanswered() is not None:
            raise _NoClassShares
        return ask_with_backups(ask, self.combiner, outputs, self.backups, fetch)

    def in_blocks(self, answer: Callable[[Any, slice], Any], X: Any) -> Any:
        """Join what ``answer`` makes of each block of X and its rows."""
        blocks = self.members.plan_blocks(X)
        results, has_gaps = JoinedBlocks(blocks[-1].stop), False
        if self.members.may_be_absent and not knows_shares(self.combiner):
            self.caller.remember_answers()  # for the error
        with OneWarningPerCall() as call, self.caller:
            for rows, part in self.caller.iter_blocks(self.members, X, blocks):
                try:
                    results.add(rows, answer(part, rows))
                except _NoClassShares:
                    has_gaps = True
            if has_gaps:
                outputs = replace(self.caller.recall(self.members), ids=pandas_index(X))
                unanswered = outputs.find_unanswered()
                assert unanswered is not None
                raise UnansweredError(as_outputs(outputs), unanswered)
            call.n_samples = len(results)
        return results.joined


@dataclass
class FittedParts:
    """What ``fit`` has made."""

    members: FittedMembers  # all of them, set to give what the combiner reads
    combiner: Any  # what the user gave, fitted
    used: np.ndarray  # the positions of the members that it reads, in its order
    combiner_input: str  # as from `input_form`
    backups: Sequence[Backup] = ()

    def __post_init__(self) -> None:
        self.used_members = self.members.take(self.used)
        # The same object if it is one of ours, a renamed copy if it is frozen, and else
        # an adapter.
        self.adapted_combiner = adapt_combiner(
            self.combiner, self.combiner_input, self.used_members.empty_outputs()
        )
        bind_to_ensemble(self.combiner)

    @classmethod
    def join(cls, members: FittedMembers, combiner: Any, used: np.ndarray) -> Self:
        members = members.asking_for(wanted_outputs(combiner))
        if isinstance(combiner, FrozenEstimator):  # Its owner may fit it again later.
            combiner = FrozenEstimator(copy.copy(unfreeze(combiner)))
        return cls(members, combiner, used, input_form(combiner))

    def predictor(self, caller: Caller) -> Predictor:
        return Predictor(self.used_members, self.adapted_combiner, caller, self.backups)

    @property
    def weights(self) -> np.ndarray:
        combiner = self.adapted_combiner
        # A frozen one may know more members, or know them in another order.
        weights = np.zeros(len(self.members))
        weights[self.used] = combiner.weights_[combiner.used_positions()]
        return weights

    def without_unused(self) -> "FittedParts":
        if self.backups:
            return self
        members, used = (
            self.members.take(np.sort(self.used)),
            self.used.argsort().argsort(),
        )
        return FittedParts(members, self.combiner, used, self.combiner_input)

    def to_dict(self) -> dict[str, Any]:
        """Return public classes and plain data, for a pickle."""
        return {
            "members": self.members.to_dict(),
            "combiner": self.combiner,
            "used": self.used,
            "combiner_input": self.combiner_input,
            "backups": [(backup.model, backup.members.names) for backup in self.backups],
        }

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        members = FittedMembers.from_dict(state["members"])
        backups = [
            Backup(combiner, members.take(map(members.names.index, names)))
            for combiner, names in state["backups"]
        ]
        state = state | {"members": members, "backups": backups}
        return cls(**state)
