import itertools
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import same_color
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_consensus import (
    ConvergenceDisplay,
    DiversityDisplay,
    MajorityGraphDisplay,
    RankConsensusClassifier,
    RejectOptionClassifier,
    RiskCoverageDisplay,
    YayamboClassifier,
    pairwise_diversity,
)

from ..members import trio

NAMES = np.array(["setosa", "versicolor", "virginica"])


def fitted(clf, iris):
    return make_pipeline(StandardScaler(), clf).fit(iris[0], NAMES[iris[1]])


def legend(display):
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


def test_convergence(iris):
    model = fitted(YayamboClassifier(trio(), weights=[1, 0, 2], max_rounds=3), iris)
    display = ConvergenceDisplay.from_estimator(model, iris[0], sample=70, lw=1)
    assert sorted(legend(display)) == sorted([*NAMES, "lda", "tree"])
    assert len(display.lines_) == 6
    fused = (
        model.set_params(yayamboclassifier__output="consensus")
        .fit(*iris)
        .predict_proba(iris[0][[70]])[0]
    )
    assert_allclose(np.average(display.path[-1], axis=0, weights=[1, 2]), fused)
    assert_array_equal(display.lines_[0].get_ydata(), display.path[:, 0, fused.argmax()])
    _, ax = plt.subplots()
    assert display.plot(ax, max_classes=1).ax_ is ax and len(ax.lines) == 2


def test_majority_graph_marks_cycles_and_the_consensus():
    ranks = [[1, 2, 3, 4], [3, 1, 2, 4], [2, 3, 1, 4]]
    display = MajorityGraphDisplay.from_predictions(
        ranks, weights=[2, 3, 4], class_names=list("abcd")
    )
    assert display.order == list("cabd")
    colours = [arrow.get_edgecolor() for arrow in display.ax_.patches]
    counts = [sum(same_color(c, one) for one in colours) for c in ("0.65", "C1", "C3")]
    assert counts == [3, 2, 1]
    display.optimal = False
    assert "not proved, first 2 of 4" in display.plot(max_classes=2).ax_.get_title()


@pytest.mark.parametrize("n_classes", [2, 4, 5, 6])
def test_each_margin_lies_on_its_arrow_alone(n_classes):
    ranks = [np.arange(1, n_classes + 1)] * 7
    texts = MajorityGraphDisplay.from_predictions(ranks).ax_.texts
    nodes = [complex(*t.get_position()) for t in texts if t.get_text()[0] == "#"]
    labels = [complex(*t.get_position()) for t in texts if t.get_text() == "7"]
    gaps = np.array(
        [
            [abs(((label - a) / (b - a)).imag) * abs(b - a) for label in labels]
            for a, b in itertools.combinations(nodes, 2)
        ]
    )
    assert_allclose(gaps.min(axis=1), 0, atol=1e-9)
    assert (gaps < 0.1).sum() == len(gaps)


def test_majority_graph_from_estimator(iris):
    model = fitted(RankConsensusClassifier(trio()), iris)
    display = MajorityGraphDisplay.from_estimator(model, iris[0], sample=-1)
    assert display.order == NAMES[::-1].tolist()
    assert {*NAMES, "#1"} <= {text.get_text() for text in display.ax_.texts}


def test_diversity_leaves_a_pair_that_never_meets_blank():
    gap = [np.nan, np.nan]
    probas = [[[1, 0], gap], [gap, [1, 0]], [[1, 0], [0, 1]]]
    display = DiversityDisplay.from_predictions(probas)
    assert np.argwhere(display.im_.get_array().mask).tolist() == [[0, 1], [1, 0]]
    assert display.im_.get_clim() == (0, 1)
    texts = [text.get_text() for text in display.ax_.texts]
    assert texts[3:6] == ["n/a", "0.00", "1.00"]


def test_diversity(ensemble, iris):
    X, y = iris
    model = fitted(ensemble(trio()), iris)
    display = DiversityDisplay.from_estimator(model, X, NAMES[y], measure="double_fault")
    probas = model[-1].member_probas(model[0].transform(X))
    assert_array_equal(
        display.im_.get_array(), pairwise_diversity(probas, y, measure="double_fault")
    )
    assert [tick.get_text() for tick in display.ax_.get_yticklabels()] == [
        "lda",
        "nb",
        "tree",
    ]
    with pytest.raises(ValueError, match="Pass y in the labels that are predicted"):
        DiversityDisplay.from_estimator(model, X, y)
    with pytest.raises(ValueError, match="member_names must hold 3"):
        DiversityDisplay.from_predictions(probas, member_names=["one"])


def test_risk_coverage_marks_the_threshold(iris):
    X, y = iris
    clf = RejectOptionClassifier(GaussianNB(), coverage=0.9).fit(X, y)
    display = RiskCoverageDisplay.from_estimator(clf, X, y, name="Bayes")
    labels, accepted = clf.predict_selective(X)
    curve, mark = display.ax_.lines
    assert_allclose(curve.get_xydata()[-1], [1, np.mean(labels != y)])
    assert_allclose(
        mark.get_xydata(), [[accepted.mean(), np.mean((labels != y)[accepted])]]
    )
    assert legend(display)[0] == "Bayes"


def test_bad_input(iris):
    X, y = iris
    with pytest.raises(TypeError, match="must be a fitted YayamboClassifier"):
        ConvergenceDisplay.from_estimator(GaussianNB().fit(X, y), X)
    with pytest.raises(NotFittedError):
        ConvergenceDisplay.from_estimator(YayamboClassifier(trio()), X)
    with pytest.raises(ValueError, match="sample must be"):
        ConvergenceDisplay.from_estimator(
            YayamboClassifier(trio()).fit(X, y), X, sample=150
        )


def test_without_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        RiskCoverageDisplay.from_predictions([0], [0], [1])


def test_an_ensemble_is_found_behind_a_reject_option(iris):
    model = fitted(RejectOptionClassifier(YayamboClassifier(trio())), iris)
    assert DiversityDisplay.from_estimator(model, iris[0]).member_names == [
        "lda",
        "nb",
        "tree",
    ]


AWKWARD_NAMES = ["$a_$", "$5 or $6", "_other"]


def drawn_as_typed(display):
    display.figure_.canvas.draw()
    texts = display.figure_.findobj(Text)
    return {text.get_text() for text in texts if not text.get_parse_math()}


@pytest.mark.parametrize(
    "draw",
    [
        lambda names: ConvergenceDisplay.from_predictions(np.eye(3), class_names=names),
        lambda names: ConvergenceDisplay.from_predictions(np.eye(3), member_names=names),
        lambda names: MajorityGraphDisplay.from_predictions(
            [[1, 2, 3]], class_names=names
        ),
        lambda names: DiversityDisplay.from_predictions(
            np.eye(3)[:, None], member_names=names
        ),
    ],
)
def test_names_stay_text(draw):
    assert set(AWKWARD_NAMES) <= drawn_as_typed(draw(AWKWARD_NAMES))


def test_curves_on_shared_axes_keep_their_names():
    _, ax = plt.subplots()
    ax.axhline(0.1, label=r"$\alpha$")
    ax.axhline(0.2, label="_hidden")
    for name in [*AWKWARD_NAMES, None, "last"]:
        display = RiskCoverageDisplay.from_predictions([0], [0], [1], name=name, ax=ax)
    assert legend(display) == [r"$\alpha$", *AWKWARD_NAMES, "last"]
    assert drawn_as_typed(display) == {*AWKWARD_NAMES, "last"}
