"""The one rule for a user's subclass of a combiner or an ensemble.

A shortcut gives the result of other methods in less time, as ``choose`` does for
``combine``. It can vouch only for the methods that its own class has. So it is used only
if no class further down has replaced one of them.
"""

from collections.abc import Collection
from typing import Any


def shortcut_holds(model: Any, shortcut: str, stands_for: Collection[str]) -> bool:
    """Whether the model has this shortcut, and no newer method that it ``stands_for``."""
    for owner in type(model).__mro__:
        if shortcut in vars(owner):
            return True
        if not vars(owner).keys().isdisjoint(stands_for):
            return False
    return False
