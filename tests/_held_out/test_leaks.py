"""Fitted models are refused on their training rows, and never on new ones."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier
from scipy.sparse import csr_matrix
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits, load_wine, make_blobs, make_classification
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, PredefinedSplit, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from sklearn_consensus import (
    CascadeClassifier,
    ConsensusClassifier,
    FusionRuleClassifier,
    RejectOptionClassifier,
    compare_rules,
    cross_val_outputs,
)
from sklearn_consensus._held_out.proofs import find_proof
from sklearn_consensus._held_out.row_hashes import hash_rows

from ..members import trio

X_ALL, Y_ALL = make_classification(1200, flip_y=0.2, random_state=0)
X, y, X_NEW, Y_NEW = X_ALL[:600], Y_ALL[:600], X_ALL[600:], Y_ALL[600:]
SEEN = "was trained on these rows"

MODELS = {
    "tree": lambda: DecisionTreeClassifier(random_state=0),
    "forest": lambda: RandomForestClassifier(12, random_state=0),
    "extra trees": lambda: ExtraTreesClassifier(3, random_state=0),
    "bagging": lambda: BaggingClassifier(max_features=0.8, random_state=0),
    "boosting": lambda: GradientBoostingClassifier(n_estimators=3, max_depth=5),
    "xgboost": lambda: XGBClassifier(n_jobs=1, n_estimators=2),
    "lightgbm": lambda: LGBMClassifier(n_estimators=2, verbose=-1, n_jobs=1),
    "neighbours": KNeighborsClassifier,
    "svc": SVC,
    "pipeline": lambda: make_pipeline(StandardScaler(), SVC()),
    "search": lambda: GridSearchCV(SVC(), {"C": [1]}, cv=2),
    "calibrated": lambda: CalibratedClassifierCV(SVC(), cv=2),
    "voting": lambda: VotingClassifier([("nb", GaussianNB()), ("svc", SVC())]),
    "ours": lambda: FusionRuleClassifier([GaussianNB()]),
}


def forest():
    return FrozenEstimator(MODELS["forest"]().fit(X, y))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    "form",
    [np.asarray, lambda X: pd.DataFrame(X).add_prefix("x")],
    ids=["array", "frame"],
)
def test_a_model_is_refused_on_its_rows_in_any_order(name, form):
    clf = ConsensusClassifier([("old", MODELS[name]().fit(form(X), y))], prefit=True)
    for rows in (slice(None), slice(None, None, -1)):
        with pytest.raises(ValueError, match=f"member 'old' {SEEN}.*with_members"):
            clf.fit(form(X[rows]), y[rows])
    assert clf.fit(form(X_NEW), Y_NEW).weights_ == [1]


@pytest.mark.parametrize("name", ["tree", "lightgbm", "neighbours", "svc", "ours"])
def test_a_part_of_the_rows_or_more_rows_are_refused(name):
    model = MODELS[name]().fit(X, y)
    assert find_proof(model, X[:560])
    assert find_proof(model, X_ALL[:615])


@pytest.mark.parametrize("name", ["tree", "forest", "neighbours", "svc"])
def test_sparse_rows(name):
    model = MODELS[name]().fit(csr_matrix(X), y)
    assert find_proof(model, csr_matrix(X))
    assert not find_proof(model, csr_matrix(X_NEW))


def test_a_forest_of_small_trees_is_proof_too():
    X, y = load_wine(return_X_y=True)
    assert find_proof(MODELS["forest"]().fit(X[::2], y[::2]), X[::2])


def honest_tables(seed):
    """Yield tables on which new rows look most like old ones."""
    rng = np.random.default_rng(seed)
    for n_features, n_values in [(1, 5), (3, 2), (3, 6), (5, 4), (10, 2)]:
        X = rng.integers(n_values, size=(400, n_features)).astype(float)
        yield X, (X.sum(axis=1) + rng.integers(2, size=400)) % 3
    yield make_blobs(400, 4, centers=20, cluster_std=0.01, random_state=seed)


@pytest.mark.parametrize("name", MODELS)
def test_new_rows_that_repeat_old_ones_by_chance_are_accepted(name):
    for seed in range(2):
        for X, y in honest_tables(seed):
            X, X_new, y, _ = train_test_split(
                X, y.astype(int), test_size=0.5, stratify=y, random_state=seed
            )
            assert find_proof(MODELS[name]().fit(X, y), X_new) is None


def test_a_far_better_member_on_new_rows_is_accepted():
    X, y = load_digits(return_X_y=True)
    strong = FrozenEstimator(SVC().fit(X[1::2], y[1::2]))
    weak = [GaussianNB(), DecisionTreeClassifier(max_depth=2, random_state=0)]
    clf = FusionRuleClassifier([strong, *weak], weights="likelihood")
    assert clf.fit(X[::8], y[::8]).weights_[0] > 0.5


@pytest.mark.parametrize(
    "learn",
    [
        lambda m: ConsensusClassifier([m, GaussianNB()]).fit(X, y),
        lambda m: FusionRuleClassifier([m], keep_outputs=True).fit(X, y),
        lambda m: FusionRuleClassifier([m, m, m], weights="spectral").fit(X),
        lambda m: cross_val_outputs([m], X, y),
        lambda m: compare_rules([m, GaussianNB()], X, y),
        lambda m: RejectOptionClassifier(m, max_risk=0.05).fit(X, y),
        lambda m: RejectOptionClassifier(FusionRuleClassifier([m]), coverage=0.5).fit(
            X, y
        ),
        lambda m: CascadeClassifier(FusionRuleClassifier([m, m]), max_change=0.1).fit(X),
    ],
)
def test_wherever_something_is_learned(learn):
    with pytest.raises(ValueError, match=SEEN):
        learn(forest())


def test_the_rows_that_trained_a_frozen_combiner_are_refused():
    members = [FrozenEstimator(GaussianNB().fit(X_NEW[:50], Y_NEW[:50]))]
    first = ConsensusClassifier(members).fit(X[:300], y[:300])
    second = first.with_combiner(X=X[300:], y=y[300:])
    for model, seen, new in [
        (first, slice(300), slice(300, None)),
        (second, slice(300, None), slice(300)),
    ]:
        clf = RejectOptionClassifier(FrozenEstimator(model), coverage=0.5)
        with pytest.raises(ValueError, match=SEEN):
            clf.fit(X[seen], y[seen])
        assert clf.fit(X[new], y[new]).threshold_ > 0.5


@pytest.mark.parametrize("name", ["tree", "forest", "extra trees"])
@pytest.mark.parametrize("step", [2, 3, 5])
def test_rows_between_those_of_a_recording_are_new(name, step):
    time = np.arange(3000)
    X, y = np.column_stack([time, np.sin(time / 300)]), np.sin(time / 20) > 0
    new = time % step == 0
    assert find_proof(MODELS[name]().fit(X[~new], y[~new]), X[new]) is None


def test_a_rule_learns_nothing_and_takes_any_rows():
    assert FusionRuleClassifier([forest()]).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize(
    "wrap",
    [
        CalibratedClassifierCV,
        lambda m: make_pipeline(SimpleImputer(), m),
        lambda m: FusionRuleClassifier([m.estimator], prefit=True),
    ],
)
def test_a_wrapper_does_not_hide_it(wrap):
    with pytest.raises(ValueError, match="member 'old'"):
        cross_val_outputs([("old", wrap(forest())), *trio()], X, y)


def test_seen_rows_may_be_there_if_nothing_is_learned_from_them():
    old = FrozenEstimator(KNeighborsClassifier().fit(X, y))
    cv = PredefinedSplit(np.repeat([-1, 0], 600))
    assert ConsensusClassifier([old, GaussianNB()], cv=cv).fit(X_ALL, Y_ALL).n_folds_ == 1
    assert ConsensusClassifier([old]).fit(X_ALL, [None] * 600 + list(Y_NEW)).weights_ == [
        1
    ]


def test_rows_hash_alike_in_every_container():
    table = np.where(X > 0, X, 0)
    expected = hash_rows(table, 600)
    assert len(np.unique(expected)) == 600
    for same in (
        np.asfortranarray(table),
        table.astype(np.float32),
        np.where(table == 0, -0.0, table),
        table.tolist(),
        pd.DataFrame(table),
        csr_matrix(table),
    ):
        np.testing.assert_array_equal(hash_rows(same, 600), expected)


def test_hashes_are_those_that_pickles_hold():
    frame = pd.DataFrame({"a": [1.5, np.nan], "b": ["x", "y"]})
    assert hash_rows(frame, 2).tolist() == [1011248544, 3660858478]


@pytest.mark.parametrize(
    "make_frame",
    [
        lambda: pl.DataFrame({"a": [1, 1], "b": np.eye(2)}),
        lambda: pl.DataFrame({"a": [1, 1], "b": [{"c": "x"}, {"c": "y"}]}),
        lambda: pl.DataFrame({"a": [1, 1], "b": [["x"], ["y", "z"]]}),
        lambda: pa.table({"a": [1, 1], "b": ["x", None]}),
        lambda: pd.DataFrame({"a": [10**400, 10**401], "b": ["x", ["y"]]}, dtype=object),
        lambda: pd.DataFrame({"a": pd.date_range("2020", periods=2, tz="UTC", freq="s")}),
        lambda: pd.DataFrame({"a": pd.Categorical(["x", None])}),
        lambda: pd.DataFrame({"a": pd.array([1, None], "Int64")}),
    ],
)
def test_any_column_tells_rows_apart(make_frame):
    first, second = hash_rows(make_frame(), 2)
    assert first != second
