"""Members that give exactly the same answers to exactly the same samples."""

import numpy as np
from scipy.sparse import csr_array

from ..answers import split

# Members with fewer answers than this often coincide by chance.
_MIN_ANSWERS = 50
# Probabilities are compared in steps of one over this, so their last bits do not count.
_STEPS = 2**24


def find_copies(
    answers: csr_array, n_classes: int, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return one member of each set of copies, and each member's place among those."""
    n_answers = (weights @ answers).reshape(-1, n_classes).sum(axis=1)
    everyone = np.arange(len(n_answers))
    first_copy = everyone.copy()
    compared = np.flatnonzero(n_answers.round(3) >= _MIN_ANSWERS)
    if len(compared) > 1:
        hashes = _hash_columns(answers).reshape(-1, n_classes)[compared]
        _, first, group = np.unique(
            hashes, axis=0, return_index=True, return_inverse=True
        )
        first_copy[compared] = compared[first[group.ravel()]]
    kept, places = np.unique(first_copy, return_inverse=True)
    # Between two members nothing shows which is right. Good members may well agree on
    # every sample of an easy table, and their agreement is then all there is to go by.
    if np.count_nonzero(n_answers[kept]) == 2:
        return everyone, everyone
    return kept, places


def _hash_columns(answers: csr_array) -> np.ndarray:
    """Return a random sum of each column, in integers, which wrap around exactly."""
    rng = np.random.default_rng(0)
    hashes = np.zeros(answers.shape[1], np.uint64)
    for _, part in split(answers):
        values = np.rint(part.data * _STEPS).astype(np.uint64)
        factors = rng.integers(2**64, size=part.shape[0], dtype=np.uint64)
        np.add.at(hashes, part.indices, values * factors.repeat(np.diff(part.indptr)))
    return hashes
