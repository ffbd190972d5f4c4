import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score, make_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from sklearn_consensus import (
    CalibratedPoolCombiner,
    ConsensusClassifier,
    DecisionClassifier,
    FixedRuleCombiner,
    FusionRuleClassifier,
    to_onnx,
)

from .helpers import assert_exported, make_data, operators

pytest.importorskip("skl2onnx", exc_type=ImportError)

X, y = make_data()
TREE = DecisionTreeClassifier(max_depth=3, random_state=0)
MEMBERS = [LogisticRegression(), GaussianNB(), TREE]
COSTS = {(2, 0): 6, (2, 1): 6}
KAPPA = make_scorer(cohen_kappa_score, weights="quadratic", labels=[1, 0, 2])


@pytest.mark.parametrize(
    "clf",
    [
        DecisionClassifier(ConsensusClassifier(MEMBERS), costs=COSTS),
        DecisionClassifier(FusionRuleClassifier(MEMBERS, rule="vote"), costs="squared"),
        DecisionClassifier(LogisticRegression(), scoring=KAPPA, order=[1, 0, 2]),
        make_pipeline(StandardScaler(), DecisionClassifier(GaussianNB(), costs=COSTS)),
        ConsensusClassifier(
            MEMBERS, DecisionClassifier(CalibratedPoolCombiner(), costs=COSTS)
        ),
    ],
)
def test_the_graph_makes_the_decision(clf):
    assert_exported(clf.fit(X, y), X)
    assert (clf.predict(X) != clf.predict_proba(X).argmax(axis=1)).any()


def test_a_member_votes_for_its_decision():
    member = DecisionClassifier(GaussianNB(), costs=COSTS)
    assert_exported(FusionRuleClassifier([member, TREE], rule="vote").fit(X, y), X)


def test_members_of_weight_zero_are_left_out():
    decision = DecisionClassifier(FixedRuleCombiner(weights=[1, 1, 0]), costs=COSTS)
    model = assert_exported(ConsensusClassifier(MEMBERS, decision).fit(X, y), X)
    assert not any("Tree" in name for name in operators(model))


def test_a_decision_on_saved_outputs_has_no_members():
    clf = DecisionClassifier(FixedRuleCombiner()).fit([[0, 1]])
    with pytest.raises(TypeError, match="has no members"):
        to_onnx(clf, [[0, 1]])
