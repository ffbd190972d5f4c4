"""What the displays share."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._base.nesting import find_final
from .._ensemble.base import BaseEnsemble, parts_of, predictor_of
from .._members.rows import count_rows, take_rows
from .._outputs.outputs import MemberOutputs, as_outputs
from .._rejection.classifier import RejectOptionClassifier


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


def names_of_members(outputs: Any, given: Any) -> Any:
    named = given is None and isinstance(outputs, MemberOutputs)
    return outputs.members if named else given


def find_ensemble(
    estimator: Any, X: Any, kind: type = object, wanted: str = "consensus ensemble"
) -> tuple[Any, Any]:
    """Return the ensemble in a pipeline or search, and X as it reaches the ensemble.

    Its combiner must be a ``kind``.
    """
    model, X = find_final(
        estimator, X, lambda m: isinstance(m, BaseEnsemble | RejectOptionClassifier)
    ) or (None, X)
    if isinstance(model, RejectOptionClassifier):
        check_is_fitted(model)
        return find_ensemble(model.estimator_, X, kind, wanted)
    if model is None or not isinstance(parts_of(model).adapted_combiner, kind):
        raise TypeError(
            f"estimator must be a fitted {wanted}, or a pipeline or search that ends in "
            f"one; got {type(estimator).__name__}. For saved outputs, use "
            "from_predictions."
        )
    return model, X


def sample_outputs(
    estimator: Any, X: Any, sample: int, kind: type, name: str
) -> tuple[Any, MemberOutputs, np.ndarray]:
    """Return the combiner, and one sample's outputs and weights of those who count."""
    wanted = f"{name} or ConsensusClassifier with a {kind.__name__}"
    ensemble, row = find_ensemble(estimator, _take_sample(X, sample), kind, wanted)
    members, combiner, caller = predictor_of(ensemble, row)
    with caller:
        outputs = as_outputs(caller.call_in_blocks(members, row))
    weights = combiner.weights_[combiner.used_positions()]
    present = ~np.isnan(np.asarray(outputs)[0, :, 0])
    if not present.any():
        raise ValueError(f"No member answered sample {sample}. Choose another.")
    return combiner, outputs[:, present], weights[present]


def _take_sample(X: Any, sample: int) -> Any:
    n_rows = count_rows(X) or 0
    if not isinstance(sample, Integral) or not -n_rows <= sample < n_rows:
        raise ValueError(
            f"sample must be the position of one of the {n_rows} rows of X; "
            f"got {sample!r}."
        )
    return take_rows(X, np.array([sample % n_rows]))
