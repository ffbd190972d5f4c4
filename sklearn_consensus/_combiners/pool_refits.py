"""The default combiner, in a form that can soon be fitted again without a member."""

import copy
from typing import Self

from .._probability.calibration import Solution
from .calibrated import CalibratedPoolCombiner


class RefittablePool(CalibratedPoolCombiner):
    """It holds on to its training rows, so it is for use within one call."""

    def _keep_solution(self, solution: Solution) -> None:
        self._solution = solution

    def without(self, member: int) -> Self:
        """Return a copy that does not read the member."""
        if member not in self.used_positions():
            return self
        refitted, model = copy.copy(self), self._solution.without(member)
        refitted._model, refitted.weights_ = model, model["shares"]
        return refitted
