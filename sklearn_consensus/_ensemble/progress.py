"""The progress bars of ``verbose=True``."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from sklearn.utils.parallel import Parallel

_Item = TypeVar("_Item")


def _bar(title: str, done: int, total: int) -> str:
    return f"[{title}] |{'#' * (20 * done // total):.<20}| ({done} of {total})"


def show_blocks(results: Iterable[_Item], total: int, title: str) -> Iterator[_Item]:
    """Redraw one line as each block of rows is finished."""
    for done, result in enumerate(results, 1):
        end = "\n" if done == total else ""
        print(f"\r{_bar(title, done, total)} blocks", end=end, flush=True)
        yield result


def run_jobs(
    jobs: Iterable[Any], names: Sequence[str], n_jobs: int | None, title: str | None
) -> list[Any]:
    """Run delayed ``jobs`` through joblib. With a title, print a line for each."""
    if title is None:
        return Parallel(n_jobs)(jobs)
    try:
        parallel = Parallel(n_jobs, return_as="generator")
    except ValueError:  # This backend reports only when all jobs have finished.
        parallel = Parallel(n_jobs)
    results, start = [], time.perf_counter()
    for result, name in zip(parallel(jobs), names, strict=True):
        results.append(result)
        bar, seconds = (
            _bar(title, len(results), len(names)),
            time.perf_counter() - start,
        )
        print(f"{bar} Processing {name}, total={seconds:.1f}s", flush=True)
    return results
