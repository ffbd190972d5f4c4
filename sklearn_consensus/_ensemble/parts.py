"""Fitted members and a fitted combiner, and the prediction that they make together."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .._combiners.adapter import adapt_combiner, input_form, wanted_outputs
from .._combiners.base import BaseCombiner
from .._core.blocks import JoinedBlocks
from .._core.warn import OneWarningPerCall
from .._members.calling.caller import Caller
from .._members.calling.fitted import FittedMembers
from .._outputs.outputs import MemberOutputs, as_outputs


class Predictor(NamedTuple):
    """All that one prediction takes."""

    members: FittedMembers  # those that the combiner reads, in its order
    combiner: BaseCombiner
    caller: Caller

    def in_blocks(self, answer: Callable[[Any, slice], Any], X: Any) -> Any:
        """Join what ``answer`` makes of each block of X and its rows."""
        blocks = self.members.plan_blocks(X)
        results = JoinedBlocks(blocks)
        with OneWarningPerCall() as call, self.caller:
            for rows, part in self.caller.iter_blocks(self.members, X, blocks):
                results.add(rows, answer(part, rows))
            call.n_samples = len(results)
        return results.joined

    def combine(self, method: Callable[[MemberOutputs], Any], X: Any) -> Any:
        """Call the members on X, and pass their outputs to a method of the combiner."""

        def answer(part: Any, rows: slice) -> Any:
            return method(as_outputs(self.caller.call(self.members, part, rows)))

        return self.in_blocks(answer, X)


@dataclass
class FittedParts:
    """What ``fit`` has made."""

    members: FittedMembers  # all of them, set to give what the combiner reads
    combiner: Any  # what the user gave, fitted
    used: np.ndarray  # the positions of the members that it reads, in its order
    combiner_input: str  # as from `input_form`

    def __post_init__(self) -> None:
        self.used_members = self.members.take(self.used)
        # The same object if it is one of ours, a renamed copy if it is frozen, and else
        # an adapter.
        self.adapted_combiner = adapt_combiner(
            self.combiner, self.combiner_input, self.used_members.empty_outputs()
        )

    @classmethod
    def join(cls, members: FittedMembers, combiner: Any, used: np.ndarray) -> Self:
        members = members.asking_for(wanted_outputs(combiner))
        return cls(members, combiner, used, input_form(combiner))

    def predictor(self, caller: Caller) -> Predictor:
        return Predictor(self.used_members, self.adapted_combiner, caller)

    @property
    def weights(self) -> np.ndarray:
        combiner = self.adapted_combiner
        # A frozen one may know more members, or know them in another order.
        weights = np.zeros(len(self.members))
        weights[self.used] = combiner.weights_[combiner.used_positions()]
        return weights

    def without_unused(self) -> "FittedParts":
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
        }

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        state = state | {"members": FittedMembers.from_dict(state["members"])}
        return cls(**state)
