"""The habits of LightGBM, CatBoost, XGBoost, ONNX and Hugging Face."""

import warnings

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier, early_stopping
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

from sklearn_consensus import (
    ConsensusClassifier,
    FixedRuleCombiner,
    FunctionClassifier,
    FusionRuleClassifier,
    RejectOptionClassifier,
    compare_rules,
    cross_val_outputs,
)

from ..members import Saved

ABC = np.array(["a", "b", "c"])


def catboost(**options):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return CatBoostClassifier(
        iterations=5, depth=2, learning_rate=0.5, **quiet, **options
    )


def lightgbm(**options):
    return LGBMClassifier(**{"n_estimators": 5, "n_jobs": 1, "verbose": -1} | options)


@pytest.fixture
def frame(iris):
    return pd.DataFrame(iris[0], columns=list("wxyz")), ABC[iris[1]]


@pytest.mark.parametrize(
    "member",
    [lightgbm(objective="multiclassova"), catboost(loss_function="MultiClassOneVsAll")],
    ids=["lightgbm", "catboost"],
)
def test_one_against_all_is_normalised(frame, member):
    clf = FusionRuleClassifier([member]).fit(*frame)
    raw = clf.estimators_[0].predict_proba(frame[0])
    assert np.abs(raw.sum(axis=1) - 1).max() > 0.05
    assert_allclose(clf.predict_proba(frame[0]), raw / raw.sum(axis=1, keepdims=True))


@pytest.mark.parametrize(
    ("row", "advice"), [([20, 30, 50], "percentages"), ([2.5, 0.1, 1], "logits")]
)
def test_percentages_and_logits_are_still_refused(row, advice):
    with pytest.raises(ValueError, match=advice):
        FusionRuleClassifier([Saved([row])], prefit=True).fit().predict([[0]])


def test_xgboost_takes_its_own_multiindex(frame, iris):
    X = frame[0].set_axis(pd.MultiIndex.from_product([["a b", "c"], [1, 2]]), axis=1)
    member = XGBClassifier(n_estimators=2, n_jobs=1).fit(X, iris[1])
    clf = FusionRuleClassifier([member], prefit=True).fit()
    for columns in (X, X.iloc[:, ::-1]):
        assert_allclose(clf.predict_proba(columns), member.predict_proba(X), atol=1e-6)


def test_callbacks_for_one_member(frame):
    X, y = frame
    clf = ConsensusClassifier(
        [("lgb", lightgbm(n_estimators=200)), ("nb", GaussianNB())], cv=2
    )
    stop = [early_stopping(2, verbose=False)]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*eval_set.*deprecated")
        clf.fit(X, y, lgb__eval_set=[(X, np.roll(y, 50))], lgb__callbacks=stop)
    assert clf.named_estimators_.lgb.best_iteration_ == 1


class TestCatBoost:
    def test_under_rejection(self, iris):
        clf = RejectOptionClassifier(catboost()).fit(*iris)
        assert clf.predict(iris[0]).shape == (150,) and clf.n_features_in_ == 4

    def test_loaded_from_a_file(self, frame, tmp_path):
        X, y = frame
        for name, data in [("named", X), ("plain", X.to_numpy())]:
            catboost().fit(data, y).save_model(str(tmp_path / name))
            member = CatBoostClassifier().load_model(str(tmp_path / name))
            clf = FusionRuleClassifier([member], prefit=True).fit()
            assert clf.n_features_in_ == 4
            assert list(getattr(clf, "feature_names_in_", "")) == list(
                getattr(data, "columns", "")
            )
            assert_allclose(clf.predict_proba(data), member.predict_proba(data))

    def test_gets_its_own_columns(self, frame):
        X, y = frame
        member = catboost().fit(X[["z", "x"]], y)
        clf = FusionRuleClassifier([member], rule="vote", prefit=True).fit()
        assert_array_equal(clf.predict(X), member.predict(X[["z", "x"]]).ravel())

    def test_unfitted_is_not_called_fitted(self, frame):
        with pytest.raises(NotFittedError, match=r"Call fit\(X, y\) first"):
            FusionRuleClassifier([catboost()]).predict(frame[0])
        with pytest.raises(NotFittedError, match="is not fitted, but prefit"):
            FusionRuleClassifier([catboost()], prefit=True).fit()

    def test_cat_features_survive_every_clone(self, frame, tmp_path):
        X, y = frame[0].assign(w=frame[1])[["w", "x"]], frame[1]
        member = catboost(cat_features=["w"])
        members = [("cat", member), ("piped", make_pipeline(member))]
        clf = ConsensusClassifier(members, cv=2, memory=str(tmp_path))
        search = GridSearchCV(clf, {"cat__depth": [1]}, cv=2, error_score="raise")
        assert search.fit(X, y).best_score_ == 1
        assert search.best_estimator_.estimators_[0].get_params()["depth"] == 1
        assert cross_val_score(RejectOptionClassifier(member), X, y, cv=2).mean() == 1
        assert (
            compare_rules([member], X, y, rules=["vote"], cv=2)["test_score"].min() == 1
        )
        assert not member.is_fitted()

    def test_a_fitted_one_is_trained_again_and_left_alone(self, frame):
        member = catboost(class_weights={"a": 1, "b": 9, "c": 1}).fit(*frame)
        clf = clone(FusionRuleClassifier([("cat", member)]).set_params(cat__depth=1))
        assert clf.fit(*frame).estimators_[0].get_params()["depth"] == 1
        assert member.get_params()["depth"] == 2


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("zipmap", [True, False])
def test_onnx_sessions(iris, n_classes, zipmap):
    skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
    X, y = iris[0].astype(np.float32), ABC[iris[1] % n_classes]
    model = LogisticRegression(max_iter=1000).fit(X, y)
    graph = skl2onnx.to_onnx(model, X[:1], options={"zipmap": zipmap})
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    classes = model.classes_[::-1] if zipmap else model.classes_
    member = FunctionClassifier(lambda X: session.run(None, {"X": X})[1], classes=classes)
    clf = FusionRuleClassifier([member]).fit()
    assert_allclose(clf.predict_proba(X), model.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("labels", [np.array([0, 1, 1]), np.array([True, False, True])])
def test_labels_are_not_taken_for_probabilities(labels):
    member = FunctionClassifier(lambda X: labels, classes=[0, 1])
    assert_array_equal(member.predict([[0]] * 3), labels)  # Both readings agree.
    with pytest.raises(ValueError, match=r"integers.*output='label'"):
        member.set_params(classes=[1, 0]).predict([[0]] * 3)


def records(**scores):
    return [{"label": label, "score": score} for label, score in scores.items()]


@pytest.mark.parametrize(
    ("output", "classes", "expected"),
    [
        ([{"b": 0.9, "a": 0.1}, {"a": 0.6, "b": 0.4}], "ba", [[0.1, 0.9], [0.6, 0.4]]),
        ([records(c=0.7, a=0.2, b=0.1)], "abc", [[0.2, 0.1, 0.7]]),
        ([*records(b=0.9), *records(a=0.6)], "ab", [[0.1, 0.9], [0.6, 0.4]]),
        ([{"labels": ["b", "a"], "scores": [0.9, 0.1]}], "ab", [[0.1, 0.9]]),
    ],
)
def test_scores_by_label(output, classes, expected):
    member = FunctionClassifier(lambda X: output, classes=list(classes))
    clf = FusionRuleClassifier([member]).fit()
    assert_allclose(clf.predict_proba(["text"] * len(output)), expected)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (records(a=0.6), "Only 1 of 3.*top_k=None"),
        ([records(LABEL_0=1.0)], r"Unknown labels.*row 0: \['LABEL_0'\]"),
    ],
)
def test_bad_records(output, message):
    with pytest.raises(ValueError, match=message):
        FunctionClassifier(lambda X: output, classes=ABC).predict(["text"])


@pytest.mark.parametrize("labels", [np.arange(3), ABC])
@pytest.mark.parametrize("rule", ["sum", "vote"])
@pytest.mark.parametrize(
    "booster",
    [
        XGBClassifier(n_estimators=5, num_class=3),
        XGBClassifier(n_estimators=5, num_class=3, objective="multi:softprob"),
        XGBClassifier(n_estimators=5, objective="multi:softmax"),
        lightgbm(num_class=3),
        make_pipeline(lightgbm(num_class=3, objective="multiclass")),
    ],
)
def test_num_class_on_a_fold_that_lacks_a_class(booster, rule, labels, iris):
    X, y = iris[0][49:], labels[iris[1][49:]]  # The first class has one row.
    outputs = cross_val_outputs([booster], X, y)
    assert np.asarray(outputs)[0, 0, 0] == 0
    assert FixedRuleCombiner(rule=rule).fit(outputs).score(outputs, y) > 0.85
    assert ConsensusClassifier([booster, GaussianNB()]).fit(X, y).score(X, y) > 0.9
