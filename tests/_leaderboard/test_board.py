"""How a leaderboard looks."""

import pickle
from itertools import pairwise
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_consensus import leaderboard, stack_outputs

from .panels import draw, draw_judges, draw_labels, draw_outputs, hide

ODD_NAMES = ["<script>alert(1)</script>", "$x^ & $\\nonsense", "_two\nlines"]


@pytest.fixture(scope="module")
def odd():
    probas, y = draw(100)
    outputs = stack_outputs(dict(zip(ODD_NAMES, probas.values(), strict=True)))
    return leaderboard(outputs, y, combiners=["sum"])


def test_it_prints_as_an_aligned_table(odd):
    caption, headings, *rows = str(odd).splitlines()
    assert caption.startswith("accuracy on 100 rows, with 95% intervals.")
    assert len(rows) == 4
    end = headings.index("score") + len("score")
    assert [row[end - 5 : end] for row in rows] == [f"{s:.3f}" for s in odd["score"]]
    assert repr(pickle.loads(pickle.dumps(odd))) == str(odd)


def test_names_stay_text_in_a_notebook(odd):
    table = ElementTree.fromstring(odd._repr_html_())
    assert {cell.tag for cell in table.iter()} == {
        *["table", "caption", "thead", "tbody", "tr", "th", "td"]
    }
    names = {row[0].text for row in table.find("tbody")}
    assert names == {*ODD_NAMES[:2], "_two\\nlines", "sum"}


def test_the_plot_has_each_score_and_interval(odd):
    ax = odd.plot(plt.subplots()[1])
    ax.figure.canvas.draw()  # A name read as mathematics would raise.
    bars = np.concatenate([bars.get_segments() for bars in ax.collections])
    bars = bars[bars[:, 0, 1].argsort(), :, 0]
    assert_allclose(bars, np.column_stack([odd["low"], odd["high"]]))
    points = np.concatenate([line.get_xydata() for line in ax.lines[:2]])
    assert_allclose(points[points[:, 1].argsort(), 0], odd["score"])


@pytest.mark.parametrize(("n_members", "n_drawn"), [(2, 3), (99, 100), (150, 101)])
def test_names_never_overlap(n_members, n_drawn):
    outputs, y = draw_outputs(50, noises=np.linspace(1, 2, n_members))
    ax = leaderboard(outputs, y, combiners=["sum"], max_contributions=0).plot()
    ax.figure.canvas.draw()
    labels = ax.get_yticklabels()
    boxes = [label.get_window_extent() for label in labels]
    assert len(labels) == n_drawn and labels[0].get_size() >= 9
    assert all(upper.y0 >= lower.y1 for upper, lower in pairwise(boxes))
    assert ("of 151 rows" in ax.get_xlabel()) == (n_members == 150)


def test_the_heading_counts_only_the_rows_that_were_used():
    table, y = draw_labels(1000)
    for scoring, rows in [
        ("accuracy", "1,000 rows (50 labelled)"),
        ("f1_macro", "50 labelled rows"),
    ]:
        board = leaderboard(table, hide(y, 50), combiners=[], scoring=scoring)
        assert str(board).startswith(f"{scoring} on {rows}, with")


def test_rows_with_too_few_labels_are_set_apart_and_not_drawn():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    counts = np.array([400, 250, 120, 20, 2, 0])
    answers = draw_judges(rng, y, [0.9, 0.8, 0.7, 1, 0, 1])
    answers = np.where(np.arange(400)[:, None] < counts, answers, np.nan)
    board = leaderboard(answers, y, combiners=[])
    assert board["n_labelled"].tolist() == counts.tolist()

    divider = "Too few labelled rows to be ranked:"
    _, headings, *lines = str(board).splitlines()
    assert "n_labelled" in headings and lines[3] == divider
    rows = ElementTree.fromstring(board._repr_html_()).find("tbody")
    assert [row[0].text for row in rows] == [*"012", divider, *"345"]
    assert [label.get_text() for label in board.plot().get_yticklabels()] == [*"012"]


@pytest.mark.parametrize(("accuracy", "is_in_view"), [(0.55, True), (0.99, False)])
def test_the_baseline_is_drawn_unless_it_would_squeeze_the_rows(accuracy, is_in_view):
    y = np.arange(400) % 2
    answers = draw_judges(np.random.default_rng(0), y, [accuracy] * 2)
    ax = leaderboard(answers, y, combiners=[]).plot()
    (line,) = [
        line for line in ax.lines if line.get_label().startswith("baseline, 0.500")
    ]
    assert line.get_xdata()[0] == pytest.approx(0.5)
    assert (ax.get_xlim()[0] < 0.5) == is_in_view
