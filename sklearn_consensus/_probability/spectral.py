"""Weights from how the members' votes vary together."""

import numpy as np
from scipy.optimize import Bounds
from scipy.sparse.linalg import eigsh

from .._core.blocks import cache_blocks
from .._core.minimise import minimise
from .._core.pairs import count_matches, set_tile, tiles
from .._core.samples import Samples
from .ties import TIE

# The table of covariances then takes 200 MB.
MAX_MEMBERS = 5_000
# A full decomposition cannot be interrupted, and takes 0.2 s at this size.
_MAX_DECOMPOSED = 1_000
# In place of a vote.
_ABSENT, _UNDECIDED = -1, -2


def fit_spectral(samples: Samples) -> np.ndarray:
    """Fit a rank-one table to the covariances of the votes, and clip its vector at 0."""
    n_members = samples.shape[0]
    votes, weight = samples.tabulate(_clear_votes, np.min_scalar_type(-samples.shape[2]))
    if votes.max(initial=-1) < 0:
        return np.zeros(n_members)
    weight /= weight.max()
    covariance, overlap = _covariance(votes, weight)
    # The diagonal holds each member's own noise as well, so it is left out of the fit.
    variance = covariance.diagonal().clip(0)
    np.fill_diagonal(covariance, 0.0)
    if covariance.max() < 1e-12:
        return np.zeros(n_members)
    scale = max(covariance.max(), -covariance.min())
    covariance /= scale
    # It still bounds the signal. Without that, two good members among useless ones fix
    # only the product of their weights, and one of them may take everything.
    limit = np.sqrt(variance / scale)
    blocks = cache_blocks(n_members, n_members)

    def objective(vector: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = 0.0, np.empty(n_members)
        for rows in blocks:
            error = np.outer(vector[rows], vector) - covariance[rows]
            np.fill_diagonal(error[:, rows], 0.0)
            # A covariance is trusted in proportion to the samples behind it.
            trusted = error if overlap is None else error * overlap[rows]
            loss += np.sum(trusted * error) / 4
            gradient[rows] = trusted @ vector
        return loss, gradient

    # Gaps can part the members into groups, of which an eigenvector would see only one.
    start = _leading(covariance).clip(-limit, limit) if overlap is None else limit / 2
    vector = minimise(objective, start, Bounds(-limit, limit))
    # The fit leaves the sign open. Take the one in which the members beat chance.
    if abs(vector.sum()) < 1e-6 * np.abs(vector).sum():
        return np.zeros(n_members)  # Two equal camps contradict each other.
    vector = np.maximum(vector if vector.sum() >= 0 else -vector, 0.0)
    return vector * [_decided_share(of_member, weight) for of_member in votes]


def _clear_votes(probas: np.ndarray, present: np.ndarray, _: np.ndarray) -> np.ndarray:
    """Return each member's most probable class, unless it is absent or undecided.

    Giving a tie to the first class would make the weights depend on the classes' names.
    """
    votes = probas.argmax(axis=2)
    leading = probas >= np.take_along_axis(probas, votes[:, :, None], axis=2) - TIE
    if np.count_nonzero(leading) > np.count_nonzero(present):
        votes[np.count_nonzero(leading, axis=2) > 1] = _UNDECIDED
    return np.where(present, votes, _ABSENT)


def _decided_share(votes: np.ndarray, weight: np.ndarray) -> float:
    """Return the share of a member's answers that were votes. The rest earn nothing."""
    undecided = weight[votes == _UNDECIDED].sum()
    return 1 - undecided / weight[votes != _ABSENT].sum() if undecided else 1.0


def _covariance(
    votes: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the one-hot votes' covariances and, given gaps, the pairs' overlaps."""
    covariance = np.empty((len(votes), len(votes)))
    overlap = np.empty_like(covariance) if votes.min() < 0 else None
    unequal = weight if weight.min() < 1 else None
    for a, b in tiles(len(votes)):
        common, matches, by_chance = count_matches(votes, a, b, unequal)
        count = np.where(common > 0, common, 1.0)
        set_tile(covariance, a, b, (matches - by_chance / count) / count)
        if overlap is not None:
            set_tile(overlap, a, b, common)
    if overlap is not None:
        overlap /= overlap.max()
    return covariance, overlap


def _leading(table: np.ndarray) -> np.ndarray:
    """Return the vector whose outer square is nearest to a symmetric table."""
    if len(table) <= _MAX_DECOMPOSED:
        values, vectors = np.linalg.eigh(table)
    else:
        start = np.random.default_rng(0).random(len(table))
        values, vectors = eigsh(table, k=1, which="LA", v0=start)
    return np.sqrt(values[-1]) * vectors[:, -1]
