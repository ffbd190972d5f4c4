"""The rank consensus estimator."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.blocks import Arrays
from .._core.sums import weighted_mean
from .._rank.consensus import RankConsensusResult, Ranker, rank_result, warn_if_unproved
from .._validation.options import check_count
from .base import BaseConsensus
from .outputs import Outputs


class RankConsensusClassifier(BaseConsensus):
    """An ensemble that finds the ranking of the classes closest to its members'.

    Among optimal rankings, classes of higher mean probability come first. There is no
    ``predict_proba``, because a ranking is not a distribution;
    ``CalibratedClassifierCV`` supplies one. See :ref:`rank_consensus`.

    Parameters
    ----------
    estimators : list of (str, estimator), or list of estimator
        The members. A bare list is named as ``make_pipeline`` names steps. A member may
        be ``"drop"``, a ``FrozenEstimator`` or a :class:`FunctionClassifier`.
    distance : {"condorcet", "disagreement"}, default="condorcet"
        Count the pairs that a member orders the other way, or the classes that it
        puts in another place.
    solver : {"auto", "milp"}, default="auto"
        Both give the same Condorcet ranking. "milp" runs the paper's programme on every
        sample, and is far slower. It can be changed without fitting again.
    max_effort : "auto", float or None, default="auto"
        Bound on the work for one sample under the Condorcet distance. A number scales
        the automatic bound, and None lifts it. A call in which a sample reaches it
        gives one ``ConvergenceWarning``. It can be changed without fitting again.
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
        weights: ArrayLike | str | None = None,
        prefit: bool = False,
        cv: Any = 5,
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
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_options(self) -> dict[str, Any]:
        ranker = Ranker(np.ones(1), self.distance, self.solver, self.max_effort)
        return {"distance": ranker.distance}

    def _ranker(self, weights: np.ndarray) -> Ranker:
        return Ranker(weights, self._options["distance"], self.solver, self.max_effort)

    def _lead(self, outputs: Outputs, weights: np.ndarray, k: int) -> Arrays:
        return self._ranker(weights).lead(
            outputs.scores,
            lambda rows: weighted_mean(outputs.probas.take(rows, axis=1), weights),
            k,
        )

    def _rank(self, outputs: Outputs, weights: np.ndarray) -> Arrays:
        """Return what `Ranker.rank` does, and then the mean probabilities."""
        mean = weighted_mean(outputs.probas, weights)
        return *self._ranker(weights).rank(outputs.scores, mean), mean

    def _decide(self, outputs: Outputs, weights: np.ndarray) -> Arrays:
        order, optimal = self._lead(outputs, weights, 1)
        return order[:, 0], optimal

    def _report(self, fields: Arrays) -> None:
        warn_if_unproved(fields[0])

    def _from_ranks(self, X: Any, read: Callable[..., np.ndarray]) -> np.ndarray:
        """Keep only ``read(ranks, mean probabilities)`` of each block."""

        def fuser(outputs: Outputs, weights: np.ndarray) -> Arrays:
            _, optimal, ranks, _, mean = self._rank(outputs, weights)
            return read(ranks, mean), optimal

        result, optimal = self._fuse(X, fuser, tables=True)
        warn_if_unproved(optimal)
        return result

    def consensus(self, X: Any) -> RankConsensusResult:
        """Return the full result of :func:`rank_consensus`.

        Parameters
        ----------
        X : object
            Samples, passed to the members untouched.

        Returns
        -------
        RankConsensusResult
            Its columns point into ``classes_``.
        """
        fields = self._fuse(X, lambda *block: self._rank(*block)[:-1], tables=True)
        return rank_result(fields)

    def predict_ranks(self, X: Any) -> np.ndarray:
        """Return the rank of every class, from 1 for the best.

        Parameters
        ----------
        X : object
            Samples, passed to the members untouched.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns in the order of ``classes_``.
        """
        return self._from_ranks(X, lambda ranks, _: ranks)

    def predict_top_k(self, X: Any, k: int) -> np.ndarray:
        """Return the first ``k`` classes of the consensus.

        Parameters
        ----------
        X : object
            Samples, passed to the members untouched.
        k : int
            From 1 to the number of classes.

        Returns
        -------
        ndarray of shape (n_samples, k)
            Labels, best first.
        """
        self._check_fitted()
        k = check_count(k, "k", len(self.classes_))
        order, optimal = self._fuse(X, partial(self._lead, k=k), tables=k > 1)
        warn_if_unproved(optimal)
        return self.classes_[order]

    def decision_function(self, X: Any) -> np.ndarray:
        """Return ``n_classes - rank + mean probability / 2`` for each class.

        Its order is the consensus, and the second term makes ROC curves smooth.

        Parameters
        ----------
        X : object
            Samples, passed to the members untouched.

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
            Columns in the order of ``classes_``, or the second less the first.
        """
        scores = self._from_ranks(X, lambda r, mean: r.shape[1] - r + mean / 2)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores
