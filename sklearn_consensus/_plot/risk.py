"""Risk against coverage."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._base.nesting import innermost
from .._combiners.adapter import combiners_in
from .._core.docs import shared_docs
from .._evaluation.risk import risk_coverage_curve
from .._members.rows import read_target
from .._outputs.outputs import ids_of
from .._rejection.classifier import RejectOptionClassifier
from .._rejection.confidence import predict_with_confidence
from .._validation.labels import to_labels
from .._validation.target import factorize_target
from .common import add_legend, make_axes


@shared_docs
class RiskCoverageDisplay:
    """The error rate among accepted samples, against the share accepted.

    Create one with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    coverage, risk, thresholds : ndarray of shape (n_thresholds,)
        The result of :func:`risk_coverage_curve`.
    threshold : float, default=None
        A threshold to mark on the curve.
    name : str, default=None
        Name for the legend.

    Attributes
    ----------
    line_ : matplotlib.lines.Line2D
        The curve.
    $figure

    See Also
    --------
    risk_coverage_curve : The numbers that are drawn.
    RejectOptionClassifier : Choose a point on the curve.

    Examples
    --------
    >>> from sklearn_consensus import RiskCoverageDisplay
    >>> RiskCoverageDisplay.from_predictions([0, 1], [0, 0], [0.9, 0.6]).risk
    array([0. , 0.5])
    """

    def __init__(
        self,
        *,
        coverage: np.ndarray,
        risk: np.ndarray,
        thresholds: np.ndarray,
        threshold: float | None = None,
        name: str | None = None,
    ) -> None:
        self.coverage = coverage
        self.risk = risk
        self.thresholds = thresholds
        self.threshold = threshold
        self.name = name

    @shared_docs
    def plot(self, ax: Any = None, *, name: str | None = None, **kwargs: Any) -> Self:
        """Draw the curve.

        Parameters
        ----------
        $ax
        name : str, default=None
            Name for the legend, in place of the display's name.
        **kwargs : dict
            Passed to ``Axes.plot``.

        Returns
        -------
        RiskCoverageDisplay
            This display.
        """
        ax = make_axes(ax)
        # With few distinct confidences only the points can be reached, so show them.
        name = self.name if name is None else name
        style = {"label": name, "marker": "." if len(self.risk) < 30 else ""}
        (self.line_,) = ax.plot(self.coverage, self.risk, **style | kwargs)
        named = [] if name in (None, "") or "label" in kwargs else [self.line_]
        if self.threshold is not None and (self.thresholds >= self.threshold).any():
            last = np.count_nonzero(self.thresholds >= self.threshold) - 1
            point = self.coverage[last], self.risk[last]
            label = f"threshold {max(self.threshold, self.thresholds[-1]):.3g}"
            named += ax.plot(*point, "o", color=self.line_.get_color(), label=label)
        ax.set(
            xlabel="Coverage (share accepted)",
            ylabel="Risk (error rate among accepted)",
            xlim=(0, 1.02),
        )
        add_legend(ax, named, loc="upper left")
        self.ax_, self.figure_ = ax, ax.figure
        return self

    @classmethod
    @shared_docs
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        *,
        name: str | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the curve of any fitted classifier.

        Parameters
        ----------
        estimator : classifier
            Its confidence is read as :class:`RejectOptionClassifier` reads it. If it is
            one of those, its threshold is marked.
        X : object
            Held-out samples.
        y : array-like of shape (n_samples,)
            Their labels.
        name : str, default=None
            Name for the legend. By default, the estimator's class.
        $drawing

        Returns
        -------
        RiskCoverageDisplay
            The display.
        """
        predicted, confidence = predict_with_confidence(estimator, X)
        final = innermost(estimator)[-1]
        if combiners_in(estimator):  # Saved outputs are matched to y by id.
            labels, positions = factorize_target(y, ids_of(X))
            y = to_labels(positions, np.array(labels))
        return cls.from_predictions(
            read_target(y, X),
            predicted,
            confidence,
            threshold=final.threshold_
            if isinstance(final, RejectOptionClassifier)
            else None,
            name=name or type(final).__name__,
            ax=ax,
            **kwargs,
        )

    @classmethod
    @shared_docs
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        y_score: ArrayLike,
        *,
        threshold: float | None = None,
        name: str | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the curve of saved predictions.

        Parameters
        ----------
        y_true, y_pred, y_score : array-like of shape (n_samples,)
            As in :func:`risk_coverage_curve`.
        threshold : float, default=None
            A threshold to mark on the curve.
        name : str, default=None
            Name for the legend.
        $drawing

        Returns
        -------
        RiskCoverageDisplay
            The display.
        """
        coverage, risk, thresholds = risk_coverage_curve(y_true, y_pred, y_score)
        return cls(
            coverage=coverage,
            risk=risk,
            thresholds=thresholds,
            threshold=threshold,
            name=name,
        ).plot(ax, **kwargs)
