"""
Blending boosted models from out-of-fold outputs
================================================

We compute the models' out-of-fold outputs once, compare ways to combine them on a
leaderboard, and turn the best into an ensemble. LightGBM, XGBoost and CatBoost models
work in the same way.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from sklearn_consensus import (
    CalibratedPoolCombiner,
    ConsensusClassifier,
    FixedRuleCombiner,
    GreedyCombiner,
    RankCombiner,
    YayamboCombiner,
    cross_val_outputs,
    leaderboard,
    stack_outputs,
)

threadpool_limits(1)
X, y = make_classification(
    5000, n_features=16, n_informative=8, n_clusters_per_class=4, random_state=0
)
X, X_test, y, y_test = train_test_split(X, y, train_size=2000, random_state=0)


def boosted(**settings):
    return HistGradientBoostingClassifier(max_iter=60, random_state=0, **settings)


members = [
    ("shallow", boosted(max_depth=2)),
    ("deep", boosted(learning_rate=0.3)),
    ("random columns", boosted(max_features=0.2)),
]
outputs = cross_val_outputs(members, X, y)

# %%
# A model that is added later costs only its own folds.

later = [("neighbours", KNeighborsClassifier(10))]
outputs = stack_outputs([outputs, cross_val_outputs(later, X, y)])
outputs

# %%
# The leaderboard fits no member again. A gain whose interval is above 0 is a clear
# improvement on the best member.

combiners = {
    "calibrated pool": CalibratedPoolCombiner(),
    "greedy selection": GreedyCombiner(),
    "Yayambo": YayamboCombiner(),
    "rank consensus": RankCombiner(),
    "mean": FixedRuleCombiner(),
}
board = leaderboard(outputs, y, combiners=combiners)
board.plot()
plt.show()
board

# %%
# A frozen combiner is not trained again, so the ensemble fits each member just once.
# ``pruned`` removes any member that the combiner does not use.

combiner = FrozenEstimator(CalibratedPoolCombiner().fit(outputs, y))
ensemble = ConsensusClassifier(members + later, combiner).fit(X, y).pruned()
print("Members:", list(ensemble.named_estimators_))
print(f"Test accuracy: {ensemble.score(X_test, y_test):.3f}")
