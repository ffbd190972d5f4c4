"""Turn answers into an estimate of their score, for any scikit-learn scorer."""

import math
import warnings
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from .._core.columns import one_hot
from .intervals import UNBOUNDED, Difference, Estimate, subtract, unknown_estimate
from .means import estimate_mean, estimate_share
from .predictions import Predictions, on_common_rows
from .replay import ReplayScorer
from .table import Table

_JACKKNIFE_PARTS = 50


class Scored(NamedTuple):
    answers: Predictions
    estimate: Estimate


class ScoreEstimator(ABC):
    needs_probas = True
    # What stands in for the missing labels, if the metric can use rows without one.
    guesses: np.ndarray | None = None

    def __init__(self, table: Table) -> None:
        self.table, self.classes = table, table.outputs.classes

    @abstractmethod
    def estimate(self, answers: Predictions) -> Estimate:
        """Return the score of these answers, with its sampling error."""

    def compare(self, first: Scored, second: Scored) -> Difference:
        """Return the first's score less the second's, on the rows that both answered."""
        shared = on_common_rows(first.answers, second.answers)
        estimates = [
            whole if len(part.rows) == len(answers.rows) else self.estimate(part)
            for (answers, whole), part in zip((first, second), shared, strict=True)
        ]
        return subtract(*estimates)


def make_metric(scoring: Any, table: Table, guesses: np.ndarray | None) -> ScoreEstimator:
    if scoring is None or scoring == "accuracy":
        return Accuracy(table, guesses)
    if scoring == "neg_log_loss":
        return NegLogLoss(table)
    return AnyScorer(table, scoring)


class Accuracy(ScoreEstimator):
    """It alone gains from the rows that have no label."""

    needs_probas = False

    def __init__(self, table: Table, guesses: np.ndarray | None) -> None:
        super().__init__(table)
        self.guesses = guesses

    def estimate(self, answers: Predictions) -> Estimate:
        return estimate_share(self.table, answers.rows, answers.labels, self.guesses)


class NegLogLoss(ScoreEstimator):
    """Unlike scikit-learn's scorer, it also scores rows that lack a class."""

    def estimate(self, answers: Predictions) -> Estimate:
        if (probas := answers.probabilities(len(self.classes))) is None:
            return unknown_estimate()
        of_truth = probas[np.arange(len(probas)), self.table.y[answers.rows]]
        tiny = np.finfo(np.float64).eps
        mean = estimate_mean(
            self.table, answers.rows, np.log(of_truth.clip(tiny, 1 - tiny))
        )
        # A wrong answer costs about 2 at 90%, and far more where a member gives 0.
        runner_up = np.sort(probas, axis=1)[:, -2:][:, 0].clip(tiny)
        loss = max(2, -np.log(runner_up).sum() / max(len(probas), 1))
        return mean._replace(
            step=loss * mean.step,
            degrees_of_freedom=max(1 / mean.step - 1, 1),
            bounds=(-math.inf, 0),
        )


class AnyScorer(ScoreEstimator):
    """Its error comes from a jackknife: each part of the rows is left out in turn."""

    def __init__(self, table: Table, scoring: Any) -> None:
        super().__init__(table)
        self.scorer = ReplayScorer(scoring, self.classes)
        self.failure: ValueError | None = None
        # The labelled rows, or their groups, are dealt to the parts at random.
        rows = table.rows[table.labelled(table.rows)]
        units = table.independent_parts(rows)
        dealt = np.random.default_rng(0).permutation(units.max() + 1) % _JACKKNIFE_PARTS
        self.parts = np.zeros(len(table.y), np.intp)
        self.parts[rows] = dealt[units]

    def estimate(self, answers: Predictions) -> Estimate:
        answers = answers.take(self.table.labelled(answers.rows))
        value, parts = self._call(answers), self.parts[answers.rows]
        if not math.isfinite(value) or len(distinct := np.unique(parts)) < 2:
            return unknown_estimate(value)
        # Any warnings here would be of scores that are not shown.
        with warnings.catch_warnings(action="ignore"):
            scores = np.array([self._call(answers.take(parts != p)) for p in distinct])
            step, (worst, best) = self._find_step_and_bounds(answers)
        freedom = len(distinct) - 1
        deviations = (scores.mean() - scores) * math.sqrt(freedom / len(distinct))
        bounds = (worst, best) if worst <= value <= best else UNBOUNDED
        return Estimate(value, deviations, step, freedom, bounds)

    def _call(self, answers: Predictions, weights: np.ndarray | None = None) -> float:
        """Return NaN if the scorer needs probabilities or classes that are not there."""
        if not len(answers.rows):
            return math.nan
        y, params = self.table.y[answers.rows], {}
        if self.table.is_weighted:
            given = self.table.label_weights(answers.rows) if weights is None else weights
            params["sample_weight"] = given
        complete = len(np.unique(y)) == len(self.classes)
        try:
            with warnings.catch_warnings(action=None if complete else "ignore"):
                score = self.scorer(answers, y, **params)
        except TypeError as error:
            if "sample_weight" in str(error):
                error.add_note(
                    "With sample_weight or label_probability, scoring must take a "
                    "sample_weight argument, and weigh the rows by it."
                )
            raise
        except ValueError as error:
            if complete:
                raise
            self.failure = error
            return math.nan
        if not (score is None or isinstance(score, int | float | np.number)):
            raise TypeError(
                f"scoring must give one number; got {score!r}. Make a leaderboard for "
                "each metric."
            )
        return math.nan if score is None else float(score)

    def _find_step_and_bounds(
        self, answers: Predictions
    ) -> tuple[float, tuple[float, float]]:
        """Score made-up answers, to find the step and the bounds of `Estimate`."""
        rows, n_classes = answers.rows, len(self.classes)
        y = self.table.y[rows]
        wrong = (y + 1) % n_classes
        # An error counts for its class's mean weight, whichever row is chosen for it.
        weights = np.bincount(y, self.table.label_weights(rows))[y] / np.bincount(y)[y]
        weights /= weights.mean()

        def score(
            labels: np.ndarray, doubt: float = 0.0, taken: Any = slice(None)
        ) -> float:
            probas = one_hot(labels, n_classes) + doubt
            made_up = Predictions(
                rows, labels, probas / probas.sum(axis=1, keepdims=True)
            )
            return self._call(made_up.take(taken), weights[taken])

        def cost_of_error(labels: np.ndarray, row: int) -> float:
            spoiled = np.where(np.arange(len(y)) == row, wrong, labels)
            return score(labels, doubt=0.5) - score(spoiled, doubt=0.5)

        # Precision is blind to a missed positive, and recall to a false one. So spoil
        # right answers of both the rarest class and the most common one.
        rare_first = np.lexsort((y, np.bincount(y, weights)[y]))
        rarest, right = rare_first[0], rare_first[(answers.labels == y)[rare_first]]
        costs = [cost_of_error(answers.labels, row) for row in (*right[:1], *right[-1:])]
        first_errors = [cost_of_error(y, row) for row in rare_first[[0, -1]]]
        cost = np.fmax.reduce([first_errors[0], *np.abs(costs)]).clip(0)
        step = cost * len(rows) / np.mean(weights**2) / self.table.effective_size(rows)
        if min(first_errors) < 0:  # A ratio may be undefined without errors.
            return step, UNBOUNDED
        best, other_mix = score(y), np.arange(len(y)).repeat(2 + (y == y[rarest]))
        if not math.isclose(best, score(y, taken=other_mix), abs_tol=1e-12):
            # The best score depends on the rows, as a profit does.
            return step, UNBOUNDED
        return step, (0, 1) if best == 1 and score(wrong) == 0 else (-math.inf, best)
