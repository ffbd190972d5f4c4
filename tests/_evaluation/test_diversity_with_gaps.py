import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics.pairwise import nan_euclidean_distances

from sklearn_consensus import pairwise_diversity
from sklearn_consensus._core import blocks, pairs

from ..memory import peak_bytes
from ..strategies import random_probas

OF_VOTES = [
    "agreement",
    "disagreement",
    "kappa",
    "q_statistic",
    "correlation",
    "double_fault",
]
MEASURES = ["euclidean", *OF_VOTES]
Y = np.arange(120) % 4


@pytest.fixture(params=["whole", "in pieces"])
def probas(request, monkeypatch):
    if request.param == "in pieces":
        monkeypatch.setattr(blocks, "BLOCK_SIZE", 24)
        monkeypatch.setattr(pairs, "TILE", 2)
    return random_probas(7, 120, 4)


def make_gaps(probas):
    """The first two always answer. The others skip rows, and the last two never meet."""
    probas[2:][np.random.default_rng(0).random((5, 120)) < 0.2] = np.nan
    probas[5, :60] = probas[6, 60:] = np.nan
    return probas


@pytest.mark.parametrize("measure", OF_VOTES)
def test_pairs_are_compared_on_the_samples_that_both_answered(probas, measure):
    table = pairwise_diversity(make_gaps(probas), Y, measure=measure)
    assert_array_equal(table, table.T)
    for a, b in zip(*np.triu_indices(7), strict=True):
        both = ~np.isnan(probas[[a, b]]).any(axis=(0, 2))
        if both.any():
            pair = pairwise_diversity(probas[[a, b]][:, both], Y[both], measure=measure)
            assert table[a, b] == pair[0, 1]
    assert np.argwhere(np.isnan(table)).tolist() == [[5, 6], [6, 5]]


def test_euclidean_is_scaled_up_to_all_samples(probas):
    expected = squareform(pdist(probas.reshape(7, -1)))
    assert_allclose(pairwise_diversity(probas, measure="euclidean"), expected)
    make_gaps(probas)[:, 3] = np.nan
    expected = nan_euclidean_distances(probas.reshape(7, -1))
    assert_allclose(pairwise_diversity(probas, measure="euclidean"), expected)


def test_equal_members_are_no_distance_apart(probas):
    twins = make_gaps(probas)[[2, 3, 2]]
    assert pairwise_diversity(twins, measure="euclidean")[0, 2] == 0


@pytest.mark.parametrize("measure", MEASURES)
def test_members_that_never_answer(probas, measure):
    probas[:2] = np.nan
    missing = np.isnan(pairwise_diversity(probas, Y, measure=measure))
    assert missing[:2].all() and not missing[2:, 2:].any()
    assert np.isnan(pairwise_diversity(probas[:2], Y, measure=measure)).all()


@pytest.mark.parametrize("measure", MEASURES)
def test_nan_in_part_of_a_row_is_refused(probas, measure):
    probas[1, 70, 0] = np.nan
    with pytest.raises(ValueError, match=r"member 1, row 70.*NaN"):
        pairwise_diversity(probas, Y, measure=measure)


@pytest.mark.parametrize("measure", ["euclidean", "kappa", "q_statistic"])
def test_little_is_held_beside_the_input_and_the_result(measure):
    wide = random_probas(2500, 4, 3)
    peak = peak_bytes(pairwise_diversity, wide, Y[:4] % 3, measure=measure)
    assert peak < 1.6 * 8 * 2500**2
    long, y = random_probas(10, 40_000, 10), np.arange(40_000) % 10
    assert peak_bytes(pairwise_diversity, long, y, measure=measure) < long.nbytes / 3


def test_too_many_members_are_refused():
    with pytest.raises(ValueError, match="at most 20000"):
        pairwise_diversity(list(np.ones((20_001, 1, 1))), measure="kappa")
