"""The training rows as a series of batches, kept in memory as far as there is room."""

from collections.abc import Iterator

import numpy as np

from ..._core.blocks import row_blocks
from .batches import CorrectedLabelBatch, LabelBatch, LossBatch, ProbaBatch
from .sample import Sample

# Batches are kept up to this many bytes. Later ones are read again on every pass.
_CACHE_BYTES = 64 * 2**20
_BATCH_SIZE = 2**16
# From this many probabilities, their terms are float32, which halves the time of a pass.
# Sums over the batches, and the parameters, stay float64.
_SINGLE_PRECISION_FROM = 2**17


def row_size(sample: Sample) -> int:
    """Return about how many numbers a row has before it is transformed."""
    n_classes, n_answers = sample.n_classes, int(sample.answers_per_row)
    if not sample.hard:
        return (len(sample.members) + 1) * n_classes
    return n_answers // 4 + (n_classes if sample.corrected else min(n_classes, n_answers))


class Design:
    """Iterates over the batches of a sample."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        n_rows, size = len(sample.y), row_size(sample)
        self._dtype = (
            np.float32 if n_rows * size >= _SINGLE_PRECISION_FROM else np.float64
        )
        self._slices = row_blocks(n_rows, max(_BATCH_SIZE // size, 1))
        self._cache: list[LossBatch] = []
        # Labels may take twice the room of one float for each.
        self._room = max(_CACHE_BYTES, 16 * sample.n_answers.sum() * sample.hard)

    def _read(self, rows: slice) -> LossBatch:
        if not self.sample.hard:
            return ProbaBatch(self.sample, rows, self._dtype)
        kind = CorrectedLabelBatch if self.sample.corrected else LabelBatch
        return kind(self.sample, rows)

    def __iter__(self) -> Iterator[LossBatch]:
        yield from self._cache
        for rows in self._slices[len(self._cache) :]:
            batch = self._read(rows)
            self._room -= batch.nbytes
            if self._room >= 0:
                self._cache.append(batch)
            yield batch
