"""cv="auto" on rows in every order, and groups."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, StratifiedGroupKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from sklearn_consensus import (
    CalibratedPoolCombiner,
    CascadeClassifier,
    ConsensusClassifier,
    FusionRuleClassifier,
    RejectOptionClassifier,
    YayamboClassifier,
    compare_rules,
    cross_val_outputs,
)
from sklearn_consensus._held_out.splitting import make_enough_splits, make_splits

from ..members import Centroids, SoftCentroids

MEMBERS = [
    LogisticRegression(),
    KNeighborsClassifier(),
    RandomForestClassifier(15, random_state=0),
]


def draw(n_samples, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_samples, 2))
    return X, (rng.random(n_samples) < expit(1.5 * X[:, 0])).astype(int)


def repeat(X, y):
    noise = np.random.default_rng(2).normal(scale=0.01, size=(5 * len(X), 2))
    return X.repeat(5, axis=0) + noise, y.repeat(5)


def folds_of(y, cv="auto", **params):
    folds = np.full(len(y), -1)
    for fold, (train, test) in enumerate(make_splits(cv, y[:, None], y, params)):
        assert sorted([*train, *test]) == list(range(len(y)))
        assert (folds[test] == -1).all()
        folds[test] = fold
    assert folds.min() == 0
    return folds


@pytest.mark.parametrize(
    "keys",
    [lambda X, y: [X[:, 0]], lambda X, y: [y], lambda X, y: [X[:, 0], y]],
    ids=["feature", "class", "class then feature"],
)
def test_sorted_rows(keys):
    X, y = draw(2000, 0)
    order = np.lexsort(keys(X, y))
    clf = ConsensusClassifier(MEMBERS).fit(X[order], y[order])
    assert clf.score(*draw(5000, 1)) > 0.72


def test_uneven_classes_sorted_by_class_and_then_by_a_feature():
    """The folds make the members look useless, which must not favour the larger class."""
    X, y = draw(8000, 0)
    kept = (y == 0) | (np.arange(8000) % 2 == 0)
    (X, X_test), (y, y_test) = np.split(X[kept], [1500]), np.split(y[kept], [1500])
    order = np.lexsort([X[:, 0], y])
    clf, mean = (
        kind(MEMBERS).fit(X[order], y[order])
        for kind in (ConsensusClassifier, FusionRuleClassifier)
    )
    assert clf.score(X_test, y_test) > mean.score(X_test, y_test) - 0.01


def test_near_duplicates_side_by_side():
    clf = ConsensusClassifier(MEMBERS).fit(*repeat(*draw(400, 0)))
    X, y = draw(5000, 1)
    assert log_loss(y, clf.predict_proba(X)) < log_loss(y, expit(1.5 * X[:, 0])) + 0.03


def test_near_duplicates_sorted_by_a_feature():
    X, y = draw(400, 0)
    order = X[:, 0].argsort()
    clf = ConsensusClassifier(MEMBERS).fit(*repeat(X[order], y[order]))
    assert clf.score(*draw(5000, 1)) > 0.7


def test_classes_that_come_in_stretches_get_stratified_folds():
    y = np.tile([0, 1], 20).repeat(np.random.default_rng(0).integers(10, 200, 40))
    assert_array_equal(folds_of(y), folds_of(y, cv=5))


@pytest.mark.parametrize("strength", [1, 4])
def test_the_folds_of_rows_sorted_by_a_feature_have_similar_classes(strength):
    rng = np.random.default_rng(0)
    y = (rng.random(2000) < expit(strength * np.sort(rng.normal(size=2000)))).astype(int)
    folds = folds_of(y)
    assert np.count_nonzero(np.diff(folds)) == 49
    assert np.ptp([y[folds == k].mean() for k in range(5)]) < 0.15


@pytest.mark.parametrize("n_subjects", [63, 500])
@pytest.mark.parametrize("relabelled", [0, 0.02])
def test_a_file_sorted_by_class_gets_all_stratified_folds(n_subjects, relabelled):
    rng = np.random.default_rng(0)
    y = np.sort(rng.integers(2, size=n_subjects)).repeat(30)
    y ^= rng.random(len(y)) < relabelled
    splits = make_enough_splits("auto", y[:, None], y, {})
    for ours, plain in zip(splits, make_splits(5, y[:, None], y, {}), strict=True):
        assert_array_equal(ours[1], plain[1])


def test_subjects_sorted_by_class_do_not_hide_the_risk():
    X, y = draw(63, 0)
    order = y.argsort().repeat(30)
    X = X[order] + np.random.default_rng(0).normal(scale=0.01, size=(len(order), 2))
    rejecting = RejectOptionClassifier(KNeighborsClassifier(), max_risk=0.05)
    with pytest.warns(UserWarning, match="every sample will be rejected"):
        rejecting.fit(X, y[order])


def test_a_rare_class_in_a_drifting_file_is_in_every_fold():
    X, y = draw(2000, 0)
    y = y[X[:, 0].argsort()]
    y[1000:1005] = 2
    folds = folds_of(y)
    assert sorted(folds[y == 2]) == list(range(5))
    assert np.count_nonzero(np.diff(folds[y < 2])) == 49


def test_shuffled_rows_get_stratified_folds():
    y = draw(500, 0)[1]
    assert_array_equal(folds_of(y), folds_of(y, cv=5))


@pytest.mark.parametrize("sizes", [[10] * 60, [900, 6, 700], [40, 2, 1, 3, 40]])
def test_every_class_of_a_sorted_file_is_spread_over_the_folds(sizes):
    y = np.repeat(range(len(sizes)), sizes)
    table = np.zeros((len(sizes), 5))
    np.add.at(table, (y, folds_of(y)), 1)
    assert (table.max(axis=1) <= np.ceil(np.divide(sizes, 5))).all()


def test_compare_rules_tests_every_class_in_every_fold():
    y = np.r_[np.tile([0, 1], 40), np.zeros(40, int), np.tile([0, 1], 40)]
    X = y[:, None] + np.random.default_rng(0).normal(size=(200, 2))
    table = compare_rules(MEMBERS[:2], X, y, rules=["sum"], scoring="neg_log_loss")
    assert np.isfinite(table["test_neg_log_loss"]).all()


@pytest.mark.parametrize("cv", ["auto", 3, 40])
def test_a_group_stays_in_one_fold(cv):
    y, groups = draw(600, 0)[1], np.arange(600) % 12
    assert len(set(zip(groups, folds_of(y, cv, groups=groups), strict=True))) == 12


@pytest.mark.parametrize("cv", ["auto", 5])
@pytest.mark.parametrize("routed", [False, True])
def test_groups_reach_every_cv(cv, routed, request):
    if routed:
        request.getfixturevalue("routing")
    X, y = repeat(*draw(300, 0))
    order = np.random.default_rng(0).permutation(len(y))
    X, y, groups = X[order], y[order], order // 5
    members = [LogisticRegression(), KNeighborsClassifier(3)]
    clf = ConsensusClassifier(members, cv=cv)
    new, truth = draw(2000, 1)
    assert log_loss(truth, clf.fit(X, y).predict_proba(new)) > 1
    assert log_loss(truth, clf.fit(X, y, groups=groups).predict_proba(new)) < 0.6

    outputs = cross_val_outputs(members, X, y, groups=groups, cv=cv)
    assert np.mean(np.asarray(outputs)[:, 1].argmax(axis=1) == y) < 0.75
    table = compare_rules(members, X, y, rules=[], groups=groups, cv=cv)
    assert table["test_score"].mean() < 0.8

    rejecting = RejectOptionClassifier(members[1], max_risk=0.1, cv=cv)
    assert rejecting.fit(X, y).threshold_ == -np.inf
    with pytest.warns(UserWarning, match="every sample will be rejected"):
        rejecting.fit(X, y, groups=groups)

    near = [KNeighborsClassifier(k) for k in (1, 3, 9)]
    cascade = CascadeClassifier(
        FusionRuleClassifier(near),
        max_change=0.2,
        max_class_change=1,
        member_costs=[1, 5, 9],
        cv=cv,
    )
    found = cascade.fit(X, y, groups=groups).tradeoff_["cost"]
    cascade.set_params(cv=list(StratifiedGroupKFold().split(X, y, groups)))
    assert_array_equal(found, cascade.fit(X, y).tradeoff_["cost"])


def test_a_splitter_that_ignores_groups_is_refused():
    with pytest.raises(ValueError, match="ignores groups"):
        ConsensusClassifier(MEMBERS, cv=KFold()).fit(*draw(50, 0), groups=np.arange(50))


def test_one_group_is_refused():
    with pytest.raises(ValueError, match="at least two groups"):
        ConsensusClassifier(MEMBERS).fit(*draw(50, 0), groups=np.zeros(50))


@pytest.mark.parametrize(
    "model",
    [
        ConsensusClassifier(MEMBERS, cv="prefit"),
        YayamboClassifier(MEMBERS, cv="prefit"),
        RejectOptionClassifier(MEMBERS[0], cv="prefit"),
        CascadeClassifier(YayamboClassifier(MEMBERS), cv="prefit"),
    ],
)
def test_cv_prefit_points_to_prefit(model):
    with pytest.raises(ValueError, match="prefit=True"):
        model.fit(*draw(50, 0))


class TestEnoughFolds:
    def fit(self, X, y, **params):
        return ConsensusClassifier([GaussianNB()]).fit(X, y, **params)

    @pytest.mark.parametrize(
        ("sizes", "n_folds"),
        [
            ([1000] * 2, 5),
            ([3500] * 2, 2),
            ([7000] * 2, 1),
            ([14_000, 150], 5),
            ([14_000, 520], 2),
        ],
    )
    def test_they_follow_the_rows_of_each_class(self, sizes, n_folds):
        y = np.random.default_rng(0).permutation(np.repeat([0, 1], sizes))
        assert self.fit(draw(len(y), 0)[0] + y[:, None], y).n_folds_ == n_folds

    def test_chance_does_not_make_a_shuffled_table_look_ordered(self):
        for seed in range(30, 40):
            y = np.random.default_rng(seed).integers(2, size=50_000)
            assert len(make_enough_splits("auto", y[:, None], y, {})) == 1

    def test_a_recording_keeps_five_even_if_one_class_comes_once(self):
        y = np.tile([0, 1], 50).repeat(np.random.default_rng(0).integers(100, 500, 100))
        y[3000:4200] = 2
        assert len(make_enough_splits("auto", y[:, None], y, {})) == 5

    def test_a_class_of_few_groups_keeps_five(self):
        y = np.r_[np.arange(30_000) % 2, np.full(1250, 2)]
        groups = np.r_[np.arange(30_000) // 100, 1000 + np.arange(1250) // 250]
        assert len(make_enough_splits("auto", y[:, None], y, {"groups": groups})) == 5

    def test_weights_and_groups_count(self):
        X, y = draw(14_000, 0)
        assert self.fit(X, y, sample_weight=np.arange(14_000) % 10 == 0).n_folds_ == 5
        assert self.fit(X, y, groups=np.arange(14_000) % 10).n_folds_ == 5
        assert self.fit(X, y, groups=np.arange(14_000) % 300).n_folds_ == 1
        assert ConsensusClassifier([GaussianNB()], cv=3).fit(X, y).n_folds_ == 3
        assert YayamboClassifier([GaussianNB()]).fit(X, y).n_folds_ == 0

    @pytest.mark.slow
    @pytest.mark.parametrize(
        "order", ["feature", "other feature", "class", "both", "duplicates"]
    )
    def test_the_rows_held_out_stand_for_the_whole_file(self, order):
        X, y = repeat(*draw(2800, 0)) if order == "duplicates" else draw(14_000, 0)
        keys = {
            "feature": [X[:, 0]],
            "other feature": [X[:, 1]],
            "class": [y],
            "both": [X[:, 0], y],
        }
        rows = np.lexsort(keys.get(order, [np.arange(len(y))]))
        X, y = X[rows], y[rows]
        splits = make_enough_splits("auto", X, y, {})
        test = np.concatenate([test for _, test in splits])
        assert np.abs(X[test].mean(axis=0) - X.mean(axis=0)).max() < 0.1
        assert len(splits) == (1 if order == "other feature" else 5)
        clf = ConsensusClassifier(MEMBERS).fit(X, y)
        assert clf.score(*draw(5000, 1)) > 0.72

    def test_whatever_needs_every_row_gets_it(self, monkeypatch):
        X, y = draw(14_000, 0)
        assert not np.isnan(cross_val_outputs([GaussianNB()], X, y)).any()
        clf = ConsensusClassifier([SoftCentroids(), SoftCentroids(3)])
        for wrapper in (
            RejectOptionClassifier(clf, max_risk=0.2),
            CascadeClassifier(clf, max_change=0.05, member_costs=[1, 1]),
        ):
            monkeypatch.setattr(Centroids, "fits", 0)
            with warnings.catch_warnings(action="ignore"):
                assert wrapper.fit(X, y).estimator_.n_folds_ == 5
            assert Centroids.fits == 2 * 6


def test_compare_rules_takes_params_and_memory(tmp_path, monkeypatch):
    X, y = draw(200, 0)
    weights, members = 1.0 + 9 * y, [("nb", GaussianNB()), ("near", SoftCentroids())]
    options = {"cv": 3, "params": {"sample_weight": weights}}
    rules = {"pool": CalibratedPoolCombiner()}
    expected = [
        cross_val_score(m, X, y, **options)
        for m in (GaussianNB(), ConsensusClassifier(members))
    ]
    table = compare_rules(members, X, y, rules=rules, memory=str(tmp_path), **options)
    assert_allclose(table["test_score"][table["name"] != "near"], np.ravel(expected))
    monkeypatch.setattr(Centroids, "fits", 0)
    compare_rules(members, X, y, rules=rules, memory=str(tmp_path), **options)
    assert Centroids.fits == 0
