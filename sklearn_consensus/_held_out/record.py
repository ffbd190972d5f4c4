"""The record of held-out outputs: all that is needed to train or score a combiner."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._outputs.arrays import OutputArrays
from .._outputs.outputs import arrays_of, as_outputs
from .._validation.options import check_weights
from .._validation.target import align_sample_weight
from .groups import number_groups
from .splitting import Split, first_tests


@dataclass(frozen=True)
class HeldOut:
    """The members' outputs on rows that they were not trained on, in the order of X.

    A row that several folds tested stands once for each. The outputs themselves carry
    each row's fold and group, so that they still know them when a user takes them away.
    """

    outputs: OutputArrays
    rows: np.ndarray  # of X, for each row of the outputs
    y: np.ndarray | None  # positions among the classes, or ABSENT
    sample_weight: np.ndarray | None
    # The rows of X that each fold trained on and tested. It is empty if no folds were
    # run, and None in an ensemble that was stored before they were recorded.
    splits: list[Split] | None
    order: list[Any] | None = None  # of the classes, if y was an ordered Categorical

    @property
    def groups(self) -> np.ndarray | None:
        return self.outputs.groups

    def take(self, positions: np.ndarray) -> Self:
        def cut(values: np.ndarray | None) -> np.ndarray | None:
            return None if values is None else values[positions]

        ids = cut(self.outputs.ids)
        return replace(
            self,
            outputs=replace(self.outputs.take(positions), ids=ids),
            rows=self.rows[positions],
            y=cut(self.y),
            sample_weight=cut(self.sample_weight),
        )

    def without_repeats(self) -> Self:
        """Keep the first output on each sample that several folds tested."""
        first = first_tests(self.rows)
        return self if len(first) == len(self.rows) else self.take(first)

    def to_dict(self) -> dict[str, Any]:
        """Return public classes and plain data, for a pickle."""
        return vars(self) | {"outputs": as_outputs(self.outputs)}

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        return replace(cls(**state), outputs=arrays_of(state["outputs"]))


def record_of(
    outputs: OutputArrays, y: np.ndarray | None, sample_weight: Any, groups: Any = None
) -> HeldOut:
    """Return the record of saved outputs. Weights and groups are matched to their ids."""
    n_samples, ids = len(outputs), outputs.ids
    if sample_weight is not None:
        sample_weight = align_sample_weight(sample_weight, ids)
        sample_weight = check_weights(sample_weight, n_samples, "sample_weight", "sample")
    if groups is not None:
        outputs = replace(outputs, groups=number_groups(groups, n_samples, ids))
    return HeldOut(outputs, np.arange(n_samples), y, sample_weight, [])
