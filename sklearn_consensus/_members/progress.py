"""The progress bars of ``verbose=True``."""

import time
from collections.abc import Mapping
from typing import Any

from sklearn.utils.parallel import Parallel


def _bar(title: str, done: int, total: int) -> str:
    return f"[{title}] |{'#' * (20 * done // total):.<20}| ({done} of {total})"


def show_block(title: str, done: int, total: int) -> None:
    """Redraw one line, as each block of rows is finished."""
    end = "\n" if done == total else ""
    print(f"\r{_bar(title, done, total)} blocks", end=end, flush=True)


def run_jobs(jobs: Mapping[str, Any], n_jobs: int | None, title: str | None) -> list[Any]:
    """Run named, delayed ``jobs`` through joblib. With a title, print a line for each."""
    if not jobs:
        return []
    if title is None:
        return Parallel(n_jobs)(jobs.values())
    try:
        parallel = Parallel(n_jobs, return_as="generator")
    except ValueError:  # This backend reports only when all jobs have finished.
        parallel = Parallel(n_jobs)
    results, start = [], time.perf_counter()
    for result, name in zip(parallel(jobs.values()), jobs, strict=True):
        results.append(result)
        bar, seconds = (
            _bar(title, len(results), len(jobs)),
            time.perf_counter() - start,
        )
        print(f"{bar} Processing {name}, total={seconds:.1f}s", flush=True)
    return results
