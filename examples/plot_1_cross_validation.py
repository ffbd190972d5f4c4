"""
Members, voting and every consensus rule
========================================

The ensembles take the place of ``VotingClassifier``, so ``cross_val_score`` compares
them like any other classifier. :func:`~sklearn_consensus.compare_rules` does the same
for the equally weighted rules with far fewer fits.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from sklearn_consensus import (
    FusionRuleClassifier,
    RankConsensusClassifier,
    YayamboClassifier,
)

threadpool_limits(1)  # On data this small, threads slow logistic regression down.
X, y = load_digits(return_X_y=True)
X = X / 16
members = [
    ("logistic", LogisticRegression(max_iter=1000)),
    ("forest", RandomForestClassifier(30, random_state=0)),
    ("neighbours", KNeighborsClassifier()),
    ("naive Bayes", GaussianNB()),
    ("tree", DecisionTreeClassifier(random_state=0)),
]
fixed = ["sum", "product", "majority", "borda", "min", "max", "median", "log_pool"]
groups = {
    "members": dict(members),
    "scikit-learn": {"soft voting": VotingClassifier(members, voting="soft")},
    "fixed rules": {rule: FusionRuleClassifier(members, rule=rule) for rule in fixed},
    "the papers": {
        "Yayambo": YayamboClassifier(members),
        "Condorcet": RankConsensusClassifier(members),
        "disagreement": RankConsensusClassifier(members, distance="disagreement"),
    },
    "learned weights": {
        "log_pool, likelihood": FusionRuleClassifier(
            members, rule="log_pool", weights="likelihood"
        )
    },
}

# %%
# The tree and naive Bayes give many zeros, and each is a veto under ``product`` and
# ``min``. With equal weights, weak members hold every rule below the best member.

folds = StratifiedKFold(5, shuffle=True, random_state=0)
fig, ax = plt.subplots(figsize=(7, 6), layout="constrained")
for group, models in groups.items():
    scores = [cross_val_score(model, X, y, cv=folds) for model in models.values()]
    means, spreads = [s.mean() for s in scores], [s.std() for s in scores]
    ax.errorbar(means, list(models), xerr=spreads, fmt="o", capsize=3, label=group)
ax.invert_yaxis()
ax.set_xlabel("Accuracy on digits (mean and standard deviation of 5 folds)")
ax.grid(alpha=0.3)
ax.legend(loc="lower left")
plt.show()
