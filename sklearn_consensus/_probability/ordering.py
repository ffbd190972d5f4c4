"""An order of the members, rows and classes that depends on the answers alone.

Folds, ties and rounding errors all follow the order of the input. A fit that first puts
its input in this order sees the same numbers however the caller arranged or named them.

Each member, row and class gets a hash, its *key*. A row's key is made from the keys of
its class, of the members that answered it and of the classes that they gave. A member's
key and a class's key are in turn made from those of their rows. This repeats while it
tells more of them apart, which is known as colour refinement.

Some keys stay equal, such as those of two workers whose only answers are alike. Nothing
but the caller's order could separate those, so a fit must treat them alike.

Keys are sums of 64-bit integers, which wrap around exactly in any order.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._core.blocks import cache_blocks

# Row numbers -> a fresh (n_members, n_rows, n_classes), NaN where a member is absent.
ReadRows = Callable[[np.ndarray], np.ndarray]

# Of a float's 52 bits of fraction, this many are dropped. About seven digits remain.
_DROPPED_BITS = np.uint64(28)
_KEPT_BITS = np.uint64(2**63 - 1) >> _DROPPED_BITS << _DROPPED_BITS
# Answers are kept up to this many bytes. Later ones are read again on every pass.
_CACHE_BYTES = 2**24
# Real tables need under five. Stopping early only leaves more keys equal.
_MAX_ROUNDS = 10


def round_off(values: np.ndarray) -> np.ndarray:
    """Round non-negative floats in place, so that their last bits do not count."""
    bits = values.view(np.uint64)
    bits += np.uint64(1) << (_DROPPED_BITS - np.uint64(1))
    bits &= _KEPT_BITS
    return values


def _as_integers(rounded: np.ndarray) -> np.ndarray:
    """Return the bits that are left, without the sign that a zero may have."""
    return (rounded.view(np.uint64) & _KEPT_BITS) >> _DROPPED_BITS


class AnswerBlock(NamedTuple):
    """The answers given on some rows. The arrays have an entry for each answer."""

    rows: slice
    row: np.ndarray  # counted from the start of the block
    member: np.ndarray
    probas: np.ndarray | csr_array  # (n_answers, n_classes). Labels are sparse.

    @classmethod
    def from_table(cls, rows: slice, table: np.ndarray) -> "AnswerBlock":
        """Convert (n_members, n_rows, n_classes), with NaN where a member is absent."""
        cells = np.flatnonzero(~np.isnan(table[:, :, 0]))
        member, row = np.divmod(cells, table.shape[1])
        probas = table.reshape(-1, table.shape[2])
        if len(cells) < len(probas):
            probas = probas.take(cells, axis=0)
        return cls(rows, row, member, np.ascontiguousarray(probas))

    @classmethod
    def from_labels(cls, rows: slice, labels: csr_array, n_classes: int) -> "AnswerBlock":
        """Convert labels in the sparse matrix of ``answers.py``."""
        row, member, label = list_labels(labels, n_classes)
        one_hot = np.ones(len(row)), label, np.arange(len(row) + 1)
        return cls(rows, row, member, csr_array(one_hot, (len(row), n_classes)))

    def on_class(self, y: np.ndarray) -> np.ndarray:
        """Return each answer's probability of the class that ``y`` has for its row."""
        wanted = y[self.rows][self.row]
        if isinstance(self.probas, np.ndarray):
            return self.probas[np.arange(len(wanted)), wanted]
        return (self.probas.indices == wanted).astype(float)


def list_labels(labels: csr_array, n_classes: int) -> tuple[np.ndarray, ...]:
    """Return the row, the member and the class of each label in a sparse matrix."""
    row = np.repeat(np.arange(labels.shape[0]), np.diff(labels.indptr))
    member = labels.indices // n_classes
    return row, member, labels.indices - member * n_classes


class Answers:
    """Iterates in blocks over the answers given on ``rows``, as ``rounding`` has them."""

    def __init__(
        self,
        read: ReadRows,
        shape: tuple[int, ...],
        rows: np.ndarray,
        rounding: Callable[[np.ndarray], np.ndarray] = round_off,
    ) -> None:
        self.read, self.rows, self.rounding = read, rows, rounding
        self.n_members, _, self.n_classes = shape
        self._slices = cache_blocks(len(rows), 2 * self.n_members * self.n_classes)
        self._cache: list[AnswerBlock] = []
        self._room = _CACHE_BYTES

    def __iter__(self) -> Iterator[AnswerBlock]:
        yield from self._cache
        for rows in self._slices[len(self._cache) :]:
            block = AnswerBlock.from_table(rows, self.read(self.rows[rows]))
            self.rounding(block.probas)
            self._room -= block.row.nbytes + block.member.nbytes + block.probas.nbytes
            if self._room >= 0:
                self._cache.append(block)
            yield block


class LabelAnswers:
    """Iterates in blocks over the labels on ``rows`` of the matrix of ``answers.py``."""

    def __init__(self, labels: csr_array, n_classes: int, rows: np.ndarray) -> None:
        self.labels, self.rows = labels, rows
        self.n_members, self.n_classes = labels.shape[1] // n_classes, n_classes
        self._slices = cache_blocks(len(rows), 4 * (labels.nnz // labels.shape[0] + 1))

    def __iter__(self) -> Iterator[AnswerBlock]:
        for rows in self._slices:
            labels = self.labels[self.rows[rows]]
            yield AnswerBlock.from_labels(rows, labels, self.n_classes)


class Keys(NamedTuple):
    members: np.ndarray
    classes: np.ndarray
    rows: np.ndarray  # for each of `distinct`
    distinct: np.ndarray  # one of each set of equal rows, as positions in `Answers.rows`
    weight: np.ndarray  # the total of each of those sets
    merged_into: np.ndarray  # for each of `Answers.rows`, the number of its set


def make_keys(answers: Answers | LabelAnswers, y: np.ndarray, weight: np.ndarray) -> Keys:
    """Return the keys. ``y`` and the positive ``weight`` are for ``answers.rows``.

    Equal rows are merged first, so a repeated row and a weighted one get the same key.
    """
    distinct, weight, merged_into = _merge_equal_rows(answers, y, _as_counts(weight))
    weight_keys = np.zeros(len(y), np.uint64)
    weight_keys[distinct] = _mix(_as_integers(weight)) | np.uint64(1)

    members = _mix(np.zeros(answers.n_members))
    classes = _mix(np.ones(answers.n_classes))
    n_different = 2
    for _ in range(_MAX_ROUNDS):
        members, classes, rows = _refine(answers, y, weight_keys, members, classes)
        before, n_different = n_different, len(set(members)) + len(set(classes))
        if n_different == before:
            break
    return Keys(members, classes, rows[distinct], distinct, weight, merged_into)


def _mix(values: np.ndarray) -> np.ndarray:
    """Scramble 64-bit integers, with the finaliser of SplitMix64."""
    values = values.astype(np.uint64, copy=False) + np.uint64(0x9E3779B97F4A7C15)
    values ^= values >> np.uint64(30)
    values *= np.uint64(0xBF58476D1CE4E5B9)
    values ^= values >> np.uint64(27)
    values *= np.uint64(0x94D049BB133111EB)
    values ^= values >> np.uint64(31)
    return values


def _as_counts(weight: np.ndarray) -> np.ndarray:
    """Read positive weights as counts, of at least one a row on average."""
    if weight.max() < 1 or weight.max() > 2.0**40:
        weight = weight / weight.max()
    return weight * max(len(weight) / math.fsum(weight), 1.0)


def _hash_block(
    block: AnswerBlock, y: np.ndarray, members: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the probabilities as integers, and a hash of each answer and each row."""
    if isinstance(block.probas, np.ndarray):
        values = _as_integers(block.probas)
    else:
        ones = block.probas
        values = csr_array(
            (_as_integers(ones.data), ones.indices, ones.indptr), ones.shape
        )
    # Classes may have equal keys, and this still tells a right answer from a wrong one.
    on_truth = _as_integers(block.on_class(y))
    of_answers = _mix(values @ classes + _mix(members[block.member] + on_truth))
    of_rows = _mix(classes[y[block.rows]])
    np.add.at(of_rows, block.row, of_answers)
    return values, of_answers, _mix(of_rows)


def _merge_equal_rows(
    answers: Answers | LabelAnswers, y: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return one of each set of equal rows, the set's weight, and each row's set."""
    by_position = _mix(np.arange(answers.n_members + answers.n_classes))
    members, classes = np.split(by_position, [answers.n_members])
    hashes = np.hstack([_hash_block(block, y, members, classes)[2] for block in answers])
    order = np.lexsort((weight, hashes))
    hashes = hashes[order]
    is_first = np.append(True, hashes[1:] != hashes[:-1])
    starts, merged_into = np.flatnonzero(is_first), np.empty_like(order)
    merged_into[order] = is_first.cumsum() - 1
    return order[starts], round_off(np.add.reduceat(weight[order], starts)), merged_into


def _refine(
    answers: Answers | LabelAnswers,
    y: np.ndarray,
    weight_keys: np.ndarray,
    members: np.ndarray,
    classes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the next keys of the members, classes and rows.

    A row that was merged into another has a weight key of 0, and so adds nothing.
    """
    new_members, new_classes = members.copy(), classes.copy()
    rows = np.empty(len(y), np.uint64)
    for block in answers:
        values, of_answers, of_rows = _hash_block(block, y, members, classes)
        factors = weight_keys[block.rows]
        rows[block.rows] = of_rows * factors
        in_context = _mix(of_answers + of_rows[block.row]) * factors[block.row]
        np.add.at(new_members, block.member, in_context)
        new_classes += in_context @ values
    np.add.at(new_classes, y, rows)
    return _mix(new_members), _mix(new_classes), rows
