"""Measure the coverage and the width of the intervals of leaderboard and class_shares.

few         90% intervals from 50 and 200 random labels, on the saved outputs
simulated   90% intervals with all labels known, against a population of a million rows
best        95% intervals of the top member, and of all gains together, among 50 equals
chosen      95% intervals from labels that are no plain random sample, and the refusals
dropped     95% intervals of the contributions
time        whole leaderboards
"""

import time

import numpy as np
import pandas as pd
from common import make_parser, print_environment, print_table
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, f1_score, log_loss, roc_auc_score
from threadpoolctl import threadpool_limits
from unlabelled import read_sets

from sklearn_consensus import (
    CalibratedPoolCombiner,
    DawidSkeneCombiner,
    FixedRuleCombiner,
    class_shares,
    leaderboard,
    stack_outputs,
)

LEVEL, BUDGETS = 0.9, (50, 200)
# A member's accuracy is judged if it answered this share of the rows. No member of the
# sparser crowds did, so those count for class shares alone.
FEWEST_ANSWERS = 0.5
# Real panels for labels that are not drawn at random.
PANELS = ("llm_tweeteval", "llm_mosi")


def judge(low, high, truth, hits):
    """Return whether an interval holds the truth, its width, and that of Wilson's."""
    wilson = binomtest(hits.sum(), len(hits)).proportion_ci(LEVEL, "wilson")
    return low <= truth <= high, high - low, wilson.high - wilson.low


def unless_refused(function, *args, **kwargs):
    """Return the result, or None if the labels are refused as not random."""
    try:
        return function(*args, **kwargs)
    except ValueError as error:
        if "label_probability" not in str(error):
            raise
        return None


def draw_labels(X, y, n_labels, seed):
    """Yield the kind of each interval from one draw of labels, and `judge`'s result."""
    n_classes = int(y.max()) + 1
    known = np.random.default_rng([n_labels, seed]).permutation(len(y)) < n_labels
    options = {"classes": range(n_classes), "missing_values": -1}
    options |= {"y": np.where(known, y, -1), "confidence_level": LEVEL}
    if (shares := unless_refused(class_shares, X, **options)) is None:
        return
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
    """Return members that see the same evidence through separate noise, and y."""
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
        truth = pd.Series({name: metric(y, p) for name, p in population.items()})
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
                gains.append(gain.between(rows["gain_low"], rows["gain_high"]).all())
            results[scoring, n_rows] = {"score": np.mean(scores), "gains": np.mean(gains)}
    print_table(f"Coverage in {n_draws} draws", pd.DataFrame(results).T)


def equal_members(rng, copied, group_size):
    """Return 50 members that are each right on 80% of 500 rows, and y.

    A member copies the share ``copied`` of its answers from one model. The rows of a
    group share half of their luck.
    """
    y, groups = rng.integers(2, size=500), np.arange(500) // group_size
    luck = rng.random((500, 51))
    luck = np.where(rng.random(luck.shape) < 0.5, luck, rng.random(luck.shape)[groups])
    luck = np.where(rng.random((500, 50)) < copied, luck[:, :1], luck[:, 1:])
    return np.where(luck < 0.8, y[:, None], 1 - y[:, None]), y, groups


def run_best(n_draws):
    results = {}
    for name, copied, group_size, n_labels in (
        ("independent", 0, 1, 500),
        ("near-copies", 0.9, 1, 500),
        ("groups of 10", 0, 10, 500),
        ("50 labels", 0.5, 1, 50),
    ):
        draws = []
        for seed in range(n_draws):
            X, y, groups = equal_members(np.random.default_rng(seed), copied, group_size)
            board = unless_refused(
                leaderboard,
                X,
                np.where(np.arange(500) < n_labels, y, None),
                combiners=[],
                groups=groups if group_size > 1 else None,
            )
            if board is not None:
                holds = (board["low"] <= 0.8) & (board["high"] >= 0.8)
                gains = (board["gain_low"] <= 0) & (board["gain_high"] >= 0)
                draws.append((holds[0], holds[1:].mean(), gains.all()))
        results[name] = np.mean(draws, axis=0)
    frame = pd.DataFrame(results, ["top member", "other members", "all gains"]).T
    print_table(f"Coverage in {n_draws} draws", frame)


def judge_conversations(rng, n_groups=200, share=0.1):
    """Return five judges' answers on conversations of 10 turns, y, and the groups.

    Harmful turns come together, and some conversations mislead all judges.
    """
    groups = np.repeat(np.arange(n_groups), 10)
    y = rng.random(len(groups)) < rng.beta(share, 1 - share, n_groups)[groups]
    evidence = 2 * y - 1 + 0.5 * rng.normal(size=n_groups)[groups]
    noise = rng.normal(size=(len(y), 5)) * np.linspace(0.6, 1.2, 5)
    return (evidence[:, None] + noise > 0).astype(int), y.astype(int), groups


def draw_from_strata(rng, strata, n_each):
    """Return which rows are labelled, and each row's chance of that."""
    sizes = np.bincount(strata)
    counts, known = np.minimum(n_each, sizes), np.zeros(len(strata), bool)
    for k, count in enumerate(counts):
        known[rng.choice(np.flatnonzero(strata == k), count, replace=False)] = True
    return known, counts[strata] / sizes[strata]


def choose_labels(rng, X, y, groups):
    """Yield each way to choose rows: its name, the rows, and the options that say how."""
    probas = DawidSkeneCombiner(missing_values=-1).fit(X).predict_proba(X)
    doubtful = probas.max(axis=1).argsort().argsort() < 50
    if groups is not None:
        drawn = rng.choice(groups.max() + 1, 30, replace=False)
        yield "30 conversations", np.isin(groups, drawn), {"groups": groups}
    for name, strata, n_each in (
        ("50 of each verdict", probas.argmax(axis=1), 50),
        ("50 doubtful, 50 random", doubtful.astype(int), 50),
        ("25 of each true class", y, 25),
    ):
        known, chances = draw_from_strata(rng, strata, n_each)
        yield name, known, {"label_probability": chances}


def judge_chosen_labels(rng, X, y, groups=None):
    """Yield the way of choosing, the kind of interval, and how often it held."""
    shares, first = np.bincount(y) / len(y), X[:, 0] >= 0
    truths = {
        "accuracy": accuracy_score(y[first], X[first, 0]),
        "f1_macro": f1_score(y[first], X[first, 0], average="macro"),
    }
    for name, known, options in choose_labels(rng, X, y, groups):
        options |= {"y": np.where(known, y, -1), "missing_values": -1}
        found = unless_refused(class_shares, X, **options)
        yield name, "refused", found is None
        if found is None:
            continue
        yield (
            name,
            "shares",
            np.mean((found["low"] <= shares) & (shares <= found["high"])),
        )
        for scoring, truth in truths.items():
            # Other members cost time, and only accuracy gains from them.
            members = X if scoring == "accuracy" else X[:, :1]
            board = unless_refused(
                leaderboard, members, combiners=[], scoring=scoring, **options
            )
            if board is not None:
                (row,) = np.flatnonzero(board["name"] == "0")
                yield name, scoring, board["low"][row] <= truth <= board["high"][row]


def run_chosen(folder, n_draws):
    rng, rows = np.random.default_rng(0), []
    real = read_sets(folder)
    for _ in range(n_draws):
        results = judge_chosen_labels(rng, *judge_conversations(rng))
        rows += [("simulated", *result) for result in results]
        for name in PANELS:
            rows += [(name, *result) for result in judge_chosen_labels(rng, *real[name])]
    frame = pd.DataFrame(rows, columns=["set", "labels", "of", "held"])
    means = frame.groupby(["labels", "set", "of"])["held"].mean().astype(float)
    print_table(f"Coverage in {n_draws} draws", means.unstack())

    refused = {}
    for share in (0.1, 0.2, 0.3):
        X, y, groups = judge_conversations(rng, share=share)
        for name, strata, n_each, n_samples in (
            ("25 of each true class", y, 25, n_draws),
            ("50 at random", np.zeros_like(y), 50, 10 * n_draws),
        ):
            draws = []
            for _ in range(n_samples):
                labels = np.where(draw_from_strata(rng, strata, n_each)[0], y, None)
                found = (
                    unless_refused(class_shares, X, labels, groups=given)
                    for given in (None, groups)
                )
                draws.append([shares is None for shares in found])
            refused[name, round(y.mean(), 2)] = np.mean(draws, axis=0)
    frame = pd.DataFrame(refused, ["without groups", "with groups"]).T
    print_table("Refused without label_probability", frame, 4)


def run_dropped(n_draws):
    """The truth is what the combiner loses on new rows, on average over its training."""
    noises = np.linspace(0.6, 2, 5)
    population, truth = simulate(50_000, n_draws, noises)
    population, results = stack_outputs(population), {}
    names = population.members
    sets = [names, *([n for n in names if n != dropped] for dropped in names)]
    for combiner in (FixedRuleCombiner(), CalibratedPoolCombiner()):
        for n_labels in (50, 500):
            scores, bounds = [], []
            for seed in range(n_draws):
                probas, y = simulate(500, seed, noises)
                outputs, known = stack_outputs(probas), np.arange(500) < n_labels
                board = unless_refused(
                    leaderboard, outputs, np.where(known, y, None), combiners=[combiner]
                )
                if board is not None:
                    rows = pd.DataFrame(board).set_index("name").loc[names]
                    bounds.append(rows[["contribution_low", "contribution_high"]])
                if seed < 20:
                    n_rows = n_labels * 4 // 5  # as in a fold
                    fits = (combiner.fit(outputs[:n_rows, s], y[:n_rows]) for s in sets)
                    pairs = zip(fits, sets, strict=True)
                    scores.append([f.score(population[:, s], truth) for f, s in pairs])
            with_all, *without = np.mean(scores, axis=0)
            lost, (low, high) = with_all - np.array(without), np.moveaxis(bounds, 2, 0)
            held = ((low <= lost) & (lost <= high)).mean(axis=0)
            results[type(combiner).__name__, n_labels] = pd.Series(held, names)
    print_table(f"Coverage in {n_draws} draws", pd.DataFrame(results).T)


def run_time():
    probas, y = simulate(100, 0)
    leaderboard(stack_outputs(probas), y)  # The first call loads the compiled code.
    results = {}
    for n_members, n_classes, scoring in (
        (20, 2, "accuracy"),
        (20, 2, "f1_macro"),
        (20, 2, "roc_auc"),
        (20, 10, "neg_log_loss"),
        (300, 2, "accuracy"),
    ):
        probas, y = simulate(5000, 0, np.linspace(0.8, 2, n_members), n_classes)
        outputs, start = stack_outputs(probas), time.process_time()
        CalibratedPoolCombiner().fit(outputs, y)
        row = {"one fit": time.process_time() - start}
        for label, options in (
            ("default", {}),
            ("no contributions", {"max_contributions": 0}),
        ):
            start = time.process_time()
            leaderboard(outputs, y, scoring=scoring, **options)
            row[label] = time.process_time() - start
        row["default, in fits"] = row["default"] / row["one fit"]
        results[f"{n_members} members, {n_classes} classes, {scoring}"] = row
    print_table("Seconds on 5,000 rows", pd.DataFrame(results).T, 1)


if __name__ == "__main__":
    sections = {
        "few": lambda given: run_few(given.data, given.draws),
        "simulated": lambda given: run_simulated(given.draws),
        "best": lambda given: run_best(given.draws),
        "chosen": lambda given: run_chosen(given.data, given.draws),
        "dropped": lambda given: run_dropped(given.draws),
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
