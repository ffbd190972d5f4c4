"""An ensemble that calls only the members that a sample needs."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._base.nesting import unfreeze
from .._combiners.base import with_some_shares
from .._core.warn import hold_back_warnings
from .._ensemble.base import (
    BaseEnsemble,
    fit_and_hold_out,
    parts_of,
    predictor_of,
    refuse_rows_of_fit,
)
from .._ensemble.wrapper import BaseWrapper
from .._held_out.hold_out import hold_out
from .._held_out.leaks import refuse_leaks
from .._held_out.splitting import can_share_folds, check_cv_option, is_auto
from .._members.calling.caller import BlockOfX, Caller
from .._members.capabilities import is_fitted, is_frozen
from .._members.cloning import clone_model
from .._members.rows import sample_counts
from .._outputs.arrays import OutputArrays
from .._validation.options import check_n_jobs, check_share
from .costs import MANY_ROWS, call_on_sample, fewest_rows, read_costs
from .plan import Limits, choose_plan
from .running import BlockRunner, Plan


class CascadeClassifier(BaseWrapper):
    """Predict as an ensemble does, calling for each sample only the members it needs.

    Members are called in turn, cheap ones first, on the samples still open. By default
    a sample stops once the others cannot change its class. With ``max_change`` it stops
    once they are unlikely to. There is no ``predict_proba``, since skipped members would
    make it another model's. See :ref:`cascade`.

    Parameters
    ----------
    estimator : ensemble
        Any of this package's ensembles. A clone of it is fitted. A fitted one is used
        as it is inside ``FrozenEstimator``, or if ``fit`` gets no y.
    max_change : float, default=0.0
        The largest share of new samples that may get another class than the whole
        ensemble gives. At 0 the predictions are the same. Above 0 they are approximate,
        and ``fit`` needs X.
    max_class_change : float, default=0.05
        No class may lose more than this share of the samples that the ensemble gives
        it. This is observed on the data of ``fit``, and is not certified.
    confidence_level : float, default=0.95
        Probability with which ``max_change`` holds. It is exact if nothing in the
        ensemble was fitted on X, and the rows of X are independent draws like the new
        ones. With out-of-fold outputs it is approximate.
    member_costs : "measure", array-like or dict, default="measure"
        What one sample costs with each member, in order or by name, in any one unit
        such as seconds or money. "measure" times the calls that ``fit`` makes
        anyway, or takes the members in list order if there is no X.
    cv : "auto", int, splitter or iterable, default="auto"
        The folds in which unfitted members are scored, if ``max_change`` is above 0.
        "auto" takes the ensemble's ``cv``, and reuses its folds if it ran any.
    random_state : int, RandomState or None, default=None
        Splits the rows into those that choose the order and the scores, and those that
        test the thresholds. None is one fixed split.
    n_jobs : int, default=None
        Jobs for the folds of ``cv``. None is the ensemble's. It is the ensemble's own
        ``n_jobs`` that calls a stage's members and batches together.

    Attributes
    ----------
    estimator_ : ensemble
        The whole ensemble, fitted.
    order_ : ndarray of shape (n_used,)
        Positions in ``estimator_.estimators_``, in the order of calling. Members of
        weight 0 are left out.
    member_costs_ : ndarray of shape (n_members,)
        The costs given, or the seconds a sample, with 0 for a member of weight 0. With
        nothing to time they are equal. Pass them as ``member_costs`` to repeat a fit.
    thresholds_ : ndarray of shape (n_used,)
        After each member of ``order_``, a sample stops if the estimated log-odds that
        the ensemble agrees with its leading class reach this. If all are infinite, the
        predictions are exact.
    tradeoff_ : dict of ndarray
        Columns with a row for each choice, from the exact exit to the boldest.
        "threshold" is the log-odds above which a sample is not worth a call of all
        members, from which ``thresholds_`` follow. "cost" is a sample's mean cost, and
        "change" the share of rows that change. "change_bound" and "class_change" are
        the least ``max_change`` and ``max_class_change`` that allow the row. Without
        held-out outputs there is only the exact row, whose cost is that on training
        rows, or NaN if there are none.
    classes_ : ndarray of shape (n_classes,)
        The ensemble's classes.
    n_features_in_ : int
        The ensemble's, if it has one.
    feature_names_in_ : ndarray of shape (n_features,)
        The ensemble's, if it has them.

    See Also
    --------
    ConsensusClassifier : An ensemble with any combiner.
    GreedyCombiner : Leaves members out for all samples alike, with ``max_members``.
    RejectOptionClassifier : Declines the samples that a classifier is unsure of.

    References
    ----------
    Angelopoulos, Bates, Candès, Jordan and Lei, "Learn then Test: Calibrating Predictive
    Algorithms to Achieve Risk Control", 2021, arXiv:2110.01052.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from sklearn_consensus import CascadeClassifier, FusionRuleClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> members = [KNeighborsClassifier(), GaussianNB(), DecisionTreeClassifier()]
    >>> clf = CascadeClassifier(FusionRuleClassifier(members), member_costs=[9, 2, 1])
    >>> clf.fit(X, y).predict(X[[0, 70]])
    array([0, 1])
    >>> clf.predict_calls(X[[0, 70]])
    array([[False,  True,  True],
           [ True,  True,  True]])
    """

    def __init__(
        self,
        estimator: Any,
        *,
        max_change: float = 0.0,
        max_class_change: float = 0.05,
        confidence_level: float = 0.95,
        member_costs: Any = "measure",
        cv: Any = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.max_change = max_change
        self.max_class_change = max_class_change
        self.confidence_level = confidence_level
        self.member_costs = member_costs
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_params(self, X: Any) -> None:
        if not isinstance(unfreeze(self.estimator), BaseEnsemble):
            raise TypeError(
                "estimator must be one of this package's ensembles, such as "
                f"ConsensusClassifier(members); got {self.estimator!r}. In a pipeline or "
                "a search, put the cascade directly around the ensemble. Make a "
                "DecisionClassifier the ensemble's combiner."
            )
        check_share(self.max_change, "max_change", zero_allowed=True)
        check_share(self.max_class_change, "max_class_change", True, True)
        check_share(self.confidence_level, "confidence_level")
        check_n_jobs(self.n_jobs)
        check_cv_option(self.cv)
        if X is None and self.max_change > 0:
            raise ValueError(
                "max_change above 0 is certified on data. Pass fit an X like the new "
                "samples; around a prefit or frozen ensemble it needs no labels."
            )

    def fit(self, X: Any = None, y: ArrayLike | None = None, **fit_params: Any) -> Self:
        """Fit the ensemble, order its members, and choose the thresholds.

        Parameters
        ----------
        X : object, default=None
            Training data or, around a prefit or frozen ensemble, samples that it has
            not seen. With ``max_change=0`` such an ensemble needs none.
        y : array-like of shape (n_samples,), default=None
            Labels, which only the ensemble reads.
        **fit_params : dict
            Passed to the ensemble's ``fit``, and ``groups`` to ``cv`` too; or routed,
            with metadata routing. Changes count samples without ``sample_weight``.

        Returns
        -------
        self : CascadeClassifier
            The fitted classifier.
        """
        self.__dict__.pop("order_", None)
        self._check_params(X)
        random = check_random_state(self.random_state or 0)
        # Until the ensemble has refused malformed members, costs cannot be matched.
        entries = unfreeze(self.estimator).named_estimators
        costs = read_costs(self.member_costs, entries) if entries else None
        timed = X is not None and costs is None
        caller, outputs, saw_X = self._fit_ensemble(X, y, fit_params, timed)
        ensemble = unfreeze(self.estimator_)
        parts, held_out = parts_of(ensemble), outputs is not None
        predictor = predictor_of(ensemble, None if held_out else X)
        members, used = predictor.members, parts.used
        combiner = with_some_shares(predictor.combiner)
        predictor = predictor._replace(combiner=combiner, caller=caller)

        if X is not None and outputs is None:
            if held_out := not saw_X:
                if self.max_change > 0:
                    refuse_rows_of_fit(ensemble, X)
                    refuse_leaks([(m.name, m.model) for m in members], True, X)
                outputs = caller.call_in_blocks(members, X)
            else:
                outputs = call_on_sample(predictor, X)
            caller.report_in_fit()
        if timed:
            costs = np.zeros(len(parts.members))
            costs[used] = caller.times(members).a_row

        limits = Limits(self.max_change, self.max_class_change, self.confidence_level)
        known = None if costs is None else costs[used]
        with hold_back_warnings():  # They would be of labels that nobody gets.
            plan, cost, self.tradeoff_ = choose_plan(
                combiner, known, outputs, held_out, limits, random
            )
            # Calls of fewer rows go to all members. Given costs may be money, so none
            # does.
            self._fewest_rows: float = MANY_ROWS if costs is None else 1
            if timed and outputs is not None:
                self._fewest_rows = fewest_rows(predictor, plan, cost, X, outputs)
        self._steps, self._ends, self.thresholds_, self._model = plan
        self.member_costs_ = np.ones(len(parts.members)) if costs is None else costs
        self.classes_, self.order_ = members.classes, used[plan.order]
        return self

    def _fit_ensemble(
        self, X: Any, y: Any, params: dict[str, Any], timed: bool
    ) -> tuple[Caller, OutputArrays | None, bool]:
        """Set ``estimator_``.

        Return the caller for X, any held-out outputs of the used members, and whether
        members were trained on X.
        """
        params, split_params = self._route(params)
        if is_frozen(self.estimator) or (y is None and is_fitted(self.estimator)):
            # A copy, so that a later fit of the ensemble changes nothing here.
            self.estimator_ = (
                self.estimator if is_frozen(self.estimator) else copy.copy(self.estimator)
            )
            caller = replace(predictor_of(unfreeze(self.estimator_)).caller, in_fit=True)
            if timed:
                caller.start_timing()
            return caller, None, False

        ensemble = self.estimator_ = clone_model(self.estimator)
        certified = self.max_change > 0
        training, held_out = fit_and_hold_out(
            ensemble, X, y, params, all_folds=certified, timed=timed
        )
        trainer, parts = training.trainer, parts_of(ensemble)
        saw_X, used = bool(trainer.unfitted), parts.used
        shared = held_out is not None and can_share_folds(self.cv, ensemble.cv)
        if saw_X and certified and not shared:
            data = replace(training.data, cv_params=split_params, sample_weight=None)
            splits = data.split(ensemble.cv if is_auto(self.cv) else self.cv)
            if self.n_jobs is not None:
                trainer = replace(trainer, n_jobs=self.n_jobs)
            held_out = hold_out(trainer, parts.used_members, data, splits)
            used = np.arange(len(used))
        if held_out is None:
            return trainer.caller, None, saw_X
        return (
            trainer.caller,
            held_out.without_repeats().outputs.take(members=used),
            saw_X,
        )

    def _in_blocks(
        self, run: Callable[[BlockRunner, Plan], np.ndarray], X: Any
    ) -> np.ndarray:
        predictor = predictor_of(unfreeze(self.estimator_), X)
        plan = Plan(self._steps, self._ends, self.thresholds_, self._model)

        def answer(part: Any, rows: slice) -> np.ndarray:
            block = BlockOfX(predictor.caller, part, rows.start)
            return run(BlockRunner(predictor, block), plan)

        return predictor.in_blocks(answer, X)

    def predict(self, X: Any) -> np.ndarray:
        """Return the ensemble's predictions, or within ``max_change`` of them.

        Parameters
        ----------
        X : object
            Samples. A member gets the rows that are still open.

        Returns
        -------
        ndarray of shape (n_samples,)
            Predictions, from ``classes_``.
        """
        self._check_fitted()
        ensemble = unfreeze(self.estimator_)
        several = parts_of(ensemble).members.several_inputs
        counts = sample_counts(X, several)
        if self._ends and max(count or 0 for count in counts) >= self._fewest_rows:
            return self._in_blocks(BlockRunner.predict_in_stages, X)
        if self._model is None:
            return ensemble.predict(X)
        return self._in_blocks(BlockRunner.predict_at_once, X)

    def predict_calls(self, X: Any) -> np.ndarray:
        """Return which members ``predict`` needs for each sample.

        To find out, it calls them in turn. Unless costs are given, ``predict`` itself
        calls all members at once where that is faster, with the same result.

        Parameters
        ----------
        X : object
            Samples.

        Returns
        -------
        ndarray of bool, of shape (n_samples, n_members)
            Members in the order of ``estimator_.estimators_``. Its product with
            ``member_costs_`` is each sample's cost.
        """
        self._check_fitted()
        depth = self._in_blocks(BlockRunner.count_calls, X)
        calls = np.zeros((len(depth), len(self.member_costs_)), bool)
        parts = parts_of(unfreeze(self.estimator_))
        backups = [name for backup in parts.backups for name in backup.members.names]
        order = [*self.order_, *map(parts.members.names.index, backups)]
        calls[:, order] = np.arange(len(order)) < depth[:, None]
        return calls

    def _check_fitted(self) -> None:
        # scikit-learn's own check builds the tags, which is slow beside a small call.
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def __sklearn_is_fitted__(self) -> bool:
        return "order_" in vars(self)
