"""Work through rows in blocks, so that memory stays flat and Ctrl-C acts promptly."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from .threads import Task, count_threads, run_tasks

Arrays = tuple[np.ndarray, ...]

# Numbers in a block's largest array. Two megabytes stay in the processor's cache.
BLOCK_SIZE = 2**18


def row_blocks(n_rows: int, block_rows: int) -> list[slice]:
    """Split the rows. No rows give one empty block, which shapes the empty result."""
    starts = range(0, max(n_rows, 1), block_rows)
    return [slice(start, min(start + block_rows, n_rows)) for start in starts]


def cache_blocks(n_rows: int, row_size: int) -> list[slice]:
    """Split rows of ``row_size`` numbers into blocks that stay in the cache."""
    return row_blocks(n_rows, max(1, BLOCK_SIZE // max(row_size, 1)))


class JoinedBlocks:
    """Joins the results of blocks of rows as they come, so that none need be kept.

    A result is an array, or a tuple or a dataclass of arrays.
    """

    def __init__(self, n_rows: int) -> None:
        self.n_rows = n_rows
        self.joined: Any = None

    def __len__(self) -> int:
        return len(_arrays_of(self.joined)[0])

    def add(self, rows: slice | np.ndarray, result: Any) -> None:
        """A slice without an end stands for all rows, however many there are."""
        if isinstance(rows, slice) and rows.stop is None:
            self.joined = result
            return
        if self.joined is None:
            self.joined = _allocate_like(result, self.n_rows)
        for whole, part in zip(_arrays_of(self.joined), _arrays_of(result), strict=True):
            whole[rows] = part


def _arrays_of(result: Any) -> Arrays:
    if isinstance(result, np.ndarray):
        return (result,)
    return result if isinstance(result, tuple) else tuple(vars(result).values())


def _allocate_like(result: Any, n_rows: int) -> Any:
    empty = [np.empty((n_rows, *a.shape[1:]), a.dtype) for a in _arrays_of(result)]
    if isinstance(result, np.ndarray | tuple):
        return tuple(empty) if isinstance(result, tuple) else empty[0]
    return type(result)(**dict(zip(vars(result), empty, strict=True)))


def gather(results: Iterable[Any], blocks: Sequence[slice]) -> Any:
    """Join the result of each block by row."""
    joined = JoinedBlocks(blocks[-1].stop)
    for rows, result in zip(blocks, results, strict=True):
        joined.add(rows, result)
    return joined.joined


def map_blocks(
    function: Callable[[slice], Arrays],
    n_rows: int,
    row_size: int,
    n_jobs: int | None = 1,
) -> Arrays:
    """Call ``function`` on blocks of rows, of ``row_size`` numbers a row, and join."""
    block_rows = max(1, BLOCK_SIZE // max(row_size, 1))
    if n_rows <= block_rows:
        return function(slice(0, n_rows))
    if (n_threads := count_threads(n_jobs)) == 1:
        blocks = row_blocks(n_rows, block_rows)
        return gather(map(function, blocks), blocks)

    # Threads wait for each other between kernels, so they get longer blocks if there
    # are enough to go round.
    growth = min(max(n_rows // (8 * n_threads * block_rows), 1), 4)
    waiting, joined = iter(row_blocks(n_rows, block_rows * growth)), JoinedBlocks(n_rows)

    def next_task() -> Task | None:
        rows = next(waiting, None)
        return None if rows is None else lambda: (rows, function(rows))

    run_tasks(next_task, lambda ended: joined.add(*ended), n_threads)
    return joined.joined
