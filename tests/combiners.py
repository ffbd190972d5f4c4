"""Every combiner, and outputs to try them on."""

import doctest
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

from sklearn_consensus import (
    CalibratedPoolCombiner,
    DawidSkeneCombiner,
    FixedRuleCombiner,
    GreedyCombiner,
    RankCombiner,
    YayamboCombiner,
)

# The manual's own example, defined here so that it pickles.
_page = (Path(__file__).parents[1] / "doc" / "own_combiner.rst").read_text()
exec("".join(own.source for own in doctest.DocTestParser().get_examples(_page)[:3]))

# One of each class. A new combiner goes here.
KINDS = [
    CalibratedPoolCombiner(),
    GreedyCombiner(n_steps=10),
    DawidSkeneCombiner(),
    FixedRuleCombiner(),
    YayamboCombiner(),
    RankCombiner(),
]
COMBINERS = [
    *KINDS,
    GreedyCombiner(scoring="balanced_accuracy", n_steps=6),
    FixedRuleCombiner(rule="vote"),
    FixedRuleCombiner(rule="borda", weights="spectral"),
    FixedRuleCombiner(rule="log_pool", weights="likelihood"),
    YayamboCombiner(output="consensus"),
    RankCombiner(distance="disagreement"),
    globals()["AccuracyWeighted"](),
]
ANIMALS = np.array(["cat", "dog", "fox"])


def each(combiners):
    return pytest.mark.parametrize("combiner", combiners, ids=repr)


def make_outputs(n_samples=120, n_classes=3, strengths=(2.5, 2, 1.5, 1), seed=0):
    """Return probabilities with the samples first, and y as columns."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_samples) % n_classes
    logits = rng.normal(size=(n_samples, len(strengths), n_classes))
    logits += np.reshape(strengths, (-1, 1)) * np.eye(n_classes)[y, None]
    return softmax(logits, axis=2), y


def scores(model, X):
    """Return the finest output that the model has."""
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    return model.decision_function(X)
