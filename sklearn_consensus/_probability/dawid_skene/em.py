"""Each member's confusion matrix, learned by EM (Dawid and Skene, 1979).

``answers`` is the sparse matrix of ``answers.py``. A *belief* is a distribution over a
sample's true class. Beliefs have the shape (n_classes, n_samples), so that sums over a
few classes still run in long loops.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array

from ..answers import as_votes, count_answers, split

# The tables of all members then take 400 MB, and a step holds a few sets of them.
MAX_CELLS = 5 * 10**7
MAX_BELIEFS = 200_000_000

# Imagined answers that pull an estimate toward a broader one: a row of a matrix toward
# its member's accuracy, and that toward the accuracy of all.
_PULL = 3.0
# A member with n answers gets `_THIN_PULL / n` more of them. A few answers mostly confirm
# themselves, since they also shaped the beliefs that they are judged by.
_THIN_PULL = 200.0
# Imagined answers spread over each row, so that no member has a veto.
_FLOOR = 0.2
# The skill that a labelling rule is presumed to have, and the most that it can earn.
_RULE_SKILL, _MAX_RULE_SKILL = 0.8, 0.9
# The most samples that one with a known label counts as.
_KNOWN_WORTH = 5.0
# Beside known labels, what all other samples together count as in the first step.
_FIRST_WORTH = 30.0


class Estimate(NamedTuple):
    """The parameters that EM found."""

    confusion: np.ndarray  # (M, K true, K given)
    priors: np.ndarray  # (K,)
    n_iter: int
    converged: bool
    draws: np.ndarray  # (M,) the labels that one answer is worth; 1 for a label
    is_rule: np.ndarray  # (M,) whether a member gives one label or abstains


def check_size(n_members: int, n_samples: int, n_classes: int) -> None:
    """Refuse confusion matrices, or beliefs, that would not fit in memory."""
    cells = n_members * n_classes**2
    if cells > MAX_CELLS:
        raise ValueError(
            f"Dawid-Skene needs a table of classes by classes for each member: with "
            f"{n_members:,} members and {n_classes:,} classes that is {cells:,} numbers "
            f"({8 * cells / 1e9:.1f} GB), and the limit is {MAX_CELLS:,}. Merge rare "
            "classes, drop members that gave few answers, or use "
            "FixedRuleCombiner(rule='vote')."
        )
    if n_samples * n_classes > MAX_BELIEFS:
        raise ValueError(
            f"Dawid-Skene needs a few tables of {n_samples:,} samples by {n_classes:,} "
            f"classes, and the limit is {MAX_BELIEFS:,} numbers. Fit it on at most "
            f"{MAX_BELIEFS // n_classes:,} of the samples, and then predict them all."
        )


def fit_confusion(
    answers: csr_array,
    n_classes: int,
    y: np.ndarray,
    sample_weight: np.ndarray,
    max_iter: int,
    tol: float,
) -> Estimate:
    """Fit by EM from the majority vote. ``y`` is -1 where the class is unknown.

    EM stops once the mean share of a belief that moved in a step is at most ``tol``.
    It runs on the members' votes. On their probabilities it would drift toward one
    class, or toward clusters of confidence, so those enter only in a last M step.
    """
    n_members = answers.shape[1] // n_classes
    check_size(n_members, len(y), n_classes)
    useful = (sample_weight > 0) & ((np.diff(answers.indptr) > 0) | (y >= 0))
    if not useful.all():
        answers, y, sample_weight = answers[useful], y[useful], sample_weight[useful]
    votes = as_votes(answers, n_classes)
    rules = _find_rules(votes, n_classes)
    known = np.flatnonzero(y >= 0)
    weights, first_weights = _weigh_known(sample_weight, y >= 0)

    beliefs, trust = _count_votes(votes, n_classes, rules)
    beliefs[:, known], trust[known] = np.eye(n_classes)[:, y[known]], 0.0
    held, free = beliefs * (weights * (1 - trust)), weights * trust
    # A class that nobody names would be free to take over any cluster of mistakes.
    named = beliefs.any(axis=1) | (not beliefs.size)

    n_answers = count_answers(votes, n_classes, sample_weight)
    pull = _PULL + _THIN_PULL / n_answers.clip(min=1)
    by_answer = votes.T
    mass, n_iter, converged = beliefs * first_weights, 0, False
    while n_iter < max_iter and not converged:
        totals = mass.sum(axis=1)
        confusion, priors = _maximise(_tally(by_answer, mass), totals, rules, pull)
        # Tables of classes by samples are the bulk of the memory, so they are reused.
        new = believe(votes @ as_evidence(confusion), priors * named)
        new[:, known] = beliefs[:, known]
        np.add(held, np.multiply(free, new, out=mass), out=mass)
        beliefs -= new
        moved = np.abs(beliefs, out=beliefs).sum(axis=0) @ sample_weight / 2
        beliefs = new
        # A first step that favoured the known labels is no fixed point.
        comparable = n_iter > 0 or np.array_equal(weights, first_weights)
        converged = comparable and bool(moved <= tol * sample_weight.sum())
        n_iter += 1

    if votes is answers:
        counts, draws = _tally(by_answer, mass), np.ones(n_members)
    else:
        # Soft answers cost K times as much, so they go in blocks and Ctrl-C is heard.
        counts = np.zeros((n_members, n_classes, n_classes))
        for rows, part in split(answers):
            counts += _tally(part.T, mass[:, rows])
        draws = np.where(rules < 0, _count_draws(answers, counts, weights), 1.0)
        counts *= draws[:, None, None]
    confusion, priors = _maximise(counts, mass.sum(axis=1), rules, pull)
    return Estimate(confusion, priors, n_iter, converged, draws, rules >= 0)


def as_evidence(confusion: np.ndarray) -> np.ndarray:
    """Return the log likelihoods, with a row for each column of ``answers``."""
    return np.log(confusion).transpose(0, 2, 1).reshape(-1, confusion.shape[1])


def with_even_errors(accuracy: np.ndarray, n_classes: int) -> np.ndarray:
    """Return a confusion matrix for each accuracy, with all mistakes equally likely."""
    right = accuracy[:, None, None]
    return np.where(np.eye(n_classes), right, (1 - right) / max(n_classes - 1, 1))


def believe(log_likelihoods: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """The E step, from an array of shape (n_samples, n_classes) that it may overwrite."""
    logs = np.ascontiguousarray(log_likelihoods.T)
    with np.errstate(divide="ignore", under="ignore"):
        logs += np.log(priors)[:, None]
        logs -= logs.max(axis=0)
        beliefs = np.exp(logs, out=logs)
        beliefs /= beliefs.sum(axis=0)
    return beliefs


def _find_rules(votes: csr_array, n_classes: int) -> np.ndarray:
    """Return the label of each member that gives one label or abstains, else -1."""
    given = votes.sum(axis=0).reshape(-1, n_classes)
    abstains = given.sum(axis=1) < np.count_nonzero(np.diff(votes.indptr))
    is_rule = abstains & (np.count_nonzero(given, axis=1) == 1) & (n_classes > 1)
    return np.where(is_rule, given.argmax(axis=1), -1)


def _weigh_known(weights: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the samples' weights in EM, and in its first step.

    A few labels would be lost among the other samples. Leading the first step, they can
    also overturn a majority that is mostly wrong, which later steps cannot.
    """
    if known.all() or not known.any():
        return weights, weights
    worth = min(_KNOWN_WORTH, weights.sum() / weights[known].sum())
    first = min(1.0, _FIRST_WORTH / weights[~known].sum())
    return weights * np.where(known, worth, 1.0), weights * np.where(known, worth, first)


def _count_votes(
    votes: csr_array, n_classes: int, rules: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the shares of the vote, and how far EM may move each sample from them.

    It takes three answers to tell who is right, and a rule's answer says nothing of
    how it confuses classes. On such evidence EM would only confirm its first guesses.
    """
    tally = votes @ np.tile(np.eye(n_classes), (len(rules), 1))
    n_answers = tally.sum(axis=1).round().clip(min=1)
    trust = votes @ np.repeat(rules < 0, n_classes).astype(float) / n_answers
    trust[n_answers < 3] /= 2
    return np.ascontiguousarray(tally.T) / n_answers, trust


def _tally(by_answer: csc_array, mass: np.ndarray) -> np.ndarray:
    """Return the expected counts, (M, K true, K given), under weighted beliefs."""
    n_classes = len(mass)
    return (by_answer @ mass.T).reshape(-1, n_classes, n_classes).transpose(0, 2, 1)


def _maximise(
    counts: np.ndarray, class_totals: np.ndarray, rules: np.ndarray, pull: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The M step: return the confusion matrices and the priors."""
    n_classes = len(class_totals)
    priors = (class_totals + 1) / (class_totals.sum() + n_classes)
    hits, totals = np.trace(counts, axis1=1, axis2=2), counts.sum(axis=(1, 2))

    overall = (hits.sum() + 1) / (totals.sum() + 2)
    accuracy = (hits + pull * overall) / (totals + pull)
    confusion = counts + pull[:, None, None] * with_even_errors(accuracy, n_classes)
    confusion += _FLOOR / n_classes
    confusion /= confusion.sum(axis=2, keepdims=True)

    # By its counts, a rule gives its label whatever the class, and so tells nothing.
    # Instead it knows the class with some skill, and otherwise guesses by the priors.
    members = np.flatnonzero(rules >= 0)
    chance = priors[rules[members]]
    knowing = (hits[members] - chance * totals[members]) / np.maximum(1 - chance, 1e-12)
    skill = (knowing + _PULL * _RULE_SKILL) / (totals[members] + _PULL)
    skill = skill.clip(0, _MAX_RULE_SKILL)[:, None, None]
    confusion[members] = skill * np.eye(n_classes) + (1 - skill) * priors
    return confusion, priors


def _count_draws(
    answers: csr_array, counts: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return how many labels each member's probabilities are worth.

    The mean of d labels drawn from a row of the matrix varies d times less than one
    label does. So d is the variance of a label over that of the probabilities, within
    classes. Without it, a cautious member would be taken for one that guesses.
    """
    class_totals = counts.sum(axis=2)
    means = counts / np.maximum(class_totals, np.finfo(float).tiny)[..., None]
    between = (counts * means).sum(axis=2)
    squares = np.zeros(class_totals.shape)
    for rows, part in split(answers):
        squares += (weights[rows] @ part.power(2)).reshape(squares.shape)
    of_labels = (class_totals - between).sum(axis=1)
    of_probas = (squares - between).sum(axis=1)
    return (of_labels.clip(min=0) + 1) / (of_probas.clip(min=0) + 1)
