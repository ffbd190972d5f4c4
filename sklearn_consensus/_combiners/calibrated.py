"""The default combiner."""

import copy
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._core.blocks import cache_blocks
from .._core.docs import shared_docs
from .._core.warn import hold_back_warnings
from .._outputs.arrays import OutputArrays
from .._outputs.outputs import MemberOutputs, arrays_of, as_outputs, keep_used
from .._probability.calibration import (
    Solution,
    apply_pool,
    apply_pool_on_labels,
    fit_pool,
    fit_pool_on_labels,
    keep_together,
)
from .._probability.class_shift import estimate_shares, implied_shares
from .._validation.class_shares import read_class_shares
from .._validation.labels import ABSENT, preview
from .._validation.options import check_option, check_weights
from .._validation.target import weigh_labelled
from .base import BaseCombiner, Formula

# With fewer, a pool is about the plain mean, and estimating shares from it adds errors.
_FEWEST_LABELS = 50
# The penalty on the bias gives a rare class the probability of up to this many more rows.
# Taken for evidence, that could make it seem the most common class.
_SPARE_ROWS = 2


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
    class_shares_ : ndarray of shape (n_classes,)
        On the result of :meth:`adapted_to`, the class shares that it suits.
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
    _implied_shares: np.ndarray | None
    _before_adapting: tuple[np.ndarray, np.ndarray]  # the bias, and the shares it suits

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

    def _check_labels(
        self, classes: np.ndarray, y: np.ndarray, sample_weight: Any
    ) -> None:
        weights = check_weights(sample_weight, len(y), "sample_weight", "sample")
        seen = np.unique(y[(y != ABSENT) & (weights > 0)])
        if len(seen) == 1 < len(classes):
            raise ValueError(
                f"y holds only one class, {preview(classes[seen])}, among the samples "
                f"that count, but the members know {preview(classes)}. The pool would "
                "learn never to predict the others. Label samples of another class too, "
                "or use FixedRuleCombiner(), which needs no labels."
            )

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
        for adapted in ("class_shares_", "_before_adapting"):
            self.__dict__.pop(adapted, None)
        y, weights = weigh_labelled(y, sample_weight)
        y, weights = weigh_labelled(y, weights * self._class_factors(y, weights)[y])
        self._n_labels = int(np.count_nonzero(weights))
        progress = self._show_progress if self._shows_progress else None
        arrays = arrays_of(outputs)
        tested = None if arrays.folds is None else arrays.folds.tested
        partition = keep_together(tested, arrays.groups, y, weights)
        if arrays.has_probas:
            shape = arrays.shape_by_member
            self._model = fit_pool(
                arrays.read_probas,
                shape,
                y,
                weights,
                self.alpha,
                partition=partition,
                progress=progress,
                keep=self._keep_solution,
            )
        else:
            answers, n_classes = arrays.to_sparse(), arrays.shape[2]
            self._model = fit_pool_on_labels(
                answers,
                n_classes,
                y,
                weights,
                self.alpha,
                partition=partition,
                progress=progress,
                keep=self._keep_solution,
            )
        self.weights_ = self._model["shares"].copy()
        self._implied_shares = None
        if self._model.pop("bias_was_held"):
            self._implied_shares = self._find_implied_shares(arrays, y, weights)

    def _find_implied_shares(
        self, outputs: OutputArrays, y: np.ndarray, weights: np.ndarray
    ) -> np.ndarray | None:
        """A pool with a small bias follows the members' class shares, and not y's."""
        used, rows = self.used_positions(), np.flatnonzero(weights)
        if not len(rows := rows[outputs.take(rows, used).find_answered()]):
            return None
        probas = [
            self.combine(as_outputs(outputs.take(rows[block], used)))
            for block in cache_blocks(len(rows), self._row_size(outputs))
        ]
        return implied_shares(np.concatenate(probas), y[rows], weights[rows])

    def _trained_shares(self) -> np.ndarray:
        """Return the class shares that the probabilities suit, before any adapting."""
        if self._implied_shares is not None:
            return self._implied_shares
        shares = self._class_shares
        totals = shares * self._class_factors(np.arange(len(shares)), shares)
        return totals / totals.sum()

    @shared_docs
    def adapted_to(self, X: Any = None, *, class_shares: Any = None) -> Self:
        """Return a fitted copy whose probabilities suit other class shares.

        It assumes that each class looks as it did, and that only their shares have
        changed. See :ref:`class_shift`.

        Parameters
        ----------
        X : MemberOutputs or array-like, default=None
            The members' outputs on new samples, from which the shares are estimated.
        $class_shares

        Returns
        -------
        CalibratedPoolCombiner
            With the shares in ``class_shares_``. This one is unchanged.
        """
        self._check_fitted()
        if (X is None) == (class_shares is None):
            raise ValueError(
                "adapted_to takes either X, from which to estimate the class shares, or "
                "class_shares. Pass one of the two."
            )
        twin = copy.copy(self)
        if "_before_adapting" not in vars(self):
            twin._before_adapting = self._model["bias"], self._trained_shares()
        bias, trained = twin._before_adapting
        twin._model, seen = self._model | {"bias": bias}, trained > 0
        if X is None:
            shares = read_class_shares(class_shares, self.classes_)
            if shares[~seen].any():
                raise ValueError(
                    f"The classes {preview(self.classes_[~seen])} had no weight in fit, "
                    "so nothing is known of them. Give them the share 0, or fit on "
                    "rows that have them."
                )
        elif self._n_labels < _FEWEST_LABELS:
            raise ValueError(
                f"The pool learned from {self._n_labels} labels. Estimating class shares "
                f"needs calibrated probabilities, which take at least {_FEWEST_LABELS}. "
                "Train it on more labels, or pass class_shares."
            )
        else:
            shares = np.zeros(len(trained))
            probas = twin._answered_probas(X)[:, seen]
            suited = trained[seen] + _SPARE_ROWS / self._n_labels
            shares[seen] = estimate_shares(probas, suited / suited.sum())
        # A share of 0 becomes one that no evidence outweighs, as a graph takes no -inf.
        ratios = np.maximum(shares / np.where(seen, trained, 1), np.finfo(float).tiny)
        twin._model["bias"] = bias + np.log(ratios)
        twin.class_shares_, twin._class_shares = shares, shares.copy()
        return twin

    def _answered_probas(self, X: Any) -> np.ndarray:
        """Return the probabilities of the samples that some member answered."""
        nothing = np.full(len(self.classes_), np.nan)
        with hold_back_warnings():
            (probas,) = self._in_blocks(self._probabilities, X, lambda: nothing)
        if not len(probas := probas[~np.isnan(probas[:, 0])]):
            raise ValueError(
                "X has no sample that a member answered, so the class shares cannot be "
                "estimated. Pass some, or class_shares."
            )
        return probas

    def _keep_solution(self, solution: Solution) -> None:
        """A fitted combiner holds no training rows. See `RefittablePool`."""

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


class RefittablePool(CalibratedPoolCombiner):
    """A pool that can be fitted again without a member, in little time.

    It holds on to its training rows, so it is for use within one call.
    """

    def _keep_solution(self, solution: Solution) -> None:
        self._solution = solution

    def without(self, member: int) -> Self:
        """Return a copy that does not read the member."""
        if member not in self.used_positions():
            return self
        refitted, model = copy.copy(self), self._solution.without(member)
        refitted._model, refitted.weights_ = model, model["shares"]
        return refitted
