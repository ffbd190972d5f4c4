"""What known labels add to a fit: how much they count, and a correction from them."""

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax

from ..answers import split
from .dependence import STANDARD_ERRORS
from .formula import PanelFormula

# The standard deviations of the correction's Gaussian priors.
_POWER = 0.2  # a factor on all logits
_BIAS = 0.5  # a term for each class
_TRUST = 0.3  # a factor on each member's evidence
_VOTE = 0.3  # for each member, a term for the class that it gives
_CELL = 0.2  # a term for each member, answer and class
# Beyond this weight the priors no longer count, and the solver could overflow.
_MAX_WEIGHT = 1e12


def worth_of_labels(
    answers: csr_array, formula: PanelFormula, known: np.ndarray, weights: np.ndarray
) -> float:
    """Return what a labelled sample counts as: 1, unless it was chosen by confidence.

    Rank the samples by confidence, from 0 to 1. Random ones have a mean rank of 1/2.
    The least sure tenth has 1/20, and speaks for that tenth only, so it counts a tenth.
    """
    confidence = np.hstack([formula.probas(p).max(axis=1) for _, p in split(answers)])
    confidence[np.diff(answers.indptr) == 0] = 0.0
    _, level = np.unique(confidence.round(9), return_inverse=True)
    shares = np.bincount(level, weights) / weights.sum()
    ranks = (shares.cumsum() - shares / 2)[level[known]]
    distance = abs(np.average(ranks, weights=weights[known]) - 0.5)
    standard_error = np.sqrt(1 / 12 / weights[known].sum())
    return float(1 - 2 * distance) if distance > STANDARD_ERRORS * standard_error else 1.0


def blend(
    untaught: PanelFormula,
    taught: PanelFormula,
    answers: csr_array,
    y: np.ndarray,
    weights: np.ndarray,
) -> PanelFormula:
    """Average the fits without and with the labels, since a few can lead EM astray.

    The second has half of the weight, and more as it gains on the labelled samples.
    """
    gains = (taught.probas(answers) - untaught.probas(answers))[np.arange(len(y)), y]
    share = (1 + max(np.average(gains, weights=weights), 0.0)) / 2
    return taught._replace(
        evidence=share * taught.evidence + (1 - share) * untaught.evidence,
        intercept=share * taught.intercept + (1 - share) * untaught.intercept,
    )


def correct(
    formula: PanelFormula, answers: csr_array, y: np.ndarray, weights: np.ndarray
) -> PanelFormula:
    """Adjust a formula to labelled samples, by a logistic regression that starts at it.

    The priors keep it close to the start until the labels are enough to move it.
    """
    weights = weights / max(weights.max() / _MAX_WEIGHT, 1.0)
    problem = _Regression(formula, answers, y, weights)
    # Newton's method is exact to the last digits, and holds only a few vectors.
    with np.errstate(under="ignore"):
        result = minimize(
            problem.loss,
            np.zeros(problem.ends[-1]),
            method="trust-ncg",
            jac=True,
            hessp=problem.curvature,
            options={"gtol": 1e-9, "maxiter": 200},
        )
    power, bias, trust, vote, cells = problem.unpack(result.x)
    change = (vote[:, None, None] * np.eye(len(bias))).reshape(-1, len(bias))
    change[problem.seen] += cells
    factors = (1 + power + trust).repeat(len(bias))[:, None]
    return formula._replace(
        evidence=factors * formula.evidence + problem.usual * change,
        intercept=(1 + power) * formula.intercept + problem.usual * bias,
    )


class _Regression:
    """A convex loss. A point holds each parameter over its prior's standard deviation."""

    def __init__(
        self,
        formula: PanelFormula,
        answers: csr_array,
        y: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        n_members, n_classes = len(formula.shares), len(formula.intercept)
        self.truth, self.weights = (np.arange(len(y)), y), weights
        self.start = formula.logits(answers)
        # The priors are stated for the logits of a sample of the usual temperature.
        temperatures = formula.temperatures(answers)
        self.usual = np.average(temperatures[:, 0], weights=weights)
        self.scale = self.usual / temperatures
        # An answer that no labelled sample has needs no cells.
        self.seen = np.flatnonzero(np.bincount(answers.indices))
        self.answers = answers[:, self.seen]
        self.by_answer = self.answers.T
        self.members, labels = np.divmod(self.seen, n_classes)
        self.votes = np.arange(len(self.seen)), labels
        self.evidence = formula.evidence[self.seen] / self.usual
        self.n_members = n_members
        self.ends = np.cumsum([1, n_classes, n_members, n_members, self.evidence.size])
        self._point = self._probas = np.empty(0)

    def unpack(self, point: np.ndarray) -> tuple[np.ndarray, ...]:
        power, bias, trust, vote, cells = np.split(point, self.ends[:-1])
        cells = cells.reshape(-1, len(bias))
        return _POWER * power, _BIAS * bias, _TRUST * trust, _VOTE * vote, _CELL * cells

    def loss(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the value and the gradient."""
        logs = log_softmax(self.start + self._change_of_logits(point), axis=1)
        self._point, self._probas = point.copy(), np.exp(logs)
        errors = self._probas.copy()
        errors[self.truth] -= 1
        value = point @ point / 2 - self.weights @ logs[self.truth]
        return value, point + self._gradient(errors)

    def curvature(self, point: np.ndarray, step: np.ndarray) -> np.ndarray:
        """Return the Hessian at ``point`` times ``step``."""
        if not np.array_equal(point, self._point):
            self.loss(point)
        change = self._change_of_logits(step)
        change -= np.einsum("nk,nk->n", change, self._probas)[:, None]
        return step + self._gradient(change * self._probas)

    def _change_of_logits(self, point: np.ndarray) -> np.ndarray:
        power, bias, trust, vote, cells = self.unpack(point)
        cells += trust[self.members, None] * self.evidence
        cells[self.votes] += vote[self.members]
        return power * self.start + self.scale * (self.answers @ cells + bias)

    def _gradient(self, of_logits: np.ndarray) -> np.ndarray:
        """Carry each sample's gradient, which is overwritten, back to the parameters."""
        of_logits *= self.weights[:, None]
        power = np.vdot(of_logits, self.start)
        of_logits *= self.scale
        bias, cells = of_logits.sum(axis=0), self.by_answer @ of_logits
        by_row = np.einsum("ak,ak->a", cells, self.evidence)
        trust = np.bincount(self.members, by_row, self.n_members)
        vote = np.bincount(self.members, cells[self.votes], self.n_members)
        parts = _POWER * power, _BIAS * bias, _TRUST * trust, _VOTE * vote
        return np.hstack([*parts, _CELL * cells.ravel()])
