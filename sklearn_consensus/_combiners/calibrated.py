"""The default combiner."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.docs import shared_docs
from .._outputs.arrays import OutputArrays
from .._outputs.outputs import MemberOutputs, arrays_of
from .._probability.calibration import (
    apply_pool,
    apply_pool_on_labels,
    fit_pool,
    fit_pool_on_labels,
)
from .._validation.labels import preview
from .._validation.options import check_option, check_weights
from .base import BaseCombiner, Formula, keep_used, weigh_labelled


@shared_docs
class CalibratedPoolCombiner(BaseCombiner):
    """Learn how far to trust each member, and which classes it favours or confuses.

    This is the default combiner. It needs labels, and no tuning. See
    :ref:`calibrated_pool`.

    Parameters
    ----------
    alpha : "auto" or float, default="auto"
        Strength of the penalties. "auto" chooses it by cross-validation on the outputs.
    class_weight : "balanced", dict or None, default=None
        How much the samples of each class count. "balanced" makes all classes count
        alike, which trades precision for the recall of rare ones.
    $input

    Attributes
    ----------
    weights_ : ndarray of shape (n_members,)
        Each member's share of the result, or 0 if it is unused. They sum to 1.
    $combiner_attributes

    See Also
    --------
    ConsensusClassifier : A combiner around a list of members.
    GreedyCombiner : A weighted mean, chosen for a metric of your own.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import cross_val_score
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.svm import SVC
    >>> from sklearn_consensus import CalibratedPoolCombiner, cross_val_outputs
    >>> X, y = load_iris(return_X_y=True)
    >>> outputs = cross_val_outputs([GaussianNB(), SVC()], X, y)
    >>> print(cross_val_score(CalibratedPoolCombiner(), outputs, y).mean() > 0.9)
    True
    """

    requires_labels = True

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        class_weight: Any = None,
        input: str = "auto",
        classes: ArrayLike | None = None,
        missing_values: Any = np.nan,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.class_weight = class_weight
        self.input = input
        self.classes = classes
        self.missing_values = missing_values
        self.n_jobs = n_jobs

    def check_params(self, members: Sequence[str], has_y: bool) -> None:
        alpha: Any = self.alpha
        number = isinstance(alpha, Real) and not isinstance(alpha, bool)
        if not (0 < alpha < math.inf if number else str(alpha) == "auto"):
            raise ValueError(f"alpha must be 'auto' or a positive number; got {alpha!r}.")
        if not isinstance(self.class_weight, Mapping | None):
            check_option(self.class_weight, "class_weight, if not a dict,", ["balanced"])
        super().check_params(members, has_y)

    def _class_factors(self, y: np.ndarray, counts: np.ndarray) -> np.ndarray:
        if self.class_weight == "balanced":
            totals = np.bincount(y, counts, len(self.classes_))
            return totals[totals > 0].mean() / np.where(totals > 0, totals, np.inf)
        given = self.class_weight or {}
        # Where y was encoded on its way here, the user's labels are those of X.
        for labels in (self._user_labels().tolist(), self.classes_.tolist()):
            if set(given) <= set(labels):
                factors = [given.get(label, 1.0) for label in labels]
                return check_weights(factors, len(labels), "class_weight", "class")
        raise ValueError(
            f"class_weight has the keys {preview(list(given))}, but the classes are "
            f"{preview(self.classes_)}. Use those as its keys."
        )

    def learn(
        self, outputs: MemberOutputs, y: np.ndarray, sample_weight: np.ndarray
    ) -> None:
        y, weights = weigh_labelled(y, sample_weight)
        y, weights = weigh_labelled(y, weights * self._class_factors(y, weights)[y])
        progress = self._show_progress if self._shows_progress else None
        arrays = arrays_of(outputs)
        if arrays.has_probas:
            shape = arrays.shape_by_member
            self._model = fit_pool(
                arrays.read_probas, shape, y, weights, self.alpha, progress=progress
            )
        else:
            answers, n_classes = arrays.to_sparse(), arrays.shape[2]
            self._model = fit_pool_on_labels(
                answers, n_classes, y, weights, self.alpha, progress=progress
            )
        self.weights_ = self._model["shares"].copy()

    def _show_progress(self, message: str) -> None:
        print(f"[{type(self).__name__}] {message}", flush=True)

    def used_positions(self) -> np.ndarray:
        return self._model["shares"].nonzero()[0]

    def combine(self, outputs: MemberOutputs) -> np.ndarray:
        arrays = keep_used(outputs, self.used_positions())
        if arrays.has_probas:
            return apply_pool(self._model, arrays.probas_by_member())
        return apply_pool_on_labels(self._model, arrays.to_sparse())

    def _row_size(self, outputs: OutputArrays) -> int:
        return outputs.sparse_row_size()

    def formula(self) -> Formula:
        return Formula("calibrated", {"model": self._model})
