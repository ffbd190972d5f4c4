import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris, make_classification
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from sklearn_consensus import (
    CalibratedPoolCombiner,
    CascadeClassifier,
    ConsensusClassifier,
    DawidSkeneCombiner,
    MemberOutputs,
)
from sklearn_consensus._core import blocks

from ..combiners import make_outputs
from ..crowds import (
    crowd,
    independent_judges,
    labelling_rules,
    long_crowd,
    misled_panel,
    skilled,
    vote_accuracy,
)
from ..memory import peak_bytes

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
def test_fit_predict_is_the_known_label_or_else_the_prediction(X):
    y, counts = np.where(np.arange(120) < 20, TRUTH[:120], -1), np.arange(120) % 4
    once, twice = (DawidSkeneCombiner(classes=[2, 0, 1], missing_values=-1) for _ in "ab")
    expected = np.where(y < 0, twice.fit(X, y, counts).predict(X), y)
    assert_array_equal(once.fit_predict(X, y, counts), expected)
    assert_array_equal(once.predict_proba(X), twice.predict_proba(X))


def test_a_known_label_is_kept_against_all_members():
    X = [[0, 0, 0]] * 20 + [[1, 1, 1]] * 20
    labels = DawidSkeneCombiner().fit_predict(X, [1] + [None] * 39)
    assert labels.tolist() == [1] + [0] * 19 + [1] * 20
    y = [1, 0] * 20
    assert DawidSkeneCombiner().fit_predict(X, y).tolist() == y


def test_known_labels_are_kept_by_id_even_where_nobody_answered():
    X = pd.DataFrame([["a"] * 3, ["b"] * 3, [None] * 3, ["a"] * 3], index=list("wxyz"))
    y = pd.Series({"y": "longer", "w": "b"})
    labels = DawidSkeneCombiner().fit_predict(X, y)
    assert labels[[0, 2]].tolist() == ["b", "longer"]


@pytest.mark.parametrize("names", [["ham", "spam"], ["ham", "bad"]])
@pytest.mark.parametrize("n_known", [0, 10])
def test_samples_that_no_member_answered_get_the_class_prior(names, n_known):
    codes, y = labelling_rules(8, 3000, [0.92, 0.08])
    names = np.array([*names, None])
    X = names[np.vstack([codes.T, np.full(8, -1)])]
    known = names[np.where(np.arange(len(X)) < n_known, np.append(y, 0), -1)]
    combiner = DawidSkeneCombiner().fit(X, known)
    with pytest.warns(UserWarning, match="1 of 1 samples have no answer"):
        probas, labels = combiner.predict_proba(X[-1:]), combiner.predict(X[-1:])
    assert_allclose(probas, [combiner.class_prior_])
    assert labels.tolist() == ["ham"]
    assert probas.max() > 0.8


def test_with_all_labels_the_class_prior_is_counted():
    combiner = DawidSkeneCombiner(missing_values=-1).fit(CODES.T, TRUTH)
    assert_allclose(combiner.class_prior_, np.bincount(TRUTH) / 5000)


def test_independent_members_get_a_mixture_of_the_plain_model_and_the_vote():
    combiner = DawidSkeneCombiner(missing_values=-1).fit(CODES.T)
    assert combiner.dependence_ == 0
    joint = combiner.class_prior_ * combiner.confusion_[[0, 4], :, [2, 1]].prod(axis=0)
    vote = (np.array([0, 1, 1]) + 1 / 3) / 3
    expected = 0.75 * joint / joint.sum() + 0.25 * vote
    row = [[2, -1, -1, -1, 1, -1]]
    assert_allclose(combiner.predict_proba(row), [expected])
    assert_allclose(combiner.predict_confidence(row), expected.max())


def test_three_members_that_agree_are_not_certain_until_labels_confirm_them():
    X, y = independent_judges([0.99] * 3, 1000)
    blind, taught = DawidSkeneCombiner().fit(X.T), DawidSkeneCombiner().fit(X.T, y)
    assert blind.predict_confidence(X.T).max() < 0.97
    assert taught.predict_confidence(X.T).max() > 0.99


@pytest.mark.parametrize("n_classes", [2, 3])
def test_workers_with_five_answers_each_do_as_well_as_their_vote(n_classes):
    rng, gains = np.random.default_rng(9), []
    for seed in range(4):
        accuracies = rng.uniform(0.6, 0.9, 600)
        codes, y = independent_judges(accuracies, 1000, n_classes, seed=seed)
        codes[rng.random(codes.shape).argsort(axis=0) >= 3] = -1
        combiner = DawidSkeneCombiner(missing_values=-1).fit(codes.T)
        gains.append(combiner.score(codes.T, y) - vote_accuracy(codes, y))
    assert np.mean(gains) > -0.005


def test_many_classes_on_few_samples_are_not_taken_for_dependence():
    codes, _ = independent_judges([0.7] * 5, 200, 50)
    combiner = DawidSkeneCombiner().fit(codes.T)
    assert combiner.dependence_ == 0
    assert combiner.predict_confidence(codes.T).mean() > 0.8


def test_a_rare_class_loses_the_disputes_of_two_members():
    codes, y = independent_judges([0.9, 0.9], 2000, priors=[0.95, 0.05])
    assert DawidSkeneCombiner().fit(codes.T).score(codes.T, y) > 0.97


def test_dependence_grows_with_shared_mistakes():
    probas, y = misled_panel(8, 3000)
    shared = probas.argmax(axis=2)
    # Shuffling a member's answers within each class keeps its confusion matrix.
    apart, rng = shared.copy(), np.random.default_rng(0)
    for k in range(3):
        apart[:, y == k] = rng.permuted(shared[:, y == k], axis=1)
    half = np.where(np.arange(8)[:, None] < 5, shared, apart)
    found = [DawidSkeneCombiner().fit(X.T).dependence_ for X in (apart, half, shared)]
    assert 0 == found[0] < found[1] < found[2] <= 1


@pytest.mark.parametrize("n_known", [20, 50, 200])
def test_a_few_labels_are_worth_more_than_to_the_pool_or_the_best_member(n_known):
    losses, accuracies = [], []
    for seed in range(5):
        probas, y = misled_panel(8, 2000, seed=seed)
        X, known = probas.argmax(axis=2).T, np.arange(2000) < n_known
        ours = DawidSkeneCombiner().fit(X, np.where(known, y, np.nan))
        pool = CalibratedPoolCombiner().fit(X[known], y[known])
        best = (X[known] == y[known, None]).sum(axis=0).argmax()
        X, y = X[~known], y[~known]
        losses.append([log_loss(y, each.predict_proba(X)) for each in (ours, pool)])
        accuracies.append([ours.score(X, y), pool.score(X, y), np.mean(X[:, best] == y)])
    assert np.mean(losses, axis=0).argmin() == 0
    assert np.mean(accuracies, axis=0).argmax() == 0


def test_a_long_table_takes_memory_by_its_answers():
    columns, y = long_crowd(20_000, 5000)
    found = []

    def combine():
        found.append(DawidSkeneCombiner().fit_predict(MemberOutputs.from_long(*columns)))

    # 200 MB for 500,000 answers is 400 bytes each.
    assert peak_bytes(combine) < 200 * len(columns[0])
    assert np.mean(found[0] == y) > 0.88


def test_a_cascade_keeps_the_labels_of_members_that_err_together():
    X, y = make_classification(1200, n_informative=5, flip_y=0.2, random_state=0)
    trees = [DecisionTreeClassifier(max_depth=4, max_features=5) for _ in range(7)]
    members = [
        tree.set_params(random_state=seed).fit(X[:400], y[:400])
        for seed, tree in enumerate(trees)
    ]
    X, costs = X[400:], np.arange(1, 8)
    ensemble = ConsensusClassifier(members, DawidSkeneCombiner(), prefit=True)
    cascade = CascadeClassifier(ensemble, max_change=0.02, member_costs=costs).fit(X)
    combiner, called = cascade.estimator_.combiner_, cascade.predict_calls(X)
    assert combiner.dependence_ > 0 and not called.all()
    outputs = np.stack([member.predict_proba(X) for member in members], axis=1)
    changed = cascade.predict(X) != combiner.predict(outputs)
    assert changed.mean() <= 0.02
    assert called.all(axis=1).any() and not changed[called.all(axis=1)].any()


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
