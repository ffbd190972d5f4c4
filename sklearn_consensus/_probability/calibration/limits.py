"""Refuse, before any work, a table whose fit would take hours.

The limits count numbers and not seconds, so that all machines refuse the same tables.
Each is very roughly an hour on one core.
"""

from .model import N_TRANSFORMS
from .sample import has_correction
from .solve import MOST_WEIGHTS

_MOST_PROBABILITIES = 2 * 10**10
# A correction, or very many members, needs several times as many passes over the rows.
_MOST_PROBABILITIES_IN_MANY_PASSES = 2 * 10**9
_MOST_LABELS = 10**9
# With a correction, each label is multiplied by a number for each class.
_MOST_LABELS_TIMES_CLASSES = 10**10


def check_size_of_probas(n_members: int, n_rows: int, n_classes: int) -> None:
    many_weights = N_TRANSFORMS * (n_members + 1) > MOST_WEIGHTS
    slow = many_weights or has_correction(n_members, n_classes)
    limit = _MOST_PROBABILITIES_IN_MANY_PASSES if slow else _MOST_PROBABILITIES
    size = n_members * n_rows * n_classes
    _check(size, limit, "probabilities", n_members, n_rows, n_classes)


def check_size_of_labels(
    n_members: int, n_rows: int, n_classes: int, n_labels: int
) -> None:
    limit = _MOST_LABELS
    if has_correction(n_members, n_classes):
        limit = min(limit, _MOST_LABELS_TIMES_CLASSES // n_classes)
    _check(n_labels, limit, "labels", n_members, n_rows, n_classes)


def _check(
    size: int, limit: int, unit: str, n_members: int, n_rows: int, n_classes: int
) -> None:
    if size > limit:
        raise ValueError(
            f"The calibrated pool would take hours to fit on {n_rows:,} rows that hold "
            f"{size:,} {unit}. With {n_members:,} members and {n_classes:,} classes, its "
            f"limit is {limit:,} {unit}. Fit it on a random sample of at most "
            f"{n_rows * limit // size:,} rows, or use FixedRuleCombiner(), which "
            "needs no training."
        )
