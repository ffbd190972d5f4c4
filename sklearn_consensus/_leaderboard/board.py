"""The leaderboard as a value: a dict of columns that prints, renders and plots."""

import html
import math
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._core.docs import shared_docs
from .._plot.common import make_axes

_HEADINGS = [
    "name",
    "kind",
    "score",
    "interval",
    "gain",
    "interval",
    "answered",
    "contribution",
]
_N_TEXT_COLUMNS = 2
_COLOURS = {"combiner": "C1", "member": "C0"}
_INCHES_A_ROW, _LONGEST_LABEL = 0.22, 40


class Leaderboard(dict[str, np.ndarray]):
    """The result of :func:`leaderboard`: a dict of columns, best row first.

    It prints as a table, has an HTML form for notebooks, and ``pandas.DataFrame(board)``
    works. Its columns are:

    ``name``, ``kind``
        ``kind`` is "member" or "combiner".
    ``score``, ``low``, ``high``
        The score on the rows that were answered, and its interval. It is NaN where the
        scorer needs probabilities or classes that are not there.
    ``gain``, ``gain_low``, ``gain_high``
        The difference from the best member on the rows that both answered, and its
        interval.
    ``answered``
        The share of rows that were answered.
    ``contribution``
        For a member, what the first combiner's score loses without it. It is NaN for a
        combiner, beyond ``max_contributions``, and if the first combiner is frozen or
        cannot be fitted without the member.

    Parameters
    ----------
    columns : dict of ndarray
        The columns.
    scoring : str
        The name of the score.
    confidence_level : float
        That of the intervals.
    best_member : str or None
        The member from which gains are measured. It has the highest score among those
        that answered 30 labelled rows, or half as many as the member that answered most.
    n_labelled, n_samples : int
        The number of rows with a true label, and of all rows.

    See Also
    --------
    leaderboard : Makes one.

    Examples
    --------
    >>> from sklearn_consensus import leaderboard
    >>> answers = [["cat", "cat"], ["dog", "cat"], ["dog", "dog"], ["cat", "cat"]]
    >>> leaderboard(answers, ["cat", "dog", "dog", "cat"], combiners=[])["score"]
    array([1.  , 0.75])
    """

    def __init__(
        self,
        columns: Mapping[str, np.ndarray],
        *,
        scoring: str,
        confidence_level: float,
        best_member: str | None,
        n_labelled: int,
        n_samples: int,
    ) -> None:
        super().__init__(columns)
        self.scoring = scoring
        self.confidence_level = confidence_level
        self.best_member = best_member
        self.n_labelled = n_labelled
        self.n_samples = n_samples

    def __repr__(self) -> str:
        rows = [_HEADINGS, *self._cells()]
        widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
        lines = [self._caption()]
        for row in rows:
            cells = []
            for j, (cell, width) in enumerate(zip(row, widths, strict=True)):
                padding = " " * (width - _width(cell))
                cells.append(cell + padding if j < _N_TEXT_COLUMNS else padding + cell)
            lines.append("  ".join(cells).rstrip())
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        def as_row(cells: list[str], tag: str, bold: bool = False) -> str:
            sides = (
                "left" if j < _N_TEXT_COLUMNS else "right" for j in range(len(cells))
            )
            inner = "".join(
                f'<{tag} style="text-align: {side}">{html.escape(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=True)
            )
            return (
                '<tr style="font-weight: bold">' if bold else "<tr>"
            ) + f"{inner}</tr>"

        body = "\n".join(as_row(row, "td", row[1] == "combiner") for row in self._cells())
        # The classes are pandas' for its style, and MathJax's to leave dollar signs
        # alone.
        return (
            '<table class="dataframe tex2jax_ignore mathjax_ignore">\n'
            f"<caption>{html.escape(self._caption())}</caption>\n"
            f"<thead>{as_row(_HEADINGS, 'th')}</thead>\n"
            f"<tbody>\n{body}\n</tbody>\n</table>"
        )

    def _caption(self) -> str:
        rows = f"{self.n_samples:,} rows"
        if self.n_labelled < self.n_samples:
            rows += f" ({self.n_labelled:,} labelled)"
        caption = f"{self.scoring} on {rows}, with {self._level()} intervals."
        if self.best_member is None:
            return caption
        return f"{caption} Gains are over {_printable(self.best_member)}."

    def _level(self) -> str:
        return f"{100 * self.confidence_level:g}%"

    def _cells(self) -> list[list[str]]:
        # Enough decimals to show the width of a typical interval.
        widths = (self["high"] - self["low"])[self["high"] > self["low"]]
        digits = 3 if not len(widths) or np.median(widths) >= 0.005 else 5

        def number(value: float, sign: str = "") -> str:
            return "" if math.isnan(value) else f"{value:{sign}z.{digits}f}"

        def interval(low: float, high: float, sign: str = "") -> str:
            return f"[{number(low, sign)}, {number(high, sign)}]" if low < high else ""

        return [
            [
                _printable(str(self["name"][i])),
                str(self["kind"][i]),
                number(self["score"][i]) or "n/a",
                interval(self["low"][i], self["high"][i]),
                number(self["gain"][i], "+"),
                interval(self["gain_low"][i], self["gain_high"][i], "+"),
                _percent(self["answered"][i]),
                number(self["contribution"][i], "+"),
            ]
            for i in range(len(self["name"]))
        ]

    @shared_docs
    def plot(self, ax: Any = None, *, max_members: int = 100) -> Any:
        """Draw each score with its interval, and a line at the best member's score.

        Parameters
        ----------
        $ax
        max_members : int, default=100
            Draw only this many members from the top, beside the combiners and the best
            member.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.
        """
        is_member = self["kind"] == "member"
        is_best = is_member & (self["name"] == self.best_member)
        shown = ~is_member | is_best | (is_member.cumsum() <= max_members)
        rows = {key: column[shown] for key, column in self.items()}
        places, is_new = np.arange(np.count_nonzero(shown)), ax is None
        ax = make_axes(ax)
        if is_new:
            ax.figure.set_size_inches(6.4, 1.2 + _INCHES_A_ROW * max(len(places), 4))

        for kind, colour in _COLOURS.items():
            if (own := rows["kind"] == kind).any():
                ax.hlines(places[own], rows["low"][own], rows["high"][own], colour)
                marker = "o" if kind == "member" else "D"
                ax.plot(
                    rows["score"][own], places[own], marker, c=colour, ms=5, label=kind
                )
        for score in self["score"][is_best]:
            ax.axvline(score, c="grey", ls=":", zorder=0, label="best member")

        points_a_row = 72 * ax.bbox.height / ax.figure.dpi / len(places)
        labels = [_shorten(_printable(str(name))) for name in rows["name"]]
        ax.set_yticks(places, labels, size=min(10, 0.9 * points_a_row), parse_math=False)
        ax.set_ylim(len(places) - 0.4, -0.6)
        left_out = f" ({len(places)} of {len(shown)} rows)" * (not shown.all())
        ax.set_xlabel(f"{self.scoring}, with {self._level()} intervals{left_out}")
        ax.tick_params(top=len(places) > 30, labeltop=len(places) > 30)
        ax.grid(color="0.92")
        ax.set_axisbelow(True)
        above = 1 + (0.25 if len(places) > 30 else 0) / (ax.bbox.height / ax.figure.dpi)
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, above), ncols=3, frameon=False)
        return ax


def _percent(share: float) -> str:
    """Never round a gap, or an answer, away."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def _printable(name: str) -> str:
    return name if name.isprintable() else repr(name)[1:-1]


def _shorten(name: str) -> str:
    """Cut out the middle, since long names often differ only at one end."""
    half = _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[:half]}...{name[3 - half :]}"


def _width(text: str) -> int:
    """Return the cells that text takes in a terminal."""
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))
