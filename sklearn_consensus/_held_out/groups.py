"""The groups of rows that belong together."""

from typing import Any

import numpy as np

from .._validation.labels import ABSENT, drop_values, factorize, renumber
from .._validation.matching import find_missing, find_rows


def number_groups(groups: Any, n_samples: int, ids: Any = None) -> np.ndarray:
    """Return each sample's position among the sorted groups.

    With ``ids`` for the samples, a Series is matched to those.
    """
    names, codes = factorize(groups)
    blank = np.zeros(len(names), bool)
    if any(isinstance(name, str) for name in names):
        blank = find_missing(names, ())
    names, codes = drop_values(names, codes, blank)
    if (rows := find_rows(ids, groups, "groups")) is not None:
        codes = renumber(rows, codes)
    if len(codes) != n_samples:
        raise ValueError(
            f"groups must hold one group for each of the {n_samples} samples; got "
            f"{len(codes)}."
        )
    if len(gaps := np.flatnonzero(codes == ABSENT)):
        raise ValueError(
            f"groups must hold one group for each of the {n_samples} samples, but is "
            f"missing for {len(gaps)}, first at row {gaps[0]}. Give each of those its "
            "true group, or a new group of its own if it belongs to none; or drop them."
        )
    try:
        order = sorted(range(len(names)), key=names.__getitem__)
    except TypeError as error:
        raise ValueError(
            f"groups mixes types that cannot be sorted ({error}). Give it one type, for "
            "example with astype(str)."
        ) from None
    return np.argsort(order)[codes]
