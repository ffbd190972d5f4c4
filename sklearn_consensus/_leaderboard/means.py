"""The mean of a value that is known only on the labelled rows."""

import math

import numpy as np

from .intervals import Estimate, unknown_estimate
from .table import Table

# Fewer labelled rows cannot show how far to trust the guesses.
_FEWEST_FOR_GUESSES = 10


def estimate_mean(
    table: Table, rows: np.ndarray, values: np.ndarray, guesses: np.ndarray | None = None
) -> Estimate:
    """Estimate the mean of ``values`` over ``rows``, reading only the labelled ones.

    ``guesses`` of the values on all of the rows make this prediction-powered inference
    (PPI++): the labelled mean, moved by how far the guesses on the labelled rows differ
    from those on all rows. The bounds and the step are those of a share.
    """
    known, weights = table.labelled(rows), table.weights(rows)
    if not known.any():
        return unknown_estimate()
    shares = table.label_weights(rows[known])
    shares = shares / shares.sum()
    mean = shares @ values[known]
    residuals, deviations = values[known] - mean, np.zeros(len(rows))
    parts, size = table.independent_parts(rows), table.effective_size(rows[known])
    if guesses is not None and size >= _FEWEST_FOR_GUESSES:
        centred = guesses - np.average(guesses, weights=weights)
        offset = shares @ centred[known]
        among_known = centred[known] - offset
        spread = shares @ among_known**2
        slope = np.clip(shares @ (residuals * among_known) / max(spread, 1e-12), 0, 1)
        mean -= slope * offset
        residuals -= slope * among_known
        deviations += slope * centred * weights / weights.sum()
    deviations[known] += shares * residuals
    # Groups may be few, and their variance is then itself uncertain.
    freedom = math.inf if table.groups is None else max(size - 1, 1)
    by_part = np.bincount(parts, deviations) * math.sqrt(1 + 1 / freedom)
    return Estimate(mean, by_part, 1 / size, freedom, (0, 1))


def estimate_share(
    table: Table, rows: np.ndarray, classes: np.ndarray, probas: np.ndarray | None
) -> Estimate:
    """Estimate how often each of ``rows`` has the class given for it in ``classes``.

    ``probas`` is the result of `guess_classes`.
    """
    hits = (table.y[rows] == classes).astype(np.float64)
    guesses = None if probas is None else probas[rows, classes]
    estimate = estimate_mean(table, rows, hits, guesses)
    return estimate._replace(value=np.clip(estimate.value, 0, 1))


def estimate_class_shares(
    table: Table, rows: np.ndarray, probas: np.ndarray | None
) -> list[Estimate]:
    """Estimate the share of each class among ``rows``. They sum to 1."""
    estimates = [
        estimate_share(table, rows, np.full(len(rows), k), probas)
        for k in range(table.outputs.shape[2])
    ]
    total = sum(share.value for share in estimates)
    return [share._replace(value=share.value / total) for share in estimates]
