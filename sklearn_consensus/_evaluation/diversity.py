"""How different the members are, pair by pair."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist, squareform

from .._validation.arrays import check_columns, check_stack
from .._validation.options import check_option
from .._validation.values import read_probas


def _ratio(top: np.ndarray, bottom: np.ndarray, same: np.ndarray) -> np.ndarray:
    """Divide. Where that is 0 / 0, give 1 to pairs that behave alike and 0 to others."""
    return np.divide(top, bottom, out=same.astype(np.float64), where=bottom != 0)


def _euclidean(probas: np.ndarray) -> np.ndarray:
    return squareform(pdist(probas.reshape(len(probas), -1)))


def _matches(probas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Count equal votes: on the same sample, and over all pairs of samples."""
    votes = probas.argmax(axis=2)
    matches, by_chance = np.zeros((2, len(votes), len(votes)))
    for k in np.unique(votes):
        chose = (votes == k).astype(np.float64)
        matches += chose @ chose.T
        by_chance += np.outer(chose.sum(axis=1), chose.sum(axis=1))
    return matches, by_chance


def _agreement(probas: np.ndarray) -> np.ndarray:
    return _matches(probas)[0] / probas.shape[1]


def _kappa(probas: np.ndarray) -> np.ndarray:
    n = probas.shape[1]
    matches, by_chance = _matches(probas)
    return _ratio(n * matches - by_chance, n * n - by_chance, matches == n)


# These take counts of samples: both right, only the row's member, only the column's,
# and neither.
def _q_statistic(
    a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray
) -> np.ndarray:
    return _ratio(a * d - b * c, a * d + b * c, b + c == 0)


def _correlation(
    a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray
) -> np.ndarray:
    spread = np.sqrt(((a + b) * (c + d)) * ((a + c) * (b + d)))
    return _ratio(a * d - b * c, spread, b + c == 0)


def _double_fault(
    a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray
) -> np.ndarray:
    return d / (a + b + c + d)


_OF_OUTPUTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "euclidean": _euclidean,
    "agreement": _agreement,
    "disagreement": lambda probas: 1 - _agreement(probas),
    "kappa": _kappa,
}
_OF_ERRORS = {
    "q_statistic": _q_statistic,
    "correlation": _correlation,
    "double_fault": _double_fault,
}


def pairwise_diversity(
    probas: ArrayLike, y: ArrayLike | None = None, *, measure: str
) -> np.ndarray:
    """Compare every pair of members.

    A member's vote is its most probable class, the lowest column on a tie. A perfect or
    constant member can make "kappa", "q_statistic" or "correlation" 0 / 0. The result
    is then 1 if the two members match on every sample (in their votes for "kappa", in
    being right for the other two), and 0 otherwise. It is never NaN.

    Parameters
    ----------
    probas : array-like of shape (n_members, n_samples, n_classes)
        The members' probabilities.
    y : array-like of shape (n_samples,), default=None
        Column index of each sample's true class. The last three measures need it.
    measure : str
        - "euclidean": distance between the two whole tables of probabilities.
        - "agreement": share of samples with the same vote.
        - "disagreement": share of samples with different votes.
        - "kappa": Cohen's kappa of the votes.
        - "q_statistic": Yule's Q of being right.
        - "correlation": Pearson's correlation of being right.
        - "double_fault": share of samples that both get wrong.

    Returns
    -------
    ndarray of shape (n_members, n_members)
        A symmetric table.

    Examples
    --------
    >>> from sklearn_consensus import pairwise_diversity
    >>> probas = [[[0.9, 0.1], [0.2, 0.8]], [[0.6, 0.4], [0.7, 0.3]]]
    >>> pairwise_diversity(probas, measure="agreement")
    array([[1. , 0.5],
           [0.5, 1. ]])
    """
    check_option(measure, "measure", [*_OF_OUTPUTS, *_OF_ERRORS])
    stack = read_probas(check_stack(probas, "probas"))
    _, n_samples, n_classes = stack.shape
    if n_samples == 0:
        raise ValueError("probas has no samples. Comparing members needs at least one.")
    if measure in _OF_OUTPUTS:
        return _OF_OUTPUTS[measure](stack)
    if y is None:
        raise ValueError(
            f"measure={measure!r} compares the members' errors, so it needs y. Without "
            f"labels, use one of {list(_OF_OUTPUTS)}."
        )
    right = 1.0 * (stack.argmax(axis=2) == check_columns(y, n_samples, n_classes))
    wrong = 1 - right
    only_row = right @ wrong.T
    return _OF_ERRORS[measure](right @ right.T, only_row, only_row.T, wrong @ wrong.T)
