"""Estimators whose pickles are kept, so that every later release must open them.

``python -m tests.stored`` adds the files that the current STATE_VERSION lacks. A file is
never written again.
"""

import json
import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator

from sklearn_consensus import (
    CalibratedPoolCombiner,
    CascadeClassifier,
    ConsensusClassifier,
    ConvergenceDisplay,
    DawidSkeneCombiner,
    DecisionClassifier,
    DiversityDisplay,
    FixedRuleCombiner,
    FunctionClassifier,
    FusionRuleClassifier,
    GreedyCombiner,
    LabelEncodedClassifier,
    MajorityGraphDisplay,
    MemberOutputs,
    RankCombiner,
    RankConsensusClassifier,
    RejectOptionClassifier,
    RiskCoverageDisplay,
    YayamboClassifier,
    YayamboCombiner,
    cross_val_outputs,
    fuse,
    leaderboard,
    rank_consensus,
    stack_outputs,
    yayambo,
)
from sklearn_consensus._base.state import STATE_VERSION

from .members import (
    Centroids,
    CodedCentroids,
    Delegating,
    MeanCombiner,
    NamedCentroids,
    ScoringCentroids,
    SoftCentroids,
    SoftScoringCentroids,
    first_column_as_probability,
    first_three_columns,
)

FOLDER = Path(__file__).parent / "pickles"
METHODS = (
    "predict",
    "predict_proba",
    "predict_confidence",
    "predict_selective",
    "decision_function",
    "transform",
    "predict_calls",
)

ON_ARRAYS = ("yayambo", "rank", "fusion", "reject", "function", "keeping")
WITHOUT_DATA = ("columns",)
ON_LABELS = ("votes", "dawid_skene", "rejecting_votes")
ON_OUTPUTS = ("calibrated", "greedy", "negotiating", "ranking")
ON_BARE_OUTPUTS = ("stated_order", "bare")


def make_data():
    y = np.arange(30) % 3
    X = np.sin(np.arange(120.0) ** 2).reshape(30, 4) + np.eye(4)[y]
    return pd.DataFrame(X, columns=list("wxyz")), np.array(["a", "b", "c"])[y]


def make_saved_outputs():
    X, y = make_data()
    members = {"p": SoftCentroids(3.0), "q": SoftCentroids(np.arange(4.0))}
    probas = {name: m.fit(X, y).predict_proba(X) for name, m in members.items()}
    return stack_outputs(probas | {"r": [None, *y[1:-1], "a"]}, classes=list("abc"))


def make_input(name):
    X = make_data()[0]
    if name in ON_LABELS:
        votes = np.asarray(make_saved_outputs()).argmax(axis=2)
        return pd.DataFrame(np.array(list("abc"))[votes], columns=list("pqr"))
    if name in ON_OUTPUTS:
        return make_saved_outputs()
    if name in ON_BARE_OUTPUTS:
        return np.asarray(make_saved_outputs())
    if name == "second_class":
        return np.asarray(make_saved_outputs())[:, :, 1]
    return X.to_numpy() if name in ON_ARRAYS else X


def fit(estimator, name):
    X, y = make_input(name), make_data()[1]
    if name == "likely":
        return estimator.fit(pd.concat([X] * 10), np.tile(y, 10))
    if name == "second_class":
        return estimator.fit(X, y == "b")
    if name in WITHOUT_DATA:
        return estimator.fit()
    return estimator.fit(X, y)


@cache
def make_estimators():
    X, y = make_data()
    function = FunctionClassifier(
        first_three_columns, classes=["b", "a", "c"], output="score"
    )
    members = [
        ("soft", SoftCentroids(3.0)),
        ("scoring", ScoringCentroids(2.0)),
        ("gone", "drop"),
        ("hard", Centroids()),
        ("function", function),
    ]
    fitted = [
        ("soft", SoftCentroids(3.0).fit(X[:12], y[:12])),
        ("scoring", ScoringCentroids().fit(X[9:], y[9:])),
        ("codes", CodedCentroids().fit(X, np.arange(30) % 3)),
    ]
    named = [
        ("left", NamedCentroids(2.0).fit(X[["x", "w"]], y)),
        ("right", NamedCentroids(3.0).fit(X[["x", "y", "z"]], y)),
    ]
    frozen = [("old", FrozenEstimator(fitted[0][1])), ("new", SoftCentroids(2.0))]
    coded = [CodedCentroids(3.0), ScoringCentroids(), SoftCentroids()]
    prefit = YayamboClassifier(fitted, prefit=True)
    estimators = {
        "yayambo": YayamboClassifier(members, weights=[2, 1, 1, 0, 1], output="tempered"),
        "rank": RankConsensusClassifier(members, distance="disagreement"),
        "fusion": FusionRuleClassifier(members, rule="log_pool", weights="likelihood"),
        "reject": RejectOptionClassifier(RankConsensusClassifier(members), coverage=0.7),
        "function": function,
        "frozen": FusionRuleClassifier(frozen, weights="likelihood", cv=3),
        "features": FusionRuleClassifier(named, rule="borda", prefit=True),
        "codes": RankConsensusClassifier(coded, weights="spectral", solver="milp"),
        "risk": RejectOptionClassifier(prefit, max_risk=0.6, confidence_level=0.5),
        "binary": FunctionClassifier(first_column_as_probability, classes=["b", "a"]),
        "prefit": YayamboClassifier(fitted, prefit=True, weights=[1, 2, 3]),
        "columns": RankConsensusClassifier(named, prefit=True),
        "consensus": ConsensusClassifier(members, cv=3, allow_absent=True),
        "keeping": YayamboClassifier(members, cv=3, keep_outputs=True),
        "calibrated": CalibratedPoolCombiner(),
        "greedy": GreedyCombiner(scoring="f1_macro"),
        "negotiating": YayamboCombiner(weights={"p": 2, "q": 1, "r": 1}),
        "ranking": RankCombiner(),
        "votes": FixedRuleCombiner(rule="vote", missing_values="?"),
        "dawid_skene": DawidSkeneCombiner(),
        "exact": CascadeClassifier(FusionRuleClassifier(coded), member_costs=[3, 2, 1]),
        "likely": CascadeClassifier(prefit, max_change=0.1, member_costs=[1, 2, 3]),
        "stated_order": FixedRuleCombiner(classes=["b", "c", "a"], weights=[1, 2, 0]),
        "bare": DawidSkeneCombiner(),
        "second_class": GreedyCombiner(input="proba"),
        "rejecting_votes": RejectOptionClassifier(DawidSkeneCombiner(), coverage=0.7),
        "wrapped_codes": FusionRuleClassifier([Delegating(coded[0]), coded[2]]),
        "decision": DecisionClassifier(
            FusionRuleClassifier(members), costs={("a", "b"): 9, ("a", "c"): 9}
        ),
        "cascade_of_greedy": CascadeClassifier(
            ConsensusClassifier(members, GreedyCombiner()), member_costs=[4, 3, 2, 1]
        ),
    }
    backwards = cross_val_outputs(members[::-1], X, y, cv=3)
    combiners = {
        "greedy": GreedyCombiner(),
        "dawid_skene": DawidSkeneCombiner(),
        "vote": FixedRuleCombiner(rule="vote"),
        "yayambo": YayamboCombiner(weights="likelihood"),
        "rank": RankCombiner(),
        "frozen": FrozenEstimator(CalibratedPoolCombiner().fit(backwards, y)),
        "decision": DecisionClassifier(GreedyCombiner(), scoring="balanced_accuracy"),
        "outsider": SoftCentroids(5.0),
        "own": MeanCombiner(),
        "wrapper": Delegating(FixedRuleCombiner(rule="borda")),
    }
    for name, combiner in combiners.items():
        estimators[f"with_{name}"] = ConsensusClassifier(members, combiner, cv=3)
    return {name: fit(clf, name) for name, clf in estimators.items()}


def make_values():
    """Return an object of each public class that is not fitted, by name."""
    X, y = make_data()
    members = [("soft", SoftCentroids(3.0)), ("scoring", ScoringCentroids())]
    probas = [[[0.5, 0.3, 0.2]], [[0.1, 0.6, 0.3]]]
    ranks = [[[1, 2, 3]], [[3, 1, 2]], [[2, 1, 3]]]
    return {
        "fusion": fuse(probas),
        "yayambo": yayambo(probas),
        "rank": rank_consensus(ranks),
        "convergence": ConvergenceDisplay(path=np.array(probas).swapaxes(0, 1)),
        "diversity": DiversityDisplay(diversity=np.eye(2), measure="kappa"),
        "majority": MajorityGraphDisplay(graph=None, order=[1, 0]),
        "risk": RiskCoverageDisplay(coverage=[1.0], risk=[0.0], thresholds=[0.5]),
        "board": leaderboard(
            make_input("votes"), y, combiners={"sum": FixedRuleCombiner(ties="first")}
        ),
        "labels": stack_outputs({"p": y, "q": [None, *y[1:]]}),
        "scores": cross_val_outputs(members, X.to_numpy(), y, cv=3)[::-2],
        "decision_values": cross_val_outputs([SoftScoringCentroids()], X, y, cv=3),
        "long": MemberOutputs.from_long([7, 7, 8], list("pqq"), list("aba")),
        "encoded": LabelEncodedClassifier(CodedCentroids()),
        "unfitted": CascadeClassifier(ConsensusClassifier(members, GreedyCombiner())),
    }


def answers(estimator, name):
    X = make_input(name)[:6]
    found = {m: getattr(estimator, m)(X) for m in METHODS if hasattr(estimator, m)}
    return {method: np.asarray(value).tolist() for method, value in found.items()}


if __name__ == "__main__":
    if not (path := FOLDER / f"v{STATE_VERSION}.outputs").exists():
        path.write_bytes(pickle.dumps(make_saved_outputs(), protocol=4))
    if not (path := FOLDER / f"v{STATE_VERSION}.values").exists():
        path.write_bytes(pickle.dumps(make_values(), protocol=4))
    for name, estimator in make_estimators().items():
        stem = FOLDER / f"v{STATE_VERSION}-{name}"
        if stem.with_suffix(".pkl").exists():
            continue
        with stem.with_suffix(".pkl").open("xb") as file:
            pickle.dump(estimator, file, protocol=4)
        stem.with_suffix(".json").write_text(json.dumps(answers(estimator, name)) + "\n")
