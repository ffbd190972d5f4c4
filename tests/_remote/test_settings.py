"""Threads and processes leave the user's settings and the members' errors intact."""

import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_info, threadpool_limits

from sklearn_consensus import (
    ConsensusClassifier,
    FunctionClassifier,
    FusionRuleClassifier,
    cross_val_outputs,
)


def panel_of(*actions):
    """Each member takes its action, and then answers."""
    members = [
        FunctionClassifier(lambda X, act=act: [act(), [0.5]][1], classes=[0, 1])
        for act in actions
    ]
    return FusionRuleClassifier(members, n_jobs=2).fit()


def limits():
    return {lib["filepath"]: lib["num_threads"] for lib in threadpool_info()}


def crossing(context):
    """Return two actions that leave a context in the order in which they entered it."""
    first_in, second_in, first_out = (threading.Event() for _ in range(3))

    def first():
        with context():
            first_in.set()
            assert second_in.wait(30)
        first_out.set()

    def second():
        assert first_in.wait(30)
        with context():
            second_in.set()
            assert first_out.wait(30)

    return first, second


def test_settings_of_the_process_survive_members_that_change_them_at_once():
    filters, show = list(warnings.filters), warnings.showwarning
    panel_of(*crossing(lambda: warnings.catch_warnings(action="ignore"))).predict([0])
    assert warnings.filters == filters and warnings.showwarning is show
    with threadpool_limits(2):
        before = limits()
        panel_of(*crossing(lambda: threadpool_limits(1, "blas"))).predict([0])
        assert limits() == before


def test_filters_survive_predictions_that_overlap():
    filters, second_in, first_out = (
        list(warnings.filters),
        *map(threading.Semaphore, [0, 0]),
    )

    def start_second():
        warnings.resetwarnings()
        pool.submit(second.predict, [0])
        assert second_in.acquire(timeout=30)

    second = panel_of(second_in.release, lambda: first_out.acquire(timeout=30))
    with ThreadPoolExecutor(1) as pool:
        panel_of(start_second, int).predict([0])
        first_out.release()
    assert warnings.filters == filters


@pytest.mark.slow
def test_forests_in_threads_keep_the_filters_and_raise_no_alarm(iris):
    forests = [RandomForestClassifier(10, random_state=seed) for seed in range(4)]
    interval = sys.getswitchinterval()
    with warnings.catch_warnings(record=True) as caught:
        filters = list(warnings.filters)
        sys.setswitchinterval(1e-5)
        try:
            with joblib.parallel_config(backend="threading"):
                clf = FusionRuleClassifier(forests, n_jobs=2).fit(*iris)
            for _ in range(100):
                clf.predict(iris[0][:1])
        finally:
            sys.setswitchinterval(interval)
        assert warnings.filters == filters and not caught


def test_a_failed_fit_in_threads_leaves_no_job_behind():
    """One that ended later would put back the warning filters of its own time."""
    started, failed, log = threading.Event(), threading.Event(), []

    class Failing(GaussianNB):
        def fit(self, X, y):
            assert started.wait(30)
            failed.set()
            raise ZeroDivisionError

    class Slow(GaussianNB):
        def fit(self, X, y):
            started.set()
            assert failed.wait(30)
            time.sleep(0.3)
            log.append("ended")
            return super().fit(X, y)

    clf = FusionRuleClassifier([Failing(), *(Slow() for _ in range(9))], n_jobs=2)
    with pytest.raises(ZeroDivisionError), joblib.parallel_config(backend="threading"):
        clf.fit([[0], [1]], [0, 1])
    assert log == ["ended"]


def test_a_warning_from_a_thread_is_shown():
    with pytest.warns(UserWarning, match="quota"):
        panel_of(lambda: warnings.warn("quota", stacklevel=1), int).predict([0])


@pytest.mark.parametrize("limit", [1, 3])
def test_threads_follow_threadpool_limits(limit):
    seen = []
    with threadpool_limits(limit):
        panel_of(*[lambda: seen.append(limits())] * 2).predict([0])
        assert seen == [limits()] * 2


def test_the_sequential_backend_starts_no_thread():
    seen = set()
    with joblib.parallel_config(backend="sequential"):
        panel_of(*[lambda: seen.add(threading.current_thread())] * 2).predict([0])
    assert seen == {threading.current_thread()}


OUTLIVES_THE_MAIN_THREAD = """
import threading
import numpy as np
from sklearn_consensus import FunctionClassifier, FusionRuleClassifier

def serve():
    threading.main_thread().join()
    members = [FunctionClassifier(np.ravel, classes=[0, 1])] * 5
    X = np.full(100_000, 0.9)
    print(FusionRuleClassifier(members, n_jobs=2).fit().predict(X).sum())

threading.Thread(target=serve).start()
"""


@pytest.mark.slow
def test_a_thread_that_outlives_the_main_one_can_predict():
    command = [sys.executable, "-c", OUTLIVES_THE_MAIN_THREAD]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("100000\n", "")


class RateLimitError(Exception):
    def __init__(self, message, *, response):
        super().__init__(message)
        self.response = response


class Limited(GaussianNB):
    """It refuses the row that starts with 7.9."""

    def __init__(self, response=None):
        super().__init__()
        self.response = response

    def predict_proba(self, X):
        if (X[:, 0] == 7.9).any():
            raise RateLimitError("Slow down", response=self.response and self.response())
        return super().predict_proba(X)


@pytest.mark.slow
@pytest.mark.parametrize("response", [None, threading.Lock])
def test_an_error_that_cannot_be_unpickled_breaks_no_pool(iris, response):
    members = [("limited", Limited(response)), ("nb", GaussianNB())]
    with pytest.warns(UserWarning, match="at row 131, is RateLimitError: Slow down"):
        outputs = cross_val_outputs(members, *iris, on_member_error="absent", n_jobs=2)
    assert np.argwhere(np.isnan(np.asarray(outputs)[:, :, 0])).tolist() == [[131, 0]]
    with pytest.raises(RuntimeError, match=r"RateLimitError: Slow down\n.*'limited'"):
        ConsensusClassifier(members, n_jobs=2).fit(*iris)
    with pytest.raises(RateLimitError), joblib.parallel_config(backend="threading"):
        ConsensusClassifier(members, n_jobs=2).fit(*iris)
