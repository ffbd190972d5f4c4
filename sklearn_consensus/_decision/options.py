"""From the parameters of a DecisionClassifier to its table of costs."""

from typing import Any

import numpy as np

from .._combiners.scorers import check_label_scoring
from .._held_out.splitting import check_cv_option
from .._validation.grades import check_order, grades_of
from .costs import check_costs, read_costs
from .tuning import Sample, tune_costs


def check_options(model: Any, has_y: bool) -> None:
    check_cv_option(model.cv)
    if model.order is not None:
        check_order(model.order)
    if model.costs is not None and model.scoring is not None:
        raise ValueError(
            "costs and scoring each set the decision, so both cannot be given. Set one "
            "of them to None."
        )
    if model.costs is not None:
        check_costs(model.costs)
    if model.scoring is not None:
        check_label_scoring(model.scoring)
        if not has_y:
            raise ValueError(
                "With scoring, DecisionClassifier requires y to be passed, but the "
                "target y is None. Pass the labels. Without any, give costs."
            )


def refuse_without_probabilities(estimator: Any) -> None:
    if not hasattr(estimator, "predict_proba"):
        raise TypeError(
            f"A decision needs probabilities, and this {type(estimator).__name__} has no "
            "predict_proba. Choose an estimator that has, or wrap it in "
            "CalibratedClassifierCV. For a cascade, make the DecisionClassifier the "
            "combiner of its ensemble."
        )


def choose_costs(
    model: Any, classes: np.ndarray, order: Any, sample: Sample | None
) -> np.ndarray:
    """Only ``scoring`` needs the sample."""
    if model.scoring is None:
        return read_costs(model.costs, classes.tolist(), order)
    assert sample is not None
    grades = None if order is None else grades_of(classes.tolist(), order)
    return tune_costs(model.scoring, classes, sample, grades)
