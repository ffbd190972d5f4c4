import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_consensus import rank_consensus, rank_distance
from sklearn_consensus._rank import assignment
from sklearn_consensus._rank.kemeny import programme, search, solve

from ..oracles import (
    disagreement_place_by_place,
    enumerate_consensus,
    ranks_with_margins,
    subset_consensus,
)
from ..strategies import random_ranks, ranks_and_weights

TABLE_2 = np.array(
    [
        [[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]],
        [[4, 2, 1, 6, 5, 3, 8, 7, 10, 9]],
        [[3, 1, 2, 4, 7, 6, 5, 8, 10, 9]],
        [[10, 2, 1, 3, 5, 4, 6, 9, 8, 7]],
    ]
)
# Budgets under which one solver after another gets the questions of solver="auto".
BUDGETS = {
    "search": {"milp_size": 0},
    "duals": {"quick": 0, "milp_size": 0},
    "auto's milp": {"search_size": 0, "milp_size": 100},
}


@pytest.fixture(params=["disagreement", "milp", "lazy milp", *BUDGETS])
def path(request, monkeypatch):
    """Options for rank_consensus that take one path through the solvers."""
    if request.param == "disagreement":
        return {"distance": "disagreement"}
    if request.param == "lazy milp":
        monkeypatch.setattr(programme, "_MAX_EAGER", 0)
    if request.param not in BUDGETS:
        return {"distance": "condorcet", "solver": "milp"}
    make, changes = solve.make_budget, BUDGETS[request.param]
    monkeypatch.setattr(solve, "make_budget", lambda *a: make(*a)._replace(**changes))
    return {"distance": "condorcet"}


def test_table_2(path):
    result = rank_consensus(TABLE_2, **path)
    if path["distance"] == "condorcet":
        expected = [[3, 2, 1, 4, 6, 5, 7, 8, 10, 9]], [21]
    else:
        expected = [[3, 2, 1, 4, 5, 6, 7, 8, 10, 9]], [20]
    assert (result.ranks.tolist(), result.cost.tolist()) == expected
    assert result.winner == [2]


@given(ranks_and_weights(), st.data())
def test_equals_enumeration(path, case, data):
    ranks, weights = case
    _, n_samples, n_classes = ranks.shape
    keys = st.lists(
        st.sampled_from([0, 0.3, 0.1 + 0.2, 1]), min_size=n_classes, max_size=n_classes
    )
    tiebreak = data.draw(
        st.none() | st.lists(keys, min_size=n_samples, max_size=n_samples)
    )
    options = {"weights": weights, "tiebreak": tiebreak, **path}
    result = rank_consensus(ranks, **options)
    assert result.optimal.all()
    for i in range(n_samples):
        expected = enumerate_consensus(
            ranks[:, i], path["distance"], weights, tiebreak and tiebreak[i]
        )
        assert (result.order[i].tolist(), result.cost[i]) == expected
    assert_array_equal(result.ranks, result.order.argsort(axis=1) + 1)
    for k in {1, data.draw(st.integers(1, n_classes))}:
        top = rank_consensus(ranks, top_k=k, **options)
        assert_array_equal(top.order, result.order[:, :k])
        assert top.ranks is None and top.cost is None


@pytest.mark.slow
@pytest.mark.parametrize(("n_members", "levels"), [(3, 1000), (4, 1000), (2, 4), (6, 3)])
def test_equals_dynamic_programming_on_larger_samples(path, n_members, levels):
    ranks = random_ranks(n_members, 12, 11, levels)
    result = rank_consensus(ranks, **path)
    for i in range(12):
        expected = subset_consensus(ranks[:, i], path["distance"])
        assert (result.order[i].tolist(), result.cost[i]) == expected
    assert_array_equal(rank_consensus(ranks, top_k=1, **path).winner, result.winner)


@pytest.mark.parametrize("path", ["milp", *BUDGETS], indirect=True)
def test_ties_are_not_broken_component_by_component(path):
    margins = [
        [0, 0, 0, 2, 0],
        [0, 0, -1, -1, 2],
        [0, 1, 0, 0, -1],
        [-2, 1, 0, 0, 0],
        [0, -2, 1, 0, 0],
    ]
    result = rank_consensus(ranks_with_margins(margins), tiebreak=[5, 4, 3, 2, 1], **path)
    assert result.order.tolist() == [[0, 2, 3, 1, 4]]


def test_sparse_majorities_merge_canonically():
    """Many ties give several components, with heads that others block."""
    rng = np.random.default_rng(0)
    for _ in range(150):
        upper = np.triu(
            rng.choice([-2, -1, 0, 1, 2], (9, 9), p=[0.06, 0.16, 0.56, 0.16, 0.06]), 1
        )
        ranks = ranks_with_margins(upper - upper.T)
        assert (
            rank_consensus(ranks).order[0].tolist()
            == subset_consensus(ranks[:, 0], "condorcet")[0]
        )


@pytest.mark.parametrize(("n_members", "n_classes"), [(5, 26), (4, 30), (5, 36)])
def test_search_equals_milp_beyond_the_oracles(n_members, n_classes):
    ranks = random_ranks(n_members, 2, n_classes)
    assert_array_equal(
        rank_consensus(ranks).order, rank_consensus(ranks, solver="milp").order
    )


def test_components_of_more_than_one_word_of_bits():
    rng = np.random.default_rng(0)
    noisy = (np.arange(80) + rng.normal(0, 9, (5, 1, 80))).argsort().argsort() + 1
    assert_array_equal(
        rank_consensus(noisy).order, rank_consensus(noisy, solver="milp").order
    )


@pytest.mark.parametrize("n_classes", [62, 63, 64, 126, 127, 200])
@pytest.mark.parametrize(
    ("weights", "levels"), [([1, 1, 1], 10**6), ([1, 1, 1, 1], 12), ([3, 5, 7, 11], 40)]
)
def test_assignments_of_more_than_one_word_of_bits(n_classes, weights, levels):
    ranks = random_ranks(len(weights), 2, n_classes, levels)
    result = rank_consensus(ranks, distance="disagreement", weights=weights)
    for i in range(2):
        assert result.order[i].tolist() == disagreement_place_by_place(
            ranks[:, i], weights
        )


def record(monkeypatch, module, name):
    """Return a list that gains each call's arguments and result."""
    calls, real = [], getattr(module, name)

    def spy(*args):
        calls.append((args, real(*args)))
        return calls[-1][1]

    monkeypatch.setattr(module, name, spy)
    return calls


@pytest.mark.parametrize(
    ("path", "caller", "constant", "owner", "kernel"),
    [
        ("disagreement", assignment, "_SLICE", assignment, "_settle_places"),
        ("duals", solve, "SLICE", search, "run_search"),
    ],
    indirect=["path"],
)
def test_kernels_resume_where_they_paused(
    path, caller, constant, owner, kernel, monkeypatch
):
    ranks = random_ranks(5, 3, 12)
    rank_consensus(ranks, **path)  # Compile with the real function in place.
    calls = record(monkeypatch, owner, kernel)
    rank_consensus(ranks, **path)
    unpaused = len(calls)
    calls.clear()
    monkeypatch.setattr(caller, constant, 1)
    result = rank_consensus(ranks, **path)
    assert len(calls) > 2 * unpaused > 0
    for i in range(3):
        expected = subset_consensus(ranks[:, i], path["distance"])
        assert (result.order[i].tolist(), result.cost[i]) == expected


def test_the_quick_search_resumes_at_the_next_sample(monkeypatch):
    # Its slice is compiled in, so only enough real work makes it pause.
    ranks = random_ranks(5, 10, 36)
    calls = record(monkeypatch, search, "answer_quickly")

    def paused():
        return any(done < len(args[4]) for args, done in calls)

    expected = rank_consensus(ranks).order
    assert not paused()
    repeated = rank_consensus(np.tile(ranks, (1, 20, 1))).order
    assert paused()
    assert_array_equal(repeated, np.tile(expected, (20, 1)))


@pytest.mark.parametrize(
    ("module", "name", "options"),
    [
        (programme, "milp", {"solver": "milp", "top_k": 1}),
        (assignment, "linear_sum_assignment", {"distance": "disagreement"}),
    ],
)
def test_scipy_does_the_solving(module, name, options, monkeypatch):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *a, **k: calls.append(1) or real(*a, **k))
    rank_consensus(np.tile(TABLE_2, (1, 3, 1)), **options)
    assert len(calls) >= 3


@pytest.mark.parametrize("distance", ["condorcet", "disagreement"])
class TestWeights:
    @pytest.mark.parametrize("scale", [1, 0.1, 1 / 3, 1e-9, 7e15])
    def test_decimals_act_as_integers(self, distance, scale):
        ranks = random_ranks(3, 200, 5, 5)
        repeated = rank_consensus(ranks.repeat([1, 2, 3], axis=0), distance=distance)
        weights = np.array([0.1, 0.2, 0.3]) * scale
        result = rank_consensus(ranks, distance=distance, weights=weights)
        assert_array_equal(result.order, repeated.order)
        assert_allclose(result.cost, repeated.cost * 0.1 * scale)

    def test_one_vote_in_a_billion_counts(self, distance):
        ranks = [[[1, 2]], [[2, 1]]]
        options = {"distance": distance, "tiebreak": [1, 0]}
        assert rank_consensus(ranks, weights=[10**9 - 1, 10**9], **options).winner == [1]
        assert rank_consensus(ranks, weights=[10**9, 10**9], **options).winner == [0]

    def test_cost_is_in_the_units_of_irrational_weights(self, distance):
        ranks, weights = random_ranks(3, 20, 6, 4), np.array([np.pi, np.e, 2**0.5])
        result = rank_consensus(ranks, distance=distance, weights=weights)
        assert_allclose(
            result.cost, weights @ rank_distance(result.ranks, ranks, distance=distance)
        )


@pytest.mark.parametrize("distance", ["condorcet", "disagreement"])
def test_only_the_order_of_ranks_matters(distance):
    ranks = random_ranks(4, 50, 6, 4)
    warped = np.where(ranks == 4, np.inf, ranks**1.6)
    expected = rank_consensus(ranks, distance=distance).order
    assert_array_equal(rank_consensus(warped, distance=distance).order, expected)


def test_tiebreak_of_any_size():
    for tiebreak in ([1e300, 2e300], [-np.inf, 0], [0, 2e-12]):
        assert rank_consensus([[[1, 1]]], tiebreak=tiebreak).winner == [1]
    assert rank_consensus([[[1, 1]]], tiebreak=[0, 2e-13]).winner == [0]


def test_milp_offers_a_place_to_rivals_in_groups_that_stay_exact(monkeypatch):
    ranks = random_ranks(2, 20, 8, 3)
    monkeypatch.setattr(programme, "_MAX_OBJECTIVE", 150)
    assert_array_equal(
        rank_consensus(ranks, solver="milp").order, rank_consensus(ranks).order
    )
    with pytest.raises(ValueError, match="Round the weights"):
        rank_consensus(ranks, solver="milp", weights=[999, 1000], max_effort=None)
