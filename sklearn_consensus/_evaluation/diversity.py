"""How different the members are, pair by pair."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist, pdist, squareform

from .._core.blocks import cache_blocks
from .._core.docs import shared_docs
from .._core.pairs import TILE, collapse, count_both, count_matches, set_tile, tiles
from .._core.samples import Samples, is_present
from .._outputs.layouts import refuse_swapped_axes
from .._outputs.outputs import MemberOutputs, arrays_of, as_outputs
from .._outputs.schema import read_for_fit
from .._validation.arrays import check_columns, open_stack
from .._validation.labels import list_missing, to_labels
from .._validation.options import check_option
from .._validation.tables import is_column
from .._validation.values import read_probas


def _ratio(top: np.ndarray, bottom: np.ndarray, same: np.ndarray) -> np.ndarray:
    """Divide. Where that is 0 / 0, give 1 to pairs that behave alike and 0 to others."""
    return np.divide(top, bottom, out=same.astype(np.float64), where=bottom != 0)


# These take the counts of count_matches.
def _agreement(n: np.ndarray, matches: np.ndarray, by_chance: np.ndarray) -> np.ndarray:
    return matches / n


def _kappa(n: np.ndarray, matches: np.ndarray, by_chance: np.ndarray) -> np.ndarray:
    return _ratio(n * matches - by_chance, n * n - by_chance, matches == n)


# These take counts of samples: both right, only the row's member, only the column's,
# and neither.
def _q_statistic(
    a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray
) -> np.ndarray:
    return _ratio(a * d - b * c, a * d + b * c, b + c == 0)


def _correlation(
    a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray
) -> np.ndarray:
    spread = np.sqrt(((a + b) * (c + d)) * ((a + c) * (b + d)))
    return _ratio(a * d - b * c, spread, b + c == 0)


def _double_fault(
    a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray
) -> np.ndarray:
    return d / (a + b + c + d)


_OF_VOTES: dict[str, Callable[..., np.ndarray]] = {
    "agreement": _agreement,
    "disagreement": lambda *counts: 1 - _agreement(*counts),
    "kappa": _kappa,
}
_OF_ERRORS = {
    "q_statistic": _q_statistic,
    "correlation": _correlation,
    "double_fault": _double_fault,
}
_WITHOUT_Y = ["euclidean", *_OF_VOTES]
# The result then takes 3.2 GB.
_MAX_MEMBERS = 20_000

# A tile's rows and columns -> its counts of common samples, and its values.
_Tile = Callable[[slice, slice], tuple[np.ndarray, np.ndarray]]


def _fill(table: np.ndarray, tile: _Tile) -> np.ndarray:
    for a, b in tiles(len(table)):
        with np.errstate(invalid="ignore", divide="ignore"):
            common, values = tile(a, b)
        set_tile(table, a, b, np.where(common > 0, values, np.nan))
    return table


def _compare_votes(
    votes: np.ndarray, measure: str, a: slice, b: slice
) -> tuple[np.ndarray, np.ndarray]:
    counts = count_matches(votes, a, b)
    return counts[0], _OF_VOTES[measure](*counts)


def _compare_errors(
    right: np.ndarray, measure: str, a: slice, b: slice
) -> tuple[np.ndarray, np.ndarray]:
    """``right`` holds 1 for a right vote, 0 for a wrong one and -1 for none."""
    in_a, in_b = collapse(right[a] >= 0), collapse(right[b] >= 0)
    right_a = right[a] == 1
    right_b = right_a if a == b else right[b] == 1
    common, both = count_both(in_a, in_b), count_both(right_a, right_b)
    only_a = count_both(right_a, in_b) - both
    only_b = count_both(in_a, right_b) - both
    neither = common - both - only_a - only_b
    return common, _OF_ERRORS[measure](both, only_a, only_b, neither)


def _euclidean(samples: Samples) -> np.ndarray:
    n_members, n_samples, n_classes = samples.shape
    table = np.zeros((n_members, n_members))
    present = np.empty((n_members, n_samples), bool)
    height = min(n_members, TILE)
    for rows in cache_blocks(n_samples, height * n_classes):
        probas = samples.read(rows)
        present[:, rows] = is_present(probas)
        add = _add_squares if present[:, rows].all() else _add_squares_with_gaps
        flat = probas.reshape(n_members, -1)
        for columns in cache_blocks(flat.shape[1], height):
            add(table, flat[:, columns])

    def tile(a: slice, b: slice) -> tuple[np.ndarray, np.ndarray]:
        common = count_both(collapse(present[a]), collapse(present[b]))
        squares = table[a, b] + table[a, b].T if a == b else table[a, b]
        return common, np.sqrt(squares * (n_samples / common))

    return _fill(table, tile)


# These add above the diagonal. They subtract before they square: the shortcut through
# inner products would leave nearly equal members a distance made of rounding.
def _add_squares(table: np.ndarray, flat: np.ndarray) -> None:
    for a, b in tiles(len(flat)):
        if a == b:
            table[a, b] += np.triu(squareform(pdist(flat[a], "sqeuclidean")))
        else:
            table[a, b] += cdist(flat[a], flat[b], "sqeuclidean")


def _add_squares_with_gaps(table: np.ndarray, flat: np.ndarray) -> None:
    for m, values in enumerate(flat):
        known = np.flatnonzero(~np.isnan(values))
        squares = flat[m + 1 :].take(known, axis=1)
        squares -= values[known]
        squares *= squares
        table[m, m + 1 :] += np.fmax(squares, 0.0, out=squares).sum(axis=1)


def read_members(
    probas: Any, y: Any, input: str, classes: Any, missing_values: Any
) -> tuple[Any, Any]:
    """Return a table as MemberOutputs, and y with None for no label.

    An array of probabilities has its members first, unless y shows it to be a combiner's
    X, with the samples first.
    """
    if isinstance(probas, np.ndarray) and probas.ndim == 3:
        n_first, n_second, _ = probas.shape
        if is_column(y) and len(y) == n_first != n_second:
            probas = probas.transpose(1, 0, 2)
        elif y is None:
            refuse_swapped_axes(n_first, n_second, ndim=3)
    is_outputs = isinstance(probas, MemberOutputs)
    if not (_is_table(probas) or (is_outputs and arrays_of(probas).probas is None)):
        if classes is None:
            return probas, y
        if not is_outputs:
            probas = open_stack(probas, "probas")[1](slice(None)).transpose(1, 0, 2)
    outputs, columns, _ = read_for_fit(
        probas, y, input, classes, missing_values, allow_strays=y is None
    )
    labels = None if columns is None else to_labels(columns, outputs.classes)
    return as_outputs(replace(outputs, ids=None)), labels  # They now share one order.


def _is_table(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return len(data) > 0 and is_column(data[0])
    return len(getattr(data, "shape", ())) == 2


@shared_docs
def pairwise_diversity(
    probas: Any,
    y: ArrayLike | None = None,
    *,
    measure: str,
    input: str = "auto",
    classes: ArrayLike | None = None,
    missing_values: Any = np.nan,
) -> np.ndarray:
    """Compare every pair of members.

    A member's vote is its most probable class, the lowest column on a tie. A perfect or
    constant member can make "kappa", "q_statistic" or "correlation" 0 / 0. The result
    is then 1 if the two members match on every sample (in their votes for "kappa", in
    being right for the other two), and 0 otherwise.

    Each pair is compared on the samples that both members answered. A pair with no such
    sample gets NaN, which appears nowhere else.

    Parameters
    ----------
    probas : MemberOutputs, or array-like
        The members' outputs. A table of shape (n_samples, n_members) is read as a
        combiner reads it. An array of probabilities has the shape (n_members, n_samples,
        n_classes), as for the other array functions, with a row of NaN for no answer.
        The samples may come first if y is given, since its length then shows that.
    y : array-like of shape (n_samples,), default=None
        True labels, with None where they are unknown. The last three measures need some,
        and use only the labelled rows. The labels of an array of probabilities are its
        column indices, unless ``classes`` names them.
    measure : str
        - "euclidean": distance between the two whole tables of probabilities. With
          gaps it is scaled up to all samples, by ``sqrt(n_samples / n_common)``, so
          that pairs can be compared.
        - "agreement": share of samples with the same vote.
        - "disagreement": share of samples with different votes.
        - "kappa": Cohen's kappa of the votes.
        - "q_statistic": Yule's Q of being right.
        - "correlation": Pearson's correlation of being right.
        - "double_fault": share of samples that both get wrong.
    $reading

    Returns
    -------
    ndarray of shape (n_members, n_members)
        A symmetric table.

    See Also
    --------
    DiversityDisplay : Draws it.
    krippendorff_alpha : One figure for the agreement of all members.

    Examples
    --------
    >>> from sklearn_consensus import pairwise_diversity
    >>> probas = [[[0.9, 0.1], [0.2, 0.8]], [[0.6, 0.4], [0.7, 0.3]]]
    >>> pairwise_diversity(probas, measure="agreement")
    array([[1. , 0.5],
           [0.5, 1. ]])
    """
    check_option(measure, "measure", [*_WITHOUT_Y, *_OF_ERRORS])
    probas, y = read_members(probas, y, input, classes, missing_values)
    shape, read = open_stack(probas, "probas")
    n_members, n_samples, n_classes = shape
    if n_samples == 0:
        raise ValueError("probas has no samples. Comparing members needs at least one.")
    if n_members > _MAX_MEMBERS:
        raise ValueError(
            f"probas has {n_members} members, and the table of their pairs takes at most "
            f"{_MAX_MEMBERS}. Members belong on the first axis. If they are there, "
            "compare a subset of them."
        )
    samples = Samples(
        partial(read_probas, read, allow_absent=True), shape, np.ones(n_samples)
    )
    if measure == "euclidean":
        return _euclidean(samples)
    if measure in _OF_VOTES:
        tile = partial(_compare_votes, samples.votes()[0], measure)
    elif y is None:
        raise ValueError(
            f"measure={measure!r} compares the members' errors, so it needs y. Without "
            f"labels, use one of {_WITHOUT_Y}."
        )
    else:
        truth = check_columns(
            y, probas, n_samples, n_classes, list_missing(missing_values)
        )
        right, _ = samples.tabulate(
            lambda block, present, index: np.where(
                present & (truth[index] >= 0), block.argmax(axis=2) == truth[index], -1
            ),
            np.int8,
        )
        tile = partial(_compare_errors, right, measure)
    return _fill(np.empty((n_members, n_members)), tile)
