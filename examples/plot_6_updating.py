"""
Keeping a model up to date
==========================

One ensemble meets three events: its classes change their shares, one member's sensor
breaks, and a better model arrives. No member is trained twice.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.pipeline import make_pipeline

from sklearn_consensus import ConsensusClassifier

X_all, y_all = make_classification(
    30_000, 12, n_informative=12, n_redundant=0, n_classes=3, random_state=0
)
X, y, X_later, y_later = X_all[:3000], y_all[:3000], X_all[3000:], y_all[3000:]


def reading(columns):
    """Return a model that reads one sensor's columns."""
    select = make_column_transformer(("passthrough", columns))
    return make_pipeline(select, QuadraticDiscriminantAnalysis())


members = [("a", reading([0, 1, 2, 3])), ("b", reading([4, 5, 6, 7]))]
first = ConsensusClassifier(members, keep_outputs=True).fit(X, y)
errors = {}


def compare(event, before, after):
    errors[event] = [1 - model.score(X_test, y_test) for model in (before, after)]


# %%
# The class shares move from a third each to 70%, 20% and 10%. Unlabelled rows are enough
# to follow that.

kept = np.random.default_rng(0).random(len(y_later)) < np.take([0.7, 0.2, 0.1], y_later)
X_new, X_test = np.split(X_later[kept], [1000])
y_new, y_test = np.split(y_later[kept], [1000])

adapted = first.adapted_to(X_new)
compare("New class shares\nadapted_to", first, adapted)
adapted.class_shares_.round(2)

# %%
# Sensor b breaks, and gives noise. The rows now look different, so this takes labels. The
# combiner learns from 500 of them to rely on the other member.

for rows in (X_new, X_test):
    rows[:, 4:8] = np.random.default_rng(1).normal(0, 4, (len(rows), 4))

repaired = adapted.with_combiner(X=X_new[:500], y=y_new[:500])
compare("Sensor b breaks\nwith_combiner", adapted, repaired)
repaired.weights_.round(2)

# %%
# A model for a third sensor takes the place of b. Only that model is fitted, on the first
# rows. Those have the old class shares, so the result is adapted again.

renewed = repaired.without_members("b").with_members({"c": reading([8, 9, 10, 11])}, X, y)
renewed = renewed.adapted_to(X_new)
compare("A new member\nwith_members", repaired, renewed)

places = np.arange(len(errors))
before, after = 100 * np.transpose(list(errors.values()))
fig, ax = plt.subplots(layout="constrained")
ax.bar_label(ax.bar(places - 0.2, before, 0.4, label="Left as it was"), fmt="%.0f")
ax.bar_label(ax.bar(places + 0.2, after, 0.4, label="Updated"), fmt="%.0f")
ax.set_xticks(places, errors)
ax.set_ylabel("Errors on new rows (%)")
ax.legend()
plt.show()
