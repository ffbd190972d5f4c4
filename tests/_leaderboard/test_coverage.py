"""Whether the intervals hold the truth, by simulation, and what a few labels can do."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest
from sklearn.metrics import get_scorer

from sklearn_consensus import (
    DawidSkeneCombiner,
    FixedRuleCombiner,
    FunctionClassifier,
    class_shares,
    leaderboard,
)

from .panels import NAMES, draw, draw_judges, draw_labels, draw_outputs, frame, hide


def wilson_width(hits):
    return np.ptp(binomtest(hits.sum(), len(hits)).proportion_ci(0.9, "wilson"))


@pytest.mark.parametrize(
    "scoring",
    ["accuracy", "neg_log_loss", pytest.param("roc_auc", marks=pytest.mark.slow)],
)
def test_score_and_gain_with_all_labels(scoring):
    population, y = draw(200_000, 1000, (0.8, 1.1))
    population["sum"] = np.mean([*population.values()], axis=0)
    model, scorer = FunctionClassifier(lambda X: X, classes=[0, 1]), get_scorer(scoring)
    truth = pd.Series({name: scorer(model, p, y) for name, p in population.items()})
    scores, gains = [], []
    for seed in range(150):
        board = leaderboard(
            *draw_outputs(200, seed, (0.8, 1.1)),
            combiners=["sum"],
            scoring=scoring,
            confidence_level=0.9,
            max_contributions=0,
        )
        table = pd.DataFrame(board).set_index("name").loc[truth.index]
        scores += list(truth.between(table["low"], table["high"]))
        gain = truth - truth[board.best_member]
        gains.append(gain.between(table["gain_low"], table["gain_high"]).all())
    # The gains' intervals allow for any member being the best, so they hold more often.
    assert 0.86 < np.mean(scores) < 0.96 and 0.87 < np.mean(gains) < 1


def test_the_best_of_fifty_equal_members():
    rng, held = np.random.default_rng(0), []
    for _ in range(40):
        y = rng.integers(2, size=500)
        board = leaderboard(draw_judges(rng, y, [0.8] * 50), y, combiners=[])
        gains = (board["gain_low"] <= 0) & (board["gain_high"] >= 0)
        held.append((board["low"][0] <= 0.8 <= board["high"][0], gains.all()))
    assert (np.mean(held, axis=0) >= 0.9).all()
    assert board["name"][0] == board.best_member
    wilson = binomtest(round(500 * board["score"][1]), 500).proportion_ci(0.95, "wilson")
    assert_allclose([board["low"][1], board["high"][1]], wilson)


def test_many_members_do_not_hide_the_gain_of_a_combiner():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=500)
    answers = draw_judges(rng, y, [0.8] * 3 + [0.6] * 47)
    few, many = (
        frame(answers[:, :n], y, combiners={"c": rule}, max_contributions=0).loc["c"]
        for n in (3, 50)
        for rule in [FixedRuleCombiner(weights=np.arange(n) < 3)]
    )
    assert 0 < many["gain_low"] == pytest.approx(few["gain_low"])


def test_contributions_from_fifty_labels():
    rng, accuracies, held = np.random.default_rng(0), [0.9, 0.7, 0.7, 0.65, 0.6], []
    vote = FixedRuleCombiner(rule="vote")

    def score(answers):
        return vote.fit(answers).score(answers, y)

    y = rng.integers(2, size=100_000)
    answers = draw_judges(rng, y, accuracies)
    truth = [score(answers) - score(np.delete(answers, m, axis=1)) for m in range(5)]
    for rows in np.split(np.arange(3000), 60):
        table = frame(answers[rows], y[rows], combiners=[vote]).loc[list("01234")]
        low, high = table["contribution_low"], table["contribution_high"]
        held.append((low <= truth) & (truth <= high))
    assert np.mean(held) > 0.92 and (high - low).max() < 0.35


@pytest.mark.slow
def test_a_few_labels_give_narrower_intervals_that_still_cover():
    table, y = draw_labels(1500)
    accuracy, share, results = np.mean(table["m3"] == y), np.mean(y == "dog"), []
    for seed in range(100):
        some = hide(y, 50, seed)
        known, level = pd.notna(some), {"confidence_level": 0.9}
        row = frame(table, some, combiners=[], **level).loc["m3"]
        dog = pd.DataFrame(class_shares(table, some, **level)).iloc[1]
        for found, truth, hits in [
            (row, accuracy, table["m3"] == y),
            (dog, share, y == "dog"),
        ]:
            width = (found["high"] - found["low"]) / wilson_width(hits[known])
            results.append((found["low"] <= truth <= found["high"], width))
    coverage, width = np.reshape(results, (-1, 2, 2)).mean(axis=0).T
    assert (coverage > 0.85).all() and (width < 0.8).all()


def test_the_labels_correct_a_bias_that_all_members_share():
    table, y = draw_labels(3000)
    missed = (y == "eel") & (np.arange(3000) % 2 == 0)
    table[missed] = "cat"
    found = class_shares(table, hide(y, 200))
    assert found["class"].tolist() == NAMES.tolist()
    assert found["share"].sum() == pytest.approx(1)
    counted = np.mean(DawidSkeneCombiner().fit_predict(table) == "eel")
    assert counted < found["low"][2] < np.mean(y == "eel") < found["high"][2]


def test_class_shares_with_all_labels_are_counts():
    table, y = draw_labels(100)
    found, test = class_shares(table, y), binomtest(np.count_nonzero(y == "cat"), 100)
    assert_allclose(
        [found[key][0] for key in ("share", "low", "high")],
        [test.statistic, *test.proportion_ci(method="wilson")],
    )


def test_a_class_that_no_label_shows_may_still_occur():
    table, y = draw_labels(500, n_classes=2)
    found = class_shares(table, hide(y, 50), classes=NAMES)
    assert found["share"][2] == found["low"][2] == 0 and 0.03 < found["high"][2] < 0.1


@pytest.mark.slow
def test_trained_combiners_and_other_scores_take_a_few_labels():
    table, y = draw_labels(1000)
    some = hide(y, 50)
    board = frame(table, some, combiners={"pool": "sum", "ds": DawidSkeneCombiner()})
    right = np.mean(DawidSkeneCombiner().fit_predict(table) == y)
    assert (
        board["low"]["ds"] < right < board["high"]["ds"] and board["answered"].min() == 1
    )
    known, options = pd.notna(some), {"scoring": "f1_macro", "combiners": ["sum"]}
    pd.testing.assert_frame_equal(
        frame(table, some, **options), frame(table[known], y[known], **options)
    )


@pytest.mark.parametrize("n_wrong", [0, 1, 2])
def test_log_loss_of_a_member_that_rules_out_the_truth_on_one_row_in_100(n_wrong):
    """Wilson's interval for the error rate holds the truth at just these counts."""
    truth, y = 0.01 * np.log(np.finfo(float).eps), np.arange(100) % 2
    probas = np.eye(2)[y ^ (np.arange(100) < n_wrong)][:, None]
    board = leaderboard(probas, y, scoring="neg_log_loss", combiners=[])
    assert board["low"][0] <= truth <= board["high"][0]
