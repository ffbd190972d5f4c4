"""
Rank consensus and a Condorcet cycle
====================================

Table 2 of the rank paper has four classifiers' rankings of the ten digits. The two
distances agree except on digits 4 and 5.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_consensus import (
    MajorityGraphDisplay,
    conjunction_coefficient,
    rank_consensus,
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
