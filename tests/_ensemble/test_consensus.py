"""ConsensusClassifier: a pool and any combiner."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    RandomizedSearchCV,
    RepeatedStratifiedKFold,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_html_repr
from xgboost import XGBClassifier

from sklearn_consensus import (
    CalibratedPoolCombiner,
    ConsensusClassifier,
    ConvergenceDisplay,
    DawidSkeneCombiner,
    DiversityDisplay,
    FixedRuleCombiner,
    FunctionClassifier,
    FusionRuleClassifier,
    GreedyCombiner,
    MajorityGraphDisplay,
    RankCombiner,
    RankConsensusClassifier,
    RejectOptionClassifier,
    RiskCoverageDisplay,
    YayamboClassifier,
    YayamboCombiner,
    cross_val_outputs,
    fuse,
)
from sklearn_consensus._members.calling import fitted as fitted_members

from ..combiners import ANIMALS, COMBINERS, KINDS, each, make_outputs, scores
from ..members import (
    Centroids,
    CubeCentroids,
    Saved,
    SoftCentroids,
    fitted_trio,
    row_numbers,
    trio,
)


@each(COMBINERS)
def test_is_its_combiner_on_out_of_fold_outputs(combiner, iris):
    X, y = iris[0][:, :2], ANIMALS[iris[1]]
    members, counts = [*trio()[1:], ("ridge", RidgeClassifier())], np.arange(150) % 3 + 1
    clf = ConsensusClassifier(members, combiner, cv=3).fit(X, y, sample_weight=counts)
    held_out = cross_val_outputs(members, X, y, cv=3, params={"sample_weight": counts})
    alone, outputs = clone(combiner).fit(held_out, y, counts), clf.member_outputs(X)
    assert_allclose(scores(clf, X), scores(alone, outputs), atol=1e-6)
    assert_array_equal(scores(clf, X), scores(clf.combiner_, outputs))
    assert_array_equal(clf.predict(X), clf.combiner_.predict(outputs))
    assert_array_equal(
        clf.predict_confidence(X), clf.combiner_.predict_confidence(outputs)
    )
    for method in ("predict_proba", "decision_function", "predict_ranks", "consensus"):
        assert (
            hasattr(clf, method) == hasattr(clone(clf), method) == hasattr(alone, method)
        )
    assert_array_equal(clf.predict_top_k(X, 2), clf.combiner_.predict_top_k(outputs, 2))
    assert not hasattr(combiner, "classes_")


@pytest.mark.parametrize(
    ("named", "combiner"),
    [
        (FusionRuleClassifier, FixedRuleCombiner),
        (YayamboClassifier, YayamboCombiner),
        (RankConsensusClassifier, RankCombiner),
    ],
)
@pytest.mark.parametrize("weights", [[9, 1, 2, 3], "likelihood"])
def test_the_named_ensembles_are_the_same_machine(named, combiner, weights, iris):
    members = [("gone", "drop"), *trio()]
    clf = ConsensusClassifier(members, combiner(weights=weights)).fit(*iris)
    expected = named(members, weights=weights).fit(*iris)
    assert_array_equal(clf.weights_, expected.weights_)
    assert_array_equal(scores(clf, iris[0]), scores(expected, iris[0]))


def test_only_a_combiner_that_learns_costs_folds(iris, monkeypatch, capsys):
    for combiner, fits in [(YayamboCombiner(), 2), (None, 8)]:
        monkeypatch.setattr(Centroids, "fits", 0)
        members = [SoftCentroids(), SoftCentroids(2)]
        ConsensusClassifier(members, combiner, cv=3, verbose=True).fit(*iris)
        assert Centroids.fits == capsys.readouterr().out.count("Processing") == fits


def test_searching_the_combiner(iris):
    for combiner in (CalibratedPoolCombiner(), None):
        clf = ConsensusClassifier(trio(), combiner, cv=2)
        search = GridSearchCV(clf, {"combiner__alpha": [0.5]}, cv=2).fit(*iris)
        assert search.best_estimator_.combiner_.alpha == 0.5
    with pytest.raises(TypeError, match="combiner must be a classifier"):
        ConsensusClassifier(trio(), "sum").fit(*iris)


def test_prefit_members(iris):
    X, y = iris
    members = fitted_trio(X[::2], y[::2])
    clf = ConsensusClassifier(members, prefit=True)
    with pytest.raises(NotFittedError, match=r"fit\(X, y\)"):
        clf.predict(X)
    with pytest.raises(ValueError, match="requires y"):
        clf.fit()
    clf.fit(X[1::2], y[1::2])
    alone = CalibratedPoolCombiner().fit(clf.member_outputs(X[1::2]), y[1::2])
    assert_array_equal(clf.predict_proba(X), alone.predict_proba(clf.member_outputs(X)))
    assert (
        ConsensusClassifier(members, RankCombiner(), prefit=True).fit().score(X, y) > 0.9
    )


def test_a_frozen_combiner_is_used_as_it_is_and_by_name(iris, monkeypatch):
    X, y = iris[0][:, :2], ANIMALS[iris[1]]
    members = [("a", SoftCentroids(3)), ("b", SoftCentroids(0)), ("c", GaussianNB())]
    held_out = cross_val_outputs(members, X, y)
    combiner = CalibratedPoolCombiner().fit(held_out, y)
    monkeypatch.setattr(Centroids, "fits", 0)
    clf = ConsensusClassifier(members[::-1], FrozenEstimator(combiner)).fit(X, y)
    assert Centroids.fits == 2
    assert_array_equal(clf.weights_, combiner.weights_[::-1])
    expected = ConsensusClassifier(members).fit(X, y).predict_proba(X)
    assert_allclose(clf.predict_proba(X), expected, atol=1e-6)
    assert cross_val_predict(clf, X, y, method="predict_proba").shape == (150, 3)

    # A plain array has lost its folds, so this pool differs a little from the first.
    nameless = CalibratedPoolCombiner().fit(np.asarray(held_out), iris[1])
    by_position = ConsensusClassifier(members, FrozenEstimator(nameless)).fit(X, y)
    assert_allclose(
        by_position.predict_proba(X),
        nameless.predict_proba(np.asarray(clf.member_outputs(X)[:, ["a", "b", "c"]])),
        atol=1e-6,
    )
    with pytest.raises(ValueError, match=r"fitted on the members.*'c'"):
        clone(clf).set_params(c="drop").fit(X, y)
    with pytest.raises(ValueError, match="fitted on the classes"):
        clone(clf).fit(X, np.char.add(y, "s"))
    with pytest.raises(ValueError, match=r"knows nothing of \['d'\]"):
        ConsensusClassifier([*members, ("d", GaussianNB())], clf.combiner).fit(X, y)


class Mean(ClassifierMixin, BaseEstimator):
    """A user's combiner, with no base class of ours."""

    def fit(self, X, y):
        assert type(X) is np.ndarray
        self.classes_, self.shape_ = np.unique(y), X.shape
        return self

    def predict(self, X):
        return self.classes_[X.mean(axis=1).argmax(axis=1)]

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def flatten(X):
    return X.reshape(len(X), -1)


class TestOwnCombiners:
    def test_any_classifier_of_three_axes(self, iris):
        X, y = iris[0], ANIMALS[iris[1]]
        clf = ConsensusClassifier(trio()[:2], Mean()).fit(X, y)
        mean = FusionRuleClassifier(trio()[:2]).fit(X, y)
        assert clf.combiner_.shape_ == (150, 2, 3)
        assert_array_equal(clf.predict(X), mean.predict(X))
        assert_allclose(clf.predict_confidence(X), mean.predict_confidence(X))
        assert clf.predict(X[:0]).shape == (0,)
        assert not hasattr(clf, "predict_proba") and not hasattr(clf, "weights_")

    @pytest.mark.parametrize(
        "final",
        [
            LogisticRegression(),
            make_pipeline(FunctionTransformer(flatten), LogisticRegression()),
            GridSearchCV(LogisticRegression(), {"max_iter": [100]}),
        ],
    )
    def test_a_plain_classifier_gives_stacking(self, final, iris):
        clf = ConsensusClassifier(trio(), final, cv=5).fit(*iris)
        expected = StackingClassifier(trio(), LogisticRegression()).fit(*iris)
        for method in ("predict_proba", "decision_function"):
            found, wanted = (getattr(m, method)(iris[0]) for m in (clf, expected))
            assert_allclose(found, wanted, atol=1e-6)
        assert_array_equal(
            clf.combiner_.predict(clf.transform(iris[0])), clf.predict(iris[0])
        )
        best = np.argsort(-expected.predict_proba(iris[0]))[:, :2]
        assert_array_equal(clf.predict_top_k(iris[0], 2), best)

    def test_a_classifier_that_takes_only_codes(self, iris):
        X, y = iris[0], ANIMALS[iris[1]]
        assert (
            ConsensusClassifier(trio(), XGBClassifier(n_estimators=5))
            .fit(X, y)
            .score(X, y)
            > 0.9
        )

    def test_a_classifier_that_expects_three_axes_is_told_how(self, iris):
        with pytest.raises(ValueError, match="three_d_array"):
            ConsensusClassifier(trio(), CubeCentroids()).fit(*iris)

    def test_a_class_that_only_the_members_know(self, iris):
        X, y = iris
        final = make_pipeline(FunctionTransformer(flatten), LogisticRegression())
        clf = ConsensusClassifier(fitted_trio(X, y), final, prefit=True).fit(
            X[50:], y[50:]
        )
        assert not clf.predict_proba(X)[:, 0].any() and clf.score(X[50:], y[50:]) > 0.9

    def test_wrappers_around_ours(self, iris):
        search = GridSearchCV(FixedRuleCombiner(), {"rule": ["sum", "min"]}, cv=2)
        for combiner in (search, CalibratedClassifierCV(RankCombiner(), cv=2)):
            clf = ConsensusClassifier(trio(), combiner).fit(*iris)
            assert np.mean(clf.predict_proba(iris[0]).argmax(axis=1) == iris[1]) > 0.9
        assert search is not clf.combiner_


class TestCalls:
    """Each member is called once a block, and one of weight 0 only to be reported."""

    X, (probas, y) = row_numbers(120), make_outputs()

    def make(self, combiner):
        self.calls = Counter()

        def member(m):
            def func(X):
                self.calls[m] += 1
                return self.probas[X[:, 0], m]

            return FunctionClassifier(func, classes=range(3))

        combiner.set_params(weights=[1, 0, 2, 2])
        return ConsensusClassifier([member(m) for m in range(4)], combiner).fit()

    def assert_calls(self, call, *args, expected=(1, 0, 1, 1)):
        self.calls.clear()
        call(*args)
        assert tuple(self.calls[m] for m in range(4)) == expected

    @pytest.mark.parametrize("kind", [FixedRuleCombiner, YayamboCombiner, RankCombiner])
    def test_methods(self, kind, monkeypatch):
        clf = self.make(kind())
        for method in (clf.predict, clf.predict_confidence, clf.consensus):
            self.assert_calls(method, self.X)
        self.assert_calls(scores, clf, self.X)
        for method in (clf.member_probas, clf.member_outputs, clf.transform):
            self.assert_calls(method, self.X, expected=(1, 1, 1, 1))
        monkeypatch.setattr(fitted_members, "_MAX_BLOCK_ROWS", 50)
        self.assert_calls(clf.predict, self.X, expected=(3, 0, 3, 3))

    def test_rejection_and_displays(self):
        clf = self.make(YayamboCombiner())
        frozen = FrozenEstimator(make_pipeline(FunctionTransformer(), clf))
        selective = RejectOptionClassifier(frozen, coverage=0.5)
        self.assert_calls(selective.fit, self.X, self.y)
        self.assert_calls(selective.predict_selective, self.X)
        self.assert_calls(RiskCoverageDisplay.from_estimator, selective, self.X, self.y)
        self.assert_calls(ConvergenceDisplay.from_estimator, selective, self.X)
        self.assert_calls(DiversityDisplay.from_estimator, clf, self.X, expected=(1,) * 4)
        ranker = self.make(RankCombiner())
        self.assert_calls(MajorityGraphDisplay.from_estimator, ranker, self.X)


class TestVote:
    X, y = make_classification(300, weights=[0.8], flip_y=0.2, random_state=0)

    @pytest.fixture
    def members(self):
        return [
            (name, FixedThresholdClassifier(member, threshold=0.15))
            for name, member in trio()
        ]

    @pytest.mark.parametrize("weights", [None, [1, 1, 2]])
    def test_equals_hard_voting(self, members, weights):
        X, y = self.X, self.y
        voting = VotingClassifier(members, weights=weights).fit(X, y)
        clf = FusionRuleClassifier(members, rule="vote", weights=weights).fit(X, y)
        assert_array_equal(clf.predict(X), voting.predict(X))
        outputs = clf.member_outputs(X)
        assert_array_equal(
            fuse(outputs, rule="vote", weights=weights).winner, voting.predict(X)
        )
        assert_array_equal(clf.combiner_.predict(outputs), voting.predict(X))
        assert_array_equal(
            clf.combiner_.predict(cross_val_outputs(members, X, y, cv=5)),
            cross_val_predict(voting, X, y),
        )
        assert (
            clf.set_params(rule="majority").fit(X, y).predict(X).sum()
            < voting.predict(X).sum()
        )

    def test_rejection_reads_the_class_that_was_predicted(self, members):
        clf = RejectOptionClassifier(members[0][1]).fit(self.X, self.y)
        probas, predicted = clf.predict_proba(self.X), clf.predict(self.X)
        confidence = clf.predict_confidence(self.X)
        assert_array_equal(confidence, probas[np.arange(300), predicted])
        assert confidence.min() < 0.2


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_weights_by_name(ensemble, iris, kind):
    def fit(**weights):
        clf = ensemble([*trio(), ("gone", "drop")], weights=kind(weights))
        return clf.fit(*iris).weights_.tolist()

    assert fit(tree=3, lda=1, nb=2) == fit(gone=9, tree=3, lda=1, nb=2) == [1, 2, 3]
    with pytest.raises(ValueError, match=r"\['tre'\] name no member.*\['tree'\] have no"):
        fit(tre=3, lda=1, nb=2)


@pytest.mark.parametrize("index", [None, [2, 1, 0]])
def test_a_series_of_weights_is_positional_only_without_names(ensemble, iris, index):
    clf = ensemble(trio(), weights=pd.Series([3, 1, 2], index))
    assert clf.fit(*iris).weights_.tolist() == [3, 1, 2]
    with pytest.raises(ValueError, match=r"\['x', 'y', 'z'\] name no member"):
        ensemble(trio(), weights=pd.Series([3, 1, 2], list("xyz"))).fit(*iris)


def test_too_many_classes_to_rank_warn_in_fit():
    members = [Saved(np.eye(6000)[[k]]) for k in range(3)]
    with pytest.warns(UserWarning, match="6,000 classes.*FusionRuleClassifier"):
        clf = RankConsensusClassifier(members, prefit=True).fit()
    with pytest.raises(ValueError, match=r"5,000 classes.*FusionRuleClassifier"):
        clf.predict([[0]])


def unreachable(X):
    raise ConnectionError("the service is down")


class TestAbsentMembers:
    X, (probas, y) = row_numbers(120), make_outputs()
    gaps = np.random.default_rng(0).random((120, 4)) < [0, 0.3, 0.3, 0.3]
    holed = np.where(gaps[..., None], np.nan, probas)
    down = FunctionClassifier(unreachable, classes=range(3))

    @each(KINDS)
    def test_rows_of_nan(self, combiner):
        members = [Saved(table) for table in self.holed.swapaxes(0, 1)]
        clf = ConsensusClassifier(members, combiner, prefit=True, allow_absent=True)
        expected = scores(clone(combiner).fit(self.holed, self.y), self.holed)
        assert_array_equal(scores(clf.fit(self.X, self.y), self.X), expected)
        assert_array_equal(clf.member_outputs(self.X), self.holed)
        with pytest.raises(ValueError, match="allow_absent=True"):
            clf.set_params(allow_absent=False).fit(self.X, self.y).predict(self.X)

    def test_every_kind_of_member_can_be_absent(self):
        answers = FunctionClassifier(
            lambda X: ["b", None, np.nan], classes=["b", "a"], output="label"
        )
        assert answers.predict(self.X[:3]).tolist() == ["b", None, None]
        members = [answers, Saved([np.nan, -9, np.nan], ["a", "b"], "decision_function")]
        clf = ConsensusClassifier(members, RankCombiner(), prefit=True, allow_absent=True)
        clf.fit(self.X[:3], ["b", "b", "a"])
        with pytest.warns(UserWarning, match="1 of 3 samples have no answer"):
            assert clf.predict(self.X[:3]).tolist() == ["b", "a", "b"]

    def test_nan_in_part_of_a_row_is_an_error(self):
        clf = ConsensusClassifier(
            [Saved([[0.5, np.nan]])], RankCombiner(), prefit=True, allow_absent=True
        )
        with pytest.raises(ValueError, match="holds NaN"):
            clf.fit().predict([[0]])

    def test_a_member_that_raises(self):
        members = [("down", self.down), ("up", Saved(self.probas[:, 0]))]
        clf = ConsensusClassifier(members, FixedRuleCombiner(), prefit=True)
        with pytest.raises(ConnectionError):
            clf.fit().predict(self.X)
        clf.set_params(on_member_error="absent").fit()
        with pytest.warns(
            UserWarning, match="'down' is absent.*ConnectionError: the serv"
        ):
            assert_allclose(clf.predict_proba(self.X), self.probas[:, 0])
        with pytest.raises(ConnectionError, match="Every member"):
            clf.set_params(up=self.down).fit().predict(self.X)

    def test_a_member_that_raises_while_the_combiner_learns(self, iris):
        clf = ConsensusClassifier(
            [("down", self.down), *trio()], on_member_error="absent"
        )
        with pytest.raises(ValueError, match=r"'down' failed on all 150 rows.*'drop'"):
            clf.fit(*iris)
        assert clf.set_params(down="drop").fit(*iris).score(*iris) > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [({"missing_values": "cat"}, "Drop the samples"), ({"classes": ["cat"]}, "at None")],
)
def test_a_combiner_cannot_change_the_members_classes(iris, options, message):
    with pytest.raises(ValueError, match=message):
        ConsensusClassifier(trio(), FixedRuleCombiner(**options)).fit(
            iris[0], ANIMALS[iris[1]]
        )


@pytest.mark.parametrize("name", ["estimators_", "weights_"])
def test_fitted_parts_cannot_be_assigned_and_then_ignored(iris, name):
    clf = FusionRuleClassifier(trio()).fit(*iris)
    with pytest.raises(AttributeError):
        setattr(clf, name, getattr(clf, name)[::-1])


def test_the_diagram_shows_the_combiner():
    page = estimator_html_repr(ConsensusClassifier(trio()))
    assert (
        page.index(">tree<")
        < page.rindex(">combiner<")
        < page.rindex("CalibratedPoolCombiner")
    )


def stacker():
    flatten = FunctionTransformer(lambda X: X.reshape(len(X), -1))
    return make_pipeline(flatten, LogisticRegression())


class TestRowsTestedTwice:
    def fit(self, iris, combiner, n_repeats):
        cv = RepeatedStratifiedKFold(n_splits=3, n_repeats=n_repeats, random_state=0)
        clf = ConsensusClassifier(trio()[1:], combiner, cv=cv)
        return clf.fit(*iris), list(cv.split(*iris))

    @pytest.mark.parametrize(
        "kind", [CalibratedPoolCombiner, DawidSkeneCombiner, stacker]
    )
    def test_they_count_once(self, iris, kind):
        once, often = (self.fit(iris, kind(), n)[0] for n in (1, 3))
        assert_array_equal(once.predict_proba(iris[0]), often.predict_proba(iris[0]))

    @pytest.mark.parametrize(
        "combiner", [FixedRuleCombiner(weights="likelihood"), GreedyCombiner()]
    )
    def test_weights_learn_from_every_fold(self, iris, combiner):
        clf, splits = self.fit(iris, combiner, 2)
        halves = splits[:3], splits[3:]
        outputs = np.vstack([cross_val_outputs(trio()[1:], *iris, cv=h) for h in halves])
        expected = clone(combiner).fit(outputs, np.tile(iris[1], 2)).weights_
        assert_allclose(clf.weights_, expected, atol=1e-6)


def search_over(*kinds, first):
    return GridSearchCV(Pipeline([("c", first)]), {"c": list(kinds)}, cv=2)


@pytest.mark.parametrize(
    "wrap",
    [
        make_pipeline,
        lambda inner: Pipeline([("skip", "passthrough"), ("none", None), ("c", inner)]),
        lambda inner: search_over(inner, first=FixedRuleCombiner()),
        lambda inner: RandomizedSearchCV(
            make_pipeline(RankCombiner()), [{"rankcombiner": [inner]}], n_iter=1, cv=2
        ),
    ],
)
class TestOurCombinerInAPipeline:
    def test_it_finds_members_by_name(self, iris, wrap):
        X, y = iris
        combiner = wrap(FixedRuleCombiner(weights=[1, 0, 0]))
        frozen = FrozenEstimator(combiner.fit(cross_val_outputs(trio(), X, y), y))
        clf = ConsensusClassifier(trio()[::-1], frozen).fit(X, y)
        assert_array_equal(clf.predict(X), clf.named_estimators_.lda.predict(X))

    def test_it_hears_own_votes(self, iris, wrap):
        X, y = iris[0], iris[1] == 1
        strict = FixedThresholdClassifier(GaussianNB(), threshold=0.99)
        clf = ConsensusClassifier([strict], wrap(FixedRuleCombiner(rule="vote")))
        assert_array_equal(clf.fit(X, y).predict(X), strict.fit(X, y).predict(X))


def test_a_search_scores_a_vote_on_own_votes(iris):
    X, y = iris[0], iris[1] == 1
    never = FixedThresholdClassifier(GaussianNB(), threshold=2.0)
    search = GridSearchCV(FixedRuleCombiner(), {"rule": ["vote", "sum"]})
    clf = ConsensusClassifier([never], search).fit(X, y)
    assert clf.combiner_.cv_results_["mean_test_score"][0] == pytest.approx(2 / 3)


def test_a_search_over_ours_and_a_stacker_gives_both_an_array(iris):
    search = search_over(GreedyCombiner(), stacker(), first=GreedyCombiner())
    search.set_params(error_score="raise")
    assert ConsensusClassifier(trio(), search).fit(*iris).score(*iris) > 0.9


class TestPartlyLabelledY:
    X, (probas, columns) = row_numbers(120), make_outputs()
    few = np.where(np.arange(120) % 4 == 0, ANIMALS[columns], None)

    def members(self, classes=ANIMALS):
        return [Saved(table, classes) for table in self.probas.swapaxes(0, 1)]

    @each([*KINDS, FixedRuleCombiner(weights="likelihood")])
    @pytest.mark.parametrize("classes", [ANIMALS, range(3)], ids=["text", "codes"])
    def test_fitted_members_take_it_as_the_combiner_does(self, combiner, classes):
        clf = ConsensusClassifier(self.members(classes), combiner, prefit=True)
        expected = scores(clone(combiner).fit(self.probas, self.few), self.probas)
        for y in (self.few, pd.Series(self.few, dtype="category"), self.few.tolist()):
            assert_allclose(scores(clf.fit(self.X, y), self.X), expected)

    def test_a_mark_needs_missing_values(self):
        y = np.where(np.arange(120) % 4 == 0, self.columns, -1)
        clf = ConsensusClassifier(
            self.members(range(3)), DawidSkeneCombiner(), prefit=True
        )
        with pytest.raises(ValueError, match="missing_values"):
            clf.fit(self.X, y)
        assert (
            clf.set_params(combiner__missing_values=-1).fit(self.X, y).score(self.X, y)
            > 0.85
        )

    def test_an_outside_classifier_learns_from_the_labelled_rows(self):
        clf = ConsensusClassifier(self.members(), LogisticRegression(), prefit=True)
        expected = clone(clf).fit(self.X[::4], self.few[::4]).predict_proba(self.X)
        assert_allclose(clf.fit(self.X, self.few).predict_proba(self.X), expected)

    def test_unfitted_members_refuse_it(self):
        with pytest.raises(ValueError, match="Drop the samples that have no label"):
            ConsensusClassifier([GaussianNB()]).fit(self.X, self.few)
