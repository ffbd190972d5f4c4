"""Prediction, as the three ensembles share it. A subclass says how to fuse a block."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import ClassifierMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from .._core.blocks import Arrays, gather, map_blocks, row_blocks
from .._core.sums import weighted_mean
from .composition import inherit_tags, is_dropped, looks_fitted
from .fitting import FittableComposition
from .outputs import Outputs, call_members, warn_if_reordered
from .progress import show_blocks
from .rows import count_rows, take_rows

# Members get blocks whose stacked outputs take at most 32 MB. Much smaller ones would
# multiply each member's overhead for a call, which is milliseconds for a forest.
_STACK_SIZE = 2**22
_MAX_BLOCK_ROWS = 2**15

# (outputs of the members with positive weight, those weights) -> a row for each sample
Fuser = Callable[[Outputs, np.ndarray], Arrays]


class BaseConsensus(ClassifierMixin, TransformerMixin, FittableComposition):
    def _decide(self, outputs: Outputs, weights: np.ndarray) -> Arrays:
        """Return a block's winning columns, then whatever `_report` needs."""
        raise NotImplementedError

    def _report(self, fields: Arrays) -> None:
        """See the rest of what `_decide` returned, once for the whole call."""

    def __sklearn_tags__(self) -> Tags:
        members = [member for _, member in self._pairs()]
        return inherit_tags(super().__sklearn_tags__(), members)

    def _check_fitted(self) -> None:
        if self.__sklearn_is_fitted__():
            return
        members = [member for _, member in self._pairs() if not is_dropped(member)]
        if members and all(map(self._is_prefitted, members)):
            advice = "Call fit() first. With prefit or frozen members it needs no data."
        elif members and all(map(looks_fitted, members)):
            advice = (
                "Its members are fitted: to use them as they are, pass prefit=True and "
                "call fit(). To train clones of them, call fit(X, y)."
            )
        else:
            advice = "Call fit(X, y) first."
        raise NotFittedError(
            f"This {type(self).__name__} instance is not fitted yet. {advice}"
        )

    def _map_outputs(self, X: Any, function: Callable[[Outputs], Arrays]) -> Arrays:
        """Call the members on blocks of X, and join ``function`` of each block."""
        self._check_fitted()
        # A flat X has no features to count. Members say better what is wrong with it.
        if self._checks_features and getattr(X, "ndim", 2) != 1:
            validate_data(self, X, reset=False, skip_check_array=True)
        if any(own["features"] for own in self._wiring) and not self._checks_features:
            warn_if_reordered(self._wiring, X)
        members = list(zip(self.estimators_, self._wiring, strict=True))
        n_rows, n_classes = count_rows(X), len(self.classes_)
        block_rows = min(_STACK_SIZE // (len(members) * n_classes) + 1, _MAX_BLOCK_ROWS)
        blocks = row_blocks(n_rows or 0, block_rows)
        if len(blocks) > 1 and issparse(X) and X.format not in ("csr", "csc"):
            X = X.tocsr()  # The other formats cannot be sliced, or only slowly.

        def run(rows: slice) -> Arrays:
            if len(blocks) == 1:
                return function(call_members(members, X, n_classes))
            numbers = range(rows.start, rows.stop)
            return function(call_members(members, take_rows(X, rows), n_classes, numbers))

        results: Any = map(run, blocks)
        if self.verbose:
            results = show_blocks(results, len(blocks), type(self).__name__)
        return gather(results, blocks)

    def _fuse(self, X: Any, fuser: Fuser, tables: bool = False) -> Arrays:
        """Run ``fuser`` over X. With ``tables`` it needs K x K numbers a sample."""

        def fuse_block(outputs: Outputs) -> Arrays:
            voting = self.weights_ > 0
            weights, (_, n_rows, n_classes) = self.weights_[voting], outputs.probas.shape
            return map_blocks(
                lambda rows: fuser(outputs.take(voting, rows), weights),
                n_rows,
                n_classes * max(len(weights), n_classes if tables else 0),
                self.n_jobs,
            )

        return self._map_outputs(X, fuse_block)

    def predict(self, X: Any) -> np.ndarray:
        """Return the class that the members agree on.

        Parameters
        ----------
        X : object
            Samples, passed to the members untouched.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from ``classes_``.
        """
        winner, *rest = self._fuse(X, self._decide)
        self._report(tuple(rest))
        return self.classes_[winner]

    def _confide(self, outputs: Outputs, weights: np.ndarray) -> Arrays:
        """As `_decide`, with the winner's confidence in place of the winner."""
        winner, *rest = self._decide(outputs, weights)
        backing = outputs.probas[:, np.arange(len(winner)), winner]
        return np.minimum(weighted_mean(backing, weights), 1.0), *rest

    def predict_confidence(self, X: Any) -> np.ndarray:
        """Return the confidence in the predicted class.

        It is the weighted mean of the members' probabilities for that class or, for
        ``rule="log_pool"``, its fused probability.

        Parameters
        ----------
        X : object
            Samples, passed to the members untouched.

        Returns
        -------
        ndarray of shape (n_samples,)
            Values from 0 to 1.
        """
        confidence, *rest = self._fuse(X, self._confide)
        self._report(tuple(rest))
        return confidence

    def _stack(self, X: Any, field: str) -> np.ndarray:
        """Return one field of all members' `Outputs`, for the whole of X."""
        (by_sample,) = self._map_outputs(
            X, lambda outputs: (getattr(outputs, field).transpose(1, 0, 2),)
        )
        return by_sample.transpose(1, 0, 2)

    def member_probas(self, X: Any) -> np.ndarray:
        """Return each member's probabilities, as the array functions take them.

        They are the member's ``predict_proba``, else the softmax of its
        ``decision_function``, else its one-hot ``predict``.

        Parameters
        ----------
        X : object
            Samples, passed to the members untouched.

        Returns
        -------
        ndarray of shape (n_members, n_samples, n_classes)
            Members in the order of ``estimators_``, classes in that of ``classes_``.
        """
        return self._stack(X, "probas")

    def transform(self, X: Any) -> np.ndarray:
        """Return the members' probabilities side by side.

        Parameters
        ----------
        X : object
            Samples, passed to the members untouched.

        Returns
        -------
        ndarray of shape (n_samples, n_members * n_classes)
            The columns of the first member, then of the second, and so on.
        """
        probas = self.member_probas(X).transpose(1, 0, 2)
        return probas.reshape(len(probas), probas.shape[1] * probas.shape[2])

    def get_feature_names_out(
        self, input_features: ArrayLike | None = None
    ) -> np.ndarray:
        """Name the columns of ``transform`` as ``member__class``.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the features seen in ``fit``.

        Returns
        -------
        ndarray of shape (n_members * n_classes,)
            The names.
        """
        self._check_fitted()
        if input_features is not None and self._checks_features:
            given = np.asarray(input_features, dtype=object)
            if not np.array_equal(given, getattr(self, "feature_names_in_", given)):
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(given) != getattr(self, "n_features_in_", len(given)):
                raise ValueError(
                    "input_features should have length equal to the number of features "
                    f"({self.n_features_in_}); got {len(given)}."
                )
        names = [f"{own['name']}__{c}" for own in self._wiring for c in self.classes_]
        return np.array(names, dtype=object)
