import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import (
    cohen_kappa_score,
    f1_score,
    fbeta_score,
    get_scorer,
    make_scorer,
    precision_score,
    recall_score,
    roc_auc_score,
)
from sklearn.model_selection import GroupKFold, KFold, TunedThresholdClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from sklearn_consensus import (
    CalibratedPoolCombiner,
    ConsensusClassifier,
    DecisionClassifier,
    FusionRuleClassifier,
)

from .problems import NAMES, Counting, draw, given, named

KAPPA = make_scorer(cohen_kappa_score, weights="quadratic")
SHARES = np.array([0.8, 0.15, 0.05])


def tune(probas, y, scoring, sample_weight=None, **options):
    clf = DecisionClassifier(given(range(probas.shape[1])), scoring=scoring, **options)
    return clf.fit(probas, y, sample_weight)


def distort(probas, power, bias=0):
    return softmax(power * np.log(probas) + bias, axis=1)


@pytest.mark.parametrize(
    ("power", "bias"), [(1, 0), (3, 0), (0.4, 0), (1, -np.log(SHARES)), (1, [0, 2, -1])]
)
def test_balanced_accuracy_is_near_the_best_possible(power, bias):
    (_, probas, y), (_, new, y_new) = draw(2000), draw(20_000, seed=1)
    clf = tune(distort(probas, power, bias), y, "balanced_accuracy")
    best = recall_score(y_new, (new / SHARES).argmax(axis=1), average="macro")
    found = recall_score(y_new, clf.predict(distort(new, power, bias)), average="macro")
    assert found > best - 0.015


@pytest.mark.slow
@pytest.mark.parametrize("shares", [(0.95, 0.05), (0.5, 0.5)])
@pytest.mark.parametrize(
    "scoring", ["balanced_accuracy", "f1", make_scorer(fbeta_score, beta=3)]
)
def test_two_classes_are_level_with_a_tuned_threshold(shares, scoring):
    (X, _, y), (X_new, _, y_new) = draw(1500, shares), draw(10_000, shares, seed=1)
    ours, theirs = (
        get_scorer(scoring)(kind(GaussianNB(), scoring=scoring).fit(X, y), X_new, y_new)
        for kind in (DecisionClassifier, TunedThresholdClassifierCV)
    )
    assert ours > theirs - 0.01


def test_a_scorer_that_favours_one_of_three_even_classes():
    def cost(y, predicted, sample_weight=None):
        return np.average(
            (y != predicted) * np.where(y == 1, 6, 1), weights=sample_weight
        )

    even = [1 / 3] * 3
    (_, probas, y), (_, new, y_new) = draw(2000, even), draw(20_000, even, seed=1)
    clf = tune(probas, y, make_scorer(cost, greater_is_better=False))
    least = cost(y_new, (new * [1, 6, 1]).argmax(axis=1))
    assert cost(y_new, clf.predict(new)) < 1.03 * least


@pytest.mark.parametrize("kind", ["no weights", "ignores weights", "knows the rows"])
def test_scorers_that_need_the_rows_themselves(kind):
    _, probas, y = draw(600, (0.9, 0.1))
    gains = np.where(y, np.random.default_rng(0).uniform(0, 20, 600), -1)
    metric = {
        "no weights": lambda y, p: p @ np.where(y, 8, -1),
        "ignores weights": lambda y, p, **_: p @ np.where(y, 8, -1),
        "knows the rows": lambda y, p, sample_weight=None: p @ gains,
    }[kind]
    best = max(metric(y, probas[:, 1] >= cut) for cut in probas[:, 1])
    assert metric(y, tune(probas, y, make_scorer(metric)).predict(probas)) > 0.96 * best


def test_a_scorer_with_a_constraint():
    def recall_if_precise(y, predicted):
        precise = precision_score(y, predicted) >= 0.7
        return recall_score(y, predicted) if precise else -np.inf

    _, probas, y = draw(5000, (0.95, 0.05))
    clf = tune(probas, y, make_scorer(recall_if_precise))
    assert 0.7 <= precision_score(y, clf.predict(probas)) < 0.74


@pytest.mark.parametrize("name", ["accuracy", "balanced_accuracy", "f1_macro"])
def test_a_name_and_its_scorer_give_the_same_decisions(name):
    _, probas, y = draw(300)
    assert_allclose(
        tune(probas, y, name).costs_, tune(probas, y, get_scorer(name)).costs_
    )


def test_the_scorer_sees_the_labels():
    X, y = named()
    y = np.where(y == "rare", "a", "b")
    scoring = make_scorer(fbeta_score, beta=3, pos_label="a")
    clf = DecisionClassifier(GaussianNB(), scoring=scoring).fit(X, y)
    assert scoring(clf, X, y) > scoring(clf.estimator_, X, y) + 0.2


@pytest.mark.parametrize(
    "scoring",
    [
        "roc_auc",
        "neg_log_loss",
        "average_precision",
        "top_k_accuracy",
        make_scorer(roc_auc_score, response_method="decision_function"),
        lambda model, X, y: model.predict_proba(X).mean(),
    ],
)
def test_a_scorer_of_probabilities_is_refused_before_any_fit(scoring, calls):
    with pytest.raises(ValueError, match="which no decision changes"):
        DecisionClassifier(Counting(), scoring=scoring).fit(*named())
    assert not calls


def test_it_needs_labels_of_two_classes():
    _, probas, _ = draw(50)
    with pytest.raises(ValueError, match="requires y"):
        tune(probas, None, "f1_macro")
    with pytest.raises(ValueError, match="at least two of the classes"):
        tune(probas, np.zeros(50, int), "f1_macro")
    with pytest.raises(ValueError, match="inconsistent numbers"):
        tune(probas, np.arange(49) % 3, "f1_macro")


def test_classes_and_rows_without_labels():
    _, probas, y = draw(900)
    known = (y < 2) & (np.arange(900) < 600)
    expected = tune(probas[known], y[known], "balanced_accuracy").costs_
    assert np.isfinite(expected).all()
    for clf in (
        tune(probas, np.where(known, y, None), "balanced_accuracy"),
        tune(probas, y, "balanced_accuracy", sample_weight=known),
    ):
        assert_allclose(clf.costs_, expected)


@pytest.mark.parametrize("wrap", [None, ConsensusClassifier, FusionRuleClassifier])
def test_a_class_that_a_fold_lacks(wrap):
    X, y = named(1000)
    y[0], model = "alone", LogisticRegression()
    clf = DecisionClassifier(wrap([model]) if wrap else model, scoring="f1_macro")
    X_new, probas, y_new = draw(20_000, seed=1)
    factors = SHARES ** -np.linspace(0, 1, 11)[:, None]
    best = max(f1_score(y_new, (probas * f).argmax(1), average="macro") for f in factors)
    predicted = clf.fit(X, y).predict(X_new)
    assert f1_score(NAMES[y_new], predicted, labels=NAMES, average="macro") > best - 0.015


def test_a_scorer_that_is_never_defined():
    with pytest.raises(ValueError, match="for every decision"):
        tune(*draw(50)[1:], lambda model, X, y: np.nan)


def test_sample_weight_counts_in_the_score():
    _, probas, y = draw(4000, (0.9, 0.1))
    clf = tune(probas, y, "accuracy", sample_weight=np.where(y, 9, 1))
    assert np.mean(clf.predict(probas) == (probas[:, 1] > 0.1)) > 0.96


def test_the_combiners_weights_count_in_the_score():
    (X, y), members = named(), [GaussianNB(), KNeighborsClassifier()]
    weights = np.where(y == "common", 1, 10)
    inside = DecisionClassifier(CalibratedPoolCombiner(), scoring="accuracy")
    inside, around = (
        clf.fit(X, y, combiner__sample_weight=weights)
        for clf in (
            ConsensusClassifier(members, inside),
            DecisionClassifier(ConsensusClassifier(members), scoring="accuracy"),
        )
    )
    assert_allclose(around.costs_, inside.combiner_.costs_)
    assert np.mean(around.predict(X) == "common") < 0.6


def test_few_labels_do_little_harm_where_the_most_probable_class_is_best():
    even = [1 / 6] * 6
    _, new, y_new = draw(5000, even, seed=99)
    found = [
        tune(*draw(40, even, seed)[1:], "f1_macro").score(new, y_new) for seed in range(8)
    ]
    assert np.mean(found) > np.mean(new.argmax(axis=1) == y_new) - 0.003


def test_few_labels_do_not_break_a_constraint():
    def accuracy_if_rare_found(y, predicted):
        return np.mean(y == predicted) * (predicted[y == 2] == 2).all()

    _, probas, y = draw(80)
    clf = tune(probas, y, make_scorer(accuracy_if_rare_found))
    assert accuracy_if_rare_found(y, clf.predict(probas)) > 0


def test_cut_points_give_way_to_the_most_probable_class():
    _, probas, y = draw(1000, (0.4, 0.2, 0.4))  # The middle class lies between no others.
    clf = tune(probas, y, "accuracy", order=range(3))
    assert_array_equal(clf.predict(probas), probas.argmax(axis=1))


def draw_ratings(n_samples, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_samples, 2))
    return X, np.digitize(X[:, 0] + 2 * rng.normal(size=n_samples), [-3, -1.5, 1.5, 3])


def test_cut_points_raise_kappa():
    (X, y), (X_new, y_new) = draw_ratings(1000, 0), draw_ratings(5000, 1)
    clf = DecisionClassifier(GaussianNB(), scoring=KAPPA, order=range(5)).fit(X, y)
    grade, predicted = clf.predict_proba(X_new) @ np.arange(5), clf.predict(X_new)
    assert (np.diff(predicted[grade.argsort()]) >= 0).all()
    # Kappa cannot exceed the correlation, which the true grade has at its highest.
    assert KAPPA(clf, X_new, y_new) > np.corrcoef(X_new[:, 0], y_new)[0, 1] - 0.04
    assert KAPPA(clf, X_new, y_new) > KAPPA(clf.estimator_, X_new, y_new) + 0.15


def test_cut_points_follow_the_order_and_not_the_spelling():
    X, y = draw_ratings(400, 0)
    scale = np.array(["poor", "fair", "good", "great", "best"])
    clf = DecisionClassifier(GaussianNB(), scoring="f1_macro", order=range(5), cv=KFold())
    expected = scale[clf.fit(X, y).predict(X)]
    assert_array_equal(clf.set_params(order=scale).fit(X, scale[y]).predict(X), expected)
    ordered = pd.Categorical.from_codes(y, scale, ordered=True)
    assert_array_equal(clf.set_params(order=None).fit(X, ordered).predict(X), expected)


@pytest.mark.parametrize("kind", [ConsensusClassifier, FusionRuleClassifier])
def test_each_member_is_fitted_six_times(kind, calls):
    X, y = named()
    ensemble = kind([Counting(), KNeighborsClassifier()])
    clf = DecisionClassifier(ensemble, scoring="balanced_accuracy").fit(X, y)
    assert calls == {"fit": 6, "rows": len(y)}
    assert_array_equal(clf.predict_proba(X), ensemble.fit(X, y).predict_proba(X))


def test_a_frozen_model_is_called_once(calls):
    X, y = named(800)
    frozen = FrozenEstimator(Counting().fit(X[:400], y[:400]))
    DecisionClassifier(frozen, scoring="f1_macro").fit(X[400:], y[400:])
    assert calls == {"fit": 1, "rows": 400}


class Stranger(GaussianNB):
    """It must never be asked about a group that it knows. That is the last feature."""

    def fit(self, X, y, sample_weight=None):
        self.groups_, self.weighted_ = X[:, -1], sample_weight is not None
        return super().fit(X[:, :-1], y, sample_weight)

    def predict_proba(self, X):
        assert not np.isin(X[:, -1], self.groups_).any()
        return super().predict_proba(X[:, :-1])


@pytest.mark.parametrize("wrap", [None, ConsensusClassifier, FusionRuleClassifier])
@pytest.mark.parametrize("routed", [False, True])
def test_groups_and_weights_get_through(wrap, routed, request):
    (X, y), groups, member = named(), np.arange(400) % 17, Stranger()
    if routed:
        request.getfixturevalue("routing")
        member.set_fit_request(sample_weight=True)
    X = np.c_[X, groups]
    for cv in ("auto", GroupKFold(2)):
        clf = DecisionClassifier(
            wrap([member]) if wrap else member, scoring="f1_macro", cv=cv
        ).fit(X, y, sample_weight=1 + groups % 2, groups=groups)
        assert (clf.estimator_.estimators_[0] if wrap else clf.estimator_).weighted_
    with pytest.raises(AssertionError):
        clf.set_params(cv="auto").fit(X, y)
