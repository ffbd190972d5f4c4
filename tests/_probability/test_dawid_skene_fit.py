"""Copies, dependence and known labels: the steps around EM."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.sparse import csr_array

from sklearn_consensus._probability.answers import from_labels, from_probas
from sklearn_consensus._probability.dawid_skene import fit_dawid_skene
from sklearn_consensus._probability.dawid_skene.dependence import _sum_over_pairs
from sklearn_consensus._probability.dawid_skene.known_labels import (
    _Regression,
    worth_of_labels,
)

from ..crowds import crowd, long_crowd, misled_panel, skilled
from ..memory import peak_bytes
from .test_dawid_skene import accuracy, small_tables
from .test_dawid_skene import fit as plain_fit

PROBAS, TRUTH = misled_panel(8, 3000)
CODES = PROBAS.argmax(axis=2)
both_forms = pytest.mark.parametrize("outputs", [CODES, PROBAS], ids=["labels", "probas"])


def sparse(outputs, n_classes=3):
    return from_labels(outputs, n_classes) if outputs.ndim == 2 else from_probas(outputs)


def fit(outputs, y=None, weights=None, n_classes=3):
    answers = sparse(outputs, n_classes)
    y = np.full(answers.shape[0], -1) if y is None else y
    weights = np.ones(len(y)) if weights is None else weights
    result = fit_dawid_skene(answers, n_classes, y, weights, 100, 1e-6)
    return result, result.formula.probas(answers)


def log_loss(probas, y):
    return -np.log(probas[np.arange(len(y)), y]).mean()


def overconfidence(probas, y):
    return probas.max(axis=1).mean() - accuracy(probas, y)


def reveal(y, rows):
    known = np.full(len(y), -1)
    known[rows] = y[rows]
    return known


@both_forms
def test_members_that_err_together_are_not_taken_for_certain(outputs):
    plain = plain_fit(sparse(outputs), 3)[1]
    result, probas = fit(outputs)
    assert result.dependence > 0.2
    assert overconfidence(plain, TRUTH) > 0.15
    assert abs(overconfidence(probas, TRUTH)) < 0.08
    assert log_loss(probas, TRUTH) < 0.6 * log_loss(plain, TRUTH)
    assert accuracy(probas, TRUTH) > accuracy(plain, TRUTH) - 0.005


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("n_members", "n_classes", "answered"),
    [(3, 2, 1), (3, 4, 1), (4, 3, 1), (5, 3, 0.8), (10, 3, 1), (20, 2, 1), (60, 3, 0.1)],
)
def test_independent_members_stay_calibrated(n_members, n_classes, answered, seed):
    confusion = skilled(np.linspace(0.4, 0.7, n_members), n_classes, seed)
    codes, y = crowd(confusion, 5000, answered, seed=seed)
    result, probas = fit(codes, n_classes=n_classes)
    assert result.dependence == 0
    posterior = result.formula._replace(vote_weight=0.0).probas(sparse(codes, n_classes))
    assert abs(overconfidence(posterior, y)) < 0.03
    # That is the price of keeping some weight on the vote.
    assert -0.09 < overconfidence(probas, y) < 0


def test_tied_probabilities_are_not_taken_for_dependence():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=5000)
    scores = np.exp(np.eye(3)[y] + rng.normal(size=(5, 5000, 3)))
    shares = rng.multinomial(4, scores / scores.sum(axis=2, keepdims=True)) / 4
    assert fit(shares)[0].dependence == 0


def test_members_with_few_answers_are_not_taken_for_certain():
    codes, y = crowd(skilled(np.linspace(0.2, 0.7, 300), 3), 1500, 0.015)
    plain = overconfidence(plain_fit(codes, 3)[1], y)
    assert -0.03 < overconfidence(fit(codes)[1], y) < plain / 2


def test_sum_over_pairs_equals_a_loop_over_pairs():
    rng = np.random.default_rng(0)
    answers = from_labels(rng.integers(-1, 3, size=(5, 20)), 3)
    values, beliefs = rng.normal(size=(15, 3)), rng.random((3, 20))
    expected = [
        sum(values[a] * values[b] @ belief for a, b in permutations(row.nonzero()[0], 2))
        for row, belief in zip(answers.toarray(), beliefs.T, strict=True)
    ]
    assert_allclose(_sum_over_pairs(answers, values, beliefs), expected, atol=1e-12)


@both_forms
@pytest.mark.parametrize("n_known", [0, 40])
def test_copies_of_a_weak_member_change_nothing(outputs, n_known):
    y, members = reveal(TRUTH, slice(n_known)), [7, 0, 1, 7, 2, 3, 4, 5, 6, 7, 7]
    alone, expected = fit(outputs, y)
    copied, probas = fit(outputs[members], y)
    assert_allclose(probas, expected, atol=1e-7)
    assert_allclose(copied.confusion, alone.confusion[members])
    assert_allclose(copied.dependence, alone.dependence)


def test_two_members_that_never_err_still_outvote_a_third():
    codes, y = crowd(skilled([1, 1, 0.4], 3), 100)
    assert accuracy(fit(codes)[1], y) == 1


@both_forms
@pytest.mark.parametrize("n_known", [0, 40])
def test_order_and_names_change_nothing(outputs, n_known):
    rng, y = np.random.default_rng(0), reveal(TRUTH, slice(n_known))
    members, rows, names = rng.permutation(8), rng.permutation(3000), np.array([2, 0, 1])
    renamed = names[outputs] if outputs.ndim == 2 else outputs[:, :, names.argsort()]
    found = fit(renamed[members][:, rows], np.where(y < 0, -1, names[y])[rows])[1]
    assert_allclose(found[:, names], fit(outputs, y)[1][rows], atol=1e-7)


@both_forms
@pytest.mark.parametrize("chosen", ["none", "random", "least sure"])
def test_weights_are_repeated_rows(outputs, chosen):
    least_sure = fit(outputs)[1].max(axis=1).argsort()[:100]
    rows = {"none": [], "random": slice(100), "least sure": least_sure}[chosen]
    y, times = reveal(TRUTH, rows), np.random.default_rng(0).integers(4, size=3000)
    weighted = fit(outputs, y, times.astype(float))[1].repeat(times, axis=0)
    repeated = fit(outputs.repeat(times, axis=1), y.repeat(times))[1]
    assert_allclose(weighted, repeated, atol=1e-7)


def test_huge_weights_do_not_overflow():
    huge, large = (fit(CODES, TRUTH, np.full(3000, w))[1] for w in (1e300, 1e10))
    assert_allclose(huge, large, atol=1e-4)


def test_small_blocks_give_the_same_fit(monkeypatch):
    outputs, y = PROBAS[[0, 1, 2, 3, 4, 4], :1000], reveal(TRUTH[:1000], slice(30))
    expected = fit(outputs, y)[1]
    monkeypatch.setattr("sklearn_consensus._probability.answers.BLOCK_SIZE", 2000)
    assert_allclose(fit(outputs, y)[1], expected, atol=1e-7)


@settings(max_examples=60)
@given(small_tables())
def test_any_small_table_gives_distributions(case):
    codes, n_classes, y = case
    result, probas = fit(codes, y, n_classes=n_classes)
    assert_allclose(probas.sum(axis=1), 1)
    assert probas.flags.c_contiguous
    assert 0 <= result.dependence <= 1


def test_labels_show_a_mistake_that_all_members_share():
    codes, seen = crowd(skilled([0.8] * 5, 3), 3000)
    rng = np.random.default_rng(1)
    y = np.where(rng.random(3000) < 0.6, seen, rng.integers(3, size=3000))
    blind, taught = fit(codes), fit(codes, reveal(y, slice(100)))
    assert blind[0].dependence == 0
    posterior = blind[0].formula._replace(vote_weight=0.0).probas(sparse(codes))
    assert overconfidence(posterior, y) > 0.2
    assert abs(overconfidence(taught[1][100:], y[100:])) < 0.08


def test_ten_labels_overturn_a_majority_that_is_wrong():
    right, wrong = [[0.85, 0.15], [0.15, 0.85]], [[0.2, 0.8], [0.8, 0.2]]
    codes, y = crowd(np.array([right] * 2 + [wrong] * 4), 3000)
    assert accuracy(fit(codes, n_classes=2)[1], y) < 0.1
    assert accuracy(fit(codes, reveal(y, slice(10)), n_classes=2)[1], y) > 0.9


@both_forms
@pytest.mark.parametrize("count", [20, 50, 200])
def test_labels_of_the_least_sure_samples_do_not_harm_the_others(outputs, count):
    blind = fit(outputs)[1]
    chosen, others = np.split(blind.max(axis=1).argsort(), [count])
    taught, y = fit(outputs, reveal(TRUTH, chosen))[1][others], TRUTH[others]
    assert accuracy(taught, y) > accuracy(blind[others], y) - 0.005
    assert log_loss(taught, y) < log_loss(blind[others], y) + 0.01


def test_samples_chosen_by_confidence_count_as_their_share_of_the_table():
    result, probas = fit(PROBAS)
    ranks = probas.max(axis=1).argsort().argsort()

    def worth(known):
        return worth_of_labels(sparse(PROBAS), result.formula, known, np.ones(3000))

    assert worth(np.arange(3000) < 300) == worth(ranks >= 0) == 1
    assert_allclose([worth(ranks < 300), worth(ranks >= 2400)], [0.1, 0.2], atol=1e-3)


def test_the_regression_has_the_right_derivatives():
    rng = np.random.default_rng(0)
    codes = np.where(rng.random((8, 12)) < 0.3, -1, CODES[:, :12])
    formula, weights = fit(CODES)[0].formula, rng.random(12)
    problem = _Regression(formula, sparse(codes), TRUTH[:12], weights)
    point, step = rng.normal(size=(2, problem.ends[-1]))
    gradient = approx_fprime(point, lambda at: problem.loss(at)[0])
    assert_allclose(problem.loss(point)[1], gradient, atol=1e-5)
    ahead, behind = (problem.loss(point + size * step)[1] for size in (1e-5, -1e-5))
    assert_allclose(problem.curvature(point, step), (ahead - behind) / 2e-5, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("n_known", [0, 100])
def test_memory_follows_the_answers(n_known):
    (samples, members, labels), y = long_crowd(20_000, 5000)
    cells = np.ones(len(samples)), (samples, 3 * members + labels)
    answers, y = csr_array(cells, (20_000, 15_000)), reveal(y, slice(n_known))
    peak = peak_bytes(fit_dawid_skene, answers, 3, y, np.ones(20_000), 5, 0)
    # A byte for each cell would be 1,000 an answer, and one for each pair 250.
    assert peak < 120 * answers.nnz


def test_inputs_are_not_written_to():
    answers, y, weights = sparse(PROBAS), reveal(TRUTH, slice(30)), np.ones(3000)
    fit_dawid_skene(answers, 3, y, weights, 5, 0)
    assert_array_equal(answers.toarray(), sparse(PROBAS).toarray())
    assert_array_equal(y, reveal(TRUTH, slice(30)))
    assert_array_equal(weights, 1)
