"""Greedy selection of members for any metric."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.answers import GivesProbas
from .._core.docs import shared_docs
from .._outputs.labels import are_codes
from .._outputs.stack import Block, Stack
from .._probability.greedy import select_members
from .._probability.rules import apply_rule
from .._validation.options import check_count
from .base import Combiner, Fields, count_labelled, require_labels
from .exits import ExactExit, rule_exit
from .metrics import check_scoring, make_metric


@shared_docs
class GreedyCombiner(GivesProbas, Combiner):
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

    def _check(self, members: tuple[str, ...], has_y: bool) -> None:
        check_scoring(self.scoring)
        check_count(self.n_steps, "n_steps")
        if self.max_members is not None:
            check_count(self.max_members, "max_members")
        require_labels(self, has_y)

    def _learn(self, stack: Stack, y: np.ndarray, counts: np.ndarray) -> None:
        y, counts = count_labelled(y, counts)
        rows = np.flatnonzero(counts)
        # The scorer may name a class, so it sees the user's labels and not their codes.
        labels = self.classes_ if are_codes(self._labels) else self._labels
        self.weights_ = select_members(
            lambda rows, members: stack.read(rows, members).probas,
            stack.shape,
            y,
            counts,
            metric=make_metric(self.scoring, labels, y[rows], counts[rows]),
            class_shares=self._shares,
            n_steps=self.n_steps,
            max_members=self.max_members,
        )

    def _combine(self, block: Block, weights: np.ndarray) -> Fields:
        winner, probas = apply_rule(block.probas, weights, "sum", block.present)
        return {"winner": winner, "probas": probas}

    def _exit(self, weights: np.ndarray) -> ExactExit | None:
        return rule_exit("sum", weights)
