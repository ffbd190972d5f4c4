"""Fitted members, and what to ask of them. `Caller` does the asking."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._base.nesting import transform_for_final
from ..._core.blocks import row_blocks
from ..._outputs.arrays import OutputArrays
from ..features import (
    MissingColumnsError,
    refuses_nan,
    select_features,
)
from ..rows import (
    count_rows,
    find_non_finite_row,
)
from .returned_ids import in_order_of

# Members get blocks whose stacked outputs take at most 32 MB. Much smaller ones would
# multiply each member's overhead for a call, which is milliseconds for a forest.
_STACK_SIZE = 2**22
_MAX_BLOCK_ROWS = 2**15

ON_ERROR = ("raise", "absent")


@dataclass(frozen=True, eq=False)
class FittedMember:
    """A fitted model, and how to read it."""

    name: str
    model: Any
    method: str  # the model's attribute to call
    kind: str  # what that returns: "proba", "score" or "label"
    labels: np.ndarray  # the model's name for each of its columns
    columns: np.ndarray  # where they go among the ensemble's classes
    features: list[str] | None = None  # its columns of X, if it was trained elsewhere
    batch_size: int | None = None  # the most rows of one call

    def call(self, X: Any) -> Any:
        """Return what the model makes of its columns of X."""
        missing: list[str] = []
        if self.features is not None:
            X, missing = select_features(self.name, self.features, X)
        try:
            if self.method == "func":
                final, X = transform_for_final(self.model, X)
                return in_order_of(X, final.func(X), self.name)
            return getattr(self.model, self.method)(X)
        except Exception as error:
            # Missing columns are left to the member, since a pipeline may not use them.
            if missing:
                raise MissingColumnsError.of(self.name, missing) from error
            error.add_note(f"Raised by member {self.name!r}.")
            raise

    def as_voter(self) -> Self:
        """Read the model's ``predict``, where that is a separate call."""
        if self.method in ("func", "predict") or not hasattr(self.model, "predict"):
            return self
        return replace(self, method="predict", kind="label")

    def has_separate_vote(self) -> bool:
        """Whether its ``predict`` may be other than its largest output."""
        return self.as_voter() is not self


@dataclass(frozen=True, eq=False)
class FittedMembers:
    """Members over common classes, and what to ask of them."""

    members: list[FittedMember]
    classes: np.ndarray
    allow_absent: bool = False
    on_error: str = "raise"
    several_inputs: bool = False  # whether a list X holds inputs, and not rows
    # Or the members' "votes", or "both", or "all", which adds their decision values.
    wanted: str = "probas"

    def __iter__(self) -> Iterator[FittedMember]:
        return iter(self.members)

    def __len__(self) -> int:
        return len(self.members)

    @property
    def names(self) -> list[str]:
        return [member.name for member in self.members]

    @property
    def may_be_absent(self) -> bool:
        return self.allow_absent or self.on_error != "raise"

    def take(self, positions: Any) -> Self:
        return replace(self, members=[self.members[m] for m in positions])

    def asking_for(self, wanted: str) -> Self:
        return replace(self, wanted=wanted)

    def as_voters(self) -> Self:
        return replace(self, members=[member.as_voter() for member in self.members])

    def to_dict(self) -> dict[str, Any]:
        """Return plain data, for a pickle."""
        return vars(self) | {"members": [dict(vars(member)) for member in self.members]}

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        members = [FittedMember(**member) for member in state["members"]]
        return replace(cls(**state), members=members)

    def empty_outputs(self) -> OutputArrays:
        """Return outputs without rows, which say what each member can give."""
        known = np.zeros((len(self), len(self.classes)), bool)
        for m, member in enumerate(self.members):
            # A function that may abstain has no need to know every class.
            may_abstain = self.allow_absent and member.method == "func"
            known[m, slice(None) if may_abstain else member.columns] = True
        kinds = ["label" if member.kind == "label" else "proba" for member in self]
        return OutputArrays(
            self.classes,
            self.names,
            probas=np.empty((len(self), 0, len(self.classes))),
            given_kinds=np.array(kinds),
            known=known,
        )

    def describe(self, outputs: OutputArrays) -> OutputArrays:
        """Add to these members' outputs what each of them can give."""
        empty = self.empty_outputs()
        return replace(outputs, given_kinds=empty.kinds, known=empty.known_classes)

    def plan_blocks(self, X: Any) -> list[slice]:
        """Return the blocks of rows in which to call the members."""
        size = min(_STACK_SIZE // (len(self) * len(self.classes)) + 1, _MAX_BLOCK_ROWS)
        return row_blocks(count_rows(X, self.several_inputs) or 0, size)

    def refuse_nan(self, X: Any) -> None:
        """Let a member refuse an array with NaN, whether or not it would be called.

        Else the learned weights, or a cascade's order, would decide what X may hold.
        """
        if self.on_error == "raise" and (row := find_non_finite_row(X)) is not None:
            for member in self.members:
                if refuses_nan(member.model):
                    member.call(row)
