"""The one loop over folds."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.utils import _safe_indexing, indexable

from .._members.jobs import run_jobs
from .._members.rows import count_rows, holds_inputs, take_rows
from .splitting import Split

_Result = TypeVar("_Result")


class Fold(NamedTuple):
    X_train: Any
    X_test: Any
    train: np.ndarray
    test: np.ndarray
    n_samples: int

    def take_params(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Cut the fit parameters that have an entry for each sample."""
        taken = {}
        for key, value in params.items():
            if hasattr(value, "__array__") and not hasattr(value, "__getitem__"):
                value = np.asarray(value)
            by_row = count_rows(value) == self.n_samples
            taken[key] = take_rows(value, self.train) if by_row else value
        return taken


def _make_fold(X: Any, split: Split, n_samples: int, pairwise: bool) -> Fold:
    several = holds_inputs(X, n_samples)
    if not several and not isinstance(X, Mapping):
        (X,) = indexable(X)
    if count_rows(X, several) != n_samples:
        raise ValueError(
            f"X cannot be cut into folds, as it does not have {n_samples} rows like y. "
            "If it holds several inputs, give each a row for every sample."
        )
    parts = [take_rows(X, rows, several) for rows in split]
    if pairwise:
        shape = np.shape(X)
        if len(shape) != 2 or shape[0] != shape[1]:
            raise ValueError(
                "A member takes a precomputed kernel or distances, so X must be a square "
                f"matrix; got the shape {shape}."
            )
        arrays = (np.asarray(p) if isinstance(p, list) else p for p in parts)
        parts = [_safe_indexing(array, split[0], axis=1) for array in arrays]
    return Fold(parts[0], parts[1], *split, n_samples)


def _run_fold(task: Callable[[Fold], _Result], *data: Any) -> _Result:
    return task(_make_fold(*data))


def run_folds(
    tasks: Mapping[str, Callable[[Fold], _Result]],
    X: Any,
    n_samples: int,
    splits: list[Split],
    *,
    pairwise: bool,
    n_jobs: int | None,
    title: str | None = None,
) -> dict[str, list[_Result]]:
    """Run each task on each fold. A ``pairwise`` X keeps only the training columns."""
    jobs = {
        f"{name}, fold {i}": partial(_run_fold, task, X, split, n_samples, pairwise)
        for name, task in tasks.items()
        for i, split in enumerate(splits, 1)
    }
    results = iter(run_jobs(jobs, n_jobs, title))
    return {name: [next(results) for _ in splits] for name in tasks}
