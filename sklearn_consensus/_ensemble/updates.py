"""New fitted ensembles that are made from one that is fitted already."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._combiners.adapter import needs_training, refuse_lost_order
from .._combiners.base import knows_shares, shares_of
from .._core.docs import shared_docs
from .._held_out.data import TrainingData
from .._held_out.fingerprint import Fingerprint
from .._held_out.hold_out import hold_out, rows_to_learn_from
from .._held_out.line_up import for_line_up, without_folds
from .._held_out.record import HeldOut
from .._members.calling.fitted import FittedMembers
from .._members.estimator_list import NamedEstimators, is_dropped
from .._members.fitting.classes import narrow
from .._members.fitting.training import MemberTrainer
from .._members.rows import read_target
from .._outputs.outputs import as_outputs
from .._validation.grades import order_of_target
from .._validation.labels import ABSENT, preview
from .._validation.target import encode_target
from .adapting import find_pool, with_class_shares
from .base import BaseEnsemble, parts_of, predictor_of, refuse_rows_of_fit
from .training import FOR_COMBINER, Training, checked_combiner, start_training


class UpdatableEnsemble(BaseEnsemble):
    """Each method returns a new ensemble that shares this one's fitted members."""

    def with_members(
        self,
        members: Mapping[str, Any] | Iterable[tuple[str, Any]],
        X: Any,
        y: ArrayLike | None,
        **fit_params: Any,
    ) -> Self:
        """Return a fitted ensemble with further members, or with some replaced.

        Only the new members are fitted, in the folds of ``fit``. The result is that of
        fitting the whole line-up on X and y. If the combiner learns, this takes
        ``keep_outputs=True``. See :ref:`updating`.

        The combiner learns from the rows of ``fit``. If it had since learned from newer
        rows, or been adapted, repeat that step on the result.

        Parameters
        ----------
        members : dict, or list of (str, estimator)
            The new members by name. One whose name is taken replaces that member.
        X : object
            The X of ``fit``, with its rows in the same order. Any other is refused.
        y : array-like of shape (n_samples,)
            The y of ``fit``.
        **fit_params : dict
            As in ``fit``, for the new members. ``sample_weight`` and ``groups`` must be
            those of ``fit``, and may be left out if the kept outputs have them.

        Returns
        -------
        ensemble
            Of the same class. This one is unchanged.
        """
        old, added = parts_of(self).members, dict(_read_pairs(members))
        kept = self._record_of_fit()
        self._require_outputs(kept, "with_members")
        twin = self._twin()
        twin._add_members(added, old.names)
        weighs_combiner = FOR_COMBINER in fit_params and "combiner" not in old.names
        if kept is not None and not weighs_combiner:
            fit_params = {"sample_weight": self._weights_of_fit(kept)} | fit_params
        settings, reserved = twin._settings(), twin.get_params(deep=False)
        training = start_training(
            settings, reserved, twin.get_metadata_routing, X, y, fit_params, added
        )
        data, fingerprint = training.data, Fingerprint.of(training.data)
        if self._fingerprint is not None:
            optional = ["groups", "sample_weight"] if weighs_combiner else ["groups"]
            self._fingerprint.refuse_other(fingerprint, optional)
        elif kept is not None or self._settings().unfitted:
            raise ValueError(
                "This ensemble was saved by sklearn-consensus 0.3 or earlier, which kept "
                "no fingerprint of X and y. Fit it again, with the new members."
            )

        trainer = training.trainer.reusing(old, but=added)
        fitted = trainer.fit(X, data.y, data.member_params)
        if kept is not None:
            asked = fitted.take(map(fitted.names.index, added))
            extra = _hold_out_in_kept_folds(
                replace(training, trainer=trainer), asked, kept
            )
            kept = twin._drop_needless_folds(for_line_up(kept, fitted, extra))
            if weighs_combiner:
                kept = replace(kept, sample_weight=extra.sample_weight)
        trainer.caller.report_in_fit()

        twin._reset_features(X)
        twin._settle_features(X, fitted)
        twin._fingerprint = self._fingerprint or fingerprint
        twin._new_rows = twin._kept_in_fit = None
        twin._set_parts(training.fit_combiner(fitted, kept), kept)
        return twin

    def without_members(self, names: str | Iterable[str]) -> Self:
        """Return a fitted ensemble without some members. None is fitted or called.

        The combiner is trained again on the kept outputs of the others. If it learns,
        that takes ``keep_outputs=True``. See :ref:`updating`.

        Parameters
        ----------
        names : str, or list of str
            The members to leave out.

        Returns
        -------
        ensemble
            Of the same class. This one is unchanged.
        """
        members = parts_of(self).members
        names = [names] if isinstance(names, str) else list(names)
        if unknown := [name for name in names if name not in members.names]:
            raise ValueError(
                f"The ensemble has no members {preview(unknown)}. Choose from "
                f"{preview(members.names)}."
            )
        members = members.take(m for m, n in enumerate(members.names) if n not in names)
        if not len(members):
            raise ValueError("That would leave no member. Keep at least one.")
        self._require_outputs(self._kept, "without_members")
        twin = self._twin()
        twin._keep_only(members.names)
        members = narrow(members, self._labels_seen())
        kept = self._kept
        if kept is not None:
            kept = twin._drop_needless_folds(for_line_up(kept, members))
        if self._kept_in_fit is not None:
            twin._kept_in_fit = for_line_up(self._kept_in_fit, members)
        return twin._with_trained_combiner(members, kept)

    @shared_docs
    def with_combiner(
        self,
        combiner: Any = None,
        X: Any = None,
        y: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Return a fitted ensemble whose combiner is trained anew. No member is fitted.

        Without X, the combiner learns from the kept outputs, and no member is called.
        With X, all members are called, and it learns from those rows alone. They are
        then the kept outputs. See :ref:`updating`.

        Parameters
        ----------
        combiner : classifier, default=None
            None is the one that the ensemble's parameters ask for. Only a
            :class:`ConsensusClassifier` takes another.
        X : object, default=None
            New samples. Those that the members were trained on are refused.
        y : array-like of shape (n_samples,), default=None
            Their labels, of which some may be missing.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each of them counts.
        groups : array-like of shape (n_samples,), default=None
            Which of them belong together, such as those of one person.

        Returns
        -------
        ensemble
            Of the same class. This one is unchanged.
        """
        members, twin = parts_of(self).members, self._twin()
        twin._entries_for(members.names)  # It refuses parameters that have lost a member.
        if combiner is not None:
            twin._replace_combiner(combiner)
        if X is None:
            if not (y is None and sample_weight is None and groups is None):
                raise ValueError(
                    "y, sample_weight and groups are for new rows, so pass their X too. "
                    "Without X, the kept outputs have those of fit."
                )
            twin._require_outputs(self._kept, "with_combiner without X")
            return twin._with_trained_combiner(members, self._kept)

        settings, labels, order = twin._settings(), None, order_of_target(y)
        refuse_lost_order([settings.combiner], order)
        caller = replace(predictor_of(self, X).caller, in_fit=True)
        if y is not None:
            labels = _read_labels(y, X, members, settings.missing_values)
        data = TrainingData(X, labels, sample_weight, {}, {"groups": groups}, order=order)
        refuse_rows_of_fit(self, rows_to_learn_from(data))
        model, wanted = checked_combiner(settings, members.names, y is not None)
        asked = members.asking_for(wanted)
        named = [(member.name, member.model) for member in members]
        trainer = MemberTrainer(named, prefit=True, caller=caller)
        asked = asked.asking_for("all") if self.keep_outputs else asked
        held_out = hold_out(trainer, asked, data, [])
        training = Training(settings, trainer, model, data)
        training.check_labels(held_out)
        twin._new_rows, twin._kept_in_fit = Fingerprint.of(data), self._record_of_fit()
        twin._set_parts(training.fit_combiner(members, held_out), held_out)
        return twin

    @shared_docs
    def adapted_to(self, X: Any = None, *, class_shares: Any = None) -> Self:
        """Return a fitted ensemble whose probabilities suit other class shares.

        It assumes that each class looks as it did, and that only their shares have
        changed. The combiner must be a :class:`CalibratedPoolCombiner`, alone or inside
        a :class:`DecisionClassifier` with ``costs``. See
        :ref:`class_shift`.

        Parameters
        ----------
        X : object, default=None
            New samples without labels, from which the shares are estimated.
        $class_shares

        Returns
        -------
        ensemble
            Of the same class, with the shares in ``class_shares_``. This one is
            unchanged.
        """
        parts, predictor = parts_of(self), predictor_of(self, X)
        if (pool := find_pool(parts)) is None:
            raise ValueError(
                "adapted_to needs calibrated probabilities: on others it can double the "
                "errors. Nor can it follow a decision that was tuned by scoring. The "
                f"combiner is {parts.combiner!r}. First call with_combiner("
                "CalibratedPoolCombiner()), on a ConsensusClassifier."
            )
        if X is not None and class_shares is None:
            X = as_outputs(self._call_members(predictor.members, X))
        shares = pool.adapted_to(X, class_shares=class_shares).class_shares_
        twin = self._twin()
        twin._parts = with_class_shares(parts, shares)
        return twin

    @property
    def class_shares_(self) -> np.ndarray:
        return find_pool(parts_of(self)).class_shares_

    def pruned(self) -> Self:
        """Return a fitted copy without the members of weight 0 and without kept outputs.

        It gives the same predictions, and is the model to ship. ``transform`` has fewer
        columns, and ``fit`` would train only the members that are left. The copy shares
        its fitted members and its ``combiner_`` with this ensemble. If members may be
        absent, it keeps the :ref:`backups <unanswered>`.

        Returns
        -------
        ensemble
            Of the same class. This one is unchanged.
        """
        parts, twin = parts_of(self).without_unused(), self._twin()
        twin._keep_only(parts.members.names)
        twin.keep_outputs, twin._kept_in_fit = False, None
        twin._set_parts(parts, None)
        twin.n_folds_ = self.n_folds_
        return twin

    def _twin(self) -> Self:
        """Return a clone that has this ensemble's fitted state."""
        twin = copy.copy(self)
        twin.cv = None  # It may be a generator, which cannot be cloned.
        twin.__dict__.update(vars(clone(twin)), cv=self.cv)
        return twin

    def _record_of_fit(self) -> HeldOut | None:
        return self._kept if self._new_rows is None else self._kept_in_fit

    def _with_trained_combiner(
        self, members: FittedMembers, kept: HeldOut | None
    ) -> Self:
        """Train this twin's combiner without data."""
        settings = self._settings()
        has_y = kept is not None and kept.y is not None
        refuse_lost_order([settings.combiner], None if kept is None else kept.order)
        combiner, _ = checked_combiner(settings, members.names, has_y)
        old, classes = self._parts.adapted_combiner, members.classes
        if kept is not None and kept.y is not None:
            y, weights = _as_labels(kept.y, classes), kept.sample_weight
        else:  # A rule only counts the classes in y, so one weighted row a class will do.
            y, weights = classes if knows_shares(old) else None, shares_of(old, classes)
        data = TrainingData(None, y, weights, {}, {})
        training = Training(settings, MemberTrainer([]), combiner, data)
        self._set_parts(training.fit_combiner(members, kept), kept)
        return self

    def _require_outputs(self, kept: HeldOut | None, method: str) -> None:
        if kept is None and needs_training(self._get_combiner()):
            raise ValueError(
                f"{method} trains the combiner on the members' held-out outputs, and "
                "this ensemble kept none. Fit it with keep_outputs=True, and update it "
                "before you prune it. To learn from new rows, pass them to with_combiner."
            )

    def _drop_needless_folds(self, kept: HeldOut) -> HeldOut:
        """If only members that came fitted are left, a new fit would run no folds."""
        if self._fingerprint is None or self._settings().unfitted:
            return kept
        has_all_rows = len(np.unique(kept.rows)) == self._fingerprint.n_samples
        return without_folds(kept) if has_all_rows else kept

    def _labels_seen(self) -> list[Any]:
        """Return the classes that any y held."""
        seen = [] if self._fingerprint is None else self._fingerprint.labels
        if self._kept is None or (y := self._kept.y) is None:
            return seen
        return seen + self.classes_[np.unique(y[y != ABSENT])].tolist()

    def _weights_of_fit(self, kept: HeldOut) -> np.ndarray | None:
        """Return the ``sample_weight`` of ``fit``, if the record has all of it."""
        weights = kept.without_repeats().sample_weight
        known = self._fingerprint is not None and self._fingerprint.has_weights(weights)
        return weights if known else None


def _hold_out_in_kept_folds(
    training: Training, members: FittedMembers, kept: HeldOut
) -> HeldOut:
    """Return the record of further members. Folds are made only if ``kept`` has none."""
    data = training.data
    if kept.groups is not None and not kept.splits and not data.cv_params:
        data = replace(data, cv_params={"groups": kept.groups})
    splits, asked = kept.splits or training.split(data), members.asking_for("all")
    return hold_out(training.trainer, asked, data, splits, sampled=training.is_sampled)


def _read_pairs(members: Any) -> NamedEstimators:
    given = members.items() if isinstance(members, Mapping) else members
    pairs = list(given) if isinstance(given, Iterable) else []
    names = {p[0] for p in pairs if isinstance(p, list | tuple) and len(p) == 2}
    if not 0 < len(names) == len(pairs) or any(is_dropped(m) for _, m in pairs):
        raise ValueError(
            "members must be a dict of estimators by name, or a list of (name, "
            f"estimator) pairs with distinct names; got {members!r}. To drop a member, "
            "call without_members."
        )
    return pairs


def _read_labels(y: Any, X: Any, members: FittedMembers, missing: list[Any]) -> Any:
    """Return y in the members' spelling, masked where it has no label."""
    given, classes = read_target(y, X, missing), members.classes
    positions = encode_target(y, classes.tolist(), missing=missing)
    if (unknown := positions == len(classes)).any():
        raise ValueError(
            f"y holds {preview(np.unique(np.asarray(given)[unknown]))}, but the members "
            f"know only {preview(classes)}. For a new class, fit the ensemble again."
        )
    return _as_labels(positions, classes)


def _as_labels(positions: np.ndarray, classes: np.ndarray) -> Any:
    return np.ma.masked_array(classes[positions], positions == ABSENT)
