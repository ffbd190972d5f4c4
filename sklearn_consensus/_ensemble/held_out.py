"""The members' held-out outputs, and cross-fitting a combiner on them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._combiners.adapter import adapt_combiner, input_form, train_combiner
from .._combiners.base import BaseCombiner, ask_with_confidence
from .._held_out.splitting import Split, first_tests
from .._members.cloning import clone_model
from .._outputs.arrays import OutputArrays
from .._outputs.outputs import as_outputs
from .._validation.labels import factorize, to_labels
from .._validation.options import check_weights


class HeldOut(NamedTuple):
    """The members' outputs on rows that they were not trained on."""

    outputs: OutputArrays
    rows: np.ndarray  # of X, for each row of the outputs
    y: np.ndarray | None = None  # positions of those rows' classes, or ABSENT
    sample_weight: np.ndarray | None = None

    def with_targets(self, y: np.ndarray | None, sample_weight: Any) -> "HeldOut":
        """Add the classes and the weights of these rows, from those of all rows."""
        if sample_weight is not None:
            n_samples = len(self.rows if y is None else y)
            weights = check_weights(sample_weight, n_samples, "sample_weight", "sample")
            sample_weight = weights[self.rows]
        return self._replace(
            y=None if y is None else y[self.rows], sample_weight=sample_weight
        )

    def take(self, positions: np.ndarray) -> "HeldOut":
        outputs, *arrays = self
        cut: list[Any] = [None if own is None else own[positions] for own in arrays]
        return HeldOut(outputs.take(positions), *cut)

    def without_repeats(self) -> "HeldOut":
        """Keep the first output on each sample that several folds tested."""
        first = np.sort(first_tests(self.rows))
        return self if len(first) == len(self.rows) else self.take(first)


class FittedFold(NamedTuple):
    combiner: BaseCombiner  # trained without the fold's rows
    used: np.ndarray  # the members that it reads
    outputs: OutputArrays  # of those members, on the fold's rows
    rows: np.ndarray


def fit_out_of_fold(
    combiner: Any, held_out: HeldOut, splits: Iterable[Split]
) -> Iterator[FittedFold]:
    """Train a clone of the combiner for each split of the held-out rows."""
    for train, test in splits:
        model, part = clone_model(combiner), held_out.take(test)
        data = held_out.take(train)
        used = train_combiner(model, data.outputs, data.y, data.sample_weight)
        outputs = part.outputs.take(members=used)
        fitted = adapt_combiner(model, input_form(model), outputs)
        yield FittedFold(fitted, used, outputs, part.rows)


def cross_fit(
    combiner: Any, held_out: HeldOut, tests: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return labels, confidences and rows, each from a combiner that did not see the row.

    A clone of the combiner learns from all held-out rows but those of one of ``tests``,
    and answers for those. No member is fitted or called.
    """
    tested = (np.isin(held_out.rows, test) for test in tests)
    splits = ((np.flatnonzero(~own), np.flatnonzero(own)) for own in tested)
    results = [
        (*ask_with_confidence(fold.combiner, as_outputs(fold.outputs)), fold.rows)
        for fold in fit_out_of_fold(combiner, held_out, splits)
    ]
    labels, confidence, rows = map(np.concatenate, zip(*results, strict=True))
    return labels, confidence, rows


def keep_rows(
    held_out: HeldOut, ids: Any, groups: Any, splits: Sequence[Split]
) -> dict[str, Any]:
    """Return what ``keep_outputs`` stores, in the order of X, whose rows have ``ids``."""
    outputs, rows, y, sample_weight = held_out.take(held_out.rows.argsort())
    folds = np.zeros(len(rows), np.intp)
    for number, (_, test) in reversed(list(enumerate(splits))):
        folds[rows.searchsorted(test)] = number
    if y is not None:
        y = to_labels(y, outputs.classes)
    return {
        "outputs": as_outputs(
            replace(outputs, row_numbers=rows, ids=None if ids is None else ids[rows])
        ),
        "y": y,
        "sample_weight": sample_weight,
        "groups": None if groups is None else factorize(groups)[1][rows],
        "folds": folds,
    }
