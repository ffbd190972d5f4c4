"""The paper's binary programme (Equation 25) and its linear relaxation.

There is one variable for each pair i < j, which is 1 when i comes first. Transitivity
forbids each cycle a > b > c > a. There are K**3 / 3 such constraints and few bind, so
large programmes get them lazily, as solutions break them.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, linprog, milp

from ..._core.threads import stop_if_abandoned

# Up to this size, one solve with every constraint is faster than several with some.
_MAX_EAGER = 12
# HiGHS computes in floats. Past this objective it cannot be trusted to the last unit.
_MAX_OBJECTIVE = 2**48


def precedence(order: np.ndarray) -> np.ndarray:
    """Return the table that is 1 where the row comes before the column."""
    place = np.argsort(order)
    return (place[:, None] < place).astype(np.float64)


def broken_cycles(before: np.ndarray, at_most: int) -> np.ndarray:
    """Return rows (a, b, c) for the cycles that ``before`` contains, the worst first."""
    cycles, excess = [np.empty((0, 3), np.intp)], [np.empty(0)]
    for a in range(len(before) - 2):
        after = a + 1 + np.flatnonzero(before[a, a + 1 :] > 1e-6)
        ahead = a + 1 + np.flatnonzero(before[a + 1 :, a] > 1e-6)
        total = before[a, after, None] + before[after][:, ahead] + before[ahead, a]
        b, c = np.nonzero(total > 2 + 1e-6)
        cycles.append(np.column_stack([np.full(len(b), a), after[b], ahead[c]]))
        excess.append(total[b, c])
    worst = np.argsort(-np.concatenate(excess), kind="stable")[:at_most]
    return np.concatenate(cycles)[worst]


def _all_cycles(n: int) -> np.ndarray:
    a, b, c = np.indices((n, n, n)).reshape(3, -1)
    return np.column_stack([a, b, c])[(a < b) & (a < c) & (b != c)]


class _Rows(NamedTuple):
    """Constraints ``matrix @ x <= upper`` on the pairs ``low < high`` that they name."""

    matrix: sparse.csr_matrix
    upper: np.ndarray
    low: np.ndarray
    high: np.ndarray


def _limit_arcs(tails: np.ndarray, heads: np.ndarray, upper: int, n: int) -> _Rows:
    """Allow at most ``upper`` of each row's arcs."""
    forward = tails < heads
    pairs = np.where(forward, tails * n + heads, heads * n + tails)
    used, column = np.unique(pairs.ravel(), return_inverse=True)
    row = np.arange(len(tails)).repeat(tails.shape[1])
    matrix = sparse.csr_matrix(
        (np.where(forward, 1.0, -1.0).ravel(), (row, column)), (len(tails), len(used))
    )
    return _Rows(matrix, upper - (~forward).sum(axis=1), used // n, used % n)


def _forbid(cycles: np.ndarray, n: int) -> _Rows:
    return _limit_arcs(cycles, np.roll(cycles, -1, axis=1), 2, n)


def majorities(margins: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Return the optimum without constraints, following ``order`` on tied pairs."""
    return np.where(margins == 0, precedence(order), margins > 0)


def order_of(before: np.ndarray) -> np.ndarray:
    return np.argsort(-before.sum(axis=1), kind="stable")


def solve_relaxation(
    margins: np.ndarray, cycles: np.ndarray, before: np.ndarray, max_iterations: int
) -> tuple[np.ndarray | None, int]:
    """Solve the relaxation that forbids ``cycles``, and write it into ``before``.

    Return each cycle's dual (None if the solve did not finish) and the iterations.
    """
    rows = _forbid(cycles, len(margins))
    scale = np.abs(margins).max()
    result = linprog(
        -margins[rows.low, rows.high] / scale,
        A_ub=rows.matrix,
        b_ub=rows.upper,
        bounds=(0, 1),
        method="highs-ds",
        options={"maxiter": max_iterations, "presolve": False},
    )
    if result.status != 0:
        return None, max_iterations
    before[rows.low, rows.high], before[rows.high, rows.low] = result.x, 1 - result.x
    return np.maximum(-result.ineqlin.marginals, 0) * scale, result.nit


class Programme:
    """Finds canonical orders of one table by ``milp``, within a number of branchings."""

    def __init__(self, margins: np.ndarray, nodes: float) -> None:
        self.margins, self.nodes = margins, nodes
        n = len(margins)
        self.cycles = _all_cycles(n if n <= _MAX_EAGER else 0)

    def answer(self, order: np.ndarray, head: int) -> bool:
        """Answer a question of the merge in ``order``, and say whether it is proved.

        After the first solve, each place is offered to the classes of higher priority
        than its holder, in a solve that keeps the cost least.
        """
        first = self._solve(order, np.array([head] if head >= 0 else [], np.intp))
        if first is None:
            return False
        if head >= 0 and first[0] != head:
            return True
        order[:] = first
        for place in range(int(head >= 0), len(order) - 1):
            left = order[place:]
            table = self.margins[np.ix_(left, left)]
            rivals = np.sort(left[(left < left[0]) & (table.sum(axis=1) >= 0)])
            # Each rival in a solve makes its objective larger, which must stay exact.
            room = max(_MAX_OBJECTIVE // (int(np.abs(table).sum()) + len(left)) - 1, 1)
            for start in range(0, len(rivals), room):
                group = rivals[start : start + room]
                found = self._solve(left, group)
                if found is None:
                    return False
                if found[0] in group:
                    left[:] = found
                    break
        return True

    def _solve(self, order: np.ndarray, rivals: np.ndarray) -> np.ndarray | None:
        """Order some classes optimally, led by the first of ``rivals`` that can."""
        n = len(self.margins)
        inside = np.isin(np.arange(n), order)
        classes, number = np.flatnonzero(inside), np.cumsum(inside) - 1
        margins = self.margins[np.ix_(classes, classes)]
        order, rivals = number[order], number[rivals]
        before = majorities(margins, order)
        while True:
            stop_if_abandoned()
            broken = broken_cycles(before, 20 * n) if n > _MAX_EAGER else order[:0]
            self.cycles = np.concatenate([self.cycles, classes[broken].reshape(-1, 3)])
            cycles = number[self.cycles[inside[self.cycles].all(axis=1)]]
            if not self._run_milp(margins, cycles, rivals, before):
                return None
            found = order_of(before)
            if np.array_equal(precedence(found), before):
                # In integers, the answer must be at least as good as the order given.
                gain = (before - precedence(order)).astype(np.int64) * margins
                return classes[found] if gain.sum() >= 0 else None

    def _run_milp(
        self,
        margins: np.ndarray,
        cycles: np.ndarray,
        rivals: np.ndarray,
        before: np.ndarray,
    ) -> bool:
        n, n_rivals = len(margins), len(rivals)
        low, high = np.triu_indices(n, 1)
        # A rival earns a bonus for leading, which is less than one unit of cost.
        gains = np.concatenate(
            [margins[low, high] * (n_rivals + 1.0), np.arange(n_rivals, 0, -1)]
        )
        too_fine = np.abs(gains).sum() > _MAX_OBJECTIVE
        if too_fine and self.nodes == np.inf:
            raise ValueError(
                f"milp cannot be exact on {n} classes with weights this fine. Round the "
                "weights to fewer digits, or use max_effort='auto'."
            )
        if too_fine or self.nodes < 0:
            return False
        matrix, upper = _constraints(cycles, rivals, n)
        options = {"mip_rel_gap": 0.0}
        if self.nodes < 2**30:
            options["node_limit"] = int(self.nodes) + 2
        result = milp(
            -gains,
            integrality=np.ones(len(gains)),
            bounds=Bounds(0, 1),
            constraints=LinearConstraint(matrix, -np.inf, upper),
            options=options,
        )
        if result.status != 0:
            return False
        self.nodes -= max((result.mip_node_count or 0) - 1, 0)
        chosen = result.x[: len(low)].round()
        before[low, high], before[high, low] = chosen, 1 - chosen
        return True


def _constraints(
    cycles: np.ndarray, rivals: np.ndarray, n: int
) -> tuple[sparse.csr_matrix, np.ndarray]:
    """Forbid ``cycles``, and tie each rival's bonus variable to its coming first."""
    which, other = np.nonzero(rivals[:, None] != np.arange(n))
    parts = [
        _forbid(cycles, n),
        _limit_arcs(other[:, None], rivals[which, None], 1, n),  # ... + bonus <= 1
    ]
    blocks = []
    for matrix, _, low, high in parts:
        column = low * (2 * n - low - 1) // 2 + high - low - 1
        shape = (matrix.shape[0], n * (n - 1) // 2)
        blocks.append(
            sparse.csr_matrix((matrix.data, column[matrix.indices], matrix.indptr), shape)
        )
    bonus = sparse.csr_matrix(
        (np.ones(len(which)), (len(cycles) + np.arange(len(which)), which)),
        (len(cycles) + len(which), len(rivals)),
    )
    matrix = sparse.hstack([sparse.vstack(blocks), bonus], format="csr")
    return matrix, np.concatenate([part.upper for part in parts])
