"""Yayambo's rounds for one sample."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._combiners.yayambo import YayamboCombiner
from .._core.docs import shared_docs
from .._probability.yayambo import yayambo_path
from .._validation import arrays
from .._validation.options import check_count
from .common import add_legend, check_names, make_axes, names_of_members, sample_outputs

_MARKERS = "os^DvPX*<>"


@shared_docs
class ConvergenceDisplay:
    """Each member's probabilities, round by round, for one sample.

    Create one with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    path : ndarray of shape (n_rounds + 1, n_members, n_classes)
        The result of :func:`yayambo_path`.
    member_names, class_names : list of str, default=None
        Names for the legend.

    Attributes
    ----------
    lines_ : list of matplotlib.lines.Line2D
        A line for each member and class that is shown.
    $figure

    See Also
    --------
    yayambo_path : The numbers that are drawn.

    Examples
    --------
    >>> from sklearn_consensus import ConvergenceDisplay
    >>> ConvergenceDisplay.from_predictions([[0.3, 0.7], [0.8, 0.2]]).path.shape
    (8, 2, 2)
    """

    def __init__(
        self,
        *,
        path: np.ndarray,
        member_names: Sequence[Any] | None = None,
        class_names: Sequence[Any] | None = None,
    ) -> None:
        self.path = path
        self.member_names = member_names
        self.class_names = class_names

    @shared_docs
    def plot(self, ax: Any = None, *, max_classes: int = 4, **kwargs: Any) -> Self:
        """Draw the rounds, with a colour for each class and a marker for each member.

        Parameters
        ----------
        $ax
        max_classes : int, default=4
            Show the winner and the classes with the highest peaks, this many in all.
        **kwargs : dict
            Passed to ``Axes.plot``.

        Returns
        -------
        ConvergenceDisplay
            This display.
        """
        _, n_members, n_classes = self.path.shape
        members = check_names(self.member_names, n_members, "member")
        classes = check_names(self.class_names, n_classes, "class")
        peak = self.path.max(axis=(0, 1)) + self.path[-1].mean(axis=0)
        shown = np.argsort(-peak, kind="stable")[
            : check_count(max_classes, "max_classes")
        ]
        ax = make_axes(ax)
        from matplotlib.cbook import normalize_kwargs
        from matplotlib.lines import Line2D

        self.lines_, key = [], []
        for colour, k in enumerate(shown):
            for m, marker in zip(range(n_members), cycle(_MARKERS)):
                style = {"color": f"C{colour}", "marker": marker, "alpha": 0.75}
                style |= normalize_kwargs(kwargs, Line2D)
                self.lines_ += ax.plot(self.path[:, m, k], **style)
            key.append(Line2D([], [], color=f"C{colour}", linewidth=3, label=classes[k]))
        if n_members <= len(_MARKERS):
            key += [
                Line2D([], [], color="0.35", marker=marker, linestyle="", label=name)
                for name, marker in zip(members, _MARKERS, strict=False)
            ]
        add_legend(ax, key, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        ax.set(xlabel="Round", ylabel="Probability", ylim=(-0.03, 1.03))
        ax.locator_params(axis="x", integer=True)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    @classmethod
    @shared_docs
    def from_estimator(
        cls, estimator: Any, X: Any, *, sample: int = 0, ax: Any = None, **kwargs: Any
    ) -> Self:
        """Draw the rounds of a fitted ensemble, for its members of positive weight.

        Parameters
        ----------
        estimator : YayamboClassifier, or ConsensusClassifier with a YayamboCombiner
            Fitted, or at the end of a fitted pipeline or search. The rounds come
            before tempering, so that does not show.
        $samples
        $sample
        $drawing

        Returns
        -------
        ConvergenceDisplay
            The display.
        """
        combiner, outputs, weights = sample_outputs(
            estimator, X, sample, YayamboCombiner, "YayamboClassifier"
        )
        return cls.from_predictions(
            outputs,
            weights=weights,
            tol=combiner.tol,
            max_rounds=combiner.max_rounds,
            smoothing=combiner.smoothing,
            ax=ax,
            **kwargs,
        )

    @classmethod
    @shared_docs
    def from_predictions(
        cls,
        probas: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        tol: float = 1e-6,
        max_rounds: int = 100,
        smoothing: float = 1e-6,
        member_names: Sequence[Any] | None = None,
        class_names: Sequence[Any] | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the rounds for one sample's saved probabilities.

        Parameters
        ----------
        probas : array-like of shape (n_members, n_classes)
            The members' probabilities.
        weights, tol, max_rounds, smoothing : object
            As in :func:`yayambo_path`.
        member_names, class_names : list of str, default=None
            Names for the legend. A DataFrame's columns name the classes by default.
        $drawing

        Returns
        -------
        ConvergenceDisplay
            The display.
        """
        path = yayambo_path(
            probas, weights=weights, tol=tol, max_rounds=max_rounds, smoothing=smoothing
        )
        if class_names is None:
            class_names = arrays.class_names(probas)
        member_names = names_of_members(probas, member_names)
        display = cls(path=path, member_names=member_names, class_names=class_names)
        return display.plot(ax, **kwargs)
