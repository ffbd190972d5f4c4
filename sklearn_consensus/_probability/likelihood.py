"""Weights that minimise the log loss of the linear pool or of the log pool.

Both problems are convex while every member answers. With gaps, each sample's weights
are rescaled over the members present, and what is found is a local minimum.

Each fit returns the weights, and who was present on the samples that decided them. Its
``groups`` has a number for each member, from 0 up. Members that share one share a weight.
"""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds
from scipy.special import log_softmax

from .._core.blocks import BLOCK_SIZE, cache_blocks
from .._core.minimise import Objective, minimise, minimise_by_newton
from .._core.samples import Samples
from .rules import LOG_POOL_FLOOR

# The log pool keeps this many logarithms, 16 MB. A larger input is read at every step.
_MAX_KEPT = 8 * BLOCK_SIZE
# This much of each label is always spread over all classes. Otherwise, if some members
# together never err, the loss falls without end, and rounding decides where a fit stops.
_LEAST_DOUBT = 1e-6
# Log probabilities closer than this are tied, as far as a fit can tell.
_TIED = 1e-3


def _shares(weight: np.ndarray) -> np.ndarray:
    """Scale to a sum of 1, in place and without overflow."""
    weight /= weight.max()
    weight /= weight.sum()
    return weight


def _by_group(objective: Objective, groups: np.ndarray) -> Objective:
    """Make the objective a function of one weight for each group."""

    def shared(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = objective(weights[groups])
        return loss, np.bincount(groups, gradient)

    return shared


def _minimise_in_logs(
    objective: Objective,
    groups: np.ndarray,
    start: float,
    low: float,
    high: float | np.ndarray,
) -> np.ndarray:
    """Minimise over positive weights, which gaps can spread over many magnitudes.

    The best member may deserve nearly all the weight, while the ratios of the others
    still decide the samples that it skips.
    """

    def in_logs(logs: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = _by_group(objective, groups)(np.exp(logs))
        return loss, gradient * np.exp(logs)

    # A weight on its way to 0 would take many more steps, which gain nothing.
    bounds = Bounds(np.log(low), np.log(high))
    logs = np.full(groups.max() + 1, np.log(start))
    return np.exp(minimise(in_logs, logs, bounds, least_gain=1e-11))[groups]


def fit_linear_pool(
    samples: Samples, y: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit the weights of the mean of the members present."""
    n_members = samples.shape[0]
    truth, weight = samples.tabulate(
        lambda probas, _, index: probas[:, np.arange(len(index)), y[index]], np.float64
    )
    truth, present, weight = _keep_useful(truth, weight)
    if not len(weight):
        return np.zeros(n_members), present
    share, blocks = _shares(weight), cache_blocks(len(weight), n_members)

    def complete(weights: np.ndarray) -> tuple[float, np.ndarray]:
        # Adding sum(weights) puts the minimum on the simplex without a constraint.
        # At that minimum every pooled value is at least its sample's share, so below
        # it a parabola can stand in for the logarithm, whose pole would stop L-BFGS.
        loss, gradient = weights.sum(), np.ones(n_members)
        for rows in blocks:
            pooled = weights @ truth[:, rows]
            knee = np.maximum(pooled, np.maximum(share[rows], 1e-12))
            below = pooled / knee - 1
            loss -= share[rows] @ (np.log(knee) + below - below**2 / 2)
            gradient -= truth[:, rows] @ (share[rows] * (1 - below) / knee)
        return loss, gradient

    def with_gaps(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = 0.0, np.zeros(n_members)
        for rows in blocks:
            here = present[:, rows].astype(np.float64)
            pooled, total = weights @ truth[:, rows], weights @ here
            loss -= share[rows] @ np.log(pooled / total)
            gradient += here @ (share[rows] / total)
            gradient -= truth[:, rows] @ (share[rows] / pooled)
        return loss, gradient

    if present.all():
        start = np.full(groups.max() + 1, 1 / n_members)
        weights = minimise(_by_group(complete, groups), start, Bounds(0, np.inf))
        return weights[groups], present
    return _minimise_in_logs(with_gaps, groups, 1.0, 1e-4, 1e3), present


def _keep_useful(
    truth: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Drop, in place, the samples whose class every member rules out.

    No choice of weights helps those. The others are scaled to a largest value of 1.
    """
    present, filled = np.empty(truth.shape, bool), 0
    for rows in cache_blocks(len(weight), len(truth)):
        block = np.fmax(truth[:, rows], 0.0)
        top = block.max(axis=0)
        useful = np.flatnonzero(top)
        to = slice(filled, filled + len(useful))
        present[:, to] = ~np.isnan(truth[:, rows]).take(useful, axis=1)
        truth[:, to] = block.take(useful, axis=1) / top[useful]
        weight[to] = weight[rows][useful]
        filled = to.stop
    return truth[:, :filled], present[:, :filled], weight[:filled]


class _Block(NamedTuple):
    logs: np.ndarray  # (n_members, n_classes, n_rows), 0 where a member is absent
    present: np.ndarray | None  # None if all are
    truth: np.ndarray  # one-hot, (n_classes, n_rows)
    share: np.ndarray


class _LogPool:
    """The log pool's loss, as a function of its exponents."""

    def __init__(self, samples: Samples, y: np.ndarray, weight: np.ndarray) -> None:
        self.samples, self.y = samples, y
        self.unit = weight.max()
        self.total = (weight / self.unit).sum()
        self.size = samples.shape[0] * len(weight) * samples.shape[2]
        self.kept = list(self._read()) if self.size <= _MAX_KEPT else None

    def _read(self) -> Iterator[_Block]:
        for probas, present, index in self.samples:
            # Sums over a few classes are much faster when the rows come last.
            logs = np.add(probas.transpose(0, 2, 1), LOG_POOL_FLOOR, order="C")
            np.log(logs, out=logs)
            if gaps := not present.all():
                np.copyto(logs, 0.0, where=~present[:, None])
            truth = np.arange(logs.shape[1])[:, None] == self.y[index]
            share = self.samples.weight[index] / self.unit / self.total
            yield _Block(logs, present if gaps else None, truth, share)

    def _pool(self, weights: np.ndarray) -> Iterator[tuple[_Block, np.ndarray]]:
        blocks: Iterable[_Block] = self.kept or self._read()
        for block in blocks:
            scores = weights @ block.logs.reshape(len(weights), -1)
            scores = scores.reshape(block.truth.shape)
            if block.present is not None:
                scores *= weights.sum() / (weights @ block.present)
            yield block, log_softmax(scores, axis=0)

    def errs(self, weights: np.ndarray) -> bool:
        """Return whether any sample's class is beaten, and not merely tied."""
        return any(
            (block.truth & (pooled < pooled.max(axis=0) - _TIED)).any()
            for block, pooled in self._pool(weights)
        )

    def loss(self, weights: np.ndarray, doubt: float) -> tuple[float, np.ndarray]:
        """Return the loss and gradient, with ``doubt`` of each label spread evenly."""
        loss, gradient = 0.0, np.zeros(len(weights))
        for block, pooled in self._pool(weights):
            terms = _loss_terms(block, weights, pooled, doubt)
            loss, gradient = loss + terms[0], gradient + terms[1]
        return loss, gradient

    def curved_loss(
        self, weights: np.ndarray, doubt: float
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the same with the Hessian, for members that always answer."""
        loss, gradient = 0.0, np.zeros(len(weights))
        hessian = np.zeros((len(weights), len(weights)))
        for block, pooled in self._pool(weights):
            terms = _loss_terms(block, weights, pooled, doubt)
            loss, gradient = loss + terms[0], gradient + terms[1]
            # The covariance of the members' logarithms under the pooled distribution.
            fused = np.exp(pooled)
            spread = block.logs - np.einsum("mkn,kn->mn", block.logs, fused)[:, None]
            spread *= np.sqrt(fused * block.share)
            spread = spread.reshape(len(weights), -1)
            hessian += spread @ spread.T
        return loss, gradient, hessian


def _loss_terms(
    block: _Block, weights: np.ndarray, pooled: np.ndarray, doubt: float
) -> tuple[float, np.ndarray]:
    target = block.truth * (1 - doubt) + doubt / len(pooled)
    loss = -(target * pooled).sum(axis=0) @ block.share
    residual = (np.exp(pooled) - target) * block.share
    flat = block.logs.reshape(len(weights), -1)
    if block.present is None:
        return loss, flat @ residual.ravel()
    # An exponent also moves the factor that rescales those present to the total.
    total, here = weights.sum(), weights @ block.present
    sharpen = (residual * pooled).sum(axis=0)
    gradient = flat @ (residual * (total / here)).ravel()
    return loss, gradient + sharpen.sum() / total - block.present @ (sharpen / here)


def fit_log_pool(
    samples: Samples, y: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit the log pool's exponents. Without gaps, each member must be its own group."""
    n_members = samples.shape[0]
    present, weight = samples.tabulate(lambda _, present, __: present, bool)
    if not len(weight):
        return np.zeros(n_members), present
    pool, start = _LogPool(samples, y, weight), np.full(n_members, 1 / n_members)
    if pool.kept is None and present.all() and len(weight) >= 64:
        # A fit to rows few enough to keep saves half of the readings.
        rough = samples.thinned(max(8, math.ceil(pool.size / _MAX_KEPT)))
        start = fit_log_pool(rough, y, groups)[0]

    def fit(doubt: float) -> np.ndarray:
        loss = partial(pool.loss, doubt=doubt)
        if not present.all():
            # A member that never answers must not add to the total.
            high = np.where(np.bincount(groups, present.any(axis=1)), 1e6, 1e-7)
            return _minimise_in_logs(loss, groups, 1 / n_members, 1e-7, high)
        # Newton's method saves readings, if its Hessian is small beside the input.
        if pool.kept is None and 8 * n_members**2 <= pool.size:
            return minimise_by_newton(partial(pool.curved_loss, doubt=doubt), start)
        return minimise(loss, start, Bounds(0, np.inf))

    weights = fit(_LEAST_DOUBT)
    if not weights.any() or pool.errs(weights):
        return weights, present
    # With no error to hold them back, the exponents grow very large. As in Platt
    # scaling, allow for the errors that so few samples cannot rule out.
    n_seen = max(float(pool.unit) * float(pool.total), len(weight))
    return fit(2 / (n_seen + 2)), present
