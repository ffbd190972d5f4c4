"""Given the same member outputs, each combiner's nodes give Python's result."""

import numpy as np
import pytest

from sklearn_consensus import (
    CalibratedPoolCombiner,
    DawidSkeneCombiner,
    FixedRuleCombiner,
    GreedyCombiner,
    YayamboCombiner,
)
from sklearn_consensus._export.combiners import combine
from sklearn_consensus._export.graph import Graph, start_session
from sklearn_consensus._probability.rules import RULES

from ..combiners import each, make_outputs
from ..crowds import misled_panel

WEIGHTS = [0.1, 0.2, 0.3, 0.6]
FIXED = [
    *(FixedRuleCombiner(rule=rule) for rule in RULES),
    *(
        FixedRuleCombiner(rule=r, weights=WEIGHTS)
        for r in RULES
        if RULES[r].takes_weights
    ),
    FixedRuleCombiner(rule="median", weights=[1, 0, 1, 1]),
    FixedRuleCombiner(rule="log_pool", weights=[1e6, 1, 0, 2e6]),
    FixedRuleCombiner(rule="product", weights=[1, 1e-200, 1, 1]),
]
TRAINED = [CalibratedPoolCombiner(), GreedyCombiner(n_steps=8), DawidSkeneCombiner()]
YAYAMBO = [
    YayamboCombiner(output=output, **options)
    for output in ("consensus", "tempered")
    for options in (
        {},
        {"weights": WEIGHTS},
        {"weights": [0, 1, 0, 0]},
        {"max_rounds": 2},
        {"tol": 0.05, "smoothing": 1e-3},
    )
]


def in_graph(combiner, X):
    used = np.flatnonzero(getattr(combiner, "weights_", np.ones(X.shape[1])))
    if getattr(combiner, "rule", "") == "vote":
        X = np.eye(X.shape[2])[X.argmax(axis=2)]
    graph = Graph()
    outputs = graph.input("X", float, [None, len(used), X.shape[2]])
    probas = combine(combiner.formula(), outputs)
    model = graph.finish({"probas": (probas, float, [None, X.shape[2]])})
    return start_session(model).run(None, {"X": X[:, used]})[0]


def assert_same(combiner, X):
    probas = in_graph(combiner, X)
    np.testing.assert_allclose(probas, combiner.predict_proba(X), atol=1e-9, rtol=0)
    assert probas.argmax(axis=1).tolist() == combiner.predict(X).tolist()


def coarse(X, n_draws):
    """Shares of a few draws, full of zeros and ties, as trees and neighbours give."""
    return np.random.default_rng(0).multinomial(n_draws, X) / n_draws


@each(FIXED + TRAINED + YAYAMBO)
@pytest.mark.parametrize("n_classes", [2, 5])
def test_same_result(combiner, n_classes):
    X, y = make_outputs(300, n_classes)
    combiner.fit(X, y)
    assert_same(combiner, X)
    assert_same(combiner, coarse(X, 1))
    if not isinstance(combiner, YayamboCombiner):
        assert_same(combiner, coarse(X, 5))


@pytest.mark.parametrize("n_known", [0, 50])
def test_dawid_skene_with_copies_and_shared_mistakes(n_known):
    probas, y = misled_panel(6, 1500)
    X = probas[[0, 1, 2, 3, 4, 5, 5]].swapaxes(0, 1)
    combiner = DawidSkeneCombiner().fit(X, np.where(np.arange(1500) < n_known, y, np.nan))
    assert combiner.dependence_ > 0
    assert_same(combiner, X)


@each(
    [
        *(FixedRuleCombiner(rule=rule) for rule in RULES if RULES[rule].takes_weights),
        FixedRuleCombiner(weights=[0, 1, 2, 1]),
        FixedRuleCombiner(ties="first"),
        DawidSkeneCombiner(),
    ]
)
def test_ties_between_answers(combiner):
    n_members = 2 if isinstance(combiner, DawidSkeneCombiner) else 4
    answers = np.random.default_rng(0).integers(3, size=(300, n_members))
    probas = in_graph(combiner.fit(answers), np.eye(3)[answers])
    np.testing.assert_allclose(
        probas, combiner.predict_proba(answers), atol=1e-12, rtol=0
    )
    assert probas.argmax(axis=1).tolist() == combiner.predict(answers).tolist()
    assert (np.diff(np.sort(probas)[:, -2:]) < 1e-8).any()


@each(YAYAMBO)
def test_yayambo_with_zeros(combiner):
    X, _ = make_outputs(300, 5)
    X[:, 0], X[:, 2] = coarse(X[:, 0], 1), coarse(X[:, 2], 5)
    assert_same(combiner.fit(X), X)


@pytest.mark.parametrize("options", [{}, {"tol": 0.05}, {"smoothing": 0.01}], ids=str)
def test_tempered_yayambo_has_the_papers_label(options):
    X = np.random.default_rng(0).dirichlet([0.3] * 5, (3000, 4))
    combiner = YayamboCombiner(**options).fit(X)
    top = np.sort(combiner.predict_proba(X), axis=1)
    raised = top[:, -1] - top[:, -2] < 2e-9
    assert raised.any()
    probas = in_graph(combiner, X[raised])
    paper = YayamboCombiner(output="consensus", **options).fit(X)
    assert probas.argmax(axis=1).tolist() == paper.predict(X[raised]).tolist()
    expected = combiner.predict_proba(X[raised])
    np.testing.assert_allclose(probas, expected, atol=1e-10, rtol=0)


@pytest.mark.parametrize("rule", ["min", "median"])
def test_the_mean_decides_where_all_scores_are_zero(rule):
    X = np.eye(5)[[[1, 2, 3, 3, 4]]]
    probas = in_graph(FixedRuleCombiner(rule=rule).fit(X), X)
    np.testing.assert_allclose(probas, [[0, 0.2, 0.2, 0.4, 0.2]])


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"smoothing": 1e-200},
        {"tol": 0, "max_rounds": 1500},
        {"weights": [1, 1e-200, 1, 1]},
    ],
)
def test_tempered_yayambo_at_extremes(options):
    X, _ = make_outputs(30, 4)
    X[:, 0] = coarse(X[:, 0], 1)
    combiner = YayamboCombiner(**options).fit(X)
    assert_same(combiner, X)
    assert in_graph(combiner, X[:0]).shape == (0, 4)


def test_yayambo_without_smoothing():
    X, _ = make_outputs(100)
    X[:, 0] = coarse(X[:, 0], 2)
    assert_same(YayamboCombiner(smoothing=0, output="consensus").fit(X), X)


def test_a_pool_with_a_correction_that_was_fitted_with_gaps():
    X, y = make_outputs(600)
    X[:, 0] = np.roll(X[:, 0], 1, axis=1)
    gaps = X.copy()
    gaps[::2, 1] = np.nan
    combiner = CalibratedPoolCombiner().fit(gaps, y)
    model = combiner.formula().values["model"]
    assert model["correction"].size
    assert model["stretches"][-1] != 1
    assert_same(combiner, X)
