"""Dawid-Skene with no labels or a few, beside its peers; and the cost of gaps."""

import time
import tracemalloc
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from common import HOW_TO_GET_THE_DATA, print_table
from scipy.special import softmax

from sklearn_consensus import (
    CalibratedPoolCombiner,
    DawidSkeneCombiner,
    MemberOutputs,
    RankCombiner,
    YayamboCombiner,
)

FAMILIES = ("crowd", "rules", "llm", "api", "prompts")
BUDGETS, N_DRAWS = (20, 50, 200), 10


def timed(call, repeats=1):
    """Return the result, and the least processor time."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = call()
        seconds.append(time.process_time() - start)
    return result, min(seconds)


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def read_sets(folder, families=FAMILIES):
    """Return each set's outputs, samples first, and its truth."""
    outputs = Path(folder) / "outputs"
    paths = [path for kind in families for path in sorted(outputs.glob(f"{kind}_*.npz"))]
    if not paths:
        raise SystemExit(f"{outputs} holds no such set.\n\n{HOW_TO_GET_THE_DATA}")
    sets = {path.stem: np.load(path) for path in paths}
    return {
        name: (file["labels" if "labels" in file else "probas"].swapaxes(0, 1), file["y"])
        for name, file in sets.items()
    }


def measure(probas, y):
    """Score probabilities. Ties are broken at random, so class names decide nothing."""
    top = probas.max(axis=1, keepdims=True)
    noise = np.random.default_rng(0).random(probas.shape)
    accuracy = np.mean(np.where(probas == top, noise, -1).argmax(axis=1) == y)
    return {
        "accuracy": 100 * accuracy,
        "log loss": -np.log(probas[np.arange(len(y)), y].clip(min=1e-15)).mean(),
        "confidence less accuracy": 100 * (top.mean() - accuracy),
    }


def smoothed_vote(X, n_classes):
    counts = (X[:, :, None] == np.arange(n_classes)).sum(axis=1) + 1 / n_classes
    return counts / counts.sum(axis=1, keepdims=True)


def options(n_classes):
    return {"classes": range(n_classes), "missing_values": -1}


def dawid_skene(X, n_classes, y=None):
    return DawidSkeneCombiner(**options(n_classes)).fit(X, y).predict_proba(X)


def crowd_kit(rows):
    from crowdkit.aggregation import DawidSkene

    with warnings.catch_warnings(action="ignore"):  # from its use of pandas
        return DawidSkene(n_iter=100).fit_predict_proba(rows)


def run_crowd_kit(X, n_classes):
    task, worker = np.nonzero(X >= 0)
    rows = pd.DataFrame({"task": task, "worker": worker, "label": X[task, worker]})
    probas, seconds = timed(partial(crowd_kit, rows), 3)
    probas = probas.reindex(index=range(len(X)), columns=range(n_classes), fill_value=0)
    return probas.to_numpy(), seconds


def without_labels(tables):
    scores, seconds = {}, {}
    for name, (X, y) in tables.items():
        n_classes = int(y.max()) + 1
        ours, our_seconds = timed(partial(dawid_skene, X, n_classes), 3)
        theirs, their_seconds = run_crowd_kit(X, n_classes)
        seconds[name] = our_seconds, their_seconds
        found = {"vote": smoothed_vote(X, n_classes), "crowd-kit": theirs, "ours": ours}
        scores[name] = pd.DataFrame({k: measure(p, y) for k, p in found.items()}).stack()
    table = pd.DataFrame(scores).T
    means = {kind: table.filter(like=f"{kind}_", axis=0).mean() for kind in FAMILIES}
    print_table("Without labels", table, 2)
    recent = table.index.str.startswith("judges_")
    means |= {"all of these": table[~recent].mean(), "judges": table[recent].mean()}
    print_table("Means", pd.DataFrame(means).T, 3)
    ours, theirs = np.sum(list(seconds.values()), axis=0)
    print(f"Time over all sets: {ours:.2f} s, or {ours / theirs:.3f} of crowd-kit's")


def best_member(X, y, known, n_classes):
    """Follow the member that is right on most known rows, as surely as it was right."""
    labels = X if X.ndim == 2 else X.argmax(axis=2)
    hits = (labels[known] == y[known, None]).sum(axis=0)
    said = labels[:, hits.argmax()]
    right = (hits.max() + 1) / (np.count_nonzero(said[known] >= 0) + 2)
    probas = np.where(np.eye(n_classes)[said], right, (1 - right) / (n_classes - 1))
    counts = np.bincount(y[known], minlength=n_classes) + 1
    return np.where(said[:, None] < 0, counts / counts.sum(), probas)


def calibrated_pool(X, y, known, n_classes):
    pool = CalibratedPoolCombiner(**options(n_classes)).fit(X[known], y[known])
    with warnings.catch_warnings(action="ignore"):  # rows that no member in use answered
        return pool.predict_proba(X)


def with_labels(title, tables):
    """Score the other rows when a few are labelled, on the sets of 500 rows or more."""
    random, least_sure = [], []
    for X, y in tables.values():
        if len(y) < 500:
            continue
        n_classes = int(y.max()) + 1
        blind = dawid_skene(X, n_classes)
        for count, seed in product(BUDGETS, range(N_DRAWS)):
            # The seed that shuffled a file would draw its original first rows.
            known = np.random.default_rng([count, seed]).permutation(len(y)) < count
            found = {
                "best member": best_member(X, y, known, n_classes),
                "calibrated pool": calibrated_pool(X, y, known, n_classes),
                "ours without the labels": blind,
                "ours": dawid_skene(X, n_classes, np.where(known, y, -1)),
            }
            random += [
                {"labels": count, "method": method} | measure(p[~known], y[~known])
                for method, p in found.items()
            ]
        ranks = blind.max(axis=1).argsort(kind="stable").argsort()
        for count in BUDGETS:
            known = ranks < count
            taught = dawid_skene(X, n_classes, np.where(known, y, -1))
            new, old = (measure(p[~known], y[~known]) for p in (taught, blind))
            least_sure.append({"labels": count} | {k: new[k] - old[k] for k in new})
    means = pd.DataFrame(random).groupby(["labels", "method"], sort=False).mean()
    print_table(f"{title}: the other rows, with some labelled at random", means)
    changes = pd.DataFrame(least_sure).groupby("labels")[["accuracy", "log loss"]]
    title = f"{title}: the change on the other rows, with the least sure labelled"
    print_table(title, changes.agg(["mean", "min", "max"]))


def long_crowd(n_tasks, n_workers, n_classes, per_task=5):
    """Return a table with an answer a row. No worker answers a task twice."""
    rng = np.random.default_rng(0)
    steps = rng.integers(1, n_workers // per_task, size=(n_tasks, per_task))
    steps[:, 0] = rng.integers(n_workers, size=n_tasks)
    task, worker = np.arange(n_tasks).repeat(per_task), steps.cumsum(axis=1) % n_workers
    knows = rng.random(worker.shape) < rng.uniform(0.3, 0.9, n_workers)[worker]
    truth, guess = (rng.integers(n_classes, size=(n_tasks, n)) for n in (1, per_task))
    label = np.where(knows, truth, guess)
    return pd.DataFrame({"task": task, "worker": worker.ravel(), "label": label.ravel()})


def from_long(rows):
    outputs = MemberOutputs.from_long(rows["task"], rows["worker"], rows["label"])
    return DawidSkeneCombiner().fit_predict(outputs)


def long_tables():
    results = {}
    for shape in ((10**5, 5000, 3), (10**5, 5000, 10), (10**6, 50_000, 3)):
        rows, row = long_crowd(*shape), {}
        for name, method in (("ours", from_long), ("crowd-kit", crowd_kit)):
            call = partial(method, rows)
            row |= {f"{name} s": timed(call)[1], f"{name} MB": peak_megabytes(call)}
        results["{:,} tasks, {:,} workers, {} classes".format(*shape)] = row
    title = "Five answers a task: time, and memory beyond the table"
    print_table(title, pd.DataFrame(results).T, 2)


def cost_of_gaps():
    combiners = {
        "yayambo": YayamboCombiner(),
        "condorcet": RankCombiner(),
        "disagreement": RankCombiner(distance="disagreement"),
    }
    rng, rows = np.random.default_rng(0), {}
    # With 40 members, nearly every sample has its own pattern of gaps.
    for shape in ((100_000, 3, 2), (20_000, 5, 10), (3000, 40, 10)):
        shared = 1.5 * rng.normal(size=(shape[0], 1, shape[2]))
        full = softmax(shared + rng.normal(size=shape), axis=2)
        absent = rng.random(shape[:2]) < 0.2
        absent[absent.all(axis=1), 0] = False
        gapped = np.where(absent[..., None], np.nan, full)
        for name, combiner in combiners.items():
            for method in ("predict", "consensus"):
                call = getattr(combiner.fit(full), method)
                seconds = [timed(partial(call, X), 5)[1] for X in (full, gapped)]
                column = "{} members, {} classes".format(*shape[1:])
                rows.setdefault(f"{name} {method}", {})[column] = seconds[1] / seconds[0]
    title = "Time with a fifth of the answers absent, over the time with none"
    print_table(title, pd.DataFrame(rows).T, 2)


def as_answers(sets):
    return {
        name: (X if X.ndim == 2 else X.argmax(axis=2), y) for name, (X, y) in sets.items()
    }


def run(folder):
    sets, judges = read_sets(folder), read_sets(folder, ["judges"])
    without_labels(as_answers(sets | judges))
    with_labels("Labels", as_answers(sets))
    with_labels("Labels, judges", judges)
    with_labels("Probabilities", {k: v for k, v in sets.items() if v[0].ndim == 3})
    long_tables()
    cost_of_gaps()
