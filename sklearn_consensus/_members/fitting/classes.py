"""An ensemble's classes, and where each member's columns go among them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._validation.class_order import choose_reading, list_readings
from ..._validation.labels import ABSENT, are_codes, is_text, preview
from ..._validation.matching import NameIndex, refuse_marks
from ..calling.caller import Caller
from ..calling.fitted import FittedMember, FittedMembers

# The most labelled rows on which a member is called to check the order of its classes.
_MOST_CHECKED = 2000
_STATE_THE_ORDER = (
    "State what its columns mean with FunctionClassifier(member.predict_proba, "
    "classes=[...]), and pass y in those labels."
)


def match_classes(
    members: FittedMembers,
    meanings: dict[str, list[Any]],
    X: Any,
    y: np.ndarray | None,
    caller: Caller,
) -> FittedMembers:
    """Return the members over the sorted union of their classes and y's.

    ``meanings`` has y's label for each column of the members that were trained on y. The
    others are matched by name or, where one side is codes, by order.
    """
    target = [] if y is None else np.unique(np.ma.compressed(y)).tolist()
    meanings = dict(meanings)
    others = [member for member in members if member.name not in meanings]
    if not meanings:  # No member was trained on y, so nothing shows what a mark is.
        member_labels = [label for member in others for label in member.labels.tolist()]
        refuse_marks([c for c in target if c not in member_labels], "y", member_labels)
    coded = [member for member in others if are_codes(member.labels)]

    # Members with names of their own go together, as each may know only some classes.
    named = [member for member in others if member not in coded]
    names: list[Any] = []
    for member in named:
        meanings[member.name] = _spell_like(member.labels.tolist(), names)
        names += [label for label in meanings[member.name] if label not in names]
    if len({isinstance(label, str) for label in names}) == 1:
        readings, by_order = list_readings(names, target)
        in_doubt = {}
        for member in named:
            places = NameIndex(names).find(meanings[member.name])
            options = [[reading[k] for k in places] for reading in readings]
            meanings[member.name] = options[0]
            if by_order:
                in_doubt[member] = options
        meanings |= _check_order(members, in_doubt, X, y, caller)

    known = list(
        dict.fromkeys([*target, *(c for labels in meanings.values() for c in labels)])
    )
    in_doubt = {}
    for member in coded:
        comparable = len({isinstance(label, str) for label in known}) == 1
        options, by_order = list_readings(
            member.labels.tolist(), known if comparable else []
        )
        meanings[member.name] = options[0]
        # Numbers need no rows, since codes beside them are taken at their word.
        if by_order and (y is not None or is_text(known)):
            in_doubt[member] = options
    meanings |= _check_order(members, in_doubt, X, y, caller)
    return _unite(members, meanings, y)


def _spell_like(labels: list[Any], known: list[Any]) -> list[Any]:
    found = NameIndex(known).find(labels, distinct=True)
    return [c if k == ABSENT else known[k] for c, k in zip(labels, found, strict=True)]


def _check_order(
    members: FittedMembers,
    readings: dict[FittedMember, list[list[Any]]],
    X: Any,
    y: np.ndarray | None,
    caller: Caller,
) -> dict[str, list[Any]]:
    """Return the reading of each member's classes that its answers on X bear out."""
    if not readings:
        return {}
    if X is None or y is None:
        member, options = next(iter(readings.items()))
        raise ValueError(
            f"{_name_classes(member)} can be matched to {preview(sorted(options[-1]))} "
            "only by their order, and there are no labelled rows to check that. Pass fit "
            "some, or state what its columns mean with "
            "FunctionClassifier(member.predict_proba, classes=[...])."
        )
    rows = np.flatnonzero(~np.ma.getmaskarray(y))
    rows = rows[:: math.ceil(len(rows) / _MOST_CHECKED)]
    unplaced = [
        replace(member, columns=np.arange(len(member.labels))) for member in readings
    ]
    columns = np.arange(max(len(member.labels) for member in readings))
    asked = replace(members, members=unplaced, classes=columns)
    caller.remember_answers()
    stack = caller.call_on_rows(asked, X, rows).probas_by_member()
    caller.refuse_outages()
    labels = np.ma.getdata(y)[rows].astype(object)
    return {
        member.name: choose_reading(
            options,
            probas[:, : len(member.labels)],
            labels,
            _name_classes(member),
            _STATE_THE_ORDER,
        )
        for (member, options), probas in zip(readings.items(), stack, strict=True)
    }


def _name_classes(member: FittedMember) -> str:
    return f"The classes {preview(member.labels)} of member {member.name!r}"


def _unite(
    members: FittedMembers, meanings: dict[str, list[Any]], y: np.ndarray | None
) -> FittedMembers:
    target = None if y is None else np.unique(np.ma.compressed(y))
    sources = [
        np.array(
            meanings[name],
            member.labels.dtype if meanings[name] == member.labels.tolist() else None,
        )
        for name, member in zip(members.names, members, strict=True)
    ]
    first = sources[0] if target is None else target
    text = is_text(first) or (target is None and any(map(is_text, sources)))
    for member, labels in zip(members, sources, strict=True):
        if is_text(labels) != text:
            other = next(
                source for source in [first, *sources] if is_text(source) == text
            )
            raise ValueError(
                f"Member {member.name!r} has the classes {preview(member.labels)}, which "
                f"cannot be matched to {preview(other)}. Name its columns with "
                "FunctionClassifier(member.predict_proba, classes=[...]), or pass y in "
                "the member's labels."
            )
    classes = np.unique(np.concatenate([first, *sources]))
    if not text:
        # XGBoost's 0 and 1 must not turn the user's False and True into integers.
        as_given = classes.astype(first.dtype)
        classes = as_given if np.array_equal(as_given, classes) else classes
    index = NameIndex(classes.tolist())
    placed = [
        replace(member, columns=index.find(meanings[member.name])) for member in members
    ]
    _refuse_unrelated(placed, classes, target)
    return replace(members, members=placed, classes=classes)


def _refuse_unrelated(
    members: Sequence[FittedMember], classes: np.ndarray, target: np.ndarray | None
) -> None:
    """Refuse a member of several classes, none of which y or another member has."""
    sources = np.bincount(
        np.concatenate([member.columns for member in members]), minlength=len(classes)
    )
    if target is not None:
        sources += np.isin(classes, target)
    for member in members:
        columns = member.columns
        if 1 < len(columns) < len(classes) and (sources[columns] == 1).all():
            raise ValueError(
                f"Member {member.name!r} has the classes {preview(classes[columns])}, "
                "and shares none with the other members or y: "
                f"{preview(np.delete(classes, columns))}. If it only names them "
                "differently, rename its columns with FunctionClassifier("
                "member.predict_proba, classes=[...]). If they are further classes, pass "
                "fit a y that holds them."
            )


def widen(members: FittedMembers, labels: np.ndarray) -> FittedMembers:
    """Return the members with a column for each of ``labels`` too."""
    classes = np.union1d(labels, members.classes)
    moved = classes.searchsorted(members.classes)
    placed = [replace(member, columns=moved[member.columns]) for member in members]
    return replace(members, members=placed, classes=classes)


def narrow(members: FittedMembers, labels: list[Any]) -> FittedMembers:
    """Return the members over only their own classes and ``labels``."""
    stays = np.array([label in labels for label in members.classes.tolist()])
    for member in members:
        stays[member.columns] = True
    moved = stays.cumsum() - 1
    placed = [replace(member, columns=moved[member.columns]) for member in members]
    return replace(members, members=placed, classes=members.classes[stays])
