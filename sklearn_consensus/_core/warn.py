"""Warnings that point at the user's line."""

import sys
import warnings


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the first frame outside this package, however deep the call."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(
        "sklearn_consensus."
    ):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)
