"""How much each member moves the pool's answer."""

import numpy as np
from scipy.sparse import csc_array, csr_array

from ..ordering import AnswerBlock
from .model import FittedPool, label_gains, mean_term, transform
from .sample import Sample

# The shares are measured on about this many probabilities, and at least this many rows.
_MOST_NUMBERS, _FEWEST_ROWS = 2**21, 200
# A share of 0 means that a member is never called, so one in use has at least this.
_SMALLEST = 1e-6


def sum_by(
    group: np.ndarray, n_groups: int, values: np.ndarray | csr_array, weight: np.ndarray
) -> np.ndarray:
    """Return the weighted sum of the rows of ``values`` in each group."""
    parts = weight, group, np.arange(len(group) + 1)
    total = csc_array(parts, (n_groups, len(group))) @ values
    return total if isinstance(total, np.ndarray) else total.toarray()


def _answer_terms(model: FittedPool, block: AnswerBlock) -> np.ndarray:
    """Return what each answer adds to the logits before the stretch, up to a constant."""
    probas, member = block.probas, block.member
    if not isinstance(probas, np.ndarray):
        terms = probas.toarray() * label_gains(model)[member, None]
        if model["correction"].size:
            terms += model["correction"][member, probas.indices]
        return terms
    terms = np.einsum("tak,at->ak", transform(probas), model["weights"][member])
    # Probabilities are listed member by member.
    starts = member.searchsorted(np.arange(len(model["correction"]) + 1))
    for matrix, start, stop in zip(model["correction"], starts, starts[1:], strict=False):
        terms[start:stop] += probas[start:stop] @ matrix
    return terms


def measure_shares(model: FittedPool, sample: Sample) -> np.ndarray:
    """Return each member's part in the spread of the logits from row to row.

    The spread of the mean's term is divided among the members by how often they answer.
    """
    n_terms, n_classes = len(sample.members) + 1, sample.n_classes
    n_rows = int(_MOST_NUMBERS / (sample.answers_per_row * n_classes))
    sample = sample.thinned(max(n_rows, _FEWEST_ROWS))
    weight = sample.weight / sample.weight.sum()
    first, second = np.zeros((n_terms, n_classes)), np.zeros(n_terms)
    for block in sample.answers():
        row, row_weight = block.row, weight[block.rows]
        count = np.bincount(row, minlength=len(row_weight))
        mean = sum_by(row, len(count), block.probas, 1 / count[row])
        of_answers = _answer_terms(model, block) * model["stretches"][count[row], None]
        terms = np.vstack([of_answers, mean_term(model, mean)])
        terms -= terms.mean(axis=1, keepdims=True)
        owner = np.append(block.member, np.full(len(mean), n_terms - 1))
        counted = np.append(row_weight[row], row_weight)
        first += sum_by(owner, n_terms, terms, counted)
        second += np.bincount(
            owner, np.einsum("ak,ak->a", terms, terms) * counted, n_terms
        )
    spread = np.sqrt((second - (first**2).sum(axis=1)).clip(0))
    shares = spread[:-1] + spread[-1] * sample.n_answers / max(sample.n_answers.sum(), 1)
    shares = np.maximum(shares, _SMALLEST * max(shares.sum(), 1.0))
    return shares / shares.sum()
