"""Branch and bound for one component, and the local search that seeds it.

The search builds orders from the front, in priority order, and after its first find
accepts only strict improvements, so it ends on the canonical optimum.

**The bound.** Every order reverses at least one arc of a cycle a > b > c > a. Taking an
amount off the three margins of a triangle therefore moves cost out of the *residual*
margins and into a constant. Any non-negative amounts are valid, so they may come from
greedy packing or from a linear programme. Placing a class pays its reversed residual
margins and opens its triangles, whose far arcs can then be packed again.

The kernels share one file because they call each other.
"""

from typing import NamedTuple

import numpy as np

from ..._core.compile import kernel

# Columns of a triangle: three classes, the amount, and for each class its next triangle.
_AMOUNT, _NEXT = 3, 4
# Columns of the frame at one depth.
_CURSOR, _COST, _BOUND, _N_TRIANGLES = range(4)
# Entries of the status. Only orders that cost at most LIMIT are wanted; costs are
# multiples of UNIT; an order that costs FLOOR ends the search.
DEPTH, _LIMIT, _UNIT, _FLOOR, _HEAD = range(5)
# Tables with a row for each depth: the unplaced classes; each one's net margin over
# the others; and each placed class's net margin over those placed after it.
_LEFT, _NET, _LEAD = range(3)
# Vectors by class or depth: the order being built; each class's newest triangle;
# whether it is placed.
_PATH, _NEWEST, _PLACED = range(3)

# Operations after which a kernel hands back to Python, which can then see Ctrl-C.
SLICE = 10**8


class Search(NamedTuple):
    """A search that can pause. It has finished when ``status[DEPTH] < 0``."""

    margins: np.ndarray
    residual: np.ndarray
    triangles: np.ndarray
    tables: np.ndarray
    vectors: np.ndarray
    frames: np.ndarray
    memo: np.ndarray  # rows of (set of placed classes, least cost); the last is current
    status: np.ndarray
    best: np.ndarray


@kernel
def order_cost(margins: np.ndarray, order: np.ndarray) -> int:
    cost = 0
    for later in range(len(order)):
        for earlier in range(later):
            cost += max(margins[order[later], order[earlier]], 0)
    return cost


@kernel
def improve_order(margins: np.ndarray, order: np.ndarray) -> bool:
    """Move each class once to its best place, and say whether the cost fell."""
    n, improved = len(order), False
    for start in range(n):
        moving, target, best = order[start], start, 0
        gain = 0
        for place in range(start - 1, -1, -1):
            gain += margins[moving, order[place]]
            if gain >= best:  # Moves that gain nothing lead off plateaus.
                target, best = place, gain
        gain = 0
        for place in range(start + 1, n):
            gain -= margins[moving, order[place]]
            if gain > best:
                target, best = place, gain
        step = 1 if target > start else -1
        for place in range(start, target, step):
            order[place] = order[place + step]
        order[target] = moving
        improved |= best > 0
    return improved


@kernel
def _take(residual: np.ndarray, a: int, b: int, amount: int) -> None:
    residual[a, b] -= amount
    residual[b, a] += amount


@kernel
def _push_triangle(
    residual: np.ndarray, triangles: np.ndarray, newest: np.ndarray, t: int
) -> None:
    for corner in range(3):
        a = triangles[t, corner]
        _take(residual, a, triangles[t, (corner + 1) % 3], triangles[t, _AMOUNT])
        triangles[t, _NEXT + corner], newest[a] = newest[a], 4 * t + corner


@kernel
def _pack_arc(
    residual: np.ndarray,
    triangles: np.ndarray,
    newest: np.ndarray,
    count: int,
    a: int,
    b: int,
    thirds: np.ndarray,
) -> tuple[int, int]:
    """Pack triangles a > b > c > a. Return the new count and the bound's gain."""
    gain = 0
    for c in thirds:
        amount = min(residual[b, c], -residual[a, c])
        if amount > 0:
            amount = min(amount, residual[a, b])
            if amount <= 0 or count == len(triangles):
                break
            triangles[count, 0], triangles[count, 1], triangles[count, 2] = a, b, c
            triangles[count, _AMOUNT] = amount
            _push_triangle(residual, triangles, newest, count)
            count, gain = count + 1, gain + amount
    return count, gain


@kernel
def start_search(
    margins: np.ndarray,
    order: np.ndarray,
    head: int | np.int64,
    duals: np.ndarray,
    unit: int | np.int64,
    memo_bits: int,
) -> Search:
    """Set up a search that will overwrite ``order``.

    ``duals`` has rows (a, b, c, amount), in the scale of ``margins``, whose entries are
    multiples of ``unit``.
    """
    n = len(order)
    residual = np.empty((n, n), np.int64)
    triangles = np.empty((len(duals) + n * n, _NEXT + 3), np.int64)
    tables = np.empty((3, n + 1, n), np.int64)
    vectors = np.empty((3, n), np.int64)
    frames = np.empty((n + 1, 4), np.int64)
    memo = np.zeros(((1 << min(n, memo_bits)) + 1, (n + 62) // 63 + 1), np.int64)
    status = np.empty(5, np.int64)
    newest = vectors[_NEWEST]
    for i in range(n):
        tables[_LEFT, 0, i], tables[_NET, 0, i] = i, 0
        newest[i], vectors[_PLACED, i] = -1, 0
        for j in range(n):
            residual[i, j] = margins[i, j]
            tables[_NET, 0, i] += margins[i, j]

    count = len(duals)
    for t in range(count):
        for column in range(_NEXT):
            triangles[t, column] = duals[t, column]
        _push_triangle(residual, triangles, newest, t)
    # A tight packing has one reversed arc of an optimal order in each triangle. Short
    # arcs have the fewest such triangles, so they choose first; any third comes last.
    for anywhere in range(2):
        for span in range(1, n):
            for low in range(n - span):
                a, b = order[low + span], order[low]
                if residual[a, b] > 0:
                    thirds = order[:] if anywhere else order[low + 1 : low + span]
                    count, _ = _pack_arc(residual, triangles, newest, count, a, b, thirds)
    twice_bound = 0
    for t in range(count):
        twice_bound -= triangles[t, _AMOUNT]
    for i in range(n):
        for j in range(i):
            twice_bound += abs(margins[i, j]) - abs(residual[i, j])

    frames[0, _CURSOR] = frames[0, _COST] = 0
    frames[0, _BOUND], frames[0, _N_TRIANGLES] = twice_bound // 2, count
    cost = order_cost(margins, order)
    status[DEPTH], status[_LIMIT], status[_UNIT] = 0, cost, unit
    status[_FLOOR], status[_HEAD] = cost if head >= 0 else 0, head
    return Search(
        margins, residual, triangles, tables, vectors, frames, memo, status, order
    )


@kernel
def _is_dominated(
    margins: np.ndarray,
    tables: np.ndarray,
    path: np.ndarray,
    depth: int,
    v: int,
    n_fixed: int,
) -> bool:
    """Whether moving one class makes path + v cheaper, or as cheap and canonical."""
    gain, following = 0, v
    for place in range(depth - 1, -1, -1):
        u = path[place]
        gain += margins[v, u]  # of moving v before u
        loss = tables[_LEAD, depth, place] - margins[v, u]  # of moving u after v
        if gain > 0 or loss < 0:
            return True
        if place >= n_fixed and ((gain == 0 and v < u) or (loss == 0 and following < u)):
            return True
        following = u
    return False


@kernel
def _was_reached(memo: np.ndarray, v: int, cost: int) -> bool:
    """Whether an earlier path placed the same classes as cheaply. If not, note this.

    A collision overwrites, which loses pruning but never an answer.
    """
    current, n_words = len(memo) - 1, memo.shape[1] - 1
    memo[current, v // 63] ^= 1 << (v % 63)
    mixed = np.uint64(0)
    for word in range(n_words):
        mixed = (mixed ^ np.uint64(memo[current, word])) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    slot = np.int64(mixed >> np.uint64(8)) & (current - 1)
    reached = memo[slot, n_words] <= cost
    for word in range(n_words):
        reached &= memo[slot, word] == memo[current, word]
        memo[slot, word] = memo[current, word]
    if not reached:
        memo[slot, n_words] = cost
    memo[current, v // 63] ^= 1 << (v % 63)
    return reached


@kernel
def _open_triangles(
    residual: np.ndarray,
    triangles: np.ndarray,
    vectors: np.ndarray,
    v: int,
    sign: np.int64,
) -> tuple[int, int]:
    """Give the far arcs of v's triangles their amounts back, or with sign -1 undo it.

    Return the bound's gain, from amounts that cancel a residual the other way, and the
    number of triangles seen.
    """
    gain = seen = 0
    link = vectors[_NEWEST, v]
    while link >= 0:
        t, corner = link >> 2, link & 3
        a, b = triangles[t, (corner + 1) % 3], triangles[t, (corner + 2) % 3]
        if not (vectors[_PLACED, a] | vectors[_PLACED, b]):
            gain += min(triangles[t, _AMOUNT], max(-residual[a, b], 0))
            _take(residual, a, b, -sign * triangles[t, _AMOUNT])
        link, seen = triangles[t, _NEXT + corner], seen + 1
    return gain, seen


@kernel
def run_search(search: Search, budget: int) -> int:
    """Search for about ``budget`` operations, and return how many were spent."""
    margins, residual, triangles, tables, vectors, frames, memo, status, best = search
    path, newest, placed = vectors[_PATH], vectors[_NEWEST], vectors[_PLACED]
    n, depth, limit, head = len(best), status[DEPTH], status[_LIMIT], status[_HEAD]
    spent = 0
    while depth >= 0 and spent < budget:
        n_left, cursor = n - depth, frames[depth, _CURSOR]
        if n_left == 0 and frames[depth, _COST] <= limit:
            for place in range(n):
                best[place] = path[place]
            cost = frames[depth, _COST]
            limit = cost - status[_UNIT] if cost > status[_FLOOR] else -1 - (1 << 62)

        if cursor == n_left or frames[depth, _BOUND] > limit:
            depth -= 1
            if depth >= 0:
                v = path[depth]
                top, bottom = (
                    frames[depth + 1, _N_TRIANGLES],
                    frames[depth, _N_TRIANGLES],
                )
                for t in range(top - 1, bottom - 1, -1):
                    for corner in range(3):
                        a, b = triangles[t, corner], triangles[t, (corner + 1) % 3]
                        _take(residual, a, b, -triangles[t, _AMOUNT])
                        newest[a] = triangles[t, _NEXT + corner]
                _open_triangles(residual, triangles, vectors, v, np.int64(-1))
                placed[v] = 0
                memo[len(memo) - 1, v // 63] ^= 1 << (v % 63)
            continue

        frames[depth, _CURSOR] += 1
        v = tables[_LEFT, depth, cursor]
        spent += 8
        if (
            tables[_NET, depth, v] < 0  # v would do better in last place
            or (depth == 0 and head >= 0 and v != head)
            or _is_dominated(margins, tables, path, depth, v, int(head >= 0))
        ):
            continue
        cost, bound = frames[depth, _COST], frames[depth, _BOUND]
        for index in range(n_left):
            u = tables[_LEFT, depth, index]
            cost += max(-margins[v, u], 0)
            bound += max(-residual[v, u], 0)
        spent += n + n_left
        if cost == frames[depth, _COST]:
            # Nothing beats v, so it can lead, and it outranks the classes still to try.
            frames[depth, _CURSOR] = n_left
        if bound > limit or _was_reached(memo, v, cost):
            continue

        path[depth], placed[v] = v, 1
        memo[len(memo) - 1, v // 63] ^= 1 << (v % 63)
        for index in range(n_left - 1):
            u = tables[_LEFT, depth, index + (index >= cursor)]
            tables[_LEFT, depth + 1, index] = u
            tables[_NET, depth + 1, u] = tables[_NET, depth, u] + margins[v, u]
        for place in range(depth):
            lead = tables[_LEAD, depth, place] - margins[v, path[place]]
            tables[_LEAD, depth + 1, place] = lead
        tables[_LEAD, depth + 1, depth] = 0

        gain, seen = _open_triangles(residual, triangles, vectors, v, np.int64(1))
        bound, count = bound + gain, frames[depth, _N_TRIANGLES]
        spent += 2 * n + 20 * seen + 100
        left, link = tables[_LEFT, depth + 1, : n_left - 1], newest[v]
        while link >= 0 and bound <= limit:
            t, corner = link >> 2, link & 3
            a, b = triangles[t, (corner + 1) % 3], triangles[t, (corner + 2) % 3]
            if not (placed[a] | placed[b]) and residual[a, b] > 0:
                count, gain = _pack_arc(residual, triangles, newest, count, a, b, left)
                bound, spent = bound + gain, spent + 2 * n_left
            link = triangles[t, _NEXT + corner]
        depth += 1
        frames[depth, _CURSOR], frames[depth, _COST] = 0, cost
        frames[depth, _BOUND], frames[depth, _N_TRIANGLES] = bound, count
    status[DEPTH], status[_LIMIT] = depth, limit
    return spent


@kernel
def answer_quickly(
    margins: np.ndarray,
    classes: np.ndarray,
    size: np.ndarray,
    head: np.ndarray,
    samples: np.ndarray,
    budget: int,
    allowance: np.ndarray,
    answered: np.ndarray,
) -> int:
    """Try each sample's question within ``budget`` and the sample's ``allowance``.

    Return how many samples were tried before pausing. An unanswered question keeps
    the best order found.
    """
    no_duals, total = np.empty((0, _NEXT), np.int64), 0
    for done in range(len(samples)):
        if total > SLICE:
            return done
        sample = samples[done]
        n, asked = size[sample], classes[sample]
        # Renumber the component from 0, keeping the order of priority.
        order, names = np.empty(n, np.int64), np.empty(n, np.int64)
        local_head = np.int64(-1)
        for place in range(n):
            number = 0
            for other in range(n):
                number += asked[other] < asked[place]
            order[place], names[number] = number, asked[place]
            local_head = np.int64(number) if asked[place] == head[sample] else local_head
        table = np.empty((n, n), np.int64)
        for i in range(n):
            for j in range(n):
                table[i, j] = margins[sample, names[i], names[j]]

        spent = n * n * (n // 8 + 8)
        while local_head < 0 and spent < budget and improve_order(table, order):
            spent += n * n
        search = start_search(
            table, order, local_head, no_duals, np.int64(1), min(n // 2 + 2, 13)
        )
        spent += run_search(search, min(budget, allowance[sample]) - spent)
        for place in range(n):
            asked[place] = names[order[place]]
        answered[sample] = search.status[DEPTH] < 0
        allowance[sample] -= spent
        total += spent
    return len(samples)
