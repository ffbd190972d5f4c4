import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from scipy.stats import beta
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.model_selection import (
    GridSearchCV,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedKFold,
    StratifiedShuffleSplit,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sklearn_consensus import (
    CalibratedPoolCombiner,
    ConsensusClassifier,
    FixedRuleCombiner,
    FunctionClassifier,
    RejectOptionClassifier,
    YayamboClassifier,
    cross_val_outputs,
    risk_coverage_curve,
)

from ..members import Centroids, fitted_trio, trio

# X is the probability of class 1, so this model is perfectly calibrated.
CALIBRATED = FunctionClassifier(lambda X: X, classes=[0, 1])


def draw(rng, n_samples):
    p = rng.uniform(0.5, 1, n_samples)
    return p[:, None], (rng.random(n_samples) < p).astype(int)


def test_confidence_is_found_through_pipelines_and_searches(ensemble, iris):
    X, y = iris
    pipeline = make_pipeline(StandardScaler(), "passthrough", ensemble(trio()))
    search = GridSearchCV(pipeline, {"standardscaler__with_std": [True]}, cv=2)
    expected = pipeline.fit(X, y)[-1].predict_confidence(pipeline[0].transform(X))
    for model in (pipeline, search, FrozenEstimator(pipeline), make_pipeline(search)):
        assert_allclose(
            RejectOptionClassifier(model).fit(X, y).predict_confidence(X), expected
        )


def test_confidence_of_other_classifiers(iris):
    X, y = iris
    clf = RejectOptionClassifier(GaussianNB()).fit(X, y)
    assert_array_equal(clf.predict_confidence(X), clf.predict_proba(X).max(axis=1))
    assert not hasattr(clf, "decision_function")
    clf = RejectOptionClassifier(RidgeClassifier()).fit(X, y)
    assert_allclose(
        clf.predict_confidence(X), softmax(clf.decision_function(X), axis=1).max(axis=1)
    )
    clf.fit(X, y == 1)
    assert_allclose(clf.predict_confidence(X), expit(np.abs(clf.decision_function(X))))
    assert not hasattr(clf, "predict_proba")


@pytest.mark.parametrize("options", [{}, {"coverage": 1}])
def test_accepts_everything(iris, options):
    clf = RejectOptionClassifier(GaussianNB(), **options).fit(*iris)
    labels, accepted = clf.predict_selective(iris[0] * 1.1)
    assert accepted.all()
    assert_array_equal(labels, clf.estimator_.predict(iris[0] * 1.1))


@pytest.mark.parametrize(
    ("coverage", "count"), [(0.9, 90), (0.07, 7), (0.555, 56), (1e-9, 1)]
)
def test_coverage_accepts_the_fewest_that_reach_it(coverage, count):
    X, y = draw(np.random.default_rng(0), 100)
    clf = RejectOptionClassifier(CALIBRATED, coverage=coverage)
    assert clf.fit(X, y).predict_selective(X)[1].sum() == count
    assert clf.fit(X.round(1), y).predict_selective(X.round(1))[1].sum() >= count


def test_threshold_comes_from_out_of_fold_predictions(iris):
    X, y = iris
    confidence = cross_val_predict(GaussianNB(), X, y, method="predict_proba").max(axis=1)
    clf = RejectOptionClassifier(GaussianNB(), coverage=0.8, n_jobs=2).fit(X, y)
    assert clf.threshold_ == np.sort(confidence)[30]


def test_a_prefit_ensemble_is_scored_on_the_data_given(iris):
    X, y = iris
    model = YayamboClassifier(fitted_trio(X[::2], y[::2]), prefit=True)
    clf = RejectOptionClassifier(model, coverage=0.8, cv=[]).fit(X[1::2], y[1::2])
    assert clf.threshold_ == np.sort(model.fit().predict_confidence(X[1::2]))[15]


def test_threshold_is_the_lowest_within_the_clopper_pearson_bound():
    X, y = draw(np.random.default_rng(0), 2000)
    clf = RejectOptionClassifier(CALIBRATED, max_risk=0.15, confidence_level=0.9).fit(
        X, y
    )
    right, sizes = y[np.argsort(-X[:, 0])], np.arange(100, 2001, 100)
    errors = sizes - right.cumsum()[sizes - 1]
    bound = beta.ppf(1 - 0.1 / 20, errors + 1, sizes - errors)
    assert clf.predict_selective(X)[1].sum() == sizes[bound <= 0.15].max()


@pytest.mark.filterwarnings("ignore:No threshold keeps")
@pytest.mark.parametrize("level", [0.95, 0.5])
def test_the_guarantee_holds_in_simulation(level):
    rng = np.random.default_rng(0)
    clf = RejectOptionClassifier(CALIBRATED, max_risk=0.1, confidence_level=level)
    thresholds = np.array([clf.fit(*draw(rng, 4000)).threshold_ for _ in range(300)])
    # Above a threshold t the true error rate is (1 - t) / 2, so t = 0.8 is the limit.
    assert np.mean(thresholds < 0.8) <= 1 - level
    assert 0.8 < np.median(thresholds) < 0.9


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:No threshold keeps")
def test_the_risk_holds_in_simulation_on_an_ensembles_own_folds():
    def sample(seed, n):
        rng = np.random.default_rng(seed)
        y = rng.integers(3, size=n)
        return rng.normal(size=(n, 5)) + 1.5 * np.eye(5)[y], y

    clf = RejectOptionClassifier(ConsensusClassifier(trio()), max_risk=0.1)
    (X, y), exceeded, coverage = sample(1000, 5000), [], []
    for seed in range(20):
        labels, accepted = clf.fit(*sample(seed, 1500)).predict_selective(X)
        exceeded.append((labels != y)[accepted].sum() > 0.1 * accepted.sum())
        coverage.append(accepted.mean())
    assert np.mean(exceeded) <= 0.05
    assert np.mean(coverage) > 0.25


def test_repeated_folds_do_not_count_a_sample_twice(iris):
    splitters = [
        StratifiedKFold(3, shuffle=True, random_state=0),
        RepeatedStratifiedKFold(n_splits=3, random_state=0),
    ]
    for cv in splitters:
        with pytest.warns(UserWarning, match="on these 150 samples"):
            clf = RejectOptionClassifier(GaussianNB(), max_risk=0.02, cv=cv).fit(*iris)
        labels, accepted = clf.predict_selective(iris[0])
        assert not accepted.any() and np.mean(labels == iris[1]) > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_risk": 0.1, "coverage": 0.9}, "both cannot be given"),
        ({"max_risk": 5}, "max_risk must be"),
        ({"coverage": 0}, "coverage must be"),
        ({"coverage": "all"}, "coverage must be"),
        ({"confidence_level": 1}, "confidence_level must be"),
        ({"estimator": LinearRegression()}, "must be a scikit-learn classifier"),
        ({"estimator": Centroids(), "coverage": 0.5}, "gives no confidence"),
        ({"estimator": SVC(decision_function_shape="ovo"), "coverage": 0.5}, "ovo"),
    ],
)
def test_bad_parameters(iris, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        RejectOptionClassifier(**{"estimator": GaussianNB(), **options}).fit(*iris)


def test_risk_coverage_curve_with_ties():
    rng = np.random.default_rng(0)
    truth, predicted, score = rng.integers(3, size=(3, 200))
    coverage, risk, thresholds = risk_coverage_curve(truth, predicted, score)
    assert thresholds.tolist() == [2, 1, 0]
    assert_allclose(coverage, [np.mean(score >= t) for t in thresholds])
    assert_allclose(risk, [np.mean((truth != predicted)[score >= t]) for t in thresholds])
    assert [len(part) for part in risk_coverage_curve([], [], [])] == [0, 0, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0], [0], [[0.5, 0.5]]), "max"),
        (([0], [0], [np.nan]), "NaN"),
        ((["a"], [0], [1]), "text"),
    ],
)
def test_risk_coverage_curve_refuses(arguments, message):
    with pytest.raises(ValueError, match=message):
        risk_coverage_curve(*arguments)


def test_samples_without_a_label_are_not_errors():
    table = np.array([["a", "a"], ["b", "b"]] * 150)
    y = np.where(np.arange(300) % 3, table[:, 0], "?")
    clf = RejectOptionClassifier(FixedRuleCombiner(missing_values="?"), max_risk=0.05)
    assert clf.fit(table, y).predict_selective(table)[1].all()


def test_an_ensemble_lends_its_folds(iris):
    X, y = iris[0][:, :2], iris[1]
    clf = RejectOptionClassifier(ConsensusClassifier(trio(), cv=3), coverage=0.6).fit(
        X, y
    )
    outputs = cross_val_outputs(trio(), X, y, cv=3)
    probas = cross_val_predict(
        CalibratedPoolCombiner(), outputs, y, cv=3, method="predict_proba"
    )
    assert clf.threshold_ == pytest.approx(np.sort(probas.max(axis=1))[60])


@pytest.mark.parametrize(
    "cv",
    [
        ShuffleSplit(1, test_size=0.3, random_state=0),
        StratifiedShuffleSplit(3, test_size=0.1, random_state=0),
    ],
)
def test_folds_that_test_only_some_rows_are_not_lent(iris, cv):
    X, y = iris[0][:, :2], iris[1]
    ensemble = ConsensusClassifier(trio(), cv=cv)
    clf = RejectOptionClassifier(ensemble, coverage=0.6).fit(X, y)
    # A pipeline has no folds to lend, so it is fitted again in each of the wrapper's.
    refitted = RejectOptionClassifier(make_pipeline(ensemble), coverage=0.6).fit(X, y)
    assert clf.threshold_ == refitted.threshold_
