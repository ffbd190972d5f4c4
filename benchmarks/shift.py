"""Adapting to new class shares, from unlabelled rows."""

import numpy as np
import outside
import pandas as pd
import tabular
from baselines import METHODS, error_rate, geometric_mean
from common import print_table, read_whole

from sklearn_consensus import CalibratedPoolCombiner
from sklearn_consensus._probability.class_shift import estimate_shares

N_ROWS, N_DRAWS = 1000, 8


def draw_rows(y, shares, rng):
    """Draw test rows with replacement, so that each class has its expected share."""
    chances = (shares / np.maximum(np.bincount(y, minlength=len(shares)), 1))[y]
    return rng.choice(len(y), N_ROWS, p=chances / chances.sum())


def after_em(probas, trained):
    seen, factors = trained > 0, np.zeros(len(trained))
    factors[seen] = estimate_shares(probas[:, seen], trained[seen]) / trained[seen]
    return probas * factors


def errors_of_split(X, y, X_test, y_test, rng):
    """Yield whether the shares were shifted, and each method's error rate."""
    pool, n_classes = CalibratedPoolCombiner().fit(X, y), X.shape[2]
    trained = np.bincount(y, minlength=n_classes) / len(y)
    occurs = np.isin(range(n_classes), np.intersect1d(y, y_test))
    stacked, mean = (METHODS[name](X, y, X_test) for name in ("stacking", "mean"))
    for shifted in [True, False] * N_DRAWS:
        shares = occurs * (rng.dirichlet(np.ones(n_classes)) if shifted else trained)
        rows = draw_rows(y_test, shares, rng)
        new = X_test[rows]
        probas = {
            "pool": pool.predict_proba(new),
            "adapted": pool.adapted_to(new).predict_proba(new),
            "true shares": pool.adapted_to(class_shares=shares).predict_proba(new),
            "stacking": stacked[rows],
            "stacking, EM": after_em(stacked[rows], trained),
            "mean": mean[rows],
            "mean, EM": after_em(mean[rows], trained),
        }
        yield shifted, {name: error_rate(y_test[rows], p) for name, p in probas.items()}


def race(track, splits):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"set": name, "shifted": shifted, **errors}
        for name, split in splits
        for shifted, errors in errors_of_split(*split, rng)
    )
    errors = 100 * frame.groupby(["shifted", "set"]).mean()
    print_table(f"Shift, {track}: errors, in percent", errors, 2)
    ratios = errors.div(errors["pool"], axis=0).groupby("shifted").agg(geometric_mean)
    print_table(f"Shift, {track}: geometric means of the ratios to the pool", ratios)


def run(folder, keel=None, memory=None):
    race("outside", outside.splits(folder))
    tables = ((name, read_whole(folder, name)) for name in tabular.SETS)
    race("tabular", tabular.splits(tables, memory))
    if keel:
        race("unseen", tabular.splits(tabular.read_unseen(keel), memory))
