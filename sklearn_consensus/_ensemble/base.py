"""The base of every ensemble: X -> members -> outputs -> combiner -> answer."""

import copy
from abc import ABC
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Bunch, Tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if

from .._base.state import State, Versioned
from .._combiners.adapter import (
    as_combiner,
    needs_training,
    refuse_lost_order,
)
from .._combiners.base import BaseCombiner, ask_with_confidence
from .._core.docs import shared_docs
from .._held_out.fingerprint import Fingerprint
from .._held_out.record import HeldOut
from .._members.calling.caller import Caller
from .._members.calling.fitted import FittedMembers
from .._members.capabilities import inherit_tags
from .._outputs.arrays import OutputArrays
from .._outputs.outputs import MemberOutputs, as_outputs
from .._validation.grades import order_of_target
from .._validation.labels import to_labels
from .._validation.options import check_count
from .._validation.tables import pandas_index
from .._validation.target import encode_target, score_labels
from .features import ChecksFeatures
from .parameters import HasMembers
from .parts import FittedParts, Predictor
from .routing import make_router, shows_sample_weight
from .settings import Settings
from .training import Training, start_training

_STORED_AS_DICTS: dict[str, Any] = {
    "_parts": FittedParts,
    "_kept": HeldOut,
    "_kept_in_fit": HeldOut,
    "_fingerprint": Fingerprint,
    "_new_rows": Fingerprint,
}


def _if_combiner_has(method: Callable[..., Any]) -> Any:
    def check(ensemble: "BaseEnsemble") -> bool:
        if ensemble.__sklearn_is_fitted__():
            return hasattr(ensemble._parts.adapted_combiner, method.__name__)
        return hasattr(as_combiner(ensemble._get_combiner()), method.__name__)

    return available_if(check)(shared_docs(method))


class BaseEnsemble(
    ClassifierMixin, TransformerMixin, Versioned, HasMembers, ChecksFeatures, ABC
):
    """A subclass is a constructor, and says which combiner its parameters stand for."""

    cv: Any
    keep_outputs: bool
    memory: Any
    n_jobs: int | None
    verbose: bool

    _parts: FittedParts
    _kept: HeldOut | None  # the record that trained the combiner
    _fingerprint: Fingerprint | None  # of the data of `fit`
    # Once `with_combiner` has got new rows: their fingerprint, and the record of `fit`.
    _new_rows: Fingerprint | None
    _kept_in_fit: HeldOut | None

    # Requested by default, so that a Pipeline passes it on when only members ask for it.
    __metadata_request__fit: ClassVar = {"sample_weight": True}

    def _settings(self) -> Settings:
        return Settings(
            self.estimators,
            self._get_combiner(),
            self.prefit,
            self.cv,
            getattr(self, "allow_absent", False),
            getattr(self, "on_member_error", "raise"),
            self.keep_outputs,
            self.memory,
            self.n_jobs,
            self._title(),
        )

    def _title(self) -> str | None:
        return type(self).__name__ if self.verbose else None

    # Fitting.

    @shows_sample_weight(lambda self: self._settings().takes_sample_weight)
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
            folds if it has a value for each row. ``combiner__sample_weight`` weighs the
            samples for the combiner alone, in place of ``sample_weight``. ``groups``
            goes to ``cv``. Anything else needs metadata routing.

        Returns
        -------
        self : object
            The fitted ensemble.
        """
        params = {"sample_weight": sample_weight, **fit_params}
        training = self._start_training(X, y, params)
        self._fit_and_hold_out(training)
        training.trainer.caller.report()
        return self

    def _start_training(self, X: Any, y: Any, params: Mapping[str, Any]) -> Training:
        self.__dict__.pop("_parts", None)
        refuse_lost_order([self], order_of_target(y))
        reserved, router = self.get_params(deep=False), self.get_metadata_routing
        training = start_training(self._settings(), reserved, router, X, y, params)
        self._reset_features(X)
        return training

    def _fit_and_hold_out(
        self, training: Training, all_folds: bool = False
    ) -> HeldOut | None:
        members, held_out = training.fit_members(all_folds)
        training.check_labels(held_out)
        parts = training.fit_combiner(members, held_out)

        self._settle_features(training.data.X, members)
        self._fingerprint = Fingerprint.of(training.data)
        self._new_rows = self._kept_in_fit = None
        self._set_parts(parts, held_out)
        return held_out

    def _set_parts(self, parts: FittedParts, held_out: HeldOut | None) -> None:
        self.named_estimators_ = Bunch(**dict.fromkeys(self.named_estimators, "drop"))
        self.named_estimators_.update({m.name: m.model for m in parts.members})
        self.classes_ = parts.members.classes
        if held_out is None or held_out.splits is not None:
            self.n_folds_ = 0 if held_out is None else len(held_out.splits or ())
        self._parts, self._kept = parts, held_out if self.keep_outputs else None

    # Predicting.

    @shared_docs
    def predict(self, X: Any) -> np.ndarray:
        """$predict"""
        return self._ask("predict", X)

    @_if_combiner_has
    def predict_proba(self, X: Any) -> np.ndarray:
        """$predict_proba"""
        return self._ask("predict_proba", X)

    @_if_combiner_has
    def decision_function(self, X: Any) -> np.ndarray:
        """$decision_function"""
        return self._ask("decision_function", X)

    @shared_docs
    def predict_confidence(self, X: Any) -> np.ndarray:
        """$predict_confidence"""
        return self._ask("predict_confidence", X)

    def _predict_with_confidence(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return `predict` and `predict_confidence`, calling each member once."""
        return predictor_of(self, X).combine(ask_with_confidence, X)

    @shared_docs
    def predict_top_k(self, X: Any, k: int) -> np.ndarray:
        """$predict_top_k"""
        self._check_fitted()
        return self._ask("predict_top_k", X, check_count(k, "k", len(self.classes_)))

    @_if_combiner_has
    def predict_ranks(self, X: Any) -> np.ndarray:
        """$predict_ranks"""
        return self._ask("predict_ranks", X)

    @_if_combiner_has
    def consensus(self, X: Any) -> Any:
        """$consensus"""
        return self._ask("consensus", X)

    def _ask(self, method: str, X: Any, *arguments: Any) -> Any:
        """Pass the members' outputs on X to the combiner's method of that name."""
        return predictor_of(self, X).combine(
            lambda combiner, outputs: getattr(combiner, method)(outputs, *arguments), X
        )

    def _ready_combiner(self) -> BaseCombiner:
        """Return the fitted combiner, with the options that take effect without a fit."""
        combiner = self._parts.adapted_combiner
        if self.n_jobs is not None and combiner.n_jobs is None:
            combiner = copy.copy(combiner)
            combiner.n_jobs = self.n_jobs
        return combiner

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
        predicted, missing = self.predict(X), self._settings().missing_values
        truth = encode_target(y, self.classes_.tolist(), missing=missing)
        return score_labels(predicted, truth, self.classes_, sample_weight)

    # The members' own outputs.

    @shared_docs
    def member_outputs(self, X: Any) -> MemberOutputs:
        """Return every member's output, in the form that a combiner takes.

        If ``combiner_`` is one of ours, it gives the same answers on these as the
        ensemble does on X, unless a :ref:`backup <unanswered>` steps in. They also hold
        each member's ``predict``, which may not be its most probable class, and its
        ``decision_function``.

        Parameters
        ----------
        $samples

        Returns
        -------
        MemberOutputs
            With the index of X, if it is a pandas object.
        """
        outputs = self._call_members(parts_of(self).members.asking_for("all"), X)
        return as_outputs(replace(outputs, ids=pandas_index(X)))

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
        members = parts_of(self).members.asking_for("probas")
        return self._call_members(members, X).probas_by_member()

    def _call_members(self, members: FittedMembers, X: Any) -> OutputArrays:
        with predictor_of(self, X).caller as caller:
            return caller.call_in_blocks(members, X)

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
        members = parts_of(self).members
        self._check_feature_names(input_features)
        names = [f"{name}__{c}" for name in members.names for c in members.classes]
        return np.array(names, dtype=object)

    # The fitted parts.

    @property
    def estimators_(self) -> list[Any]:
        return [member.model for member in parts_of(self).members]

    @property
    def combiner_(self) -> Any:
        return parts_of(self).combiner

    @combiner_.setter
    def combiner_(self, _: Any) -> None:
        raise AttributeError(
            "combiner_ cannot be assigned. Call with_combiner(combiner), which returns a "
            "new ensemble. Wrap a combiner that is already fitted in FrozenEstimator."
        )

    @property
    def weights_(self) -> np.ndarray:
        return parts_of(self).weights

    @property
    def held_out_outputs_(self) -> MemberOutputs:
        held_out = kept_record(self).without_repeats()
        return as_outputs(replace(held_out.outputs, row_numbers=held_out.rows))

    @property
    def held_out_y_(self) -> np.ndarray | None:
        y = kept_record(self).without_repeats().y
        return None if y is None else to_labels(y, self.classes_)

    def __trained_on__(self, X: Any) -> bool:
        """Whether the members or the combiner learned the labels of rows of X."""
        if self._members_saw(X):
            return True
        taught = self._new_rows or self._fingerprint
        if taught is None or not taught.labels or not needs_training(self.combiner_):
            return False
        return taught.has_rows_of(X, self._parts.members.several_inputs)

    def _members_saw(self, X: Any) -> bool:
        if self._fingerprint is None or not self._settings().unfitted:
            return False
        return self._fingerprint.has_rows_of(X, self._parts.members.several_inputs)

    # What scikit-learn asks of an estimator.

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routing of metadata to the unfitted members and to ``cv``.

        Returns
        -------
        MetadataRouter
            The routing.
        """
        requests = super().get_metadata_routing()
        return make_router(type(self).__name__, self._settings(), requests)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. "
                f"{self._settings().say_how_to_fit()}"
            )

    def __sklearn_is_fitted__(self) -> bool:
        return "_parts" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        members = list(self.named_estimators.values())
        return inherit_tags(super().__sklearn_tags__(), members)

    def __getstate__(self) -> State:
        state = super().__getstate__()
        for name in _STORED_AS_DICTS:
            if state.get(name) is not None:
                state[name] = state[name].to_dict()
        return state

    def __setstate__(self, state: State) -> None:
        super().__setstate__(state)
        for name, kind in _STORED_AS_DICTS.items():
            if (stored := vars(self).get(name)) is not None:
                setattr(self, name, kind.from_dict(stored))


# What wrappers, displays and export take from an ensemble.


def parts_of(ensemble: BaseEnsemble) -> FittedParts:
    ensemble._check_fitted()
    return ensemble._parts


def predictor_of(ensemble: BaseEnsemble, X: Any = None) -> Predictor:
    """Return what one prediction takes. An X is checked against that of ``fit``."""
    parts = parts_of(ensemble)
    if X is not None:
        ensemble._check_features(X, parts.members)
    caller = Caller(ensemble.n_jobs, ensemble._title())
    return Predictor(
        parts.used_members, ensemble._ready_combiner(), caller, parts.backups
    )


def kept_record(ensemble: BaseEnsemble) -> HeldOut:
    ensemble._check_fitted()
    if ensemble._kept is None:
        raise NotFittedError(
            f"This {type(ensemble).__name__} kept no outputs. Fit it with "
            "keep_outputs=True, or call its member_outputs on rows that it never saw."
        )
    return ensemble._kept


def refuse_rows_of_fit(ensemble: BaseEnsemble, X: Any) -> None:
    """Refuse rows on which the ensemble trained members."""
    if ensemble._members_saw(X):
        raise ValueError(
            "X holds rows of the original fit. The members were trained on those, and "
            "look far better on them than they are. Pass only new rows."
        )


def fit_and_hold_out(
    ensemble: BaseEnsemble,
    X: Any,
    y: Any,
    params: Mapping[str, Any],
    *,
    all_folds: bool,
    timed: bool = False,
) -> tuple[Training, HeldOut | None]:
    """Fit, and return the record if one was made, and the means to make another.

    With ``all_folds``, ``cv="auto"`` runs every fold, however few the combiner needs.
    The training's caller remembers the answers that were paid for.
    """
    training = ensemble._start_training(X, y, params)
    training.trainer.caller.remember_answers()
    if timed:
        training.trainer.caller.start_timing()
    return training, ensemble._fit_and_hold_out(training, all_folds)
