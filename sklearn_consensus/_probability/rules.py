"""The fixed rules.

Where members are absent, their rows are NaN and a rule's weights have the shape
(n_members, n_samples), with 0 for them. The sums of ``_core`` take either shape.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._core.blocks import Arrays, map_blocks
from .._core.docs import shared_docs
from .._core.places import mean_ranks
from .._core.sums import total_weight, weighted_mean, weighted_sum, weights_of_present
from .._validation.arrays import is_member_outputs, open_stack
from .._validation.options import check_option, check_weights, voting_members
from .._validation.values import read_probas
from .ties import TIE, settle_ties_in_place

# Keeps one member's zero from being a veto in the log pool.
LOG_POOL_FLOOR = 0.01


@shared_docs
@dataclass(frozen=True, kw_only=True, eq=False)
class FusionResult:
    """The result of :func:`fuse`.

    Attributes
    ----------
    $fused

    See Also
    --------
    fuse : Returns it.
    """

    winner: np.ndarray
    probas: np.ndarray


def _exp_from_top(logs: np.ndarray, scale: np.ndarray | float = 1.0) -> np.ndarray:
    with np.errstate(over="ignore", under="ignore"):
        return np.exp((logs - logs.max(axis=1, keepdims=True)) * scale)


def _product(probas: np.ndarray, weights: np.ndarray) -> np.ndarray:
    voting = weights > 0
    # However light, a member can veto.
    weights = np.maximum(weights / weights.max(axis=0), 1e-300) * voting
    exponents = weights * (voting.sum(axis=0) / total_weight(weights))
    zero = probas == 0
    logs = weighted_sum(np.log(np.where(zero, 1.0, probas)), exponents)
    # As the zeros tend to 0, only the classes with the least weight on them survive.
    vetoes = weighted_sum(zero, exponents)
    logs[vetoes > vetoes.min(axis=1, keepdims=True) * (1 + TIE)] = -np.inf
    return _exp_from_top(logs)


def _majority(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weighted_mean(scores == scores.max(axis=2, keepdims=True), weights)


def _vote(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    votes = scores.argmax(axis=2, keepdims=True)
    return weighted_mean(votes == np.arange(scores.shape[2]), weights)


def _borda(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weighted_mean(scores.shape[2] + 1 - mean_ranks(scores), weights)


def _min(probas: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return probas.min(axis=0) if weights.ndim == 1 else np.nanmin(probas, axis=0)


def _max(probas: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return probas.max(axis=0) if weights.ndim == 1 else np.nanmax(probas, axis=0)


def _median(probas: np.ndarray, weights: np.ndarray) -> np.ndarray:
    if weights.ndim == 1:
        return np.median(probas, axis=0)
    # NaN sorts last. This is several times faster than np.nanmedian.
    rising, count = np.sort(probas, axis=0), np.count_nonzero(weights, axis=0)
    samples = np.arange(len(count))
    return (rising[(count - 1) // 2, samples] + rising[count // 2, samples]) / 2


def _log_pool(probas: np.ndarray, weights: np.ndarray) -> np.ndarray:
    scale = weights.max(axis=0)
    logs = weighted_sum(np.log(probas + LOG_POOL_FLOOR), weights / scale)
    return _exp_from_top(logs, scale[..., None])


class Rule(NamedTuple):
    # (members' outputs, weights) -> non-negative (n_samples, n_classes)
    score: Callable[[np.ndarray, np.ndarray], np.ndarray]
    takes_weights: bool = True
    # Reads only each member's order, so an estimator passes raw decision values.
    ordinal: bool = False
    # The weights are exponents: their size matters, and the default is 1 / n_members.
    exponents: bool = False
    # An estimator passes one-hot rows of each member's own `predict`.
    own_votes: bool = False


RULES = {
    "sum": Rule(weighted_mean),
    "product": Rule(_product),
    "majority": Rule(_majority, ordinal=True),
    "vote": Rule(_vote, ordinal=True, own_votes=True),
    "borda": Rule(_borda, ordinal=True),
    "min": Rule(_min, takes_weights=False),
    "max": Rule(_max, takes_weights=False),
    "median": Rule(_median, takes_weights=False),
    "log_pool": Rule(_log_pool, exponents=True),
}


def refuse_weights(rule: str, what: str) -> None:
    """Raise if ``rule`` has no weighted form."""
    if not RULES[rule].takes_weights:
        weighted = ", ".join(repr(name) for name in RULES if RULES[name].takes_weights)
        raise ValueError(
            f"rule={rule!r} cannot use {what}. Give equal weights (0 leaves a member "
            f"out), or choose one of {weighted}."
        )


def refuse_labels_alone(rule: str, kinds: np.ndarray) -> None:
    """Raise if ``rule`` needs probabilities, and every member's kind is "label"."""
    if not RULES[rule].takes_weights and (kinds == "label").all():
        raise ValueError(
            f"rule={rule!r} takes that statistic of the members' probabilities, but they "
            "give only labels. Use rule='vote'."
        )


def check_rule_weights(weights: Any, n_members: int, rule: str) -> np.ndarray:
    """Return the weights that ``rule`` will use."""
    checked = check_weights(weights, n_members)
    if weights is None and RULES[rule].exponents:
        checked /= n_members
    if weights is not None and np.ptp(checked[checked > 0]) > 0:
        refuse_weights(rule, "unequal weights")
    return checked


def _exponents_of_present(exponents: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Rescale each sample's exponents to the total of all members'."""
    scaled, top = weights_of_present(exponents, present), exponents.max()
    scaled /= scaled.max(axis=0)
    with np.errstate(over="ignore"):
        scale = top * (total_weight(exponents / top) / total_weight(scaled))
    scaled *= np.minimum(scale, np.finfo(float).max)
    # A sample with no gap gets the same bits as in a block with none.
    return np.where(present.all(axis=0), exponents[:, None], scaled)


def apply_rule(
    outputs: np.ndarray, weights: np.ndarray, rule: str, present: np.ndarray | None = None
) -> Arrays:
    """Return the winners and fused probabilities of a clean block.

    Weights are positive. ``present``, of shape (n_members, n_samples), is False where
    a member's row is NaN, and leaves every sample a member.
    """
    if present is not None:
        share = _exponents_of_present if RULES[rule].exponents else weights_of_present
        weights = share(weights, present)
    fused = RULES[rule].score(outputs, weights)
    total = fused.sum(axis=1)
    if np.count_nonzero(total) < len(total):
        # "min" and "median" can rule out every class. The mean never does.
        fused = np.where(total[:, None] == 0, weighted_mean(outputs, weights), fused)
        total = fused.sum(axis=1)
    fused /= total[:, None]
    return settle_ties_in_place(fused), fused


@shared_docs
def fuse(
    probas: Any, *, rule: str = "sum", weights: ArrayLike | None = None
) -> FusionResult:
    """Fuse the members' probabilities by a fixed rule.

    Parameters
    ----------
    $probas
    rule : str, default="sum"
        "sum", "product", "majority", "vote", "borda", "min", "max", "median" or
        "log_pool". See :ref:`fixed_rules`.
    weights : array-like of shape (n_members,), default=None
        Non-negative weights; 0 leaves a member out. "min", "max" and "median" refuse
        unequal positive weights. For "log_pool" they are exponents, ``1 / n_members``
        by default.

    Returns
    -------
    FusionResult
        The winning column and the fused probabilities of each sample.

    See Also
    --------
    FixedRuleCombiner : The same rules with answers, names and absent members.
    FusionRuleClassifier : The same rules over estimators.

    Examples
    --------
    >>> from sklearn_consensus import fuse
    >>> fuse([[[0.3, 0.7]], [[0.8, 0.2]]], rule="product").probas.round(3)
    array([[0.632, 0.368]])
    """
    rule = check_option(rule, "rule", RULES)
    part = "votes" if RULES[rule].own_votes else "order"
    shape, read = open_stack(probas, "probas", part if RULES[rule].ordinal else "probas")
    if is_member_outputs(probas):
        refuse_labels_alone(rule, probas.__output_arrays__().kinds)
    n_members, n_samples, n_classes = shape
    checked = check_rule_weights(weights, n_members, rule)
    voting = voting_members(checked)
    winner, fused = map_blocks(
        lambda rows: apply_rule(read_probas(read, rows)[voting], checked[voting], rule),
        n_samples,
        n_members * n_classes,
    )
    return FusionResult(winner=winner, probas=fused)
