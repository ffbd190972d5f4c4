"""Yayambo's rounds as a loop, which each sample leaves once it has converged.

Members' rows have the shape (n_samples, n_members, n_classes).
"""

from collections.abc import Callable

import numpy as np

from .._core.ratios import relative_weights
from .._probability.yayambo import LABEL_LEAD
from .graph import Tensor
from .ties import level_ties

# The tempered logs double each round and would overflow after about 1,020.
_MAX_TEMPERED_ROUNDS = 1000
_TINY = 1e-308

# (the round, from 0; the members' rows; the output) -> (both anew, and the change)
Round = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor, Tensor]]


def negotiate(
    probas: Tensor,
    weights: np.ndarray,
    tol: float,
    max_rounds: int,
    smoothing: float,
    output: str,
) -> Tensor:
    weights = relative_weights(weights)
    weights = weights / weights.sum()
    # heard[i, j] is how much member i listens to member j.
    heard = weights - weights.min() * np.eye(len(weights))

    def mean(rows: Tensor) -> Tensor:
        return (rows * weights[:, None]).sum(1)

    def support(p: Tensor, numerators: Tensor) -> Tensor:
        # Finite at 0, where every term that uses it is 0 anyway.
        logs = (p + max(float(smoothing), _TINY)).log()
        gaps = (logs.expand(2) - logs.expand(1)).op("Abs")
        voices = numerators.expand(1) * heard[:, :, None]
        return (voices / (1.0 + p.expand(2) * gaps)).sum(2)

    def consensus(_: Tensor, p: Tensor, __: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        new = p * support(p, p)
        total = new.sum(2, keepdims=True)
        new = total.equals(0.0).where(p, new / total)  # With no support, it stays.
        return new, mean(new), (_length(new - p) * weights).sum(1)

    def tempered(t: Tensor, logs: Tensor, old: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        top, shares = _shares_of_top(logs)
        gain = top.expand(1) + support(logs.op("Exp"), shares).op("Max", _TINY).log()
        logs = (logs + gain).op("LogSoftmax", axis=-1)
        top, shares = _shares_of_top(logs)
        scale = t.graph.op("Pow", 0.5, (t + 1).cast())
        new = (scale * (top + mean(shares).op("Max", _TINY).log())).softmax()
        return logs, new, _length(new - old)

    paper = _repeat(consensus, probas, mean(probas), tol, min(max_rounds, 2**62))
    if output == "consensus":
        return paper
    lifted = probas + min(float(smoothing), 1e100)
    lifted = lifted / lifted.sum(2, keepdims=True)
    smooth = mean(lifted)
    if len(weights) > 1:  # A lone member's row is never squared.
        max_rounds = min(max_rounds, _MAX_TEMPERED_ROUNDS)
        smooth = _repeat(tempered, lifted.log(), smooth, tol, max_rounds)
    return _put_label_first(level_ties(smooth), level_ties(paper).argmax())


def _put_label_first(probas: Tensor, label: Tensor) -> Tensor:
    """Where another class leads the tempered output, raise the paper's label above it."""
    classes = probas.graph.op("Range", 0, probas.op("Shape").take(1, 0), 1)
    is_label = label.expand(1).equals(classes)
    raised = is_label.where(probas.max(1, keepdims=True) + LABEL_LEAD, probas)
    leads = probas.argmax().equals(label).expand(1)
    return leads.where(probas, raised / raised.sum(1, keepdims=True))


def _length(vectors: Tensor) -> Tensor:
    return (vectors * vectors).sum(-1).op("Sqrt")


def _shares_of_top(logs: Tensor) -> tuple[Tensor, Tensor]:
    """Write each probability as ``exp(top) * share``, which cannot underflow."""
    top = logs.max(1)
    return top, (logs - top.expand(1)).op("Exp")


def _repeat(
    play: Round, members: Tensor, output: Tensor, tol: float, max_rounds: int
) -> Tensor:
    """Return each sample's output after its own last round."""
    graph = members.graph

    def body(t: Tensor, state: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        result, rows, members, output = state
        members, output, change = play(t, members, output)
        result = result.op("ScatterND", rows, output)
        moving = change >= float(tol)
        left = [part.op("Compress", moving, axis=0) for part in (rows, members, output)]
        return left[0].op("Size") > 0, [result, *left]

    rows = graph.op("Range", 0, output.op("Shape").take(0, 0), 1).expand(1)
    state = [(output, float), (rows, np.int64), (members, float), (output, float)]
    return graph.loop(max_rounds, state, body)[0]
