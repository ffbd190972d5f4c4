from copy import copy
from operator import itemgetter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.metrics import log_loss, precision_score, recall_score

from sklearn_consensus import (
    CalibratedPoolCombiner,
    ConsensusClassifier,
    DawidSkeneCombiner,
    FunctionClassifier,
    MemberOutputs,
    fuse,
    leaderboard,
)

from ..combiners import make_outputs
from ..members import trio
from ..memory import peak_bytes


def test_learns_that_members_confuse_two_classes():
    X, y = make_outputs(1200)
    X = X[:, :, [1, 0, 2]]
    assert np.mean(fuse(X.swapaxes(0, 1)).winner == y) < 0.4
    assert CalibratedPoolCombiner().fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.9


def test_the_one_member_that_knows_a_rare_class_is_kept_on_a_large_table():
    def draw(n_rows, n_rare, seed):
        rng = np.random.default_rng(seed)
        y = np.r_[rng.integers(2, size=n_rows - n_rare), np.full(n_rare, 2)]
        logits = rng.normal(size=(n_rows, 3, 3)) + 2 * np.eye(3)[y, None]
        logits[:, :, 2] = -4
        rare = np.where(y == 2, 0.9, 0.001) * rng.uniform(0.8, 1, n_rows)
        specialist = np.column_stack([(1 - rare) / 2, (1 - rare) / 2, rare])
        return np.hstack([softmax(2 * logits, axis=2), specialist[:, None]]), y

    pool = CalibratedPoolCombiner().fit(*draw(60_000, 12, 0))
    assert pool.score(*draw(300, 300, 1)) > 0.9


def test_class_weight_trades_precision_for_recall():
    rng = np.random.default_rng(0)
    y = rng.random(6000) < 0.03
    X = expit(rng.normal(size=(6000, 3)) + y[:, None] - 4)

    def predict(class_weight):
        combiner = CalibratedPoolCombiner(class_weight=class_weight, input="proba")
        return combiner.fit(X[:3000], y[:3000]).predict(X[3000:])

    plain, balanced, y_test = predict(None), predict("balanced"), y[3000:]
    assert recall_score(y_test, plain) < 0.3 < 0.7 < recall_score(y_test, balanced)
    assert precision_score(y_test, plain) > 2 * precision_score(y_test, balanced)
    assert plain.sum() < predict({True: 5}).sum() < balanced.sum()


def test_twenty_rows_and_a_class_of_two(iris):
    rows = np.r_[:9, 50:59, 100:102]
    clf = ConsensusClassifier(trio()[::2]).fit(iris[0][rows], iris[1][rows])
    assert clf.score(*iris) > 0.75
    assert set(clf.predict(iris[0])) == {0, 1, 2}
    assert_allclose(clf.weights_.sum(), 1)


def test_the_order_of_an_ensembles_members_changes_no_bit(iris):
    forward, backward = (ConsensusClassifier(trio()[::s]).fit(*iris) for s in (1, -1))
    assert_array_equal(forward.predict_proba(iris[0]), backward.predict_proba(iris[0]))
    assert_array_equal(forward.weights_, backward.weights_[::-1])


def test_an_ensembles_sample_weight_reaches_the_pool():
    X, y = make_outputs(120, 3, (1, 1, 0.5))
    weight = np.where(y == 0, 5.0, 1.0)
    members = [
        FunctionClassifier(itemgetter(np.s_[:, m]), classes=[0, 1, 2]) for m in range(3)
    ]
    clf = ConsensusClassifier(members).fit(X, y, sample_weight=weight)
    alone = CalibratedPoolCombiner(class_weight={0: 5}).fit(X, y)
    assert_allclose(clf.predict_proba(X), alone.predict_proba(X))
    plain = ConsensusClassifier(members).fit(X, y)
    assert (clf.predict(X) == 0).sum() > (plain.predict(X) == 0).sum()


def test_an_unused_member_need_not_be_given():
    X, y = make_outputs(600, 2, (2, 2, 0))
    combiner = CalibratedPoolCombiner().fit(X, y)
    assert combiner.weights_[2] == 0
    expected = combiner.predict_proba(X)
    X[:, 2] = np.nan
    assert_allclose(combiner.predict_proba(X), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 0}, "alpha must be"),
        ({"alpha": "best"}, "alpha must be"),
        ({"class_weight": "equal"}, "'balanced'"),
        ({"class_weight": {7: 2}}, r"keys \[7\]"),
        ({"class_weight": {1: -2}}, "non-negative"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        CalibratedPoolCombiner(**options).fit(*make_outputs())


def test_needs_labels():
    with pytest.raises(ValueError, match=r"requires y.*DawidSkeneCombiner"):
        CalibratedPoolCombiner().fit(make_outputs()[0])


@pytest.mark.parametrize("others", ["left out", "missing", "weight 0"])
def test_labels_of_a_single_class_are_refused(others):
    X, y = make_outputs(90)
    arguments = {
        "left out": (X[y == 0], y[y == 0]),
        "missing": (X, np.where(y == 0, 0, np.nan)),
        "weight 0": (X, y, y == 0),
    }[others]
    with pytest.raises(ValueError, match=r"only one class.*FixedRuleCombiner"):
        CalibratedPoolCombiner().fit(*arguments)


def test_an_ensemble_of_fitted_members_refuses_labels_of_a_single_class():
    X, y = make_outputs(90)
    members = [
        FunctionClassifier(itemgetter(np.s_[:, m]), classes=[0, 1, 2]) for m in range(3)
    ]
    with pytest.raises(ValueError, match="only one class"):
        ConsensusClassifier(members).fit(X[y == 0], y[y == 0])
    fitted = ConsensusClassifier(members).fit(X, y)
    with pytest.raises(ValueError, match="only one class"):
        fitted.with_combiner(X=X[y == 0], y=y[y == 0])


def test_dawid_skene_and_inner_folds_take_labels_of_a_single_class():
    X, y = make_outputs(90)
    assert DawidSkeneCombiner().fit(X, np.where(y == 0, 0, np.nan)).score(X, y) > 0.7
    rows = np.r_[np.flatnonzero(y == 0), np.flatnonzero(y == 1)[:1]]
    board = leaderboard(X[rows], y[rows], combiners={"pool": CalibratedPoolCombiner()})
    assert "pool" in str(board)


@pytest.mark.parametrize("labels", [False, True])
def test_uneven_sample_weights_do_not_overfit(labels):
    rng = np.random.default_rng(0)
    y = rng.integers(6, size=3000)
    noise = rng.normal(size=(3000, 6, 6)) + rng.normal(size=(3000, 1, 6))
    X = softmax(noise + 1.5 * np.eye(6)[y][:, None], axis=2)
    X = X.argmax(axis=2) if labels else X
    plain, weighted = (
        log_loss(
            y[300:],
            CalibratedPoolCombiner().fit(X[:300], y[:300], w).predict_proba(X[300:]),
        )
        for w in (None, np.where(rng.random(300) < 0.2, 20.0, 1.0))
    )
    assert weighted < 1.15 * plain


def test_a_verbose_ensemble_shows_the_pools_progress(iris, capsys):
    ConsensusClassifier(trio(), cv=2).fit(*iris)
    assert capsys.readouterr().out == ""
    clf = ConsensusClassifier(trio(), cv=2, verbose=True).fit(*iris)
    shown = capsys.readouterr().out
    assert "[CalibratedPoolCombiner] choosing the penalties" in shown
    assert "[CalibratedPoolCombiner] pass 1, log loss" in shown
    copy(clf.combiner_).fit(clf.member_outputs(iris[0]), iris[1])
    assert "[CalibratedPoolCombiner]" not in capsys.readouterr().out


@pytest.mark.slow
def test_a_long_table_takes_memory_for_its_answers_alone():
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=20_000)
    tasks, seats = np.divmod(np.arange(100_000), 5)
    workers = 1000 * seats + rng.integers(1000, size=len(tasks))
    labels = np.where(workers % 2, y[tasks], rng.integers(5, size=len(tasks)))
    X, pool = MemberOutputs.from_long(tasks, workers, labels), CalibratedPoolCombiner()
    # One byte for each pair of a task and a worker would be 100 MB.
    assert peak_bytes(lambda: pool.fit(X, y).predict_proba(X)) < 40e6
    assert pool.score(X, y) > 0.9
