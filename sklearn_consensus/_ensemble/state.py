"""A version on pickled state, which scikit-learn stamps only on its own estimators.

Fitted state holds built-in types, arrays and members, and no class of ours, so a pickle
depends only on the module path of the estimator itself.
"""

from collections.abc import Callable
from typing import Any

from sklearn.base import BaseEstimator

State = dict[str, Any]

STATE_VERSION = 1
# MIGRATIONS[v](estimator, state) returns the state of version v as version v + 1.
MIGRATIONS: dict[int, Callable[[BaseEstimator, State], State]] = {}

_KEY = "_consensus_state_version"


class VersionedEstimator(BaseEstimator):
    def __getstate__(self) -> State:
        return {**super().__getstate__(), _KEY: STATE_VERSION}

    def __setstate__(self, state: State) -> None:
        state = dict(state)
        version = state.pop(_KEY, 1)
        if version > STATE_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved by a newer sklearn-consensus, "
                f"with state version {version}. The installed one reads versions up to "
                f"{STATE_VERSION}. Upgrade sklearn-consensus to open it."
            )
        for old in range(version, STATE_VERSION):
            state = MIGRATIONS[old](self, state)
        super().__setstate__(state)
