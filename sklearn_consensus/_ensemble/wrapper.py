"""What the classifiers share that wrap one estimator, and score it in ``cv``."""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRouter, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._base.binding import Bindable
from .._base.nesting import tags_of, unfreeze
from .._combiners.adapter import combiners_in, refuse_lost_order
from .._combiners.base import BaseCombiner, encode_for_scoring
from .._core.docs import shared_docs
from .._held_out.fit_params import route_members
from .._held_out.groups import number_groups
from .._members.capabilities import inherit_tags, is_frozen, takes_groups
from .._members.cloning import cloneable
from .._members.libraries import count_features
from .._members.rows import read_target
from .._outputs.outputs import ids_of
from .._validation.grades import order_of_target
from .._validation.labels import ABSENT, list_missing
from .._validation.target import (
    align_sample_weight,
    encode_target,
    factorize_target,
    score_labels,
)
from .base import BaseEnsemble
from .held_out_predictions import Ask, Predictions, WrapperFolds, fit_and_predict_held_out

Params = dict[str, Any]


class BaseWrapper(ClassifierMixin, MetaEstimatorMixin, Bindable, BaseEstimator):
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
        truth, weights = self._encode_target(X, y), self._align_weights(X, sample_weight)
        return score_labels(predicted, truth, self.classes_, weights)

    def _ids_of(self, X: Any) -> Any:
        """Only saved outputs are matched to y by id."""
        return ids_of(X) if combiners_in(self.estimator) else None

    def _missing_values(self) -> list[Any]:
        model = unfreeze(self.estimator)
        combiners = combiners_in(getattr(model, "combiner", model))
        return [mark for c in combiners for mark in list_missing(c.missing_values)]

    def _encode_target(self, X: Any, y: Any) -> np.ndarray:
        if isinstance(model := unfreeze(self.estimator_), BaseCombiner):
            return encode_for_scoring(model, X, y)
        classes = np.asarray(self.estimator_.classes_).tolist()
        return encode_target(y, classes, self._ids_of(X), self._missing_values())

    def _align_weights(self, X: Any, sample_weight: Any) -> Any:
        return align_sample_weight(sample_weight, self._ids_of(X))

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


def estimator_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class AnyClassifierWrapper(BaseWrapper):
    """A wrapper of any classifier, which may learn from its held-out predictions."""

    def _check_estimator(self) -> None:
        tags = tags_of(self.estimator)
        if tags is None or tags.estimator_type != "classifier":
            raise TypeError(
                f"estimator must be a scikit-learn classifier; got {self.estimator!r}. "
                "Wrap any other trained model in FunctionClassifier."
            )

    def _fit_estimator(self, X: Any, y: Any, params: Params) -> None:
        """Fit ``estimator_``, where nothing has to be held out."""
        labels, (X, params) = self._read_target(X, y), self._by_position(X, params)
        self.estimator_.fit(X, labels, **self._route(params)[0])
        self.classes_ = np.asarray(self.estimator_.classes_)

    def _fit_and_predict(
        self, X: Any, y: Any, params: Params, ask: Ask, n_jobs: int | None
    ) -> Predictions:
        """Fit ``estimator_``, and ``ask`` it or its clones about rows new to them."""
        labels = self._read_target(X, y)
        if is_frozen(self.estimator_):
            self._refuse_other_labels(X, y)
        X, params = self._by_position(X, params)
        params, split_params = self._route(params)
        folds = WrapperFolds(self.cv, split_params, n_jobs)
        found = fit_and_predict_held_out(self.estimator_, X, labels, params, folds, ask)
        self.classes_ = np.asarray(self.estimator_.classes_)
        return found

    def _refuse_other_labels(self, X: Any, y: Any) -> None:
        check_is_fitted(self.estimator_)
        classes = np.asarray(self.estimator_.classes_)
        if not np.isin(self._encode_target(X, y), range(len(classes))).any():
            raise ValueError(
                f"y shares no label with the estimator's classes, {classes}. Pass y in "
                "the labels that the estimator predicts."
            )

    def _by_position(self, X: Any, params: Params) -> tuple[Any, Params]:
        """Put weights and groups in the order of saved outputs, as y has been put.

        A search around a combiner cuts them all by position.
        """
        if isinstance(self.estimator, BaseCombiner) or (ids := self._ids_of(X)) is None:
            return X, params
        params = dict(params)
        if "sample_weight" in params:
            params["sample_weight"] = align_sample_weight(params["sample_weight"], ids)
        if params.get("groups") is not None:
            params["groups"] = number_groups(params["groups"], len(X), ids)
        return X[:], params

    def _read_target(self, X: Any, y: Any) -> Any:
        """Return y in the order of X, with None for no label where that is allowed."""
        model = self.estimator
        refuse_lost_order([model], order_of_target(y))
        if y is None or isinstance(model, BaseCombiner):  # It reads y by itself.
            return y
        if not combiners_in(model):
            takes_gaps = is_frozen(model) or isinstance(model, BaseEnsemble)
            y = read_target(y, X, self._missing_values() if takes_gaps else None)
            return np.array(y.tolist(), object) if np.ma.isMaskedArray(y) else y
        labels, positions = factorize_target(y, ids_of(X))
        if ABSENT in positions or len({type(label) for label in labels}) > 1:
            return np.array([*labels, None], object)[positions]
        return np.array(labels)[positions]

    @available_if(estimator_has("predict_proba"))
    @shared_docs
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the estimator's probabilities.

        Parameters
        ----------
        $samples

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns in the order of ``classes_``.
        """
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    def __sklearn_clone__(self) -> Self:
        shell = copy.copy(self)
        shell.estimator = cloneable(self.estimator)
        return super(AnyClassifierWrapper, shell).__sklearn_clone__()
