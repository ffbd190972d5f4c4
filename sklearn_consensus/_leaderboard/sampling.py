"""Refuse labels that cannot speak for the rows without one."""

import math
from typing import NamedTuple

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from .._validation.labels import ABSENT
from .table import Table

# The shares of honest samples that are refused for the members' classes, and for their
# confidence. Labels of the doubtful rows stand out so much that the second can be small.
_CHANCE_BY_CLASS, _CHANCE_BY_CONFIDENCE = 4e-4, 1e-5
# Probabilities are rounded to this many steps, so that their sums can be counted.
_STEPS = 16
# Groups were drawn whole if this share of their rows has a label.
_WHOLE_GROUPS = 0.75
# label_probability may misjudge the number of unlabelled rows by this many standard
# errors, plus this share for rounding.
_MOST_ERRORS, _ROUNDING = 6, 0.1


class Verdicts(NamedTuple):
    """What the members make of each row, without having seen the labels."""

    chosen: np.ndarray
    confidence: np.ndarray
    probas: np.ndarray | None = None


def check_sampling(table: Table, verdicts: Verdicts) -> None:
    """Check a table in which some rows have no label."""
    known, chances = table.y != ABSENT, table.label_probability
    if chances is not None:
        _check_chances(table, chances[known], np.flatnonzero(known))
    if chances is None or np.ptp(chances[known]) == 0:
        _check_random(table, verdicts)


def _check_chances(table: Table, chances: np.ndarray, rows: np.ndarray) -> None:
    """A row that had a chance of 1 in 20 stands for 19 unlabelled rows."""
    by_part = np.bincount(table.independent_parts(rows), 1 / chances - 1)
    represented, error = by_part.sum(), math.sqrt(by_part @ by_part + by_part.sum())
    n_unlabelled = len(table.y) - len(rows)
    if abs(represented - n_unlabelled) > _MOST_ERRORS * error + _ROUNDING * n_unlabelled:
        raise ValueError(
            f"By label_probability, the {len(rows):,} labelled rows were drawn from "
            f"about {len(rows) + represented:,.0f} rows, but the table has "
            f"{len(table.y):,}. A row that was picked by hand has 1, and speaks only for "
            "itself. So also label some of the other rows at random, and give each its "
            "chance: 0.05 for 50 drawn from 1,000. If whole groups were drawn, pass "
            "groups."
        )


def _rows_to_compare(table: Table) -> np.ndarray:
    """Return all rows or, if whole groups were labelled, one of each group.

    The labelled ones among those are then a plain random sample of them.
    """
    known, groups = table.y != ABSENT, table.groups
    if groups is None or known[np.isin(groups, groups[known])].mean() < _WHOLE_GROUPS:
        return table.rows
    shuffled = np.random.default_rng(0).permutation(table.rows)
    return shuffled[np.unique(groups[shuffled], return_index=True)[1]]


def _check_random(table: Table, verdicts: Verdicts) -> None:
    """Refuse labels that go with the members' class, or with how sure they are."""
    rows = _rows_to_compare(table)
    groups = table.independent_parts(rows)
    known, classes = table.y[rows] != ABSENT, table.outputs.classes.tolist()
    chosen, confidence = verdicts.chosen[rows], verdicts.confidence[rows]
    suspect = {}  # what the members do, and on which rows
    levels = np.quantile(confidence, [0.1, 0.5, 0.9]) - 1e-9
    for level in levels:
        unsure = confidence < level
        if _chance_of_sum(unsure, known, groups) < _CHANCE_BY_CONFIDENCE / len(levels):
            suspect[f"are less than {level:.1%} sure"] = unsure
    n_tests = 1 if len(classes) == 2 else len(classes)  # One of two mirrors the other.
    for k, label in enumerate(classes):
        support = chosen == k
        if verdicts.probas is not None:
            support = np.rint(_STEPS * verdicts.probas[rows, k])
        if _chance_of_sum(support, known, groups) < _CHANCE_BY_CLASS / n_tests:
            suspect[f"choose {label!r}"] = chosen == k
    if suspect:
        kind = max(suspect, key=lambda k: suspect[k][known].mean() - suspect[k].mean())
        raise ValueError(
            "The labelled rows are not a random sample of the table, so they cannot "
            f"speak for it. The members {kind} on {suspect[kind][known].mean():.0%} of "
            f"them, and on {suspect[kind].mean():.0%} of all rows. Pass each labelled "
            "row's chance of being chosen as label_probability, or label a random "
            "sample of the rows and pass only those labels in y. If whole groups were "
            "drawn, such as conversations, pass groups."
        )


def _chance_of_sum(values: np.ndarray, drawn: np.ndarray, groups: np.ndarray) -> float:
    """Return how often chance draws whole numbers with so high or so low a sum.

    The distribution of the sum is that of one draw, convolved with itself. It is for
    draws with replacement, which vary more, so the result errs on the high side.
    """
    values = values.astype(np.intp)
    sample = min(np.flatnonzero(drawn), np.flatnonzero(~drawn), key=len)
    if not len(sample) or not np.ptp(values):
        return 1.0
    n_draws = round(len(sample) / _design_effect(values, groups, sample))
    total = values[sample].sum() * n_draws / len(sample)
    size = next_fast_len((n_draws + 1) * int(values.max()) + 2, real=True)
    one_draw = rfft(np.bincount(values) / len(values), size)
    chances = irfft(one_draw**n_draws, size)
    as_low, as_high = chances[: math.ceil(total) + 1], chances[math.floor(total) :]
    return 2 * min(as_low.sum(), as_high.sum())


def _design_effect(values: np.ndarray, groups: np.ndarray, sample: np.ndarray) -> float:
    """Return how many rows of the sample tell as much as one independent row (Kish).

    Rows may have been drawn a few from each of some groups, whose rows are alike.
    """
    group_means = np.bincount(groups, values) / np.bincount(groups)
    likeness = group_means[groups].var() / values.var()
    drawn_with = np.bincount(groups[sample])[groups[sample]].mean() - 1
    return 1 + likeness * drawn_with
