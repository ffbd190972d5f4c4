"""Hand saved predictions to a scikit-learn scorer, as if a classifier made them."""

from typing import Any

import numpy as np
from scipy.special import logit, softmax

from .._base.stand_in import StandIn
from .._combiners.scorers import (
    binary_roc_auc,
    call_scorer,
    check_scoring,
    find_direct_metric,
)
from .._core.columns import as_decision_function
from .predictions import Predictions

# The softmax of scores that are no further apart than this does not round to 1.
_WIDEST_SCORES = 20


class ReplayScorer:
    """A scorer that takes either probabilities or scores gets what the model gave.

    The one is turned into the other only for a scorer that insists, since a softmax can
    round different scores to the same 0 or 1.
    """

    def __init__(self, scoring: Any, classes: np.ndarray) -> None:
        self.scorer, self.classes = check_scoring(scoring), classes
        self.direct = find_direct_metric(scoring, classes)
        self.is_binary_auc = scoring == "roc_auc" and len(classes) == 2
        # "roc_auc_ovr" and its like insist on probabilities, but only to rank them.
        self.only_ranks = isinstance(scoring, str) and scoring.startswith("roc_auc")

    def __call__(self, answers: Predictions, y: np.ndarray, **params: Any) -> Any:
        """Return the score, or None if it needs probabilities that are not there."""
        weights = params.get("sample_weight", np.ones(len(y)))
        if self.direct is not None:
            return self.direct(answers.labels, y, weights)
        if self.is_binary_auc and np.bincount(y, weights, 2).all():
            return binary_roc_auc(_scores_of_second_class(answers), y, weights)

        def call(probas: np.ndarray | None, scores: np.ndarray | None) -> Any:
            tables = self.classes[answers.labels], probas, scores
            methods: list[Any] = [None if t is None else t.__getitem__ for t in tables]
            model, X = StandIn(self.classes, *methods), np.arange(len(y))
            return call_scorer(self.scorer, model, X, self.classes[y], **params)

        probas = answers.probabilities(len(self.classes))
        if answers.scores is None:
            assert probas is not None
            if (score := call(probas, None)) is not None:
                return score
            log_odds = logit(probas).clip(-750, 750)
            return call(probas, log_odds[:, 1] if len(self.classes) == 2 else log_odds)
        scores = answers.scores.clip(-1e300, 1e300)
        if (score := call(answers.probas, scores)) is not None or probas is None:
            return score
        return call(_gentle_softmax(scores) if self.only_ranks else probas, scores)


def _scores_of_second_class(answers: Predictions) -> np.ndarray:
    if answers.scores is None:
        return answers.labels if answers.probas is None else answers.probas[:, 1]
    return as_decision_function(answers.scores.clip(-1e300, 1e300))


def _gentle_softmax(scores: np.ndarray) -> np.ndarray:
    """Shrink the scores as far as is needed to keep their order in the result."""
    behind = scores.max(axis=1, keepdims=True) - scores
    widest = behind.max(where=behind < 1e300, initial=_WIDEST_SCORES)
    return softmax(-behind * (_WIDEST_SCORES / widest), axis=1)
