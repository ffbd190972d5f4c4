"""From a sample's answers to its probabilities, once everything is fitted."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from ..answers import sum_answers


class PanelFormula(NamedTuple):
    """A mixture of the model's posterior and the vote.

    The posterior is ``softmax((answers @ evidence + intercept) / temperature)``.
    A sample with n answers has the temperature ``1 + overlap * (n - 1)``. That is how
    many times the variance of a sum grows if its terms have the correlation ``overlap``.
    """

    evidence: np.ndarray  # (M * K given, K true)
    intercept: np.ndarray  # (K,)
    shares: np.ndarray  # (M,) what a member adds to n and to the vote: 1/k for k copies
    overlap: float
    vote_weight: float

    def temperature(self, n_answers: np.ndarray) -> np.ndarray:
        return 1 + self.overlap * np.maximum(n_answers - 1, 0)

    def temperatures(self, answers: csr_array) -> np.ndarray:
        """Return a column with the temperature of each sample."""
        shares = self.shares.repeat(len(self.intercept))
        return self.temperature(answers @ shares)[:, None]

    def logits(self, answers: csr_array) -> np.ndarray:
        return (answers @ self.evidence + self.intercept) / self.temperatures(answers)

    def probas(self, answers: csr_array) -> np.ndarray:
        with np.errstate(under="ignore"):
            posterior = softmax(self.logits(answers), axis=1)
            n_classes = len(self.intercept)
            vote = sum_answers(answers, n_classes, self.shares) + 1 / n_classes
            vote /= vote.sum(axis=1, keepdims=True)
            return (1 - self.vote_weight) * posterior + self.vote_weight * vote
