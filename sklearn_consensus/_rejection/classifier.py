"""A classifier that can decline to answer."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._core.docs import shared_docs
from .._decision.classifier import can_lend_folds, fit_and_decide_held_out
from .._ensemble.wrapper import AnyClassifierWrapper, estimator_has
from .._held_out.splitting import (
    check_cv_option,
    first_tests,
)
from .._members.cloning import clone_model
from .._validation.labels import ABSENT
from .._validation.matching import NameIndex
from .._validation.options import check_n_jobs, check_share
from .confidence import predict_with_confidence
from .thresholds import threshold_for_coverage, threshold_for_risk


class RejectOptionClassifier(AnyClassifierWrapper):
    """Accept a classifier's predictions only where it is confident enough.

    ``predict`` always returns a class, so that scikit-learn's metrics work, and
    ``predict_selective`` says which predictions to trust. See :ref:`rejection`.

    Parameters
    ----------
    estimator : classifier
        Any classifier, pipeline or search. Its confidence is its
        ``predict_confidence``, else its probability of the class that it predicts,
        for which the softmax of its ``decision_function`` may stand in.
    max_risk : float, default=None
        Highest error rate among accepted samples. If no threshold can be shown to meet
        it, ``fit`` warns and everything is rejected.
    coverage : float, default=None
        Least share of samples to accept. Give this or ``max_risk``, not both. With
        neither, everything is accepted.
    confidence_level : float, default=0.95
        Probability with which ``max_risk`` must hold.
    cv : "auto", int, splitter or iterable, default="auto"
        The folds whose predictions set the threshold. With "auto", the folds that an
        ensemble runs for its combiner are reused, which saves most fits. So give any
        other ``cv`` to the ensemble. A ``FrozenEstimator``, a
        :class:`FunctionClassifier` or a ``prefit`` ensemble that learns nothing needs no
        folds: it is scored on the data given to ``fit``, which must be held out.
    n_jobs : int, default=None
        Jobs for the folds. The ensemble's ``n_jobs`` calls its members together.

    Attributes
    ----------
    estimator_ : classifier
        The estimator, fitted on all of the data.
    threshold_ : float
        Samples whose confidence is at least this are accepted.
    classes_ : ndarray of shape (n_classes,)
        The estimator's classes.
    n_features_in_ : int
        The estimator's, if it has one.
    feature_names_in_ : ndarray of shape (n_features,)
        The estimator's, if it has them.

    See Also
    --------
    RiskCoverageDisplay : The error rate at every threshold.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn_consensus import RejectOptionClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> clf = RejectOptionClassifier(GaussianNB(), coverage=0.8).fit(X, y)
    >>> clf.predict_selective(X[[0, 52]])
    (array([0, 2]), array([ True, False]))
    """

    def __init__(
        self,
        estimator: Any,
        *,
        max_risk: float | None = None,
        coverage: float | None = None,
        confidence_level: float = 0.95,
        cv: Any = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.max_risk = max_risk
        self.coverage = coverage
        self.confidence_level = confidence_level
        self.cv = cv
        self.n_jobs = n_jobs

    def _check_params(self) -> None:
        self._check_estimator()
        if self.max_risk is not None and self.coverage is not None:
            raise ValueError(
                "max_risk and coverage each set the threshold, so both cannot be "
                "given. Set one of them to None."
            )
        if self.max_risk is not None:
            check_share(self.max_risk, "max_risk")
        if self.coverage is not None:
            check_share(self.coverage, "coverage", one_allowed=True)
        check_share(self.confidence_level, "confidence_level")
        check_n_jobs(self.n_jobs)
        check_cv_option(self.cv)

    def fit(self, X: Any, y: ArrayLike, **fit_params: Any) -> Self:
        """Fit the estimator and choose the threshold.

        Parameters
        ----------
        X : object
            Training data, passed to the estimator untouched.
        y : array-like of shape (n_samples,)
            Labels. For a combiner, a prefit ensemble or a frozen model some may be
            missing, and the risk is that of the rest.
        **fit_params : dict
            Passed to the estimator's ``fit``, and ``groups`` to ``cv``; or routed, with
            metadata routing. Risk and coverage count samples without weights.

        Returns
        -------
        self : RejectOptionClassifier
            The fitted classifier.
        """
        self.__dict__.pop("threshold_", None)
        self._check_params()
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is "
                "None. The threshold is chosen from labelled samples."
            )
        model = self.estimator_ = clone_model(self.estimator)
        if self.max_risk is None and self.coverage is None:
            self._fit_estimator(X, y, fit_params)
            self.threshold_ = -math.inf
            return self

        if can_lend_folds(model, self.cv):
            params = self._route(fit_params)[0]
            found, rows = fit_and_decide_held_out(model, X, y, params, self.n_jobs)
            self.classes_ = model.classes_
        else:
            found, rows = self._fit_and_predict(
                X, y, fit_params, predict_with_confidence, self.n_jobs
            )
        predicted, confidence = found
        truth = self._encode_target(X, y)
        self.threshold_ = self._choose_threshold(predicted, confidence, rows, truth)
        return self

    def _choose_threshold(
        self,
        predicted: np.ndarray,
        confidence: np.ndarray,
        rows: np.ndarray,
        y: np.ndarray,
    ) -> float:
        """``y`` holds positions among the classes, and the rest is for its ``rows``."""
        if self.max_risk is None:
            assert self.coverage is not None
            return threshold_for_coverage(confidence, self.coverage)
        once = first_tests(rows)
        once = once[y[rows[once]] != ABSENT]
        found = NameIndex(self.classes_.tolist()).find(predicted[once].tolist())
        wrong = found != y[rows[once]]
        return threshold_for_risk(
            confidence[once], wrong, self.max_risk, self.confidence_level
        )

    @shared_docs
    def predict(self, X: Any) -> np.ndarray:
        """Return the estimator's class for every sample, accepted or not.

        Parameters
        ----------
        $samples

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels.
        """
        check_is_fitted(self)
        labels = self.estimator_.predict(X)
        return labels if np.ndim(labels) == 1 else np.ravel(labels)

    @shared_docs
    def predict_confidence(self, X: Any) -> np.ndarray:
        """Return the confidence that is compared with ``threshold_``.

        Parameters
        ----------
        $samples

        Returns
        -------
        ndarray of shape (n_samples,)
            Higher is more confident.
        """
        return self._predict_with_confidence(X)[1]

    def _predict_with_confidence(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return `predict` and `predict_confidence` from one pass."""
        check_is_fitted(self)
        return predict_with_confidence(self.estimator_, X)

    @shared_docs
    def predict_selective(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the predictions, and which of them are accepted.

        Parameters
        ----------
        $samples

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            As from ``predict``.
        accepted : ndarray of shape (n_samples,)
            True where the confidence reaches ``threshold_``.
        """
        labels, confidence = self._predict_with_confidence(X)
        return labels, confidence >= self.threshold_

    @available_if(estimator_has("decision_function"))
    @shared_docs
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the estimator's scores.

        Parameters
        ----------
        $samples

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
            As the estimator gives them.
        """
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    def __sklearn_is_fitted__(self) -> bool:
        return "threshold_" in vars(self)
