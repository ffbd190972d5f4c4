"""Fit members, on all of the data or out of fold."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import joblib
import numpy as np
from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.utils.parallel import delayed
from sklearn.utils.validation import check_memory, has_fit_parameter

from .._base.nesting import tags_of
from .._members.calling.call_log import CallLog
from .._members.calling.fitted import FittedMember, FittedMembers
from .._members.capabilities import any_pairwise, is_frozen
from .._members.cloning import clone_model
from .._members.estimator_list import NamedEstimators
from .._members.features import feature_names, refuse_reordered
from .._members.fitting.classes import match_classes
from .._members.fitting.encoding import CodesRefusedError, Trained, decode, fit_on_labels
from .._members.fitting.inspection import inspect_member
from .._members.progress import run_jobs
from .._members.rows import holds_inputs
from .._outputs.arrays import OutputArrays, join_members, join_rows
from .._validation.labels import preview
from .._validation.matching import NameIndex
from .folds import Fold, run_folds
from .splitting import Split

_DISPLAY_SETTINGS = ("display", "print_changed_only")


@dataclass
class MemberTrainer:
    """Checked members, and how to fit those that are not used as they are.

    In its methods, ``params`` has the fit parameters of each unfitted member.
    """

    members: NamedEstimators
    prefit: bool = False
    allow_absent: bool = False
    on_error: str = "raise"
    wanted: str = "probas"  # as in FittedMembers
    memory: Any = None
    n_jobs: int | None = None
    title: str | None = None  # of the progress bar, if there is to be one
    log: CallLog = field(default_factory=partial(CallLog, for_fit=True))  # of one X

    @cached_property
    def unfitted(self) -> NamedEstimators:
        return [p for p in self.members if not (self.prefit or is_frozen(p[1]))]

    @cached_property
    def _jobs(self) -> dict[str, "_FitJob"]:
        memory, seen, jobs = check_memory(self.memory), Counter[Any](), {}
        for name, member in self.unfitted:
            key = None if self.memory is None else joblib.hash(clone_model(member))
            jobs[name] = _FitJob(name, member, seen[key], memory, self.wanted == "votes")
            seen[key] += 1
        return jobs

    def fit(
        self, X: Any, y: np.ndarray | None, params: Mapping[str, Any]
    ) -> FittedMembers:
        """Fit the unfitted members on all rows, and return all members."""
        calls = {
            name: delayed(job.fit)(X, y, params.get(name, {}))
            for name, job in self._jobs.items()
        }
        results = run_jobs(calls, self.n_jobs, self.title)
        return self._assemble(dict(zip(calls, results, strict=True)), X, y)

    def without_fitting(self, X: Any, y: np.ndarray) -> FittedMembers:
        """Return all members, of which only those that came fitted can be called."""
        labels = np.unique(y)
        waiting = {
            name: (FittedMember(name, None, "", "proba", labels, labels), labels.tolist())
            for name in self._jobs
        }
        return self._assemble(waiting, X, y)

    def save_answers(self, X: Any, y: np.ndarray, wanted: str) -> None:
        """Put into the log what the members that came fitted answer on all rows."""
        self.log.saving()
        if len(self.unfitted) < len(self.members):
            members = self._prefit_members(self.without_fitting(X, y))
            members.asking_for(wanted).call_in_blocks(X, log=self.log)

    def _prefit_members(self, members: FittedMembers) -> FittedMembers:
        return members.take(
            m for m, own in enumerate(members) if own.name not in self._jobs
        )

    def _assemble(
        self, trained: Mapping[str, tuple[FittedMember, list[Any]]], X: Any, y: Any
    ) -> FittedMembers:
        adopted = {
            n: self._wrap_prefit(n, model)
            for n, model in self.members
            if n not in trained
        }
        refuse_reordered({name: own.features for name, own in adopted.items()}, X)
        members = FittedMembers(
            [adopted.get(name) or trained[name][0] for name, _ in self.members],
            np.empty(0),
            self.allow_absent,
            self.on_error,
            several_inputs=y is not None and holds_inputs(X, len(y)),
            n_jobs=self.n_jobs,
            title=self.title,
        )
        labels_by_member = {name: labels for name, (_, labels) in trained.items()}
        return match_classes(members, labels_by_member, X, y, self.log).asking_for(
            self.wanted
        )

    def _wrap_prefit(self, name: str, model: Any) -> FittedMember:
        """Take a member that was fitted elsewhere, and so perhaps on other columns."""
        if hasattr(model, "fit") and tags_of(model) is not None and not is_frozen(model):
            model = FrozenEstimator(model)
        member = inspect_member(name, model, self.wanted == "votes")
        return replace(member, features=feature_names(model))

    def held_out_outputs(
        self,
        members: FittedMembers,
        X: Any,
        y: Any,
        params: Mapping[str, Any],
        splits: list[Split],
    ) -> tuple[OutputArrays, np.ndarray]:
        """Return outputs on rows that the members did not see, and those rows.

        Those are the rows that ``splits`` test or, if all members came fitted and there
        are no splits, all rows.
        """
        if not splits:
            outputs = members.call_in_blocks(X, log=self.log)
            self.log.report_in_fit()
            return outputs, np.arange(len(outputs))

        template, timed = members.take([]).running_with(None, None), self.log.timed
        tasks = {
            name: partial(job.predict_fold, y, params.get(name, {}), template, timed)
            for name, job in self._jobs.items()
        }
        folds = run_folds(
            tasks,
            X,
            len(y),
            splits,
            pairwise=any_pairwise(member for _, member in self.members),
            n_jobs=self.n_jobs,
            title=self.title,
        )
        rows, parts = np.concatenate([test for _, test in splits]), {}
        for name, results in folds.items():
            # Once it is fitted on all rows, it knows the classes that a fold lacked.
            known = (
                members.take([members.names.index(name)]).empty_outputs().known_classes
            )
            parts[name] = replace(join_rows([own for own, _ in results]), known=known)
            for _, log in results:
                self.log.merge(log)
        if len(fitted := self._prefit_members(members)):
            tested, positions = np.unique(rows, return_inverse=True)
            outputs = fitted.call_on_rows(X, tested, self.log)
            for m, name in enumerate(fitted.names):
                parts[name] = outputs.take(positions, slice(m, m + 1))
        self.log.report_in_fit()
        return join_members([parts[name] for name in members.names]), rows


@dataclass
class _FitJob:
    """One unfitted member. It is small, since it is sent to other processes."""

    name: str
    model: Any
    duplicate_number: int  # It keeps equal members without a seed apart in the cache.
    memory: Any
    votes_only: bool

    def fit(self, X: Any, y: np.ndarray, params: Any) -> tuple[FittedMember, list[Any]]:
        """Return a fitted clone, and y's label for each of its columns."""
        # Settings such as transform_output change a fit.
        config = {k: v for k, v in get_config().items() if k not in _DISPLAY_SETTINGS}
        try:
            model, encoded = self.memory.cache(_fit_cached)(
                clone_model(self.model),
                X,
                y,
                dict(params),
                (self.duplicate_number, config),
            )
        except Exception as error:
            self._refuse_sample_weight(error, params)
            error.add_note(f"Raised by member {self.name!r}.")
            raise
        member = inspect_member(self.name, model, self.votes_only)
        return member, decode(member.labels, encoded).tolist()

    def _refuse_sample_weight(self, error: Exception, params: Any) -> None:
        if (
            isinstance(error, TypeError | ValueError)
            and "sample_weight" in params
            and "sample_weight" in str(error)
            and not has_fit_parameter(self.model, "sample_weight")
        ):
            raise TypeError(
                f"Member {self.name!r} does not support sample_weight. Weight only the "
                "members that do, with fit(X, y, name__sample_weight=w), or turn on "
                "metadata routing with sklearn.set_config(enable_metadata_routing=True) "
                "and call set_fit_request(sample_weight=True) on each of those."
            ) from error

    def predict_fold(
        self, y: np.ndarray, params: Any, template: FittedMembers, timed: bool, fold: Fold
    ) -> tuple[OutputArrays, CallLog]:
        """Return the outputs on the test rows, with 0 for classes that training lacks."""
        try:
            member, labels = self.fit(
                fold.X_train, y[fold.train], fold.take_params(params)
            )
        except Exception as error:
            if not len(lacking := np.setdiff1d(y, y[fold.train])):
                raise
            advice = (
                f"Member {self.name!r} failed on a fold whose training rows lack the "
                f"classes {preview(lacking)}. If its settings or its validation set name "
                "them, drop or merge those classes, or pass a cv that trains on them in "
                "every fold."
            )
            if isinstance(error, CodesRefusedError):  # It would blame a sound setting.
                raise ValueError(advice) from error.__cause__
            error.add_note(advice)
            raise
        member = replace(
            member, columns=NameIndex(template.classes.tolist()).find(labels)
        )
        alone, log = replace(template, members=[member]), CallLog(timed=timed)
        return alone.call_in_blocks(fold.X_test, fold.test, log), log


def _fit_cached(model: Any, X: Any, y: np.ndarray, params: Any, key: Any) -> Trained:
    """``memory`` caches this. ``key`` holds whatever else the fit depends on."""
    return fit_on_labels(model, X, y, params)
