"""Estimate the class shares of unlabelled rows, from calibrated probabilities.

This is the EM of Saerens, Latinne and Decaestecker, "Adjusting the Outputs of a
Classifier to New a Priori Probabilities", Neural Computation, 2002.
"""

import numpy as np

_MOST_ROUNDS, _TOLERANCE = 10_000, 1e-8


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
