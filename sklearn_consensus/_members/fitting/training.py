"""Fit the members that are not used as they are."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import joblib
import numpy as np
from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_memory, has_fit_parameter

from ..._base.nesting import tags_of
from ..calling.caller import Caller
from ..calling.fitted import FittedMember, FittedMembers
from ..capabilities import is_frozen
from ..cloning import clone_model
from ..estimator_list import NamedEstimators
from ..features import feature_names, refuse_reordered
from ..jobs import run_jobs
from ..rows import holds_inputs
from .classes import match_classes
from .encoding import Trained, decode, fit_on_labels
from .inspection import inspect_member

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
    n_jobs: int | None = None  # for the fits
    # It calls the members that came fitted, and has the title of the progress bar.
    caller: Caller = field(default_factory=partial(Caller, in_fit=True))
    # Members that an earlier fit has made, each with y's label for each of its columns.
    reused: Mapping[str, tuple[FittedMember, list[Any]]] = field(default_factory=dict)

    @cached_property
    def unfitted(self) -> NamedEstimators:
        pairs = [] if self.prefit else self.members
        return [(n, m) for n, m in pairs if not is_frozen(m) and n not in self.reused]

    @cached_property
    def jobs(self) -> dict[str, "FitJob"]:
        memory, seen, jobs = check_memory(self.memory), Counter[Any](), {}
        for name, member in self.unfitted:
            key = None if self.memory is None else joblib.hash(clone_model(member))
            jobs[name] = FitJob(name, member, seen[key], memory, self.wanted == "votes")
            seen[key] += 1
        return jobs

    def fit(self, X: Any, y: Any, params: Mapping[str, Any]) -> FittedMembers:
        """Fit the unfitted members on all rows, and return all members."""
        calls = {
            name: partial(job.fit, X, y, params.get(name, {}))
            for name, job in self.jobs.items()
        }
        results = run_jobs(calls, self.n_jobs, self.caller.title)
        return self._assemble(
            {**self.reused, **dict(zip(calls, results, strict=True))}, X, y
        )

    def reusing(self, members: FittedMembers, but: Collection[str]) -> "MemberTrainer":
        """Return a trainer that takes these members as they are, ``but`` for some."""
        reused = {
            member.name: (member, members.classes[member.columns].tolist())
            for member in members
            if member.name not in but
        }
        return replace(self, reused=reused)

    def without_fitting(self, X: Any, y: np.ndarray) -> FittedMembers:
        """Return all members, of which only those that came fitted can be called."""
        labels = np.unique(y)
        waiting = {
            name: (FittedMember(name, None, "", "proba", labels, labels), labels.tolist())
            for name in self.jobs
        }
        return self._assemble(waiting, X, y)

    def came_fitted(self, members: FittedMembers) -> FittedMembers:
        """Return those of the members that are used as they are."""
        return members.take(m for m, n in enumerate(members.names) if n not in self.jobs)

    def ask_in_advance(self, members: FittedMembers, X: Any) -> None:
        """Call those that came fitted on all rows, as they answer alike in every fold."""
        self.caller.remember_answers()
        if len(fitted := self.came_fitted(members)):
            self.caller.call_in_blocks(fitted, X)
            self.caller.report_in_fit()

    def for_rows(self, rows: np.ndarray) -> "MemberTrainer":
        """Return a trainer for an X of these rows, after `ask_in_advance`."""
        return replace(self, caller=self.caller.for_rows(rows))

    def _assemble(
        self, trained: Mapping[str, tuple[FittedMember, list[Any]]], X: Any, y: Any
    ) -> FittedMembers:
        adopted = {
            n: self._wrap_prefit(n, model)
            for n, model in self.members
            if n not in trained
        }
        refuse_reordered({name: member.features for name, member in adopted.items()}, X)
        members = FittedMembers(
            [adopted.get(name) or trained[name][0] for name, _ in self.members],
            np.empty(0),
            self.allow_absent,
            self.on_error,
            several_inputs=y is not None and holds_inputs(X, len(y)),
        )
        labels_by_member = {name: labels for name, (_, labels) in trained.items()}
        return match_classes(members, labels_by_member, X, y, self.caller).asking_for(
            self.wanted
        )

    def _wrap_prefit(self, name: str, model: Any) -> FittedMember:
        """Take a member that was fitted elsewhere, and so perhaps on other columns."""
        if hasattr(model, "fit") and tags_of(model) is not None and not is_frozen(model):
            model = FrozenEstimator(model)
        member = inspect_member(name, model, self.wanted == "votes")
        return replace(member, features=feature_names(model))


@dataclass
class FitJob:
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
                f"Member {self.name!r} does not support sample_weight. Weight the "
                "combiner with fit(X, y, combiner__sample_weight=w), and any member that "
                "can be weighted with name__sample_weight=w. Or turn on "
                "metadata routing with sklearn.set_config(enable_metadata_routing=True) "
                "and call set_fit_request(sample_weight=True) on those members."
            ) from error


def _fit_cached(model: Any, X: Any, y: np.ndarray, params: Any, key: Any) -> Trained:
    """``memory`` caches this. ``key`` holds whatever else the fit depends on."""
    return fit_on_labels(model, X, y, params)
