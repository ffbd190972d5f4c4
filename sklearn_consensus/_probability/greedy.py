"""Greedy selection of members for any metric (Caruana and others, 2004)."""

from collections.abc import Callable
from functools import cache

import numpy as np

from .ordering import Answers, make_keys

# (row numbers, a slice of the members) -> (n_members, n_rows, n_classes) in float64, with
# a row of NaN where a member is absent. It is never written to.
MemberReader = Callable[[np.ndarray, slice], np.ndarray]
# Probabilities of shape (n_samples, n_classes) -> a score, higher being better.
Metric = Callable[[np.ndarray], float]

# Up to this many numbers, each member's outputs are read once and kept.
_MAX_KEPT = 2**24
# A metric gets multiples of this, so that rounding errors neither make nor break a tie.
_RESOLUTION = 2.0**-40
# Scores within this fraction of each other are equal.
_SAME_SCORE = 1e-11
# Of the rows that some member answered, the share that the chosen ones may leave out.
_MOST_UNANSWERED = 0.05


def select_members(
    read: MemberReader,
    shape: tuple[int, ...],
    y: np.ndarray,
    sample_weight: np.ndarray,
    *,
    metric: Metric | None,
    class_shares: np.ndarray,
    n_steps: int,
    max_members: int | None,
) -> np.ndarray:
    """Return each member's share of the mean after the first best step.

    While the chosen members leave rows unanswered, a step must answer more of them if it
    can, and the best step is one that leaves the fewest.

    Parameters
    ----------
    read : callable
        Reads the outputs, as ``MemberReader`` says.
    shape : tuple
        (n_members, n_samples, n_classes).
    y : ndarray of shape (n_samples,)
        Each sample's true column.
    sample_weight : ndarray of shape (n_samples,)
        Non-negative and not all zero.
    metric : callable or None
        Scores probabilities for the samples of positive weight. None is log loss.
    class_shares : ndarray of shape (n_classes,)
        The probabilities of a sample that no chosen member answered.
    n_steps, max_members : int
        The number of steps, and the most members to use, if not None.
    """
    rows = np.flatnonzero(sample_weight)
    y, weight = y[rows], sample_weight[rows]
    answers = Answers(lambda some: read(some, slice(None)), shape, rows)
    present = _find_present(answers)
    row_shares = _shares_of_answered_rows(present, weight)
    _refuse_mostly_empty(present, row_shares)
    keys = make_keys(answers, y, weight)
    del answers

    if metric is not None:
        metric = _ignoring_class_order(metric, keys.classes)
    mean = _RunningMean(read, shape, rows, y, weight, metric, class_shares)
    # Members that the rows cannot tell apart are one candidate, and share its steps.
    # Candidates are in the order of their keys, which settles equal scores.
    candidates = [np.flatnonzero(keys.members == key) for key in np.unique(keys.members)]

    uses, unanswered = np.zeros(shape[0]), row_shares > 0
    uses_by_step, score_by_step = [], []
    for _ in range(n_steps):
        allowed = _within_limit(candidates, uses, max_members or shape[0])
        gaps_filled = np.count_nonzero(present[:, unanswered], axis=1)
        allowed = [c for c in allowed if gaps_filled[c].any()] or allowed
        scores = [mean.score_with(members) for members in allowed]
        best = _first_best(scores)
        chosen = allowed[best]
        mean.add(chosen)
        uses[chosen] += 1 / len(chosen)
        unanswered &= ~present[chosen].any(axis=0)
        uses_by_step.append(uses / uses.sum())
        score_by_step.append((-float(unanswered.sum()), *scores[best]))
    _refuse_unanswered(row_shares[unanswered].sum())
    return uses_by_step[_first_best(score_by_step)]


def _find_present(answers: Answers) -> np.ndarray:
    """Return which members answered which rows, (n_members, n_rows)."""
    present = np.zeros((answers.n_members, len(answers.rows)), bool)
    for block in answers:
        present[block.member, block.rows.start + block.row] = True
    return present


def _shares_of_answered_rows(present: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return each row's share of the weight of the rows that some member answered."""
    weight = weight / weight.max() * present.any(axis=0)
    return weight / (weight.sum() or 1.0)


def _refuse_mostly_empty(present: np.ndarray, row_shares: np.ndarray) -> None:
    """Refuse if over half of the answers are missing, blank rows and members aside."""
    n_members = max(np.count_nonzero(present.any(axis=1)), 1)
    missing = 1 - present.sum(axis=0) @ row_shares / n_members
    if round(missing, 9) > 0.5:
        raise ValueError(
            f"GreedyCombiner needs a table that is at least half full, but {missing:.1%} "
            "of the members' answers are missing. It keeps only a few members, so many "
            "samples would get no answer. Use CalibratedPoolCombiner, which learns from "
            "all the members."
        )


def _refuse_unanswered(share: float) -> None:
    if round(share, 9) > _MOST_UNANSWERED:
        raise ValueError(
            f"The members that GreedyCombiner chose give no answer on {share:.1%} of the "
            f"samples that some member answered, and the limit is {_MOST_UNANSWERED:.0%}"
            ". Raise max_members or n_steps, or use CalibratedPoolCombiner, which learns "
            "from all the members."
        )


def _within_limit(
    candidates: list[np.ndarray], uses: np.ndarray, max_members: int
) -> list[np.ndarray]:
    """Return the candidates, cut to the members in use or for which there is room."""
    room = max_members - np.count_nonzero(uses)
    cut = [c[uses[c] > 0] if uses[c].any() else c[:room] for c in candidates]
    return [members for members in cut if len(members)]


def _first_best(scores: list[tuple[float, ...]]) -> int:
    """Return the position of the highest. Each later entry settles equal earlier ones."""
    table, best = np.array(scores), np.arange(len(scores))
    for column in table.T:
        values = column[best]
        best = best[np.isclose(values, values.max(), rtol=_SAME_SCORE, atol=1e-14)]
    return int(best[0])


def _ignoring_class_order(metric: Metric, class_keys: np.ndarray) -> Metric:
    """Keep the metric from giving a tie between classes to the first.

    Ties are broken by the classes' keys instead. Where first place is tied, the score
    is the mean of that order's and its reverse's, so that no class is favoured.
    """
    places = np.argsort(np.argsort(class_keys, kind="stable"))
    step = _RESOLUTION / len(places)
    forward, backward = 1 - step * places, 1 - step * (places.max() - places)

    def score(probas: np.ndarray) -> float:
        probas = np.rint(probas / _RESOLUTION) * _RESOLUTION
        # Zeros are lifted, so that the factors can break their ties too.
        np.maximum(probas, 1e-100, out=probas)
        first, second = probas * forward, probas * backward
        if np.array_equal(first.argmax(axis=1), second.argmax(axis=1)):
            return metric(first)
        return (metric(first) + metric(second)) / 2

    return score


class _RunningMean:
    """The mean of the members chosen so far, and its score after one more step."""

    def __init__(
        self,
        read: MemberReader,
        shape: tuple[int, ...],
        rows: np.ndarray,
        y: np.ndarray,
        weight: np.ndarray,
        metric: Metric | None,
        class_shares: np.ndarray,
    ) -> None:
        self.read, self.rows, self.weight, self.metric = read, rows, weight, metric
        self.truth, self.class_shares = (np.arange(len(y)), y), class_shares
        # Log loss reads nothing but the true class's column.
        width = 1 if metric is None else shape[2]
        keep = shape[0] * len(y) * width <= _MAX_KEPT or metric is None
        self.outputs = cache(self._read_member) if keep else self._read_member
        self.total, self.n_answers = np.zeros((len(y), width)), np.zeros((len(y), 1))

    def _read_member(self, member: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a member's outputs with 0 for no answer, and where it answered."""
        probas = self.read(self.rows, slice(member, member + 1))[0]
        if self.metric is None:
            probas = probas[self.truth][:, None]
        return np.nan_to_num(probas), ~np.isnan(probas[:, :1])

    def _sums_with(self, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        total, n_answers = self.total, self.n_answers
        for member in members.tolist():
            probas, answered = self.outputs(member)
            total = total + probas / len(members)
            n_answers = n_answers + answered / len(members)
        return total, n_answers

    def add(self, members: np.ndarray) -> None:
        """Take one step, which ``members`` share equally."""
        self.total, self.n_answers = self._sums_with(members)

    def score_with(self, members: np.ndarray) -> tuple[float, ...]:
        """Return the metric, if there is one, and then minus the log loss."""
        total, n_answers = self._sums_with(members)
        answered = n_answers > 0
        mean = total / np.where(answered, n_answers, 1.0)
        # In log loss no answer is a miss. Else silence would beat any hard label.
        truth = mean[:, 0] if self.metric is None else mean[self.truth]
        logs = np.log(truth.clip(np.finfo(float).eps))
        likelihood = np.average(logs, weights=self.weight)
        if self.metric is None:
            return (likelihood,)
        return self.metric(np.where(answered, mean, self.class_shares)), likelihood
