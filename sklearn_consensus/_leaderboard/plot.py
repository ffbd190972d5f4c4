"""A leaderboard as a plot of the scores and their intervals."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._plot.common import PLAIN_TEXT, make_axes
from .ranking import has_few_labels
from .text import describe_intervals, find_best, format_numbers, printable

if TYPE_CHECKING:
    from .board import Leaderboard

_STYLES = {"combiner": ("C1", "D"), "member": ("C0", "o")}
_INCHES_A_ROW, _LONGEST_LABEL = 0.22, 40
# With more rows than this, the scale is repeated at the top.
_MANY_ROWS = 30


def plot_board(board: "Leaderboard", ax: Any, max_members: int) -> Any:
    best = find_best(board)
    shown = ~has_few_labels(board["n_labelled"], best) & np.isfinite(board["score"])
    is_member = board["kind"] == "member"
    shown &= ~is_member | ((shown & is_member).cumsum() <= max_members)
    if best is not None:
        shown[best] = True
    rows = {key: column[shown] for key, column in board.items()}
    places, is_new = np.arange(np.count_nonzero(shown)), ax is None
    ax = make_axes(ax)
    if is_new:
        ax.figure.set_size_inches(6.4, 1.4 + _INCHES_A_ROW * max(len(places), 4))

    for kind, (colour, marker) in _STYLES.items():
        if (i := rows["kind"] == kind).any():
            ax.hlines(places[i], rows["low"][i], rows["high"][i], colour)
            ax.plot(rows["score"][i], places[i], marker, c=colour, ms=5, label=kind)
    if best is not None:
        ax.axvline(board["score"][best], c="grey", ls=":", zorder=0, label="best member")
    if np.isfinite(board.baseline):
        _draw_baseline(board, ax)

    inches, is_tall = ax.bbox.height / ax.figure.dpi, len(places) > _MANY_ROWS
    labels = [_shorten(printable(str(name))) for name in rows["name"]]
    size = min(10, 0.9 * 72 * inches / max(len(places), 1))
    ax.set_yticks(places, labels, size=size, **PLAIN_TEXT)
    ax.set_ylim(len(places) - 0.4, -0.6)
    left_out = f" ({len(places)} of {len(shown)} rows)" * (not shown.all())
    label = f"{board.scoring}, with {describe_intervals(board)}{left_out}"
    ax.set_xlabel(label, **PLAIN_TEXT)
    ax.tick_params(top=is_tall, labeltop=is_tall)
    ax.grid(color="0.92")
    ax.set_axisbelow(True)
    above = 1 + (0.25 if is_tall else 0) / inches
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, above), ncols=2, frameon=False)
    return ax


def _draw_baseline(board: "Leaderboard", ax: Any) -> None:
    """A baseline far below every row would squeeze them together, so it is only named."""
    left, right = ax.get_xlim()
    is_far = board.beats_baseline and left - board.baseline > right - left
    (value,) = format_numbers([board.baseline], board)
    label = f"baseline, {value}" + " (off the scale)" * bool(is_far)
    ax.axvline(board.baseline, c="C3", ls="--", lw=1, zorder=1, label=label)
    if is_far:
        ax.set_xlim(left, right)


def _shorten(name: str) -> str:
    """Cut out the middle, since long names often differ only at one end."""
    half = _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[:half]}...{name[3 - half :]}"
