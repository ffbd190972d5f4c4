"""The classes, and where each member's columns go among them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import type_of_target

from .._core.warn import warn


def is_null(value: Any) -> bool:
    # Compared with itself, NaN is unequal, and pandas' NA gives NA.
    return value is None or (value == value) is not True


def _has_gaps(y: Any) -> bool:
    if hasattr(y, "isna"):
        return bool(np.any(y.isna()))
    if hasattr(y, "__array__"):
        values = np.asarray(y)
        if values.dtype != object:
            return values.dtype.kind == "f" and bool(np.isnan(values).any())
        y = values.ravel().tolist()
    cells = y if isinstance(y, list | tuple) else ()
    return any(is_null(cell) for cell in cells if not hasattr(cell, "shape"))


def check_target(y: Any) -> np.ndarray:
    """Return one class label for each sample, in the user's own type."""
    if _has_gaps(y):
        raise ValueError("Input y contains NaN. Drop the samples that have no label.")
    if hasattr(y, "__array__"):
        y = np.asarray(y)
        if y.dtype.kind == "f":
            assert_all_finite(y, input_name="y")
    kind = type_of_target(y, input_name="y")
    if kind in ("multilabel-indicator", "multiclass-multioutput"):
        raise ValueError(
            f"y must hold one class for each sample; got a {kind} target. Wrap the "
            "estimator in MultiOutputClassifier or ClassifierChain, or undo a one-hot "
            "encoding with argmax."
        )
    if kind not in ("binary", "multiclass"):
        raise ValueError(
            f"Unknown label type: {kind}. y must hold discrete classes, such as "
            "integers or strings. For a continuous target use a regressor."
        )
    return column_or_1d(y, warn=True)


def is_text(labels: np.ndarray) -> bool:
    return any(isinstance(label, str | bytes) for label in labels.tolist())


def are_codes(labels: np.ndarray) -> bool:
    """Whether the labels are 0..K-1."""
    return set(labels.tolist()) == set(range(len(labels)))


def stated_order(y: Any) -> list[Any]:
    """Return the categories of a pandas Categorical or a polars Enum, in code order."""
    dtype: Any = getattr(y, "dtype", None)
    ordered = type(dtype).__name__ in ("CategoricalDtype", "Enum")
    return list(dtype.categories) if ordered else []


def _natural(label: Any) -> tuple[Any, ...]:
    text = str(label)
    if re.fullmatch(r"[-+]?\d+(\.\d*)?", text):
        return "", float(text)
    parts = re.split(r"(\d+)", text)
    return tuple(int(part) if i % 2 else part for i, part in enumerate(parts))


def warn_of_two_readings(
    who: str, classes: np.ndarray, fix: str, orders: Iterable[Sequence[Any]] = ()
) -> None:
    """Warn if codes that are read as sorted ``classes`` could follow another order."""
    taken = classes.tolist()
    known = set(taken)
    for order in [sorted(taken, key=_natural) if is_text(classes) else taken, *orders]:
        other = [label for label in order if label in known]
        if len(other) == len(taken) and other != taken:
            warn(
                f"{who} are matched by position to {preview(classes)}, the sorted order "
                f"that LabelEncoder gives. They could also mean {preview(other)}. {fix}",
                UserWarning,
            )
            return


def encode_like(
    members: Mapping[str, np.ndarray], target: np.ndarray, all_fitted: bool
) -> dict[str, np.ndarray]:
    """Turn fitted members' K labels into codes, if the target is the codes 0..K-1.

    Stacking, cross_val_predict and others encode y like that before they call fit.
    Numbers could also be different classes, so they are recoded only when no member is
    trained on y, and with a warning.
    """
    named = {name: own for name, own in members.items() if is_text(own)}
    text = bool(named)
    if not text and all_fitted:
        named = dict(members)
    if not named or target.dtype.kind not in "iu" or not are_codes(target):
        return {}
    known = np.unique(np.concatenate(list(named.values())))
    if len(known) != len(target) or are_codes(known):
        return {}
    if text:
        fix = "Pass y in the members' own labels."
        warn_of_two_readings("The codes in y", known, fix, map(list, named.values()))
    else:
        warn(
            f"y holds {preview(target)} and the fitted members know {preview(known)}. "
            "y is taken to be their classes encoded in sorted order, as stacking and "
            "cross_val_predict pass it.",
            UserWarning,
        )
    return {name: known.searchsorted(own) for name, own in named.items()}


def unite_labels(
    members: Mapping[str, np.ndarray],
    target: np.ndarray | None,
    target_order: Sequence[Any] = (),
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the sorted union of all labels, and each member's columns in it."""
    sources = [*([] if target is None else [target]), *members.values()]
    text = [labels for labels in sources if is_text(labels)]
    if text and target is not None and not is_text(target):
        name = next(name for name, labels in members.items() if is_text(labels))
        raise ValueError(
            f"y holds numbers, but member {name!r} has the text classes "
            f"{preview(members[name])}. Pass y in the member's labels, or call fit() "
            "without data and wrap the ensemble in FrozenEstimator."
        )
    sources = text or sources
    classes = np.unique(np.concatenate(sources))
    if not text:
        # XGBoost's 0 and 1 must not turn the user's False and True into integers.
        own_type = classes.astype(sources[0].dtype)
        classes = own_type if np.array_equal(own_type, classes) else classes
    position = {label: i for i, label in enumerate(classes.tolist())}

    columns, coded = [], []
    for name, labels in members.items():
        if not text or is_text(labels):
            columns.append(np.array([position[label] for label in labels.tolist()]))
        elif are_codes(labels) and len(labels) == len(classes):
            columns.append(labels.astype(np.intp))
            coded.append(name)
        else:
            raise ValueError(
                f"Member {name!r} has the classes {preview(labels)}, which cannot be "
                f"matched to {preview(classes)}. Name its columns with "
                "FunctionClassifier(member.predict_proba, classes=[...])."
            )
    if coded:
        warn_of_two_readings(
            f"The codes of members {preview(coded)}",
            classes,
            "State which with FunctionClassifier(member.predict_proba, classes=[...]).",
            [target_order, *(labels.tolist() for labels in text)],
        )
    return classes, columns


def refuse_unrelated(
    classes: np.ndarray, columns: Mapping[str, np.ndarray], target: np.ndarray | None
) -> None:
    """Refuse a member of several classes, none of which y or another member has."""
    sources = np.bincount(np.concatenate(list(columns.values())), minlength=len(classes))
    if target is not None:
        sources += np.isin(classes, target)
    for name, own in columns.items():
        if 1 < len(own) < len(classes) and (sources[own] == 1).all():
            raise ValueError(
                f"Member {name!r} has the classes {preview(classes[own])}, and shares "
                f"none with the other members or y: {preview(np.delete(classes, own))}. "
                "If it only names them differently, rename its columns with "
                "FunctionClassifier(member.predict_proba, classes=[...]). If they are "
                "further classes, pass fit a y that holds them."
            )


def preview(labels: np.ndarray | Sequence[Any]) -> str:
    more = f" and {len(labels) - 20} more" if len(labels) > 20 else ""
    first = labels[:20]
    return f"{first.tolist() if isinstance(first, np.ndarray) else list(first)}{more}"
