"""Members trained elsewhere, on other labels and other columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, StackingClassifier
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import get_tags
from xgboost import XGBClassifier

from sklearn_consensus import (
    FunctionClassifier,
    FusionRuleClassifier,
    RankConsensusClassifier,
)
from sklearn_consensus._members.calling import fitted as fitted_members

from ..members import Saved, row_numbers, trio

ABC = np.array(["a", "b", "c"])


def xgboost():
    return XGBClassifier(n_estimators=5, n_jobs=1)


def lightgbm():
    return LGBMClassifier(n_estimators=20, n_jobs=1, verbose=-1)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(fitted_members, "_MAX_BLOCK_ROWS", 40)


def test_members_that_saw_different_classes(ensemble, iris):
    X, y = iris
    members = [
        (f"no_{ABC[k]}", GaussianNB().fit(X[y != k], ABC[y[y != k]])) for k in range(3)
    ]
    clf = ensemble(members, prefit=True).fit()
    assert_array_equal(clf.classes_, ABC)
    probas = clf.member_probas(X)
    assert_allclose(probas[1][:, [0, 2]], members[1][1].predict_proba(X))
    assert not probas[1, :, 1].any()
    assert clf.score(X, ABC[y]) > 0.9


def test_a_member_that_shares_no_class_is_refused(ensemble):
    members = [Saved([[0.4, 0.6]], ["NEG", "POS"]), Saved([[0.5, 0.5]], ["bad", "good"])]
    with pytest.raises(
        ValueError, match=r"'NEG', 'POS'.*shares none.*FunctionClassifier"
    ):
        ensemble(members, prefit=True).fit()


def test_an_unseen_class_is_last_for_a_member_with_decision_values():
    member = Saved([[-900.0, -5.0, -1000.0]], [1, 2, 3], "decision_function")
    clf = RankConsensusClassifier([member], prefit=True).fit([[0], [0]], [0, 1])
    assert clf.predict_ranks([[0]]).tolist() == [[4, 2, 1, 3]]


@pytest.mark.parametrize(
    "labels",
    [
        np.array([1, 2, 3], np.int8),
        np.array([3.0, -1.0, 2.0]),
        ABC,
        ABC[::-1].astype(object),
    ],
)
@pytest.mark.parametrize("prefit", [False, True])
def test_labels_keep_their_values_and_type(ensemble, iris, labels, prefit):
    X, y = iris[0], labels[iris[1]]
    clf = ensemble([GaussianNB().fit(X, y), RidgeClassifier().fit(X, y)], prefit=prefit)
    predicted = (clf.fit() if prefit else clf.fit(X, y)).predict(X)
    # Without y, the members' own classes_ are all there is to go by.
    assert predicted.dtype == (clf.estimators_[0].classes_ if prefit else labels).dtype
    assert np.mean(predicted == y) > 0.85


@pytest.mark.parametrize("kind", ["category", "string", "Int64", "boolean", "polars"])
def test_targets_in_series(ensemble, iris, kind):
    X, y = iris
    values = {"Int64": y + 1, "boolean": y == 0}.get(kind, ABC[y])
    series = pl.Series(values) if kind == "polars" else pd.Series(values, dtype=kind)
    predicted = ensemble([GaussianNB(), xgboost()]).fit(X, series).predict(X)
    assert type(predicted.tolist()[0]) is type(values.tolist()[0])
    assert np.mean(predicted == values) > 0.9


def test_y_lacks_a_class_that_a_fitted_member_knows(ensemble, iris):
    X, y = iris
    clf = ensemble([FrozenEstimator(GaussianNB().fit(X, y + 1))]).fit(X[50:], y[50:] + 1)
    assert clf.predict(X[[0, 50, 100]]).tolist() == [1, 2, 3]


@pytest.mark.parametrize("labels", [np.array([1, 2, 3]), ABC])
def test_class_weight_means_what_it_does_alone(ensemble, iris, labels):
    X, y = iris[0], labels[[2, 0, 1]][iris[1]]
    member = LogisticRegression(class_weight={labels[0].item(): 50}, max_iter=1000)
    probas = ensemble([member]).fit(X, y).member_probas(X)
    assert_allclose(probas[0], clone(member).fit(X, y).predict_proba(X))


def test_class_weight_for_other_labels_is_not_retried_on_codes(ensemble, iris):
    member = LogisticRegression(class_weight={0: 1, 1: 50, 2: 1}, max_iter=1000)
    with pytest.raises(ValueError, match="class_weight"):
        ensemble([member]).fit(iris[0], iris[1] + 1)


@pytest.mark.parametrize("labels", [np.arange(3), np.array([1, 2, 3]), ABC])
def test_xgboost_is_fitted_on_codes_and_mapped_back(ensemble, iris, labels):
    X, y = iris
    members = [xgboost(), make_pipeline(StandardScaler(), xgboost())]
    clf = ensemble(members, weights="likelihood", cv=2).fit(X, labels[y])
    assert_allclose(
        clf.member_probas(X)[0], xgboost().fit(X, y).predict_proba(X), atol=1e-6
    )
    assert clf.score(X, labels[y]) > 0.95


def test_fitted_codes_beside_text_map_by_position(ensemble, iris):
    X, y = iris
    coded = xgboost().fit(X, y)
    beside = ensemble([coded, GaussianNB().fit(X, ABC[y])], prefit=True).fit(X, ABC[y])
    alone = ensemble([coded], prefit=True).fit(X, ABC[y])
    for clf in (beside, alone):
        assert_array_equal(clf.classes_, ABC)
        assert clf.score(X, ABC[y]) > 0.95
    for other in (y + 1, y.clip(0, 1)):
        members = [
            ("odd", GaussianNB().fit(X, other)),
            ("text", GaussianNB().fit(X, ABC[y])),
        ]
        with pytest.raises(
            ValueError, match=r"'odd'.*cannot be matched.*FunctionClassifier"
        ):
            ensemble(members, prefit=True).fit()


@pytest.mark.parametrize("wrapper", ["none", "pipeline", "search", "frozen"])
def test_one_versus_one_scores_are_refused(ensemble, iris, wrapper):
    svc = SVC(decision_function_shape="ovo")
    member = {
        "none": svc,
        "pipeline": make_pipeline(StandardScaler(), svc),
        "search": GridSearchCV(SVC(), {"decision_function_shape": ["ovo"]}),
        "frozen": FrozenEstimator(make_pipeline(StandardScaler(), clone(svc)).fit(*iris)),
    }[wrapper]
    with pytest.raises(ValueError, match=r"'pairs'.*ovo"):
        ensemble([("pairs", member)]).fit(*iris)


def test_one_versus_one_is_harmless_with_two_classes(ensemble, iris):
    X, y = iris
    svc = SVC(decision_function_shape="ovo")
    assert ensemble([svc]).fit(X, y == 0).score(X, y == 0) == 1
    assert ensemble([OneVsRestClassifier(svc)]).fit(X, y).score(X, y) > 0.9


class Uncopyable:
    """Like an inference session, with a tensor as its result."""

    def __call__(self, X):
        return self

    def detach(self):
        return self

    cpu = double = detach

    def __array__(self, dtype=None, copy=None):
        return np.array([[0.7, 0.1, 0.2]])

    def __deepcopy__(self, memo):
        raise TypeError("cannot copy")


class TestFunctionClassifier:
    def test_is_always_fitted_and_aligned_by_label(self, ensemble):
        member = FunctionClassifier(Uncopyable(), classes=["c", "a", "b"])
        assert member.classes_.tolist() == ["a", "b", "c"]
        assert_allclose(member.predict_proba([[0]]), [[0.1, 0.2, 0.7]])
        assert member.fit([[0]], ["a"]).predict([[0]]) == ["c"]
        assert not hasattr(member, "decision_function")
        for own in (member, FrozenEstimator(member)):
            clf = clone(ensemble([own])).fit()
            assert_allclose(clf.member_probas([[0]]), [[[0.1, 0.2, 0.7]]])

    @pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
    def test_one_column_for_two_classes(self, ensemble, shape):
        p, classes = np.array([0.2, 0.9]), ["yes", "no"]
        members = [
            FunctionClassifier(lambda X: p.reshape(shape), classes=classes),
            FunctionClassifier(
                lambda X: p.reshape(shape), classes=classes, output="score"
            ),
            Saved(p.reshape(shape), classes),
        ]
        clf = ensemble(members, prefit=True).fit()
        assert_allclose(clf.member_probas(row_numbers(2))[:, :, 0], [p, expit(p), p])
        assert_allclose(members[1].decision_function(row_numbers(2)), -p)

    def test_a_frame_of_outputs_is_read_by_name(self, ensemble):
        output = pd.DataFrame({"b": [0.9], "a": [0.1]})
        clf = ensemble([FunctionClassifier(lambda X: output, classes=["a", "b"])]).fit()
        assert clf.predict([[0]]) == ["b"]

    @pytest.mark.parametrize(
        ("headings", "classes"), [(["1", "0"], [0, 1]), (["Dog", "Cat"], ["cat", "dog"])]
    )
    def test_headings_are_read_however_they_are_spelled(self, headings, classes):
        output = pd.DataFrame([[0.9, 0.1]], columns=headings)
        member = FunctionClassifier(lambda X: output, classes=classes)
        assert member.predict([[0]]).tolist() == classes[1:]

    def test_any_input_reaches_it(self, ensemble):
        member = FunctionClassifier(lambda X: X["left"] * X["right"], classes=[0, 1])
        X = {"left": np.array([1, 1, 0.2]), "right": np.array([0.9, 0.1, 1])}
        assert ensemble([member]).fit().predict(X).tolist() == [1, 0, 0]

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"func": 3}, "func must be callable"),
            ({"classes": 3}, "classes must list"),
            ({"classes": [1, 1]}, "classes must list"),
            ({"output": "logit"}, "'proba', 'score'"),
        ],
    )
    def test_bad_parameters(self, ensemble, options, message):
        member = FunctionClassifier(**{"func": len, "classes": [0, 1], **options})
        with pytest.raises((TypeError, ValueError), match=message):
            ensemble([member]).fit()


@pytest.mark.parametrize("library", [pd, pl])
def test_each_member_gets_its_own_columns(ensemble, iris, library, small_blocks):
    X, y = iris
    names = ["sepal length", "sepal width", "petal length", "petal width"]
    frame = pd.DataFrame(X, columns=names)
    subsets = [names[:2], names[:1:-1], names[1:]]
    models = [GaussianNB(), xgboost(), lightgbm()]
    members = [m.fit(frame[own], y) for m, own in zip(models, subsets, strict=True)]
    expected = [
        m.predict_proba(frame[own]) for m, own in zip(members, subsets, strict=True)
    ]
    clf = ensemble(members, prefit=True).fit()
    assert not hasattr(clf, "n_features_in_") and not hasattr(clf, "feature_names_in_")
    shuffled = library.DataFrame(
        {"extra": y, **{n: X[:, names.index(n)] for n in names[::-1]}}
    )
    assert_allclose(clf.member_probas(shuffled), expected, atol=1e-6)
    assert_allclose(clf.fit(shuffled, y).member_probas(shuffled), expected, atol=1e-6)
    assert clf.n_features_in_ == 5
    with pytest.raises(ValueError, match=r"'gaussiannb'.*\['sepal length'\]"):
        clf.fit().predict(frame[names[1:]])


def test_members_that_agree_lend_their_features(ensemble, iris):
    frame = pd.DataFrame(iris[0], columns=list("wxyz"))
    clf = ensemble([m.fit(frame, iris[1]) for _, m in trio()], prefit=True).fit()
    assert (clf.n_features_in_, list(clf.feature_names_in_)) == (4, list("wxyz"))
    assert_array_equal(clf.predict(frame[list("zyxw")]), clf.predict(frame))


@pytest.mark.parametrize(
    ("method", "bad", "message"),
    [
        ("predict_proba", [np.nan, 0.5, 0.5], "NaN"),
        ("predict_proba", [-0.1, 0.6, 0.5], "negative"),
        ("predict_proba", [0, 0, 0], "sums to 0"),
        ("decision_function", [np.nan, 1, 2], "NaN"),
        ("predict", 7, "Unknown label"),
    ],
)
def test_bad_outputs_name_the_member_and_the_first_bad_row(
    ensemble, method, bad, message, small_blocks
):
    good = np.full((100, 3), 1 / 3)
    table = np.zeros(100) if method == "predict" else good.copy()
    table[[57, 58, 90]] = bad
    members = [("good", Saved(good)), ("broken", Saved(table, [0, 1, 2], method))]
    with pytest.raises(ValueError, match="member 'broken', at row 57") as caught:
        ensemble(members, prefit=True).fit().predict(row_numbers(100))
    assert message in str(caught.value)


@pytest.mark.parametrize("shape", [(5, 2), (5, 4), (5,), (4, 3), (1, 3), (1, 5, 3), ()])
def test_wrong_shapes_name_the_member(ensemble, shape):
    member = FunctionClassifier(lambda X: np.full(shape, 1 / 3), classes=ABC)
    with pytest.raises(ValueError, match=r"member 'broken' has the shape.*\(5, 3\)"):
        ensemble([("broken", member)]).fit().predict(row_numbers(5))


def test_a_members_own_error_names_it(ensemble, iris):
    with pytest.raises(ValueError, match=r"(?s)NaN.*Raised by member 'lda'"):
        ensemble(trio()).fit(*iris).predict(np.full((1, 4), np.nan))


@pytest.mark.parametrize("weights", [None, "likelihood"])
def test_precomputed_kernels(ensemble, iris, weights):
    X, y = iris
    scores = [
        cross_val_score(
            ensemble([SVC(kernel=kernel), SVC(kernel=kernel, C=0.1)], weights=weights),
            data,
            y,
        )
        for kernel, data in [("precomputed", X @ X.T), ("linear", X)]
    ]
    assert_allclose(*scores)


def test_tags_come_from_the_members(ensemble):
    clf = ensemble([("tree", DecisionTreeClassifier()), ("nb", GaussianNB())])
    tags = get_tags(clf).input_tags
    assert not (tags.sparse or tags.allow_nan or tags.pairwise)
    tags = get_tags(clf.set_params(nb="drop")).input_tags
    assert tags.allow_nan
    assert tags.sparse == get_tags(DecisionTreeClassifier()).input_tags.sparse


def inputs(kind, X, y):
    words = [f"{ABC[k]}word filler" for k in y]
    if kind == "strings":
        return words, make_pipeline(CountVectorizer(), MultinomialNB())
    if kind in ("pandas", "polars"):
        columns = {"text": words, "colour": ABC[y].tolist(), "size": X[:, 0]}
        frame = pl.DataFrame(columns)
        if kind == "pandas":
            frame = pd.DataFrame(columns, index=np.arange(150)[::-1]).astype(
                {"colour": "category"}
            )
        encode = make_column_transformer((OneHotEncoder(), ["text", "colour"]))
        return frame, make_pipeline(encode, MultinomialNB())
    if kind == "categories":
        return pd.DataFrame(
            {"colour": pd.Categorical(ABC[y]), "size": X[:, 0]}
        ), lightgbm()
    if kind == "nan":
        return np.where(X > 6, np.nan, X), HistGradientBoostingClassifier(max_iter=5)
    return getattr(sparse, kind)(X), MultinomialNB()


@pytest.mark.parametrize(
    "kind",
    [
        "strings",
        "pandas",
        "polars",
        "categories",
        "nan",
        "csr_matrix",
        "csc_array",
        "coo_matrix",
    ],
)
def test_x_reaches_the_members_untouched(ensemble, iris, kind, monkeypatch):
    y = iris[1]
    X, member = inputs(kind, *iris)
    seen = []
    spy = FunctionClassifier(lambda X: seen.append(X) or np.eye(3)[y], classes=[0, 1, 2])
    ensemble([member, spy]).fit(X, y).predict(X)
    assert seen[0] is X
    monkeypatch.setattr(fitted_members, "_MAX_BLOCK_ROWS", 40)
    clf = ensemble([member], weights="likelihood", cv=2).fit(X, y)
    assert_allclose(clf.member_probas(X)[0], clone(member).fit(X, y).predict_proba(X))


@pytest.mark.parametrize("labels", [ABC, np.array([1, 2, 3]), np.array([-1, 0, 1])])
def test_fitted_members_under_callers_that_encode_y(ensemble, iris, labels):
    X, y = iris[0], labels[iris[1]]
    clf = ensemble([GaussianNB().fit(X, y), RidgeClassifier().fit(X, y)], prefit=True)
    assert StackingClassifier([("e", clf)]).fit(X, y).score(X, y) > 0.9
    method = "predict_proba" if hasattr(clf, "predict_proba") else "decision_function"
    assert_allclose(
        cross_val_predict(clf, X, y, method=method), getattr(clf.fit(), method)(X)
    )


def test_numbers_beside_an_encoded_y_are_checked(ensemble, iris):
    X, y = iris
    clf = ensemble([FrozenEstimator(GaussianNB().fit(X, y + 1)), GaussianNB()])
    assert clf.fit(X, y).score(X, y) > 0.9
    with pytest.raises(ValueError, match="more likely"):
        clf.fit(X, (y + 1) % 3)


def test_reordered_columns_are_refused_if_a_member_has_no_names(ensemble, iris):
    X, y = iris
    frame = pd.DataFrame(X, columns=list("wxyz"))
    clf = ensemble([lightgbm().fit(X, y), GaussianNB().fit(frame, y)], prefit=True).fit()
    assert clf.score(frame, y) > 0.9
    for call in (clf.predict, clone(clf).fit):
        with pytest.raises(ValueError, match=r"another order.*\['lgbmclassifier'\]"):
            call(frame[list("zyxw")])


def test_pipelines_that_pick_their_columns(ensemble, iris):
    frame, y = pd.DataFrame(iris[0], columns=list("wxyz")), iris[1]
    picks = make_pipeline(
        make_column_transformer(("passthrough", ["y", "z"])), GaussianNB()
    )
    skips = make_pipeline("passthrough", GaussianNB()).fit(frame[["z"]], y)
    clf = ensemble([picks, FrozenEstimator(skips)]).fit(frame, y)
    assert_array_equal(
        clf.transform(frame[["z", "y"]].assign(id=1)), clf.transform(frame)
    )


def test_lists_of_words(ensemble):
    documents = [["a", "b"], ["c"], ["a", "a", "b"], ["c", "d"]]
    member = make_pipeline(FeatureHasher(16, input_type="string"), LogisticRegression())
    clf = ensemble([member]).fit(documents, [0, 1, 0, 1])
    assert clf.predict(documents[1:]).tolist() == [1, 0, 1]


def test_a_series_of_weights_is_read_by_name(ensemble, iris):
    weights = pd.Series({"tree": 3, "lda": 1, "nb": 2})
    assert ensemble(trio(), weights=weights).fit(*iris).weights_.tolist() == [1, 2, 3]


def test_memory_follows_the_configuration(tmp_path, iris):
    X, y = pd.DataFrame(iris[0], columns=list("wxyz")), iris[1]
    member = make_pipeline(StandardScaler(), GaussianNB())
    clf = FusionRuleClassifier([member], memory=str(tmp_path))
    assert not hasattr(clf.fit(X, y).estimators_[0][-1], "feature_names_in_")
    with sklearn.config_context(transform_output="pandas"):
        assert hasattr(clf.fit(X, y).estimators_[0][-1], "feature_names_in_")
