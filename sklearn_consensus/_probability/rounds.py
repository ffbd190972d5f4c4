"""One round of Yayambo, compiled.

One sample's M rows of K probabilities lie end to end in one vector, ``p``. Weights
are positive. A member whose row is NaN is absent, and M counts the others. Many loops
have unsigned indices, which spare numba a check for negative ones.
"""

import numpy as np

from .._core.compile import kernel

# The bits of 1.0 and of sqrt(1/2).
_ONE, _ROOT_HALF = 0x3FF0000000000000, 0x3FE6A09E667F3BCD

# The rows of the work array, which keeps a sample's state while its kernel is paused.
P = 0  # ``p``
LIVE = 1  # for the paper's output: the classes that are left
SHARES, SCALE, ROOT = 2, 3, 4  # for the tempered output
NUMBERS = 5  # how many members ``p`` has, and the least weight of any member
# These have a value for each entry of ``p``.
ONE_HOT = 6  # the weight of the members that were set aside as one-hot on its class
WEIGHT, _SELF_WEIGHT = 7, 8  # its member's weight in the support of others, and of itself
_NUMERATOR, _LOG = 9, 10  # of Equation 7. Each holds its vector twice in a row.
# Equation 7, summed over the members. It is last because the compiler takes the rows that
# are read as one range, and will not vectorise a write inside it.
SUPPORT = 11


def make_work(n_members: int, n_classes: int) -> np.ndarray:
    return np.empty((SUPPORT + 1, 2 * n_members * n_classes))


@kernel
def count_present(probas: np.ndarray, sample: int) -> int:
    count = 0
    for m in range(len(probas)):
        count += not np.isnan(probas[m, sample, 0])
    return count


@kernel
def _sort_members(
    probas: np.ndarray, weights: np.ndarray, sample: int, order: np.ndarray
) -> int:
    """Put those present in ``order``, by weight and then by row, and return how many.

    Rounding error doubles each round, so only a fixed order of operations keeps the
    label independent of the order in which the members were given.
    """
    n_members, n_classes = 0, probas.shape[2]
    for m in range(len(probas)):
        if np.isnan(probas[m, sample, 0]):
            continue
        low, high = 0, n_members
        while low < high:
            middle = (low + high) // 2
            other, k = order[middle], 0
            key, other_key = weights[m], weights[other]
            while key == other_key and k < n_classes:
                key, other_key = probas[m, sample, k], probas[other, sample, k]
                k += 1
            if key < other_key:
                high = middle
            else:
                low = middle + 1
        moving, n_members = m, n_members + 1
        for i in range(low, n_members):
            moving, order[i] = order[i], moving
    return n_members


@kernel
def load_sample(
    probas: np.ndarray,
    weights: np.ndarray,
    sample: int,
    set_aside: bool,
    order: np.ndarray,
    p: np.ndarray,
    work: np.ndarray,
) -> int:
    """Copy a sample into ``p``, list its members in ``order``, and return how many.

    One-hot members never move. With ``set_aside``, they count only in ONE_HOT.
    """
    n_members, step = _sort_members(probas, weights, sample, order), probas.shape[2]
    # Scaled to a largest of 1, the weights have the bits that they would have alone.
    total, top = 0.0, weights[order[n_members - 1]]
    for i in range(n_members):
        total += weights[order[i]] / top
    n_kept, least = 0, weights[order[0]] / top / total
    for k in range(step):
        work[ONE_HOT, k] = 0.0
    for i in range(n_members):
        m, start, n_between = order[i], np.uintp(n_kept * step), 0
        weight = weights[m] / top / total
        for k in range(np.uintp(step)):
            p[start + k] = value = probas[m, sample, k]
            n_between += (value != 0) & (value != 1)
        if set_aside and n_between == 0:
            for k in range(np.uintp(step)):
                work[ONE_HOT, k] += weight * p[start + k]
            continue
        for x in range(start, start + np.uintp(step)):
            work[WEIGHT, x], work[_SELF_WEIGHT, x] = weight, weight - least
        order[n_kept], n_kept = m, n_kept + 1
    for x in range(step, n_kept * step):
        work[ONE_HOT, np.uintp(x)] = work[ONE_HOT, np.uintp(x - step)]
    work[NUMBERS, 0], work[NUMBERS, 1] = n_kept, least
    return n_kept


@kernel
def vector_log(x: float) -> float:
    """The logarithm in plain arithmetic, which vectorises where libm's call cannot.

    That takes a sixth off a round. It is accurate to rounding for normal numbers, and
    finite at 0, where every term that uses it is 0 anyway.
    """
    # x = mantissa * 2**power, with the mantissa between sqrt(1/2) and sqrt(2).
    bits = np.float64(x).view(np.int64)
    exponent = (bits + (_ONE - _ROOT_HALF)) & (0x7FF << 52)
    mantissa = np.int64(bits - exponent + _ONE).view(np.float64)
    power = np.int64(exponent >> 52 | 0x433 << 52).view(np.float64) - (2.0**52 + 1023)
    # log(mantissa) = 2 artanh(z), whose series is split in two to shorten the chain.
    z = (mantissa - 1) / (mantissa + 1)
    q = (z * z) * (z * z)
    even = 1 + q * (1 / 5 + q * (1 / 9 + q * (1 / 13 + q * (1 / 17))))
    odd = 1 / 3 + q * (1 / 7 + q * (1 / 11 + q * (1 / 15 + q * (1 / 19))))
    return power * np.log(2.0) + 2 * z * (even + z * z * odd)


@kernel
def _two_terms(
    p: float, gap_a: float, gap_b: float, numerator_a: float, numerator_b: float
) -> tuple[float, float]:
    """Return Equation 7 for two other members as one fraction, to save a division."""
    a, b = 1 + p * abs(gap_a), 1 + p * abs(gap_b)
    return numerator_a * b + numerator_b * a, a * b


@kernel
def _add_pairs(p: np.ndarray, n_classes: int, work: np.ndarray) -> None:
    """Add Equation 7 over the other members to SUPPORT.

    Shifting the doubled vectors by whole rows pairs each member with each other one,
    in one long loop whether M or K is the large one. Four shifts share a division.
    """
    top, log, total = work[_NUMERATOR], work[_LOG], work[SUPPORT]
    end, step = np.uintp(len(p)), np.uintp(n_classes)
    a = step
    while a + step + step + step < end:
        b, c, d = a + step, a + step + step, a + step + step + step
        for x in range(end):
            here = log[x]
            top_ab, bottom_ab = _two_terms(
                p[x], here - log[a + x], here - log[b + x], top[a + x], top[b + x]
            )
            top_cd, bottom_cd = _two_terms(
                p[x], here - log[c + x], here - log[d + x], top[c + x], top[d + x]
            )
            total[x] += (top_ab * bottom_cd + top_cd * bottom_ab) / (
                bottom_ab * bottom_cd
            )
        a = d + step
    if a + step < end:
        b = a + step
        for x in range(end):
            top_ab, bottom_ab = _two_terms(
                p[x], log[x] - log[a + x], log[x] - log[b + x], top[a + x], top[b + x]
            )
            total[x] += top_ab / bottom_ab
        a = b + step
    if a < end:
        for x in range(end):
            total[x] += top[a + x] / (1 + p[x] * abs(log[x] - log[a + x]))


@kernel
def gather_support(
    p: np.ndarray,
    shares: np.ndarray,
    n_classes: int,
    smoothing: float,
    work: np.ndarray,
) -> None:
    """Sum Equation 7 over the members, with ``shares`` as its numerator."""
    size = np.uintp(len(p))
    for x in range(size):
        work[_LOG, x] = vector_log(p[x] + smoothing)
    for x in range(size):
        work[_LOG, size + x] = work[_LOG, x]
    for x in range(size):
        work[_NUMERATOR, x] = work[WEIGHT, x] * shares[x]
    for x in range(size):
        work[_NUMERATOR, size + x] = work[_NUMERATOR, x]
    for x in range(size):
        work[SUPPORT, x] = work[_SELF_WEIGHT, x] * shares[x]
    _add_pairs(p, n_classes, work)


@kernel
def play_round(
    p: np.ndarray, n_classes: int, smoothing: float, tol: float, work: np.ndarray
) -> bool:
    """Apply Equation 5 to all members. Say if their mean change is below ``tol``."""
    gather_support(p, p, n_classes, smoothing, work)
    new, step, change = work[SUPPORT], np.uintp(n_classes), 0.0
    size, one_hot_weight = np.uintp(len(p)), 0.0
    for k in range(step):
        one_hot_weight += work[ONE_HOT, k]
    if one_hot_weight:
        log_one = vector_log(1 + smoothing)
        for x in range(size):
            new[x] += work[ONE_HOT, x] / (1 + p[x] * abs(work[_LOG, x] - log_one))
    for x in range(size):
        new[x] *= p[x]
    for start in range(np.uintp(0), size, step):
        total = 0.0
        for x in range(start, start + step):
            total += new[x]
        if total > 0:  # A member with no support keeps its row.
            if change < tol:  # It only grows, so the later members need no measuring.
                squares = 0.0
                for x in range(start, start + step):
                    squares += (new[x] / total - p[x]) * (new[x] / total - p[x])
                change += work[WEIGHT, start] * np.sqrt(squares)
            for x in range(start, start + step):
                p[x] = new[x] / total
    return change < tol


@kernel
def drop_dead_classes(p: np.ndarray, n_classes: int, work: np.ndarray) -> int:
    """Close up ``p`` over classes that all members have brought to 0.

    Zeros stay zero and add nothing, so no bit of the result changes. Samples that take
    many rounds have few classes left. LIVE lists them, followed by -1. Return how many
    there are.
    """
    live, alive, n_live = work[LIVE], work[SUPPORT], 0
    for k in range(n_classes):
        alive[k] = work[ONE_HOT, k]
        for x in range(k, len(p), n_classes):
            alive[k] += p[x]
        if alive[k] > 0:
            live[n_live] = live[k]
            n_live += 1
    live[n_live], kept = -1, 0
    for start in range(0, len(p) if n_live < n_classes else 0, n_classes):
        for k in range(n_classes):
            if alive[k] > 0:
                p[kept] = p[start + k]
                work[ONE_HOT, kept] = work[ONE_HOT, start + k]
                work[WEIGHT, kept] = work[WEIGHT, start + k]
                work[_SELF_WEIGHT, kept] = work[_SELF_WEIGHT, start + k]
                kept += 1
    return n_live


@kernel
def average(p: np.ndarray, work: np.ndarray, mean: np.ndarray) -> None:
    for k in range(len(mean)):
        mean[k] = work[ONE_HOT, k]
    step = np.uintp(len(mean))
    for start in range(np.uintp(0), np.uintp(len(p)), step):
        weight = work[WEIGHT, start]
        for k in range(step):
            mean[k] += weight * p[start + k]
