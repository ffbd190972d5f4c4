"""The score of always giving the class shares, which any useful model must beat."""

import warnings

import numpy as np

from .intervals import level_for_each, unknown_estimate
from .means import estimate_class_shares
from .metrics import Scored, ScoreEstimator
from .predictions import Predictions
from .ranking import Entries


def score_baseline(metric: ScoreEstimator) -> Scored:
    rows = np.flatnonzero(metric.table.outputs.find_answered())
    estimates = estimate_class_shares(metric.table, rows, metric.guesses)
    shares = np.array([share.value for share in estimates])
    probas = np.tile(shares, (len(rows), 1)) if metric.needs_probas else None
    answers = Predictions(rows, np.full(len(rows), shares.argmax()), probas)
    # A score may be undefined if one class is always predicted, as a precision is.
    try:
        with warnings.catch_warnings(action="ignore"):
            return Scored(answers, metric.estimate(answers))
    except (ValueError, ArithmeticError):
        return Scored(answers, unknown_estimate())


def beats_baseline(entries: Entries, baseline: Scored, level: float) -> bool:
    """Whether any row is clearly better than the baseline, on the rows it answered."""
    if np.isnan(baseline.estimate.value):
        return True
    strict = level_for_each(level, len(entries))
    best_first = np.argsort([-estimate.value for estimate in entries.estimates])
    with warnings.catch_warnings(action="ignore"):
        gains = (entries.metric.compare(entries[i], baseline) for i in best_first)
        return any(gain.interval(strict)[0] > 0 for gain in gains)
