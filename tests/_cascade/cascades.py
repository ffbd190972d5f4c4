"""Members that look their outputs up, and remember which rows they were asked for."""

import numpy as np
from sklearn.frozen import FrozenEstimator

from sklearn_consensus import ConsensusClassifier

from ..members import Saved, row_numbers


class Logged(Saved):
    def __init__(self, table, classes=None, method="predict_proba"):
        super().__init__(table, classes, method)
        self.asked = []

    def look_up(self, X):
        self.asked.append(np.asarray(X)[:, 0])
        return super().look_up(X)


def ensemble_of(outputs, combiner, y=None, **options):
    """Return a fitted ensemble over (n_samples, n_members, n_classes), and its X."""
    members = [(f"m{m}", Logged(outputs[:, m])) for m in range(outputs.shape[1])]
    X = row_numbers(len(outputs))
    ensemble = ConsensusClassifier(members, combiner, prefit=True, **options)
    return ensemble.fit(X if y is None else X[: len(y)], y), X


def frozen_ensemble_of(*args, **options):
    ensemble, X = ensemble_of(*args, **options)
    return FrozenEstimator(ensemble), X


def calls_made(cascade, X):
    """Return the labels, and how often each member was asked for each row of X."""
    members = cascade.estimator_.estimators_
    for member in members:
        member.asked.clear()
    labels = cascade.predict(X)
    asked = [np.concatenate([[], *member.asked]).astype(int) for member in members]
    counts = [np.bincount(rows, minlength=X.max() + 1)[X[:, 0]] for rows in asked]
    return labels, np.transpose(counts)
