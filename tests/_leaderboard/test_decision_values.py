"""Members with both probabilities and a decision_function, which some scorers prefer."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import load_breast_cancer, load_wine, make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import average_precision_score, get_scorer, roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneGroupOut,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_consensus import (
    ConsensusClassifier,
    FixedRuleCombiner,
    RankCombiner,
    cross_val_outputs,
    stack_outputs,
)

from .panels import frame

CV = StratifiedKFold(3)
# Its probabilities are nearly all 0 or 1 on features that are not scaled.
SGD = SGDClassifier(loss="log_loss", random_state=0)
STUMP = DecisionTreeClassifier(max_depth=1, random_state=0)
MEMBERS = [("sgd", SGD), ("bayes", GaussianNB())]


@cache
def cancer():
    """Return X, y, and the out-of-fold decision values of SGD."""
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    X, y = X.rename_axis("id"), y.rename_axis("id")
    values = cross_val_predict(SGD, X, y, cv=CV, method="decision_function")
    probas = cross_val_predict(SGD, X, y, cv=CV, method="predict_proba")
    assert roc_auc_score(y, values) > roc_auc_score(y, probas[:, 1]) + 0.03
    return X, y, values


def score_of(name, *given, scoring="roc_auc", **options):
    options = {"combiners": [], "max_contributions": 0} | options
    return frame(*given, scoring=scoring, **options)["score"][name]


@pytest.mark.parametrize(
    "change",
    [
        lambda outputs: outputs,
        lambda outputs: outputs[:, ["bayes", "sgd"]],
        lambda outputs: outputs[np.arange(len(outputs))[::-1]],
        lambda outputs: pickle.loads(pickle.dumps(outputs)),
        lambda outputs: stack_outputs(
            {"coin": pd.Series(0.5, outputs.index[::-1]), "ours": outputs}
        ),
        lambda outputs: stack_outputs([outputs], classes=[1, 0]),
    ],
)
def test_saved_outputs_keep_them(change):
    X, y, values = cancer()
    outputs = change(cross_val_outputs(MEMBERS, X, y, cv=CV))
    assert score_of("sgd", outputs, y) == pytest.approx(roc_auc_score(y, values))


def test_an_ensemble_keeps_them_through_its_updates():
    X, y, values = cancer()
    options = {"cv": CV, "keep_outputs": True}
    both = ConsensusClassifier(MEMBERS, **options).fit(X, y)
    bayes = ConsensusClassifier(MEMBERS[1:], **options).fit(X, y)
    for clf in (
        both,
        pickle.loads(pickle.dumps(both)),
        both.without_members("bayes"),
        both.with_combiner(FixedRuleCombiner()),
        bayes.with_members({"sgd": SGD}, X, y),
    ):
        assert score_of("sgd", clf) == pytest.approx(roc_auc_score(y, values))


def test_a_combiner_on_new_rows_keeps_them():
    X, y, _ = cancer()
    clf = ConsensusClassifier(MEMBERS, keep_outputs=True).fit(X[::2], y[::2])
    clf, X, y = clf.with_combiner(X=X[1::2], y=y[1::2]), X[1::2], y[1::2]
    expected = get_scorer("roc_auc")(clf.named_estimators_["sgd"], X, y)
    assert score_of("sgd", clf) == pytest.approx(expected)


def test_rows_that_no_fold_tests_need_none():
    X, y, _ = cancer()
    splits = list(TimeSeriesSplit(3).split(X))
    values = [
        clone(SGD).fit(X.loc[train], y[train]).decision_function(X.loc[test])
        for train, test in splits
    ]
    expected = roc_auc_score(y[splits[0][1][0] :], np.concatenate(values))
    outputs = cross_val_outputs(MEMBERS, X, y, cv=splits)
    assert score_of("sgd", outputs, y) == pytest.approx(expected)


def test_a_member_that_fails_on_some_rows_has_them_on_the_others():
    X, y = load_breast_cancer(return_X_y=True)
    model = clone(SGD).fit(X[::2], y[::2])
    X, y = X[1::2], y[1::2]
    X[:3, 0] = np.nan
    with pytest.warns(UserWarning, match="absent for 3 samples") as caught:
        outputs = cross_val_outputs(
            [("sgd", FrozenEstimator(model))], X, on_member_error="absent"
        )
    assert len(caught) == 1
    expected = get_scorer("roc_auc")(model, X[3:], y[3:])
    assert score_of("sgd", outputs, y) == pytest.approx(expected)


def test_a_weighted_auc_equals_scikit_learns():
    X, y, values = cancer()
    weights = np.random.default_rng(0).integers(4, size=len(y))
    outputs = cross_val_outputs(MEMBERS, X, y, cv=CV)
    expected = roc_auc_score(y, values, sample_weight=weights)
    assert score_of("sgd", outputs, y, sample_weight=weights) == pytest.approx(expected)


class Picky(ClassifierMixin, BaseEstimator):
    """Gaussian naive Bayes, with a decision_function that must not be called."""

    def fit(self, X, y):
        self.bayes_, self.classes_ = GaussianNB().fit(X, y), np.unique(y)
        return self

    def predict_proba(self, X):
        return self.bayes_.predict_proba(X)

    def predict(self, X):
        return self.bayes_.predict(X)

    def decision_function(self, X):
        raise KeyboardInterrupt  # Nothing catches this.


def test_they_are_asked_for_only_where_outputs_are_kept():
    X, y = load_wine(return_X_y=True)
    clf = ConsensusClassifier([Picky(), GaussianNB()]).fit(X, y)
    assert clf.score(X, y) > 0.9 and clf.transform(X).shape == (len(X), 6)
    with pytest.raises(KeyboardInterrupt):
        clf.member_outputs(X)


def test_a_rank_rule_still_reads_the_probabilities():
    X, y = load_wine(return_X_y=True)
    clf = ConsensusClassifier(MEMBERS, RankCombiner()).fit(X, y)
    ranks = clf.combiner_.predict_ranks(clf.member_outputs(X))
    np.testing.assert_array_equal(ranks, clf.predict_ranks(X))


def scaled(model):
    return make_pipeline(StandardScaler(), model)


class Broken(Picky):
    def decision_function(self, X):
        raise ValueError("operands could not be broadcast together")


class Pairwise(SVC):
    def predict_proba(self, X):
        return np.eye(3)[self.predict(X)]


@pytest.mark.filterwarnings("ignore:Number of classes in training fold")
@pytest.mark.parametrize(
    ("member", "cv"),
    [
        (Broken(), CV),
        (scaled(Pairwise(decision_function_shape="ovo")), CV),
        (scaled(LogisticRegression()), KFold(2)),  # Each fold lacks a class.
    ],
)
def test_the_probabilities_stand_in_for_unusable_ones(member, cv):
    X, y = load_wine(return_X_y=True)
    outputs = cross_val_outputs([("member", member)], X, y, cv=cv)
    probas = cross_val_predict(member, X, y, cv=cv, method="predict_proba")
    found = score_of("member", outputs, y, scoring="average_precision")
    assert found == pytest.approx(average_precision_score(y, probas))


def test_the_probabilities_stand_in_where_a_bag_lacks_a_class():
    X, y = make_classification(
        1000, n_informative=5, n_classes=3, weights=[0.6, 0.39], flip_y=0, random_state=0
    )
    bags = BaggingClassifier(LinearDiscriminantAnalysis(), random_state=0)
    bags.set_params(max_samples=0.2).fit(X[::2], y[::2])
    X, y = X[1::2], y[1::2]
    assert {len(bag.classes_) for bag in bags.estimators_} == {2, 3}
    outputs = cross_val_outputs([("bags", FrozenEstimator(bags))], X)
    found = score_of("bags", outputs, y, scoring="average_precision")
    assert found == pytest.approx(average_precision_score(y, bags.predict_proba(X)))


class WithProbabilities(SVC):
    def predict_proba(self, X):
        return np.eye(2)[self.predict(X)]


@pytest.mark.parametrize("kind", [SVC, WithProbabilities])
def test_a_search_is_not_underrated_if_its_choice_varies_by_fold(kind):
    X, y = make_classification(
        400, n_informative=4, weights=[0.85], flip_y=0.05, random_state=3
    )
    grid, cv = {"C": [0.01, 1, 100], "gamma": [0.001, 0.03]}, StratifiedKFold(5)
    search = make_pipeline(GridSearchCV(kind(), grid, cv=3, scoring="roc_auc"))
    expected = cross_val_score(search, X, y, cv=cv, scoring="roc_auc").mean()
    values = cross_val_predict(search, X, y, cv=cv, method="decision_function")
    assert roc_auc_score(y, values) < expected - 0.03
    outputs = cross_val_outputs([("search", search)], X, y, cv=cv)
    assert score_of("search", outputs, y) == pytest.approx(expected, abs=0.015)


def test_a_search_keeps_the_differences_between_folds_of_one_class():
    X, y = load_breast_cancer(return_X_y=True)
    groups = 3 * y + np.arange(len(y)) % 3
    search = scaled(GridSearchCV(SVC(), {"C": [0.3, 1, 3, 10]}, cv=2))
    outputs = cross_val_outputs(
        [("search", search)], X, y, cv=LeaveOneGroupOut(), groups=groups
    )
    assert roc_auc_score(y, np.asarray(outputs)[:, 0, 1]) > 0.98
    assert score_of("search", outputs, y) > 0.98


def test_a_stacker_is_scored_by_them_too():
    X, y = load_wine(return_X_y=True)
    outputs = cross_val_outputs([STUMP, SVC()], X, y)
    table, stacker = np.asarray(outputs).reshape(len(y), -1), LogisticRegression()
    values = cross_val_predict(stacker, table, y, cv=CV, method="decision_function")
    options = {"combiners": {"stacker": stacker}, "cv": CV}
    found = score_of("stacker", outputs, y, scoring="average_precision", **options)
    assert found == pytest.approx(average_precision_score(y, values))


def test_a_stacker_without_usable_ones_is_scored_by_its_probabilities():
    X, y = load_wine(return_X_y=True)
    outputs = cross_val_outputs([STUMP, SVC()], X, y)
    table = np.asarray(outputs).reshape(len(y), -1)
    for stacker in (Broken(), Pairwise(decision_function_shape="ovo")):
        probas = cross_val_predict(stacker, table, y, cv=CV, method="predict_proba")
        options = {"combiners": {"stacker": stacker}, "cv": CV}
        found = score_of("stacker", outputs, y, scoring="average_precision", **options)
        assert found == pytest.approx(average_precision_score(y, probas))
