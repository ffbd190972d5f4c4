"""
Finding bad members without labels
==================================

Good members agree with each other, because they agree with the truth.
``weights="spectral"`` reads that from unlabelled rows. It fails when most members make
the same mistakes.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from sklearn_consensus import DiversityDisplay, FusionRuleClassifier

X, y = load_digits(return_X_y=True)
X, X_new, y, y_new = train_test_split(X / 16, y, train_size=600, random_state=0)
rng = np.random.default_rng(0)
members = [
    ("logistic", LogisticRegression(max_iter=1000).fit(X, y)),
    ("forest", RandomForestClassifier(random_state=0).fit(X, y)),
    ("neighbours", KNeighborsClassifier().fit(X, y)),
    ("small tree", DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)),
    ("shuffled 1", DecisionTreeClassifier(random_state=0).fit(X, rng.permutation(y))),
    ("shuffled 2", KNeighborsClassifier(1).fit(X, rng.permutation(y))),
]
equal = FusionRuleClassifier(members, prefit=True).fit()
spectral = FusionRuleClassifier(members, prefit=True, weights="spectral").fit(X_new)

# %%
# The labels of the new rows are used only now, to check the result.

print(f"equal weights:    {equal.score(X_new, y_new):.3f}")
print(f"spectral weights: {spectral.score(X_new, y_new):.3f}")

fig, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
DiversityDisplay.from_estimator(spectral, X_new, measure="kappa", ax=left)
left.set_title("Agreement beyond chance")
names = [f"{name} ({model.score(X_new, y_new):.0%} right)" for name, model in members]
right.bar_label(right.barh(names, spectral.weights_), fmt="%.2f", padding=2)
right.invert_yaxis()
right.set(title="Spectral weights", xlim=(0, 0.35))
plt.show()
