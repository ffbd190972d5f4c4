"""Which columns of X a member gets, and whether X has what it needs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.utils import _safe_indexing

from .._base.nesting import innermost, is_estimator, tags_of, unfreeze
from .._validation.tables import frame_columns
from .libraries import column_positions, count_features, trained_columns


class MissingColumnsError(ValueError):
    """X is at fault, and not the member."""

    @classmethod
    def of(cls, member: str, missing: list[str]) -> "MissingColumnsError":
        return cls(
            f"Member {member!r} was trained on the columns {missing}, which X lacks. "
            "Pass a DataFrame that has every member's columns."
        )


def feature_names(model: Any) -> list[str] | None:
    """Return the names of the columns that a model was trained on, if it had any."""
    return trained_columns(innermost(model)[0])


def picks_columns(model: Any) -> bool:
    """Whether the model starts by finding its columns by name, wherever they are in X."""
    return isinstance(innermost(model)[0], ColumnTransformer) and bool(
        feature_names(model)
    )


def select_features(
    member: str, wanted: list[str] | None, X: Any
) -> tuple[Any, list[str]]:
    """Return the ``wanted`` columns of X, and the names of any that X lacks."""
    if wanted is None or (given := frame_columns(X)) is None:
        return X, []
    found, missing = _find_features(wanted, given)
    if not found:
        raise MissingColumnsError.of(member, missing)
    whole = found == list(range(len(given)))
    return X if whole else _safe_indexing(X, found, axis=1), missing


def _find_features(wanted: list[str], given: list[Any]) -> tuple[list[int], list[str]]:
    position = column_positions(given)
    found = [position[name] for name in wanted if name in position]
    return found, [name for name in wanted if name not in position]


def refuse_reordered(features: dict[str, list[str] | None], X: Any) -> None:
    """Columns in a new order can be put right only for members that know their names.

    ``features`` has the columns that each of the members trained elsewhere knows.
    """
    nameless = [name for name, columns in features.items() if columns is None]
    if len(nameless) in (0, len(features)) or (given := frame_columns(X)) is None:
        return
    for name, columns in features.items():
        found, _ = _find_features(columns or [], given)
        if len(found) == len(given) and found != sorted(found):
            raise ValueError(
                f"X has the columns of member {name!r} in another order. The members "
                f"{nameless} have no feature names, and would read them by position. "
                f"Order the columns as {columns}."
            )


def agreed_features(models: Sequence[Any]) -> dict[str, Any]:
    """Return ``n_features_in_`` and ``feature_names_in_``, as far as members agree."""
    counts = {count_features(innermost(m)[0]) or count_features(m) for m in models} - {
        None
    }
    names = [feature_names(model) for model in models]
    if len(counts) != 1 or len({tuple(columns) for columns in names if columns}) > 1:
        return {}
    agreed: dict[str, Any] = {"n_features_in_": counts.pop()}
    if all(names):
        agreed["feature_names_in_"] = np.array(names[0], dtype=object)
    return agreed


def refuses_nan(model: Any) -> bool:
    """Whether its tags say so. Only those of scikit-learn's plain models are reliable."""
    model = unfreeze(model)
    tags = tags_of(model) if type(model).__module__.startswith("sklearn.") else None
    if tags is None or tags.input_tags.allow_nan or tags.no_validation:
        return False
    return not any(map(is_estimator, model.get_params().values()))
