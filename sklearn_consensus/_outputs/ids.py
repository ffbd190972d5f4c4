"""Line up the rows of several members' files by their ids."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._validation.labels import ABSENT, is_null, preview
from .._validation.matching import NameIndex
from .._validation.tables import SortedIds, are_row_numbers, id_values

Rows = slice | np.ndarray


def join_ids(
    ids: Mapping[str, Any], lengths: Mapping[str, int], may_repeat: bool
) -> tuple[Any, dict[str, Rows]]:
    """Return all ids or None, and where each member's rows go among them.

    ``ids`` has None for a member without any. If all members have the very same ids, and
    those ``may_repeat``, the rows are taken in order.
    """
    named = {name: id_values(given) for name, given in ids.items() if given is not None}
    were_sorted = [isinstance(given, SortedIds) for given in ids.values()]
    if any(were_sorted) and len(named) < len(ids):
        raise ValueError(
            f"Member {next(name for name in ids if name not in named)!r} has no ids, and "
            "from_long sorted the samples of another by id. Give it an index of ids. If "
            "it is in the order of outputs.index already, stack it with outputs[:]."
        )
    first = next(iter(named.values()), None)
    same = all(_are_equal(given, first) for given in named.values())
    if len(named) < len(ids) and not (same and len(set(lengths.values())) == 1):
        name = next(name for name in ids if name not in named)
        raise ValueError(
            f"Member {name!r} has no index, so its rows are taken in order, but the "
            f"members differ in their samples or their order. Their rows number "
            f"{dict(lengths)}. Pass DataFrames whose index holds the samples' ids."
        )
    if first is not None and not (same and may_repeat):
        _refuse_repeats(next(iter(named)), first)
    if same:
        return next(ids[name] for name in named or ids), dict.fromkeys(ids, slice(None))

    index, rows = NameIndex(first), {}
    for name, given in named.items():
        found = index.find(given, distinct=True)
        new = found == ABSENT
        if new.any():
            _refuse_repeats(name, given[new])
            found[new] = len(index.names) + np.arange(np.count_nonzero(new))
            index.extend(given[new])
        if np.bincount(found).max(initial=0) > 1:
            _refuse_repeats(name, given)
        rows[name] = found.astype(np.min_scalar_type(len(index.names)))
    _refuse_unrelated(named, rows, len(index.names))
    return SortedIds(index.names) if were_sorted[0] else index.names, dict(rows)


def _are_equal(ids: Any, other: Any) -> bool:
    if hasattr(ids, "equals") and hasattr(other, "equals"):
        return bool(ids.equals(other))
    return np.array_equal(ids, other)


def _refuse_repeats(name: str, ids: Any) -> None:
    if getattr(ids, "is_unique", False):
        return
    repeated = [i for i, count in Counter(ids.tolist()).items() if count > 1]
    if repeated or any(map(is_null, ids)):
        raise ValueError(
            f"Member {name!r} repeats the ids {preview(repeated)}. Keep one row for each "
            "sample, or number the rows with reset_index."
        )


def _refuse_unrelated(
    ids: Mapping[str, Any], rows: Mapping[str, np.ndarray], n_samples: int
) -> None:
    if (odd := find_unrelated(rows)) is not None:
        other = next(n for n in ids if not np.isin(rows[n], rows[odd]).any())
        raise ValueError(
            f"Member {odd!r} has no id in common with others: it has "
            f"{preview(ids[odd][:3])}, and they have {preview(ids[other][:3])}. Index "
            "all frames by the same ids."
        )
    for name, given in ids.items():
        if len(given) < n_samples and are_row_numbers(given):
            raise ValueError(
                f"Member {name!r} has no ids but pandas' default row numbers, and only "
                f"{len(given)} of {n_samples} samples, so nothing says which it lacks. "
                "Index it by the samples' ids. If the row numbers are those, name them "
                "with rename_axis('id')."
            )


def find_unrelated(positions: Mapping[str, np.ndarray]) -> str | None:
    """Return a member that no chain of shared positions links to most of the others."""
    names = [name for name, held in positions.items() if len(held)]
    # The last member to have each position, and the group that each member is in.
    holder = np.full(max((int(positions[n].max()) + 1 for n in names), default=0), ABSENT)
    group = np.arange(len(names))
    for m, name in enumerate(names):
        linked = np.flatnonzero(np.bincount(holder[positions[name]] + 1)[1:])
        group[np.isin(group, group[linked])] = m
        holder[positions[name]] = m
    sizes = np.bincount(group)[group]
    if not len(names) or sizes.min() == len(names):
        return None
    return names[np.flatnonzero(sizes == sizes.min())[-1]]
