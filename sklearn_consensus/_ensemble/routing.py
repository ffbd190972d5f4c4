"""What an ensemble tells scikit-learn about the metadata that it takes."""

import inspect
from collections.abc import Callable
from functools import partial, update_wrapper
from types import MethodType
from typing import Any, TypeVar, cast

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter

from .._held_out.fit_params import route_members
from .._members.estimator_list import name_members
from .settings import Settings
from .training import FOR_COMBINER

_Fit = TypeVar("_Fit", bound=Callable[..., Any])


def make_router(owner: str, settings: Settings, requests: Any) -> MetadataRouter:
    """``requests`` are those of the ensemble itself."""
    unfitted, learning = settings.unfitted, settings.needs_outputs
    # No member can be named "cv", because it is a constructor argument.
    router = route_members(owner, unfitted, **({"cv": settings.cv} if learning else {}))
    if not learning and unfitted and not router.consumes("fit", ["sample_weight"]):
        # Nothing here would use the weights, so taking them would be dropping them.
        requests.fit.add_request(param="sample_weight", alias=False)
    if "combiner" not in dict(name_members(settings.estimators)):
        requests.fit.add_request(param=FOR_COMBINER, alias=True)
    return router.add_self_request(requests)


class _ShowsSampleWeight:
    def __init__(self, fit: Callable[..., Any], check: Callable[[Any], bool]) -> None:
        self.fit, self.check = fit, check
        signature = inspect.signature(fit)
        shown = [p for p in signature.parameters.values() if p.name != "sample_weight"]
        unweighted: Any = update_wrapper(partial(fit), fit)
        unweighted.__signature__ = signature.replace(parameters=shown)
        self.unweighted = unweighted

    def __get__(self, ensemble: Any, owner: type | None = None) -> Any:
        if ensemble is None:
            return self.fit
        weighted = get_config()["enable_metadata_routing"] or self.check(ensemble)
        return MethodType(self.fit if weighted else self.unweighted, ensemble)


def shows_sample_weight(check: Callable[[Any], bool]) -> Callable[[_Fit], _Fit]:
    """List ``sample_weight`` in an instance's signature only if it passes ``check``.

    Bagging and others read the signature, and make up weights of their own if it is
    there. It can be passed either way.
    """

    def decorate(fit: _Fit) -> _Fit:
        return cast(_Fit, _ShowsSampleWeight(fit, check))

    return decorate
