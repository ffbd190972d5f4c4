"""Joining the files that people keep for each model."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sklearn_consensus as sc
from sklearn_consensus import stack_outputs

from ..combiners import ANIMALS
from ..members import trio
from ..memory import peak_bytes
from .test_member_outputs import IDS, OUTPUTS, P, Q, R, X


def through_csv(frame):
    return pd.read_csv(io.StringIO(frame.to_csv()), index_col=0)


def test_rows_and_columns_in_any_order():
    outputs = stack_outputs(
        [P, through_csv(Q.iloc[::-1, ::-1]), R.sample(6, random_state=0)]
    )
    assert_allclose(outputs, X)
    assert list(outputs.index) == IDS


def test_skipped_samples_are_no_answer():
    outputs = stack_outputs([P[2:], Q[:3], R])
    assert list(outputs.index) == list("wxyzuv")
    absent = np.isnan(outputs)[..., 0].T.astype(int).tolist()
    assert absent == [[0, 0, 0, 0, 1, 1], [0, 1, 1, 1, 0, 0], [0] * 6]
    assert_array_equal(np.asarray(outputs)[4:, 1:], X[:2, 1:])


def test_skipped_classes_get_zero():
    two = pd.DataFrame({"fox": 0.75, "cat": 0.25}, IDS)
    assert np.asarray(stack_outputs([P, two]))[0, 1].tolist() == [0.25, 0, 0.75]


def test_whatever_has_no_names_is_taken_in_order():
    mixed = [P, X[:, 1], pl.from_pandas(R)]
    assert_array_equal(stack_outputs(mixed), X)
    turned = X[:, 0, ::-1]
    for part in (turned, pd.DataFrame(turned)):
        assert_array_equal(stack_outputs([part], classes=ANIMALS[::-1]), X[:, :1])


@pytest.mark.parametrize("labels", [range(12), range(1, 13), [False, True]], ids=str)
def test_headings_that_a_file_turned_into_text(labels):
    frame = pd.DataFrame(np.eye(len(labels)), columns=list(labels))
    outputs = stack_outputs([through_csv(frame), frame.iloc[:, ::-1]])
    assert str(outputs.classes.tolist()) == str(list(labels))
    assert_array_equal(
        sc.FixedRuleCombiner().fit(outputs, labels).predict(outputs), labels
    )


def test_one_column_for_two_classes():
    p = np.array([0.25, 1.0])
    parts = [
        pd.DataFrame({"yes": p, "no": 1 - p}),
        p,
        p.tolist(),
        p[:, None],
        pd.Series(p)[::-1][::-1],
        pd.DataFrame({"target": p}),
        pd.DataFrame({"no": 1 - p}),
    ]
    assert_array_equal(
        np.asarray(stack_outputs(parts, classes=["no", "yes"]))[..., 1].T, [p] * 7
    )
    assert_array_equal(np.asarray(stack_outputs(parts[1:6]))[..., 1].T, [p] * 5)


def test_labels_beside_probabilities():
    answers = pd.Series(["fox", None, "cat"], list("zuv"))
    found = np.asarray(stack_outputs([P, answers]))[[5, 0, 1], 1]
    assert_array_equal(found, [[0, 0, 1], [np.nan] * 3, [1, 0, 0]])


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ({"p": P, "q": Q.rename({"u": "v"})}, r"'q' repeats the ids \['v'\]"),
        ({"p": P, "q": Q.reset_index(drop=True)}, r"'q' has no id in common.*\[0, 1"),
        ({"p": P, "q": Q[::-1], "r": X[:, 2]}, "'r' has no index"),
        ([X[:, 0], X[1:, 1]], "no index"),
        (
            {"p": P, "r": R, "q": Q.set_axis(list("xyz"), axis=1)},
            r"'q' has the columns \['x'",
        ),
        ([pd.DataFrame(X[:, 0]), pd.DataFrame(X[1:, 1])], "'1' has no ids.*5 of 6"),
        ({"p": P, "q": through_csv(Q[:0])}, "'q' has headings but no rows"),
        ([P, pd.Series("unsure", IDS)], r"\['unsure'\].*missing_values"),
        ({"p": P.reset_index()}, "set_index"),
        ({"p": P, "q": Q * 100}, "member 'q', at row u.*percentages"),
        ({"p": P, "q": X[:, 1, 0]}, "'q' has 2 unnamed columns"),
        ([OUTPUTS, OUTPUTS[:, :1]], r"named \['p'\]"),
        ([P, Q.rename({"u": np.nan})], "rows without an id"),
        ([P, P, *[Q.reset_index(drop=True)] * 2], "no id in common"),
        ([P.reset_index(drop=True).reset_index()], "set_index"),
        ([pd.DataFrame(X[:, 0], columns=c) for c in (None, [1, 2, 3])], "or positions"),
        ([pd.DataFrame(np.eye(2), columns=[1, 2]), [1.0, np.nan]], "Int64"),
        ([], "empty"),
        (P, "list or dict"),
    ],
)
def test_refusals(outputs, message):
    with pytest.raises((TypeError, ValueError), match=message):
        stack_outputs(outputs)


@pytest.mark.parametrize("classes", [[0, 1], [1, 2], ["0", "1"]], ids=str)
def test_a_lone_column_with_a_default_name_is_never_turned_around(classes):
    p = pd.Series([0.25, 0.5], name=classes[0])
    for part in (p, through_csv(p.to_frame())):
        with pytest.raises(ValueError, match="could be the probability of"):
            stack_outputs([part], classes=classes)
    outputs = stack_outputs([pd.DataFrame(p.to_numpy())], classes=classes)
    assert_array_equal(np.asarray(outputs)[:, 0, 1], p)


@pytest.mark.parametrize(("name", "classes"), [(" Ham", ["ham", "spam"]), ("3", [3, 7])])
def test_a_lone_column_named_after_the_first_class_is_that_class(name, classes):
    outputs = stack_outputs([pd.DataFrame({name: [0.25]})], classes=classes)
    assert np.asarray(outputs).tolist() == [[[0.25, 0.75]]]


def test_default_headings_beside_numeric_classes():
    frames = [pd.DataFrame(X[:, 0]), pd.DataFrame(X[:, 1], columns=[1, 2, 3])]
    assert_array_equal(stack_outputs(frames, classes=[1, 2, 3]), X[:, :2])
    wide = np.asarray(stack_outputs(frames, classes=[0, 1, 2, 3]))
    assert_array_equal(wide[:, 0, :3], X[:, 0])


@pytest.mark.parametrize(
    ("columns", "classes"), [([[0, 1, 2], [0, 1, 1]], None), ([[1.0, 2.0, 2.0]], [1, 2])]
)
def test_columns_of_numeric_labels(columns, classes):
    outputs = stack_outputs([pd.Series(c) for c in columns], classes=classes)
    assert outputs.classes[np.asarray(outputs).argmax(axis=2)].T.tolist() == columns


def test_stacked_labels_are_read_as_a_table_is():
    table = pd.DataFrame({"p": ["a", "unsure"], "q": ["b", "b"]})
    outputs = stack_outputs(dict(table))[[0, 1]]
    combiner = sc.FixedRuleCombiner(ties="first", missing_values="unsure").fit(outputs)
    assert combiner.predict_proba(outputs).tolist() == [[0.5, 0.5], [0, 1]]


def test_a_stray_label_beside_probabilities():
    entries = [P, pd.Series("unsure", IDS)]
    assert np.isnan(stack_outputs(entries, missing_values="unsure"))[:, 1].all()
    outputs = stack_outputs(entries, classes=[*ANIMALS, "unsure"])
    with pytest.raises(ValueError, match="missing_values to stack_outputs"):
        sc.FixedRuleCombiner(missing_values="unsure").fit(outputs)


def test_stacked_labels_are_not_expanded():
    columns = list(np.random.default_rng(0).integers(500, size=(4, 5000)))
    assert peak_bytes(lambda: stack_outputs(columns)) < 4 * 5000 * 500 / 4


def test_our_own_outputs_may_share_repeated_ids(iris):
    frame = pd.DataFrame(iris[0], index=np.arange(150) // 2)
    parts = [sc.cross_val_outputs([pair], frame, iris[1]) for pair in trio()]
    assert_array_equal(stack_outputs(parts), sc.cross_val_outputs(trio(), frame, iris[1]))


@pytest.mark.parametrize("labels", [[0, 1, -1], ["a", "b", "N/A"]], ids=str)
def test_a_mark_among_labels_alone_is_refused(labels):
    with pytest.raises(ValueError, match=rf"\[{labels[2]!r}\].*missing_values"):
        stack_outputs([labels, labels])
    assert len(stack_outputs([labels], missing_values=labels[2]).classes) == 2
    assert len(stack_outputs([labels], classes=labels).classes) == 3


@pytest.mark.parametrize(
    ("classes", "first", "others"),
    [
        (["cat", "dog"], ["p_cat", "P(Cat)", "catProb"], ["p_dog", "category"]),
        ([0, 1], ["prob_0", "p0", "class 0"], ["prob_1", "1", "model_0"]),
        ([-1, 1], ["prob_-1"], ["prob-1"]),
        (["not spam", "spam"], ["p_not_spam"], ["p_spam"]),
    ],
)
def test_a_lone_column_that_names_a_class_is_that_class(classes, first, others):
    wide = pd.DataFrame([[0.75, 0.25]], columns=classes)
    for name in first:
        for frame in (wide, wide.iloc[:, ::-1]):
            outputs = stack_outputs([frame, pd.DataFrame({name: [0.75]})])
            assert np.asarray(outputs).tolist() == [[[0.75, 0.25]] * 2]
    for frame, name in [(wide.iloc[:, ::-1], others[0]), *((wide, n) for n in others)]:
        outputs = stack_outputs([frame, pd.DataFrame({name: [0.25]})])
        assert np.asarray(outputs).tolist() == [[[0.75, 0.25]] * 2]


def test_the_order_of_a_files_columns_says_nothing_of_other_members():
    wide = through_csv(pd.DataFrame({1: [0.25], 0: [0.75]}))
    outputs = stack_outputs([wide, wide[["1"]], [1.0]])
    assert np.asarray(outputs)[0, :, 1].tolist() == [0.25, 0.25, 1]


@pytest.mark.parametrize(
    "call",
    [
        lambda outputs: sc.pairwise_diversity(outputs, measure="kappa"),
        lambda outputs: sc.learn_weights(outputs, method="spectral"),
        lambda outputs: sc.fuse(outputs).probas,
        lambda outputs: sc.fuse(outputs, rule="vote").probas,
        lambda outputs: sc.rank_consensus(outputs, top_k=1).winner,
    ],
)
def test_the_array_functions_read_stacked_labels_in_blocks(call):
    rng = np.random.default_rng(0)
    y, guesses = rng.integers(20, size=8000), rng.integers(20, size=(50, 8000))
    votes = np.where(rng.random(guesses.shape) < 0.7, y, guesses)
    outputs = stack_outputs(list(votes))
    few = outputs[:600]
    assert_allclose(call(few), call(sc.stack_outputs(np.eye(20)[votes[:, :600]])))
    assert peak_bytes(call, outputs) < 8 * votes.size * 20 / 2


@pytest.mark.parametrize("labels", [["x", "y", None], [0, 1, None]], ids=str)
def test_the_array_functions_send_a_table_of_labels_here(labels):
    table = pd.DataFrame({"p": labels, "q": labels})
    with pytest.raises((TypeError, ValueError), match=r"stack_outputs\(dict\(table"):
        sc.fuse(table)
    assert sc.fuse(stack_outputs(dict(table))[:2]).winner.tolist() == [0, 1]
