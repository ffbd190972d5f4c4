"""The training rows as the terms that the logits are linear in, a block at a time.

Arrays here have the rows last, so that numpy's inner loops run along them. Parameters
have a first axis over several models, so that the folds share each pass over the terms:
``weights`` is (n_models, n_transforms, n_members), and ``correction`` is (n_models,
class scored, n_members, class given), or empty.
"""

from collections.abc import Iterator

import numpy as np

from ..._core.blocks import row_blocks
from ..ordering import list_labels
from .model import N_TRANSFORMS, transform
from .sample import Sample

# Blocks are kept up to this many bytes. Later ones are read again on every pass.
_CACHE_BYTES = 44 * 2**20
_BLOCK_SIZE = 2**17
# The first transform of 1, less that of 0.
_LABEL_GAIN = np.log(1.01 / 0.01)
# The members present make up for the absent by this power of their ratio. Independent
# members would want 0, and copies of each other 1.
_STRETCH = 0.5


def _fill_gaps(probas: np.ndarray, stretches: np.ndarray) -> tuple[np.ndarray, ...]:
    """Zero the gaps in place. Return each answer's stretch or 0, and the mean."""
    present = ~np.isnan(probas[:, :, 0])
    count = present.sum(axis=0)
    np.fmax(probas, 0.0, out=probas)
    return present * stretches[count], probas.sum(axis=0).T / np.maximum(count, 1)


class ProbaBlock:
    """Rows of probabilities, under every transform."""

    def __init__(self, sample: Sample, rows: slice, stretches: np.ndarray) -> None:
        probas = sample.read(rows)
        n_members, n_rows, n_classes = probas.shape
        scale, mean = _fill_gaps(probas, stretches)
        self.mean_terms = transform(mean).reshape(N_TRANSFORMS, -1)
        terms = transform(np.ascontiguousarray(probas.transpose(0, 2, 1)))
        if (scale != 1).any():
            terms *= scale[:, None]
        self.terms = terms.reshape(N_TRANSFORMS * n_members, -1)
        # This transform is four times the probabilities, so it serves the correction.
        self.linear = terms[2].reshape(n_members * n_classes, n_rows)
        self.nbytes = terms.nbytes + self.mean_terms.nbytes

    def logits(self, weights: np.ndarray, correction: np.ndarray) -> np.ndarray:
        """Return the members' part of the logits, (n_models, n_classes, n_rows)."""
        logits = weights.reshape(len(weights), -1) @ self.terms
        if correction.size:
            matrix = correction.reshape(-1, len(self.linear)) / 4
            logits += (matrix @ self.linear).reshape(logits.shape)
        return logits.reshape(len(weights), -1, self.linear.shape[1])

    def add_slopes(
        self, residual: np.ndarray, weights: np.ndarray, correction: np.ndarray
    ) -> None:
        """Add the transpose of ``logits``, applied to ``residual``, to the two arrays."""
        flat = residual.reshape(len(residual), -1)
        weights += (flat @ self.terms.T).reshape(weights.shape)
        if correction.size:
            matrix = residual.reshape(-1, residual.shape[2])
            correction += (matrix @ self.linear.T).reshape(correction.shape) / 4


class LabelBlock:
    """Rows of labels, stored by answer. On 0 and 1, one transform says what all do."""

    def __init__(self, sample: Sample, rows: slice, stretches: np.ndarray) -> None:
        n_classes, n_rows = sample.n_classes, rows.stop - rows.start
        self.by_row = sample.read_labels(rows)
        row, _, label = list_labels(self.by_row, n_classes)
        count = np.diff(self.by_row.indptr)
        self.by_row.data = stretches[count[row]]
        votes = np.bincount(label * n_rows + row, minlength=n_classes * n_rows)
        mean = votes.reshape(n_classes, n_rows) / np.maximum(count, 1)
        self.mean_terms = transform(mean).reshape(N_TRANSFORMS, -1)
        self.by_answer = self.by_row.T
        self.shape = n_classes, n_rows
        self.nbytes = 12 * len(row) + self.mean_terms.nbytes

    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each answer's member, and its place in a model's flat logits."""
        n_classes, n_rows = self.shape
        member, given = np.divmod(self.by_row.indices, n_classes)
        row = np.repeat(np.arange(n_rows), np.diff(self.by_row.indptr))
        return member, given * n_rows + row

    def logits(self, weights: np.ndarray, correction: np.ndarray) -> np.ndarray:
        gains = _LABEL_GAIN * weights[:, 0]
        n_classes, n_rows = self.shape
        if correction.size:
            matrix = correction + gains[:, None, :, None] * np.eye(n_classes)[:, None]
            logits = (self.by_row @ matrix.reshape(len(weights) * n_classes, -1).T).T
        else:
            member, place = self._places()
            votes = gains[:, member] * self.by_row.data
            logits = [np.bincount(place, one, n_classes * n_rows) for one in votes]
        return np.ascontiguousarray(logits, float).reshape(-1, n_classes, n_rows)

    def add_slopes(
        self, residual: np.ndarray, weights: np.ndarray, correction: np.ndarray
    ) -> None:
        if correction.size:
            matrix = (self.by_answer @ residual.reshape(-1, residual.shape[2]).T).T
            slopes = matrix.reshape(correction.shape)
            correction += slopes
            weights[:, 0] += _LABEL_GAIN * slopes.trace(axis1=1, axis2=3)
        else:
            member, place = self._places()
            for slope, one in zip(weights[:, 0], residual, strict=True):
                votes = one.ravel()[place] * self.by_row.data
                slope += _LABEL_GAIN * np.bincount(member, votes, len(slope))


Block = ProbaBlock | LabelBlock


def _row_size(sample: Sample) -> int:
    """Return how many numbers a row has before it is transformed."""
    if sample.hard:
        return int(sample.answers_per_row) // 4 + sample.n_classes
    return (len(sample.members) + 1) * sample.n_classes


def rows_in_cache(sample: Sample) -> int:
    return _CACHE_BYTES // (8 * N_TRANSFORMS * _row_size(sample))


class Design:
    """Iterates over a sample as pairs of a slice of its rows and their block."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.n_transforms = 1 if sample.hard else N_TRANSFORMS
        n_members, n_rows = len(sample.members), len(sample.y)
        usual = sample.answers_per_row
        self.stretches = (usual / np.arange(n_members + 1).clip(1)) ** _STRETCH
        self._slices = row_blocks(n_rows, max(_BLOCK_SIZE // _row_size(sample), 1))
        self._cache: list[Block] = []
        # Labels may take twice the room of a table with one float for each.
        self._room = max(_CACHE_BYTES, 16 * sample.n_answers.sum() * sample.hard)

    def __iter__(self) -> Iterator[tuple[slice, Block]]:
        yield from zip(self._slices, self._cache, strict=False)
        kind = LabelBlock if self.sample.hard else ProbaBlock
        for rows in self._slices[len(self._cache) :]:
            block = kind(self.sample, rows, self.stretches)
            self._room -= block.nbytes
            if self._room >= 0:
                self._cache.append(block)
            yield rows, block
