"""Fit members, on all of the data or out of fold."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import has_fit_parameter

from .composition import is_frozen, tags_of
from .labels import are_codes
from .outputs import call_members
from .rows import Split, split_data, take_params
from .wiring import Fitted, wire_members

FitFunction = Callable[[Any, Any, np.ndarray, dict[str, Any]], tuple[Any, Any]]

# Scorers for which the label 1 is the positive class.
_POSITIVE_IS_ONE = re.compile("'(f1|precision|average_precision|recall|jaccard)'")


def adopt(member: Any) -> Fitted:
    """Take a member that was fitted elsewhere."""
    can_freeze = hasattr(member, "fit") and tags_of(member) is not None
    frozen = FrozenEstimator(member) if can_freeze and not is_frozen(member) else member
    return Fitted(frozen, foreign=True)


def fit_model(
    model: Any, X: Any, y: np.ndarray, params: dict[str, Any]
) -> tuple[Any, np.ndarray | None]:
    """Fit on the labels, or else on codes. In that case return their meaning too.

    ``memory`` caches this function, so its arguments hold nothing but the work.
    """
    try:
        fitted = clone(model)
        fitted.fit(X, y, **params)
        return fitted, None
    except (TypeError, ValueError) as refusal:
        labels, codes = np.unique(y, return_inverse=True)
        if are_codes(labels) and y.dtype.kind in "iu":
            raise
        if key := _parameter_naming_a_class(model, labels):
            refusal.add_note(
                f"It was not tried on the codes 0..K-1, where {key} would mean another "
                "class. If it takes only such codes, encode y yourself."
            )
            raise
        try:
            fitted = clone(model)
            fitted.fit(X, codes, **params)
        except (TypeError, ValueError) as error:
            if str(error) != str(refusal):
                refusal.add_note(f"Fitting on the codes 0..K-1 failed too: {error}")
            raise refusal from None
        return fitted, labels


def _parameter_naming_a_class(model: Any, labels: np.ndarray) -> str | None:
    for key, value in model.get_params().items():
        name = key.rpartition("__")[2]
        scorer = repr(value) if name == "scoring" else ""
        if (
            (name == "class_weight" and isinstance(value, Mapping))
            or (name in ("constant", "pos_label") and value is not None)
            or "pos_label" in scorer
            or (_POSITIVE_IS_ONE.search(scorer) and 1 in labels.tolist()[:1])
        ):
            return str(key)
    return None


def fit_member(
    fit: FitFunction,
    name: str,
    member: Any,
    X: Any,
    y: np.ndarray,
    params: Mapping[str, Any],
) -> Fitted:
    try:
        return Fitted(*fit(clone(member), X, y, dict(params)))
    except Exception as error:
        if (
            isinstance(error, TypeError | ValueError)
            and "sample_weight" in params
            and "sample_weight" in str(error)
            and not has_fit_parameter(member, "sample_weight")
        ):
            raise TypeError(
                f"Member {name!r} does not support sample_weight. To weight only the "
                "members and steps that do, turn on metadata routing with "
                "sklearn.set_config(enable_metadata_routing=True) and call "
                "set_fit_request(sample_weight=True) on each of those."
            ) from error
        error.add_note(f"Raised by member {name!r}.")
        raise


def predict_fold(
    fit: FitFunction,
    name: str,
    member: Any,
    X: Any,
    y: np.ndarray,
    params: Mapping[str, Any],
    split: Split,
    classes: np.ndarray,
    pairwise: bool,
) -> np.ndarray:
    """Return the member's test probabilities, with 0 for classes the fold lacks."""
    train, test = split
    X_train, X_test = split_data(X, split, pairwise)
    own_params = take_params(params, train, len(y))
    fitted = fit_member(fit, name, member, X_train, y[train], own_params)
    _, (wiring,) = wire_members({name: fitted}, classes)
    return call_members([(fitted.model, wiring)], X_test, len(classes), test).probas[0]
