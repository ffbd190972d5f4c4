"""Time and memory of the calibrated pool's fit, on synthetic outputs."""

import time
import tracemalloc
import warnings

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegressionCV

from sklearn_consensus import CalibratedPoolCombiner, MemberOutputs

# Rows, members and classes. The last is the size of ImageNet's validation set.
SHAPES = [
    (10_000, 10, 10),
    (160_000, 10, 10),
    (14_000, 9, 26),
    (1_000_000, 10, 3),
    (2000, 10, 1000),
    (50_000, 5, 1000),
]


def make_outputs(n_rows, n_members, n_classes, dtype=float):
    """Members of unequal skill that share much of their error."""
    rng = np.random.default_rng(0)
    y = rng.permutation(n_rows) % n_classes
    shared = rng.normal(size=(n_rows, n_classes))
    X = np.empty((n_rows, n_members, n_classes), dtype)
    for member, skill in enumerate(np.linspace(0.8, 1.3, n_members) * np.log(n_classes)):
        logits = shared + rng.normal(size=shared.shape)
        logits[np.arange(n_rows), y] += skill
        X[:, member] = softmax(logits, axis=1)
    return X, y


def make_labels(n_rows, n_members, n_classes, skills=(0.05, 0.2)):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_rows)
    right = rng.random((n_rows, n_members)) < np.linspace(*skills, n_members)
    return np.where(right, y[:, None], rng.integers(n_classes, size=right.shape)), y


def make_crowd(n_tasks, n_workers, n_classes, per_task=5):
    """A long table, in which each task has a few of many workers."""
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_tasks)
    team = n_workers // per_task
    tasks, seats = np.divmod(np.arange(n_tasks * per_task), per_task)
    workers = team * seats + rng.integers(team, size=len(tasks))
    right = rng.random(len(tasks)) < rng.uniform(0.1, 0.9, n_workers)[workers]
    labels = np.where(right, y[tasks], rng.integers(n_classes, size=len(tasks)))
    return MemberOutputs.from_long(tasks, workers, labels), y


def seconds(model, X, y):
    start = time.process_time()
    model.fit(X, y)
    return time.process_time() - start


def describe(n_rows, n_members, n_classes):
    return f"{n_rows:,} rows, {n_members:,} members, {n_classes:,} classes"


def report(title, X, y):
    # Tracing slows the fit, so time and memory are measured apart.
    spent = seconds(CalibratedPoolCombiner(), X, y)
    tracemalloc.start()
    CalibratedPoolCombiner().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"{title:<56}{spent:6.1f} s, peak {peak / 1e6:4.0f} MB", flush=True)


def run():
    X, y = make_outputs(10_000, 10, 10)
    with warnings.catch_warnings(action="ignore"):
        theirs = seconds(LogisticRegressionCV(), X.reshape(len(X), -1), y)
    ours = seconds(CalibratedPoolCombiner(), X, y)
    print(
        f"\n10,000 rows, 10 members, 10 classes: {ours:.1f} s, "
        f"{ours / theirs:.2f} times LogisticRegressionCV"
    )
    small = make_outputs(100, 3, 3)
    quickest = min(seconds(CalibratedPoolCombiner(), *small) for _ in range(5))
    print(f"100 rows, 3 members, 3 classes: {quickest * 1e3:.0f} ms")
    for shape in SHAPES:
        dtype = np.dtype(np.float32 if shape[2] >= 1000 else float)
        report(f"{describe(*shape)}, {dtype}", *make_outputs(*shape, dtype))
    shape = 100_000, 100, 10
    report(f"{describe(*shape)}, labels", *make_labels(*shape))
    shape = 20_000, 5, 3000
    report(f"{describe(*shape)}, labels", *make_labels(*shape, skills=(0.5, 0.8)))
    shape = 100_000, 5000, 5
    report(f"{describe(*shape)}, long table", *make_crowd(*shape))
