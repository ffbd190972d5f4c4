"""The penalised log loss, which is convex, and its minimum."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import Bounds, minimize

from .curvature import Curvature
from .design import Design
from .model import N_TRANSFORMS, FittedPool
from .newton import Hessian, Objective, minimize_together
from .parameters import Layout
from .sample import Sample

# Penalties are in nats over all rows, so more rows outweigh them. With enough rows, that
# on the bias only keeps it finite for a class that has none.
_MEAN_PENALTY = 30.0
_BIAS_PENALTY = 0.3
# Rough second derivatives of a row's loss in each transform's weight.
_CURVATURES = np.array([0.3, 0.9, 0.15, 0.15])
# A row's loss is known to about this many nats, in float32.
_ROUNDING = 1e-7
# With more weights, a matrix of their second derivatives costs more than it saves.
MOST_WEIGHTS = 256


class Problem:
    """Fits several models at once, each with different weights on a sample's rows."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.design, self.layout = sample, Design(sample), Layout(sample)
        # The penalties pull toward this model, which is about the members' mean. The
        # first transform lifts low probabilities, and few rows cannot undo that. They get
        # the second, which leaves the mean almost as it is, unless it counts votes.
        second = 0.0 if sample.hard else 1 - 1 / sample.scarcity
        on_mean = np.array([1 - second, second, 0.0, 0.0])
        self.soft_vote = self.layout.fill(0.0, on_mean, 0.0, 0.0)

    def export(self, model: np.ndarray) -> FittedPool:
        """Return one model as the arrays that ``apply_pool`` reads."""
        weights, mean_weights, bias, correction = self.layout.split(model[None])
        padded = np.zeros((weights.shape[2], N_TRANSFORMS))
        padded[:, : weights.shape[1]] = weights[0].T
        return {
            "weights": padded,
            "mean_weights": mean_weights[0].copy(),
            "bias": bias[0].copy(),
            "correction": correction[0].transpose(1, 2, 0).copy(),
            "stretches": self.sample.stretches,
        }

    def in_input_order(self, model: FittedPool) -> FittedPool:
        """Make an exported model fit the caller's order of members and classes."""
        members, columns = self.sample.members, np.argsort(self.sample.classes)
        return model | {
            "order": np.searchsorted(np.sort(members), members),
            "bias": model["bias"][columns],
            "correction": model["correction"].take(columns, axis=1).take(columns, axis=2),
        }

    def row_losses(self, models: np.ndarray) -> np.ndarray:
        parameters = self.layout.split(models)
        return np.hstack([batch.predict(parameters)[0] for batch in self.design])

    def loss(
        self, models: np.ndarray, weight: np.ndarray, curvature: Curvature | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each model's weighted log loss and its gradient, in one pass.

        The same pass fills ``curvature``, if it is given.
        """
        total, gradient = np.zeros(len(models)), np.zeros_like(models)
        parameters, slopes = self.layout.split(models), self.layout.split(gradient)
        for batch in self.design:
            losses, probas = batch.predict(parameters)
            total += (losses * weight[:, batch.rows]).sum(axis=1)
            if curvature is not None:
                curvature.add(batch, probas, weight[:, batch.rows])
            batch.add_gradient(parameters, probas, weight[:, batch.rows], slopes)
        return total, gradient

    def _guess_curvature(self) -> np.ndarray:
        """Guess the loss's second derivatives, to give all parameters a like scale."""
        sample = self.sample
        answered = sample.n_answers[:, None] / len(sample.y)
        on_member = 0.9 if sample.hard else _CURVATURES[:, None]
        on_bias = 0.09 / sample.n_classes
        on_correction = answered * on_bias / sample.n_classes**0.5
        return sample.weight.sum() * self.layout.fill(
            on_member * answered.T,
            _CURVATURES,
            on_bias,
            on_correction if sample.corrected else 0.0,
        )

    def solve(
        self,
        start: np.ndarray,
        weight: np.ndarray,
        penalties: np.ndarray,
        tol: float,
        report: Callable[[float], None] | None = None,
    ) -> np.ndarray:
        """Return the best model for each row of ``weight``, from those in ``start``.

        ``report`` gets the log loss after each pass over the rows.
        """
        layout = self.layout
        on_bias = _BIAS_PENALTY * self.sample.bias_restraint
        ridge = layout.fill(penalties[0], _MEAN_PENALTY, on_bias, penalties[1])

        def objective(
            models: np.ndarray, with_hessian: bool
        ) -> tuple[np.ndarray, np.ndarray, Hessian | None]:
            curvature = Curvature(self.sample, layout) if with_hessian else None
            loss, gradient = self.loss(models, weight, curvature)
            if report is not None:
                report(loss.sum())
            offset = models - self.soft_vote
            pull = ridge * offset
            hessian = None if curvature is None else curvature.with_ridge(ridge)
            return loss + (pull * offset).sum(axis=1) / 2, gradient + pull, hessian

        if not self.sample.hard and layout.n_weights <= MOST_WEIGHTS:
            atol = _ROUNDING * weight.sum()
            return minimize_together(objective, start, layout.n_weights, tol, atol)

        # A label has one transform, so the weights interact less, and scipy will do.
        return self._solve_with_scipy(objective, start, ridge, tol)

    def _solve_with_scipy(
        self, objective: Objective, start: np.ndarray, ridge: np.ndarray, tol: float
    ) -> np.ndarray:
        scale = 1 / np.sqrt(ridge + self._guess_curvature())

        def scaled_objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient, _ = objective(scaled.reshape(start.shape) * scale, False)
            return loss.sum(), (gradient * scale).ravel()

        lower = np.tile(self.layout.fill(0.0, 0.0, -np.inf, -np.inf), len(start))
        result = minimize(
            scaled_objective,
            (start / scale).ravel(),
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(lower, np.inf),
            options={"ftol": tol, "maxiter": 300},
        )
        return result.x.reshape(start.shape) * scale
