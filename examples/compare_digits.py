"""Print a leaderboard of five members, voting, stacking and this library's combiners."""

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from sklearn_consensus import (
    CalibratedPoolCombiner,
    FixedRuleCombiner,
    RankCombiner,
    YayamboCombiner,
    cross_val_outputs,
    leaderboard,
)

threadpool_limits(1)  # On data this small, threads slow logistic regression down.
X, y = load_digits(return_X_y=True)
members = [
    ("logistic", LogisticRegression(max_iter=1000)),
    ("forest", RandomForestClassifier(50, random_state=0)),
    ("neighbours", KNeighborsClassifier()),
    ("naive Bayes", GaussianNB()),
    ("tree", DecisionTreeClassifier(random_state=0)),
]
combiners = {
    "default": CalibratedPoolCombiner(),
    "Yayambo": YayamboCombiner(),
    "rank consensus": RankCombiner(),
    "soft voting": FixedRuleCombiner(),
    "stacking": LogisticRegression(),
}

print("Five members on the digits data. The first run also compiles.\n", flush=True)
folds = StratifiedKFold(5, shuffle=True, random_state=0)
outputs = cross_val_outputs(members, X / 16, y, cv=folds)
print(leaderboard(outputs, y, combiners=combiners, cv=folds))
