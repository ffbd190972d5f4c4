"""Whether the intervals hold the truth, by simulation, and what a few labels can do."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest
from sklearn.metrics import get_scorer

from sklearn_consensus import (
    DawidSkeneCombiner,
    FunctionClassifier,
    class_shares,
    leaderboard,
)

from .panels import NAMES, draw, draw_labels, draw_outputs, frame, hide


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
    truth = pd.Series({name: scorer(model, own, y) for name, own in population.items()})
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
    assert 0.86 < np.mean(scores) < 0.96 and 0.87 < np.mean(gains) < 0.98


def test_a_few_labels_give_narrower_intervals_that_still_cover():
    table, y = draw_labels(1500)
    accuracy, share, results = np.mean(table["m3"] == y), np.mean(y == "dog"), []
    for seed in range(100):
        some = hide(y, 50, seed)
        known, level = pd.notna(some), {"confidence_level": 0.9}
        row = frame(table, some, combiners=[], **level).loc["m3"]
        dog = pd.DataFrame(class_shares(table, some, **level)).iloc[1]
        for own, truth, hits in [
            (row, accuracy, table["m3"] == y),
            (dog, share, y == "dog"),
        ]:
            width = (own["high"] - own["low"]) / wilson_width(hits[known])
            results.append((own["low"] <= truth <= own["high"], width))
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


@pytest.mark.parametrize("function", [leaderboard, class_shares])
def test_labels_of_the_least_sure_rows_or_none_are_refused(function):
    table, y = draw_labels(1000)
    confidence = DawidSkeneCombiner().fit(table).predict_confidence(table)
    with pytest.raises(ValueError, match="not a random sample"):
        function(table, np.where(confidence.argsort().argsort() < 50, y, None))
    with pytest.raises(ValueError, match="about 50 rows"):
        function(table, [None] * 1000)


@pytest.mark.parametrize("function", [leaderboard, class_shares])
def test_labels_of_the_rows_flagged_as_one_class_are_refused(function):
    table, y = draw_labels(1000)
    flagged = DawidSkeneCombiner().fit_predict(table) == y[0]
    with pytest.raises(ValueError, match=f"not a random sample.*choose '{y[0]}' on 100%"):
        function(table, np.where(flagged & (flagged.cumsum() <= 50), y, None))


def test_a_rare_row_among_the_labelled_ones_is_no_sign_of_choice():
    y = np.where(np.arange(10_000) < 2, "harmful", "safe")
    known = np.where(np.arange(10_000) % 200 == 0, y, None)
    shares = class_shares(np.column_stack([y, y, y]), known)
    assert shares["low"][0] <= 0.0002 <= shares["high"][0]


@pytest.mark.parametrize("n_wrong", [0, 1, 2])
def test_log_loss_of_a_member_that_rules_out_the_truth_on_one_row_in_100(n_wrong):
    """Wilson's interval for the error rate holds the truth at just these counts."""
    truth, y = 0.01 * np.log(np.finfo(float).eps), np.arange(100) % 2
    probas = np.eye(2)[y ^ (np.arange(100) < n_wrong)][:, None]
    board = leaderboard(probas, y, scoring="neg_log_loss", combiners=[])
    assert board["low"][0] <= truth <= board["high"][0]
