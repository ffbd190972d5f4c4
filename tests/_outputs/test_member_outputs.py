"""MemberOutputs, and the functions that make and take it."""

import pickle

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import ShuffleSplit, cross_val_predict, train_test_split
from sklearn.naive_bayes import GaussianNB

import sklearn_consensus as sc
from sklearn_consensus import MemberOutputs, cross_val_outputs, stack_outputs

from ..combiners import ANIMALS, make_outputs
from ..members import Saved, row_numbers, trio

X, Y = make_outputs(6, strengths=(1, 1, 1))
IDS = list("uvwxyz")
FRAMES = {n: pd.DataFrame(X[:, m], IDS, ANIMALS) for m, n in enumerate("pqr")}
P, Q, R = FRAMES.values()
OUTPUTS = stack_outputs(FRAMES)


def test_attributes_and_cuts():
    assert (OUTPUTS.shape, len(OUTPUTS), OUTPUTS.members) == ((6, 3, 3), 6, list("pqr"))
    assert_array_equal(OUTPUTS.classes, ANIMALS)
    for rows in (slice(1, 5, 2), [1, 3], np.isin(range(6), [1, 3]), np.array([-5, 3])):
        for members in (["r", "p"], [2, 0], slice(None, None, -2)):
            cut = pickle.loads(pickle.dumps(OUTPUTS[rows, members]))
            assert (list(cut.index), cut.members) == (["v", "x"], ["r", "p"])
            assert_array_equal(cut, X[[1, 3]][:, [2, 0]])
    assert (OUTPUTS[0].shape, OUTPUTS[:, "q"].shape, len(OUTPUTS[[]])) == (
        (1, 3, 3),
        (6, 1, 3),
        0,
    )
    train, test = train_test_split(OUTPUTS, test_size=2, shuffle=False)
    assert isinstance(train, MemberOutputs) and list(test.index) == ["y", "z"]
    np.asarray(OUTPUTS)[:] = 0
    assert_array_equal(OUTPUTS, X)


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ((slice(None), "s"), "No member is named"),
        ((slice(None), []), "at least one"),
        ((slice(None), [0, 0]), "once"),
        ((0, 0, 0), "asarray"),
        (6, "out of bounds"),
    ],
)
def test_bad_cuts(key, message):
    with pytest.raises(LookupError, match=message):
        OUTPUTS[key]


def test_the_array_functions_take_it():
    stack = X.swapaxes(0, 1)
    ranks = sc.scores_to_ranks(stack)
    assert_array_equal(sc.scores_to_ranks(OUTPUTS), ranks)
    for rule in ("sum", "borda", "majority", "vote"):
        assert_array_equal(
            sc.fuse(OUTPUTS, rule=rule).probas, sc.fuse(stack, rule=rule).probas
        )
    assert_array_equal(sc.yayambo(OUTPUTS).probas, sc.yayambo(stack).probas)
    assert_array_equal(sc.yayambo_path(OUTPUTS[2]), sc.yayambo_path(X[2]))
    assert_array_equal(sc.rank_consensus(OUTPUTS).order, sc.rank_consensus(ranks).order)
    assert_array_equal(
        sc.conjunction_coefficient(OUTPUTS), sc.conjunction_coefficient(ranks)
    )
    assert_array_equal(
        sc.rank_distance(OUTPUTS, [1, 2, 3]), sc.rank_distance(ranks, [1, 2, 3])
    )
    graph = sc.majority_graph(ranks[:, 2], labels=ANIMALS)
    assert list(sc.majority_graph(OUTPUTS[2]).edges) == list(graph.edges)
    assert set(sc.MajorityGraphDisplay.from_predictions(OUTPUTS[2]).order) == set(ANIMALS)
    assert sc.DiversityDisplay.from_predictions(OUTPUTS).member_names == list("pqr")
    for y in (Y, ANIMALS[Y]):
        for call, options in [
            (sc.learn_weights, {"method": "likelihood"}),
            (sc.pairwise_diversity, {"measure": "double_fault"}),
        ]:
            assert_array_equal(call(OUTPUTS, y, **options), call(stack, Y, **options))
    for call in (sc.fuse, sc.yayambo, sc.rank_consensus):
        with pytest.raises(ValueError, match="combiner"):
            call(stack_outputs([P, Q[1:]]))


def test_raw_scores_travel_with_it():
    member = Saved([[0, -3000, -2000]], method="decision_function")
    outputs = (
        sc.FusionRuleClassifier([member], prefit=True)
        .fit()
        .member_outputs(row_numbers(1))
    )
    outputs = stack_outputs([outputs, [[1, 0, 0]]])[[0]]
    assert sc.RankCombiner().fit(outputs).predict_ranks(outputs).tolist() == [[1, 3, 2]]
    assert sc.rank_consensus(outputs).ranks.tolist() == [[1, 3, 2]]
    assert sc.fuse(outputs, rule="borda").probas[0].argsort().tolist() == [1, 2, 0]


class TestCrossValOutputs:
    def test_is_cross_val_predict_for_each_member(self, iris):
        frame, y = pd.DataFrame(iris[0], index=range(300, 0, -2)), ANIMALS[iris[1]]
        frozen = FrozenEstimator(GaussianNB().fit(frame[::9], y[::9]))
        members = [*trio(), ("old", frozen)]
        outputs = cross_val_outputs([("gone", "drop"), *members], frame, y, n_jobs=2)
        expected = [
            cross_val_predict(m, frame, y, method="predict_proba") for _, m in trio()
        ]
        assert_allclose(
            np.swapaxes(outputs, 0, 1), [*expected, frozen.predict_proba(frame)]
        )
        assert outputs.members == [name for name, _ in members]
        assert outputs.index.equals(frame.index)

    def test_is_extended_by_one_member(self, iris):
        new = [("ridge", RidgeClassifier())]
        kept, added, whole = (
            cross_val_outputs(m, *iris) for m in (trio(), new, trio() + new)
        )
        joined = stack_outputs([kept, added])
        assert joined.members == whole.members
        assert_array_equal(joined, whole)
        assert stack_outputs({"old": kept, "new": np.asarray(added)[:, 0]}).members[
            -2:
        ] == ["tree", "new"]

    def test_refuses_folds_that_test_a_sample_twice(self, iris):
        overlapping = ShuffleSplit(2, test_size=0.6, random_state=0)
        with pytest.raises(ValueError, match="partitions"):
            cross_val_outputs(trio(), *iris, cv=overlapping)


DAYS = pd.date_range("2024-03-28", periods=6, name="day")


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(6),
        pd.Index(IDS, name="id"),
        pd.Index(range(2**53, 2**53 + 6), dtype="Int64"),
        pd.CategoricalIndex(IDS),
        pd.MultiIndex.from_arrays([list("aabbcc"), DAYS], names=["site", "day"]),
        DAYS,
        DAYS.tz_localize("Europe/Paris"),
        DAYS.tz_localize("UTC"),
        DAYS.to_period(),
        DAYS - DAYS[0],
    ],
    ids=lambda index: str(index.dtype),
)
def test_ids_are_stored_as_plain_data(index):
    outputs = stack_outputs([P.set_axis(index)])
    assert b"pandas" not in pickle.dumps(outputs)
    data = skops.io.dumps(outputs)
    trusted = skops.io.get_untrusted_types(data=data)
    for loaded in (skops.io.loads(data, trusted), pickle.loads(pickle.dumps(outputs))):
        assert (list(loaded.index), loaded.index.names) == (list(index), index.names)
        assert_array_equal(stack_outputs([loaded, Q.set_axis(index)[::-1]]), X[:, :2])


def test_skops_loads_the_outputs_that_an_ensemble_kept(iris):
    frame = pd.DataFrame(iris[0]).rename("row {}".format)
    clf = sc.FusionRuleClassifier([GaussianNB()], keep_outputs=True).fit(frame, iris[1])
    data = skops.io.dumps(clf)
    loaded = skops.io.loads(data, skops.io.get_untrusted_types(data=data))
    assert loaded.held_out_outputs_.index.equals(frame.index)
    assert_array_equal(loaded.held_out_outputs_, clf.held_out_outputs_)


def test_a_heading_that_awaits_the_classes_survives_cuts_and_pickling():
    p = pd.Series([0.25, 0.875])
    outputs = stack_outputs({"a": p.rename("p_dog"), "b": p.rename("p_cat")})
    cut = pickle.loads(pickle.dumps(outputs[::-1, ["b"]]))
    combiner = sc.FixedRuleCombiner().fit(cut, ["cat", "dog"])
    assert combiner.predict_proba(cut)[:, 0].tolist() == [0.875, 0.25]
