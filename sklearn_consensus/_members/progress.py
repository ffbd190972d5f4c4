"""The progress bars of ``verbose=True``."""

import time
from collections.abc import Callable, Mapping
from typing import Any, Self

from sklearn.utils.parallel import Parallel


def _bar(title: str, done: int, total: int) -> str:
    return f"[{title}] |{'#' * (20 * done // total):.<20}| ({done} of {total})"


def show_block(title: str, done: int, total: int) -> None:
    print(f"{_bar(title, done, total)} blocks", flush=True)


class CallProgress:
    """One line for the calls of a block, if there is a title. Failures add calls."""

    def __init__(self, title: str | None, count_left: Callable[[], int]) -> None:
        n_calls = 0 if title is None else count_left()
        self.title = title if n_calls else None
        self.count_left, self.done = count_left, 0
        self.step = max(n_calls // 500, 1)  # A notebook keeps every redraw.

    def advance(self) -> None:
        self.done += 1
        if self.done % self.step == 0:
            self._draw()

    def _draw(self, end: str = "") -> None:
        if self.title is not None:
            bar = _bar(self.title, self.done, self.done + self.count_left())
            print(f"\r{bar} calls", end=end, flush=True)

    def __enter__(self) -> Self:
        self._draw()
        return self

    def __exit__(self, *_: Any) -> None:
        self._draw("\n")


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
