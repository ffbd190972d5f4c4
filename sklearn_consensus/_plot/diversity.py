"""The heat map of pairwise diversity."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._core.docs import shared_docs
from .._evaluation.diversity import pairwise_diversity, read_members
from .._validation.target import encode_target
from .common import PLAIN_TEXT, check_names, find_ensemble, make_axes, names_of_members

# Beyond these numbers of members, values and then names would overlap.
_MAX_ANNOTATED, _MAX_NAMED = 12, 40


@shared_docs
class DiversityDisplay:
    """A heat map of how the members differ, pair by pair.

    Create one with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    diversity : ndarray of shape (n_members, n_members)
        The result of :func:`pairwise_diversity`.
    measure : str
        Its name, for the colour bar.
    member_names : list of str, default=None
        Names for the axes.

    Attributes
    ----------
    im_ : matplotlib.image.AxesImage
        The heat map.
    $figure

    See Also
    --------
    pairwise_diversity : The numbers that are drawn.

    Examples
    --------
    >>> from sklearn_consensus import DiversityDisplay
    >>> probas = [[[0.9, 0.1], [0.2, 0.8]], [[0.6, 0.4], [0.7, 0.3]]]
    >>> DiversityDisplay.from_predictions(probas).diversity
    array([[0. , 0.5],
           [0.5, 0. ]])
    """

    def __init__(
        self,
        *,
        diversity: np.ndarray,
        measure: str,
        member_names: Sequence[Any] | None = None,
    ) -> None:
        self.diversity = diversity
        self.measure = measure
        self.member_names = member_names

    @shared_docs
    def plot(self, ax: Any = None, *, colorbar: bool = True, **kwargs: Any) -> Self:
        """Draw the heat map. A pair with no sample in common is left blank.

        Parameters
        ----------
        $ax
        colorbar : bool, default=True
            Whether to add a colour bar.
        **kwargs : dict
            Passed to ``Axes.imshow``.

        Returns
        -------
        DiversityDisplay
            This display.
        """
        names = check_names(self.member_names, len(self.diversity), "member")
        ax = make_axes(ax)
        self.im_ = ax.imshow(self.diversity, **kwargs)
        if len(names) <= _MAX_NAMED:
            ax.set_xticks(range(len(names)), names, rotation=40, ha="right", **PLAIN_TEXT)
            ax.set_yticks(range(len(names)), names, **PLAIN_TEXT)
        if len(names) <= _MAX_ANNOTATED:
            light = self.im_.to_rgba(self.diversity)[..., :3] @ [0.3, 0.6, 0.1] > 0.5
            for (row, column), value in np.ndenumerate(self.diversity):
                colour = "black" if light[row, column] else "white"
                text = f"{value:.2f}" if abs(value) < 10 else f"{value:.0f}"
                if np.isnan(value):
                    colour, text = "grey", "n/a"
                ax.text(column, row, text, color=colour, ha="center", va="center", size=9)
        if colorbar:
            ax.figure.colorbar(self.im_, ax=ax, label=self.measure.replace("_", " "))
        self.ax_, self.figure_ = ax, ax.figure
        return self

    @classmethod
    @shared_docs
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike | None = None,
        *,
        measure: str = "disagreement",
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the diversity of a fitted ensemble's members.

        Parameters
        ----------
        estimator : ensemble
            Any of ours, fitted, or at the end of a fitted pipeline or search.
        $samples
        y : array-like of shape (n_samples,), default=None
            Their labels, for the measures that need them.
        measure : str, default="disagreement"
            As in :func:`pairwise_diversity`.
        $drawing

        Returns
        -------
        DiversityDisplay
            The display.
        """
        ensemble, X = find_ensemble(estimator, X)
        if y is not None:  # Refuse codes, which saved outputs would take for columns.
            encode_target(y, ensemble.classes_.tolist())
        return cls.from_predictions(
            ensemble.member_outputs(X), y, measure=measure, ax=ax, **kwargs
        )

    @classmethod
    @shared_docs
    def from_predictions(
        cls,
        probas: ArrayLike,
        y: ArrayLike | None = None,
        *,
        measure: str = "disagreement",
        member_names: Sequence[Any] | None = None,
        input: str = "auto",
        classes: ArrayLike | None = None,
        missing_values: Any = np.nan,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the diversity of saved outputs.

        Parameters
        ----------
        probas, y : array-like
            As in :func:`pairwise_diversity`.
        measure : str, default="disagreement"
            As in :func:`pairwise_diversity`.
        member_names : list of str, default=None
            Names for the axes.
        $reading
        $drawing

        Returns
        -------
        DiversityDisplay
            The display.
        """
        probas, y = read_members(probas, y, input, classes, missing_values)
        diversity = pairwise_diversity(
            probas, y, measure=measure, missing_values=missing_values
        )
        member_names = names_of_members(probas, member_names)
        display = cls(diversity=diversity, measure=measure, member_names=member_names)
        return display.plot(ax, **kwargs)
