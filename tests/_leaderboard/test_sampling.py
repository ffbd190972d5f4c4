"""Labels that are not a plain random sample: declared ones count, others are refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import f1_score, make_scorer

from sklearn_consensus import (
    ConsensusClassifier,
    DawidSkeneCombiner,
    FunctionClassifier,
    MemberOutputs,
    class_shares,
    leaderboard,
)
from sklearn_consensus._leaderboard.sampling import _chance_of_sum

from .panels import draw_judges, draw_labels, frame, hide

BOTH = pytest.mark.parametrize("function", [leaderboard, class_shares])


def rare_class(seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(1000) < 0.1).astype(int)
    return draw_judges(rng, y, [0.8] * 5), y


def from_strata(strata, n_each, seed=0):
    """Return which rows are labelled, and each row's chance of that."""
    order = pd.Series(np.random.default_rng(seed).random(len(strata))).groupby(strata)
    return (order.rank() <= n_each).to_numpy(), n_each / np.bincount(strata)[strata]


def test_whole_conversations():
    groups, held = np.repeat(np.arange(200), 10), []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        y = rng.integers(2, size=200)[groups]
        answers = draw_judges(rng, y[::10], [0.7] * 3)[groups]
        labels = np.where(groups < 30, y, None)
        found = class_shares(answers, labels, groups=groups)
        held.append(found["low"][1] <= 0.5 <= found["high"][1])
    assert np.mean(held) >= 0.9


@pytest.mark.parametrize("way", ["by verdict", "doubtful and random", "by true class"])
def test_declared_chances_give_intervals_that_hold(way):
    answers, y = rare_class()
    probas = DawidSkeneCombiner().fit(answers).predict_proba(answers)
    strata, n_each = {
        "by verdict": (probas.argmax(axis=1), 50),
        "doubtful and random": (1 * (probas.max(axis=1).argsort().argsort() < 50), 50),
        "by true class": (y, 25),
    }[way]
    truth, held = np.array([y.mean(), np.mean(answers[:, 0] == y)]), []
    for seed in range(20):
        known, chances = from_strata(strata, n_each, seed)
        given = {"y": np.where(known, y, None), "label_probability": chances}
        share = pd.DataFrame(class_shares(answers, **given)).iloc[1]
        rows = pd.DataFrame([share, frame(answers, combiners=[], **given).loc["0"]])
        held.append((rows["low"] <= truth) & (truth <= rows["high"]))
    assert (np.mean(held, axis=0) >= 0.9).all() and share["high"] < 0.3


def test_other_scores_weigh_each_label_by_the_rows_that_it_stands_for():
    answers, y = rare_class()
    known, chances = from_strata(y, 25)
    weights = 1 + np.arange(1000) % 2
    given = {"y": np.where(known, y, None), "label_probability": chances, "combiners": []}
    found = frame(answers, scoring="f1", sample_weight=weights, **given)["score"]["0"]
    by_row = known * weights / chances
    assert found == pytest.approx(f1_score(y, answers[:, 0], sample_weight=by_row))
    with pytest.raises(TypeError, match="label_probability, scoring must take"):
        leaderboard(answers, scoring=make_scorer(lambda y, said: 1.0), **given)


def test_an_unseen_false_alarm_counts_for_the_rows_that_it_would_stand_for():
    """One sample in five has no false alarm among 25 rows, if 6% of them are."""
    row = np.arange(2000)
    y = 1 * (row < 200)
    answers = np.where(y, row % 10 != 0, row >= 1892).astype(int)
    known, chances = row % 200 < 25, np.where(y, 25 / 200, 25 / 1800)
    known &= row < 400
    labels = np.where(known, y, None)
    options = {"combiners": [], "scoring": "f1", "label_probability": chances}
    found = frame(answers[:, None], labels, **options).iloc[0]
    assert found["low"] <= f1_score(y, answers) < found["score"] - 0.15


def test_weights_for_the_labelled_rows_alone_keep_their_chances():
    answers, y = rare_class()
    known, chances = from_strata(y, 25)
    board = leaderboard(
        answers,
        np.where(known, y, None),
        combiners=[],
        sample_weight=1.0 * known,
        label_probability=chances,
    )
    assert board.baseline == pytest.approx(1 - y.mean())
    assert str(board).startswith("accuracy on 50 labelled rows,")


def test_the_labelled_rows_alone_will_do_with_their_chances():
    answers, y = rare_class()
    known, chances = from_strata(y, 25)
    found = class_shares(answers[known], y[known], label_probability=chances[known])
    assert found["share"][1] == pytest.approx(y.mean())


def test_chances_and_groups_are_matched_by_id_and_read_only_where_labelled():
    answers, y = rare_class()
    known, chances = from_strata(y, 25)
    ids, groups = np.array([f"task {i:03}" for i in range(1000)]), np.arange(1000) // 2
    expected = class_shares(
        answers, np.where(known, y, None), label_probability=chances, groups=groups
    )
    long = np.repeat(ids, 5)[::-1], np.tile(range(5), 1000)[::-1], answers.ravel()[::-1]
    for given in (chances[known], np.where(known, chances, np.nan), chances * known):
        found = class_shares(
            MemberOutputs.from_long(*long),
            pd.Series(y, ids)[known],
            label_probability=pd.Series(given, ids[known] if len(given) == 50 else ids)[
                ::-1
            ],
            groups=pd.Series(groups, ids)[::-1],
        )
        assert_allclose(pd.DataFrame(found), pd.DataFrame(expected))


def test_an_ensemble_takes_the_chances_of_its_labels():
    answers, y = rare_class()
    known, chances = from_strata(y, 25)
    judges = [
        FunctionClassifier(lambda X, m=m: X[:, m], classes=[0, 1], output="label")
        for m in range(5)
    ]
    clf = ConsensusClassifier(judges, keep_outputs=True)
    clf.fit(answers, np.where(known, y, None))
    board = leaderboard(clf, label_probability=chances, max_contributions=0)
    assert board.baseline == pytest.approx(1 - y.mean(), abs=0.05)


@BOTH
@pytest.mark.parametrize(
    ("chances", "message"),
    [
        (np.zeros(1000), "above 0 and at most 1"),
        (np.full(1000, 5), "above 0 and at most 1"),
        (np.full(1000, np.nan), "is nan for row"),
        (np.ones(50), "each of the 1000 rows"),
        (np.ones(1000), "drawn from about 50 rows.*also label some of the other rows"),
        (np.full(1000, 0.05), "not a random sample"),
    ],
)
def test_chances_that_cannot_be_right(function, chances, message):
    answers, y = rare_class()
    with pytest.raises(ValueError, match=message):
        function(
            answers, np.where(from_strata(y, 25)[0], y, None), label_probability=chances
        )


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (class_shares, {}),
        (class_shares, {"groups": np.minimum(np.arange(1000), 990)}),
        (leaderboard, {}),
        (leaderboard, {"scoring": "f1_macro"}),
    ],
)
def test_as_many_labels_of_each_true_class_are_refused(function, options):
    for seed in range(5):
        answers, y = rare_class(seed)
        with pytest.raises(ValueError, match="label_probability, or label a random") as e:
            function(answers, np.where(from_strata(y, 25)[0], y, None), **options)
        assert "only the labelled rows" not in str(e.value)


@BOTH
@pytest.mark.parametrize("group_size", [2, 10, 100])
def test_groups_do_not_hide_labels_of_each_true_class(function, group_size):
    for seed in range(5):
        answers, y = rare_class(seed)
        labels = np.where(from_strata(y, 25)[0], y, None)
        with pytest.raises(ValueError, match="not a random sample"):
            function(answers, labels, groups=np.arange(1000) // group_size)


def test_a_few_rows_of_each_of_a_few_groups_are_no_sign_of_choice():
    """The rows of a group are all alike, so 10 of them tell no more than one."""
    groups = np.repeat(np.arange(100), 30)
    for seed in range(20):
        rng = np.random.default_rng(seed)
        y = 1 * (rng.random(100) < 0.3)
        answers = draw_judges(rng, y, [0.8] * 5)[groups]
        labels = np.where((groups < 12) & (np.arange(3000) % 3 == 0), y[groups], None)
        assert class_shares(answers, labels, groups=groups)["share"].sum() > 0.99


def test_the_chance_of_a_sum_against_simulation():
    rng = np.random.default_rng(0)
    values = np.rint(16 * rng.beta(0.2, 1.5, 5000))
    sums = rng.choice(values, (100_000, 30)).sum(axis=1)
    for seed in range(10):
        drawn = np.random.default_rng(seed).permutation(5000) < 30
        tails = [
            np.mean(side(sums, values[drawn].sum()))
            for side in (np.less_equal, np.greater_equal)
        ]
        chance = _chance_of_sum(values, drawn, np.arange(5000))
        assert chance == pytest.approx(2 * min(tails), abs=0.01)


def test_a_panel_too_large_for_dawid_skene_is_measured_by_the_labels_alone():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    answers = draw_judges(rng, y, [0.8] * 30)
    some, many = hide(y, 100), {"classes": range(2000)}
    known = pd.notna(some)
    with pytest.raises(ValueError, match="Dawid-Skene needs"):
        DawidSkeneCombiner(**many).fit(answers)
    found = class_shares(answers, some, **many)["share"][1]
    assert found == pytest.approx(y[known].mean())
    board = leaderboard(answers, some, combiners=[], **many)
    assert board["score"][0] == pytest.approx(
        (y[known] == answers[known].T).mean(1).max()
    )
    assert str(board).startswith("accuracy on 100 labelled rows,")
    with pytest.raises(ValueError, match="not a random sample"):
        leaderboard(answers, np.where(y == 1, y, None), combiners=[], **many)


@BOTH
def test_labels_of_the_least_sure_rows_or_none_are_refused(function):
    table, y = draw_labels(1000)
    confidence = DawidSkeneCombiner().fit(table).predict_confidence(table)
    with pytest.raises(ValueError, match="not a random sample"):
        function(table, np.where(confidence.argsort().argsort() < 50, y, None))
    with pytest.raises(ValueError, match="about 50 rows"):
        function(table, [None] * 1000)


@BOTH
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
