"""Fit members, on all of the data or out of fold."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any

import joblib
import numpy as np
from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.utils.parallel import delayed
from sklearn.utils.validation import check_memory, has_fit_parameter

from .._outputs.labels import preview, refuse_unrelated
from .._outputs.stack import ABSENT, Stack, join_members, join_rows
from .codes import CodesRefusedError, Trained, fit_on_labels
from .folds import Fold, run_folds
from .kinds import Pairs, any_pairwise, is_frozen, tags_of
from .nesting import fresh
from .pool import NO_GAPS, Gaps, Pool, stack_or_error, warn_of_absence
from .progress import run_jobs
from .rows import holds_inputs
from .splitting import Split
from .wiring import Fitted, wire_members

_DISPLAY_SETTINGS = ("display", "print_changed_only")


def _adopt(member: Any) -> Fitted:
    """Take a member that was fitted elsewhere."""
    can_freeze = hasattr(member, "fit") and tags_of(member) is not None
    frozen = FrozenEstimator(member) if can_freeze and not is_frozen(member) else member
    return Fitted(frozen, foreign=True)


def _fit_cached(model: Any, X: Any, y: np.ndarray, params: Any, key: Any) -> Trained:
    """``memory`` caches this. ``key`` holds whatever else the fit depends on."""
    return fit_on_labels(model, X, y, params)


def _fit_member(
    name: str, member: Any, copy: int, memory: Any, X: Any, y: np.ndarray, params: Any
) -> Fitted:
    # Settings such as transform_output change a fit. `copy` keeps equal members without
    # a seed apart.
    config = {k: v for k, v in get_config().items() if k not in _DISPLAY_SETTINGS}
    try:
        fit = memory.cache(_fit_cached)
        return Fitted(*fit(fresh(member), X, y, dict(params), (copy, config)))
    except Exception as error:
        if (
            isinstance(error, TypeError | ValueError)
            and "sample_weight" in params
            and "sample_weight" in str(error)
            and not has_fit_parameter(member, "sample_weight")
        ):
            raise TypeError(
                f"Member {name!r} does not support sample_weight. Weight only the "
                "members that do, with fit(X, y, name__sample_weight=w), or turn on "
                "metadata routing with sklearn.set_config(enable_metadata_routing=True) "
                "and call set_fit_request(sample_weight=True) on each of those."
            ) from error
        error.add_note(f"Raised by member {name!r}.")
        raise


def _predict_fold(
    fit: Any,
    name: str,
    y: np.ndarray,
    params: Any,
    like: Pool,
    votes: bool,
    votes_only: bool,
    fold: Fold,
) -> Stack | Exception:
    """Return the member's test outputs, with 0 for classes that the fold lacks."""
    try:
        fitted = fit(fold.X_train, y[fold.train], fold.take_params(params))
    except Exception as error:
        if not len(lacking := np.setdiff1d(y, y[fold.train])):
            raise
        advice = (
            f"Member {name!r} failed on a fold whose training rows lack the classes "
            f"{preview(lacking)}. If its settings or its validation set name them, drop "
            "or merge those classes, or pass a cv that trains on them in every fold."
        )
        if isinstance(error, CodesRefusedError):  # It would blame a sound setting.
            raise ValueError(advice) from error.__cause__
        error.add_note(advice)
        raise
    _, wiring = wire_members({name: fitted}, like.classes, votes_only=votes_only)
    pool = replace(like, models=[fitted.model], wiring=wiring)
    return stack_or_error(pool.call_whole, fold.X_test, [0], votes, fold.test)


@dataclass
class Trainer:
    """Checked members, and how to fit those that are not used as they are."""

    members: Pairs
    prefit: bool = False
    gaps: Gaps = NO_GAPS
    memory: Any = None
    n_jobs: int | None = None
    title: str | None = None  # of the progress bar, if there is to be one
    votes_only: bool = False  # whether nothing else of the members will be read

    @cached_property
    def unfitted(self) -> Pairs:
        return [p for p in self.members if not (self.prefit or is_frozen(p[1]))]

    @cached_property
    def _fitters(self) -> dict[str, Any]:
        """A function of (X, y, params) for each unfitted member."""
        memory, seen, fitters = check_memory(self.memory), Counter[Any](), {}
        for name, member in self.unfitted:
            key = None if self.memory is None else joblib.hash(fresh(member))
            fitters[name] = partial(_fit_member, name, member, seen[key], memory)
            seen[key] += 1
        return fitters

    def fit(
        self,
        X: Any,
        y: np.ndarray | None,
        params: Mapping[str, Any],
        y_order: Sequence[Any] = (),
    ) -> Pool:
        """Fit the unfitted members on all rows. ``params`` has an entry for each."""
        jobs = {
            name: delayed(fit)(X, y, params.get(name, {}))
            for name, fit in self._fitters.items()
        }
        trained = dict(zip(jobs, run_jobs(jobs, self.n_jobs, self.title), strict=True))
        fitted = {name: trained.get(name) or _adopt(m) for name, m in self.members}
        return self._wire(fitted, X, y, y_order)

    def adopt(self, X: Any, y: np.ndarray, y_order: Sequence[Any] = ()) -> Pool:
        """Fit nothing. Only the fitted members of this pool can be called."""
        # Until it is fitted, a member is known by the labels that it will be given.
        waiting = Fitted(SimpleNamespace(classes_=np.unique(y), predict=None))
        fitted = {
            n: waiting if n in self._fitters else _adopt(m) for n, m in self.members
        }
        return self._wire(fitted, X, y, y_order)

    def _wire(
        self, fitted: dict[str, Fitted], X: Any, y: Any, y_order: Sequence[Any]
    ) -> Pool:
        target = None if y is None else np.unique(y)
        classes, wiring = wire_members(fitted, target, y_order, self.votes_only)
        refuse_unrelated(classes, {own.name: own.columns for own in wiring}, target)
        models = [member.model for member in fitted.values()]
        several = y is not None and holds_inputs(X, len(y))
        return Pool(models, wiring, classes, self.gaps, several)

    def held_out(
        self,
        pool: Pool,
        X: Any,
        y: Any,
        params: Mapping[str, Any],
        splits: list[Split],
        votes: bool,
    ) -> tuple[Stack, np.ndarray]:
        """Return outputs on rows that the members did not see, and those rows.

        Unfitted members are scored in ``splits``, and fitted ones on X as it is.
        """
        everyone = np.arange(len(pool.models))
        if not self.unfitted:
            stack = pool.call_whole(X, everyone, votes)
            return stack, np.arange(stack.shape[1])

        how = replace(pool, models=[], wiring=[]), votes, self.votes_only
        tasks = {
            name: partial(_predict_fold, fit, name, y, params.get(name, {}), *how)
            for name, fit in self._fitters.items()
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
        tests = [test for _, test in splits]
        rows, stacks = np.concatenate(tests), []
        for m, name in enumerate(pool.names):
            if name in folds:
                parts = zip(folds[name], map(len, tests), strict=True)
                stacks.append(join_rows([_or_absent(*p, name, pool) for p in parts]))
            else:
                whole = stack_or_error(pool.call_whole, X, [m], votes, np.arange(len(y)))
                stacks.append(_or_absent(whole, len(y), name, pool).take(rows=rows))
        results = [part for own in folds.values() for part in own]
        stack = join_members(stacks)
        if isinstance(results[0], Exception) and (stack.codes() == ABSENT).all():
            raise results[0]
        return stack, rows


def _or_absent(result: Stack | Exception, n_rows: int, name: str, pool: Pool) -> Stack:
    if isinstance(result, Stack):
        return result
    warn_of_absence(name, result, n_rows)
    return Stack.of_absent(pool.classes, name, n_rows)
