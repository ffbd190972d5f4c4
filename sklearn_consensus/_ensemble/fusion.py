"""The estimator for the fixed rules."""

from collections.abc import Sequence
from typing import Any

from .._combiners.fixed import FixedRuleCombiner
from .._core.docs import shared_docs
from .updates import UpdatableEnsemble


@shared_docs
class FusionRuleClassifier(UpdatableEnsemble):
    """An ensemble that fuses its members' probabilities by a fixed rule.

    The default equals a soft ``VotingClassifier``. As there, a tie goes to the first
    class. See :ref:`fixed_rules`.

    Parameters
    ----------
    $estimators
    $rule
    $weights
    $prefit_and_cv
    $running

    Attributes
    ----------
    $ensemble_attributes

    See Also
    --------
    ConsensusClassifier : An ensemble with any combiner, and with absent members.
    FixedRuleCombiner : The same rule on saved outputs.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from sklearn.svm import SVC
    >>> from sklearn_consensus import FusionRuleClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> members = [GaussianNB(), KNeighborsClassifier(), SVC()]
    >>> clf = FusionRuleClassifier(members, rule="borda").fit(X, y)
    >>> clf.predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    def __init__(
        self,
        estimators: Sequence[Any],
        *,
        rule: str = "sum",
        weights: Any = None,
        prefit: bool = False,
        cv: Any = "auto",
        keep_outputs: bool = False,
        memory: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimators = estimators
        self.rule = rule
        self.weights = weights
        self.prefit = prefit
        self.cv = cv
        self.keep_outputs = keep_outputs
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _get_combiner(self) -> FixedRuleCombiner:
        return FixedRuleCombiner(rule=self.rule, weights=self.weights, ties="first")
