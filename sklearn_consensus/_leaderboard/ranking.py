"""Find the best member, compare every row with it, and put the rows in order."""

from collections.abc import Mapping, Sequence

import numpy as np

from .._validation.labels import preview
from .intervals import Difference, level_for_each, score_interval
from .metrics import Scored, ScoreEstimator
from .predictions import MemberPredictions, Predictions

Columns = dict[str, np.ndarray]

# With this many labelled answers, a row is ranked however many the others have.
_ENOUGH_LABELS = 100
# The interval of a score from fewer labels is too rough to single out a member.
_FEWEST_TO_LEAD = 10


class Entries:
    """The rows of a leaderboard, each with its score: the members, then the combiners."""

    def __init__(self, metric: ScoreEstimator, combined: Sequence[Predictions]) -> None:
        outputs = metric.table.outputs
        self.metric, self.n_members = metric, len(outputs.members)
        self._members = MemberPredictions(outputs, metric.needs_probas)
        self._combined = combined
        self.estimates = [metric.estimate(self.answers(i)) for i in range(len(self))]

    def __len__(self) -> int:
        return self.n_members + len(self._combined)

    def __getitem__(self, i: int) -> Scored:
        return Scored(self.answers(i), self.estimates[i])

    def answers(self, i: int) -> Predictions:
        is_member = i < self.n_members
        return self._members[i] if is_member else self._combined[i - self.n_members]


def score_entries(entries: Entries, level: float) -> tuple[Columns, int | None]:
    """Return the columns from "score" to "n_labelled", and the best member."""
    table, n_members = entries.metric.table, entries.n_members
    scores = np.array([estimate.value for estimate in entries.estimates])
    if np.isnan(scores).all():
        _refuse_empty_board(entries.metric)
    intervals = np.array([score_interval(each, level) for each in entries.estimates])
    rows = (entries.answers(i).rows for i in range(len(entries)))
    n_answered, n_labelled = np.transpose(
        [(len(r), table.count_labelled(r)) for r in rows]
    )

    best, gains = None, np.full((len(entries), 3), np.nan)
    if len(candidates := _find_candidates(entries, n_labelled[:n_members], level)):
        keys = -n_labelled[candidates], -scores[candidates].round(12)
        best = int(candidates[np.lexsort(keys)[0]])
        rival = entries[best]
        differences = {
            i: entries.metric.compare(entries[i], rival)
            for i in range(len(entries))
            if i != best
        }
        n_contenders = _count_contenders(differences, candidates, level)
        for i, gain in _hold_together(
            differences, n_members, n_contenders, level
        ).items():
            gains[i] = gain
        gains[best] = 0
        # Any contender might have come first by luck, so its true score may be lower.
        strict = level_for_each(level, n_contenders)
        intervals[best, 0] = score_interval(rival.estimate, strict)[0]
    return {
        "score": scores,
        "low": intervals[:, 0],
        "high": intervals[:, 1],
        "gain": gains[:, 0],
        "gain_low": gains[:, 1],
        "gain_high": gains[:, 2],
        "answered": n_answered / len(table.y),
        "n_labelled": n_labelled,
    }, best


def _find_candidates(entries: Entries, counts: np.ndarray, level: float) -> np.ndarray:
    """Return the members that may be the best. ``counts`` are their labelled answers.

    A high score on few rows may be luck. So the member whose interval starts highest
    sets the standard, and the others need at least half as many labelled answers.
    """
    estimates = entries.estimates[: len(counts)]
    counts = np.where(np.isnan([each.value for each in estimates]), 0, counts)
    strict = level_for_each(level, int(np.count_nonzero(counts)))
    lows = np.array([score_interval(each, strict)[0] for each in estimates])
    leader = np.lexsort((-counts, -lows, counts < min(_FEWEST_TO_LEAD, counts.max())))[0]
    return np.flatnonzero((counts > 0) & (2 * counts >= counts[leader]))


def _count_contenders(
    differences: Mapping[int, Difference], candidates: np.ndarray, level: float
) -> int:
    """Count the candidates that are not clearly behind the best, which is one of them."""
    strict = level_for_each(level, len(candidates) * (len(candidates) - 1))
    others = [differences[m] for m in candidates.tolist() if m in differences]
    return len(candidates) - sum(gain.interval(strict)[1] < 0 for gain in others)


def _hold_together(
    differences: Mapping[int, Difference], n_members: int, n_contenders: int, level: float
) -> dict[int, tuple[float, float, float]]:
    """Return each gain with its interval, so that all of the intervals hold at once.

    The members share one half of the risk, and the combiners the other. So a long list
    of members does not hide an ensemble's gain.
    """
    measured = [i for i, gain in differences.items() if not np.isnan(gain.value)]
    members = [i for i in measured if i < n_members]
    kinds = [kind for kind in (members, measured[len(members) :]) if kind]
    gains = {}
    for kind in kinds:
        for_low = level_for_each(level, len(kinds) * len(kind))
        # A lucky winner makes the gains too low, and it could have been any contender.
        for_high = level_for_each(for_low, n_contenders)
        for i in kind:
            gain = differences[i]
            gains[i] = gain.value, gain.interval(for_low)[0], gain.interval(for_high)[1]
    return gains


def has_few_labels(n_labelled: np.ndarray, best: int | None) -> np.ndarray:
    """Return which rows are set apart, since their scores say too little to be ranked."""
    enough = min(_ENOUGH_LABELS, n_labelled.max() / 2)
    return n_labelled < (enough if best is None else min(enough, n_labelled[best]))


def order_rows(columns: Columns, best: int | None) -> np.ndarray:
    """Sort by score. Among equals, the best member comes first, and then the surest."""
    is_other = np.arange(len(columns["score"])) != best
    apart = has_few_labels(columns["n_labelled"], best)
    return np.lexsort((-columns["low"], is_other, -columns["score"].round(12), apart))


def _refuse_empty_board(metric: ScoreEstimator) -> None:
    unseen = np.setdiff1d(np.arange(len(metric.classes)), metric.table.y)
    raise ValueError(
        "Nothing could be scored. "
        + (
            f"No labelled row has the classes {preview(metric.classes[unseen])}, "
            "which scoring may need. If they mean no answer, list them in "
            "missing_values. Otherwise label more rows, or use 'accuracy' or "
            "'neg_log_loss'."
            if len(unseen)
            else "Too few labelled rows have an answer. Label more rows."
        )
    ) from getattr(metric, "failure", None)
