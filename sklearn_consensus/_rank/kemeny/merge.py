"""Split samples into strong components, and merge the components' orders.

An order is optimal exactly when it follows every majority between components and is
optimal within each. Ties between components make the canonical order more than their
concatenation: each place goes to the highest-priority class that no other component
blocks and that can head an optimal order of what is left of its own.

The merge solves nothing itself. It runs until it needs an answer and leaves a
question, so that components past the last wanted place are never solved.
"""

from typing import NamedTuple

import numpy as np

from ..._core.compile import kernel

# What is known of a class: nothing, as its component is unsolved; that it has not yet
# asked to head what is left of its component; that it has; that it has its place.
_UNSOLVED, _UNASKED, _ASKED, _PLACED = range(4)
# Rows of a sample's state. BLOCKERS counts unplaced classes of other components that
# beat a class.
_COMPONENT, _BLOCKERS, _STATUS = range(3)


class Questions(NamedTuple):
    """At most one question for each sample. A solver answers by reordering in place.

    With ``head < 0``: what is the canonical order of ``classes[:size]``? Otherwise they
    are in an optimal order already: what is the first one that starts with ``head``?
    If there is none they stay as they are.
    """

    classes: np.ndarray  # (n, K)
    size: np.ndarray  # (n,) 0 for no question
    head: np.ndarray  # (n,)


class Merge:
    """The merge of a block of samples, whose ``order`` grows from the front."""

    def __init__(self, margins: np.ndarray, n_places: int) -> None:
        n_samples, n_classes, _ = margins.shape
        self.margins, self.n_places = margins, n_places
        self.order = np.empty((n_samples, n_classes), np.intp)
        self.optimal = np.ones(n_samples, bool)
        self.questions = Questions(
            np.empty_like(self.order), *np.zeros((2, n_samples), np.intp)
        )
        self._n_placed = np.empty(n_samples, np.intp)
        self._state = np.empty((n_samples, 3, n_classes), np.intp)
        work = np.empty((5, n_classes), np.intp)
        _split(margins, self.order, self._n_placed, self._state, work)

    def advance(self) -> np.ndarray:
        """Take in the answers, go on, and return the samples with a new question."""
        if self._n_placed.min(initial=self.n_places) < self.n_places:
            _advance(
                self.margins,
                self.order,
                self._n_placed,
                self._state,
                self.optimal,
                self.n_places,
                *self.questions,
            )
        return np.flatnonzero(self.questions.size)


@kernel
def _label_components(margins: np.ndarray, label: np.ndarray, work: np.ndarray) -> None:
    """Tarjan's algorithm on strict majorities. Ties as arcs would join nearly all."""
    n = len(label)
    index, low, cursor, path, stack = work[0], work[1], work[2], work[3], work[4]
    for i in range(n):
        index[i] = label[i] = -1
    n_seen = n_stacked = 0
    for root in range(n - 1, -1, -1):
        depth = 0 if index[root] < 0 else -1
        path[0] = root
        while depth >= 0:
            i = path[depth]
            if index[i] < 0:
                index[i] = low[i] = n_seen
                cursor[i], stack[n_stacked] = 0, i
                n_seen, n_stacked = n_seen + 1, n_stacked + 1
            j = cursor[i]
            while j < n:
                if label[j] < 0 and margins[i, j] > 0:
                    if index[j] < 0:
                        break
                    low[i] = min(low[i], low[j])
                j += 1
            cursor[i] = j
            if j < n:
                depth += 1
                path[depth] = j
                continue
            depth -= 1
            while low[i] == index[i] and label[i] < 0:
                n_stacked -= 1
                label[stack[n_stacked]] = i


@kernel
def _split(
    margins: np.ndarray,
    order: np.ndarray,
    n_placed: np.ndarray,
    state: np.ndarray,
    work: np.ndarray,
) -> None:
    n_samples, n = order.shape
    for sample in range(n_samples):
        broken = False
        for i in range(n):
            order[sample, i] = i
            for j in range(0 if broken else i):
                broken |= margins[sample, i, j] > 0
        # If the priority order breaks no majority, it is the answer.
        n_placed[sample] = 0 if broken else n
        if not broken:
            continue
        label = state[sample, _COMPONENT]
        _label_components(margins[sample], label, work)
        for i in range(n):
            component, blockers = label[i], 0
            for j in range(n):
                blockers += (label[j] != component) & (margins[sample, i, j] < 0)
            state[sample, _BLOCKERS, i], state[sample, _STATUS, i] = blockers, _UNASKED
        # A component is labelled by one of its classes.
        for i in range(n):
            if label[i] != i:
                state[sample, _STATUS, i] = state[sample, _STATUS, label[i]] = _UNSOLVED


@kernel
def _next_class(
    margins: np.ndarray, left: np.ndarray, state: np.ndarray, may_ask: bool
) -> tuple[int, int]:
    """Return the class to place next and its index in ``left``, or -1 if it must ask."""
    label, status = state[_COMPONENT], state[_STATUS]
    for i in range(len(label)):
        if status[i] == _PLACED or state[_BLOCKERS, i] > 0:
            continue
        if status[i] == _UNSOLVED:
            return i, -1
        index = 0
        while label[left[index]] != label[i]:
            index += 1
        if left[index] == i:
            return i, index
        # The component's order is canonical, so no class of higher priority than its
        # head can lead it. Nor can one that would do better in last place.
        if may_ask and status[i] == _UNASKED and i > left[index]:
            net = 0
            for j in left:
                net += margins[i, j] if label[j] == label[i] else 0
            if net >= 0:
                return i, -1
    raise AssertionError("The head of some component is always free.")


@kernel
def _advance(
    margins: np.ndarray,
    order: np.ndarray,
    n_placed: np.ndarray,
    state: np.ndarray,
    optimal: np.ndarray,
    n_places: int,
    classes: np.ndarray,
    size: np.ndarray,
    head: np.ndarray,
) -> None:
    """Behind its placed classes, ``order`` holds each component's order, interleaved."""
    n_samples, n = order.shape
    for sample in range(n_samples):
        if n_placed[sample] >= n_places:
            continue
        table, known, row = margins[sample], state[sample], order[sample]
        label, blockers, status = known[_COMPONENT], known[_BLOCKERS], known[_STATUS]
        taken = 0
        for place in range(n_placed[sample], n if size[sample] else 0):
            if label[row[place]] == label[classes[sample, 0]]:
                row[place] = classes[sample, taken]
                status[row[place]] = max(status[row[place]], _UNASKED)
                taken += 1
        size[sample] = 0
        while n_placed[sample] < n_places:
            left = row[n_placed[sample] :]
            i, index = _next_class(table, left, known, optimal[sample])
            if index < 0:
                for j in left:
                    if label[j] == label[i]:
                        classes[sample, size[sample]] = j
                        size[sample] += 1
                head[sample] = -1 if status[i] == _UNSOLVED else i
                if head[sample] >= 0:
                    status[i] = _ASKED
                break
            for moved in range(index, 0, -1):
                left[moved] = left[moved - 1]
            left[0] = i
            component = label[i]
            for j in range(n):
                blockers[j] -= (label[j] != component) & (table[i, j] > 0)
            for j in range(n):
                # With one class fewer in their component, its classes may ask again.
                again = (label[j] == component) & (status[j] == _ASKED)
                status[j] = _UNASKED if again else status[j]
            status[i] = _PLACED
            n_placed[sample] += 1
