"""The cascade as an estimator: its input, its costs, and small calls."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils import estimator_checks

from sklearn_consensus import (
    CascadeClassifier,
    ConsensusClassifier,
    FixedRuleCombiner,
    FunctionClassifier,
    FusionRuleClassifier,
    RankConsensusClassifier,
    YayamboCombiner,
)
from sklearn_consensus._cascade import costs
from sklearn_consensus._members import rows as rows_module
from sklearn_consensus._members.calling import fitted as fitted_members
from sklearn_consensus._members.calling import request
from sklearn_consensus._members.rows import take_rows

from .._ensemble.test_contract import MEMBERS
from .._members.test_inputs import CONTAINERS
from ..combiners import make_outputs
from ..members import SoftCentroids, fitted_trio, row_numbers, trio
from ..test_persistence import through_joblib, through_skops
from .cascades import Logged, calls_made, ensemble_of

X, y = make_classification(
    400, 4, n_informative=4, n_redundant=0, n_classes=3, class_sep=2.5, random_state=0
)
LOOSE = {"max_change": 0.1, "max_class_change": 0.5}
both_modes = pytest.mark.parametrize("mode", [{}, LOOSE], ids=["exact", "loose"])


@pytest.mark.parametrize(
    "cascade",
    [
        CascadeClassifier(FusionRuleClassifier(MEMBERS)),
        CascadeClassifier(RankConsensusClassifier(MEMBERS), member_costs=[2, 1, 3]),
        pytest.param(
            CascadeClassifier(ConsensusClassifier(MEMBERS)), marks=pytest.mark.slow
        ),
        pytest.param(
            CascadeClassifier(
                FusionRuleClassifier(MEMBERS), member_costs=[2, 1, 3], cv=2, **LOOSE
            ),
            marks=pytest.mark.slow,
        ),
    ],
)
@pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning",
    "ignore:The least populated class:UserWarning",
    "ignore:No useful threshold can be shown:UserWarning",
    "ignore:The ensemble gives the classes:UserWarning",
    "ignore:The number of unique classes is greater:UserWarning",
    "ignore:Skipping check check_array_api_input",
)
def test_check_estimator(cascade):
    results = estimator_checks.check_estimator(cascade)
    assert len(results) > 40
    unpassed = {r["check_name"] for r in results if r["status"] != "passed"}
    assert unpassed <= {"check_array_api_input"}
    estimator_checks.check_dataframe_column_names_consistency("cascade", cascade)


def test_there_are_no_probabilities():
    cascade = CascadeClassifier(FusionRuleClassifier(trio())).fit(X, y)
    assert not hasattr(cascade, "predict_proba")
    assert not hasattr(cascade, "decision_function")


class Batch:
    def __init__(self, rows):
        self.rows = rows

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, key):
        return Batch(self.rows[key])


def to_array(X):
    if sparse.issparse(X):
        return X.toarray()
    if isinstance(X, tuple) or (isinstance(X, list) and np.ndim(X[0]) == 2):
        return np.hstack(X)
    if hasattr(X, "keys") and "left" in X:
        return np.hstack([X["left"], X["right"]])
    if isinstance(X, list) and isinstance(X[0], dict):
        return pd.DataFrame(X).to_numpy()
    return np.asarray(X).reshape(len(X), -1)


class ReadsAnything(SoftCentroids):
    rows = 0

    def fit(self, X, y):
        return super().fit(to_array(X), y)

    def _closeness(self, X):
        self.rows += len(to_array(X))
        return super()._closeness(to_array(X))


KINDS = {
    "array": lambda X: X,
    "images": lambda X: X.reshape(-1, 2, 2),
    "rows": lambda X: X.tolist(),
    "arrays": list,
    "records": lambda X: [dict(enumerate(row)) for row in X],
    "pandas": lambda X: pd.DataFrame(X, np.arange(len(X))[::-1] // 2, list("abcd")),
    "polars": lambda X: pl.DataFrame(X, list("abcd"), orient="row"),
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "coo": sparse.coo_array,
    **{k: lambda X, f=f: f(X[:, :3], X[:, 3:]) for k, f in CONTAINERS.items()},
}


@both_modes
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_x_is_cut_to_the_open_rows(kind, mode, monkeypatch):
    monkeypatch.setattr(fitted_members, "_MAX_BLOCK_ROWS", 150)
    make = KINDS[kind]
    members = [ReadsAnything(scale) for scale in (1, 3, np.arange(4))]
    cascade = CascadeClassifier(
        FusionRuleClassifier(members), member_costs=[1, 2, 3], cv=2, **mode
    )
    labels, calls = cascade.fit(X, y).predict(X), cascade.predict_calls(X)
    assert 0.3 < calls.mean() < 0.95
    whole = cascade.estimator_.predict(X)

    fitted = cascade.fit(make(X), y).estimator_.estimators_
    prefit = clone(cascade).set_params(
        estimator=FusionRuleClassifier(fitted, prefit=True)
    )
    for member in fitted:
        member.rows = 0
    assert_array_equal(cascade.predict(make(X)), labels)
    assert [member.rows for member in fitted] == calls.sum(axis=0).tolist()
    assert_array_equal(cascade.predict_calls(make(X)), calls)
    # As many rows as there are inputs or features are easily mistaken for those.
    for n_rows in (1, 2, 4):
        rows = np.argsort(-calls.sum(axis=1))[[0, -1, 1, -2][:n_rows]]
        assert_array_equal(cascade.predict(make(X[rows])), labels[rows])
    expected = prefit.fit(X).predict(X)
    assert_array_equal(prefit.fit(make(X)).predict(make(X)), expected)
    timed = prefit.set_params(member_costs="measure", max_change=0).fit(make(X))
    assert_array_equal(timed.predict(make(X)), whole)


@pytest.mark.parametrize("kind", [list, np.array, pd.Series])
def test_texts(kind):
    texts = kind(
        [" ".join(f"w{i}x{v:.0f}".replace("-", "m") for i, v in enumerate(r)) for r in X]
    )
    members = [
        make_pipeline(CountVectorizer(), MultinomialNB(alpha=a)) for a in (1, 5, 50)
    ]
    cascade = CascadeClassifier(FusionRuleClassifier(members), member_costs=[1, 2, 3])
    cascade.fit(texts, y)
    assert_array_equal(cascade.predict(texts), cascade.estimator_.predict(texts))
    assert 0 < cascade.predict_calls(texts)[:, 2].mean() < 1


def test_a_precomputed_kernel():
    members = [SVC(C=C, kernel="precomputed") for C in (1e-3, 0.01, 0.1)]
    ensemble = FusionRuleClassifier(members, rule="vote")
    cascade = CascadeClassifier(ensemble, member_costs=[1, 2, 3], **LOOSE).fit(X @ X.T, y)
    new = X[:100] @ X.T
    assert np.mean(cascade.predict(new) != cascade.estimator_.predict(new)) <= 0.1
    assert not cascade.predict_calls(new).all()


@pytest.mark.parametrize(
    "held", [np.arange(120), list(range(120))], ids=["any", "slices"]
)
def test_a_container_of_the_users_own_keeps_its_type(held, monkeypatch):
    monkeypatch.setattr(fitted_members, "_MAX_BLOCK_ROWS", 50)
    outputs, sizes = make_outputs()[0], np.zeros(3)

    def look_up(m, batch):
        sizes[m] += len(batch)
        return outputs[batch.rows, m]

    members = [
        FunctionClassifier(partial(look_up, m), classes=range(3)) for m in range(3)
    ]
    cascade = CascadeClassifier(FusionRuleClassifier(members), member_costs=[1, 2, 3])
    labels = cascade.fit().predict(Batch(held))
    assert_array_equal(labels, outputs[:, :3].sum(axis=1).argmax(axis=1))
    assert (sizes[2] == 120) == isinstance(held, list)


def test_an_x_that_cannot_be_cut_goes_to_members_whole():
    outputs, _ = make_outputs()
    members = [
        FunctionClassifier(lambda path, m=m: outputs[:, m], classes=range(3))
        for m in range(4)
    ]
    ensemble = FusionRuleClassifier(members).fit()
    for mode in ({}, LOOSE):
        cascade = CascadeClassifier(ensemble, member_costs=[1, 2, 3, 4], **mode)
        labels = cascade.fit("a path").predict("a path")
        assert np.mean(labels != ensemble.predict("a path")) <= cascade.max_change
        assert cascade.predict_calls("a path").shape == (120, 4)


@both_modes
def test_no_rows(mode):
    cascade = CascadeClassifier(FusionRuleClassifier(trio()), **mode).fit(X, y)
    assert cascade.predict(X[:0]).shape == (0,)
    assert cascade.predict_calls(X[:0]).shape == (0, 3)


def test_fitted_members_need_no_data(ensemble):
    names = np.array(["a", "b", "c"])[y]
    whole = ensemble(fitted_trio(X, names), prefit=True)
    cascade = CascadeClassifier(whole).fit()
    assert cascade.order_.tolist() == [0, 1, 2]
    many = np.tile(X, (3, 1))
    assert_array_equal(cascade.predict(many), whole.fit().predict(many))


def test_a_fitted_ensemble_is_used_as_it_is_unless_there_is_a_y():
    fitted = ConsensusClassifier(trio()).fit(X, y)
    expected = fitted.predict(X)
    cascade = CascadeClassifier(fitted)
    assert_array_equal(cascade.fit(X, y + 10).predict(X), expected + 10)
    frozen = CascadeClassifier(FrozenEstimator(fitted)).fit(X, (y + 1) % 3)
    assert_array_equal(frozen.predict(X), expected)
    cascade.fit()
    fitted.fit(X, (y + 1) % 3)
    assert_array_equal(cascade.predict(X), expected)


def test_in_a_pipeline_and_a_search():
    cascade = CascadeClassifier(
        FusionRuleClassifier(trio()), cv=2, max_class_change=1, member_costs=[1, 2, 3]
    )
    grid = {"max_change": [0, 0.1], "estimator__rule": ["sum", "product"]}
    search = make_pipeline(StandardScaler(), GridSearchCV(cascade, grid, cv=2))
    assert search.fit(X, y).score(X, y) > 0.85


def through_pickle(estimator, folder):
    return pickle.loads(pickle.dumps(estimator))


@both_modes
@pytest.mark.parametrize("round_trip", [through_pickle, through_joblib, through_skops])
def test_persistence(round_trip, mode, tmp_path):
    members = [SoftCentroids(scale) for scale in (1, 3, np.arange(4))]
    cascade = CascadeClassifier(RankConsensusClassifier(members), **mode).fit(X, y)
    loaded = round_trip(cascade, tmp_path)
    assert_array_equal(loaded.predict(X), cascade.predict(X))
    assert_array_equal(loaded.predict_calls(X), cascade.predict_calls(X))


@pytest.mark.parametrize(
    "given",
    [
        [5, 0.0, 2],
        [5, 99, 0, 2],
        {"tree": 2, "nb": 0, "lda": 5},
        pd.Series({"tree": 2, "gone": 1, "nb": 0, "lda": 5}),
    ],
)
def test_costs_in_order_or_by_name(given):
    members = trio()
    members.insert(1, ("gone", "drop"))
    cascade = CascadeClassifier(FusionRuleClassifier(members), member_costs=given)
    assert cascade.fit(X, y).member_costs_.tolist() == [5, 0, 2]
    assert cascade.order_.tolist() == [1, 2, 0]


def test_members_are_called_cheapest_first_for_their_weight():
    combiner = FixedRuleCombiner(weights=[1, 10, 0, 1])
    ensemble, _ = ensemble_of(make_outputs()[0], combiner)
    cascade = CascadeClassifier(ensemble, member_costs=[2, 5, 0, 1]).fit()
    assert cascade.order_.tolist() == [1, 3, 0]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"estimator": GaussianNB()}, TypeError, "one of this package's ensembles"),
        ({"estimator": FusionRuleClassifier([])}, ValueError, "non-empty list"),
        ({"max_change": 1}, ValueError, "max_change must be .* at least 0 and below 1"),
        ({"max_change": "1%"}, TypeError, "max_change"),
        ({"max_class_change": -0.1}, ValueError, "max_class_change"),
        ({"confidence_level": 95}, ValueError, "confidence_level"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
        ({"member_costs": "time"}, ValueError, "measure"),
        ({"member_costs": [1, 2]}, ValueError, "for each of"),
        ({"member_costs": [1, -2, 3]}, ValueError, "at least 0"),
        ({"member_costs": [1, np.nan, 3]}, ValueError, "finite"),
        ({"member_costs": {"lda": 1, "nb": 1, "tre": 1}}, ValueError, "'tre'.*'tree'"),
    ],
)
def test_bad_options_leave_it_unfitted(options, error, message):
    cascade = CascadeClassifier(FusionRuleClassifier(trio())).fit(X, y)
    with pytest.raises(error, match=message):
        cascade.set_params(**options).fit(X, y)
    with pytest.raises(NotFittedError):
        cascade.predict_calls(X)


class Clocked(Logged):
    """Moves a pretended clock, so that what is measured is known."""

    now = 0.0

    def __init__(self, table, a_row, a_call):
        super().__init__(table)
        self.a_row, self.a_call = a_row, a_call

    def look_up(self, X):
        Clocked.now += self.a_call + self.a_row * len(X)
        return super().look_up(X)


class TestMeasuredCosts:
    @pytest.fixture(autouse=True)
    def clock(self, monkeypatch):
        for module in (costs, request):
            monkeypatch.setattr(module, "perf_counter", lambda: Clocked.now)

    def fit(self, a_row, a_call=0.0, combiner=None, strength=6, **options):
        outputs, _ = make_outputs(1000, strengths=[strength] * len(a_row))
        members = [Clocked(outputs[:, m], own, a_call) for m, own in enumerate(a_row)]
        ensemble = ConsensusClassifier(
            members, combiner or FixedRuleCombiner(), prefit=True
        )
        return CascadeClassifier(ensemble, **options).fit(row_numbers(1000))

    def test_they_are_seconds_a_sample(self):
        cascade = self.fit([3e-3, 1e-6, 2e-5])
        assert cascade.member_costs_ == pytest.approx([3e-3, 1e-6, 2e-5])
        assert cascade.order_.tolist() == [1, 2, 0]

    @both_modes
    def test_a_small_call_to_quick_members_has_no_stages(self, mode):
        cascade = self.fit([3e-6, 1e-6, 2e-6], **mode)
        labels, made = calls_made(cascade, row_numbers(1000))
        assert made.mean() < 0.7
        for n_rows in (1, 10):
            few, made = calls_made(cascade, row_numbers(n_rows))
            assert_array_equal(few, labels[:n_rows])
            assert made.all()

    @both_modes
    def test_a_single_row_skips_members_that_are_slow_to_call(self, mode):
        cascade = self.fit([3e-6, 1e-6, 2e-6], a_call=0.01, **mode)
        assert not calls_made(cascade, row_numbers(1))[1].all()

    @both_modes
    def test_a_single_row_skips_members_that_have_a_price(self, mode):
        cascade = self.fit([3e-6, 1e-6, 2e-6], member_costs=[3, 1, 2], **mode)
        assert not calls_made(cascade, row_numbers(1))[1].all()

    def test_where_nothing_can_be_skipped_the_ensemble_is_called_whole(self):
        cascade = self.fit([3e-6, 1e-6, 2e-6], combiner=YayamboCombiner())
        cascade.estimator_.predict = lambda X: "the ensemble's"
        assert cascade.predict(row_numbers(1000)) == "the ensemble's"

    @pytest.mark.parametrize("copies", [1, 10])
    def test_stages_that_take_longer_than_they_save_are_not_used(
        self, monkeypatch, copies
    ):
        def slowly(*args):
            Clocked.now += 0.01
            return take_rows(*args)

        monkeypatch.setattr(rows_module, "take_rows", slowly)
        cascade = self.fit([3e-6, 1e-6, 2e-6] * copies, strength=2)
        assert not cascade.predict_calls(row_numbers(1000)).all()
        assert calls_made(cascade, row_numbers(1000))[1].all()
