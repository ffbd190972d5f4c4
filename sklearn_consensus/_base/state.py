"""A version on pickled state, which scikit-learn stamps only on its own estimators."""

from collections.abc import Callable
from typing import Any

State = dict[str, Any]

STATE_VERSION = 4
VERSION_KEY = "_consensus_state_version"

# For each old version, a function of (the empty object, its state) that turns the state
# into one of the next version. `_migrations` fills this.
MIGRATIONS: dict[int, Callable[[Any, State], None]] = {}


class Versioned:
    """Stamps the state, which must hold only public classes and plain data."""

    def __getstate__(self) -> State:
        return {**vars(self), VERSION_KEY: STATE_VERSION}

    def __setstate__(self, state: State) -> None:
        state = dict(state)
        version = state.pop(VERSION_KEY, 1)
        if version > STATE_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved by a newer sklearn-consensus, "
                f"with state version {version}. The installed one reads versions up to "
                f"{STATE_VERSION}. Upgrade sklearn-consensus to open it."
            )
        for old in range(version, STATE_VERSION):
            MIGRATIONS[old](self, state)
        self.__dict__.update(state)
