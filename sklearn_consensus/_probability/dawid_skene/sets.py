"""Sets of members that count as one.

``sets`` gives each member the number of its set. The numbers start at 0 and have no gap.
"""

import numpy as np
from scipy.sparse import csr_array

from ..answers import entry_rows


def share_answers(answers: csr_array, n_classes: int, sets: np.ndarray) -> csr_array:
    """Divide each answer by the number of its set's members that answered the sample."""
    sizes = add_columns(answers, sets.repeat(n_classes))
    divisors = sizes[entry_rows(answers), sets[answers.indices // n_classes]].round()
    parts = answers.data / divisors, answers.indices, answers.indptr
    return csr_array(parts, answers.shape)


def merge_answers(shared: csr_array, n_classes: int, sets: np.ndarray) -> csr_array:
    """Add up the result of `share_answers`, so that each set gives one answer."""
    merged = add_columns(shared, columns_of(sets, n_classes))
    merged.data = merged.data.round(12)  # Ten tenths of a label are a label again.
    return merged


def columns_of(members: np.ndarray, n_classes: int) -> np.ndarray:
    """Return the columns that hold these members' answers."""
    return (members[:, None] * n_classes + np.arange(n_classes)).ravel()


def add_columns(table: csr_array, targets: np.ndarray) -> csr_array:
    """Return the table in which each column i is added to column ``targets[i]``."""
    parts = table.data, targets[table.indices], table.indptr
    added = csr_array(parts, (table.shape[0], targets.max() + 1), copy=True)
    added.sum_duplicates()
    return added
