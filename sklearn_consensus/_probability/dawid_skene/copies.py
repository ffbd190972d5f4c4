"""Members that repeat one another, as reruns of one judge do."""

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from ..answers import as_labels, count_answers, split
from .closeness import MIN_COMMON, compare_pairs, disagreement_if_distinct
from .dependence import STANDARD_ERRORS

# Near-copies disagree at most this many times as often as distinct members would.
_CLOSENESS = 0.4
# Sets grow from the closest pairs outward, through these rates of disagreement.
_RATES = np.geomspace(0.0025, 0.16, 13)
# Probabilities are compared in steps of one over this, so their last bits do not count.
_STEPS = 2**24


def find_copies(answers: csr_array, n_classes: int, weights: np.ndarray) -> np.ndarray:
    """Return the number of each member's set. One without a copy is a set by itself."""
    sets = exact = _find_exact_copies(answers, n_classes, weights)
    labels = as_labels(answers, n_classes)
    if not (pairs := list(compare_pairs(labels, n_classes, weights))):
        return sets
    first, second, rates = map(np.concatenate, zip(*pairs, strict=True))

    def are_copies(candidates: np.ndarray, min_rate: float, margin: float) -> np.ndarray:
        """Return for each member whether its candidate set is close enough."""
        expected = disagreement_if_distinct(
            labels, n_classes, weights, candidates, margin
        )
        # A chain of close pairs is no set of copies if its ends are far apart.
        inside = candidates[first] == candidates[second]
        pair_sets = candidates[first[inside]]
        n_pairs = np.bincount(pair_sets, minlength=len(expected)).clip(min=1)
        within = np.bincount(pair_sets, rates[inside], len(expected)) / n_pairs
        close = within.clip(min=min_rate) < _CLOSENESS * expected
        # Two poor outsiders that err together make a good majority look like copies, and
        # would then outvote it.
        sizes = np.bincount(candidates[np.unique(exact, return_index=True)[1]])
        return (close & ((sizes <= 2) | (sizes.sum() - sizes > 2)))[candidates]

    steps, n_members = _RATES.searchsorted(rates - 1e-12), len(sets)
    n_candidates = exact.max() + 1
    for step in np.unique(steps[steps < len(_RATES)]):
        links = exact[first[steps <= step]], exact[second[steps <= step]]
        graph = coo_array((np.ones(len(links[0])), links), (n_members, n_members))
        candidates = _renumber(connected_components(graph, directed=False)[1][exact])
        if candidates.max() + 1 == n_candidates:
            continue  # The new links joined no sets.
        n_candidates = candidates.max() + 1
        accepted = are_copies(candidates, float(_RATES[step]), STANDARD_ERRORS)
        sets = _renumber(np.where(accepted, n_members + candidates, sets))
    # Copies that were not yet found may have passed for outsiders that agree. So each set
    # is judged again, by a smaller margin, since it now has fewer outsiders.
    if 2 <= sets.max() < exact.max():
        confirmed = are_copies(sets, _RATES[0], STANDARD_ERRORS - 1)
        sets = _renumber(np.where(confirmed, n_members + sets, exact))
    return sets


def _renumber(sets: np.ndarray) -> np.ndarray:
    return np.unique(sets, return_inverse=True)[1]


def _find_exact_copies(
    answers: csr_array, n_classes: int, weights: np.ndarray
) -> np.ndarray:
    """Return the sets of members that give the same outputs on the same samples."""
    n_answers = count_answers(answers, n_classes, weights)
    everyone = np.arange(len(n_answers))
    first_copy = everyone.copy()
    compared = np.flatnonzero(n_answers.round(3) >= MIN_COMMON)
    if len(compared) > 1:
        hashes = _hash_columns(answers).reshape(-1, n_classes)[compared]
        _, first, group = np.unique(
            hashes, axis=0, return_index=True, return_inverse=True
        )
        first_copy[compared] = compared[first[group.ravel()]]
    # Between two members nothing shows which is right. Good members may well agree on
    # every sample of an easy table, and their agreement is then all there is to go by.
    if np.count_nonzero(n_answers[np.unique(first_copy)]) == 2:
        return everyone
    return _renumber(first_copy)


def _hash_columns(answers: csr_array) -> np.ndarray:
    """Return a random sum of each column, in integers, which wrap around exactly."""
    rng = np.random.default_rng(0)
    hashes = np.zeros(answers.shape[1], np.uint64)
    for _, part in split(answers):
        values = np.rint(part.data * _STEPS).astype(np.uint64)
        factors = rng.integers(2**64, size=part.shape[0], dtype=np.uint64)
        np.add.at(hashes, part.indices, values * factors.repeat(np.diff(part.indptr)))
    return hashes
