"""Read classes by their order where names do not decide, and check that against y."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import binom

from .labels import ABSENT, are_codes, is_text, preview
from .matching import NameIndex, match_headings, normalise

# How seldom chance may make a right order of the classes look wrong.
_FALSE_ALARMS = 1e-3


def match_codes(classes: Sequence[Any], other: Sequence[Any]) -> list[Any] | None:
    """Return what ``classes`` mean if one side is the codes of the other's sorted labels.

    ``LabelEncoder`` makes such codes, and stacking and ``cross_val_predict`` pass y so.
    """
    if len(classes) != len(other) or are_codes(classes) == are_codes(other):
        return None
    meaning = dict(zip(sorted(classes), sorted(other), strict=True))
    return [meaning[label] for label in classes]


def list_readings(
    classes: Sequence[Any], target: Sequence[Any], headings: bool = False
) -> tuple[list[list[Any]], bool]:
    """Return what ``classes`` may mean in y, and whether that rests on their order.

    Classes that are the ``headings`` of columns may share a prefix or a suffix.
    """
    found = NameIndex(target).find(classes, distinct=True)
    by_name = [
        target[k] if k != ABSENT else c for c, k in zip(classes, found, strict=True)
    ]
    if headings and (found == ABSENT).all():
        by_name = match_headings(classes, target) or by_name
    by_code = match_codes(classes, target)
    if by_code is None or by_code == by_name:
        return [by_name], False
    if set(by_name) == set(target):  # As text, "10" sorts before "2".
        return [by_name, by_code], True
    if is_text(classes):  # X may spell "Yes" and "no" what the encoder saw in one case.
        places = {label: k for k, label in enumerate(sorted(classes, key=normalise))}
        if (by_key := [places[label] for label in classes]) != by_code:
            return [by_code, by_key], True
    # Codes beside other numbers are taken at their word, and checked all the same.
    return [by_name if are_codes(classes) and not is_text(target) else by_code], True


def choose_reading(
    readings: list[list[Any]], probas: np.ndarray, y: np.ndarray, who: str, fix: str
) -> list[Any]:
    """Return the reading of the columns that fits the labelled rows best, or refuse.

    ``probas`` is (n_rows, n_columns), with NaN for no answer, and ``y`` holds labels.
    """
    answered = ~np.isnan(probas[:, 0])
    probas, y = probas[answered], y[answered]
    votes = probas.argmax(axis=1)
    reading = max(readings, key=lambda r: np.sum(np.array(r, object)[votes] == y))
    labels = list(dict.fromkeys([*reading, *y.tolist()]))
    padded = np.pad(probas, [(0, 0), (0, len(labels) - len(reading))])
    better = _find_better_order(padded, NameIndex(labels).find(y.tolist()))
    if better is not None:
        moved = [k for k in range(len(reading)) if better[k] != k]
        changes = [f"{labels[k]!r} is more likely {labels[better[k]]!r}" for k in moved]
        raise ValueError(
            f"{who} would be read by order, as {preview(sorted(reading))}. But y shows "
            f"that what is read as {', and '.join(changes[:5])}. {fix}"
        )
    return reading


def _find_better_order(probas: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """Return a class for each column, if that is clearly right more often than now."""
    votes, n_classes = probas.argmax(axis=1), probas.shape[1]
    given, true = np.unique(votes), np.unique(y)
    seen = np.union1d(given, true)
    hits = np.eye(len(seen)) / 2  # Other things being equal, a column keeps its class.
    np.add.at(hits, (seen.searchsorted(votes), seen.searchsorted(y)), 1)
    order = np.arange(n_classes)
    order[seen] = seen[linear_sum_assignment(hits, maximize=True)[1]]

    # A sign test, which allows for all the orders that this is the best of.
    gained, lost = (order[votes] == y) & (votes != y), (order[votes] != y) & (votes == y)
    n_orders = math.perm(len(seen), np.count_nonzero(order != np.arange(n_classes)))
    log_chance = binom.logcdf(lost.sum(), gained.sum() + lost.sum(), 0.5)
    if log_chance + math.log(n_orders) > math.log(_FALSE_ALARMS):
        return None
    # A member that favours a rare class is often wrong without being mixed up. So the
    # true class must also get more probability, when all classes count alike.
    rows = np.arange(len(y))
    gain = probas[rows, order.argsort()[y]] - probas[rows, y]
    sizes = np.bincount(y).clip(1)
    means = np.bincount(y, gain) / sizes
    variance = np.sum(np.bincount(y, (gain - means[y]) ** 2) / sizes**2)
    return order if means.sum() > 2 * math.sqrt(variance) + 1e-9 else None
