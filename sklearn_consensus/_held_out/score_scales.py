"""Put on one scale the decision values of a search whose choice varies by fold.

A scorer ranks the rows of all folds together. But an SVC's values may lie within 0.01 of
each other at one C, and 5 apart at another, which can cost its ROC AUC 0.07. With more
than two classes, they are mostly counts of votes and need no scaling.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._base.nesting import chosen_settings
from .._core.columns import as_decision_function
from .._members.calling.caller import Caller
from .._members.calling.fitted import FittedMembers
from .._outputs.arrays import OutputArrays


class Scale(NamedTuple):
    """Of one fold's model, on its training rows. Those differ little between folds."""

    settings: str
    mean: float
    deviation: float


def measure_scale(
    alone: FittedMembers, outputs: OutputArrays, X_train: Any
) -> Scale | None:
    """Return None unless the one member is a search whose ``outputs`` have a scale."""
    settings = chosen_settings(alone.members[0].model)
    if settings is None or alone.wanted != "all" or len(alone.classes) != 2:
        return None
    if not (outputs.has_raw_scores or outputs.has_decision_values):
        return None
    values = _of_second_class(Caller().call_in_blocks(alone, X_train))
    if len(np.unique(values := values[np.isfinite(values)])) < 2:
        return None
    return Scale(repr(settings), values.mean(), values.std())


def on_one_scale(
    by_fold: Sequence[OutputArrays], scales: Sequence[Scale | None]
) -> Sequence[OutputArrays]:
    """Move each fold's decision values to the mean of the scales, if settings differ."""
    known = [scale for scale in scales if scale is not None]
    if len(known) < len(scales) or len({scale.settings for scale in known}) == 1:
        return by_fold
    mean, deviation = np.mean([(s.mean, s.deviation) for s in known], axis=0)
    moved = []
    for outputs, scale in zip(by_fold, known, strict=True):
        standard = (_of_second_class(outputs) - scale.mean) / scale.deviation
        table = np.outer(mean + deviation * standard, [0, 1])
        moved.append(replace(outputs, decision_values=table[None]))
    return moved


def _of_second_class(outputs: OutputArrays) -> np.ndarray:
    return as_decision_function(outputs.scores_for_scorers()[0])
