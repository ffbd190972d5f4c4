"""Samples that are too hard, or too large."""

import signal
import threading
from concurrent.futures import CancelledError

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.optimize import linear_sum_assignment
from sklearn.exceptions import ConvergenceWarning

from sklearn_consensus import RankConsensusClassifier, rank_consensus, rank_distance
from sklearn_consensus._core import blocks, threads
from sklearn_consensus._members.calling import fitted as fitted_members
from sklearn_consensus._rank.kemeny import programme, solve

from ..members import Saved, row_numbers
from ..oracles import disagreement_costs, paley
from ..strategies import random_ranks


def hard_and_easy():
    ranks = random_ranks(5, 4, 60)
    ranks[:, ::2] = np.arange(1, 61)
    return ranks


@pytest.mark.parametrize("solver", ["auto", "milp"])
def test_unproved_samples_are_marked_and_counted_in_one_warning(solver, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 1)
    ranks = hard_and_easy()
    with pytest.warns(ConvergenceWarning) as caught:
        result = rank_consensus(ranks, max_effort=1e-4, solver=solver)
    assert result.optimal.tolist() == [solver == "auto", False] * 2
    assert len(caught) == 1 and caught[0].filename == __file__
    assert str(caught[0].message).startswith(f"{sum(~result.optimal)} of 4 samples")
    assert_array_equal(result.cost, rank_distance(result.ranks, ranks).sum(axis=0))
    assert (result.cost <= 1.03 * rank_consensus(ranks).cost).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_members", [4, 5])
def test_whatever_is_marked_optimal_is_the_canonical_ranking(n_members):
    ranks = random_ranks(n_members, 60, 24)
    exact, shares = rank_consensus(ranks), []
    for effort in np.logspace(-7, -2, 11):
        for top_k in (None, 3):
            result = rank_consensus(ranks, max_effort=effort, top_k=top_k, solver="auto")
            proved = result.optimal
            assert_array_equal(result.order[proved], exact.order[proved, :top_k])
        shares.append(proved.mean())
    assert any(0 < share < 1 for share in shares)


@pytest.mark.parametrize(
    "method",
    ["predict", "predict_ranks", "predict_confidence", "decision_function", "consensus"],
)
def test_estimator_warns_once_for_all_blocks(method, monkeypatch):
    monkeypatch.setattr(fitted_members, "_MAX_BLOCK_ROWS", 1)
    members = [Saved(-r, method="decision_function") for r in random_ranks(5, 6, 40)]
    clf = RankConsensusClassifier(members, prefit=True, max_effort=1e-6).fit()
    with pytest.warns(ConvergenceWarning, match="of 6 samples") as caught:
        getattr(clf, method)(row_numbers(6))
    assert len(caught) == 1
    assert clf.set_params(max_effort="auto").consensus(row_numbers(6)).optimal.all()


@pytest.mark.parametrize(("n", "reversed_arcs"), [(7, 7), (11, 20), (19, 64)])
def test_paley_tournaments(n, reversed_arcs):
    """Their least feedback arc sets are known."""
    (order,) = rank_consensus(paley(n)).order
    squares = [k * k % n for k in range(1, n)]
    beats = np.isin((order - order[:, None]) % n, squares)
    assert np.tril(beats).sum() == reversed_arcs


def test_without_a_bound_milp_finishes_what_the_search_leaves(monkeypatch):
    ranks, calls = random_ranks(5, 1, 24), []
    expected = rank_consensus(ranks).order
    make, milp = solve.make_budget, programme.milp
    monkeypatch.setattr(
        solve, "make_budget", lambda *a: make(*a)._replace(operations=100)
    )
    monkeypatch.setattr(
        programme, "milp", lambda *a, **k: calls.append(1) or milp(*a, **k)
    )
    assert_array_equal(rank_consensus(ranks, max_effort=None).order, expected)
    assert calls


def test_a_milp_that_stops_early_proves_nothing():
    with pytest.warns(ConvergenceWarning):
        assert not rank_consensus(paley(11), solver="milp", max_effort=0.005).optimal[0]


def test_a_thousand_classes():
    ranks = random_ranks(5, 1, 1000)
    with pytest.warns(ConvergenceWarning):
        result = rank_consensus(ranks)
    borda = ranks.argsort().argsort().sum(axis=0) + 1
    assert result.cost < rank_distance(borda.argsort().argsort() + 1, ranks).sum()
    placed = rank_consensus(ranks, distance="disagreement")
    costs = disagreement_costs(ranks[:, 0], [1] * 5)
    assert sorted(placed.order[0]) == list(range(1000))
    own = costs[np.arange(1000), placed.order[0]].sum()
    assert placed.cost[0] == own == costs[linear_sum_assignment(costs)].sum()
    with pytest.raises(ValueError, match="the limit is 500 classes"):
        rank_consensus(ranks, max_effort=None)


@pytest.mark.parametrize("distance", ["condorcet", "disagreement"])
def test_tables_that_cannot_fit_are_refused(distance):
    ranks = np.tile(np.arange(1, 200_001), (3, 1, 1))
    with pytest.raises(ValueError, match="the limit is 5,000 classes"):
        rank_consensus(ranks, distance=distance)
    assert rank_consensus(ranks, distance=distance, top_k=1).winner == [0]
    with pytest.raises(ValueError, match="the limit is 5,000 classes"):
        rank_consensus(np.ones_like(ranks), distance="disagreement", top_k=1)


@pytest.fixture
def terminal():
    """A background job starts with Ctrl-C ignored. Handle it as a terminal's would."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_is_heard_inside_one_search(monkeypatch, terminal):
    calls, run = [], solve.search.run_search

    def interrupted(state, budget):
        assert not calls, "the search went on after Ctrl-C"
        calls.append(budget)
        signal.raise_signal(signal.SIGINT)
        return run(state, budget)

    rank_consensus(paley(7))  # Compile with the real function in place.
    monkeypatch.setattr(solve.search, "run_search", interrupted)
    with pytest.raises(KeyboardInterrupt):
        rank_consensus(paley(31), max_effort=1000)
    assert len(calls) == 1 and calls[0] <= solve.SLICE


def test_worker_threads_stop_when_the_caller_has_gone():
    started, stopped = threading.Event(), threading.Event()

    def work(rows):
        if rows.start == 0:
            started.wait(60)
            raise RuntimeError("gone")
        started.set()
        with pytest.raises(CancelledError):
            for _ in range(6000):
                threads.stop_if_abandoned()
                stopped.wait(0.01)
        stopped.set()

    with pytest.raises(RuntimeError, match="gone"):
        blocks.map_blocks(work, 2, blocks.BLOCK_SIZE, n_jobs=2)
    assert stopped.wait(60)
