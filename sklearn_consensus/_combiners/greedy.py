"""Greedy selection of members for any metric."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.docs import shared_docs
from .._outputs.arrays import OutputArrays
from .._outputs.outputs import MemberOutputs, arrays_of
from .._probability.greedy import select_members
from .._probability.rules import apply_rule
from .._validation.options import check_count
from .._validation.target import weigh_labelled
from .base import Formula
from .early_exit import ExactExit, MarginExit
from .scorers import check_scoring, make_metric
from .weighted import WeightedCombiner


@shared_docs
class GreedyCombiner(WeightedCombiner):
    """A weighted mean of the members, built step by step for the metric that you choose.

    Each step adds the member, new or used before, that gives the mean the best score.
    The weights are the counts after the best step. Log loss settles equal scores. A
    table in which over half of the answers are missing is refused. See :ref:`combiners`.

    Parameters
    ----------
    scoring : str or callable, default="neg_log_loss"
        Any scikit-learn scorer: a name, or the result of ``make_scorer``.
    n_steps : int, default=40
        The number of steps.
    max_members : int, default=None
        Use at most this many members.
    $input

    Attributes
    ----------
    weights_ : ndarray of shape (n_members,)
        Each member's share of the mean, or 0 if it is unused.
    $combiner_attributes

    See Also
    --------
    CalibratedPoolCombiner : The default, which also corrects the members' biases.

    References
    ----------
    Caruana, Niculescu-Mizil, Crew and Ksikes, "Ensemble Selection from Libraries of
    Models", ICML, 2004.

    Examples
    --------
    >>> from sklearn_consensus import GreedyCombiner
    >>> X = [[0.2, 0.6], [0.3, 0.4], [0.8, 0.5]]  # each member's probability of class 1
    >>> GreedyCombiner(scoring="roc_auc", input="proba").fit(X, [0, 0, 1]).weights_
    array([1., 0.])
    """

    requires_labels = True

    def __init__(
        self,
        *,
        scoring: Any = "neg_log_loss",
        n_steps: int = 40,
        max_members: int | None = None,
        input: str = "auto",
        classes: ArrayLike | None = None,
        missing_values: Any = np.nan,
        n_jobs: int | None = None,
    ) -> None:
        self.scoring = scoring
        self.n_steps = n_steps
        self.max_members = max_members
        self.input = input
        self.classes = classes
        self.missing_values = missing_values
        self.n_jobs = n_jobs

    def check_params(self, members: Sequence[str], has_y: bool) -> None:
        check_scoring(self.scoring)
        check_count(self.n_steps, "n_steps")
        if self.max_members is not None:
            check_count(self.max_members, "max_members")
        super().check_params(members, has_y)

    def learn(
        self, outputs: MemberOutputs, y: np.ndarray, sample_weight: np.ndarray
    ) -> None:
        y, weights = weigh_labelled(y, sample_weight)
        arrays, rows = arrays_of(outputs), np.flatnonzero(weights)
        self.weights_ = select_members(
            lambda rows, members: arrays.take(rows, members).probas_by_member(),
            arrays.shape_by_member,
            y,
            weights,
            # The scorer may name a class, so it sees the user's labels and not codes.
            metric=make_metric(self.scoring, self._user_labels(), y[rows], weights[rows]),
            class_shares=self._class_shares,
            n_steps=self.n_steps,
            max_members=self.max_members,
        )

    def combine(self, outputs: MemberOutputs) -> np.ndarray:
        arrays, weights = self._with_weights(outputs)
        present = arrays.present_by_member()
        return apply_rule(arrays.probas_by_member(), weights, "sum", present)[1]

    def early_exit(self) -> ExactExit:
        return MarginExit(
            self.weights_[self.used_positions()], OutputArrays.probas_by_member
        )

    def formula(self) -> Formula:
        weights = self.weights_[self.used_positions()]
        return Formula("fixed", {"weights": weights, "rule": "sum"})
