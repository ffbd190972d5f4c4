"""What the displays share."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._base.nesting import find_final
from .._ensemble.base import BaseEnsemble, parts_of, predictor_of
from .._ensemble.wrapper import AnyClassifierWrapper
from .._members.rows import count_rows, take_rows
from .._outputs.outputs import MemberOutputs, as_outputs

# Properties for a text that holds a user's name, in which "$" must not start mathematics.
PLAIN_TEXT = {"parse_math": False, "usetex": False}


def make_axes(ax: Any) -> Any:
    """Return ``ax``, or new axes for None."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "Displays need matplotlib. Install it with: pip install matplotlib"
        ) from error
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def add_legend(ax: Any, named: Sequence[Any], **options: Any) -> None:
    """Draw the legend, with the labels of the ``named`` artists exactly as they are.

    It also lists what ``ax.legend()`` would, and lines that an earlier call has named.
    """
    earlier = [] if ax.get_legend() is None else ax.get_legend().get_texts()
    names = {text.get_text() for text in earlier if not text.get_parse_math()}
    lines = [line for line in ax.lines if line.get_label() in names]
    named = [line for line in lines if line not in named] + list(named)
    others = [other for other in ax.get_legend_handles_labels()[0] if other not in named]
    if artists := others + named:
        # The labels are filled in afterwards, or one that starts with "_" would be lost.
        legend = ax.legend(artists, [" "] * len(artists), **options)
        for artist, text in zip(artists, legend.get_texts(), strict=True):
            text.set(text=artist.get_label(), **(PLAIN_TEXT if artist in named else {}))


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
        estimator, X, lambda m: isinstance(m, BaseEnsemble | AnyClassifierWrapper)
    ) or (None, X)
    if isinstance(model, AnyClassifierWrapper):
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
    used, main, caller, backups = predictor_of(ensemble, row)
    chain = [(used, main), *((backup.members, backup.combiner) for backup in backups)]
    with caller:
        for members, combiner in chain:
            outputs = as_outputs(caller.call_in_blocks(members, row))
            if (present := ~np.isnan(np.asarray(outputs)[0, :, 0])).any():
                weights = combiner.weights_[combiner.used_positions()]
                return combiner, outputs[:, present], weights[present]
    raise ValueError(f"No member answered sample {sample}. Choose another.")


def _take_sample(X: Any, sample: int) -> Any:
    n_rows = count_rows(X) or 0
    if not isinstance(sample, Integral) or not -n_rows <= sample < n_rows:
        raise ValueError(
            f"sample must be the position of one of the {n_rows} rows of X; "
            f"got {sample!r}."
        )
    return take_rows(X, np.array([sample % n_rows]))
