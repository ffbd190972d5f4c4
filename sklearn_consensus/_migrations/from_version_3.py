"""From state version 3, whose outputs did not remember their folds."""

from typing import Any

from .._base.state import State
from .._outputs.outputs import MemberOutputs

_RENAMED_ARRAYS = {"checked": "is_checked", "kinds": "given_kinds"}


def upgrade_version_3(target: Any, state: State) -> None:
    if isinstance(target, MemberOutputs):
        _upgrade_outputs(state)


def _upgrade_outputs(state: State) -> None:
    """Each array was an attribute of its own."""
    arrays = {name.removeprefix("_"): state.pop(name) for name in list(state)}
    arrays["members"] = list(arrays["members"])
    state["_arrays"] = {_RENAMED_ARRAYS.get(k, k): value for k, value in arrays.items()}
