"""Fitted members, which turn X into outputs a block of rows at a time."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._core.blocks import row_blocks
from .._core.columns import spread
from .._core.warn import warn
from .._outputs.outputs import MemberOutputs, join_rows
from .._validation.labels import ABSENT
from .._validation.values import normalise_probas
from .features import (
    MissingColumnsError,
    refuses_nan,
    select_features,
)
from .predictions import RowNumbers, as_table, describe_row, scores_to_probas
from .progress import show_block
from .rows import count_rows, find_non_finite_row, possible_counts, sliceable, take_rows

# Members get blocks whose stacked outputs take at most 32 MB. Much smaller ones would
# multiply each member's overhead for a call, which is milliseconds for a forest.
_STACK_SIZE = 2**22
_MAX_BLOCK_ROWS = 2**15

ON_ERROR = ("raise", "absent")
_FROM_THE_START = slice(0, None)


@dataclass(frozen=True, eq=False)
class FittedMember:
    """A fitted model, and how to read it."""

    name: str
    model: Any
    method: str  # the model's attribute to call
    kind: str  # what that returns: "proba", "score" or "label"
    labels: np.ndarray  # the model's own name for each of its columns
    columns: np.ndarray  # where they go among the ensemble's classes
    features: list[str] | None = None  # its columns of X, if it was trained elsewhere

    def call(self, X: Any) -> Any:
        """Return what the model makes of its own columns of X."""
        missing: list[str] = []
        if self.features is not None:
            X, missing = select_features(self.name, self.features, X)
        try:
            return getattr(self.model, self.method)(X)
        except Exception as error:
            # Missing columns are left to the member, since a pipeline may not use them.
            if missing:
                raise MissingColumnsError.of(self.name, missing) from error
            error.add_note(f"Raised by member {self.name!r}.")
            raise

    def as_voter(self) -> Self:
        """Read the model's own ``predict``, where that is a call of its own."""
        if self.method in ("func", "predict") or not hasattr(self.model, "predict"):
            return self
        return replace(self, method="predict", kind="label")


@dataclass
class Failures:
    """The errors that made members absent, over one or more calls."""

    errors: list[tuple[str, Exception, int]] = field(default_factory=list)
    any_answer: bool = False

    def merge(self, other: "Failures") -> None:
        self.errors += other.errors
        self.any_answer |= other.any_answer

    def report(self) -> None:
        """Warn of the members that raised, or raise if none answered."""
        if self.errors and not self.any_answer:
            error = self.errors[0][1]
            error.add_note("Every member that was called raised an error.")
            raise error
        for name, error, n_rows in self.errors:
            warn(
                f"Member {name!r} is absent for {n_rows} samples, because it raised "
                f"{type(error).__name__}: {error}",
                UserWarning,
            )


@dataclass(frozen=True, eq=False)
class FittedMembers:
    """Members over common classes, and what to ask of them."""

    members: list[FittedMember]
    classes: np.ndarray
    allow_absent: bool = False
    on_error: str = "raise"
    several_inputs: bool = False  # whether a list X holds inputs, and not rows
    wanted: str = "probas"  # or the members' own "votes", or "both"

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

    def to_dict(self) -> dict[str, Any]:
        """Return plain data, for a pickle."""
        return vars(self) | {"members": [dict(vars(member)) for member in self.members]}

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        members = [FittedMember(**own) for own in state["members"]]
        return replace(cls(**state), members=members)

    def describe(self) -> MemberOutputs:
        """Return outputs without rows, which say what each member can give."""
        known = np.zeros((len(self), len(self.classes)), bool)
        for own, member in zip(known, self.members, strict=True):
            # A function that may abstain has no need to know every class.
            own[
                slice(None)
                if self.allow_absent and member.method == "func"
                else member.columns
            ] = True
        return MemberOutputs.build(
            self.classes,
            self.names,
            probas=np.empty((len(self), 0, len(self.classes))),
            kinds=np.array(["label" if own.kind == "label" else "proba" for own in self]),
            known=known,
        )

    def plan_blocks(self, X: Any) -> list[slice]:
        """Return the blocks of rows in which to call the members."""
        size = min(_STACK_SIZE // (len(self) * len(self.classes)) + 1, _MAX_BLOCK_ROWS)
        return row_blocks(count_rows(X, self.several_inputs) or 0, size)

    def cut(
        self, X: Any, blocks: list[slice], title: str | None = None
    ) -> Iterator[tuple[slice, Any]]:
        """Yield each block and its part of X, with a progress bar if there is a title.

        A single block is X untouched.
        """
        X = X if len(blocks) == 1 else sliceable(X)
        for done, rows in enumerate(blocks, 1):
            yield rows, X if len(blocks) == 1 else take_rows(X, rows, self.several_inputs)
            if title is not None:
                show_block(title, done, len(blocks))

    def call_in_blocks(
        self,
        X: Any,
        rows: np.ndarray | None = None,
        failures: Failures | None = None,
        title: str | None = None,
    ) -> MemberOutputs:
        """As `call`, for any number of rows."""
        outputs = [
            self.call(part, block if rows is None else rows[block.start :], failures)
            for block, part in self.cut(X, self.plan_blocks(X), title)
        ]
        described = self.describe()
        return join_rows(outputs).replace(
            kinds=described.kinds, known=described.known_classes
        )

    def call(
        self, X: Any, rows: RowNumbers = _FROM_THE_START, failures: Failures | None = None
    ) -> MemberOutputs:
        """Return the members' outputs on one block. Errors give its rows as ``rows``.

        Members that raise are reported at once, unless ``failures`` collects them.
        """
        if count_rows(X, self.several_inputs) == 0:
            return self.describe()
        caught = Failures() if failures is None else failures
        if self.wanted == "votes":
            voters = [member.as_voter() for member in self.members]
            outputs = self._collect(voters, X, rows, caught).as_votes()
        else:
            outputs = self._collect(self.members, X, rows, caught)
        if self.wanted == "both":
            outputs = self._add_votes(outputs, X, rows, caught)
        if failures is None:
            caught.report()
        return outputs

    def _add_votes(
        self, outputs: MemberOutputs, X: Any, rows: RowNumbers, failures: Failures
    ) -> MemberOutputs:
        """Ask for each member's own ``predict``, where it answered."""
        votes = outputs.votes_by_member()
        for own, member in zip(votes, self.members, strict=True):
            if (voter := member.as_voter()) is not member and (own != ABSENT).any():
                (asked,) = self._collect([voter], X, rows, failures).votes_by_member()
                own[:] = np.where(own == ABSENT, ABSENT, asked)
        return outputs.replace(votes=votes)

    def _collect(
        self, members: list[FittedMember], X: Any, rows: RowNumbers, failures: Failures
    ) -> MemberOutputs:
        """Call each member once, and check and align what it returns."""
        several, n_classes = self.several_inputs, len(self.classes)
        n_rows: Collection[int | None] = (
            {count_rows(X, True)} if several else possible_counts(X)
        )
        probas, raw_scores, errors, in_order = None, {}, {}, list(range(n_classes))
        for m, member in enumerate(members):
            try:
                returned = member.call(X)
            except Exception as error:
                if self.on_error == "raise" or isinstance(error, MissingColumnsError):
                    raise
                errors[m] = error
                continue
            table = as_table(
                returned, member.kind, member.labels, n_rows, member.name, rows
            )
            if probas is None:
                n_rows, failures.any_answer = {len(table)}, True
                probas = np.empty((len(members), len(table), n_classes))
            if member.kind == "score":
                raw_scores[m] = spread(table, member.columns, n_classes, -np.inf)
                table = scores_to_probas(table)
            if member.columns.tolist() != in_order:
                table = spread(table, member.columns, n_classes, 0.0)
            probas[m] = table
        if probas is None:
            probas = np.empty((len(members), count_rows(X, several) or 0, n_classes))

        for m in errors:  # They stay out of the check, which may refuse rows of NaN.
            probas[m] = 1 / n_classes
        normalise_probas(
            probas,
            lambda m, row: describe_row(members[m].name, rows, row),
            self.allow_absent,
            one_against_all=True,
        )
        for m, raised in errors.items():
            probas[m] = np.nan
            failures.errors.append((members[m].name, raised, probas.shape[1]))
        scores = (
            np.stack([raw_scores.get(*own) for own in enumerate(probas)])
            if raw_scores
            else None
        )
        return MemberOutputs.build(
            self.classes,
            [member.name for member in members],
            probas=probas,
            scores=scores,
            complete=not (errors or self.allow_absent),
        )

    def refuse_nan(self, X: Any) -> None:
        """Let a member refuse an array with NaN, whether or not it would be called.

        Else the learned weights, or a cascade's order, would decide what X may hold.
        """
        if self.on_error == "raise" and (row := find_non_finite_row(X)) is not None:
            for member in self.members:
                if refuses_nan(member.model):
                    member.call(row)
