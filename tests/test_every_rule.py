"""What holds for every rule."""

import dataclasses
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_consensus import fuse, rank_consensus, scores_to_ranks, yayambo
from sklearn_consensus._core import blocks
from sklearn_consensus._probability.rules import RULES

from .strategies import probas_and_weights, random_probas


def ranked(probas, **options):
    return rank_consensus(scores_to_ranks(probas), **options)


CALLS = {
    **{rule: partial(fuse, rule=rule) for rule in RULES},
    "yayambo": yayambo,
    "tempered": partial(yayambo, output="tempered"),
    "condorcet": ranked,
    "disagreement": partial(ranked, distance="disagreement"),
}
every_rule = pytest.mark.parametrize("rule", CALLS)
briefly = settings(max_examples=25)


def call(rule, probas, weights):
    if rule in RULES and not RULES[rule].takes_weights:
        weights = (weights > 0) * weights.max()
    return CALLS[rule](probas, weights=weights)


def decisions(result):
    return getattr(result, "order", result.winner)


def assert_same(result, expected, rows=slice(None)):
    for name, value in dataclasses.asdict(result).items():
        assert_array_equal(value, getattr(expected, name)[rows], err_msg=name)


@every_rule
@briefly
@given(probas_and_weights())
def test_a_row_does_not_depend_on_the_others(rule, case):
    probas, weights = case
    whole = call(rule, probas, weights)
    assert_same(call(rule, probas[:, ::-1], weights), whole, slice(None, None, -1))
    assert_same(call(rule, probas[:, -1:], weights), whole, slice(-1, None))


@every_rule
def test_threads_and_block_size_change_nothing(rule, monkeypatch):
    probas = random_probas(4, 300, 7).round(1) + 1e-3
    probas /= probas.sum(axis=2, keepdims=True)
    whole = CALLS[rule](probas)
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 333)
    assert_same(CALLS[rule](probas), whole)
    if rule not in RULES:
        assert_same(CALLS[rule](probas, n_jobs=2), whole)


@every_rule
@briefly
@given(probas_and_weights(), st.randoms(use_true_random=False))
def test_member_order_changes_no_label(rule, case, random):
    probas, weights = case
    order = random.sample(range(len(weights)), len(weights))
    shuffled = call(rule, probas[order], weights[order] / 10)
    assert_array_equal(decisions(shuffled), decisions(call(rule, probas, weights / 10)))


@every_rule
@briefly
@given(probas_and_weights())
def test_weight_zero_leaves_a_member_out(rule, case):
    probas, weights = case
    kept = weights > 0
    assert_same(call(rule, probas, weights), call(rule, probas[kept], weights[kept]))


@pytest.mark.parametrize("rule", [rule for rule in CALLS if rule != "log_pool"])
@pytest.mark.parametrize("scale", [1e-300, 0.1, 1e300])
def test_only_the_ratios_of_weights_matter(rule, scale):
    probas, weights = random_probas(4, 50, 5), np.array([1, 2, 3, 6])
    scaled, plain = call(rule, probas, weights * scale), call(rule, probas, weights)
    assert_array_equal(decisions(scaled), decisions(plain))
    if hasattr(plain, "probas"):
        assert_allclose(scaled.probas, plain.probas, atol=1e-9)


@pytest.mark.parametrize("rule", [*RULES, "yayambo", "tempered"])
@briefly
@given(probas_and_weights())
def test_fused_rows_are_distributions_led_by_the_winner(rule, case):
    result = call(rule, *case)
    assert ((result.probas >= 0) & (result.probas <= 1)).all()
    assert_allclose(result.probas.sum(axis=1), 1, atol=1e-12)
    assert_array_equal(result.winner, result.probas.argmax(axis=1))
    gaps = result.probas.max(axis=1, keepdims=True) - result.probas
    assert not ((gaps > 0) & (gaps < 1e-13)).any()


@pytest.mark.parametrize("n_members", range(1, 30))
def test_a_unanimous_vote_never_rounds_above_one(n_members):
    assert yayambo(np.tile([1.0, 0.0], (n_members, 1, 1))).probas.max() <= 1


@every_rule
def test_arithmetic_is_float64_and_inputs_are_untouched(rule):
    single = (random_probas(3, 40, 4) * 1.01).astype(np.float32)
    double, weights = single.astype(np.float64), np.full(3, 2.0)
    result = call(rule, double, weights)
    assert_same(call(rule, single, weights), result)
    assert_array_equal(double, single)
    assert_array_equal(weights, 2)
    assert getattr(result, "probas", getattr(result, "cost", None)).dtype == np.float64


@every_rule
def test_zero_samples_give_empty_results(rule):
    for name, value in dataclasses.asdict(CALLS[rule](np.empty((3, 0, 4)))).items():
        assert value.shape == ((0, 4) if name in ("probas", "order", "ranks") else (0,))


@every_rule
def test_one_class(rule):
    assert CALLS[rule](np.ones((3, 2, 1))).winner.tolist() == [0, 0]
