"""The steps of a fit, in order."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .copies import find_copies
from .dependence import as_labels, measure_dependence, measure_scarcity
from .em import Model, as_evidence, check_size, fit_confusion, with_even_errors
from .formula import TemperedSoftmax
from .known_labels import blend, correct, worth_of_labels

# The share of the matrices' detail that is given up at a dependence of 1.
_DOUBT = 0.5


class Fit(NamedTuple):
    formula: TemperedSoftmax
    confusion: np.ndarray  # (M, K true, K given)
    priors: np.ndarray  # (K,)
    dependence: float
    n_iter: int


def fit_dawid_skene(
    answers: csr_array,
    n_classes: int,
    y: np.ndarray,
    weights: np.ndarray,
    max_iter: int,
    tol: float,
) -> Fit:
    """Fit on one member of each set of copies, and share its part among the set.

    ``y`` is -1 where the class is unknown.
    """
    check_size(answers.shape[1] // n_classes, len(y), n_classes)
    if not (counted := weights > 0).all():
        answers, y, weights = answers[counted], y[counted], weights[counted]
    kept, places = find_copies(answers, n_classes, weights)
    if len(kept) == len(places):
        return _fit_distinct(answers, n_classes, y, weights, max_iter, tol)

    columns = np.arange(answers.shape[1]).reshape(-1, n_classes)
    distinct = answers[:, columns[kept].ravel()]
    fit = _fit_distinct(distinct, n_classes, y, weights, max_iter, tol)
    shares = 1 / np.bincount(places)[places]
    evidence = fit.formula.evidence[columns[places].ravel()]
    evidence *= shares.repeat(n_classes)[:, None]
    formula = fit.formula._replace(evidence=evidence, shares=shares)
    return fit._replace(formula=formula, confusion=fit.confusion[places])


def _fit_distinct(
    answers: csr_array,
    n_classes: int,
    y: np.ndarray,
    weights: np.ndarray,
    max_iter: int,
    tol: float,
) -> Fit:
    def run_em(answers: csr_array, y: np.ndarray, weights: np.ndarray) -> Model:
        return fit_confusion(answers, n_classes, y, weights, max_iter, tol)

    unknown = np.full(len(y), -1)
    model = run_em(answers, unknown, weights)
    labels = as_labels(answers, n_classes)
    of_labels = model if labels is answers else run_em(labels, unknown, weights)
    dependence = measure_dependence(labels, of_labels, weights)
    overlap = max(dependence, measure_scarcity(answers, n_classes, weights))
    formula = _make_formula(model, dependence, overlap)

    if (known := y >= 0).any():
        worth = worth_of_labels(answers, formula, known, weights)
        weights = np.where(known, worth * weights, weights)
        model = run_em(answers, y, weights)
        if (rows := known & (np.diff(answers.indptr) > 0)).any():
            labelled = answers[rows], y[rows], weights[rows]
            taught = _make_formula(model, dependence, overlap)
            formula = correct(blend(formula, taught, *labelled), *labelled)
    return Fit(formula, model.confusion, model.priors, dependence, model.n_iter)


def _make_formula(model: Model, dependence: float, overlap: float) -> TemperedSoftmax:
    """Return the model's log likelihoods, with less faith in their detail.

    Shared mistakes make members look more regular than they are. So each matrix moves
    toward one with even errors, and a member's probabilities toward the worth of a label.
    """
    n_members, n_classes, _ = model.confusion.shape
    doubt = _DOUBT * dependence
    accuracy = model.confusion.diagonal(axis1=1, axis2=2).mean(axis=1)
    confusion = with_even_errors(accuracy, n_classes) - model.confusion
    confusion *= np.where(model.is_rule, 0.0, doubt)[:, None, None]
    confusion += model.confusion
    evidence = as_evidence(confusion)
    evidence *= (model.draws ** (1 - doubt)).repeat(n_classes)[:, None]
    return TemperedSoftmax(evidence, np.log(model.priors), np.ones(n_members), overlap)
