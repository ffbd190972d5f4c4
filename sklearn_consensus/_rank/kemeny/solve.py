"""Pass each question of the merge from the cheapest exact solver to the dearest.

Effort is counted in operations, of about a nanosecond each, and never by the clock,
so that results repeat. Each sample has its own allowance.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._core.blocks import Arrays
from ..._core.threads import stop_if_abandoned
from . import search
from .merge import Merge
from .programme import (
    Programme,
    broken_cycles,
    majorities,
    order_of,
    solve_relaxation,
)
from .search import SLICE

# Beyond this the programme's constraints, K**3 / 3 at worst, outgrow memory.
MAX_EXACT_SIZE = 500
_MAX_LOCAL_PASSES = 30
# linprog cannot be interrupted, so one call is bounded whatever the effort.
_LONGEST_RELAXATION = 10**9


class Budget(NamedTuple):
    operations: int  # for all of a sample's searches and relaxations
    quick: int  # for the search before any relaxation, on each question
    search_size: float  # the largest component that is searched
    milp_size: float  # the largest that goes to milp
    milp_nodes: float  # beyond each solve's root


def make_budget(effort: float, solver: str) -> Budget:
    """Scale the automatic budget by ``effort``, which may be infinite."""
    sizes = effort ** (1 / 3)
    largest = math.inf if effort == math.inf else MAX_EXACT_SIZE
    # With no bound the search must still end at some point, so that milp gets a turn.
    operations = 2e9 * (30 if effort == math.inf else min(effort, 1e9))
    return Budget(
        operations=int(operations),
        quick=10**7,
        search_size=min(350 * sizes, largest),
        # milp's first node alone can take seconds from about 20 classes on.
        milp_size=min((120 if solver == "milp" else 18) * sizes, largest),
        milp_nodes=200 * effort,
    )


def solve_kemeny(
    margins: np.ndarray, n_places: int, solver: str, effort: float
) -> Arrays:
    """Return each sample's order, canonical in its first ``n_places`` where proved."""
    budget = make_budget(effort, solver)
    if solver == "milp":
        return _solve_by_programme(margins, budget)

    merge = Merge(margins, n_places)
    classes, size, head = merge.questions
    allowance = np.full(len(margins), budget.operations)
    while (samples := merge.advance()).size:
        answered = np.zeros(len(margins), bool)
        todo = samples[size[samples] <= min(budget.search_size, MAX_EXACT_SIZE)]
        while todo.size:
            stop_if_abandoned()
            done = search.answer_quickly(
                margins, classes, size, head, todo, budget.quick, allowance, answered
            )
            todo = todo[done:]
        for sample in samples[~answered[samples]]:
            asked = classes[sample, : size[sample]]
            names, order = np.unique(asked, return_inverse=True)
            local_head = np.searchsorted(names, head[sample]) if head[sample] >= 0 else -1
            table = margins[sample].take(names, axis=0).take(names, axis=1)
            component = _Component(table, order, int(local_head), allowance[sample])
            merge.optimal[sample] &= component.answer(budget)
            asked[:], allowance[sample] = names[order], component.allowance
    return merge.order, merge.optimal


def _solve_by_programme(margins: np.ndarray, budget: Budget) -> Arrays:
    n_samples, n_classes, _ = margins.shape
    order = np.tile(np.arange(n_classes), (n_samples, 1))
    optimal = np.ones(n_samples, bool)
    # One programme for each sample: in a shared one, gaps and limits would mix them.
    for sample in range(n_samples if n_classes > 1 else 0):
        component = _Component(margins[sample], order[sample], -1, 0)
        optimal[sample] = component.run_programme(budget)
    return order, optimal


def _polish(margins: np.ndarray, order: np.ndarray) -> None:
    for _ in range(_MAX_LOCAL_PASSES):
        stop_if_abandoned()
        if not search.improve_order(margins, order):
            break


class _Component:
    """A question that the quick search left open. ``order`` holds the best so far."""

    def __init__(
        self, margins: np.ndarray, order: np.ndarray, head: int, allowance: int
    ) -> None:
        self.margins, self.order, self.head = margins, order, head
        self.allowance = int(allowance)

    def answer(self, budget: Budget) -> bool:
        """Improve ``order``, and say whether it is the proved answer."""
        searchable = self._fits(budget.search_size) and self.allowance > 0
        return (searchable and self._search_with_duals()) or self.run_programme(budget)

    def run_programme(self, budget: Budget) -> bool:
        programme = Programme(self.margins, budget.milp_nodes)
        if self._fits(budget.milp_size) and programme.answer(self.order, self.head):
            return True
        if self.head < 0:
            _polish(self.margins, self.order)
        return False

    def _fits(self, largest: float) -> bool:
        n = len(self.order)
        if MAX_EXACT_SIZE < n <= largest:
            raise ValueError(
                f"A sample needs an exact solve over {n:,} classes, which would not "
                f"fit in memory; the limit is {MAX_EXACT_SIZE} classes. Use "
                "max_effort='auto' for the best ranking found, with optimal=False."
            )
        return n <= largest

    def _search_with_duals(self) -> bool:
        """Tighten the relaxation round by round, with a short search after each."""
        n = len(self.order)
        before = majorities(self.margins, self.order)
        cycles, duals = np.empty((0, 3), np.intp), np.empty(0)
        # The search keeps half of the allowance, in case the relaxation is no help.
        reserve = self.allowance // 2
        while (broken := broken_cycles(before, 60 * n)).size:
            stop_if_abandoned()
            tighter = np.concatenate([cycles, broken])
            # A simplex iteration costs about this much.
            price = 20_000 + 40 * len(tighter)
            iterations = min(self.allowance - reserve, _LONGEST_RELAXATION) // price
            if iterations < 1:
                break
            found, used = solve_relaxation(self.margins, tighter, before, iterations)
            self.allowance -= price * used + 2000 * len(tighter) + 10 * n**3
            if found is None:
                break
            cycles, duals = tighter, found
            self._consider(order_of(before))
            if self._search(cycles, duals, min(self.allowance, 10**7), 14):
                return True
        return self._search(cycles, duals, self.allowance, 21)

    def _consider(self, order: np.ndarray) -> None:
        _polish(self.margins, order)
        cost = search.order_cost(self.margins, order)
        if cost < search.order_cost(self.margins, self.order):
            self.order[:] = order

    def _search(
        self, cycles: np.ndarray, duals: np.ndarray, operations: int, memo_bits: int
    ) -> bool:
        # The bound is computed in integers from rounded duals, so the tolerances of
        # the linear solver can weaken it but cannot make it wrong.
        size = float(np.abs(self.margins).sum()) + 4 * duals.sum() + 1
        unit = max(1, min(2**20 * 315, int(2**60 / size)))
        amounts = (duals * unit).round().astype(np.int64)
        state = search.start_search(
            self.margins * unit,
            self.order,
            self.head,
            np.column_stack([cycles, amounts])[amounts > 0],
            unit,
            memo_bits,
        )
        while state.status[search.DEPTH] >= 0 and operations > 0:
            stop_if_abandoned()
            spent = search.run_search(state, min(operations, SLICE))
            operations, self.allowance = operations - spent, self.allowance - spent
        return bool(state.status[search.DEPTH] < 0)
