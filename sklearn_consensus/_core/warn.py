"""Warnings that point at the user's line, and come once for a whole call."""

import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the first frame outside this package, however deep the call."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(
        "sklearn_consensus."
    ):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


# (how many samples, what is the matter with them, the kind of warning) for each block.
_held: ContextVar[list[tuple[int, str, type[Warning]]] | None] = ContextVar(
    "held", default=None
)


def warn_of_samples(count: Any, total: int, text: str, category: type[Warning]) -> None:
    """Warn that ``count`` of ``total`` samples ``text``, now or when the call ends."""
    if (held := _held.get()) is None:
        warn(f"{count} of {total} samples {text}", category)
    else:
        held.append((count, text, category))


@contextmanager
def hold_back_warnings() -> Iterator[None]:
    """Drop what `warn_of_samples` says, for answers that never reach the user."""
    token = _held.set([])
    try:
        yield
    finally:
        _held.reset(token)


class OneWarningPerCall:
    """Adds up what `warn_of_samples` says of each block of rows, and warns at the end.

    Set ``n_samples`` before leaving. Inside another one, it leaves the work to that.
    """

    n_samples = 0

    def __enter__(self) -> Self:
        self._token = _held.set([]) if _held.get() is None else None
        return self

    def __exit__(self, error: Any, *_: Any) -> None:
        if self._token is None:
            return
        held = _held.get()
        _held.reset(self._token)
        if not held or error is not None:
            return
        counts = Counter[tuple[str, type[Warning]]]()
        for count, text, category in held:
            counts[text, category] += count
        for (text, category), count in counts.items():
            warn_of_samples(min(count, self.n_samples), self.n_samples, text, category)
