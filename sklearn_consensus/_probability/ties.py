"""The winner of a row of fused probabilities."""

import numpy as np
from scipy.sparse import csr_array

from .answers import entry_rows

TIE = 1e-12
# How far a chosen class is raised above the others. It is well beyond a tie.
LEAD = 1e-9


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


def put_first_in_place(probas: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    """Raise one column in each of these rows just above the others."""
    probas[rows, columns] = probas[rows].max(axis=1) + LEAD
    probas[rows] /= probas[rows].sum(axis=1, keepdims=True)


def follow_earliest_member_in_place(probas: np.ndarray, answers: csr_array) -> None:
    """Give each tie for first place to the tied class that the earliest member answered.

    ``answers`` is the sparse matrix of ``answers.py``, and holds only labels.
    """
    tied = probas.max(axis=1, keepdims=True) - probas <= TIE
    rows = np.flatnonzero(np.count_nonzero(tied, axis=1) > 1)
    answers = answers[rows].sorted_indices()
    rows, columns = rows[entry_rows(answers)], answers.indices % probas.shape[1]
    settles = tied[rows, columns]
    rows, earliest = np.unique(rows[settles], return_index=True)
    put_first_in_place(probas, rows, columns[settles][earliest])
