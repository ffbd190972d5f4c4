"""The leaderboard as a value: a dict of columns that prints, renders and plots."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base.state import Versioned
from .._core.docs import shared_docs
from .plot import plot_board
from .text import as_html, as_text


class Leaderboard(Versioned, dict[str, np.ndarray]):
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
        interval. These intervals all hold together.
    ``answered``, ``n_labelled``
        The share of rows that were answered, and the number of those that have a label.
        Rows with too few of those to be ranked come last.
    ``contribution``, ``contribution_low``, ``contribution_high``
        For a member, what the first combiner's score loses without it, and its interval.
        It is NaN for a combiner, beyond ``max_contributions``, and if the first combiner
        is frozen or cannot be fitted without the member.

    Parameters
    ----------
    columns : dict of ndarray
        The columns.
    scoring : str
        The name of the score.
    confidence_level : float
        That of the intervals.
    best_member : str or None
        The member from which gains are measured. See :ref:`the guide <best_member>`.
    n_labelled, n_samples : int
        The number of rows with a true label, and of all rows.
    baseline : float, default=nan
        The score of always giving the class shares, and so predicting the most common
        class.
    beats_baseline : bool, default=True
        Whether any row is clearly better than that.
    uses_unlabelled_rows : bool, default=True
        Whether the rows without a label count in the scores, as they do for accuracy.

    See Also
    --------
    leaderboard : Makes one.

    Notes
    -----
    Where members answered different rows, the one whose interval starts highest sets the
    standard. The best member has the highest score among those with at least half as many
    labelled answers as that one. A row is set apart at the end, and is not plotted, if it
    has under 100 labelled answers, fewer than the best member, and under half as many as
    the busiest row.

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
        baseline: float = math.nan,
        beats_baseline: bool = True,
        uses_unlabelled_rows: bool = True,
    ) -> None:
        super().__init__(columns)
        self.scoring = scoring
        self.confidence_level = confidence_level
        self.best_member = best_member
        self.n_labelled = n_labelled
        self.n_samples = n_samples
        self.baseline = baseline
        self.beats_baseline = beats_baseline
        self.uses_unlabelled_rows = uses_unlabelled_rows

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)

    @shared_docs
    def plot(self, ax: Any = None, *, max_members: int = 100) -> Any:
        """Draw each score with its interval, and lines at the best member and baseline.

        Rows that have no score, or too few labels to be ranked, are left out.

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
        return plot_board(self, ax, max_members)
