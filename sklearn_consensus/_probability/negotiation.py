"""Yayambo's rounds up to the paper's output, compiled."""

import numpy as np

from .._core.compile import kernel
from .rounds import (
    LIVE,
    NUMBERS,
    ONE_HOT,
    WEIGHT,
    P,
    average,
    drop_dead_classes,
    load_sample,
    play_round,
)

# A lead in the weighted mean that rounding error cannot undo.
SAFE_LEAD = 1e-9
# The probabilities from which `_has_firm_majority` takes a member to favour a class.
_FLOORS = (0.9, 0.6)


@kernel
def _is_best_for_all(
    p: np.ndarray, best: int, mean: np.ndarray, work: np.ndarray
) -> bool:
    """Whether the class is a maximum for every member, and clearly leads the mean.

    The update increases with both of its arguments, so such a class stays ahead.
    """
    for k in range(len(mean)):
        if k != best and (work[ONE_HOT, k] or mean[best] - mean[k] <= SAFE_LEAD):
            return False
    for start in range(0, len(p), len(mean)):
        for k in range(len(mean)):
            if p[np.uintp(start + k)] > p[np.uintp(start + best)]:
                return False
    return True


@kernel
def _has_firm_majority(
    p: np.ndarray, best: int, n_classes: int, work: np.ndarray
) -> bool:
    """Whether members that favour the class hold enough of it to keep it for good.

    Take those that give it at least ``floor``, and let ``held`` be their part of its
    mean. Between two of them, Equation 7 divides by at most ``1 - log(floor)``. So each
    gets support of at least ``(held - least weight) / (1 - log(floor))`` for the class,
    and at most ``1 - held`` for any other. If the first is larger, none of them loses any
    of the class, and the same is true in the next round.
    """
    for floor in _FLOORS:
        held = work[ONE_HOT, best]
        for x in range(best, len(p), n_classes):
            held += work[WEIGHT, np.uintp(x)] * p[np.uintp(x)] * (p[np.uintp(x)] >= floor)
        if held - work[NUMBERS, 1] > (1 - held + SAFE_LEAD) * (1 - np.log(floor)):
            return True
    return False


@kernel
def _label_is_final(p: np.ndarray, work: np.ndarray, mean: np.ndarray) -> bool:
    average(p, work, mean)
    best = 0
    for k in range(len(mean)):
        if mean[k] > mean[best]:
            best = k
    return _has_firm_majority(p, best, len(mean), work) or _is_best_for_all(
        p, best, mean, work
    )


@kernel
def negotiate(
    probas: np.ndarray,
    weights: np.ndarray,
    settings: tuple[float, int, float, bool, int],
    start: int,
    work: np.ndarray,
    fused: np.ndarray,
    n_rounds: np.ndarray,
    converged: np.ndarray,
) -> int:
    """Fill in the paper's output from sample ``start``; return where it paused.

    ``n_rounds`` starts as zeros. A sample that has some was paused, and is in ``work``.
    """
    tol, max_rounds, smoothing, labels_only, allowance = settings
    _, n_samples, n_classes = probas.shape
    order, means, live = np.empty(len(probas), np.intp), np.empty(n_classes), work[LIVE]
    spent = 0
    for sample in range(start, n_samples):
        if n_rounds[sample] == 0:
            load_sample(probas, weights, sample, True, order, work[P], work)
            for k in range(n_classes):
                live[k], fused[sample, k] = k, 0.0
            live[n_classes] = -1
        n_members, n_live, done = int(work[NUMBERS, 0]), 0, False
        while live[n_live] >= 0:
            n_live += 1
        p, mean = work[P, : n_members * n_live], means[:n_live]
        while not done and n_rounds[sample] < max_rounds:
            if spent > allowance:
                return sample
            if labels_only and _label_is_final(p, work, mean):
                break
            done = play_round(p, len(mean), smoothing, tol, work)
            n_rounds[sample] += 1
            spent += len(p) * (n_members + 20) + 100
            if n_rounds[sample] % 8 == 0 and n_members:
                n_live = drop_dead_classes(p, len(mean), work)
                p, mean = p[: n_members * n_live], mean[:n_live]
        average(p, work, mean)
        for k in range(len(mean)):
            fused[sample, int(live[k])] = mean[k]
        converged[sample] = done
    return n_samples
