"""The base of every ensemble: X -> members -> outputs -> combiner -> answer."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.ensemble import StackingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import Bunch, Tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from .._base.nesting import is_estimator
from .._base.state import State, Versioned
from .._combiners.adapter import (
    adapt_combiner,
    as_combiner,
    check_combiner,
    combiners_in,
    input_form,
    needs_training,
    train_combiner,
    wanted_outputs,
)
from .._combiners.base import BaseCombiner, ask_with_confidence
from .._core.blocks import JoinedBlocks
from .._core.docs import shared_docs
from .._core.warn import OneWarningPerCall
from .._held_out.fit_params import route
from .._held_out.leaks import refuse_leaks
from .._held_out.splitting import (
    Split,
    check_cv_option,
    make_enough_splits,
    make_splits,
)
from .._held_out.training import MemberTrainer
from .._members.calling.call_log import CallLog
from .._members.calling.fitted import FittedMembers
from .._members.capabilities import inherit_tags, is_fitted, is_frozen
from .._members.cloning import clone_model, cloneable
from .._members.estimator_list import (
    NamedEstimators,
    check_members,
    is_dropped,
    name_members,
)
from .._members.features import agreed_features, picks_columns, refuse_reordered
from .._members.fitting.encoding import encode_if_needed
from .._members.rows import read_target
from .._outputs.outputs import MemberOutputs, as_outputs
from .._validation.labels import list_missing, to_positions
from .._validation.options import check_count, check_flag, check_n_jobs
from .._validation.tables import pandas_index
from .._validation.target import encode_target, score_labels
from .held_out import HeldOut, cross_fit, keep_rows
from .parameters import get_member_params, params_for_members, replace_members
from .routing import make_router, shows_sample_weight


def _if_combiner_has(method: Callable[..., Any]) -> Any:
    def check(ensemble: "BaseEnsemble") -> bool:
        fitted = ensemble.__sklearn_is_fitted__()
        combiner = (
            ensemble._adapted_combiner if fitted else as_combiner(ensemble.get_combiner())
        )
        return hasattr(combiner, method.__name__)

    return available_if(check)(shared_docs(method))


def _with_probas(members: FittedMembers) -> str:
    """Return what to ask members for, so as to get probabilities beside any votes."""
    return "probas" if members.wanted == "probas" else "both"


class BaseEnsemble(ClassifierMixin, TransformerMixin, Versioned, BaseEstimator, ABC):
    """A subclass is a constructor, and says which combiner its parameters stand for."""

    estimators: Any
    prefit: bool
    cv: Any
    keep_outputs: bool
    memory: Any
    n_jobs: int | None
    verbose: bool

    # Requested by default, so that a Pipeline passes it on when only members ask for it.
    __metadata_request__fit: ClassVar = {"sample_weight": True}

    @abstractmethod
    def get_combiner(self) -> Any:
        """Return the combiner to be fitted."""

    def _absence_options(self) -> tuple[bool, str]:
        """Return whether members may abstain, and what to do if one raises."""
        return False, "raise"

    # Fitting.

    @shows_sample_weight
    def fit(
        self,
        X: Any = None,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **fit_params: Any,
    ) -> Self:
        """Fit clones of the unfitted members, and then the combiner or the weights.

        Parameters
        ----------
        X : object, default=None
            Training data, passed to the members untouched. Not needed if all members
            are fitted and there is nothing to learn.
        y : array-like of shape (n_samples,), default=None
            Labels, in the order of X. Needed for unfitted members, and to learn from
            labels. If all members are fitted, some labels may be missing.
        sample_weight : array-like of shape (n_samples,), default=None
            Counts in what is learned. It also goes to every unfitted member or, with
            metadata routing, to those that request it.
        **fit_params : dict
            ``name__param`` goes to the ``fit`` of member ``name``, and is cut with the
            folds if it has a value for each row. ``groups`` goes to ``cv``. Anything
            else needs metadata routing.

        Returns
        -------
        self : object
            The fitted ensemble.
        """
        self.fit_and_hold_out(X, y, {"sample_weight": sample_weight, **fit_params})
        return self

    def fit_and_hold_out(
        self,
        X: Any,
        y: Any,
        params: Mapping[str, Any],
        all_rows: bool = False,
        log: CallLog | None = None,
    ) -> HeldOut | None:
        """Fit, and return the outputs that the combiner learned from, if it did.

        With ``all_rows``, ``cv="auto"`` runs every fold, however few the combiner needs.
        A wrapper passes its ``log``, so as not to repeat the calls that are made here.
        """
        for stale in ("_members", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        combiner, trainer = self._check_params(has_y=y is not None)
        trainer.log = log or trainer.log
        y = self._check_data(X, y, self._needs_outputs())
        member_params, cv_params = self._route(params)
        sample_weight = params.get("sample_weight")

        # Fit the members on all rows.
        members = trainer.fit(X, y, member_params)
        y_encoded = None if y is None else to_positions(y, members.classes)

        # Get their outputs on rows that they did not see.
        splits, held_out = [], None
        if self._needs_outputs():
            if trainer.unfitted and all_rows:
                splits = make_splits(self.cv, X, y, cv_params)
            elif trainer.unfitted:
                splits = make_enough_splits(self.cv, X, y, cv_params, sample_weight)
            if self.keep_outputs:
                members = members.asking_for(_with_probas(members))
            outputs, rows = trainer.held_out_outputs(members, X, y, member_params, splits)
            with_repeats = HeldOut(outputs, rows).with_targets(y_encoded, sample_weight)
            held_out = with_repeats.without_repeats()
            refuse_leaks(held_out.outputs, held_out.rows, X, y_encoded, trainer.unfitted)

        # Fit the combiner on those.
        combiner = encode_if_needed(combiner, members.classes)
        if held_out is not None and needs_training(combiner):
            data = with_repeats if as_combiner(combiner).learns_from_repeats else held_out
            used_positions = train_combiner(
                combiner, data.outputs, data.y, data.sample_weight, self.verbose
            )
        else:
            trainer.log.report_in_fit()  # Members may have been called to match classes.
            # Without outputs, y gives only the class shares for unanswered samples.
            weights = sample_weight if members.may_be_absent and y is not None else None
            used_positions = train_combiner(
                combiner, members.empty_outputs(), y_encoded, weights
            )

        self.n_folds_, self._kept = len(splits), None
        if held_out is not None and self.keep_outputs:
            groups = cv_params.get("groups")
            self._kept = keep_rows(held_out, pandas_index(X), groups, splits)
        self._set_fitted_parts(X, members, combiner, used_positions)
        return held_out

    def _set_fitted_parts(
        self, X: Any, members: FittedMembers, combiner: Any, used_positions: np.ndarray
    ) -> None:
        self.named_estimators_ = Bunch(**dict.fromkeys(self.named_estimators, "drop"))
        self.named_estimators_.update({member.name: member.model for member in members})
        self.combiner_, self.classes_ = combiner, members.classes
        self._set_features(X, members)
        self._used, self._combiner_input = used_positions, input_form(combiner)
        self._connect(members.asking_for(wanted_outputs(combiner)))

    def _needs_outputs(self) -> bool:
        """Whether ``fit`` scores the members on rows that they were not trained on."""
        return bool(self.keep_outputs) or needs_training(self.get_combiner())

    def _check_params(self, has_y: bool) -> tuple[Any, MemberTrainer]:
        """Return a clone of the combiner, and the trainer of the members."""
        check_n_jobs(self.n_jobs)
        check_cv_option(self.cv)
        check_flag(self.keep_outputs, "keep_outputs")
        prefit = check_flag(self.prefit, "prefit")
        members = check_members(self.estimators, prefit, self.get_params(deep=False))
        combiner = self.get_combiner()
        combiner = clone_model(combiner) if is_estimator(combiner) else combiner
        check_combiner(
            combiner, list(self.named_estimators), [n for n, _ in members], has_y
        )
        return combiner, self._make_trainer(
            members, wanted_outputs(combiner), self.n_jobs
        )

    def _make_trainer(
        self, members: NamedEstimators, wanted: str, n_jobs: int | None
    ) -> MemberTrainer:
        return MemberTrainer(
            members,
            self.prefit,
            *self._absence_options(),
            wanted,
            self.memory,
            n_jobs,
            self.progress_title(),
        )

    def _check_data(self, X: Any, y: Any, learning: bool) -> np.ndarray | None:
        if (unfitted := self.unfitted_members()) and (X is None or y is None):
            hint = "Pass X and y"
            if all(is_fitted(member) for _, member in unfitted):
                hint += ", or prefit=True to use the fitted members as they are"
            problem = (
                "X to be passed, but X is None"
                if X is None
                else "y to be passed, but the target y is None"
            )
            raise ValueError(
                f"Fitting member {unfitted[0][0]!r} requires {problem}. {hint}."
            )
        if X is None and learning:
            raise ValueError(
                "How to combine the members is learned from data, or keep_outputs is "
                "True. Pass fit an X that the members were not trained on."
            )
        labels = (
            None
            if y is None
            else read_target(y, X, None if unfitted else self._missing_values())
        )
        if X is not None and not isinstance(X, Mapping):
            validate_data(self, X, skip_check_array=True)
        return labels

    def _missing_values(self) -> list[Any]:
        """Return what stands for no label in y, by the combiner's ``missing_values``."""
        combiners = combiners_in(self.get_combiner())
        return [mark for own in combiners for mark in list_missing(own.missing_values)]

    def _route(self, params: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        entries = name_members(self.estimators)
        return route(self.get_metadata_routing, entries, self.unfitted_members(), params)

    def _set_features(self, X: Any, members: FittedMembers) -> None:
        """Decide whether the ensemble checks X's columns, or leaves that to members."""
        agreed = agreed_features([member.model for member in members])
        if X is None:
            self.__dict__.update(agreed)
        elif members.several_inputs or (isinstance(X, list | tuple) and not agreed):
            # It holds inputs, or lists of words, whose length is no number of features.
            self.__dict__.pop("n_features_in_", None)
        by_name = (own.features or picks_columns(own.model) for own in members)
        self._checks_features = X is not None and not all(by_name)

    def _connect(self, members: FittedMembers) -> None:
        """Bind the combiner to the members that it uses. Unpickling does this again.

        ``combiner_`` is what the user gave, fitted. ``_adapted_combiner`` is that same
        object if it is one of ours, a renamed copy if it is frozen, and else an adapter.
        """
        self._used_members = members.take(self._used)
        self._adapted_combiner = adapt_combiner(
            self.combiner_, self._combiner_input, self._used_members.empty_outputs()
        )
        self._members = members

    def out_of_fold_outputs(
        self,
        X: Any,
        y: np.ndarray,
        params: Mapping[str, Any],
        splits: list[Split],
        n_jobs: int | None,
        log: CallLog,
    ) -> HeldOut:
        """Return outputs of the members that the fitted ensemble uses, from new folds."""
        used, entries = self.used_members(), self.named_estimators
        members = [(name, entries[name]) for name in used.names]
        trainer = self._make_trainer(
            members, used.wanted, self.n_jobs if n_jobs is None else n_jobs
        )
        trainer.log = log
        held_out = trainer.held_out_outputs(used, X, y, self._route(params)[0], splits)
        return HeldOut(*held_out).without_repeats()

    def cross_fit_combiner(
        self, X: Any, params: Mapping[str, Any], held_out: HeldOut
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return out-of-fold labels, confidences and rows, without calling a member.

        ``held_out`` has every row of X.
        """
        assert held_out.y is not None
        y = held_out.y[held_out.rows.argsort()]
        splits = make_splits(self.cv, X, y, self._route(params)[1])
        return cross_fit(self.combiner_, held_out, [test for _, test in splits])

    # Predicting.

    @shared_docs
    def predict(self, X: Any) -> np.ndarray:
        """$predict"""
        return self._call_and_combine(self.adapted_combiner().predict, X)

    @_if_combiner_has
    def predict_proba(self, X: Any) -> np.ndarray:
        """$predict_proba"""
        return self._call_and_combine(self.adapted_combiner().predict_proba, X)

    @_if_combiner_has
    def decision_function(self, X: Any) -> np.ndarray:
        """$decision_function"""
        return self._call_and_combine(self.adapted_combiner().decision_function, X)

    @shared_docs
    def predict_confidence(self, X: Any) -> np.ndarray:
        """$predict_confidence"""
        return self._call_and_combine(self.adapted_combiner().predict_confidence, X)

    def _predict_with_confidence(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return `predict` and `predict_confidence`, calling each member once."""
        return self._call_and_combine(
            partial(ask_with_confidence, self.adapted_combiner()), X
        )

    @shared_docs
    def predict_top_k(self, X: Any, k: int) -> np.ndarray:
        """$predict_top_k"""
        combiner = self.adapted_combiner()
        k = check_count(k, "k", len(self.classes_))
        return self._call_and_combine(partial(combiner.predict_top_k, k=k), X)

    @_if_combiner_has
    def predict_ranks(self, X: Any) -> np.ndarray:
        """$predict_ranks"""
        return self._call_and_combine(self.adapted_combiner().predict_ranks, X)

    @_if_combiner_has
    def consensus(self, X: Any) -> Any:
        """$consensus"""
        return self._call_and_combine(self.adapted_combiner().consensus, X)

    def _call_and_combine(self, predict: Callable[[MemberOutputs], Any], X: Any) -> Any:
        """Call the used members on each block, and join what ``predict`` gives."""
        self.check_input(X)
        members = self.used_members()
        blocks = members.plan_blocks(X)
        results = JoinedBlocks(blocks)
        with OneWarningPerCall() as call, members.reporting_failures() as log:
            for rows, part in members.iter_blocks(X, blocks):
                results.add(rows, predict(as_outputs(members.call(part, rows, log))))
            call.n_samples = len(results)
        return results.joined

    def check_input(self, X: Any) -> None:
        """Refuse an X whose features are not those of ``fit``."""
        self._check_fitted()
        if not self._checks_features:
            refuse_reordered(
                {
                    own.name: own.features
                    for own in self._members
                    if is_frozen(own.model) or self.prefit
                },
                X,
            )
        # A flat X has no features to count. Members say better what is wrong with it.
        elif not (
            getattr(X, "ndim", 2) == 1
            or isinstance(X, Mapping)
            or self._is_plain_array_of_fitted_width(X)
        ):
            validate_data(self, X, reset=False, skip_check_array=True)
        self._members.refuse_nan(X)

    def _is_plain_array_of_fitted_width(self, X: Any) -> bool:
        """Whether X is an array of the width seen in ``fit``, which saw no names.

        ``validate_data`` would find nothing there, yet read every member's tags: a
        quarter of the ensemble's own time for one row.
        """
        return (
            isinstance(X, np.ndarray)
            and X.shape[1:] == (getattr(self, "n_features_in_", None),)
            and not hasattr(self, "feature_names_in_")
        )

    @shared_docs
    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the accuracy on the samples that have a label.

        Parameters
        ----------
        $scoring_inputs

        Returns
        -------
        float
            The share of right predictions.
        """
        predicted, truth = (
            self.predict(X),
            encode_target(y, self.classes_.tolist(), missing=self._missing_values()),
        )
        return score_labels(predicted, truth, self.classes_, sample_weight)

    # The members' own outputs.

    @shared_docs
    def member_outputs(self, X: Any) -> MemberOutputs:
        """Return every member's output, in the form that a combiner takes.

        If ``combiner_`` is one of ours, it gives the same answers on these as the
        ensemble does on X. They hold the members' own votes if it reads those.

        Parameters
        ----------
        $samples

        Returns
        -------
        MemberOutputs
            With the index of X, if it is a pandas object.
        """
        self.check_input(X)
        members = self.fitted_members().asking_for(_with_probas(self._members))
        return as_outputs(replace(members.call_in_blocks(X), ids=pandas_index(X)))

    @shared_docs
    def member_probas(self, X: Any) -> np.ndarray:
        """Return each member's probabilities, as the array functions take them.

        They are the member's ``predict_proba``, else the softmax of its
        ``decision_function``, else its one-hot ``predict``.

        Parameters
        ----------
        $samples

        Returns
        -------
        ndarray of shape (n_members, n_samples, n_classes)
            Members in the order of ``estimators_``, classes in that of ``classes_``.
        """
        self.check_input(X)
        members = self.fitted_members().asking_for("probas")
        return members.call_in_blocks(X).probas_by_member()

    @shared_docs
    def transform(self, X: Any) -> np.ndarray:
        """Return the members' probabilities side by side.

        ``fit_transform`` is ``fit`` and then this, so its rows are ones that the members
        were trained on. To train a further model, use :func:`cross_val_outputs`.

        Parameters
        ----------
        $samples

        Returns
        -------
        ndarray of shape (n_samples, n_members * n_classes)
            The columns of the first member, then of the second, and so on.
        """
        probas = self.member_probas(X).transpose(1, 0, 2)
        return probas.reshape(len(probas), probas.shape[1] * probas.shape[2])

    def get_feature_names_out(
        self, input_features: ArrayLike | None = None
    ) -> np.ndarray:
        """Name the columns of ``transform`` as ``member__class``.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the features seen in ``fit``.

        Returns
        -------
        ndarray of shape (n_members * n_classes,)
            The names.
        """
        self._check_fitted()
        if input_features is not None and self._checks_features:
            given = np.asarray(input_features, dtype=object)
            if not np.array_equal(given, getattr(self, "feature_names_in_", given)):
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(given) != getattr(self, "n_features_in_", len(given)):
                raise ValueError(
                    "input_features should have length equal to the number of features "
                    f"({self.n_features_in_}); got {len(given)}."
                )
        names = [f"{name}__{c}" for name in self._members.names for c in self.classes_]
        return np.array(names, dtype=object)

    # The parts, for users and for the cascade, the displays and export.

    @property
    def named_estimators(self) -> Bunch:
        """The members as given, by name."""
        return Bunch(**dict(name_members(self.estimators)))

    @property
    def estimators_(self) -> list[Any]:
        self._check_fitted()
        return [member.model for member in self._members]

    @property
    def weights_(self) -> np.ndarray:
        self._check_fitted()
        combiner = self._adapted_combiner
        if len(self._members) == len(combiner.weights_) and not is_frozen(self.combiner_):
            return combiner.weights_
        # It may know more members, or know them in another order.
        weights = np.zeros(len(self._members))
        weights[self._used] = combiner.weights_[combiner.used_positions()]
        return weights

    @property
    def held_out_outputs_(self) -> MemberOutputs:
        return self.kept_rows()["outputs"]

    @property
    def held_out_y_(self) -> np.ndarray | None:
        return self.kept_rows()["y"]

    def kept_rows(self) -> dict[str, Any]:
        """Return the kept outputs, y, sample_weight, groups and folds, by those names."""
        self._check_fitted()
        if self._kept is None:
            raise NotFittedError(
                f"This {type(self).__name__} kept no outputs. Fit it with "
                "keep_outputs=True, or call its member_outputs on rows that it never saw."
            )
        return self._kept

    def pruned(self) -> Self:
        """Return a fitted copy without the members of weight 0 and without kept outputs.

        It gives the same predictions, and is the model to ship. ``transform`` has fewer
        columns, and ``fit`` would train only the members that are left. The copy shares
        its fitted members and its ``combiner_`` with this ensemble.

        Returns
        -------
        ensemble
            Of the same class. This one is unchanged.
        """
        members = self.fitted_members().take(np.sort(self._used))
        pruned = copy.copy(self)
        pruned.__dict__.update(
            params_for_members(self, members.names), keep_outputs=False
        )
        pruned.named_estimators_ = Bunch(**{own.name: own.model for own in members})
        pruned._used, pruned._kept = self._used.argsort().argsort(), None
        pruned._connect(members)
        return pruned

    def unfitted_members(self) -> NamedEstimators:
        """Return the members that ``fit`` trains."""
        pairs = [] if self.prefit else name_members(self.estimators)
        return [(n, m) for n, m in pairs if not is_dropped(m) and not is_frozen(m)]

    def fitted_members(self) -> FittedMembers:
        self._check_fitted()
        return self._members.running_with(self.n_jobs, self.progress_title())

    def used_members(self) -> FittedMembers:
        """Return the members that the combiner reads, in its order."""
        self._check_fitted()
        return self._used_members.running_with(self.n_jobs, self.progress_title())

    def adapted_combiner(self) -> BaseCombiner:
        """Return ``combiner_`` as a BaseCombiner of the used members, with ``n_jobs``."""
        self._check_fitted()
        combiner = self._adapted_combiner
        if self.n_jobs is not None and combiner.n_jobs is None:
            combiner = copy.copy(combiner)
            combiner.n_jobs = self.n_jobs
        return combiner

    def progress_title(self) -> str | None:
        return type(self).__name__ if self.verbose else None

    # What scikit-learn asks of an estimator.

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters.

        Parameters
        ----------
        deep : bool, default=True
            Include each member as ``name``, and its parameters as ``name__param``.

        Returns
        -------
        dict
            Values by name.
        """
        members = get_member_params(self.estimators) if deep else {}
        return members | super().get_params(deep=deep)

    def set_params(self, **params: Any) -> Self:
        """Set parameters, replace members, or drop them.

        Parameters
        ----------
        **params : dict
            The ensemble's own parameters; ``name=estimator`` or ``name="drop"``; and
            ``name__param``, which is refused for a member that is used as fitted.

        Returns
        -------
        self : object
            The ensemble.
        """
        estimators, own = (
            params.pop("estimators", self.estimators),
            self.get_params(deep=False),
        )
        self.estimators = replace_members(
            estimators, params, params.get("prefit", self.prefit), own
        )
        return super().set_params(**params)

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routing of metadata to the unfitted members and to ``cv``.

        Returns
        -------
        MetadataRouter
            The routing.
        """
        own = super().get_metadata_routing()
        return make_router(self, own, self.unfitted_members(), self._needs_outputs())

    def _check_fitted(self) -> None:
        if self.__sklearn_is_fitted__():
            return
        members = [m for m in self.named_estimators.values() if not is_dropped(m)]
        unfitted = self.unfitted_members()
        if members and not unfitted and not self._needs_outputs():
            advice = "Call fit() first. With prefit or frozen members it needs no data."
        elif unfitted and all(map(is_fitted, members)):
            advice = (
                "Its members are fitted: to use them as they are, pass prefit=True and "
                "call fit(). To train clones of them, call fit(X, y)."
            )
        else:
            advice = "Call fit(X, y) first."
        raise NotFittedError(
            f"This {type(self).__name__} instance is not fitted yet. {advice}"
        )

    def __sklearn_is_fitted__(self) -> bool:
        return "_members" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        members = [member for _, member in name_members(self.estimators)]
        return inherit_tags(super().__sklearn_tags__(), members)

    def __sklearn_clone__(self) -> Self:
        shell = object.__new__(type(self))
        shell.__dict__.update(vars(self))
        shell.estimators = [] if self.prefit else cloneable(self.estimators)
        if "combiner" in vars(self):
            shell.combiner = cloneable(vars(self)["combiner"])
        twin = super(BaseEnsemble, shell).__sklearn_clone__()
        if self.prefit:
            twin.estimators = copy.copy(self.estimators)
        return twin

    def _sk_visual_block_(self) -> Any:
        """Draw the members side by side, and the combiner below, as stacking does."""
        stacking = StackingClassifier(name_members(self.estimators), self.get_combiner())
        diagram = stacking._sk_visual_block_()
        diagram.estimators[-1].names = ["combiner"]
        return diagram

    def __getstate__(self) -> State:
        state = super().__getstate__()
        state.pop("_used_members", None)
        state.pop("_adapted_combiner", None)
        if "_members" in state:
            state["_members"] = self._members.to_dict()
        return state

    def __setstate__(self, state: State) -> None:
        super().__setstate__(state)
        if "_members" in vars(self):
            self._connect(FittedMembers.from_dict(vars(self)["_members"]))
