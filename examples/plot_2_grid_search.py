"""
A pipeline and a grid search
============================

One search tunes the distance, the weights and a member's own parameter. With
``memory``, each member is fitted once for each fold and setting of its own, however
many rules and weights are tried.
"""

import tempfile

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from sklearn_consensus import RankConsensusClassifier

threadpool_limits(1)  # On data this small, threads slow logistic regression down.
X, y = load_digits(return_X_y=True)
members = [
    ("logistic", LogisticRegression(max_iter=1000)),
    ("knn", KNeighborsClassifier()),
    ("bayes", GaussianNB()),
    ("svm", SVC()),
]
grid = {
    "vote__distance": ["condorcet", "disagreement"],
    "vote__weights": [None, (1, 2, 1, 3), "likelihood"],
    "vote__knn__n_neighbors": [3, 50],
}
with tempfile.TemporaryDirectory() as cache:
    ensemble = RankConsensusClassifier(members, memory=cache)
    pipeline = Pipeline([("scale", MinMaxScaler()), ("vote", ensemble)])
    search = GridSearchCV(pipeline, grid, cv=3).fit(X, y)
print(search.best_params_)

# %%
# The diagram shows the members.

search.best_estimator_

# %%
# Learned weights do not always win. They reward good probabilities, and the SVM ranks
# well although the softmax of its scores is a poor probability.

results = pd.DataFrame(
    {name.split("__")[-1]: str(value) for name, value in params.items()}
    for params in search.cv_results_["params"]
)
results["accuracy"] = search.cv_results_["mean_test_score"]

fig, axes = plt.subplots(1, 2, figsize=(8, 3.5), sharey=True, layout="constrained")
for ax, (distance, rows) in zip(axes, results.groupby("distance"), strict=True):
    for k, own in rows.groupby("n_neighbors"):
        ax.plot(own["weights"], own["accuracy"], "o:", label=f"{k} neighbours")
    ax.set(title=distance, xlabel="Weights", xmargin=0.2)
axes[0].set_ylabel("Cross-validated accuracy")
axes[0].legend()
plt.show()
