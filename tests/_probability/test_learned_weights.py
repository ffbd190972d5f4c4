import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import least_squares, minimize
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    ShuffleSplit,
    cross_val_predict,
)

from sklearn_consensus import FusionRuleClassifier, fuse, learn_weights

from ..members import Centroids, SoftCentroids, fitted_trio, trio, with_weights
from ..strategies import random_probas


def informed(strengths, n_samples=400):
    y = np.arange(n_samples) % 3
    probas = random_probas(len(strengths), n_samples, 3)
    probas += np.reshape(strengths, (-1, 1, 1)) * np.eye(3)[y]
    return probas / probas.sum(axis=2, keepdims=True), y


def voters(accuracies, n_samples=20_000):
    """Independent members, each right with a set probability and else guessing."""
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=n_samples)
    knows = rng.random((len(accuracies), n_samples)) < np.array(accuracies)[:, None]
    return np.eye(4)[np.where(knows, y, rng.integers(4, size=knows.shape))], y


@pytest.mark.parametrize("rule", ["sum", "log_pool"])
def test_likelihood_reaches_the_least_log_loss(rule):
    probas, y = informed([0.1, 0.08, 0.12, 0.0])
    probas[3] = np.roll(probas[2], 1, axis=1)

    def loss(weights):
        return log_loss(y, fuse(probas, rule=rule, weights=np.abs(weights)).probas)

    weights = learn_weights(probas, y, method="likelihood", rule=rule)
    oracle = minimize(loss, np.full(4, 0.25), method="Powell", tol=1e-9)
    assert loss(weights) <= oracle.fun + 1e-9
    assert (weights >= 0).all()
    assert (weights.sum() == pytest.approx(1)) == (rule == "sum")


def test_likelihood_with_hard_votes_equals_expectation_maximisation():
    probas, y = voters([0.9, 0.6, 0.2, 0.0], 2000)
    truth = probas[:, np.arange(2000), y]
    truth, expected = truth[:, truth.any(axis=0)], np.full(4, 0.25)
    for _ in range(3000):
        expected *= (truth / (expected @ truth)).mean(axis=1)
    assert_allclose(learn_weights(probas, y, method="likelihood"), expected, atol=1e-6)


def test_spectral_recovers_reliabilities_without_labels():
    accuracies = np.array([0.8, 0.6, 0.4, 0.2])
    weights = learn_weights(voters(accuracies)[0], method="spectral")
    assert_allclose(weights, accuracies / accuracies.sum(), atol=0.01)


def spectral_by_least_squares(probas):
    covariance = sum(np.cov(column) for column in probas.transpose(2, 0, 1))
    limit, pairs = np.sqrt(covariance.diagonal()), np.triu_indices(len(probas), 1)
    fit = least_squares(
        lambda vector: (np.outer(vector, vector) - covariance)[pairs],
        limit / 2,
        bounds=(-limit, limit),
        gtol=1e-14,
    )
    return fit.x.clip(0) / fit.x.clip(0).sum()


def test_spectral_reaches_its_minimum_on_small_samples():
    # The optimum of such pools lies near a bound, where L-BFGS-B can stall.
    for n_samples in range(40, 240):
        probas, _ = voters([0.9, 0.9, 0.1], n_samples)
        weights = learn_weights(probas, method="spectral")
        assert_allclose(weights, spectral_by_least_squares(probas), atol=1e-4)


def test_spectral_clips_a_contrary_member_to_zero():
    probas, _ = voters([0.8, 0.7, 0.6, 0.9], 2000)
    probas = np.stack([probas[..., :2].sum(axis=2), probas[..., 2:].sum(axis=2)], axis=2)
    probas[3] = 1 - probas[3]
    assert (learn_weights(probas, method="spectral") > 0).tolist() == [True] * 3 + [False]


def test_useless_members_get_equal_weights():
    wrong = np.tile([1.0, 0.0], (4, 5, 1))
    for options in (
        {"method": "spectral"},
        {"method": "likelihood"},
        {"method": "likelihood", "rule": "log_pool"},
    ):
        assert_array_equal(learn_weights(wrong, [1] * 5, **options), 0.25)


def test_a_perfect_member_gets_a_finite_exponent():
    probas, y = voters([1, 0.5], 50)
    weights = learn_weights(probas, y, method="likelihood", rule="log_pool")
    confidence = fuse(probas, rule="log_pool", weights=weights).probas.max(axis=1)
    assert confidence.mean() == pytest.approx(1 - 1.5 / 52, abs=1e-3)
    assert_array_equal(fuse(probas, rule="log_pool", weights=weights).winner, y)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "likelihood"},
        {"method": "likelihood", "rule": "log_pool"},
        {"method": "spectral"},
    ],
)
def test_sample_weight_repeats_rows_and_member_order_is_immaterial(options):
    probas, y = informed([0.3, 0.25, 0.35, 0.2])
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = learn_weights(probas, y, sample_weight=counts, **options)
    repeated = learn_weights(
        probas[::-1].repeat(counts, axis=1), y.repeat(counts), **options
    )
    assert_allclose(weighted, repeated[::-1], atol=1e-6)
    assert not np.allclose(weighted, learn_weights(probas, y, **options), atol=1e-3)


@pytest.mark.parametrize(
    ("n_members", "y", "options", "message"),
    [
        (3, None, {"method": "likelihood"}, "requires y"),
        (3, [1, 2, 3], {"method": "likelihood"}, "column indices from 0 to 2"),
        (3, list("abc"), {"method": "likelihood"}, "column indices"),
        (3, [0, 1], {"method": "likelihood"}, "one column index for each sample"),
        (2, None, {"method": "spectral"}, "at least three members"),
        (3, None, {"method": "best"}, "'likelihood', 'spectral'"),
        (3, None, {"method": "spectral", "rule": "median"}, "learned weights"),
        (3, None, {"method": "spectral", "sample_weight": [1, -1, 1]}, "sample_weight"),
    ],
)
def test_bad_input(n_members, y, options, message):
    with pytest.raises(ValueError, match=message):
        learn_weights(random_probas(n_members, 3, 3), y, **options)


@pytest.mark.parametrize("method", ["likelihood", "spectral"])
def test_unfitted_members_are_scored_out_of_fold_then_refitted(ensemble, iris, method):
    X, y = iris[0][:, :2], iris[1]
    held_out = [cross_val_predict(m, X, y, method="predict_proba") for _, m in trio()]
    clf = ensemble([("gone", "drop"), *trio()], weights=method).fit(X, y + 10)
    assert_allclose(clf.weights_, learn_weights(held_out, y, method=method), atol=1e-7)
    assert clf.named_estimators_.nb.class_count_.sum() == 150


def test_fitted_members_are_scored_on_the_data_given(ensemble, iris):
    X, y = iris[0][:, :2], iris[1]
    members, counts = fitted_trio(X[::2], y[::2]), np.arange(75) % 3
    X, y = X[1::2], y[1::2]
    probas = [member.predict_proba(X) for _, member in members]
    clf = ensemble(members, prefit=True, weights="likelihood").fit(
        X, y, sample_weight=counts
    )
    expected = learn_weights(probas, y, method="likelihood", sample_weight=counts)
    assert_allclose(clf.weights_, expected)
    clf.set_params(**with_weights(clf, "spectral")).fit(X)
    assert_allclose(clf.weights_, learn_weights(probas, method="spectral"))
    with pytest.raises(ValueError, match="learned from data"):
        clf.fit()


def test_any_splitter_with_fitted_and_unfitted_members(ensemble, iris):
    X, y = iris[0][:, :2], iris[1]
    old, splitter = SoftCentroids(3).fit(X[::7], y[::7]), ShuffleSplit(3, random_state=0)
    new, rows = [], []
    for train, test in splitter.split(X):
        new += list(SoftCentroids(5).fit(X[train], y[train]).predict_proba(X[test]))
        rows += list(test)
    expected = learn_weights(
        [old.predict_proba(X[rows]), new], y[rows], method="likelihood"
    )
    clf = ensemble(
        [FrozenEstimator(old), SoftCentroids(5)], weights="likelihood", cv=splitter
    )
    assert_allclose(clf.fit(X, y).weights_, expected)


def test_a_class_missing_from_a_fold(ensemble, iris):
    X, y = iris[0][45:], iris[1][45:]
    members = [SoftCentroids(3), SoftCentroids(0)]
    assert (
        ensemble(members, weights="likelihood", cv=KFold(5)).fit(X, y).weights_[0] > 0.99
    )


def test_log_pool_learns_exponents(iris):
    clf = FusionRuleClassifier(
        [SoftCentroids(0.1)], rule="log_pool", weights="likelihood"
    )
    assert clf.fit(*iris).weights_[0] > 10


def test_memory_makes_six_fits_and_not_twenty_four(iris, tmp_path, monkeypatch):
    grid = {"rule": ["sum", "product", "borda", "max"]}
    for memory, fits in [(None, 24), (str(tmp_path), 6)]:
        monkeypatch.setattr(Centroids, "fits", 0)
        clf = FusionRuleClassifier([SoftCentroids(1), SoftCentroids(2)], memory=memory)
        GridSearchCV(clf, grid, cv=3, refit=False).fit(*iris)
        assert Centroids.fits == fits


@pytest.mark.parametrize("n_samples", range(500, 508))
def test_spectral_shares_between_two_good_members_beside_a_useless_one(n_samples):
    weights = learn_weights(voters([0.9, 0.9, 0], n_samples)[0], method="spectral")
    assert weights[:2].min() > 0.4
