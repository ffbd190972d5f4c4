"""An ensemble's parts, for a caller that asks its members one after another."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._combiners.base import Question
from .._combiners.driving import ask, needs_votes, votes_only
from .._members.params import route
from .._members.pool import Pool
from .._members.splitting import Split
from .._members.training import Trainer
from .base import Ensemble, HeldOut


class Parts(NamedTuple):
    pool: Pool
    combiner: Any
    question: Question  # for the labels
    title: str | None  # of the progress bar


def parts_of(ensemble: Ensemble) -> Parts:
    ensemble._check_fitted()
    pool, combiner = ensemble._pool, ensemble._fitted_combiner()
    question = ask(combiner, pool.names, pool.classes, "predict", n_jobs=ensemble.n_jobs)
    return Parts(pool, combiner, question, ensemble._title())


def check_input(ensemble: Ensemble, X: Any) -> None:
    ensemble._check_input(X)


def trains_members(ensemble: Ensemble) -> bool:
    return bool(ensemble._unfitted())


def fit_keeping_outputs(
    ensemble: Ensemble, X: Any, y: Any, params: Mapping[str, Any]
) -> HeldOut | None:
    """Fit, and return what the combiner was trained on, if anything."""
    rest = dict(params)
    return ensemble._fit(X, y, rest.pop("sample_weight", None), rest)


def score_in_folds(
    ensemble: Ensemble,
    X: Any,
    y: np.ndarray,
    params: Mapping[str, Any],
    splits: list[Split],
    n_jobs: int | None,
) -> HeldOut:
    """Return out-of-fold outputs of the members that a fitted ensemble uses."""
    pool, combiner, question, title = parts_of(ensemble)
    entries = ensemble._pairs()
    routes, _ = route(
        ensemble.get_metadata_routing, entries, ensemble._unfitted(), params
    )
    used = replace(
        pool,
        models=[pool.models[m] for m in question.members],
        wiring=[pool.wiring[m] for m in question.members],
    )
    members = [(name, member) for name, member in entries if name in used.names]
    jobs = ensemble.n_jobs if n_jobs is None else n_jobs
    trainer = Trainer(
        members,
        ensemble.prefit,
        pool.gaps,
        ensemble.memory,
        jobs,
        title,
        votes_only(combiner),
    )
    return trainer.held_out(used, X, y, routes, splits, needs_votes(combiner))
