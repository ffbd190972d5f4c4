"""The steps of a fit, in order."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..answers import as_labels, count_answers
from .closeness import MIN_COMMON
from .copies import find_copies
from .dependence import measure_dependence
from .em import Estimate, as_evidence, check_size, fit_confusion, with_even_errors
from .formula import PanelFormula
from .known_labels import blend, correct, worth_of_labels
from .sets import columns_of, merge_answers, share_answers

# The share of the matrices' detail that is given up at a dependence of 1.
_DOUBT = 0.5
# Agreement cannot rule out that all members err together, so the vote keeps this weight.
_VOTE_WEIGHT = 0.25
# Labels can rule that out. This many of them halve the vote's weight.
_HALVING_LABELS = 10.0


class Fit(NamedTuple):
    formula: PanelFormula
    confusion: np.ndarray  # (M, K true, K given)
    priors: np.ndarray  # (K,)
    dependence: float
    n_iter: int
    sets: np.ndarray  # (M,) each member's set of copies


def fit_dawid_skene(
    answers: csr_array,
    n_classes: int,
    y: np.ndarray,
    weights: np.ndarray,
    max_iter: int,
    tol: float,
) -> Fit:
    """Fit on the mean answer of each set of copies, and share its part among the set.

    ``y`` is -1 where the class is unknown.
    """
    check_size(answers.shape[1] // n_classes, len(y), n_classes)
    if not (counted := weights > 0).all():
        answers, y, weights = answers[counted], y[counted], weights[counted]
    sets = find_copies(answers, n_classes, weights)
    if sets.max() + 1 == len(sets):
        return _fit_distinct(answers, n_classes, y, weights, max_iter, tol)

    shared = share_answers(answers, n_classes, sets)
    distinct = merge_answers(shared, n_classes, sets)
    fit = _fit_distinct(distinct, n_classes, y, weights, max_iter, tol)
    # Each of k copies has a share of 1/k, or more if it often answered alone.
    kept = count_answers(shared, n_classes, weights)
    given = count_answers(answers, n_classes, weights)
    shares = np.divide(kept, given, out=np.ones(len(sets)), where=given > 0)
    evidence = fit.formula.evidence[columns_of(sets, n_classes)]
    evidence *= shares.repeat(n_classes)[:, None]
    formula = fit.formula._replace(evidence=evidence, shares=shares)
    return fit._replace(formula=formula, confusion=fit.confusion[sets], sets=sets)


def _fit_distinct(
    answers: csr_array,
    n_classes: int,
    y: np.ndarray,
    weights: np.ndarray,
    max_iter: int,
    tol: float,
) -> Fit:
    def run_em(table: csr_array, y: np.ndarray, weights: np.ndarray) -> Estimate:
        return fit_confusion(table, n_classes, y, weights, max_iter, tol)

    unknown = np.full(len(y), -1)
    estimate = run_em(answers, unknown, weights)
    labels = as_labels(answers, n_classes)
    of_labels = estimate if labels is answers else run_em(labels, unknown, weights)
    dependence = measure_dependence(labels, of_labels, weights)
    is_pair = _is_pair(answers, n_classes, weights)
    formula = _make_formula(_as_equals(estimate) if is_pair else estimate, dependence)

    if (known := y >= 0).any():
        worth = worth_of_labels(answers, formula, known, weights)
        weights = weights * np.where(known, worth, 1.0)
        estimate = run_em(answers, y, weights)
        if (rows := known & (np.diff(answers.indptr) > 0)).any():
            labelled = answers[rows], y[rows], weights[rows]
            taught = _make_formula(estimate, dependence)
            formula = correct(blend(formula, taught, *labelled), *labelled)
            fading = _HALVING_LABELS / (_HALVING_LABELS + weights[rows].sum())
            formula = formula._replace(vote_weight=_VOTE_WEIGHT * float(fading))
    confusion, sets = estimate.confusion, np.arange(len(estimate.confusion))
    return Fit(formula, confusion, estimate.priors, dependence, estimate.n_iter, sets)


def _is_pair(answers: csr_array, n_classes: int, weights: np.ndarray) -> bool:
    """Whether two members gave all but a few answers, and neither always one class."""
    given = (weights @ answers).reshape(-1, n_classes)
    given = given[given.sum(axis=1).argsort()]
    pair, n_others = given[-2:], given[:-2].sum()
    varied = np.count_nonzero(pair, axis=1) > 1
    return varied.sum() == 2 and n_others < min(MIN_COMMON, pair[0].sum() / 10)


def _as_equals(estimate: Estimate) -> Estimate:
    """Make the disputes of two members ties, as nothing shows which of them is right.

    Otherwise a chance difference in the estimates would give all disputes to one class.
    Only a class that the commonest outnumbers by over 3 to 1 still loses them. From there
    on, sharing them evenly would distort its count more than losing them all.
    """
    n_members, n_classes, _ = estimate.confusion.shape
    accuracy = np.mean(estimate.confusion.diagonal(axis1=1, axis2=2) @ estimate.priors)
    priors = estimate.priors.clip(max=estimate.priors.max() / 3)
    return estimate._replace(
        confusion=with_even_errors(np.full(n_members, accuracy), n_classes),
        priors=priors / priors.sum(),
        draws=np.full(n_members, estimate.draws.mean()),
    )


def _make_formula(estimate: Estimate, dependence: float) -> PanelFormula:
    """Return the model's log likelihoods, with less faith in their detail.

    Shared mistakes make members look more regular than they are. So each matrix moves
    toward one with even errors, and a member's probabilities toward the worth of a label.
    """
    n_members, n_classes, _ = estimate.confusion.shape
    doubt = _DOUBT * dependence
    accuracy = estimate.confusion.diagonal(axis1=1, axis2=2).mean(axis=1)
    confusion = with_even_errors(accuracy, n_classes) - estimate.confusion
    confusion *= np.where(estimate.is_rule, 0.0, doubt)[:, None, None]
    confusion += estimate.confusion
    evidence = as_evidence(confusion)
    evidence *= (estimate.draws ** (1 - doubt)).repeat(n_classes)[:, None]
    intercept, shares = np.log(estimate.priors), np.ones(n_members)
    return PanelFormula(evidence, intercept, shares, dependence, _VOTE_WEIGHT)
