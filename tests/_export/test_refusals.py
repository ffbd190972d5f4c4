"""Nothing but the estimator's own answers is exported in silence."""

import re
import sys

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    BaggingClassifier,
    HistGradientBoostingClassifier,
    StackingClassifier,
)
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC, LinearSVC
from xgboost import XGBClassifier

from sklearn_consensus import (
    CascadeClassifier,
    ConsensusClassifier,
    FixedRuleCombiner,
    FunctionClassifier,
    FusionRuleClassifier,
    RankConsensusClassifier,
    RejectOptionClassifier,
    to_onnx,
)

from ..members import first_column_as_probability
from .helpers import make_data, run

X, y = make_data(2)
NB = [GaussianNB()]


@pytest.fixture
def extra():
    return pytest.importorskip("skl2onnx", exc_type=ImportError)


class OwnCombiner(FixedRuleCombiner):
    def combine(self, outputs):
        return super().combine(outputs) ** 2


class OwnEnsemble(FusionRuleClassifier):
    def predict(self, X):
        return 1 - super().predict(X)


def with_member(member):
    return FusionRuleClassifier([("nb", GaussianNB()), ("odd", member)])


def flatten(outputs):
    return outputs.reshape(len(outputs), -1)


REFUSED = {
    "member 'odd' of FusionRuleClassifier: a FunctionClassifier": with_member(
        FunctionClassifier(first_column_as_probability, classes=[0, 1])
    ),
    "member 'odd' .* no converter for DummyClassifier": with_member(DummyClassifier()),
    "step 'functiontransformer' of member 'odd' .* failed with": with_member(
        make_pipeline(FunctionTransformer(np.tanh), GaussianNB())
    ),
    "RankConsensusClassifier: the rank rules .* solver": RankConsensusClassifier(NB),
    "member 'odd' .* the rank rules": with_member(RankConsensusClassifier(NB)),
    "member 'odd' .* linear_tree=True": with_member(
        LGBMClassifier(n_estimators=2, linear_tree=True, verbose=-1)
    ),
    "member 'odd' .* linear_trees=True": with_member(
        LGBMClassifier(n_estimators=2, linear_trees=True, verbose=-1)
    ),
    "step 'lda' of member 'odd' .* only as a last step": with_member(
        Pipeline([("lda", LinearDiscriminantAnalysis()), ("nb", GaussianNB())])
    ),
    "member 'odd' .* BaggingClassifier failed": with_member(BaggingClassifier(SVC(), 3)),
    "member 'odd' .* StackingClassifier failed": with_member(
        StackingClassifier([("a", LinearSVC()), ("b", LinearDiscriminantAnalysis())])
    ),
    "member 'odd' .* booster='dart'": with_member(
        XGBClassifier(n_estimators=2, booster="dart")
    ),
    "member 'odd' .* num_parallel_tree=2": with_member(
        XGBClassifier(n_estimators=2, num_parallel_tree=2)
    ),
    "its combiner, OwnCombiner,": ConsensusClassifier(NB, OwnCombiner()),
    "its combiner, Pipeline,": ConsensusClassifier(
        NB, make_pipeline(FunctionTransformer(flatten), LogisticRegression())
    ),
    "OwnEnsemble has a predict of its own": OwnEnsemble(NB),
    "allow_absent=False": ConsensusClassifier(NB, FixedRuleCombiner(), allow_absent=True),
    "on_member_error='raise'": ConsensusClassifier(
        NB, FixedRuleCombiner(), on_member_error="absent"
    ),
    "CascadeClassifier: a cascade": CascadeClassifier(FusionRuleClassifier(NB * 2)),
    "would reject nothing": RejectOptionClassifier(FusionRuleClassifier(NB)),
    "CalibratedClassifierCV: the rank rules": CalibratedClassifierCV(
        RankConsensusClassifier(NB), cv=2
    ),
    "FusionRuleClassifier inside StackingClassifier": StackingClassifier(
        [("ours", FusionRuleClassifier(NB))], cv=2
    ),
    "has no predict_proba": make_pipeline(FusionRuleClassifier(NB), LinearSVC()),
}


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")  # LightGBM
@pytest.mark.parametrize("message", REFUSED)
def test_refused_by_name(extra, message):
    clf = REFUSED[message].fit(X, y)
    with pytest.raises(ValueError, match=f"Cannot export .*{message}"):
        to_onnx(clf, X)


@pytest.mark.parametrize("towns", [["a", "b"], [7, 3]], ids=str)
@pytest.mark.parametrize(
    "member",
    [
        LGBMClassifier(n_estimators=2, verbose=-1),
        HistGradientBoostingClassifier(max_iter=2),
    ],
    ids=["lightgbm", "histograms"],
)
def test_a_member_that_reads_categories(extra, member, towns):
    frame = pd.DataFrame({"x": X[:, 0], "town": pd.Categorical(np.array(towns)[y])})
    clf = FusionRuleClassifier([("odd", member)]).fit(frame, y)
    with pytest.raises(ValueError, match=r"'odd'.*categories.*OrdinalEncoder"):
        to_onnx(clf, frame)


def test_what_is_no_fitted_ensemble(extra):
    with pytest.raises(NotFittedError):
        to_onnx(FusionRuleClassifier(NB), X)
    with pytest.raises(TypeError, match="GaussianNB neither is nor holds an ensemble"):
        to_onnx(GaussianNB().fit(X, y), X)
    with pytest.raises(TypeError, match="FixedRuleCombiner, which has no members"):
        to_onnx(FixedRuleCombiner(), X)
    with pytest.raises(TypeError, match="must be a fitted ensemble"):
        to_onnx("model.pkl", X)


def test_bad_x(extra):
    clf = FusionRuleClassifier(NB).fit(X, y)
    for bad in (None, {"a": X}, X[None]):
        with pytest.raises(TypeError, match="X must be some rows"):
            to_onnx(clf, bad)
    with pytest.raises(TypeError, match="both text and numbers"):
        to_onnx(clf, [[1.5, "Oslo"]])
    with pytest.raises(ValueError, match="X has no rows"):
        to_onnx(clf, X[:0])
    with pytest.raises(ValueError, match="X has 2 features"):
        to_onnx(clf, X[:, :2])
    with pytest.raises(ValueError, match=r"\['label'\].*Rename"):
        to_onnx(clf, pd.DataFrame(X, columns=[*"abcde", "label"]))


@pytest.mark.slow
def test_too_many_rows_that_differ(extra):
    """LightGBM splits values that float32 cannot tell apart."""
    close = 1 + 1e-10 * X
    members = [("nb", GaussianNB()), ("fine", LGBMClassifier(n_estimators=9, verbose=-1))]
    frame = pd.DataFrame(close, columns=list("abcdef"))
    clf = FusionRuleClassifier(members, weights=[1, 9]).fit(frame, y)
    with pytest.raises(ValueError, match=r"max_mismatch=0.001.*Replace them") as caught:
        to_onnx(clf, frame)
    labels, probas = run(to_onnx(clf, frame, max_mismatch=1), frame)
    changed = labels != clf.predict(frame)
    assert changed.any()
    assert f"{changed.sum()} labels differ" in str(caught.value)
    assert re.findall(r"member '(\w+)'", str(caught.value)) == ["fine"]

    share = np.mean(changed | (abs(probas - clf.predict_proba(frame)) > 1e-3).any(axis=1))
    to_onnx(clf, frame, max_mismatch=share)
    with pytest.raises(ValueError, match="above max_mismatch"):
        to_onnx(clf, frame, max_mismatch=share - 1e-6)


def test_equal_labels_do_not_hide_other_probabilities(extra):
    """On whole numbers, the graph chooses others among neighbours that tie."""
    whole = X.round()
    members = [LogisticRegression(), KNeighborsClassifier()]
    clf = FusionRuleClassifier(members, weights=[20, 1]).fit(whole, y)
    sure = whole[clf.predict_proba(whole).max(axis=1) > 0.6]
    with pytest.raises(ValueError, match=r" 0 labels differ.*'kneighborsclassifier'"):
        to_onnx(clf, sure)


@pytest.mark.parametrize("value", [-0.1, 1.5, np.nan, "0.1", None, True])
def test_bad_max_mismatch(value):
    error = ValueError if isinstance(value, float) else TypeError
    with pytest.raises(error, match="max_mismatch must be a number of at least 0"):
        to_onnx(FusionRuleClassifier(NB).fit(X, y), X, max_mismatch=value)


def test_stop_words_with_ngrams_are_refused_whatever_x_shows(extra):
    texts = ["red fox", "cat and dog"]
    words = CountVectorizer(stop_words="english", ngram_range=(1, 2))
    clf = make_pipeline(words, FusionRuleClassifier([LogisticRegression()]))
    with pytest.raises(ValueError, match=r"step 'countvectorizer'.*stop_words=None"):
        to_onnx(clf.fit(texts, [0, 1]), texts[:1])


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(
        ImportError, match=r"needs onnxruntime.*sklearn-consensus\[onnx\]"
    ):
        to_onnx(FusionRuleClassifier(NB).fit(X, y), X)


def test_beside_a_scikit_learn_that_skl2onnx_does_not_know(monkeypatch, tmp_path):
    (tmp_path / "skl2onnx.py").write_text("from sklearn.linear_model import Gone")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "skl2onnx", raising=False)
    with pytest.raises(ImportError, match=r"beside scikit-learn 1.*'Gone'.*Upgrade"):
        to_onnx(FusionRuleClassifier(NB).fit(X, y), X)
