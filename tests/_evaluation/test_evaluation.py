import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import check_scoring, cohen_kappa_score
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    KFold,
    cross_val_score,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from xgboost import XGBClassifier

from sklearn_consensus import (
    CalibratedPoolCombiner,
    ConsensusClassifier,
    FixedRuleCombiner,
    FusionRuleClassifier,
    GreedyCombiner,
    RankConsensusClassifier,
    YayamboClassifier,
    compare_rules,
    pairwise_diversity,
)

from ..members import Centroids, SoftCentroids, trio
from ..strategies import artificial_members, random_probas


def yule(a, b):
    (neither, only_b), (only_a, both) = pd.crosstab(a, b).to_numpy()
    return (both * neither - only_a * only_b) / (both * neither + only_a * only_b)


MEASURES = {
    "agreement": lambda a, b, y: np.mean(a == b),
    "disagreement": lambda a, b, y: np.mean(a != b),
    "kappa": lambda a, b, y: cohen_kappa_score(a, b),
    "q_statistic": lambda a, b, y: yule(a == y, b == y),
    "correlation": lambda a, b, y: np.corrcoef(a == y, b == y)[0, 1],
    "double_fault": lambda a, b, y: np.mean((a != y) & (b != y)),
}


@pytest.mark.parametrize("measure", MEASURES)
def test_diversity_measures(measure):
    probas, y = random_probas(3, 100, 4), np.arange(100) % 4
    votes = probas.argmax(axis=2)
    expected = [[MEASURES[measure](a, b, y) for b in votes] for a in votes]
    assert_allclose(pairwise_diversity(probas, y, measure=measure), expected, atol=1e-12)


def test_tables_xvi_and_xvii():
    probas, _ = artificial_members(10_000)
    distance = pairwise_diversity(probas, measure="euclidean")
    assert_allclose(distance[[0, 0, 1], [1, 2, 2]], [55.1543, 2.8284, 57.9828], atol=5e-5)
    agreement = pairwise_diversity(probas, measure="agreement")
    assert_allclose(agreement[0], [1, 1, 0, 0.825, 0.5], atol=0.015)


def test_perfect_and_constant_members():
    y = np.array([0, 1, 0, 1])
    probas = np.eye(2)[[y, y, [0, 0, 0, 0], [0, 0, 0, 0], [1, 1, 1, 1]]]
    kappa = pairwise_diversity(probas, measure="kappa")
    assert kappa[2].tolist() == [0, 0, 1, 1, 0]
    for measure in ("q_statistic", "correlation"):
        assert pairwise_diversity(probas, y, measure=measure)[0].tolist() == [
            1,
            1,
            0,
            0,
            0,
        ]
        with pytest.raises(ValueError, match="needs y"):
            pairwise_diversity(probas, measure=measure)


def test_compare_rules_equals_cross_validating_each(iris):
    X, y = iris[0][:, :2], np.array(list("abc"))[iris[1]]
    members = [*trio(), ("ridge", RidgeClassifier())]
    scoring, groups = ["accuracy", "neg_log_loss", "top_k_accuracy"], np.arange(150) % 7
    options = {"cv": GroupKFold(3), "groups": groups}
    table = pd.DataFrame(
        compare_rules(members, X, y, scoring=scoring, n_jobs=2, **options)
    )
    assert list(table) == ["name", "kind", "fold", *(f"test_{name}" for name in scoring)]
    assert table["kind"].value_counts().to_dict() == {"rule": 33, "member": 12}
    models = dict(members) | {
        "yayambo": YayamboClassifier(members),
        "condorcet": RankConsensusClassifier(members),
        "disagreement": RankConsensusClassifier(members, distance="disagreement"),
    }
    for name, rows in table.groupby("name"):
        model = models.get(name, FusionRuleClassifier(members, rule=name))
        own = scoring if hasattr(model, "predict_proba") else scoring[::2]
        expected = cross_validate(model, X, y, scoring=own, **options)
        assert rows["fold"].tolist() == [0, 1, 2]
        for column in table.columns[3:]:
            assert_allclose(rows[column], expected.get(column, np.nan), err_msg=name)


def test_compare_rules_fits_each_member_once_a_fold(iris, monkeypatch):
    monkeypatch.setattr(Centroids, "fits", 0)
    compare_rules([SoftCentroids(), Centroids()], *iris, cv=3)
    assert Centroids.fits == 6


@pytest.mark.parametrize(
    ("scoring", "columns"),
    [
        (None, ["test_score"]),
        ("f1_macro", ["test_f1_macro"]),
        ("neg_log_loss", ["test_neg_log_loss"]),
        ({"mine": "accuracy"}, ["test_mine"]),
        (lambda model, X, y: model.score(X[:9], y[:9]), ["test_score"]),
        (lambda model, X, y: {"a": 1, "b": 2}, ["test_a", "test_b"]),
    ],
)
def test_columns_of_scores(iris, scoring, columns):
    table = compare_rules(
        [RidgeClassifier()], *iris, rules=["condorcet"], scoring=scoring
    )
    assert list(table)[3:] == columns


def test_compare_rules_with_codes_kernels_and_missing_classes(iris):
    X, y = iris
    boosted = XGBClassifier(n_estimators=5, n_jobs=1)
    table = compare_rules([boosted], X, y + 1, rules=[])
    assert_allclose(table["test_score"], cross_val_score(boosted, X, y))
    table = compare_rules([SVC(kernel="precomputed")], X @ X.T, y, rules=[])
    assert_allclose(table["test_score"], cross_val_score(SVC(kernel="linear"), X, y))
    table = compare_rules([SoftCentroids()], X, y, rules=["sum"], cv=KFold(3))
    assert not table["test_score"].any()
    with pytest.raises(ValueError, match=r"rules must be one of.*'yayambo'"):
        compare_rules(trio(), X, y, rules=["mean"])


def test_members_are_scored_as_themselves_by_one_metric(iris):
    X, y = pd.DataFrame(iris[0], columns=list("wxyz")), iris[1] == 1
    search = GridSearchCV(GaussianNB(), {"priors": [None]}, scoring="neg_log_loss")
    eager = FrozenEstimator(
        FixedThresholdClassifier(GaussianNB(), threshold=0.01).fit(X, y)
    )
    expected = [cross_val_score(m, X, y, scoring="accuracy") for m in (search, eager)]
    assert_allclose(
        compare_rules([search, eager], X, y, rules=[], cv=5)["test_score"],
        np.ravel(expected),
    )


def test_compare_rules_takes_combiners(iris):
    X, y = iris[0][:, :2], iris[1]
    members, options = [("gone", "drop"), *trio()], {"cv": 3, "scoring": "neg_log_loss"}
    rules = {
        "pool": CalibratedPoolCombiner(),
        "greedy": GreedyCombiner(n_steps=5),
        "learned vote": FixedRuleCombiner(rule="vote", weights="likelihood"),
        "given": FixedRuleCombiner(weights=[5, 1, 0, 2]),
    }
    table = compare_rules(members, X, y, rules=rules | {"mean": "sum"}, **options)
    for name, combiner in (rules | {"mean": FixedRuleCombiner()}).items():
        expected = cross_val_score(
            ConsensusClassifier(members, combiner), X, y, **options
        )
        assert_allclose(table["test_neg_log_loss"][table["name"] == name], expected)
    rules = ["sum", FixedRuleCombiner(), FixedRuleCombiner(rule="max")]
    names = compare_rules(trio(), X, y, rules=rules, cv=2)["name"][6::2]
    assert names.tolist() == ["sum", "fixedrulecombiner-1", "fixedrulecombiner-2"]


def test_inner_folds_keep_groups_whole():
    """Twin rows share a label that is noise. Split up, they would make 1-NN look sure."""
    rng, groups = np.random.default_rng(0), np.tile(np.arange(100), 2)
    X, y = rng.random((100, 3))[groups], rng.integers(2, size=100)[groups]
    table = compare_rules(
        [KNeighborsClassifier(1), GaussianNB()],
        X,
        y,
        rules=[CalibratedPoolCombiner()],
        groups=groups,
        cv=GroupKFold(2),
        scoring="neg_log_loss",
    )
    assert table["test_neg_log_loss"][table["kind"] == "rule"].mean() > -0.9


def test_one_scorer_of_several_metrics_keeps_those_that_need_no_probabilities(iris):
    names, members = ["accuracy", "neg_log_loss"], [RidgeClassifier(), GaussianNB()]
    options = {"rules": ["sum", "condorcet"], "cv": 2}
    table = compare_rules(members, *iris, scoring=check_scoring(scoring=names), **options)
    expected = compare_rules(members, *iris, scoring=names, **options)
    pd.testing.assert_frame_equal(pd.DataFrame(table), pd.DataFrame(expected))
    assert np.isnan(table["test_neg_log_loss"]).sum() == 4


def test_no_score_is_invented_for_a_member_without_probabilities(iris):
    def scorer(model, X, y):
        sure = model.predict_proba(X).max(axis=1) > 0.999
        return {"sure": sure.mean(), "accuracy": np.mean(model.predict(X) == y)}

    table = compare_rules([RidgeClassifier()], *iris, rules=[], scoring=scorer, cv=2)
    assert np.isnan(table["test_sure"]).all() and (table["test_accuracy"] > 0.7).all()


def test_a_scorer_of_several_metrics_in_a_dict_has_only_their_columns(iris):
    several = check_scoring(GaussianNB(), ["accuracy", "neg_log_loss"])
    scoring = {"a": several, "b": "f1_macro"}
    table = compare_rules([GaussianNB()], *iris, rules=["sum"], cv=2, scoring=scoring)
    assert list(table)[3:] == ["test_accuracy", "test_neg_log_loss", "test_b"]


@pytest.mark.parametrize("rule", ["sum", "vote"])
@pytest.mark.parametrize("wrap", [lambda search: search, CalibratedClassifierCV])
def test_a_search_over_rules_is_scored_as_in_an_ensemble(iris, rule, wrap):
    X, y = iris[0], iris[1] == 1
    members = [FixedThresholdClassifier(GaussianNB(), threshold=0.9), RidgeClassifier()]
    combiner = wrap(GridSearchCV(FixedRuleCombiner(), {"rule": [rule]}, cv=2))
    options = {"cv": 2, "scoring": "neg_brier_score"}
    table = compare_rules(members, X, y, rules=[combiner], **options)
    expected = cross_val_score(ConsensusClassifier(members, combiner), X, y, **options)
    assert_allclose(table["test_neg_brier_score"][-2:], expected)
