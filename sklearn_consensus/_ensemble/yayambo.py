"""The Yayambo estimator."""

from collections.abc import Sequence
from typing import Any

from .._combiners.yayambo import YayamboCombiner
from .._core.docs import shared_docs
from .updates import UpdatableEnsemble


@shared_docs
class YayamboClassifier(UpdatableEnsemble):
    """An ensemble whose members' probabilities negotiate until they agree.

    The predictions are the paper's. By default probabilities are tempered, since the
    paper's are nearly one-hot. See :ref:`yayambo`.

    Parameters
    ----------
    $estimators
    $yayambo
    $weights
    $prefit_and_cv
    $running

    Attributes
    ----------
    $ensemble_attributes

    See Also
    --------
    ConsensusClassifier : An ensemble with any combiner, and with absent members.
    YayamboCombiner : The same rule on saved outputs.

    References
    ----------
    $yayambo_paper

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from sklearn.svm import SVC
    >>> from sklearn_consensus import YayamboClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> members = [GaussianNB(), KNeighborsClassifier(), SVC()]
    >>> clf = YayamboClassifier(members).fit(X, y)
    >>> clf.predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    def __init__(
        self,
        estimators: Sequence[Any],
        *,
        tol: float = 1e-6,
        max_rounds: int = 100,
        smoothing: float = 1e-6,
        output: str = "tempered",
        weights: Any = None,
        prefit: bool = False,
        cv: Any = "auto",
        keep_outputs: bool = False,
        memory: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimators = estimators
        self.tol = tol
        self.max_rounds = max_rounds
        self.smoothing = smoothing
        self.output = output
        self.weights = weights
        self.prefit = prefit
        self.cv = cv
        self.keep_outputs = keep_outputs
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _get_combiner(self) -> YayamboCombiner:
        return YayamboCombiner(
            tol=self.tol,
            max_rounds=self.max_rounds,
            smoothing=self.smoothing,
            output=self.output,
            weights=self.weights,
        )
