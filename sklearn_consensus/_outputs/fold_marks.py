"""The folds in which outputs were made, in a form that can be cut with their rows."""

from typing import NamedTuple

import numpy as np

from .._validation.labels import ABSENT


class FoldMarks(NamedTuple):
    # (n_samples,): the fold whose members gave each row's outputs, or ABSENT.
    tested: np.ndarray
    # (n_samples, n_folds): whether each fold trained on each row. None if every fold
    # trained on all rows that it did not test, as in KFold and unlike TimeSeriesSplit.
    trained: np.ndarray | None = None

    def take(self, rows: slice | np.ndarray) -> "FoldMarks":
        trained = None if self.trained is None else self.trained[rows]
        return FoldMarks(self.tested[rows], trained)

    def among(self, n_samples: int, rows: slice | np.ndarray) -> "FoldMarks":
        """Place these ``rows`` among further samples, which were in no fold."""
        tested, trained = np.full(n_samples, ABSENT), None
        tested[rows] = self.tested
        if self.trained is not None:
            trained = np.zeros((n_samples, self.trained.shape[1]), bool)
            trained[rows] = self.trained
        return FoldMarks(tested, trained)
