"""Whether an ensemble checks the columns of X itself, or leaves that to its members."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .._members.calling.fitted import FittedMembers
from .._members.capabilities import is_frozen
from .._members.features import agreed_features, picks_columns, refuse_reordered


class ChecksFeatures(BaseEstimator):
    """Sets ``n_features_in_`` and ``feature_names_in_``, and holds X to them."""

    prefit: bool
    n_features_in_: int

    def _reset_features(self, X: Any) -> None:
        for stale in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        if X is not None and not isinstance(X, Mapping):
            validate_data(self, X, skip_check_array=True)

    def _settle_features(self, X: Any, members: FittedMembers) -> None:
        """Correct what X showed by what the fitted members know."""
        agreed = agreed_features([member.model for member in members])
        if X is None:
            self.__dict__.update(agreed)
        elif members.several_inputs or (isinstance(X, list | tuple) and not agreed):
            # It holds inputs or lists of words, so its rows' length means nothing.
            self.__dict__.pop("n_features_in_", None)
        by_name = (member.features or picks_columns(member.model) for member in members)
        self._checks_features = X is not None and not all(by_name)

    def _check_features(self, X: Any, members: FittedMembers) -> None:
        """Refuse an X whose features are not those of ``fit``."""
        if not self._checks_features:
            fitted_elsewhere = [m for m in members if is_frozen(m.model) or self.prefit]
            refuse_reordered({m.name: m.features for m in fitted_elsewhere}, X)
        # A flat X has no features to count. Members say better what is wrong with it.
        elif not (
            getattr(X, "ndim", 2) == 1
            or isinstance(X, Mapping)
            or self._is_plain_array_of_fitted_width(X)
        ):
            validate_data(self, X, reset=False, skip_check_array=True)
        members.refuse_nan(X)

    def _is_plain_array_of_fitted_width(self, X: Any) -> bool:
        """Whether X is an array of the width seen in ``fit``, which saw no names.

        ``validate_data`` would find nothing there, yet read every member's tags: a
        quarter of the ensemble's own time for one row.
        """
        return (
            isinstance(X, np.ndarray)
            and X.shape[1:] == (getattr(self, "n_features_in_", None),)
            and not hasattr(self, "feature_names_in_")
        )

    def _check_feature_names(self, input_features: ArrayLike | None) -> None:
        if input_features is None or not self._checks_features:
            return
        given = np.asarray(input_features, dtype=object)
        if not np.array_equal(given, getattr(self, "feature_names_in_", given)):
            raise ValueError("input_features is not equal to feature_names_in_.")
        if len(given) != getattr(self, "n_features_in_", len(given)):
            raise ValueError(
                "input_features should have length equal to the number of features "
                f"({self.n_features_in_}); got {len(given)}."
            )
