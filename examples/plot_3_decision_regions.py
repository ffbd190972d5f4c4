"""
Decision regions of the rules
=============================

The rules agree where the members do. They part along the borders and far from the
data, where the members extrapolate differently.
"""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from sklearn_consensus import (
    FusionRuleClassifier,
    RankConsensusClassifier,
    YayamboClassifier,
)

centres = [(0, 0), (3, 0.5), (0.5, 3), (3.5, 3.5)]
X, y = make_blobs(200, centers=centres, cluster_std=1.3, random_state=1)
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

across, up = np.meshgrid(np.linspace(-4, 7.5, 200), np.linspace(-4, 7.5, 200))
points = np.column_stack([across.ravel(), up.ravel()])
colours = {"cmap": ListedColormap(["C0", "C1", "C2", "C4"]), "vmin": 0, "vmax": 3}
fig, axes = plt.subplots(3, 3, figsize=(8, 8), layout="constrained")
for ax, (name, model) in zip(axes.flat, models.items(), strict=True):
    regions = model.fit(X, y).predict(points).reshape(across.shape)
    ax.imshow(regions, origin="lower", extent=(-4, 7.5, -4, 7.5), alpha=0.35, **colours)
    ax.scatter(*X.T, c=y, s=8, **colours)
    ax.set(title=name, xticks=[], yticks=[])
plt.show()
