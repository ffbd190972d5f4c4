"""Fitted members, which turn X into outputs a block of rows at a time."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._base.nesting import transform_for_final
from ..._core.blocks import row_blocks, stop_if_abandoned
from ..._core.columns import spread
from ..._outputs.arrays import OutputArrays, join_rows
from ..._validation.labels import ABSENT
from ..._validation.values import normalise_probas
from ..features import (
    MissingColumnsError,
    refuses_nan,
    select_features,
)
from ..progress import show_block
from ..rows import (
    count_rows,
    find_non_finite_row,
    known_row_count,
    sample_counts,
    sliceable,
    take_rows,
    try_take_rows,
)
from .call_log import CallLog
from .predictions import ALL_ROWS, RowNumbers, as_table, describe_row, scores_to_probas
from .scheduling import ask_members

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
    labels: np.ndarray  # the model's own name for each of its columns
    columns: np.ndarray  # where they go among the ensemble's classes
    features: list[str] | None = None  # its columns of X, if it was trained elsewhere
    batch_size: int | None = None  # the most rows of one call

    def call(self, X: Any) -> Any:
        """Return what the model makes of its own columns of X."""
        missing: list[str] = []
        if self.features is not None:
            X, missing = select_features(self.name, self.features, X)
        try:
            if self.method == "func":
                final, X = transform_for_final(self.model, X)
                return final.func(X)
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

    def has_own_vote(self) -> bool:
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
    wanted: str = "probas"  # or the members' own "votes", or "both"
    n_jobs: int | None = None  # the most calls in flight
    title: str | None = None  # of the progress bar, if there is to be one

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

    def running_with(self, n_jobs: int | None, title: str | None) -> Self:
        if n_jobs == self.n_jobs and title == self.title:
            return self
        return replace(self, n_jobs=n_jobs, title=title)

    def to_dict(self) -> dict[str, Any]:
        """Return plain data, for a pickle."""
        state = vars(self) | {"members": [dict(vars(member)) for member in self.members]}
        del state["n_jobs"], state["title"]  # The ensemble's parameters say them.
        return state

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        members = [FittedMember(**own) for own in state["members"]]
        return replace(cls(**state), members=members)

    def empty_outputs(self) -> OutputArrays:
        """Return outputs without rows, which say what each member can give."""
        known = np.zeros((len(self), len(self.classes)), bool)
        for own, member in zip(known, self.members, strict=True):
            # A function that may abstain has no need to know every class.
            own[
                slice(None)
                if self.allow_absent and member.method == "func"
                else member.columns
            ] = True
        return OutputArrays(
            self.classes,
            self.names,
            probas=np.empty((len(self), 0, len(self.classes))),
            given_kinds=np.array(
                ["label" if own.kind == "label" else "proba" for own in self]
            ),
            known=known,
        )

    def plan_blocks(self, X: Any) -> list[slice]:
        """Return the blocks of rows in which to call the members."""
        size = min(_STACK_SIZE // (len(self) * len(self.classes)) + 1, _MAX_BLOCK_ROWS)
        return row_blocks(count_rows(X, self.several_inputs) or 0, size)

    def iter_blocks(self, X: Any, blocks: list[slice]) -> Iterator[tuple[slice, Any]]:
        """Yield each block and its part of X. A single block is X untouched."""
        if len(blocks) == 1:
            yield ALL_ROWS, X
            return
        X = sliceable(X)
        for done, rows in enumerate(blocks, 1):
            yield rows, take_rows(X, rows, self.several_inputs)
            if self.title is not None:
                show_block(self.title, done, len(blocks))

    def reporting_failures(self) -> AbstractContextManager[CallLog | None]:
        """Give the log for some calls, if members may fail, and report it at the end."""
        return nullcontext() if self.on_error == "raise" else CallLog()

    def call_on_rows(self, X: Any, rows: np.ndarray, log: CallLog) -> OutputArrays:
        """Return the outputs on some sorted rows, sending no others if X can be cut."""
        n_rows = known_row_count(X, self.several_inputs) or 0
        if len(rows) < n_rows:
            part = try_take_rows(X, rows, n_rows, self.several_inputs)
            if part is not None:
                return self.call_in_blocks(part, rows, log)
        outputs = self.call_in_blocks(X, log=log)
        return outputs if len(rows) == len(outputs) else outputs.take(rows)

    def call_in_blocks(
        self, X: Any, rows: np.ndarray | None = None, log: CallLog | None = None
    ) -> OutputArrays:
        """As `call`, for any number of rows."""
        with self.reporting_failures() if log is None else nullcontext(log) as log:
            outputs = [
                self.call(part, block if rows is None else rows[block.start :], log)
                for block, part in self.iter_blocks(X, self.plan_blocks(X))
            ]
        described = self.empty_outputs()
        return replace(
            join_rows(outputs), given_kinds=described.kinds, known=described.known_classes
        )

    def call(self, X: Any, rows: RowNumbers, log: CallLog | None) -> OutputArrays:
        """Return the members' outputs on one block, which is ``rows`` of the user's X.

        ``log`` may be None only if no member may fail.
        """
        if count_rows(X, self.several_inputs) == 0:
            return self.empty_outputs()
        if self.wanted == "votes":
            voters = [member.as_voter() for member in self.members]
            return self._collect(voters, X, rows, log).as_votes()
        outputs = self._collect(self.members, X, rows, log)
        if self.wanted == "both":
            outputs = self._add_votes(outputs, X, rows, log)
        return outputs

    def _add_votes(
        self, outputs: OutputArrays, X: Any, rows: RowNumbers, log: CallLog | None
    ) -> OutputArrays:
        """Ask for each member's own ``predict``, where it answered."""
        votes = outputs.votes_by_member()
        absent = votes == ABSENT
        asked = [
            m
            for m, member in enumerate(self.members)
            if member.has_own_vote() and not absent[m].all()
        ]
        if asked:
            voters = [self.members[m].as_voter() for m in asked]
            # Rows on which a member has failed would have to be narrowed down again.
            failed = self.on_error == "absent" and absent[asked].any()
            skipped = absent[asked] if failed else None
            own = self._collect(voters, X, rows, log, skipped).votes_by_member()
            votes[asked] = np.where(absent[asked], ABSENT, own)
        return replace(outputs, votes=votes)

    def _collect(
        self,
        members: list[FittedMember],
        X: Any,
        rows: RowNumbers,
        log: CallLog | None,
        skipped: np.ndarray | None = None,
    ) -> OutputArrays:
        """Return the members' outputs on one block.

        Without threads or batches, the members are simply called in turn, because for a
        few rows scheduling takes longer than a quick member does. If one then fails under
        ``on_member_error="absent"``, the scheduler goes on from the results so far.
        """
        results_so_far: list[Any] = []
        if skipped is None and self._can_call_in_turn(log):
            try:
                # It is lazy, so that only one member's table is held at a time.
                tables = self._call_in_turn(members, X, rows, results_so_far)
                outputs = self._stack(members, tables, rows, self.allow_absent)
            except Exception:
                if self.on_error == "raise":
                    raise
            else:
                if log is not None:
                    log.add_answers(outputs.members, len(outputs))
                return outputs
        asked = replace(self, members=members)
        scheduled = ask_members(asked, X, rows, log or CallLog(), skipped, results_so_far)
        return self._stack(members, scheduled, rows, self.may_be_absent)

    def _can_call_in_turn(self, log: CallLog | None) -> bool:
        return (
            self.n_jobs is None
            and self.title is None
            and (log is None or (log.saved is None and not log.timed))
            and all(member.batch_size is None for member in self.members)
        )

    def _call_in_turn(
        self,
        members: list[FittedMember],
        X: Any,
        rows: RowNumbers,
        results_so_far: list[Any],
    ) -> Iterator[np.ndarray]:
        """Yield each member's table. If any may fail, keep each result or error."""
        n_rows = sample_counts(X, self.several_inputs)
        for own in members:
            stop_if_abandoned()
            try:
                returned = own.call(X)
            except Exception as error:
                results_so_far.append(error)
                raise
            if self.on_error != "raise":
                results_so_far.append(returned)
            table = as_table(returned, own.kind, own.labels, n_rows, own.name, rows)
            n_rows = {len(table)}
            yield table

    def _stack(
        self,
        members: list[FittedMember],
        tables: Iterable[np.ndarray],
        rows: RowNumbers,
        may_be_absent: bool,
    ) -> OutputArrays:
        """Put the members' tables in the order of the classes, and normalise them."""
        n_classes = len(self.classes)
        raw_scores, in_order = {}, list(range(n_classes))
        for m, (member, table) in enumerate(zip(members, tables, strict=True)):
            if m == 0:
                probas = np.empty((len(members), len(table), n_classes))
            if member.kind == "score":
                raw_scores[m] = spread(table, member.columns, n_classes, -np.inf)
                table = scores_to_probas(table)
            if member.columns.tolist() != in_order:
                table = spread(table, member.columns, n_classes, 0.0)
            probas[m] = table
        normalise_probas(
            probas,
            lambda m, row: describe_row(members[m].name, rows, row),
            may_be_absent,
            one_against_all=True,
        )
        scores = (
            np.stack([raw_scores.get(*own) for own in enumerate(probas)])
            if raw_scores
            else None
        )
        return OutputArrays(
            self.classes,
            [member.name for member in members],
            probas=probas,
            scores=scores,
            complete=not may_be_absent,
        )

    def refuse_nan(self, X: Any) -> None:
        """Let a member refuse an array with NaN, whether or not it would be called.

        Else the learned weights, or a cascade's order, would decide what X may hold.
        """
        if self.on_error == "raise" and (row := find_non_finite_row(X)) is not None:
            for member in self.members:
                if refuses_nan(member.model):
                    member.call(row)
