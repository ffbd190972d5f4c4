"""Measure the coverage and the width of the intervals of leaderboard and class_shares.

few         90% intervals from 50 and 200 random labels, on the saved outputs
simulated   90% intervals with all labels known, against a population of a million rows
time        whole leaderboards
"""

import time

import numpy as np
import pandas as pd
from common import make_parser, print_environment, print_table
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score
from threadpoolctl import threadpool_limits
from unlabelled import read_sets

from sklearn_consensus import class_shares, leaderboard, stack_outputs

LEVEL, BUDGETS = 0.9, (50, 200)
# A member's accuracy is judged if it answered this share of the rows. No member of the
# sparser crowds did, so those count for class shares alone.
FEWEST_ANSWERS = 0.5


def judge(low, high, truth, hits):
    """Return whether an interval holds the truth, its width, and that of Wilson's."""
    wilson = binomtest(hits.sum(), len(hits)).proportion_ci(LEVEL, "wilson")
    return low <= truth <= high, high - low, wilson.high - wilson.low


def draw_labels(X, y, n_labels, seed):
    """Yield the kind of each interval from one draw of labels, and `judge`'s result."""
    n_classes = int(y.max()) + 1
    known = np.random.default_rng([n_labels, seed]).permutation(len(y)) < n_labels
    options = {"classes": range(n_classes), "missing_values": -1}
    options |= {"y": np.where(known, y, -1), "confidence_level": LEVEL}
    shares = class_shares(X, **options)
    for k, (low, high) in enumerate(zip(shares["low"], shares["high"], strict=True)):
        yield "class shares", *judge(low, high, np.mean(y == k), y[known] == k)

    labels = X if X.ndim == 2 else X.argmax(axis=2)
    if len(busy := np.flatnonzero((labels >= 0).mean(axis=0) >= FEWEST_ANSWERS)):
        board = pd.DataFrame(leaderboard(X, combiners=[], **options)).set_index("name")
        for m in busy:
            answered, right = labels[:, m] >= 0, labels[:, m] == y
            low, high = board.loc[str(m), ["low", "high"]]
            truth = right[answered].mean()
            yield "accuracy", *judge(low, high, truth, right[answered & known])


def run_few(folder, n_draws):
    rows = [
        (name, n_labels, *result)
        for name, (X, y) in read_sets(folder).items()
        for n_labels in BUDGETS
        if len(y) >= 500
        for seed in range(n_draws)
        for result in draw_labels(X, y, n_labels, seed)
    ]
    columns = ["set", "labels", "of", "coverage", "width", "Wilson"]
    means = pd.DataFrame(rows, columns=columns).groupby(["of", "labels", "set"]).mean()
    means["over Wilson's"] = means.pop("width") / means.pop("Wilson")
    print_table(f"{n_draws} draws", means.unstack(["of", "labels"]))
    summary = {"coverage": ["count", "mean", "min"], "over Wilson's": ["mean", "max"]}
    print_table("Over the sets", means.groupby(["of", "labels"]).agg(summary))


def simulate(n_rows, seed, noises=(0.8, 1.0, 1.6), n_classes=2):
    """Return members that see the same evidence through noise of their own, and y."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_rows)
    evidence = 2 * np.eye(n_classes)[y] + rng.normal(size=(n_rows, n_classes))
    return {
        f"m{m}": softmax(1.5 * (evidence + noise * rng.normal(size=evidence.shape)), 1)
        for m, noise in enumerate(noises)
    }, y


def run_simulated(n_draws):
    metrics = {
        "accuracy": lambda y, p: accuracy_score(y, p.argmax(axis=1)),
        "neg_log_loss": lambda y, p: -log_loss(y, p),
        "roc_auc": lambda y, p: roc_auc_score(y, p[:, 1]),
    }
    population, y = simulate(10**6, n_draws)
    population["mean"] = np.mean(list(population.values()), axis=0)
    results = {}
    for scoring, metric in metrics.items():
        truth = pd.Series({name: metric(y, own) for name, own in population.items()})
        for n_rows in (100, 1000):
            scores, gains = [], []
            for seed in range(n_draws):
                probas, labels = simulate(n_rows, seed)
                board = leaderboard(
                    stack_outputs(probas),
                    labels,
                    combiners={"mean": "sum"},
                    scoring=scoring,
                    confidence_level=LEVEL,
                    max_contributions=0,
                )
                rows = pd.DataFrame(board).set_index("name").loc[truth.index]
                gain = truth - truth[board.best_member]
                scores.append(truth.between(rows["low"], rows["high"]).mean())
                gains.append(gain.between(rows["gain_low"], rows["gain_high"])["mean"])
            results[scoring, n_rows] = {"score": np.mean(scores), "gain": np.mean(gains)}
    print_table(f"Coverage in {n_draws} draws", pd.DataFrame(results).T)


def run_time():
    results = {}
    for n_members, n_classes, scoring in (
        (10, 2, "accuracy"),
        (10, 2, "f1_macro"),
        (10, 10, "neg_log_loss"),
        (300, 2, "accuracy"),
    ):
        probas, y = simulate(5000, 0, np.linspace(0.8, 2, n_members), n_classes)
        outputs, row = stack_outputs(probas), {}
        for label, options in (
            ("default", {}),
            ("no contributions", {"max_contributions": 0}),
        ):
            start = time.process_time()
            leaderboard(outputs, y, scoring=scoring, **options)
            row[label] = time.process_time() - start
        results[f"{n_members} members, {n_classes} classes, {scoring}"] = row
    print_table("Seconds on 5,000 rows", pd.DataFrame(results).T, 1)


if __name__ == "__main__":
    sections = {
        "few": lambda given: run_few(given.data, given.draws),
        "simulated": lambda given: run_simulated(given.draws),
        "time": lambda given: run_time(),
    }
    parser = make_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=sections, default=list(sections))
    parser.add_argument("--draws", type=int, default=200)
    arguments = parser.parse_args()
    print_environment()
    with threadpool_limits(1):
        for section in arguments.only:
            sections[section](arguments)
