"""Yayambo's rounds up to the tempered output, compiled."""

import numpy as np

from .._core.compile import kernel
from .rounds import (
    ROOT,
    SCALE,
    SHARES,
    SUPPORT,
    P,
    average,
    count_present,
    gather_support,
    load_sample,
    vector_log,
)

# Products within this factor of 1 can be divided and squared without leaving the floats.
SAFE_RANGE = 1e60
# The tempered logs double each round and would overflow after about 1,020.
_MAX_ROUNDS = 1000
_TINY = 1e-308


@kernel
def _lift(p: np.ndarray, n_classes: int, smoothing: float) -> None:
    """Add ``smoothing`` and renormalise, after which no member is one-hot."""
    lift = min(smoothing, 1e100)
    for x in range(len(p)):
        p[x] = (p[x] + lift) / (1 + n_classes * lift)


@kernel
def _factor_out_means(
    shares: np.ndarray, power: float, mean: np.ndarray, work: np.ndarray
) -> None:
    """Move each class's weighted mean out of ``shares``, and into SCALE and ROOT.

    Afterwards ``p = SCALE * shares``, so SCALE is the fused probability. It may underflow
    to 0, but ROOT, which is ``power`` times its logarithm, does not.
    """
    average(shares, work, mean)
    scale, root = work[SCALE], work[ROOT]
    for k in range(len(mean)):
        root[k] += power * vector_log(mean[k])
    for k in range(len(mean)):
        scale[k] *= mean[k]
        mean[k] = 1 / mean[k]
    p, step = work[P], np.uintp(len(mean))
    for start in range(np.uintp(0), np.uintp(len(shares)), step):
        for k in range(step):
            share = shares[start + k] * mean[k]
            shares[start + k], p[start + k] = share, share * scale[k]


@kernel
def _play_scaled_round(
    shares: np.ndarray, n_classes: int, smoothing: float, work: np.ndarray
) -> bool:
    """Apply Equation 5 to ``SCALE * shares``. Return False if floats cannot hold it."""
    scale, support = work[SCALE], work[SUPPORT]
    gather_support(work[P, : len(shares)], shares, n_classes, smoothing, work)
    n_safe = 0
    for x in range(len(shares)):
        shares[x] *= support[x]
        n_safe += (shares[x] > 1 / SAFE_RANGE) & (shares[x] < SAFE_RANGE)
    for k in range(n_classes):
        scale[k] *= scale[k]
    step = np.uintp(n_classes)
    for start in range(np.uintp(0), np.uintp(len(shares)), step):
        total = 0.0
        for k in range(step):
            total += scale[k] * shares[start + k]
        inverse = 1 / total
        for k in range(step):
            shares[start + k] *= inverse
    return n_safe == len(shares)


@kernel
def _update_output(root: np.ndarray, new: np.ndarray, output: np.ndarray) -> float:
    """Set ``output`` to the softmax of ``root``, and return how far it moved."""
    # The largest fused probability is from 1 / K to 1, so the largest root is near 0.
    total = squares = 0.0
    for k in range(len(new)):
        new[k] = np.exp(root[k])
        total += new[k]
    for k in range(len(new)):
        value = new[k] / total
        squares += (value - output[k]) * (value - output[k])
        output[k] = value
    return np.sqrt(squares)


@kernel
def negotiate_tempered(
    probas: np.ndarray,
    weights: np.ndarray,
    settings: tuple[float, int, float, bool, int],
    start: int,
    work: np.ndarray,
    fused: np.ndarray,
    n_rounds: np.ndarray,
    converged: np.ndarray,
) -> int:
    """As `negotiate`, for the output ``softmax(2**-t * log(fused after t rounds))``.

    Classes drift apart without bound, but the members of one class stay close, so one
    logarithm a class is enough. Where they part too, ``n_rounds`` is set to -1, and the
    sample is left for `negotiate_in_logs`. Needs ``smoothing >= 1 / SAFE_RANGE``.
    """
    tol, max_rounds, smoothing, _, allowance = settings
    _, n_samples, n_classes = probas.shape
    order, mean = np.empty(len(probas), np.intp), np.empty(n_classes)
    spent = 0
    for sample in range(start, n_samples):
        output, n_members = fused[sample], count_present(probas, sample)
        shares = work[SHARES, : n_members * n_classes]
        if n_rounds[sample] == 0:
            load_sample(probas, weights, sample, False, order, shares, work)
            _lift(shares, n_classes, smoothing)
            for k in range(n_classes):
                work[SCALE, k], work[ROOT, k] = 1.0, 0.0
            _factor_out_means(shares, 1.0, mean, work)
            for k in range(n_classes):
                output[k] = work[SCALE, k]
        # A lone member's row is never squared, so there is nothing to undo.
        done = n_members == 1
        n_rounds[sample] += done
        while not done and n_rounds[sample] < min(max_rounds, _MAX_ROUNDS):
            if spent > allowance:
                return sample
            spent += len(shares) * (n_members + 20) + 100
            if not _play_scaled_round(shares, n_classes, smoothing, work):
                n_rounds[sample] = -1
                break
            n_rounds[sample] += 1
            _factor_out_means(shares, 0.5 ** n_rounds[sample], mean, work)
            done = _update_output(work[ROOT], mean, output) < tol
        converged[sample] = done
    return n_samples


@kernel
def _share_of_top(
    log_p: np.ndarray, n_classes: int, top: np.ndarray, shares: np.ndarray
) -> None:
    """Write each probability as ``exp(top[k]) * share``, which cannot underflow."""
    for k in range(n_classes):
        top[k] = log_p[k]
        for x in range(k, len(log_p), n_classes):
            top[k] = max(top[k], log_p[x])
        for x in range(k, len(log_p), n_classes):
            shares[x] = np.exp(log_p[x] - top[k])


@kernel
def _softmax(logs: np.ndarray, out: np.ndarray) -> None:
    """Normalise ``logs`` in place, and write their exponentials to ``out``."""
    top = logs[0]
    for k in range(len(logs)):
        top = max(top, logs[k])
    total = 0.0
    for k in range(len(logs)):
        out[k] = np.exp(logs[k] - top)
        total += out[k]
    log_total = np.log(total)
    for k in range(len(logs)):
        out[k] /= total
        logs[k] = (logs[k] - top) - log_total


@kernel
def negotiate_in_logs(
    probas: np.ndarray,
    weights: np.ndarray,
    settings: tuple[float, int, float, bool, int],
    start: int,
    work: np.ndarray,
    fused: np.ndarray,
    n_rounds: np.ndarray,
    converged: np.ndarray,
) -> int:
    """As `negotiate_tempered`, with a logarithm for each entry: slow, but never fails."""
    tol, max_rounds, smoothing, _, allowance = settings
    _, n_samples, n_classes = probas.shape
    order, room = np.empty(len(probas), np.intp), np.empty(len(probas) * n_classes)
    top, logs, new = np.empty(n_classes), np.empty(n_classes), np.empty(n_classes)
    spent = 0
    for sample in range(start, n_samples):
        output, n_members = fused[sample], count_present(probas, sample)
        size = n_members * n_classes
        # Here the logarithms outlive a pause, and the shares are made from them.
        p, log_p, shares = work[P, :size], work[SHARES, :size], room[:size]
        if n_rounds[sample] == 0:
            load_sample(probas, weights, sample, False, order, p, work)
            _lift(p, n_classes, smoothing)
            for x in range(size):
                log_p[x] = np.log(p[x])
            average(p, work, output)
        _share_of_top(log_p, n_classes, top, shares)
        # A lone member's row is never squared, so there is nothing to undo.
        done = n_members == 1
        n_rounds[sample] += done
        while not done and n_rounds[sample] < min(max_rounds, _MAX_ROUNDS):
            if spent > allowance:
                return sample
            gather_support(p, shares, n_classes, smoothing, work)
            for x in range(0, size, n_classes):
                for k in range(n_classes):
                    log_p[x + k] += top[k] + np.log(max(work[SUPPORT, x + k], _TINY))
                _softmax(log_p[x : x + n_classes], p[x : x + n_classes])
            _share_of_top(log_p, n_classes, top, shares)
            average(shares, work, logs)
            n_rounds[sample] += 1
            spent += size * (n_members + 80)
            scale = 0.5 ** n_rounds[sample]
            for k in range(n_classes):
                logs[k] = scale * (top[k] + np.log(max(logs[k], _TINY)))
            _softmax(logs, new)
            squares = 0.0
            for k in range(n_classes):
                squares += (new[k] - output[k]) * (new[k] - output[k])
                output[k] = new[k]
            done = np.sqrt(squares) < tol
        converged[sample] = done
    return n_samples
