"""The array functions, on outputs as people keep them and on bad input."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_consensus import (
    conjunction_coefficient,
    fuse,
    learn_weights,
    majority_graph,
    pairwise_diversity,
    rank_consensus,
    rank_distance,
    scores_to_ranks,
    yayambo,
    yayambo_path,
)

from ..strategies import random_probas

ON_PROBAS = {
    "yayambo": lambda p, **k: yayambo(p, **k).probas,
    "fuse": lambda p, **k: fuse(p, **k).probas,
    "learn_weights": lambda p: learn_weights(p, method="spectral"),
    "pairwise_diversity": lambda p: pairwise_diversity(p, measure="euclidean"),
}
ON_RANKS = {
    "condorcet": lambda r, **k: rank_consensus(r, **k).order,
    "disagreement": lambda r, **k: rank_consensus(r, distance="disagreement", **k).order,
    "winner": lambda r, **k: rank_consensus(r, top_k=1, **k).order,
    "conjunction": conjunction_coefficient,
}
ON_STACKS = ON_PROBAS | ON_RANKS
# Sixteenths, which even float16 holds exactly.
PROBAS = np.random.default_rng(0).multinomial(16, [0.4, 0.3, 0.2, 0.1], (3, 30)) / 16
RANKS = scores_to_ranks(PROBAS)


def clean(name):
    return PROBAS if name in ON_PROBAS else RANKS


def memory_map(array, folder):
    np.save(folder / "outputs.npy", array)
    return np.load(folder / "outputs.npy", mmap_mode="r")


def shuffled_frames(array, make):
    orders = ["abcd", "dcab", "bdca"]
    return [
        make({c: table[:, "abcd".index(c)] for c in order})
        for table, order in zip(array, orders, strict=True)
    ]


FORMS = {
    "nested lists": lambda a, _: a.tolist(),
    "list of arrays": lambda a, _: list(a),
    "tuple": lambda a, _: tuple(a),
    "float32": lambda a, _: a.astype(np.float32),
    "float16": lambda a, _: a.astype(np.float16),
    "big-endian": lambda a, _: a.astype(">f8"),
    "objects": lambda a, _: a.astype(object),
    "fortran": lambda a, _: np.asfortranarray(a),
    "strided": lambda a, _: a.repeat(2, axis=2)[:, :, ::2],
    "memory map": memory_map,
    "pandas": lambda a, _: shuffled_frames(a, pd.DataFrame),
    "nullable": lambda a, _: [
        f.astype("Float64") for f in shuffled_frames(a, pd.DataFrame)
    ],
    "polars": lambda a, _: shuffled_frames(a, pl.DataFrame),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(form, tmp_path):
    for name, function in (ON_STACKS | {"scores_to_ranks": scores_to_ranks}).items():
        kept = FORMS[form](clean(name), tmp_path)
        assert_array_equal(function(kept), function(clean(name)), err_msg=name)
        del kept  # Windows cannot overwrite a mapped file.


@pytest.mark.parametrize("kind", [bool, np.uint8, np.int64])
def test_integer_one_hots(kind):
    hot = np.eye(4)[PROBAS.argmax(axis=2)]
    for function in [*ON_PROBAS.values(), scores_to_ranks]:
        assert_array_equal(function(hot.astype(kind)), function(hot))


def test_unsigned_ranks():
    assert rank_consensus(np.array([[[3, 1, 2]]], np.uint8)).order.tolist() == [[1, 2, 0]]


def test_other_arguments_are_aligned_by_name_too():
    ranks = [pd.DataFrame({"a": [1], "b": [1]})]
    assert rank_consensus(ranks, tiebreak=pd.DataFrame({"b": [1], "a": [0]})).winner == [
        1
    ]
    a, b = pd.Series({"x": 1, "y": 2}), pd.Series({"y": 2, "x": 1})
    assert rank_distance(a, b) == 0
    assert list(majority_graph([a, b]).edges(data="weight")) == [("x", "y", 2)]


@pytest.mark.parametrize("name", ON_STACKS)
def test_frames_that_do_not_match(name):
    a, b, c = shuffled_frames(clean(name), pd.DataFrame)
    for bad, message in [
        (c.rename(columns={"a": "z"}), r"\[2\] has the columns"),
        (c.drop(columns="a"), r"\[2\] has the columns"),
        (c.iloc[::-1], r"\[2\] has a different index"),
        (c.rename(columns={"a": "b"}), "repeats a column name"),
    ]:
        with pytest.raises(ValueError, match=message):
            ON_STACKS[name]([a, b, bad])


def test_a_csv_of_26_classes_rounded_to_two_decimals():
    probas = random_probas(3, 200, 26)
    probas[0, 0] = [0.8775] + [0.0049] * 25
    files = [pd.DataFrame(p).to_csv(index=False, float_format="%.2f") for p in probas]
    frames = [pd.read_csv(io.StringIO(text)) for text in files]
    rounded = np.array(frames)
    expected = (rounded / rounded.sum(axis=2, keepdims=True)).mean(axis=0)
    assert_allclose(fuse(frames).probas, expected)


@pytest.mark.parametrize(
    ("n_classes", "tolerance"), [(2, 0.05), (26, 0.13), (1000, 0.25)]
)
def test_the_tolerance_grows_with_the_classes(n_classes, tolerance):
    uniform = np.full((1, 1, n_classes), 1 / n_classes)
    assert_allclose(fuse(uniform * (1 - tolerance)).probas, uniform[0])
    with pytest.raises(ValueError, match="sums to"):
        fuse(uniform * (0.99 - tolerance))


def spoiled(array, value):
    array = array.copy()
    array[1, 7, 2] = value
    return array


@pytest.mark.parametrize("name", ON_PROBAS)
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (PROBAS * 100, "percentages: divide them by 100"),
        (np.log(PROBAS + 0.1), "logits.*softmax"),
        (PROBAS * 7, "logits.*softmax"),
        (spoiled(PROBAS, np.nan), r"probas \(member 1, row 7\).*NaN"),
        (spoiled(PROBAS, -0.01), r"member 1, row 7.*negative"),
        (spoiled(PROBAS, np.inf), r"member 1, row 7.*infinity"),
        (np.ma.masked_invalid(spoiled(PROBAS, np.inf)), "NaN"),
    ],
)
def test_bad_probabilities(name, bad, message):
    with pytest.raises(ValueError, match=message):
        ON_PROBAS[name](bad)


@pytest.mark.parametrize(
    "function",
    [
        *ON_RANKS.values(),
        lambda r: rank_distance(r, r),
        lambda r: majority_graph(r[:, 7]),
    ],
)
def test_bad_ranks(function):
    for backwards in (PROBAS, PROBAS.argsort(axis=2), spoiled(RANKS, -np.inf)):
        with pytest.raises(ValueError, match="scores_to_ranks"):
            function(backwards)
    with pytest.raises(ValueError, match=r"NaN.*inf"):
        function(spoiled(RANKS, np.nan))


@pytest.mark.parametrize("name", ON_STACKS)
def test_bad_shapes_and_types(name):
    function, good = ON_STACKS[name], clean(name)
    shapes = [good[0], good[:0], good[:, :, :0], good[None], []]
    if name == "pairwise_diversity":  # It also takes a table with a column a member.
        with pytest.raises(ValueError, match="For several classes use stack_outputs"):
            function(shapes.pop(0))
    for bad in shapes:
        with pytest.raises(
            ValueError, match=r"\(n_members, n_samples, n_classes\).*predict_proba"
        ):
            function(bad)
    with pytest.raises(ValueError, match="ragged"):
        function([good[0], good[1, :-1]])
    for bad in (good.astype(str), good + 0j, None, {"a": good[0]}, iter(good)):
        with pytest.raises(TypeError, match="must hold real numbers"):
            function(bad)
    with pytest.raises(TypeError, match="toarray"):
        function([sparse.csr_matrix(table) for table in good])


@pytest.mark.parametrize("function", [yayambo_path, majority_graph])
def test_one_sample_functions_refuse_a_stack(function):
    with pytest.raises(ValueError, match=r"\(n_members, n_classes\)"):
        function(np.ones((2, 3, 1)))


@pytest.mark.parametrize("name", ["yayambo", "fuse", *ON_RANKS])
@pytest.mark.parametrize(
    "weights",
    [
        [1, 2],
        [1, -1, 1],
        [0, 0, 0],
        [1, np.nan, 1],
        [1, np.inf, 1],
        2,
        "spectral",
        list("abc"),
    ],
)
def test_bad_weights(name, weights):
    with pytest.raises((ValueError, TypeError), match="weights"):
        ON_STACKS[name](clean(name), weights=weights)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("fuse", {"rule": "mean"}, "rule must be one of 'sum', 'product'"),
        ("yayambo", {"output": "soft"}, "output must be one of 'consensus', 'tempered'"),
        ("yayambo", {"output": "tempered", "smoothing": 0}, "smoothing > 0"),
        ("yayambo", {"tol": np.nan}, "tol must be"),
        ("yayambo", {"smoothing": -1}, "smoothing must be"),
        ("yayambo", {"max_rounds": 0}, "max_rounds must be"),
        ("yayambo", {"max_rounds": 2.5}, "max_rounds must be"),
        ("yayambo", {"n_jobs": 0}, "n_jobs must be"),
        ("condorcet", {"distance": "kendall"}, "one of 'condorcet', 'disagreement'"),
        ("condorcet", {"solver": "lp"}, "solver must be one of 'auto', 'milp'"),
        ("condorcet", {"top_k": 5}, "top_k must be an integer from 1 to 4"),
        ("condorcet", {"max_effort": 0}, "max_effort must be"),
        ("condorcet", {"max_effort": "high"}, "max_effort must be"),
        ("condorcet", {"tiebreak": np.ones((30, 3))}, "tiebreak must have the shape"),
        ("condorcet", {"tiebreak": [1, 2, 3, np.nan]}, "tiebreak holds NaN"),
    ],
)
def test_bad_options(name, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ON_STACKS[name](clean(name), **options)


def test_zero_samples():
    empty = np.empty((3, 0, 4))
    assert scores_to_ranks(empty).shape == (3, 0, 4)
    assert conjunction_coefficient(empty).shape == (0,)
    assert rank_consensus(empty, top_k=2).order.shape == (0, 2)
    assert rank_consensus(empty, top_k=1).winner.shape == (0,)
