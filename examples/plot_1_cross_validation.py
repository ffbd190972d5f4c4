"""
Members, rules and trained combiners
====================================

:func:`~sklearn_consensus.compare_rules` cross-validates every member and every way of
combining them from one set of fits. ``"sum"`` is a soft ``VotingClassifier``, ``"vote"``
a hard one, and the calibrated pool is :class:`~sklearn_consensus.ConsensusClassifier`'s
default.
"""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from sklearn_consensus import (
    CalibratedPoolCombiner,
    FusionRuleClassifier,
    GreedyCombiner,
    RankConsensusClassifier,
    YayamboClassifier,
    compare_rules,
)

threadpool_limits(1)  # On data this small, threads slow logistic regression down.
X, y = load_digits(return_X_y=True)
members = [
    ("logistic", LogisticRegression(max_iter=1000)),
    ("forest", RandomForestClassifier(30, random_state=0)),
    ("neighbours", KNeighborsClassifier()),
    ("naive Bayes", GaussianNB()),
    ("tree", DecisionTreeClassifier(random_state=0)),
]
fixed = ["sum", "vote", "product", "borda", "min", "max", "median", "log_pool"]
papers = ["yayambo", "condorcet", "disagreement"]
trained = {
    "stacking": LogisticRegression(),
    "greedy selection": GreedyCombiner(),
    "calibrated pool": CalibratedPoolCombiner(),
}
rules = {name: name for name in fixed + papers} | trained
folds = StratifiedKFold(5, shuffle=True, random_state=0)
table = compare_rules(members, X / 16, y, rules=rules, cv=folds)

# %%
# The tree and naive Bayes give many zeros, and one zero rules a class out under
# ``product`` and ``min``. With equal weights, weak members hold every rule below the
# best member. The trained combiners learn to discount them.

groups = {
    "members": dict(members),
    "fixed rules": fixed,
    "the papers": papers,
    "trained": trained,
}
fig, ax = plt.subplots(figsize=(7, 6), layout="constrained")
for group, names in groups.items():
    scores = [table["test_score"][table["name"] == name] for name in names]
    means, spreads = [s.mean() for s in scores], [s.std() for s in scores]
    ax.errorbar(means, list(names), xerr=spreads, fmt="o", capsize=3, label=group)
ax.invert_yaxis()
ax.set_xlabel("Accuracy on digits (mean and standard deviation of 5 folds)")
ax.grid(alpha=0.3)
ax.legend(loc="lower left")
plt.show()

# %%
# Where the rules differ
# ----------------------
# The rules agree where the members do. They part along the borders and far from the
# data, where the members extrapolate differently. Strong colour marks where a panel
# differs from the sum rule, and its title gives that share of the area.

# Four spiral arms, which each member fits in its own way.
rng = np.random.default_rng(0)
y, radius = np.arange(200) % 4, rng.uniform(0.3, 3, 200)
angle = y * np.pi / 2 + radius + rng.normal(0, 0.35, 200)
X = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
members = [
    ("logistic", LogisticRegression()),
    ("neighbours", KNeighborsClassifier(7)),
    ("tree", DecisionTreeClassifier(max_depth=4, random_state=0)),
]
models = {
    **{f"member: {name}": member for name, member in members},
    **{r: FusionRuleClassifier(members, rule=r) for r in ("sum", "product", "borda")},
    "Yayambo": YayamboClassifier(members),
    "Condorcet": RankConsensusClassifier(members),
    "disagreement": RankConsensusClassifier(members, distance="disagreement"),
}

across, up = np.meshgrid(np.linspace(-4, 4, 200), np.linspace(-4, 4, 200))
points = np.column_stack([across.ravel(), up.ravel()])
colours = {"cmap": ListedColormap(["C0", "C1", "C2", "C4"]), "vmin": 0, "vmax": 3}
regions = {
    name: model.fit(X, y).predict(points).reshape(across.shape)
    for name, model in models.items()
}
fig, axes = plt.subplots(3, 3, figsize=(8, 8), layout="constrained")
for ax, (name, labels) in zip(axes.flat, regions.items(), strict=True):
    differs = labels != regions["sum"]
    alpha = np.where(differs, 0.8, 0.2)
    ax.imshow(labels, origin="lower", extent=(-4, 4, -4, 4), alpha=alpha, **colours)
    ax.scatter(*X.T, c=y, s=9, edgecolors="white", linewidths=0.4, **colours)
    share = "" if name == "sum" else f" ({differs.mean():.1%})"
    ax.set(title=name + share, xticks=[], yticks=[])
plt.show()
