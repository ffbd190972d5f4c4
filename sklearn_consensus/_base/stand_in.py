"""The classifier that a scorer is handed where there are only predictions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from .._core.columns import as_decision_function

Method = Callable[[Any], Any]


class StandIn(ClassifierMixin, BaseEstimator):
    """Its methods are the functions given, and it lacks those that are None.

    Any other attribute comes from ``model``, if it stands in for one.
    """

    def __init__(
        self,
        classes: np.ndarray,
        labels: Method,
        probas: Method | None = None,
        scores: Method | None = None,
        model: Any = None,
    ) -> None:
        self.classes = self.classes_ = classes
        self.labels, self.probas, self.scores, self.model = labels, probas, scores, model

    def predict(self, X: Any) -> np.ndarray:
        return self.labels(X)

    @available_if(lambda self: self.probas is not None)
    def predict_proba(self, X: Any) -> np.ndarray:
        assert self.probas is not None
        return self.probas(X)

    @available_if(lambda self: self.scores is not None)
    def decision_function(self, X: Any) -> np.ndarray:
        assert self.scores is not None
        return as_decision_function(self.scores(X))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or vars(self).get("model") is None:
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return getattr(self.model, name)
