"""Look into fitted members once, at fit, to learn how to call them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .function import FunctionClassifier
from .labels import encode_like, unite_labels
from .outputs import Wiring

_METHODS = {"predict_proba": "proba", "decision_function": "score", "predict": "label"}


class Fitted(NamedTuple):
    """A fitted member."""

    model: Any
    # What its columns mean, if it was trained here on codes and not on the labels.
    decoded: np.ndarray | None = None
    # Whether it was trained elsewhere, and so perhaps on other columns of X.
    foreign: bool = False


def thaw(member: Any) -> Any:
    while isinstance(member, FrozenEstimator):
        member = member.estimator
    return member


def delegates(model: Any, *attributes: str) -> Iterator[Any]:
    """Yield a fitted model, then each inner one that makes its predictions."""
    while model is not None:
        model = thaw(model)
        yield model
        if isinstance(model, Pipeline):
            model = model.steps[-1][1]
        else:
            names = ("best_estimator_", *attributes)
            model = next((getattr(model, a) for a in names if hasattr(model, a)), None)


def reach_through(
    model: Any, X: Any, wanted: Callable[[Any], bool]
) -> tuple[Any, Any] | None:
    """Return the outermost ``wanted`` model in pipelines and searches, and its input."""
    steps: list[Any] = []
    for inner in delegates(model):
        if wanted(inner):
            for step in steps:
                X = step.transform(X)
            return inner, X
        if isinstance(inner, Pipeline):
            steps += [step for _, step in inner.steps[:-1] if hasattr(step, "transform")]
    return None


def refuse_pairwise_scores(model: Any, who: str) -> None:
    """One-vs-one scores have a column for each pair: with three classes, three."""
    if len(model.classes_) > 2 and any(
        getattr(inner, "decision_function_shape", None) == "ovo"
        for inner in delegates(model, "final_estimator_", "estimator_")
    ):
        raise ValueError(
            f"{who} has decision_function_shape='ovo', so its columns are pairs of "
            "classes and not classes. Set decision_function_shape='ovr'."
        )


def _read_method(name: str, member: Any) -> tuple[str, str, np.ndarray]:
    """Return what to call, the kind of its output, and the labels of its columns."""
    if isinstance(member, FunctionClassifier):
        return "func", member.output, member._labels()
    method = next((method for method in _METHODS if hasattr(member, method)), None)
    labels = getattr(member, "classes_", None)
    if method is None or labels is None:
        raise TypeError(
            f"Member {name!r} needs classes_, and predict_proba, decision_function or "
            "predict. Wrap any other model in FunctionClassifier."
        )
    if any(np.ndim(label) for label in labels) or len(set(labels)) != len(labels):
        raise ValueError(
            f"Member {name!r} must have one flat list of distinct classes_. Multilabel "
            "and multi-output members are not supported."
        )
    if method == "decision_function":
        refuse_pairwise_scores(member, f"Member {name!r}")
    return method, _METHODS[method], np.asarray(labels)


def _first_step(member: Any) -> Any:
    """Return the model that reads X first."""
    member = thaw(getattr(member, "best_estimator_", member))
    if not isinstance(member, Pipeline):
        return member
    steps = (step for _, step in member.steps if hasattr(step, "fit"))
    return _first_step(next(steps))


def picks_columns(member: Any, wiring: Wiring) -> bool:
    """Whether the member's columns are found by name, wherever they are in X."""
    return bool(wiring["features"]) or (
        isinstance(_first_step(member), ColumnTransformer) and bool(feature_names(member))
    )


def feature_names(member: Any) -> list[str] | None:
    names = [str(name) for name in getattr(_first_step(member), "feature_names_in_", ())]
    # LightGBM makes these names up when it is trained on an array.
    made_up = names == [f"Column_{i}" for i in range(len(names))]
    return None if made_up else names


def wire_members(
    members: Mapping[str, Fitted], target: np.ndarray | None
) -> tuple[np.ndarray, list[Wiring]]:
    """Return the union of the members' and the target's classes, and the wiring."""
    methods = {name: _read_method(name, fit.model) for name, fit in members.items()}
    meanings = {}
    for name, (_, _, labels) in methods.items():
        decoded = members[name].decoded
        meanings[name] = labels if decoded is None else decoded[labels.astype(np.intp)]
    if target is not None:
        foreign = {name: own for name, own in meanings.items() if members[name].foreign}
        meanings |= encode_like(foreign, target, len(foreign) == len(members))
    classes, columns = unite_labels(meanings, target)
    return classes, [
        Wiring(
            name=name,
            method=methods[name][0],
            kind=methods[name][1],
            labels=methods[name][2],
            columns=own_columns,
            features=feature_names(fit.model) if fit.foreign else None,
        )
        for (name, fit), own_columns in zip(members.items(), columns, strict=True)
    ]


def agreed_features(members: list[Any]) -> dict[str, Any]:
    """Return ``n_features_in_`` and ``feature_names_in_``, as far as members agree."""
    counts = {m.n_features_in_ for m in members if hasattr(m, "n_features_in_")}
    names = [feature_names(member) for member in members]
    if len(counts) != 1 or len({tuple(own) for own in names if own}) > 1:
        return {}
    agreed = {"n_features_in_": counts.pop()}
    if all(names):
        agreed["feature_names_in_"] = np.array(names[0], dtype=object)
    return agreed
