"""A combiner's X and y, as people really keep them."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import cross_val_predict, cross_val_score

from sklearn_consensus import (
    FixedRuleCombiner,
    GreedyCombiner,
    RejectOptionClassifier,
)

from ..combiners import ANIMALS, make_outputs

CODES = [[0, 1, 1], [0, None, 0], [None, 1, None], [1, 0, None]]
SHARES = [[1 / 3, 2 / 3], [1, 0], [0, 1], [0.5, 0.5]]


def cells(labels, gap=None):
    return [[gap if code is None else labels[code] for code in row] for row in CODES]


def columns(labels):
    return dict(zip("pqr", map(list, zip(*cells(labels), strict=True)), strict=True))


def vote(X, y=None, **options):
    return FixedRuleCombiner(**options).fit(X, y)


@pytest.mark.parametrize("labels", [["no", "yes"], [3, 7], [False, True]], ids=str)
@pytest.mark.parametrize(
    "make",
    [
        cells,
        lambda labels: cells(labels, np.nan),
        lambda labels: np.array(cells(labels), object),
        lambda labels: np.ma.masked_array(
            cells(labels, labels[0]), np.equal(CODES, None)
        ),
        lambda labels: pd.DataFrame(columns(labels)),
        lambda labels: pd.DataFrame(columns(labels)).convert_dtypes(),
        lambda labels: pd.DataFrame(columns(labels)).astype("category"),
        lambda labels: pd.read_csv(
            io.StringIO(pd.DataFrame(columns(labels)).to_csv(index=False))
        ),
        lambda labels: pl.DataFrame(columns(labels)),
    ],
)
def test_tables_of_every_type_with_gaps(make, labels):
    combiner = vote(X := make(labels))
    assert str(combiner.classes_.tolist()) == str(labels)
    assert_allclose(combiner.predict_proba(X), SHARES)


def test_polars_categories():
    X = pl.DataFrame(columns(["no", "yes"])).cast(pl.Categorical)
    assert_allclose(vote(X).predict_proba(X), SHARES)
    assert vote(X).feature_names_in_.tolist() == ["p", "q", "r"]


def test_several_marks_for_no_answer():
    X = [["no", "yes", "yes"], ["no", "?", "no"], [-1, "yes", None], ["yes", "no", ""]]
    combiner = vote(X, ["no", "?", None, "yes"], missing_values=["?", "", -1])
    assert_allclose(combiner.predict_proba(X), SHARES)


def test_marks_are_found_however_they_are_spelled():
    X = [
        ["no", "yes", "yes"],
        ["no", "-1", "no"],
        ["Skip ", "yes", -1.0],
        ["yes", "no", -1],
    ]
    assert_allclose(vote(X, missing_values=[-1, "skip"]).predict_proba(X), SHARES)


def test_a_bare_array_is_read_by_position_whatever_the_names():
    X = pd.DataFrame([list("abb")], columns=[2, 0, 1])
    for fitted_on, given in [(X, X.to_numpy()), (X.to_numpy(), X)]:
        assert vote(fitted_on, weights=[5, 1, 1]).predict(given).tolist() == ["a"]
    assert vote(X, weights=pd.Series([1, 1, 5])).weights_.tolist() == [5, 1, 1]


def test_a_pivot_of_rows_is_matched_by_name():
    rows = pd.DataFrame({"id": [1, 1, 2, 2], "who": [2, 0, 1, 2], "label": list("abab")})
    X = rows.pivot(index="id", columns="who", values="label")
    combiner = vote(X, weights={0: 1, 1: 1, 2: 5})
    assert (
        combiner.predict(X).tolist()
        == combiner.predict(X[[2, 1, 0]]).tolist()
        == ["a", "b"]
    )


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        ([["a", "A"]], None, {}, r"\['a', 'A'\] could be one class or several"),
        ([["a"], ["b"]], ["A", "b"], {}, "could be one class or several"),
        ([["a"], ["b"], ["a"]], [0, 1, 2], {}, "lacks a class.*classes="),
        (pd.DataFrame({"id": range(20), "p": 1}), None, {}, "'id'.*set_index"),
        ([["1.1", "1.10"]], None, {}, r"\['1.1', '1.10'\] could be one class"),
        ([[1, "unsure"]], None, {}, r"mix the text \['unsure'\].*missing_values"),
        ([["a"]], None, {"classes": ["a"], "missing_values": "a"}, "Keep it in one"),
        ([["a", "c"]], None, {"classes": ["a", "b"]}, r"X holds the labels \['c'\]"),
        ([["a", "b"]], ["c"], {"classes": ["a", "b"]}, r"y holds the labels \['c'\]"),
        ([["a"]], None, {"classes": ["a", "a"]}, "distinct labels"),
        ([[None]], None, {}, "holds no label"),
        ([[0.2, 1]], None, {}, "input='proba'"),
        ([[20, 70]], None, {"input": "proba"}, "percentages"),
        ([["a"]], None, {"input": "proba"}, "real numbers"),
        (
            [[0.2]],
            None,
            {"input": "proba", "classes": [1, 2, 3]},
            "columns for 2 classes",
        ),
        ([[0], [1]], [0.5, 1.5], {}, "continuous"),
        ([[0], [1]], [[0, 1], [1, 1]], {}, "multilabel"),
        ([[0]], None, {"input": "votes"}, "'auto', 'proba', 'label'"),
        ([np.eye(2), np.eye(2)], None, {}, "stack_outputs"),
        ({"a": [0, 1]}, None, {}, "stack_outputs"),
        (np.full((2, 3, 2), 0.5), [0, 1, 0], {}, "inconsistent.*stack_outputs"),
        (np.full((2, 1, 4), 0.25), ["a", "b"], {}, "Name the columns"),
        ([[[0.5, 0.5]], [[np.nan, 1]]], None, {}, "member '0', row 1.*NaN"),
        ([0, 1], None, {}, r"got the shape \(2,\)"),
        ([[0, 1], [0]], None, {}, "ragged"),
        (sparse.eye(2), None, {}, "toarray"),
        (pd.DataFrame([[0, 1]], columns=["a", "a"]), None, {}, r"named \['a'\]"),
        (pd.DataFrame({"a": [["x", "y"]]}), None, {}, "top_k_to_ranks"),
    ],
)
def test_refusals(X, y, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        vote(X, y, **options)


def test_what_is_stated_is_taken():
    assert vote([["a", "A"]], classes=["a", "A"]).classes_.tolist() == ["A", "a"]
    assert vote([[0.5, 1.5]], input="label").classes_.tolist() == [0.5, 1.5]
    assert vote([[-1, 0, 1]], classes=[-1, 0, 1]).classes_.tolist() == [-1, 0, 1]
    assert vote([[-1, 1]]).classes_.tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("X", "y", "stray"),
    [
        ([[1, -1, -1, 0]], None, "-1"),
        ([["a", "-"]], None, "'-'"),
        ([[1, "?"]], None, "'[?]'"),
        ([[0, -1], [1, 1]], None, "-1"),
        ([[0, -1], [1, 1]], [0, 1], "-1"),
        ([[0, -1], [1, 1], [1, 1]], [0, 1, 2], "-1"),
        ([["a", "N/A"]], None, "'N/A'"),
        ([["a", "N/A"], ["b", "b"], ["b", "a"]], [0, 1, 2], "'N/A'"),
        ([[1, -1], [2, 2]], None, "-1"),
        ([["0", "-1"], ["1", "1"]], None, "'-1'"),
    ],
)
def test_labels_that_may_mean_no_answer_are_refused(X, y, stray):
    with pytest.raises(ValueError, match=rf"\[{stray}\].*missing_values"):
        vote(X, y)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"p": ["a"], "q": ["c"]}), r"labels \['c'\].*\['a', 'b'\]"),
        (pd.DataFrame({"p": ["a"], "q": ["B"]}), "one class or several"),
        (pd.DataFrame({"p": ["a"]}), r"members \['q'\].*reindex"),
        (pd.DataFrame({"p": ["a"], "q": ["b"], "x": ["b"]}), r"nothing of \['x'\]"),
        ([["a", "b", "a"]], "3 members.*fitted on 2"),
        (np.full((1, 2, 3), 1 / 3), "columns for 3 classes"),
    ],
)
def test_refusals_in_predict(X, message):
    with pytest.raises(ValueError, match=message):
        vote(pd.DataFrame({"p": ["a"], "q": ["b"]})).predict(X)


def test_codes_on_one_side_are_matched_to_labels_on_the_other():
    probas, y = make_outputs()
    votes = probas.argmax(axis=2)
    expected = vote(votes, y).predict(votes)
    assert_array_equal(vote(ANIMALS[votes], y).predict(ANIMALS[votes]), expected)
    assert_array_equal(vote(votes, ANIMALS[y]).predict(votes), ANIMALS[expected])


def test_an_encoded_y_is_not_read_as_missing():
    probas, y = make_outputs(n_classes=2)
    signs = np.where(probas[..., 0] > 0.5, -1, 1) * (np.arange(4) < 3)
    combiner = GreedyCombiner(missing_values=0)
    found = cross_val_predict(combiner, signs, 2 * y - 1, method="predict_proba")
    assert_array_equal(
        found.argmax(axis=1) * 2 - 1, cross_val_predict(combiner, signs, 2 * y - 1)
    )


def panel(n_classes=3):
    """Return five members' votes on 300 samples, and the truth."""
    rng = np.random.default_rng(0)
    y, guesses = rng.integers(n_classes, size=300), rng.integers(n_classes, size=(300, 5))
    return np.where(rng.random((300, 5)) < 0.7, y[:, None], guesses), y


@pytest.mark.parametrize("mark", [-1, "nan", "N/A", "?", "-"])
@pytest.mark.parametrize("form", ["table", "table with the mark", "probabilities"])
def test_a_mark_in_y_is_refused(mark, form):
    votes, y = panel()
    labels = np.arange(3) if mark == -1 else ANIMALS.astype(object)
    X, few = labels[votes], np.where((np.arange(300) < 60) & (y < 2), labels[y], mark)
    if form == "table with the mark":
        X[np.arange(300), np.arange(300) % 5] = mark
    X = np.eye(3)[votes] if form == "probabilities" else X
    with pytest.raises(
        ValueError, match=r"class or a mark for no answer.*missing_values"
    ):
        vote(X, few)
    assert len(vote(X, few, missing_values=mark, classes=labels).classes_) == 3


@pytest.mark.parametrize("labels", [[-1, 0, 1], ["mild", "none", "severe"]], ids=str)
def test_a_class_that_looks_like_a_mark_can_be_stated(labels):
    (votes, y), labels = panel(), np.array(labels)
    combiner = FixedRuleCombiner(rule="vote", classes=labels)
    for X in (labels[votes], np.eye(3)[votes]):
        assert cross_val_score(combiner, X, labels[y]).min() > 0.85
        found = cross_val_predict(combiner, X, labels[y], method="predict_proba")
        assert_array_equal(found, vote(votes).predict_proba(votes))


def test_integer_ids_of_members_are_names():
    default = pd.DataFrame([list("abbbb")])
    X = default.rename_axis(columns="worker")
    combiner = vote(X[[1, 2, 0]], weights=[1, 1, 5])
    assert combiner.predict(X[[0, 1, 2]]).tolist() == ["a"]
    for fitted_on, given in [([1, 2, 3], [0, 1, 2]), ([0, 1], [2, 3])]:
        with pytest.raises(ValueError, match="knows nothing of"):
            vote(X[fitted_on], classes=["a", "b"]).predict(X[given])
    # pandas' default headings are no names.
    others = X.rename(columns=lambda i: i + 10)
    for fitted_on, given in [(default, others), (others, default)]:
        assert vote(fitted_on, weights=[9, 1, 1, 1, 1]).predict(given).tolist() == ["a"]


@pytest.mark.parametrize(
    ("labels", "mark", "dtype"),
    [
        (range(3), -1, int),
        (range(3), np.nan, float),
        (range(3), None, "Int64"),
        (range(3), "?", object),
        (ANIMALS, None, object),
        (ANIMALS, None, "string"),
        (ANIMALS, None, "category"),
    ],
)
def test_only_labelled_samples_are_scored(labels, mark, dtype):
    (votes, truth), labels = panel(), np.array(labels)
    X, y, known, counts = labels[votes], labels[truth], np.arange(300) % 3 > 0, truth + 1
    some = pd.Series(np.where(known, y.astype(object), mark)).astype(dtype)
    combiner = vote(X, some, missing_values=mark)
    right = (combiner.predict(X) == y)[known]
    assert combiner.score(X, some) == right.mean()
    assert_allclose(
        combiner.score(X, some, counts), np.average(right, weights=counts[known])
    )
    reject = RejectOptionClassifier(combiner, max_risk=0.05)
    threshold = reject.fit(X[known], y[known]).threshold_
    assert reject.fit(X, some).threshold_ == threshold < 1
    assert reject.score(X, some) == right.mean()
    with pytest.raises(ValueError, match="no label"):
        combiner.score(X[~known], some[~known])
    with pytest.raises(ValueError, match="inconsistent"):
        combiner.score(X[1:], some)


def test_a_mark_is_refused_in_score():
    with pytest.raises(ValueError, match=r"\[-1\].*missing_values"):
        vote([[0], [1]]).score([[0], [1]], [0, -1])
