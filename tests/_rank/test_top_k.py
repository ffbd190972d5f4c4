import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sklearn_consensus import rank_consensus, scores_to_ranks, top_k_to_ranks

from ..strategies import random_probas


def literal(lists, classes):
    return [
        [[row.index(c) + 1 if c in row else np.inf for c in classes] for row in member]
        for member in lists
    ]


@given(st.data())
def test_a_rank_is_the_place_in_the_list(data):
    classes = data.draw(st.permutations(["a", "1", 1, 2.5, ("x", 0), -1]))
    n_samples = data.draw(st.integers(1, 4))
    row = st.lists(st.sampled_from(classes), unique=True)
    member = st.lists(row, min_size=n_samples, max_size=n_samples)
    lists = data.draw(st.lists(member, min_size=1, max_size=3))
    assert_array_equal(top_k_to_ranks(lists, classes=classes), literal(lists, classes))


def padded(rows, filler):
    return [row + [filler] * (3 - len(row)) for row in rows]


FORMS = {
    "tuples": lambda rows: tuple(map(tuple, rows)),
    "arrays": lambda rows: [np.array(row) for row in rows],
    "None": lambda rows: padded(rows, None),
    "NaN": lambda rows: np.array(padded(rows, np.nan), object),
    "masked": lambda rows: np.ma.masked_equal(np.array(padded(rows, 0), object), 0),
    "pandas": lambda rows: pd.DataFrame(padded(rows, None)),
    "nullable": lambda rows: pd.DataFrame(padded(rows, None)).convert_dtypes(),
    "categorical": lambda rows: pd.DataFrame(padded(rows, None)).astype("category"),
    "pandas lists": lambda rows: pd.Series([row or None for row in rows]),
    "polars": lambda rows: pl.DataFrame(padded(rows, None), orient="row"),
    "polars lists": pl.Series,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("classes", [[30, 10, 20, 5], ["fox", "cat", "dog", "ant"]])
def test_every_form_of_a_member(form, classes):
    a, b, c, d = classes
    lists = [[[c, a, b], [], [d]], [[b], [a, d, c], [a, b]]]
    ranks = top_k_to_ranks(list(map(FORMS[form], lists)), classes=np.array(classes))
    assert_array_equal(ranks, literal(lists, classes))


@pytest.mark.parametrize("dtype", [np.uint8, float, str])
def test_full_lists_give_the_ranks_of_the_scores(dtype):
    probas = random_probas(3, 50, 12)
    best, classes = np.argsort(-probas).astype(dtype), np.arange(12).astype(dtype)
    assert_array_equal(top_k_to_ranks(best, classes=classes), scores_to_ranks(probas))


def test_an_empty_list_takes_no_part():
    ranks = top_k_to_ranks([[[]], [[2, 0]], [[]]], classes=range(3))
    result = rank_consensus(ranks)
    assert (result.order.tolist(), result.cost.tolist()) == ([[2, 0, 1]], [0])


def test_no_samples():
    assert top_k_to_ranks([[], np.empty((0, 2))], classes=range(3)).shape == (2, 0, 3)


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ([[[0], [1]], [[0], [1, "2"]]], "Member 1, row 1 lists '2', which is not in"),
        (np.array([[[0, 1], [2, -1]]]), "Member 0, row 1 lists -1, .*padding"),
        ([[[0, 1], [2]], [[], [1, 2, 1.0]]], "Member 1, row 1 lists 1.* twice"),
        (np.array([[[0, 1], [2, 2]]]), "Member 0, row 1 lists 2 twice"),
        ([[[0], [1]], [[0]]], "Member 1 has lists for 1 samples, but member 0 for 2"),
        (np.array([[0, 1], [1, 2]]), r"Member 0, row 0 is 0. For one member, pass \["),
        ([["012"]], "row 0 is '012'"),
        ([[{0, 1}]], "row 0 is {0, 1}"),
        ([[[[0, 1]]]], "not a label"),
        ([0, 1], "Member 0 is 0"),
        ([], "for each member"),
        (pd.DataFrame([[0, 1]]), "Got a DataFrame"),
        ([pd.DataFrame([0, 1]), pd.DataFrame([0, 1])[::-1]], "different index"),
    ],
)
def test_bad_lists_are_refused(lists, message):
    with pytest.raises(ValueError, match=message):
        top_k_to_ranks(lists, classes=[0, 1, 2])


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        (3, r"range\(n_classes\)"),
        ({0, 1}, "in the order"),
        ([], "must list the labels"),
        ([0, 1, 1.0], "repeats 1"),
        ([0, None], "pads"),
    ],
)
def test_bad_classes_are_refused(classes, message):
    with pytest.raises(ValueError, match=message):
        top_k_to_ranks([[[0]]], classes=classes)
