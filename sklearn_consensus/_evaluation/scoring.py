"""Score a model by several scorers, some of which need methods that it may lack."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring

from .._base.stand_in import StandIn
from .._combiners.scorers import call_scorer

Scorers = Mapping[str, Callable[..., Any]]
# For each scorer, the values of its metrics: none if the model cannot be scored by it.
Scores = dict[str, dict[str, float]]


def _with_probas(model: Any, probas: np.ndarray) -> StandIn:
    return StandIn(model.classes_, model.predict, lambda X: probas, model=model)


def _scores_without_probas(scorer: Any, model: Any, X: Any, y: np.ndarray) -> Any:
    """Of a scorer with several metrics, keep those that no probabilities can move."""
    right = (y[:, None] == np.asarray(model.classes_)) + 1e-9
    random = np.random.default_rng(0).random((2, *right.shape))
    # Random ones alone could all give one score, as they do at a strict threshold.
    probe, *probes = (
        _with_probas(model, table / table.sum(axis=1, keepdims=True))
        for table in (*random, right, 1 / right)
    )
    first = call_scorer(scorer, probe, X, y)
    if not isinstance(first, Mapping):
        return {}
    others = [scorer(other, X, y) for other in probes]
    return {
        k: v if all(other[k] == v for other in others) else np.nan
        for k, v in first.items()
    }


def score_model(model: Any, scorers: Scorers, X: Any, y: np.ndarray) -> Scores:
    scores = {}
    for name, scorer in scorers.items():
        score = call_scorer(scorer, model, X, y)
        if score is None:
            lacking = not hasattr(model, "predict_proba")
            score = _scores_without_probas(scorer, model, X, y) if lacking else {}
        named = score if isinstance(score, Mapping) else {name: score}
        scores[name] = {key: float(value) for key, value in named.items()}
    return scores


def score_columns(rows: Sequence[Scores]) -> dict[str, np.ndarray]:
    """Return a column for each metric, or one of NaN for a scorer that gave none."""
    return {
        f"test_{key}": np.array([row[name].get(key, np.nan) for row in rows])
        for name in rows[0]
        for key in dict.fromkeys(key for row in rows for key in row[name]) or [name]
    }


def check_scorers(scoring: Any) -> Scorers:
    if isinstance(scoring, str):
        scoring = [scoring]
    if isinstance(scoring, list | tuple | set):
        if not all(isinstance(name, str) for name in scoring):
            raise TypeError(
                "A list in scoring must hold scorer names. Pass callables in a dict, "
                "which names their columns."
            )
        names = sorted(scoring) if isinstance(scoring, set) else scoring
        scoring = {name: name for name in names}
    if not isinstance(scoring, Mapping):
        # Not each model's own score method, which for a search is the search's metric.
        scoring = {"score": "accuracy" if scoring is None else scoring}
    if not scoring:
        raise ValueError("scoring is empty. Name a scorer, or pass None for accuracy.")
    return {name: check_scoring(None, scorer) for name, scorer in scoring.items()}
