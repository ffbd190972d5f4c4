"""What the classifiers share that wrap one estimator, and score it in ``cv``."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRouter, process_routing

from .._base.state import Versioned
from .._core.docs import shared_docs
from .._held_out.fit_params import route_members
from .._members.capabilities import inherit_tags, takes_groups
from .._members.libraries import count_features
from .._validation.target import encode_target, score_labels

Params = dict[str, Any]


class BaseWrapper(ClassifierMixin, MetaEstimatorMixin, Versioned, BaseEstimator):
    estimator: Any
    estimator_: Any
    cv: Any

    def _route(self, params: Params) -> tuple[Params, Params]:
        """Return the arguments of the estimator's ``fit``, and of the splitter."""
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            return routed["estimator"]["fit"], routed["cv"]["split"]
        if "groups" not in params:
            return params, {}
        rest = dict(params)
        for_cv = {"groups": rest.pop("groups")}
        return (params if takes_groups(self.estimator) else rest), for_cv

    @shared_docs
    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the accuracy of ``predict`` on the samples that have a label.

        Parameters
        ----------
        $scoring_inputs

        Returns
        -------
        float
            The share of right predictions.
        """
        predicted = self.predict(X)
        return score_labels(
            predicted, self._encode_target(X, y), self.classes_, sample_weight
        )

    def _encode_target(self, X: Any, y: Any) -> np.ndarray:
        return encode_target(y, self.classes_.tolist())

    @property
    def n_features_in_(self) -> int:
        return count_features(self.estimator_) or self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.estimator_.feature_names_in_

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routing of metadata to the estimator and to ``cv``.

        Returns
        -------
        MetadataRouter
            The routing.
        """
        inner = [("estimator", self.estimator)]
        return route_members(type(self).__name__, inner, cv=self.cv).add_self_request(
            self
        )

    def __sklearn_tags__(self) -> Tags:
        return inherit_tags(super().__sklearn_tags__(), [self.estimator])
