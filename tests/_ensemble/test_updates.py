"""Changing a fitted ensemble gives what a new fit would, without its cost."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sklearn_consensus import (
    CalibratedPoolCombiner,
    ConsensusClassifier,
    DawidSkeneCombiner,
    DecisionClassifier,
    FixedRuleCombiner,
    FunctionClassifier,
    FusionRuleClassifier,
    GreedyCombiner,
    YayamboClassifier,
    leaderboard,
)

from ..members import ENSEMBLES, Centroids, SoftCentroids, trio
from ..stored import FOLDER, make_data

X_ALL, CODES = make_classification(
    900, 8, n_informative=5, n_classes=3, flip_y=0.1, random_state=0
)
Y_ALL = np.array(["a", "b", "c"])[CODES]
X, y, X_NEW, Y_NEW = X_ALL[:300], Y_ALL[:300], X_ALL[300:600], Y_ALL[300:600]
X_TEST = X_ALL[600:]
GROUPS, WEIGHTS = np.arange(300) // 5, 1.0 + np.arange(300) % 3
KEEP = {"keep_outputs": True}

MAKERS = {
    "pool": lambda m: ConsensusClassifier(m, **KEEP),
    "greedy": lambda m: ConsensusClassifier(m, GreedyCombiner(), **KEEP),
    "stacking": lambda m: ConsensusClassifier(m, LogisticRegression(), **KEEP),
    "time": lambda m: ConsensusClassifier(m, cv=TimeSeriesSplit(3), **KEEP),
    "repeats": lambda m: YayamboClassifier(
        m, weights="likelihood", cv=RepeatedKFold(n_splits=2, random_state=0), **KEEP
    ),
    "vote": lambda m: FusionRuleClassifier(m, rule="vote", weights="likelihood", **KEEP),
    "rule": FusionRuleClassifier,
}


def assert_same(one, other, X=X_TEST):
    assert list(one.named_estimators_) == list(other.named_estimators_)
    assert_array_equal(one.classes_, other.classes_)
    assert_allclose(one.predict_proba(X), other.predict_proba(X), atol=1e-9)
    assert one.n_folds_ == other.n_folds_


def frozen(n_classes=3):
    labels = np.array(["a", "b", "c", "d"])[(CODES[600:] + 3 * (X_TEST[:, 0] > 2)) % 4]
    labels = labels if n_classes == 4 else Y_ALL[600:]
    return FrozenEstimator(GaussianNB().fit(X_TEST, labels))


class TestMembers:
    @pytest.mark.parametrize("name", MAKERS)
    def test_adding_replacing_and_removing_equal_a_new_fit(self, name):
        make, svc, knn = MAKERS[name], ("svc", SVC()), ("nb", KNeighborsClassifier())
        old = make(trio()).fit(X, y)
        before = pickle.dumps(old)
        new = old.with_members([svc, knn], X, y)
        assert_same(new, make([trio()[0], knn, trio()[2], svc]).fit(X, y))
        assert_same(new, clone(new).fit(X, y))
        fewer = new.without_members(["lda", "tree"])
        assert_same(fewer, make([knn, svc]).fit(X, y))
        assert_same(fewer, clone(fewer).fit(X, y))
        assert new.named_estimators_["lda"] is old.named_estimators_["lda"]
        new.set_params(lda__tol=0.5)
        assert pickle.dumps(old) == before

    def test_only_the_new_member_is_fitted_and_in_the_kept_folds(self, monkeypatch):
        cv = ShuffleSplit(2, test_size=0.3)  # It would give other folds a second time.
        old = ConsensusClassifier([("a", SoftCentroids())], cv=cv, **KEEP).fit(X, y)
        monkeypatch.setattr(Centroids, "fits", 0)
        new = old.with_members({"b": SoftCentroids()}, X, y)
        assert Centroids.fits == 3
        outputs = np.asarray(new.held_out_outputs_)
        assert_array_equal(outputs[:, 0], outputs[:, 1])

    @pytest.mark.parametrize("repeated", [False, True])
    def test_weights_and_groups_are_those_of_fit(self, repeated):
        given = {"sample_weight": WEIGHTS, "groups": GROUPS}
        members = trio()[1:]
        old = MAKERS["pool"](members[:1]).fit(X, y, **given)
        new = old.with_members(members[1:], X, y, **(given if repeated else {}))
        assert_same(new, MAKERS["pool"](members).fit(X, y, **given))

    def test_fit_parameters_go_to_the_new_members(self):
        params = {"nb__sample_weight": WEIGHTS, "combiner__sample_weight": WEIGHTS[::-1]}
        old = MAKERS["pool"](trio()[:1]).fit(X, y)
        new = old.with_members(trio()[1:], X, y, **params)
        assert_same(new, MAKERS["pool"](trio()).fit(X, y, **params))
        with pytest.raises(ValueError, match="will not be trained again"):
            new.with_members({"svc": SVC()}, X, y, nb__sample_weight=WEIGHTS)

    @pytest.mark.parametrize("n_classes", [3, 4])
    def test_fitted_and_unfitted_members_come_and_go(self, n_classes):
        make, old, nb = MAKERS["pool"], ("old", frozen(n_classes)), trio()[1]
        both = make([old, nb]).fit(X, y, groups=GROUPS)
        alone = make([old]).fit(X, y, groups=GROUPS)
        assert_same(alone.with_members([nb], X, y), both)
        assert_same(both.without_members("nb"), alone)
        assert_same(both.without_members("old"), make([nb]).fit(X, y, groups=GROUPS))
        added = make([nb]).fit(X, y).with_members([old], X, y)
        assert_same(added, make([nb, old]).fit(X, y))

    def test_a_rule_on_fitted_members_needs_no_data(self):
        one, other = ("one", frozen()), ("other", GaussianNB().fit(X, y))
        new = (
            YayamboClassifier([one], prefit=True).fit().with_members([other], None, None)
        )
        assert_same(new, YayamboClassifier([one, other], prefit=True).fit())

    @pytest.mark.parametrize(
        ("changed", "name"),
        [
            ({"X": X_NEW, "y": Y_NEW}, "X, y"),
            ({"X": X[::-1], "y": y[::-1]}, "X, y"),
            ({"X": X[:-1], "y": y[:-1]}, "X, y"),
            ({"X": X + np.eye(300, 8)}, "X"),
            ({"y": np.char.upper(y)}, "y"),
            ({"y": np.roll(y, 1)}, "y"),
            ({"sample_weight": WEIGHTS}, "sample_weight"),
            ({"groups": GROUPS}, "groups"),
        ],
    )
    def test_other_data_is_refused(self, changed, name):
        old = MAKERS["pool"](trio()).fit(X, y)
        with pytest.raises(ValueError, match=f"not as in fit: {name}\\."):
            old.with_members({"new": GaussianNB()}, **({"X": X, "y": y} | changed))

    def test_data_that_was_saved_and_read_again_is_the_same(self, tmp_path):
        frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
        frame.to_csv(tmp_path / "data.csv", index=False)
        old = MAKERS["pool"](trio()[:2]).fit(frame.drop(columns="y"), frame["y"])
        read = pd.read_csv(tmp_path / "data.csv")
        new = pickle.loads(pickle.dumps(old))
        new = new.with_members(trio()[2:], read.drop(columns="y"), list(read["y"]))
        assert list(new.held_out_outputs_.members) == ["lda", "nb", "tree"]

    def test_texts(self):
        texts = [f"w{label} n{i}" for i, label in enumerate(y)]
        member = make_pipeline(CountVectorizer(), MultinomialNB())
        old = MAKERS["pool"]([("a", member)]).fit(texts, y)
        assert len(old.with_members({"b": member}, pd.Series(texts), y).estimators_) == 2
        with pytest.raises(ValueError, match="not as in fit: X"):
            old.with_members({"b": member}, texts[::-1], y)

    @pytest.mark.parametrize("weights", [[1, 2, 3], {"tree": 3, "nb": 2, "lda": 1}])
    def test_given_weights_follow_or_are_refused(self, weights):
        old = FusionRuleClassifier(trio(), weights=weights).fit(X, y)
        assert old.without_members("nb").weights_.tolist() == [1, 3]
        assert old.with_members({"nb": SVC()}, X, y).weights_.tolist() == [1, 2, 3]
        with pytest.raises(ValueError, match=r"copy\.copy.* for all of"):
            old.with_members({"svc": SVC()}, X, y)
        old = copy.copy(old).set_params(weights=[1, 2, 3, 4])
        assert old.with_members({"svc": SVC()}, X, y).weights_.tolist() == [1, 2, 3, 4]

    def test_a_learner_needs_kept_outputs(self):
        for old in (
            ConsensusClassifier(trio()).fit(X, y),
            MAKERS["pool"](trio()).fit(X, y).pruned(),
        ):
            for change in (
                lambda old: old.with_members({"svc": SVC()}, X, y),
                lambda old: old.without_members(list(old.named_estimators_)[:1]),
                lambda old: old.with_combiner(),
            ):
                with pytest.raises(ValueError, match="keep_outputs=True"):
                    change(old)

    def test_outputs_on_new_rows_do_not_pass_for_those_of_fit(self):
        old = ConsensusClassifier(trio()).fit(X, y).set_params(**KEEP)
        with pytest.raises(ValueError, match="keep_outputs=True"):
            old.with_combiner(X=X_NEW, y=Y_NEW).with_members({"svc": SVC()}, X, y)

    def test_other_column_names_are_refused(self):
        frame = pd.DataFrame(X).add_prefix("x")
        old = FusionRuleClassifier(trio()).fit(frame, y)
        for other in (X, frame.add_prefix("new")):
            with pytest.raises(ValueError, match="not as in fit: column names"):
                old.with_members({"svc": SVC()}, other, y)

    def test_a_member_that_takes_no_weights_joins_weighted_ones(self):
        old = MAKERS["pool"](trio()[1:]).fit(X, y, WEIGHTS)
        knn = {"knn": KNeighborsClassifier()}
        with pytest.raises(TypeError, match="combiner__sample_weight"):
            old.with_members(knn, X, y)
        params = {f"{n}__sample_weight": WEIGHTS for n in ("nb", "tree", "combiner")}
        new = old.with_members(knn, X, y, combiner__sample_weight=WEIGHTS)
        assert_same(new, clone(new).fit(X, y, **params))

    def test_folds_from_a_generator(self):
        old = ConsensusClassifier(trio(), cv=TimeSeriesSplit(2).split(X), **KEEP).fit(
            X, y
        )
        assert old.with_members({"svc": SVC()}, X, y).pruned().n_folds_ == 2

    def test_after_a_step_whose_transform_differs(self):
        pca = PCA(3, svd_solver="randomized", n_oversamples=1, random_state=0)
        pipeline = make_pipeline(pca, FusionRuleClassifier(trio()[:2])).fit(X, y)
        with pytest.raises(ValueError, match="fit_transform"):
            pipeline[-1].with_members(trio()[2:], pipeline[:-1].transform(X), y)
        as_in_fit = clone(pipeline[:-1]).fit_transform(X, y)
        assert len(pipeline[-1].with_members(trio()[2:], as_in_fit, y).estimators_) == 3

    def test_bad_names(self):
        old = FusionRuleClassifier(trio()).fit(X, y)
        for members in ([SVC()], SVC(), {}, {"nb": "drop"}, [("a", SVC()), ("a", SVC())]):
            with pytest.raises(ValueError, match="members must be a dict"):
                old.with_members(members, X, y)
        with pytest.raises(ValueError, match=r"no members \['svc'\]"):
            old.without_members("svc")
        with pytest.raises(ValueError, match="Keep at least one"):
            old.without_members(["lda", "nb", "tree"])

    def test_as_the_last_step_of_a_pipeline(self):
        pipeline = make_pipeline(StandardScaler(), MAKERS["pool"](trio()[:2])).fit(X, y)
        with pytest.raises(ValueError, match="output of the steps before"):
            pipeline[-1].with_members(trio()[2:], X, y)
        new = pipeline[-1].with_members(trio()[2:], pipeline[:-1].transform(X), y)
        whole = make_pipeline(StandardScaler(), MAKERS["pool"](trio())).fit(X, y)
        assert_same(new, whole[-1])


class TestCombiner:
    @pytest.mark.parametrize(
        "combiner",
        [
            GreedyCombiner(),
            DawidSkeneCombiner(),
            LogisticRegression(),
            FixedRuleCombiner(rule="vote"),
        ],
    )
    def test_from_kept_outputs_no_member_is_fitted_or_called(self, combiner, monkeypatch):
        members = [SoftCentroids(), SoftCentroids(np.arange(8)), SoftCentroids(9)]
        old = MAKERS["pool"](members).fit(X, y)
        with monkeypatch.context() as patch:
            for method in ("fit", "_closeness"):
                patch.setattr(Centroids, method, None)
            new = old.with_combiner(combiner)
        assert_same(new, ConsensusClassifier(members, combiner, **KEEP).fit(X, y))
        assert_same(new, clone(new).fit(X, y))
        assert not hasattr(combiner, "classes_")

    def test_new_rows_alone_teach_it_about_all_members(self):
        def recovered(X):
            known = np.isin(X[:, 0], X_NEW[:, 0])
            return np.eye(3)[CODES[300:600]] if known.all() else np.ones((len(X), 3)) / 3

        members = [*trio(), ("late", FunctionClassifier(recovered, classes=list("abc")))]
        old = ConsensusClassifier(members).fit(X, y)
        assert old.weights_[-1] == 0
        new = old.with_combiner(X=X_NEW, y=Y_NEW, sample_weight=WEIGHTS)
        pool = CalibratedPoolCombiner().fit(old.member_outputs(X_NEW), Y_NEW, WEIGHTS)
        assert_allclose(new.weights_, pool.weights_)
        assert new.weights_[-1] > 0.5

    def test_new_rows_become_the_kept_outputs(self):
        old = MAKERS["pool"](trio()).fit(X, y)
        new = old.with_combiner(X=X_NEW[:200], y=[None, *Y_NEW[1:200]])
        new = pickle.loads(pickle.dumps(new))
        assert leaderboard(new, max_contributions=0).n_labelled == 199
        fewer = old.without_members("nb")
        assert_same(
            new.without_members("nb"),
            fewer.with_combiner(X=X_NEW[:200], y=[None, *Y_NEW[1:200]]),
        )
        svc = {"svc": SVC()}
        assert_same(new.with_members(svc, X, y), old.with_members(svc, X, y))

    @pytest.mark.parametrize(
        "rows", [np.arange(300), np.arange(299, 0, -5), np.arange(200, 500)]
    )
    def test_the_rows_of_fit_are_refused(self, rows):
        old = ConsensusClassifier([GaussianNB()]).fit(X, y)
        for ensemble in (old, pickle.loads(pickle.dumps(old.pruned()))):
            with pytest.raises(ValueError, match="rows of the original fit"):
                ensemble.with_combiner(X=X_ALL[rows], y=Y_ALL[rows])

    def test_the_rows_of_a_large_fit_are_refused_and_not_all_remembered(self):
        X, y = make_classification(60_000, 4, random_state=0)
        old = ConsensusClassifier([GaussianNB()]).fit(X[:50_000], y[:50_000])
        assert len(pickle.dumps(old)) < 80_000
        with pytest.raises(ValueError, match="rows of the original fit"):
            old.with_combiner(X=X[:200], y=y[:200])
        assert old.with_combiner(X=X[50_000:], y=y[50_000:]).weights_ == [1]

    def test_rows_that_repeat_by_chance_are_new(self):
        coarse = (X_ALL > 0).astype(int)
        old = ConsensusClassifier([GaussianNB()]).fit(coarse[:300], y)
        assert old.with_combiner(X=coarse[300:], y=Y_ALL[300:]).weights_ == [1]

    def test_members_that_came_fitted_never_saw_the_rows_of_fit(self):
        old = ConsensusClassifier([frozen()]).fit(X, y)
        new = old.with_combiner(X=X_ALL[:600], y=Y_ALL[:600])
        assert_same(new, clone(old).fit(X_ALL[:600], Y_ALL[:600]))

    @pytest.mark.parametrize("kind", ENSEMBLES)
    def test_a_built_in_rule_learns_its_weights_again(self, kind):
        old = kind(trio(), weights="likelihood").fit(X, y)
        fitted = list(old.named_estimators_.items())
        expected = kind(fitted, weights="likelihood", prefit=True).fit(X_NEW, Y_NEW)
        assert_allclose(old.with_combiner(X=X_NEW, y=Y_NEW).weights_, expected.weights_)
        with pytest.raises(ValueError, match="use ConsensusClassifier"):
            old.with_combiner(GreedyCombiner())

    def test_a_member_dropped_since_fit_is_refused(self):
        old = MAKERS["pool"](trio()).fit(X, y).set_params(nb="drop")
        with pytest.raises(ValueError, match="no longer lists"):
            old.with_combiner()

    def test_bad_labels(self):
        old = MAKERS["pool"](trio()).fit(X, y)
        with pytest.raises(ValueError, match=r"y holds \['z'\]"):
            old.with_combiner(X=X_NEW, y=np.where(Y_NEW == "a", "z", Y_NEW))
        with pytest.raises(ValueError, match="pass their X too"):
            old.with_combiner(y=y)
        with pytest.raises(ValueError, match="requires y"):
            old.with_combiner(X=X_NEW)


class TestNothingIsHalfChanged:
    def test_the_combiner_is_neither_assigned_nor_fitted_in_place(self):
        clf = ConsensusClassifier([*trio(), ("guess", DummyClassifier())]).fit(X, y)
        before, outputs = clf.predict_proba(X_TEST), clf.member_outputs(X_NEW)
        with pytest.raises(AttributeError, match="with_combiner"):
            clf.combiner_ = GreedyCombiner().fit(outputs, Y_NEW)
        for same in (clf, pickle.loads(pickle.dumps(clf))):
            with pytest.raises(ValueError, match="with_combiner"):
                same.combiner_.fit(outputs, Y_NEW)
        for free in (clone(clf.combiner_), copy.deepcopy(clf.combiner_)):
            free.fit(outputs, Y_NEW)
        assert_array_equal(clf.predict_proba(X_TEST), before)

    def test_nor_is_a_decision_or_its_combiner(self):
        decision = DecisionClassifier(CalibratedPoolCombiner(), costs={("a", "b"): 5})
        clf = ConsensusClassifier(trio(), decision).fit(X, y)
        for combiner in (clf.combiner_, clf.combiner_.estimator_):
            with pytest.raises(ValueError, match="with_combiner"):
                combiner.fit(clf.member_outputs(X_NEW), Y_NEW)

    def test_an_outside_combiner_may_be_fitted_in_place(self):
        clf = MAKERS["stacking"](trio()).fit(X, y)
        rows = Y_NEW != "a"
        clf.combiner_.fit(clf.transform(X_NEW[rows]), Y_NEW[rows])
        expected = clf.combiner_.predict(clf.transform(X_TEST))
        assert_array_equal(clf.predict(X_TEST), expected)

    def test_a_frozen_combiner_may_be_fitted_again_by_its_owner(self):
        outputs = FusionRuleClassifier(trio()).fit(X, y).member_outputs(X_NEW)
        greedy = GreedyCombiner(max_members=1).fit(outputs, Y_NEW)
        clf = ConsensusClassifier(trio(), FrozenEstimator(greedy)).fit(X, y)
        greedy.set_params(max_members=3).fit(outputs, Y_NEW)
        assert_same(pickle.loads(pickle.dumps(clf)), clf)


def test_an_ensemble_of_the_last_release_is_changed_as_far_as_it_can_be():
    old = pickle.loads((FOLDER / "v3-keeping.pkl").read_bytes())
    X, y = make_data()
    X = X.to_numpy()
    fewer = old.set_params(weights="likelihood").without_members("hard")
    assert_same(fewer, clone(fewer).fit(X, y), X)
    assert old.with_combiner(X=X + 0.1, y=y).weights_.sum() == pytest.approx(1)
    with pytest.raises(ValueError, match="Fit it again"):
        old.with_members({"new": GaussianNB()}, X, y)


class TestWeightsForTheCombinerAlone:
    members = (("knn", KNeighborsClassifier()), ("nb", GaussianNB()))

    def test_the_advice_weighs_the_combiner(self):
        clf, weights = MAKERS["pool"](self.members), np.where(y == "a", 9.0, 1.0)
        with pytest.raises(TypeError, match="combiner__sample_weight=w"):
            clf.fit(X, y, weights)
        plain = clone(clf).fit(X, y)
        clf.fit(X, y, combiner__sample_weight=weights)
        pool = CalibratedPoolCombiner().fit(plain.held_out_outputs_, y, weights)
        assert_allclose(
            clf.predict_proba(X_TEST), pool.predict_proba(plain.member_outputs(X_TEST))
        )

    def test_weights_that_would_be_dropped_are_refused(self, routing):
        with pytest.raises(ValueError, match="learns nothing"):
            FusionRuleClassifier(self.members).fit(X, y, combiner__sample_weight=WEIGHTS)
        unweighted = LogisticRegression().set_fit_request(sample_weight=False)
        stacking = ConsensusClassifier(self.members, unweighted)
        with pytest.raises(ValueError, match="set_fit_request"):
            stacking.fit(X, y, combiner__sample_weight=WEIGHTS)
        plain = stacking.fit(X, y).combiner_.coef_
        stacking.combiner.set_fit_request(sample_weight=True)
        stacking.fit(X, y, combiner__sample_weight=WEIGHTS)
        assert not np.allclose(stacking.combiner_.coef_, plain)

    def test_they_are_routed_through_a_pipeline(self, routing):
        pipeline = make_pipeline(MAKERS["pool"](self.members))
        pipeline.fit(X, y, combiner__sample_weight=WEIGHTS)
        direct = MAKERS["pool"](self.members).fit(X, y, combiner__sample_weight=WEIGHTS)
        assert_same(pipeline[-1], direct)
