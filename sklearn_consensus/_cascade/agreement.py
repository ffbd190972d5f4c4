"""How sure the members called so far are of the whole ensemble's label.

Each member in turn adds to every class's logit a bias and a weighted sum of logarithms of
its probability. The score is the leader's margin, which estimates the log-odds that the
ensemble agrees with it. A model is a dict of arrays, with a row for each step:

=======  ======================================================================
weights  (n_steps, n_floors)
bias     (n_steps, n_classes)
scale    (n_steps,) turns the margin of the running sum into log-odds
=======  ======================================================================
"""

import numpy as np
from scipy.optimize import Bounds

from .._combiners.early_exit import OPEN, Exit, leads
from .._core.minimise import minimise
from .._outputs.arrays import OutputArrays

AgreementModel = dict[str, np.ndarray]

# The first reflects how a member ranks the likely classes, and the second how firmly it
# rules out the others.
_FLOORS = (1e-2, 1e-5)
_RIDGE = 5.0
# How far a step may shrink or stretch the logits before it.
_KEPT = (0.2, 1.5)


def _terms(weights: np.ndarray, bias: np.ndarray, block: OutputArrays) -> np.ndarray:
    """Return what each member adds. No sum crosses rows, so none depends on another."""
    terms, probas = bias[:, None], block.probas_by_member()
    for floor, by_member in zip(_FLOORS, weights.T, strict=True):
        logs = probas + floor
        np.log(logs, out=logs)
        logs *= by_member[:, None, None]
        terms = np.add(logs, terms, out=logs)
    if (present := block.present_by_member()) is not None:
        terms[~present] = 0.0
    return terms


class AgreementExit(Exit):
    """The exit of samples whose score reaches their step's threshold."""

    def __init__(
        self, model: AgreementModel, order: np.ndarray, thresholds: np.ndarray
    ) -> None:
        self.model, self.steps, self.thresholds = model, order.argsort(), thresholds

    def add(
        self, tally: np.ndarray | None, block: OutputArrays, members: np.ndarray
    ) -> np.ndarray:
        steps = self.steps[members]
        for term in _terms(
            self.model["weights"][steps], self.model["bias"][steps], block
        ):
            tally = term if tally is None else np.add(tally, term, out=term)
        assert tally is not None
        return tally

    def winners(self, tally: np.ndarray, called: np.ndarray) -> np.ndarray:
        step = len(called) - 1
        leader, margin = leads(tally)
        sure = margin * self.model["scale"][step] >= self.thresholds[step]
        return np.where(sure, leader, OPEN)


def score_steps(
    model: AgreementModel, block: OutputArrays
) -> tuple[np.ndarray, np.ndarray]:
    """Return the leader and score at every step, just as `AgreementExit` finds them.

    The block holds the members in their order, without the last.
    """
    tallies = _terms(model["weights"], model["bias"], block)
    for step in range(1, len(tallies)):
        tallies[step] += tallies[step - 1]
    leader, margin = leads(tallies)
    return leader, margin * model["scale"][:, None]


def first_stops(
    leader: np.ndarray, score: np.ndarray, thresholds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each scored sample's winner or OPEN, and the members that it needs."""
    sure = score >= thresholds[: len(score), None]
    first = sure.argmax(axis=0), np.arange(sure.shape[1])
    stops = sure[first]
    return np.where(stops, leader[first], OPEN), np.where(stops, first[0], len(sure)) + 1


def fit_agreement(
    probas: np.ndarray, target: np.ndarray, costs: np.ndarray
) -> tuple[np.ndarray, AgreementModel]:
    """Return the order and the model. Each step buys the most log loss for its cost."""
    n_members, n_rows, n_classes = probas.shape
    logits, loss = np.zeros((n_classes, n_rows)), n_rows * np.log(n_classes)
    prices = costs + 1e-9 * (costs.max() or 1.0)
    # A member's worth mostly falls as others are added, so an old figure that is beaten
    # need not be renewed.
    worth = dict.fromkeys(range(n_members), np.inf)
    order, points = [], []
    while len(worth) > 1:
        tried: dict[int, tuple[np.ndarray, np.ndarray, float]] = {}
        while (best := max(worth, key=worth.__getitem__)) not in tried:
            tried[best] = _fit_step(logits, probas[best], target)
            worth[best] = (loss - tried[best][2]) / prices[best]
        point, logits, loss = tried[best]
        del worth[best]
        order.append(best)
        points.append(point)
    table = np.array(points)
    scale = table[:, 0].cumprod()
    weights, bias = np.split(table[:, 1:] / scale[:, None], [len(_FLOORS)], axis=1)
    model = {"weights": weights.copy(), "bias": bias.copy(), "scale": scale}
    return np.array([*order, *worth]), model


def _fit_step(
    logits: np.ndarray, probas: np.ndarray, target: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the point (share kept, weights, bias), the new logits and their loss."""
    present = (~np.isnan(probas[:, 0])).astype(float)
    logs = [np.nan_to_num(np.log(probas.T + floor)) for floor in _FLOORS]
    features = np.array([logits, *logs], order="C")
    features -= features.mean(axis=1, keepdims=True)
    flat, n_terms = features.reshape(len(features), -1), len(features)
    truth = target, np.arange(len(target))
    start = np.zeros(n_terms + len(logits))
    start[0] = 1.0

    def logits_at(point: np.ndarray) -> np.ndarray:
        pooled = (point[:n_terms] @ flat).reshape(logits.shape)
        return pooled + point[n_terms:, None] * present

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        shifted = logits_at(point)
        shifted -= shifted.max(axis=0)
        odds = np.exp(shifted)
        total = odds.sum(axis=0)
        loss = np.log(total).sum() - shifted[truth].sum()
        odds /= total
        odds[truth] -= 1
        moved = point - start
        gradient = np.append(flat @ odds.ravel(), odds @ present) + _RIDGE * moved
        return loss + _RIDGE * (moved @ moved) / 2, gradient

    low, high = np.full(len(start), -np.inf), np.full(len(start), np.inf)
    low[:n_terms] = 0.0
    low[0], high[0] = _KEPT
    point = minimise(objective, start, Bounds(low, high), least_gain=1e-4)
    penalty = _RIDGE * ((point - start) ** 2).sum() / 2
    return point, logits_at(point), objective(point)[0] - penalty
