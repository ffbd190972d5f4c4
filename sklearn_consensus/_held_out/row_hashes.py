"""A number for each row of X, by which rows are recognised without keeping them.

Pickles hold these numbers, so how they are computed must never change.
"""

import re
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from .._core.blocks import cache_blocks
from .._members.rows import count_rows, holds_inputs
from .._validation.labels import factorize
from .._validation.tables import frame_columns, get_column

# It stands in the text of most objects, and differs from one process to the next.
_ADDRESS = re.compile(" at 0x[0-9a-fA-F]+")


def hash_rows(X: Any, n_samples: int) -> np.ndarray | None:
    """Return a uint32 for each sample, or None if X is nothing that holds its rows.

    Numbers count at single precision, so an array, a frame and a sparse matrix of the
    same values give the same result, as does a table that was saved and read again.
    """
    sums = _sum_rows(X, n_samples) if n_samples else None
    return None if sums is None else (_scramble(sums) >> np.uint64(32)).astype(np.uint32)


def rows_recur(counts: np.ndarray) -> bool:
    """Whether one table has more of another's rows than a second sample could have.

    ``counts`` says how often it has each distinct row of the other. Samples of discrete
    data share rows by chance. Each count is then about Poisson, and for any mixture of
    rates, the numbers of rows that are found never, once and twice obey
    ``once**2 <= 2 * never * twice``.
    """
    never, once, twice = np.sqrt(np.bincount(counts, minlength=3)[:3])
    margin = 2  # The root of a count has a standard error of one half.
    return bool(max(once - margin, 0) ** 2 > 2**0.5 * (never + margin) * (twice + margin))


def count_among(wanted: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Return how often ``hashes`` has each distinct one of those ``wanted``."""
    wanted, hashes = np.unique(wanted), np.sort(hashes)
    return hashes.searchsorted(wanted, "right") - hashes.searchsorted(wanted)


def _sum_rows(X: Any, n_samples: int) -> np.ndarray | None:
    """Return the sum of each row's cells, each times a factor for its column."""
    if (isinstance(X, Mapping) and not hasattr(X, "shape")) or holds_inputs(X, n_samples):
        inputs = [X[key] for key in sorted(X, key=str)] if isinstance(X, Mapping) else X
        sums = [_sum_rows(part, n_samples) for part in inputs]
        known = [_scramble(part) for part in sums if part is not None]
        return _factors(len(known)) @ np.array(known) if known else None
    if count_rows(X) != n_samples:
        return None
    if issparse(X):
        table = csr_array(X)
        cells = _bits(table.data) * _factors(table.indices.astype(np.uint64))
        running = np.append(np.uint64(0), cells.cumsum())
        return np.diff(running[table.indptr])
    if (columns := frame_columns(X)) is not None:
        total = np.zeros(n_samples, np.uint64)
        for j, factor in enumerate(_factors(len(columns))):
            total += _column_bits(get_column(X, j)) * factor
        return total
    if isinstance(X, list | tuple) or hasattr(X, "to_numpy"):
        X = _as_array(X)
    if not isinstance(X, np.ndarray):  # Reading a lazy container could take any time.
        return None
    factors = _factors(X[:1].size)
    blocks = (np.asarray(X[rows]) for rows in cache_blocks(n_samples, len(factors)))
    return np.concatenate([_bits(b).reshape(len(b), -1) @ factors for b in blocks])


def _column_bits(column: Any) -> np.ndarray:
    """Return `_bits` for a column of a frame, reading each distinct text only once."""
    if (
        getattr(getattr(column, "dtype", None), "kind", "") == "M"
    ):  # pandas makes objects of zoned dates.
        column = column.to_numpy("datetime64[ms]")
    cells = np.asarray(column)
    if cells.ndim > 1:  # Each cell holds several values.
        return _scramble(_bits(cells).reshape(len(cells), -1) @ _factors(cells[0].size))
    if cells.dtype != object or not isinstance(cells[0], str):
        return _bits(cells)
    try:
        values, positions = factorize(column)
    except TypeError:
        return _bits(cells)
    return _bits(np.array([*values, None], object))[positions]


def _as_array(rows: Any) -> np.ndarray:
    try:
        return np.asarray(rows, np.float64)
    except (OverflowError, TypeError, ValueError):
        return np.fromiter(rows, object, len(rows))


def _bits(cells: np.ndarray) -> np.ndarray:
    """Return the bits of numbers, and a checksum of anything else."""
    if cells.dtype.kind == "M":
        return cells.astype("datetime64[ms]").view(np.uint64)
    try:
        with np.errstate(all="ignore"):
            numbers = cells.astype(np.float32)
    except (OverflowError, TypeError, ValueError):
        if cells.ndim == 2:
            return np.column_stack([_bits(column) for column in cells.T])
        return np.fromiter(map(_checksum, cells.ravel().tolist()), np.uint64, cells.size)
    numbers += 0  # -0.0 becomes 0.0.
    numbers[np.isnan(numbers)] = np.nan
    return numbers.view(np.uint32).astype(np.uint64)


def _checksum(cell: Any) -> int:
    if isinstance(cell, np.ndarray) and cell.dtype != object:
        return zlib.crc32(cell.tobytes())
    if cell is None or (isinstance(cell, float) and np.isnan(cell)):
        return 0
    text = cell if isinstance(cell, str) else _ADDRESS.sub("", str(cell))
    return zlib.crc32(text.encode(errors="replace"))


def _factors(columns: int | np.ndarray) -> np.ndarray:
    """Return an odd factor for each of so many columns, or for the columns listed."""
    if isinstance(columns, int):
        columns = np.arange(columns, dtype=np.uint64)
    return _scramble(columns + np.uint64(1)) | np.uint64(1)


def _scramble(numbers: np.ndarray) -> np.ndarray:
    """Mix the bits of each uint64, as the last step of SplitMix64 does."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        numbers = (numbers ^ (numbers >> np.uint64(shift))) * np.uint64(factor)
    return numbers ^ (numbers >> np.uint64(31))
