"""First places that can be proved in O(M K), with no table of pairs or places.

A proof is a column for every sample, or -1 where it proves nothing. An absent
member's row is NaN, which compares as a tie of all classes does.
"""

import numpy as np

from .._core.compile import kernel


def condorcet_winners(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A class that beats every other one heads every optimal Condorcet ranking."""
    champion, margin = champions(scores, weights)
    return np.where(margin > 0, champion, -1)


def champions(scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the only class that may beat every other one, and its narrowest margin."""
    champion = np.empty(scores.shape[1], np.intp)
    _knock_out(scores, weights, champion)
    return champion, _narrowest_margins(champion, scores, weights)


def unbeaten_favourites(
    scores: np.ndarray, weights: np.ndarray, priority: np.ndarray
) -> np.ndarray:
    """The highest-priority class heads the canonical one if nothing beats it."""
    favourite = priority[:, 0].copy()
    return np.where(_narrowest_margins(favourite, scores, weights) >= 0, favourite, -1)


def supermajority_winners(
    scores: np.ndarray, weights: np.ndarray, present: np.ndarray | None = None
) -> np.ndarray:
    """The sole best class of over two thirds of the weight wins under disagreement.

    Swapping it into first place gains that weight, and each of the two classes that
    move loses at most the remaining third. Only the members present count.
    """
    _, n_samples, n_classes = scores.shape
    total = np.full(n_samples, weights.sum()) if present is None else weights @ present
    winner = np.empty(n_samples, np.intp)
    _find_supermajority(scores, weights, total, winner, np.empty(n_classes, np.int64))
    return winner


def _narrowest_margins(
    candidate: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    narrowest = np.full(len(candidate), weights.sum(), np.int64)
    _narrow(scores, weights, candidate, narrowest, np.empty(scores.shape[2], np.int64))
    return narrowest


@kernel
def _knock_out(scores: np.ndarray, weights: np.ndarray, champion: np.ndarray) -> None:
    """Let each class challenge the last winner. A Condorcet winner always survives."""
    n_members, n_samples, n_classes = scores.shape
    for sample in range(n_samples):
        best = 0
        for k in range(1, n_classes):
            margin = 0
            for m in range(n_members):
                new, old = scores[m, sample, k], scores[m, sample, best]
                margin += weights[m] * (int(new > old) - int(new < old))
            if margin > 0:
                best = k
        champion[sample] = best


@kernel
def _narrow(
    scores: np.ndarray,
    weights: np.ndarray,
    candidate: np.ndarray,
    narrowest: np.ndarray,
    margins: np.ndarray,
) -> None:
    n_members, n_samples, n_classes = scores.shape
    for sample in range(n_samples):
        best = candidate[sample]
        for k in range(n_classes):
            margins[k] = 0
        for m in range(n_members):
            of_best, weight = scores[m, sample, best], weights[m]
            for k in range(n_classes):
                other = scores[m, sample, k]
                margins[k] += weight * (int(of_best > other) - int(of_best < other))
        for k in range(n_classes):
            if k != best and margins[k] < narrowest[sample]:
                narrowest[sample] = margins[k]


@kernel
def _find_supermajority(
    scores: np.ndarray,
    weights: np.ndarray,
    total: np.ndarray,
    winner: np.ndarray,
    backing: np.ndarray,
) -> None:
    n_members, n_samples, n_classes = scores.shape
    for sample in range(n_samples):
        winner[sample] = -1
        for k in range(n_classes):
            backing[k] = 0
        for m in range(n_members):
            best, top, sole = 0, scores[m, sample, 0], True
            if np.isnan(top):
                continue
            for k in range(1, n_classes):
                if scores[m, sample, k] > top:
                    best, top, sole = k, scores[m, sample, k], True
                elif scores[m, sample, k] == top:
                    sole = False
            if sole:
                backing[best] += weights[m]
                if 3 * backing[best] > 2 * total[sample]:
                    winner[sample] = best
                    break
