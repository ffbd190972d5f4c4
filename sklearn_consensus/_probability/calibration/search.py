"""The penalties, chosen by cross-validation on the training rows."""

from typing import NamedTuple

import numpy as np

from .sample import Sample
from .solve import Problem

# The penalties on the members' weights and on the correction, when alpha is 1.
UNIT_PENALTIES = np.array([64.0, 2.0])

_STEP = 4.0
_MAX_STEPS = 4
_TOLERANCE = 1e-4
# Held-out losses closer than this, in nats over all rows, tell nothing apart.
NOISE = 0.1
# Too weak a penalty costs more than too strong a one, so it takes more evidence.
_PROOF = 0.5


class Trial(NamedTuple):
    """A model for each fold, and their loss on the rows that they did not see."""

    problem: Problem
    penalties: np.ndarray
    models: np.ndarray
    losses: np.ndarray  # for each row, in the fold that held it out

    @property
    def loss(self) -> float:
        return self.losses @ self.problem.sample.weight

    def error(self, other: "Trial") -> float:
        """Return the standard error of the difference between the two losses."""
        return np.sqrt((self.losses - other.losses) ** 2 @ self.problem.sample.weight)


def cross_validate(
    problem: Problem, penalties: np.ndarray, start: np.ndarray | None = None
) -> Trial:
    held_out = problem.sample.held_out
    if start is None:
        start = np.tile(problem.soft_vote, (len(held_out), 1))
    models = problem.solve(start, problem.sample.weight - held_out, penalties, _TOLERANCE)
    losses = (problem.row_losses(models) * held_out).sum(axis=0) / problem.sample.weight
    return Trial(problem, penalties, models, losses)


def _walk(best: Trial, step: np.ndarray, proof: float, nats: float) -> Trial:
    """Multiply the penalties by ``step`` while that lowers the loss enough.

    Enough is ``proof`` standard errors, plus ``nats``.
    """
    for _ in range(_MAX_STEPS):
        trial = cross_validate(best.problem, best.penalties * step, best.models)
        if trial.loss > best.loss - proof * trial.error(best) - nats:
            break
        best = trial
    return best


def first_penalties(sample: Sample, alpha: float | str) -> np.ndarray:
    """Return the penalties for a numeric ``alpha``, or else where the search starts.

    Large sample weights multiply the loss without adding evidence, so the penalties grow
    with them. Few rows strengthen the penalty on the correction.
    """
    if alpha != "auto":
        return UNIT_PENALTIES * float(alpha)
    scale = min(np.median(sample.weight), sample.weight.sum() / 1000)
    return UNIT_PENALTIES * max(scale, 1.0) * [1.0, sample.scarcity]


def choose_penalties(best: Trial) -> Trial:
    """Search one penalty and then the other, in whichever direction helps."""
    steps = np.array([[1.0, _STEP], [_STEP, 1.0]])
    # A few rows may all be easy by chance, and then any weaker penalty gains a little.
    luck = NOISE * best.problem.sample.scarcity
    for step in steps if best.problem.sample.corrected else steps[1:]:
        stronger = _walk(best, step, 0.0, NOISE)
        best = _walk(best, 1 / step, _PROOF, luck) if stronger is best else stronger
    return best
