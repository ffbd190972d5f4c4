import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_consensus import (
    CalibratedPoolCombiner,
    CascadeClassifier,
    ConsensusClassifier,
    DawidSkeneCombiner,
    DecisionClassifier,
    FixedRuleCombiner,
    FunctionClassifier,
    FusionRuleClassifier,
    GreedyCombiner,
    MemberOutputs,
    RankCombiner,
    RejectOptionClassifier,
    YayamboCombiner,
    compare_rules,
    cross_val_outputs,
    leaderboard,
)

from .problems import COSTS, NAMES, TABLE, Counting, draw, named

X, y = named(600)
X_NEW, _, CODES_NEW = draw(3000, seed=1)
Y_NEW = NAMES[CODES_NEW]
MEMBERS = [
    ("linear", LogisticRegression()),
    ("bayes", GaussianNB()),
    ("near", KNeighborsClassifier(15)),
]
BALANCED = {"scoring": "balanced_accuracy"}


def assert_balanced(clf, X_new=X_NEW):
    """The most probable class has about 0.5, and the best decision 0.69."""
    assert balanced_accuracy_score(Y_NEW, clf.predict(X_new)) > 0.63


def assert_cheapest(clf, X):
    probas = clf.predict_proba(X)
    columns, expected = NAMES.searchsorted(clf.predict(X)), probas @ TABLE
    assert_allclose(expected[range(len(probas)), columns], expected.min(axis=1))
    assert_allclose(clf.predict_confidence(X), probas[range(len(probas)), columns])
    assert (columns != probas.argmax(axis=1)).any()


@pytest.mark.parametrize(
    "estimator",
    [
        ConsensusClassifier(MEMBERS),
        make_pipeline(StandardScaler(), FusionRuleClassifier(MEMBERS)),
        GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 1e-3]}, cv=2),
        FrozenEstimator(FusionRuleClassifier(MEMBERS).fit(X_NEW[:600], Y_NEW[:600])),
        RejectOptionClassifier(GaussianNB(), coverage=0.9),
    ],
)
def test_around_any_classifier(estimator):
    assert_cheapest(DecisionClassifier(estimator, costs=COSTS).fit(X, y), X_NEW)
    assert_balanced(DecisionClassifier(estimator, **BALANCED).fit(X, y))


def test_inside_a_pipeline_and_a_search():
    pipeline = make_pipeline(StandardScaler(), DecisionClassifier(GaussianNB()))
    grid = {"decisionclassifier__scoring": [None, "balanced_accuracy"]}
    assert_balanced(GridSearchCV(pipeline, grid, cv=3, **BALANCED).fit(X, y))


def make_panel(codes, seed):
    """Return answers with gaps, from judges who are right 60% of the time."""
    rng, shape = np.random.default_rng(seed), (len(codes), 4)
    votes = np.where(rng.random(shape) < 0.4, codes[:, None], rng.integers(3, size=shape))
    ids = [f"t{i}" for i in range(len(codes))]
    frame = pd.DataFrame(NAMES[votes], ids, list("abcd"))
    return frame.mask(rng.random(shape) < [0, 0.1, 0.1, 0.1])


@pytest.mark.parametrize(
    "combiner", [CalibratedPoolCombiner(), DawidSkeneCombiner(), FixedRuleCombiner()]
)
def test_saved_outputs_with_ids_and_missing_labels(combiner):
    panel = make_panel(NAMES.searchsorted(y), 0)
    labels = pd.Series(y, panel.index).sample(400, random_state=0)
    weights = pd.Series(np.arange(600) % 2 + 1, panel.index)
    groups = pd.Series(np.arange(600) // 7, panel.index)
    clf = DecisionClassifier(combiner, **BALANCED)
    aligned = labels.reindex(panel.index).to_numpy()
    expected = clone(clf).fit(
        panel, aligned, weights.to_numpy(), groups=groups.to_numpy()
    )
    clf.fit(panel, labels, weights[::-1], groups=groups[::-1])
    assert_allclose(clf.costs_, expected.costs_)
    assert_balanced(clf, make_panel(CODES_NEW, 1))
    right = pd.Series(clf.predict(panel), panel.index)[labels.index] == labels
    assert clf.score(panel, labels, weights[::-1]) == pytest.approx(
        np.average(right, weights=weights[labels.index])
    )


def test_a_log_of_answers():
    panel = make_panel(NAMES.searchsorted(y), 0)
    log = panel.melt(ignore_index=False).dropna()
    outputs = MemberOutputs.from_long(log.index, log["variable"], log["value"])
    clf = DecisionClassifier(CalibratedPoolCombiner(), **BALANCED)
    assert_balanced(clf.fit(outputs, pd.Series(y, panel.index)), make_panel(CODES_NEW, 1))
    assert cross_val_score(clf, panel, y, cv=2, **BALANCED).mean() > 0.6


def test_a_prefit_ensemble_with_missing_labels(calls):
    member = Counting().fit(X_NEW[:600], Y_NEW[:600])
    ensemble = ConsensusClassifier([member], prefit=True)
    some = np.where(np.arange(600) % 5, y, None)
    clf = DecisionClassifier(ensemble, **BALANCED).fit(X, some)
    assert calls == {"fit": 1, "rows": 600}
    assert_balanced(clf)


def test_a_sample_that_no_member_answered_has_no_confidence():
    X = [["less"], ["rare"], ["common"], [None]]
    mean = FixedRuleCombiner()
    rule = DecisionClassifier(mean, costs=COSTS)
    judge = FunctionClassifier(np.ravel, classes=NAMES, output="label")
    options = {"prefit": True, "allow_absent": True}
    for clf in (
        rule,
        ConsensusClassifier([judge], rule, **options),
        DecisionClassifier(ConsensusClassifier([judge], mean, **options), costs=COSTS),
    ):
        clf.fit(X[:3], NAMES[[1, 2, 0]])
        with pytest.warns(UserWarning, match="1 of 4 samples have no answer") as caught:
            assert clf.predict_confidence(X).tolist() == [1, 1, 1, 0]
        assert len(caught) == 1


@pytest.mark.parametrize(
    "combiner",
    [
        FixedRuleCombiner(),
        FixedRuleCombiner(rule="vote", weights=[1, 2, 4]),
        YayamboCombiner(weights="likelihood"),
        CalibratedPoolCombiner(),
        LogisticRegression(),
    ],
)
def test_as_a_combiner_it_changes_only_the_decision(combiner):
    plain = ConsensusClassifier(MEMBERS, combiner).fit(X, y)
    clf = ConsensusClassifier(MEMBERS, DecisionClassifier(combiner, costs=COSTS))
    clf = pickle.loads(pickle.dumps(clf.fit(X, y)))
    assert clf.n_folds_ == plain.n_folds_
    assert_array_equal(clf.predict_proba(X_NEW), plain.predict_proba(X_NEW))
    assert_cheapest(clf, X_NEW)
    assert_array_equal(clf.predict_top_k(X_NEW, 2)[:, 0], clf.predict(X_NEW))
    if isinstance(combiner, LogisticRegression):
        assert not hasattr(clf, "weights_")
    else:
        assert_array_equal(clf.weights_, plain.weights_)
        assert_array_equal(clf.combiner_.predict(clf.member_outputs(X)), clf.predict(X))


@pytest.mark.parametrize(
    "combiner", [FixedRuleCombiner(), CalibratedPoolCombiner(), LogisticRegression()]
)
def test_as_a_combiner_it_tunes_on_the_ensembles_folds(combiner, calls):
    members = [("counting", Counting()), *MEMBERS[::2]]
    clf = ConsensusClassifier(members, DecisionClassifier(combiner, **BALANCED)).fit(X, y)
    assert calls["fit"] == 6
    assert_balanced(clf)
    around = DecisionClassifier(ConsensusClassifier(members, combiner), **BALANCED)
    assert_allclose(around.fit(X, y).costs_, clf.combiner_.costs_)


def test_members_of_weight_zero_stay_uncalled(calls):
    members = [("gone", "drop"), ("idle", Counting()), *MEMBERS[::2]]
    members = [(n, m if m == "drop" else clone(m).fit(X, y)) for n, m in members]
    decision = DecisionClassifier(FixedRuleCombiner(weights=[5, 0, 1, 3]), costs=COSTS)
    clf = ConsensusClassifier(members, decision, prefit=True).fit()
    assert_cheapest(clf, X_NEW)
    assert clf.weights_.tolist() == [0, 1, 3]
    pruned = pickle.loads(pickle.dumps(clf.pruned()))
    assert list(pruned.named_estimators_) == ["linear", "near"]
    for model in (pruned, clone(pruned).fit()):
        assert model.weights_.tolist() == [1, 3]
        assert_array_equal(model.predict(X_NEW), clf.predict(X_NEW))
    assert calls == {"fit": 1}
    assert decision.estimator.weights == [5, 0, 1, 3]


def test_with_combiner_changes_the_decision_without_a_fit(calls):
    members = [("counting", Counting()), *MEMBERS[::2]]
    plain = ConsensusClassifier(members, keep_outputs=True).fit(X, y)
    pool, before = CalibratedPoolCombiner(), dict(calls)
    tuned = plain.with_combiner(DecisionClassifier(pool, **BALANCED))
    cheap = tuned.with_combiner(DecisionClassifier(pool, costs=COSTS))
    assert calls == before
    assert_balanced(tuned)
    assert_cheapest(cheap, X_NEW)
    assert_array_equal(tuned.predict_proba(X), plain.predict_proba(X))
    assert_array_equal(clone(tuned).fit(X, y).predict(X), tuned.predict(X))
    assert_balanced(tuned.with_combiner(X=X_NEW[:900], y=Y_NEW[:900]))
    assert_balanced(tuned.without_members("near"))
    assert_cheapest(cheap.with_members({"bayes": GaussianNB()}, X, y), X_NEW)
    with pytest.raises(ValueError, match="with_combiner"):
        tuned.combiner_.fit(tuned.held_out_outputs_, y)


def test_costs_around_the_trained_combiner_need_no_kept_outputs():
    plain = ConsensusClassifier(MEMBERS).fit(X, y).pruned()
    decision = DecisionClassifier(FrozenEstimator(plain.combiner_), costs=COSTS)
    assert_cheapest(plain.with_combiner(decision), X_NEW)


def test_a_new_decision_keeps_the_class_shares_for_unanswered_samples():
    judge = FunctionClassifier(np.ravel, classes=NAMES, output="label")
    decision = DecisionClassifier(FixedRuleCombiner(), costs=COSTS)
    clf = ConsensusClassifier([judge], decision, prefit=True, allow_absent=True)
    clf = clf.fit(y[:, None], y).with_combiner(decision)
    with pytest.warns(UserWarning, match="no answer"):
        assert_allclose(clf.predict_proba([[None]])[0], np.mean(y[:, None] == NAMES, 0))


def test_the_training_rows_of_a_frozen_model_are_refused():
    near = KNeighborsClassifier()
    with pytest.raises(ValueError, match="trained on"):
        DecisionClassifier(FrozenEstimator(near.fit(X, y)), **BALANCED).fit(X, y)
    for model in (
        DecisionClassifier(FrozenEstimator(near), costs=COSTS),
        FrozenEstimator(DecisionClassifier(near, costs=COSTS).fit(X, y)),
    ):
        with pytest.raises(ValueError, match="trained on"):
            RejectOptionClassifier(model, max_risk=0.1).fit(X, y)


def test_as_a_combiner_it_takes_its_order_from_the_option():
    decision = DecisionClassifier(FixedRuleCombiner(), costs="absolute")
    clf = ConsensusClassifier(MEMBERS, decision)
    with pytest.raises(ValueError, match="order="):
        clf.fit(X, y)
    clf.set_params(combiner__order=["less", "common", "rare"]).fit(X, y)
    assert clf.combiner_.costs_.tolist() == [[0, 1, 1], [1, 0, 2], [1, 2, 0]]


@pytest.mark.parametrize(
    "place", ["combiner", "update", "rejection", "leaderboard", "kept", "kept board"]
)
def test_the_order_of_categorical_codes_is_never_lost(place):
    codes, order = NAMES.searchsorted(y), [1, 0, 2]

    def fit(labels, **options):
        inner = GaussianNB() if place == "rejection" else FixedRuleCombiner()
        decision = DecisionClassifier(inner, costs="absolute", **options)
        if place == "combiner":
            return ConsensusClassifier(MEMBERS, decision).fit(X, labels).predict(X)
        if place == "rejection":
            return RejectOptionClassifier(decision).fit(X, labels).predict(X)
        plain = ConsensusClassifier(MEMBERS, FixedRuleCombiner(), keep_outputs=True)
        options = {"combiners": {"median": decision}, "max_contributions": 0}
        if place == "kept":
            return plain.fit(X, labels).with_combiner(decision).predict(X)
        if place == "kept board":
            return leaderboard(plain.fit(X, labels), **options)["score"]
        plain.fit(X_NEW[:300], CODES_NEW[:300])
        if place == "update":
            return plain.with_combiner(decision, X, labels).predict(X)
        return leaderboard(plain.member_outputs(X), labels, **options)["score"]

    shuffled, rising = (pd.Categorical(codes, o, ordered=True) for o in (order, range(3)))
    with pytest.raises(ValueError, match=r"\[1, 0, 2\].* as order="):
        fit(shuffled)
    assert_array_equal(fit(shuffled, order=order), fit(codes, order=order))
    assert_array_equal(fit(rising), fit(codes))


@pytest.mark.parametrize("options", [{}, BALANCED])
def test_unused_categories_leave_the_probabilities_alone(options):
    panel, pool = make_panel(NAMES.searchsorted(y), 0), CalibratedPoolCombiner()
    labels = pd.Categorical(y, [*NAMES, "unseen"], ordered=True)
    assert_array_equal(
        DecisionClassifier(pool, **options).fit(panel, labels).predict_proba(panel),
        pool.fit(panel, labels).predict_proba(panel),
    )


def test_frozen_combiners_find_their_members_by_name():
    outputs = cross_val_outputs(MEMBERS[::-1], X, y)
    greedy = FrozenEstimator(GreedyCombiner().fit(outputs, y))
    plain = ConsensusClassifier(MEMBERS, greedy).fit(X, y)
    for decision in (
        DecisionClassifier(greedy, costs=COSTS),
        FrozenEstimator(
            DecisionClassifier(GreedyCombiner(), costs=COSTS).fit(outputs, y)
        ),
    ):
        clf = ConsensusClassifier(MEMBERS, decision).fit(X, y)
        assert clf.n_folds_ == 0
        assert_array_equal(clf.weights_, plain.weights_)
        assert_array_equal(clf.predict_proba(X_NEW), plain.predict_proba(X_NEW))
        assert_cheapest(clf.pruned(), X_NEW)


def test_as_a_combiner_it_is_checked_before_any_fit(calls):
    for decision, message in [
        (DecisionClassifier(RankCombiner(), costs=COSTS), "no predict_proba"),
        (DecisionClassifier(FixedRuleCombiner(), scoring="roc_auc"), "no decision"),
        (DecisionClassifier(FixedRuleCombiner(rule="none")), "rule"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            ConsensusClassifier([Counting()], decision).fit(X, y)
    assert not calls


def test_a_subclass_keeps_its_predict():
    class Stubborn(DecisionClassifier):
        def predict(self, X):
            return np.full(len(X), "less")

    clf = ConsensusClassifier(MEMBERS, Stubborn(FixedRuleCombiner())).fit(X, y)
    assert set(clf.predict(X)) == {"less"}


@pytest.mark.parametrize("options", [{"costs": COSTS}, BALANCED])
@pytest.mark.parametrize("as_combiner", [False, True])
def test_inside_rejection(options, as_combiner, calls):
    members = [Counting(), LogisticRegression()]
    model = DecisionClassifier(ConsensusClassifier(members), **options)
    if as_combiner:
        decision = DecisionClassifier(CalibratedPoolCombiner(), **options)
        model = ConsensusClassifier(members, decision)
    clf = RejectOptionClassifier(model, max_risk=0.15).fit(X, y)
    assert calls["fit"] == 6
    labels, accepted = clf.predict_selective(X_NEW)
    assert_array_equal(labels, model.fit(X, y).predict(X_NEW))
    assert_array_equal(clf.predict_confidence(X_NEW), model.predict_confidence(X_NEW))
    assert accepted.mean() > 0.3
    assert np.mean(labels[accepted] != Y_NEW[accepted]) < 0.15 < np.mean(labels != Y_NEW)


@pytest.mark.slow
def test_in_a_leaderboard_and_a_comparison():
    pool = CalibratedPoolCombiner()
    rules = {
        "plain": pool,
        "tuned": DecisionClassifier(pool, **BALANCED),
        "costs": DecisionClassifier(FixedRuleCombiner(), costs=COSTS),
    }
    outputs = cross_val_outputs(MEMBERS, X, y)
    board = leaderboard(outputs, y, combiners=rules, max_contributions=0, **BALANCED)
    compared = compare_rules(MEMBERS, X, y, rules=rules, cv=2, **BALANCED)
    for table, column in [(board, "score"), (compared, "test_balanced_accuracy")]:
        scores = pd.DataFrame(dict(table)).groupby("name")[column].mean()
        assert scores["tuned"] > scores["plain"] + 0.08
        assert scores["costs"] > scores["plain"] + 0.04


def test_the_leaderboard_of_a_wrapped_ensemble_scores_the_decision():
    ensemble = FusionRuleClassifier(MEMBERS, keep_outputs=True)
    clf = DecisionClassifier(ensemble, costs=COSTS).fit(X, y)
    board = leaderboard(FrozenEstimator(clf), max_contributions=0)
    mean = np.asarray(clf.estimator_.held_out_outputs_).mean(axis=1)
    right = NAMES[(mean @ TABLE).argmin(axis=1)] == y
    assert board["score"][board["name"] == "ensemble"] == pytest.approx(right.mean())


@pytest.mark.parametrize("max_change", [0, 0.05])
def test_a_cascade_keeps_its_guarantee_for_the_decided_class(max_change):
    decision = DecisionClassifier(FixedRuleCombiner(), costs=COSTS)
    ensemble = ConsensusClassifier(MEMBERS, decision).fit(X, y)
    cascade = CascadeClassifier(
        FrozenEstimator(ensemble),
        max_change=max_change,
        max_class_change=1,
        member_costs=[1, 2, 9],
    ).fit(X_NEW[:1500])
    new = X_NEW[1500:]
    assert np.mean(cascade.predict(new) != ensemble.predict(new)) <= max_change
    assert max_change == 0 or cascade.predict_calls(new).mean() < 0.7


def test_a_cascade_around_or_inside_it_is_refused():
    ensemble = FusionRuleClassifier(MEMBERS)
    with pytest.raises(TypeError, match="DecisionClassifier the ensemble's combiner"):
        CascadeClassifier(DecisionClassifier(ensemble, costs=COSTS)).fit(X, y)
    with pytest.raises(TypeError, match="combiner of its ensemble"):
        DecisionClassifier(CascadeClassifier(ensemble), costs=COSTS).fit(X, y)
