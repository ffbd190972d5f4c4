"""An estimate of the loss's second derivatives, on rows of probabilities.

A member's four transforms are nearly proportional, and members resemble each other. A
solver that does not know how the weights interact needs many times more passes. So the
weights get a full matrix. The bias and the correction join it if they are few and the
rows are many, and otherwise get only their diagonal.
"""

import numpy as np

from .batches import LossBatch, ProbaBatch
from .newton import Hessian
from .parameters import Layout
from .sample import Sample

_FEW_PARAMETERS = 200
# The matrix is estimated from about this many rows for each of its columns.
_ROWS_PER_COLUMN = 32
# Raising the diagonal by this share keeps the matrix invertible under rounding errors.
_DAMPING = 1e-6
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Curvature:
    """Adds up, batch by batch, a matrix for the first parameters and a diagonal."""

    def __init__(self, sample: Sample, layout: Layout) -> None:
        self.sample, self.layout = sample, layout
        most = min(_FEW_PARAMETERS, len(sample.y) / _ROWS_PER_COLUMN)
        self._whole = layout.size <= most
        size = layout.size if self._whole else layout.n_weights
        self._matrix = np.zeros((size, size))
        self._diagonal = np.zeros((1, layout.size))
        self._share = _ROWS_PER_COLUMN * size / len(sample.y)

    def add(self, batch: LossBatch, probas: np.ndarray, weight: np.ndarray) -> None:
        """Add a batch's rows. Several models share one estimate, made at their mean."""
        assert isinstance(batch, ProbaBatch)
        probas, weight = probas.mean(axis=0), weight.mean(axis=0)
        variance = probas * (1 - probas) * weight.astype(probas.dtype)
        if not self._whole:
            _, _, bias, correction = self.layout.split(self._diagonal)
            bias += variance.sum(axis=1)
            if correction.size:
                correction += (variance @ batch.linear.T**2).reshape(
                    correction.shape
                ) / 16

        chance = self._chances(variance)
        # Evenly spread numbers stand in for random ones. Rows with equal keys share one.
        rows = np.flatnonzero(
            self.sample.row_keys[batch.rows] * _GOLDEN_RATIO % 1 < chance
        )
        probas, terms = batch.take_rows(probas, rows), self._terms(batch, rows)
        terms -= np.einsum("tkn,kn->tn", terms, probas)[:, None]
        terms *= np.sqrt(probas * (weight[rows] / chance[rows]).astype(probas.dtype))
        flat = batch.flatten(terms)
        self._matrix += flat @ flat.T

    def with_ridge(self, ridge: np.ndarray) -> Hessian:
        """Return the second derivatives of the loss and of a penalty on each square."""
        size = len(self._matrix)
        added = ridge[:size] + _DAMPING * self._matrix.diagonal()
        return Hessian(self._matrix + np.diag(added), (self._diagonal[0] + ridge)[size:])

    def _chances(self, variance: np.ndarray) -> np.ndarray:
        """Return each row's chance to be used, from its part in each class's variance.

        Rows whose class is sure are seldom used, and those of a rare class often.
        """
        parts = variance / (variance.sum(axis=1, keepdims=True) + 1e-30)
        return np.minimum(self._share * variance.shape[1] * parts.mean(axis=0), 1.0)

    def _terms(self, batch: ProbaBatch, rows: np.ndarray) -> np.ndarray:
        """Return the logits' slope in each parameter, (size, n_classes, n_rows)."""
        terms = batch.take_rows(batch.by_class(batch.terms), rows)
        if not self._whole:
            return terms
        shape = batch.n_classes, len(rows)
        eye = np.eye(batch.n_classes, dtype=terms.dtype)[:, :, None]
        parts = [terms, np.broadcast_to(eye, (batch.n_classes, *shape))]
        if self.sample.corrected:
            given = batch.linear[:, rows] / 4
            n_entries = batch.n_classes * len(given)
            parts.append((eye[:, None] * given[:, None]).reshape(n_entries, *shape))
        return np.concatenate(parts)
