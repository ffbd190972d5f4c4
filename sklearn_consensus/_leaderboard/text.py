"""A leaderboard as a table of text, or of HTML."""

import html
import math
import unicodedata
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from .ranking import has_few_labels

if TYPE_CHECKING:
    from .board import Leaderboard

_N_TEXT_COLUMNS = 2
_TOO_FEW = "Too few labelled rows to be ranked:"


def as_text(board: "Leaderboard") -> str:
    rows = _cells(board)
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = []
        for j, (cell, width) in enumerate(zip(row, widths, strict=True)):
            padding = " " * (width - _width(cell))
            cells.append(cell + padding if j < _N_TEXT_COLUMNS else padding + cell)
        lines.append("  ".join(cells).rstrip())
    return "\n".join([_caption(board), lines[0], *_divide(lines[1:], board, _TOO_FEW)])


def as_html(board: "Leaderboard") -> str:
    def as_row(cells: list[str], tag: str, bold: bool = False) -> str:
        sides = ("left" if j < _N_TEXT_COLUMNS else "right" for j in range(len(cells)))
        inner = "".join(
            f'<{tag} style="text-align: {side}">{html.escape(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return ('<tr style="font-weight: bold">' if bold else "<tr>") + f"{inner}</tr>"

    headings, *rows = _cells(board)
    divider = f'<th colspan="{len(headings)}" style="text-align: left">{_TOO_FEW}</th>'
    lines = [as_row(row, "td", row[1] == "combiner") for row in rows]
    body = "\n".join(_divide(lines, board, f"<tr>{divider}</tr>"))
    # The classes are pandas' for its style, and MathJax's to leave dollar signs alone.
    return (
        '<table class="dataframe tex2jax_ignore mathjax_ignore">\n'
        f"<caption>{html.escape(_caption(board))}</caption>\n"
        f"<thead>{as_row(headings, 'th')}</thead>\n"
        f"<tbody>\n{body}\n</tbody>\n</table>"
    )


def find_best(board: "Leaderboard") -> int | None:
    """Return the position of the best member."""
    is_best = (board["kind"] == "member") & (board["name"] == board.best_member)
    return int(is_best.argmax()) if is_best.any() else None


def _divide(lines: list[str], board: "Leaderboard", divider: str) -> list[str]:
    """Put the divider before the rows that are set apart, which come last."""
    apart = has_few_labels(board["n_labelled"], find_best(board))
    first = apart.argmax()
    return [*lines[:first], divider, *lines[first:]] if apart.any() else lines


def _caption(board: "Leaderboard") -> str:
    rows = f"{board.n_samples:,} rows"
    if board.n_labelled < board.n_samples:
        rows += f" ({board.n_labelled:,} labelled)"
        if not board.uses_unlabelled_rows:
            rows = f"{board.n_labelled:,} labelled rows"
    caption = f"{board.scoring} on {rows}, with {describe_intervals(board)}."
    if board.best_member is not None:
        caption += f" Gains are over {printable(board.best_member)}."
    if not math.isnan(board.baseline):
        caption += f" The baseline is {format_numbers([board.baseline], board)[0]}"
        caption += "." if board.beats_baseline else ", and no row clearly beats it."
    return caption


def describe_intervals(board: "Leaderboard") -> str:
    return f"{100 * board.confidence_level:g}% intervals"


def _cells(board: "Leaderboard") -> list[list[str]]:
    """Return the headings, and then the rows."""

    def numbers(key: str, sign: str = "") -> list[str]:
        return format_numbers(board[key], board, sign)

    def intervals(prefix: str = "", sign: str = "") -> list[str]:
        low, high = f"{prefix}low", f"{prefix}high"
        ends = numbers(low, sign), numbers(high, sign), board[low] < board[high]
        return [
            f"[{a}, {b}]" if is_wide else "" for a, b, is_wide in zip(*ends, strict=True)
        ]

    columns = [
        ["name", *(printable(str(name)) for name in board["name"])],
        ["kind", *map(str, board["kind"])],
        ["score", *(score or "n/a" for score in numbers("score"))],
        ["interval", *intervals()],
        ["gain", *numbers("gain", "+")],
        ["interval", *intervals("gain_", "+")],
        ["answered", *map(_percent, board["answered"])],
    ]
    if (board["n_labelled"] < board.n_labelled).any():  # Otherwise the caption has it.
        columns.append(["n_labelled", *(f"{n:,}" for n in board["n_labelled"])])
    if not np.isnan(board["contribution"]).all():
        columns.append(["contribution", *numbers("contribution", "+")])
    if any(cells := intervals("contribution_", "+")):
        columns.append(["interval", *cells])
    return list(map(list, zip(*columns, strict=True)))


def format_numbers(
    values: Iterable[float], board: "Leaderboard", sign: str = ""
) -> list[str]:
    """Use enough decimals to show the width of the board's typical interval."""
    widths = (board["high"] - board["low"])[board["high"] > board["low"]]
    digits = 3 if not len(widths) or np.median(widths) >= 0.005 else 5
    return ["" if math.isnan(value) else f"{value:{sign}z.{digits}f}" for value in values]


def _percent(share: float) -> str:
    """Never round a gap, or an answer, away."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def printable(name: str) -> str:
    return name if name.isprintable() else repr(name)[1:-1]


def _width(text: str) -> int:
    """Return the cells that text takes in a terminal."""
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))
