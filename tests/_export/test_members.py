"""Every kind of member gives the graph what it gives the pool."""

import lightgbm
import numpy as np
import pytest
import sklearn
import xgboost
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.discriminant_analysis import (
    LinearDiscriminantAnalysis,
    QuadraticDiscriminantAnalysis,
)
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    Normalizer,
    PowerTransformer,
    StandardScaler,
)
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_consensus import (
    ConsensusClassifier,
    DawidSkeneCombiner,
    FixedRuleCombiner,
    FunctionClassifier,
    FusionRuleClassifier,
    GreedyCombiner,
    RejectOptionClassifier,
    YayamboClassifier,
    YayamboCombiner,
    cross_val_outputs,
    to_onnx,
)

from ..combiners import ANIMALS, each
from ..members import trio
from .helpers import assert_exported, make_data, operators, run

pytest.importorskip("skl2onnx", exc_type=ImportError)


def xgb(**params):
    return xgboost.XGBClassifier(n_estimators=4, max_depth=3, n_jobs=1, **params)


def lgbm(**params):
    return lightgbm.LGBMClassifier(n_estimators=4, n_jobs=1, verbose=-1, **params)


PAIR = [("nb", GaussianNB()), ("linear", LogisticRegression())]
MEMBERS = {
    "logistic": LogisticRegression(),
    "lda": LinearDiscriminantAnalysis(),
    "qda": QuadraticDiscriminantAnalysis(),
    "neighbours": KNeighborsClassifier(),
    "forest": RandomForestClassifier(6, random_state=0),
    "boosting": GradientBoostingClassifier(n_estimators=3),
    "histograms": HistGradientBoostingClassifier(max_iter=3),
    "huber": SGDClassifier(loss="modified_huber", alpha=0.1, random_state=0),
    "svc": SVC(),
    "linear svc": LinearSVC(),
    "ridge": RidgeClassifier(),
    "one against all": OneVsRestClassifier(SVC()),
    "one against one": OneVsOneClassifier(LinearSVC()),
    "calibrated": CalibratedClassifierCV(LinearSVC(), cv=2),
    "hard vote": VotingClassifier(PAIR),
    "soft vote": VotingClassifier(PAIR, voting="soft", weights=[1, 2]),
    "xgboost": xgb(),
    "lightgbm": lgbm(),
    "pipeline": make_pipeline(StandardScaler(), "passthrough", xgb()),
    "search": RandomizedSearchCV(xgb(), {"gamma": [0]}, n_iter=1, cv=2),
    "ensemble": YayamboClassifier(PAIR, output="tempered"),
    "reject": RejectOptionClassifier(GaussianNB()),
}


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")  # LightGBM
@pytest.mark.parametrize("n_classes", [2, pytest.param(3, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", MEMBERS)
def test_probabilities_and_own_votes(name, n_classes):
    X, y = make_data(n_classes)
    for rule in ("sum", "vote"):
        clf = FusionRuleClassifier([MEMBERS[name]], rule=rule)
        assert_exported(clf.fit(X[:150], ANIMALS[y[:150]]), X)


@each(
    [
        None,
        GreedyCombiner(n_steps=5),
        DawidSkeneCombiner(),
        YayamboCombiner(weights="likelihood"),
        YayamboCombiner(output="consensus"),
        FixedRuleCombiner(rule="product"),
    ]
)
def test_combiners_around_members(combiner):
    X, y = make_data()
    assert_exported(ConsensusClassifier(trio(), combiner, cv=2).fit(X, y), X)


@pytest.mark.parametrize(
    "labels", [[-7, 3, 2**40], [1.0, 2.0, 5.0], [False, True], ["é", "猫", "10"]], ids=str
)
@pytest.mark.parametrize("rule", ["sum", "vote"])
def test_labels_keep_their_type(labels, rule):
    X, y = make_data(len(labels))
    y = np.array(labels)[y]
    clf = FusionRuleClassifier([SVC(), xgb(), GaussianNB()], rule=rule).fit(X, y)
    found, _ = run(assert_exported(clf, X), X)
    assert type(found.tolist()[0]) is type(labels[0])


def test_ranks_come_from_raw_scores_where_softmax_ties():
    X, y = make_data(4)
    steep = RidgeClassifier().fit(X, y)
    steep.coef_ *= 1e5
    clf = FusionRuleClassifier([steep], rule="borda", prefit=True).fit()
    assert ((clf.member_probas(X) == 0).sum(axis=2) > 1).any()
    assert_exported(clf, X)


def test_ties_among_forests_are_those_of_python():
    X, y = make_data()
    forests = [RandomForestClassifier(n, random_state=n) for n in (5, 10, 15)]
    clf = FusionRuleClassifier(forests).fit(X[:30], y[:30])
    top = np.sort(clf.predict_proba(X), axis=1)
    assert (top[:, -1] == top[:, -2]).any()
    assert_exported(clf, X, atol=1e-14)


@pytest.mark.parametrize("rule", ["sum", "borda", "majority", "vote", "product"])
def test_members_with_other_classes(rule):
    X, y = make_data(4)
    members = [
        RidgeClassifier().fit(X[y > 1], y[y > 1]),
        SVC().fit(X[y != 2], y[y != 2]),
        GaussianNB().fit(X[y < 3], y[y < 3]),
    ]
    clf = FusionRuleClassifier(members, rule=rule, prefit=True).fit()
    assert_exported(clf, X)


def test_frozen_members_and_codes_beside_text():
    X, y = make_data()
    members = [FrozenEstimator(xgb().fit(X, y)), GaussianNB()]
    assert_exported(ConsensusClassifier(members, cv=2).fit(X, ANIMALS[y]), X)


def test_a_frozen_combiner_finds_its_members_by_name():
    X, y = make_data()
    combiner = YayamboCombiner(weights=[3, 0, 1]).fit(cross_val_outputs(trio(), X, y))
    clf = ConsensusClassifier(trio()[::-1], FrozenEstimator(combiner)).fit(X, y)
    assert_exported(clf, X)


def test_members_of_weight_zero_are_left_out():
    X, y = make_data()
    python = FunctionClassifier(GaussianNB().fit(X, y).predict_proba, classes=[0, 1, 2])
    members = [DecisionTreeClassifier(), python, GaussianNB()]
    for weights, n_trees in [([0, 0, 1], 0), ([1, 0, 2], 1)]:
        model = assert_exported(YayamboClassifier(members, weights=weights).fit(X, y), X)
        assert operators(model).count("TreeEnsembleClassifier") == n_trees


THRESHOLDS = [
    FixedThresholdClassifier(None),
    FixedThresholdClassifier(None, threshold=0.8),
    FixedThresholdClassifier(None, threshold=0.8, pos_label="cat"),
    TunedThresholdClassifierCV(
        None, cv=2, scoring=make_scorer(f1_score, pos_label="cat")
    ),
]


@pytest.mark.slow
@pytest.mark.parametrize("wrapper", THRESHOLDS, ids=["auto", "high", "first", "tuned"])
@pytest.mark.parametrize("method", ["predict_proba", "decision_function"])
def test_a_members_threshold_moves_its_vote(wrapper, method):
    X, y = make_data(2)
    member = clone(wrapper).set_params(
        estimator=LogisticRegression(), response_method=method
    )
    assert_exported(FusionRuleClassifier([member], rule="vote").fit(X, ANIMALS[y]), X)


@pytest.mark.parametrize("wrapper", THRESHOLDS[1:], ids=["high", "first", "tuned"])
def test_a_threshold_around_the_ensemble(wrapper):
    X, y = make_data(2)
    clf = clone(wrapper).set_params(estimator=FusionRuleClassifier(trio()))
    clf.fit(X, ANIMALS[y])
    assert (clf.predict(X) != clf.estimator_.predict(X)).any()
    assert operators(assert_exported(clf, X)).count("TreeEnsembleClassifier") == 1


def test_a_search_around_the_ensemble():
    X, y = make_data()
    search = GridSearchCV(FusionRuleClassifier(trio()), {"rule": ["min", "max"]}, cv=2)
    assert_exported(search.fit(X, y), X)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_boosters_with_missing_values_and_early_stopping():
    X, y = make_data()
    X[::3, 0], X[1::4, 1] = np.nan, -1
    stopped = xgb(early_stopping_rounds=1).set_params(n_estimators=30, learning_rate=1)
    stopped.fit(X[::2], y[::2], eval_set=[(X[1::2], y[1::2])], verbose=False)
    others = [xgb(missing=-1), xgb(objective="multi:softmax"), lgbm()]
    members = [stopped, *(member.fit(X, y) for member in others)]
    assert_exported(FusionRuleClassifier(members, prefit=True).fit(), X)


@pytest.mark.parametrize("trained_with_gaps", [False, True])
@pytest.mark.parametrize(
    "member",
    [
        DecisionTreeClassifier(random_state=0),
        RandomForestClassifier(3, random_state=0),
        ExtraTreesClassifier(3, random_state=0),
        BaggingClassifier(n_estimators=3, random_state=0),
    ],
    ids=lambda member: type(member).__name__,
)
def test_trees_send_nan_where_python_does(member, trained_with_gaps):
    X, y = make_data()
    gaps = X.copy()
    gaps[5::2, :3] = np.nan  # not in the rows that to_onnx checks
    clf = FusionRuleClassifier([member]).fit(gaps if trained_with_gaps else X, y)
    assert_exported(clf, gaps)


CALIBRATED = {
    "scores": LinearSVC(),
    "probabilities": GaussianNB(),
    "lightgbm": lgbm(),
    "ensemble": FusionRuleClassifier(PAIR),
}


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("n_classes", [2, pytest.param(3, marks=pytest.mark.slow)])
@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
@pytest.mark.parametrize("name", CALIBRATED)
def test_calibration(name, method, n_classes):
    if method == "temperature" and sklearn.__version__.startswith(("1.6.", "1.7.")):
        pytest.skip("It came with scikit-learn 1.8.")
    X, y = make_data(n_classes)
    clf = CalibratedClassifierCV(CALIBRATED[name], method=method, cv=2)
    clf = clf if name == "ensemble" else FusionRuleClassifier([clf])
    # A steep isotonic curve magnifies the rounding of float32 scores.
    assert_exported(clf.fit(X[:150], y[:150]), X, 1e-3 if method == "isotonic" else 1e-5)


@pytest.mark.filterwarnings("ignore:.*prob:FutureWarning")
def test_the_scores_of_support_vectors_that_have_probabilities():
    X, y = make_data()
    clf = FusionRuleClassifier([CalibratedClassifierCV(SVC(probability=True), cv=2)])
    assert_exported(clf.fit(X, y > 0), X)
    with pytest.raises(ValueError, match=r"Cannot export .*without probability=True"):
        to_onnx(clf.fit(X, y), X)


def test_the_estimator_is_left_as_it_was():
    X, y = make_data()
    clf = FusionRuleClassifier([VotingClassifier(PAIR)]).fit(X, y)
    assert to_onnx(clf, X) == to_onnx(clf, X)
    assert clf.estimators_[0].flatten_transform


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "step", [MaxAbsScaler(), Normalizer("max"), KMeans(4, random_state=0)], ids=repr
)
def test_steps_hold_on_rows_unlike_the_training_ones(step, dtype):
    X, y = make_data()
    X, step = X.astype(dtype), clone(step)
    if "clip" in step.get_params():
        step.set_params(clip=True)
    clf = FusionRuleClassifier([make_pipeline(step, LogisticRegression())]).fit(X, y)
    assert_exported(clf, np.vstack([X, 3 * X, 0 * X[:1]]), atol=1e-4)


@pytest.mark.parametrize("name", ["power", "clip"])
def test_a_step_passes_nan_on(name):
    X, y = make_data()
    step = PowerTransformer() if name == "power" else MaxAbsScaler()
    if "clip" in step.get_params():
        step.set_params(clip=True)
    member = make_pipeline(step, DecisionTreeClassifier(max_depth=4, random_state=0))
    clf = FusionRuleClassifier([member]).fit(X, y)
    X[5::2, :3] = np.nan
    assert_exported(clf, X)
