"""Which samples the members not yet called cannot change.

An exit keeps a tally of the members called so far. Members are positions in ``weights``.
An absent member adds nothing to a tally, so every bound holds whoever turns out to be
absent.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from .._outputs.arrays import OutputArrays
from .._probability.ties import TIE

OPEN = -1
# Room for the tie tolerance and for rounding. A tie grows with the number of classes.
SLACK = 100 * TIE

# A block -> what each member gives each class, from 0 to 1. NaN counts as 0.
Points = Callable[[OutputArrays], np.ndarray]


class Exit(ABC):
    @abstractmethod
    def add(self, tally: Any, block: OutputArrays, members: np.ndarray) -> Any:
        """Return the tally with the block of ``members``. It may reuse ``tally``.

        The first call gets None.
        """

    @abstractmethod
    def winners(self, tally: Any, called: np.ndarray) -> np.ndarray:
        """Return each sample's column, or OPEN, once the ``called`` are tallied."""

    def keep(self, tally: Any, rows: np.ndarray) -> Any:
        """Return the tally of some of its samples."""
        return tally.take(rows, axis=0)


class ExactExit(Exit):
    quorum = 1 / 2

    def __init__(self, weights: np.ndarray) -> None:
        relative = weights / weights.max()
        self.shares = relative / relative.sum()

    def fewest(self, order: np.ndarray) -> int:
        """Return how many members of ``order`` it takes to settle any sample."""
        return int((self.shares[order].cumsum() <= self.quorum + SLACK).sum()) + 1


def leads(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest column of each row, and its margin over the next."""
    rows = table.reshape(-1, table.shape[-1]).copy()
    cells, starts = rows.reshape(-1), np.arange(0, rows.size, rows.shape[1])
    # Two passes of argmax are faster than one of max, let alone a partition.
    leader = rows.argmax(axis=1)
    first = starts + leader
    top = cells[first]
    cells[first] = -np.inf
    margin = top - cells[starts + rows.argmax(axis=1)]
    return leader.reshape(table.shape[:-1]), margin.reshape(table.shape[:-1])


class MarginExit(ExactExit):
    """For a sum of points: the leader is ahead by more than the weight to come."""

    def __init__(self, weights: np.ndarray, points: Points, slack: float = SLACK) -> None:
        super().__init__(weights)
        self.points, self.slack = points, slack

    def add(
        self, tally: np.ndarray | None, block: OutputArrays, members: np.ndarray
    ) -> np.ndarray:
        points = self.points(block)
        if (present := block.present_by_member()) is not None:
            points = np.where(present[:, :, None], points, 0.0)
        total = np.einsum("m,mnk->nk", self.shares[members], points)
        return total if tally is None else np.add(tally, total, out=total)

    def winners(self, tally: np.ndarray, called: np.ndarray) -> np.ndarray:
        leader, margin = leads(tally)
        to_come = 1 - self.shares[called].sum()
        return np.where(margin > to_come + self.slack * tally.shape[1], leader, OPEN)


class QuorumExit(MarginExit):
    """For a rule under which the class that enough of all the weight backs must win."""

    def __init__(self, weights: np.ndarray, points: Points, quorum: float) -> None:
        super().__init__(weights, points)
        self.quorum = quorum

    def winners(self, tally: np.ndarray, called: np.ndarray) -> np.ndarray:
        leader = tally.argmax(axis=1)
        backing = tally[np.arange(len(leader)), leader]
        return np.where(backing > self.quorum + self.slack, leader, OPEN)
