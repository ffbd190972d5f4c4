"""The share of each class in a table of which only some rows are labelled."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.docs import shared_docs
from .._validation.options import check_share
from .guesses import guess_classes
from .intervals import score_interval
from .means import estimate_class_shares
from .reading import as_table, read_record


@shared_docs
def class_shares(
    outputs: Any,
    y: ArrayLike,
    *,
    confidence_level: float = 0.95,
    label_probability: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    input: str = "auto",
    classes: ArrayLike | None = None,
    missing_values: Any = np.nan,
) -> dict[str, np.ndarray]:
    """Estimate the share of each class in the whole table, from a few true labels.

    Counting the members' answers would repeat their biases, and counting a few labels is
    imprecise. This corrects the first by the second, which is prediction-powered
    inference. The labelled rows must be a random sample, unless you pass
    ``label_probability``. See :ref:`few_labels`.

    Parameters
    ----------
    $saved_outputs
    y : array-like of shape (n_samples,)
        True labels, with None where they are unknown. A pandas Series is matched to the
        ids of the outputs, and may hold only some of them.
    confidence_level : float, default=0.95
        Probability with which each interval holds the true share. It also allows for the
        table being a sample, so it has a width even if every row is labelled.
    $label_probability
    groups : array-like of shape (n_samples,), default=None
        Samples that belong together, such as the turns of a conversation. Each group
        counts as one observation, so whole groups may be drawn for labelling.
    $reading

    Returns
    -------
    dict of ndarray
        Columns for ``pandas.DataFrame``, with a row for each class: ``class``, ``share``,
        and the interval's ``low`` and ``high``. The shares sum to 1.

    See Also
    --------
    leaderboard : The members' accuracy, from the same labels.

    References
    ----------
    Angelopoulos, Duchi and Zrnic, "PPI++: Efficient Prediction-Powered Inference", 2023,
    arXiv:2311.01453.

    Examples
    --------
    >>> from sklearn_consensus import class_shares
    >>> answers = [["safe", "safe"], ["safe", "safe"], ["harmful", "safe"]] * 100
    >>> y = ["safe", "safe", "harmful"] * 10 + [None] * 270
    >>> class_shares(answers, y)["share"].round(2)
    array([0.33, 0.67])
    """
    check_share(confidence_level, "confidence_level")
    record = read_record(outputs, y, input, classes, missing_values, groups=groups)
    table = as_table(record, label_probability)
    estimates = estimate_class_shares(table, table.rows, guess_classes(table))
    shares = np.array([share.value for share in estimates])
    low, high = np.transpose([score_interval(s, confidence_level) for s in estimates])
    return {"class": table.outputs.classes, "share": shares, "low": low, "high": high}
