"""Turn a user's outputs and labels, or a fitted ensemble, into a table."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._base.nesting import innermost, is_estimator
from .._ensemble.base import BaseEnsemble
from .._held_out.record import HeldOut, record_of
from .._outputs.schema import read_for_fit
from .._validation.arrays import as_numbers
from .._validation.grades import order_of_target
from .._validation.labels import ABSENT
from .._validation.target import align_numbers
from .table import Table


def find_ensemble(outputs: Any) -> BaseEnsemble | None:
    """Return the ensemble that ``outputs`` is or wraps, or None for saved outputs."""
    if not is_estimator(outputs):
        return None
    *steps, ensemble = innermost(outputs, "estimator_")
    if not isinstance(ensemble, BaseEnsemble):
        raise TypeError(
            "outputs must be the members' outputs, or an ensemble fitted with "
            f"keep_outputs=True; got a {type(outputs).__name__}. For a list of models, "
            "pass cross_val_outputs(models, X, y)."
        )
    if steps:
        raise ValueError(
            "The steps before the ensemble were fitted on the rows that would be scored. "
            "If one of them learns from y or resamples, the scores would be far too "
            "high: put that step inside each member. If none does, as with a scaler, "
            "pass the ensemble alone, which is pipeline[-1]."
        )
    return ensemble


def read_record(
    X: Any,
    y: Any,
    input: str,
    classes: Any,
    missing_values: Any,
    sample_weight: Any = None,
    groups: Any = None,
) -> HeldOut:
    """Read X and y as a combiner does."""
    if _holds_models(X):
        raise TypeError(
            "outputs must be what the models returned, and not the models. Pass "
            "cross_val_outputs(models, X, y), or ensemble.member_outputs(X)."
        )
    outputs, columns, _ = read_for_fit(X, y, input, classes, missing_values)
    record = record_of(outputs, columns, sample_weight, groups)
    return replace(record, order=order_of_target(y))


def _holds_models(value: Any) -> bool:
    if isinstance(value, list | tuple) and value:
        return _holds_models(value[-1])  # The model of a (name, model) pair comes last.
    return is_estimator(value)


def as_table(held_out: HeldOut, label_probability: Any) -> Table:
    """Number the record's rows from 0, and refuse one without labels."""
    held_out = held_out.without_repeats()
    rows = np.arange(len(held_out.rows))
    y = np.full(len(rows), ABSENT) if held_out.y is None else held_out.y
    table = Table(held_out.outputs, rows, y, held_out.sample_weight, held_out.splits)
    if (n_labels := table.count_labelled(rows)) < 2:
        raise ValueError(
            f"This needs true labels, and got {'only one' if n_labels else 'none'}. "
            "Members that agree can be wrong together, and only labels show it. Label "
            "about 50 rows chosen at random, and pass them in y, with None for the "
            "others."
        )
    if label_probability is None:
        return table
    return replace(table, label_probability=_read_chances(label_probability, table))


def _read_chances(label_probability: Any, table: Table) -> np.ndarray:
    """Return each row's chance of being labelled, with NaN where it has no label."""
    name = "label_probability"
    aligned = align_numbers(label_probability, table.outputs.ids, name, fill=np.nan)
    chances = np.array(as_numbers(aligned, name), np.float64)
    if chances.shape != table.y.shape:
        raise ValueError(
            f"label_probability must hold one number for each of the {len(table.y)} rows "
            f"of the outputs; got the shape {chances.shape}. Rows without a label may "
            "have NaN."
        )
    known = table.y != ABSENT
    if len(bad := np.flatnonzero(known & ~((chances > 0) & (chances <= 1)))):
        raise ValueError(
            "label_probability must be above 0 and at most 1 for each labelled row; it "
            f"is {chances[bad[0]]} for row {table.outputs.index[bad[0]]}. Give 1 to a "
            "row that was picked by hand, and 0.05 to one of 50 drawn from 1,000."
        )
    return np.where(known, chances, np.nan)
