"""Two reasons why a sample's answers are worth less than their number suggests."""

import numpy as np
from scipy.sparse import csr_array

from ..answers import as_votes, split
from .em import Model, as_evidence, believe

# A correlation within this many standard errors of 0 is put down to chance.
_MARGIN = 3.0
# EM takes most shared mistakes for the truth, so little of their correlation is left to
# be seen. Its square root times this gave the best log loss on real panels.
_SCALE = 2.3


def as_labels(answers: csr_array, n_classes: int) -> csr_array:
    """Keep each answer's most probable class, and drop the answers that have several."""
    votes = as_votes(answers, n_classes)
    if votes is not answers:
        votes.data[votes.data < 1] = 0
        votes.eliminate_zeros()
    return votes


def measure_dependence(labels: csr_array, model: Model, weights: np.ndarray) -> float:
    """Return how much the members err together, from 0 (independent) to 1.

    A member's residual is 1 if it is right and 0 if not, less its accuracy on the true
    class. If the model holds, the product of two members' residuals has the mean 0, also
    when it is averaged over the beliefs because the true class is unknown. A positive
    mean shows samples on which members are right together, or wrong together.
    """
    n_members, n_classes, _ = model.confusion.shape
    # These tables have a row for each column of `labels`, and one column a true class.
    # A rule's accuracy is presumed and not counted, so its rows are 0.
    counted = (~model.is_rule).repeat(n_classes).astype(float)
    accuracy = model.confusion.diagonal(axis1=1, axis2=2).repeat(n_classes, axis=0)
    residuals = (np.tile(np.eye(n_classes), (n_members, 1)) - accuracy) * counted[:, None]
    deviations = np.sqrt(accuracy * (1 - accuracy)) * counted[:, None]
    evidence = as_evidence(model.confusion)

    covariance = largest = noise = 0.0
    for rows, part in split(labels):
        # A sample counts by its answers, not by its pairs, and two answers show nothing.
        n_answers = part @ counted
        beliefs = believe(part @ evidence, model.priors)
        beliefs *= (n_answers >= 3) / (n_answers - 1).clip(min=1)
        products = _sum_over_pairs(part, residuals, beliefs)
        covariance += weights[rows] @ products
        noise += weights[rows] @ products**2
        largest += weights[rows] @ _sum_over_pairs(part, deviations, beliefs)

    chance = _MARGIN * np.sqrt(noise)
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


def measure_scarcity(answers: csr_array, n_classes: int, weights: np.ndarray) -> float:
    """Return how far the members are from having enough answers, from 0 to 1.

    The matrix of a member with few answers mostly repeats what the other members said
    on those samples, and so counts their evidence a second time.
    """
    given = (weights @ answers).reshape(-1, n_classes).sum(axis=1)
    if n_classes == 1 or not given.any():
        return 0.0
    # It takes about this many answers before a member has met every class.
    needed = n_classes * np.log2(n_classes)
    return float(np.average(needed / (given + needed), weights=given))
