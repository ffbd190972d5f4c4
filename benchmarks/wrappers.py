"""Time the ensembles' whole predict against a soft VotingClassifier's.

Both have the same fitted members and run in turn, on one thread with warm kernels. The
median ratio of their CPU times is printed. The section "onnx" times one row through the
exported graph, in onnxruntime. The section "threads" calls members together, and takes
wall time, so it needs two free cores. It reads no data.
"""

import time
from functools import partial

import numpy as np
from common import make_parser, print_environment, read
from onnxruntime import InferenceSession, SessionOptions
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from speed import ENSEMBLES, SETS, race, trained
from threadpoolctl import threadpool_limits

from sklearn_consensus import (
    ConsensusClassifier,
    FixedRuleCombiner,
    FunctionClassifier,
    FusionRuleClassifier,
    YayamboCombiner,
    to_onnx,
)


def bench_predict(folder):
    for name, m in SETS:
        members, X, y = trained(folder, name)
        frozen = [(f"m{i}", FrozenEstimator(one)) for i, one in enumerate(members[:m])]
        vote = VotingClassifier(frozen, voting="soft").fit(X, y)
        for rule, make in (ENSEMBLES | {"calibrated pool": ConsensusClassifier}).items():
            ours = make(frozen).fit(X[:1000], y[:1000])
            for label, rows in [("predict", X), ("one row", X[:1])]:
                ratio, _ = race(partial(ours.predict, rows), partial(vote.predict, rows))
                row = f"{label} / soft vote, {rule}, {name}, M={m}"
                print(f"{row:<60}{1 / ratio:6.2f}x its time", flush=True)


def bench_onnx(folder):
    combiners = {
        "sum": FixedRuleCombiner(),
        "calibrated pool": None,
        "Yayambo": YayamboCombiner(output="consensus"),
        "tempered": YayamboCombiner(output="tempered"),
    }
    options = SessionOptions()
    options.intra_op_num_threads = 1
    for name in ("occupancy", "satellite"):
        X, y = read(folder, f"{name}-train")
        X_test, _ = read(folder, f"{name}-test")
        members = {
            "forest": RandomForestClassifier(random_state=0),
            "boosted": HistGradientBoostingClassifier(random_state=0),
            "linear": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        }
        vote = VotingClassifier(list(members.items()), voting="soft").fit(X[::2], y[::2])
        # Yayambo's rounds depend on the row, so each side answers 20 rows, one by one.
        rows = X_test[:: len(X_test) // 20][:20, None]
        for rule, combiner in combiners.items():
            ours = ConsensusClassifier(vote.estimators_, combiner, prefit=True)
            graph = to_onnx(ours.fit(X[1::2], y[1::2]), X_test)
            session = InferenceSession(graph.SerializeToString(), options)
            ratio, seconds = race(
                partial(each, partial(session.run, None), [{"X": row} for row in rows]),
                partial(each, vote.predict, rows),
                repeats=5,
            )
            row = f"one row, onnxruntime / soft vote, {rule}, {name}"
            print(
                f"{row:<62}{ratio:6,.0f}x faster {seconds / len(rows) * 1e6:6,.0f} us, "
                f"{(ours.weights_ > 0).sum()} members",
                flush=True,
            )


def sleeping_judge(prompts):
    time.sleep(0.2)
    return ["yes"] * len(prompts)


def bench_threads(_):
    def show(row, ours, theirs):
        ratio, _ = race(ours, theirs, repeats=5, clock=time.perf_counter)
        print(f"{row:<60}{1 / ratio:6.2f}x its time", flush=True)

    judge = FunctionClassifier(sleeping_judge, classes=["no", "yes"], output="label")
    prompts = ["Is it so?"] * 100
    for n_jobs in (None, 10):
        panel = FusionRuleClassifier([judge] * 10, n_jobs=n_jobs).fit()
        show(
            f"ten judges of 0.2 s / one judge, n_jobs={n_jobs}",
            partial(panel.predict, prompts),
            partial(sleeping_judge, prompts),
        )

    # Forests release the GIL while they predict.
    X, y = make_classification(5000, n_informative=10, n_classes=3, random_state=0)
    forests = [
        (f"{kind.__name__}{seed}", kind(50, random_state=seed))
        for kind in (RandomForestClassifier, ExtraTreesClassifier)
        for seed in range(2)
    ]
    vote = VotingClassifier(forests, voting="soft", n_jobs=2).fit(X, y)
    for n_jobs in (None, 2):
        ours = FusionRuleClassifier(vote.estimators_, prefit=True, n_jobs=n_jobs).fit()
        for label, rows in [("predict", np.tile(X, (4, 1))), ("one row", X[:1])]:
            show(
                f"{label} / soft vote, four forests, n_jobs={n_jobs}",
                partial(ours.predict, rows),
                partial(vote.predict, rows),
            )


def each(call, rows):
    return [call(row) for row in rows]


SECTIONS = {"predict": bench_predict, "onnx": bench_onnx, "threads": bench_threads}

if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    arguments = parser.parse_args()
    print_environment()
    with threadpool_limits(1):
        for section in arguments.only:
            print()
            SECTIONS[section](arguments.data)
