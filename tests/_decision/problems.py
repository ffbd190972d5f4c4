"""Problems whose true probabilities are known, and a member that counts its calls."""

from collections import Counter
from typing import ClassVar

import numpy as np
from scipy.special import softmax
from sklearn.naive_bayes import GaussianNB

from sklearn_consensus import FunctionClassifier

NAMES = np.array(["common", "less", "rare"])
COSTS = {("rare", "common"): 10, ("rare", "less"): 10}
TABLE = np.array([[0, 1, 1], [1, 0, 1], [10, 10, 0]])


def given(classes):
    """Return a model whose X is its probabilities."""
    return FunctionClassifier(np.asarray, classes=list(classes))


def draw(n_samples, shares=(0.8, 0.15, 0.05), seed=0):
    """Return features, their true probabilities, and classes from 0."""
    rng, centres = np.random.default_rng(seed), 1.2 * np.eye(len(shares))
    y = rng.choice(len(shares), n_samples, p=shares)
    X = centres[y] + rng.normal(size=(n_samples, len(shares)))
    return X, softmax(X @ centres + np.log(shares), axis=1), y


def named(n_samples=400):
    X, _, y = draw(n_samples)
    return X, NAMES[y]


class Counting(GaussianNB):
    calls: ClassVar = Counter()

    def fit(self, X, y, sample_weight=None):
        self.calls["fit"] += 1
        return super().fit(X, y, sample_weight)

    def predict_proba(self, X):
        self.calls["rows"] += len(X)
        return super().predict_proba(X)
