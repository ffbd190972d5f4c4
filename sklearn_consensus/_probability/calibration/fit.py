"""Learn a pool from members' outputs and the true classes."""

import numpy as np
from scipy.sparse import csr_array

from ..ordering import Reader
from .design import rows_in_cache
from .model import Model
from .prune import drop_redundant, drop_unskilled
from .sample import N_FOLDS, Sample, make_label_sample, make_sample
from .search import UNIT_PENALTIES, choose_penalties, cross_validate, first_penalties
from .shares import measure_shares
from .solve import Problem

# Folds of fewer rows tell nothing, and of more add nothing but time.
_FEWEST_ROWS, _MOST_ROWS = 20, 10_000
_TOLERANCE = 1e-6


def _prepare(
    sample: Sample, alpha: float | str
) -> tuple[Problem, np.ndarray, np.ndarray]:
    """Return the problem on the members to use, its penalties, and a first model."""
    penalties = UNIT_PENALTIES * (1.0 if alpha == "auto" else float(alpha))
    if sample.n_answers.any():  # Nothing is known of a member that never answered.
        sample = sample.with_members(np.flatnonzero(sample.n_answers))
    if sample.weight.sum() < _FEWEST_ROWS or sample.groups.max() + 1 < N_FOLDS:
        problem = Problem(sample)
        return problem, penalties, problem.soft_vote

    searched = sample.thinned(min(max(rows_in_cache(sample), 200), _MOST_ROWS))
    if alpha == "auto":
        penalties = first_penalties(searched)
    best = drop_unskilled(cross_validate(Problem(searched), penalties))
    if alpha == "auto":
        best = choose_penalties(best)
    best = drop_redundant(best)
    problem = best.problem
    if searched is not sample:
        kept = np.flatnonzero(np.isin(sample.members, problem.sample.members))
        problem = Problem(sample.with_members(kept))
    return problem, best.penalties, best.models.mean(axis=0)


def fit_pool(
    read: Reader,
    shape: tuple[int, int, int],
    y: np.ndarray,
    sample_weight: np.ndarray,
    alpha: float | str,
) -> Model:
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
    """
    return _fit(make_sample(read, shape, y, sample_weight), alpha)


def fit_pool_on_labels(
    answers: csr_array,
    n_classes: int,
    y: np.ndarray,
    sample_weight: np.ndarray,
    alpha: float | str,
) -> Model:
    """Fit as ``fit_pool`` does, on labels in the sparse matrix of ``answers.py``.

    Time and memory follow the number of answers.
    """
    return _fit(make_label_sample(answers, n_classes, y, sample_weight), alpha)


def _fit(sample: Sample, alpha: float | str) -> Model:
    shares = np.zeros(len(sample.members))
    problem, penalties, start = _prepare(sample, alpha)
    sample = problem.sample
    solution = problem.solve(start[None], sample.weight[None], penalties, _TOLERANCE)
    model = problem.export(solution[0])
    shares[sample.members] = measure_shares(model, sample)
    order = np.searchsorted(np.sort(sample.members), sample.members)
    columns = np.argsort(sample.classes)
    model["bias"] = model["bias"][columns]
    model["correction"] = model["correction"].take(columns, axis=1).take(columns, axis=2)
    return model | {"order": order, "shares": shares, "penalties": penalties.copy()}
