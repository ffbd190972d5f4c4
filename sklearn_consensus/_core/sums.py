"""Sums over members that do not depend on the members' order."""

import math

import numpy as np

from .compile import kernel


def weighted_sum(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sum finite ``values`` of shape (n_members, ...) over the members."""
    flat = np.require(values, np.float64, ["C", "W"]).reshape(len(values), values[0].size)
    total, error = np.zeros(flat.shape[1]), np.zeros(flat.shape[1])
    _accumulate(flat, weights, total, error)
    return (total + error).reshape(values.shape[1:])


def weighted_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Average finite ``values`` of shape (n_members, ...) over the members."""
    weights = weights / weights.max()
    return weighted_sum(values, weights / math.fsum(weights))


@kernel
def _accumulate(
    values: np.ndarray, weights: np.ndarray, total: np.ndarray, error: np.ndarray
) -> None:
    # Knuth's two-sum keeps what each addition rounds away. Without it the last bit,
    # and so the side of a tie that a class falls on, follows the order of the terms.
    for m in range(len(weights)):
        weight = weights[m]
        for i in range(len(total)):
            old, term = total[i], weight * values[m, i]
            new = old + term
            added = new - old
            error[i] += (old - (new - added)) + (term - added)
            total[i] = new
