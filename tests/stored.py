"""Estimators whose pickles are kept, so that every later release must open them.

When STATE_VERSION rises, ``python -m tests.stored`` adds that version's files. Files of
earlier versions are never written again.
"""

import json
import pickle
from pathlib import Path

import numpy as np

from sklearn_consensus import (
    FunctionClassifier,
    FusionRuleClassifier,
    RankConsensusClassifier,
    RejectOptionClassifier,
    YayamboClassifier,
)
from sklearn_consensus._ensemble.state import STATE_VERSION

from .members import Centroids, ScoringCentroids, SoftCentroids, first_three_columns

FOLDER = Path(__file__).parent / "pickles"
METHODS = (
    "predict",
    "predict_proba",
    "predict_confidence",
    "predict_selective",
    "decision_function",
    "transform",
)


def make_data():
    y = np.arange(30) % 3
    X = np.sin(np.arange(120.0) ** 2).reshape(30, 4) + np.eye(4)[y]
    return X, np.array(["a", "b", "c"])[y]


def make_estimators():
    function = FunctionClassifier(
        first_three_columns, classes=["b", "a", "c"], output="score"
    )
    members = [
        ("soft", SoftCentroids(3.0)),
        ("scoring", ScoringCentroids(2.0)),
        ("gone", "drop"),
        ("hard", Centroids()),
        ("function", function),
    ]
    estimators = {
        "yayambo": YayamboClassifier(members, weights=[2, 1, 1, 0, 1], output="tempered"),
        "rank": RankConsensusClassifier(members, distance="disagreement"),
        "fusion": FusionRuleClassifier(members, rule="log_pool", weights="likelihood"),
        "reject": RejectOptionClassifier(RankConsensusClassifier(members), coverage=0.7),
        "function": function,
    }
    return {name: clf.fit(*make_data()) for name, clf in estimators.items()}


def answers(estimator):
    X = make_data()[0][:6]
    found = {m: getattr(estimator, m)(X) for m in METHODS if hasattr(estimator, m)}
    return {method: np.asarray(value).tolist() for method, value in found.items()}


if __name__ == "__main__":
    for name, estimator in make_estimators().items():
        stem = FOLDER / f"v{STATE_VERSION}-{name}"
        with stem.with_suffix(".pkl").open("xb") as file:
            pickle.dump(estimator, file, protocol=4)
        stem.with_suffix(".json").write_text(json.dumps(answers(estimator)) + "\n")
