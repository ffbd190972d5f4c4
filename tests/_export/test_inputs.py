"""Arrays, frames and text, and the steps between them and the members."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from sklearn_consensus import (
    FusionRuleClassifier,
    RankConsensusClassifier,
    YayamboClassifier,
    to_onnx,
)

from ..members import trio
from .helpers import assert_exported, make_data, run

pytest.importorskip("skl2onnx", exc_type=ImportError)


def make_frame():
    X, y = make_data()
    frame = pd.DataFrame(X[:, :3], columns=["a b", "b/c", "1"])
    frame["count"] = (X[:, 3] * 2).astype(int)
    frame["flag"] = X[:, 4] > 0
    frame["town"] = np.array(["Oslo", "Köln", "Rome"])[(X[:, 5] * 3).astype(int) % 3]
    return frame, y


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.uint8])
def test_the_input_has_the_type_of_x(dtype):
    """On whole numbers many values fall on a threshold, so the scaler must be exact."""
    X, y = make_data(n_samples=600)
    X = (X * 5 + 60).round().astype(dtype)
    members = [DecisionTreeClassifier(random_state=0), LogisticRegression()]
    clf = make_pipeline(StandardScaler(), FusionRuleClassifier(members))
    assert_exported(clf.fit(X[:60], y[:60]), X)


@pytest.mark.parametrize("rule", [FusionRuleClassifier, YayamboClassifier])
def test_any_number_of_rows(rule):
    X, y = make_data()
    model = to_onnx(rule(trio()).fit(X, y), X.tolist())
    labels, probas = run(model, X)
    for row in range(3):
        one = run(model, X[[row]])
        assert one[0] == labels[row]
        np.testing.assert_allclose(one[1][0], probas[row], atol=1e-12)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_members_with_other_columns(convert):
    frame, y = make_frame()
    members = [
        GaussianNB().fit(frame[["1", "a b"]], y),
        XGBClassifier(n_estimators=3).fit(frame[["count", "b/c"]], y),
        LGBMClassifier(n_estimators=3, verbose=-1).fit(frame[["a b", "count"]], y),
    ]
    clf = FusionRuleClassifier(members, prefit=True).fit()
    model = assert_exported(clf, convert(frame))
    assert [value.name for value in model.graph.input] == list(frame.columns)
    assert members[1].get_booster().feature_names == ["count", "b/c"]


def test_a_column_transformer_of_mixed_types():
    frame, y = make_frame()
    frame.loc[::7, "1"] = np.nan
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = ColumnTransformer(
        [
            ("numbers", numbers, make_column_selector(dtype_include=float)),
            ("hot", OneHotEncoder(), ["town", "count"]),
            ("codes", OrdinalEncoder(), [5]),
            ("range", StandardScaler(), slice("a b", "b/c")),
            ("nothing", PCA(), []),
        ],
        remainder="passthrough",
        transformer_weights={"codes": 2},
    )
    member = make_pipeline(columns, LogisticRegression()).fit(frame, y)
    clf = FusionRuleClassifier([member], prefit=True).fit()
    assert_exported(clf, frame[frame.columns[::-1]])


def test_missing_text_is_nan():
    frame, y = make_frame()
    frame = frame[["town"]].astype(object)
    frame.loc[::5, "town"] = np.nan
    steps = SimpleImputer(strategy="most_frequent"), OneHotEncoder()
    clf = make_pipeline(*steps, FusionRuleClassifier([MultinomialNB()])).fit(frame, y)
    _, probas = run(to_onnx(clf, frame), frame.fillna("nan"))
    np.testing.assert_allclose(probas, clf.predict_proba(frame), atol=1e-5)


def fit_on_towns(steps, frame):
    y = np.arange(len(frame)) % 3
    return make_pipeline(*clone(steps), FusionRuleClassifier([MultinomialNB()])).fit(
        frame, y
    )


ENCODERS = [
    [OneHotEncoder(handle_unknown="ignore")],
    [SimpleImputer(strategy="constant"), OneHotEncoder(handle_unknown="ignore")],
]


@pytest.mark.parametrize("n_rows", [2, 3])  # The third row has the gap.
@pytest.mark.parametrize("spelling", ["nan", "None"])
@pytest.mark.parametrize(
    ("steps", "dtype"),
    [
        (ENCODERS[0], "str"),
        (ENCODERS[1], "str"),
        (ENCODERS[0], object),
        (
            [SimpleImputer(missing_values=pd.NA, strategy="constant"), *ENCODERS[0]],
            "string",
        ),
    ],
)
def test_either_spelling_is_missing_text(steps, dtype, spelling, n_rows):
    towns = {"from": ["Rome", "Oslo", None] * 9, "to": ["Oslo", "Rome", "Rome"] * 9}
    frame = pd.DataFrame(towns, dtype=dtype)
    clf = fit_on_towns(steps, frame)
    _, probas = run(to_onnx(clf, frame[:n_rows]), frame.fillna(spelling))
    np.testing.assert_allclose(probas, clf.predict_proba(frame), atol=1e-5)


@pytest.mark.parametrize("steps", ENCODERS)
def test_a_category_called_none_is_not_missing(steps):
    frame = pd.DataFrame({"garage": ["Attached", "None", np.nan] * 9})
    clf = fit_on_towns(steps, frame)
    labels, _ = run(to_onnx(clf, frame[:1]), frame.fillna("nan"))
    assert labels.tolist() == [0, 1, 2] * 9


def test_frames_between_the_steps():
    frame, y = make_frame()
    frame = frame.drop(columns="town")
    picking = make_pipeline(
        ColumnTransformer([("pca", PCA(1), ["1", "count"])]), GaussianNB()
    )
    scaler = StandardScaler().set_output(transform="pandas")
    clf = make_pipeline(scaler, FusionRuleClassifier([picking, GaussianNB()]))
    assert_exported(clf.fit(frame, y), frame)


def test_xgboost_takes_sparse_zeros_for_missing():
    X, y = make_data()
    X = csr_matrix(np.where(abs(X) < 1, 0, X))
    clf = FusionRuleClassifier([XGBClassifier(n_estimators=3), LogisticRegression()])
    assert_exported(clf.fit(X, y), X)


@pytest.mark.parametrize(
    "vectoriser",
    [
        CountVectorizer(binary=True),
        TfidfVectorizer(),
        TfidfVectorizer(lowercase=False, ngram_range=(1, 2)),
        TfidfVectorizer(sublinear_tf=True, norm="l1", stop_words="english"),
        TfidfVectorizer(use_idf=False, norm=None, token_pattern="[a-z]+"),
    ],
    ids=str,
)
def test_texts(vectoriser):
    words = np.array(["Red", "a", "CAFÉ", "the,", "don't", "кот"])
    X, y = make_data()
    texts = [" ".join(words[(row * 3).astype(int) % 6]) for row in X] + ["", "new"]
    members = FusionRuleClassifier([MultinomialNB(), LogisticRegression()])
    clf = make_pipeline(vectoriser, members).fit(texts[:-2], y)
    labels, probas = run(to_onnx(clf, texts[:5]), np.array(texts, object)[:, None])
    assert labels.tolist() == clf.predict(texts).tolist()
    np.testing.assert_allclose(probas, clf.predict_proba(texts), atol=1e-5)


@pytest.mark.parametrize(
    "imputer",
    [
        SimpleImputer(add_indicator=True),
        SimpleImputer(missing_values=-9, add_indicator=True),
        KNNImputer(add_indicator=True),
    ],
    ids=str,
)
def test_imputers(imputer):
    X, y = make_data(n_samples=60)
    X[::3, 1] = X[1::6, 4] = imputer.missing_values
    clf = make_pipeline(imputer, FusionRuleClassifier([LogisticRegression()]))
    assert_exported(clf.fit(X, y), X)


def test_a_union_of_columns_inside_a_calibrated_member():
    frame, y = make_frame()
    towns = ColumnTransformer([("hot", OneHotEncoder(), ["town"])])
    numbers = ColumnTransformer([("pca", PCA(1), ["1", "count"])])
    branches = [("towns", towns), ("none", "drop"), ("numbers", numbers)]
    union = FeatureUnion(branches, transformer_weights={"towns": 2})
    member = CalibratedClassifierCV(make_pipeline(union, LogisticRegression()), cv=2)
    assert_exported(FusionRuleClassifier([member]).fit(frame, y), frame)


def test_samplers_act_only_in_fit():
    imblearn = pytest.importorskip("imblearn")
    X, y = make_data()
    sampler = imblearn.under_sampling.RandomUnderSampler(random_state=0)
    clf = imblearn.pipeline.make_pipeline(sampler, PCA(3), FusionRuleClassifier(trio()))
    assert_exported(clf.fit(X, y), X)


def test_an_ensemble_as_a_transformer():
    X, y = make_data()
    clf = make_pipeline(RankConsensusClassifier(trio()), LogisticRegression())
    assert_exported(clf.fit(X, y), X)
