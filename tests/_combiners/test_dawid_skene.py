import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from sklearn_consensus import ConsensusClassifier, DawidSkeneCombiner
from sklearn_consensus._core import blocks

from ..combiners import make_outputs
from ..crowds import crowd, skilled, vote_accuracy

CONFUSION = skilled([0.9, 0.7, 0.6, 0.2, 0.1, 0.0], 3)
CODES, TRUTH = crowd(CONFUSION, 5000, answered=0.9, priors=[0.5, 0.3, 0.2])


def test_learns_a_crowd_from_a_table_of_text():
    names = np.array(["owl", "ant", "fox", None])
    combiner = DawidSkeneCombiner()
    predicted = combiner.fit_predict(pd.DataFrame(names[CODES.T]))
    assert np.mean(predicted == names[TRUTH]) > vote_accuracy(CODES, TRUTH) + 0.05
    assert combiner.classes_.tolist() == ["ant", "fox", "owl"]
    order = [1, 2, 0]
    assert_allclose(combiner.confusion_, CONFUSION[:, order][:, :, order], atol=0.05)
    assert_allclose(combiner.class_prior_, [0.3, 0.2, 0.5], atol=0.03)
    assert 1 < combiner.n_iter_ < 100


@pytest.mark.parametrize(
    "X", [make_outputs()[0], CODES.T[:120]], ids=["probas", "labels"]
)
def test_fit_predict_is_fit_and_then_predict(X):
    y, counts = np.where(np.arange(120) < 20, TRUTH[:120], -1), np.arange(120) % 4
    once, twice = (DawidSkeneCombiner(classes=[2, 0, 1], missing_values=-1) for _ in "ab")
    assert_array_equal(once.fit_predict(X, y, counts), twice.fit(X, y, counts).predict(X))
    assert_array_equal(once.predict_proba(X), twice.predict_proba(X))


def test_probabilities_follow_from_the_attributes():
    combiner = DawidSkeneCombiner(missing_values=-1).fit(CODES.T)
    joint = combiner.class_prior_ * combiner.confusion_[[0, 4], :, [2, 1]].prod(axis=0)
    row = [[2, -1, -1, -1, 1, -1]]
    assert_allclose(combiner.predict_proba(row), [joint / joint.sum()])
    assert_allclose(combiner.predict_confidence(row), joint.max() / joint.sum())


def test_a_few_labels_teach_what_the_answers_mean():
    few = np.where(np.arange(5000) < 30, TRUTH, np.nan)
    shifted = np.where(CODES < 0, np.nan, (CODES + 1) % 3).T
    assert np.mean(DawidSkeneCombiner().fit_predict(shifted) == TRUTH) < 0.1
    assert np.mean(DawidSkeneCombiner().fit_predict(shifted, few) == TRUTH) > 0.9


def test_no_known_label_is_the_same_as_no_y():
    X, _ = make_outputs()
    blank = DawidSkeneCombiner().fit(X, [None] * len(X))
    assert_array_equal(blank.confusion_, DawidSkeneCombiner().fit(X).confusion_)


def test_probabilities_are_read_in_blocks(monkeypatch):
    X, _ = make_outputs()
    whole = DawidSkeneCombiner().fit(X).predict_proba(X)
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 100)
    assert_array_equal(DawidSkeneCombiner().fit(X).predict_proba(X), whole)


def test_fitted_members_are_combined_without_labels():
    X, y = load_iris(return_X_y=True)
    members = [GaussianNB(), KNeighborsClassifier(), KNeighborsClassifier(1)]
    members = [member.fit(X[::2], y[::2]) for member in members]
    ensemble = ConsensusClassifier(members, DawidSkeneCombiner(), prefit=True)
    assert ensemble.fit(X[1::2]).score(X[1::2], y[1::2]) > 0.9


def test_max_iter_and_tol_stop_em():
    def steps(**options):
        return DawidSkeneCombiner(missing_values=-1, **options).fit(CODES.T).n_iter_

    assert steps(max_iter=2) == 2 < steps(tol=1e-3) < steps()


@pytest.mark.parametrize("options", [{"max_iter": 0}, {"tol": -1}])
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        DawidSkeneCombiner(**options).fit([[0, 1]])


def test_too_many_classes_are_refused():
    with pytest.raises(ValueError, match=r"3 members and 6,000 classes.*rule='vote'"):
        DawidSkeneCombiner(classes=range(6000)).fit(np.arange(6000).reshape(-1, 3))


def test_too_many_samples_times_classes_are_refused():
    with pytest.raises(ValueError, match="at most 200,000 of the samples"):
        DawidSkeneCombiner(classes=range(1000)).fit(np.zeros((200_001, 3), int))
