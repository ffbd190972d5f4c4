"""With max_change above 0 the labels are approximate, within a certified limit."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from scipy.stats import binom, binomtest
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GroupKFold, RepeatedKFold
from sklearn.naive_bayes import GaussianNB

from sklearn_consensus import (
    CascadeClassifier,
    ConsensusClassifier,
    FixedRuleCombiner,
    FusionRuleClassifier,
    YayamboClassifier,
    YayamboCombiner,
)
from sklearn_consensus._cascade.thresholds import (
    design_thresholds,
    rows_needed,
    upper_bound,
)

from ..combiners import COMBINERS, each
from ..members import Centroids, SoftCentroids
from .cascades import calls_made, ensemble_of, frozen_ensemble_of

COSTS = [1, 2, 8, 20]


def related_outputs(n_samples, n_classes=3, absent=0.0, seed=0):
    """Four members that find the same samples hard, and y."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_samples)
    shared = 4 * np.eye(n_classes)[y] + 1.5 * rng.normal(size=(n_samples, n_classes))
    outputs = softmax(shared[:, None] + rng.normal(size=(n_samples, 4, n_classes)), 2)
    outputs[:, :3][rng.random((n_samples, 3)) < absent] = np.nan
    return outputs, y


@pytest.mark.parametrize("absent", [0, 0.1])
@each(COMBINERS)
@pytest.mark.filterwarnings("ignore:.*samples have no answer")
def test_every_combiner_saves_and_keeps_the_limit(combiner, absent):
    outputs, y = related_outputs(5000, absent=absent)
    frozen, X = frozen_ensemble_of(outputs, combiner, y[:300], allow_absent=True)
    cascade = CascadeClassifier(frozen, max_change=0.03, member_costs=COSTS)
    new = X[2000:]
    labels, made = calls_made(cascade.fit(X[300:2000]), new)
    assert 0 < np.mean(labels != frozen.predict(new)) <= 0.03
    assert_array_equal(made, cascade.predict_calls(new))
    assert (made @ COSTS).mean() < 0.5 * np.take(COSTS, cascade.order_).sum()


@pytest.mark.parametrize(
    ("n_draws", "level"), [(60, 0.8), pytest.param(400, 0.95, marks=pytest.mark.slow)]
)
def test_the_guarantee_over_many_draws(n_draws, level):
    """Rows are drawn from a finite population, so each true share is known exactly."""
    outputs, _ = related_outputs(10_000, n_classes=2)
    frozen, X = frozen_ensemble_of(outputs[:, :3], YayamboCombiner())
    whole, rng = frozen.predict(X), np.random.default_rng(0)
    cascade = CascadeClassifier(
        frozen,
        max_change=0.02,
        max_class_change=1,
        confidence_level=level,
        member_costs=COSTS[:3],
    )
    changes = np.array(
        [
            np.mean(cascade.fit(rng.choice(X, 1200)).predict(X) != whole)
            for _ in range(n_draws)
        ]
    )
    assert (changes > 0.02).sum() <= binom.ppf(0.99, n_draws, 1 - level)
    # The limit is used, and not kept by caution alone.
    assert changes.mean() > 0.01


@pytest.mark.slow
def test_out_of_fold_outputs_keep_the_limit_approximately():
    X, y = make_classification(20_000, 6, n_informative=4, random_state=0)
    members = [GaussianNB(), SoftCentroids(), SoftCentroids(np.arange(6) / 2)]
    cascade = CascadeClassifier(
        YayamboClassifier(members), max_change=0.03, member_costs=[1, 2, 3]
    )
    rng, changes = np.random.default_rng(0), []
    for rows in rng.integers(len(y), size=(40, 1000)):
        labels = cascade.fit(X[rows], y[rows]).predict(X)
        changes.append(np.mean(labels != cascade.estimator_.predict(X)))
    assert np.mean(np.array(changes) > 0.03) <= 0.1
    assert np.mean(changes) > 0.01


def test_the_bound_is_clopper_and_pearsons():
    counts = [0, 1, 7, 199, 200]
    tests = [binomtest(count, 200, alternative="less") for count in counts]
    expected = [test.proportion_ci(0.9).high for test in tests]
    assert_allclose(upper_bound(np.array(counts), 200, 0.9), expected)


def test_a_class_of_one_percent_keeps_its_alerts():
    rng, n = np.random.default_rng(0), 30_000
    rare = rng.random(n) < 0.01
    # The cheap member suspects the rare class, but never gives it.
    cheap = expit(-6 + 2.5 * rare + rng.normal(size=n))
    dear = expit(np.where(rare, 6, -6) + rng.normal(size=(2, n)))
    second = np.column_stack([cheap, *dear])
    frozen, X = frozen_ensemble_of(np.dstack([1 - second, second]), FixedRuleCombiner())
    seen, new = X[:10_000], X[10_000:]
    alerts = frozen.predict(new) == 1
    cascade = CascadeClassifier(frozen, max_change=0.02, member_costs=[1, 10, 10])
    assert cascade.fit(seen).predict(new)[alerts].mean() > 0.9
    assert (cascade.predict_calls(new) @ [1, 10, 10]).mean() < 5
    with pytest.warns(UserWarning, match=r"classes \[1\] to fewer than 20"):
        cascade.fit(seen[:800])
    # The overall limit alone would let most of them go.
    cascade.set_params(max_class_change=1).fit(seen)
    assert cascade.predict(new)[alerts].mean() < 0.5


def test_too_few_rows_give_the_exact_labels_and_say_so():
    outputs = np.eye(2)[np.arange(2000) % 2, None].repeat(4, axis=1)
    frozen, X = frozen_ensemble_of(outputs, FixedRuleCombiner())
    cascade = CascadeClassifier(frozen, max_change=0.01, member_costs=COSTS)
    needed = rows_needed(0.01, 0.95)
    assert cascade.fit(X[:needed]).predict_calls(X).sum(axis=1).max() == 1
    for n_rows in (needed - 1, 5, 0):
        with pytest.warns(UserWarning, match=f"exact labels.*at least {needed} rows"):
            cascade.fit(X[:n_rows])
        assert np.isinf(cascade.thresholds_).all()
        assert (cascade.predict_calls(X) == [True, True, True, False]).all()


def test_a_member_that_is_down_during_fit_leaves_the_labels_exact():
    outputs, _ = related_outputs(3000)
    outputs[:1500, 3] = np.nan
    frozen, X = frozen_ensemble_of(outputs, FixedRuleCombiner(), allow_absent=True)
    cascade = CascadeClassifier(frozen, max_change=0.03, member_costs=COSTS)
    with pytest.warns(UserWarning, match=r"\['m3'\] gave no answer in fit"):
        cascade.fit(X[:1500])
    assert_array_equal(cascade.predict(X), frozen.predict(X))


def test_tradeoff_foretells_what_each_limit_buys():
    frozen, X = frozen_ensemble_of(related_outputs(4000)[0], FixedRuleCombiner())
    cascade = CascadeClassifier(frozen, member_costs=COSTS, max_class_change=1).fit(X)
    table, whole = cascade.tradeoff_, frozen.predict(X)
    assert table["cost"][0] == pytest.approx((cascade.predict_calls(X) @ COSTS).mean())
    assert (table["threshold"][0], table["change"][0]) == (np.inf, 0)
    assert (np.diff(table["cost"]) < 0).all()
    assert (np.diff(table["change_bound"]) >= 0).all()
    for limit in (0.005, 0.02, 0.05):
        row = (table["change_bound"] <= limit).sum() - 1
        cascade.set_params(max_change=limit).fit(X)
        cost = (cascade.predict_calls(X) @ COSTS).mean()
        assert cost == pytest.approx(table["cost"][row])
        change = np.mean(cascade.predict(X) != whole)
        assert change == pytest.approx(table["change"][row], abs=0.003)


def test_a_label_depends_neither_on_other_rows_nor_on_timing():
    outputs, _ = related_outputs(2000, absent=0.1)
    frozen, X = frozen_ensemble_of(outputs, YayamboCombiner(), allow_absent=True)
    timed = CascadeClassifier(frozen, max_change=0.05, max_class_change=1).fit(X)
    again = CascadeClassifier(**timed.get_params(deep=False))
    again.set_params(member_costs=timed.member_costs_).fit(X)
    assert_array_equal(again.thresholds_, timed.thresholds_)
    assert_array_equal(again.predict_calls(X), timed.predict_calls(X))
    labels = again.predict(X)
    changed = np.flatnonzero(labels != frozen.predict(X))
    assert len(changed) > 20
    for cascade in (timed, again):
        for rows in (*changed[:20, None], changed, np.arange(100), np.arange(2000)[::-1]):
            assert_array_equal(cascade.predict(X[rows]), labels[rows])


def test_a_member_that_tells_nothing_is_not_called_for_being_cheap():
    outputs, _ = related_outputs(3000)
    outputs[:, 0] = 1 / 3
    ensemble, X = ensemble_of(outputs, FixedRuleCombiner())
    cascade = CascadeClassifier(ensemble, max_change=0.02, member_costs=[1, 2, 2, 2])
    assert cascade.fit(X).predict_calls(X)[:, 0].mean() < 0.1


def test_labels_are_not_changed_for_a_trifling_saving():
    outputs, _ = related_outputs(2000)
    frozen, X = frozen_ensemble_of(outputs, FixedRuleCombiner(weights=[1, 1, 1, 4]))
    cascade = CascadeClassifier(frozen, max_change=0.05, member_costs=[0, 0, 0, 0]).fit(X)
    assert_array_equal(cascade.predict(X), frozen.predict(X))
    outputs[:, :3] = 1 / 3
    frozen, X = frozen_ensemble_of(outputs, YayamboCombiner())
    with pytest.warns(UserWarning, match="exact labels.*Raise max_change or max_class"):
        cascade.set_params(estimator=frozen, member_costs=[1, 1, 1, 1000]).fit(X)
    assert cascade.tradeoff_["cost"][1] < 1003
    assert np.isinf(cascade.thresholds_).all()


def test_thresholds_are_the_best_for_their_price():
    score = np.random.default_rng(0).integers(1, 9, size=(2, 300)) / 2
    score[1] += score[0]
    shares = np.array([0.1, 0.2, 0.7])

    def loss(level, cuts):
        stops = np.vstack([score >= np.reshape(cuts[:2], (2, 1)), np.ones(300, bool)])
        risk = np.vstack([np.exp(level) * expit(-score), np.zeros(300)])
        step = stops.argmax(axis=0)
        return np.mean(shares.cumsum()[step] + risk[step, np.arange(300)])

    levels, thresholds = design_thresholds(score, shares)
    grid = list(itertools.product(np.arange(0, 9, 0.5), repeat=2))
    for level, own in zip(levels[::20], thresholds[::20], strict=True):
        assert loss(level, own) == pytest.approx(min(loss(level, cuts) for cuts in grid))


def test_a_prefit_ensemble_needs_only_unlabelled_rows():
    fitted, X = ensemble_of(related_outputs(1500)[0], YayamboCombiner())
    prefit = YayamboClassifier(fitted.estimators, prefit=True)
    calls = [
        CascadeClassifier(own, max_change=0.03, member_costs=COSTS)
        .fit(X)
        .predict_calls(X)
        for own in (prefit, fitted, FrozenEstimator(fitted))
    ]
    assert calls[0].mean() < 0.5
    assert_array_equal(calls[0], calls[1])
    assert_array_equal(calls[0], calls[2])
    with pytest.raises(ValueError, match="Pass fit an X"):
        CascadeClassifier(prefit, max_change=0.03).fit()


class TestFolds:
    X, y = make_classification(900, 6, n_informative=4, class_sep=2, random_state=0)
    members = (SoftCentroids(), SoftCentroids(2.0), SoftCentroids(np.arange(6) / 2))

    def fit(self, ensemble, params=(), **options):
        options = {"max_change": 0.05, "member_costs": [1, 2, 3]} | options
        return CascadeClassifier(ensemble, **options).fit(self.X, self.y, **dict(params))

    @pytest.mark.parametrize(
        ("ensemble", "options", "fits"),
        [
            (ConsensusClassifier(members, cv=3), {}, 3 + 1),
            (ConsensusClassifier(members, cv=3), {"max_change": 0}, 3 + 1),
            (YayamboClassifier(members, weights="likelihood"), {}, 5 + 1),
            (YayamboClassifier(members), {"cv": 4}, 4 + 1),
            (YayamboClassifier(members, cv=2), {}, 2 + 1),
            (YayamboClassifier(members), {"max_change": 0}, 1),
        ],
    )
    def test_each_member_is_fitted_once_a_fold(
        self, ensemble, options, fits, monkeypatch
    ):
        monkeypatch.setattr(Centroids, "fits", 0)
        self.fit(ensemble, **options)
        assert Centroids.fits == 3 * fits

    def test_a_member_of_weight_zero_gets_no_folds(self, monkeypatch):
        monkeypatch.setattr(Centroids, "fits", 0)
        cascade = self.fit(FusionRuleClassifier(self.members, weights=[1, 0, 1]))
        assert Centroids.fits == 3 + 2 * 5
        assert sorted(cascade.order_) == [0, 2]

    def test_a_cv_of_its_own_is_used(self):
        splits = [(np.arange(300), np.arange(300, 900))]
        ensemble = ConsensusClassifier(self.members)
        own, lent = self.fit(ensemble, cv=splits), self.fit(ensemble)
        assert_array_equal(own.estimator_.weights_, lent.estimator_.weights_)
        # It tests 600 rows and not 900, so its bounds are wider.
        assert own.tradeoff_["change_bound"][1] > 1.4 * lent.tradeoff_["change_bound"][1]

    def test_a_row_that_is_tested_twice_counts_once(self):
        ensemble = YayamboClassifier(self.members)
        once, twice = (
            self.fit(ensemble, cv=RepeatedKFold(n_repeats=n, random_state=0)).tradeoff_
            for n in (1, 2)
        )
        assert_array_equal(once["change_bound"], twice["change_bound"])

    @pytest.mark.parametrize("routed", [False, True])
    def test_groups_and_weights_reach_the_folds(self, routed, request):
        members = [SoftCentroids(scale) for scale in (1.0, 2.0, np.arange(6) / 2)]
        if routed:
            request.getfixturevalue("routing")
            members = [m.set_fit_request(sample_weight=True) for m in members]
        params = {"groups": np.arange(900) % 7, "sample_weight": self.y + 1.0}
        splits = list(GroupKFold(3).split(self.X, self.y, params["groups"]))
        cascade = self.fit(YayamboClassifier(members), params, cv=GroupKFold(3))
        expected = self.fit(YayamboClassifier(members), cv=splits, n_jobs=1)
        assert_array_equal(cascade.thresholds_, expected.thresholds_)
        assert_array_equal(cascade.estimator_.estimators_[0].seen_weight_, self.y + 1)
        learning = ConsensusClassifier(members, cv=GroupKFold(3))
        weights = self.fit(learning, params).estimator_.weights_
        assert_array_equal(weights, learning.fit(self.X, self.y, **params).weights_)
