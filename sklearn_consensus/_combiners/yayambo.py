"""Yayambo as a combiner."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.blocks import Arrays
from .._core.docs import shared_docs
from .._outputs.arrays import OutputArrays
from .._outputs.outputs import MemberOutputs
from .._probability.yayambo import (
    YayamboResult,
    check_settings,
    run_yayambo,
    yayambo_result,
)
from .base import Formula
from .weighted import RuleCombiner


@shared_docs
class YayamboCombiner(RuleCombiner):
    """Let the members' probabilities negotiate until they agree.

    The predictions are the paper's. By default probabilities are tempered, since the
    paper's are nearly one-hot. See :ref:`yayambo`.

    Parameters
    ----------
    $yayambo
    $weights
    $input

    Attributes
    ----------
    weights_ : ndarray of shape (n_members,)
        The weight of each member.
    $combiner_attributes

    See Also
    --------
    YayamboClassifier : This combiner around a list of members.
    yayambo : The same rule as a function.

    References
    ----------
    $yayambo_paper

    Examples
    --------
    >>> from sklearn_consensus import YayamboCombiner
    >>> X = [[0.7, 0.2]]  # two members' probabilities of the second class
    >>> combiner = YayamboCombiner(input="proba").fit(X)
    >>> combiner.predict_proba(X).round(3)
    array([[0.568, 0.432]])
    """

    def __init__(
        self,
        *,
        tol: float = 1e-6,
        max_rounds: int = 100,
        smoothing: float = 1e-6,
        output: str = "tempered",
        weights: Any = None,
        input: str = "auto",
        classes: ArrayLike | None = None,
        missing_values: Any = np.nan,
        n_jobs: int | None = None,
    ) -> None:
        self.tol = tol
        self.max_rounds = max_rounds
        self.smoothing = smoothing
        self.output = output
        self.weights = weights
        self.input = input
        self.classes = classes
        self.missing_values = missing_values
        self.n_jobs = n_jobs

    def _checked_settings(self) -> dict[str, Any]:
        return check_settings(self.tol, self.max_rounds, self.smoothing, self.output)

    def check_params(self, members: Sequence[str], has_y: bool) -> None:
        self._checked_settings()
        super().check_params(members, has_y)

    def _store_settings(self, outputs: OutputArrays) -> None:
        self._settings = self._checked_settings()

    def check_members(self, outputs: MemberOutputs) -> None:
        self._refuse_vetoed_classes(outputs, "Yayambo")

    def combine(self, outputs: MemberOutputs) -> np.ndarray:
        return self._negotiate(outputs)[1]

    def choose(self, outputs: MemberOutputs) -> np.ndarray:
        return self._negotiate(outputs, labels_only=True)[0]

    def choose_with_confidence(self, outputs: MemberOutputs) -> Arrays:
        return self._with_mean_probability(outputs)

    def _negotiate(self, outputs: MemberOutputs, labels_only: bool = False) -> Arrays:
        arrays, weights = self._with_weights(outputs)
        return run_yayambo(
            arrays.probas_by_member(),
            weights,
            labels_only=labels_only,
            present=arrays.present_by_member(),
            **self._settings,
        )

    @shared_docs
    def consensus(self, X: Any) -> YayamboResult:
        """$consensus"""

        def fallback() -> tuple[Any, ...]:
            return self._likeliest_class(), self._shares_of_classes(), np.intp(0), True

        return yayambo_result(self._in_blocks(self._negotiate, X, fallback))

    def formula(self) -> Formula:
        weights = self.weights_[self.used_positions()]
        return Formula("yayambo", {"weights": weights, **self._settings})
