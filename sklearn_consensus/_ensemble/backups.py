"""Members that were learned to have weight 0 stand in where no other member answers.

Such a sample gets the answer of the same combiner, trained without the members that it
preferred. That one may leave members out too, so backups form a chain.
"""

import copy
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.nesting import unfreeze
from .._combiners.adapter import (
    adapt_combiner,
    holds_decision,
    input_form,
    train_combiner,
)
from .._combiners.base import BaseCombiner, learns
from .._combiners.fixed import FixedRuleCombiner
from .._combiners.weighted import RuleCombiner
from .._core.blocks import JoinedBlocks
from .._held_out.cross_fit import train_on_record
from .._held_out.record import HeldOut
from .._members.calling.fitted import FittedMembers
from .._members.cloning import clone_model
from .._outputs.arrays import ALL, OutputArrays
from .._outputs.outputs import as_outputs

# (a fitted classifier, its X) -> one or more arrays with a row for each sample
Ask = Callable[[Any, Any], Any]
# (members, rows) -> their outputs
Fetch = Callable[[FittedMembers, Any], OutputArrays]


class Backup:
    """A trained combiner, and the members that it reads."""

    def __init__(self, model: Any, members: FittedMembers) -> None:
        self.model, self.members = model, members
        self.combiner = adapt_combiner(model, input_form(model), members.empty_outputs())


def train_backups(
    trained: Any, members: FittedMembers, used: np.ndarray, held_out: HeldOut | None
) -> list[Backup]:
    """Return backups for the members that a trained combiner does not use.

    A member that the user gave weight 0 stays out.
    """
    others, backups = np.setdiff1d(np.arange(len(members)), used), []
    if not (members.may_be_absent and len(others)):
        return []
    model = unfreeze(trained)
    held_out = held_out if model is trained else None
    if holds_decision(model):  # The backups decide by the same costs.
        for inner in train_backups(model.estimator_, members, used, held_out):
            decision = copy.copy(model)
            decision.estimator_ = inner.model
            backups.append(Backup(decision, inner.members))
        return backups
    while len(others) and learns(model):
        try:
            backup, chosen = _train(model, members, others, held_out)
        except ValueError:  # The rule would let them veto a class that they never saw.
            break
        backups.append(Backup(backup, members.take(others[chosen])))
        others = np.delete(others, chosen)
    return backups


def _train(
    model: Any, members: FittedMembers, others: np.ndarray, held_out: HeldOut | None
) -> tuple[BaseCombiner, np.ndarray]:
    """Return the combiner trained on ``others``, or else one that counts them equally."""
    backup = clone_model(model)
    # Spectral weights take three members, and a frozen combiner is never trained.
    if held_out is not None and getattr(model, "weights", None) != "spectral":
        outputs = held_out.outputs.take(ALL, others)
        with suppress(ValueError):  # They may have too few answers to learn from.
            return backup, train_on_record(backup, replace(held_out, outputs=outputs))
    if isinstance(backup, RuleCombiner):
        backup.set_params(weights=None)
    else:
        backup = FixedRuleCombiner()
    return backup, train_combiner(backup, members.take(others).empty_outputs(), None)


def fetch_from(outputs: OutputArrays) -> Fetch:
    """Read saved outputs in place of calling the members."""
    return lambda members, rows: outputs.take(
        rows, np.array([outputs.members.index(name) for name in members.names])
    )


def ask_with_backups(
    ask: Ask,
    combiner: BaseCombiner,
    outputs: OutputArrays,
    backups: Sequence[Backup],
    fetch: Fetch,
) -> Any:
    """Ask the combiner about ``outputs``, and the backups about the gaps in them."""
    if not backups or (unanswered := outputs.find_unanswered()) is None:
        return ask(combiner, as_outputs(outputs))
    results, gaps = JoinedBlocks(len(outputs)), np.flatnonzero(unanswered)
    for backup in backups:
        answers = fetch(backup.members, gaps)
        if len(found := np.flatnonzero(answers.find_answered())):
            results.add(
                gaps[found], ask(backup.combiner, as_outputs(answers.take(found)))
            )
        if not len(gaps := np.delete(gaps, found)):
            break
    # The combiner gives the class shares to the gaps that are left.
    if len(rows := np.union1d(np.flatnonzero(~unanswered), gaps)):
        results.add(rows, ask(combiner, as_outputs(outputs.take(rows))))
    return results.joined
