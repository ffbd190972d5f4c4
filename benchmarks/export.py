"""Compare exported graphs with Python, on rows that neither has seen.

Of each set, up to 1,500 rows train the members, up to 500 the combiner, and up to 5,000
are compared.
"""

import warnings

import numpy as np
import pandas as pd
from common import make_parser, print_environment, print_table, read_whole
from lightgbm import LGBMClassifier
from onnxruntime import InferenceSession, SessionOptions
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

from sklearn_consensus import (
    ConsensusClassifier,
    DawidSkeneCombiner,
    FixedRuleCombiner,
    GreedyCombiner,
    YayamboCombiner,
    to_onnx,
)

SETS = (
    "satellite occupancy gesture activity columbia letter pendigits vowel segment vehicle"
)
RULES = "sum product majority vote borda min max median log_pool"
COMBINERS = {
    "calibrated": None,
    "greedy": GreedyCombiner(),
    "Dawid-Skene": DawidSkeneCombiner(),
    "Yayambo": YayamboCombiner(output="consensus"),
    "tempered": YayamboCombiner(output="tempered"),
} | {rule: FixedRuleCombiner(rule=rule) for rule in RULES.split()}


def scaled(model):
    return make_pipeline(StandardScaler(), model)


POOLS = {
    "forest": lambda: [
        RandomForestClassifier(20, random_state=0),
        HistGradientBoostingClassifier(max_iter=10, max_depth=4, random_state=0),
        scaled(LogisticRegression(max_iter=1000)),
    ],
    "boosters": lambda: [
        XGBClassifier(n_estimators=10, max_depth=4, n_jobs=1),
        LGBMClassifier(n_estimators=10, max_depth=4, n_jobs=1, verbose=-1),
        scaled(SVC()),
    ],
    "simple": lambda: [
        scaled(DecisionTreeClassifier(random_state=0)),
        scaled(KNeighborsClassifier()),
        GaussianNB(),
    ],
    # On whole numbers, neighbours are often equally far away.
    "unscaled": lambda: [KNeighborsClassifier(), GaussianNB()],
}


def split(X, y):
    def cut(X, y, share, most):
        size = min(int(share * len(y)), most)
        return train_test_split(X, y, train_size=size, stratify=y, random_state=0)

    X_fit, X, y_fit, y = cut(X, y, 0.4, 1500)
    X_held, X, y_held, _ = cut(X, y, 0.3, 500)
    return (X_fit, y_fit), (X_held, y_held), X[:5000]


def compare(clf, X):
    graph = to_onnx(clf, X, max_mismatch=1)
    options = SessionOptions()
    options.intra_op_num_threads = 1
    labels, probas = InferenceSession(graph.SerializeToString(), options).run(
        None, {"X": X}
    )
    changed = labels != clf.predict(X)
    off = abs(probas - clf.predict_proba(X)).max(axis=1) > 1e-3
    return {
        "rows": len(X),
        "other labels": changed.sum(),
        "rows off by 0.001": off.sum(),
        "refused by default": int(np.mean(changed | off) > 0.001),
    }


def bench(folder, pool, sets, rules, dtype):
    rows = {}
    for name in sets:
        X, y = read_whole(folder, name)
        fit, held, X = split(X.astype(dtype), y)
        members = [member.fit(*fit) for member in POOLS[pool]()]
        for rule in rules:
            clf = ConsensusClassifier(members, COMBINERS[rule], prefit=True).fit(*held)
            rows[name, rule] = compare(clf, X)
    table = pd.DataFrame(rows).T
    equal = 100 - 100 * table["other labels"] / table["rows"]
    print_table(
        f"Equal labels in percent, pool {pool!r}", equal.unstack(0, sort=False), 2
    )
    print_table("Over all sets", table.groupby(level=1, sort=False).sum())


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("--pools", nargs="+", choices=POOLS, default=list(POOLS))
    parser.add_argument("--sets", nargs="+", default=SETS.split())
    parser.add_argument("--rules", nargs="+", choices=COMBINERS, default=list(COMBINERS))
    parser.add_argument("--dtype", choices=["float64", "float32"], default="float64")
    arguments = parser.parse_args()
    print_environment()
    warnings.filterwarnings("ignore", "X does not have valid feature names")  # LightGBM
    with threadpool_limits(1):
        for pool in arguments.pools:
            bench(arguments.data, pool, arguments.sets, arguments.rules, arguments.dtype)
