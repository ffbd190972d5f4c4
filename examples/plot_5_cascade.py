"""
Calling fewer members: cost against accuracy
============================================

:class:`~sklearn_consensus.CascadeClassifier` calls the cheap members first, and the
costly ones only for the samples that are still in doubt. The ensemble is frozen and the
thresholds are set on rows that it has not seen, without their labels, so ``max_change``
is an exact guarantee.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from sklearn_consensus import CascadeClassifier, ConsensusClassifier

X, y = make_classification(
    9000, 12, n_informative=8, n_redundant=0, n_classes=3, random_state=0
)
train, unlabelled, test = np.split(np.arange(len(y)), [1500, 5000])
members = [
    ("logistic", LogisticRegression()),
    ("QDA", QuadraticDiscriminantAnalysis()),
    ("neighbours", KNeighborsClassifier(15)),
    ("extra trees", ExtraTreesClassifier(60, random_state=0)),
    ("SVM", SVC(C=3)),
]
# Prices make the picture repeatable. By default the members are timed.
costs = np.array([1, 2, 10, 30, 60])
whole = ConsensusClassifier(members, cv=3).fit(X[train], y[train])
labels = whole.predict(X[test])

points = {}
for limit in (0.005, 0.02, 0.05, 0.1):
    cascade = CascadeClassifier(
        FrozenEstimator(whole), max_change=limit, max_class_change=0.2, member_costs=costs
    )
    own = cascade.fit(X[unlabelled]).predict(X[test])
    cost = np.mean(cascade.predict_calls(X[test]) @ costs)
    points[limit] = cost, 100 * np.mean(own == y[test]), 100 * np.mean(own != labels)
    print(f"max_change={limit}: cost {cost:.1f}, {points[limit][2]:.2f}% changed")

# %%
# On the left, each cascade beside the members alone. On the right, ``tradeoff_``, which
# one ``fit`` gives for all limits, beside what happened on the test rows.

fig, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
cost, accuracy, change = np.transpose(list(points.values()))
left.plot(cost, accuracy, "o-", label="cascades, by max_change")
for limit, point in points.items():
    left.annotate(limit, point[:2], (0, 7), textcoords="offset points", ha="right")
alone = [100 * member.score(X[test], y[test]) for member in whole.estimators_]
left.plot(costs, alone, "s", color="0.5", label="members alone")
for (name, _), *point in zip(members, costs, alone, strict=True):
    left.annotate(name, point, (0, -13), textcoords="offset points", ha="center")
everything = costs[whole.weights_ > 0].sum(), 100 * np.mean(labels == y[test])
left.plot(*everything, "*", markersize=13, label="whole ensemble")
left.set(xscale="log", xlabel="Cost of a sample", ylabel="Accuracy, %")
left.margins(0.1)
left.legend(loc="lower right")

table = cascade.tradeoff_
right.plot(table["cost"], 100 * table["change_bound"], ":", label="certified bound")
right.plot(table["cost"], 100 * table["change"], color="C0", label="seen in fit")
right.plot(cost, change, "o", color="C0", label="test rows")
right.set(xscale="log", xlabel="Cost of a sample", ylabel="Labels changed, %")
right.set_ylim(-0.3, 12)
right.legend()
plt.show()
