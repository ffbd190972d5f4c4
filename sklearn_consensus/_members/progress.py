"""The progress bars of ``verbose=True``."""

from collections.abc import Callable
from typing import Any, Self


def _bar(title: str, done: int, total: int) -> str:
    return f"[{title}] |{'#' * (20 * done // total):.<20}| ({done} of {total})"


def show_block(title: str, done: int, total: int) -> None:
    print(f"{_bar(title, done, total)} blocks", flush=True)


def show_job(title: str, done: int, total: int, name: str, seconds: float) -> None:
    print(
        f"{_bar(title, done, total)} Processing {name}, total={seconds:.1f}s", flush=True
    )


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
