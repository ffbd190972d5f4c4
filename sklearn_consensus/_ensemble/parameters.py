"""Members as parameters of their ensemble, under their names."""

from typing import Any

from .._base.nesting import is_estimator
from .._combiners.adapter import as_combiner
from .._members.capabilities import is_fitted, is_frozen
from .._members.cloning import clone_model
from .._members.estimator_list import name_members


def get_member_params(estimators: Any) -> dict[str, Any]:
    """Return each member as ``name``, and its parameters as ``name__param``."""
    params = {}
    for name, member in name_members(estimators):
        params[name] = member
        if is_estimator(member):
            params |= {f"{name}__{k}": v for k, v in member.get_params().items()}
    return params


def replace_members(
    estimators: Any, params: dict[str, Any], prefit: bool, own: Any
) -> Any:
    """Return ``estimators`` with the members that ``params`` names, which it then loses.

    ``own`` are the ensemble's own parameters, which no member can stand for.
    """
    pairs = name_members(estimators)
    nested = {key.partition("__")[0] for key in params if "__" in key}
    changed = []
    for name, member in pairs:
        if name in params and name not in own:
            member = params.pop(name)
        if name in nested:
            if prefit or is_frozen(member):
                raise ValueError(
                    f"Cannot set a parameter of member {name!r}: it is used as fitted "
                    "(prefit, FrozenEstimator or FunctionClassifier) and will not be "
                    "trained again. Replace it, or pass it unfitted."
                )
            # fit would clone it anyway, and the user's trained model stays as it is.
            member = clone_model(member) if is_fitted(member) else member
        changed.append((name, member))
    same = all(a[1] is b[1] for a, b in zip(pairs, changed, strict=True))
    return estimators if same else changed


def params_for_members(ensemble: Any, kept: list[str]) -> dict[str, Any]:
    """Return the parameters that change if an ensemble has only the ``kept`` members."""
    entries = ensemble.named_estimators
    if lacking := [name for name in kept if name not in entries]:
        raise ValueError(
            f"The ensemble was fitted with the members {lacking}, which its estimators "
            "no longer lists. Fit it again."
        )
    entries |= {name: clone_model(own) for name, own in ensemble.unfitted_members()}
    params: dict[str, Any] = {"estimators": [(name, entries[name]) for name in kept]}
    if not is_frozen(combiner := ensemble.get_combiner()):
        combiner = clone_model(combiner)
        as_combiner(combiner).drop_members(list(entries), kept)
    if hasattr(ensemble, "weights"):
        params["weights"] = combiner.weights
    elif ensemble.combiner is not None:
        params["combiner"] = combiner
    return params
