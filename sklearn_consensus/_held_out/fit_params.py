"""Send fit parameters to the members that they are for, and to the splitter."""

from collections.abc import Callable, Mapping
from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from .._members.estimator_list import NamedEstimators, is_dropped
from .splitting import as_splitter

# Keyword arguments for each unfitted member's fit.
Routes = dict[str, dict[str, Any]]


def route_members(
    owner: str, unfitted: NamedEstimators, **splitter: Any
) -> MetadataRouter:
    """Return the routing from ``fit`` to the members, and to ``cv`` if it is given."""
    router = MetadataRouter(owner=owner)
    for callee, children in [("fit", unfitted), ("split", splitter.items())]:
        for name, child in children:
            mapping = MethodMapping().add(caller="fit", callee=callee)
            child = as_splitter(child) if callee == "split" else child
            router.add(method_mapping=mapping, **{name: child})
    return router


def route(
    get_router: Callable[[], MetadataRouter],
    entries: NamedEstimators,
    unfitted: NamedEstimators,
    params: Mapping[str, Any],
) -> tuple[Routes, dict[str, Any]]:
    """Return the keyword arguments of each unfitted member, and of the splitter."""
    params = {k: v for k, v in params.items() if k != "sample_weight" or v is not None}
    routes, rest = _take_prefixed(params, entries, unfitted)
    if not get_config()["enable_metadata_routing"]:
        weighted, for_cv = _pop(rest, "sample_weight"), _pop(rest, "groups")
        _refuse_unrouted(rest, unfitted)
        return {name: weighted | named for name, named in routes.items()}, for_cv

    # A member may also request metadata under an alias that looks like a prefix.
    router = get_router()
    if aliased := router.consumes("fit", params) - rest.keys():
        plain = {key: value for key, value in params.items() if key not in aliased}
        routes, rest = _take_prefixed(plain, entries, unfitted)
        rest |= {key: params[key] for key in aliased}
    if not rest:
        return routes, {}
    try:
        routed = process_routing(router, "fit", **rest)
    except TypeError as error:
        error.add_note(
            "Metadata goes only to the members that request it. Call, for example, "
            "set_fit_request(sample_weight=True) on those that should have it."
        )
        raise
    routes = {name: {**routed[name]["fit"], **named} for name, named in routes.items()}
    return routes, routed.get("cv", {}).get("split", {})


def _pop(params: dict[str, Any], key: str) -> dict[str, Any]:
    return {key: params.pop(key)} if key in params else {}


def _take_prefixed(
    params: Mapping[str, Any], entries: NamedEstimators, unfitted: NamedEstimators
) -> tuple[Routes, dict[str, Any]]:
    """Split ``name__param`` by member, as ``Pipeline`` does, and return the rest too."""
    routes: Routes = {name: {} for name, _ in unfitted}
    members, rest = dict(entries), {}
    for key, value in params.items():
        name, _, param = key.partition("__")
        if not param or name not in members:
            rest[key] = value
        elif name in routes:
            routes[name][param] = value
        elif not is_dropped(members[name]):
            raise ValueError(
                f"{key} is for member {name!r}, which is used as fitted and will not be "
                "trained again. Leave it out, or pass the member unfitted."
            )
    return routes, rest


def _refuse_unrouted(params: Mapping[str, Any], unfitted: NamedEstimators) -> None:
    if params:
        raise ValueError(
            f"fit does not know whom {sorted(params)} is for. Write name__parameter, "
            f"with a name from {[name for name, _ in unfitted]}, or use metadata "
            "routing: call sklearn.set_config(enable_metadata_routing=True), and "
            "set_fit_request on the members that take them."
        )
