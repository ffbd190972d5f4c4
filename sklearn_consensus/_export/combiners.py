"""The combiners' formulas as nodes.

Each takes float64 outputs of shape (n_samples, n_members, n_classes), with no member
absent. Their constants come from ``_probability``, whose results they are tested against.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._combiners.base import Formula
from .._probability.calibration.model import FittedPool
from .._probability.dawid_skene import PanelFormula
from .._probability.rules import LOG_POOL_FLOOR, RULES
from .._probability.ties import TIE
from .graph import Tensor
from .ties import follow_earliest_member, level_ties
from .yayambo import negotiate


def reads_scores(formula: Formula) -> bool:
    """Whether it takes raw decision values from the members that have them."""
    return formula.name == "fixed" and RULES[formula.values["rule"]].ordinal


def combine(formula: Formula, outputs: Tensor) -> Tensor:
    """Return the probabilities, with ties for first place made exact."""
    return level_ties(_FORMULAS[formula.name](outputs, **formula.values))


def _weighted_sum(values: Tensor, weights: np.ndarray) -> Tensor:
    return (values * weights[:, None]).sum(1)


def _mean(values: Tensor, weights: np.ndarray) -> Tensor:
    """It is proportional to the weighted mean, which is all that a rule's score needs."""
    return _weighted_sum(values, weights / weights.max())


def _product(probas: Tensor, weights: np.ndarray) -> Tensor:
    weights = np.maximum(weights / weights.max(), 1e-300)
    exponents, zero = weights / weights.mean(), probas.equals(0.0)
    logs = _weighted_sum(zero.where(1.0, probas).log(), exponents)
    vetoes = _weighted_sum(zero.cast(), exponents)
    beaten = vetoes > vetoes.min(1, keepdims=True) * (1 + TIE)
    return beaten.where(0.0, beaten.where(-np.inf, logs).softmax())


def _majority(scores: Tensor, weights: np.ndarray) -> Tensor:
    return _mean(scores.equals(scores.max(2, keepdims=True)).cast(), weights)


def _borda(scores: Tensor, weights: np.ndarray) -> Tensor:
    # K + 1 - rank is a point for each class behind, a half for each tied, and one more.
    each, other = scores.expand(3), scores.expand(2)
    halves = ((each > other).cast() + (each >= other).cast()).sum(3)
    return _mean(halves + 1.0, weights)


def _median(probas: Tensor, weights: np.ndarray) -> Tensor:
    count = len(weights)
    falling, _ = probas.graph.ops("TopK", probas, [count], n_outputs=2, axis=1)
    return falling.take([(count - 1) // 2, count // 2], 1).sum(1)


def _log_pool(probas: Tensor, weights: np.ndarray) -> Tensor:
    logs = _mean((probas + LOG_POOL_FLOOR).log(), weights)
    return ((logs - logs.max(1, keepdims=True)) * weights.max()).softmax()


_RULES: dict[str, Callable[[Tensor, np.ndarray], Tensor]] = {
    "sum": _mean,
    "product": _product,
    "majority": _majority,
    "vote": _mean,  # The members' votes come as one-hot rows.
    "borda": _borda,
    "min": lambda probas, _: probas.min(1),
    "max": lambda probas, _: probas.max(1),
    "median": _median,
    "log_pool": _log_pool,
}


def _fixed(
    outputs: Tensor, rule: str, weights: np.ndarray, ties: str = "first"
) -> Tensor:
    scores = _RULES[rule](outputs, weights)
    if rule in ("min", "max", "median"):
        all_zero = scores.max(1, keepdims=True).equals(0.0)
        scores = all_zero.where(_mean(outputs, weights), scores)
    probas = scores / scores.sum(1, keepdims=True)
    if ties == "member":
        return follow_earliest_member(probas, outputs, len(weights))
    return probas


def _transformed(probas: Tensor, weights: np.ndarray) -> Tensor:
    low, lower, linear, high = weights
    return (
        (probas + 0.01).log() * low
        + (probas + 1e-4).log() * lower
        + probas * (4 * linear)
        - (1.01 - probas).log() * high
    )


def _linear(probas: Tensor, matrices: np.ndarray) -> Tensor:
    """Sum each member's row times that member's matrix."""
    return probas.op("Flatten", axis=1) @ matrices.reshape(-1, matrices.shape[2])


def _calibrated(probas: Tensor, model: FittedPool) -> Tensor:
    count, back = len(model["order"]), model["order"].argsort()
    stretch = model["stretches"][count]
    logits = _transformed(probas, stretch * model["weights"][back].T[:, :, None]).sum(1)
    if model["correction"].size:
        logits += _linear(probas, stretch * model["correction"][back])
    mean = _transformed(probas.sum(1) / float(count), model["mean_weights"])
    return (logits + mean + model["bias"]).softmax()


def _dawid_skene(outputs: Tensor, panel: PanelFormula, ties: str) -> Tensor:
    # Every member answers, so all samples have the same number of answers.
    n_members, n_classes, n_answers = (
        len(panel.shares),
        len(panel.intercept),
        panel.shares.sum(),
    )
    logits = _linear(outputs, panel.evidence.reshape(n_members, n_classes, n_classes))
    posterior = ((logits + panel.intercept) / panel.temperature(n_answers)).softmax()
    vote = (_weighted_sum(outputs, panel.shares) + 1 / n_classes) / (n_answers + 1)
    probas = posterior * (1 - panel.vote_weight) + vote * panel.vote_weight
    if ties == "member":
        return follow_earliest_member(probas, outputs, n_members)
    return probas


_FORMULAS: dict[str, Any] = {
    "fixed": _fixed,
    "calibrated": _calibrated,
    "dawid_skene": _dawid_skene,
    "yayambo": negotiate,
}
