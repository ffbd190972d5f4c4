"""The estimator for the fixed rules."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.blocks import Arrays
from .._probability.rules import RULES, FusionResult, apply_rule
from .._validation.options import check_option
from .base import BaseConsensus
from .outputs import Outputs


class FusionRuleClassifier(BaseConsensus):
    """An ensemble that fuses its members' probabilities by a fixed rule.

    The default equals a soft ``VotingClassifier``. See :ref:`fixed_rules`.

    Parameters
    ----------
    estimators : list of (str, estimator), or list of estimator
        The members. A bare list is named as ``make_pipeline`` names steps. A member may
        be ``"drop"``, a ``FrozenEstimator`` or a :class:`FunctionClassifier`.
    rule : str, default="sum"
        "sum", "product", "majority", "borda", "min", "max", "median" or "log_pool".
        "min", "max" and "median" refuse unequal and learned weights.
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
        weights: ArrayLike | str | None = None,
        prefit: bool = False,
        cv: Any = 5,
        memory: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimators = estimators
        self.rule = rule
        self.weights = weights
        self.prefit = prefit
        self.cv = cv
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_options(self) -> dict[str, Any]:
        return {"rule": check_option(self.rule, "rule", RULES)}

    def _apply(self, outputs: Outputs, weights: np.ndarray) -> Arrays:
        rule = self._options["rule"]
        stack = outputs.scores if RULES[rule].ordinal else outputs.probas
        return apply_rule(stack, weights, rule)

    def _decide(self, outputs: Outputs, weights: np.ndarray) -> Arrays:
        return self._apply(outputs, weights)[:1]

    def _confide(self, outputs: Outputs, weights: np.ndarray) -> Arrays:
        # A mean weighted by exponents is no probability that the pool believes in.
        if RULES[self._options["rule"]].exponents:
            return (self._apply(outputs, weights)[1].max(axis=1),)
        return super()._confide(outputs, weights)

    def consensus(self, X: Any) -> FusionResult:
        """Return the full result of :func:`fuse`.

        Parameters
        ----------
        X : object
            Samples, passed to the members untouched.

        Returns
        -------
        FusionResult
            Its columns point into ``classes_``.
        """
        winner, probas = self._fuse(X, self._apply)
        return FusionResult(winner=winner, probas=probas)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the fused probabilities.

        Parameters
        ----------
        X : object
            Samples, passed to the members untouched.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns in the order of ``classes_``.
        """
        return self._fuse(X, lambda *block: self._apply(*block)[1:])[0]
