"""Tie-heavy inputs for Hypothesis."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import rankdata


def _stack(draw, elements, max_classes, min_members=1):
    shape = (
        draw(st.integers(min_members, 6)),
        draw(st.integers(1, 4)),
        draw(st.integers(2, max_classes)),
    )
    # Without a fill, every cell is drawn, so that cycles are common.
    return draw(arrays(float, shape, elements=elements, fill=st.nothing()))


def _weights(draw, n_members, pools):
    pool = st.sampled_from(draw(st.sampled_from(pools)))
    weights = st.lists(pool, min_size=n_members, max_size=n_members).filter(any)
    return np.array(draw(weights))


@st.composite
def ranks_and_weights(draw, min_members=1):
    levels = [*range(1, draw(st.integers(2, 8))), np.inf]
    ranks = _stack(draw, st.sampled_from(levels), 7, min_members)
    ranks = np.where(np.isinf(ranks), np.inf, rankdata(ranks, "dense", axis=2))
    pools = [[1], [0, 1, 2, 3], [1, 10**9 - 1, 10**9]]
    return ranks, _weights(draw, len(ranks), pools)


@st.composite
def probas_and_weights(draw):
    counts = _stack(draw, st.sampled_from([0, 0, 1, 1, 2, 3, 7]), 6)
    counts[counts.sum(axis=2) == 0] = 1
    probas = counts / counts.sum(axis=2, keepdims=True)
    return probas, _weights(draw, len(probas), [[1], [0, 1], [0, 1, 2, 3]])


def random_ranks(n_members, n_samples, n_classes, levels=10**6, seed=0):
    shape = n_members, n_samples, n_classes
    keys = np.random.default_rng(seed).integers(1, levels + 1, shape)
    return keys if levels <= n_classes else rankdata(keys, "dense", axis=2)


def random_probas(n_members, n_samples, n_classes, seed=0):
    return np.random.default_rng(seed).dirichlet(
        [0.7] * n_classes, (n_members, n_samples)
    )


def artificial_members(n_samples, seed=0):
    """The five members of the Yayambo paper's Table XIV, and the labels."""
    rng, y = np.random.default_rng(seed), np.arange(n_samples) % 2
    fair = np.where(rng.random(n_samples) < 0.65, 0.7, rng.random(n_samples))
    truth = np.array(np.broadcast_arrays(0.51, 0.9, 0.49, fair, rng.random(n_samples)))
    pair = np.stack([truth, 1 - truth], axis=-1)
    return np.where(y[:, None] == 0, pair, pair[..., ::-1]), y
