"""With max_change=0 the labels are the ensemble's, whatever the members say."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_consensus import (
    CascadeClassifier,
    ConsensusClassifier,
    FixedRuleCombiner,
    GreedyCombiner,
    RankCombiner,
    stack_outputs,
)
from sklearn_consensus._combiners import rank
from sklearn_consensus._probability.rules import RULES

from ..combiners import COMBINERS, each, make_outputs
from ..members import Saved, row_numbers
from .cascades import Logged, calls_made, ensemble_of

RANKS = [RankCombiner(), RankCombiner(distance="disagreement")]
WEIGHTED = [
    *(FixedRuleCombiner(rule=rule) for rule in RULES if RULES[rule].takes_weights),
    *RANKS,
]
UNWEIGHTED = [FixedRuleCombiner(rule=r) for r in RULES if not RULES[r].takes_weights]
WITH_AN_EXIT = [
    *(FixedRuleCombiner(rule=r) for r in RULES if r not in ("product", "min", "max")),
    *RANKS,
    GreedyCombiner(),
]
seeds = st.integers(0, 2**32 - 1)
pytestmark = pytest.mark.filterwarnings("ignore:.*samples have no answer")


def coarse_outputs(seed, n_members, n_classes, absent, n_samples=300):
    """Ratios of small counts, so that ties and margins on the very bound are common."""
    rng = np.random.default_rng(seed)
    counts = rng.choice([0, 0, 0, 0, 1, 1, 2], (n_samples, n_members, n_classes))
    counts *= rng.random((n_samples, n_members, 1)) < rng.random((n_samples, 1, 1))
    favourite = np.eye(n_classes, dtype=int)[rng.integers(n_classes, size=n_samples)]
    counts += favourite[:, None] * rng.choice([0, 1, 2], (n_samples, n_members, 1))
    counts[counts.sum(axis=2) == 0] = 1
    outputs = counts / counts.sum(axis=2, keepdims=True)
    outputs[rng.random((n_samples, n_members)) < absent] = np.nan
    return outputs


def assert_same_labels(ensemble, X, costs):
    cascade = CascadeClassifier(ensemble, member_costs=costs).fit()
    labels, made = calls_made(cascade, X)
    assert_array_equal(labels, ensemble.predict(X))
    assert_array_equal(made, cascade.predict_calls(X))
    return made


@each([*COMBINERS, *UNWEIGHTED])
@settings(max_examples=8)
@given(seeds, st.integers(3, 6), st.integers(2, 5), st.sampled_from([0, 0.2, 0.6]))
def test_every_combiner_with_ties_and_absent_members(
    combiner, seed, n_members, n_classes, absent
):
    strengths = np.linspace(2, 1.5, n_members)
    training, y = make_outputs(60, n_classes, strengths, seed)
    outputs = np.vstack([training, coarse_outputs(seed, n_members, n_classes, absent)])
    ensemble, X = ensemble_of(outputs, combiner, y, allow_absent=True)
    assert_same_labels(ensemble, X, np.random.default_rng(seed).random(n_members))


@each(WEIGHTED)
@settings(max_examples=25)
@given(
    seeds,
    st.sampled_from([[1], [0, 1, 2, 3], [0.1, 0.2, 0.3], [1e-14, 1e-13, 1, 1 + 1e-13]])
    .flatmap(lambda pool: st.lists(st.sampled_from(pool), min_size=1, max_size=7))
    .filter(any),
    st.integers(2, 5),
    st.sampled_from([0, 0.3]),
)
def test_any_weights(combiner, seed, weights, n_classes, absent):
    outputs = coarse_outputs(seed, len(weights), n_classes, absent)
    weighted = clone(combiner).set_params(weights=weights)
    ensemble, X = ensemble_of(outputs, weighted, allow_absent=True)
    assert_same_labels(ensemble, X, np.random.default_rng(seed).random(len(weights)))


@each([FixedRuleCombiner(rule=r) for r in ("sum", "vote", "majority", "log_pool")])
def test_a_sample_stops_exactly_when_no_later_answers_could_change_it(combiner):
    answers = np.array(list(itertools.product(range(3), repeat=5)))
    weighted = clone(combiner).set_params(weights=[16, 13, 9, 6.5, 4.75])
    ensemble, X = ensemble_of(np.eye(3)[answers], weighted)
    labels, needed = ensemble.predict(X), np.zeros(len(X), int)
    for depth in range(5):
        futures = labels.reshape(3**depth, -1)
        needed += np.repeat(np.ptp(futures, axis=1) > 0, futures.shape[1])
    made = assert_same_labels(ensemble, X, np.ones(5))
    assert_array_equal(made.sum(axis=1), needed)


@pytest.mark.parametrize("absent", [0, 0.3])
def test_condorcet_stops_at_the_first_certain_lead_with_few_counts(absent, monkeypatch):
    n_members, counted, count = 64, [], rank.champions
    outputs = coarse_outputs(0, n_members, 4, absent)
    outputs[::2] = np.random.default_rng(0).dirichlet(np.ones(4), (150, n_members))
    weights = np.arange(n_members) % 3 + 1
    pairs = np.nan_to_num(np.sign(outputs[..., None] - outputs[..., None, :]))
    margins = (pairs * weights[:, None, None]).cumsum(axis=1)
    lead = (margins + 1000 * np.eye(4)).min(axis=3).max(axis=2)
    certain = lead > weights.sum() - weights.cumsum()
    certain[:, -1] = True

    def spy(scores, weights):
        counted.append(scores.shape[1])
        return count(scores, weights)

    ensemble, X = ensemble_of(outputs, RankCombiner(weights=weights), allow_absent=True)
    made = assert_same_labels(ensemble, X, weights * np.arange(1, n_members + 1))
    assert_array_equal(made.sum(axis=1), certain.argmax(axis=1) + 1)
    cascade = CascadeClassifier(ensemble, member_costs=weights).fit()
    monkeypatch.setattr(rank, "champions", spy)
    cascade.predict(X)
    assert len(X) <= sum(counted) <= len(X) * np.log2(n_members)


def test_a_lead_within_the_tie_tolerance_goes_on():
    second = 0.75 + np.array([0, 1e-13, 1e-6])
    outputs = np.array([[[1 - p, p], [1 - p, p], [1, 0]] for p in second])
    ensemble, X = ensemble_of(outputs, FixedRuleCombiner())
    assert ensemble.predict(X).tolist() == [0, 0, 1]
    assert assert_same_labels(ensemble, X, [1, 1, 2]).sum(axis=1).tolist() == [3, 3, 2]


@each(WITH_AN_EXIT)
def test_clear_samples_skip_the_dearest_member(combiner):
    outputs, y = make_outputs(400, strengths=[5] * 7)
    ensemble, X = ensemble_of(outputs, combiner, y[:200])
    made = assert_same_labels(ensemble, X, [1, 2, 900, 3, 4, 5, 6])
    assert made[:, 2].mean() < 0.3
    assert made.sum() < 0.9 * len(X) * np.count_nonzero(ensemble.weights_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("solver", ["auto", "milp"])
def test_condorcet_with_too_little_effort(solver):
    combiner = RankCombiner(solver=solver, max_effort=1e-9)
    ensemble, X = ensemble_of(coarse_outputs(0, 5, 7, 0, 100), combiner)
    assert_same_labels(ensemble, X, np.ones(5))


@each([RankCombiner(), FixedRuleCombiner(rule="borda"), FixedRuleCombiner(rule="vote")])
@pytest.mark.filterwarnings("ignore:Members know different classes")
def test_raw_scores_and_own_votes_count_as_in_the_ensemble(combiner):
    rng, classes = np.random.default_rng(0), np.array(["a", "b", "c"])
    scores = rng.integers(3, size=(5, 300, 3)) * 1000.0  # Softmax ties the lower two.
    members = [Saved(own, classes, "decision_function") for own in scores]
    for member, own in zip(members[:3], scores, strict=False):
        member.predict = lambda X, own=own: classes[own[X[:, 0]].argmin(axis=1)]
    members.append(Saved(classes[rng.integers(1, 3, size=300)], classes[1:], "predict"))
    ensemble = ConsensusClassifier(members, combiner, prefit=True).fit()
    cascade = CascadeClassifier(ensemble, member_costs=rng.random(6)).fit()
    X = row_numbers(300)
    assert_array_equal(cascade.predict(X), ensemble.predict(X))
    assert not cascade.predict_calls(X).all()


def test_a_frozen_combiner_finds_its_members_by_name():
    outputs, _ = make_outputs(300)
    saved = stack_outputs({f"m{m}": outputs[:, m] for m in (3, 0, 2, 1)})
    combiner = FixedRuleCombiner(weights=[5, 1, 0, 2]).fit(saved)
    ensemble, X = ensemble_of(outputs, FrozenEstimator(combiner))
    made = assert_same_labels(ensemble, X, np.ones(4)).mean(axis=0)
    assert made[3] == 1 > made[1] > made[0] > made[2] == 0


def test_a_users_combiner_gets_every_member():
    outputs, y = make_outputs()
    flat = FunctionTransformer(lambda X: X.reshape(len(X), -1))
    ensemble, X = ensemble_of(outputs, make_pipeline(flat, LogisticRegression()), y)
    assert assert_same_labels(ensemble, X, [4, 3, 2, 1]).all()


def test_samples_without_any_answer_give_one_warning():
    outputs, _ = make_outputs(strengths=[6] * 5)
    outputs[[3, 7]] = np.nan
    ensemble, X = ensemble_of(outputs, FixedRuleCombiner(), allow_absent=True)
    with pytest.warns(UserWarning, match="2 of 120 samples have no answer") as caught:
        CascadeClassifier(ensemble, member_costs=np.ones(5)).fit().predict(X)
    assert len(caught) == 1


def test_a_bad_output_is_reported_at_its_row_of_the_whole_call():
    outputs = np.eye(2)[[[0, 0, 0], [1, 1, 1], [0, 1, 1]]]
    outputs[2, 2] = [-1, 2]
    ensemble, X = ensemble_of(outputs, FixedRuleCombiner())
    with pytest.raises(ValueError, match="member 'm2', at row 2"):
        CascadeClassifier(ensemble, member_costs=[1, 2, 3]).fit().predict(X)


class Down(Logged):
    def look_up(self, X):
        raise ConnectionError("down")


@pytest.mark.parametrize("down", [[0], [0, 1, 2], [3, 4], [0, 1, 2, 3, 4]])
def test_members_that_raise(down):
    outputs, _ = make_outputs(strengths=[2] * 5)
    members = [(Down if m in down else Logged)(outputs[:, m]) for m in range(5)]
    ensemble = ConsensusClassifier(members, FixedRuleCombiner(), prefit=True)
    cascade = CascadeClassifier(ensemble, member_costs=range(5))
    X = row_numbers(len(outputs))
    with pytest.raises(ConnectionError):
        cascade.fit().predict(X)

    cascade.set_params(estimator__on_member_error="absent").fit()
    if len(down) == 5:
        for method in (cascade.predict, cascade.predict_calls):
            with pytest.raises(ConnectionError):
                method(X)
        return
    with pytest.warns(UserWarning, match="is absent for") as caught:
        labels = cascade.predict(X)
    assert len(caught) == len(down)
    assert_array_equal(labels, np.delete(outputs, down, 1).sum(axis=1).argmax(axis=1))
