"""Members for the tests. The stored pickles refer to this module by name."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from sklearn_consensus import (
    BaseCombiner,
    FusionRuleClassifier,
    RankConsensusClassifier,
    YayamboClassifier,
)

ENSEMBLES = [YayamboClassifier, RankConsensusClassifier, FusionRuleClassifier]


def trio():
    return [
        ("lda", LinearDiscriminantAnalysis()),
        ("nb", GaussianNB()),
        ("tree", DecisionTreeClassifier(max_depth=3, random_state=0)),
    ]


def fitted_trio(X, y):
    return [(name, member.fit(X, y)) for name, member in trio()]


class Centroids(ClassifierMixin, BaseEstimator):
    """Nearest centroids, with nothing in its state but arrays."""

    fits = 0

    def __init__(self, scale=1.0):
        self.scale = scale

    def fit(self, X, y, sample_weight=None):
        Centroids.fits += 1
        X, y = np.asarray(X), np.asarray(y)
        self.seen_weight_ = sample_weight
        self.classes_ = np.unique(y)
        self.centres_ = np.array([X[y == c].mean(axis=0) for c in self.classes_])
        return self

    def _closeness(self, X):
        gaps = np.asarray(X)[:, None] - self.centres_
        return -np.linalg.norm(gaps * self.scale, axis=2)

    def predict(self, X):
        return self.classes_[self._closeness(X).argmax(axis=1)]


class ScoringCentroids(Centroids):
    def decision_function(self, X):
        return self._closeness(X)


class SoftCentroids(Centroids):
    def predict_proba(self, X):
        odds = np.exp(self._closeness(X))
        return odds / odds.sum(axis=1, keepdims=True)


class SoftScoringCentroids(SoftCentroids, ScoringCentroids):
    pass


class CodedCentroids(SoftCentroids):
    """Takes only the labels 0..K-1, as XGBoost does."""

    def fit(self, X, y, sample_weight=None):
        if np.unique(y).tolist() != list(range(len(np.unique(y)))):
            raise ValueError("Invalid classes inferred from unique values of y.")
        return super().fit(X, y, sample_weight)


class NamedCentroids(SoftCentroids):
    """Remembers the columns of its DataFrame."""

    def fit(self, X, y, sample_weight=None):
        self.feature_names_in_ = np.array(X.columns, dtype=object)
        self.n_features_in_ = X.shape[1]
        return super().fit(X, y, sample_weight)


def first_column_as_probability(X):
    return 1 / (1 + np.exp(-np.asarray(X)[:, 0]))


def first_three_columns(X):
    return np.asarray(X)[:, :3]


class Saved:
    """A plain fitted object, which looks up rows of a table by X's only column."""

    def __init__(self, table, classes=None, method="predict_proba"):
        self.table = np.asarray(table)
        self.classes_ = np.arange(self.table.shape[1]) if classes is None else classes
        setattr(self, method, self.look_up)

    def look_up(self, X):
        return self.table[np.asarray(X)[:, 0]]


def row_numbers(n):
    return np.arange(n)[:, None]


class CubeCentroids(SoftCentroids):
    """An outside combiner of three dimensions, whose tags do not say so."""

    def fit(self, X, y, sample_weight=None):
        _, _, _ = np.shape(X)
        return super().fit(np.asarray(X).mean(axis=1), y, sample_weight)

    def _closeness(self, X):
        assert np.ndim(X) == 3
        return super()._closeness(np.asarray(X).mean(axis=1))


class Delegating(ClassifierMixin, BaseEstimator):
    """A meta-estimator with nothing in its state but the estimator inside."""

    def __init__(self, estimator):
        self.estimator = estimator

    def fit(self, X, y):
        self.estimator_ = clone(self.estimator).fit(X, y)
        self.classes_ = self.estimator_.classes_
        return self

    def predict(self, X):
        return self.estimator_.predict(X)

    def predict_proba(self, X):
        return self.estimator_.predict_proba(X)


class MeanCombiner(BaseCombiner):
    def combine(self, outputs):
        return np.nanmean(outputs, axis=1)


def with_weights(ensemble, value):
    """Return the parameter that gives any ensemble's rule its weights."""
    return {"combiner__weights" if hasattr(ensemble, "combiner") else "weights": value}
