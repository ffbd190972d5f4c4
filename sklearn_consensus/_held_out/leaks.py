"""Refuse to learn about a fitted model from the rows that it was trained on."""

from collections.abc import Iterable, Iterator
from typing import Any

from .._base.nesting import is_estimator
from .._members.capabilities import is_frozen
from .._members.estimator_list import NamedEstimators, name_members
from .._members.features import feature_names, select_features
from .proofs import find_proof

_KEEPING_MEMBERS = (
    " To keep the trained members of an ensemble and add another, pass that one unfitted "
    "to the ensemble's with_members."
)


def refuse_leaks(members: NamedEstimators, prefit: bool, X: Any) -> None:
    """Check the members that are used as fitted, and fitted models inside the others."""
    for name, member in members:
        _refuse(
            [member] if prefit else _frozen_parts(member),
            f"member {name!r}",
            X,
            _KEEPING_MEMBERS,
        )


def refuse_seen_rows(estimator: Any, X: Any) -> None:
    """Check a wrapper's estimator if it is frozen, or else the fitted models in it."""
    _refuse(_frozen_parts(estimator), "estimator", X)


def _refuse(models: Iterable[Any], who: str, X: Any, advice: str = "") -> None:
    for model in models:
        try:
            proof = find_proof(model, select_features(who, feature_names(model), X)[0])
        except Exception:  # If it cannot read X, that is reported when it is called.
            continue
        if proof:
            raise ValueError(
                f"The fitted {who} was trained on these rows: {proof}. It looks far "
                "better on them than it is. Use rows that it never saw, or pass it "
                f"unfitted.{advice}"
            )


def _frozen_parts(model: Any) -> Iterator[Any]:
    if is_frozen(model):
        yield model
    elif is_estimator(model):
        params = model.get_params(deep=True)
        yield from filter(is_frozen, params.values())
        for key in params:
            if key.rpartition("__")[2] == "prefit" and params[key] is True:
                inner = params.get(key.removesuffix("prefit") + "estimators")
                yield from dict(name_members(inner)).values()
