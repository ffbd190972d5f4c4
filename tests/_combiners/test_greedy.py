import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import cross_val_predict

from sklearn_consensus import CalibratedPoolCombiner, GreedyCombiner, stack_outputs

from ..combiners import make_outputs

STRENGTHS = (1.2, 1, 1, 0.8, 0)


def caruana(X, score, n_steps):
    """The algorithm as it is published."""
    chosen, scores = [], []
    for _ in range(n_steps):
        trials = [score(X[:, [*chosen, m]].mean(axis=1)) for m in range(X.shape[1])]
        chosen.append(np.argmax(trials))
        scores.append(max(trials))
    best = chosen[: np.argmax(np.round(scores, 11)) + 1]
    return np.bincount(best, minlength=X.shape[1]) / len(best)


@pytest.mark.parametrize(
    ("scoring", "metric"),
    [
        ("neg_log_loss", lambda y, p: -metrics.log_loss(y, p)),
        ("neg_brier_score", lambda y, p: -metrics.brier_score_loss(y, p[:, 1])),
        ("average_precision", lambda y, p: metrics.average_precision_score(y, p[:, 1])),
    ],
)
def test_equals_the_published_algorithm(scoring, metric):
    X, y = make_outputs(300, 2, STRENGTHS)
    combiner = GreedyCombiner(scoring=scoring, n_steps=8).fit(X, y)
    assert_allclose(combiner.weights_, caruana(X, lambda p: metric(y, p), 8))
    assert_allclose(combiner.predict_proba(X), np.average(X, 1, combiner.weights_))


@pytest.mark.parametrize(
    "name", ["neg_log_loss", "accuracy", "balanced_accuracy", "f1", "f1_macro", "roc_auc"]
)
def test_direct_metrics_equal_the_scorers(name):
    X, y = make_outputs(90, 2 if name in ("f1", "roc_auc") else 3, STRENGTHS)
    X = (X * 6).round() + 1  # for ties
    X, counts = X / X.sum(axis=2, keepdims=True), np.arange(90) % 4 + y
    direct, general = (
        GreedyCombiner(scoring=scoring, n_steps=5).fit(X, y + 1, counts).weights_
        for scoring in (name, get_scorer(name))
    )
    assert_array_equal(direct, general)


def test_costs_in_the_users_labels():
    def cost(y, predicted, dear):
        return np.sum((y != predicted) * np.where(y == dear, 20, 1))

    X, y = make_outputs(200, 2, (1, 1))
    X[:, 0], X[:, 1] = X[:, 0] * [9, 1], X[:, 1] * [1, 9]
    X, y = X / X.sum(axis=2, keepdims=True), np.array(["ill", "well"])[y]
    for dear, member in [("ill", 0), ("well", 1)]:
        scorer = make_scorer(cost, greater_is_better=False, dear=dear)
        combiner = GreedyCombiner(scoring=scorer, n_steps=6)
        assert combiner.fit(X, y).weights_[member] > 0.7
        outputs = stack_outputs(X.swapaxes(0, 1), classes=["ill", "well"])
        encoded = cross_val_predict(combiner, outputs, y, cv=2, method="predict_proba")
        assert np.mean(encoded.argmax(axis=1) == member) > 0.7


def test_a_mostly_empty_table_is_refused():
    y = np.arange(40) % 2
    table = np.where(np.arange(40)[:, None] % 4 == np.arange(4), y[:, None], np.nan)
    with pytest.raises(ValueError, match=r"75\.0% of .* Use CalibratedPoolCombiner"):
        GreedyCombiner().fit(table, y)
    assert CalibratedPoolCombiner().fit(table, y).score(table, y) == 1


def test_a_half_full_table_is_accepted_whatever_its_blank_rows_and_members():
    y = np.arange(60) % 2
    table = np.full((60, 5), np.nan)
    table[:20, 0], table[20:40, 1] = y[:20], y[20:40]
    assert_array_equal(GreedyCombiner().fit(table, y).weights_, [0.5, 0.5, 0, 0, 0])


def test_every_answered_row_keeps_an_answer():
    # The class shares are right wherever the first member is absent.
    y = np.repeat([0, 1], [70, 30])
    table = np.column_stack([y, np.arange(100) % 2]).astype(float)
    table[:40, 0] = np.nan
    assert GreedyCombiner(scoring="accuracy").fit(table, y).weights_.min() > 0


@pytest.mark.parametrize("limit", ["max_members", "n_steps"])
def test_a_limit_that_leaves_many_rows_unanswered_is_refused(limit):
    X, y = make_outputs(100, 2, (1, 1))
    X[:5, 0] = X[5:10, 1] = np.nan
    assert GreedyCombiner(**{limit: 1}).fit(X, y).weights_.max() == 1
    X[10, 0] = X[11, 1] = np.nan
    with pytest.raises(ValueError, match=r"no answer on 6\.0% .* Raise max_members"):
        GreedyCombiner(**{limit: 1}).fit(X, y)


def test_copies_share_their_weight_unless_there_is_no_room():
    X, y = make_outputs(200, 3, (2, 1.5))
    first, second = GreedyCombiner().fit(X, y).weights_
    X = X[:, [1, 0, 0]]
    assert_allclose(GreedyCombiner().fit(X, y).weights_, [second, first / 2, first / 2])
    assert_array_equal(GreedyCombiner(max_members=1).fit(X, y).weights_, [0, 1, 0])


@pytest.mark.parametrize("common", [0, 1])
def test_a_tie_earns_half_a_hit_whichever_class_is_first(common):
    y = np.where(np.arange(10) < 8, common, 1 - common)
    X = np.column_stack([np.full(10, 0.5), np.where(np.arange(10) < 4, 1 - y, y)])
    combiner = GreedyCombiner(scoring="accuracy", n_steps=1, input="proba")
    assert_array_equal(combiner.fit(X, y).weights_, [0, 1])


def test_max_members():
    X, y = make_outputs(300, 3, STRENGTHS)
    used = [
        np.count_nonzero(GreedyCombiner(max_members=cap).fit(X, y).weights_)
        for cap in (1, 2, None)
    ]
    assert used[:2] == [1, 2] and used[2] > 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": "best"}, "scoring"),
        ({"scoring": ["accuracy"]}, "one scorer"),
        ({"scoring": lambda model, X, y: np.nan}, "scoring gave nan"),
        ({"n_steps": 0}, "n_steps"),
        ({"max_members": 1.5}, "max_members"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        GreedyCombiner(**options).fit(*make_outputs())


@pytest.mark.parametrize("scoring", ["roc_auc_ovr", "top_k_accuracy", "neg_brier_score"])
def test_a_scorer_that_needs_every_class_names_the_missing_one(scoring):
    X, y = make_outputs(90, 3)
    with pytest.raises(ValueError, match=r"lack the classes \[2\]\. Fit on"):
        GreedyCombiner(scoring=scoring, classes=[0, 1, 2]).fit(X[y < 2], y[y < 2])


@pytest.mark.parametrize(
    ("metric", "n_classes", "options"),
    [
        (metrics.roc_auc_score, 2, {}),
        (metrics.average_precision_score, 2, {"pos_label": 0}),
        (metrics.top_k_accuracy_score, 3, {}),
    ],
)
def test_a_scorer_of_decision_values(metric, n_classes, options):
    X, y = make_outputs(90, n_classes, STRENGTHS)
    scorers = (
        make_scorer(metric, response_method=method, **options)
        for method in ("decision_function", "predict_proba")
    )
    assert_array_equal(
        *(GreedyCombiner(scoring=s, n_steps=4).fit(X, y).weights_ for s in scorers)
    )
