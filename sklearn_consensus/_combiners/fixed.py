"""The fixed rules as a combiner."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.blocks import Arrays
from .._core.docs import shared_docs
from .._core.places import mean_ranks
from .._outputs.arrays import OutputArrays
from .._outputs.outputs import MemberOutputs, arrays_of
from .._probability.answers import sum_answers
from .._probability.rules import (
    LOG_POOL_FLOOR,
    RULES,
    FusionResult,
    apply_rule,
    refuse_labels_alone,
)
from .._probability.ties import follow_earliest_member_in_place, settle_ties_in_place
from .._validation.options import check_option
from .base import Formula
from .early_exit import SLACK, ExactExit, MarginExit, QuorumExit
from .weighted import RuleCombiner

# On labels, each of these rules is a count of the votes.
_COUNTING_RULES = ("sum", "majority", "vote")


@shared_docs
class FixedRuleCombiner(RuleCombiner):
    """Combine the members' outputs by a fixed rule, such as the mean or a vote.

    See :ref:`fixed_rules`.

    Parameters
    ----------
    $rule
    $weights
    ties : {"member", "first"}, default="member"
        Which of several classes with the same score wins. "member" takes the one that the
        earliest member answered, if the members give only answers or the rule is "vote".
        Otherwise, and with "first", the first of them in ``classes_`` wins.
    $input

    Attributes
    ----------
    weights_ : ndarray of shape (n_members,)
        The weight of each member.
    $combiner_attributes

    See Also
    --------
    FusionRuleClassifier : This combiner around a list of members.
    fuse : The same rules as a function.

    Examples
    --------
    >>> from sklearn_consensus import FixedRuleCombiner
    >>> answers = [["cat", "dog", "dog"], ["cat", None, "cat"]]
    >>> FixedRuleCombiner(rule="vote").fit(answers).predict(answers).tolist()
    ['dog', 'cat']
    """

    def __init__(
        self,
        *,
        rule: str = "sum",
        weights: Any = None,
        ties: str = "member",
        input: str = "auto",
        classes: ArrayLike | None = None,
        missing_values: Any = np.nan,
        n_jobs: int | None = None,
    ) -> None:
        self.rule = rule
        self.weights = weights
        self.ties = ties
        self.input = input
        self.classes = classes
        self.missing_values = missing_values
        self.n_jobs = n_jobs

    def _weights_rule(self) -> str:
        return check_option(self.rule, "rule", RULES)

    @property
    def uses_own_votes(self) -> bool:  # type: ignore[override]
        rule = self._fitted_rule if self.__sklearn_is_fitted__() else self.rule
        return isinstance(rule, str) and rule in RULES and RULES[rule].own_votes

    def check_params(self, members: Sequence[str], has_y: bool) -> None:
        super().check_params(members, has_y)
        check_option(self.ties, "ties", ("member", "first"))

    def _store_settings(self, outputs: OutputArrays) -> None:
        refuse_labels_alone(self._weights_rule(), outputs.kinds)
        self._fitted_rule: str = self._weights_rule()
        used = outputs.take(slice(0), self.used_positions())
        reads_answers = self.uses_own_votes or used.has_only_answers
        self._fitted_ties: str = self.ties if reads_answers else "first"

    def check_members(self, outputs: MemberOutputs) -> None:
        if self._fitted_rule in ("product", "min"):
            self._refuse_vetoed_classes(outputs, f"rule={self._fitted_rule!r}")

    def combine(self, outputs: MemberOutputs) -> np.ndarray:
        return self._apply_rule(outputs)[1]

    def choose(self, outputs: MemberOutputs) -> np.ndarray:
        return self._apply_rule(outputs)[0]

    def choose_with_confidence(self, outputs: MemberOutputs) -> Arrays:
        # A mean weighted by exponents is no probability that the log pool believes in.
        if RULES[self._fitted_rule].exponents or self._counts_answers(arrays_of(outputs)):
            return super().choose_with_confidence(outputs)
        return self._with_mean_probability(outputs)

    def _counts_answers(self, outputs: OutputArrays) -> bool:
        rules = ("sum",) if outputs.has_repeats else _COUNTING_RULES
        return outputs.is_long and self._fitted_rule in rules

    def _row_size(self, outputs: OutputArrays) -> int:
        counting = self._counts_answers(outputs)
        return outputs.sparse_row_size() if counting else super()._row_size(outputs)

    def _apply_rule(self, outputs: MemberOutputs) -> Arrays:
        arrays, weights = self._with_weights(outputs)
        arrays = arrays.as_votes() if self.uses_own_votes else arrays
        winner, probas = self._fuse(arrays, weights)
        if self._fitted_ties == "member":
            follow_earliest_member_in_place(probas, arrays.as_votes().to_sparse())
            winner = probas.argmax(axis=1)
        return winner, probas

    def _fuse(self, arrays: OutputArrays, weights: np.ndarray) -> Arrays:
        rule = self._fitted_rule
        if self._counts_answers(arrays):  # The cells without an answer are never read.
            votes = sum_answers(
                arrays.to_sparse(), arrays.shape[2], weights / weights.max()
            )
            shares = votes / votes.sum(axis=1, keepdims=True)
            return settle_ties_in_place(shares), shares
        values = (
            arrays.scores_by_member()
            if RULES[rule].ordinal
            else arrays.probas_by_member()
        )
        return apply_rule(values, weights, rule, arrays.present_by_member())

    @shared_docs
    def consensus(self, X: Any) -> FusionResult:
        """$consensus"""
        probas = self.predict_proba(X)
        return FusionResult(winner=probas.argmax(axis=1), probas=probas)

    def early_exit(self) -> ExactExit | None:
        """Under product, min and max a late member can veto, so they have none."""
        rule, weights = self._fitted_rule, self.weights_[self.used_positions()]
        if rule == "log_pool":
            # Small exponents flatten the probabilities, which widens a tie.
            return MarginExit(weights, _logs, SLACK / min(float(weights.max()), 1.0))
        if rule == "median":
            # That class's median is then over a half, and every other's is under.
            return QuorumExit(weights, _over_half, 1 / 2)
        return MarginExit(weights, _POINTS[rule]) if rule in _POINTS else None

    def formula(self) -> Formula:
        weights = self.weights_[self.used_positions()]
        rule, ties = self._fitted_rule, self._fitted_ties
        return Formula("fixed", {"weights": weights, "rule": rule, "ties": ties})


# For the early exits: what each member gives each class, from 0 to 1.
def _is_best(block: OutputArrays) -> np.ndarray:
    scores = block.scores_by_member()
    return scores == scores.max(axis=2, keepdims=True)


def _places(block: OutputArrays) -> np.ndarray:
    n_classes = block.shape[2]
    return (n_classes - mean_ranks(block.scores_by_member())) / (n_classes - 1)


def _logs(block: OutputArrays) -> np.ndarray:
    return np.log1p(block.probas_by_member() / LOG_POOL_FLOOR) / math.log1p(
        1 / LOG_POOL_FLOOR
    )


def _over_half(block: OutputArrays) -> np.ndarray:
    return block.probas_by_member() > 1 / 2 + SLACK * block.shape[2]


_POINTS = {
    "sum": OutputArrays.probas_by_member,
    "vote": OutputArrays.probas_by_member,  # The votes come as one-hot rows.
    "majority": _is_best,
    "borda": _places,
}
