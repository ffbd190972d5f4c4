"""Members as parameters of their ensemble, under their names."""

import copy
from abc import abstractmethod
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.ensemble import StackingClassifier
from sklearn.utils import Bunch

from .._base.nesting import is_estimator
from .._combiners.adapter import as_combiner
from .._members.capabilities import is_fitted, is_frozen
from .._members.cloning import clone_model, cloneable
from .._members.estimator_list import is_dropped, name_members


class HasMembers(BaseEstimator):
    """scikit-learn's protocol for parameters, clones and diagrams."""

    estimators: Any
    prefit: bool

    @abstractmethod
    def _get_combiner(self) -> Any:
        """Return the combiner that the parameters stand for."""

    def _set_combiner(self, combiner: Any) -> None:
        """Undo `_get_combiner`, for a combiner that differs only in its weights."""
        self.weights = combiner.weights

    @property
    def named_estimators(self) -> Bunch:
        return Bunch(**dict(name_members(self.estimators)))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters.

        Parameters
        ----------
        deep : bool, default=True
            Include each member as ``name``, and its parameters as ``name__param``.

        Returns
        -------
        dict
            Values by name.
        """
        params = {}
        for name, member in name_members(self.estimators) if deep else ():
            params[name] = member
            if is_estimator(member):
                params |= {f"{name}__{k}": v for k, v in member.get_params().items()}
        return params | super().get_params(deep=deep)

    def set_params(self, **params: Any) -> Self:
        """Set parameters, replace members, or drop them.

        Parameters
        ----------
        **params : dict
            The ensemble's own parameters; ``name=estimator`` or ``name="drop"``; and
            ``name__param``, which is refused for a member that is used as fitted.

        Returns
        -------
        self : object
            The ensemble.
        """
        estimators = params.pop("estimators", self.estimators)
        prefit, reserved = params.get("prefit", self.prefit), self.get_params(deep=False)
        self.estimators = _replace_members(estimators, params, prefit, reserved)
        return super().set_params(**params)

    def _replace_combiner(self, combiner: Any) -> None:
        raise ValueError(
            f"{type(self).__name__} has its rule built in, so leave combiner at None. "
            "For another combiner, use ConsensusClassifier."
        )

    def _entries_for(self, fitted: list[str]) -> Bunch:
        """Return the members as they were given, which must include the ``fitted``."""
        entries = self.named_estimators
        if lacking := [n for n in fitted if is_dropped(entries.get(n, "drop"))]:
            raise ValueError(
                f"The ensemble was fitted with the members {lacking}, which its "
                "estimators no longer lists. Fit it again."
            )
        return entries

    def _add_members(self, added: dict[str, Any], fitted: list[str]) -> None:
        """Add members to the parameters, or replace those of the same names."""
        given = self._entries_for(fitted)
        entries = {n: m if n in fitted else "drop" for n, m in given.items()} | added
        self.estimators = list(entries.items())
        if len(entries) == len(given) or is_frozen(combiner := self._get_combiner()):
            return
        try:
            as_combiner(clone_model(combiner)).drop_members(list(entries), list(entries))
        except ValueError as error:
            raise ValueError(
                "The weights were given for each member, and the new ones would have "
                "none. Call with_members on copy.copy(ensemble).set_params(...), with "
                f"weights, or a combiner with weights, for all of {list(entries)}."
            ) from error

    def _keep_only(self, kept: list[str]) -> None:
        """Set the parameters to those for the ``kept`` members alone."""
        entries = self._entries_for(kept)
        self.estimators = [(name, entries[name]) for name in kept]
        if not is_frozen(combiner := self._get_combiner()):
            combiner = clone_model(combiner)
            as_combiner(combiner).drop_members(list(entries), kept)
            self._set_combiner(combiner)

    def __sklearn_clone__(self) -> Self:
        shell = object.__new__(type(self))
        shell.__dict__.update(vars(self))
        shell.estimators = [] if self.prefit else cloneable(self.estimators)
        if "combiner" in vars(self):
            shell.combiner = cloneable(vars(self)["combiner"])
        twin = super(HasMembers, shell).__sklearn_clone__()
        if self.prefit:
            twin.estimators = copy.copy(self.estimators)
        return twin

    def _sk_visual_block_(self) -> Any:
        """Draw the members side by side, and the combiner below, as stacking does."""
        stacking = StackingClassifier(name_members(self.estimators), self._get_combiner())
        diagram = stacking._sk_visual_block_()
        diagram.estimators[-1].names = ["combiner"]
        return diagram


def combiner_for(ensemble: HasMembers) -> Any:
    """Return the combiner that the ensemble's parameters stand for."""
    return ensemble._get_combiner()


def _replace_members(
    estimators: Any, params: dict[str, Any], prefit: bool, reserved: Any
) -> Any:
    """Return ``estimators`` with the members that ``params`` names, which it then loses.

    ``reserved`` are the ensemble's own parameters, which no member can stand for.
    """
    pairs = name_members(estimators)
    nested = {key.partition("__")[0] for key in params if "__" in key}
    changed = []
    for name, member in pairs:
        if name in params and name not in reserved:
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
