"""Ties for first place, as nodes."""

from .._probability.ties import TIE
from .graph import Tensor


def level_ties(probas: Tensor) -> Tensor:
    """Make near-ties for first place exact, so that the first of those classes wins."""
    probas = probas.op("Min", 1.0)
    top = probas.max(1, keepdims=True)
    return (top - probas <= TIE).where(top, probas)
