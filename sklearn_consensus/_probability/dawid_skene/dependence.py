"""How much the members err together, which makes their answers worth less."""

import numpy as np
from scipy.sparse import csr_array

from ..answers import split
from .em import Estimate, as_evidence, believe

# A result within this many standard errors is put down to chance.
STANDARD_ERRORS = 3.0
# EM takes most shared mistakes for the truth, so little of their correlation is left to
# be seen. Its square root times this gave the best log loss on real panels.
_SCALE = 2.3


def measure_dependence(
    labels: csr_array, estimate: Estimate, weights: np.ndarray
) -> float:
    """Return how much the members err together, from 0 (independent) to 1.

    A member's residual is 1 if it is right and 0 if not, less its accuracy on the true
    class. If the model holds, the product of two members' residuals has the mean 0, also
    when it is averaged over the beliefs because the true class is unknown. A positive
    mean shows samples on which members are right together, or wrong together.
    """
    n_members, n_classes, _ = estimate.confusion.shape
    # These tables have a row for each column of `labels`, and one column a true class.
    # A rule's accuracy is presumed and not counted, so its rows are 0.
    counted = (~estimate.is_rule).repeat(n_classes).astype(float)
    accuracy = estimate.confusion.diagonal(axis1=1, axis2=2).repeat(n_classes, axis=0)
    residuals = (np.tile(np.eye(n_classes), (n_members, 1)) - accuracy) * counted[:, None]
    deviations = np.sqrt(accuracy * (1 - accuracy)) * counted[:, None]
    evidence = as_evidence(estimate.confusion)

    covariance = largest = noise = 0.0
    for rows, part in split(labels):
        # A sample counts by its answers, not by its pairs, and two answers show nothing.
        n_answers = part @ counted
        beliefs = believe(part @ evidence, estimate.priors)
        beliefs *= (n_answers >= 3) / (n_answers - 1).clip(min=1)
        products = _sum_over_pairs(part, residuals, beliefs)
        covariance += weights[rows] @ products
        noise += weights[rows] @ products**2
        largest += weights[rows] @ _sum_over_pairs(part, deviations, beliefs)

    chance = STANDARD_ERRORS * np.sqrt(noise)
    if covariance <= chance or largest <= 0:
        return 0.0
    # This rises from 0 without a jump, and takes little from a clear result.
    correlation = (covariance - chance**2 / covariance) / largest
    return min(_SCALE * float(np.sqrt(correlation)), 1.0)


def _sum_over_pairs(
    labels: csr_array, values: np.ndarray, beliefs: np.ndarray
) -> np.ndarray:
    """Return each sample's expected sum of the products of two answers' values.

    No pair is visited: that is the square of the sum, less the sum of the squares.
    """
    return np.einsum("nk,kn->n", (labels @ values) ** 2 - labels @ values**2, beliefs)
