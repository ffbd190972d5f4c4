"""Rank consensus on arrays."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from .._core.blocks import Arrays, map_blocks
from .._core.compile import kernel
from .._core.docs import shared_docs
from .._core.warn import warn_of_samples
from .._validation.arrays import align, open_stack, unpack
from .._validation.options import (
    check_count,
    check_n_jobs,
    check_option,
    check_weights,
    voting_members,
)
from .._validation.values import ranks_as_scores
from . import winners
from .assignment import solve_assignment
from .distances import DISTANCES
from .kemeny.solve import solve_kemeny
from .votes import Votes, count_votes, integer_weights, pair_margins


@dataclass(frozen=True, kw_only=True, eq=False)
class RankConsensusResult:
    """The result of :func:`rank_consensus`.

    Attributes
    ----------
    winner : ndarray of shape (n_samples,)
        Column of the class in first place.
    order : ndarray of shape (n_samples, top_k or n_classes)
        Columns, best first.
    ranks : ndarray of shape (n_samples, n_classes) or None
        Rank of each column, from 1. None when ``top_k`` is given.
    cost : ndarray of shape (n_samples,) or None
        Weighted sum of the distances to the members, in the units of the weights.
        None when ``top_k`` is given.
    optimal : ndarray of shape (n_samples,)
        False where ``max_effort`` ran out, so that the order is the best one found
        and is not proved.

    See Also
    --------
    rank_consensus : Returns it.
    """

    winner: np.ndarray
    order: np.ndarray
    ranks: np.ndarray | None
    cost: np.ndarray | None
    optimal: np.ndarray


def check_effort(max_effort: Any) -> float:
    """Return the multiple of the automatic budget."""
    if max_effort is None:
        return math.inf
    if isinstance(max_effort, str) and max_effort == "auto":
        return 1.0
    message = f"max_effort must be 'auto', None or a positive number; got {max_effort!r}."
    if not isinstance(max_effort, Real | str) or isinstance(max_effort, bool):
        raise TypeError(message)
    if isinstance(max_effort, str) or not float(max_effort) > 0:
        raise ValueError(message)
    return float(max_effort)


def _tie_absent(scores: np.ndarray, present: np.ndarray | None) -> np.ndarray:
    """A member that ties all classes is at distance 0 from every ranking."""
    return scores if present is None else np.where(present[..., None], scores, 0.0)


class Ranker:
    """Checked options, ready to rank clean blocks of scores (highest best).

    ``present``, of shape (n_members, n_samples), is False where a member's row is NaN.
    """

    def __init__(
        self, weights: np.ndarray, distance: Any, solver: Any, max_effort: Any
    ) -> None:
        self.distance = check_option(distance, "distance", DISTANCES)
        self.solver = check_option(solver, "solver", ("auto", "milp"))
        self.effort = check_effort(max_effort)
        self.weights, self.unit = integer_weights(weights)

    def rank(
        self,
        scores: np.ndarray,
        tiebreak: np.ndarray | None,
        present: np.ndarray | None = None,
    ) -> Arrays:
        """Return the full order, whether it is proved, the ranks and the cost."""
        votes = count_votes(_tie_absent(scores, present), self.weights, tiebreak)
        order, optimal, ranks, cost = self._solve(votes, scores.shape[2])
        return order, optimal, ranks, cost * self.unit

    def lead(
        self,
        scores: np.ndarray,
        tiebreak: Callable[[np.ndarray], Any],
        k: int,
        present: np.ndarray | None = None,
    ) -> Arrays:
        """Return the first ``k`` places, and whether they are proved.

        ``tiebreak(rows)`` is called only for the rows that no shortcut settles.
        """
        _, n_samples, n_classes = scores.shape
        order, optimal = np.full((n_samples, k), -1, np.intp), np.ones(n_samples, bool)
        condorcet = self.distance == "condorcet"
        shortcuts = k == 1 and not (condorcet and self.solver == "milp")
        if shortcuts and condorcet:
            order[:, 0] = winners.condorcet_winners(scores, self.weights)
        elif shortcuts:
            order[:, 0] = winners.supermajority_winners(scores, self.weights, present)
        rows = np.flatnonzero(order[:, 0] < 0)
        if not rows.size:
            return order, optimal

        present = None if present is None else present.take(rows, axis=1)
        scores = _tie_absent(scores.take(rows, axis=1), present)
        votes = count_votes(scores, self.weights, tiebreak(rows))
        if shortcuts and condorcet:
            found = winners.unbeaten_favourites(scores, self.weights, votes.priority)
            order[rows, 0] = found
            rows, votes = rows[found < 0], votes.select(np.flatnonzero(found < 0))
        if rows.size:
            solved, optimal[rows] = map_blocks(
                lambda part: self._solve(votes.select(np.r_[part]), k)[:2],
                len(rows),
                n_classes**2,
            )
            order[rows] = solved[:, :k]
        return order, optimal

    def _solve(self, votes: Votes, n_places: int) -> Arrays:
        if self.distance == "condorcet":
            margins = pair_margins(votes)
            order, optimal = solve_kemeny(margins, n_places, self.solver, self.effort)
            cost = np.zeros(len(order), np.int64)
            if n_places == order.shape[1]:
                _condorcet_cost(votes.first, votes.weights, margins, order, cost)
        else:
            order, cost = solve_assignment(votes, n_places)
            optimal = np.ones(len(order), bool)
        ranks = np.empty_like(order)
        _number_by_column(votes.priority, order, ranks)
        return order, optimal, ranks, cost


@kernel
def _number_by_column(priority: np.ndarray, order: np.ndarray, ranks: np.ndarray) -> None:
    for sample in range(len(order)):
        for place in range(order.shape[1]):
            column = priority[sample, order[sample, place]]
            order[sample, place], ranks[sample, column] = column, place + 1


@kernel
def _condorcet_cost(
    first: np.ndarray,
    weights: np.ndarray,
    margins: np.ndarray,
    order: np.ndarray,
    cost: np.ndarray,
) -> None:
    """The weight against an order is half of (all strict preferences - its margins)."""
    n_members, n_classes, n_samples = first.shape
    for m in range(n_members):
        weight = weights[m]
        for k in range(n_classes):
            for sample in range(n_samples):
                cost[sample] += weight * first[m, k, sample]
    for sample in range(n_samples):
        twice = cost[sample]
        for later in range(n_classes):
            for earlier in range(later):
                twice += margins[sample, order[sample, later], order[sample, earlier]]
        cost[sample] = twice // 2


def warn_if_unproved(optimal: np.ndarray) -> None:
    if not optimal.all():
        warn_of_samples(
            np.count_nonzero(~optimal),
            len(optimal),
            "reached max_effort. They have the best ranking found, which is not proved "
            "optimal, and optimal=False in the full result. Raise max_effort, or pass "
            "None to lift it.",
            ConvergenceWarning,
        )


def rank_result(fields: Arrays) -> RankConsensusResult:
    """Wrap what `Ranker.rank` or `Ranker.lead` returned, and warn if need be."""
    order, optimal, *rest = fields
    warn_if_unproved(optimal)
    ranks, cost = rest or (None, None)
    return RankConsensusResult(
        winner=order[:, 0].copy(), order=order, ranks=ranks, cost=cost, optimal=optimal
    )


def _check_tiebreak(tiebreak: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if tiebreak.shape not in (shape, shape[1:]):
        raise ValueError(
            f"tiebreak must have the shape (n_samples, n_classes) = {shape}, or "
            f"{shape[1:]} for all samples alike; got {tiebreak.shape}."
        )
    if np.isnan(tiebreak).any():
        raise ValueError("tiebreak holds NaN. Give every class a number, highest first.")
    return np.broadcast_to(tiebreak, shape)


@shared_docs
def rank_consensus(
    ranks: ArrayLike,
    *,
    distance: str = "condorcet",
    weights: ArrayLike | None = None,
    tiebreak: ArrayLike | None = None,
    top_k: int | None = None,
    solver: str = "auto",
    max_effort: float | str | None = "auto",
    n_jobs: int | None = None,
) -> RankConsensusResult:
    """Find the ranking of the classes that is closest to the members' rankings.

    See :ref:`rank_consensus` for the distances and the choice among optimal rankings.

    Parameters
    ----------
    ranks : array-like of shape (n_members, n_samples, n_classes)
        The members' ranks, from 1 for the best. Equal ranks are tied, and ``inf`` is
        tied for last. :func:`scores_to_ranks` makes ranks from probabilities.
    distance : {"condorcet", "disagreement"}, default="condorcet"
        Count the pairs that a member orders the other way, or the classes that it
        puts in another place.
    weights : array-like of shape (n_members,), default=None
        Non-negative weights; 0 leaves a member out. Ratios of integers up to 10**9 are
        exact. Others are rounded to 1e-9 of the largest weight.
    tiebreak : array-like of shape (n_samples, n_classes) or (n_classes,), default=None
        Among optimal rankings, classes with higher values are placed first.
    top_k : int, default=None
        Find only this many places, which is faster.
    solver : {"auto", "milp"}, default="auto"
        Both give the same Condorcet ranking. "milp" runs the paper's programme on every
        sample, and "auto" only where exact reductions and search leave it open.
    max_effort : "auto", float or None, default="auto"
        Bound on the work for one sample under the Condorcet distance. A number scales
        the automatic bound, and None lifts it.
    n_jobs : int, default=None
        Threads. The result does not depend on it.

    Returns
    -------
    RankConsensusResult
        The winner, the order, the ranks and their cost, and whether they are proved.

    Warns
    -----
    ConvergenceWarning
        Once, if any sample reached ``max_effort``.

    See Also
    --------
    RankCombiner : The same rule with answers, names and absent members.
    RankConsensusClassifier : The same rule over estimators.
    scores_to_ranks : Ranks from probabilities or scores.
    top_k_to_ranks : Ranks from lists of best classes.

    References
    ----------
    $rank_paper

    Examples
    --------
    >>> from sklearn_consensus import rank_consensus
    >>> result = rank_consensus([[[1, 2, 3]], [[3, 1, 2]], [[2, 1, 3]]])
    >>> result.order, result.cost
    (array([[1, 0, 2]]), array([2.]))
    """
    check_n_jobs(n_jobs)
    keys = None
    if tiebreak is not None:
        ranks, keys = align([unpack(ranks, "ranks"), tiebreak], ["ranks", "tiebreak"])
    shape, read = open_stack(ranks, "ranks", "ranks")
    n_members, n_samples, n_classes = shape
    if keys is not None:
        keys = _check_tiebreak(keys, (n_samples, n_classes))
    if top_k is not None:
        top_k = check_count(top_k, "top_k", n_classes)
    checked = check_weights(weights, n_members)
    voting = voting_members(checked)
    ranker = Ranker(checked[voting], distance, solver, max_effort)

    def run(rows: slice) -> Arrays:
        scores = ranks_as_scores(read(rows))[voting]
        block_keys = None if keys is None else keys[rows]
        if top_k is None:
            return ranker.rank(scores, block_keys)
        return ranker.lead(
            scores, lambda i: None if block_keys is None else block_keys[i], top_k
        )

    # Few winners need a table of K x K, and those get smaller blocks in `lead`.
    row_size = n_classes * max(n_members, 0 if top_k == 1 else n_classes)
    return rank_result(map_blocks(run, n_samples, row_size, n_jobs))
