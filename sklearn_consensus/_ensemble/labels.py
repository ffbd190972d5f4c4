"""The ensemble's classes, and where each member's columns go among them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import type_of_target

from .._core.warn import warn
from .rows import count_rows


def check_target(y: Any, X: Any) -> np.ndarray:
    """Return one class label for each row of X, in the user's own type."""
    if hasattr(y, "isna") and np.any(y.isna()):
        raise ValueError("Input y contains NaN. Drop the samples that have no label.")
    if hasattr(y, "__array__"):
        y = np.asarray(y)
        if y.dtype.kind == "f":
            assert_all_finite(y, input_name="y")
    kind = type_of_target(y, input_name="y")
    if kind in ("multilabel-indicator", "multiclass-multioutput"):
        raise ValueError(
            f"y must hold one class for each sample; got a {kind} target. Wrap the "
            "estimator in MultiOutputClassifier, or undo a one-hot encoding with argmax."
        )
    if kind not in ("binary", "multiclass"):
        raise ValueError(
            f"Unknown label type: {kind}. y must hold discrete classes, such as "
            "integers or strings. For a continuous target use a regressor."
        )
    labels = column_or_1d(y, warn=True)
    if count_rows(X) not in (None, len(labels)):
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {count_rows(X)} and "
            f"{len(labels)}. Give one label for each row."
        )
    return labels


def is_text(labels: np.ndarray) -> bool:
    return any(isinstance(label, str | bytes) for label in labels.tolist())


def are_codes(labels: np.ndarray) -> bool:
    """Whether the labels are 0..K-1."""
    return set(labels.tolist()) == set(range(len(labels)))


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
    if not text:
        warn(
            f"y holds {_preview(target)} and the fitted members know {_preview(known)}. "
            "y is taken to be their classes encoded in sorted order, as stacking and "
            "cross_val_predict pass it.",
            UserWarning,
        )
    return {name: known.searchsorted(own) for name, own in named.items()}


def unite_labels(
    members: Mapping[str, np.ndarray], target: np.ndarray | None
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the sorted union of all labels, and each member's columns in it."""
    sources = [*([] if target is None else [target]), *members.values()]
    text = [labels for labels in sources if is_text(labels)]
    if text and target is not None and not is_text(target):
        name = next(name for name, labels in members.items() if is_text(labels))
        raise ValueError(
            f"y holds numbers, but member {name!r} has the text classes "
            f"{_preview(members[name])}. Pass y in the member's labels, or call fit() "
            "without data and wrap the ensemble in FrozenEstimator."
        )
    sources = text or sources
    classes = np.unique(np.concatenate(sources))
    if not text:
        # XGBoost's 0 and 1 must not turn the user's False and True into integers.
        own_type = classes.astype(sources[0].dtype)
        classes = own_type if np.array_equal(own_type, classes) else classes
    position = {label: i for i, label in enumerate(classes.tolist())}

    columns = []
    for name, labels in members.items():
        if not text or is_text(labels):
            columns.append(np.array([position[label] for label in labels.tolist()]))
        elif are_codes(labels) and len(labels) == len(classes):
            columns.append(labels.astype(np.intp))
        else:
            raise ValueError(
                f"Member {name!r} has the classes {_preview(labels)}, which cannot be "
                f"matched to {_preview(classes)}. Name its columns with "
                "FunctionClassifier(member.predict_proba, classes=[...])."
            )
    return classes, columns


def warn_of_unseen(classes: np.ndarray, columns: Mapping[str, np.ndarray]) -> None:
    gaps = [
        f"{name!r} never saw {_preview(np.delete(classes, seen))}"
        for name, seen in columns.items()
        if len(seen) < len(classes)
    ]
    if gaps:
        more = f"; and {len(gaps) - 10} more members" if len(gaps) > 10 else ""
        warn(
            f"Members know different classes: {'; '.join(gaps[:10])}{more}. A member "
            "gives an unseen class probability 0 and ranks it last. Such a 0 is a veto "
            "under 'product', 'min' and Yayambo. If the members only name the classes "
            "differently, wrap them in FunctionClassifier with the right names.",
            UserWarning,
        )


def _preview(labels: np.ndarray) -> str:
    more = f" and {len(labels) - 20} more" if len(labels) > 20 else ""
    return f"{labels[:20].tolist()}{more}"
