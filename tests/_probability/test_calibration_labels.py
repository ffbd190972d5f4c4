"""The calibrated pool on a sparse matrix of labels, against the same as one-hot rows."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from sklearn_consensus._probability.answers import from_probas
from sklearn_consensus._probability.calibration import (
    apply_pool,
    apply_pool_on_labels,
    fit_pool_on_labels,
)
from sklearn_consensus._probability.calibration.shares import measure_shares
from sklearn_consensus._probability.ordering import Answers, LabelAnswers, make_keys

from ..memory import peak_bytes
from .test_calibration import fit, harden, make, sample_of, with_gaps

# Members and classes. The last has too many classes for a correction.
every_size = pytest.mark.parametrize("size", [(1, 2), (6, 3), (40, 5), (8, 100)])


def labels(size, n_rows=300):
    probas, y = make(n_rows, np.linspace(4, 0, size[0]), size[1])
    return with_gaps(harden(probas), 0.4), y


def long_table(n_tasks, n_workers, n_classes, per_task=5):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_tasks)
    team = n_workers // per_task
    workers = rng.integers(team, size=(n_tasks, per_task)) + team * np.arange(per_task)
    right = rng.random(workers.shape) < rng.choice([0.1, 0.9], n_workers)[workers]
    given = np.where(right, y[:, None], rng.integers(n_classes, size=workers.shape))
    columns = (workers * n_classes + given).ravel()
    parts = np.ones(len(columns)), columns, per_task * np.arange(n_tasks + 1)
    return csr_array(parts, (n_tasks, n_workers * n_classes)), y, given


@every_size
def test_sparse_labels_give_the_model_of_one_hot_rows(size):
    probas, y = labels(size)
    weight = np.random.default_rng(0).integers(3, size=len(y)).astype(float)
    dense = fit(probas, y, weight)
    sparse = fit_pool_on_labels(from_probas(probas), size[1], y, weight, "auto")
    assert sparse.keys() == dense.keys()
    for name, value in dense.items():
        assert_allclose(sparse[name], value, atol=1e-9, err_msg=name)


@every_size
def test_sparse_labels_get_the_keys_of_one_hot_rows(size):
    probas, y = labels(size)
    rows, weight = np.arange(len(y)), np.ones(len(y))
    dense = Answers(lambda some: probas[:, some], probas.shape, rows)
    sparse = LabelAnswers(from_probas(probas), size[1], rows)
    for pair in zip(
        make_keys(dense, y, weight), make_keys(sparse, y, weight), strict=True
    ):
        assert_array_equal(*pair)


@every_size
def test_sparse_labels_get_the_shares_of_one_hot_rows(size):
    probas, y = labels(size)
    model = fit(probas, y)
    probas = probas[model["shares"] > 0][model["order"]]
    sparse = sample_of(probas, y)
    dense = replace(sparse, source=lambda r: probas[:, r])
    assert sparse.hard
    assert not dense.hard
    assert_allclose(measure_shares(model, sparse), measure_shares(model, dense))


@every_size
@pytest.mark.parametrize("fitted_on", ["labels", "probabilities"])
def test_sparse_labels_give_the_probabilities_of_one_hot_rows(size, fitted_on):
    probas, y = labels(size)
    model = fit(probas if fitted_on == "labels" else 0.9 * probas + 0.1 / size[1], y)
    used = probas[model["shares"] > 0]
    found = apply_pool_on_labels(model, from_probas(used))
    assert_allclose(found, apply_pool(model, used), rtol=1e-9)


@every_size
def test_a_row_of_labels_does_not_depend_on_the_others(size):
    probas, y = labels(size, 60)
    model = fit(probas, y)
    answers = from_probas(probas[model["shares"] > 0])
    for part in (answers.data, answers.indices, answers.indptr):
        part.flags.writeable = False
    alone = [apply_pool_on_labels(model, answers[[row]]) for row in range(len(y))]
    assert_array_equal(np.vstack(alone), apply_pool_on_labels(model, answers))
    assert apply_pool_on_labels(model, answers[:0]).shape == (0, size[1])


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [2, 5])
def test_memory_follows_the_answers(n_classes):
    answers, y, given = long_table(20_000, 5000, n_classes)
    found = {}

    def fit_and_apply():
        model = fit_pool_on_labels(answers, n_classes, y, np.ones(len(y)), "auto")
        used = answers[:, np.repeat(model["shares"] > 0, n_classes)]
        found["labels"] = apply_pool_on_labels(model, used).argmax(axis=1)

    # One byte for each pair of a task and a worker would be 100 MB.
    assert peak_bytes(fit_and_apply) < 40e6
    vote = np.eye(n_classes)[given].sum(axis=1).argmax(axis=1)
    assert np.mean(found["labels"] == y) > np.mean(vote == y) + 0.03
