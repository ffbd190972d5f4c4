"""The winner of a row of fused probabilities."""

import numpy as np

from .._core.compile import kernel

TIE = 1e-12


def pick_winners(probas: np.ndarray) -> np.ndarray:
    """Level each row's near-ties for first place, in place, and return its argmax."""
    winner = np.empty(len(probas), np.intp)
    _level(probas, winner)
    return winner


@kernel
def _level(probas: np.ndarray, winner: np.ndarray) -> None:
    n_rows, n_classes = probas.shape
    for row in range(n_rows):
        top = 0.0
        for k in range(n_classes):
            # A mean of ones can round to just over 1, which log_loss refuses.
            probas[row, k] = min(probas[row, k], 1.0)
            top = max(top, probas[row, k])
        shortfall, count = 0.0, 0
        for k in range(n_classes - 1, -1, -1):
            if top - probas[row, k] <= TIE:
                shortfall += top - probas[row, k]
                count += 1
                winner[row] = k
        if shortfall > 0:
            # The mean of the tied values keeps the row's sum.
            for k in range(n_classes):
                if top - probas[row, k] <= TIE:
                    probas[row, k] = top - shortfall / count
