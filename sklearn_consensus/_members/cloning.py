"""Clone estimators, or copy them with some of the estimators inside replaced."""

import copy
from collections.abc import Callable
from typing import Any

from sklearn.base import BaseEstimator, clone

from .._base.nesting import is_estimator
from .libraries import CatBoostCloner, is_catboost


def replace_innermost(value: Any, replace: Callable[[Any], Any]) -> Any:
    """Pass each estimator through ``replace``, unless one inside it was replaced.

    It looks into parameters, lists and grids, copies what changes, and leaves alone
    whatever clones itself in its own way, such as a frozen model.
    """
    if type(value) in (list, tuple):
        items = [replace_innermost(item, replace) for item in value]
        same = all(new is old for new, old in zip(items, value, strict=True))
        return value if same else type(value)(items)
    if type(value) is dict:
        values = list(value.values())
        replaced = replace_innermost(values, replace)
        return value if replaced is values else dict(zip(value, replaced, strict=True))
    usual = BaseEstimator.__sklearn_clone__
    if (
        not is_estimator(value)
        or getattr(type(value), usual.__name__, usual) is not usual
    ):
        return value
    params = value.get_params(deep=False)
    changed = replace_innermost(params, replace)
    if changed is params:
        return replace(value)
    shell = copy.copy(value)
    shell.__dict__.update({k: new for k, new in changed.items() if new is not params[k]})
    return shell


def cloneable(value: Any) -> Any:
    """Return ``value`` in a form that ``clone`` turns into a fresh copy of it."""
    return replace_innermost(value, lambda m: CatBoostCloner(m) if is_catboost(m) else m)


def clone_model(model: Any) -> Any:
    """As ``clone``, which fails on some settings of CatBoost."""
    return clone(cloneable(model))
