"""Refuse labels that cannot speak for the rows without one."""

import math

import numpy as np
from scipy.stats import hypergeom

from .._validation.labels import ABSENT
from .table import Table

# The shares of honest samples that are refused for the members' classes, and for their
# confidence. Together that is under 1 in 1,000. Labels of the doubtful rows stand out so
# much that the second can be small.
_CHANCE_BY_CLASS, _CHANCE_BY_CONFIDENCE = 8e-4, 1e-5
# label_probability may misjudge the number of unlabelled rows by this many standard
# errors, plus this share for rounding.
_MOST_ERRORS, _ROUNDING = 6, 0.1


def check_sampling(table: Table, chosen: np.ndarray, confidence: np.ndarray) -> None:
    """Check a table in which some rows have no label.

    ``chosen`` and ``confidence`` are the members' verdict on each row. They must not
    have seen the labels.
    """
    known, chances = table.y != ABSENT, table.label_probability
    if chances is not None:
        _check_chances(table, chances[known], np.flatnonzero(known))
    if chances is None or np.ptp(chances[known]) == 0:
        # Whether whole groups or single rows were drawn, the labelled ones among these
        # are a plain random sample of them.
        rows = _one_row_of_each_group(table)
        _check_random(known[rows], chosen[rows], confidence[rows], table.outputs.classes)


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


def _one_row_of_each_group(table: Table) -> np.ndarray:
    if table.groups is None:
        return table.rows
    shuffled = np.random.default_rng(0).permutation(table.rows)
    return shuffled[np.unique(table.groups[shuffled], return_index=True)[1]]


def _check_random(
    known: np.ndarray, chosen: np.ndarray, confidence: np.ndarray, classes: np.ndarray
) -> None:
    """Refuse labels that go with the members' class, or with how sure they are."""
    levels = np.quantile(confidence, [0.1, 0.5, 0.9]) - 1e-9
    kinds = [f"are less than {level:.1%} sure" for level in levels]
    kinds += [f"choose {label!r}" for label in classes.tolist()]
    # Each kind can be too common or too rare. With two classes, one mirrors the other.
    n_class_tests = 2 if len(classes) == 2 else 2 * len(classes)
    limits = np.repeat(
        [_CHANCE_BY_CONFIDENCE / (2 * len(levels)), _CHANCE_BY_CLASS / n_class_tests],
        [len(levels), len(classes)],
    )

    def count(rows: np.ndarray | slice) -> np.ndarray:
        unsure = (confidence[rows, None] < levels).sum(axis=0)
        return np.append(unsure, np.bincount(chosen[rows], minlength=len(classes)))

    in_all, in_sample, n_labels = count(slice(None)), count(known), known.sum()
    draw = len(known), in_all, n_labels
    chance = np.minimum(
        hypergeom.cdf(in_sample, *draw), hypergeom.sf(in_sample - 1, *draw)
    )
    if chance[k := (chance / limits).argmin()] < limits[k]:
        raise ValueError(
            "The labelled rows are not a random sample of the table, so they cannot "
            f"speak for it. The members {kinds[k]} on {in_sample[k] / n_labels:.0%} of "
            f"them, and on {in_all[k] / len(known):.0%} of all rows. Pass each labelled "
            "row's chance of being chosen as label_probability, or label a random "
            "sample of the rows and pass only those labels in y. If whole groups were "
            "drawn, such as conversations, pass groups."
        )
