"""
Yayambo, round by round
=======================

Table I of the Yayambo paper follows two members that disagree. It was computed with
``smoothing=1e-3``.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_consensus import ConvergenceDisplay, fuse, yayambo

display = ConvergenceDisplay.from_predictions(
    [[0.3, 0.7], [0.8, 0.2]], smoothing=1e-3, member_names=["member 1", "member 2"]
)
for t, (first, second) in enumerate(display.path.round(4)):
    print(t, first, second)

# %%
# Table XIV adds five artificial members one by one: a timid and a bold one that are
# always right, a timid one that is always wrong, a fair one, and one that guesses.

rng = np.random.default_rng(0)
n = 100_000
y = np.arange(n) % 2
fair = np.where(rng.random(n) < 0.65, 0.7, rng.random(n))
truth = np.array(
    [np.full(n, 0.51), np.full(n, 0.9), np.full(n, 0.49), fair, rng.random(n)]
)
second = np.where(y == 1, truth, 1 - truth)
probas = np.stack([1 - second, second], axis=-1)

printed = {
    "borda": 0.9123,
    "majority": 0.9123,
    "product": 0.9011,
    "sum": 0.9365,
    "yayambo": 0.9333,
}
fig, ax = plt.subplots(figsize=(7, 3.8), layout="constrained")
for m, marker in zip((3, 4, 5), "^so", strict=True):
    results = [
        yayambo(probas[:m]) if rule == "yayambo" else fuse(probas[:m], rule=rule)
        for rule in printed
    ]
    accuracy = [np.mean(result.winner == y) for result in results]
    ax.plot(list(printed), accuracy, marker, markersize=9, label=f"{m} members")
ax.plot(list(printed), list(printed.values()), "kx", label="5 members, as printed")
ax.set(ylabel="Accuracy", xmargin=0.1)
ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
plt.show()
