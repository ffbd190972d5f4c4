"""A step or member that fails on rows which X lacks is refused, and no other is."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.ensemble import (
    BaggingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_extraction.text import (
    CountVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    PowerTransformer,
    StandardScaler,
)
from sklearn.svm import SVC
from xgboost import XGBClassifier

from sklearn_consensus import FusionRuleClassifier, to_onnx

from .helpers import assert_exported, make_data, run

skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)

X, y = make_data()
TOWNS = np.array(["Oslo", "Köln", "Rome"])[(X[:, 5] * 3).astype(int) % 3]


def behind(*steps):
    return make_pipeline(*steps, FusionRuleClassifier([LogisticRegression()]))


def make_texts(words):
    return [" ".join(np.array(words)[(row * 3).astype(int) % len(words)]) for row in X]


def assert_refused(clf, X, message):
    """No share of the rows of X that may differ lets it pass."""
    with pytest.raises(ValueError, match=f"Cannot export {message}"):
        to_onnx(clf, X, max_mismatch=1)


def assert_texts_exported(clf, texts, others):
    _, probas = run(to_onnx(clf, texts), np.array(others, object)[:, None])
    np.testing.assert_allclose(probas, clf.predict_proba(others), atol=1e-5)


@pytest.mark.parametrize("norm", ["l1", "l2"])
@pytest.mark.parametrize("before", ["passthrough", StandardScaler()], ids=str)
def test_a_row_of_zeros(before, norm):
    clf = behind(before, Normalizer(norm)).fit(X, y)
    assert_refused(clf, X, "step 'normalizer' .* a row of zeros.* gives NaN")


def test_a_text_with_no_known_word():
    texts = make_texts(["red", "green", "blue", "black"])
    clf = behind(TfidfVectorizer(), TruncatedSVD(2), Normalizer()).fit(texts, y)
    assert_refused(clf, texts, "step 'normalizer' .* gives NaN")


@pytest.mark.parametrize(
    ("threshold", "rows"), [(0.0, "a row of zeros"), (0.3, "values equal to 0.3")]
)
def test_a_value_at_a_threshold(threshold, rows):
    clf = behind(Binarizer(threshold=threshold))
    assert_refused(clf.fit(X, y), X, f"step 'binarizer' .* {rows}")
    # For float32 the converter writes other nodes, which are right.
    single = np.vstack([X, np.full((1, 6), threshold)]).astype(np.float32)
    assert_exported(clf.fit(single[:-1], y), single)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    "values", [TOWNS, (X[:, 0] > 0).astype(np.int64)], ids=["a", "1"]
)
@pytest.mark.parametrize("handle_unknown", ["infrequent_if_exist", "warn"])
def test_an_unseen_category_beside_an_encoder_that_raises(
    handle_unknown, values, convert
):
    frame = convert({"known": values, "open": values})
    columns = ColumnTransformer(
        [
            ("strict", OneHotEncoder(), ["known"]),
            ("lenient", OneHotEncoder(handle_unknown=handle_unknown), ["open"]),
        ]
    )
    assert_refused(behind(columns).fit(frame, y), frame, "step 'lenient' .* raises")


@pytest.mark.parametrize("handle_unknown", ["ignore", "error"])
def test_the_usual_encoders_export(handle_unknown):
    frame = pd.DataFrame({"town": pd.Categorical(TOWNS), "code": X[:, 0].round()})
    clf = behind(OneHotEncoder(handle_unknown=handle_unknown))
    assert_exported(clf.fit(frame, y), frame)


@pytest.mark.slow
@pytest.mark.parametrize("n_others", [0, 30_000])
def test_a_final_sigma_in_a_vocabulary_of_any_size(n_others):
    texts = make_texts(["red", "green", "blue"])
    rare = " ".join(["οδος", *(f"w{i}" for i in range(n_others))])
    clf = behind(TfidfVectorizer(norm="l1")).fit([*texts, rare], [*y, 0])
    assert_refused(clf, texts, "step 'tfidfvectorizer' .* upper case.* lowercase=False")


def test_a_final_sigma_exports_if_the_case_is_kept():
    texts = make_texts(["οδος", "green", "blue"])
    clf = behind(CountVectorizer(lowercase=False)).fit(texts, y)
    assert_texts_exported(clf, texts, ["ΟΔΟΣ", "οδος blue"])


def test_tfidf_in_two_steps_exports():
    texts = make_texts(["red", "green", "blue"])
    clf = behind(CountVectorizer(), TfidfTransformer(sublinear_tf=True)).fit(texts, y)
    assert_texts_exported(clf, texts, ["new", "red red blue"])


def test_english_text_exports():
    words = [f"word{i}" for i in range(40)] + ["It's", "naïve", "U.S.", "3.5%", "a_b"]
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(words, random.integers(9, 30))) for _ in y]
    members = [
        MultinomialNB(),
        SGDClassifier(loss="log_loss", random_state=0),  # Large values cannot reach it.
        RandomForestClassifier(5, random_state=0),
    ]
    clf = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 2)), FusionRuleClassifier(members)
    )
    assert_texts_exported(clf.fit(texts, y), texts, ["", "new", texts[0].upper()])


@pytest.mark.parametrize("strict_encoder", [False, True])
def test_far_off_rows_in_a_member_of_little_weight(strict_encoder):
    """In float32 Python's sigmoids reach 0 and 1, and the graph's do not."""
    data, labels = load_iris(return_X_y=True)
    frame = pd.DataFrame(data.astype(np.float32), columns=list("abcd"))
    frame["code"] = labels % 2
    scaled = ColumnTransformer([("scaled", StandardScaler(), list("abcd"))])
    hot = ColumnTransformer([("hot", OneHotEncoder(), ["code"])])
    members = [
        ("other", make_pipeline(hot if strict_encoder else scaled, LogisticRegression())),
        ("sgd", make_pipeline(scaled, SGDClassifier(loss="log_loss", random_state=0))),
    ]
    clf = FusionRuleClassifier(members, weights=[1, 1e-4]).fit(frame, labels)
    assert_refused(clf, frame, "member 'sgd' .* 30 times the usual size.* SGDClassifier")


def test_far_off_rows_that_change_only_the_label():
    single = X.astype(np.float32)
    clf = FusionRuleClassifier([SGDClassifier(loss="log_loss", random_state=0)])
    assert_refused(clf.fit(single, y), single, "member 'sgdclassifier' .* 30 times")
    assert_exported(clf.fit(X, y), np.vstack([X, 30 * X]))


class Clipper(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.top_ = X.max()
        return self

    def transform(self, X):
        return np.minimum(X, self.top_)


class Filler(Clipper):
    def transform(self, X):
        return np.nan_to_num(X)


@pytest.mark.parametrize(("kind", "rows"), [(Clipper, "30 times"), (Filler, "missing")])
def test_a_users_own_converter_is_probed(kind, rows):
    def shape(operator):
        operator.outputs[0].type = operator.inputs[0].type

    def do_nothing(scope, operator, container):
        names = operator.input_full_names, operator.output_full_names
        container.add_node("Identity", *names)

    skl2onnx.update_registered_converter(kind, kind.__name__, shape, do_nothing)
    assert_refused(behind(kind()).fit(X, y), X, f"step '{kind.__name__.lower()}'.*{rows}")


ORDINARY = {
    "bayes": GaussianNB(),
    "bernoulli": make_pipeline(StandardScaler(), BernoulliNB()),
    "counts": MultinomialNB(),
    "neighbours": make_pipeline(MinMaxScaler(), KNeighborsClassifier()),
    "svc": make_pipeline(StandardScaler(), SVC()),
    "mlp": make_pipeline(StandardScaler(), MLPClassifier(8, tol=1, random_state=0)),
    "pca": make_pipeline(PCA(3, whiten=True), LogisticRegression()),
    "power": make_pipeline(PowerTransformer(), LogisticRegression()),
    "forest": RandomForestClassifier(6, max_depth=3, random_state=0),
    "bagging": BaggingClassifier(n_estimators=4, random_state=0),
    "histograms": HistGradientBoostingClassifier(max_iter=3),
    "xgboost": XGBClassifier(n_estimators=3, n_jobs=1),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_members_export(name, dtype):
    data, labels = load_breast_cancer(return_X_y=True)
    data = data.astype(dtype)
    clf = FusionRuleClassifier([clone(ORDINARY[name])]).fit(data[::2], labels[::2])
    found, _ = run(to_onnx(clf, data), data)
    assert found.tolist() == clf.predict(data).tolist()


def test_neighbours_that_tie_only_on_made_up_rows_export():
    """All rows of length 1 are equally far from a row of zeros."""
    unit = Normalizer().transform(X)
    assert_exported(FusionRuleClassifier([KNeighborsClassifier()]).fit(unit, y), unit)


def test_a_wide_table_is_probed_with_few_rows_and_calls(monkeypatch):
    wide = sparse.random(30, 50_000, 0.001, "csr", random_state=0)
    clf = FusionRuleClassifier([MultinomialNB()]).fit(wide, y[:30])
    rows, plain = [], MultinomialNB.predict_proba

    def counted(self, X):
        rows.append(X.shape[0])
        return plain(self, X)

    monkeypatch.setattr(MultinomialNB, "predict_proba", counted)
    to_onnx(clf, wide)
    assert 60 < sum(rows) < 300
