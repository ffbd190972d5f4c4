"""All that is particular to other libraries. None of them is imported."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from .._base.nesting import innermost

# Fit parameters that hold labels: XGBoost's, LightGBM's and CatBoost's, and Keras'.
PAIRS_OF_X_AND_Y = ("eval_set", "validation_data")
# scikit-learn's and LightGBM's.
LABELS_ALONE = ("y_val", "eval_y")
# Settings that hold a number of classes, and not a class.
CLASS_COUNTS = ("num_class", "num_classes", "n_classes")
# With this method a calibrator takes any numbers in y for codes, and says nothing.
MISREADS_NUMBERS = "temperature"


def _is_from(model: Any, *packages: str) -> bool:
    return any(k.__module__.partition(".")[0] in packages for k in type(model).__mro__)


def is_catboost(model: Any) -> bool:
    return _is_from(model, "catboost")


def refuses_labels(model: Any) -> bool:
    """Whether it is known to raise an error unless y is the codes 0..K-1."""
    return _is_from(model, "xgboost", "skorch")


def for_two_classes(model: Any) -> Any:
    """Return a booster that is set up for many classes as one for two, else the model.

    XGBoost and LightGBM count the classes in y themselves only if there are over two.
    """
    if not is_booster(model):
        return model
    params = model.get_params()
    counts = [name for name in CLASS_COUNTS if (params.get(name) or 0) > 1]
    objective = params.get("objective")
    if not counts and not str(objective).startswith(("multi", "softmax")):
        return model
    # With "multi:softprob" and two classes, XGBoost's predict returns a table.
    if objective in (None, "binary:logistic", "multi:softprob"):
        objective = "multi:softmax" if _is_from(model, "xgboost") else "multiclass"
    changed = dict.fromkeys(counts or ["num_class"], 2)
    return clone(model).set_params(objective=objective, **changed)


def is_calibrator(model: Any) -> bool:
    return any(kind.__name__ == "CalibratedClassifierCV" for kind in type(model).__mro__)


def is_booster(model: Any) -> bool:
    return _is_from(model, "xgboost", "lightgbm")


def booster_leaves(model: Any, X: Any) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield three arrays for each tree of a booster's first round.

    They are the training rows in each leaf, whether the leaf raises the score above the
    tree's mean, and the leaf of each row of X.
    """
    if xgboost := _is_from(model, "xgboost"):
        found = model.apply(X, iteration_range=(0, 1)).reshape(X.shape[0], -1)
        trees = model.get_booster()[:1].get_dump(with_stats=True)
        pattern = r"(\d+):leaf=(\S+),cover=(\S+)"
    else:
        found = model.predict(X, pred_leaf=True, num_iteration=1)
        trees = map(str, model.booster_.dump_model(num_iteration=1)["tree_info"])
        pattern = r"'leaf_index': (\d+), 'leaf_value': (\S+),.*?'leaf_count': (\d+)"
    for tree, leaves in zip(trees, found.T, strict=True):
        if listed := sorted(
            tuple(map(float, leaf)) for leaf in re.findall(pattern, tree)
        ):
            numbers, values, sizes = np.transpose(listed)
            # XGBoost gives the sums of the hessians, which are all equal in this round.
            counts = np.rint(sizes * len(leaves) / sizes.sum()) if xgboost else sizes
            yield (
                counts,
                values > np.average(values, weights=sizes),
                numbers.searchsorted(leaves),
            )


class CatBoostCloner:
    """CatBoost copies its lists in ``get_params``, which ``clone`` takes for a fault."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def __sklearn_clone__(self) -> Any:
        return type(self.model)(**self.model.get_params())


def scores_pairs(model: Any) -> bool:
    """One-vs-one scores have a column for each pair: with three classes, three."""
    final = innermost(model, "final_estimator_", "estimator_")[-1]
    shape = getattr(final, "decision_function_shape", None)
    return shape == "ovo" and len(model.classes_) > 2


def known_classes(model: Any) -> Any:
    """Return ``classes_``, or None. Before it is fitted, CatBoost has an empty one."""
    classes = getattr(model, "classes_", None)
    return None if classes is None or not len(classes) else classes


def trained_columns(model: Any) -> list[str] | None:
    """Return the names of the columns that a model was trained on, if it had any."""
    attribute = "feature_names_" if is_catboost(model) else "feature_names_in_"
    names = getattr(model, attribute, None)
    names = [] if names is None else [str(name) for name in names]
    # LightGBM and CatBoost make names up when they are trained on an array.
    made_up = "{}" if is_catboost(model) else "Column_{}"
    return None if names == [made_up.format(i) for i in range(len(names))] else names


def count_features(model: Any) -> int | None:
    if is_catboost(model):  # Loaded from a file, it reports 0 features.
        return len(model.feature_names_ or ()) or None
    return getattr(model, "n_features_in_", None)


def column_positions(columns: Sequence[Any]) -> dict[str, int]:
    """Return each column's position, under every name that a model may record for it."""
    # LightGBM turns spaces into underscores, and XGBoost joins a MultiIndex's levels.
    position = {str(name).replace(" ", "_"): i for i, name in enumerate(columns)}
    position |= {
        " ".join(map(str, name)): i
        for i, name in enumerate(columns)
        if isinstance(name, tuple)
    }
    return position | {str(name): i for i, name in enumerate(columns)}


def from_tensor(output: Any) -> Any:
    """A PyTorch tensor may carry gradients, or live on another device."""
    return output.detach().cpu().double() if hasattr(output, "detach") else output


def scores_by_label(output: Any) -> list[list[tuple[Any, Any]]] | None:
    """Return (label, score) pairs for each sample, if ``output`` names its scores.

    ONNX returns ``{label: probability}``. Hugging Face pipelines return one
    ``{"label", "score"}`` record or a list of them, or ``{"labels", "scores"}``.
    """
    if not isinstance(output, list | tuple) and getattr(output, "dtype", 0) != np.dtype(
        "O"
    ):
        return None
    # A small batch may hold nothing but None.
    first: Any = next((row for row in output if row is not None), {})
    if isinstance(first, list | tuple) and first:
        first = first[0]
    if not isinstance(first, Mapping):
        return None
    return [[] if row is None else _by_label(row) for row in output]


def _by_label(row: Any) -> list[tuple[Any, Any]]:
    if not isinstance(row, Mapping):
        return [(record["label"], record["score"]) for record in row]
    if {"labels", "scores"} <= row.keys():
        return list(zip(row["labels"], row["scores"], strict=True))
    is_record = {"label", "score"} <= row.keys()
    return [(row["label"], row["score"])] if is_record else list(row.items())
