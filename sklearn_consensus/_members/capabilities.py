"""What a model is and what it can do, before it is fitted or called."""

import inspect
from collections.abc import Iterable
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.validation import has_fit_parameter

from .._base.nesting import is_estimator, tags_of
from .function import FunctionClassifier
from .libraries import known_classes


def is_frozen(member: Any) -> bool:
    """Whether ``member`` is used as it is, even without ``prefit``."""
    return isinstance(member, FrozenEstimator | FunctionClassifier)


def is_fitted(member: Any) -> bool:
    return isinstance(member, FunctionClassifier) or known_classes(member) is not None


def any_pairwise(members: Iterable[Any]) -> bool:
    return any(tags.input_tags.pairwise for tags in map(tags_of, members) if tags)


def inherit_tags(tags: Tags, members: list[Any]) -> Tags:
    """X reaches the members untouched, so they decide what it may be."""
    known = [inner for inner in map(tags_of, members) if inner is not None]
    if known:
        for name in ("sparse", "allow_nan", "string", "categorical"):
            accepted = all(getattr(inner.input_tags, name) for inner in known)
            setattr(tags.input_tags, name, accepted)
    tags.input_tags.pairwise = any(inner.input_tags.pairwise for inner in known)
    tags.input_tags.positive_only = any(inner.input_tags.positive_only for inner in known)
    tags.non_deterministic = any(inner.non_deterministic for inner in known)
    classifiers = [inner.classifier_tags for inner in known if inner.classifier_tags]
    tags.classifier_tags.multi_class = all(inner.multi_class for inner in classifiers)
    tags.classifier_tags.poor_score = any(inner.poor_score for inner in classifiers)
    return tags


def can_be_weighted(model: Any) -> bool:
    """Whether ``fit`` takes a plain ``sample_weight``, itself or to pass it on."""
    if isinstance(model, Pipeline) or not hasattr(model, "fit"):
        return False
    entries = getattr(model, "estimators", None)
    entries = entries if isinstance(entries, list | tuple) else ()
    members = [
        entry[-1] if isinstance(entry, list | tuple) else entry for entry in entries
    ]
    parts = [*members, getattr(model, "final_estimator", None)]
    trained = [m for m in parts if is_estimator(m) and not is_frozen(m)]
    if not all(map(can_be_weighted, trained)):
        return False
    if has_fit_parameter(model, "sample_weight"):
        return True
    if members and has_fit_parameter(type(model), "sample_weight"):
        return False  # An ensemble of ours hides it.
    parameters = inspect.signature(model.fit).parameters.values()
    if not any(p.kind is p.VAR_KEYWORD for p in parameters):
        return False
    # Without metadata routing, scikit-learn's other wrappers pass nothing on.
    owner = getattr(model.fit, "__qualname__", "").partition(".")[0]
    passes = members or owner in ("BaseSearchCV", "BaseSuccessiveHalving", "RFE")
    if getattr(model.fit, "__module__", "").startswith("sklearn.") and not passes:
        return False
    inner = getattr(model, "estimator", None)
    return can_be_weighted(inner) if is_estimator(inner) else True


def takes_groups(model: Any) -> bool:
    """Whether ``fit`` takes ``groups`` for its own folds, without metadata routing."""
    if has_fit_parameter(model, "groups"):
        return True
    # In scikit-learn only the searches do. Calibration and stacking refuse them.
    kind = type(model)
    refuses = kind.__module__.startswith("sklearn.") and not kind.__name__.endswith(
        ("SearchCV", "RFECV")
    )
    return hasattr(model, "cv") and not is_frozen(model) and not refuses
