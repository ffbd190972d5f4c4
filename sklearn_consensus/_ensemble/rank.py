"""The rank consensus estimator."""

import copy
from collections.abc import Sequence
from typing import Any

from .._combiners.rank import RankCombiner
from .._core.docs import shared_docs
from .updates import UpdatableEnsemble


@shared_docs
class RankConsensusClassifier(UpdatableEnsemble):
    """An ensemble that finds the ranking of the classes closest to its members'.

    Among optimal rankings, classes of higher mean probability come first. There is no
    ``predict_proba``, because a ranking is not a distribution;
    ``CalibratedClassifierCV`` supplies one. See :ref:`rank_consensus`.

    Parameters
    ----------
    $estimators
    $rank
    $weights
    $prefit_and_cv
    $running

    Attributes
    ----------
    $ensemble_attributes

    See Also
    --------
    ConsensusClassifier : An ensemble with any combiner, and with absent members.
    RankCombiner : The same rule on saved outputs.

    References
    ----------
    $rank_paper

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from sklearn.svm import SVC
    >>> from sklearn_consensus import RankConsensusClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> members = [GaussianNB(), KNeighborsClassifier(), SVC()]
    >>> clf = RankConsensusClassifier(members).fit(X, y)
    >>> clf.predict_top_k(X[[0, 100]], 2)
    array([[0, 1],
           [2, 1]])
    """

    def __init__(
        self,
        estimators: Sequence[Any],
        *,
        distance: str = "condorcet",
        solver: str = "auto",
        max_effort: float | str | None = "auto",
        weights: Any = None,
        prefit: bool = False,
        cv: Any = "auto",
        keep_outputs: bool = False,
        memory: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimators = estimators
        self.distance = distance
        self.solver = solver
        self.max_effort = max_effort
        self.weights = weights
        self.prefit = prefit
        self.cv = cv
        self.keep_outputs = keep_outputs
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _get_combiner(self) -> RankCombiner:
        return RankCombiner(
            distance=self.distance,
            solver=self.solver,
            max_effort=self.max_effort,
            weights=self.weights,
        )

    def _ready_combiner(self) -> Any:
        """``solver`` and ``max_effort`` take effect without fitting again."""
        combiner: Any = super()._ready_combiner()
        if (combiner.solver, combiner.max_effort) != (self.solver, self.max_effort):
            combiner = copy.copy(combiner)
            combiner.solver, combiner.max_effort = self.solver, self.max_effort
        return combiner
