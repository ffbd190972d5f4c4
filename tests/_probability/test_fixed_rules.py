import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata
from sklearn.datasets import load_digits
from sklearn.ensemble import VotingClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from sklearn_consensus import FixedRuleCombiner, FusionRuleClassifier, fuse

from ..strategies import random_probas

LITERAL = {
    "sum": lambda p, w: (w * p).sum(axis=0),
    "product": lambda p, w: (p ** (w / w.mean())).prod(axis=0),
    "majority": lambda p, w: (w * (p == p.max(axis=2, keepdims=True))).sum(axis=0),
    "vote": lambda p, w: (w * np.eye(p.shape[2])[p.argmax(axis=2)]).sum(axis=0),
    "borda": lambda p, w: (w * (p.shape[2] + 1 - rankdata(-p, axis=2))).sum(axis=0),
    "log_pool": lambda p, w: ((p + 0.01) ** w).prod(axis=0),
    "min": lambda p, w: p.min(axis=0),
    "max": lambda p, w: p.max(axis=0),
    "median": lambda p, w: np.median(p, axis=0),
}


@pytest.mark.parametrize("rule", LITERAL)
def test_rule_is_its_formula(rule):
    counts = np.random.default_rng(0).integers(1, 5, (4, 60, 5))
    probas = counts / counts.sum(axis=2, keepdims=True)
    unweighted = rule in ("min", "max", "median")
    weights = np.array([2.0, 2, 2, 2] if unweighted else [0.5, 1, 3, 2])
    scores = LITERAL[rule](probas, weights[:, None, None])
    expected = scores / scores.sum(axis=1, keepdims=True)
    assert_allclose(fuse(probas, rule=rule, weights=weights).probas, expected)


@pytest.mark.parametrize("weights", [None, [1, 2, 3, 2]])
def test_vote_is_hard_voting(weights):
    X, y = load_digits(return_X_y=True)
    # An even number of neighbours ties classes within members as well as between them.
    members = [(str(k), KNeighborsClassifier(k)) for k in (2, 4, 8, 16)]
    hard = VotingClassifier(members, weights=weights).fit(X[:40], y[:40])
    probas = [member.predict_proba(X[:400]) for member in hard.estimators_]
    winner = fuse(probas, rule="vote", weights=weights).winner
    assert_array_equal(winner, hard.predict(X[:400]))
    assert (winner != fuse(probas, rule="majority", weights=weights).winner).any()


def test_log_pool_exponents_default_to_one_over_m():
    probas = random_probas(4, 10, 3)
    explicit = fuse(probas, rule="log_pool", weights=[0.25] * 4)
    assert_array_equal(fuse(probas, rule="log_pool").probas, explicit.probas)


def test_product_takes_the_limit_when_every_class_has_a_zero():
    probas = [[[0, 0.2, 0.8]], [[0.5, 0, 0.5]], [[0.6, 0.4, 0]], [[0.9, 0.1, 0]]]
    assert_allclose(
        fuse(probas, rule="product").probas, np.array([[0.27, 0.008, 0]]) / 0.278
    )
    # 0.1 + 0.2 weighs as much as 0.3.
    votes = [[[1, 0]], [[1, 0]], [[0, 1]]]
    assert_allclose(fuse(votes, rule="product", weights=[0.1, 0.2, 0.3]).probas, 0.5)


def test_product_does_not_underflow():
    probas = np.tile([[[0.4, 0.6]], [[0.6, 0.4]]], (1000, 1, 1))[:-1]
    assert_allclose(fuse(probas, rule="product").probas, [[0.4, 0.6]])


@pytest.mark.parametrize("rule", ["min", "median"])
def test_the_sum_rule_decides_where_every_score_is_zero(rule):
    probas = np.eye(5)[[1, 2, 3, 3, 4], None]
    result = fuse(probas, rule=rule)
    assert_allclose(result.probas, [[0, 0.2, 0.2, 0.4, 0.2]])
    assert result.winner.tolist() == [3]
    with_gap = np.vstack([probas, np.full((1, 1, 5), np.nan)]).swapaxes(0, 1)
    combiner = FixedRuleCombiner(rule=rule).fit(with_gap)
    assert_allclose(combiner.predict_proba(with_gap), result.probas)


@pytest.mark.parametrize("rule", LITERAL)
def test_no_rule_picks_a_class_that_every_member_rules_out(rule):
    X, y = load_digits(return_X_y=True)
    trees = [DecisionTreeClassifier(max_features=2, random_state=i) for i in range(5)]
    clf = FusionRuleClassifier(trees, rule=rule).fit(X[:300], y[:300])
    backing = clf.member_probas(X).sum(axis=0)
    assert backing[np.arange(len(X)), clf.predict(X)].min() > 0


@pytest.mark.parametrize("rule", ["min", "max", "median"])
def test_order_statistics_refuse_unequal_weights(rule):
    with pytest.raises(ValueError, match=f"{rule}.*unequal weights"):
        fuse(random_probas(3, 2, 2), rule=rule, weights=[1, 2, 0])


def test_near_ties_come_back_equal_and_the_lowest_column_wins():
    result = fuse(
        [[[0.1, 0.45 - 2e-13, 0.45 + 2e-13], [0.1, 0.45 - 2e-12, 0.45 + 2e-12]]]
    )
    assert result.winner.tolist() == [1, 2]
    assert result.probas[0, 1] == result.probas[0, 2]
