"""What holds for every combiner. check_estimator feeds plain features, so cannot."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.utils import estimator_checks

import sklearn_consensus
from sklearn_consensus import GreedyCombiner, RejectOptionClassifier, stack_outputs
from sklearn_consensus._core import blocks

from ..combiners import ANIMALS, COMBINERS, KINDS, each, make_outputs, scores

X, COLUMNS = make_outputs()
Y = ANIMALS[COLUMNS]
NAMES = list("pqrs")
OUTPUTS = stack_outputs(dict(zip(NAMES, X.swapaxes(0, 1), strict=True)), classes=ANIMALS)
VOTES = X.argmax(axis=2)
TABLE = pd.DataFrame(ANIMALS[VOTES], columns=NAMES)


def fit(combiner, X, y=Y, sample_weight=None, **params):
    return clone(combiner).set_params(**params).fit(X, y, sample_weight)


def test_every_combiner_is_listed():
    public = {name for name in sklearn_consensus.__all__ if name.endswith("Combiner")}
    assert {type(combiner).__name__ for combiner in KINDS} == public - {"BaseCombiner"}


@each(KINDS)
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_get_params_invariance",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_set_params",
        "check_valid_tag_types",
    ],
)
def test_checks_that_need_no_data(combiner, check):
    getattr(estimator_checks, check)(type(combiner).__name__, combiner)


@each(COMBINERS)
class TestEveryCombiner:
    def test_is_a_classifier(self, combiner):
        with pytest.raises(NotFittedError):
            combiner.predict(X)
        frozen = X.copy()
        frozen.flags.writeable = False
        model = fit(combiner, frozen)
        assert is_classifier(model) and model.classes_.tolist() == list(ANIMALS)
        assert repr(model) == repr(combiner) and model.n_features_in_ == 4
        assert model.score(frozen, Y) > 0.85
        found, confidence = scores(model, X), model.predict_confidence(X)
        assert_array_equal(ANIMALS[found.argmax(axis=1)], model.predict(X))
        assert ((confidence > 0) & (confidence <= 1)).all()
        if hasattr(model, "predict_proba"):
            assert_allclose(found.sum(axis=1), 1)
        assert_array_equal(scores(pickle.loads(pickle.dumps(model)), X), found)
        assert scores(model, X[:0]).shape == (0, 3)
        best = model.predict_top_k(X, 2)
        assert_array_equal(best, ANIMALS[np.argsort(-found, kind="stable")[:, :2]])

    def test_rows_blocks_and_threads_change_nothing(self, combiner, monkeypatch):
        model = fit(combiner, X)
        expected, state = scores(model, X), dict(vars(model))
        assert_allclose(scores(model, X[::-7]), expected[::-7], atol=1e-14)
        assert all(vars(model)[key] is value for key, value in state.items())
        monkeypatch.setattr(blocks, "BLOCK_SIZE", 100)
        assert_allclose(scores(model.set_params(n_jobs=2), X), expected, atol=1e-14)

    @pytest.mark.parametrize("data", [X, VOTES], ids=["probas", "labels"])
    def test_the_order_of_members_changes_nothing(self, combiner, data):
        other = data[:, [2, 0, 3, 1]]
        expected = scores(fit(combiner, data, COLUMNS), data)
        assert_allclose(scores(fit(combiner, other, COLUMNS), other), expected, atol=1e-6)

    def test_sample_weight_repeats_rows(self, combiner):
        counts = np.random.default_rng(0).integers(4, size=len(X))
        repeated = fit(combiner, X.repeat(counts, axis=0), Y.repeat(counts))
        weighted = fit(combiner, X, Y, counts)
        assert_allclose(scores(weighted, X), scores(repeated, X), atol=1e-5)

    def test_probabilities_in_every_form(self, combiner):
        expected = scores(fit(combiner, X), X)
        assert_array_equal(scores(fit(combiner, OUTPUTS), OUTPUTS), expected)
        assert_array_equal(scores(fit(combiner, OUTPUTS), X), expected)
        assert_array_equal(scores(fit(combiner, X), OUTPUTS), expected)
        assert_array_equal(scores(fit(combiner, X.tolist()), X.tolist()), expected)
        assert_array_equal(scores(fit(combiner, OUTPUTS), OUTPUTS[:, ::-1]), expected)
        turned = X[:, :, [2, 0, 1]]
        model = fit(combiner, turned, classes=["fox", "cat", "dog"])
        assert_allclose(scores(model, turned), expected, atol=1e-6)

    def test_one_column_a_member_for_two_classes(self, combiner):
        probas, y = make_outputs(n_classes=2)
        probas[..., 0] = 1 - probas[..., 1]
        table = pl.DataFrame(probas[..., 1], NAMES, orient="row")
        model = fit(combiner, table, y == 1, input="proba")
        assert_array_equal(scores(model, table), scores(fit(combiner, probas, y), probas))
        assert model.predict(table).dtype == bool
        with pytest.raises(ValueError, match="input='proba'"):
            fit(combiner, table, y)

    def test_labels_are_one_hot_rows(self, combiner):
        one_hot = np.eye(3)[VOTES]
        expected = scores(fit(combiner, one_hot), one_hot)
        for table in (TABLE, TABLE.to_numpy(), pl.from_pandas(TABLE), VOTES):
            assert_allclose(scores(fit(combiner, table), table), expected, atol=1e-9)
        shuffled = TABLE[NAMES[::-1]]
        assert_allclose(scores(fit(combiner, TABLE), shuffled), expected, atol=1e-9)

    def test_gaps(self, combiner):
        gaps = np.random.default_rng(0).random(VOTES.shape) < 0.15
        gaps[0], gaps[1:, 0] = True, False
        y = np.where(np.arange(120) < 9, "dog", Y)
        shares = np.unique(y, return_counts=True)[1] / 120
        for data in (np.where(gaps[..., None], np.nan, X), TABLE.mask(gaps)):
            model = fit(combiner, data, y)
            with pytest.warns(UserWarning, match="^1 of 120 samples have no") as caught:
                found = scores(model, data)
            assert len(caught) == 1 and np.isfinite(found).all()
            assert np.mean(ANIMALS[found.argmax(axis=1)] == Y) > 0.75
            with pytest.warns(UserWarning, match="1 of 1 samples"):
                assert model.predict(data[:1]) == ["dog"]
                assert model.predict_confidence(data[:1]) == [0]
            if hasattr(model, "predict_proba"):
                assert_allclose(found[0], shares)

    def test_missing_labels_in_y(self, combiner):
        y = np.where(np.arange(120) % 4 == 0, "?", Y)
        model = fit(combiner, TABLE, y, missing_values="?")
        assert model.classes_.tolist() == list(ANIMALS)
        assert model.score(TABLE, Y) > 0.8


@each(KINDS)
@pytest.mark.parametrize("data", [X, OUTPUTS, TABLE], ids=["array", "outputs", "table"])
def test_inside_meta_estimators(combiner, data):
    assert cross_val_score(combiner, data, Y, cv=2).mean() > 0.8
    method = (
        "predict_proba" if hasattr(combiner, "predict_proba") else "decision_function"
    )
    predicted = cross_val_predict(combiner, data, Y, cv=2, method=method)
    assert_array_equal(
        ANIMALS[predicted.argmax(axis=1)], cross_val_predict(combiner, data, Y, cv=2)
    )
    for model in (
        GridSearchCV(combiner, {"n_jobs": [None]}, cv=2, error_score="raise"),
        CalibratedClassifierCV(combiner, method="isotonic", cv=2),
        RejectOptionClassifier(combiner, coverage=0.8, cv=2),
    ):
        assert model.fit(data, Y).score(data, Y) > 0.8
    labels, accepted = model.predict_selective(data)
    # Tied confidences are accepted together, which may be all of them.
    confidence = model.predict_confidence(data)
    assert_array_equal(accepted, confidence >= model.threshold_)
    assert accepted.mean() > 0.5 and np.mean((labels == Y)[accepted]) > 0.85
    assert not accepted.all() or np.mean(confidence == confidence.min()) > 0.05


@pytest.mark.slow
@each(KINDS)
def test_a_table_of_labels_is_never_expanded_whole(combiner):
    n_samples, n_members, n_classes = 6000, 50, 80
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_samples)
    table = np.where(rng.random((n_samples, n_members)) < 0.1, y[:, None], -1)
    # Greedy selection refuses a table that is mostly empty.
    n_complete = 25 if isinstance(combiner, GreedyCombiner) else 1
    table[:, :n_complete] = y[:, None]
    quick = {"alpha": 1.0, "n_steps": 1, "max_iter": 2}
    options = {key: quick[key] for key in quick.keys() & combiner.get_params()}
    fit(combiner, VOTES, COLUMNS).predict(VOTES)  # Compile first.
    tracemalloc.start()
    predicted = fit(combiner, table, y, missing_values=-1, **options).predict(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * 8 * n_samples * n_members * n_classes
    assert_array_equal(predicted, y)
