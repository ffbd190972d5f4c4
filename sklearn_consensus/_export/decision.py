"""The class of least expected cost, as nodes."""

import numpy as np

from .._decision.costs import TIED, extra_costs
from .graph import Tensor


def decide(probas: Tensor, costs: np.ndarray) -> Tensor:
    expected = probas @ extra_costs(costs)
    tied = expected <= expected.min(1, keepdims=True) * TIED
    return tied.where(probas, -1.0).argmax()
