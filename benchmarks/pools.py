"""Compare the default ensemble and every rule with the best member, voting and stacking.

Each data set is split once for each of three seeds. The members are fitted once a fold,
and all methods combine the same outputs, as their ensembles would. Figures are means over
the data sets of means over the seeds.
"""

import numpy as np
import pandas as pd
from baselines import SEEDS, split_outputs, stacking
from common import print_table, read_whole
from joblib import Parallel, delayed
from scipy.stats import wilcoxon
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from spoiled import ShuffledLabels

from sklearn_consensus import (
    CalibratedPoolCombiner,
    FixedRuleCombiner,
    RankCombiner,
    YayamboCombiner,
)

SETS = (
    "satellite",
    "occupancy",
    "letter",
    "pendigits",
    "vowel",
    "segment",
    "vehicle",
    "digits",
)
POOLS = ("mixed", "noisy", "colluding")
BASELINES = ("best member", "sum", "stacking")  # The sum rule is soft voting.
FIXED = ("sum", "product", "majority", "borda", "min", "max", "median", "log_pool")
RULES = {
    **{rule: FixedRuleCombiner(rule=rule) for rule in FIXED},
    "yayambo": YayamboCombiner(output="consensus"),
    "tempered": YayamboCombiner(output="tempered"),
    "condorcet": RankCombiner(),
    "disagreement": RankCombiner(distance="disagreement"),
}
WEIGHTED = {
    "likelihood": ("sum", "log_pool", "yayambo", "tempered", "condorcet", "disagreement"),
    "spectral": ("sum", "yayambo", "condorcet"),
}
COMBINERS = {
    "ConsensusClassifier": CalibratedPoolCombiner(),
    **RULES,
    **{
        f"{name}, {method}": clone(RULES[name]).set_params(weights=method)
        for method, names in WEIGHTED.items()
        for name in names
    },
}


def make_members(X, seed):
    """Three sound members, and for each pool its naive Bayes and its tree."""
    members = [
        ("logistic", LogisticRegression(max_iter=1000)),
        ("forest", RandomForestClassifier(random_state=seed)),
        ("knn", KNeighborsClassifier(5)),
    ]
    varying = np.flatnonzero(X.std(axis=0) > 0)
    two = np.random.default_rng(seed).choice(varying, 2, replace=False).tolist()
    extra = {"bayes": GaussianNB(), "tree": DecisionTreeClassifier(random_state=seed)}
    for i, (name, member) in enumerate(extra.items()):
        blinkers = make_column_transformer(("passthrough", two))
        members += [
            (f"mixed {name}", member),
            (f"noisy {name}", ShuffledLabels(member, random_state=seed + i)),
            (f"colluding {name}", make_pipeline(blinkers, member)),
        ]
    return members


def answers(held_out, y, tested):
    """Yield each method's name, its labels, and its probabilities or None."""
    X, X_test = np.asarray(held_out), np.asarray(tested)
    best = X_test[:, (y == X.argmax(axis=2).T).mean(axis=1).argmax()]
    for name, probas in (("best member", best), ("stacking", stacking(X, y, X_test))):
        yield name, probas.argmax(axis=1), probas
    for name, combiner in COMBINERS.items():
        fitted = clone(combiner).fit(held_out, y)
        soft = hasattr(fitted, "predict_proba")
        yield name, fitted.predict(tested), fitted.predict_proba(tested) if soft else None


def run_split(folder, name, seed, max_train):
    X, y = load_digits(return_X_y=True) if name == "digits" else read_whole(folder, name)
    n_train = min(int(0.7 * len(y)), max_train or len(y))
    held_out, y, tested, y_test = split_outputs(
        make_members(X, seed), X, y, n_train, seed
    )
    rows = []
    for pool in POOLS:
        own = ["logistic", "forest", "knn", f"{pool} bayes", f"{pool} tree"]
        for rule, labels, probas in answers(held_out[:, own], y, tested[:, own]):
            loss = np.nan if probas is None else log_loss(y_test, probas)
            rows.append((pool, rule, name, 100 * np.mean(labels == y_test), loss))
    return rows


def versus(ours, theirs):
    """Wins, losses and the two-sided Wilcoxon p over the data sets."""
    gain = (ours - theirs).round(9)
    p = wilcoxon(gain).pvalue if gain.any() else 1.0
    return f"{(gain > 0).sum()}-{(gain < 0).sum()} p={p:.2f}"


def run(folder, max_train=1000, n_jobs=-1):
    splits = Parallel(n_jobs)(
        delayed(run_split)(folder, name, seed, max_train)
        for name in SETS
        for seed in SEEDS
    )
    columns = ["pool", "rule", "set", "accuracy", "log loss"]
    results = pd.DataFrame([row for rows in splits for row in rows], columns=columns)
    by_set = results.groupby(columns[:3], sort=False).mean()

    for pool in POOLS:
        table = by_set.loc[pool].groupby("rule", sort=False).mean()
        accuracy = by_set.loc[pool]["accuracy"].unstack().loc[table.index]
        for baseline in BASELINES:
            against = accuracy.loc[baseline]
            table[f"v. {baseline}"] = [
                versus(row, against) for _, row in accuracy.iterrows()
            ]
        print_table(f"The {pool} pool (wins-losses over {len(SETS)} sets)", table)
        print_table(f"The {pool} pool, accuracy by set", accuracy, 1)
