"""From state version 2, which held objects of private classes."""

from typing import Any

import numpy as np

from .._base.nesting import unfreeze
from .._base.state import State
from .._combiners.adapter import input_form, wanted_outputs
from .._combiners.base import BaseCombiner
from .._ensemble.base import BaseEnsemble
from .._members.fitting.encoding import LabelEncodedClassifier
from .._members.function import FunctionClassifier
from .._outputs.reading import default_names
from .._probability.dawid_skene import as_evidence


class OldObject:
    """Takes the attributes of an object whose class is gone."""

    def __init__(self, **attributes: Any) -> None:
        self.__dict__.update(attributes)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)


def upgrade_version_2(target: Any, state: State) -> None:
    if isinstance(target, BaseEnsemble):
        state["keep_outputs"] = False
    if "_stack" in state:
        _upgrade_outputs(state)
    elif "_reader" in state:
        _upgrade_combiner(state)
        if "_draws" in state:
            _upgrade_dawid_skene(state)
    elif "_pool" in state:
        _upgrade_ensemble(state)
    elif isinstance(target, FunctionClassifier):
        state["batch_size"] = None
    elif isinstance(target, LabelEncodedClassifier) and "meaning_" in state:
        state["encoded_labels_"] = state.pop("meaning_")


def _upgrade_outputs(state: State) -> None:
    stack, index = state.pop("_stack"), state.pop("_index")
    for name in ("classes", "members", "probas", "scores", "votes"):
        state[f"_{name}"] = getattr(stack, name)
    # Only pandas gave ids. An array is the positions of rows that were cut.
    state["_row_numbers" if isinstance(index, np.ndarray) else "_ids"] = index


def _upgrade_combiner(state: State) -> None:
    reader = state.pop("_reader")
    del state["_labels"]
    state["_class_shares"] = state.pop("_shares")
    numbered = list(reader.members) == default_names(len(reader.members))
    naming = "default" if numbered and not reader.chosen else "given"
    state["_schema"] = {
        "members": reader.members,
        "naming": naming if reader.named else "none",
        "labels": reader.labels,
        "order": reader.order,
        "stated": state.get("classes") is not None,
        "input": reader.input,
        "missing": reader.missing,
    }


def _upgrade_dawid_skene(state: State) -> None:
    """It took the members to be independent, and keeps its probabilities."""
    draws, priors = state.pop("_draws"), state["class_prior_"]
    state["dependence_"] = 0.0
    state["_softmax"] = {
        "evidence": as_evidence(state["confusion_"]) * draws.repeat(len(priors))[:, None],
        "intercept": np.log(priors),
        "shares": np.ones(len(draws)),
        "overlap": 0.0,
    }


def _upgrade_ensemble(state: State) -> None:
    pool, combiner = state.pop("_pool"), state["combiner_"]
    members = zip(pool.wiring, pool.models, strict=True)
    state["_members"] = {
        "members": [vars(wiring) | {"model": model} for wiring, model in members],
        "classes": pool.classes,
        "allow_absent": pool.gaps.allow_absent,
        "on_error": pool.gaps.on_error,
        "several_inputs": pool.several_inputs,
        "wanted": wanted_outputs(combiner),
    }
    state["n_folds_"] = state["_kept"] = None
    # Every outside classifier got three dimensions.
    state["_combiner_input"] = "outputs" if input_form(combiner) == "outputs" else "array"
    state["_used"] = _find_used(
        unfreeze(combiner), [member.name for member in pool.wiring]
    )


def _find_used(combiner: Any, names: list[str]) -> np.ndarray:
    """A frozen combiner found its members by name, and ignored any others."""
    if not isinstance(combiner, BaseCombiner):
        return np.arange(len(names))
    used, fitted = combiner.used_positions(), getattr(combiner, "feature_names_in_", None)
    if fitted is None or not set(fitted[used]) <= set(names):
        return used
    return np.array([names.index(name) for name in fitted[used]])
