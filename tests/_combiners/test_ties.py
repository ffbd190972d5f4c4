"""A tie between answers goes to the earliest member, so spelling decides nothing."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification
from sklearn.ensemble import VotingClassifier
from sklearn.tree import DecisionTreeClassifier

from sklearn_consensus import (
    CascadeClassifier,
    ConsensusClassifier,
    DawidSkeneCombiner,
    FixedRuleCombiner,
    FusionRuleClassifier,
    MemberOutputs,
    krippendorff_alpha,
    to_onnx,
)
from sklearn_consensus._export.graph import start_session

from ..combiners import each
from ..crowds import independent_judges
from ..stored import FOLDER

RULES = ["sum", "product", "majority", "vote", "borda", "log_pool"]


def earliest_of_the_commonest(row):
    given = [answer for answer in row if answer >= 0]
    return max(given, key=given.count)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("form", ["table", "long"])
def test_equals_a_loop_over_the_answers(rule, form):
    table = np.random.default_rng(0).integers(-1, 4, size=(300, 5))
    table = X = table[(table >= 0).any(axis=1)]
    if form == "long":
        X = MemberOutputs.from_long(*np.nonzero(table >= 0), table[table >= 0])
    combiner = FixedRuleCombiner(rule=rule, missing_values=-1).fit(X)
    expected, probas = (
        list(map(earliest_of_the_commonest, table)),
        combiner.predict_proba(X),
    )
    assert_array_equal(combiner.predict(X), expected)
    assert_array_equal(probas.argmax(axis=1), expected)
    assert_array_equal(combiner.predict_top_k(X, 2)[:, 0], expected)
    first = FixedRuleCombiner(rule=rule, ties="first", missing_values=-1).fit(X)
    assert (first.predict(X) != expected).any()
    assert_allclose(probas, first.predict_proba(X), atol=2e-9, rtol=0)
    assert_allclose(probas.sum(axis=1), 1, atol=1e-14, rtol=0)


@each([FixedRuleCombiner(rule="vote"), DawidSkeneCombiner()])
@pytest.mark.parametrize("seed", range(3))
def test_counts_do_not_depend_on_spelling(combiner, seed):
    codes, _ = independent_judges([0.7, 0.7], 2000, seed=seed)
    wins = []
    for other in ("new", "a_new"):
        X = np.array(["baseline", other])[codes.T]
        wins.append(combiner.fit(X).predict(X) == "baseline")
    assert_array_equal(*wins)
    assert np.mean(wins) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_a_few_answers_from_a_third_judge_leave_the_disputes_as_ties(seed):
    codes, _ = independent_judges([0.7] * 3, 2000, seed=seed)
    codes[2, 5:] = -1
    predicted = DawidSkeneCombiner(missing_values=-1).fit_predict(codes.T)
    assert_array_equal(predicted[5:], codes[0, 5:])


@each([FixedRuleCombiner(), FixedRuleCombiner(rule="vote"), DawidSkeneCombiner()])
@pytest.mark.parametrize("n_repeated", [3, 2000])
def test_counts_of_repeated_runs_do_not_depend_on_spelling(combiner, n_repeated):
    codes, _ = independent_judges([0.7] * 4, 2000)
    codes[2:, n_repeated:] = -1
    runs, samples = np.nonzero(codes >= 0)
    wins, alphas = [], []
    for other in ("new", "a_new"):
        answers = np.array(["baseline", other])[codes[codes >= 0]]
        X = MemberOutputs.from_long(samples, runs % 2, answers, repeats="average")
        wins.append(combiner.fit(X).predict(X) == "baseline")
        alphas.append(krippendorff_alpha(X))
    assert_array_equal(*wins)
    assert_allclose(*alphas)
    assert np.mean(wins) == pytest.approx(0.5, abs=0.03)


def test_a_member_of_weight_zero_has_no_say():
    X = [["a", "b", "a"]]
    assert FixedRuleCombiner(weights=[0, 1, 1]).fit(X).predict(X).tolist() == ["b"]


def test_probabilities_keep_the_first_class_unless_they_are_read_as_votes():
    X = np.array([[[0.0, 1.0], [1.0, 0.0]]])
    assert FixedRuleCombiner(rule="sum").fit(X).predict(X).tolist() == [0]
    assert FixedRuleCombiner(rule="vote").fit(X).predict(X).tolist() == [1]


def test_an_unknown_option_is_refused():
    with pytest.raises(ValueError, match="ties must be"):
        FixedRuleCombiner(ties="random").fit([[0, 1]])


def test_a_stored_combiner_keeps_the_first_class():
    combiner = pickle.loads((FOLDER / "v3-votes.pkl").read_bytes())
    assert combiner.ties == "first"
    assert combiner.predict([["b", "a", "?"]]).tolist() == ["a"]


X, Y = make_classification(600, n_informative=5, n_classes=3, random_state=0)
X = X.astype(np.float32)
TREES = [
    (f"tree{seed}", DecisionTreeClassifier(max_features=2, random_state=seed))
    for seed in range(4)
]


def test_fusion_rule_classifier_equals_hard_voting():
    models = FusionRuleClassifier(TREES, rule="vote"), VotingClassifier(TREES)
    assert_array_equal(*(m.fit(X[:300], Y[:300]).predict(X[300:]) for m in models))


@pytest.mark.parametrize(
    ("combiner", "n_members"),
    [
        (FixedRuleCombiner(rule="vote"), 4),
        (FixedRuleCombiner(rule="sum"), 4),
        (DawidSkeneCombiner(), 2),
    ],
    ids=["vote", "sum", "dawid_skene"],
)
def test_an_ensemble_its_cascade_and_its_graph_follow_the_earliest_member(
    combiner, n_members
):
    # A hard VotingClassifier gives answers and no probabilities.
    members = [VotingClassifier([tree]).fit(X[:300], Y[:300]) for tree in TREES]
    members, new = members[:n_members], X[300:]
    answers = np.transpose([member.predict(new) for member in members])
    expected = list(map(earliest_of_the_commonest, answers))
    ensemble = ConsensusClassifier(members, combiner, prefit=True).fit(new)
    assert_array_equal(ensemble.predict(new), expected)

    # The last member is the cheapest, so it is called first.
    cascade = CascadeClassifier(ensemble, member_costs=[4, 3, 2, 1][:n_members]).fit(new)
    assert_array_equal(cascade.predict(new), expected)
    pytest.importorskip("skl2onnx", exc_type=ImportError)
    session = start_session(to_onnx(ensemble, new))
    assert_array_equal(session.run(None, {"X": new})[0], expected)
