"""Leave out the members without which the held-out loss is about the same."""

import numpy as np

from .sample import Sample
from .search import NOISE, Trial, cross_validate
from .shares import measure_shares, sum_by
from .solve import Problem

_MAX_TRIES = 3
# Until some member's skill is this many standard errors, a lack of it shows nothing.
_CLEAR_SKILL = 7.0
# On fewer rows, a weight of 0 is mostly chance.
_FEWEST_ROWS = 200


def _skills(sample: Sample) -> np.ndarray:
    """Return how each member's answers covary with the truth, in standard errors."""
    shape = len(sample.members), sample.n_classes
    shares = np.bincount(sample.y, sample.weight, shape[1]) / sample.weight.sum()
    total = np.zeros(shape)
    for block in sample.answers():
        total += sum_by(
            block.member, shape[0], block.probas, sample.weight[block.rows][block.row]
        )
    usual = total / total.sum(axis=1, keepdims=True).clip(1e-300)
    usual -= (usual @ shares)[:, None]
    covariance, variance = np.zeros((2, shape[0]))
    for block in sample.answers():
        y, weight = (part[block.rows][block.row] for part in (sample.y, sample.weight))
        agreement = block.on_class(sample.y) - block.probas @ shares
        agreement -= usual[block.member, y]
        covariance += np.bincount(block.member, agreement * weight, shape[0])
        variance += np.bincount(block.member, agreement**2 * weight, shape[0])
    return covariance / np.sqrt(variance + 1e-6)


def _drop(best: Trial, suspect: np.ndarray, price: float) -> Trial:
    """Drop the suspects if the loss rises by at most ``price`` standard errors.

    Failing that, try the half of them with the smallest shares. A member without a
    weight may still help through the mean or the correction, so the folds decide.
    """
    problem, sample = best.problem, best.problem.sample
    # Keep a member that seldom answers. Little is known of it, and it may be the only
    # one to answer some sample.
    dropped = np.flatnonzero(suspect & (2 * sample.n_answers >= len(sample.y)))
    if len(dropped) > 1:
        shares = measure_shares(problem.export(best.models.mean(axis=0)), sample)
        dropped = dropped[np.argsort(shares[dropped], kind="stable")]
    for _ in range(_MAX_TRIES):
        if not len(dropped):
            break
        kept = np.delete(np.arange(len(suspect)), dropped)
        start = problem.layout.restrict(best.models, kept)
        trial = cross_validate(Problem(sample.with_members(kept)), best.penalties, start)
        if trial.loss <= best.loss + price * trial.error(best) + NOISE:
            return trial
        # Members with equal keys stay or go together.
        keys = sample.member_keys[dropped]
        dropped = dropped[~np.isin(keys, keys[len(keys) // 2 :])]
    return best


def find_unskilled(sample: Sample) -> np.ndarray:
    """Return which members show no skill, where another shows much."""
    skills = _skills(sample)
    return (skills < min(skills.max() / 5, 3.0)) & (skills.max() >= _CLEAR_SKILL)


def drop_unskilled(best: Trial) -> Trial:
    """Drop the members that show no skill, if that costs little."""
    return _drop(best, find_unskilled(best.problem.sample), price=2.0)


def drop_redundant(best: Trial) -> Trial:
    """Drop members with almost no weight beside the others, if that costs little."""
    if best.problem.sample.weight.sum() < _FEWEST_ROWS:
        return best
    strength = best.problem.layout.split(best.models).weights.sum(axis=(0, 1))
    return _drop(best, strength < strength.mean() / 20, price=0.5)
