"""Many rows, threads and Dask."""

from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import joblib
import numpy as np
import pytest
from dask.distributed import Client, LocalCluster, get_task_stream
from numpy.testing import assert_array_equal

from sklearn_consensus import ConsensusClassifier, RankConsensusClassifier
from sklearn_consensus._rank import consensus

from ..members import Saved, row_numbers, trio
from ..memory import peak_bytes
from ..strategies import random_probas


@pytest.mark.slow
def test_memory_is_flat_in_the_rows(default_ensemble, monkeypatch):
    # The members agree on all but the best three classes, which they put in a cycle.
    tables = np.sort(random_probas(25, 10, 26), axis=2)
    for m, table in enumerate(tables):
        table[:, -3:] = np.roll(table[:, -3:], m, axis=1)
    solved, solve = [], consensus.solve_kemeny
    monkeypatch.setattr(
        consensus, "solve_kemeny", lambda *a: solved.append(len(a[0])) or solve(*a)
    )
    clf = default_ensemble(list(map(Saved, tables)), prefit=True)
    clf.fit(row_numbers(260) % 10, np.arange(260) % 26)
    clf.predict(row_numbers(10))
    # Both sizes take several blocks, even if the pool uses a third of the members.
    peaks = [peak_bytes(clf.predict, row_numbers(n) % 10) for n in (30_000, 120_000)]
    assert peaks[1] < min(1.1 * peaks[0], 64e6)
    assert sum(solved) == (150_010 if default_ensemble is RankConsensusClassifier else 0)


def test_concurrent_predictions(default_ensemble):
    clf = default_ensemble(list(map(Saved, random_probas(5, 4000, 9))), prefit=True)
    clf.fit(row_numbers(90), np.arange(90) % 9)
    parts = np.split(row_numbers(4000), 16)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(clf.predict, parts))
    assert_array_equal(np.concatenate(results), clf.predict(row_numbers(4000)))


@pytest.fixture(scope="module")
def client():
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.slow
def test_dask(default_ensemble, iris, client):
    X, y = iris
    learned = {} if default_ensemble is ConsensusClassifier else {"weights": "likelihood"}
    serial = default_ensemble(trio(), **learned).fit(X, y)
    with joblib.parallel_config(backend="dask"), get_task_stream(client) as stream:
        remote = default_ensemble(trio(), **learned, n_jobs=-1).fit(X, y)
        assert_array_equal(remote.predict(X), serial.predict(X))
    assert stream.data
    assert_array_equal(remote.weights_, serial.weights_)
    assert_array_equal(remote.transform(X), serial.transform(X))

    rows = da.from_array(X, chunks=((60, 0, 90), -1))
    predicted = rows.map_blocks(remote.predict, drop_axis=1, dtype=y.dtype)
    assert_array_equal(client.compute(predicted).result(), serial.predict(X))
