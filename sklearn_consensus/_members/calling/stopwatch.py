"""How long the calls to members took."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np


class Times(NamedTuple):
    a_row: np.ndarray  # each member's seconds for one sample among many
    a_call: float  # all members' seconds for a single row


class Stopwatch:
    """For each member, the rows and the seconds of each call that came back."""

    def __init__(self) -> None:
        self.calls: defaultdict[str, list[tuple[int, float]]] = defaultdict(list)

    def merge(self, other: "Stopwatch") -> None:
        for name, calls in other.calls.items():
            self.calls[name] += calls

    def read(self, names: list[str]) -> Times:
        a_row, a_call = np.zeros(len(names)), 0.0
        for m, name in enumerate(names):
            calls = self.calls[name]
            single = [seconds for n_rows, seconds in calls if n_rows == 1]
            larger = [seconds / n_rows for n_rows, seconds in calls if n_rows > 1]
            # A median leaves out a call during which the machine did other work.
            a_row[m] = np.median(larger or single or [0.0])
            a_call += min(single, default=0.0)
        return Times(a_row, a_call)
