"""The members' guess at the labels that are missing."""

import numpy as np

from .._combiners.base import ask_with_confidence, fit_on_arrays
from .._combiners.dawid_skene import DawidSkeneCombiner
from .._combiners.fixed import FixedRuleCombiner
from .._core.warn import hold_back_warnings
from .._outputs.outputs import as_outputs
from .._probability.dawid_skene import check_size
from .._validation.labels import ABSENT, to_positions
from .sampling import Verdicts, check_sampling
from .table import Table


def guess_classes(table: Table) -> np.ndarray | None:
    """Return each row's class probabilities, and check the labelled rows against them.

    They come from the members alone, since the labels are to measure their error. The
    result is None if every row that counts has a label, or the panel is too large.
    """
    if ABSENT not in table.y:
        return None
    outputs = as_outputs(table.outputs)
    with hold_back_warnings():  # of rows that no member answered
        if _is_too_large(table):
            fit_on_arrays(vote := FixedRuleCombiner(rule="vote"), table.outputs, None)
            labels, confidence = ask_with_confidence(vote, outputs)
            chosen = to_positions(labels, outputs.classes)
            check_sampling(table, Verdicts(chosen, confidence))
            return None
        fit_on_arrays(panel := DawidSkeneCombiner(), table.outputs, None)
        probas = panel.predict_proba(outputs)
    check_sampling(table, Verdicts(probas.argmax(axis=1), probas.max(axis=1), probas))
    return probas if table.weights(table.rows)[table.y == ABSENT].any() else None


def _is_too_large(table: Table) -> bool:
    try:
        check_size(*table.outputs.shape_by_member)
    except ValueError:
        return True
    return False
