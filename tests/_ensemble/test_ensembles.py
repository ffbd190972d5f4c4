"""The three ensembles as replacements for VotingClassifier."""

import dataclasses
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.model_selection import (
    GridSearchCV,
    TunedThresholdClassifierCV,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr

from sklearn_consensus import (
    FusionRuleClassifier,
    RankConsensusClassifier,
    YayamboClassifier,
    fuse,
    rank_consensus,
    scores_to_ranks,
    yayambo,
)
from sklearn_consensus._core import blocks
from sklearn_consensus._members.calling import fitted as fitted_members

from ..members import (
    ENSEMBLES,
    Centroids,
    Saved,
    fitted_trio,
    row_numbers,
    trio,
    with_weights,
)
from ..strategies import random_probas


@pytest.mark.parametrize("weights", [None, [1, 5, 2]])
@pytest.mark.parametrize("dropped", [{}, {"nb": "drop"}])
def test_sum_rule_equals_soft_voting(iris, weights, dropped):
    X, y = iris
    ours = FusionRuleClassifier(trio(), weights=weights).set_params(**dropped).fit(X, y)
    vote = VotingClassifier(trio(), voting="soft", weights=weights)
    vote.set_params(**dropped).fit(X, y)
    assert_allclose(ours.predict_proba(X), vote.predict_proba(X))
    assert_allclose(ours.transform(X), vote.transform(X))
    assert_array_equal(ours.predict(X), vote.predict(X))
    assert list(ours.named_estimators_) == list(vote.named_estimators_)
    assert len(ours.estimators_) == len(ours.weights_) == len(vote.estimators_)
    assert (ours.named_estimators_.nb == "drop") == bool(dropped)


def ranked(distance):
    return lambda probas, weights: rank_consensus(
        scores_to_ranks(probas),
        distance=distance,
        weights=weights,
        tiebreak=np.average(probas, axis=0, weights=weights),
    )


@pytest.mark.parametrize(
    ("kind", "options", "on_arrays"),
    [
        (YayamboClassifier, {}, partial(yayambo, output="tempered")),
        (YayamboClassifier, {"output": "consensus"}, yayambo),
        (FusionRuleClassifier, {}, fuse),
        (RankConsensusClassifier, {}, ranked("condorcet")),
        (RankConsensusClassifier, {"distance": "disagreement"}, ranked("disagreement")),
    ],
)
@pytest.mark.parametrize("small_blocks", [False, True])
def test_estimator_equals_its_array_function(
    kind, options, on_arrays, small_blocks, monkeypatch
):
    counts = np.random.default_rng(0).multinomial(9, [1 / 6] * 6, (5, 400))
    probas, X, weights = counts / 9, row_numbers(400), [1, 2, 0, 1, 2]
    expected, labels = on_arrays(probas, weights=weights), np.array(list("abcdef"))
    if small_blocks:
        monkeypatch.setattr(fitted_members, "_MAX_BLOCK_ROWS", 170)
        monkeypatch.setattr(blocks, "BLOCK_SIZE", 1000)
    members = [Saved(table, labels) for table in probas]
    clf = kind(members, prefit=True, weights=weights, n_jobs=2, **options).fit()
    assert_array_equal(clf.member_probas(X), probas)
    assert_array_equal(clf.transform(X), np.hstack(probas))
    for name, value in dataclasses.asdict(clf.consensus(X)).items():
        assert_array_equal(value, getattr(expected, name))
    assert_array_equal(clf.predict(X), labels[expected.winner])
    mean = np.average(probas, axis=0, weights=weights)
    assert_allclose(clf.predict_confidence(X), mean[np.arange(400), expected.winner])
    if kind is RankConsensusClassifier:
        assert not hasattr(clf, "predict_proba")
        assert_array_equal(clf.predict_ranks(X), expected.ranks)
        assert_array_equal(clf.predict_top_k(X, 3), labels[expected.order[:, :3]])
        assert_allclose(clf.decision_function(X), 6 - expected.ranks + mean / 2)
    else:
        assert_array_equal(clf.predict_proba(X), expected.probas)


def test_binary_decision_function():
    members = [Saved([[0.4, 0.6]]), Saved([[0.45, 0.55]]), Saved([[1, 0]])]
    clf = RankConsensusClassifier(members, prefit=True).fit()
    assert_allclose(clf.decision_function([[0]]), [1 + (1.15 - 1.85) / 6])
    with pytest.raises(ValueError, match="k must be an integer from 1 to 2"):
        clf.predict_top_k([[0]], 3)


def test_log_pool_confidence_is_its_fused_probability(iris):
    clf = FusionRuleClassifier(trio(), rule="log_pool").fit(*iris)
    assert_allclose(clf.weights_, 1 / 3)
    assert_array_equal(
        clf.predict_confidence(iris[0]), clf.predict_proba(iris[0]).max(axis=1)
    )


def test_scores_of_members_without_probabilities(ensemble, iris):
    X, y = iris
    clf = ensemble([RidgeClassifier(), Centroids()]).fit(X, y)
    ridge, centroids = clf.estimators_
    expected = (
        softmax(ridge.decision_function(X), axis=1),
        np.eye(3)[centroids.predict(X)],
    )
    assert_allclose(clf.member_probas(X), expected)
    ridge = clf.fit(X, y == 1).estimators_[0]
    assert_allclose(clf.member_probas(X)[0, :, 1], expit(ridge.decision_function(X)))


def test_ranks_come_from_raw_decision_values():
    member = Saved([[0, -3000, -2000]], method="decision_function")
    ranker = RankConsensusClassifier([member], prefit=True).fit()
    assert ranker.predict_ranks([[0]]).tolist() == [[1, 3, 2]]
    borda = FusionRuleClassifier([member], rule="borda", prefit=True).fit()
    assert_allclose(borda.predict_proba([[0]]), np.array([[3, 1, 2]]) / 6)


def test_a_bare_list_is_named_as_make_pipeline_names(ensemble, iris):
    members = [GaussianNB(), Centroids(), GaussianNB()]
    clf, names = ensemble(members), list(make_pipeline(*members).named_steps)
    assert list(clf.fit(*iris).named_estimators_) == names
    clf.set_params(**{"gaussiannb-1": "drop", "gaussiannb-2__var_smoothing": 0.5})
    assert list(clone(clf).fit(*iris).named_estimators_) == names
    assert clf.fit(*iris).estimators_[1].var_smoothing == 0.5
    assert len(members) == 3 and "drop" not in members


def test_nested_parameters(ensemble):
    clf = ensemble(trio()).set_params(nb=Centroids(), nb__scale=3, tree__max_depth=1)
    params = clf.get_params()
    assert (params["nb__scale"], params["tree"].max_depth) == (3, 1)
    assert "tree" not in clf.get_params(deep=False)
    with pytest.raises(ValueError, match="Invalid parameter 'forest'"):
        clf.set_params(forest__max_depth=1)


def test_prediction_uses_what_fit_stored_and_writes_nothing(ensemble, iris):
    X, y = iris
    clf = ensemble(trio(), weights=[1, 2, 3]).fit(X, y)
    before = clf.predict_confidence(X)
    clf.set_params(nb="drop", **with_weights(clf, [9, 0, 0]))
    state = dict(vars(clf))
    assert_array_equal(clf.predict_confidence(X), before)
    assert vars(clf).keys() == state.keys()
    assert all(vars(clf)[key] is value for key, value in state.items())
    assert clf.transform(X).shape[1] == len(clf.get_feature_names_out()) == 9


def test_fit_clones_and_n_jobs_changes_nothing(ensemble, iris):
    members = trio()
    parallel = ensemble(members, n_jobs=2).fit(*iris)
    assert not any(hasattr(member, "classes_") for _, member in members)
    assert_array_equal(
        parallel.transform(iris[0]), ensemble(members).fit_transform(*iris)
    )


def test_verbose(ensemble, iris, capsys, monkeypatch):
    monkeypatch.setattr(fitted_members, "_MAX_BLOCK_ROWS", 40)
    ensemble(trio()).fit(*iris).predict(iris[0])
    assert capsys.readouterr() == ("", "")
    clf = ensemble(trio(), verbose=True).fit(*iris)
    lines = capsys.readouterr().out.splitlines()
    assert (
        len(lines) == 3 and "|######..............| (1 of 3) Processing lda" in lines[0]
    )
    clf.predict(iris[0])
    assert capsys.readouterr().out.endswith("|####################| (4 of 4) blocks\n")


class TestFittedMembers:
    def test_prefit_needs_no_data_and_survives_clone(self, ensemble, iris):
        X, y = iris
        members = fitted_trio(X, y)
        expected = ensemble(trio()).fit(X, y).transform(X)
        clf = ensemble(members, prefit=True).set_output(transform="pandas")
        assert_array_equal(clone(clf).fit().transform(X).to_numpy(), expected)
        assert_array_equal(clf.fit(X[::-1], y).transform(X), expected)
        assert clf.fit().n_features_in_ == 4
        assert clf.estimators_[0].estimator is members[0][1]
        assert cross_val_score(clf, X, y).min() > 0.9

    def test_frozen_and_unfitted_members_mix(self, ensemble, iris):
        X, y = iris
        model = GaussianNB().fit(X[::5], y[::5])
        clf = ensemble([("old", FrozenEstimator(model)), ("new", GaussianNB())]).fit(X, y)
        assert model.class_count_.sum() == clf.estimators_[0].class_count_.sum() == 30
        assert clf.estimators_[1].class_count_.sum() == 150

    def test_a_fitted_model_is_never_changed(self, ensemble, iris):
        model = Centroids().fit(*iris)
        for clf, params in [
            (ensemble([("m", model)], prefit=True), {}),
            (ensemble([("m", model)]), {"prefit": True}),
            (ensemble([("m", FrozenEstimator(model))]), {}),
        ]:
            with pytest.raises(ValueError, match="Cannot set a parameter of member 'm'"):
                clf.set_params(m__scale=2, **params)
        retrained = ensemble([("m", model)]).set_params(m__scale=2).fit(*iris)
        assert (model.scale, retrained.estimators_[0].scale) == (1, 2)

    def test_errors_mention_prefit(self, ensemble, iris):
        clf = ensemble(fitted_trio(*iris))
        with pytest.raises(NotFittedError, match="prefit=True"):
            clf.predict(iris[0])
        with pytest.raises(ValueError, match="prefit=True"):
            clf.fit()
        with pytest.raises(NotFittedError, match=r"fit\(X, y\) first"):
            ensemble(trio()).predict(iris[0])

    def test_a_grid_needs_frozen_members(self, ensemble, iris):
        clf, other = ensemble(fitted_trio(*iris), prefit=True), Centroids().fit(*iris)
        with pytest.raises(NotFittedError, match=r"'nb'.*grid.*FrozenEstimator"):
            GridSearchCV(clf, {"nb": [other]}, error_score="raise").fit(*iris)
        grid = {
            "nb": [FrozenEstimator(other), "drop"],
            **with_weights(clf, [None, [1, 2, 3]]),
        }
        assert GridSearchCV(clf, grid, error_score="raise").fit(*iris).best_score_ > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimators": []}, "non-empty list"),
        ({"estimators": GaussianNB()}, "non-empty list"),
        ({"estimators": [("a", GaussianNB()), GaussianNB()]}, "non-empty list"),
        ({"estimators": [("a", GaussianNB())] * 2}, r"not unique: \['a'\]"),
        ({"estimators": [("a__b", GaussianNB())]}, r"Rename \['a__b'\]"),
        ({"estimators": [("cv", GaussianNB())]}, r"Rename \['cv'\]"),
        ({"estimators": [("a", "drop")]}, "All estimators are dropped"),
        ({"estimators": [("a", GaussianNB)]}, "'a' is a class"),
        ({"estimators": [("a", LinearRegression())]}, "'a' should be a classifier"),
        ({"estimators": [("a", len)]}, "'a'.*FunctionClassifier"),
        ({"estimators": [("a", Saved([[1]]))]}, "'a'.*prefit=True"),
        ({"weights": [1, 2]}, "weights must hold one number for each entry"),
        ({"weights": [1, -2, 1]}, "weights must be finite and non-negative"),
        ({"weights": "best"}, "'likelihood', 'spectral'"),
        ({"estimators": [("a", "drop"), ("b", GaussianNB())], "weights": [1, 0]}, "zero"),
        ({"prefit": "yes"}, "prefit must be True or False"),
    ],
)
def test_bad_parameters(ensemble, iris, options, message):
    clf = ensemble(**{"estimators": trio(), **options})
    with pytest.raises((ValueError, TypeError), match=message):
        clf.fit(*iris)


@pytest.mark.parametrize(
    ("clf", "message"),
    [
        (YayamboClassifier(trio(), output="soft"), "'consensus', 'tempered'"),
        (RankConsensusClassifier(trio(), distance="tau"), "'condorcet', 'disagreement'"),
        (RankConsensusClassifier(trio(), max_effort=-1), "max_effort"),
        (FusionRuleClassifier(trio(), rule="mean"), "'sum', 'product'"),
        (FusionRuleClassifier(trio(), rule="min", weights=[1, 2, 1]), "unequal weights"),
        (FusionRuleClassifier(trio(), rule="max", weights="spectral"), "learned weights"),
    ],
)
def test_bad_options_are_refused_at_fit(iris, clf, message):
    with pytest.raises(ValueError, match=message):
        clf.fit(*iris)


def test_bad_targets_and_a_failed_fit_leave_it_unfitted(ensemble, iris):
    X, y = iris
    clf = ensemble(trio()).fit(X, y)
    for bad, message in [
        (X[:, 0], "continuous"),
        (np.eye(3)[y], "multilabel"),
        (y[1:], "inconsistent"),
    ]:
        with pytest.raises(ValueError, match=message):
            clf.fit(X, bad)
    with pytest.raises(NotFittedError):
        clf.predict(X)


def test_pipeline_and_search_on_digits(ensemble):
    X, y = load_digits(return_X_y=True)
    pipeline = make_pipeline(
        StandardScaler(), ensemble([RidgeClassifier(), Centroids(), GaussianNB()])
    )
    step = pipeline.steps[-1][0]
    weights = "combiner__weights" if step == "consensusclassifier" else "weights"
    grid = {
        f"{step}__ridgeclassifier__alpha": [1, 1e6],
        f"{step}__{weights}": [None, [5, 1, 1]],
    }
    search = GridSearchCV(pipeline, grid, cv=3).fit(X, y)
    assert search.best_params_[f"{step}__ridgeclassifier__alpha"] == 1
    assert search.best_score_ > 0.8


def test_inside_other_meta_estimators(default_ensemble, iris):
    X, y = iris
    nested = default_ensemble([kind(trio()) for kind in ENSEMBLES])
    for model in (
        nested,
        StackingClassifier([("e", nested)], cv=2),
        CalibratedClassifierCV(nested, cv=2),
    ):
        assert model.fit(X, y).score(X, y) > 0.9
    tuned = TunedThresholdClassifierCV(default_ensemble(trio()), cv=3).fit(X, y == 2)
    assert tuned.score(X, y == 2) > 0.9
    assert (
        cross_val_score(default_ensemble(trio()), X, y == 2, scoring="roc_auc").mean()
        > 0.9
    )
    assert (
        cross_val_score(default_ensemble(trio()), X, y, scoring="top_k_accuracy").mean()
        > 0.95
    )


def test_transform_names_and_diagram(default_ensemble, iris):
    X, y = iris
    clf = default_ensemble(trio()[:2]).set_output(transform="pandas")
    frame = clf.fit_transform(X, np.array(["x", "y", "z"])[y])
    assert list(frame) == ["lda__x", "lda__y", "lda__z", "nb__x", "nb__y", "nb__z"]
    html = estimator_html_repr(clf)
    assert "sk-parallel-item" in html and "<label>lda</label>" in html


def test_no_rows(default_ensemble, iris):
    clf = default_ensemble(trio()).fit(*iris)
    assert clf.predict(iris[0][:0]).shape == (0,)
    assert clf.transform(iris[0][:0]).shape == (0, 9)


def test_the_rank_papers_largest_ensemble(ensemble):
    probas = random_probas(1321, 5, 3)
    probas[:800] = np.sort(probas[:800], axis=2)
    clf = ensemble(list(map(Saved, probas)), prefit=True).fit()
    assert clf.predict(row_numbers(5)).tolist() == [2] * 5
