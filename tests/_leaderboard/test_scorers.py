"""Each of scikit-learn's scorers, against each kind of member."""

import re
from functools import cache

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer, roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier, train_test_split
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from sklearn_consensus import ConsensusClassifier, cross_val_outputs
from sklearn_consensus._leaderboard import metrics

from .panels import draw_judges, frame

# Those of regression and clustering do not begin with any of these.
STEMS = (
    *("accuracy", "average_precision", "balanced_accuracy", "d2_brier", "d2_log", "f1"),
    *("jaccard", "matthews", "neg_brier", "neg_log", "neg_negative", "positive"),
    *("precision", "recall", "roc_auc", "top_k"),
)
SCORERS = [n for n in get_scorer_names() if n.startswith(STEMS) and "samples" not in n]


@cache
def fit_members(n_classes):
    """Return the fitted members, new rows, and the members' outputs on those."""
    load = load_breast_cancer if n_classes == 2 else load_wine
    X, X_new, y, y_new = train_test_split(*load(return_X_y=True), random_state=0)
    shrink = FunctionTransformer(lambda X: X / 10)  # so that no probability rounds to 1
    members = {
        "probabilities": GaussianNB(),
        "huge scores": SGDClassifier(random_state=0),
        "both": make_pipeline(StandardScaler(), shrink, LogisticRegression()),
        "both, huge": SGDClassifier(loss="modified_huber", random_state=0),
        "both, rounded": SGDClassifier(loss="log_loss", random_state=0),
        "labels": OutputCodeClassifier(
            DecisionTreeClassifier(max_depth=1), random_state=0
        ),
    }
    if n_classes == 2:
        members["threshold"] = FixedThresholdClassifier(members["both"], threshold=0.8)
    frozen = [(name, FrozenEstimator(m.fit(X, y))) for name, m in members.items()]
    return members, X_new, y_new, cross_val_outputs(frozen, X_new, y_new)


@pytest.fixture(autouse=True)
def rough_intervals(monkeypatch):
    monkeypatch.setattr(metrics, "_JACKKNIFE_PARTS", 2)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("scoring", SCORERS)
def test_scores_equal_scikit_learns(scoring, n_classes):
    members, X, y, outputs = fit_members(n_classes)
    expected = {}
    for name, member in members.items():
        try:
            expected[name] = get_scorer(scoring)(member, X, y)
        except AttributeError:  # The member lacks the method.
            continue
        except ValueError as error:  # The scorer is for two classes, and both refuse.
            with pytest.raises(ValueError, match=re.escape(str(error))):
                frame(outputs, y, combiners=[], scoring=scoring)
            return
    found = frame(outputs, y, combiners=[], scoring=scoring)["score"]
    assert found[list(expected)].to_dict() == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    "scoring",
    [
        "roc_auc_ovr",
        "roc_auc_ovo_weighted",
        make_scorer(
            roc_auc_score, response_method=("predict_proba", "decision_function")
        ),
    ],
)
def test_huge_scores_keep_their_order_for_scorers_that_ask_for_probabilities(scoring):
    members, X, y, outputs = fit_members(2)
    expected = roc_auc_score(y, members["huge scores"].decision_function(X))
    found = frame(outputs, y, combiners=[], scoring=scoring)["score"]["huge scores"]
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("kept", [True, False])
@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc"])
def test_an_ensemble_gives_what_the_scorers_need(scoring, kept):
    members, X, y, _ = fit_members(2)
    frozen = [
        (name, FrozenEstimator(m)) for name, m in members.items() if name != "labels"
    ]
    clf = ConsensusClassifier(frozen, keep_outputs=kept).fit(X, y)
    given = [clf] if kept else [clf.member_outputs(X), y]
    found = frame(*given, scoring=scoring, max_contributions=0)["score"]
    expected = {name: get_scorer(scoring)(m, X, y) for name, m in frozen}
    assert found[list(expected)].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("scoring", "n_positive", "n_flagged"),
    [("precision", 40, 10), ("precision", 100, 10), ("recall", 160, 160)],
)
def test_a_perfect_score_is_not_certain(scoring, n_positive, n_flagged, monkeypatch):
    monkeypatch.undo()  # This needs the whole jackknife.
    y, answers = 1 * (np.arange(200) < n_positive), 1 * (np.arange(200) < n_flagged)
    row = frame(answers[:, None], y, combiners=[], scoring=scoring).iloc[0]
    wilson = binomtest(n_flagged, n_flagged).proportion_ci(method="wilson")
    assert row["score"] == 1 and 1 - row["low"] == pytest.approx(1 - wilson.low, rel=0.1)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("accuracy", [0.48, 0.85])
def test_a_likelihood_ratio_has_the_interval_of_the_delta_method(accuracy, monkeypatch):
    """Without errors it is undefined, so that score is neither a bound nor a scale."""
    monkeypatch.undo()
    y = 1 * (np.arange(2000) < 1100)
    answers = draw_judges(np.random.default_rng(0), y, [accuracy])
    row = frame(answers, y, combiners=[], scoring="positive_likelihood_ratio").iloc[0]
    hits, false_alarms = answers[y == 1].sum(), answers[y == 0].sum()
    error = row["score"] * np.sqrt(1 / hits - 1 / 1100 + 1 / false_alarms - 1 / 900)
    reach = row["score"] - row["low"], row["high"] - row["score"]
    assert reach == pytest.approx([2 * error] * 2, rel=0.25)
