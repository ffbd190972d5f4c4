"""The calibrated pool on rows that come in groups or runs."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from sklearn_consensus import (
    CalibratedPoolCombiner,
    ConsensusClassifier,
    FunctionClassifier,
    FusionRuleClassifier,
    cross_val_outputs,
)
from sklearn_consensus._probability.calibration import keep_together
from sklearn_consensus._probability.calibration.sample import make_sample

MEMBERS = [LogisticRegression(), KNeighborsClassifier(), GaussianNB()]


def subjects(n_subjects, n_copies, seed=0):
    """Return X, y and the groups of ten classes. A subject's rows lie together."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_subjects) % 10
    X = rng.normal(size=(n_subjects, 10)) + 1.5 * np.eye(10)[y]
    groups = np.arange(n_subjects).repeat(n_copies)
    return X[groups] + rng.normal(scale=0.02, size=(len(groups), 10)), y[groups], groups


X_NEW, Y_NEW, _ = subjects(1000, 1, seed=1)


def saved_members(*columns):
    return [
        FunctionClassifier(
            lambda X, c=c: softmax(1.5 * X[:, c], axis=1), classes=range(10)
        )
        for c in columns
    ]


def assert_beats_the_mean(probas, mean):
    assert log_loss(Y_NEW, probas) < log_loss(Y_NEW, mean.predict_proba(X_NEW))
    assert np.mean(probas.argmax(axis=1) == Y_NEW) > mean.score(X_NEW, Y_NEW) - 0.02


@pytest.mark.parametrize("given", [False, True], ids=["runs", "groups"])
def test_an_ensemble_does_not_learn_its_subjects_by_heart(given):
    X, y, groups = subjects(100, 10)
    clf = ConsensusClassifier(MEMBERS).fit(X, y, groups=groups if given else None)
    assert_beats_the_mean(
        clf.predict_proba(X_NEW), FusionRuleClassifier(MEMBERS).fit(X, y)
    )


@pytest.mark.parametrize("given", [False, True], ids=["runs", "groups"])
def test_nor_does_a_pool_on_stored_and_shuffled_outputs(given):
    X, y, groups = subjects(100, 10)
    outputs = cross_val_outputs(MEMBERS, X, y, groups=groups if given else None)
    mean = FusionRuleClassifier(MEMBERS).fit(X, y)
    new, rows = mean.member_outputs(X_NEW), np.random.default_rng(0).permutation(len(y))
    stored = pickle.loads(pickle.dumps(outputs))[rows]
    probas = CalibratedPoolCombiner().fit(stored, y[rows]).predict_proba(new)
    assert_beats_the_mean(probas, mean)
    assert_array_equal(
        probas, CalibratedPoolCombiner().fit(outputs, y).predict_proba(new)
    )


@pytest.mark.parametrize("n_copies", [10, pytest.param(500, marks=pytest.mark.slow)])
def test_fitted_members_are_still_corrected_on_groups(n_copies):
    X, y, groups = subjects(100, n_copies)
    clf = ConsensusClassifier(saved_members(np.arange(10), np.arange(10)))
    best = log_loss(Y_NEW, softmax(1.5 * X_NEW, axis=1))
    assert log_loss(Y_NEW, clf.fit(X, y, groups=groups).predict_proba(X_NEW)) < 1.1 * best

    clf = ConsensusClassifier(saved_members(np.roll(np.arange(10), 1)))
    assert clf.fit(X, y, groups=groups).score(X_NEW, Y_NEW) > 0.3


def test_a_confused_member_is_corrected_on_shuffled_rows():
    X, y, _ = subjects(1000, 1)
    blind = KNeighborsClassifier(metric="hamming")
    clf = ConsensusClassifier([blind, *saved_members(np.roll(np.arange(10), 1))])
    assert clf.fit(X, y).score(X_NEW, Y_NEW) > 0.4


@pytest.mark.parametrize("n_folds", [None, 1, 2, 5, 60])
def test_no_group_is_divided(n_folds):
    _, y, groups = subjects(60, 4)
    tested = None if n_folds is None else np.arange(len(y)) % n_folds
    parts = keep_together(tested, groups, y, np.ones(len(y))).parts
    assert len(set(zip(groups, parts, strict=True))) == 60
    assert len(set(parts)) == 9


@pytest.mark.parametrize("n_folds", [2, 5, 60])
def test_no_fold_is_divided(n_folds):
    y, tested = np.arange(240) % 2, np.arange(240) // 2 % n_folds
    parts = keep_together(tested, np.arange(240), y, np.ones(240)).parts
    assert len(set(zip(tested, parts, strict=True))) == n_folds


def test_a_single_fold_is_cut_into_stretches():
    y, weight = np.arange(200) % 2, np.arange(200) >= 20
    parts = keep_together(np.zeros(200, int), None, y, weight).parts
    assert_array_equal(parts[20:], np.arange(9).repeat(20))


def test_equal_rows_are_held_out_where_each_of_them_lies():
    probas = np.array([[[0.8, 0.2]] * 4 + [[0.3, 0.7]] * 2])
    y, weight = np.array([0, 0, 0, 0, 1, 1]), np.array([1.0, 2, 3, 4, 5, 6])
    partition = keep_together(np.array([0, 0, 1, 2, 1, 2]), None, y, weight)
    sample = make_sample(lambda rows: probas[:, rows], probas.shape, y, weight, partition)
    by_class = sample.held_out[:, y[sample.rows].argsort()]
    assert_allclose(by_class, [[3, 0], [3, 5], [4, 6]], rtol=1e-6)
