"""Where ordered classes, such as ratings, lie on their scale."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .labels import ABSENT, factorize, preview
from .matching import NameIndex, as_number


def check_order(order: Any) -> list[Any]:
    """Return the classes that ``order`` lists."""
    if np.ndim(order) == 1:
        labels, positions = factorize(list(order))
        if 0 < len(labels) == len(positions):
            return labels
    raise ValueError(
        f"order must list each class once, from lowest to highest; got {order!r}."
    )


def order_of_target(y: Any) -> list[Any] | None:
    """Return the categories of an ordered pandas Categorical, or else None."""
    dtype: Any = getattr(y, "dtype", None)
    ordered = getattr(dtype, "ordered", False) and hasattr(dtype, "categories")
    return dtype.categories.tolist() if ordered else None


def are_numbers_out_of_order(order: list[Any]) -> bool:
    steps = np.diff(np.array([as_number(label) for label in order], float))
    return bool((steps > 0).any() and (steps < 0).any())


def places_in_order(classes: Sequence[Any], order: list[Any]) -> np.ndarray:
    places = NameIndex(order).find(classes, distinct=True)
    if lacking := [classes[k] for k in np.flatnonzero(places == ABSENT).tolist()]:
        raise ValueError(
            f"order is {preview(order)}, which lacks the classes {preview(lacking)}. "
            "List all classes in it, from lowest to highest."
        )
    return places


def grades_of(classes: Sequence[Any], order: Any = None) -> np.ndarray:
    """Return a number for each class that rises along the order.

    Numbers count by their values, and other classes by their places in ``order``. So do
    numbers that ``order`` does not list as rising or falling, since those are codes.
    """
    scale = list(classes) if order is None else check_order(order)
    values = np.array([as_number(label) for label in scale], float)  # NaN for text
    if order is None:
        if np.isnan(values).any():
            raise ValueError(
                f"The classes {preview(scale)} are not numbers, so their order is "
                "unknown. List them in order=, from lowest to highest."
            )
        return values
    places = places_in_order(classes, scale)
    for grades in (values, -values):
        if not np.isnan(grades).any() and (np.diff(grades) > 0).all():
            return grades[places]
    return places.astype(float)
