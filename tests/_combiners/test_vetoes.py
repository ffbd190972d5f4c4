"""Rules that cannot serve their members refuse them in fit."""

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from sklearn_consensus import (
    ConsensusClassifier,
    FixedRuleCombiner,
    FunctionClassifier,
    FusionRuleClassifier,
    YayamboCombiner,
    fuse,
    stack_outputs,
)

from ..combiners import each
from ..members import Centroids, SoftCentroids

VETOING = [
    YayamboCombiner(),
    FixedRuleCombiner(rule="product"),
    FixedRuleCombiner(rule="min"),
]


@pytest.fixture
def train(iris):
    X, y = iris

    def train(*classes):
        return LogisticRegression(max_iter=999).fit(
            X[np.isin(y, classes)], y[np.isin(y, classes)]
        )

    return train


def fit(members, combiner, **options):
    return ConsensusClassifier(members, combiner, prefit=True, **options).fit()


@each(VETOING)
@pytest.mark.parametrize("lacking", range(3))
def test_a_class_that_can_never_win(combiner, lacking, train, iris):
    members = [("all", train(0, 1, 2)), ("two", train(*{0, 1, 2} - {lacking}))]
    message = rf"class {lacking} can never win.*\['two'\].*CalibratedPoolCombiner"
    with pytest.raises(ValueError, match=message):
        fit(members, combiner)
    frames = {
        n: pd.DataFrame(m.predict_proba(iris[0]), columns=m.classes_) for n, m in members
    }
    outputs = stack_outputs(
        {n: own.rename(columns="c{}".format) for n, own in frames.items()}
    )
    with pytest.raises(ValueError, match="can never win"):
        combiner.fit(outputs)
    assert ConsensusClassifier(members, prefit=True).fit(*iris).score(*iris) > 0.95


def test_a_frozen_rule_is_refused_too(train):
    frozen = FrozenEstimator(YayamboCombiner().fit(np.full((1, 2, 3), 1 / 3)))
    with pytest.raises(ValueError, match="can never win"):
        fit([train(0, 1, 2), train(0, 1)], frozen)


@each(VETOING)
def test_members_for_pairs_of_classes_are_taken(combiner, train, iris):
    assert fit([train(0, 1), train(1, 2), train(0, 2)], combiner).score(*iris) > 0.9


def test_a_class_that_can_win_is_taken(train, iris):
    whole, part = train(0, 1, 2), train(0, 1)
    labels = Centroids().fit(*iris)
    for members, weights in [
        ([whole, whole, part], None),
        ([whole, part], [1, 0]),
        ([whole, part], [3, 1]),
        ([labels, part], None),
    ]:
        clf = fit(members, YayamboCombiner(weights=weights))
        assert np.mean(clf.predict(iris[0][100:]) == 2) > 0.5


def test_a_rule_that_abstains_is_no_veto(train, iris):
    rule = FunctionClassifier(
        lambda X: [0 if cm < 2 else None for cm in X[:, 2]], classes=[0], output="label"
    )
    clf = fit([train(0, 1, 2), rule], YayamboCombiner(), allow_absent=True)
    assert clf.score(*iris) > 0.9


@pytest.mark.parametrize("rule", ["min", "max", "median"])
def test_statistics_of_probabilities_refuse_labels_alone(rule, iris):
    for call in (
        lambda: FixedRuleCombiner(rule=rule).fit([[3, 4, 5], [1, 1, 1]]),
        lambda: fuse(stack_outputs([[3], [4], [5]]), rule=rule),
        lambda: FusionRuleClassifier([Centroids(), Centroids(2)], rule=rule).fit(*iris),
    ):
        with pytest.raises(ValueError, match=r"only labels. Use rule='vote'"):
            call()
    mixed = FusionRuleClassifier([Centroids(), SoftCentroids()], rule=rule)
    assert mixed.fit(*iris).score(*iris) > 0.9
