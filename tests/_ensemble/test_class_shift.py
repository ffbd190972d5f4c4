"""Following a change in the shares of the classes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from sklearn_consensus import (
    CalibratedPoolCombiner,
    ConsensusClassifier,
    DecisionClassifier,
    FixedRuleCombiner,
    FusionRuleClassifier,
    class_shares,
)
from sklearn_consensus._probability.class_shift import estimate_shares

from ..members import trio

CLASSES, SHIFTED = np.array(["a", "b", "c"]), np.array([0.05, 0.15, 0.8])


def draw(shares, n_samples, seed):
    rng = np.random.default_rng(seed)
    y = rng.choice(3, n_samples, p=shares)
    return rng.normal(size=(n_samples, 3)) + 1.3 * np.eye(3)[y], CLASSES[y]


X, y = draw([0.5, 0.3, 0.2], 1500, 0)
X_NEW, Y_NEW = draw(SHIFTED, 3000, 1)


@pytest.fixture(scope="module")
def clf():
    return ConsensusClassifier(trio(), keep_outputs=True).fit(X, y)


def test_the_shares_maximise_the_likelihood():
    probas = np.random.default_rng(0).dirichlet([0.3, 0.5, 1], 200)
    trained = np.array([0.5, 0.3, 0.2])

    def loss(logits):
        shares = softmax(logits)
        return -np.log(probas / trained @ shares).sum() - np.log(shares).sum()

    expected = softmax(minimize(loss, np.zeros(3)).x)
    assert_allclose(estimate_shares(probas, trained), expected, atol=1e-5)


def test_it_finds_the_shares_and_makes_fewer_errors(clf):
    before = pickle.dumps(clf)
    adapted = clf.adapted_to(X_NEW)
    assert_allclose(adapted.class_shares_, SHIFTED, atol=0.04)
    assert 1 - adapted.score(X_NEW, Y_NEW) < 0.5 * (1 - clf.score(X_NEW, Y_NEW))
    assert pickle.dumps(clf) == before
    assert not hasattr(clf, "class_shares_")
    assert not hasattr(adapted.with_combiner(), "class_shares_")


@pytest.mark.parametrize(
    "shares",
    [
        SHIFTED,
        {"c": 80, "A": 5, "b": 15},
        pd.Series({"c": 0.8, "b": 0.15, "a": 0.05}),
        pd.Series(SHIFTED),
    ],
)
def test_given_shares_follow_bayes_rule(clf, shares):
    expected = clf.predict_proba(X_NEW) * SHIFTED / np.unique(y, return_counts=True)[1]
    expected /= expected.sum(axis=1, keepdims=True)
    adapted = clf.adapted_to(class_shares=shares)
    assert_allclose(adapted.predict_proba(X_NEW), expected)
    assert_allclose(adapted.class_shares_, SHIFTED)


def test_it_takes_the_result_of_class_shares(clf):
    estimate = class_shares(clf.member_outputs(X_NEW), Y_NEW)
    assert_allclose(
        clf.adapted_to(class_shares=estimate).class_shares_, estimate["share"]
    )


def test_adapting_twice_starts_from_the_training_shares(clf):
    twice = clf.adapted_to(class_shares=[1, 0, 0]).adapted_to(X_NEW)
    once = clf.adapted_to(X_NEW)
    assert_array_equal(twice.predict_proba(X_NEW), once.predict_proba(X_NEW))


@pytest.mark.parametrize(
    ("class_weight", "params"),
    [
        ("balanced", {}),
        ({"c": 5}, {}),
        (None, {"combiner__sample_weight": np.where(y == "b", 4, 1)}),
    ],
)
def test_it_allows_for_weights(class_weight, params):
    pool = CalibratedPoolCombiner(class_weight=class_weight)
    clf = ConsensusClassifier(trio(), pool).fit(X, y, **params)
    assert_allclose(clf.adapted_to(X_NEW).class_shares_, SHIFTED, atol=0.05)


def test_the_result_pickles_prunes_and_predicts_row_by_row(clf):
    adapted = clf.adapted_to(X_NEW)
    expected = adapted.predict_proba(X_NEW)
    shipped = pickle.loads(pickle.dumps(adapted.pruned()))
    assert_array_equal(shipped.predict_proba(X_NEW), expected)
    assert_allclose(shipped.predict_proba(X_NEW[:1]), expected[:1])
    assert_allclose(shipped.adapted_to(X_NEW).predict_proba(X_NEW), expected)


@pytest.mark.parametrize("shares", [SHIFTED, [0, 1, 1]])
def test_the_result_exports(shares):
    pytest.importorskip("skl2onnx", exc_type=ImportError)
    from onnxruntime import InferenceSession

    from sklearn_consensus import to_onnx

    clf = ConsensusClassifier([LogisticRegression(), GaussianNB()]).fit(X, y)
    adapted, rows = clf.adapted_to(class_shares=shares), X_NEW[:50].astype(np.float32)
    session = InferenceSession(to_onnx(adapted, rows).SerializeToString())
    _, probas = session.run(None, {session.get_inputs()[0].name: rows})
    assert_allclose(probas, adapted.predict_proba(rows), atol=1e-4)


def test_on_saved_outputs_with_gaps_and_frozen(clf):
    pool = CalibratedPoolCombiner().fit(np.asarray(clf.held_out_outputs_), y)
    outputs = np.asarray(clf.member_outputs(X_NEW))
    with_gaps = np.concatenate([outputs, np.full_like(outputs, np.nan)])
    shares = pool.adapted_to(outputs).class_shares_
    assert_allclose(pool.adapted_to(with_gaps).class_shares_, shares)
    frozen = clf.with_combiner(FrozenEstimator(pool))
    assert_allclose(frozen.adapted_to(X_NEW).class_shares_, shares)
    assert not hasattr(pool.adapted_to(outputs).fit(outputs, Y_NEW), "class_shares_")


def test_a_decision_keeps_its_costs(clf):
    costs = {("a", "c"): 5}
    adapted = clf.with_combiner(DecisionClassifier(CalibratedPoolCombiner(), costs=costs))
    adapted, plain = adapted.adapted_to(X_NEW), clf.adapted_to(X_NEW)
    expected = DecisionClassifier(FrozenEstimator(plain), costs=costs).fit()
    assert_array_equal(adapted.predict(X_NEW), expected.predict(X_NEW))
    assert_allclose(adapted.class_shares_, plain.class_shares_)


def test_a_pool_of_few_labels_estimates_no_shares(clf):
    few = clf.with_combiner(X=X_NEW[:30], y=Y_NEW[:30])
    with pytest.raises(ValueError, match="learned from 30 labels"):
        few.adapted_to(X_NEW)


def test_a_pool_whose_bias_was_held_back_finds_no_shift_where_there_is_none():
    """The members lean to class 0, and 80 labels are too few to undo that."""
    rng = np.random.default_rng(0)
    y = (rng.random(4000) < 0.7).astype(int)
    logits = rng.normal(size=(4000, 3, 2)) + 0.8 * np.eye(2)[y][:, None] + [2, 0]
    outputs = softmax(logits, axis=2)
    pool = CalibratedPoolCombiner().fit(outputs[:80], y[:80])
    adapted = pool.adapted_to(outputs)
    assert adapted.class_shares_[1] == pytest.approx(0.7, abs=0.15)
    assert adapted.score(outputs, y) > pool.score(outputs, y) - 0.01


def test_a_class_of_one_row_does_not_take_over():
    rng = np.random.default_rng(0)
    y = np.append(2, rng.integers(2, size=2999))
    answers = np.where(rng.random((3000, 3)) < 0.7, y[:, None], 1 - y[:, None]) % 2
    pool = CalibratedPoolCombiner(classes=[0, 1, 2]).fit(answers[:1000], y[:1000])
    assert pool.adapted_to(answers[1000:]).class_shares_[2] < 0.05


def test_other_combiners_are_refused(clf):
    mean = clf.with_combiner(FixedRuleCombiner())
    for other in (mean, FusionRuleClassifier(trio()).fit(X, y)):
        with pytest.raises(ValueError, match=r"with_combiner\(CalibratedPoolCombiner"):
            other.adapted_to(X_NEW)
    followed = mean.with_combiner(CalibratedPoolCombiner()).adapted_to(X_NEW)
    assert_allclose(followed.class_shares_, SHIFTED, atol=0.04)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "one of the two"),
        ({"X": X_NEW, "class_shares": SHIFTED}, "one of the two"),
        ({"X": X_NEW[:0]}, "no sample"),
        ({"class_shares": [0.5, 0.5]}, "one number for each class"),
        ({"class_shares": [0.5, 0.7, -0.2]}, "non-negative"),
        ({"class_shares": {"a": 0.5, "b": 0.5}}, "one share for each"),
        ({"class_shares": {"a": 1, "b": 1, "z": 1}}, "one share for each"),
    ],
)
def test_bad_arguments(clf, arguments, message):
    with pytest.raises(ValueError, match=message):
        clf.adapted_to(**arguments)
