"""The training rows, in a form that depends on their content alone.

Members, classes and rows are sorted by the keys of ``ordering.py``, and equal rows are
merged. All that follows then sees the same numbers in the same order, however the caller
arranged or named them, and whether a row was repeated or given a weight. Rows or members
with equal keys are never parted: they share a fold, and are kept or dropped together.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._core.blocks import BLOCK_SIZE, row_blocks
from ..ordering import Answers, Reader, make_keys

N_FOLDS = 3
# Probabilities are rounded to this many steps. A member's last bits, which change with
# the order of its own training rows, then move neither a hash nor a fold.
_STEPS = 2.0**20
_LARGEST_CORRECTION = 2**16


@dataclass(frozen=True)
class Sample:
    """Distinct rows of positive weight, sorted by class and then by how hard they are."""

    source: Reader
    members: np.ndarray  # positions in the source, as are the next two
    classes: np.ndarray
    rows: np.ndarray
    member_keys: np.ndarray
    groups: np.ndarray  # for each row, a number from 0 that rows with equal keys share
    y: np.ndarray  # positions in `classes`
    weight: np.ndarray
    hard: bool  # Every answer is a label.
    unanimous: np.ndarray  # the rows where every answer is the same label
    n_answers: np.ndarray  # for each member
    corrected: bool  # There are few enough classes for a correction.

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    def read(self, block: slice) -> np.ndarray:
        probas = self.source(self.rows[block])[self.members]
        return _rounded(probas.take(self.classes, axis=2))

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        for rows in _blocks(len(self.rows), len(self.members) * self.n_classes):
            yield rows, self.read(rows)

    def with_members(self, kept: np.ndarray) -> "Sample":
        return replace(
            self,
            members=self.members[kept],
            member_keys=self.member_keys[kept],
            n_answers=self.n_answers[kept],
        )

    def thinned(self, n_groups: int) -> "Sample":
        """Keep at most ``n_groups`` groups of rows, evenly spaced over the classes."""
        last = self.groups.max()
        if last < n_groups:
            return self
        chosen = np.linspace(0, last, n_groups).astype(np.intp)
        kept = np.flatnonzero(np.isin(self.groups, chosen))
        return replace(
            self,
            rows=self.rows[kept],
            groups=np.searchsorted(chosen, self.groups[kept]),
            y=self.y[kept],
            weight=self.weight[kept],
            unanimous=self.unanimous[kept],
            n_answers=self.n_answers * len(kept) / len(self.rows),
        )

    @cached_property
    def held_out(self) -> np.ndarray:
        """Return the weight that each fold holds out of each row, (N_FOLDS, n_rows)."""
        part = (self.groups % N_FOLDS == np.arange(N_FOLDS)[:, None]) * 1.0
        # A unanimous vote far heavier than its class's other rows stands for many
        # samples, and real folds would each have some of them. Any other heavy row may
        # be one sample, which must not judge a model that was fitted on it.
        starts = np.flatnonzero(np.diff(self.y)) + 1
        heavy = [w >= N_FOLDS * np.median(w) for w in np.split(self.weight, starts)]
        part[:, np.concatenate(heavy) & self.unanimous] = 1 / N_FOLDS
        # With few members, every pattern of labels may be that common.
        total = self.weight.sum()
        log_patterns = len(self.members) * np.log(self.n_classes)
        if self.hard and log_patterns <= np.log(total / N_FOLDS):
            part[:, self.weight >= max(N_FOLDS, total / 100)] = 1 / N_FOLDS
        return part * self.weight


def _blocks(n_rows: int, row_size: int) -> list[slice]:
    return row_blocks(n_rows, max(BLOCK_SIZE // 2 // row_size, 1))


def _rounded(probas: np.ndarray) -> np.ndarray:
    probas *= _STEPS
    np.rint(probas, out=probas)
    probas *= 1 / _STEPS
    return probas


def make_sample(
    read: Reader, shape: tuple[int, int, int], y: np.ndarray, sample_weight: np.ndarray
) -> Sample:
    n_members, _, n_classes = shape
    rows = np.flatnonzero(sample_weight)
    y = y[rows]
    answers = Answers(read, shape, rows, _rounded)
    keys = make_keys(answers, y, sample_weight[rows])

    is_distinct = np.zeros(len(rows), bool)
    is_distinct[keys.distinct] = True
    support, unanimous = np.zeros(len(rows)), np.empty(len(rows), bool)
    n_answers, hard = np.zeros(n_members), True
    for block, row, member, probas in answers:
        np.add.at(support[block], row, probas[np.arange(len(row)), y[block][row]])
        n_answers += np.bincount(member, is_distinct[block][row], n_members)
        answer, label = np.divmod(np.flatnonzero(probas == 1), n_classes)
        votes = np.zeros((block.stop - block.start, n_classes))
        np.add.at(votes, (row[answer], label), 1.0)
        unanimous[block] = (votes == n_members).any(axis=1)
        hard = hard and len(answer) == len(row) == np.count_nonzero(probas)

    members = np.argsort(keys.members, kind="stable")
    classes = np.argsort(keys.classes, kind="stable")
    y, support = y[keys.distinct], support[keys.distinct]
    groups = _number_groups(keys.classes[y], support, keys.rows)
    y = np.argsort(classes)[y]
    order = np.lexsort((groups, y))
    return Sample(
        source=read,
        members=members,
        classes=classes,
        rows=rows[keys.distinct[order]],
        member_keys=keys.members[members],
        groups=groups[order],
        y=y[order],
        weight=keys.weight[order],
        hard=hard,
        unanimous=unanimous[keys.distinct[order]],
        corrected=n_members * n_classes**2 <= _LARGEST_CORRECTION,
        n_answers=n_answers[members],
    )


def _number_groups(
    class_keys: np.ndarray, support: np.ndarray, row_keys: np.ndarray
) -> np.ndarray:
    """Number the different row keys, by class and then by the support for that class."""
    order = np.lexsort((row_keys, support, class_keys))
    groups, in_order = np.empty(len(order), np.intp), row_keys[order]
    groups[order] = np.append(0, np.cumsum(in_order[1:] != in_order[:-1]))
    return groups
