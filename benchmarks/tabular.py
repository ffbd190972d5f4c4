"""Trained combiners on the out-of-fold outputs of nine members."""

import warnings

import numpy as np
import pandas as pd
from baselines import MOST_ROWS, SEEDS, race, split_outputs
from common import read_whole
from joblib import Memory
from lightgbm import LGBMClassifier
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from xgboost import XGBClassifier

SETS = (
    "activity",
    "columbia",
    "gesture",
    "letter",
    "occupancy",
    "pendigits",
    "satellite",
    "segment",
    "vehicle",
    "vowel",
)
# KEEL's copies of sets that shaped the pool's constants, and two on which no trained
# combiner makes an error.
NOT_UNSEEN = {*SETS, "iris", "optdigits", "penbased", "satimage", "monk-2", "mushroom"}


def make_members(seed):
    return [
        ("lightgbm", LGBMClassifier(n_jobs=1, verbose=-1, random_state=seed)),
        ("xgboost", XGBClassifier(n_jobs=1, random_state=seed)),
        ("forest", RandomForestClassifier(random_state=seed)),
        ("extra trees", ExtraTreesClassifier(random_state=seed)),
        ("mlp", MLPClassifier(random_state=seed)),
        ("logistic", LogisticRegression(max_iter=1000)),
        ("knn", KNeighborsClassifier()),
        # Without shrinkage QDA refuses a class with fewer rows than features.
        ("qda", QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.01)),
        ("bayes", GaussianNB()),
    ]


def make_split(X, y, seed):
    n_train = min(len(y) // 2, MOST_ROWS)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        split = split_outputs(make_members(seed), X, y, n_train, seed)
    return tuple(map(np.asarray, split))


def splits(tasks, memory):
    cached = Memory(memory, verbose=0).cache(make_split)
    return ((name, cached(X, y, seed)) for name, (X, y) in tasks for seed in SEEDS)


def run(folder, memory=None):
    race("Tabular", splits(((name, read_whole(folder, name)) for name in SETS), memory))


def read_keel(path):
    frame = pd.read_csv(path, header=None, comment="@", skipinitialspace=True)
    y = pd.factorize(frame.pop(frame.columns[-1]), sort=True)[0]
    return pd.get_dummies(frame).to_numpy(float), y


def read_unseen(folder):
    paths = [p for p in sorted(folder.glob("*.dat")) if p.stem not in NOT_UNSEEN]
    if not paths:
        raise SystemExit(f"{folder} has no .dat files. See --help.")
    return ((path.stem, read_keel(path)) for path in paths)


def run_unseen(folder, memory=None):
    race("Unseen", splits(read_unseen(folder), memory))
