"""From state version 3, whose outputs did not remember their folds."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from .._base.state import State
from .._combiners.base import BaseCombiner
from .._combiners.calibrated import CalibratedPoolCombiner
from .._combiners.dawid_skene import DawidSkeneCombiner, name_copies
from .._combiners.fixed import FixedRuleCombiner
from .._ensemble.base import BaseEnsemble
from .._leaderboard.board import Leaderboard
from .._outputs.fold_marks import FoldMarks
from .._outputs.outputs import MemberOutputs, arrays_of, as_outputs
from .._validation.target import encode_target

_RENAMED_ARRAYS = {"checked": "is_checked", "kinds": "given_kinds"}


def upgrade_version_3(target: Any, state: State) -> None:
    if isinstance(target, MemberOutputs):
        _upgrade_outputs(state)
    elif isinstance(target, BaseEnsemble) and "_members" in state:
        _upgrade_ensemble(state)
    elif isinstance(target, BaseCombiner):
        _upgrade_combiner(target, state)
    elif isinstance(target, Leaderboard):
        _upgrade_leaderboard(target, state)


def _upgrade_combiner(combiner: BaseCombiner, state: State) -> None:
    if "_schema" in state:
        state["_knows_shares"] = True  # Whether fit saw any rows was not recorded.
    if isinstance(combiner, FixedRuleCombiner):
        _upgrade_fixed_rule(state)
    elif isinstance(combiner, CalibratedPoolCombiner) and "_model" in state:
        state["_n_labels"] = np.inf  # They were not counted, so take them to be enough.
        state["_implied_shares"] = None
    elif isinstance(combiner, DawidSkeneCombiner) and "_softmax" in state:
        _upgrade_dawid_skene(state)


def _upgrade_leaderboard(board: Leaderboard, state: State) -> None:
    """What was not yet measured is NaN."""
    state.update(baseline=np.nan, beats_baseline=True, uses_unlabelled_rows=True)
    for column in ("n_labelled", "contribution_low", "contribution_high"):
        board[column] = np.full(len(board["name"]), np.nan)


def _upgrade_outputs(state: State) -> None:
    """Each array was a separate attribute, and so was each note from reading."""
    arrays = {name.removeprefix("_"): state.pop(name) for name in list(state)}
    arrays["members"] = list(arrays["members"])
    members, headings = arrays["members"], arrays.pop("headings", None)
    state["_notes"] = {"inferred": arrays.pop("inferred", False)}
    if headings is not None:
        state["_notes"]["headings"] = dict(zip(members, headings, strict=True))
    if (kinds := arrays.get("kinds")) is not None:
        state["_notes"]["by_position"] = np.array(members)[kinds == "unnamed"].tolist()
        arrays["kinds"] = np.where(kinds == "unnamed", "proba", kinds)
    state["_arrays"] = {_RENAMED_ARRAYS.get(k, k): value for k, value in arrays.items()}


def _upgrade_fixed_rule(state: State) -> None:
    """A tie went to the first class."""
    state["ties"] = "first"
    if "_fitted_rule" in state:
        state["_fitted_ties"] = "first"


def _upgrade_dawid_skene(state: State) -> None:
    """It gave the vote no weight, and a tie to the first class."""
    state["_panel"] = state.pop("_softmax") | {"vote_weight": 0.0}
    state["_fitted_ties"] = "first"
    # Copies have a share below 1, and the same matrix.
    _, sets = np.unique(state["confusion_"], axis=0, return_inverse=True)
    copied = state["_panel"]["shares"] < 1
    names = np.array(state["_schema"]["members"], object)[copied].tolist()
    state["copies_"] = name_copies(sets.ravel()[copied], names)


def _upgrade_ensemble(state: State) -> None:
    state["_parts"] = {
        "members": state.pop("_members"),
        "combiner": state.pop("combiner_"),
        "used": state.pop("_used"),
        "combiner_input": state.pop("_combiner_input"),
        "backups": [],
    }
    state["_fingerprint"] = state["_new_rows"] = state["_kept_in_fit"] = None
    if (kept := state["_kept"]) is None:
        return
    outputs, y, folds = arrays_of(kept["outputs"]), kept["y"], None
    if state["n_folds_"] and _trains_on_all_other_rows(state["cv"]):
        folds = FoldMarks(kept["folds"])
    state["_kept"] = {
        "outputs": as_outputs(replace(outputs, folds=folds, groups=kept["groups"])),
        "rows": outputs.row_numbers,
        "y": None if y is None else encode_target(y, outputs.classes.tolist()),
        "sample_weight": kept["sample_weight"],
        "splits": None if state["n_folds_"] else [],
    }


def _trains_on_all_other_rows(cv: Any) -> bool:
    """Only the test side of each fold was stored, so the splitter must tell the rest."""
    if cv is None or isinstance(cv, str | Integral):
        return True
    return type(cv).__module__.startswith("sklearn.") and not isinstance(
        cv, TimeSeriesSplit
    )
