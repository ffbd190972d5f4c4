"""The default ensemble on files whose rows are not in random order.

A file is made by a function of a random generator. It returns the training rows in their
order, their classes, and then the rows and classes to test on.
"""

from functools import partial

import numpy as np
import pandas as pd
from baselines import SEEDS, error_rate, log_loss
from common import print_table, read
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from sklearn_consensus import ConsensusClassifier, FusionRuleClassifier

N_TEST = 3000
MEMBERS = [
    LogisticRegression(max_iter=300),
    KNeighborsClassifier(),
    RandomForestClassifier(20, random_state=0),
]
ENSEMBLES = {
    "mean": FusionRuleClassifier(MEMBERS),
    "default": ConsensusClassifier(MEMBERS),
    "shuffled folds": ConsensusClassifier(
        MEMBERS, cv=StratifiedKFold(shuffle=True, random_state=0)
    ),
}


def draw_logistic(rng, n_rows, n_features=2, slope=1.5):
    """Two classes, which depend on the first feature alone."""
    X = rng.standard_normal((n_rows, n_features))
    return X, rng.binomial(1, expit(slope * X[:, 0]))


def draw_clusters(rng, n_rows, n_classes):
    """Equally large classes in ten dimensions, each shifted along one of them."""
    y = rng.permutation(np.resize(np.arange(n_classes), n_rows))
    return rng.normal(1.5 * np.eye(10)[y]), y


def simulate(rng, draw, n_subjects, copies=1, sort_by=()):
    """Sort the subjects, and give each some near-copies. The test has new subjects."""
    X, y = draw(rng, n_subjects)
    frame = pd.DataFrame({"feature": X[:, 0], "class": y})
    rows = frame.sort_values(list(sort_by), kind="stable").index.repeat(copies)
    return rng.normal(X[rows], 0.02 if copies > 1 else 0), y[rows], *draw(rng, N_TEST)


def hold_out_between(rng, X, y):
    """Test on a random 30% of the rows, and keep the order of the others."""
    rows = train_test_split(
        range(len(y)), test_size=0.3, random_state=rng.integers(2**31)
    )
    train, test = map(np.sort, rows)
    return X[train], y[train], X[test], y[test]


def hold_out_end(rng, X, y):
    end = int(0.7 * len(y))
    return X[:end], y[:end], X[end:], y[end:]


def as_published(rng, folder, name):
    """Every third row of the published training set, and the published test set."""
    X, y = read(folder, f"{name}-train")
    return X[::3], y[::3], *read(folder, f"{name}-test")


def list_files(folder):
    logistic = partial(simulate, draw=draw_logistic, n_subjects=2000)
    steeper = partial(draw_logistic, n_features=4, slope=2.5)
    two, ten = (partial(draw_clusters, n_classes=n) for n in (2, 10))
    gesture = dict(zip("Xy", read(folder, "gesture"), strict=True))
    return {
        "by_feature": partial(logistic, sort_by=["feature"]),
        "by_class": partial(logistic, sort_by=["class"]),
        "by_class_and_feature": partial(logistic, sort_by=["class", "feature"]),
        "twins": partial(simulate, draw=steeper, n_subjects=400, copies=5),
        "subjects_by_class": partial(
            simulate, draw=two, n_subjects=63, copies=30, sort_by=["class"]
        ),
        "subjects_of_ten_classes": partial(simulate, draw=ten, n_subjects=100, copies=20),
        "gesture_between": partial(hold_out_between, **gesture),
        "gesture_later": partial(hold_out_end, **gesture),
        "occupancy_later": partial(as_published, folder=folder, name="occupancy"),
        "satellite_official": partial(as_published, folder=folder, name="satellite"),
    }


def run(folder):
    rows = []
    for name, make_file in list_files(folder).items():
        is_random = make_file.func in (simulate, hold_out_between)
        for seed in SEEDS if is_random else SEEDS[:1]:
            X, y, X_test, y_test = make_file(np.random.default_rng(seed))
            scaler = StandardScaler().fit(X)
            X, X_test = scaler.transform(X), scaler.transform(X_test)
            for method, ensemble in ENSEMBLES.items():
                probas = ensemble.fit(X, y).predict_proba(X_test)
                accuracy = 100 * (1 - error_rate(y_test, probas))
                rows.append((name, method, accuracy, log_loss(y_test, probas)))
    frame = pd.DataFrame(rows, columns=["file", "method", "accuracy", "log loss"])
    table = frame.pivot_table(index="file", columns="method", sort=False)
    print_table("Ordered files: accuracy in percent, and log loss", table, 2)
