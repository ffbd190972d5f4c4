"""Look into a fitted model once, in ``fit``, to learn how to call it."""

from typing import Any

import numpy as np

from ..._base.nesting import innermost
from ..calling.fitted import FittedMember
from ..function import FunctionClassifier, function_as_member
from ..libraries import known_classes, scores_pairs

_METHODS = {"predict_proba": "proba", "decision_function": "score", "predict": "label"}


def inspect_member(name: str, model: Any, votes_only: bool = False) -> FittedMember:
    """Return the model as a member whose columns are still in its own order."""
    if isinstance(final := innermost(model)[-1], FunctionClassifier):
        return function_as_member(final, name, model)
    method = next((method for method in _METHODS if hasattr(model, method)), None)
    labels = known_classes(model)
    if method is None or labels is None:
        raise TypeError(
            f"Member {name!r} needs classes_, and predict_proba, decision_function or "
            "predict. Wrap any other model in FunctionClassifier."
        )
    if any(np.ndim(label) for label in labels) or len(set(labels)) != len(labels):
        raise ValueError(
            f"Member {name!r} must have one flat list of distinct classes_. Multilabel "
            "and multi-output members are not supported."
        )
    if method == "decision_function" and votes_only and scores_pairs(model):
        method = "predict"
    elif method == "decision_function":
        refuse_pairwise_scores(model, f"Member {name!r}")
    columns = np.arange(len(labels))
    return FittedMember(
        name, model, method, _METHODS[method], np.asarray(labels), columns
    )


def refuse_pairwise_scores(model: Any, who: str) -> None:
    if scores_pairs(model):
        raise ValueError(
            f"{who} has decision_function_shape='ovo', so its columns are pairs of "
            "classes and not classes. Set decision_function_shape='ovr'."
        )
