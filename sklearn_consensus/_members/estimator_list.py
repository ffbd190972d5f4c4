"""The ``estimators`` argument: naming its members, and checking them."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

from sklearn.exceptions import NotFittedError

from .._base.nesting import tags_of, unfreeze
from .capabilities import is_fitted, is_frozen

NamedEstimators = list[tuple[str, Any]]


def is_dropped(member: Any) -> bool:
    return isinstance(member, str) and member == "drop"


def name_by_class(items: Iterable[Any]) -> list[str]:
    """Name as make_pipeline does: the class in lower case, numbered if it repeats."""
    names = [m if isinstance(m, str) else type(m).__name__.lower() for m in items]
    counts, seen, numbered = Counter(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        numbered.append(f"{name}-{seen[name]}" if counts[name] > 1 else name)
    return numbered


def name_members(estimators: Any) -> NamedEstimators:
    """Return (name, member) pairs, or none if ``estimators`` is malformed."""
    if not isinstance(estimators, list | tuple):
        return []
    paired = [isinstance(item, list | tuple) for item in estimators]
    if all(paired):
        valid = all(len(item) == 2 and isinstance(item[0], str) for item in estimators)
        return [tuple(item) for item in estimators] if valid else []
    if any(paired):
        return []
    return list(zip(name_by_class(estimators), estimators, strict=True))


def check_members(
    estimators: Any, prefit: bool, taken: Collection[str] = ()
) -> NamedEstimators:
    """Return the members that are not dropped. ``taken`` names are refused."""
    pairs = name_members(estimators)
    if not pairs:
        raise ValueError(
            "estimators must be a non-empty list of (name, estimator) pairs, or of "
            f"estimators; got {estimators!r}."
        )
    names = Counter(name for name, _ in pairs)
    if repeated := [name for name in names if names[name] > 1]:
        raise ValueError(
            f"The names in estimators are not unique: {repeated}. Rename the duplicates."
        )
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
        _check_member(name, member, prefit or is_frozen(member))
    return active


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
    trainable = hasattr(unfreeze(member), "fit") and hasattr(
        unfreeze(member), "get_params"
    )
    if not trainable and not (fitted and is_fitted(member)):
        raise TypeError(
            f"Member {name!r} ({type(unfreeze(member)).__name__}) is not a scikit-learn "
            "classifier or 'drop'. Pass a fitted object with classes_ and predict_proba "
            "under prefit=True, or wrap any model in FunctionClassifier."
        )
    if fitted and not is_fitted(member):
        raise NotFittedError(
            f"Member {name!r} is not fitted, but prefit=True or FrozenEstimator says it "
            "is. Fit it first, or let the ensemble fit it. A search clones the values "
            "in its grid, so fitted members there must be wrapped in FrozenEstimator."
        )
