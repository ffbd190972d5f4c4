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
from scipy.sparse import csr_array, vstack

from ..._core.blocks import cache_blocks
from ..answers import from_probas
from ..ordering import (
    AnswerBlock,
    Answers,
    Keys,
    LabelAnswers,
    ReadRows,
    make_keys,
    round_off,
)
from .folds import N_FOLDS, Partition
from .model import rearrange_labels

# Probabilities are rounded to this many steps. A member's last bits, which change with
# the order of its training rows, then move neither a hash nor a fold.
_STEPS = 2.0**20
_LARGEST_CORRECTION = 2**16
# Where members are absent, the terms of the others are multiplied by this power of
# (usual number present / number present). 0 suits independent members, and 1 copies.
_STRETCH = 0.5
# As in Platt scaling, allow for the errors that so few rows cannot rule out: this much
# of one row is spread over all classes.
_DOUBT = 0.3
_FEWEST_OF_A_CLASS = 20
# In fewer rows, the classes' shares and a member's confusions are largely chance.
_ENOUGH_ROWS = 300
# A penalty of this many times the usual one holds the bias near 0.
_WITHOUT_BIAS = 1000.0


@dataclass(frozen=True)
class Sample:
    """Distinct rows of positive weight, sorted by class and then by how hard they are."""

    source: ReadRows | csr_array  # Labels are in the sparse matrix of `answers.py`.
    members: np.ndarray  # positions in the source, as are the next two
    classes: np.ndarray
    rows: np.ndarray
    member_keys: np.ndarray
    row_keys: np.ndarray  # for each row, a number from 0 that rows with equal keys share
    y: np.ndarray  # positions in `classes`
    weight: np.ndarray
    unanimous: np.ndarray  # the rows where every answer is the same label
    # (n_parts, n_rows): the share of each row's weight in each part of a Partition.
    part_shares: np.ndarray | None
    n_answers: np.ndarray  # for each member
    corrected: bool  # whether the pool has a correction
    biased: bool = True  # whether the pool may favour some classes

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def hard(self) -> bool:
        """Tell whether every answer is a label."""
        return not callable(self.source)

    @property
    def answers_per_row(self) -> float:
        return max(self.n_answers.sum() / len(self.y), 1.0)

    @cached_property
    def stretches(self) -> np.ndarray:
        """Return the factor on a row's answers, for each number of members present."""
        present = np.arange(len(self.members) + 1).clip(1)
        return (self.answers_per_row / present) ** _STRETCH

    @cached_property
    def doubt(self) -> float:
        """Return the share of each row's label that is spread over all classes."""
        return float(_DOUBT / (self.weight.sum() + 2))

    @cached_property
    def scarcity(self) -> float:
        """Return how many times too few the rows are to learn of each class, or 1."""
        return max(_ENOUGH_ROWS / float(self.weight.sum()), 1.0)

    @property
    def bias_restraint(self) -> float:
        """Return the factor on the usual penalty on the bias."""
        return self.scarcity**2 if self.biased else _WITHOUT_BIAS

    def read(self, block: slice) -> np.ndarray:
        """Return some rows of a sample of probabilities, with NaN for no answer."""
        probas = self.source(self.rows[block])[self.members]
        return _rounded(probas.take(self.classes, axis=2))

    def read_labels(self, block: slice) -> csr_array:
        """Return some rows of a sample of labels."""
        labels: csr_array = self.source
        return rearrange_labels(labels[self.rows[block]], self.members, self.classes)

    def answers(self) -> Iterator[AnswerBlock]:
        """Yield the answers, in blocks that have room for a number for each class."""
        per_row = int(self.answers_per_row) if self.hard else len(self.members)
        for rows in cache_blocks(len(self.rows), 2 * per_row * self.n_classes):
            if self.hard:
                yield AnswerBlock.from_labels(
                    rows, self.read_labels(rows), self.n_classes
                )
            else:
                yield AnswerBlock.from_table(rows, self.read(rows))

    def with_members(self, kept: np.ndarray) -> "Sample":
        return replace(
            self,
            members=self.members[kept],
            member_keys=self.member_keys[kept],
            n_answers=self.n_answers[kept],
        )

    def thinned(self, n_keys: int) -> "Sample":
        """Keep the rows of about ``n_keys`` keys, evenly spaced over the classes.

        A rare class keeps more than its share, or the one member that knows it would
        look useless.
        """
        last = self.row_keys.max()
        if last < n_keys:
            return self
        chosen = np.linspace(0, last, n_keys).astype(np.intp)
        fewest = min(_FEWEST_OF_A_CLASS, n_keys // self.n_classes)
        for of_class in np.split(self.row_keys, np.flatnonzero(np.diff(self.y)) + 1):
            low, high = of_class[0], of_class[-1]
            if np.count_nonzero((low <= chosen) & (chosen <= high)) < fewest:
                more = np.linspace(low, high, fewest).astype(np.intp)
                chosen = np.union1d(chosen, more)
        kept = np.flatnonzero(np.isin(self.row_keys, chosen))
        return replace(
            self,
            rows=self.rows[kept],
            row_keys=np.searchsorted(chosen, self.row_keys[kept]),
            y=self.y[kept],
            weight=self.weight[kept],
            unanimous=self.unanimous[kept],
            part_shares=None if self.part_shares is None else self.part_shares[:, kept],
            n_answers=self.n_answers * len(kept) / len(self.rows),
        )

    @cached_property
    def held_out(self) -> np.ndarray:
        """Return the weight that each fold holds out of each row, (n_folds, n_rows)."""
        if self.part_shares is not None:
            folds = np.array_split(self.part_shares, min(N_FOLDS, len(self.part_shares)))
            return np.array([parts.sum(axis=0) for parts in folds]) * self.weight
        part = (self.row_keys % N_FOLDS == np.arange(N_FOLDS)[:, None]) * 1.0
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


def has_correction(n_members: int, n_classes: int) -> bool:
    return n_members * n_classes**2 <= _LARGEST_CORRECTION


def _rounded(probas: np.ndarray) -> np.ndarray:
    probas *= _STEPS
    np.rint(probas, out=probas)
    probas *= 1 / _STEPS
    return probas


def as_labels(
    read: ReadRows, shape: tuple[int, ...], rows: np.ndarray
) -> csr_array | None:
    """Return the answers on ``rows`` as a sparse matrix, if all of them are labels."""
    parts = []
    for block in cache_blocks(len(rows), shape[0] * shape[2]):
        table = _rounded(read(rows[block]))
        parts.append(from_probas(table))
        n_answers = np.count_nonzero(~np.isnan(table[:, :, 0]))
        if parts[-1].nnz != n_answers or (parts[-1].data != 1).any():
            return None
        parts[-1] = parts[-1].astype(bool)
    return vstack(parts, "csr")


def make_sample(
    read: ReadRows,
    shape: tuple[int, int, int],
    y: np.ndarray,
    sample_weight: np.ndarray,
    partition: Partition | None = None,
) -> Sample:
    answers = Answers(read, shape, np.flatnonzero(sample_weight), _rounded)
    return _sort(read, answers, y, sample_weight, partition)


def make_label_sample(
    labels: csr_array,
    n_classes: int,
    y: np.ndarray,
    sample_weight: np.ndarray,
    partition: Partition | None = None,
) -> Sample:
    answers = LabelAnswers(labels, n_classes, np.flatnonzero(sample_weight))
    return _sort(labels, answers, y, sample_weight, partition)


def _sort(
    source: ReadRows | csr_array,
    answers: Answers | LabelAnswers,
    y: np.ndarray,
    sample_weight: np.ndarray,
    partition: Partition | None,
) -> Sample:
    n_members, n_classes, rows = answers.n_members, answers.n_classes, answers.rows
    y = y[rows]
    keys = make_keys(answers, y, sample_weight[rows])

    is_distinct = np.zeros(len(rows), bool)
    is_distinct[keys.distinct] = True
    support, unanimous = np.zeros(len(rows)), np.zeros(len(rows), bool)
    n_answers = np.zeros(n_members)
    for block in answers:
        np.add.at(support[block.rows], block.row, block.on_class(y))
        n_answers += np.bincount(
            block.member, is_distinct[block.rows][block.row], n_members
        )
        answer, label = (block.probas == 1).nonzero()
        cells, votes = np.unique(
            block.row[answer] * n_classes + label, return_counts=True
        )
        unanimous[block.rows][cells[votes == n_members] // n_classes] = True

    members = np.argsort(keys.members, kind="stable")
    classes = np.argsort(keys.classes, kind="stable")
    y, support = y[keys.distinct], support[keys.distinct]
    row_keys = _number_keys(keys.classes[y], support, keys.rows)
    y = np.argsort(classes)[y]
    order = np.argsort(y * len(y) + row_keys, kind="stable")
    part_shares = None
    if partition is not None:
        part_shares = _share_out(keys, partition.parts[rows], sample_weight[rows])[
            :, order
        ]
    return Sample(
        source=source,
        members=members,
        classes=classes,
        rows=rows[keys.distinct[order]],
        member_keys=keys.members[members],
        row_keys=row_keys[order],
        y=y[order],
        weight=keys.weight[order],
        unanimous=unanimous[keys.distinct[order]],
        part_shares=part_shares,
        corrected=has_correction(n_members, n_classes),
        n_answers=n_answers[members],
    )


def _share_out(keys: Keys, parts: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the share of each distinct row's weight that lies in each part."""
    shares = np.zeros((parts.max() + 1, len(keys.distinct)))
    np.add.at(shares, (parts, keys.merged_into), weight / weight.max())
    shares /= shares.sum(axis=0)
    return round_off(shares)


def _number_keys(
    class_keys: np.ndarray, support: np.ndarray, row_keys: np.ndarray
) -> np.ndarray:
    """Number the different row keys, by class and then by the support for that class."""
    order = np.lexsort((row_keys, support, class_keys))
    numbers, in_order = np.empty(len(order), np.intp), row_keys[order]
    numbers[order] = np.append(0, np.cumsum(in_order[1:] != in_order[:-1]))
    return numbers
