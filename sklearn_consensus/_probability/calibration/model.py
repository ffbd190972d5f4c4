"""The pool's formula, and its use on new samples.

A sample's probabilities are the softmax of

    bias + transforms(mean of the members present) @ mean_weights
         + stretch * sum over the members present of
               transforms(p[m]) @ weights[m] + p[m] @ correction[m]

A fitted pool is a dict of those arrays, with the used members in the order of the fit:

==============  =================================================================
order           (n_used,) where each member is among the used members of the input
weights         (n_used, N_TRANSFORMS)
mean_weights    (N_TRANSFORMS,)
bias            (n_classes,)
correction      (n_used, n_classes, n_classes), or empty if there is none
stretches       (n_used + 1,) the stretch for each number of members present
shares          (n_members,) in the order of the input
penalties       (2,) on the weights and on the correction, for the record
==============  =================================================================
"""

import numpy as np
from scipy.sparse import csr_array

from ..ordering import list_labels

FittedPool = dict[str, np.ndarray]

N_TRANSFORMS = 4


def transform(probas: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Stack four increasing functions of each probability on a new first axis.

    The first changes most among low probabilities, and the second among very low ones.
    The third is linear, and the fourth changes most among high probabilities.
    """
    if out is None:
        out = np.empty((N_TRANSFORMS, *probas.shape))
    np.add(probas, 0.01, out=out[0])
    np.add(probas, 1e-4, out=out[1])
    np.log(out[:2], out=out[:2])
    np.multiply(probas, 4.0, out=out[2])
    np.subtract(1.01, probas, out=out[3])
    np.negative(np.log(out[3], out=out[3]), out=out[3])
    return out


def transform_gain(probas: np.ndarray) -> np.ndarray:
    """Return the transforms, shifted so that a probability of 0 gives 0.

    The shift leaves a softmax unchanged, and classes that no member gave need no term.
    """
    return transform(probas) - transform(np.zeros(1))


def rearrange_labels(
    labels: csr_array, members: np.ndarray, classes: np.ndarray
) -> csr_array:
    """Return a sparse matrix of labels with only ``members``, in their order.

    ``classes`` is the new order of all the classes.
    """
    n_classes = len(classes)
    row, member, label = list_labels(labels, n_classes)
    places = np.full(labels.shape[1] // n_classes, -1)
    places[members] = np.arange(len(members))
    columns = places[member] * n_classes + np.argsort(classes)[label]
    kept = columns >= 0
    starts = row[kept].searchsorted(np.arange(labels.shape[0] + 1))
    shape = labels.shape[0], len(members) * n_classes
    kind = np.int32 if max(len(row), shape[1]) < 2**31 else np.int64
    parts = np.ones(starts[-1]), columns[kept].astype(kind), starts.astype(kind)
    result = csr_array(parts, shape)
    result.sort_indices()
    return result


def _add_up(terms: np.ndarray) -> np.ndarray:
    """Sum the first axis in order, which ``sum`` does only for some shapes."""
    total = terms[0].copy()
    for term in terms[1:]:
        total += term
    return total


def _pooled(probas: np.ndarray, weights: np.ndarray) -> np.ndarray:
    terms = transform(probas)
    terms *= weights
    return _add_up(terms)


def mean_term(model: FittedPool, mean: np.ndarray) -> np.ndarray:
    """Return the term of the members' mean, (n_samples, n_classes)."""
    return _pooled(mean, model["mean_weights"][:, None, None])


def label_gains(model: FittedPool) -> np.ndarray:
    """Return what each member's label adds to its class's logit, before the stretch."""
    return _add_up(model["weights"].T * transform_gain(np.ones(1)))


def _softmax(logits: np.ndarray) -> np.ndarray:
    logits -= logits.max(axis=1, keepdims=True)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=1, keepdims=True)
    return logits


def apply_pool(model: FittedPool, probas: np.ndarray) -> np.ndarray:
    """Fuse the used members' probabilities, (n_used, n_samples, n_classes).

    A row of NaN is an absent member, and each sample needs one that is present.
    """
    probas = np.ascontiguousarray(probas[model["order"]], float)
    present = ~np.isnan(probas[:, :, :1])
    count = present.sum(axis=0)
    np.fmax(probas, 0.0, out=probas)
    by_member = _pooled(probas, model["weights"].T[:, :, None, None])
    if model["correction"].size:
        # One product a sample: a matrix product's last bits depend on the other rows.
        by_member += (probas[:, :, None] @ model["correction"][:, None])[:, :, 0]
    by_member *= present * model["stretches"][count]
    mean = _add_up(probas) / np.maximum(count, 1)
    return _softmax(_add_up(by_member) + mean_term(model, mean) + model["bias"])


def apply_pool_on_labels(model: FittedPool, answers: csr_array) -> np.ndarray:
    """Fuse the used members' labels, given as the sparse matrix of ``answers.py``.

    The result is that of ``apply_pool`` on one-hot rows, at the cost of the answers.
    """
    n_samples, n_classes = answers.shape[0], len(model["bias"])
    labels = rearrange_labels(answers, model["order"], np.arange(n_classes))
    row, member, label = list_labels(labels, n_classes)
    count = np.diff(labels.indptr)
    if model["correction"].size:
        logits = labels @ model["correction"].reshape(-1, n_classes)
    else:
        logits = np.zeros((n_samples, n_classes))
    cells = row * n_classes + label
    np.add.at(logits.reshape(-1), cells, label_gains(model)[member])
    logits *= model["stretches"][count, None]
    cells, votes = np.unique(cells, return_counts=True)
    of_mean = transform_gain(votes / count[cells // n_classes])
    logits.reshape(-1)[cells] += _add_up(of_mean * model["mean_weights"][:, None])
    logits += model["bias"]
    return _softmax(logits)
