"""A user's own combiner, which has nothing but learn and combine."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV

from sklearn_consensus import (
    BaseCombiner,
    CascadeClassifier,
    ConsensusClassifier,
    FixedRuleCombiner,
    MemberOutputs,
    RejectOptionClassifier,
    YayamboCombiner,
    cross_val_outputs,
    stack_outputs,
)

from ..combiners import ANIMALS, KINDS, each, make_outputs
from ..members import Centroids, SoftCentroids, trio

X, COLUMNS = make_outputs()
Y = ANIMALS[COLUMNS]


class Mean(BaseCombiner):
    def combine(self, outputs):
        return np.nansum(outputs, axis=1)


class ByAccuracy(BaseCombiner):
    def __init__(self, power=1):
        self.power = power

    def learn(self, outputs, y, sample_weight):
        hits = np.asarray(outputs).argmax(axis=2) == y[:, None]
        self.weights_ = (sample_weight @ hits / sample_weight.sum()) ** self.power

    def combine(self, outputs):
        return np.nansum(np.asarray(outputs) * self.weights_[:, None], axis=1)


def test_it_takes_every_form_of_x_and_gaps():
    table = ANIMALS[X.argmax(axis=2)].astype(object)
    table[0], table[1, 1:] = None, None
    long = MemberOutputs.from_long(*np.indices(table.shape).reshape(2, -1), table.ravel())
    for data in (table, long, stack_outputs(list(table.T)), np.asarray(long)):
        with pytest.warns(UserWarning, match="^1 of 120 samples have no answer"):
            found, expected = (
                kind().fit(data, Y).predict_proba(data)
                for kind in (Mean, FixedRuleCombiner)
            )
        assert_allclose(found, expected)


def test_learn_gets_positions_with_minus_one_for_no_label():
    class Spy(Mean):
        def learn(self, outputs, y, sample_weight):
            self.seen_ = outputs.classes.tolist(), y.tolist(), sample_weight.tolist()

    seen = Spy().fit([["b"], ["a"], ["b"]], ["b", None, "a"]).seen_
    assert seen == (["a", "b"], [1, -1, 0], [1, 1, 1])


def test_it_is_searched_wrapped_and_pickled(iris):
    search = GridSearchCV(ByAccuracy(), {"power": [1, 8]}).fit(X, Y)
    assert pickle.loads(pickle.dumps(search)).score(X, Y) > 0.9
    rejecting = RejectOptionClassifier(ByAccuracy(), coverage=0.8).fit(X, Y)
    assert 0.7 < rejecting.predict_selective(X)[1].mean() < 0.9

    clf = ConsensusClassifier(trio(), ByAccuracy(4)).fit(*iris)
    alone = ByAccuracy(4).fit(cross_val_outputs(trio(), *iris), iris[1])
    assert_allclose(clf.weights_, alone.weights_)
    frozen = ConsensusClassifier(trio()[::-1], FrozenEstimator(alone)).fit(*iris)
    assert_allclose(frozen.predict_proba(iris[0]), clf.predict_proba(iris[0]))
    cascade = CascadeClassifier(
        clf, max_change=0.1, max_class_change=1, member_costs=[1, 5, 9]
    )
    cascade = pickle.loads(pickle.dumps(cascade.fit(*iris)))
    assert cascade.score(*iris) > 0.9 and not cascade.predict_calls(iris[0]).all()


def test_without_learn_it_costs_no_folds(iris, monkeypatch):
    monkeypatch.setattr(Centroids, "fits", 0)
    assert ConsensusClassifier([SoftCentroids()], Mean()).fit(*iris).score(*iris) > 0.9
    assert Centroids.fits == 1


@pytest.mark.parametrize(
    ("combine", "message"),
    [
        (
            lambda outputs: np.nanmean(outputs, axis=0),
            r"shape .* = \(120, 3\); got \(4, 3\)",
        ),
        (lambda outputs: np.mean(outputs, axis=1), "np.nanmean"),
        (lambda outputs: -np.nanmean(outputs, axis=1), "at least 0"),
        (lambda outputs: 0 * np.nanmean(outputs, axis=1), "0 for every class"),
    ],
)
def test_a_bad_result_is_refused(combine, message):
    class Broken(BaseCombiner):
        def combine(self, outputs):
            return combine(outputs)

    gaps = X.copy()
    gaps[0, 0] = np.nan
    with pytest.raises(ValueError, match=message):
        Broken().fit(gaps).predict(gaps)


@pytest.mark.parametrize("parent", [FixedRuleCombiner, YayamboCombiner])
def test_a_subclass_that_combines_differently_inherits_no_shortcut(parent, iris):
    class Contrary(parent):
        def combine(self, outputs):
            return super().combine(outputs)[:, ::-1]

    clf = ConsensusClassifier(trio(), Contrary())
    cascade = CascadeClassifier(clf, member_costs=[1, 2, 3]).fit(*iris)
    assert_array_equal(cascade.predict(iris[0][:50]), 2)


@each([own for own in KINDS if hasattr(own, "predict_proba")])
def test_ours_have_the_same_interface(combiner):
    outputs = stack_outputs(
        list(make_outputs(600, strengths=(3, 2, 0))[0].swapaxes(0, 1))
    )
    model = clone(combiner).fit(outputs, np.arange(600) % 3)
    assert isinstance(model, BaseCombiner)
    assert_allclose(model.combine(outputs), model.predict_proba(outputs), atol=1e-12)
