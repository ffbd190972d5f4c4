"""The members' answers as one sparse matrix, whose size follows the answers given.

Its shape is (n_samples, n_members * n_classes). Column ``m * n_classes + k`` holds member
m's probability of class k, or 1 for its label. An absent member has no entry.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array, vstack

from .._core.blocks import BLOCK_SIZE, row_blocks


def from_labels(codes: np.ndarray, n_classes: int) -> csr_array:
    """Convert codes of shape (n_members, n_samples), with -1 for no answer."""
    n_members, n_samples = codes.shape
    given = codes.T >= 0
    offsets = np.broadcast_to(np.arange(n_members) * n_classes, given.shape)
    columns = offsets[given] + codes.T[given].astype(np.intp, copy=False)
    starts = np.append(0, given.sum(axis=1).cumsum())
    shape = n_samples, n_members * n_classes
    return csr_array((np.ones(len(columns)), columns, starts), shape)


def from_probas(probas: np.ndarray) -> csr_array:
    """Convert a stack of shape (n_members, n_samples, n_classes), with NaN rows."""
    n_members, n_samples, n_classes = probas.shape
    # Most rows of a crowd are absent, so only the others are copied.
    samples, members = np.divmod(np.flatnonzero(~np.isnan(probas[:, :, 0].T)), n_members)
    rows = probas.reshape(-1, n_classes).take(members * n_samples + samples, axis=0)
    cells = np.flatnonzero(rows > 0)
    answer, labels = np.divmod(cells, n_classes)
    values = rows.take(cells).astype(np.float64, copy=False)
    columns = members[answer] * n_classes + labels
    starts = samples[answer].searchsorted(np.arange(n_samples + 1))
    # Soft answers fill the matrix, and short indices save a quarter of its memory.
    kind = np.int32 if max(len(values), n_members * n_classes) < 2**31 else np.int64
    parts = values, columns.astype(kind), starts.astype(kind)
    return csr_array(parts, (n_samples, n_members * n_classes))


def as_shares(answers: csr_array, n_classes: int) -> csr_array:
    """Turn a member's several entries for a sample into each class's share of them."""
    shares = answers.copy()
    shares.sum_duplicates()
    starts, lengths = _find_answers(shares, n_classes)
    shares.data /= np.add.reduceat(shares.data, starts).repeat(lengths)
    return shares


def entry_rows(answers: csr_array) -> np.ndarray:
    """Return the sample of each entry of ``answers.data``."""
    return np.arange(answers.shape[0]).repeat(np.diff(answers.indptr))


def split(answers: csr_array) -> Iterator[tuple[slice, csr_array]]:
    """Yield blocks of samples, with about as many entries as the cache or a row holds."""
    n_samples, n_columns = answers.shape
    entries = max(BLOCK_SIZE, n_columns)
    blocks = row_blocks(n_samples, max(entries * n_samples // max(answers.nnz, 1), 1))
    for rows in blocks:
        yield rows, answers if len(blocks) == 1 else answers[rows]


def as_votes(answers: csr_array, n_classes: int) -> csr_array:
    """Share each answer among its most probable classes. Labels come back as they are."""
    if (answers.data == 1).all():
        return answers
    return vstack([_keep_best(part, n_classes) for _, part in split(answers)], "csr")


def as_labels(answers: csr_array, n_classes: int) -> csr_array:
    """Keep each answer's most probable class, and drop the answers that have several."""
    votes = as_votes(answers, n_classes)
    if votes is not answers:
        votes.data[votes.data < 1] = 0
        votes.eliminate_zeros()
    return votes


def _find_answers(answers: csr_array, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return where the entries of each answer start, and how many there are."""
    # An answer's entries are adjacent, and start where the member or the sample changes.
    opens = np.diff(answers.indices // n_classes, prepend=-1, append=-1) != 0
    opens[answers.indptr] = True
    bounds = np.flatnonzero(opens)
    return bounds[:-1], np.diff(bounds)


def _keep_best(answers: csr_array, n_classes: int) -> csr_array:
    starts, lengths = _find_answers(answers, n_classes)
    best = answers.data == np.maximum.reduceat(answers.data, starts).repeat(lengths)
    ties = np.add.reduceat(best, starts, dtype=np.intp)
    rows = np.flatnonzero(best).searchsorted(answers.indptr)
    return csr_array((1 / ties.repeat(ties), answers.indices[best], rows), answers.shape)


def sum_answers(
    answers: csr_array, n_classes: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Add up each sample's answers by class, times the members' weights."""
    members, labels = np.divmod(answers.indices, n_classes)
    values = answers.data if weights is None else answers.data * weights[members]
    shape = answers.shape[0], n_classes
    return csr_array((values, labels, answers.indptr), shape).toarray()


def count_answers(answers: csr_array, n_classes: int, weights: np.ndarray) -> np.ndarray:
    """Return the total weight of the samples that each member answered."""
    return (weights @ answers).reshape(-1, n_classes).sum(axis=1)
