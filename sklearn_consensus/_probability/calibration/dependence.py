"""Allow for rows that are not independent, as the differences between folds reveal."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .sample import Sample
from .shares import sum_by

# Folds of independent rows seldom differ by more than this many times what is expected.
_BY_CHANCE = 3.0
# However alike the rows of a fold are, all rows together count as at least this many.
_FEWEST_INDEPENDENT = 100
# Folds are unlike each other if they explain this share of the variance within classes.
_UNLIKE = 0.1
# A variance under this share of the mean square is rounding error.
_ROUNDING = 1e-5
_TINY = np.finfo(float).tiny


class FoldEffect(NamedTuple):
    """An analysis of variance, of a member's probability for the true class."""

    explained: float  # the share of the variance within classes that lies between parts
    ratio: float  # that share, over what independent rows would give on average

    @property
    def is_large(self) -> bool:
        return self.explained > _UNLIKE and self.ratio > _BY_CHANCE


def measure_fold_effect(sample: Sample) -> FoldEffect:
    """Return that of the median member. One may vary between folds as it is unstable."""
    if sample.part_shares is None:
        return FoldEffect(0.0, 0.0)
    sizes, sums, squares = _sum_by_class_and_part(sample, sample.part_shares)
    of_parts = np.sum(sums**2 / sizes.clip(_TINY), axis=(1, 2))
    of_classes = np.sum(sums.sum(axis=2) ** 2 / sizes.sum(axis=2).clip(_TINY), axis=1)
    varies = squares - of_classes > _ROUNDING * squares
    if not varies.any():
        return FoldEffect(0.0, 0.0)
    explained = (of_parts - of_classes)[varies] / (squares - of_classes)[varies]
    sizes = sizes[varies]
    degrees_of_freedom = ((sizes > 0).sum(axis=2) - 1).clip(0).sum(axis=1)
    expected = degrees_of_freedom.clip(1) / sizes.sum(axis=(1, 2))
    ratio = explained / expected
    return FoldEffect(*np.quantile([explained, ratio], 0.5, axis=1, method="lower"))


def _sum_by_class_and_part(
    sample: Sample, part_shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the sums of the weights, of the probabilities, and of their squares.

    The first two have the shape (n_members, n_classes, n_parts), the last (n_members,).
    """
    shape = len(sample.members), sample.n_classes, len(part_shares)
    sizes, sums = np.zeros((2, shape[0] * shape[1], shape[2]))
    squares = np.zeros(shape[0])
    for block in sample.answers():
        rows, probas = block.rows.start + block.row, block.on_class(sample.y)
        cells, weight = block.member * shape[1] + sample.y[rows], sample.weight[rows]
        shares = part_shares.T[rows]
        sizes += sum_by(cells, len(sizes), shares, weight)
        sums += sum_by(cells, len(sizes), shares, weight * probas)
        squares += np.bincount(block.member, weight * probas**2, shape[0])
    return sizes.reshape(shape), sums.reshape(shape), squares


def discount_copies(sample: Sample) -> Sample:
    """Lower the weights toward the number of independent rows that they stand for.

    Otherwise near-copies would outweigh the penalties, as if each were new evidence.
    """
    effect = measure_fold_effect(sample)
    # The ratio estimates the copies of each row. Unless the effect is large, take the
    # lowest number that chance allows.
    copies = effect.ratio if effect.is_large else effect.ratio / _BY_CHANCE
    copies = min(copies, sample.weight.sum() / _FEWEST_INDEPENDENT)
    return replace(sample, weight=sample.weight / copies) if copies > 1 else sample


def has_unlike_folds(sample: Sample) -> bool:
    """Tell whether the folds are stretches of the file that are unlike each other.

    Members were then tested where they had seen little of the true class, and may seem to
    confuse the classes. They do so in every fold, so no search can tell that from a real
    confusion, and a correction would reverse their answers on new rows. A bias would
    overrule them in favour of the largest class.
    """
    return measure_fold_effect(sample).is_large
