"""Weights learned from the members' outputs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.blocks import cache_blocks
from .._core.samples import Samples
from .._validation.arrays import check_columns, ids_in, open_stack
from .._validation.options import check_option, check_weights
from .._validation.target import align_sample_weight
from .._validation.values import read_probas
from .likelihood import fit_linear_pool, fit_log_pool
from .ordering import Answers, ReadRows, make_keys, round_off
from .rules import RULES, refuse_weights
from .spectral import MAX_MEMBERS, fit_spectral

METHODS = ("likelihood", "spectral")

# Smaller weights are left by the optimiser's tolerance. They are set to 0, because under
# Yayambo even a tiny weight changes the result.
_SMALLEST_WEIGHT = 1e-4


def check_learnable(method: str, rule: str, n_members: int, has_y: bool) -> None:
    """Raise unless ``method`` can work. Cheap, so estimators call it before fitting."""
    refuse_weights(rule, "learned weights")
    if method == "likelihood" and not has_y:
        raise ValueError(
            "Learning weights by 'likelihood' requires y to be passed, but the target "
            "y is None. Pass the labels, or use 'spectral', which needs none."
        )
    if method == "spectral" and n_members < 3:
        raise ValueError(
            f"'spectral' weights need at least three members; got {n_members}. Add "
            "members, or use 'likelihood'."
        )
    if method == "spectral" and n_members > MAX_MEMBERS:
        raise ValueError(
            f"'spectral' weights take at most {MAX_MEMBERS:,} members, as they need a "
            f"table of every pair; got {n_members:,}. Use fewer members, equal weights "
            "or 'likelihood'."
        )


def fit_weights(
    read: Callable[[Any], np.ndarray],
    shape: tuple[int, ...],
    y: np.ndarray | None,
    method: str,
    rule: str,
    sample_weight: np.ndarray,
) -> np.ndarray:
    """Learn weights from checked input, in which members may be absent.

    ``read(rows)`` gives a fresh float64 copy of those samples of a stack of ``shape``,
    with a row of NaN where a member is absent. It may be asked for the same rows many
    times. ``rows`` is a slice or, only if there are gaps, an array of row numbers in any
    order. ``y`` holds columns.
    """
    check_learnable(method, rule, shape[0], y is not None)
    samples = Samples(read, shape, sample_weight)
    exponents = method == "likelihood" and RULES[rule].exponents
    if method == "spectral" or y is None:
        weights = fit_spectral(samples)
        weights[weights < _SMALLEST_WEIGHT * weights.sum()] = 0.0
    else:
        gaps = any(not present.all() for _, present, _ in samples)
        if gaps:
            weights = _fit_with_gaps(read, shape, y, sample_weight, exponents)
        else:
            weights = _fit_likelihood(samples, y, np.arange(shape[0]), exponents)
    if not weights.any():
        return np.full(len(weights), 1 / len(weights))
    return weights if exponents else weights / weights.sum()


def _fit_likelihood(
    samples: Samples, y: np.ndarray, groups: np.ndarray, exponents: bool
) -> np.ndarray:
    weights, present = (fit_log_pool if exponents else fit_linear_pool)(
        samples, y, groups
    )
    largest = _largest_share(weights, present) * (weights.sum() if exponents else 1)
    return weights * np.isin(groups, groups[largest >= _SMALLEST_WEIGHT])


def _fit_with_gaps(
    read: ReadRows,
    shape: tuple[int, ...],
    y: np.ndarray,
    sample_weight: np.ndarray,
    exponents: bool,
) -> np.ndarray:
    """Fit the likelihood on a table that is the same however the input was arranged.

    With gaps the loss has many minima, and a rounding error can decide among them.
    """
    rows = np.flatnonzero(sample_weight)
    keys = make_keys(Answers(read, shape, rows), y[rows], sample_weight[rows])
    members, classes = np.argsort(keys.members), np.argsort(keys.classes)
    rows = rows[keys.distinct]
    y = np.argsort(classes)[y[rows]]
    order = np.lexsort((keys.rows, y))
    rows = rows[order]
    _, groups, sizes = np.unique(
        keys.members[members], return_inverse=True, return_counts=True
    )
    alike = np.flatnonzero(sizes[groups] > 1)

    def read_in_order(block: slice) -> np.ndarray:
        probas = round_off(read(rows[block])[members].take(classes, axis=2))
        probas[alike] = _sort_answers(probas[alike], groups[alike])
        return probas

    samples = Samples(read_in_order, (shape[0], len(rows), shape[2]), keys.weight[order])
    return _fit_likelihood(samples, y[order], groups, exponents)[np.argsort(members)]


def _sort_answers(probas: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Sort each sample's answers within each group of members.

    Members with equal keys have no order. They share a weight, so the loss is the same
    whichever of them gave which answer.
    """
    by_group = np.broadcast_to(groups[:, None], probas.shape[:2])
    order = np.lexsort((*np.moveaxis(probas, 2, 0), by_group), axis=0)
    return np.take_along_axis(probas, order[:, :, None], axis=0)


def _largest_share(weights: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Return each member's largest share of the weight present on any sample.

    A member of tiny weight still matters if it decides where better ones are absent.
    """
    if not weights.any():
        return weights
    if present.all():
        return weights / weights.sum()
    largest = np.zeros(len(weights))
    for rows in cache_blocks(present.shape[1], len(weights)):
        block = present[:, rows]
        largest = np.maximum(largest, (block / (weights @ block)).max(axis=1))
    return weights * largest


def learn_weights(
    probas: ArrayLike,
    y: ArrayLike | None = None,
    *,
    method: str,
    rule: str = "sum",
    sample_weight: ArrayLike | None = None,
) -> np.ndarray:
    """Learn one weight for each member from outputs on held-out samples.

    See :ref:`weights`.

    Parameters
    ----------
    probas : array-like of shape (n_members, n_samples, n_classes)
        The members' probabilities on samples that they were not trained on.
    y : array-like of shape (n_samples,), default=None
        Column index of each sample's true class, or its label for
        :class:`MemberOutputs`. "spectral" ignores it.
    method : {"likelihood", "spectral"}
        "likelihood" minimises the log loss of the pooled probabilities. "spectral"
        reads the weights from how the members' votes vary together. It needs from
        3 to 5,000 members, and fails when most of them make the same mistakes.
    rule : str, default="sum"
        The rule of :func:`fuse` that the weights are for. With "log_pool",
        "likelihood" fits that pool's exponents; otherwise it fits the weighted mean.
        Keep the default for Yayambo and rank consensus.
    sample_weight : array-like of shape (n_samples,), default=None
        How much each sample counts.

    Returns
    -------
    ndarray of shape (n_members,)
        Non-negative weights that sum to 1, unless they are the log pool's likelihood
        exponents. Those under 1e-4 are 0. If all are 0, equal weights are returned.

    See Also
    --------
    CalibratedPoolCombiner : Also learns the members' biases, from labels.
    DawidSkeneCombiner : Learns the members' confusions, without labels.

    References
    ----------
    Parisi, Strino, Nadler and Kluger, "Ranking and Combining Multiple Predictors without
    Labeled Data", PNAS, 2014.

    Examples
    --------
    >>> from sklearn_consensus import learn_weights
    >>> good, bad = [[0.9, 0.1], [0.2, 0.8]], [[0.4, 0.6], [0.5, 0.5]]
    >>> learn_weights([good, bad], [0, 1], method="likelihood")
    array([1., 0.])
    """
    check_option(method, "method", METHODS)
    check_option(rule, "rule", RULES)
    shape, read = open_stack(probas, "probas")
    n_members, n_samples, n_classes = shape
    check_learnable(method, rule, n_members, y is not None)
    if n_samples == 0:
        raise ValueError("probas has no samples. Learning weights needs at least one.")
    sample_weight = align_sample_weight(sample_weight, ids_in(probas))
    counts = check_weights(sample_weight, n_samples, "sample_weight", "sample")
    columns = None
    if method == "likelihood":
        columns = check_columns(y, probas, n_samples, n_classes)
        columns, counts = np.maximum(columns, 0), counts * (columns >= 0)
    return fit_weights(
        lambda rows: read_probas(read, rows), shape, columns, method, rule, counts
    )
