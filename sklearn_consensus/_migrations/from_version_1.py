"""From state version 1, in which an ensemble held its rule's options and no combiner."""

from typing import Any

import numpy as np

from .._base.state import State
from .._combiners.base import fit_on_arrays
from .._ensemble.parameters import combiner_for
from .._outputs.arrays import OutputArrays
from .from_version_2 import OldObject


def upgrade_version_1(target: Any, state: State) -> None:
    if "_wiring" not in state:
        return
    wiring, classes = (
        [OldObject(**member) for member in state.pop("_wiring")],
        state["classes_"],
    )
    state["_pool"] = OldObject(
        models=state.pop("estimators_"),
        wiring=wiring,
        classes=classes,
        gaps=OldObject(allow_absent=False, on_error="raise"),
        several_inputs=False,
    )
    shell = object.__new__(type(target))
    shell.__dict__.update(state)
    combiner = combiner_for(shell)
    combiner.set_params(weights=state.pop("weights_"), **state.pop("_options"))
    no_rows = np.empty((len(wiring), 0, len(classes)))
    outputs = OutputArrays(classes, [member.name for member in wiring], probas=no_rows)
    fit_on_arrays(combiner, outputs, None)
    state["combiner_"] = combiner
