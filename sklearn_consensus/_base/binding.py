"""An ensemble's combiner cannot be fitted in place, as the ensemble would not follow."""

from typing import Any

from .state import State, Versioned


class Bindable(Versioned):
    _in_ensemble = False  # Copies and pickles of it are free.

    def _refuse_fit_in_ensemble(self) -> None:
        if self._in_ensemble:
            raise ValueError(
                "This combiner is part of a fitted ensemble, which would be left half "
                "changed. Call the ensemble's with_combiner(X=X, y=y), which returns a "
                "new ensemble, or fit a clone of the combiner."
            )

    def __getstate__(self) -> State:
        state = super().__getstate__()
        state.pop("_in_ensemble", None)
        return state


def bind_to_ensemble(model: Any) -> None:
    """Have one of our combiners, or a decision and what it holds, refuse to be fitted."""
    while isinstance(model, Bindable):
        model._in_ensemble = True
        model = getattr(model, "estimator_", None)
