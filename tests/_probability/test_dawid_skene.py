"""Plain EM. test_dawid_skene_fit.py has the steps around it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_consensus import DawidSkeneCombiner
from sklearn_consensus._probability.answers import as_votes, from_labels, from_probas
from sklearn_consensus._probability.dawid_skene.em import (
    as_evidence,
    believe,
    fit_confusion,
)

from ..crowds import crowd, labelling_rules, skilled, vote_accuracy
from ..memory import peak_bytes
from ..strategies import probas_and_weights, random_probas


def fit(answers, n_classes, y=None, weights=None, max_iter=100, tol=1e-6):
    if isinstance(answers, np.ndarray):
        answers = from_labels(answers, n_classes)
    y = np.full(answers.shape[0], -1) if y is None else y
    weights = np.ones(len(y)) if weights is None else weights
    model = fit_confusion(answers, n_classes, y, weights, max_iter, tol)
    evidence = as_evidence(model.confusion) * model.draws.repeat(n_classes)[:, None]
    return model, believe(answers @ evidence, model.priors).T


def accuracy(probas, y):
    return np.mean(probas.argmax(axis=1) == y)


def literal_em(codes, n_classes, n_steps):
    """One answer at a time, for members that each give several labels."""
    classes = range(n_classes)
    said = [[(m, k) for m, k in enumerate(row) if k >= 0] for row in codes.T]
    vote = np.array([np.bincount(r[r >= 0], minlength=n_classes) for r in codes.T], float)
    vote /= vote.sum(axis=1, keepdims=True)

    def maximise(beliefs):
        counts, priors = np.zeros((len(codes), n_classes, n_classes)), np.ones(n_classes)
        for answers, belief, shares in zip(said, beliefs, vote, strict=True):
            belief = belief if len(answers) >= 3 else (belief + shares) / 2
            priors += belief
            for m, k in answers:
                counts[m, :, k] += belief
        overall = (sum(map(np.trace, counts)) + 1) / (counts.sum() + 2)
        for table, n_answers in zip(counts, (codes >= 0).sum(axis=1), strict=True):
            pull = 3 + 200 / n_answers
            right = (np.trace(table) + pull * overall) / (table.sum() + pull)
            for true, k in np.ndindex(table.shape):
                share = right if true == k else (1 - right) / (n_classes - 1)
                table[true, k] += pull * share + 0.2 / n_classes
        return counts / counts.sum(axis=2, keepdims=True), priors / priors.sum()

    def expect(confusion, priors):
        joint = [
            [priors[t] * np.prod([confusion[m, t, k] for m, k in row]) for t in classes]
            for row in said
        ]
        return joint / np.sum(joint, axis=1, keepdims=True)

    estimate = maximise(vote)
    for _ in range(n_steps):
        estimate = maximise(expect(*estimate))
    return *estimate, expect(*estimate)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("n_steps", [1, 7])
def test_equals_a_literal_em(n_classes, n_steps):
    codes, _ = crowd(skilled([0.8, 0.6, 0.5, 0.3, 0.1], n_classes), 80, answered=0.6)
    codes = codes[:, (codes >= 0).any(axis=0)]
    model, probas = fit(codes, n_classes, max_iter=n_steps, tol=0)
    confusion, priors, beliefs = literal_em(codes, n_classes, n_steps)
    assert_allclose(model.confusion, confusion)
    assert_allclose(model.priors, priors)
    assert_allclose(probas, beliefs)
    assert (model.n_iter, model.converged) == (n_steps, False)


def test_recovers_a_simulated_crowd():
    confusion = skilled([0.8, 0.7, 0.6, 0.4, 0.3, 0.1, 0.0, 0.0], 3)
    codes, y = crowd(confusion, 20_000, answered=0.8, priors=[0.6, 0.3, 0.1])
    model, probas = fit(codes, 3)
    assert model.converged
    assert_allclose(model.confusion, confusion, atol=0.04)
    assert_allclose(model.priors, [0.6, 0.3, 0.1], atol=0.015)
    assert accuracy(probas, y) > vote_accuracy(codes, y) + 0.05
    assert_allclose(probas.max(axis=1).mean(), accuracy(probas, y), atol=0.01)


@pytest.mark.parametrize("priors", [[0.5, 0.5], [0.85, 0.15], [0.5, 0.3, 0.2]])
def test_labelling_rules_do_not_collapse(priors):
    codes, y = labelling_rules(12, 3000, priors)
    assert accuracy(fit(codes, len(priors))[1], y) > vote_accuracy(codes, y) - 0.02


def test_a_member_with_one_answer_for_everything_is_ignored():
    codes, _ = crowd(skilled([0.7, 0.6, 0.5], 2), 3000)
    model, probas = fit(np.vstack([codes, np.zeros_like(codes[:1])]), 2)
    assert_allclose(model.confusion[-1], [[1, 0], [1, 0]], atol=0.01)
    assert_allclose(probas, fit(codes, 2)[1], atol=0.01)


def test_a_few_labels_overturn_a_majority_that_is_wrong():
    right, wrong = [[0.85, 0.15], [0.15, 0.85]], [[0.2, 0.8], [0.8, 0.2]]
    codes, y = crowd(np.array([right] * 2 + [wrong] * 4), 3000)
    assert accuracy(fit(codes, 2)[1], y) < 0.1
    few = np.where(np.arange(3000) < 10, y, -1)
    assert accuracy(fit(codes, 2, few)[1], y) > 0.9


def test_with_all_labels_the_matrices_are_counted():
    codes, y = crowd(skilled([0.5, 0.0], 3), 5000)
    model, _ = fit(codes, 3, y)
    for answers, confusion in zip(codes, model.confusion, strict=True):
        counts = np.bincount(3 * y + answers).reshape(3, 3)
        assert_allclose(confusion, counts / counts.sum(axis=1)[:, None], atol=0.002)
    assert (model.n_iter, model.converged) == (1, True)


@pytest.mark.parametrize("sharpness", [0.3, 3])
def test_probabilities_tell_more_than_votes_however_cautious(sharpness):
    rng = np.random.default_rng(0)
    y = rng.choice(4, 3000, p=[0.5, 0.2, 0.2, 0.1])
    probas = np.exp(sharpness * (np.eye(4)[y] + rng.normal(size=(5, 3000, 4))))
    probas /= probas.sum(axis=2, keepdims=True)
    soft, hard = fit(from_probas(probas), 4)[1], fit(probas.argmax(axis=2), 4)[1]
    assert accuracy(soft, y) > accuracy(hard, y) + 0.02


@st.composite
def small_tables(draw):
    """Any handful of answers: one member, one class, silent members, unused classes."""
    n_classes, shape = draw(st.integers(1, 4)), draw(st.tuples(*[st.integers(1, 6)] * 2))
    labels = st.integers(-1, n_classes - 1)
    y = draw(arrays(np.intp, shape[1], elements=st.just(-1) | labels))
    return draw(arrays(np.int8, shape, elements=labels)), n_classes, y


@given(small_tables())
def test_any_small_table_gives_distributions(case):
    codes, n_classes, y = case
    model, probas = fit(codes, n_classes, y)
    assert (model.confusion > 0).all()
    assert_allclose(model.confusion.sum(axis=2), 1)
    assert_allclose(probas.sum(axis=1), 1)
    for row in probas[(codes < 0).all(axis=0)]:
        assert_allclose(row, model.priors)


@settings(max_examples=40)
@given(small_tables(), st.data())
def test_integer_weights_repeat_rows(case, data):
    codes, n_classes, y = case
    times = data.draw(arrays(int, len(y), elements=st.integers(0, 9)).filter(np.any))
    weighted, _ = fit(codes, n_classes, y, times.astype(float), max_iter=10)
    repeated, _ = fit(codes.repeat(times, 1), n_classes, y.repeat(times), max_iter=10)
    assert_allclose(weighted.confusion, repeated.confusion)
    assert_allclose(weighted.priors, repeated.priors)


@settings(max_examples=40)
@given(probas_and_weights(), st.randoms(use_true_random=False))
def test_member_order_changes_nothing(case, random):
    probas, absent = case[0].copy(), case[1] == 0
    probas[absent, 0] = np.nan
    order, n_classes = random.sample(range(len(probas)), len(probas)), probas.shape[2]
    model, fused = fit(from_probas(probas), n_classes)
    shuffled, same = fit(from_probas(probas[order]), n_classes)
    assert_allclose(shuffled.confusion, model.confusion[order])
    assert_allclose(same, fused)


@pytest.mark.parametrize("codes", [[0], [0, 1, 2], [0] * 500 + [2], [1, 1, -1, 1]])
def test_a_lone_member_is_believed(codes):
    codes = np.array(codes)
    winner = fit(codes[None], 3)[1].argmax(axis=1)
    assert_array_equal(winner[codes >= 0], codes[codes >= 0])


def test_a_class_that_nobody_gives_is_never_predicted():
    codes, _ = crowd(skilled([0.6] * 3, 2), 2000)
    # Copies make the same mistakes, which a spare class could explain.
    assert fit(codes.repeat(3, axis=0), 3)[1].argmax(axis=1).max() == 1


def test_silent_members_and_samples_change_nothing():
    codes, _ = crowd(skilled([0.7, 0.5, 0.3], 3), 200)
    padded = np.pad(codes, [(0, 1), (0, 50)], constant_values=-1)
    assert_allclose(fit(padded, 3)[1][:200], fit(codes, 3)[1])


def test_tables_too_large_for_memory_are_refused():
    with pytest.raises(ValueError, match=r"10 members and 30,000 classes.*Merge rare"):
        fit(np.zeros((10, 2), int), 30_000)


def test_small_blocks_of_soft_answers_give_the_same_model(monkeypatch):
    probas, weights = random_probas(4, 100, 3), np.arange(1.0, 101)
    probas[1, ::3] = probas[:, 40:60] = np.nan
    expected, _ = fit(from_probas(probas), 3, weights=weights)
    monkeypatch.setattr("sklearn_consensus._probability.answers.BLOCK_SIZE", 50)
    model, _ = fit(from_probas(probas), 3, weights=weights)
    for value, wanted in zip(model, expected, strict=True):
        assert_allclose(value, wanted, rtol=1e-12)


def test_soft_answers_need_a_few_times_their_size():
    X = random_probas(10_000, 20, 20)
    assert peak_bytes(DawidSkeneCombiner(max_iter=2).fit, X) < 4 * X.nbytes


def test_a_label_is_a_one_hot_row():
    codes, _ = crowd(skilled([0.5] * 4, 3), 30, answered=0.4)
    probas = np.where(codes[..., None] < 0, np.nan, np.eye(3)[codes])
    expected = np.nan_to_num(np.hstack(probas))
    assert_array_equal(from_labels(codes, 3).toarray(), expected)
    assert_array_equal(from_probas(probas).toarray(), expected)


@given(probas_and_weights())
def test_a_vote_is_shared_among_the_most_probable_classes(case):
    probas = case[0].copy()
    best = probas == probas.max(axis=2, keepdims=True)
    expected = best / best.sum(axis=2, keepdims=True)
    probas[case[1] != 1, -1], expected[case[1] != 1, -1] = np.nan, 0
    votes = as_votes(from_probas(probas), probas.shape[2])
    assert_array_equal(votes.toarray(), np.hstack(expected))
