"""Fit a pool again without one member, from the penalties and weights that it found."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .model import FittedPool
from .parameters import Layout
from .prune import find_unskilled
from .sample import Sample
from .solve import Problem

# A refit is only scored, and a tighter minimum would not move its score.
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Solution:
    """Where a fit ended."""

    offered: Sample  # with all members
    fitted: Sample  # with the members that are used, and the rows' final weights
    penalties: np.ndarray
    parameters: np.ndarray

    @cached_property
    def _with_spares(self) -> tuple[Sample, np.ndarray]:
        """Bring back, at weight 0, the members that were only redundant.

        One of them may be a near-copy that can take the place of the member left out.
        """
        offered = replace(self.offered, weight=self.fitted.weight)
        wanted = is_used = np.isin(offered.members, self.fitted.members)
        if not is_used.all():
            is_spare = offered.n_answers > 0
            if np.count_nonzero(is_used) > 1:  # Else the unskilled are all that is left.
                is_spare &= ~find_unskilled(offered)
            wanted = is_used | is_spare
        sample = offered.with_members(np.flatnonzero(wanted))
        layout = Layout(sample)
        start, places = np.zeros(layout.size), np.arange(layout.size)[None]
        start[layout.restrict(places, np.flatnonzero(is_used[wanted]))] = self.parameters
        return sample, start

    def without(self, member: int) -> FittedPool:
        """Return the pool without a member that it uses."""
        sample, start = self._with_spares
        if not len(kept := np.flatnonzero(sample.members != member)):
            raise ValueError("No other member has an answer to learn from.")
        start = Layout(sample).restrict(start[None], kept)
        problem = Problem(sample.with_members(kept))
        found = problem.solve(start, sample.weight[None], self.penalties, _TOLERANCE)
        # Nothing reads the shares of a refit, except to see which members it uses.
        shares = np.zeros(len(self.offered.members))
        shares[problem.sample.members] = 1 / len(kept)
        return problem.in_input_order(problem.export(found[0])) | {"shares": shares}
