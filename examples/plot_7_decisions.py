"""
Deciding for rare classes
=========================

The most probable class is seldom a rare one.
:class:`~sklearn_consensus.DecisionClassifier` keeps the probabilities and moves the
borders between the classes, to suit a metric or the costs of the mistakes.
"""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import ConfusionMatrixDisplay, balanced_accuracy_score
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

from sklearn_consensus import ConsensusClassifier, DecisionClassifier

names, colours = np.array(["fine", "scratched", "torn"]), ["C0", "C1", "C3"]
X, codes = make_blobs(
    [8500, 1100, 400], centers=[(0, 0), (2, 0), (0.7, 1.8)], random_state=0
)
X, X_test, y, y_test = train_test_split(X, names[codes], test_size=0.7, random_state=0)

ensemble = ConsensusClassifier([LogisticRegression(), GaussianNB()])
decisions = {
    "Most probable class": {},
    "Tuned for balanced accuracy": {"scoring": "balanced_accuracy"},
    'Calling a torn one "fine" costs 50': {"costs": {("torn", "fine"): 50}},
}
models = {
    title: DecisionClassifier(ensemble, **options).fit(X, y)
    for title, options in decisions.items()
}

# %%
# The upper row shows where each class is predicted, and the lower row what becomes of
# each true class in the test set. All three models have the same probabilities.

figure, axes = plt.subplots(2, 3, figsize=(11, 7), layout="constrained", sharey="row")
grid = np.stack(np.meshgrid(np.linspace(-3, 5, 300), np.linspace(-3, 4.5, 300)), axis=-1)
for (title, model), (upper, lower) in zip(models.items(), axes.T, strict=True):
    regions = names.searchsorted(model.predict(grid.reshape(-1, 2))).reshape(300, 300)
    upper.pcolormesh(*grid.T, regions.T, cmap=ListedColormap(colours), alpha=0.2)
    for k, name in enumerate(names):
        upper.scatter(*X[y == name].T, s=2, color=colours[k], label=name)
        upper.contour(*grid.T, k == regions.T, [0.5], colors="black", linewidths=1)
    upper.set(title=title, xlim=(-3, 5), ylim=(-3, 4.5), xticks=[], yticks=[])

    predicted = model.predict(X_test)
    ConfusionMatrixDisplay.from_predictions(
        y_test,
        predicted,
        normalize="true",
        values_format=".0%",
        cmap="Greys",
        colorbar=False,
        im_kw={"vmin": 0, "vmax": 1},
        ax=lower,
    )
    lower.set_title(f"Balanced accuracy {balanced_accuracy_score(y_test, predicted):.2f}")
axes[0, 0].legend(markerscale=4, loc="lower left")
plt.show()
