"""The log loss and its gradient on a batch of training rows, for each kind of answer.

A batch holds the terms that the logits are linear in. It serves several models at once,
so that the folds share each pass over the terms. Logits have the shape (n_models,
n_classes, n_rows).

A row's target is its class, less a share ``doubt`` that is spread over all classes.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.sparse import csr_array

from ..ordering import list_labels
from .model import N_TRANSFORMS, transform, transform_gain
from .parameters import Parameters
from .sample import Sample

_LABEL_GAIN = transform_gain(np.ones(1))[0, 0]


class LossBatch(ABC):
    """Some rows of a sample."""

    nbytes: int

    def __init__(self, sample: Sample, rows: slice) -> None:
        self.rows, self.y, self.doubt = rows, sample.y[rows], sample.doubt
        self.n_classes, self.n_rows = sample.n_classes, len(self.y)

    @abstractmethod
    def predict(self, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
        """Return each model's loss on each row, and its probabilities."""

    @abstractmethod
    def add_gradient(
        self,
        parameters: Parameters,
        probas: np.ndarray,
        weight: np.ndarray,
        gradient: Parameters,
    ) -> None:
        """Add the gradient of the weighted losses. This may overwrite ``probas``."""


class DenseBatch(LossBatch):
    """A batch that computes the logit of every class."""

    @abstractmethod
    def _logits(self, parameters: Parameters) -> np.ndarray:
        """Return the logits without the bias."""

    @abstractmethod
    def _add_slopes(self, residual: np.ndarray, gradient: Parameters) -> None:
        """Add the transpose of ``_logits``, applied to ``residual``."""

    def predict(self, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
        logits = self._logits(parameters)
        logits += parameters.bias[:, :, None].astype(logits.dtype)
        logits -= logits.max(axis=1, keepdims=True)
        truth = logits[:, self.y, np.arange(self.n_rows)]
        loss = -(1 - self.doubt) * truth - self.doubt / self.n_classes * logits.sum(
            axis=1
        )
        # Arithmetic on numbers near the smallest float32 is many times slower.
        probas = np.exp(np.maximum(logits, -40.0, out=logits), out=logits)
        total = probas.sum(axis=1)
        probas *= 1 / total[:, None]
        return loss + np.log(total, dtype=float), probas

    def add_gradient(
        self,
        parameters: Parameters,
        probas: np.ndarray,
        weight: np.ndarray,
        gradient: Parameters,
    ) -> None:
        residual = probas
        residual[:, self.y, np.arange(self.n_rows)] -= 1 - self.doubt
        residual -= self.doubt / self.n_classes
        residual *= weight[:, None].astype(residual.dtype)
        gradient.bias[:] += residual.sum(axis=2)
        self._add_slopes(residual, gradient)


class ProbaBatch(DenseBatch):
    """Rows of probabilities, under every transform."""

    def __init__(self, sample: Sample, rows: slice, dtype: type[np.floating]) -> None:
        super().__init__(sample, rows)
        # numpy is quick along the axis that is last in memory, if that axis is long.
        self._classes_last = not sample.corrected and self.n_classes > self.n_rows
        n_members = len(sample.members)
        probas = np.empty((n_members + 1, self.n_classes * self.n_rows), dtype)
        by_member, mean = self.by_class(probas[:-1]), self.by_class(probas[-1:])[0]
        by_member[...] = sample.read(rows).swapaxes(1, 2)
        present = ~np.isnan(by_member[:, 0])
        count = present.sum(axis=0)
        if not present.all():
            np.fmax(by_member, 0.0, out=by_member)
        mean[...] = by_member.sum(axis=0) / np.maximum(count, 1).astype(dtype)

        # A row for each weight, in the order of the parameters.
        self.terms = np.empty((N_TRANSFORMS * len(probas), probas.shape[1]), dtype)
        member_terms = self.terms[:-N_TRANSFORMS].reshape(N_TRANSFORMS, n_members, -1)
        transform(probas[:-1], out=member_terms)
        transform(probas[-1], out=self.terms[-N_TRANSFORMS:])
        scale = present * sample.stretches[count]
        if (scale != 1).any():
            self.by_class(member_terms)[...] *= scale[:, None].astype(dtype)
        # This transform is four times the probabilities, so it serves the correction.
        self.linear = member_terms[2].reshape(-1, self.n_rows)
        self.nbytes = self.terms.nbytes

    def by_class(self, flat: np.ndarray) -> np.ndarray:
        """View the last axis, a number for each row and class, as (n_classes, n_rows)."""
        if self._classes_last:
            return flat.reshape(*flat.shape[:-1], self.n_rows, -1).swapaxes(-1, -2)
        return flat.reshape(*flat.shape[:-1], -1, self.n_rows)

    def flatten(self, by_class: np.ndarray) -> np.ndarray:
        """Undo ``by_class``."""
        in_memory = by_class.swapaxes(1, 2) if self._classes_last else by_class
        return in_memory.reshape(len(by_class), -1)

    def take_rows(self, by_class: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Copy ``by_class[..., rows]``, and keep the order of the axes in memory."""
        if self._classes_last:
            return by_class.swapaxes(-1, -2).take(rows, axis=-2).swapaxes(-1, -2)
        return by_class.take(rows, axis=-1)

    def _logits(self, parameters: Parameters) -> np.ndarray:
        weights, mean_weights, _, correction = parameters
        dtype = self.terms.dtype
        weights = np.hstack(
            [weights.reshape(len(weights), -1), mean_weights], dtype=dtype
        )
        logits = self.by_class(weights @ self.terms)
        if correction.size:
            matrix = correction.astype(dtype).reshape(-1, len(self.linear)) / 4
            logits += (matrix @ self.linear).reshape(logits.shape)
        return logits

    def _add_slopes(self, residual: np.ndarray, gradient: Parameters) -> None:
        weights, mean_weights, _, correction = gradient
        slopes = self.flatten(residual) @ self.terms.T
        weights += slopes[:, :-N_TRANSFORMS].reshape(weights.shape)
        mean_weights += slopes[:, -N_TRANSFORMS:]
        if correction.size:
            matrix = residual.reshape(-1, self.n_rows)
            correction += (matrix @ self.linear.T).reshape(correction.shape) / 4


class CorrectedLabelBatch(DenseBatch):
    """Rows of labels, where the correction lets a label move every class's logit."""

    def __init__(self, sample: Sample, rows: slice) -> None:
        super().__init__(sample, rows)
        self.by_row = sample.read_labels(rows)
        row, _, label = list_labels(self.by_row, self.n_classes)
        count = np.diff(self.by_row.indptr)
        self.by_row.data = sample.stretches[count[row]]
        self.by_answer = self.by_row.T
        votes = np.bincount(
            label * self.n_rows + row, minlength=self.n_classes * self.n_rows
        )
        mean = votes.reshape(self.n_classes, self.n_rows) / np.maximum(count, 1)
        self.mean_terms = transform(mean).reshape(N_TRANSFORMS, -1)
        self.nbytes = 12 * len(row) + self.mean_terms.nbytes

    def _logits(self, parameters: Parameters) -> np.ndarray:
        weights, mean_weights, _, correction = parameters
        gains = _LABEL_GAIN * weights[:, 0]
        matrix = correction + gains[:, None, :, None] * np.eye(self.n_classes)[:, None]
        logits = (mean_weights @ self.mean_terms).reshape(-1, self.n_rows)
        logits += (self.by_row @ matrix.reshape(len(logits), -1).T).T
        return logits.reshape(-1, self.n_classes, self.n_rows)

    def _add_slopes(self, residual: np.ndarray, gradient: Parameters) -> None:
        weights, mean_weights, _, correction = gradient
        matrix = (self.by_answer @ residual.reshape(-1, self.n_rows).T).T
        slopes = matrix.reshape(correction.shape)
        correction += slopes
        weights[:, 0] += _LABEL_GAIN * slopes.trace(axis1=1, axis2=3)
        mean_weights += residual.reshape(len(residual), -1) @ self.mean_terms.T


class LabelBatch(LossBatch):
    """Rows of labels without a correction, at a cost that does not grow with the classes.

    A *cell* is a row and a class that some member gave it. Any other class's logit is its
    bias, so the softmax's denominator is a total over all biases, plus the cells' excess.
    The probabilities are those of the cells, and then 1 / denominator for each row.
    """

    def __init__(self, sample: Sample, rows: slice) -> None:
        super().__init__(sample, rows)
        labels = sample.read_labels(rows)
        row, member, label = list_labels(labels, self.n_classes)
        count = np.diff(labels.indptr)
        cells, cell, votes = np.unique(
            row * self.n_classes + label, return_inverse=True, return_counts=True
        )
        self.row, self.label = np.divmod(cells, self.n_classes)
        self.member_terms = csr_array(
            (_LABEL_GAIN * sample.stretches[count[row]], (cell, member)),
            shape=(len(cells), len(sample.members)),
        )
        self.mean_terms = transform_gain(votes / count[self.row])
        right = self.label == self.y[self.row]
        self.target = (1 - self.doubt) * right + self.doubt / self.n_classes
        self.nbytes = 16 * len(row) + 64 * len(cells)

    def _by_row(self, of_cells: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(self.row, one, self.n_rows) for one in of_cells])

    def predict(self, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
        weights, mean_weights, bias, _ = parameters
        bias = bias - bias.max(axis=1, keepdims=True)
        base = np.exp(bias)
        excess = mean_weights @ self.mean_terms + (self.member_terms @ weights[:, 0].T).T
        logits = excess + bias.take(self.label, axis=1)
        top = np.zeros((len(bias), self.n_rows))
        for of_rows, of_cells in zip(top, logits, strict=True):
            np.maximum.at(of_rows, self.row, of_cells)
        cells, unit = np.exp(logits - top.take(self.row, axis=1)), np.exp(-top)
        others = base.sum(axis=1)[:, None] - self._by_row(base.take(self.label, axis=1))
        total = self._by_row(cells) + unit * others.clip(0)
        loss = top + np.log(total) - self._by_row(excess * self.target)
        loss -= (1 - self.doubt) * bias[:, self.y] + self.doubt * bias.mean(axis=1)[
            :, None
        ]
        return loss, np.hstack([cells / total.take(self.row, axis=1), unit / total])

    def add_gradient(
        self,
        parameters: Parameters,
        probas: np.ndarray,
        weight: np.ndarray,
        gradient: Parameters,
    ) -> None:
        cells, units = np.split(probas, [len(self.row)], axis=1)
        cell_weight = weight.take(self.row, axis=1)
        residual = (cells - self.target) * cell_weight
        gradient.weights[:, 0] += (self.member_terms.T @ residual.T).T
        gradient.mean_weights[:] += residual @ self.mean_terms.T
        for model, bias in enumerate(parameters.bias):
            base, unit = np.exp(bias - bias.max()), units[model] * weight[model]
            excess = cells[model] * cell_weight[model] - base[self.label] * unit[self.row]
            expected = base * unit.sum() + np.bincount(self.label, excess, len(bias))
            seen = np.bincount(self.y, weight[model], len(bias))
            gradient.bias[model] += (
                expected - (1 - self.doubt) * seen - self.doubt * seen.mean()
            )
