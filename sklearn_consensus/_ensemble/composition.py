"""An estimator made of named members: parameters, cloning and the diagram."""

import copy
from collections import Counter
from typing import Any, Self

from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Bunch, Tags, get_tags

from .._validation.options import check_flag
from .function import FunctionClassifier
from .state import VersionedEstimator
from .wiring import thaw

Pairs = list[tuple[str, Any]]


def is_dropped(member: Any) -> bool:
    return isinstance(member, str) and member == "drop"


def is_frozen(member: Any) -> bool:
    """Whether ``member`` counts as fitted even without ``prefit``."""
    return isinstance(member, FrozenEstimator | FunctionClassifier)


def looks_fitted(member: Any) -> bool:
    return isinstance(member, FunctionClassifier) or hasattr(member, "classes_")


def tags_of(member: Any) -> Tags | None:
    """Return the member's tags, or None for an object from outside scikit-learn."""
    model = thaw(member)
    if isinstance(model, type) or not hasattr(model, "__sklearn_tags__"):
        return None
    try:
        return get_tags(model)
    except AttributeError:  # a mixin without BaseEstimator, or a pipeline around one
        return None


def inherit_tags(tags: Tags, members: list[Any]) -> Tags:
    """X reaches the members untouched, so they decide what it may be."""
    known = [own for own in map(tags_of, members) if own is not None]
    if known:
        for name in ("sparse", "allow_nan", "string", "categorical"):
            accepted = all(getattr(own.input_tags, name) for own in known)
            setattr(tags.input_tags, name, accepted)
    tags.input_tags.pairwise = any(own.input_tags.pairwise for own in known)
    tags.input_tags.positive_only = any(own.input_tags.positive_only for own in known)
    tags.non_deterministic = any(own.non_deterministic for own in known)
    classifiers = [own.classifier_tags for own in known if own.classifier_tags]
    tags.classifier_tags.multi_class = all(own.multi_class for own in classifiers)
    tags.classifier_tags.poor_score = any(own.poor_score for own in classifiers)
    return tags


def name_members(estimators: Any) -> Pairs | None:
    """Return (name, member) pairs, or None if ``estimators`` is malformed."""
    if not isinstance(estimators, list | tuple):
        return None
    paired = [isinstance(item, list | tuple) for item in estimators]
    if all(paired):
        valid = all(len(item) == 2 and isinstance(item[0], str) for item in estimators)
        return [tuple(item) for item in estimators] if valid else None
    if any(paired):
        return None
    # As make_pipeline does: the class in lower case, numbered if it repeats.
    names = [m if isinstance(m, str) else type(m).__name__.lower() for m in estimators]
    counts, seen = Counter(names), Counter[str]()
    pairs = []
    for name, member in zip(names, estimators, strict=True):
        seen[name] += 1
        pairs.append((f"{name}-{seen[name]}" if counts[name] > 1 else name, member))
    return pairs


def _check_member(name: str, member: Any, fitted: bool) -> None:
    if isinstance(member, type):
        raise TypeError(
            f"Member {name!r} is a class. Pass an instance: {member.__name__}()."
        )
    tags = tags_of(member)
    if tags is not None and tags.estimator_type not in ("classifier", None):
        raise ValueError(
            f"Member {name!r} should be a classifier; got a {tags.estimator_type}."
        )
    trainable = hasattr(thaw(member), "fit") and hasattr(thaw(member), "get_params")
    if not trainable and not (fitted and looks_fitted(member)):
        raise TypeError(
            f"Member {name!r} ({type(thaw(member)).__name__}) is not a scikit-learn "
            "classifier or 'drop'. Pass a fitted object with classes_ and predict_proba "
            "under prefit=True, or wrap any model in FunctionClassifier."
        )
    if fitted and not looks_fitted(member):
        raise NotFittedError(
            f"Member {name!r} is not fitted, but prefit=True or FrozenEstimator says it "
            "is. Fit it first, or let the ensemble fit it. A search clones the values "
            "in its grid, so fitted members there must be wrapped in FrozenEstimator."
        )


class Composition(VersionedEstimator):
    estimators: Any
    prefit: bool

    def _pairs(self) -> Pairs:
        """The members, or none if malformed: only ``fit`` may raise for that."""
        return name_members(self.estimators) or []

    def _is_prefitted(self, member: Any) -> bool:
        return bool(self.prefit) or is_frozen(member)

    def _check_members(self) -> Pairs:
        """Return the members that are not dropped, or raise."""
        check_flag(self.prefit, "prefit")
        pairs = self._pairs()
        if not pairs:
            raise ValueError(
                "estimators must be a non-empty list of (name, estimator) pairs, or of "
                f"estimators; got {self.estimators!r}."
            )
        names = Counter(name for name, _ in pairs)
        if repeated := [name for name in names if names[name] > 1]:
            raise ValueError(
                f"The names in estimators are not unique: {repeated}. Rename the "
                "duplicates."
            )
        taken = self.get_params(deep=False)
        if clashes := [name for name in names if name in taken or "__" in name]:
            raise ValueError(
                f"The names in estimators must not contain '__' or conflict with a "
                f"constructor argument. Rename {clashes}."
            )
        active = [(name, member) for name, member in pairs if not is_dropped(member)]
        if not active:
            raise ValueError(
                "All estimators are dropped. Keep at least one that is not 'drop'."
            )
        for name, member in active:
            _check_member(name, member, self._is_prefitted(member))
        return active

    @property
    def named_estimators(self) -> Bunch:
        """The members as given, by name."""
        return Bunch(**dict(self._pairs()))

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
        params = super().get_params(deep=deep)
        for name, member in self._pairs() if deep else ():
            params.setdefault(name, member)
            if hasattr(member, "get_params") and not isinstance(member, type):
                params |= {f"{name}__{k}": v for k, v in member.get_params().items()}
        return params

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
        pairs = name_members(estimators) or []
        own = super().get_params(deep=False)
        nested = {key.partition("__")[0] for key in params if "__" in key}
        changed = []
        for name, member in pairs:
            if name in params and name not in own:
                member = params.pop(name)
            if name in nested:
                if params.get("prefit", self.prefit) or is_frozen(member):
                    raise ValueError(
                        f"Cannot set a parameter of member {name!r}: it is used as "
                        "fitted (prefit, FrozenEstimator or FunctionClassifier) and "
                        "will not be trained again. Replace it, or pass it unfitted."
                    )
                # fit would clone it anyway, and the user's trained model stays as is.
                member = clone(member) if looks_fitted(member) else member
            changed.append((name, member))
        same = all(a[1] is b[1] for a, b in zip(pairs, changed, strict=True))
        self.estimators = estimators if same else changed
        return super().set_params(**params)

    def __sklearn_clone__(self) -> Self:
        if not self.prefit:
            return super().__sklearn_clone__()
        shell = copy.copy(self)
        shell.estimators = []
        twin = super(Composition, shell).__sklearn_clone__()
        twin.estimators = copy.copy(self.estimators)
        return twin

    def _sk_visual_block_(self) -> Any:
        # The class is private and has moved before. Without it, draw a plain box.
        try:
            from sklearn.utils._repr_html.estimator import _VisualBlock
        except ImportError:
            try:
                from sklearn.utils._estimator_html_repr import _VisualBlock
            except ImportError:
                raise AttributeError("_sk_visual_block_") from None
        pairs = self._pairs()
        members, names = [m for _, m in pairs], [name for name, _ in pairs]
        return _VisualBlock("parallel", members, names=names)
