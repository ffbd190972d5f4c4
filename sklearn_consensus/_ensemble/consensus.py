"""The ensemble that takes any combiner."""

from collections.abc import Sequence
from typing import Any, Self

from .._base.answers import GivesConsensus, GivesProbas, GivesRanks
from .._combiners.calibrated import CalibratedPoolCombiner
from .._combiners.driving import needs_outputs, offers
from .._core.docs import shared_docs
from .._members.pool import ON_ERROR, Gaps
from .._validation.options import check_flag, check_option
from .base import Ensemble


@shared_docs
class ConsensusClassifier(GivesProbas, GivesRanks, GivesConsensus, Ensemble):
    """An ensemble of members, and a combiner that turns their outputs into an answer.

    A combiner that learns is fitted on the members' out-of-fold outputs, and one that
    does not costs no folds. ``predict_proba``, ``decision_function`` and the other
    methods exist where the combiner has them. See :ref:`combiners`.

    Parameters
    ----------
    $estimators
    combiner : classifier, default=None
        One of our combiners, or any classifier whose X has the shape
        (n_samples, n_members, n_classes). A fitted one inside ``FrozenEstimator`` is
        used as it is. None is :class:`CalibratedPoolCombiner`.
    $prefit_and_cv
    allow_absent : bool, default=False
        Take a member's row of NaN, or its label None, as no answer for that sample.
    on_member_error : {"raise", "absent"}, default="raise"
        With "absent", a member that raises in prediction gives no answer for that block
        of rows, with a warning. If all members raise, so does the ensemble.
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
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _combiner(self) -> Any:
        return CalibratedPoolCombiner() if self.combiner is None else self.combiner

    def _gaps(self) -> Gaps:
        return Gaps(
            check_flag(self.allow_absent, "allow_absent"),
            check_option(self.on_member_error, "on_member_error", ON_ERROR),
        )

    def _offers(self, method: str) -> bool:
        fitted = self.__sklearn_is_fitted__()
        return offers(self.combiner_ if fitted else self._combiner(), method)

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


def is_scored_as_it_is(model: Any) -> bool:
    """Whether ``model`` is a prefit ensemble that needs no folds to be assessed.

    One weight a member hardly overfits, but a trained combiner can.
    """
    if isinstance(model, ConsensusClassifier) and needs_outputs(model._combiner()):
        return False
    return isinstance(model, Ensemble) and bool(model.prefit)
