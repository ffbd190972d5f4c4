"""A stack of probabilities that is read block by block, and never held whole."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .blocks import cache_blocks

# A slice -> a fresh (n_members, n_rows, n_classes), NaN where a member is absent.
ReadSlice = Callable[[slice], np.ndarray]


def is_present(probas: np.ndarray) -> np.ndarray:
    """Return which members answered on each sample of a checked block."""
    return ~np.isnan(probas[:, :, 0])


@dataclass(frozen=True)
class Samples:
    """The samples that count: those of positive weight on which a member answered."""

    read: ReadSlice
    shape: tuple[int, ...]
    weight: np.ndarray

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yield each block's probabilities, who is present, and the samples' numbers."""
        n_members, n_samples, n_classes = self.shape
        for rows in cache_blocks(n_samples, n_members * n_classes):
            probas = self.read(rows)
            present = is_present(probas)
            kept = np.flatnonzero(present.any(axis=0) & (self.weight[rows] > 0))
            if len(kept) < present.shape[1]:
                probas, present = probas.take(kept, axis=1), present.take(kept, axis=1)
            if len(kept):
                yield probas, present, rows.start + kept

    def thinned(self, step: int) -> Self:
        """Keep one in ``step`` of the samples of positive weight."""
        kept = np.flatnonzero(self.weight)[::step]
        weight = np.zeros_like(self.weight)
        weight[kept] = self.weight[kept]
        return replace(self, weight=weight)

    def tabulate(
        self,
        summarise: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray],
        dtype: type | np.dtype,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return one value for each member and sample, and the samples' weights."""
        table, weight = np.empty(self.shape[:2], dtype), np.empty(self.shape[1])
        filled = 0
        for probas, present, index in self:
            rows = slice(filled, filled + len(index))
            table[:, rows] = summarise(probas, present, index)
            weight[rows] = self.weight[index]
            filled = rows.stop
        return table[:, :filled], weight[:filled]

    def votes(self) -> tuple[np.ndarray, np.ndarray]:
        """Tabulate each member's first largest column, or -1 where it is absent."""
        return self.tabulate(
            lambda probas, present, _: np.where(present, probas.argmax(axis=2), -1),
            np.min_scalar_type(-self.shape[2]),
        )
