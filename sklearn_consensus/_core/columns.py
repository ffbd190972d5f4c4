"""Tables with a column for each class, in which a row of NaN is no answer."""

import numpy as np


def one_hot(votes: np.ndarray, n_classes: int) -> np.ndarray:
    """Turn columns into rows of probabilities, and -1 into a row of NaN."""
    probas = np.zeros((*votes.shape, n_classes))
    np.put_along_axis(probas, votes[..., None], 1.0, axis=-1)
    probas[votes < 0] = np.nan
    return probas


def first_largest(scores: np.ndarray) -> np.ndarray:
    """Return the first largest column of each row, or -1 for a row of NaN."""
    return np.where(np.isnan(scores[..., 0]), -1, scores.argmax(axis=-1))


def as_decision_function(scores: np.ndarray) -> np.ndarray:
    """With two classes, scikit-learn wants one column: the second less the first."""
    return scores[:, 1] - scores[:, 0] if scores.shape[1:] == (2,) else scores


def spread(
    table: np.ndarray, columns: np.ndarray, n_classes: int, fill: float
) -> np.ndarray:
    """Put the last axis of ``table`` into ``columns``. A row of NaN stays one.

    ``fill`` is 0 for probabilities, and -inf for scores. Where ``columns`` repeats a
    class, its probabilities are added, or those that softmax makes of its scores.
    """
    if columns.tolist() == list(range(n_classes)):
        return table
    wide = np.full((*table.shape[:-1], n_classes), fill)
    wide[np.isnan(table).all(axis=-1)] = np.nan
    if len(set(columns.tolist())) == len(columns):
        wide[..., columns] = table
    else:
        with np.errstate(invalid="ignore"):
            (np.add if fill == 0 else np.logaddexp).at(wide.T, columns, table.T)
    return wide
