"""The Yayambo estimator."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.blocks import Arrays
from .._probability.yayambo import (
    YayamboResult,
    check_settings,
    run_yayambo,
    yayambo_result,
)
from .base import BaseConsensus
from .outputs import Outputs


class YayamboClassifier(BaseConsensus):
    """An ensemble whose members' probabilities negotiate until they agree.

    See :ref:`yayambo`.

    Parameters
    ----------
    estimators : list of (str, estimator), or list of estimator
        The members. A bare list is named as ``make_pipeline`` names steps. A member may
        be ``"drop"``, a ``FrozenEstimator`` or a :class:`FunctionClassifier`.
    tol : float, default=1e-6
        A sample stops once a round changes it by less than this.
    max_rounds : int, default=100
        A sample stops after this many rounds.
    smoothing : float, default=1e-6
        Added to probabilities inside the logarithm.
    output : {"consensus", "tempered"}, default="consensus"
        "consensus" is the paper's output, which is nearly one-hot. "tempered" is
        smooth, for log loss and ROC curves. ``predict`` follows the one chosen.
    weights : array-like, {"likelihood", "spectral"} or None, default=None
        One non-negative weight for each entry of ``estimators``, or how to learn them.
        See :ref:`weights`.
    prefit : bool, default=False
        Use all members as they are. ``fit()`` then needs no data, and ``clone`` keeps
        them fitted.
    cv : int, splitter or iterable, default=5
        The folds in which unfitted members are scored for learned weights.
    memory : str or joblib.Memory, default=None
        Where to cache the members' fits, as in ``Pipeline``.
    n_jobs : int, default=None
        Jobs for fitting members, and threads for fusing their outputs.
    verbose : bool, default=False
        Show progress over members in ``fit`` and over blocks of rows in prediction.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted union of the labels in y and of the members' classes.
    estimators_ : list of estimator
        The fitted members, without dropped ones.
    named_estimators_ : Bunch
        The fitted members by name.
    weights_ : ndarray of shape (n_members,)
        The weight of each entry of ``estimators_``.
    n_features_in_ : int
        From X or, after a ``fit()`` without data, from the members if they agree.
    feature_names_in_ : ndarray of shape (n_features,)
        Likewise, if the features have names.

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
        output: str = "consensus",
        weights: ArrayLike | str | None = None,
        prefit: bool = False,
        cv: Any = 5,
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
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_options(self) -> dict[str, Any]:
        return check_settings(self.tol, self.max_rounds, self.smoothing, self.output)

    def _negotiate(self, outputs: Outputs, weights: np.ndarray) -> Arrays:
        return run_yayambo(outputs.probas, weights, **self._options)

    def _decide(self, outputs: Outputs, weights: np.ndarray) -> Arrays:
        fields = run_yayambo(outputs.probas, weights, labels_only=True, **self._options)
        return fields[:1]

    def consensus(self, X: Any) -> YayamboResult:
        """Return the full result of :func:`yayambo`.

        Parameters
        ----------
        X : object
            Samples, passed to the members untouched.

        Returns
        -------
        YayamboResult
            Its columns point into ``classes_``.
        """
        return yayambo_result(self._fuse(X, self._negotiate))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the fused probabilities, which are nearly one-hot unless tempered.

        Parameters
        ----------
        X : object
            Samples, passed to the members untouched.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns in the order of ``classes_``.
        """
        return self._fuse(X, lambda *block: self._negotiate(*block)[1:2])[0]
