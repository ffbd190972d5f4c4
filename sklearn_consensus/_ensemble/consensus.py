"""The ensemble that takes any combiner."""

from collections.abc import Sequence
from typing import Any, Self

from .._combiners.calibrated import CalibratedPoolCombiner
from .._core.docs import shared_docs
from .updates import UpdatableEnsemble


@shared_docs
class ConsensusClassifier(UpdatableEnsemble):
    """An ensemble of members, and a combiner that turns their outputs into an answer.

    A combiner that learns is fitted on the members' out-of-fold outputs, and one that
    does not costs no folds. ``predict_proba``, ``decision_function`` and the other
    methods exist where the combiner has them. See :ref:`combiners`.

    Parameters
    ----------
    $estimators
    combiner : classifier, default=None
        A :class:`BaseCombiner`, or any classifier, which then gets the table of
        :meth:`transform`. A fitted one inside ``FrozenEstimator`` is used as it is. None
        is :class:`CalibratedPoolCombiner`.
    $prefit_and_cv
    $absence
    $running

    Attributes
    ----------
    $ensemble_attributes

    See Also
    --------
    YayamboClassifier : This ensemble with a :class:`YayamboCombiner`.
    RankConsensusClassifier : This ensemble with a :class:`RankCombiner`.
    FusionRuleClassifier : This ensemble with a :class:`FixedRuleCombiner`.
    cross_val_outputs : The out-of-fold outputs, to keep and reuse.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from sklearn.svm import SVC
    >>> from sklearn_consensus import ConsensusClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> members = [GaussianNB(), KNeighborsClassifier(), SVC()]
    >>> ConsensusClassifier(members).fit(X, y).predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    def __init__(
        self,
        estimators: Sequence[Any],
        combiner: Any = None,
        *,
        prefit: bool = False,
        cv: Any = "auto",
        allow_absent: bool = False,
        on_member_error: str = "raise",
        keep_outputs: bool = False,
        memory: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimators = estimators
        self.combiner = combiner
        self.prefit = prefit
        self.cv = cv
        self.allow_absent = allow_absent
        self.on_member_error = on_member_error
        self.keep_outputs = keep_outputs
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _get_combiner(self) -> Any:
        return CalibratedPoolCombiner() if self.combiner is None else self.combiner

    def _set_combiner(self, combiner: Any) -> None:
        if self.combiner is not None:
            self.combiner = combiner

    def _replace_combiner(self, combiner: Any) -> None:
        self.combiner = combiner

    def set_params(self, **params: Any) -> Self:
        """Set parameters, replace members, or drop them.

        Parameters
        ----------
        **params : dict
            As for the other ensembles, and ``combiner__param``, which also reaches the
            default combiner.

        Returns
        -------
        self : ConsensusClassifier
            The ensemble.
        """
        nested = any(key.startswith("combiner__") for key in params)
        if nested and params.get("combiner", self.combiner) is None:
            params["combiner"] = CalibratedPoolCombiner()
        return super().set_params(**params)
