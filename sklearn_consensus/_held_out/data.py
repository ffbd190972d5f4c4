"""What a ``fit`` was given, checked and sorted by whom it is for."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._members.estimator_list import NamedEstimators, name_members
from .fit_params import Routes, route, route_members
from .folds import Fold
from .groups import number_groups
from .splitting import Split, make_enough_splits, make_splits


@dataclass(frozen=True)
class TrainingData:
    X: Any
    y: Any  # an array of the user's labels, masked where there is none; or None
    sample_weight: Any  # for what is learned from the members' outputs
    member_params: Routes
    cv_params: Mapping[str, Any]  # for the splitter, such as the groups
    weights_for_all: Any = None  # the argument sample_weight, which members may have got
    order: list[Any] | None = None  # of the classes, if y was an ordered Categorical

    def split(self, cv: Any, all_folds: bool = True) -> list[Split]:
        """Without ``all_folds``, "auto" gives only the folds that a combiner needs."""
        if all_folds:
            return make_splits(cv, self.X, self.y, self.cv_params)
        return make_enough_splits(cv, self.X, self.y, self.cv_params, self.sample_weight)

    def number_groups(self, n_samples: int | None = None) -> np.ndarray | None:
        """Return a number for each sample's group. Without y, pass ``n_samples``."""
        groups: Any = self.cv_params.get("groups")
        if np.ndim(groups) != 1:
            return None
        return number_groups(groups, len(self.y) if n_samples is None else n_samples)

    def in_fold(self, fold: Fold) -> "TrainingData":
        """Return the data of the fold's training rows."""
        return TrainingData(
            fold.X_train,
            self.y[fold.train],
            fold.take_params({"weights": self.sample_weight})["weights"],
            {name: fold.take_params(p) for name, p in self.member_params.items()},
            fold.take_params(self.cv_params),
        )


def read_arguments(
    function: str,
    estimators: Any,
    unfitted: NamedEstimators,
    X: Any,
    labels: np.ndarray | None,
    cv: Any,
    params: Mapping[str, Any] | None,
    groups: Any,
) -> TrainingData:
    """Return the data of a function that takes ``params`` and ``groups``."""
    params = params or {}
    router = partial(route_members, function, unfitted, cv=cv)
    member_params, cv_params = route(router, name_members(estimators), unfitted, params)
    cv_params = cv_params if groups is None else {**cv_params, "groups": groups}
    return TrainingData(X, labels, params.get("sample_weight"), member_params, cv_params)
