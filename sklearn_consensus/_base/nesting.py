"""Look into estimators that hold other estimators."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def unfreeze(model: Any) -> Any:
    while isinstance(model, FrozenEstimator):
        model = model.estimator
    return model


def tags_of(model: Any) -> Tags | None:
    """Return the model's tags, or None for an object from outside scikit-learn."""
    model = unfreeze(model)
    if isinstance(model, type) or not hasattr(model, "__sklearn_tags__"):
        return None
    try:
        return get_tags(model)
    except AttributeError:  # a mixin without BaseEstimator, or a pipeline around one
        return None


def innermost(model: Any, *attributes: str) -> list[Any]:
    """Return the estimators that do a model's work, in the order that X meets them.

    It opens frozen models, pipelines and fitted searches, which all pass on their last
    estimator's answers. It also opens any model that has one of the ``attributes``, and
    then adds the candidates that a search lists.
    """
    model = unfreeze(model)
    if isinstance(model, Pipeline):
        inner = [step for _, step in model.steps]
    elif hasattr(model, "best_estimator_"):
        inner = [model.best_estimator_]
    else:
        inner = [getattr(model, name) for name in attributes if hasattr(model, name)][:1]
        inner += _search_candidates(model) if inner else []
    parts = [part for part in inner if hasattr(part, "fit")]
    return [leaf for part in parts for leaf in innermost(part, *attributes)] or [model]


def chosen_settings(model: Any) -> Any:
    """Return what a fitted search chose, alone or at the end of a pipeline, or None."""
    if isinstance(model, Pipeline):
        return chosen_settings(model.steps[-1][1])
    return getattr(model, "best_params_", None)


def _search_candidates(search: Any) -> list[Any]:
    grid = getattr(search, "param_grid", getattr(search, "param_distributions", ()))
    grids = [grid] if isinstance(grid, Mapping) else grid
    lists = (v for one in grids if isinstance(one, Mapping) for v in one.values())
    return [
        v
        for values in lists
        if isinstance(values, list | tuple | np.ndarray)
        for v in values
    ]


def find_final(
    model: Any, X: Any, wanted: Callable[[Any], bool]
) -> tuple[Any, Any] | None:
    """Return the model or else its last step, if ``wanted``, and X as it gets there."""
    if wanted(unfreeze(model)):
        return unfreeze(model), X
    return transform_for_final(model, X) if wanted(innermost(model)[-1]) else None


def transform_for_final(model: Any, X: Any) -> tuple[Any, Any]:
    """Return the model's last step, which may be itself, and X as it gets there."""
    *steps, final = innermost(model)
    for step in steps:
        X = step.transform(X) if hasattr(step, "transform") else X  # Samplers have none.
    return final, X
