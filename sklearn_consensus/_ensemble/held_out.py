"""The members' outputs on rows that they were not trained on, and what they teach."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._combiners.adapter import bind_combiner, input_form, train_combiner
from .._combiners.base import ask_with_confidence
from .._members.cloning import clone_model
from .._members.splitting import first_tests
from .._outputs.outputs import MemberOutputs
from .._validation.options import check_weights


class HeldOut(NamedTuple):
    outputs: MemberOutputs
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

    def train(self, combiner: Any, verbose: bool = False) -> np.ndarray:
        """Fit a checked combiner, and return the members that it uses."""
        return train_combiner(combiner, self.outputs, self.y, self.sample_weight, verbose)


def cross_fit(
    combiner: Any, held_out: HeldOut, tests: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return labels, confidences and rows, each from a combiner that did not see the row.

    A clone of the combiner learns from all held-out rows but those of one of ``tests``,
    and answers for those. No member is fitted or called.
    """
    results = []
    for test in tests:
        tested = np.isin(held_out.rows, test)
        model, part = clone_model(combiner), held_out.take(np.flatnonzero(tested))
        used = held_out.take(np.flatnonzero(~tested)).train(model)
        outputs = part.outputs.take(members=used)
        fitted = bind_combiner(model, input_form(model), outputs)
        results.append((*ask_with_confidence(fitted, outputs), part.rows))
    labels, confidence, rows = map(np.concatenate, zip(*results, strict=True))
    return labels, confidence, rows
