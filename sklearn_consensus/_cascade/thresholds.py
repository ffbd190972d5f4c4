"""Sets of thresholds from safe to bold, and a bound on the labels that each changes.

Each set is the best for one price of a changed label. Its level is the logarithm of that
price, in calls of the whole ensemble.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from scipy.stats import beta

from .._combiners.base import BaseCombiner
from .._combiners.early_exit import OPEN
from .._core.blocks import BLOCK_SIZE
from .._outputs.arrays import OutputArrays
from .._outputs.outputs import as_outputs
from .._validation.labels import to_positions
from .agreement import AgreementModel, first_stops, fit_agreement, score_steps

Tradeoff = dict[str, np.ndarray]

COLUMNS = ("threshold", "cost", "change", "change_bound", "class_change")
_N_CANDIDATES = 200
# The share of the rows that chooses the order and the scores, and its limits.
_DESIGN_SHARE, _FEWEST_DESIGN_ROWS, _MOST_DESIGN_ROWS = 1 / 4, 10, 2000
# Above 0, so that a sample with a tie, or with no answer yet, goes on.
_LEAST_THRESHOLD = 1e-9


class Candidates(NamedTuple):
    order: np.ndarray
    model: AgreementModel
    thresholds: np.ndarray  # (n_candidates, n_members)
    tradeoff: Tradeoff
    given: np.ndarray  # how many rows the ensemble gives each class

    def boldest(self, max_change: float, max_class_change: float) -> int:
        """Return the last candidate before the first that fails, or -1.

        The candidates were fixed before the tested rows were seen. If any that is passed
        changes too much, the first such was passed, which has probability
        1 - confidence_level at most. So the many tests need no correction.
        """
        safe = self.tradeoff["change_bound"] <= max_change
        safe &= self.tradeoff["class_change"] <= max_class_change
        return int(safe.sum()) - 1


def make_candidates(
    combiner: BaseCombiner,
    outputs: OutputArrays,
    costs: np.ndarray,
    confidence_level: float,
    random: np.random.RandomState,
) -> Candidates | None:
    """Design the candidates on some rows, and test them on the others."""
    n_members, n_rows, n_classes = outputs.shape_by_member
    n_design = int(n_rows * _DESIGN_SHARE)
    if min(n_members, n_classes) < 2 or n_design < _FEWEST_DESIGN_ROWS or not costs.any():
        return None
    n_design = min(n_design, _MOST_DESIGN_ROWS, max(BLOCK_SIZE // n_classes, 100))
    design, tested = np.split(random.permutation(n_rows), [n_design])
    blocks = outputs.blocks()
    target = to_positions(combiner.predict(as_outputs(outputs)), combiner.classes_)
    order, model = fit_agreement(
        outputs.take(design).probas_by_member(), target[design], costs
    )
    steps = [score_steps(model, outputs.take(rows, order[:-1])) for rows in blocks]
    leader, score = (np.concatenate(parts, axis=1) for parts in zip(*steps, strict=True))
    levels, thresholds = design_thresholds(score[:, design], costs[order] / costs.sum())

    spent = costs[order].cumsum()
    given = np.bincount(target, minlength=n_classes)
    cost, changes, class_change = np.empty((3, len(levels)))
    for candidate, by_step in enumerate(thresholds):
        winner, depth = first_stops(leader, score, by_step)
        changed = (winner != OPEN) & (winner != target)
        cost[candidate], changes[candidate] = (
            spent[depth - 1].mean(),
            changed[tested].sum(),
        )
        # This limit only ends the tests sooner, so it may see the design's rows too.
        lost = np.bincount(target[changed], minlength=n_classes)
        class_change[candidate] = (lost / np.maximum(given, 1)).max()
    # Testing stops at the first candidate that fails, so each answers for those before
    # it.
    bound = np.maximum.accumulate(upper_bound(changes, len(tested), confidence_level))
    class_change = np.maximum.accumulate(class_change)
    columns = levels, cost, changes / len(tested), bound, class_change
    return Candidates(
        order, model, thresholds, dict(zip(COLUMNS, columns, strict=True)), given
    )


def design_thresholds(
    score: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the levels, and each one's thresholds of least cost and priced risk.

    ``score`` is (n_members - 1, n_rows), and ``shares`` are the members' parts of the
    cost. Steps are solved from the last, so that each knows what going on will cost.
    """
    # From a price at which no sample stops to one at which all do, densest near 0.
    ends = np.clip([score.max() + 1, math.log(shares[shares > 0].min())], -20, 100)
    first, last = np.arcsinh(ends / 3)
    levels = 3 * np.sinh(np.linspace(first, last, _N_CANDIDATES))
    prices = np.exp(levels)
    thresholds = np.full((_N_CANDIDATES, len(shares)), np.inf)
    ahead = np.zeros((_N_CANDIDATES, score.shape[1]))
    for step in reversed(range(len(score))):
        stop, go = prices[:, None] * expit(-score[step]), ahead + shares[step + 1]
        best = _best_cuts(score[step], go - stop)
        # Whatever these few rows say, a risk that is dearer than all the members left
        # is never worth taking.
        with np.errstate(divide="ignore"):
            lowest = np.log(np.maximum(prices / shares[step + 1 :].sum() - 1, 1))
        thresholds[:, step] = np.maximum(best, lowest).clip(_LEAST_THRESHOLD)
        ahead = np.where(score[step] >= thresholds[:, step, None], stop, go)
    return levels, thresholds


def _best_cuts(score: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """For each row of ``gains``, return the score above which their sum is largest."""
    falling = np.argsort(-score)
    score = score[falling]
    last = np.flatnonzero(np.diff(score, append=-np.inf))  # of each run of equal scores
    cuts = np.r_[np.inf, (score[last[:-1]] + score[last[:-1] + 1]) / 2, 0]
    totals = gains[:, falling].cumsum(axis=1)[:, last]
    return cuts[np.where(totals.max(axis=1) > 0, totals.argmax(axis=1) + 1, 0)]


def upper_bound(count: np.ndarray, n_rows: int, confidence_level: float) -> np.ndarray:
    """Return the exact (Clopper-Pearson) upper bound on a binomial share."""
    bound = beta.ppf(confidence_level, count + 1, np.maximum(n_rows - count, 1))
    return np.where(count < n_rows, bound, 1.0)


def rows_needed(max_change: float, confidence_level: float) -> int:
    """Return how many rows it takes to certify ``max_change`` if no label changes."""
    tested = math.ceil(math.log1p(-confidence_level) / math.log1p(-max_change))
    design = int((tested - 1) * _DESIGN_SHARE / (1 - _DESIGN_SHARE))
    return max(
        tested + min(design, _MOST_DESIGN_ROWS),
        math.ceil(_FEWEST_DESIGN_ROWS / _DESIGN_SHARE),
    )
