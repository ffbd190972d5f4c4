"""The rows to be scored: the members' outputs, the labels, weights and groups."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import hypergeom

from .._base.nesting import innermost, is_estimator
from .._combiners.base import fit_on_arrays
from .._combiners.dawid_skene import DawidSkeneCombiner
from .._core.warn import hold_back_warnings
from .._ensemble.base import BaseEnsemble
from .._held_out.groups import number_groups
from .._held_out.record import HeldOut
from .._outputs.outputs import as_outputs
from .._outputs.schema import read_for_fit
from .._validation.labels import ABSENT
from .._validation.options import check_weights
from .._validation.target import align_sample_weight

# Labelled rows are refused as not random only if chance is this unlikely to give them.
_CHANCE = 1e-7


@dataclass(frozen=True)
class Table(HeldOut):
    """The record to be scored, with each sample once."""

    y: np.ndarray

    def weights(self, rows: np.ndarray) -> np.ndarray:
        given = self.sample_weight
        return np.ones(len(rows)) if given is None else given[rows]

    def labelled(self, rows: np.ndarray) -> np.ndarray:
        """Return which of ``rows`` have a label, and count."""
        return (self.y[rows] != ABSENT) & (self.weights(rows) > 0)

    def independent_parts(self, rows: np.ndarray) -> np.ndarray:
        """Number the groups of ``rows`` from 0, or else the rows themselves."""
        if self.groups is None:
            return np.arange(len(rows))
        return np.unique(self.groups[rows], return_inverse=True)[1]


def effective_size(weights: np.ndarray, parts: np.ndarray) -> float:
    """Return how many parts of equal weight would tell as much as these."""
    shares = np.bincount(parts, weights / weights.max())
    return shares.sum() ** 2 / (shares @ shares)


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


def read_labelled_table(
    X: Any,
    y: Any,
    input: str,
    classes: Any,
    missing_values: Any,
    sample_weight: Any = None,
    groups: Any = None,
) -> Table:
    """Read X and y as a combiner does."""
    if _holds_models(X):
        raise TypeError(
            "outputs must be what the models returned, and not the models. Pass "
            "cross_val_outputs(models, X, y), or ensemble.member_outputs(X)."
        )
    outputs, columns, _ = read_for_fit(X, y, input, classes, missing_values)
    if sample_weight is not None:
        sample_weight = align_sample_weight(sample_weight, outputs.ids)
        sample_weight = check_weights(
            sample_weight, len(outputs), "sample_weight", "sample"
        )
    if groups is not None:
        outputs = replace(
            outputs, groups=number_groups(groups, len(outputs), outputs.ids)
        )
    return as_table(HeldOut(outputs, np.arange(len(outputs)), columns, sample_weight, []))


def as_table(held_out: HeldOut) -> Table:
    """Number the record's rows from 0, and refuse one without labels."""
    held_out = held_out.without_repeats()
    rows = np.arange(len(held_out.rows))
    y = np.full(len(rows), ABSENT) if held_out.y is None else held_out.y
    table = Table(held_out.outputs, rows, y, held_out.sample_weight, held_out.splits)
    if (n_labels := np.count_nonzero(table.labelled(rows))) < 2:
        raise ValueError(
            f"This needs true labels, and got {'only one' if n_labels else 'none'}. "
            "Members that agree can be wrong together, and only labels show it. Label "
            "about 50 rows chosen at random, and pass them in y, with None for the "
            "others."
        )
    return table


def _holds_models(value: Any) -> bool:
    if isinstance(value, list | tuple) and value:
        return _holds_models(value[-1])  # The model of a (name, model) pair comes last.
    return is_estimator(value)


def guess_classes(table: Table) -> np.ndarray | None:
    """Return each row's class probabilities, from the members alone.

    They stand in for the missing labels, so with none missing the result is None. They
    must not have seen the labels, which are to measure their error.
    """
    known = table.y != ABSENT
    if known.all():
        return None
    with hold_back_warnings():  # of rows that no member answered
        fit_on_arrays(panel := DawidSkeneCombiner(), table.outputs, None)
        probas = panel.predict_proba(as_outputs(table.outputs))
    if table.groups is None:  # Labels that come by the group need not look like the rest.
        _refuse_chosen_rows(probas, known, table.outputs.classes)
    return probas


def _refuse_chosen_rows(
    probas: np.ndarray, known: np.ndarray, classes: np.ndarray
) -> None:
    """Refuse labels that go with the members' class, or with how sure they are."""
    confidence, chosen = probas.max(axis=1), probas.argmax(axis=1)
    levels = np.quantile(confidence, [0.1, 0.5, 0.9]) - 1e-9
    kinds = [f"are less than {level:.1%} sure" for level in levels]
    kinds += [f"choose {label!r}" for label in classes.tolist()]

    def count(rows: Any) -> np.ndarray:
        unsure = (confidence[rows, None] < levels).sum(axis=0)
        return np.append(unsure, np.bincount(chosen[rows], minlength=len(classes)))

    in_all, in_sample, n_labels = count(slice(None)), count(known), known.sum()
    draw = len(known), in_all, n_labels
    chance = np.minimum(
        hypergeom.cdf(in_sample, *draw), hypergeom.sf(in_sample - 1, *draw)
    )
    if chance[k := chance.argmin()] < _CHANCE:
        raise ValueError(
            "The labelled rows are not a random sample of the table, so they cannot "
            f"speak for it. The members {kinds[k]} on {in_sample[k] / n_labels:.0%} of "
            f"them, and on {in_all[k] / len(known):.0%} of all rows. Pass in y only "
            "labels of rows that were chosen at random, or pass only the labelled rows "
            "of the outputs."
        )
