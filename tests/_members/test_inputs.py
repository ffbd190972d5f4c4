"""Several inputs, fit parameters, folds, and the cache."""

from collections import UserDict, namedtuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier, OutputCodeClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Bunch
from sklearn.utils.validation import has_fit_parameter

from sklearn_consensus import (
    ConsensusClassifier,
    FusionRuleClassifier,
    RejectOptionClassifier,
    compare_rules,
    cross_val_outputs,
)
from sklearn_consensus._members.calling import fitted as fitted_members

from ..members import Centroids, SoftCentroids, trio

Pair = namedtuple("Pair", "left right")
CONTAINERS = {
    "dict": lambda a, b: {"left": a, "right": b.tolist(), "unit": "cm", "mask": None},
    "bunch": lambda a, b: Bunch(left=a, right=b),
    "mapping": lambda a, b: UserDict(left=a, right=b),
    "list": lambda a, b: [a, b],
    "tuple": lambda a, b: (a, b),
    "named": Pair,
}


class TwoInputs(SoftCentroids):
    def _join(self, X):
        assert type(X) is getattr(self, "kind_", type(X))
        return np.hstack([X["left"], X["right"]] if hasattr(X, "keys") else X)

    def fit(self, X, y):
        self.kind_ = type(X)
        return super().fit(self._join(X), y)

    def _closeness(self, X):
        return super()._closeness(self._join(X))


@pytest.mark.parametrize("kind", CONTAINERS)
def test_several_inputs_in_blocks_and_folds(iris, kind, monkeypatch):
    monkeypatch.setattr(fitted_members, "_MAX_BLOCK_ROWS", 40)
    plain, y = iris
    X, few = (CONTAINERS[kind](a[:, :3], a[:, 3:]) for a in (plain, plain[:2]))
    members, same = [TwoInputs(1), TwoInputs(3)], [SoftCentroids(1), SoftCentroids(3)]
    clf = ConsensusClassifier(members).fit(X, y)
    expected = ConsensusClassifier(same).fit(plain, y).predict_proba(plain)
    assert_allclose(clf.predict_proba(X), expected)
    assert_allclose(clf.predict_proba(few), expected[:2])
    assert_allclose(cross_val_outputs(members, X, y), cross_val_outputs(same, plain, y))
    prefit = FusionRuleClassifier(clf.estimators_, prefit=True).fit()
    assert_allclose(prefit.transform(X), clf.transform(X))
    assert compare_rules(members, X, y, rules=["sum"])["test_score"].mean() > 0.85
    selective = RejectOptionClassifier(FusionRuleClassifier(members), coverage=0.5)
    assert selective.fit(X, y).predict_selective(X)[1].sum() < 100


class Remembers(SoftCentroids):
    def fit(self, X, y, sample_weight=None, ids=None, note=None):
        assert ids is None or np.array_equal(ids, X[:, 0])
        self.note_ = note
        return super().fit(X, y, sample_weight)


def test_parameters_for_one_member(ensemble, iris):
    X, y = iris
    members = [("a", Remembers()), ("b", Remembers(2)), ("knn", KNeighborsClassifier())]
    clf = ensemble([*members, ("gone", "drop")], weights="likelihood")
    clf.fit(X, y, a__ids=X[:, 0], a__note="hi", b__sample_weight=y + 1, gone__note=1)
    a, b, _ = clf.estimators_
    assert (a.note_, a.seen_weight_, b.note_) == ("hi", None, None)
    assert_array_equal(b.seen_weight_, y + 1)
    with pytest.raises(ValueError, match=r"\['c__note'\].*\['a', 'b', 'knn'\]"):
        clf.fit(X, y, c__note=1)
    with pytest.raises(ValueError, match="'a', which is used as fitted"):
        clf.set_params(a=FrozenEstimator(a)).fit(X, y, a__note=1)


def test_a_prefix_works_under_routing_too(iris, routing):
    clf = FusionRuleClassifier([("a", Remembers())]).fit(*iris, a__note="hi")
    assert clf.estimators_[0].note_ == "hi"


def test_groups_and_masks_reach_every_fold_loop(iris):
    X, y = iris
    groups = np.arange(150) % 4
    splits = list(GroupKFold(2).split(X, y, groups))
    masks = [[np.isin(range(150), rows) for rows in split] for split in splits]
    results = []
    for cv, params in [(splits, {}), (GroupKFold(2), {"groups": groups}), (masks, {})]:
        clf = FusionRuleClassifier(trio(), weights="likelihood", cv=cv)
        selective = RejectOptionClassifier(GaussianNB(), coverage=0.8, cv=cv)
        results.append(
            [
                *clf.fit(X, y, **params).weights_,
                selective.fit(X, y, **params).threshold_,
                *np.ravel(cross_val_outputs(trio(), X, y, cv=cv, **params)),
                *compare_rules(trio(), X, y, rules=[], cv=cv, **params)["test_score"],
            ]
        )
    assert results[0] == results[1] == results[2]


def test_groups_reach_an_ensemble_inside_rejection(iris):
    inner = FusionRuleClassifier(trio(), weights="likelihood", cv=GroupKFold(2))
    clf = RejectOptionClassifier(inner, coverage=0.8, cv=GroupKFold(3))
    clf.fit(*iris, groups=np.arange(150) % 6)
    expected = inner.fit(*iris, groups=np.arange(150) % 6).weights_
    assert_array_equal(clf.estimator_.weights_, expected)


@pytest.mark.parametrize(
    "inner",
    [
        CalibratedClassifierCV(GaussianNB(), cv=2),
        StackingClassifier([("nb", GaussianNB())], GaussianNB(), cv=2),
        GridSearchCV(GaussianNB(), {"priors": [None]}, cv=GroupKFold(2)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_groups_go_only_to_estimators_that_take_them(iris, inner):
    clf = RejectOptionClassifier(inner, coverage=0.8, cv=GroupKFold(2))
    assert clf.fit(*iris, groups=np.arange(150) % 6).score(*iris) > 0.9


def test_bagging_makes_up_no_weights_that_a_member_cannot_take(ensemble, iris):
    search = GridSearchCV(GaussianNB(), {"priors": [None]})
    assert has_fit_parameter(ensemble([GaussianNB(), search]), "sample_weight")
    knn = [("knn", KNeighborsClassifier())]
    nested = FusionRuleClassifier(knn), VotingClassifier(knn, voting="soft")
    wrappers = (
        OneVsRestClassifier(GaussianNB()),
        OutputCodeClassifier(GaussianNB(), random_state=0),
        StackingClassifier([("nb", GaussianNB())], KNeighborsClassifier(), cv=2),
    )
    for member in (
        KNeighborsClassifier(),
        make_pipeline(GaussianNB()),
        *nested,
        *wrappers,
    ):
        bag = BaggingClassifier(ensemble([GaussianNB(), member]), 3, random_state=0)
        assert bag.fit(*iris).score(*iris) > 0.9


def test_a_combiner_that_cannot_be_weighted_hides_sample_weight():
    inner = ConsensusClassifier([GaussianNB()], make_pipeline(GaussianNB()))
    assert has_fit_parameter(ConsensusClassifier([GaussianNB()]), "sample_weight")
    for clf in (inner, FusionRuleClassifier([inner])):
        assert not has_fit_parameter(clf, "sample_weight")


@pytest.mark.parametrize("wrapper", [MultiOutputClassifier, ClassifierChain])
def test_multilabel_targets_need_a_wrapper(ensemble, iris, wrapper):
    X, y = iris[0], np.eye(3, dtype=int)[iris[1]]
    members = [GaussianNB(), KNeighborsClassifier()]
    for clf in (ensemble(members), ConsensusClassifier(members)):
        with pytest.raises(ValueError, match=wrapper.__name__):
            clf.fit(X, y)
        assert wrapper(clf).fit(X, y).score(X, y) > 0.85


def test_the_cache_keeps_equal_members_without_a_seed_apart(iris, tmp_path):
    X, y = iris
    members = [ExtraTreesClassifier(3, max_depth=2) for _ in range(3)]
    clf = FusionRuleClassifier(members, memory=str(tmp_path))
    first = clf.fit(X, y).member_probas(X)
    assert len({table.tobytes() for table in first}) == 3
    assert_array_equal(clf.fit(X, y).member_probas(X), first)


def test_an_ensemble_reuses_the_folds_of_cross_val_outputs(iris, tmp_path, monkeypatch):
    members = [SoftCentroids(1), SoftCentroids(2)]
    options = {"cv": StratifiedKFold(3), "memory": str(tmp_path)}
    monkeypatch.setattr(Centroids, "fits", 0)
    cross_val_outputs(members, *iris, **options)
    assert Centroids.fits == 6
    ConsensusClassifier(members, **options).fit(*iris)
    assert Centroids.fits == 8


def test_weights_do_not_decide_whether_nan_is_refused(iris):
    gap = np.array([[np.nan, 3, 1, 0]])
    clf = FusionRuleClassifier([DecisionTreeClassifier(), GaussianNB()], weights=[1, 0])
    with pytest.raises(ValueError, match=r"(?s)NaN.*member 'gaussiannb'"):
        clf.fit(*iris).predict(gap)
    clf.set_params(gaussiannb=make_pipeline(SimpleImputer(), GaussianNB()))
    assert clf.fit(*iris).predict(gap).tolist() == [0]


def test_cross_val_outputs_routes_metadata(iris):
    X, y = iris
    weights, groups = 1.0 + 9 * (y == 1), np.arange(150) % 3
    given = {"nb__sample_weight": weights}
    members = [("nb", GaussianNB()), ("knn", KNeighborsClassifier())]
    expected = cross_val_outputs(
        members, X, y, groups=groups, cv=GroupKFold(3), params=given
    )
    with config_context(enable_metadata_routing=True):
        members[0][1].set_fit_request(sample_weight="w")
        params = {"w": weights, "groups": groups}
        found = cross_val_outputs(members, X, y, cv=GroupKFold(3), params=params)
    assert_array_equal(found, expected)


@pytest.mark.parametrize("weights", [None, "likelihood"])
def test_a_vote_takes_a_member_whose_scores_are_for_pairs(iris, weights):
    X, y = iris
    svc = SVC(decision_function_shape="ovo")
    clf = FusionRuleClassifier([svc], rule="vote", weights=weights).fit(X, y)
    assert_array_equal(clf.predict(X), svc.fit(X, y).predict(X))


def test_the_ensemble_checks_features_that_its_members_do_not(iris):
    X, y = iris
    clf = FusionRuleClassifier([SoftCentroids()]).fit(X, y)
    with pytest.raises(ValueError, match="FusionRuleClassifier is expecting 4 features"):
        clf.predict(X[:, :1])
    clf.fit(pytest.importorskip("pandas").DataFrame(X, columns=list("abcd")), y)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        clf.predict(X)
