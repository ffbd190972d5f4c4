"""How often members disagree, and how often they would if they were not copies."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from ..._core.blocks import BLOCK_SIZE
from ..answers import entry_rows, sum_answers
from .sets import add_columns, columns_of, merge_answers, share_answers

# Members with fewer samples than this in common often coincide by chance.
MIN_COMMON = 50
# A sample with more answers than this has too many pairs to compare.
_MAX_ANSWERS = 500


def compare_pairs(
    labels: csr_array, n_classes: int, weights: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield pairs of members with enough common samples, and their rate of disagreement.

    They come a few members at a time, since most pairs of a crowd are not kept.
    """
    given = (weights @ labels).reshape(-1, n_classes)
    # Two rules for one class always agree, however different they are.
    varied = np.count_nonzero(given, axis=1) > 1
    compared = np.flatnonzero(varied & (given.sum(axis=1) >= MIN_COMMON))
    if len(compared) < 2:
        return
    if len(compared) < len(given):
        labels = labels[:, columns_of(compared, n_classes)]
    if (crowded := np.diff(labels.indptr) > _MAX_ANSWERS).any():
        labels, weights = labels[~crowded], weights[~crowded]
    members = np.arange(len(compared))
    answered = add_columns(labels, members.repeat(n_classes))
    samples_by_answer = labels.T.tocsr()
    samples_by_answer.data = weights[samples_by_answer.indices]

    n_partners = np.minimum(np.diff(answered.indptr) @ answered, len(members))
    starts = np.flatnonzero(np.diff(n_partners.cumsum() // BLOCK_SIZE)) + 1
    for block in np.split(members, starts):
        by_class = [samples_by_answer[block * n_classes + k] for k in range(n_classes)]
        common = (sum(by_class) @ answered).tocoo()
        kept = (common.data >= MIN_COMMON) & (block[common.row] < common.col)
        if kept.any():
            first, second = common.row[kept], common.col[kept]
            equal = sum(
                (samples @ labels).sorted_indices()[first, second * n_classes + k]
                for k, samples in enumerate(by_class)
            )
            yield compared[block[first]], compared[second], 1 - equal / common.data[kept]


def disagreement_if_distinct(
    labels: csr_array,
    n_classes: int,
    weights: np.ndarray,
    sets: np.ndarray,
    margin: float,
) -> np.ndarray:
    """Return for each set how often its members would disagree if they were not copies.

    Excellent members agree as often as copies do. Only the *outsiders*, which are all
    other sets, tell the two apart. Beyond chance, independent members agree by the
    product of their skills. So if a set agrees with outsiders by a, and they with each
    other by b, two distinct members of its skill would agree by ``a * a / b``. Here b
    is lowered by ``margin`` standard errors, so that doubt counts against merging a set.

    The result is at most the set's disagreement with outsiders, and 0 if they show
    nothing.
    """
    n_sets = sets.max() + 1
    shared = share_answers(labels, n_classes, sets)
    merged = merge_answers(shared, n_classes, sets)
    votes = sum_answers(merged, n_classes)
    matching_pairs = (votes**2).sum(axis=1) - merged.power(2).sum(axis=1)

    # A set is judged on the samples that two of its members and two outsiders answered.
    n_outsiders = votes.sum(axis=1).round() - 1
    weights, n_outsiders = weights * (n_outsiders >= 2), n_outsiders.clip(min=2)
    shared.data[shared.data == 1] = 0
    repeated = merge_answers(shared, n_classes, sets)
    rows = entry_rows(repeated)
    entry_sets, entry_classes = np.divmod(repeated.indices, n_classes)
    entry_weights = weights[rows] * repeated.data
    n_samples = np.bincount(entry_sets, entry_weights, n_sets).clip(min=1)

    def mean_by_set(values: np.ndarray) -> np.ndarray:
        return np.bincount(entry_sets, entry_weights * values, n_sets) / n_samples

    def shares_by_set(totals: np.ndarray) -> np.ndarray:
        return totals.reshape(n_sets, -1, n_classes).sum(axis=1) / n_samples[:, None]

    matches = votes[rows, entry_classes] - repeated.data
    n_pairs = (n_outsiders * (n_outsiders - 1))[rows]
    with_outsiders = mean_by_set(matches / n_outsiders[rows])
    among = mean_by_set((matching_pairs[rows] - 2 * matches) / n_pairs).clip(0, 1)
    error = np.sqrt(among * (1 - among) * mean_by_set(2 / n_pairs) / n_samples)

    # Agreement by chance follows from the class shares inside and outside the set.
    inside = shares_by_set(weights @ repeated)
    votes *= (weights / n_outsiders)[:, None]
    outside = shares_by_set(repeated.T @ votes)
    outside -= shares_by_set((weights / n_outsiders) @ repeated)
    a = with_outsiders - (inside * outside).sum(axis=1)
    b = among - (outside**2).sum(axis=1) - margin * error
    expected = 1 - (inside**2).sum(axis=1) - a * a / b.clip(min=1e-12)
    judged = (n_samples >= MIN_COMMON) & (b > 0)
    return np.where(judged, np.minimum(expected, 1 - with_outsiders), 0.0)
