"""
Yayambo, round by round
=======================

Table I of the Yayambo paper follows two members that disagree. It was computed with
``smoothing=1e-3``.
"""

import tempfile

import matplotlib.pyplot as plt
import numpy as np
from sklearn.calibration import calibration_curve
from sklearn.datasets import load_wine, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sklearn_consensus import (
    ConvergenceDisplay,
    FusionRuleClassifier,
    YayamboClassifier,
    fuse,
    yayambo,
)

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

# %%
# The paper's output is nearly one-hot, however unsure the members were. The default,
# tempered output keeps their doubt.

X, y = make_classification(8000, n_informative=8, class_sep=0.8, random_state=0)
train, test = np.split(np.arange(len(y)), [2000])
members = [
    LogisticRegression(),
    RandomForestClassifier(random_state=0),
    KNeighborsClassifier(15),
]
model = YayamboClassifier(members, output="consensus").fit(X[train], y[train])
fitted = model.estimators_
models = {
    "the paper's": model,
    "tempered": YayamboClassifier(fitted, prefit=True).fit(),
    "sum rule": FusionRuleClassifier(fitted, prefit=True).fit(),
}
fig, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
for name, own in models.items():
    p = own.predict_proba(X[test])[:, 1]
    label = f"{name}, log loss {log_loss(y[test], p):.2f}"
    left.hist(p, bins=20, range=(0, 1), histtype="step", linewidth=2, label=label)
    observed, predicted = calibration_curve(y[test], p, n_bins=10, strategy="uniform")
    right.plot(predicted, observed, "o" if name == "the paper's" else "o-")
left.set(xlabel="Predicted probability", ylabel="Samples")
left.legend(loc="upper center")
right.plot([0, 1], [0, 1], ":", color="0.5")
right.set(xlabel="Predicted probability", ylabel="Observed share")
plt.show()

# %%
# In a pipeline and a search
# --------------------------
# The search tunes the weights and a member together, and ``cross_val_score`` scores the
# whole search on rows that it has not seen.

X, y = load_wine(return_X_y=True)
members = [("lr", LogisticRegression()), ("nb", GaussianNB()), ("svm", SVC())]
grid = {"vote__weights": [None, (2, 1, 1)], "vote__svm__C": [0.1, 1]}
with tempfile.TemporaryDirectory() as cache:
    ensemble = YayamboClassifier(members, memory=cache)
    pipeline = Pipeline([("scale", StandardScaler()), ("vote", ensemble)])
    search = GridSearchCV(pipeline, grid, cv=3)
    print(f"Accuracy: {cross_val_score(search, X, y, cv=3).mean():.3f}")
    print(search.fit(X, y).best_params_)
