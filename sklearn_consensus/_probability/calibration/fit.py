"""Learn a pool from members' outputs and the true classes."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count

import numpy as np
from scipy.sparse import csr_array

from ..ordering import ReadRows
from .dependence import discount_copies, has_unlike_folds
from .design import row_size
from .folds import N_FOLDS, Partition
from .limits import check_size_of_labels, check_size_of_probas
from .model import FittedPool
from .prune import drop_redundant, drop_unskilled
from .refit import Solution
from .sample import Sample, as_labels, make_label_sample, make_sample
from .search import choose_penalties, cross_validate, first_penalties
from .shares import measure_shares
from .solve import Problem

Progress = Callable[[str], None]
Keep = Callable[[Solution], None]

# Folds of fewer rows tell nothing, and of more add nothing but time.
_FEWEST_ROWS, _MOST_ROWS = 20, 10_000
# Rows that hold many numbers are searched in smaller folds: about this many numbers, but
# at least this many rows, and this share of all rows.
_SEARCHED_NUMBERS, _SEARCHED_ROWS, _SEARCHED_SHARE = 1_400_000, 200, 1 / 16
_TOLERANCE = 1e-6


def _rows_to_search(sample: Sample) -> int:
    n_rows = _SEARCHED_NUMBERS // row_size(sample)
    return min(
        max(n_rows, _SEARCHED_ROWS, int(_SEARCHED_SHARE * len(sample.y))), _MOST_ROWS
    )


def _prepare(
    sample: Sample, alpha: float | str, progress: Progress
) -> tuple[Problem, np.ndarray, np.ndarray]:
    """Return the problem on the members to use, its penalties, and a first model."""
    if sample.n_answers.any():  # Nothing is known of a member that never answered.
        sample = sample.with_members(np.flatnonzero(sample.n_answers))
    if sample.weight.sum() < _FEWEST_ROWS or sample.row_keys.max() + 1 < N_FOLDS:
        problem = Problem(sample)
        return problem, first_penalties(sample, alpha), problem.soft_vote

    thinned = sample.thinned(_rows_to_search(sample))
    searched = discount_copies(thinned)
    penalties = first_penalties(searched, alpha)
    progress(f"cross-validating on {len(searched.y):,} distinct rows")
    best = drop_unskilled(cross_validate(Problem(searched), penalties))
    if alpha == "auto":
        progress("choosing the penalties")
        best = choose_penalties(best)
    progress("choosing the members")
    best = drop_redundant(best)
    problem = best.problem
    if thinned is not sample:
        kept = np.flatnonzero(np.isin(sample.members, problem.sample.members))
        problem = Problem(discount_copies(sample.with_members(kept)))
    return problem, best.penalties, best.models.mean(axis=0)


def fit_pool(
    read: ReadRows,
    shape: tuple[int, int, int],
    y: np.ndarray,
    sample_weight: np.ndarray,
    alpha: float | str,
    *,
    partition: Partition | None = None,
    progress: Progress | None = None,
    keep: Keep | None = None,
) -> FittedPool:
    """Fit the model that ``apply_pool`` takes.

    Parameters
    ----------
    read : callable
        Takes row numbers, in any order, and returns a fresh float64 array of shape
        (n_members, n_rows, n_classes), with a row of NaN where a member is absent.
    shape : tuple
        (n_members, n_samples, n_classes).
    y : ndarray of shape (n_samples,)
        Each sample's true column.
    sample_weight : ndarray of shape (n_samples,)
        Non-negative and not all zero. They count as repeated rows, and are scaled up
        if the positive ones average under 1.
    alpha : "auto" or float
        A positive factor on the penalties that "auto" chooses by cross-validation.
    partition : Partition, optional
        The rows that stay together in it. By default all rows count as independent.
    progress : callable, optional
        Gets a line of text at each stage, and after each pass of the last fit.
    keep : callable, optional
        Gets the ``Solution``, from which the pool can be fitted again in little time.
    """
    rows = np.flatnonzero(sample_weight)
    labels = as_labels(read, shape, rows)
    if labels is not None:
        if partition is not None:
            partition = partition._replace(parts=partition.parts[rows])
        return fit_pool_on_labels(
            labels,
            shape[2],
            y[rows],
            sample_weight[rows],
            alpha,
            partition=partition,
            progress=progress,
            keep=keep,
        )
    check_size_of_probas(shape[0], len(rows), shape[2])
    progress = progress or _ignore
    progress(f"sorting {len(rows):,} rows")
    return _fit(
        make_sample(read, shape, y, sample_weight, partition),
        partition,
        alpha,
        progress,
        keep,
    )


def fit_pool_on_labels(
    answers: csr_array,
    n_classes: int,
    y: np.ndarray,
    sample_weight: np.ndarray,
    alpha: float | str,
    *,
    partition: Partition | None = None,
    progress: Progress | None = None,
    keep: Keep | None = None,
) -> FittedPool:
    """Fit as ``fit_pool`` does, on labels in the sparse matrix of ``answers.py``.

    Time and memory follow the number of answers.
    """
    rows = np.flatnonzero(sample_weight)
    n_answers = int(np.diff(answers.indptr)[rows].sum())
    check_size_of_labels(answers.shape[1] // n_classes, len(rows), n_classes, n_answers)
    progress = progress or _ignore
    progress(f"sorting {len(rows):,} rows")
    return _fit(
        make_label_sample(answers, n_classes, y, sample_weight, partition),
        partition,
        alpha,
        progress,
        keep,
    )


def _ignore(message: str) -> None:
    pass


def _fit(
    sample: Sample,
    partition: Partition | None,
    alpha: float | str,
    progress: Progress,
    keep: Keep | None,
) -> FittedPool:
    if partition is not None and not partition.by_groups and has_unlike_folds(sample):
        # Weights may be meant to favour a class, which takes a bias.
        sample = replace(sample, corrected=False, biased=partition.is_weighted)
    shares = np.zeros(len(sample.members))
    problem, penalties, start = _prepare(sample, alpha, progress)
    offered, sample = sample, problem.sample
    progress(
        f"fitting {len(sample.members):,} members on {len(sample.y):,} distinct rows"
    )
    passes = count(1)

    def report(loss: float) -> None:
        progress(f"pass {next(passes)}, log loss {loss / sample.weight.sum():.5f}")

    solution = problem.solve(
        start[None], sample.weight[None], penalties, _TOLERANCE, report
    )
    model = problem.export(solution[0])
    shares[sample.members] = measure_shares(model, sample)
    if keep is not None:
        keep(Solution(offered, sample, penalties, solution[0]))
    return problem.in_input_order(model) | {
        "shares": shares,
        "penalties": penalties.copy(),
        "bias_was_held": np.array(sample.bias_restraint > 1),
    }
