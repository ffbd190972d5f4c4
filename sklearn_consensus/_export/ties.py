"""Ties for first place, as nodes."""

import numpy as np

from .._probability.ties import LEAD, TIE
from .graph import Tensor


def level_ties(probas: Tensor) -> Tensor:
    """Make near-ties for first place exact, so that the first of those classes wins."""
    probas = probas.op("Min", 1.0)
    top = probas.max(1, keepdims=True)
    return (top - probas <= TIE).where(top, probas)


def put_first(probas: Tensor, columns: Tensor) -> Tensor:
    """Raise one column in each row just above the others."""
    classes = probas.graph.op("Range", 0, probas.op("Shape").take(1, 0), 1)
    is_chosen = columns.expand(1).equals(classes)
    raised = is_chosen.where(probas.max(1, keepdims=True) + LEAD, probas)
    return raised / raised.sum(1, keepdims=True)


def follow_earliest_member(probas: Tensor, outputs: Tensor, n_members: int) -> Tensor:
    """Give each tie for first place to the earliest member that answered a tied class."""
    tied = (probas.max(1, keepdims=True) - probas <= TIE).cast()
    earliness = np.arange(n_members, 0.0, -1)[:, None]
    claims = (outputs.equals(1.0).cast() * earliness).max(1) * tied
    is_tie, is_claimed = (
        tied.sum(1, keepdims=True) > 1.0,
        claims.max(1, keepdims=True) > 0.0,
    )
    return is_tie.op("And", is_claimed).where(put_first(probas, claims.argmax()), probas)
