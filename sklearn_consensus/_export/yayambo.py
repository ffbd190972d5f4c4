"""Yayambo's rounds as a loop, which each sample leaves once it has converged.

For one row, the time is that of the number of nodes that are run, so a round has few.
To pair the members by broadcasting, their rows have the shape (n_samples, n_members, 1,
n_classes), and a fused row has the shape (n_samples, 1, 1, n_classes).
"""

from collections.abc import Callable

import numpy as np

from .._core.ratios import relative_weights
from .._probability.negotiation import SAFE_LEAD
from .graph import Tensor
from .ties import level_ties, put_first

# The tempered logs double each round and would overflow after about 1,020.
_MAX_TEMPERED_ROUNDS = 1000
_TINY = 1e-300

# (the round, from 0; the state, with the output first) -> (the new state, the change)
Round = Callable[[Tensor, list[Tensor]], tuple[list[Tensor], Tensor]]


def negotiate(
    probas: Tensor,
    weights: np.ndarray,
    tol: float,
    max_rounds: int,
    smoothing: float,
    output: str,
) -> Tensor:
    weights = relative_weights(weights)
    rounds = _Rounds(weights / weights.sum(), float(tol), max_rounds, float(smoothing))
    rows = probas.expand(2)
    if output == "consensus":
        return rounds.consensus(rows, labels_only=False)
    label = level_ties(rounds.consensus(rows, labels_only=True)).argmax()
    return _put_label_first(level_ties(rounds.tempered(rows)), label)


class _Rounds:
    def __init__(
        self, weights: np.ndarray, tol: float, max_rounds: int, smoothing: float
    ) -> None:
        self.weights, self.tol = weights[:, None, None], tol
        self.max_rounds, self.smoothing = min(max_rounds, 2**62), smoothing
        # At [i, j], the weight of member j in the support of member i.
        self.pair_weights = (weights - weights.min() * np.eye(len(weights)))[:, :, None]

    def _mean(self, rows: Tensor) -> Tensor:
        return (rows * self.weights).sum(1, keepdims=True)

    def _terms(self, p: Tensor, shares: Tensor, pair_weights: np.ndarray) -> Tensor:
        """Return Equation 7 for each pair of members, with ``shares`` as numerators."""
        # Finite at 0, where every term that uses it is 0 anyway.
        logs = _plus(p, max(self.smoothing, 1e-308)).log()
        gaps = (logs - _as_others(logs)).op("Abs")
        return _as_others(shares) * pair_weights / (1.0 + p * gaps)

    def consensus(self, rows: Tensor, labels_only: bool) -> Tensor:
        """Return the paper's output, or just something that has the same label."""

        def play(_: Tensor, state: list[Tensor]) -> tuple[list[Tensor], Tensor]:
            p = state[1]
            new = p * self._terms(p, p, self.pair_weights).sum(2, keepdims=True)
            total = new.sum(3, keepdims=True)
            new = total.equals(0.0).where(p, new / total)  # With no support, it stays.
            lengths = (new - p).op("ReduceL2", [3])
            change = (lengths * self.weights).op("ReduceSum", [1, 2, 3], keepdims=0)
            if labels_only:
                change = _is_open(new).where(change, -1.0)
            return [self._mean(new), new], change

        is_needed = _is_open(rows).cast().op("ReduceSum", keepdims=0) > 0.0
        state = [self._mean(rows), rows]
        return self._repeat(
            play, state, self.max_rounds, is_needed if labels_only else True
        )

    def tempered(self, rows: Tensor) -> Tensor:
        # The floor keeps some support for a class that only the member itself has left.
        pair_weights = np.maximum(self.pair_weights, _TINY)
        max_rounds = min(self.max_rounds, _MAX_TEMPERED_ROUNDS)
        powers = rows.graph.constant(0.5 ** np.arange(1, max_rounds + 1))

        def play(t: Tensor, state: list[Tensor]) -> tuple[list[Tensor], Tensor]:
            old, logs, log_mean = state
            # Each probability is written as its class's mean times a share of that, as
            # the probabilities themselves soon underflow.
            terms = self._terms(logs.op("Exp"), (logs - log_mean).op("Exp"), pair_weights)
            logs = logs + (log_mean + terms.op("ReduceLogSum", [2]))
            logs = logs.op("LogSoftmax", axis=-1)
            log_mean = (logs + np.log(self.weights)).op("ReduceLogSumExp", [1])
            new = (powers.op("Gather", t) * log_mean).softmax()
            change = (new - old).op("ReduceL2", [1, 2, 3], keepdims=0)
            return [new, logs, log_mean], change

        lifted = _plus(rows, min(self.smoothing, 1e100))
        lifted = lifted / lifted.sum(3, keepdims=True)
        mean = self._mean(lifted)
        is_needed = len(self.weights) > 1  # A lone member's row is never squared.
        return self._repeat(play, [mean, lifted.log(), mean.log()], max_rounds, is_needed)

    def _repeat(
        self, play: Round, start: list[Tensor], max_rounds: int, is_needed: Tensor | bool
    ) -> Tensor:
        """Return each sample's output after its last round, as (n_samples, n_classes)."""
        output, graph = start[0], start[0].graph

        def body(t: Tensor, before: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
            result, rows, *state = before
            state, change = play(t, state)
            result, moving = result.op("ScatterND", rows, state[0]), change >= self.tol
            left = [part.op("Compress", moving, axis=0) for part in (rows, *state)]
            return left[0].op("Size") > 0, [result, *left]

        rows = graph.op("Range", 0, output.op("Shape").take(0, 0), 1).expand(1)
        state = [(output, float), (rows, np.int64), *((part, float) for part in start)]
        return graph.loop(max_rounds, is_needed, state, body)[0].op("Flatten", axis=1)


def _plus(rows: Tensor, small: float) -> Tensor:
    """onnxruntime removes an Add of a constant that is 0 in float32."""
    return rows.op("Sum", small)


def _as_others(rows: Tensor) -> Tensor:
    """Move the members to the third axis."""
    return rows.op("Transpose", perm=[0, 2, 1, 3])


def _is_open(rows: Tensor) -> Tensor:
    """A class that has over a half from every member stays ahead."""
    return rows.min(1).op("ReduceMax", [1, 2], keepdims=0) <= 0.5 + SAFE_LEAD


def _put_label_first(probas: Tensor, label: Tensor) -> Tensor:
    """Where another class leads the tempered output, raise the paper's label above it."""
    leads = probas.argmax().equals(label).expand(1)
    return leads.where(probas, put_first(probas, label))
