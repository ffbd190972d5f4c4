"""No combiner depends on the order of members or rows, or on the classes' names."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import get_scorer

from sklearn_consensus import (
    CalibratedPoolCombiner,
    FixedRuleCombiner,
    GreedyCombiner,
)

from ..combiners import ANIMALS, COMBINERS, make_outputs, scores
from ..crowds import crowd, skilled

# With few members in use, some new samples have no answer.
pytestmark = pytest.mark.filterwarnings("ignore:.* samples have no answer")

LEARNERS = [
    FixedRuleCombiner(weights="likelihood"),
    GreedyCombiner(scoring="accuracy", n_steps=6),
    GreedyCombiner(scoring="f1_macro", n_steps=6),
    GreedyCombiner(scoring="matthews_corrcoef", n_steps=3),
    GreedyCombiner(scoring="top_k_accuracy", n_steps=3),
    CalibratedPoolCombiner(class_weight="balanced"),
]


def one_hot(codes, n_classes=3):
    """Turn labels of shape (n_samples, n_members), -1 for none, into probabilities."""
    return np.vstack([np.eye(n_classes), np.full(n_classes, np.nan)])[codes]


def with_gaps(X, rate, seed):
    absent = np.random.default_rng(seed).random(X.shape[:2]) < rate
    return np.where(absent[:, :, None], np.nan, X)


def probabilities(seed):
    X, y = make_outputs(90, 3, (1.5, 1.2, 1, 0.5, 0), seed)
    return with_gaps(X, 0.3, seed), y


def tied_probabilities(seed):
    """Shares of four votes, as from nearest neighbours."""
    X, y = make_outputs(90, 3, (1.5, 1.2, 1, 0.5), seed)
    return with_gaps(np.random.default_rng(seed).multinomial(4, X) / 4, 0.2, seed), y


def labels(seed):
    codes, y = crowd(skilled([0.6, 0.5, 0.5, 0.4, 0.2], 3, seed), 90, 0.7, seed=seed)
    return one_hot(codes.T), y


def copied_members(seed):
    X, y = labels(seed)
    return X[:, [0, 0, 1, 1, 1, 2]], y


def mirrored_members(seed):
    """Swapping the first two members, and the last two, only reorders the rows."""
    X, y = labels(seed)
    return np.vstack([X[:, :4], X[:, [1, 0, 3, 2]]]), np.tile(y, 2)


def mirrored_classes(seed):
    """Swapping the first two classes, and the first two members, only reorders rows."""
    X, y = labels(seed)
    swap = np.array([1, 0, 2])
    return np.vstack([X, X[:, [1, 0, 2, 3, 4]][:, :, swap]]), np.append(y, swap[y])


def sparse_crowd(seed):
    """A few busy workers, and many with one or two answers, which often coincide."""
    rng = np.random.default_rng(seed)
    answered = np.append(np.full(4, 0.4), np.full(50, 0.01))[:, None]
    confusion = skilled(rng.uniform(0.3, 0.9, len(answered)), 3, seed)
    codes, y = crowd(confusion, 120, answered, seed=seed)
    return one_hot(codes.T), y


TABLES = [
    probabilities,
    tied_probabilities,
    labels,
    copied_members,
    mirrored_members,
    mirrored_classes,
    sparse_crowd,
]
CASES = [
    pytest.param(combiner, table, id=f"{combiner!r}-{table.__name__}")
    for combiner in COMBINERS + LEARNERS
    for table in TABLES
    if not (isinstance(combiner, GreedyCombiner) and table is sparse_crowd)
]
every_case = pytest.mark.parametrize(("combiner", "table"), CASES)


def fit(combiner, X, y, sample_weight=None, names=ANIMALS):
    """Fit with ``names`` for the classes. A table of labels is passed as text."""
    combiner = clone(combiner).set_params(classes=sorted(names))
    if np.isin(X[~np.isnan(X)], [0, 1]).all():
        X = np.where(np.isnan(X[:, :, 0]), None, names[X.argmax(axis=2)])
    else:
        X = X[:, :, np.argsort(names)]
    return combiner.fit(X, names[y], sample_weight)


@cache
def baseline(combiner, table):
    """Return the table, new outputs on which all its members differ, and their scores."""
    X, y = table(0)
    new = with_gaps(make_outputs(40, 3, np.ones(X.shape[1]), 1)[0], 0.3, 1)
    new = new[~np.isnan(new).all(axis=(1, 2))]
    return X, y, new, scores(fit(combiner, X, y), new)


@every_case
def test_order_of_members(combiner, table):
    X, y, new, expected = baseline(combiner, table)
    order = np.arange(X.shape[1])[::-1]
    fitted = fit(combiner, X[:, order], y)
    assert_allclose(scores(fitted, new[:, order]), expected, atol=1e-6)


@every_case
def test_order_of_rows(combiner, table):
    X, y, new, expected = baseline(combiner, table)
    order = np.random.default_rng(0).permutation(len(y))
    assert_allclose(scores(fit(combiner, X[order], y[order]), new), expected, atol=1e-6)


@every_case
def test_names_of_classes(combiner, table):
    X, y, new, expected = baseline(combiner, table)
    names = ANIMALS[[2, 0, 1]]
    fitted = fit(combiner, X, y, names=names)
    found = scores(fitted, new[:, :, np.argsort(names)])[:, [2, 0, 1]]
    assert_allclose(found, expected, atol=1e-6)


@every_case
def test_weights_are_repeated_rows(combiner, table):
    X, y, new, _ = baseline(combiner, table)
    counts = np.random.default_rng(0).integers(4, size=len(y))
    weighted = fit(combiner, X, y, counts)
    repeated = fit(combiner, X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(scores(weighted, new), scores(repeated, new), atol=1e-6)


@pytest.mark.parametrize("scoring", ["roc_auc", get_scorer("roc_auc"), "accuracy"])
@pytest.mark.parametrize("seed", range(3))
def test_greedy_selection_with_two_classes_swapped(scoring, seed):
    X, y = make_outputs(60, 2, (1, 1, 1, 0.8, 0.8), seed)
    X = with_gaps(np.random.default_rng(seed).multinomial(10, X) / 10, 0.2, seed)
    combiner = GreedyCombiner(scoring=scoring, n_steps=6)
    swapped = clone(combiner).fit(X[:, :, ::-1], 1 - y)
    assert_array_equal(swapped.weights_, combiner.fit(X, y).weights_)


def test_log_pool_exponents_where_some_members_together_never_err():
    combiner = FixedRuleCombiner(rule="log_pool", weights="likelihood")
    for seed in range(10):
        codes, y = crowd(skilled([0.6] * 4, 3, seed), 12, seed=seed)
        forward = fit(combiner, one_hot(codes.T), y).weights_
        backward = fit(combiner, one_hot(codes.T)[::-1, ::-1], y[::-1]).weights_
        assert_allclose(backward[::-1], forward, atol=1e-4)


def test_spectral_weights_of_two_equal_camps_are_equal():
    y = np.arange(20) % 2
    table = np.column_stack([y, y, 1 - y, 1 - y])
    assert_allclose(FixedRuleCombiner(weights="spectral").fit(table).weights_, 0.25)


def test_spectral_weight_is_earned_only_where_a_member_is_decided():
    y = np.arange(40) % 2
    X = np.eye(2)[np.column_stack([y] * 4)]
    X[20:, 3] = 0.5
    weights = FixedRuleCombiner(weights="spectral").fit(X).weights_
    assert_allclose(weights, np.array([2, 2, 2, 1]) / 7, atol=1e-6)


@pytest.mark.parametrize("scoring", ["neg_log_loss", "accuracy"])
def test_greedy_choice_between_equal_scores_ignores_the_order_of_rows(scoring):
    y = np.repeat([0, 1], [12, 8])
    table = np.column_stack([y, y])
    table[0, 0], table[-1, 1] = 1, 0
    combiner = GreedyCombiner(scoring=scoring, n_steps=1)
    orders = (np.random.default_rng(seed).permutation(20) for seed in range(10))
    weights = {tuple(combiner.fit(table[rows], y[rows]).weights_) for rows in orders}
    assert len(weights) == 1
