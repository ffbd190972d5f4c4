"""The share of each class, as a user gives it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .labels import ABSENT, preview
from .matching import NameIndex
from .options import check_weights
from .tables import are_row_numbers, pandas_index


def read_class_shares(given: Any, classes: np.ndarray) -> np.ndarray:
    """Return shares that sum to 1, in the order of ``classes``.

    The result of the function ``class_shares`` is taken as it is.
    """
    if isinstance(given, Mapping) and np.ndim(given.get("share", 0)) == 1:
        given = dict(zip(given["class"], given["share"], strict=True))
    index = pandas_index(given)
    if isinstance(given, Mapping) or index is not None:
        names = list(given if index is None else index)
        found = NameIndex(classes.tolist()).find(names, distinct=True)
        if sorted(found.tolist()) == list(range(len(classes))):
            values = [value for _, value in given.items()]
            given = [values[i] for i in found.argsort()]
        elif not (are_row_numbers(index) and (found == ABSENT).all()):
            raise ValueError(
                f"class_shares names {preview(names)}, but the classes are "
                f"{preview(classes)}. Give one share for each, with 0 for a class that "
                "does not occur."
            )
    shares = check_weights(given, len(classes), "class_shares", "class")
    shares /= shares.max()
    return shares / shares.sum()
