"""Rank consensus as a combiner."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._core.blocks import Arrays
from .._core.columns import as_decision_function
from .._core.docs import shared_docs
from .._core.sums import weighted_mean
from .._core.warn import warn
from .._outputs.arrays import OutputArrays
from .._outputs.outputs import MemberOutputs
from .._rank.consensus import RankConsensusResult, Ranker, warn_if_unproved
from .._rank.votes import MAX_CLASSES, integer_weights
from .._rank.winners import champions
from .early_exit import OPEN, ExactExit, QuorumExit
from .weighted import RuleCombiner


@shared_docs
class RankCombiner(RuleCombiner):
    """Find the ranking of the classes that is closest to the members' rankings.

    Among optimal rankings, classes of higher mean probability come first. An answer alone
    is first place, with all other classes tied. There is no ``predict_proba``. See
    :ref:`rank_consensus`.

    Parameters
    ----------
    $rank
    $weights
    $input

    Attributes
    ----------
    weights_ : ndarray of shape (n_members,)
        The weight of each member.
    $combiner_attributes

    See Also
    --------
    RankConsensusClassifier : This combiner around a list of members.
    rank_consensus : The same rule as a function.

    References
    ----------
    $rank_paper

    Examples
    --------
    >>> from sklearn_consensus import RankCombiner
    >>> X = [[[0.5, 0.3, 0.2], [0.1, 0.5, 0.4], [0.3, 0.6, 0.1]]]
    >>> RankCombiner(classes=["a", "b", "c"]).fit(X).predict_top_k(X, 2).tolist()
    [['b', 'a']]
    """

    gives_probabilities = False

    def __init__(
        self,
        *,
        distance: str = "condorcet",
        solver: str = "auto",
        max_effort: float | str | None = "auto",
        weights: Any = None,
        input: str = "auto",
        classes: ArrayLike | None = None,
        missing_values: Any = np.nan,
        n_jobs: int | None = None,
    ) -> None:
        self.distance = distance
        self.solver = solver
        self.max_effort = max_effort
        self.weights = weights
        self.input = input
        self.classes = classes
        self.missing_values = missing_values
        self.n_jobs = n_jobs

    def check_params(self, members: Sequence[str], has_y: bool) -> None:
        Ranker(np.ones(1), self.distance, self.solver, self.max_effort)
        super().check_params(members, has_y)

    def _store_settings(self, outputs: OutputArrays) -> None:
        if outputs.shape[2] > MAX_CLASSES:
            warn(
                f"There are {outputs.shape[2]:,} classes, and rank consensus can rank "
                f"{MAX_CLASSES:,}. predict works while the members agree on a winner, "
                "and raises on any sample that they dispute. With this many classes use "
                "rule='borda', in FusionRuleClassifier or FixedRuleCombiner.",
                UserWarning,
            )
        self._distance = str(self.distance)

    def combine(self, outputs: MemberOutputs) -> np.ndarray:
        """Return the scores of `decision_function`, in the order of the consensus."""
        *_, ranks, _, mean = self._rank_all(outputs)
        return outputs.shape[2] - ranks + mean / 2

    def choose(self, outputs: MemberOutputs) -> np.ndarray:
        return self._best_columns(outputs, 1)[:, 0]

    def choose_with_confidence(self, outputs: MemberOutputs) -> Arrays:
        return self._with_mean_probability(outputs)

    def _rank_all(self, outputs: MemberOutputs) -> Arrays:
        """Return the order, whether it is proved, the ranks, the cost and the mean."""
        arrays, weights = self._with_weights(outputs)
        present = arrays.present_by_member()
        mean = weighted_mean(arrays.probas_by_member(), weights, present)
        ranker = Ranker(weights, self._distance, self.solver, self.max_effort)
        order, optimal, ranks, cost = ranker.rank(
            arrays.scores_by_member(), mean, present
        )
        warn_if_unproved(optimal)
        return order, optimal, ranks, cost, mean

    def _best_columns(self, outputs: MemberOutputs, k: int) -> np.ndarray:
        arrays, weights = self._with_weights(outputs)

        def tiebreak(rows: np.ndarray) -> np.ndarray:
            tied = arrays.take(rows)
            return weighted_mean(
                tied.probas_by_member(), weights, tied.present_by_member()
            )

        ranker = Ranker(weights, self._distance, self.solver, self.max_effort)
        scores, present = arrays.scores_by_member(), arrays.present_by_member()
        order, optimal = ranker.lead(scores, tiebreak, k, present)
        warn_if_unproved(optimal)
        return order

    def _ranks_by_share(self) -> np.ndarray:
        return self._classes_by_share().argsort() + 1

    def _table_size(self) -> int:
        """A full ranking holds a table of classes by classes for each sample."""
        self._check_fitted()
        return len(self.classes_) ** 2

    @shared_docs
    def consensus(self, X: Any) -> RankConsensusResult:
        """$consensus"""
        order, optimal, ranks, cost = self._in_blocks(
            lambda block: self._rank_all(block)[:4],
            X,
            lambda: (self._classes_by_share(), True, self._ranks_by_share(), 0.0),
            self._table_size(),
        )
        return RankConsensusResult(
            winner=order[:, 0].copy(),
            order=order,
            ranks=ranks,
            cost=cost,
            optimal=optimal,
        )

    @shared_docs
    def predict_ranks(self, X: Any) -> np.ndarray:
        """$predict_ranks"""
        return self._in_blocks(
            lambda block: self._rank_all(block)[2],
            X,
            self._ranks_by_share,
            self._table_size(),
        )[0]

    @shared_docs
    def decision_function(self, X: Any) -> np.ndarray:
        """$decision_function"""

        def fallback() -> np.ndarray:
            return len(self.classes_) - self._ranks_by_share() + self._class_shares / 2

        (scores,) = self._in_blocks(self.combine, X, fallback, self._table_size())
        return as_decision_function(scores)

    def early_exit(self) -> ExactExit:
        weights = self.weights_[self.used_positions()]
        if self._distance == "condorcet":
            return CondorcetExit(weights)
        return QuorumExit(integer_weights(weights)[0], _is_sole_best, 2 / 3)

    def formula(self) -> str:
        return (
            "the rank rules run an optimisation solver on each sample, which ONNX cannot "
            "express. The nearest rule that exports is FixedRuleCombiner(rule='borda')."
        )


def _is_sole_best(block: OutputArrays) -> np.ndarray:
    scores = block.scores_by_member()
    best = scores == scores.max(axis=2, keepdims=True)
    return best & (best.sum(axis=2, keepdims=True) == 1)


class _Ballots(NamedTuple):
    scores: np.ndarray  # of all members in calling order, on the first stage's samples
    n_called: int
    rows: np.ndarray  # the open samples among those
    reach: np.ndarray  # a bound on the narrowest margin that each one's winner ends with


class CondorcetExit(ExactExit):
    """The leader beats every class in pairs by more than the weight to come.

    The tally holds the members' scores, which are smaller than a table of pairs. A lead
    can exceed the weight to come only once that is under half of ``reach``, so only then
    is a sample counted again. That happens O(log M) times, and not after every member.
    """

    def __init__(self, weights: np.ndarray) -> None:
        self.weights = integer_weights(weights)[0]
        super().__init__(self.weights)

    def add(
        self, tally: _Ballots | None, block: OutputArrays, members: np.ndarray
    ) -> _Ballots:
        if tally is None:
            n_rows, _, n_classes = block.shape
            scores = np.empty((len(self.weights), n_rows, n_classes))
            reach = np.full(n_rows, self.weights.sum())
            tally = _Ballots(scores, 0, np.arange(n_rows), reach)
        end = tally.n_called + len(members)
        tally.scores[tally.n_called : end, tally.rows] = block.scores_by_member()
        return tally._replace(n_called=end)

    def winners(self, tally: _Ballots, called: np.ndarray) -> np.ndarray:
        weights = self.weights[called]
        to_come = self.weights.sum() - weights.sum()
        due = (tally.reach - to_come > to_come).nonzero()[0]
        scores = tally.scores[: len(called)].take(tally.rows[due], axis=1)
        champion, margin = champions(scores, weights)
        tally.reach[due] = margin.clip(0) + to_come
        winner = np.full(len(tally.rows), OPEN)
        winner[due] = np.where(margin > to_come, champion, OPEN)
        return winner

    def keep(self, tally: _Ballots, rows: np.ndarray) -> _Ballots:
        return tally._replace(rows=tally.rows[rows], reach=tally.reach[rows])
