"""No wrapper or display sends a member the same row twice."""

from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold, RepeatedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import sklearn_consensus as sc
from sklearn_consensus._members.calling import fitted as fitted_members

from ..members import row_numbers
from .service import TRUTH

X, y = row_numbers(600), TRUTH[:600]
LOOSE = {"max_change": 0.2, "max_class_change": 1}
NB = ("nb", GaussianNB())

pytestmark = pytest.mark.filterwarnings("ignore:No useful threshold")

ENSEMBLES = {
    "pool": lambda judges: sc.ConsensusClassifier(judges, prefit=True),
    "rule": sc.FusionRuleClassifier,
    "vote": partial(sc.FusionRuleClassifier, rule="vote"),
    "learned weights": partial(sc.YayamboClassifier, weights="likelihood"),
    "pool, one unfitted": lambda judges: sc.ConsensusClassifier([*judges, NB]),
    "rule, one unfitted": lambda judges: sc.FusionRuleClassifier([*judges, NB]),
}
WRAPPERS = {
    "none": lambda model: model,
    "rejection": partial(sc.RejectOptionClassifier, coverage=0.8),
    "rejection, own folds": partial(sc.RejectOptionClassifier, coverage=0.8, cv=KFold(2)),
    "exact cascade": sc.CascadeClassifier,
    "loose cascade": partial(sc.CascadeClassifier, **LOOSE),
    "cascade, own folds": partial(sc.CascadeClassifier, cv=KFold(2), **LOOSE),
}


def assert_paid_once(service):
    assert service.most_payments() == 1
    service.reset()


@pytest.mark.parametrize("classes", ["names", "codes"])
@pytest.mark.parametrize("ensemble", ENSEMBLES)
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_wrappers(service, wrapper, ensemble, classes, monkeypatch):
    # Codes make fit check their order, here on every third row.
    monkeypatch.setattr("sklearn_consensus._members.fitting.classes._MOST_CHECKED", 200)
    judges = service.judges(**({"classes": [0, 1, 2]} if classes == "codes" else {}))
    clf = WRAPPERS[wrapper](ENSEMBLES[ensemble](judges)).fit(X, y)
    if service.paid:
        assert_paid_once(service)
    for method in ("predict", "predict_confidence", "predict_selective"):
        if hasattr(clf, method):
            getattr(clf, method)(X)
            assert_paid_once(service)
    clf.score(X, y)
    assert_paid_once(service)
    if hasattr(clf, "predict_calls") and not clf.predict_calls(X)[:, clf.order_].all():
        assert_paid_once(service)


@pytest.mark.parametrize("wrapper", list(WRAPPERS)[1:])
def test_wrappers_around_a_frozen_ensemble(service, wrapper):
    WRAPPERS[wrapper](FrozenEstimator(service.panel())).fit(X, y)
    assert [paid.total() for paid in service.paid.values()] == [600] * 3


def test_saved_answers_over_several_blocks(service, monkeypatch):
    ensemble = sc.ConsensusClassifier([*service.judges(classes=[0, 1, 2]), NB])
    clf = WRAPPERS["rejection, own folds"](ensemble)
    expected = clf.fit(X, y).threshold_
    service.reset()
    monkeypatch.setattr(fitted_members, "_MAX_BLOCK_ROWS", 70)
    monkeypatch.setattr("sklearn_consensus._members.fitting.classes._MOST_CHECKED", 200)
    assert clf.fit(X, y).threshold_ == pytest.approx(expected)
    assert_paid_once(service)


def test_rejection_with_saved_answers_is_that_of_fitting_again(service):
    ensemble = sc.ConsensusClassifier([*service.judges(), NB])
    saved, again = (
        WRAPPERS["rejection, own folds"](model).fit(X, y).threshold_
        for model in (ensemble, make_pipeline(ensemble))
    )
    assert saved == pytest.approx(again)


def test_repeated_folds(service):
    sc.ConsensusClassifier([*service.judges(), NB], cv=RepeatedKFold(n_repeats=2)).fit(
        X, y
    )
    assert_paid_once(service)


@pytest.mark.parametrize("output", ["proba", "score"])
@pytest.mark.parametrize(
    "wrap", [clone, FrozenEstimator, partial(make_pipeline, FunctionTransformer())]
)
def test_a_function_by_itself(service, wrap, output):
    judge = service.judge("a", output)
    labels, confidence = judge.predict(X), service.judge("a").predict_proba(X).max(axis=1)
    service.reset()
    clf = sc.RejectOptionClassifier(wrap(judge), coverage=0.8).fit(X, y)
    assert_paid_once(service)
    assert_array_equal(clf.predict_selective(X)[0], labels)
    assert_paid_once(service)
    assert_allclose(clf.predict_confidence(X), confidence)
    assert_paid_once(service)
    sc.RiskCoverageDisplay.from_estimator(clf.estimator_, X, y)
    assert_paid_once(service)
    sc.cross_val_outputs([wrap(judge), GaussianNB()], X, y)
    assert_paid_once(service)


DISPLAYS = {
    sc.RiskCoverageDisplay: (sc.FusionRuleClassifier, [y]),
    sc.DiversityDisplay: (partial(sc.FusionRuleClassifier, rule="vote"), [y]),
    sc.ConvergenceDisplay: (sc.YayamboClassifier, []),
    sc.MajorityGraphDisplay: (sc.RankConsensusClassifier, []),
}


def test_every_display_is_counted():
    assert {display.__name__ for display in DISPLAYS} == {
        name for name in sc.__all__ if name.endswith("Display")
    }


@pytest.mark.parametrize("wrap", [clone, make_pipeline, sc.RejectOptionClassifier])
@pytest.mark.parametrize("display", DISPLAYS)
def test_displays(service, display, wrap):
    ensemble, arguments = DISPLAYS[display]
    clf = wrap(ensemble(service.judges())).fit(X, y)
    display.from_estimator(clf, X, *arguments)
    assert_paid_once(service)


@pytest.mark.parametrize("unfitted", [[], [NB]])
def test_compare_rules(service, unfitted):
    judges = [
        (n, service.judge(n, o))
        for n, o in zip("abc", ["proba", "score", "label"], strict=True)
    ]
    table = sc.compare_rules(
        [*judges, *unfitted],
        X,
        y,
        rules=["sum", "vote", sc.CalibratedPoolCombiner()],
        scoring=["accuracy", "neg_log_loss"],
        cv=KFold(2),
    )
    assert_paid_once(service)
    for name, judge in judges:
        folds = table["name"] == name
        assert table["test_accuracy"][folds].mean() == pytest.approx(judge.score(X, y))
        assert np.isnan(table["test_neg_log_loss"][folds]).all() == (name != "a")


SEEN = Counter()


class Counted(GaussianNB):
    def predict_proba(self, X):
        SEEN.update(X[:, 0].tolist())
        return super().predict_proba(X)


@pytest.mark.parametrize("options", [{}, LOOSE])
@pytest.mark.parametrize("ensemble", [sc.ConsensusClassifier, sc.FusionRuleClassifier])
def test_the_cascade_times_unfitted_members_on_no_further_rows(
    service, ensemble, options
):
    SEEN.clear()
    cascade = sc.CascadeClassifier(ensemble([Counted(), service.judge("a")]), **options)
    cascade.fit(X, y)
    assert set(SEEN.values()) == {1}
    assert (cascade.member_costs_[cascade.order_] > 0).all()


@pytest.mark.parametrize("labels", [None, [*y[:30], *[None] * 570]])
def test_paying_once_needs_no_labels(service, labels):
    frame = pd.DataFrame(X, index=range(1000, 1600))
    outputs = sc.cross_val_outputs(service.judges(), frame, labels, groups=X[:, 0] // 3)
    assert service.most_payments() == 1 and outputs.index.equals(frame.index)
    assert_array_equal(outputs, service.panel().member_outputs(X))


def test_a_fitted_member_needs_freezing_to_do_without_labels():
    fitted = GaussianNB().fit(X, y)
    with pytest.raises(ValueError, match=r"'gaussiannb' requires y.*FrozenEstimator"):
        sc.cross_val_outputs([fitted], X)
    outputs = sc.cross_val_outputs([FrozenEstimator(fitted)], X)
    assert_allclose(np.asarray(outputs)[:, 0], fitted.predict_proba(X))
