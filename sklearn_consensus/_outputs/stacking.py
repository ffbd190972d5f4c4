"""Join the outputs that people keep in one array, frame or file for each model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._validation.labels import (
    ABSENT,
    are_codes,
    check_classes,
    is_text,
    list_missing,
    preview,
    refuse_mixed_types,
    renumber,
)
from .._validation.matching import (
    NameIndex,
    find_lone_column,
    match_headings,
    spell_labels,
)
from .._validation.tables import id_values
from .arrays import OutputArrays
from .ids import Rows, find_unrelated, join_ids
from .label_tables import (
    check_inferred_classes,
    count_labels,
    ignores_unknown,
    place_labels,
    read_label_columns,
)
from .notes import ReadingNotes
from .outputs import MemberOutputs, arrays_of, as_outputs, notes_of
from .reading import check_member_names, read_second_class
from .saved import (
    Saved,
    holds_labels,
    merge_spaced_headings,
    open_saved,
    parse_headings,
    read_table,
    refuse_other_columns,
)
from .sources import refuse_meaningful_spellings


def stack_outputs(
    outputs: Sequence[Any] | Mapping[Any, Any],
    *,
    classes: ArrayLike | None = None,
    missing_values: Any = np.nan,
    handle_unknown: str = "error",
) -> MemberOutputs:
    """Join the saved outputs of several members.

    pandas frames are joined by index and column name. A sample that a member lacks is
    no answer, and a class that it lacks gets probability 0. Whatever has no index or no
    column names is taken in order. See :ref:`saved_outputs`.

    Parameters
    ----------
    outputs : list or dict
        For each member, its probabilities of shape (n_samples, n_classes), or one
        column: its answers, or its probability of the second of two classes. An entry
        may also be :class:`MemberOutputs`, whose members keep their names. The keys of a
        dict name the others.
    classes : array-like of shape (n_classes,), default=None
        All classes, in the order of the columns that have no names. By default those
        that the outputs name, sorted, else 0..K-1.
    missing_values : scalar or list, default=np.nan
        What stands for no answer where a member has one column. NaN, None, null and
        blank text always do.
    handle_unknown : {"error", "ignore"}, default="error"
        What to do with an answer that is not in ``classes``, such as a reply that could
        not be parsed: refuse it, or take it as no answer. A column of probabilities for
        another class is always refused.

    Returns
    -------
    MemberOutputs
        The samples of the first member in its order, then those that others add.

    See Also
    --------
    cross_val_outputs : Out-of-fold outputs of estimators.
    MemberOutputs.from_long : A table with one answer a row.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from sklearn_consensus import stack_outputs
    >>> cnn = pd.DataFrame({"cat": [0.7, 0.2], "dog": [0.3, 0.8]}, index=["p", "q"])
    >>> vit = pd.DataFrame({"dog": [0.6], "cat": [0.4]}, index=["q"])
    >>> np.asarray(stack_outputs({"cnn": cnn, "vit": vit}))[:, 1]
    array([[nan, nan],
           [0.4, 0.6]])
    """
    stated = None if classes is None else check_classes(classes)
    missing = list_missing(missing_values)
    ignore_unknown = ignores_unknown(handle_unknown, classes)
    entries = [open_saved(name, data) for name, data in _name_entries(outputs).items()]
    if stated and ignore_unknown:
        entries = [_without_unknown_answers(entry, stated) for entry in entries]
    names = check_member_names([name for entry in entries for name in _members_of(entry)])
    ids, rows = join_ids(
        {entry.name: entry.ids for entry in entries},
        {entry.name: len(entry.data) for entry in entries},
        may_repeat=all(isinstance(entry.data, MemberOutputs) for entry in entries),
    )

    # The classes come from the headings, then from the labels, and else are 0..K-1.
    headings = _match_headings(entries, stated)
    known = stated or sorted(set().union(*headings.values()))
    voters = [
        entry
        for entry in entries
        if not entry.is_table
        and entry.name not in headings
        and holds_labels(entry, known, missing, ignore_unknown)
    ]
    labels, votes = read_label_columns(
        [entry.data for entry in voters], missing, known, ignore_unknown
    )
    unmatched = stated is None and (NameIndex(known).find(labels) == ABSENT).all()
    if unmatched and known and (renamed := match_headings(known, labels)):
        # The labels show which prefix or suffix the headings have.
        new_name = dict(zip(known, renamed, strict=True))
        headings = {n: [new_name[h] for h in old] for n, old in headings.items()}
        known = sorted(renamed)
    n_samples = len(entries[0].data if ids is None else id_values(ids))
    if stated is None:
        _check_spellings(labels, votes, [rows[entry.name] for entry in voters], n_samples)
        labels = spell_labels(labels, count_labels(labels, votes), known, stated=True)
    votes_of = dict(zip((entry.name for entry in voters), votes, strict=True))
    order = stated or _infer_classes(entries, headings, labels, votes_of)
    found = sorted(order)
    if stated is None:
        _refuse_two_orders(entries, headings, found)
    places = place_labels(labels, found, "A member's output")

    ours = [
        arrays_of(entry.data)
        for entry in entries
        if isinstance(entry.data, MemberOutputs)
    ]
    soft = len(voters) + len(ours) < len(entries) or any(part.has_probas for part in ours)
    result = _Result(ours, len(names), n_samples, len(found), soft)
    earlier = [notes_of(e.data) for e in entries if isinstance(e.data, MemberOutputs)]
    by_position = [name for notes in earlier for name in notes.by_position]
    for entry in entries:  # One is converted at a time, which bounds the memory.
        if entry.name in votes_of:
            part = _one_member(
                entry, found, votes=renumber(votes_of[entry.name], places)[None]
            )
        else:
            part, is_named = _read_probas(
                entry, headings.get(entry.name), order, missing, stated is not None
            )
            by_position += [] if is_named else [entry.name]
        result.add(part, rows[entry.name])

    lone_headings = None
    if not (stated or headings or voters or any(entry.is_table for entry in entries)):
        # A heading such as "p_cat" is read once a combiner knows the classes. One such
        # as "p_0" has been read already.
        lone_headings = {
            e.name: e.headings[0] if e.headings and e.name in by_position else None
            for e in entries
        }
    only_answers = len(voters) + len(ours) == len(entries)
    inferred = not stated and only_answers and found != _listed_classes(entries, headings)
    joined = OutputArrays(np.array(found), names, ids=ids, **result.arrays)
    return as_outputs(joined, ReadingNotes(inferred, by_position, lone_headings))


def _name_entries(outputs: Any) -> dict[str, Any]:
    if isinstance(outputs, MemberOutputs):
        outputs = [outputs]
    if isinstance(outputs, Mapping):
        names, entries = list(outputs), list(outputs.values())
    elif isinstance(outputs, list | tuple) or getattr(outputs, "ndim", 0) >= 3:
        entries = list(outputs)
        sizes = [e.shape[1] if isinstance(e, MemberOutputs) else 1 for e in entries]
        names = np.cumsum([0, *sizes])[:-1].tolist()
    else:
        raise TypeError(
            "outputs must be a list or dict with an entry for each member; got a "
            f"{type(outputs).__name__}. A table with a column for each member goes to a "
            "combiner as it is."
        )
    if not entries:
        raise ValueError("outputs is empty. Give it at least one member.")
    return dict(zip(check_member_names(names), entries, strict=True))


def _members_of(saved: Saved) -> list[str]:
    return saved.data.members if isinstance(saved.data, MemberOutputs) else [saved.name]


def _without_unknown_answers(saved: Saved, classes: list[Any]) -> Saved:
    """Drop other answers from ``MemberOutputs``. Columns lose them as they are read."""
    if not isinstance(saved.data, MemberOutputs):
        return saved
    if (arrays := arrays_of(saved.data)).probas is not None:
        return saved
    places = NameIndex(classes).find(arrays.classes.tolist())
    known = as_outputs(arrays.with_classes(np.array(classes), places))
    return saved._replace(data=known, headings=classes)


def _check_spellings(
    labels: list[Any], votes: list[np.ndarray], rows: list[Rows], n_samples: int
) -> None:
    """``rows`` says where each member's ``votes`` go among all samples."""
    table = np.full((len(votes), n_samples), ABSENT, np.int32)
    for m, given in enumerate(votes):
        table[m, rows[m]] = given
    refuse_meaningful_spellings(labels, table)


def _match_headings(
    entries: list[Saved], stated: list[Any] | None
) -> dict[str, list[Any]]:
    """Return the class of each column, for the members whose columns have names."""
    ours = [entry for entry in entries if isinstance(entry.data, MemberOutputs)]
    tables = [entry for entry in entries if entry.is_table and entry.headings is not None]
    # Plain headings come first, so that those with a prefix can be matched to them.
    tables.sort(key=lambda entry: max(len(str(name)) for name in entry.headings or ()))
    known, matched = list(stated or ()), {}
    for entry in [*ours, *tables]:
        columns = entry.headings or []
        if entry.is_table:
            columns = merge_spaced_headings(columns, stated or ())
        distinct = list(dict.fromkeys(columns))
        headings = parse_headings(distinct, known) if entry.is_table else distinct
        # Several headings may match one stated class. Their columns are then added.
        found = NameIndex(known).find(headings, distinct=stated is None)
        by_name = [
            known[k] if k != ABSENT else h for h, k in zip(headings, found, strict=True)
        ]
        named = match_headings(headings, known) or by_name
        class_of = dict(zip(distinct, named, strict=True))
        matched[entry.name] = [class_of[heading] for heading in columns]
        if stated is None:
            known += [label for label in named if label not in set(known)]

    # A file that was saved without headings has 0..K-1, which may be no classes.
    for entry in tables:
        others = stated or [
            c for n, named in matched.items() if n != entry.name for c in named
        ]
        mine = matched[entry.name]
        if others and mine == list(range(len(mine))) and not set(mine) <= set(others):
            if stated or is_text(others):
                del matched[entry.name]
            elif len(mine) == len(set(others)):
                raise ValueError(
                    f"Member {entry.name!r} has the columns {preview(mine)}, which could "
                    f"be classes, or positions among {preview(sorted(set(others)))}. "
                    "Name them after the classes, or list all classes in classes=."
                )
    if stated is None:
        index = NameIndex(known)
        if name := find_unrelated({n: index.find(named) for n, named in matched.items()}):
            raise ValueError(
                f"Member {name!r} has the columns {preview(matched[name])}, and other "
                "members have none of them. Name each column after its class, in every "
                "frame, or list the classes in classes=."
            )
        refuse_mixed_types(list(set().union(*matched.values())))
    return matched


def _names_probabilities(saved: Saved) -> bool:
    """Whether an entry with headings has a column of probabilities for each."""
    if saved.is_table or saved.has_inferred_classes:
        return saved.is_table
    return arrays_of(saved.data).probas is not None


def _listed_classes(entries: list[Saved], headings: Mapping[str, list[Any]]) -> list[Any]:
    """Return the sorted classes that do not rest on answers alone."""
    listed = (headings.get(e.name, ()) for e in entries if not e.has_inferred_classes)
    return sorted(set().union(*listed))


def _infer_classes(
    entries: list[Saved],
    headings: Mapping[str, list[Any]],
    labels: list[Any],
    votes: Mapping[str, Any],
) -> list[Any]:
    """Return the sorted classes. ``votes`` has the members that give ``labels``."""
    if any(_names_probabilities(entry) for entry in entries if entry.name in headings):
        # An answer for which there is no column of probabilities is then refused.
        return _listed_classes(entries, headings)
    known = sorted(set().union(*headings.values()))
    new = [label for label in dict.fromkeys(labels) if label not in known]
    check_inferred_classes(new, "A member's output")
    refuse_mixed_types([*known, *new])
    unnamed = [
        np.shape(entry.data)[1] if entry.is_table else 2
        for entry in entries
        if entry.name not in votes and entry.name not in headings
    ]
    codes = list(range(max(unnamed, default=0)))
    if not (found := codes if {*known, *new} <= set(codes) else sorted([*known, *new])):
        raise ValueError("The outputs hold no label. List the classes in classes=.")
    return found


def _refuse_two_orders(
    entries: list[Saved], headings: Mapping[str, list[Any]], classes: list[Any]
) -> None:
    """Unnamed columns could follow the sorted classes, or another member's frame."""
    unnamed = [
        entry.name for entry in entries if entry.is_table and entry.name not in headings
    ]
    for name, order in headings.items():
        if unnamed and len(order) == len(classes) and order != classes:
            raise ValueError(
                f"The columns of the members {preview(unnamed)} have no names. They "
                f"could follow the sorted classes, {preview(classes)}, or those of "
                f"member {name!r}, {preview(order)}. State which with classes=."
            )


def _one_member(saved: Saved, classes: list[Any], **arrays: Any) -> OutputArrays:
    return OutputArrays(np.array(classes), [saved.name], **arrays)


def _read_probas(
    saved: Saved,
    headings: list[Any] | None,
    order: list[Any],
    missing: list[Any],
    stated: bool,
) -> tuple[OutputArrays, bool]:
    """Return an entry over the sorted classes, and whether its classes are certain.

    Unnamed columns follow ``order``.
    """
    classes = sorted(order)
    if isinstance(saved.data, MemberOutputs):
        columns = place_labels(headings or [], classes, f"Member {saved.name!r}")
        return arrays_of(saved.data).with_classes(np.array(classes), columns), True
    if saved.is_table:
        table = read_table(saved)
        is_named = headings is not None or stated or are_codes(order)
    else:
        table, column = read_second_class(saved.data, missing, saved.source), None
        if saved.headings and len(order) == 2:
            column = find_lone_column(saved.headings[0], order, saved.source)
        headings, is_named = order[::-1] if column == 0 else None, column is not None
    if headings is None and table.shape[1] != len(order):
        raise ValueError(
            f"Member {saved.name!r} has {table.shape[1]} unnamed columns, but the "
            f"classes are {preview(order)}. Pass a DataFrame that names them."
        )
    if headings is not None and not set(headings) <= set(classes):
        refuse_other_columns(saved)
    columns = place_labels(headings or order, classes, f"Member {saved.name!r}")
    outputs = _one_member(saved, headings or order, probas=table[None])
    return outputs.with_classes(np.array(classes), columns), is_named


class _Result:
    """The arrays of the joined outputs, which are filled one entry at a time."""

    def __init__(
        self,
        ours: list[OutputArrays],
        n_members: int,
        n_samples: int,
        n_classes: int,
        probas: bool,
    ) -> None:
        shape = n_members, n_samples, n_classes
        self.arrays: dict[str, Any] = {
            "given_kinds": np.empty(n_members, "U5"),
            "known": np.empty(shape[::2], bool),
        }
        if probas:
            self.arrays["probas"] = np.full(shape, np.nan)
        if any(part.has_raw_scores for part in ours):
            self.arrays["scores"] = np.full(shape, np.nan)
        if any(part.has_decision_values for part in ours):
            self.arrays["decision_values"] = np.full(shape, np.nan)
        if not probas or any(part.has_votes for part in ours):
            self.arrays["votes"] = np.full(shape[:2], ABSENT, np.int32)
        self.n_samples, self.n_filled = n_samples, 0

    def add(self, part: OutputArrays, rows: slice | np.ndarray) -> None:
        """Put in the next members. They are absent on all other rows."""
        members = slice(self.n_filled, self.n_filled + part.shape[1])
        self.n_filled = members.stop
        self.arrays["given_kinds"][members] = part.kinds
        self.arrays["known"][members] = part.known_classes
        if "probas" in self.arrays:
            self.arrays["probas"][members, rows] = part.probas_by_member()
        if "scores" in self.arrays:
            self.arrays["scores"][members, rows] = part.scores_by_member()
        if part.has_decision_values:
            values = part.decision_values_by_member()
            self.arrays["decision_values"][members, rows] = values
        if "votes" in self.arrays:
            self.arrays["votes"][members, rows] = part.votes_by_member()
        # The first entry that knows its folds, or its groups, speaks for all.
        if part.folds is not None:
            self.arrays.setdefault("folds", part.folds.among(self.n_samples, rows))
        if part.groups is not None and "groups" not in self.arrays:
            # Each further sample forms a new group.
            self.arrays["groups"] = (
                part.groups.max(initial=0) + 1 + np.arange(self.n_samples)
            )
            self.arrays["groups"][rows] = part.groups
