"""Calls in threads and in batches."""

import contextvars
import doctest
import pickle
import threading
import time
from pathlib import Path

import joblib
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB

from sklearn_consensus import (
    CascadeClassifier,
    ConsensusClassifier,
    FixedRuleCombiner,
    FunctionClassifier,
    FusionRuleClassifier,
    RejectOptionClassifier,
    compare_rules,
    cross_val_outputs,
)

from .._cascade.test_cascade import KINDS, Batch, to_array
from ..members import fitted_trio, row_numbers
from ..stored import FOLDER
from .service import PROBAS, TRUTH, rows

TEN = list(PROBAS)


def test_ten_judges_are_in_flight_at_once(service):
    service.hold_until(10)
    service.panel(TEN, n_jobs=10).predict(rows(5))
    assert service.most_in_flight == service.n_calls() == 10


@pytest.mark.parametrize("on_member_error", ["raise", "absent"])
@pytest.mark.parametrize("n_jobs", [None, 1, 3, 12, -1])
def test_n_jobs_bounds_the_calls_in_flight(service, n_jobs, on_member_error):
    n_threads = joblib.effective_n_jobs(n_jobs)
    if n_threads > 20:
        pytest.skip("A member that may fail gets no more at once.")
    service.hold_until(n_threads)
    panel = service.panel(
        "ab", batch_size=2, n_jobs=n_jobs, on_member_error=on_member_error
    )
    panel.predict(rows(6 * n_threads))
    assert service.most_in_flight == n_threads
    assert service.n_calls() == 6 * n_threads


X_200, Y_200 = row_numbers(200), TRUTH[:200]
USES = {
    "fit": lambda panel: panel.set_params(combiner=None).fit(X_200, Y_200),
    "fit beside an unfitted member": lambda panel: ConsensusClassifier(
        [*panel.estimators, ("nb", GaussianNB())], n_jobs=panel.n_jobs
    ).fit(X_200, Y_200),
    "cross_val_outputs": lambda panel: cross_val_outputs(
        panel.estimators, X_200, Y_200, n_jobs=panel.n_jobs
    ),
    "transform": lambda panel: panel.transform(X_200),
    "member_outputs": lambda panel: panel.member_outputs(X_200),
    "rejection": lambda panel: (
        RejectOptionClassifier(panel, coverage=0.5)
        .fit(X_200, Y_200)
        .predict_selective(X_200)
    ),
    "cascade": lambda panel: CascadeClassifier(panel, member_costs=[1, 2, 3]).fit(X_200),
}


@pytest.mark.parametrize("use", USES)
def test_every_use_calls_members_together(service, use):
    service.hold_until(3)
    with joblib.parallel_config(backend="threading"):
        USES[use](service.panel(n_jobs=3))
    assert service.most_in_flight == 3


def test_compare_rules_calls_members_together(service):
    service.hold_until(3)
    with joblib.parallel_config(backend="threading"):
        compare_rules(service.judges(), X_200, Y_200, rules=["sum"], n_jobs=3)
    assert service.most_in_flight == service.n_calls() == 3


def test_the_order_of_classes_is_checked_together(service):
    service.hold_until(3)
    FusionRuleClassifier(service.judges(classes=[0, 1, 2]), n_jobs=3).fit(X_200, Y_200)
    assert service.most_in_flight == service.n_calls() == 3


def test_a_cascade_calls_a_stage_together(service):
    panel = service.panel(batch_size=1, n_jobs=4)
    cascade = CascadeClassifier(panel, member_costs=[1, 2, 3]).fit()
    expected, barrier = panel.predict(rows(20)), threading.Barrier(4, timeout=30)
    service.reset()
    service.delay = lambda name, rows: name != "c" and barrier.wait()
    assert_array_equal(cascade.predict(rows(20)), expected)
    assert service.most_in_flight == 4 and len(service.calls["c"]) < 20


@pytest.mark.parametrize("output", ["proba", "score", "label"])
def test_results_depend_on_neither_n_jobs_nor_batches_nor_timing(service, output):
    expected = service.panel(output=output).predict_proba(rows(40))
    service.delay = lambda *_: time.sleep(np.random.default_rng().random() / 200)
    for n_jobs, batch_size in [(8, None), (None, 7), (8, 7), (8, 1)]:
        panel = service.panel(output=output, batch_size=batch_size, n_jobs=n_jobs)
        assert_array_equal(panel.predict_proba(rows(40)), expected)


def test_local_members_give_the_same_bits(default_ensemble, iris):
    clf = default_ensemble(fitted_trio(*iris), prefit=True).fit(*iris)
    expected = clf.transform(iris[0])
    assert_array_equal(clf.set_params(n_jobs=3).transform(iris[0]), expected)


def test_n_jobs_takes_effect_at_once_and_survives_a_pickle(service):
    panel = pickle.loads(pickle.dumps(service.panel().set_params(n_jobs=3)))
    service.hold_until(3)
    panel.predict(rows(2))
    service.delay = lambda *_: time.sleep(0.02)
    service.reset()
    panel.fit().set_params(n_jobs=None).predict(rows(2))
    assert service.most_in_flight == 1


def test_without_n_jobs_members_stay_in_the_callers_thread():
    threads = set()

    def judge(X):
        threads.add(threading.current_thread())
        return [0.5] * len(X)

    members = [FunctionClassifier(judge, classes=[0, 1], batch_size=n) for n in (None, 1)]
    ensemble = ConsensusClassifier(members, FixedRuleCombiner(), on_member_error="absent")
    ensemble.fit().predict(rows(3))
    assert threads == {threading.current_thread()}


def test_settings_and_context_reach_the_threads():
    variable, seen = contextvars.ContextVar("variable"), []

    def judge(X):
        seen.append((sklearn.get_config()["assume_finite"], variable.get()))
        return [0.5] * len(X)

    member = FunctionClassifier(judge, classes=[0, 1], batch_size=1)
    variable.set("mine")
    with sklearn.config_context(assume_finite=True):
        FusionRuleClassifier([member], n_jobs=2).fit().predict(rows(4))
    assert seen == [(True, "mine")] * 4


def test_one_object_as_two_members_is_two_members(service):
    judge = service.judge("a", batch_size=5)
    outputs = cross_val_outputs([judge, judge], row_numbers(30), TRUTH[:30], n_jobs=4)
    assert outputs.shape[1] == 2 and set(service.paid["a"].values()) == {2}


def test_a_function_may_reuse_its_array():
    answer = np.empty((1, 2))

    def judge(X):
        answer[:] = X[0], 1 - X[0]
        return answer

    member = FunctionClassifier(judge, classes=[0, 1], batch_size=1)
    assert member.predict_proba([0.25, 0.5]).tolist() == [[0.25, 0.75], [0.5, 0.5]]


def test_threads_do_not_share_a_sparse_matrix():
    def sorts_in_place(X):
        X.sort_indices()
        return [0.5]

    X = sparse.csr_array(([1.0, 2.0], [1, 0], [0, 2]))
    member = FunctionClassifier(sorts_in_place, classes=[0, 1])
    FusionRuleClassifier([member, member], n_jobs=2).fit().predict(X)
    assert X.indices.tolist() == [1, 0]


def test_the_error_is_the_first_members_whichever_comes_first(service):
    service.fails.update(a={0}, b={0})
    service.delay = lambda name, _: time.sleep(0.1 * (name == "a"))
    with pytest.raises(ConnectionError, match="member 'a'"):
        service.panel("ab", batch_size=1, n_jobs=2).predict(rows(50))
    assert service.n_calls() == 2


def test_a_bad_answer_stops_the_calls_at_once(service):
    service.junk["b"][1] = [np.nan, 0, 1]
    with pytest.raises(ValueError, match="member 'b', at row 1"):
        service.panel(batch_size=1).predict(rows(50))
    assert service.n_calls() == 5


@pytest.mark.parametrize("on_member_error", ["raise", "absent"])
def test_ctrl_c_starts_no_further_call(service, ctrl_c, on_member_error):
    service.hold_until(4, then=ctrl_c)
    panel = service.panel(batch_size=1, n_jobs=4, on_member_error=on_member_error)
    with pytest.raises(KeyboardInterrupt):
        panel.predict(rows(100))
    assert service.n_calls() == 4 and service.in_flight == 0


@pytest.mark.parametrize(("n_jobs", "batch_size"), [(None, None), (None, 1), (2, 1)])
def test_ctrl_c_reaches_nested_ensembles(service, ctrl_c, n_jobs, batch_size):
    inner = [
        service.panel(names, n_jobs=n_jobs, batch_size=batch_size)
        for names in ("abc", "def")
    ]
    outer = FusionRuleClassifier(inner, prefit=True, n_jobs=2).fit()
    service.hold_until(2 * (n_jobs or 1), then=ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        outer.predict(rows(100))
    assert service.n_calls() == 2 * (n_jobs or 1)


class TestBatchSize:
    @pytest.mark.parametrize(
        "wrap",
        [
            lambda judge: judge,
            FrozenEstimator,
            lambda judge: FusionRuleClassifier([judge]).fit(),
            lambda judge: FusionRuleClassifier(
                [FrozenEstimator(judge)], rule="vote"
            ).fit(),
        ],
    )
    def test_bounds_the_rows_of_a_call(self, service, wrap):
        wrap(service.judge("a", batch_size=4)).predict(rows(10))
        assert service.calls["a"] == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]

    @pytest.mark.parametrize("kind", KINDS)
    def test_every_kind_of_x(self, kind):
        X, sizes = np.random.default_rng(0).random((10, 4)), []

        def judge(part):
            sizes.append(len(to_array(part)))
            return to_array(part)[:, 0]

        member = FunctionClassifier(judge, classes=[0, 1], batch_size=4)
        clf = FusionRuleClassifier([member], n_jobs=2).fit(KINDS[kind](X), [0, 1] * 5)
        assert_array_equal(clf.predict_proba(KINDS[kind](X))[:, 1], X[:, 0])
        assert sorted(sizes) == [2, 4, 4]

    def test_a_container_of_the_users_own_keeps_its_type(self):
        member = FunctionClassifier(lambda X: X.rows, classes=[0, 1], batch_size=2)
        assert member.predict(Batch([0.1, 0.9, 0.8])).tolist() == [0, 1, 1]

    def test_a_list_holds_samples_unless_fit_saw_otherwise(self):
        images = [np.full((5, 5), value) for value in (0.1, 0.9, 0.8)]
        member = FunctionClassifier(
            lambda X: np.mean(X, axis=(1, 2)), classes=[0, 1], batch_size=2
        )
        assert member.predict(images).tolist() == [0, 1, 1]
        with pytest.raises(ValueError, match="pass them in a dict"):
            member.set_params(func=lambda X: X[0][:, 0]).predict(images[:2])

    def test_a_batch_in_which_every_answer_is_none(self):
        member = FunctionClassifier(lambda X: X, classes=["a", "b", "c"], batch_size=1)
        clf = ConsensusClassifier([member], FixedRuleCombiner(), allow_absent=True).fit()
        assert_array_equal(clf.transform([{"b": 1.0}, None]), [[0, 1, 0], [np.nan] * 3])

    def test_an_x_that_cannot_be_cut_is_refused(self, service):
        with pytest.raises(ValueError, match=r"cannot be cut into rows.*batch_size=None"):
            service.judge("a", batch_size=4).predict("one prompt")

    @pytest.mark.parametrize("batch_size", [0, -1, 2.0, True, "auto"])
    def test_bad_values(self, service, batch_size):
        with pytest.raises(
            (TypeError, ValueError), match="batch_size must be an integer"
        ):
            service.panel(batch_size=batch_size)

    def test_an_old_pickle_has_none(self):
        member = pickle.loads((FOLDER / "v2-binary.pkl").read_bytes())
        assert member.get_params()["batch_size"] is None

    def test_verbose_counts_the_calls(self, service, capsys):
        service.panel(batch_size=5, n_jobs=2, verbose=True).predict(rows(10))
        shown = capsys.readouterr().out
        assert "(1 of 6) calls\r" in shown
        assert shown.endswith("|####################| (6 of 6) calls\n")


def test_the_manuals_cache_loses_no_answer_and_shares_none(service, ctrl_c, tmp_path):
    page = (Path(__file__).parents[2] / "doc" / "remote.rst").read_text()
    examples = doctest.DocTestParser().get_examples(page.partition("Keeping the ans")[2])

    def ask(model, prompt):
        return "spam" if service.ask(model, [prompt], "label") == ["cat"] else "ham"

    def run():
        """Nothing but the folder is kept from one run to the next."""
        names = {"ask": ask, "FunctionClassifier": FunctionClassifier}
        exec("".join(example.source for example in examples[:3]), names)
        judges = [(name, names["make_cached_judge"](name, tmp_path)) for name in "ab"]
        return FusionRuleClassifier(judges, n_jobs=4).fit().member_probas(rows(30))

    def interrupt_at_row_10(name, rows):
        if (name, rows) == ("a", [10]):
            ctrl_c()
            interrupted.set()
        elif rows[0] >= 10:
            interrupted.wait(30)

    service.delay, interrupted = interrupt_at_row_10, threading.Event()
    with pytest.raises(KeyboardInterrupt):
        run()
    assert 20 < service.n_calls() <= 24
    service.delay = lambda *_: None
    is_spam = run()[..., 1]
    assert service.n_calls() == 60 and service.most_payments() == 1
    assert_array_equal(is_spam, [PROBAS[name][:30].argmax(axis=1) == 0 for name in "ab"])
    assert (is_spam[0] != is_spam[1]).any()
