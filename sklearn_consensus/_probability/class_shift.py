"""Estimate the class shares of unlabelled rows, from calibrated probabilities.

This is the EM of Saerens, Latinne and Decaestecker, "Adjusting the Outputs of a
Classifier to New a Priori Probabilities", Neural Computation, 2002.
"""

import numpy as np

_MOST_ROUNDS, _TOLERANCE = 10_000, 1e-8
_FITTING_ROUNDS = 100


def estimate_shares(probas: np.ndarray, trained_shares: np.ndarray) -> np.ndarray:
    """Return the shares under which the rows are likeliest.

    ``probas`` suit ``trained_shares``, which are all positive. Each class gets one
    imagined row, so that few rows cannot rule it out.
    """
    likelihoods, shares = probas / trained_shares, trained_shares
    for _ in range(_MOST_ROUNDS):
        totals = np.maximum(likelihoods @ shares, np.finfo(float).tiny)
        counts = shares * (1 / totals @ likelihoods) + 1
        shares, before = counts / counts.sum(), shares
        if np.abs(shares - before).max() < _TOLERANCE:
            break
    return shares


def implied_shares(probas: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the shares that the probabilities of labelled rows suit.

    They are the labels' shares only if the mean probabilities equal those. So find the
    factor for each class that would make them equal, and take it out of the shares.
    """
    shares = np.bincount(y, weights, probas.shape[1]) / weights.sum()
    factors, tiny = np.ones(len(shares)), np.finfo(float).tiny
    for _ in range(_FITTING_ROUNDS):
        totals = np.maximum(probas @ factors, tiny)
        mean = weights / weights.sum() / totals @ probas
        factors = shares / np.maximum(mean, tiny)
        factors /= factors.max()
    implied = shares / np.maximum(factors, tiny)
    return implied / implied.sum()
