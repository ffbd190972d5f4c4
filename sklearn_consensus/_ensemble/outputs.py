"""The one place where members are called, and their outputs checked and aligned."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np
from scipy.special import softmax
from sklearn.utils import _safe_indexing

from .._core.warn import warn
from .._validation.arrays import as_numbers, frame_columns
from .._validation.values import normalise_probas
from .rows import count_rows


class Wiring(TypedDict):
    """How to read one fitted member. A plain dict, because it is pickled."""

    name: str
    method: str  # the member's attribute to call
    kind: str  # what that returns: "proba", "score" or "label"
    labels: np.ndarray  # the member's own name for each of its columns
    columns: np.ndarray  # where they go among the ensemble's classes
    features: list[str] | None  # the DataFrame columns that it was trained on


class Outputs(NamedTuple):
    """Stacks of shape (n_members, n_samples, n_classes)."""

    probas: np.ndarray
    # What ranks are taken from: raw decision values, since softmax can round to a tie.
    scores: np.ndarray

    def take(self, members: np.ndarray, rows: slice) -> "Outputs":
        """Copy the members in a mask, for some rows, into the layout of the kernels."""
        probas = np.ascontiguousarray(self.probas[members, rows])
        if self.scores is self.probas:
            return Outputs(probas, probas)
        return Outputs(probas, np.ascontiguousarray(self.scores[members, rows]))


def call_members(
    members: Sequence[tuple[Any, Wiring]],
    X: Any,
    n_classes: int,
    row_numbers: Sequence[int] | np.ndarray | None = None,
) -> Outputs:
    """Collect the members' outputs. ``row_numbers`` name the rows of X in errors."""
    n_rows = count_rows(X)
    probas, raw = np.empty((len(members), 0, n_classes)), {}
    if n_rows == 0:
        return Outputs(probas, probas)

    def locate(m: int, row: int) -> str:
        number = row if row_numbers is None else row_numbers[row]
        return f"the output of member {members[m][1]['name']!r}, at row {number}"

    for m, (member, wiring) in enumerate(members):
        table = _as_table(_call(member, wiring, X), wiring, n_rows)
        if m == 0:
            n_rows = len(table)
            probas = np.empty((len(members), n_rows, n_classes))
        if wiring["kind"] == "label" and (bad := ~table.any(axis=1)).any():
            raise ValueError(
                f"Unknown label in {locate(m, int(bad.argmax()))}. The member's predict "
                "must return labels from its classes_."
            )
        if wiring["kind"] == "score":
            if (bad := np.isnan(table).any(axis=1)).any():
                raise ValueError(
                    f"NaN in {locate(m, int(bad.argmax()))}. Repair the member or its "
                    "input, or drop it."
                )
            raw[m] = table
            table = scores_to_probas(table)
        _spread(table, wiring["columns"], 0.0, probas[m])
    normalise_probas(probas, locate)

    scores = probas.copy() if raw else probas
    for m, table in raw.items():
        _spread(table, members[m][1]["columns"], -np.inf, scores[m])
    return Outputs(probas, scores)


def scores_to_probas(scores: np.ndarray) -> np.ndarray:
    """Softmax, in which infinite scores are merely very large."""
    return softmax(scores.clip(-1e300, 1e300), axis=1)


def _spread(table: np.ndarray, columns: np.ndarray, fill: float, out: np.ndarray) -> None:
    if columns.tolist() == list(range(out.shape[1])):
        out[:] = table
    else:
        out[:] = fill
        out[:, columns] = table


def select_features(wiring: Wiring, X: Any) -> tuple[Any, list[str]]:
    """Return the member's own columns of X, and the names of any that X lacks."""
    if wiring["features"] is None or (given := frame_columns(X)) is None:
        return X, []
    found, missing = _find_features(wiring["features"], given)
    if not found:
        raise ValueError(_lacks(wiring, missing))
    whole = found == list(range(len(given)))
    return X if whole else _safe_indexing(X, found, axis=1), missing


def warn_if_reordered(wiring: Sequence[Wiring], X: Any) -> None:
    """Columns in a new order are put right only for members that know their names."""
    nameless = [own["name"] for own in wiring if own["features"] is None]
    if not nameless or (given := frame_columns(X)) is None:
        return
    for own in wiring:
        found, _ = _find_features(own["features"] or [], given)
        if len(found) == len(given) and found != sorted(found):
            warn(
                f"X has the columns of member {own['name']!r} in another order. Members "
                f"{nameless} have no feature names and get X as it is, which is wrong if "
                f"they read it by position. Order the columns as {own['features']}.",
                UserWarning,
            )
            return


def _call(member: Any, wiring: Wiring, X: Any) -> Any:
    X, missing = select_features(wiring, X)
    try:
        return getattr(member, wiring["method"])(X)
    except Exception as error:
        # Missing columns are left to the member, since a pipeline may not use them.
        if missing:
            raise ValueError(_lacks(wiring, missing)) from error
        error.add_note(f"Raised by member {wiring['name']!r}.")
        raise


def _find_features(wanted: list[str], given: list[Any]) -> tuple[list[int], list[str]]:
    # XGBoost records names as text, and LightGBM also turns spaces into underscores.
    position = {str(name).replace(" ", "_"): i for i, name in enumerate(given)}
    position |= {str(name): i for i, name in enumerate(given)}
    found = [position[name] for name in wanted if name in position]
    return found, [name for name in wanted if name not in position]


def _lacks(wiring: Wiring, missing: list[str]) -> str:
    return (
        f"Member {wiring['name']!r} was trained on the columns {missing}, which X "
        "lacks. Pass a DataFrame that has every member's columns."
    )


def _as_table(output: Any, wiring: Wiring, n_rows: int | None) -> np.ndarray:
    """Return float64 of shape (n_rows, the member's own classes)."""
    labels, source = wiring["labels"], f"The output of member {wiring['name']!r}"
    if hasattr(output, "detach"):  # a PyTorch tensor
        output = output.detach().cpu().double()
    if wiring["kind"] == "label":
        table = _one_hot(np.asarray(output), labels, source)
    else:
        table = np.asarray(as_numbers(output, source), np.float64)
        names = frame_columns(output)
        if names and names != list(range(len(names))) and set(names) == set(labels):
            table = table[:, [names.index(label) for label in labels.tolist()]]
    shape = table.shape
    if len(labels) == 2 and table.ndim > 0 and shape[1:] in ((), (1,)):
        second = table.ravel()
        first = 1 - second if wiring["kind"] == "proba" else np.zeros_like(second)
        table = np.column_stack([first, second])
    if table.shape[1:] != labels.shape or n_rows not in (None, len(table)):
        raise ValueError(
            f"{source} has the shape {shape}, but must have a row for each sample and "
            f"a column for each of its classes: ({n_rows or 'n_samples'}, "
            f"{len(labels)}). Check its classes, or reshape it in a FunctionClassifier."
        )
    return table


def _one_hot(predicted: np.ndarray, labels: np.ndarray, source: str) -> np.ndarray:
    if predicted.ndim == 0 or predicted.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"{source} has the shape {predicted.shape}, but predict must return one "
            "label for each sample. For scores, use a FunctionClassifier."
        )
    return (predicted.reshape(-1, 1) == labels).astype(np.float64)
