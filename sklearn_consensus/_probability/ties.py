"""The winner of a row of fused probabilities."""

import numpy as np

TIE = 1e-12


def settle_ties_in_place(probas: np.ndarray) -> np.ndarray:
    """Level each row's near-ties for first place, in place, and return its argmax."""
    n_rows, n_classes = probas.shape
    winner = probas.argmax(axis=1)
    top = probas.take(np.arange(0, probas.size, n_classes) + winner)[:, None]
    if np.count_nonzero(top > 1):
        # A mean of ones can round to just over 1, which log_loss refuses.
        return settle_ties_in_place(np.minimum(probas, 1.0, out=probas))
    gaps = top - probas
    tied = gaps <= TIE
    if np.count_nonzero(tied) == n_rows:
        return winner
    if (uneven := np.flatnonzero(tied & (gaps > 0))).size:
        rows = np.unique(uneven // n_classes)
        tied = tied[rows]
        # The mean of the tied values keeps the row's sum.
        shortfall = np.mean(gaps[rows], axis=1, where=tied, keepdims=True)
        probas[rows] = np.where(tied, top[rows] - shortfall, probas[rows])
        winner[rows] = tied.argmax(axis=1)
    return winner
