"""Train or cross-validate a combiner on the record. No member is fitted or called."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._combiners.adapter import adapt_combiner, as_combiner, input_form, train_combiner
from .._combiners.base import BaseCombiner
from .._members.cloning import clone_model
from .._outputs.fold_marks import FoldMarks
from .._outputs.outputs import MemberOutputs, as_outputs
from .._validation.labels import ABSENT
from .record import HeldOut
from .splitting import Split

# More folds than this, as from LeaveOneOut, are merged.
_MOST_FOLDS = 5
# A selection of the rows may lie nearly all in one fold, which leaves few to train on.
_LARGEST_FOLD = 2 / 3


class FittedFold(NamedTuple):
    combiner: BaseCombiner  # trained without the fold's rows
    used: np.ndarray  # the members that it reads
    outputs: MemberOutputs  # of those members, on the fold's rows
    rows: np.ndarray
    model: Any  # the trained clone, which ``combiner`` is or adapts


def train_on_record(
    combiner: Any, held_out: HeldOut, verbose: bool = False
) -> np.ndarray:
    """Fit a checked combiner, and return the positions of the members that it uses."""
    if not as_combiner(combiner).learns_from_repeats:
        held_out = held_out.without_repeats()
    outputs, y, weights = held_out.outputs, held_out.y, held_out.sample_weight
    return train_combiner(combiner, outputs, y, weights, verbose)


def cross_fit(
    combiner: Any, held_out: HeldOut, splits: Iterable[Split]
) -> Iterator[FittedFold]:
    """Train a clone of the combiner for each split of the record's positions."""
    for train, test in splits:
        model = clone_model(combiner)
        used = train_on_record(model, held_out.take(train))
        outputs = held_out.outputs.take(test, used)
        fitted = adapt_combiner(model, input_form(model), outputs)
        yield FittedFold(fitted, used, as_outputs(outputs), held_out.rows[test], model)


def follow_folds(held_out: HeldOut) -> list[Split] | None:
    """Return splits of the record's positions along the folds that made its outputs.

    What those kept together then stays together, and a combiner never trains on rows
    that its fold's members were denied, such as later ones. None means that there are
    no folds to follow, and that the rows have to be cut anew.
    """
    marks, groups = held_out.outputs.folds, held_out.groups
    if marks is None:
        return None
    if marks.trained is not None:
        return _follow_training_rows(marks, groups)
    rows = np.flatnonzero(held_out.outputs.find_answered() | (marks.tested != ABSENT))
    if not len(rows) or ABSENT in marks.tested[rows]:
        return None
    folds = np.unique(marks.tested[rows], return_inverse=True)[1] % _MOST_FOLDS
    if np.bincount(folds).max() > _LARGEST_FOLD * len(rows):
        return None
    splits = [(rows[folds != k], rows[folds == k]) for k in range(folds.max() + 1)]
    if groups is not None and any(np.isin(groups[a], groups[b]).any() for a, b in splits):
        return None  # The groups came later, and the folds know nothing of them.
    return splits


def _follow_training_rows(marks: FoldMarks, groups: np.ndarray | None) -> list[Split]:
    """A fold that trained on no held-out row, as the first in time, is left out."""
    assert marks.trained is not None
    splits = []
    for fold, train in enumerate(marks.trained.T):
        test = marks.tested == fold
        if groups is not None:
            train = train & ~np.isin(groups, groups[test])
        if train.any() and test.any():
            splits.append((np.flatnonzero(train), np.flatnonzero(test)))
    if not splits:
        raise ValueError(
            "A combiner cannot be cross-validated along the folds that made these "
            "outputs: none of them trained on rows that another tested, outside its own "
            "groups. Pass a cv for the held-out rows, such as TimeSeriesSplit(3)."
        )
    return splits
