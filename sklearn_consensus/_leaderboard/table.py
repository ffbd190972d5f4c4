"""The rows to be scored: the members' outputs, the labels, weights and groups."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._held_out.record import HeldOut
from .._validation.labels import ABSENT


@dataclass(frozen=True)
class Table(HeldOut):
    """The record to be scored, with each sample once."""

    y: np.ndarray
    # Each labelled row's chance of being labelled. None means a plain random sample.
    label_probability: np.ndarray | None = None

    def take(self, positions: np.ndarray) -> Self:
        taken, chances = super().take(positions), self.label_probability
        if chances is None:
            return taken
        return replace(taken, label_probability=chances[positions])

    @property
    def is_weighted(self) -> bool:
        return self.sample_weight is not None or self.label_probability is not None

    def weights(self, rows: np.ndarray) -> np.ndarray:
        given = self.sample_weight
        return np.ones(len(rows)) if given is None else given[rows]

    def label_weights(self, rows: np.ndarray) -> np.ndarray:
        """Return the weights of labelled rows, which stand for the unlabelled too."""
        chances = self.label_probability
        return self.weights(rows) / (1 if chances is None else chances[rows])

    def labelled(self, rows: np.ndarray) -> np.ndarray:
        """Return which of ``rows`` have a label, and count."""
        return (self.y[rows] != ABSENT) & (self.weights(rows) > 0)

    def count_labelled(self, rows: np.ndarray) -> int:
        return int(np.count_nonzero(self.labelled(rows)))

    def independent_parts(self, rows: np.ndarray) -> np.ndarray:
        """Number the groups of ``rows`` from 0, or else the rows themselves."""
        if self.groups is None:
            return np.arange(len(rows))
        return np.unique(self.groups[rows], return_inverse=True)[1]

    def effective_size(self, rows: np.ndarray) -> float:
        """Return how many independent rows of equal weight tell as much as these."""
        weights = self.label_weights(rows)
        shares = np.bincount(self.independent_parts(rows), weights / weights.max())
        return shares.sum() ** 2 / (shares @ shares)
