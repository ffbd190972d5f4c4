"""Rows that the members of positive weight do not answer."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from sklearn_consensus import (
    CalibratedPoolCombiner,
    CascadeClassifier,
    ConsensusClassifier,
    DecisionClassifier,
    FixedRuleCombiner,
    FunctionClassifier,
    GreedyCombiner,
    MajorityGraphDisplay,
    RankCombiner,
    RejectOptionClassifier,
    UnansweredError,
    YayamboCombiner,
)
from sklearn_consensus._members.calling import fitted

pytestmark = pytest.mark.filterwarnings("ignore:Member .* is absent")

CLASSES = np.array(["negative", "positive"])
_random = np.random.default_rng(0)
_truth = (_random.random(1000) < 0.7).astype(int)
# A row of X is a number. Each judge is a noisy copy of the one before it.
X, Y = np.arange(1000)[:, None], CLASSES[_truth]
ACCURACY = {"best": 0.97, "good": 0.88, "weak": 0.7}
_flips = _random.random((3, 1000)) < [[0.03], [0.1], [0.25]]
RIGHT = dict(zip(ACCURACY, _flips.cumsum(axis=0) % 2 == 0, strict=True))
RULES = [FixedRuleCombiner(), FixedRuleCombiner(rule="vote"), RankCombiner()]
COSTS = {("positive", "negative"): 15}


class Judges:
    def __init__(self):
        self.fails = {name: [] for name in ACCURACY}
        self.asked = {name: [] for name in ACCURACY}

    def ask(self, name, X):
        rows = np.ravel(X)
        if self.fails[name] == "down":
            raise ConnectionError("HTTP 503")
        self.asked[name] += rows.tolist()
        is_positive = _truth[rows] == RIGHT[name][rows]
        probas = np.where(is_positive, ACCURACY[name], 1 - ACCURACY[name])
        return np.where(np.isin(rows, self.fails[name]), np.nan, probas)

    def panel(self, combiner, names=ACCURACY, **options):
        members = [
            (name, FunctionClassifier(partial(self.ask, name), classes=CLASSES))
            for name in names
        ]
        return ConsensusClassifier(members, combiner, on_member_error="absent", **options)

    def start_again(self, **fails):
        self.__init__()
        self.fails.update(fails)


@pytest.fixture
def judges():
    return Judges()


@pytest.mark.parametrize("block_rows", [16, 1000])
@pytest.mark.parametrize("cascade", [False, True])
@pytest.mark.parametrize("rule", RULES)
def test_without_data_the_error_holds_what_was_paid_for(
    judges, rule, cascade, block_rows, monkeypatch
):
    monkeypatch.setattr(fitted, "_MAX_BLOCK_ROWS", block_rows)
    panel = judges.panel(rule).fit()
    model = CascadeClassifier(panel, member_costs=[1, 2, 3]).fit() if cascade else panel
    frame = pd.DataFrame(X[:50], index=range(100, 150))
    expected = panel.predict(frame)
    judges.start_again(**dict.fromkeys(ACCURACY, (3, 40)))
    with pytest.raises(UnansweredError, match="2 of 50 samples, the first at row 3") as e:
        model.predict(frame)
    error = pickle.loads(pickle.dumps(e.value))
    gaps = error.unanswered
    assert error.outputs.index[gaps].tolist() == [103, 140]
    assert_array_equal(panel.combiner_.predict(error.outputs[~gaps]), expected[~gaps])
    assert judges.asked["best"] == list(range(50))


@pytest.mark.parametrize("keep_outputs", [False, True])
@pytest.mark.parametrize("rule", [*RULES[:2], YayamboCombiner()])
def test_without_y_the_shares_are_those_of_the_predictions(judges, rule, keep_outputs):
    weights = np.arange(1000) % 3
    judges.start_again(**dict.fromkeys(ACCURACY, (1, 2)))
    panel = judges.panel(rule, keep_outputs=keep_outputs).fit(X, sample_weight=weights)
    assert judges.asked["best"] == list(range(1000))
    share = np.average(panel.predict(X[3:]) == "positive", weights=weights[3:])
    outputs = panel.member_outputs(X)
    alone = clone(rule).fit(outputs, sample_weight=weights)
    for model, rows in [(panel, X[1:3]), (alone, outputs[1:3])]:
        with pytest.warns(UserWarning, match="2 of 2 samples have no answer"):
            assert_allclose(model.predict_proba(rows), [[1 - share, share]] * 2)
            assert model.predict(rows).tolist() == ["positive"] * 2
            assert model.predict_confidence(rows).tolist() == [0, 0]


def test_a_rule_is_fitted_without_y_while_a_member_is_down(judges):
    judges.start_again(weak="down")
    assert judges.panel(FixedRuleCombiner()).fit(X).score(X, Y) == RIGHT["best"].mean()


def test_a_decision_makes_up_no_class_either(judges):
    panel = judges.panel(DecisionClassifier(FixedRuleCombiner(), costs=COSTS))
    judges.start_again(**dict.fromkeys(ACCURACY, (1,)))
    with pytest.raises(UnansweredError, match="1 of 5 samples"):
        panel.fit().predict(X[:5])
    rule = judges.panel(FixedRuleCombiner()).fit(X)
    with pytest.warns(UserWarning, match="1 of 5 samples"):
        assert_array_equal(panel.fit(X).predict_proba(X[:5]), rule.predict_proba(X[:5]))


def test_rows_of_fit_without_any_answer_give_no_shares():
    rule = FixedRuleCombiner(classes=CLASSES).fit([[None, None]])
    with pytest.raises(UnansweredError, match="1 of 2 samples"):
        rule.predict([["positive", None], [None, None]])


def test_wrappers_are_fitted_around_a_panel_that_saw_no_data(judges):
    judges.start_again(**dict.fromkeys(ACCURACY, (3,)))
    panel = FrozenEstimator(judges.panel(FixedRuleCombiner()).fit())
    with pytest.warns(UserWarning, match="1 of 1000 samples have no answer"):
        rejection = RejectOptionClassifier(panel, coverage=0.5).fit(X, Y)
    cascade = CascadeClassifier(panel, max_change=0.05, member_costs=[1, 2, 3]).fit(X)
    for model in (rejection, cascade):
        with pytest.raises(UnansweredError, match="Or fit the ensemble itself"):
            model.predict(X[:5])
    cascade = CascadeClassifier(judges.panel(FixedRuleCombiner()).fit(X)).fit(X)
    with pytest.warns(UserWarning, match="1 of 5 samples have no answer"):
        assert cascade.predict(X[:5])[3] == "positive"


LEARNERS = [
    CalibratedPoolCombiner(),
    GreedyCombiner(max_members=1),
    FixedRuleCombiner(weights="likelihood"),
    FixedRuleCombiner(rule="log_pool", weights="likelihood"),
    DecisionClassifier(CalibratedPoolCombiner(), costs=COSTS),
    pytest.param(YayamboCombiner(weights="likelihood"), marks=pytest.mark.slow),
    pytest.param(RankCombiner(weights="likelihood"), marks=pytest.mark.slow),
]


@pytest.mark.parametrize("combiner", LEARNERS)
def test_backups_answer_as_an_ensemble_without_the_others_would(judges, combiner):
    panel = judges.panel(combiner).fit(X, Y)
    assert panel.weights_[0] > 0 == panel.weights_[1]
    used = [name for name, w in zip(ACCURACY, panel.weights_, strict=True) if w]
    rest = judges.panel(combiner, [n for n in ACCURACY if n not in used]).fit(X, Y)
    methods = ["predict", "predict_confidence", "predict_proba", "predict_ranks"]
    for method in [name for name in methods if hasattr(panel, name)]:
        judges.start_again()
        expected = getattr(panel, method)(X[:50])
        assert not judges.asked["good"]
        expected[::7] = getattr(rest, method)(X[:50:7])
        judges.start_again(**dict.fromkeys(used, range(0, 50, 7)))
        assert_array_equal(getattr(panel, method)(X[:50]), expected)
        assert judges.asked["good"] == list(range(0, 50, 7))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda panel: panel,
        lambda panel: panel.pruned(),
        lambda panel: CascadeClassifier(panel, member_costs=[1, 2, 3]).fit(),
        lambda panel: CascadeClassifier(panel).fit(X),
    ],
)
def test_each_backup_stands_in_when_the_better_ones_are_down(judges, wrap):
    model = wrap(judges.panel(GreedyCombiner(max_members=1)).fit(X, Y))
    judges.start_again(best="down")
    assert model.score(X, Y) == RIGHT["good"].mean() and not judges.asked["weak"]
    judges.start_again(best="down", good="down")
    assert model.score(X, Y) == RIGHT["weak"].mean()
    judges.start_again(best="down", good="down", weak=[0])
    with pytest.warns(UserWarning, match="1 of 3 samples have no answer"):
        assert model.predict(X[:3])[0] == "positive"
    judges.start_again(**dict.fromkeys(ACCURACY, "down"))
    with pytest.raises(ConnectionError):
        model.predict(X)


def test_a_cascade_asks_the_backups_for_the_right_rows(judges):
    judges.start_again(best=range(500), weak=range(500))
    panel = judges.panel(GreedyCombiner(max_members=2)).fit(X, Y)
    assert (panel.weights_ > 0).tolist() == [True, True, False]
    cascade = CascadeClassifier(panel, member_costs=[1, 2, 3]).fit()
    gaps = np.flatnonzero(RIGHT["good"] & ~RIGHT["weak"])[:5].tolist()
    judges.start_again(best=gaps, good=gaps)
    assert (cascade.predict(X)[gaps] != Y[gaps]).all()
    assert judges.asked["weak"] == gaps
    assert np.flatnonzero(cascade.predict_calls(X)[:, 2]).tolist() == gaps


@pytest.mark.parametrize("combiner", [None, LEARNERS[4]])
def test_backups_survive_a_pickle(judges, combiner):
    panel = judges.panel(combiner).fit(X, Y)
    judges.start_again(best="down")
    expected = panel.predict_proba(X)
    assert_array_equal(pickle.loads(pickle.dumps(panel)).predict_proba(X), expected)


def test_the_backups_of_a_frozen_combiner_count_equally(judges):
    outputs = judges.panel(FixedRuleCombiner()).fit().member_outputs(X)
    greedy = GreedyCombiner(max_members=1).fit(outputs, Y)
    panel = judges.panel(FrozenEstimator(greedy)).fit()
    judges.start_again(best="down")
    assert_allclose(panel.predict_proba(X), np.asarray(outputs)[:, 1:].mean(axis=1))


def test_backups_count_equally_if_the_combiner_cannot_be_trained_on_them(judges):
    judges.start_again(good=range(500))
    panel = judges.panel(GreedyCombiner(), ["best", "good"], allow_absent=True)
    panel.fit(X[:500], Y[:500])
    judges.start_again(best="down")
    assert panel.score(X, Y) == RIGHT["good"].mean()


def test_a_display_draws_the_backups_that_decided(judges):
    panel = judges.panel(RankCombiner(weights="likelihood"), ["best", "good"]).fit(X, Y)
    assert panel.weights_.tolist() == [1, 0]
    judges.start_again(best="down")
    row = np.flatnonzero(~RIGHT["good"])[0]
    display = MajorityGraphDisplay.from_estimator(panel, X, sample=row)
    pyplot.close(display.figure_)
    assert display.order[0] == panel.predict(X)[row] != Y[row]


def test_a_member_that_was_given_weight_0_is_no_backup(judges):
    panel = judges.panel(FixedRuleCombiner(weights=[1, 0, 0])).fit(X, Y)
    judges.start_again(best=[0])
    with pytest.warns(UserWarning, match="1 of 2 samples have no answer"):
        assert panel.predict_confidence(X[:2])[0] == 0
    assert not judges.asked["good"] and len(panel.pruned().estimators_) == 1


@pytest.mark.parametrize("frozen", [False, True])
def test_rejection_sets_its_threshold_with_the_backups_answers(judges, frozen):
    panel = judges.panel(GreedyCombiner(max_members=1))
    judges.start_again(best=range(0, 1000, 20))
    panel = FrozenEstimator(panel.fit(X[:500], Y[:500])) if frozen else panel
    model = RejectOptionClassifier(panel, coverage=0.99).fit(X[500:], Y[500:])
    assert model.threshold_ == pytest.approx(ACCURACY["good"])
