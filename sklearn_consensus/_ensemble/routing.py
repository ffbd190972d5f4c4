"""What an ensemble tells scikit-learn about the metadata that it takes."""

import inspect
from collections.abc import Callable
from functools import partial, update_wrapper
from types import MethodType
from typing import Any, TypeVar, cast

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter

from .._combiners.adapter import needs_training
from .._held_out.fit_params import route_members
from .._members.capabilities import can_be_weighted
from .._members.estimator_list import NamedEstimators

_Fit = TypeVar("_Fit", bound=Callable[..., Any])


def make_router(
    ensemble: Any, own: Any, unfitted: NamedEstimators, learning: bool
) -> MetadataRouter:
    # No member can be named "cv", because it is a constructor argument.
    splitter = {"cv": ensemble.cv} if learning else {}
    router = route_members(type(ensemble).__name__, unfitted, **splitter)
    if not learning and unfitted and not router.consumes("fit", ["sample_weight"]):
        # Nothing here would use the weights, so taking them would be dropping them.
        own.fit.add_request(param="sample_weight", alias=False)
    return router.add_self_request(own)


class _ShowsSampleWeight:
    def __init__(self, fit: Callable[..., Any]) -> None:
        self.fit = fit
        signature = inspect.signature(fit)
        shown = [p for p in signature.parameters.values() if p.name != "sample_weight"]
        unweighted: Any = update_wrapper(partial(fit), fit)
        unweighted.__signature__ = signature.replace(parameters=shown)
        self.unweighted = unweighted

    def __get__(self, ensemble: Any, owner: type | None = None) -> Any:
        if ensemble is None:
            return self.fit
        trained = [member for _, member in ensemble.unfitted_members()]
        if needs_training(combiner := ensemble.get_combiner()):
            trained.append(combiner)
        routing = get_config()["enable_metadata_routing"]
        weighted = routing or all(map(can_be_weighted, trained))
        return MethodType(self.fit if weighted else self.unweighted, ensemble)


def shows_sample_weight(fit: _Fit) -> _Fit:
    """List ``sample_weight`` in an instance's signature only if all members take it.

    Bagging and others read the signature, and make up weights of their own if it is
    there. It can be passed either way.
    """
    return cast(_Fit, _ShowsSampleWeight(fit))
