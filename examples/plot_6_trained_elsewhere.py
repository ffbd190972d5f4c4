"""
Models trained elsewhere
========================

Three laboratories each measured different things about wine, and each met only two of
the three cultivars. A fourth sent a plain function. They are fused with no training
data: every member gets its own columns, and outputs are aligned by label.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_consensus import FunctionClassifier, FusionRuleClassifier

X, y = load_wine(return_X_y=True, as_frame=True)
y = y.map({0: "A", 1: "B", 2: "C"})
X, X_new, y, y_new = train_test_split(X, y, test_size=0.5, stratify=y, random_state=0)


def laboratory(cultivars, columns):
    seen = y.isin(cultivars)
    model = make_pipeline(StandardScaler(), LogisticRegression())
    return model.fit(X.loc[seen, columns], y[seen])


def rule_of_thumb(frame):
    """Higher is closer to a cultivar's usual flavanoids."""
    return -np.abs(frame[["flavanoids"]].to_numpy() - [0.8, 2.1, 3.0])


members = [
    ("north", laboratory(["A", "B"], ["alcohol", "proline", "ash"])),
    ("south", laboratory(["B", "C"], ["color_intensity", "hue"])),
    ("east", laboratory(["A", "C"], ["total_phenols", "malic_acid", "magnesium"])),
    (
        "function",
        FunctionClassifier(rule_of_thumb, classes=["C", "B", "A"], output="score"),
    ),
]

# %%
# ``fit()`` trains nothing. A member gives 0 to a class that it never saw, so choose a
# rule in which a zero is no veto.

ensemble = FusionRuleClassifier(members, rule="sum", prefit=True).fit()

# %%

probas = ensemble.member_probas(X_new)
accuracy = {
    name: np.mean(ensemble.classes_[own.argmax(axis=1)] == y_new)
    for (name, _), own in zip(members, probas, strict=True)
}
accuracy["fused"] = ensemble.score(X_new, y_new)
fig, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
bars = ax.bar(list(accuracy), list(accuracy.values()), color=["0.65"] * 4 + ["C0"])
ax.bar_label(bars, fmt="%.2f")
ax.set(ylabel="Accuracy on all three cultivars", ylim=(0, 1.08))
plt.show()
