"""
Rank consensus, cycles and weak networks
========================================

Table 2 of the rank paper has four classifiers' rankings of the ten digits. Their
consensus is the ranking closest to all four. The Condorcet distance counts the pairs in
opposite order, and the disagreement distance counts the digits in another place. Here
they differ only on the digits 4 and 5.
"""

import tempfile
import warnings

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_wine, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sklearn_consensus import (
    MajorityGraphDisplay,
    RankConsensusClassifier,
    conjunction_coefficient,
    rank_consensus,
    scores_to_ranks,
)

table = np.array(
    [
        [1, 2, 3, 4, 5, 6, 7, 8, 9, 10],
        [4, 2, 1, 6, 5, 3, 8, 7, 10, 9],
        [3, 1, 2, 4, 7, 6, 5, 8, 10, 9],
        [10, 2, 1, 3, 5, 4, 6, 9, 8, 7],
    ]
)
rows = {f"classifier {m}": ranks for m, ranks in enumerate(table, 1)}
for distance in ("disagreement", "condorcet"):
    result = rank_consensus(table[:, None], distance=distance)
    (agreement,) = conjunction_coefficient(table[:, None], distance=distance)
    print(f"{distance}: cost {result.cost[0]:.0f}, conjunction {agreement:.3f}")
    rows[distance] = result.ranks[0]

fig, ax = plt.subplots(figsize=(7, 3.8), layout="constrained")
ax.imshow(list(rows.values()), cmap="Blues_r", vmin=-6, vmax=10)
for (row, digit), rank in np.ndenumerate(list(rows.values())):
    ax.text(digit, row, rank, ha="center", va="center")
ax.axhline(3.5, color="black")
ax.set(title="Rank of each digit", xlabel="Digit", xticks=range(10))
ax.set_yticks(range(len(rows)), list(rows))
plt.show()

# %%
# Majorities need not be consistent. Here cat beats dog, dog beats fox and fox beats cat,
# so no ranking follows them all. The consensus overrules the weakest.

ranks = [[1, 2, 3, 4, 5], [3, 1, 2, 5, 4], [2, 3, 1, 4, 5]]
display = MajorityGraphDisplay.from_predictions(
    ranks, weights=[4, 3, 2], class_names=["cat", "dog", "fox", "owl", "hare"]
)
plt.show()

# %%
# A growing ensemble
# ------------------
# The rank paper combines small networks that are trained for only two epochs. Its
# cytology data is not public, so this example generates three classes: common normal
# cases and two rarer kinds. A *positive* is anything but normal.

X, y = make_classification(
    6000,
    n_features=42,
    n_informative=12,
    n_classes=3,
    weights=[0.6, 0.28, 0.12],
    class_sep=1.5,
    random_state=0,
)
X, X_test, y, y_test = train_test_split(
    X / X.std(axis=0), y, train_size=2000, random_state=0
)
settings = {"solver": "sgd", "learning_rate_init": 0.1, "momentum": 0.9, "max_iter": 2}
with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
    networks = [
        MLPClassifier([10], random_state=m, **settings).fit(X, y) for m in range(300)
    ]
probas = np.array([network.predict_proba(X_test) for network in networks])
ranks = scores_to_ranks(probas)

# %%
# The first few dozen networks bring most of the gain. The coefficients are means over
# pairs of networks, so they settle and do not rise as more of the same kind are added.

sizes = [2, 4, 7, 13, 19, 38, 66, 120, 205, 300]
fig, axes = plt.subplots(2, 2, figsize=(8, 6), sharex=True, layout="constrained")
for distance, symbol, style in [
    ("disagreement", "$I_d$", "o-"),
    ("condorcet", "$I_C$", "s--"),
]:
    rows = []
    for m in sizes:
        tiebreak = probas[:m].mean(axis=0)
        winner = rank_consensus(ranks[:m], distance=distance, tiebreak=tiebreak).winner
        rows.append(
            [
                np.mean(winner != y_test),
                np.mean(winner[y_test == 0] != 0),
                np.mean(winner[y_test != 0] == 0),
                conjunction_coefficient(ranks[:m], distance=distance).mean(),
            ]
        )
    for ax, values in zip(axes.flat, np.transpose(rows), strict=True):
        ax.semilogx(sizes, values, style, label=symbol if ax is axes[1, 1] else distance)

alone = np.mean(probas.argmax(axis=2) != y_test)
axes[0, 0].axhline(alone, color="0.5", linestyle=":", label="mean network")
titles = ["Error rate", "False positive rate", "False negative rate", "Conjunction"]
for ax, title in zip(axes.flat, titles, strict=True):
    ax.set_title(title)
    ax.legend()
fig.supxlabel("Number of networks")
plt.show()

# %%
# In a pipeline and a search
# --------------------------
# The search tunes the distance and a member together, and ``cross_val_score`` scores the
# whole search on rows that it has not seen.

X, y = load_wine(return_X_y=True)
members = [("lr", LogisticRegression()), ("nb", GaussianNB()), ("svm", SVC())]
grid = {"vote__distance": ["condorcet", "disagreement"], "vote__svm__C": [0.1, 1]}
with tempfile.TemporaryDirectory() as cache:
    ensemble = RankConsensusClassifier(members, memory=cache)
    pipeline = Pipeline([("scale", StandardScaler()), ("vote", ensemble)])
    search = GridSearchCV(pipeline, grid, cv=3)
    print(f"Accuracy: {cross_val_score(search, X, y, cv=3).mean():.3f}")
    print(search.fit(X, y).best_params_)
