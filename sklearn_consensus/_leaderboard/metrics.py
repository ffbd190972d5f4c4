"""Turn answers into an estimate of their score, for any scikit-learn scorer."""

import math
import warnings
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.special import logit

from .._base.stand_in import StandIn
from .._combiners.scorers import check_scoring
from .._core.columns import one_hot
from .._evaluation.scoring import call_scorer
from .answers import Predictions
from .intervals import UNBOUNDED, Estimate, unknown_estimate
from .means import estimate_mean, estimate_share
from .table import Table, effective_size, guess_classes

_JACKKNIFE_PARTS = 50


class ScoreEstimator(ABC):
    needs_probas = True

    def __init__(self, table: Table) -> None:
        self.table, self.classes = table, table.outputs.classes

    @abstractmethod
    def estimate(self, answers: Predictions) -> Estimate:
        """Return the score of these answers, with its sampling error."""

    def score(self, answers: Predictions) -> float:
        return self.estimate(answers).value


def make_metric(scoring: Any, table: Table) -> ScoreEstimator:
    if scoring is None or scoring == "accuracy":
        return Accuracy(table)
    if scoring == "neg_log_loss":
        return NegLogLoss(table)
    return AnyScorer(table, check_scoring(scoring))


class Accuracy(ScoreEstimator):
    """It alone gains from the rows that have no label."""

    needs_probas = False

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self.guesses = guess_classes(table)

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


def _replay(answers: Predictions, classes: np.ndarray) -> StandIn:
    """Return a classifier that repeats the predictions. Its X is their positions."""
    labels, probas = classes[answers.labels], answers.probabilities(len(classes))

    def scores(X: np.ndarray) -> np.ndarray:
        if answers.scores is not None:  # A softmax of them may round to 0 and 1.
            return answers.scores[X].clip(-1e300, 1e300)
        assert probas is not None
        log_odds = logit(probas[X]).clip(-750, 750)
        return log_odds[:, 1] if len(classes) == 2 else log_odds

    return StandIn(
        classes,
        labels.__getitem__,
        None if probas is None else probas.__getitem__,
        scores,
    )


class AnyScorer(ScoreEstimator):
    """Its error comes from a jackknife: each part of the rows is left out in turn."""

    def __init__(self, table: Table, scorer: Any) -> None:
        super().__init__(table)
        self.scorer = scorer
        self.failure: ValueError | None = None
        rows = np.arange(len(table.y))
        # The labelled rows, or their groups, are dealt to the parts at random.
        rows = rows[table.labelled(rows)]
        units = table.independent_parts(rows)
        dealt = np.random.default_rng(0).permutation(units.max() + 1) % _JACKKNIFE_PARTS
        self.parts = np.zeros(len(table.y), np.intp)
        self.parts[rows] = dealt[units]

    def score(self, answers: Predictions) -> float:
        return self._call(self._labelled(answers))

    def estimate(self, answers: Predictions) -> Estimate:
        answers = self._labelled(answers)
        value, parts = self._call(answers), self.parts[answers.rows]
        if not math.isfinite(value) or len(distinct := np.unique(parts)) < 2:
            return unknown_estimate(value)
        # Any warnings here would be of scores that are not shown.
        with warnings.catch_warnings(action="ignore"):
            scores = np.array([self._call(answers.take(parts != p)) for p in distinct])
            step, (worst, best) = self._find_step_and_bounds(answers.rows)
        freedom = len(distinct) - 1
        deviations = (scores.mean() - scores) * math.sqrt(freedom / len(distinct))
        bounds = (worst, best) if worst <= value <= best else UNBOUNDED
        return Estimate(value, deviations, step, freedom, bounds)

    def _labelled(self, answers: Predictions) -> Predictions:
        return answers.take(self.table.labelled(answers.rows))

    def _call(self, answers: Predictions, weighted: bool = True) -> float:
        """Return NaN if the scorer needs probabilities or classes that are not there."""
        if not len(answers.rows):
            return math.nan
        y, params = self.table.y[answers.rows], {}
        if weighted and self.table.sample_weight is not None:
            params["sample_weight"] = self.table.weights(answers.rows)
        model, X = _replay(answers, self.classes), np.arange(len(y))
        complete = len(np.unique(y)) == len(self.classes)
        try:
            with warnings.catch_warnings(action=None if complete else "ignore"):
                score = call_scorer(self.scorer, model, X, self.classes[y], **params)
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
        self, rows: np.ndarray
    ) -> tuple[float, tuple[float, float]]:
        """Score made-up answers, to find the step and the bounds of `Estimate`."""
        y, n_classes = self.table.y[rows], len(self.classes)

        def score(
            labels: np.ndarray, doubt: float = 0.0, taken: Any = slice(None)
        ) -> float:
            probas = one_hot(labels, n_classes) + doubt
            made_up = Predictions(
                rows, labels, probas / probas.sum(axis=1, keepdims=True)
            )
            return self._call(made_up.take(taken), weighted=False)

        counts, wrong, one_wrong = np.bincount(y), (y + 1) % n_classes, y.copy()
        rarest = counts[y].argmin()
        one_wrong[rarest] = wrong[rarest]
        size = effective_size(
            self.table.weights(rows), self.table.independent_parts(rows)
        )
        step = abs(score(y, doubt=0.5) - score(one_wrong, doubt=0.5)) * len(rows) / size
        best, other_mix = score(y), np.arange(len(y)).repeat(2 + (y == y[rarest]))
        if not math.isclose(best, score(y, taken=other_mix), abs_tol=1e-12):
            # The best score depends on the rows, as a profit does.
            return step, UNBOUNDED
        return step, (0, 1) if best == 1 and score(wrong) == 0 else (-math.inf, best)
