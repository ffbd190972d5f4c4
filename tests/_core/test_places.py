"""Places are counted in narrow numbers, which must neither merge nor overflow."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata

from sklearn_consensus import (
    conjunction_coefficient,
    fuse,
    rank_consensus,
    rank_distance,
    scores_to_ranks,
)

from ..oracles import enumerate_consensus
from ..strategies import random_ranks


@pytest.mark.parametrize("row", [0, 63, 64, 199])
@pytest.mark.parametrize("pair", [(1, 1 + 1e-12), (1e300, 2e300), (0, 1e-300)])
def test_scores_that_single_precision_would_tie(row, pair):
    scores = random_ranks(1, 200, 5, levels=4)[0].astype(float)
    scores[row, :2] = pair
    assert_array_equal(scores_to_ranks(scores), rankdata(-scores, axis=1))


@pytest.mark.slow
@pytest.mark.parametrize("n", [300, 301, 2**14, 2**14 + 1, 2**15 + 1])
def test_the_last_places_of_many_classes(n):
    ranks = np.tile(np.arange(1.0, n + 1), (2, 1, 1))
    ranks[1, 0, -3:-1] = n - 1, n - 2
    assert_array_equal(scores_to_ranks(-ranks), ranks)
    assert rank_distance(*ranks) == [1]
    assert rank_distance(ranks[0], ranks[0, :, ::-1]) == [n * (n - 1) // 2]
    assert rank_distance(*ranks, distance="disagreement") == [2]
    assert_allclose(1 - conjunction_coefficient(ranks), 4 / (n * (n - 1)), rtol=1e-6)
    assert_allclose(conjunction_coefficient(ranks, distance="disagreement"), 1 - 2 / n)
    probas = (n + 1 - ranks) / (n * (n + 1) / 2)
    assert_allclose(fuse(probas, rule="borda").probas, probas.mean(axis=0))


@pytest.mark.parametrize("distance", ["condorcet", "disagreement"])
@pytest.mark.parametrize("total", [2**15 - 1, 2**15, 2**16, 2**31 - 1, 2**31])
def test_margins_as_large_as_the_total_weight(total, distance):
    weights = [1, total // 3, total // 3]
    weights.append(total - sum(weights))
    ranks = random_ranks(4, 20, 5, levels=4) + 1
    ranks[:, ::2, 0] = ranks[:, 1::2, 4] = 1
    result = rank_consensus(ranks, weights=weights, distance=distance)
    for i in range(20):
        expected = enumerate_consensus(ranks[:, i], distance, weights)
        assert (result.order[i].tolist(), result.cost[i]) == expected
