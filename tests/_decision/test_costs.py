import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.utils import estimator_checks

from sklearn_consensus import (
    ConsensusClassifier,
    DecisionClassifier,
    FixedRuleCombiner,
    MemberOutputs,
)

from .problems import COSTS, NAMES, TABLE, Counting, draw, given, named

PROBAS = draw(500)[1]
FRAME = pd.DataFrame(TABLE, NAMES, NAMES)
SCALE = ["low", "mid", "high"]


def cheapest(probas, table):
    classes = range(len(table))
    return [
        min(classes, key=lambda j: sum(p[i] * table[i][j] for i in classes))
        for p in probas
    ]


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        pytest.param(
            ConsensusClassifier([GaussianNB(), LogisticRegression()]),
            marks=pytest.mark.slow,
        ),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_check_estimator(estimator):
    clf = DecisionClassifier(estimator)
    results = estimator_checks.check_estimator(clf)
    assert len(results) > 40
    unpassed = {r["check_name"] for r in results if r["status"] != "passed"}
    assert unpassed <= {"check_array_api_input"}
    estimator_checks.check_dataframe_column_names_consistency("decision", clf)


def test_the_default_is_the_most_probable_class():
    probas = np.r_[PROBAS, [[0.4, 0.4 + 1e-11, 0.2 - 1e-11], [0.2, 0.4, 0.4]]]
    clf = DecisionClassifier(given(NAMES)).fit()
    assert_array_equal(clf.predict(probas), NAMES[probas.argmax(axis=1)])


@pytest.mark.parametrize(
    "costs",
    [
        COSTS,
        {("Rare ", "COMMON"): 10, ("rare", "less"): 10.0},
        TABLE,
        TABLE.tolist(),
        pd.DataFrame(TABLE),
        FRAME,
        FRAME.iloc[[2, 0, 1], [1, 2, 0]],
        FRAME.add_prefix("predicted_").rename(index="true_{}".format),
        pl.from_pandas(FRAME.iloc[[2, 0, 1], [2, 0, 1]]),
    ],
)
def test_every_form_of_costs(costs):
    clf = DecisionClassifier(given(NAMES), costs=costs).fit()
    winner = cheapest(PROBAS, TABLE)
    assert_array_equal(clf.costs_, TABLE)
    assert_array_equal(clf.predict(PROBAS), NAMES[winner])
    assert clf.predict_proba(PROBAS) == pytest.approx(PROBAS)
    assert clf.predict_confidence(PROBAS) == pytest.approx(PROBAS[range(500), winner])


@pytest.mark.parametrize("classes", [[0, 1, 2], [1, 2, 3]])
def test_a_table_of_numbered_classes_from_a_file(classes):
    text = pd.DataFrame(TABLE, classes, classes).iloc[:, ::-1].to_csv()
    costs = pd.read_csv(io.StringIO(text), index_col=0)
    assert_array_equal(
        DecisionClassifier(given(classes), costs=costs).fit().costs_, TABLE
    )


def test_a_table_without_names_follows_a_given_order():
    clf = DecisionClassifier(given(NAMES), costs=TABLE[::-1, ::-1], order=NAMES[::-1])
    assert_array_equal(clf.fit().costs_, TABLE)


@pytest.mark.parametrize("seed", range(3))
def test_gains_and_huge_costs(seed):
    table = np.random.default_rng(seed).normal(size=(3, 3))
    table[0, 2] = 1e15
    clf = DecisionClassifier(given(range(3)), costs=table).fit()
    assert clf.predict(PROBAS).tolist() == cheapest(PROBAS, table)


def test_costs_need_no_folds(calls):
    X, y = named()
    clf = DecisionClassifier(Counting(), costs=COSTS).fit(X, y)
    assert calls == {"fit": 1}
    assert_array_equal(clf.predict_proba(X), GaussianNB().fit(X, y).predict_proba(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": {("rare", "common"): np.inf}}, "finite"),
        ({"costs": FRAME.where(FRAME > 0)}, "finite"),
        ({"costs": {("rare", "other"): 2}}, "'other', which is not among"),
        ({"costs": FRAME.rename(columns={"rare": "other"})}, "'other'"),
        ({"costs": {("rare", "less"): 2, ("Rare", "less"): 3}}, "twice"),
        ({"costs": {"rare": 2}}, "pairs"),
        ({"costs": {("rare", "less"): [2, 3]}}, "one number"),
        ({"costs": FRAME.iloc[:2, :2]}, "one row and one column"),
        ({"costs": np.ones((4, 4))}, "one row and one column"),
        ({"costs": [1, 1, 10]}, "square"),
        ({"costs": "cubic"}, "absolute"),
        ({"costs": "absolute"}, "order="),
        ({"costs": "absolute", "order": NAMES[:2]}, r"lacks the classes \['rare'\]"),
        ({"costs": "absolute", "order": [*NAMES, "rare"]}, "each class once"),
        ({"costs": "absolute", "order": set(NAMES)}, "each class once"),
        ({"costs": COSTS, "scoring": "f1_macro"}, "both"),
        ({"scoring": "f1_macro", "cv": 1}, "cv must be"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        DecisionClassifier(GaussianNB(), **options).fit(*named())


@pytest.mark.parametrize("options", [{}, {"scoring": "f1_macro"}])
def test_it_needs_a_classifier_with_probabilities(options):
    with pytest.raises(TypeError, match="CalibratedClassifierCV"):
        DecisionClassifier(RidgeClassifier(), **options).fit(*named())
    with pytest.raises(TypeError, match="must be a scikit-learn classifier"):
        DecisionClassifier(LinearRegression(), **options).fit(*named())


@pytest.mark.parametrize(("costs", "expected"), [("absolute", 4), ("squared", 3)])
def test_ratings_need_no_labels(costs, expected):
    ratings, scale = [[1, 4, 5]], [1, 2, 3, 4, 5]
    long = MemberOutputs.from_long([7, 7, 7], list("abc"), ratings[0])
    for X, combiner, order in [
        (ratings, FixedRuleCombiner(classes=scale), None),
        (ratings, FixedRuleCombiner(), scale),
        (long, FixedRuleCombiner(), scale[::-1]),
        ([*ratings, [2, 2, None], [3, 3, 3]], FixedRuleCombiner(), None),
        ([["1", "4", "5"], ["2", "2", ""], ["3", "3", "3"]], FixedRuleCombiner(), None),
    ]:
        clf = DecisionClassifier(combiner, costs=costs, order=order).fit(X)
        assert int(clf.predict(X)[0]) == expected


def test_the_median_and_the_mean_of_a_panel():
    scale = np.array([1, 2, 3, 10, 20])
    X = np.random.default_rng(0).choice(scale, (300, 5))
    median = DecisionClassifier(FixedRuleCombiner(), costs="absolute").fit(X)
    assert_array_equal(median.predict(X), np.median(X, axis=1))
    mean = X.mean(axis=1)
    for order in (None, scale):
        nearest = DecisionClassifier(FixedRuleCombiner(), costs="squared", order=order)
        distance = abs(nearest.fit(X).predict(X) - mean)
        assert distance == pytest.approx(abs(scale - mean[:, None]).min(axis=1))


@pytest.mark.parametrize("order", [SCALE, [2, 0, 1]])
def test_text_and_codes_count_by_their_places(order):
    low, mid, high = order
    X = [[low, high], [mid, mid]]
    clf = DecisionClassifier(FixedRuleCombiner(), costs="squared", order=order).fit(X)
    assert clf.predict(X).tolist() == [mid, mid]


def test_an_ordered_categorical_brings_its_order():
    X, _, y = draw(300)
    labels = pd.Series(pd.Categorical.from_codes(y, [*SCALE, "unseen"], ordered=True))
    clf = DecisionClassifier(GaussianNB(), costs="squared")
    by_number = clf.fit(X, y).predict(X)
    assert_array_equal(clf.fit(X, labels).predict(X), np.array(SCALE)[by_number])
    with pytest.raises(ValueError, match="order="):
        clf.fit(X, labels.cat.as_unordered())
