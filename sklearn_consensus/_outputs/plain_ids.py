"""A pandas index as plain data, which skops and any release of pandas can load."""

from typing import Any

import numpy as np

from .._validation.tables import SortedIds


def to_plain_ids(ids: Any) -> Any:
    """Return an index as a list with a dict for each level. An array stays as it is."""
    if isinstance(ids, SortedIds):
        return {"sorted": to_plain_ids(ids.values)}
    if not hasattr(ids, "nlevels"):
        return ids
    return [_to_plain_level(ids.get_level_values(k)) for k in range(ids.nlevels)]


def _to_plain_level(level: Any) -> dict[str, Any]:
    values, dtype = np.asarray(level), None
    if getattr(level, "tz", None) is not None:
        # A time zone without a standard name is stored as the same instants in UTC.
        zone = getattr(level.tz, "key", "UTC")
        values, dtype = level.asi8, f"datetime64[{level.unit}, {zone}]"
    elif level.inferred_type == "period":
        values, dtype = np.asarray(level.astype(str)), str(level.dtype)
    return {"data": values, "dtype": dtype, "name": level.name}


def from_plain_ids(plain: Any) -> Any:
    """Undo `to_plain_ids`."""
    if isinstance(plain, dict):
        return SortedIds(from_plain_ids(plain["sorted"]))
    if not isinstance(plain, list):
        return plain
    import pandas as pd  # The ids came from it.

    levels = [pd.Index(**level) for level in plain]
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
