"""Weights learned from the members' outputs."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, minimize
from scipy.special import log_softmax

from .._validation.arrays import check_columns, check_stack
from .._validation.options import check_option, check_weights
from .._validation.values import read_probas
from .rules import LOG_POOL_FLOOR, RULES, refuse_weights

METHODS = ("likelihood", "spectral")

# Yayambo treats a tiny weight quite unlike 0, so the optimiser's dust is swept away.
_SMALLEST_WEIGHT = 1e-4
_MAX_RESTARTS = 10

_Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]


def _minimise(objective: _Objective, start: np.ndarray, bounds: Bounds) -> np.ndarray:
    options = {"ftol": 0.0, "gtol": 1e-10, "maxiter": 2000, "maxcor": 30}
    best, lowest = start, np.inf
    # Beside a bound, stale curvature can stall L-BFGS-B far from the minimum, and it
    # reports success. A restart forgets the curvature.
    for _ in range(_MAX_RESTARTS):
        result = minimize(
            objective, best, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        if result.fun >= lowest:
            break
        best, lowest = result.x, result.fun
        slope = (best - result.jac).clip(bounds.lb, bounds.ub) - best
        if np.abs(slope).max() < 1e-8:
            break
    return best


def _linear_pool(probas: np.ndarray, y: np.ndarray, share: np.ndarray) -> np.ndarray:
    truth = probas[:, np.arange(len(y)), y]
    # No choice of weights helps a sample whose class every member rules out.
    useful = truth.any(axis=0)
    if not useful.any():
        return np.zeros(len(probas))
    truth = truth[:, useful] / truth[:, useful].max(axis=0)
    share = share[useful] / share[useful].sum()
    floor = np.maximum(share, 1e-12)

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        # Adding sum(weights) puts the minimum on the simplex without a constraint.
        # At that minimum every pooled value is at least its sample's share, so below
        # it a parabola can stand in for the logarithm, whose pole would stop L-BFGS.
        pooled = weights @ truth
        knee = np.maximum(pooled, floor)
        below = pooled / knee - 1
        loss = weights.sum() - share @ (np.log(knee) + below - below**2 / 2)
        return loss, 1 - truth @ (share * (1 - below) / knee)

    return _minimise(objective, np.full(len(probas), 1 / len(probas)), Bounds(0, np.inf))


def _log_pool(
    probas: np.ndarray, y: np.ndarray, share: np.ndarray, n_seen: float
) -> np.ndarray:
    logs = np.log(probas + LOG_POOL_FLOOR)
    flat = logs.reshape(len(logs), -1)
    truth = (y[:, None] == np.arange(logs.shape[2])).astype(float)

    def pool(weights: np.ndarray) -> np.ndarray:
        return log_softmax((weights @ flat).reshape(truth.shape), axis=1)

    def fit(target: np.ndarray) -> np.ndarray:
        def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
            pooled = pool(weights)
            gradient = flat @ (share[:, None] * (np.exp(pooled) - target)).ravel()
            return -share @ (target * pooled).sum(axis=1), gradient

        return _minimise(objective, np.full(len(logs), 1 / len(logs)), Bounds(0, np.inf))

    weights = fit(truth)
    pooled = pool(weights)
    if (pooled[truth > 0] < pooled.max(axis=1)).any() or not weights.any():
        return weights
    # With no error to hold them back, the exponents have no finite optimum. As in Platt
    # scaling, allow for the errors that so few samples cannot rule out.
    doubt = 2 / (n_seen + 2)
    return fit(truth * (1 - doubt) + doubt / truth.shape[1])


def _spectral(probas: np.ndarray, share: np.ndarray) -> np.ndarray:
    votes = probas.argmax(axis=2)
    covariance = np.zeros((len(probas), len(probas)))
    for k in range(probas.shape[2]):
        centred = (votes == k) - ((votes == k) @ share)[:, None]
        covariance += (centred * share) @ centred.T
    # The diagonal holds each member's own noise as well, so it is left out of the fit.
    variance = covariance.diagonal().copy()
    np.fill_diagonal(covariance, 0.0)
    if covariance.max() < 1e-12:
        return np.zeros(len(probas))
    scale = np.abs(covariance).max()
    covariance /= scale
    # It still bounds the signal. Without that, two good members among useless ones fix
    # only the product of their weights, and one of them may take everything.
    limit = np.sqrt(variance / scale)

    def objective(vector: np.ndarray) -> tuple[float, np.ndarray]:
        error = np.outer(vector, vector) - covariance
        np.fill_diagonal(error, 0.0)
        return np.sum(error**2) / 4, error @ vector

    values, vectors = np.linalg.eigh(covariance)
    start = (np.sqrt(values[-1]) * vectors[:, -1]).clip(-limit, limit)
    vector = _minimise(objective, start, Bounds(-limit, limit))
    # The fit leaves the sign open. Take the one in which the members beat chance.
    return np.maximum(vector if vector.sum() >= 0 else -vector, 0.0)


def check_learnable(method: str, rule: str, n_members: int, has_y: bool) -> None:
    """Raise unless ``method`` can work. Cheap, so estimators call it before fitting."""
    refuse_weights(rule, "learned weights")
    if method == "likelihood" and not has_y:
        raise ValueError(
            "Learning weights by 'likelihood' requires y to be passed, but the target "
            "y is None. Pass the labels, or use 'spectral', which needs none."
        )
    if method == "spectral" and n_members < 3:
        raise ValueError(
            f"'spectral' weights need at least three members; got {n_members}. Add "
            "members, or use 'likelihood'."
        )


def learn_weights(
    probas: ArrayLike,
    y: ArrayLike | None = None,
    *,
    method: str,
    rule: str = "sum",
    sample_weight: ArrayLike | None = None,
) -> np.ndarray:
    """Learn one weight for each member from outputs on held-out samples.

    See :ref:`weights`.

    Parameters
    ----------
    probas : array-like of shape (n_members, n_samples, n_classes)
        The members' probabilities on samples that they were not trained on.
    y : array-like of shape (n_samples,), default=None
        Column index of each sample's true class. "spectral" ignores it.
    method : {"likelihood", "spectral"}
        "likelihood" minimises the log loss of the pooled probabilities. "spectral"
        reads the weights from how the members' votes vary together. It needs three
        members, and fails when most of them make the same mistakes.
    rule : str, default="sum"
        The rule of :func:`fuse` that the weights are for. With "log_pool",
        "likelihood" fits that pool's exponents; otherwise it fits the weighted mean.
        Keep the default for Yayambo and rank consensus.
    sample_weight : array-like of shape (n_samples,), default=None
        How much each sample counts.

    Returns
    -------
    ndarray of shape (n_members,)
        Non-negative weights that sum to 1, unless they are the log pool's likelihood
        exponents. Those under 1e-4 are 0. If all are 0, equal weights are returned.

    Examples
    --------
    >>> from sklearn_consensus import learn_weights
    >>> good, bad = [[0.9, 0.1], [0.2, 0.8]], [[0.4, 0.6], [0.5, 0.5]]
    >>> learn_weights([good, bad], [0, 1], method="likelihood")
    array([1., 0.])
    """
    check_option(method, "method", METHODS)
    check_option(rule, "rule", RULES)
    stack = read_probas(check_stack(probas, "probas"))
    n_members, n_samples, n_classes = stack.shape
    check_learnable(method, rule, n_members, y is not None)
    if n_samples == 0:
        raise ValueError("probas has no samples. Learning weights needs at least one.")
    share = check_weights(sample_weight, n_samples, "sample_weight", "sample")
    n_seen = max(sum(share.tolist()), int(np.count_nonzero(share)))
    share /= share.max()
    counted = share > 0
    stack, share = stack[:, counted], share[counted] / share.sum()

    exponents = method == "likelihood" and RULES[rule].exponents
    if method == "spectral":
        weights = _spectral(stack, share)
    else:
        data = stack, check_columns(y, n_samples, n_classes)[counted], share
        weights = _log_pool(*data, n_seen) if exponents else _linear_pool(*data)

    weights[weights < _SMALLEST_WEIGHT * (1 if exponents else weights.sum())] = 0.0
    if not weights.any():
        return np.full(n_members, 1 / n_members)
    return weights if exponents else weights / weights.sum()
