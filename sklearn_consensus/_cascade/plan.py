"""Choose the order of the members, and where samples may stop."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from .._combiners.base import BaseCombiner, early_exit_of
from .._combiners.early_exit import ExactExit
from .._core.warn import warn
from .._outputs.arrays import ALL, OutputArrays
from .._validation.labels import ABSENT, preview
from .running import Plan, run_stages
from .thresholds import COLUMNS, Candidates, Tradeoff, make_candidates, rows_needed

# Labels are changed only to bring the cost under this share of the exact exit's.
_WORTHWHILE = 0.95
# With fewer rows of a class, one changed label is over 5% of them.
_FEWEST_OF_A_CLASS = 20


class Limits(NamedTuple):
    max_change: float
    max_class_change: float
    confidence_level: float


def choose_plan(
    combiner: BaseCombiner,
    costs: np.ndarray | None,
    outputs: OutputArrays | None,
    held_out: bool,
    limits: Limits,
    random: np.random.RandomState,
) -> tuple[Plan, float, Tradeoff]:
    """Return the cheapest plan within the limits, its mean cost, and all the choices.

    Only ``held_out`` outputs can tell how many labels would change.
    """
    exit = early_exit_of(combiner) if len(combiner.classes_) > 1 else None
    if outputs is not None and combiner.uses_own_votes:
        outputs = outputs.as_votes()
    exact = _exact_plan(exit, costs, len(combiner.used_positions()))
    costs = np.ones(len(exact.order)) if costs is None else costs
    exact_cost, candidates = _exact_cost(exact, exit, costs, outputs), None
    silent = [] if outputs is None else _never_answered(outputs)
    if outputs is not None and held_out and not silent:
        candidates = make_candidates(
            combiner, outputs, costs, limits.confidence_level, random
        )
    table = _tabulate(exact_cost, candidates)

    if outputs is None or limits.max_change == 0 or len(costs) == 1 or not costs.any():
        return exact, exact_cost, table
    if silent:
        warn(
            f"The members {preview(silent)} gave no answer in fit, so nothing shows how "
            "many labels they would change. The cascade gives the ensemble's exact "
            "labels. Fit it while they answer, or drop them.",
            UserWarning,
        )
        return exact, exact_cost, table
    if candidates is None or (last := candidates.boldest(*limits[:2])) < 0:
        _warn_of_exactness(len(outputs), limits)
        return exact, exact_cost, table
    # Every candidate up to the last is certified, so any of them may be taken.
    best = candidates.tradeoff["cost"][: last + 1].argmin()
    cost, thresholds = (
        candidates.tradeoff["cost"][best],
        candidates.thresholds[best].copy(),
    )
    if cost >= _WORTHWHILE * exact_cost:
        # If the exact exit is simply cheaper, there is nothing to warn of.
        if cost >= _WORTHWHILE * costs.sum() > table["cost"].min():
            _warn_of_exactness(len(outputs), limits)
        return exact, exact_cost, table
    _warn_of_rare_classes(combiner.classes_, candidates.given, limits.max_class_change)
    ends = (np.flatnonzero(np.isfinite(thresholds)) + 1).tolist()
    return Plan(candidates.order, ends, thresholds, candidates.model), cost, table


def _never_answered(outputs: OutputArrays) -> list[str]:
    votes = outputs.votes_by_member()
    silent = (votes == ABSENT).all(axis=1) & bool(votes.size)
    return [
        name for name, is_silent in zip(outputs.members, silent, strict=True) if is_silent
    ]


def _exact_plan(exit: ExactExit | None, costs: np.ndarray | None, n_members: int) -> Plan:
    """Take the cheapest members for their weight first, or all in the order given."""
    order, never = np.arange(n_members), np.full(n_members, np.inf)
    if exit is None:
        return Plan(order, [], never)
    if costs is not None:
        with np.errstate(all="ignore"):  # A weight may round to 0 beside the others.
            order = np.lexsort((-exit.shares, costs / exit.shares))
    return Plan(order, list(range(exit.fewest(order), n_members)), never)


def _exact_cost(
    plan: Plan, exit: ExactExit | None, costs: np.ndarray, outputs: OutputArrays | None
) -> float:
    """Return the mean cost of a sample, or NaN if there are no outputs to tell by."""
    if exit is None or not plan.ends:
        return float(costs.sum())
    if outputs is None or not len(outputs):
        return math.nan
    spent, total = costs[plan.order].cumsum(), 0.0
    for rows in outputs.blocks():
        fetch = partial(_take_saved, outputs.take(rows))
        depth = run_stages(fetch, plan.order, plan.ends, exit).depth
        total += spent[depth - 1].sum()
    return total / len(outputs)


def _take_saved(
    outputs: OutputArrays, members: np.ndarray, rows: np.ndarray | None
) -> OutputArrays:
    return outputs.take(ALL if rows is None else rows, members)


def _tabulate(exact_cost: float, candidates: Candidates | None) -> Tradeoff:
    """Return a row for the exact plan, and one for each cheaper candidate."""
    first = dict(zip(COLUMNS, (np.inf, exact_cost, 0.0, 0.0, 0.0), strict=True))
    if candidates is None:
        return {name: np.array([value]) for name, value in first.items()}
    cost = candidates.tradeoff["cost"]
    before = np.minimum.accumulate(np.append(exact_cost, cost))[:-1]
    cheaper = cost < before * (1 - 1e-12)
    return {n: np.append(first[n], candidates.tradeoff[n][cheaper]) for n in COLUMNS}


def _warn_of_rare_classes(classes: np.ndarray, given: np.ndarray, limit: float) -> None:
    if limit < 1 and len(rare := classes[given < _FEWEST_OF_A_CLASS]):
        warn(
            f"The ensemble gives the classes {preview(rare)} to fewer than "
            f"{_FEWEST_OF_A_CLASS} of these rows, so they may lose far more than "
            f"max_class_change={limit} of theirs. Use more rows, or max_change=0. If "
            "those classes do not matter, pass max_class_change=1.",
            UserWarning,
        )


def _warn_of_exactness(n_rows: int, limits: Limits) -> None:
    needed = rows_needed(limits.max_change, limits.confidence_level)
    advice = "Raise max_change or max_class_change, or use more rows; see tradeoff_."
    if n_rows < needed:
        advice = f"That takes at least {needed} rows. Use more, or raise max_change."
    warn(
        f"No useful threshold can be shown to keep within max_change={limits.max_change} "
        f"at confidence_level={limits.confidence_level} on these {n_rows} rows, so "
        "the cascade gives the ensemble's exact labels, and skips a member only where it "
        f"cannot change them. {advice}",
        UserWarning,
    )
