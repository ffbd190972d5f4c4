"""
Decision regions of the rules
=============================

The rules agree where the members do. They part along the borders and far from the
data, where the members extrapolate differently. Strong colour marks where a panel differs
from the sum rule, which is the soft vote, and its title gives that share of the area.
"""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from sklearn_consensus import (
    FusionRuleClassifier,
    RankConsensusClassifier,
    YayamboClassifier,
)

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
