"""What the displays share."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._ensemble.base import BaseConsensus
from .._ensemble.reject import RejectOptionClassifier
from .._ensemble.rows import count_rows, take_rows
from .._ensemble.wiring import reach_through


def make_axes(ax: Any) -> Any:
    """Return ``ax``, or new axes for None."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "Displays need matplotlib. Install it with: pip install matplotlib"
        ) from error
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def check_names(names: Iterable[Any] | None, count: int, unit: str) -> list[str]:
    """Return the given names as text, or numbered ones."""
    if names is None:
        return [f"{unit} {i}" for i in range(count)]
    checked = [str(name) for name in names]
    if len(checked) != count:
        raise ValueError(
            f"{unit}_names must hold {count} names, one for each {unit}; got {checked}."
        )
    return checked


def find_ensemble(estimator: Any, X: Any, kind: type = BaseConsensus) -> tuple[Any, Any]:
    """Return the ensemble in a pipeline or search, and X as it reaches the ensemble."""
    found = reach_through(
        estimator, X, lambda m: isinstance(m, kind | RejectOptionClassifier)
    )
    if found is None:
        wanted = "consensus ensemble" if kind is BaseConsensus else kind.__name__
        raise TypeError(
            f"estimator must be a fitted {wanted}, or a pipeline or search that ends in "
            f"one; got {type(estimator).__name__}. For saved outputs, use "
            "from_predictions."
        )
    model, X = found
    if isinstance(model, RejectOptionClassifier):
        check_is_fitted(model)
        return find_ensemble(model.estimator_, X, kind)
    model._check_fitted()
    return model, X


def names_of_members(ensemble: BaseConsensus) -> list[str]:
    return [wiring["name"] for wiring in ensemble._wiring]


def take_sample(X: Any, sample: int) -> Any:
    n_rows = count_rows(X) or 0
    if not isinstance(sample, Integral) or not -n_rows <= sample < n_rows:
        raise ValueError(
            f"sample must be the position of one of the {n_rows} rows of X; "
            f"got {sample!r}."
        )
    return take_rows(X, np.array([sample % n_rows]))
