"""The penalised log loss, which is convex, and its minimum."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from .design import Block, Design
from .model import N_TRANSFORMS, Model
from .sample import Sample

# Penalties are in nats over all rows, so more rows outweigh them. That on the bias only
# keeps it finite for a class with no rows.
_MEAN_PENALTY = 30.0
_BIAS_PENALTY = 0.3
# As in Platt scaling, allow for the errors that so few rows cannot rule out: this much
# of one row is spread over all classes.
_DOUBT = 0.3
# Rough second derivatives of a row's loss in each transform's weight.
_CURVATURES = np.array([0.3, 0.9, 0.15, 0.15])


class Parameters(NamedTuple):
    """Views of the rows of one array, each row a model."""

    weights: np.ndarray
    mean_weights: np.ndarray
    bias: np.ndarray
    correction: np.ndarray


class Problem:
    """Fits several models at once, each under its own weights on a sample's rows."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.design = sample, Design(sample)
        n_members, n_classes = len(sample.members), sample.n_classes
        self._shapes = [
            (self.design.n_transforms, n_members),
            (N_TRANSFORMS,),
            (n_classes,),
            (n_classes, n_members * sample.corrected, n_classes),
        ]
        ends = np.cumsum([np.prod(shape) for shape in self._shapes]).tolist()
        self._slices = list(map(slice, [0, *ends], ends))
        self.size = ends[-1]
        self.doubt = _DOUBT / (sample.weight.sum() + 2)
        # The penalties pull toward this model, which is about the members' mean.
        self.soft_vote = self._filled(0.0, np.eye(N_TRANSFORMS)[0], 0.0, 0.0)

    def split(self, models: np.ndarray) -> Parameters:
        parts = zip(self._slices, self._shapes, strict=True)
        return Parameters(*(models[:, s].reshape(len(models), *to) for s, to in parts))

    def _filled(self, *values: float | np.ndarray) -> np.ndarray:
        model = np.empty((1, self.size))
        for part, value in zip(self.split(model), values, strict=True):
            part[...] = value
        return model[0]

    def restrict(self, models: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """Return the models without the parameters of the members left out."""
        weights, mean_weights, bias, correction = self.split(models)
        if correction.size:
            correction = correction[:, :, kept]
        parts = weights[:, :, kept], mean_weights, bias, correction
        return np.hstack([part.reshape(len(models), -1) for part in parts])

    def export(self, model: np.ndarray) -> Model:
        """Return one model as the arrays that ``apply_pool`` reads."""
        weights, mean_weights, bias, correction = self.split(model[None])
        padded = np.zeros((weights.shape[2], N_TRANSFORMS))
        padded[:, : weights.shape[1]] = weights[0].T
        return {
            "weights": padded,
            "mean_weights": mean_weights[0].copy(),
            "bias": bias[0].copy(),
            "correction": correction[0].transpose(1, 2, 0).copy(),
            "stretches": self.design.stretches,
        }

    def _losses(
        self, parameters: Parameters, rows: slice, block: Block
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each model's loss on each row, and its slope in the logits."""
        logits = block.logits(parameters.weights, parameters.correction)
        logits += (parameters.mean_weights @ block.mean_terms).reshape(logits.shape)
        logits += parameters.bias[:, :, None]
        logits -= logits.max(axis=1, keepdims=True)
        truth = np.s_[:, self.sample.y[rows], np.arange(logits.shape[2])]
        spread = self.doubt / logits.shape[1]
        loss = -(1 - self.doubt) * logits[truth] - spread * logits.sum(axis=1)
        residual = np.exp(logits, out=logits)
        total = residual.sum(axis=1)
        residual /= total[:, None]
        residual -= spread
        residual[truth] -= 1 - self.doubt
        return loss + np.log(total), residual

    def row_losses(self, models: np.ndarray) -> np.ndarray:
        parameters = self.split(models)
        return np.hstack([self._losses(parameters, *pair)[0] for pair in self.design])

    def loss(self, models: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the weighted log loss, summed over rows and models, and its gradient."""
        total, gradient = 0.0, np.zeros_like(models)
        parameters, slopes = self.split(models), self.split(gradient)
        for rows, block in self.design:
            loss, residual = self._losses(parameters, rows, block)
            total += (loss * weight[:, rows]).sum()
            residual *= weight[:, None, rows]
            block.add_slopes(residual, slopes.weights, slopes.correction)
            slopes.mean_weights[:] += (
                residual.reshape(len(models), -1) @ block.mean_terms.T
            )
            slopes.bias[:] += residual.sum(axis=2)
        return total, gradient

    def _curvature(self) -> np.ndarray:
        """Guess the loss's second derivatives, to give all parameters a like scale."""
        sample = self.sample
        answered = sample.n_answers[:, None] / len(sample.y)
        on_member = 0.9 if sample.hard else _CURVATURES[:, None]
        on_bias = 0.09 / sample.n_classes
        on_correction = answered * on_bias / sample.n_classes**0.5
        return sample.weight.sum() * self._filled(
            on_member * answered.T,
            _CURVATURES,
            on_bias,
            on_correction if sample.corrected else 0.0,
        )

    def solve(
        self, start: np.ndarray, weight: np.ndarray, penalties: np.ndarray, tol: float
    ) -> np.ndarray:
        """Return the best model for each row of ``weight``, from those in ``start``."""
        ridge = self._filled(penalties[0], _MEAN_PENALTY, _BIAS_PENALTY, penalties[1])
        scale = 1 / np.sqrt(ridge + self._curvature())
        centre = self.soft_vote

        def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            models = scaled.reshape(start.shape) * scale
            loss, gradient = self.loss(models, weight)
            offset = models - centre
            pull = ridge * offset
            return loss + (pull * offset).sum() / 2, ((gradient + pull) * scale).ravel()

        lower = np.tile(self._filled(0.0, 0.0, -np.inf, -np.inf), len(start))
        result = minimize(
            objective,
            (start / scale).ravel(),
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(lower, np.inf),
            options={"ftol": tol, "maxiter": 300},
        )
        return result.x.reshape(start.shape) * scale
