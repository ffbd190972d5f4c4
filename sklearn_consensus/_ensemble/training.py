"""One fit of an ensemble: get the record of held-out outputs, and train the combiner."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils.metadata_routing import MetadataRouter

from .._base.nesting import is_estimator
from .._combiners.adapter import (
    accepts_weights,
    as_combiner,
    check_combiner,
    holds_decision,
    needs_training,
    train_combiner,
    wanted_outputs,
)
from .._combiners.base import (
    BaseCombiner,
    check_labels,
    count_predicted_classes,
    knows_shares,
)
from .._held_out.cross_fit import train_on_record
from .._held_out.data import TrainingData
from .._held_out.fit_params import route
from .._held_out.folds import Fold
from .._held_out.hold_out import hold_out
from .._held_out.record import HeldOut
from .._held_out.splitting import Split, check_cv_option, is_auto
from .._members.calling.caller import Caller
from .._members.calling.fitted import ON_ERROR, FittedMembers
from .._members.capabilities import is_fitted, is_frozen
from .._members.cloning import clone_model
from .._members.estimator_list import check_members, name_members
from .._members.fitting.encoding import encode_if_needed
from .._members.fitting.training import MemberTrainer
from .._members.rows import read_target
from .._validation.grades import order_of_target
from .._validation.labels import to_positions
from .._validation.options import check_flag, check_n_jobs, check_option
from .backups import train_backups
from .parts import FittedParts
from .settings import Settings

FOR_COMBINER = "combiner__sample_weight"


@dataclass(frozen=True)
class Training:
    """Checked settings and data."""

    settings: Settings
    trainer: MemberTrainer
    combiner: Any  # an unfitted clone, whose options cover just the trainer's members
    data: TrainingData

    def fit_members(
        self, all_folds: bool = False
    ) -> tuple[FittedMembers, HeldOut | None]:
        """Return the members fitted on all rows, and their record if one is needed."""
        trainer, data = self.trainer, self.data
        members = trainer.fit(data.X, data.y, data.member_params)
        if not self.settings.needs_outputs:
            trainer.caller.report_in_fit()  # Members may be called to match classes.
            return members, None
        # Kept outputs may go to any scorer, or to another combiner.
        asked = members.asking_for("all") if self.settings.keep_outputs else members
        splits = self.split(data, all_folds)
        return members, hold_out(trainer, asked, data, splits, sampled=self.is_sampled)

    def split(self, data: TrainingData, all_folds: bool = False) -> list[Split]:
        """No folds are needed if all members came fitted."""
        return data.split(self.settings.cv, all_folds) if self.trainer.unfitted else []

    @property
    def is_sampled(self) -> bool:
        """Whether the folds may leave rows untested only to save time."""
        return is_auto(self.settings.cv)

    def check_labels(self, held_out: HeldOut | None) -> None:
        """If no folds were run, refuse labels that the combiner's ``fit`` would."""
        if held_out is None or held_out.splits or held_out.y is None:
            return
        if needs_training(self.combiner):
            combiner, classes = as_combiner(self.combiner), held_out.outputs.classes
            check_labels(combiner, classes, held_out.y, held_out.sample_weight)

    def fit_combiner(
        self, members: FittedMembers, held_out: HeldOut | None
    ) -> FittedParts:
        combiner = encode_if_needed(clone_model(self.combiner), members.classes)
        if held_out is not None and needs_training(combiner):
            used = train_on_record(combiner, held_out, self.settings.title is not None)
            return _with_backups(FittedParts.join(members, combiner, used), held_out)
        # Without outputs, y gives only the class shares for unanswered samples.
        y, weights = self.data.y, None
        if y is not None:
            y = to_positions(y, members.classes)
            weights = self.data.sample_weight if members.may_be_absent else None
        used = train_combiner(combiner, members.empty_outputs(), y, weights)
        self._count_classes_without_y(combiner, members, used, held_out)
        return _with_backups(FittedParts.join(members, combiner, used), None)

    def _count_classes_without_y(
        self,
        combiner: Any,
        members: FittedMembers,
        used: np.ndarray,
        held_out: HeldOut | None,
    ) -> None:
        """A rule's predictions on X give the class shares, if a sample may need them."""
        if self.data.X is None or not members.may_be_absent:
            return
        while holds_decision(combiner) and not is_frozen(combiner):
            combiner = combiner.estimator_
        if not isinstance(combiner, BaseCombiner) or knows_shares(combiner):
            return
        if held_out is None:
            # Nothing is learned about a member, so it does not matter if one is down.
            caller = replace(self.trainer.caller, in_fit=False)
            asked = members.take(used).asking_for(wanted_outputs(combiner))
            outputs = caller.call_in_blocks(asked, self.data.X)
        else:
            outputs = held_out.outputs.take(members=used)
        count_predicted_classes(combiner, outputs, self.data.sample_weight)

    def in_fold(self, fold: Fold) -> "Training":
        """Return the same fit on the fold's training rows."""
        trainer = self.trainer.for_rows(fold.train)
        return replace(self, trainer=trainer, data=self.data.in_fold(fold))


def _with_backups(parts: FittedParts, held_out: HeldOut | None) -> FittedParts:
    parts.backups = train_backups(parts.combiner, parts.members, parts.used, held_out)
    return parts


def checked_combiner(
    settings: Settings, names: list[str], has_y: bool
) -> tuple[Any, str]:
    """Return a clone of the combiner for these members, and what it asks of them."""
    combiner, entries = settings.combiner, list(dict(name_members(settings.estimators)))
    combiner = clone_model(combiner) if is_estimator(combiner) else combiner
    check_combiner(combiner, entries, names, has_y)
    return combiner, wanted_outputs(combiner)


def start_training(
    settings: Settings,
    reserved_names: Collection[str],
    get_router: Callable[[], MetadataRouter],
    X: Any,
    y: Any,
    params: Mapping[str, Any],
    only: Collection[str] | None = None,
) -> Training:
    """Check the parameters and the data, before anything is fitted.

    ``only`` has the names of the members that ``params`` can be for, if not all.
    """
    check_n_jobs(settings.n_jobs)
    check_cv_option(settings.cv)
    check_flag(settings.keep_outputs, "keep_outputs")
    prefit = check_flag(settings.prefit, "prefit")
    members = check_members(settings.estimators, prefit, reserved_names)
    combiner, wanted = checked_combiner(settings, list(dict(members)), y is not None)
    trainer = MemberTrainer(
        members,
        prefit,
        check_flag(settings.allow_absent, "allow_absent"),
        check_option(settings.on_member_error, "on_member_error", ON_ERROR),
        wanted,
        settings.memory,
        settings.n_jobs,
        Caller(settings.n_jobs, settings.title, in_fit=True),
    )
    labels = _check_data(settings, X, y)
    entries, params = name_members(settings.estimators), dict(params)
    weights = for_all = params.get("sample_weight")
    if FOR_COMBINER in params and "combiner" not in dict(entries):
        weights = params.pop(FOR_COMBINER)
        _check_combiner_weights(combiner)
    unfitted = [pair for pair in settings.unfitted if only is None or pair[0] in only]
    member_params, cv_params = route(get_router, entries, unfitted, params)
    data = TrainingData(
        X, labels, weights, member_params, cv_params, for_all, order_of_target(y)
    )
    return Training(settings, trainer, combiner, data)


def _check_combiner_weights(combiner: Any) -> None:
    """Refuse weights that would be dropped."""
    if not needs_training(combiner):
        raise ValueError(
            f"{FOR_COMBINER} would have no effect, as the combiner learns nothing. Use "
            "the default combiner, or give a rule weights='likelihood'."
        )
    if not accepts_weights(combiner):
        raise ValueError(
            f"With metadata routing, {FOR_COMBINER} goes only to a combiner that "
            "requests it. Call the combiner's set_fit_request(sample_weight=True)."
        )


def _check_data(settings: Settings, X: Any, y: Any) -> np.ndarray | None:
    if (unfitted := settings.unfitted) and (X is None or y is None):
        hint = "Pass X and y"
        if all(is_fitted(member) for _, member in unfitted):
            hint += ", or prefit=True to use the fitted members as they are"
        problem = (
            "X to be passed, but X is None"
            if X is None
            else "y to be passed, but the target y is None"
        )
        raise ValueError(f"Fitting member {unfitted[0][0]!r} requires {problem}. {hint}.")
    if X is None and settings.needs_outputs:
        raise ValueError(
            "How to combine the members is learned from data, or keep_outputs is True. "
            "Pass fit an X that the members were not trained on."
        )
    if y is None:
        return None
    return read_target(y, X, None if unfitted else settings.missing_values)
