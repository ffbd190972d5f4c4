"""keep_outputs=True, the leaderboard of an ensemble, and pruned()."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_consensus import (
    CalibratedPoolCombiner,
    CascadeClassifier,
    ConsensusClassifier,
    FunctionClassifier,
    GreedyCombiner,
    cross_val_outputs,
    leaderboard,
    to_onnx,
)

from ..members import trio

MEMBERS = [("lr", LogisticRegression()), ("nb", GaussianNB())]


def draw(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, np.where(X[:, 0] + rng.normal(size=n_rows) > 0, "yes", "no")


def frame(*args, **kwargs):
    return pd.DataFrame(leaderboard(*args, **kwargs)).set_index("name")


class TestKeepOutputs:
    def test_they_are_out_of_fold_and_change_nothing(self, default_ensemble):
        X, y = draw(200)
        X = pd.DataFrame(X, [f"id {i}" for i in range(200)])
        plain = default_ensemble(MEMBERS).fit(X, y)
        clf = default_ensemble(MEMBERS, keep_outputs=True).fit(X, y)
        clf = pickle.loads(pickle.dumps(clf))
        assert_allclose(clf.held_out_outputs_, cross_val_outputs(MEMBERS, X, y))
        assert clf.held_out_outputs_.index.equals(X.index)
        assert_array_equal(clf.held_out_y_, y)
        assert_array_equal(clf.predict_confidence(X), plain.predict_confidence(X))
        assert not hasattr(plain, "held_out_outputs_")
        with pytest.raises(NotFittedError, match="keep_outputs=True"):
            leaderboard(plain)
        assert not hasattr(clf.set_params(keep_outputs=False).fit(X, y), "held_out_y_")

    def test_a_large_table_keeps_the_rows_that_its_folds_tested(self):
        X, y = draw(14_000)
        clf = ConsensusClassifier(MEMBERS, keep_outputs=True).fit(X, y)
        rows = clf.held_out_outputs_.index
        assert len(rows) < 3000
        assert_array_equal(clf.held_out_y_, y[rows])

    def test_the_board_scores_the_ensembles_own_combiner(self, default_ensemble):
        X, y = draw(200)
        clf = default_ensemble(MEMBERS, keep_outputs=True)
        pipeline = make_pipeline(StandardScaler(), clf).fit(X, y)
        combiners = {"ensemble": clone(clf.combiner_), "mean": "sum"}
        expected = frame(clf.held_out_outputs_, y, combiners=combiners)
        assert_frame_equal(frame(pipeline[-1]), expected)
        with pytest.raises(ValueError, match="brings its own y"):
            leaderboard(clf, y)

    def test_the_board_calls_no_member_and_takes_a_few_labels(self):
        (X, y), calls = draw(500), []

        def judge(j):
            def call(X):
                calls.append(len(X))
                return np.where(X[:, 0] + X[:, j] / 2 > 0, "yes", "no")

            return FunctionClassifier(call, classes=["no", "yes"], output="label")

        clf = ConsensusClassifier([judge(1), judge(2)], keep_outputs=True)
        board = leaderboard(clf.fit(X, np.where(np.arange(500) < 80, y, None)))
        assert calls == [500, 500] and (board.n_labelled, board.n_samples) == (80, 500)

    @pytest.mark.parametrize("by", ["groups", "cv"])
    def test_the_board_respects_groups_and_weights(self, by):
        groups, weights = np.tile(range(100), 5), 1.0 + np.arange(500) % 100 // 50
        X, y = draw(100)[0][groups], draw(100, 1)[1][groups]
        clf = ConsensusClassifier(MEMBERS, KNeighborsClassifier(1), keep_outputs=True)
        if by == "cv":
            clf.set_params(cv=PredefinedSplit(groups % 10)).fit(X, y)
        else:
            clf.fit(X, y, groups=groups)
        assert frame(clf)["score"]["ensemble"] < 0.65  # Copies in training would give 1.

        given = {"groups": groups, "sample_weight": weights}
        clf = ConsensusClassifier(MEMBERS, keep_outputs=True).fit(X, y, **given)
        combiners = {"ensemble": CalibratedPoolCombiner(), "mean": "sum"}
        expected = frame(clf.held_out_outputs_, y, combiners=combiners, **given)
        assert_frame_equal(frame(clf), expected)


class TestPruned:
    @pytest.mark.parametrize("prefit", [False, True])
    @pytest.mark.parametrize("combiner", [None, GreedyCombiner(max_members=1)])
    def test_a_useless_forest_leaves_the_pickle(self, combiner, prefit):
        X, y = draw(1000)
        forest = RandomForestClassifier(20, random_state=0)
        blind = make_pipeline(StandardScaler(), forest)
        blind.fit(draw(1000, 3)[0], draw(1000, 1)[1])
        members = [("forest", FrozenEstimator(blind)), ("lr", LogisticRegression())]
        members[1][1].fit(*draw(500, 2))
        clf = ConsensusClassifier(members, combiner, prefit=prefit, keep_outputs=True)
        before = pickle.dumps(clf.fit(X, y))
        after = pickle.dumps(clf.pruned())
        assert len(after) < len(before) / 50 and pickle.dumps(clf) == before

        pruned = pickle.loads(after)
        assert list(pruned.named_estimators_) == ["lr"] and pruned.weights_.tolist() == [
            1
        ]
        assert not hasattr(pruned, "held_out_outputs_")
        assert_array_equal(pruned.predict_proba(X), clf.predict_proba(X))
        outputs = pruned.member_outputs(X)
        assert_array_equal(pruned.combiner_.predict_proba(outputs), clf.predict_proba(X))
        assert len(clone(pruned).fit(X, y).estimators_) == 1

    @pytest.mark.parametrize("weights", [[2, 0, 5, 1], {"lda": 2, "nb": 0, "tree": 1}])
    def test_given_weights(self, ensemble, weights, iris):
        members = trio()
        members.insert(2, ("gone", "drop"))
        clf = ensemble(members, weights=weights).fit(*iris)
        pruned, X = clf.pruned(), iris[0]
        assert type(pruned) is type(clf) and len(clf.estimators_) == 3
        for own in (pruned, pruned.pruned(), clone(pruned).fit(*iris)):
            assert_array_equal(own.weights_, clf.weights_[[0, 2]])
            assert_array_equal(own.predict_top_k(X, 3), clf.predict_top_k(X, 3))
        cascade = CascadeClassifier(FrozenEstimator(pruned)).fit(X)
        assert_array_equal(cascade.predict(X), clf.predict(X))

    def test_a_frozen_combiner_in_another_order(self, iris):
        outputs = cross_val_outputs(trio()[::-1], *iris)
        combiner = GreedyCombiner(max_members=2).fit(outputs, iris[1])
        clf = ConsensusClassifier(trio(), FrozenEstimator(combiner)).fit(*iris)
        for own in (clf.pruned(), clone(clf.pruned()).fit(*iris)):
            assert_array_equal(own.weights_, clf.weights_[clf.weights_ > 0])
            assert_array_equal(own.predict_proba(iris[0]), clf.predict_proba(iris[0]))

    def test_a_combiner_without_weights_keeps_every_member(self, iris):
        clf = ConsensusClassifier(trio(), LogisticRegression())
        with pytest.raises(NotFittedError):
            clf.pruned()
        assert len(clf.fit(*iris).pruned().estimators_) == 3

    def test_it_exports(self, iris):
        pytest.importorskip("skl2onnx", exc_type=ImportError)
        clf = ConsensusClassifier(trio(), GreedyCombiner(max_members=2)).fit(*iris)
        graphs = [to_onnx(own, iris[0]).graph for own in (clf, clf.pruned())]
        assert len(graphs[0].node) == len(graphs[1].node)
