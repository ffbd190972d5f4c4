"""Yayambo on arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.blocks import Arrays, map_blocks
from .._core.docs import shared_docs
from .._core.ratios import as_integers, relative_weights
from .._core.threads import stop_if_abandoned
from .._validation.arrays import check_one_sample, open_stack
from .._validation.options import (
    check_count,
    check_n_jobs,
    check_non_negative,
    check_option,
    check_weights,
    voting_members,
)
from .._validation.values import read_probas
from .negotiation import negotiate
from .rounds import load_sample, make_work, play_round
from .tempering import SAFE_RANGE, negotiate_in_logs, negotiate_tempered
from .ties import put_first_in_place, settle_ties_in_place

# Operations after which a kernel hands back to Python, which can then see Ctrl-C.
_SLICE = 2 * 10**8

_OUTPUTS = ("consensus", "tempered")

# tol, max_rounds, smoothing, labels_only, and the operations between pauses.
_Settings = tuple[float, int, float, bool, int]


@shared_docs
@dataclass(frozen=True, kw_only=True, eq=False)
class YayamboResult:
    """The result of :func:`yayambo`.

    Attributes
    ----------
    $fused
    n_rounds : ndarray of shape (n_samples,)
        Rounds that each sample took.
    converged : ndarray of shape (n_samples,)
        False where ``max_rounds`` came before the change fell below ``tol``.

    See Also
    --------
    yayambo : Returns it.
    """

    winner: np.ndarray
    probas: np.ndarray
    n_rounds: np.ndarray
    converged: np.ndarray


def check_settings(
    tol: Any, max_rounds: Any, smoothing: Any, output: Any
) -> dict[str, Any]:
    """Return the checked options, as keywords for `run_yayambo`."""
    settings = {
        "tol": check_non_negative(tol, "tol"),
        "max_rounds": check_count(max_rounds, "max_rounds"),
        "smoothing": check_non_negative(smoothing, "smoothing"),
        "output": check_option(output, "output", _OUTPUTS),
    }
    if output == "tempered" and smoothing == 0:
        raise ValueError(
            "output='tempered' takes logarithms, so it needs smoothing > 0; got 0. "
            "Raise smoothing, or pass output='consensus'."
        )
    return settings


def run_yayambo(
    probas: np.ndarray,
    weights: np.ndarray,
    *,
    tol: float,
    max_rounds: int,
    smoothing: float,
    output: str,
    labels_only: bool = False,
    present: np.ndarray | None = None,
) -> Arrays:
    """Return the fields of `YayamboResult` for a clean block with positive weights.

    With ``labels_only`` a sample stops as soon as its winner is final, and the other
    fields mean nothing. ``present``, of shape (n_members, n_samples), is False where a
    member's row is NaN, and leaves every sample a member.
    """
    probas = np.ascontiguousarray(probas)
    if present is None:
        weights = relative_weights(weights)
    else:
        # The kernel scales each sample's weights. Scaling here too would round twice.
        integers = as_integers(weights)
        weights = np.array(weights if integers is None else integers, np.float64)
    # Of the paper's rounds, the tempered output needs only the label.
    exit_early = labels_only or output == "tempered"
    settings = (tol, min(max_rounds, 2**62), smoothing, exit_early, _SLICE)
    fused, n_rounds, converged = _run_kernel(negotiate, probas, weights, settings)
    winner = settle_ties_in_place(fused)
    if output == "tempered" and not labels_only:
        fused, n_rounds, converged = _temper(probas, weights, settings)
        _put_label_first(fused, winner)
    return winner, fused, n_rounds, converged


def _put_label_first(tempered: np.ndarray, winner: np.ndarray) -> None:
    """Where another class leads the tempered output, raise the paper's label above it."""
    rows = np.flatnonzero(settle_ties_in_place(tempered) != winner)
    put_first_in_place(tempered, rows, winner[rows])


def _temper(probas: np.ndarray, weights: np.ndarray, settings: _Settings) -> Arrays:
    """Use the fast kernel, and the one in logarithms where floats are too narrow."""
    _, _, smoothing, _, _ = settings
    if smoothing < 1 / SAFE_RANGE:
        return _run_kernel(negotiate_in_logs, probas, weights, settings)
    fused, n_rounds, converged = _run_kernel(
        negotiate_tempered, probas, weights, settings
    )
    if (rows := np.flatnonzero(n_rounds < 0)).size:
        fused[rows], n_rounds[rows], converged[rows] = _run_kernel(
            negotiate_in_logs, probas.take(rows, axis=1), weights, settings
        )
    return fused, n_rounds, converged


def _run_kernel(
    run: Callable[..., int],
    probas: np.ndarray,
    weights: np.ndarray,
    settings: _Settings,
) -> Arrays:
    """Resume a kernel after each of its pauses, until every sample has stopped."""
    n_members, n_samples, n_classes = probas.shape
    work = make_work(n_members, n_classes)
    fused = np.empty((n_samples, n_classes))
    n_rounds, converged = np.zeros(n_samples, np.intp), np.empty(n_samples, bool)
    done = 0
    while done < n_samples:
        stop_if_abandoned()
        done = run(probas, weights, settings, done, work, fused, n_rounds, converged)
    return fused, n_rounds, converged


def yayambo_result(fields: Arrays) -> YayamboResult:
    winner, probas, n_rounds, converged = fields
    return YayamboResult(
        winner=winner, probas=probas, n_rounds=n_rounds, converged=converged
    )


@shared_docs
def yayambo(
    probas: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    tol: float = 1e-6,
    max_rounds: int = 100,
    smoothing: float = 1e-6,
    output: str = "consensus",
    n_jobs: int | None = None,
) -> YayamboResult:
    """Let the members' probabilities negotiate until they agree.

    See :ref:`yayambo` for the equations.

    Parameters
    ----------
    $probas
    weights : array-like of shape (n_members,), default=None
        Non-negative weights; 0 leaves a member out.
    tol : float, default=1e-6
        A sample stops once the weighted mean Euclidean change of its members is below
        this. For the tempered output, it is the change in that output.
    max_rounds : int, default=100
        A sample stops after this many rounds, with ``converged=False``.
    smoothing : float, default=1e-6
        Added to probabilities inside the logarithm.
    output : {"consensus", "tempered"}, default="consensus"
        "consensus" is the paper's output, which is nearly one-hot. "tempered" is
        smooth, for log loss and ROC curves, and needs ``smoothing > 0``. The winner
        is the paper's under both.
    n_jobs : int, default=None
        Threads. The result does not depend on it.

    Returns
    -------
    YayamboResult
        The winning column, the fused probabilities and how each sample stopped.

    See Also
    --------
    YayamboCombiner : The same rule with answers, names and absent members.
    YayamboClassifier : The same rule over estimators.
    yayambo_path : Every round of one sample.

    References
    ----------
    $yayambo_paper

    Examples
    --------
    >>> from sklearn_consensus import yayambo
    >>> probas = [[[0.3, 0.7]], [[0.8, 0.2]]]
    >>> result = yayambo(probas)
    >>> result.winner, result.n_rounds
    (array([0]), array([7]))
    >>> yayambo(probas, output="tempered").probas.round(3)
    array([[0.568, 0.432]])
    """
    settings = check_settings(tol, max_rounds, smoothing, output)
    check_n_jobs(n_jobs)
    shape, read = open_stack(probas, "probas")
    n_members, n_samples, n_classes = shape
    checked = check_weights(weights, n_members)
    voting = voting_members(checked)

    def run(rows: slice) -> Arrays:
        block = read_probas(read, rows)[voting]
        return run_yayambo(block, checked[voting], **settings)

    return yayambo_result(map_blocks(run, n_samples, n_members * n_classes, n_jobs))


def yayambo_path(
    probas: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    tol: float = 1e-6,
    max_rounds: int = 100,
    smoothing: float = 1e-6,
) -> np.ndarray:
    """Return every round of Yayambo for one sample.

    Parameters
    ----------
    probas : array-like of shape (n_members, n_classes)
        The members' probabilities for the sample.
    weights : array-like of shape (n_members,), default=None
        Non-negative weights. A member of weight 0 takes no part and keeps its row.
    tol : float, default=1e-6
        As in :func:`yayambo`.
    max_rounds : int, default=100
        As in :func:`yayambo`.
    smoothing : float, default=1e-6
        As in :func:`yayambo`.

    Returns
    -------
    ndarray of shape (n_rounds + 1, n_members, n_classes)
        The input, then the members' probabilities after each round.

    See Also
    --------
    ConvergenceDisplay : Draws it.

    Examples
    --------
    >>> from sklearn_consensus import yayambo_path
    >>> yayambo_path([[0.3, 0.7], [0.8, 0.2]])[1].round(3)
    array([[0.713, 0.287],
           [0.546, 0.454]])
    """
    check_settings(tol, max_rounds, smoothing, "consensus")
    stack = read_probas(lambda _: check_one_sample(probas, "probas"))
    checked = check_weights(weights, len(stack))
    voting = np.flatnonzero(checked)
    n_members, n_classes = len(voting), stack.shape[2]

    order, p = np.empty(n_members, np.intp), np.empty(n_members * n_classes)
    work = make_work(n_members, n_classes)
    relative = relative_weights(checked[voting])
    n_moving = load_sample(stack[voting], relative, 0, True, order, p, work)
    moving, p = voting[order[:n_moving]], p[: n_moving * n_classes]
    path = [stack[:, 0]]
    for _ in range(max_rounds):
        done = play_round(p, n_classes, float(smoothing), float(tol), work)
        path.append(path[0].copy())
        path[-1][moving] = p.reshape(n_moving, n_classes)
        if done:
            break
    return np.stack(path)
