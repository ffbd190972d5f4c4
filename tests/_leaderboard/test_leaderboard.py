"""What the leaderboard computes, against scikit-learn and scipy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import (
    f1_score,
    get_scorer,
    hinge_loss,
    log_loss,
    make_scorer,
    roc_auc_score,
)
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from sklearn_consensus import (
    BaseCombiner,
    CalibratedPoolCombiner,
    DawidSkeneCombiner,
    DecisionClassifier,
    FixedRuleCombiner,
    FunctionClassifier,
    FusionRuleClassifier,
    GreedyCombiner,
    MemberOutputs,
    class_shares,
    leaderboard,
    stack_outputs,
)

from .panels import draw, draw_judges, draw_labels, draw_outputs, frame, hide

COLUMNS = [
    "name",
    "kind",
    "score",
    "low",
    "high",
    "gain",
    "gain_low",
    "gain_high",
    "answered",
    "n_labelled",
    "contribution",
    "contribution_low",
    "contribution_high",
]


def test_the_default_board():
    outputs, y = draw_outputs(400)
    board = leaderboard(outputs, y)
    table = pd.DataFrame(board)
    assert list(table) == COLUMNS and board.best_member == "m0"
    assert set(table["name"][table["kind"] == "combiner"]) == {"calibrated pool", "mean"}
    assert table["score"].is_monotonic_decreasing
    assert table["contribution"].isna().equals(table["kind"] == "combiner")
    assert_frame_equal(table, pd.DataFrame(leaderboard(outputs, y)), check_exact=True)


def test_accuracy_gets_wilsons_interval():
    """Where the best member is far ahead, it was not chosen by luck."""
    probas, y = draw(150, noises=(0.1, 2.5, 3))
    table = frame(stack_outputs(probas), y, combiners=[], confidence_level=0.9)
    for name, p in probas.items():
        test = binomtest(np.count_nonzero(p.argmax(axis=1) == y), len(y))
        expected = test.statistic, *test.proportion_ci(0.9, "wilson")
        assert_allclose(table.loc[name, ["score", "low", "high"]].astype(float), expected)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "scoring",
    ["accuracy", "neg_log_loss", "roc_auc_ovr", "f1_macro", "matthews_corrcoef"],
)
def test_scores_are_the_scorers(scoring, weighted):
    probas, y = draw(200, n_classes=3)
    weights = {"sample_weight": 1 + np.arange(200) % 3} if weighted else {}
    table = frame(stack_outputs(probas), y, combiners=["sum"], scoring=scoring, **weights)
    model = FunctionClassifier(lambda X: X, classes=range(3))
    for name, p in (probas | {"sum": np.mean([*probas.values()], axis=0)}).items():
        row = table.loc[name]
        assert row["score"] == pytest.approx(get_scorer(scoring)(model, p, y, **weights))
        assert row["low"] < row["score"] < row["high"]
        assert row["gain"] == pytest.approx(row["score"] - table.loc["m0", "score"])


def test_a_scorer_sees_the_users_labels():
    table, y = draw_labels(100, n_classes=2)
    found = frame(table, y, scoring=make_scorer(f1_score, pos_label="cat"))
    assert found.loc["m1", "score"] == f1_score(y, table["m1"], pos_label="cat")


def test_a_scorer_may_need_a_decision_function():
    outputs, y = draw_outputs(100)
    scorer = make_scorer(
        hinge_loss, greater_is_better=False, response_method="decision_function"
    )
    assert frame(outputs, y, scoring=scorer)["score"].notna().all()


def test_the_papers_rules_are_scored_by_what_they_give():
    outputs, y = draw_outputs(100)
    rules = ["yayambo", "condorcet"]
    loss = frame(outputs, y, combiners=rules, scoring="neg_log_loss")["score"]
    assert loss.index[loss.isna()].tolist() == ["condorcet"] == [loss.index[-1]]
    assert frame(outputs, y, combiners=rules, scoring="roc_auc")["score"].min() > 0.7


@pytest.mark.parametrize(
    ("combiner", "tolerance"),
    # The pool goes on from each fold's solution, and stops near the minimum.
    [(CalibratedPoolCombiner(alpha=1), 1e-3), (GreedyCombiner(), 1e-9)],
)
def test_a_trained_combiner_and_the_contributions_are_out_of_fold(combiner, tolerance):
    (outputs, y), cv = draw_outputs(300), KFold(3)

    def loss(X):
        return log_loss(
            y, cross_val_predict(combiner, X, y, cv=cv, method="predict_proba")
        )

    table = frame(outputs, y, combiners={"c": combiner}, scoring="neg_log_loss", cv=cv)
    assert table.loc["c", "score"] == pytest.approx(-loss(outputs))
    lost = loss(outputs[:, ["m0", "m1"]]) - loss(outputs)
    assert table.loc["m2", "contribution"] == pytest.approx(lost, abs=tolerance)
    assert not hasattr(combiner, "classes_")


def test_a_combiner_that_recalls_rows_gains_nothing_unless_groups_are_left_out():
    probas, _ = draw(100)
    y, groups = np.random.default_rng(1).integers(2, size=100), np.tile(range(100), 5)
    outputs, recall = stack_outputs(probas), {"c": KNeighborsClassifier(1)}
    assert frame(outputs, y, combiners=recall).loc["c", "score"] < 0.65
    copies = outputs[groups], y[groups]
    leaky, grouped = (frame(*copies, combiners=recall, groups=g) for g in (None, groups))
    assert leaky.loc["c", "score"] == 1 and grouped.loc["c", "score"] < 0.65
    widths = [(t["high"] - t["low"])["m1"] for t in (leaky, grouped)]
    assert widths[1] / widths[0] == pytest.approx(5**0.5, rel=0.1)


def test_rows_that_no_fold_tests_are_not_answered():
    table = frame(*draw_outputs(200), cv=TimeSeriesSplit(3))
    assert table["answered"][["calibrated pool", "mean"]].tolist() == [0.75, 1]


@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss", "roc_auc"])
def test_gaps(scoring):
    probas, y = draw(300, noises=(0.3, 1.5, 2))
    probas["m0"][:100] = probas["m1"][250:] = np.nan
    for p in probas.values():
        p[:10] = np.nan
    metric = {
        "accuracy": lambda y, p: np.mean(p.argmax(axis=1) == y),
        "neg_log_loss": lambda y, p: -log_loss(y, p),
        "roc_auc": lambda y, p: roc_auc_score(y, p[:, 1]),
    }[scoring]
    table = frame(stack_outputs(probas), y, scoring=scoring)
    assert_allclose(table["answered"][["m0", "m1", "mean"]], np.divide([20, 24, 29], 30))
    assert table["score"]["m1"] == pytest.approx(metric(y[10:250], probas["m1"][10:250]))
    other, best = (metric(y[100:250], probas[name][100:250]) for name in ("m1", "m0"))
    assert table["gain"]["m1"] == pytest.approx(other - best)


def test_a_member_with_a_few_lucky_answers_or_none_is_not_the_best():
    table, y = draw_labels(200)
    table["lucky"], table["silent"] = np.where(np.arange(200) < 3, y, None), None
    board = leaderboard(table, y)
    assert board.best_member == "m0"
    assert board["name"][-2:].tolist() == ["lucky", "silent"]
    assert board["low"][-2] < 0.5 and np.isnan(board["score"][-1])


def test_members_that_ran_two_folds_can_be_best_beside_one_that_ran_all():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2000)
    probas = {
        name: 1 / (1 + np.exp(1 - 2 * y - noise * rng.normal(size=2000)))
        for name, noise in [("good", 0.6), ("fair", 1.2), ("weak", 1.5)]
    }
    probas["good"][800:] = probas["fair"][800:] = np.nan
    outputs = stack_outputs(probas, classes=[0, 1])
    table = frame(outputs, y, combiners=["sum"], max_contributions=0)
    assert table.index[0] == "good" and table["gain"]["good"] == 0
    assert table["gain_low"]["sum"] < 0 and table["score"].is_monotonic_decreasing


def test_a_crowd_is_compared_with_one_of_its_busy_workers():
    rng = np.random.default_rng(0)
    y, activity = rng.integers(2, size=1500), 0.6 / np.arange(1, 201) ** 0.8
    answers = np.where(rng.random((1500, 200)) < 0.8, y[:, None], 1 - y[:, None])
    answers = np.where(rng.random(answers.shape) < activity, answers, np.nan)
    board = leaderboard(answers, y, combiners=["sum"], max_contributions=0)
    assert board.best_member in ("0", "1")
    assert board["name"][0] == "sum" and board["gain_low"][0] > 0


def test_a_pipeline_whose_first_steps_may_have_seen_the_labels_is_refused():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 500)), rng.integers(2, size=100)
    ensemble = FusionRuleClassifier([GaussianNB()], keep_outputs=True)
    pipeline = make_pipeline(SelectKBest(k=20), ensemble).fit(X, y)
    with pytest.raises(ValueError, match=r"inside each member.*pipeline\[-1\]"):
        leaderboard(pipeline)


@pytest.mark.parametrize("function", [leaderboard, class_shares])
@pytest.mark.parametrize("models", [[GaussianNB()], [("nb", GaussianNB())], GaussianNB()])
def test_models_are_told_from_their_outputs(function, models):
    with pytest.raises(TypeError, match="cross_val_outputs"):
        function(models, [0, 1])


def test_a_stray_answer_that_stops_the_scorer_is_named():
    table, y = draw_labels(100)
    table.iloc[5, 0] = "maybe"
    with pytest.raises(ValueError, match=r"'maybe'.*missing_values"):
        leaderboard(table, y, scoring="roc_auc_ovr", combiners=[])


@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss", "roc_auc", "f1"])
def test_a_flawless_member_is_not_certain_to_stay_so(scoring):
    y = np.arange(40) % 2
    table = frame(np.c_[y, y], y, combiners=[], scoring=scoring)
    assert (table["score"] - table["low"] > 0.02).all()
    assert_allclose(table["high"], table["score"], atol=1e-12)
    assert table["gain_low"].iloc[1] < 0 < table["gain_high"].iloc[1]


def test_a_score_with_no_fixed_best_is_not_cut_off_there():
    y = np.arange(100) % 2
    profit = make_scorer(lambda y, said: float(np.sum(said * (5 * y - 1))))
    row = frame(y[:, None], y, combiners=[], scoring=profit).iloc[0]
    assert row["low"] < row["score"] == 200 < row["high"]


def test_every_form_of_a_table_gives_the_same_board():
    table, y = draw_labels(120)
    table.iloc[::4, 1] = None
    table.index = ids = pd.Index([f"row {i:03}" for i in range(120)])
    rows = table.stack().dropna().reset_index().sample(frac=1, random_state=0)
    options = {"combiners": [DawidSkeneCombiner(), "vote"]}
    expected = frame(table, hide(y, 60), **options)
    some = pd.Series(hide(y, 60), ids).dropna()[::-1]
    for X, more in [
        (table, {}),
        (MemberOutputs.from_long(*rows.to_numpy().T), {}),
        (table.fillna("?"), {"missing_values": "?"}),
        (
            table.apply(lambda column: column.str.upper()),
            {"classes": ["eel", "dog", "cat"]},
        ),
    ]:
        assert_frame_equal(frame(X, some, **options, **more), expected)


def test_arrays_of_probabilities():
    outputs, y = draw_outputs(100)
    expected, array = leaderboard(outputs, y)["score"], np.asarray(outputs)
    assert_allclose(leaderboard(array, y)["score"], expected)
    assert_allclose(leaderboard(array[:, :, 1], y, input="proba")["score"], expected)


class TestContribution:
    def test_it_is_bounded(self):
        class Counted(BaseCombiner):
            fits = 0

            def learn(self, outputs, y, sample_weight):
                Counted.fits += 1
                self.weights_ = np.array([float(name[1:]) for name in outputs.members])

            def combine(self, outputs):
                return np.asarray(outputs).mean(axis=1)

        outputs, y = draw_outputs(100, noises=np.ones(200))
        table = frame(outputs, y, combiners=[Counted()])
        assert Counted.fits == 5 * (1 + 15)
        assert set(table["contribution"].dropna().index) == {
            f"m{m}" for m in range(185, 200)
        }
        table = frame(outputs, y, combiners=["sum"], max_contributions=None)
        assert table["contribution"].count() == 200

    def test_a_member_that_alone_answers_some_rows_is_missed_on_them(self):
        y = np.arange(100) % 2
        table = np.where(
            np.c_[np.arange(100) < 60, np.arange(100) >= 60], y[:, None], None
        )
        assert_allclose(
            frame(table, y, combiners=["sum"])["contribution"][["0", "1"]], [0.3, 0.2]
        )

    def test_given_weights_lose_that_of_the_member(self):
        outputs, y = draw_outputs(200)
        rule = FixedRuleCombiner(weights=[0, 1, 0])
        found = frame(outputs, y, combiners=[rule])["contribution"]
        assert_allclose(found[["m0", "m1", "m2"]], [0, np.nan, 0])

    @pytest.mark.parametrize("as_labels", [False, True])
    def test_the_pools_refits_agree_with_new_fits(self, as_labels):
        class FittedAnew(CalibratedPoolCombiner):
            pass

        probas, y = draw(400, noises=(0.5, 1.5, 2, 30), n_classes=3)
        probas["m1"][:100] = np.nan
        if as_labels:
            probas = {
                m: np.where(p[:, 0] >= 0, p.argmax(axis=1), None)
                for m, p in probas.items()
            }
        quick, anew = (
            frame(
                stack_outputs(probas), y, combiners={"c": c}, scoring="neg_log_loss", cv=3
            )
            for c in (CalibratedPoolCombiner(), FittedAnew())
        )
        assert_frame_equal(quick.iloc[:, :9], anew.iloc[:, :9])
        inside = anew["contribution"].between(
            quick["contribution_low"], quick["contribution_high"]
        )
        assert inside.drop("c").all() and quick["contribution_low"]["m0"] > 0.05

    def test_a_near_copy_that_the_pool_left_out_takes_a_members_place(self):
        probas, y = draw(1000, noises=(0.2, 3))
        noise = np.random.default_rng(1).normal(size=(1000, 2))
        probas["copy"] = softmax(np.log(probas["m0"]) + noise, axis=1)
        outputs, pool = stack_outputs(probas), CalibratedPoolCombiner()
        assert pool.fit(outputs, y).weights_[2] == 0
        table = frame(outputs, y, combiners=[pool])
        behind = table["score"]["m0"] - table["score"]["copy"]
        assert table["contribution"]["m0"] == pytest.approx(behind, abs=0.015)

    def test_the_pool_searches_for_its_penalties_once_in_each_fold(self, monkeypatch):
        learn, fits = CalibratedPoolCombiner.learn, []
        monkeypatch.setattr(
            CalibratedPoolCombiner, "learn", lambda *args: fits.append(learn(*args))
        )
        table = frame(*draw_outputs(100, noises=np.ones(20)))
        assert len(fits) == 5 and table["contribution"].count() == 15

    def test_a_frozen_combiner_has_none(self):
        frozen = FrozenEstimator(CalibratedPoolCombiner().fit(*draw_outputs(200, 1)))
        outputs, y = draw_outputs(200)
        table = frame(outputs, y, combiners={"c": frozen})
        assert table["score"]["c"] == pytest.approx(frozen.score(outputs, y))
        assert table["contribution"].isna().all()


class TestBaseline:
    @pytest.mark.parametrize("weighted", [False, True])
    @pytest.mark.parametrize(
        "scoring", ["accuracy", "neg_log_loss", "roc_auc_ovr", "f1_macro"]
    )
    def test_it_is_the_score_of_the_class_shares(self, scoring, weighted):
        outputs, y = draw_outputs(100, noises=[1], n_classes=3)
        weights = {"sample_weight": 1 + y + np.arange(100) % 3} if weighted else {}
        board = leaderboard(outputs, y, combiners=[], scoring=scoring, **weights)
        dummy = DummyClassifier().fit(y, y, **weights)
        assert board.baseline == pytest.approx(
            get_scorer(scoring)(dummy, y, y, **weights)
        )
        assert board.beats_baseline and "beats" not in str(board)

    def test_an_ensemble_that_finds_no_positive_does_not_beat_it(self):
        rng = np.random.default_rng(0)
        y = (np.arange(1000) % 20 == 0).astype(int)
        board = leaderboard(draw_judges(rng, y, [0.65] * 3), y, max_contributions=0)
        assert board["name"][0] == "calibrated pool" and board["gain_low"][0] > 0
        assert "The baseline is 0.950, and no row clearly beats it." in str(board)

    def test_luck_among_many_members_does_not_beat_it(self):
        rng, y = np.random.default_rng(0), np.arange(200) % 2
        boards = [
            leaderboard(draw_judges(rng, y, [0.5] * 30), y, combiners=[])
            for _ in range(20)
        ]
        assert sum(board.beats_baseline for board in boards) <= 1

    def test_a_score_that_it_does_not_have(self):
        y = (np.arange(100) % 3 == 0).astype(int)
        precision = make_scorer(lambda y, said: int(y @ said) / int(said.sum()))
        board = leaderboard(y[:, None], y, combiners=[], scoring=precision)
        assert np.isnan(board.baseline) and "baseline" not in str(board)


def test_a_decision_is_scored_by_its_predictions():
    (outputs, y), cv = draw_outputs(300), KFold(3)
    decision = DecisionClassifier(CalibratedPoolCombiner(), costs={(1, 0): 20})
    combiners = {"decision": decision, "pool": CalibratedPoolCombiner()}
    table = frame(outputs, y, combiners=combiners, scoring="recall", cv=cv)
    expected = cross_val_predict(decision, outputs, y, cv=cv)[y == 1].mean()
    assert table["score"]["pool"] < table["score"]["decision"] == pytest.approx(expected)
    assert table["contribution_low"].count() == 3


def test_any_classifier_is_a_combiner():
    outputs, y = draw_outputs(200)
    table = frame(outputs, y, combiners=[LogisticRegression(), DummyClassifier()])
    assert table["gain_high"]["dummyclassifier"] < 0 < table["gain"]["logisticregression"]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"y": None}, ValueError, "about 50 rows chosen at random"),
        ({"y": [None] * 50}, ValueError, "about 50 rows chosen at random"),
        ({"y": [0, 1]}, ValueError, "inconsistent numbers"),
        (
            {"y": [1] * 50, "scoring": "roc_auc"},
            ValueError,
            "No labelled row has the classes",
        ),
        ({"confidence_level": 95}, ValueError, "confidence_level must be"),
        ({"scoring": ["accuracy", "f1"]}, TypeError, "one scorer"),
        ({"scoring": lambda *_: {"a": 1}}, TypeError, "one number"),
        ({"scoring": "acuracy"}, ValueError, "acuracy"),
        ({"combiners": ["mode"]}, ValueError, "must be one of"),
        ({"combiners": [CalibratedPoolCombiner]}, TypeError, "must be a classifier"),
        ({"groups": [0, 1]}, ValueError, "one group for each"),
        ({"max_contributions": -1}, ValueError, "max_contributions"),
        ({"outputs": LogisticRegression()}, TypeError, "cross_val_outputs"),
    ],
)
def test_bad_input(options, error, message):
    outputs, y = draw_outputs(50)
    with pytest.raises(error, match=message):
        leaderboard(**{"outputs": outputs, "y": y} | options)
