"""Yayambo's rounds, compiled.

One sample's M rows of K probabilities lie end to end in one vector, ``p``. Weights
are positive.
"""

import numpy as np

from .._core.compile import kernel

# A lead in the weighted mean that rounding error cannot undo.
_SAFE_LEAD = 1e-9
# The tempered logs double each round and would overflow after about 1,020.
_MAX_TEMPERED_ROUNDS = 1000
_TINY = 1e-308
# Operations after which a kernel hands back to Python, which can then see Ctrl-C.
_SLICE = 2 * 10**8

# Rows of the work array. VOICE and LOG hold their vector twice in a row.
_VOICE, _LOG, _SUPPORT, _WEIGHT, _OWN_WEIGHT = range(5)


def make_work(n_members: int, n_classes: int) -> np.ndarray:
    return np.empty((5, 2 * n_members * n_classes))


@kernel
def _sorts_before(
    probas: np.ndarray, weights: np.ndarray, sample: int, a: int, b: int
) -> bool:
    if weights[a] != weights[b]:
        return weights[a] < weights[b]
    for k in range(probas.shape[2]):
        if probas[a, sample, k] != probas[b, sample, k]:
            return probas[a, sample, k] < probas[b, sample, k]
    return False


@kernel
def load_sample(
    probas: np.ndarray,
    weights: np.ndarray,
    sample: int,
    order: np.ndarray,
    p: np.ndarray,
    work: np.ndarray,
) -> None:
    """Copy a sample into ``p``, with its members sorted by weight and then by row.

    Rounding error doubles each round, so only a fixed order of operations keeps the
    label independent of the order in which the members were given.
    """
    n_members, _, n_classes = probas.shape
    for m in range(n_members):
        low, high = 0, m
        while low < high:
            middle = (low + high) // 2
            if _sorts_before(probas, weights, sample, m, order[middle]):
                high = middle
            else:
                low = middle + 1
        moving = m
        for i in range(low, m + 1):
            moving, order[i] = order[i], moving
    total = 0.0
    for i in range(n_members):
        total += weights[order[i]]
    for i in range(n_members):
        weight = weights[order[i]] / total
        own_weight = weight - weights[order[0]] / total
        for k in range(n_classes):
            x = i * n_classes + k
            p[x] = probas[order[i], sample, k]
            work[_WEIGHT, x] = weight
            work[_OWN_WEIGHT, x] = own_weight


@kernel
def _gather_support(
    p: np.ndarray,
    shares: np.ndarray,
    n_classes: int,
    smoothing: float,
    work: np.ndarray,
) -> None:
    """Sum Equation 7 over the members, with ``shares`` as its numerator."""
    size = len(p)
    voice, log, support = work[_VOICE], work[_LOG], work[_SUPPORT]
    # Without smoothing, every term with a zero in it is 0 whatever its logarithm.
    log_of_zero = np.log(smoothing) if smoothing > 0 else 0.0
    for x in range(size):
        lifted = p[x] + smoothing
        log[x] = log[size + x] = log_of_zero if lifted == smoothing else np.log(lifted)
        voice[x] = voice[size + x] = work[_WEIGHT, x] * shares[x]
        support[x] = work[_OWN_WEIGHT, x] * shares[x]
    # Shifting the doubled vectors by whole rows pairs each member with each other one,
    # in one long loop whether M or K is the large one. Two shifts share a division.
    shift = n_classes
    while shift + n_classes < size:
        voice_a, log_a = voice[shift:], log[shift:]
        voice_b, log_b = voice[shift + n_classes :], log[shift + n_classes :]
        for x in range(size):
            a = 1 + p[x] * abs(log[x] - log_a[x])
            b = 1 + p[x] * abs(log[x] - log_b[x])
            support[x] += (voice_a[x] * b + voice_b[x] * a) / (a * b)
        shift += 2 * n_classes
    if shift < size:
        voice_a, log_a = voice[shift:], log[shift:]
        for x in range(size):
            support[x] += voice_a[x] / (1 + p[x] * abs(log[x] - log_a[x]))


@kernel
def play_round(
    p: np.ndarray, n_classes: int, smoothing: float, work: np.ndarray
) -> float:
    """Apply Equation 5 to all members at once, and return the weighted mean change."""
    _gather_support(p, p, n_classes, smoothing, work)
    change = 0.0
    for start in range(0, len(p), n_classes):
        row, support = p[start:], work[_SUPPORT, start:]
        total = 0.0
        for k in range(n_classes):
            total += row[k] * support[k]
        if total > 0:  # A member with no support keeps its row.
            squares = 0.0
            for k in range(n_classes):
                new = row[k] * support[k] / total
                squares += (new - row[k]) * (new - row[k])
                row[k] = new
            change += work[_WEIGHT, start] * np.sqrt(squares)
    return change


@kernel
def _average(p: np.ndarray, work: np.ndarray, mean: np.ndarray) -> None:
    for k in range(len(mean)):
        mean[k] = 0.0
    for start in range(0, len(p), len(mean)):
        row, weight = p[start:], work[_WEIGHT, start]
        for k in range(len(mean)):
            mean[k] += weight * row[k]


@kernel
def _label_is_final(p: np.ndarray, work: np.ndarray, mean: np.ndarray) -> bool:
    """Whether one class is a maximum for every member and clearly leads the mean.

    The update increases with both of its arguments, so such a class stays ahead.
    """
    _average(p, work, mean)
    best = 0
    for k in range(len(mean)):
        if mean[k] > mean[best]:
            best = k
    for k in range(len(mean)):
        if k != best and mean[best] - mean[k] <= _SAFE_LEAD:
            return False
    for start in range(0, len(p), len(mean)):
        row = p[start:]
        for k in range(len(mean)):
            if row[k] > row[best]:
                return False
    return True


@kernel
def negotiate(
    probas: np.ndarray,
    weights: np.ndarray,
    settings: tuple[float, int, float, bool],
    start: int,
    work: np.ndarray,
    fused: np.ndarray,
    n_rounds: np.ndarray,
    converged: np.ndarray,
) -> int:
    """Fill in the paper's output from sample ``start``; return where it paused."""
    tol, max_rounds, smoothing, labels_only = settings
    n_members, n_samples, n_classes = probas.shape
    order, p = np.empty(n_members, np.intp), np.empty(n_members * n_classes)
    spent = 0
    for sample in range(start, n_samples):
        if spent > _SLICE:
            return sample
        load_sample(probas, weights, sample, order, p, work)
        rounds, done = 0, False
        while not done and rounds < max_rounds:
            if labels_only and _label_is_final(p, work, fused[sample]):
                break
            done = play_round(p, n_classes, smoothing, work) < tol
            rounds += 1
        _average(p, work, fused[sample])
        n_rounds[sample], converged[sample] = rounds, done
        spent += rounds * len(p) * (n_members + 20)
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
def negotiate_tempered(
    probas: np.ndarray,
    weights: np.ndarray,
    settings: tuple[float, int, float, bool],
    start: int,
    work: np.ndarray,
    fused: np.ndarray,
    n_rounds: np.ndarray,
    converged: np.ndarray,
) -> int:
    """As `negotiate`, for the output ``softmax(2**-t * log(fused after t rounds))``."""
    tol, max_rounds, smoothing, _ = settings
    n_members, n_samples, n_classes = probas.shape
    size = n_members * n_classes
    order, p = np.empty(n_members, np.intp), np.empty(size)
    log_p, shares = np.empty(size), np.empty(size)
    top, logs, new = np.empty(n_classes), np.empty(n_classes), np.empty(n_classes)
    spent = 0
    for sample in range(start, n_samples):
        if spent > _SLICE:
            return sample
        load_sample(probas, weights, sample, order, p, work)
        for x in range(size):
            p[x] = (p[x] + smoothing) / (1 + n_classes * smoothing)
            log_p[x] = np.log(p[x])
        output = fused[sample]
        _average(p, work, output)
        _share_of_top(log_p, n_classes, top, shares)
        # A lone member's row is never squared, so there is nothing to undo.
        rounds, done, scale = int(n_members == 1), n_members == 1, 1.0
        while not done and rounds < min(max_rounds, _MAX_TEMPERED_ROUNDS):
            _gather_support(p, shares, n_classes, smoothing, work)
            for x in range(0, size, n_classes):
                for k in range(n_classes):
                    log_p[x + k] += top[k] + np.log(max(work[_SUPPORT, x + k], _TINY))
                _softmax(log_p[x : x + n_classes], p[x : x + n_classes])
            _share_of_top(log_p, n_classes, top, shares)
            _average(shares, work, logs)
            rounds, scale = rounds + 1, scale / 2
            for k in range(n_classes):
                logs[k] = scale * (top[k] + np.log(max(logs[k], _TINY)))
            _softmax(logs, new)
            squares = 0.0
            for k in range(n_classes):
                squares += (new[k] - output[k]) * (new[k] - output[k])
                output[k] = new[k]
            done = np.sqrt(squares) < tol
        n_rounds[sample], converged[sample] = rounds, done
        spent += rounds * size * (n_members + 80)
    return n_samples
