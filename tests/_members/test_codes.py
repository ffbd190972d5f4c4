"""Members that take only the codes 0..K-1. Whatever names a class means the user's."""

import pickle
from functools import partial

import numpy as np
import pytest
import sklearn
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from sklearn_consensus import (
    ConsensusClassifier,
    FusionRuleClassifier,
)

from ..members import CodedCentroids, SoftCentroids

X, CODES = make_classification(200, 5, flip_y=0.3, weights=[0.3], random_state=0)
Y = CODES + 1


def xgboost(**options):
    return XGBClassifier(**{"n_estimators": 3, "max_depth": 2, "n_jobs": 1} | options)


def fit_alone(member, y=Y, **params):
    return FusionRuleClassifier([("m", member)]).fit(X, y, **params)


def recall_of_one(model, X, y):
    return np.mean(model.predict(X)[y == 1] == 1)


@pytest.mark.parametrize("scoring", ["recall", make_scorer(recall_score), recall_of_one])
def test_a_search_is_tuned_for_the_users_class(scoring):
    grid = {"scale_pos_weight": [0.1, 10]}
    clf = fit_alone(GridSearchCV(xgboost(), grid, scoring=scoring, cv=2))
    of_code_zero = make_scorer(recall_score, pos_label=0)
    expected = GridSearchCV(xgboost(), grid, scoring=of_code_zero, cv=2).fit(X, CODES)
    (search,) = clf.estimators_
    assert search.best_params_ == expected.best_params_ == {"scale_pos_weight": 0.1}
    assert search.best_score_ == expected.best_score_
    assert search.best_estimator_.feature_importances_.shape == (5,)
    assert_array_equal(
        pickle.loads(pickle.dumps(clf)).predict(X), expected.predict(X) + 1
    )


def test_estimators_in_a_grid_get_codes_too():
    grid = {"clf": [xgboost(), xgboost(max_depth=1)], "clf__n_estimators": [1, 2]}
    search = GridSearchCV(Pipeline([("clf", xgboost())]), grid, cv=2)
    expected = clone(search).fit(X, CODES).predict(X) + 1
    assert_array_equal(fit_alone(search).predict(X), expected)


@pytest.mark.parametrize("labels", [[1, 2], ["a", "b"], [-1, 1]])
def test_a_sampler_resamples_the_users_class(labels):
    imblearn = pytest.importorskip("imblearn")

    def pipeline(label):
        options = {"sampling_strategy": {label: 500}, "random_state": 0}
        sampler = imblearn.over_sampling.RandomOverSampler(**options)
        return imblearn.pipeline.make_pipeline(sampler, xgboost())

    clf = fit_alone(pipeline(labels[0]), np.array(labels)[CODES])
    expected = pipeline(0).fit(X, CODES).predict_proba(X)
    assert_allclose(clf.predict_proba(X), expected, atol=1e-6)
    assert type(clf.estimators_[0][-1]) is XGBClassifier


class Favours(ClassifierMixin, BaseEstimator):
    """Names a class by a parameter that no list of names would hold."""

    def __init__(self, estimator=None, pet=None):
        self.estimator = estimator
        self.pet = pet

    def fit(self, X, y):
        if self.pet is not None and self.pet not in y:
            raise ValueError("pet is no class")
        inner = GaussianNB() if self.estimator is None else clone(self.estimator)
        self.estimator_ = inner.fit(X, y, sample_weight=np.where(y == self.pet, 99, 1))
        self.classes_ = self.estimator_.classes_
        return self

    def predict_proba(self, X):
        return self.estimator_.predict_proba(X)


def test_any_wrapper_sees_the_users_labels():
    assert np.mean(fit_alone(Favours(xgboost(), pet=1)).predict(X) == 1) > 0.9
    eager = FixedThresholdClassifier(xgboost(), threshold=0.01, pos_label=1)
    assert (FusionRuleClassifier([eager], rule="vote").fit(X, Y).predict(X) == 1).all()


class WeightedCodes(CodedCentroids):
    def __init__(self, scale=1.0, class_weight=None, pos_label=None, n_classes=2):
        self.scale, self.class_weight = scale, class_weight
        self.pos_label, self.n_classes = pos_label, n_classes


@pytest.mark.parametrize(
    ("member", "setting"),
    [
        (Favours(pet=0), "pet"),
        (DummyClassifier(strategy="constant", constant=0), "constant"),
        (WeightedCodes(class_weight={1: 5}), "class_weight"),
        (make_pipeline(WeightedCodes(pos_label=1)), "pos_label"),
        (xgboost(eval_metric=recall_score), "eval_metric"),
        (xgboost(eval_metric=partial(recall_score, pos_label=2)), "eval_metric"),
        (xgboost(eval_metric=lambda y, p: np.mean(p[y == 1])), "eval_metric"),
    ],
)
def test_a_setting_that_codes_would_shift_is_refused(member, setting):
    message = rf"(?s)its {setting} would mean another class.*encode y.*member 'm'"
    with pytest.raises(ValueError, match=message):
        fit_alone(member)


def test_a_setting_that_merely_equals_a_label_is_not():
    for member in (WeightedCodes(scale=2), xgboost(max_depth=1, scale_pos_weight=2)):
        expected = clone(member).fit(X, CODES).predict(X) + 1
        assert_array_equal(fit_alone(member).predict(X), expected)


@pytest.mark.parametrize("last", [GaussianNB(), xgboost()])
def test_a_transformer_that_needs_numbers_gets_codes(last):
    member, labels = (
        make_pipeline(SelectKBest(f_regression, k=2), last),
        np.array(["a", "b"]),
    )
    expected = labels[clone(member).fit(X, CODES).predict(X)]
    assert_array_equal(fit_alone(member, labels[CODES]).predict(X), expected)


@pytest.mark.parametrize("labels", [np.array([1, 2]), np.array(["a", "b"])])
def test_eval_set_gets_the_same_codes(labels):
    y, member = labels[CODES], xgboost(n_estimators=20, early_stopping_rounds=2)
    expected = clone(member).fit(X, CODES, eval_set=[(X[:50], CODES[:50])], verbose=False)
    watch = {"eval_set": [(X[:50], y[:50])], "verbose": False}
    piped = Pipeline(
        [("same", StandardScaler(with_mean=False, with_std=False)), ("x", member)]
    )
    params = {
        f"{name}__{k}": v for name in ("bare", "piped__x") for k, v in watch.items()
    }
    clf = ConsensusClassifier([("bare", member), ("piped", piped)], cv=2)
    bare, piped = clf.fit(X, y, **params).estimators_
    assert bare.evals_result() == piped[-1].evals_result() == expected.evals_result()
    with pytest.raises(ValueError, match=r"eval_set holds the labels \[0"):
        fit_alone(member, y, m__eval_set=[(X, CODES)])


def test_a_routed_eval_set_gets_them_too(routing):
    member = xgboost().set_fit_request(eval_set=True, verbose=True)
    (fitted,) = fit_alone(member, eval_set=[(X, Y)], verbose=False).estimators_
    expected = xgboost().fit(X, CODES, eval_set=[(X, CODES)], verbose=False)
    assert fitted.evals_result() == expected.evals_result()


class Network(SoftCentroids):
    """Has skorch's habits: int64 codes, or an error that is no ValueError."""

    def fit(self, X, y):
        if y.dtype != np.int64:
            raise RuntimeError(f"expected scalar type Long but found {y.dtype}")
        if y.min() < 0 or y.max() > 1:
            raise IndexError("Target is out of bounds.")
        return super().fit(X, y)


class Trusting(SoftCentroids):
    """Takes any numbers as targets, and calls its outputs 0 and 1 regardless."""

    def fit(self, X, y):
        super().fit(X, y)
        self.classes_, self.targets_ = np.arange(2), np.unique(y)
        return self


@pytest.mark.parametrize(
    "labels",
    [[1, 2], [-1, 1], np.int32([0, 1]), [False, True], [0.0, 1.0], ["no", "yes"]],
    ids=str,
)
def test_networks_that_need_int64_codes(labels):
    y = np.array(labels)[CODES]
    members = [Network(), make_pipeline(StandardScaler(), Network()), Trusting()]
    clf = FusionRuleClassifier(members).fit(X, y)
    expected = FusionRuleClassifier(members).fit(X, CODES).predict(X)
    assert_array_equal(clf.predict(X), np.array(labels)[expected])
    assert clf.predict(X).dtype == y.dtype
    assert clf.estimators_[2].targets_.tolist() == [0, 1]


def test_an_error_that_codes_do_not_cure_is_the_first_one():
    with pytest.raises(IndexError, match=r"(?s)out of bounds.*member 'm'"):
        fit_alone(Network(), np.arange(200) % 3 + 1)


@pytest.mark.parametrize(
    "wrap",
    [lambda m: m, make_pipeline, lambda m: GridSearchCV(m, {}, cv=2)],
    ids=["bare", "pipeline", "search"],
)
def test_an_error_that_refused_labels_hide_is_raised(wrap):
    with pytest.raises(ValueError, match="validation dataset") as caught:
        fit_alone(wrap(xgboost(early_stopping_rounds=2)), np.array(["a", "b"])[CODES])
    assert "validation dataset" in str(caught.value)


def test_a_refusal_of_codes_tells_the_first_error():
    member = LogisticRegression(class_weight={1: 5, 2: 1})
    with pytest.raises(ValueError, match="contains NaN"):
        FusionRuleClassifier([member]).fit(X * np.nan, Y)


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_fold_without_a_rare_class_is_named_as_the_cause():
    y = np.r_[9, Y[1:]]
    weighted = LGBMClassifier(n_estimators=2, class_weight={1: 1, 2: 1, 9: 3}, verbose=-1)
    watch = {"m__eval_set": [(X, y)], "m__verbose": False}
    for member, params in [(xgboost(), watch), (weighted, {})]:
        with pytest.raises(ValueError, match=r"^Member 'm'.*fold.*lack the classes \[9"):
            ConsensusClassifier([("m", member)], cv=2).fit(X, y, **params)


@pytest.mark.parametrize("labels", [np.array([1, 2]), np.array(["a", "b"])])
def test_a_candidate_that_needs_codes_can_win_a_search(labels):
    grid = {"clf": [DummyClassifier(), xgboost()]}
    search = GridSearchCV(
        Pipeline([("clf", GaussianNB())]), grid, cv=2, scoring="roc_auc"
    )
    clf = fit_alone(search, labels[CODES])
    search.fit(X, CODES)
    assert clf.estimators_[0].best_index_ == search.best_index_ == 1
    assert_array_equal(clf.predict(X), labels[search.predict(X)])


@pytest.mark.skipif(
    tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 8),
    reason="temperature scaling came with scikit-learn 1.8",
)
@pytest.mark.parametrize("labels", [[1, 2], [-1, 1], [1, 2, 3], ["a", "b", "c"]], ids=str)
@pytest.mark.parametrize("place", ["bare", "pipeline", "grid", "frozen", "xgboost"])
def test_temperature_scaling_gets_codes(iris, labels, place):
    def make(y):
        inner = xgboost() if place == "xgboost" else GaussianNB(var_smoothing=0.1)
        if place == "frozen":
            inner = FrozenEstimator(inner.fit(X, y))
        member = CalibratedClassifierCV(inner, method="temperature", cv=2)
        if place == "grid":
            member.set_params(method="sigmoid")
            return GridSearchCV(member, {"method": ["temperature"]}, cv=2)
        return make_pipeline(StandardScaler(), member) if place == "pipeline" else member

    X, codes = iris[0], iris[1].clip(max=len(labels) - 1)
    y = np.array(labels)[codes]
    clf = FusionRuleClassifier([make(y)]).fit(X, y)
    expected = make(codes).fit(X, codes).predict_proba(X)
    assert_allclose(clf.predict_proba(X), expected, atol=1e-6)
