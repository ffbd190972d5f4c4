"""The record of held-out outputs for a changed line-up of members."""

from dataclasses import replace

import numpy as np

from .._members.calling.fitted import FittedMembers
from .._outputs.arrays import OutputArrays, join_members
from .._validation.labels import ABSENT, renumber
from .._validation.matching import NameIndex
from .record import HeldOut


def for_line_up(
    kept: HeldOut, members: FittedMembers, added: HeldOut | None = None
) -> HeldOut:
    """Return the record of ``members``. What ``added`` lacks is taken from ``kept``.

    Both records have the same rows, unless only ``added`` was made in folds.
    """
    if added is not None and not kept.splits:
        kept = replace(kept.take(added.rows), splits=added.splits)
    moved = NameIndex(members.classes.tolist()).find(kept.outputs.classes.tolist())
    new_names = [] if added is None else added.outputs.members
    staying = [name for name in members.names if name not in new_names]
    parts = [] if added is None else [added.outputs]
    if staying:
        outputs = _take_named(kept.outputs, staying)
        parts.append(_move_classes(outputs, members.classes, moved))
    outputs = replace(
        _take_named(join_members(parts), members.names),
        ids=kept.outputs.ids,
        folds=(added or kept).outputs.folds,
        groups=kept.groups,
    )
    y = None if kept.y is None else renumber(kept.y, moved)
    return replace(kept, outputs=outputs, y=y)


def without_folds(held_out: HeldOut) -> HeldOut:
    """Return the record as it is made if all members came fitted."""
    held_out = held_out.without_repeats()
    return replace(held_out, outputs=replace(held_out.outputs, folds=None), splits=[])


def _take_named(outputs: OutputArrays, names: list[str]) -> OutputArrays:
    return outputs.take(members=np.array([outputs.members.index(n) for n in names]))


def _move_classes(
    outputs: OutputArrays, classes: np.ndarray, moved: np.ndarray
) -> OutputArrays:
    """A class that is ABSENT in ``moved`` was known only to a member that has gone."""
    outputs, stays = outputs.checked(), moved != ABSENT

    def cut(table: np.ndarray | None) -> np.ndarray | None:
        return None if table is None else table[..., stays]

    if not stays.all():
        places = np.where(stays, stays.cumsum() - 1, ABSENT)
        outputs = replace(
            outputs,
            classes=outputs.classes[stays],
            probas=cut(outputs.probas),
            scores=cut(outputs.scores),
            decision_values=cut(outputs.decision_values),
            votes=None if outputs.votes is None else renumber(outputs.votes, places),
            known=outputs.known_classes[:, stays],
        )
    return outputs.with_classes(classes, moved[stays])
