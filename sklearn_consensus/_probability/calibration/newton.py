"""Minimise several convex functions at once, with few evaluations.

This is L-BFGS with bounds. It starts from an estimate of the second derivatives, where
scipy's starts from a multiple of the identity. Each step goes to the exact minimum of a
quadratic model of the function, within the bounds.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_MAX_EVALUATIONS = 300
_MEMORY = 8
# One step into a far steeper region must not halt all later ones.
_LARGEST_FACTOR = 1e4
# A last step that moves no variable by more than this is taken without an evaluation.
_SAFE_STEP = 0.25
# A gain under this share of the value is lost in rounding errors.
_NEGLIGIBLE = 1e-9
# The second derivatives are estimated again once the value has fallen by this share,
# and in any case after every so many evaluations.
_STALE, _PERIOD = 0.2, 16


class Hessian(NamedTuple):
    """A full matrix for the first variables, and a diagonal for the rest."""

    matrix: np.ndarray
    diagonal: np.ndarray

    def times(self, vectors: np.ndarray) -> np.ndarray:
        head, tail = np.split(vectors, [len(self.matrix)], axis=1)
        return np.hstack([head @ self.matrix, tail * self.diagonal])

    def rescaled(self, step: np.ndarray, change: np.ndarray) -> "Hessian":
        """Scale the diagonal to fit the ``change`` in the gradient over one ``step``.

        A diagonal leaves out how the variables interact, and so can be far too small.
        """
        if not len(self.diagonal):
            return self
        head, tail = np.split(change, [len(self.matrix)])
        size = head @ np.linalg.solve(self.matrix, head) + tail @ (tail / self.diagonal)
        factor = min(size / (step @ change), _LARGEST_FACTOR)
        return Hessian(self.matrix, self.diagonal * factor)


# The latest steps, each with the change in the gradient over it.
History = deque[tuple[np.ndarray, np.ndarray]]
# (points, whether to estimate the Hessian) -> (values, gradients, one Hessian for all)
Objective = Callable[[np.ndarray, bool], tuple[np.ndarray, np.ndarray, Hessian | None]]


def minimize_quadratic(
    matrix: np.ndarray, gradient: np.ndarray, lower: np.ndarray
) -> np.ndarray:
    """Return the ``x >= lower`` with the least ``gradient @ x + x @ matrix @ x / 2``.

    This is an active-set method, and ``lower`` is at most 0.
    """
    x = np.zeros(len(gradient))
    free = (lower < 0) | (gradient < 0)
    for _ in range(4 * len(x)):
        move = np.zeros(len(x))
        slope = gradient + matrix @ x
        move[free] = -np.linalg.solve(matrix[free][:, free], slope[free])
        crossing = x + move < lower
        if crossing.any():
            room = (lower - x)[crossing] / move[crossing]
            stopped = np.flatnonzero(crossing)[room == room.min()]
            x = np.maximum(x + room.min() * move, lower)
            x[stopped], free[stopped] = lower[stopped], False
            continue
        x += move
        released = ~free & (gradient + matrix @ x < -1e-9 * np.abs(gradient).max())
        if not released.any():
            break
        free |= released
    return x


def quasi_newton_step(
    hessian: Hessian, history: History, gradient: np.ndarray, lower: np.ndarray
) -> np.ndarray:
    """Return the best step, whose first ``len(hessian.matrix)`` entries are >= ``lower``.

    The model's Hessian is ``hessian`` after a BFGS update for each pair in ``history``.
    In compact form, that is ``hessian - basis.T @ inv(middle) @ basis``. The variables
    of the diagonal have no bounds, so they are eliminated first and recovered last.
    """
    size = len(lower)
    head, tail = gradient[:size], gradient[size:]
    if not history:
        first = minimize_quadratic(hessian.matrix, head, lower)
        return np.append(first, -tail / hessian.diagonal)

    steps, changes = map(np.array, zip(*history, strict=True))
    expected, products = hessian.times(steps), steps @ changes.T
    basis, below = np.vstack([expected, changes]), np.tril(products, -1)
    middle = np.block(
        [[expected @ steps.T, below], [below.T, -np.diag(products.diagonal())]]
    )

    on_head, on_tail = basis[:, :size], basis[:, size:] / hessian.diagonal
    inverse = np.linalg.inv(middle - on_tail @ basis[:, size:].T)
    from_tail, coupling = on_tail @ tail, inverse @ on_head
    first = minimize_quadratic(
        hessian.matrix - on_head.T @ coupling, head + from_tail @ coupling, lower
    )
    rest = (coupling @ first - inverse @ from_tail) @ on_tail - tail / hessian.diagonal
    return np.append(first, rest)


class _Descent:
    """One function's best point so far, and the step to try from it."""

    def __init__(self, point: np.ndarray, value: float, gradient: np.ndarray) -> None:
        self.point, self.value, self.gradient = point, value, gradient
        self.history: History = deque(maxlen=_MEMORY)
        self.step, self.rejected = np.zeros_like(point), False
        self.promised = 0.0  # the gain of the step before it was shortened

    @property
    def gain(self) -> float:
        """Return about how much lower the value is after the step."""
        return -self.gradient @ self.step / 2

    def plan(self, hessian: Hessian, n_bounded: int) -> None:
        """Choose a new step."""
        lower = np.full(len(hessian.matrix), -np.inf)
        lower[:n_bounded] = -self.point[:n_bounded]
        if self.history:
            hessian = hessian.rescaled(*self.history[-1])
        self.step = quasi_newton_step(hessian, self.history, self.gradient, lower)
        if self.history and not self.gain > 0:  # Rounding errors have spoiled the model.
            self.history.clear()
            self.plan(hessian, n_bounded)
        self.promised = min(self.gain, self.value)
        # The value is never negative, so a step that promises this much is too long.
        if self.gain > self.value / 2:
            self.step *= self.value / 2 / self.gain

    def observe(self, value: float, gradient: np.ndarray) -> None:
        """Take the step if it led to a lower ``value``, and otherwise shorten it."""
        change, gain = gradient - self.gradient, self.gain
        if gain <= _NEGLIGIBLE * self.value:  # It only waits for the other functions.
            self.rejected = False
            return
        if self.step @ change > 1e-8 * gain:
            self.history.append((self.step, change))
        self.rejected = value > self.value - 1e-4 * gain
        if self.rejected:
            # The minimum of the parabola through the two values and the first slope.
            share = gain / (value - self.value + 2 * gain)
            self.step = self.step * np.clip(share, 0.1, 0.5)
        else:
            self.point, self.value, self.gradient = (
                self.point + self.step,
                value,
                gradient,
            )


def minimize_together(
    objective: Objective, start: np.ndarray, n_bounded: int, rtol: float, atol: float
) -> np.ndarray:
    """Return a minimum for each row of ``start``.

    The sum of the values ends within about ``atol``, plus ``rtol`` times itself, of its
    least. The values are never negative. Nor are the first ``n_bounded`` variables, which
    lie within the Hessian's matrix.
    """
    values, gradients, hessian = objective(start, True)
    assert hessian is not None
    descents = list(map(_Descent, start, values, gradients))
    estimated_at = values.sum()
    for n_done in range(1, _MAX_EVALUATIONS):
        for descent in descents:
            if not descent.rejected:
                descent.plan(hessian, n_bounded)
        points = np.array([descent.point + descent.step for descent in descents])
        value = sum(descent.value for descent in descents)
        gain = sum(descent.gain for descent in descents)
        # The gain of a shortened step says nothing of how far the minimum is.
        finished = sum(one.promised for one in descents) <= rtol * value + atol
        if finished and max(np.abs(one.step).max() for one in descents) <= _SAFE_STEP:
            return points
        stale = value - gain < (1 - _STALE) * estimated_at or n_done % _PERIOD == 0
        values, gradients, estimate = objective(points, stale)
        for descent, new_value, gradient in zip(descents, values, gradients, strict=True):
            descent.observe(new_value, gradient)
        if finished:
            break
        if estimate is not None and not any(descent.rejected for descent in descents):
            hessian, estimated_at = estimate, values.sum()
    return np.array([descent.point for descent in descents])
