"""The consensus under the disagreement distance, as an assignment of classes to places.

Classes are numbered by priority. ``costs[place, i]`` is the weight of the members whose
range of places for class i misses ``place``. Costs are integers held in floats, and are
only added and compared, so every step is exact.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from .._core.blocks import Arrays
from .._core.compile import kernel
from .._core.threads import stop_if_abandoned
from .votes import Votes

# Operations in one call of the kernel that settles places, so that Ctrl-C is heard.
_SLICE = 2 * 10**8

# A set of places takes 63 bits of each signed word. Those powers of 2 all leave
# different remainders by 67, which turns a bit back into its number.
_BITS = 63
_BIT_NUMBER = np.zeros(67, np.intp)
_BIT_NUMBER[2 ** np.arange(_BITS, dtype=np.int64) % 67] = np.arange(_BITS)


def solve_assignment(votes: Votes, n_places: int) -> Arrays:
    """Return the orders, canonical in their first ``n_places``, and their costs."""
    n_samples, n_classes = votes.priority.shape
    costs = np.zeros((n_samples, n_classes, n_classes))
    order = np.empty((n_samples, n_classes), np.intp)
    order[:] = np.arange(n_classes)
    total, open_ = np.empty(n_samples), np.empty(n_samples, bool)
    _tabulate(*votes, costs, total, open_)

    rows = np.flatnonzero(open_)
    if rows.size:
        solved = [linear_sum_assignment(costs[row])[1] for row in rows.tolist()]
        order[rows] = np.concatenate(solved).reshape(-1, n_classes)
        n_words = -(-n_classes // _BITS)
        tight = np.zeros((rows.size, n_words, n_classes), np.int64)
        _find_tight(costs, order, rows, total, tight, np.empty((2, n_classes)))
        tight = np.ascontiguousarray(tight.transpose(0, 2, 1))
        work = np.empty((2, n_classes), np.intp), np.empty(n_words, np.int64)
        step = max(1, _SLICE // tight.size)
        for start in range(0, n_places, step):
            stop_if_abandoned()
            _settle_places(tight, order, rows, start, min(start + step, n_places), *work)
    return order, total


@kernel
def _tabulate(
    first: np.ndarray,
    last: np.ndarray,
    weights: np.ndarray,
    priority: np.ndarray,
    costs: np.ndarray,
    total: np.ndarray,
    open_: np.ndarray,
) -> None:
    """Fill ``costs``, and mark the samples whose priority order may not be optimal."""
    n_members, n_classes, n_samples = first.shape
    everyone = 0.0
    for m in range(n_members):
        everyone += weights[m]
    for sample in range(n_samples):
        table = costs[sample]
        # A range is a step down and a step up; the running sum over places follows.
        for i in range(n_classes):
            table[0, i] = everyone
        for m in range(n_members):
            weight = float(weights[m])
            for i in range(n_classes):
                column = np.uintp(priority[sample, i])
                low, high = first[m, column, sample], last[m, column, sample] + 1
                table[np.uintp(low), i] -= weight
                if high < n_classes:
                    table[np.uintp(high), i] += weight
        cells = table.reshape(-1)
        below = cells[n_classes:]
        for x in range(len(below)):
            below[x] += cells[x]
        # An order is optimal if each place has its cheapest class, or the reverse.
        total[sample], places_content, classes_content = 0.0, True, True
        for i in range(n_classes):
            diagonal = table[i, i]
            total[sample] += diagonal
            for j in range(n_classes if places_content or classes_content else 0):
                places_content &= table[i, j] >= diagonal
                classes_content &= table[j, i] >= diagonal
        open_[sample] = not (places_content or classes_content)


@kernel
def _find_tight(
    costs: np.ndarray,
    order: np.ndarray,
    rows: np.ndarray,
    total: np.ndarray,
    tight: np.ndarray,
    work: np.ndarray,
) -> None:
    """Mark each class's tight places, where optimal duals leave it a cost of 0.

    The optimal orders are those that put every class in a tight place.
    """
    n_classes = order.shape[1]
    dual, base = work[0], work[1]
    for row, sample in enumerate(rows):
        table, holder = costs[sample], order[sample]
        total[sample] = 0.0
        for place in range(n_classes):
            total[sample] += table[place, holder[place]]
            dual[place], base[place] = 0.0, np.inf
        # Bellman-Ford. The assignment is optimal, so there is no negative cycle.
        changed = True
        while changed:
            changed = False
            for place in range(n_classes):
                new = dual[holder[place]] - table[place, holder[place]]
                if new < base[place]:
                    base[place], changed = new, True
                    for i in range(n_classes):
                        reach = new + table[place, i]
                        dual[i] = reach if reach < dual[i] else dual[i]
        for place in range(n_classes):
            offset, bit = base[place], 1 << (place % _BITS)
            words = tight[row, place // _BITS]
            for i in range(n_classes):
                words[i] |= bit if table[place, i] + offset == dual[i] else 0


@kernel
def _settle_places(
    tight: np.ndarray,
    order: np.ndarray,
    rows: np.ndarray,
    start: int,
    stop: int,
    work: np.ndarray,
    unseen: np.ndarray,
) -> None:
    """Give each place in turn the highest-priority class that an optimum puts there.

    The holder of a place can move to any later place where it is tight, and so on for
    the holder of that one. A class reached in this way that is tight at the first place
    closes a cycle along which all move at no cost.
    """
    _, n_classes, n_words = tight.shape
    queue, source = work[0], work[1]
    for row, sample in enumerate(rows):
        places, holder = tight[row], order[sample]
        for place in range(start, stop):
            word, bit = np.uintp(place // _BITS), 1 << (place % _BITS)
            ideal = holder[place]
            for rival in holder[place + 1 :]:
                loose = places[np.uintp(rival), word] & bit == 0
                ideal = min(ideal, rival + n_classes * loose)
            for w in range(n_words):
                unseen[w] = -1 if w > word else -bit ^ bit
            best, queue[0], head, tail = place, place, 0, 1
            while head < tail < n_classes - place and holder[best] != ideal:
                origin = queue[head]
                head, moving = head + 1, np.uintp(holder[origin])
                for w in range(word, np.uintp(n_words)):
                    reached = places[moving, w] & unseen[w]
                    while reached:
                        lowest = reached & -reached
                        reached ^= lowest
                        unseen[w] ^= lowest
                        later = np.intp(w) * _BITS + _BIT_NUMBER[lowest % 67]
                        source[later], queue[tail] = origin, later
                        tail += 1
                        found = holder[later]
                        if found < holder[best] and places[found, word] & bit:
                            best = later
            chosen = holder[best]
            while best != place:
                holder[best] = holder[source[best]]
                best = source[best]
            holder[place] = chosen
