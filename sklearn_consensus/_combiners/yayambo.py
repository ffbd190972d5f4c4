"""Yayambo as a combiner."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.answers import GivesConsensus, GivesProbas
from .._core.docs import shared_docs
from .._outputs.stack import Block, Stack
from .._probability.yayambo import YayamboResult, check_settings, run_yayambo
from .base import Fields, Query
from .weighted import WeightedCombiner

_FIELDS = ("winner", "probas", "n_rounds", "converged")


@shared_docs
class YayamboCombiner(GivesProbas, GivesConsensus, WeightedCombiner):
    """Let the members' probabilities negotiate until they agree.

    The labels are the paper's. By default the probabilities are tempered, since the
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

    def _check(self, members: tuple[str, ...], has_y: bool) -> None:
        self._checked_settings()
        super()._check(members, has_y)

    def _learn(self, stack: Stack, y: np.ndarray, counts: np.ndarray) -> None:
        super()._learn(stack, y, counts)
        self._settings = self._checked_settings()

    def _combine(
        self, block: Block, weights: np.ndarray, labels_only: bool = False
    ) -> Fields:
        fields = run_yayambo(
            block.probas,
            weights,
            labels_only=labels_only,
            present=block.present,
            **self._settings,
        )
        return dict(zip(_FIELDS, fields, strict=True))

    def _decide(self, block: Block, weights: np.ndarray) -> Fields:
        return self._combine(block, weights, labels_only=True)

    def _query(self, method: str, *args: Any) -> Query:
        if method != "consensus":
            return super()._query(method, *args)
        return Query(self._combine, _FIELDS, lambda f, _: YayamboResult(**f))
