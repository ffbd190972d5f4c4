"""A classifier that decides by costs, for a metric, or on ordered classes."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._base.nesting import innermost
from .._base.state import State
from .._combiners.adapter import holds_decision
from .._combiners.base import BaseCombiner
from .._core.docs import shared_docs
from .._ensemble.held_out_predictions import Predictions
from .._ensemble.routing import shows_sample_weight
from .._ensemble.training import FOR_COMBINER
from .._ensemble.wrapper import AnyClassifierWrapper
from .._held_out.splitting import can_share_folds
from .._members.capabilities import can_be_weighted, is_frozen
from .._members.cloning import clone_model
from .._outputs.reading import read_input
from .._validation.grades import check_order, order_of_target
from .._validation.labels import list_missing, preview
from .._validation.options import check_weights
from .combiner import DecisionAdapter
from .costs import decide
from .options import check_options, choose_costs, refuse_without_probabilities
from .probabilities import (
    ask_in_fold,
    ask_probabilities,
    ask_with_answered,
    confidence_in,
)
from .tuning import Sample

_N_FOLDS = 5


def _weighs_as_repeats(model: Any) -> bool:
    """Whether a weight equals repeating the row. Inner folds would split the repeats."""
    return is_frozen(model) or (can_be_weighted(model) and not hasattr(model, "cv"))


class DecisionClassifier(AnyClassifierWrapper):
    """Predict the class of least cost, or the one that suits a metric.

    It changes ``predict``, and never ``predict_proba``. With neither ``costs`` nor
    ``scoring`` it predicts the most probable class. It can also be an ensemble's
    ``combiner``. See :ref:`decisions`.

    Parameters
    ----------
    estimator : classifier
        An ensemble, a combiner, or any other classifier that has ``predict_proba``.
    costs : dict, DataFrame, array-like, "absolute" or "squared", default=None
        Predict the class of least expected cost. A dict has the form
        ``{(true, predicted): cost}``, and a mistake that it does not list costs 1. A
        table has a row for each true class and a column for each predicted one. Without
        names, those follow ``order`` if it is given, and else ``classes_``. For ordered
        classes, "absolute" gives the median class and "squared" the one nearest the mean.
    scoring : str or callable, default=None
        Tune the decision on held-out probabilities, for a scorer of predicted classes
        such as "balanced_accuracy". Give this or ``costs``, not both.
    order : array-like, default=None
        The classes from lowest to highest. Numbers count by their values, and other
        classes by their places. For ``costs``, numbers need no order. With ``scoring``,
        an order makes the decision a set of cut points on the expected grade. An ordered
        Categorical y brings its order, but not through an ensemble or another wrapper.
        A combiner of answers that has no ``classes`` takes the order as those.
    cv : "auto", int, splitter or iterable, default="auto"
        The folds whose probabilities ``scoring`` is tuned on. With "auto", the folds that
        an ensemble runs for its combiner are reused, so give any other ``cv`` to the
        ensemble. A frozen model, or a combiner that learns nothing, needs no folds: it is
        scored on the data given to ``fit``, which must be held out.

    Attributes
    ----------
    estimator_ : classifier
        The estimator, fitted on all of the data.
    costs_ : ndarray of shape (n_classes, n_classes)
        The costs that were given or tuned, with a row for each true class. Of classes
        with the same expected cost, the most probable is predicted.
    classes_ : ndarray of shape (n_classes,)
        The estimator's classes.
    n_features_in_ : int
        The estimator's, if it has one.
    feature_names_in_ : ndarray of shape (n_features,)
        The estimator's, if it has them.

    See Also
    --------
    RejectOptionClassifier : Declines the samples that a classifier is unsure of.

    Examples
    --------
    >>> from sklearn_consensus import DecisionClassifier, FixedRuleCombiner
    >>> ratings = [[1, 4, 5]]
    >>> clf = DecisionClassifier(FixedRuleCombiner(), order=[1, 2, 3, 4, 5])
    >>> clf.set_params(costs="absolute").fit(ratings).predict(ratings)
    array([4])
    >>> clf.set_params(costs="squared").fit(ratings).predict(ratings)
    array([3])
    """

    classes_: np.ndarray
    costs_: np.ndarray

    # The score is weighted, whether or not the estimator asks for the weights too.
    __metadata_request__fit: ClassVar = {"sample_weight": True}

    def __init__(
        self,
        estimator: Any,
        *,
        costs: Any = None,
        scoring: Any = None,
        order: ArrayLike | None = None,
        cv: Any = "auto",
    ) -> None:
        self.estimator = estimator
        self.costs = costs
        self.scoring = scoring
        self.order = order
        self.cv = cv

    @shows_sample_weight(lambda self: _weighs_as_repeats(self.estimator))
    def fit(
        self,
        X: Any = None,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **fit_params: Any,
    ) -> Self:
        """Fit the estimator, and read or tune the costs.

        Parameters
        ----------
        X : object, default=None
            Training data, passed to the estimator untouched.
        y : array-like of shape (n_samples,), default=None
            Labels. ``costs`` needs them only if the estimator does. Some may be missing
            for a combiner, a prefit ensemble or a frozen model.
        sample_weight : array-like of shape (n_samples,), default=None
            Counts in ``scoring``. It also goes to the estimator, which with metadata
            routing has to request it.
        **fit_params : dict
            Passed to the estimator's ``fit``, and ``groups`` to ``cv``; or routed, with
            metadata routing. An ensemble's ``combiner__sample_weight`` counts in
            ``scoring`` too.

        Returns
        -------
        self : DecisionClassifier
            The fitted classifier.
        """
        if sample_weight is not None:
            fit_params["sample_weight"] = sample_weight
        self._fit(X, y, fit_params, hold_out=self.scoring is not None)
        return self

    def _fit(
        self,
        X: Any,
        y: Any,
        params: dict[str, Any],
        hold_out: bool,
        n_jobs: int | None = None,
    ) -> tuple[Sample, np.ndarray, np.ndarray] | None:
        """With ``hold_out``, return the sample, what was answered, and its rows."""
        self._refuse_fit_in_ensemble()
        self.__dict__.pop("costs_", None)
        self._check_estimator()
        check_options(self, y is not None)
        order = self.order
        # A table without names follows only an order that was given with it.
        if order is None and (self.costs is None or isinstance(self.costs, str)):
            order = order_of_target(y)
        self._order = order
        scale = self.order if self.costs is None else order
        self.estimator_ = _on_whole_scale(clone_model(self.estimator), X, scale)
        if not hold_out:
            self._fit_estimator(X, y, params)
            refuse_without_probabilities(self.estimator_)
            self.costs_ = choose_costs(self, self.classes_, order, None)
            return None

        ask = partial(ask_in_fold, self.estimator_)
        (probas, answered), rows = self._fit_and_predict(X, y, params, ask, n_jobs)
        truth = self._encode_target(X, y)
        given = params.get(FOR_COMBINER, params.get("sample_weight"))
        weights = self._align_weights(X, given)
        weights = check_weights(weights, len(truth), "sample_weight", "sample")
        sample = Sample(probas, truth[rows], weights[rows])
        if self.scoring is not None and len(np.unique(sample.labelled().y)) < 2:
            raise ValueError(
                "Tuning for scoring needs held-out labels of at least two of the classes "
                f"{preview(self.classes_)}. Label more samples, or give costs."
            )
        self.costs_ = choose_costs(self, self.classes_, order, sample)
        return sample, answered, rows

    @shared_docs
    def predict(self, X: Any) -> np.ndarray:
        """Return the class of least expected cost under ``costs_``.

        Parameters
        ----------
        $samples

        Returns
        -------
        ndarray of shape (n_samples,)
            Predictions, from ``classes_``.
        """
        check_is_fitted(self)
        return self.classes_[decide(ask_probabilities(self.estimator_, X), self.costs_)]

    @shared_docs
    def predict_confidence(self, X: Any) -> np.ndarray:
        """Return the probability of the predicted class, or 0 where no member answered.

        Parameters
        ----------
        $samples

        Returns
        -------
        ndarray of shape (n_samples,)
            Values from 0 to 1.
        """
        return self._predict_with_confidence(X)[1]

    def _predict_with_confidence(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return `predict` and `predict_confidence` from one pass."""
        check_is_fitted(self)
        probas, answered = ask_with_answered(self.estimator_, X)
        winner = decide(probas, self.costs_)
        return self.classes_[winner], confidence_in(winner, probas, answered)

    def __as_combiner__(self) -> BaseCombiner:
        """Serve ensembles, which lie below this class and cannot import it."""
        return DecisionAdapter(self)

    def __sklearn_is_fitted__(self) -> bool:
        return "costs_" in vars(self)

    def __getstate__(self) -> State:
        state = super().__getstate__()
        if isinstance(self.costs, dict):  # skops cannot store keys that are tuples.
            state["cost_items"] = list(state.pop("costs").items())
        return state

    def __setstate__(self, state: State) -> None:
        super().__setstate__(state)
        if "cost_items" in state:
            self.costs = dict(self.__dict__.pop("cost_items"))


def can_lend_folds(model: Any, cv: Any) -> bool:
    """Whether a wrapper with ``cv`` may call `fit_and_decide_held_out` on the model."""
    return holds_decision(model) and can_share_folds(cv, model.cv)


def fit_and_decide_held_out(
    model: DecisionClassifier, X: Any, y: Any, params: dict[str, Any], n_jobs: int | None
) -> Predictions:
    """Fit, and return held-out decisions with their confidence, from one set of folds."""
    held_out = model._fit(X, y, params, True, n_jobs)
    assert held_out is not None
    sample, answered, rows = held_out
    winner = decide(sample.probas, model.costs_)
    if model.scoring is not None:  # No row may be decided by costs that were tuned on it.
        for fold in range(_N_FOLDS):
            test = rows % _N_FOLDS == fold
            costs = choose_costs(model, model.classes_, model._order, sample.take(~test))
            winner[test] = decide(sample.probas[test], costs)
    return (model.classes_[winner], confidence_in(winner, sample.probas, answered)), rows


def deciding_as(model: Any, combiner: Any) -> Any:
    """Return the combiner inside any decision that wraps the model's ensemble."""
    final = innermost(model)[-1]
    if holds_decision(final):
        options = {"costs": final.costs, "scoring": final.scoring, "order": final._order}
        return DecisionClassifier(combiner, **options)
    wraps = hasattr(final, "estimator_")
    return deciding_as(final.estimator_, combiner) if wraps else combiner


def _on_whole_scale(model: Any, X: Any, order: Any) -> Any:
    """Give a combiner of answers the whole scale, with the grades that nobody gave."""
    if order is not None and isinstance(model, BaseCombiner) and model.classes is None:
        scale, missing = check_order(order), list_missing(model.missing_values)
        if not read_input(X, model.input, missing, scale).outputs.has_probas:
            model.classes = scale
    return model
