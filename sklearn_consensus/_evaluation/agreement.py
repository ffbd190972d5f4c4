"""One figure for how well a whole panel agrees."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from .._core.docs import shared_docs
from .._outputs.schema import read_for_fit


@shared_docs
def krippendorff_alpha(
    outputs: Any,
    *,
    input: str = "auto",
    classes: ArrayLike | None = None,
    missing_values: Any = np.nan,
) -> float:
    """Return Krippendorff's alpha for nominal classes: agreement beyond chance.

    It is 1 if the members always agree, 0 if they agree as often as answers drawn at
    random from all that were given, and negative if less often. Samples with fewer than
    two answers are left out. A member that gives probabilities answers its most probable
    class. Members can agree and still be wrong.

    Parameters
    ----------
    $saved_outputs
    $reading

    Returns
    -------
    float
        At most 1.

    See Also
    --------
    pairwise_diversity : Agreement pair by pair.
    leaderboard : How often the members are right.

    References
    ----------
    Krippendorff, "Computing Krippendorff's Alpha-Reliability", 2011.

    Examples
    --------
    >>> from sklearn_consensus import krippendorff_alpha
    >>> answers = [["cat", "cat", "cat"], ["dog", "dog", None], ["cat", "dog", "dog"]]
    >>> round(krippendorff_alpha(answers), 4)
    0.5625
    """
    read, _, _ = read_for_fit(
        outputs, None, input, classes, missing_values, allow_strays=True
    )
    n_samples, _, n_classes = read.shape
    answers = read.as_votes().to_sparse()
    parts = answers.data, answers.indices % n_classes, answers.indptr
    counts = csr_array(parts, (n_samples, n_classes), copy=True)  # of each class
    counts.sum_duplicates()
    counts = counts[np.flatnonzero(counts.sum(axis=1) >= 2)]
    if not counts.nnz:
        raise ValueError(
            "No sample has answers from two members, so there is no agreement to "
            "measure. Have several members answer the same samples."
        )
    sizes, totals = counts.sum(axis=1), counts.sum(axis=0)
    if np.count_nonzero(totals) == 1:
        raise ValueError(
            "All answers that can be compared are the same class, so agreement cannot be "
            "told from chance. Add samples of other classes."
        )
    observed = np.sum((sizes**2 - counts.power(2).sum(axis=1)) / (sizes - 1))
    by_chance = (totals.sum() ** 2 - totals @ totals) / (totals.sum() - 1)
    return float(1 - observed / by_chance)
