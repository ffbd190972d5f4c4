"""A failure costs the rows at fault, and an outage few calls."""

import math
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedKFold, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_consensus import (
    CascadeClassifier,
    ConsensusClassifier,
    FixedRuleCombiner,
    FunctionClassifier,
    RejectOptionClassifier,
    cross_val_outputs,
)
from sklearn_consensus._members.calling import fitted as fitted_members
from sklearn_consensus._members.calling.narrowing import CallSchedule
from sklearn_consensus._outputs.outputs import arrays_of

from .._cascade.test_cascade import KINDS, to_array
from ..members import row_numbers, trio
from .service import PROBAS, TRUTH, rows

ABSENT = {"on_member_error": "absent"}


def absent_rows(panel, X, match="'a' is absent"):
    """Return the rows that the first member lacks, of which one warning must tell."""
    with pytest.warns(UserWarning, match=match) as caught:
        probas = panel.member_probas(X)
    gaps = np.flatnonzero(np.isnan(probas[0, :, 0])).tolist()
    (warning,) = caught
    assert f"absent for {len(gaps)} sample" in str(warning.message)
    return gaps


@pytest.mark.parametrize("n_jobs", [None, 8])
@pytest.mark.parametrize("bad", [0, 1234, 2999])
def test_one_bad_row_costs_one_row(service, bad, n_jobs):
    expected = service.panel().predict_proba(rows(3000))
    expected[bad] = (PROBAS["b"][bad] + PROBAS["c"][bad]) / 2
    service.fails["a"] = {bad}
    service.reset()
    message = f"'a' is absent for 1 sample.*row {bad}, is ConnectionError: HTTP 500"
    with pytest.warns(UserWarning, match=message):
        found = service.panel(n_jobs=n_jobs, **ABSENT).predict_proba(rows(3000))
    assert_allclose(found, expected)
    assert len(service.calls["a"]) <= 25 and len(service.calls["b"]) == 1
    assert service.most_payments() == 1


def test_one_bad_row_in_fit_leaves_the_member_its_weight(service):
    clf = ConsensusClassifier(service.judges(), **ABSENT)
    expected = clf.fit(rows(3000), TRUTH).weights_
    service.fails["a"] = {17}
    with pytest.warns(UserWarning, match="'a' is absent for 1 sample"):
        assert_allclose(clf.fit(rows(3000), TRUTH).weights_, expected, atol=0.01)


BAD_ROWS = {
    "the first": range(100),
    "most, at the start": range(280),
    "the last": range(200, 300),
    "a stretch": range(100, 220),
    "every other": range(0, 300, 2),
    "every seventh": range(3, 300, 7),
    "scattered": np.flatnonzero(np.random.default_rng(0).random(300) < 0.4).tolist(),
}


@pytest.mark.slow
@pytest.mark.parametrize(("batch_size", "n_jobs"), [(None, None), (1, 8), (7, 30)])
@pytest.mark.parametrize("bad", BAD_ROWS)
def test_many_bad_rows_are_no_outage(service, bad, batch_size, n_jobs):
    service.fails["a"] = set(BAD_ROWS[bad])
    panel = service.panel("a", batch_size=batch_size, n_jobs=n_jobs, **ABSENT)
    assert absent_rows(panel, rows(300)) == list(BAD_ROWS[bad])
    assert service.most_payments() == 1 and service.n_calls() < 600


@pytest.mark.parametrize("n_jobs", [None, 64])
@pytest.mark.parametrize("batch_size", [None, 1, 50])
def test_a_member_that_is_down_gets_40_calls(service, batch_size, n_jobs):
    service.fails["a"] = set(rows(3000))
    judges = [("a", service.judge("a", batch_size=batch_size)), *service.judges("b")]
    panel = ConsensusClassifier(judges, FixedRuleCombiner(), n_jobs=n_jobs, **ABSENT)
    assert absent_rows(panel.fit(), rows(3000), "down.*HTTP 500") == rows(3000)
    assert len(service.calls["a"]) == 40


def test_a_member_that_goes_down_keeps_its_answers(service):
    def go_down(name, sent):
        if sent == [100]:
            service.fails["a"] = set(rows(3000))

    service.delay = go_down
    panel = service.panel("a", batch_size=1, **ABSENT)
    assert absent_rows(panel, rows(3000)) == rows(3000)[100:]
    assert service.n_calls() == 140


def test_a_call_that_fails_by_chance_loses_no_row(service):
    def fail_once(*_):
        service.fails["a"] = {0} if service.n_calls() == 1 else set()

    service.delay = fail_once
    assert_allclose(service.panel("a", **ABSENT).predict_proba(rows(9)), PROBAS["a"][:9])
    assert service.n_calls() == 3


def play(n_rows, batch_size, bad, n_threads, seed):
    """Return a schedule's calls, if those in flight end in a random order."""
    batches = [range(n_rows)[i : i + batch_size] for i in range(0, n_rows, batch_size)]
    schedule, random = CallSchedule(batches, True), np.random.default_rng(seed)
    calls, running = [], []
    while True:
        while len(running) < n_threads and (call := schedule.start()):
            running.append(call)
            calls.append(call.rows)
        if not running:
            return calls, schedule.given_up
        call = running.pop(random.integers(len(running)))
        schedule.end(call, bad.isdisjoint(call.rows))


@given(st.integers(1, 400), st.integers(1, 400), st.floats(0, 1), st.integers(0, 99))
def test_the_calls_do_not_depend_on_the_order_in_which_they_end(n, size, share, seed):
    bad = set(np.flatnonzero(np.random.default_rng(seed).random(n) < share).tolist())
    calls, given_up = play(n, size, bad, 1, seed)
    assert play(n, size, bad, 50, seed) == (calls, given_up)
    settled = [call for call in calls if len(call) == 1 or bad.isdisjoint(call)]
    assert sorted(row for call in settled + given_up for row in call) == rows(n)
    assert len(calls) < 2 * n
    if share < 0.6:
        assert not given_up
    if len(bad) == 1:
        assert len(calls) <= math.ceil(n / size) + 2 * math.ceil(math.log2(size))


JUNK = [
    ("label", "I cannot say"),
    ("label", None),
    ("label", {"error": "refused"}),
    ("label", ["cat", "dog"]),
    ("proba", [np.inf, 0, 0]),
    ("proba", [np.nan, 0.5, 0.5]),
    ("proba", [np.nan] * 3),
    ("proba", [-1, 1, 1]),
    ("proba", [0.5, 0.5]),
    ("proba", "I cannot say"),
    ("proba", None),
    ("proba", {"bird": 1}),
    ("score", [np.nan, 0, 0]),
    ("score", [np.nan] * 3),
    ("score", [np.inf] * 3),
    ("score", [-np.inf] * 3),
]


@pytest.mark.parametrize("batch_size", [None, 1])
@pytest.mark.parametrize(("output", "junk"), JUNK)
def test_an_unusable_answer_costs_its_row_and_no_call(service, output, junk, batch_size):
    expected = service.panel("a", output).member_probas(rows(9))
    expected[0, [0, 4, 5]] = np.nan
    service.junk["a"] = dict.fromkeys([0, 4, 5], junk)
    service.reset()
    panel = service.panel("a", output, batch_size, **ABSENT)
    with pytest.warns(UserWarning, match="absent for 3 samples.* cause, at row 0"):
        assert_array_equal(panel.member_probas(rows(9)), expected)
    assert service.n_calls() == (9 if batch_size else 1)


def test_abstaining_is_no_failure_where_it_is_allowed(service):
    service.junk["a"] = {1: None, 2: "I cannot say"}
    panel = service.panel("ab", "label", allow_absent=True, **ABSENT)
    with pytest.warns(UserWarning, match="for 1 sample.*row 2.*'I cannot say'"):
        assert np.isnan(panel.member_probas(rows(4))[0, 1:3]).all()


def test_a_function_that_drops_a_row_is_narrowed_down():
    member = FunctionClassifier(lambda X: [0.5 for x in X if x != 3], classes=[0, 1])
    panel = ConsensusClassifier([("a", member)], FixedRuleCombiner(), **ABSENT).fit()
    assert absent_rows(panel, rows(10), "has the shape") == [3]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_x_is_narrowed_down(kind):
    X = np.random.default_rng(0).random((10, 4))

    def judge(part):
        assert X[6, 0] not in to_array(part)
        return to_array(part)[:, 0]

    member = FunctionClassifier(judge, classes=[0, 1])
    panel = ConsensusClassifier([("a", member)], FixedRuleCombiner(), **ABSENT)
    assert absent_rows(panel.fit(KINDS[kind](X), [0, 1] * 5), KINDS[kind](X)) == [6]


@pytest.mark.parametrize("X", ["a path", (np.ones((5, 2)), np.ones((5, 3)))])
def test_an_x_whose_rows_only_the_members_can_count(X):
    def down(X):
        raise ConnectionError(f"got {len(X)}")

    members = [
        (name, FunctionClassifier(function, classes=[0, 1]))
        for name, function in [("a", down), ("b", lambda X: [0.1, 0.2, np.inf, 0.4, 0.5])]
    ]
    panel = ConsensusClassifier(members, FixedRuleCombiner(), **ABSENT).fit()
    with pytest.warns(UserWarning) as caught:
        gaps = np.isnan(panel.member_probas(X)[..., 0])
    assert gaps.sum(axis=1).tolist() == [5, 1]
    assert "for 5 samples" in str(caught[0].message)
    assert f"got {len(X)}" in str(caught[0].message)


@pytest.mark.parametrize("cascade", [False, True])
def test_one_warning_for_each_member_over_all_blocks(service, monkeypatch, cascade):
    monkeypatch.setattr(fitted_members, "_MAX_BLOCK_ROWS", 10)
    service.fails.update(a={13, 25}, b={38})
    service.junk["a"][7] = "junk"
    service.delay = lambda name, _: time.sleep(0.005 * (name == "a"))
    clf = service.panel(n_jobs=4, **ABSENT)
    clf = CascadeClassifier(clf, member_costs=[1, 2, 3]).fit() if cascade else clf
    with pytest.warns(UserWarning) as caught:
        clf.predict(rows(40))
    first, second = (str(warning.message) for warning in caught)
    assert "'a' is absent for 3 samples. The first cause, at row 7" in first
    assert "'b' is absent for 1 sample. The first cause, at row 38" in second
    assert caught[0].filename == __file__


def test_a_row_on_which_every_member_fails(service, monkeypatch):
    monkeypatch.setattr(fitted_members, "_MAX_BLOCK_ROWS", 10)  # It is a block by itself.
    service.fails.update(a={10}, b={10}, c={10})
    panel = service.panel(**ABSENT).fit(rows(10))
    with pytest.warns(UserWarning) as caught:
        confidence = panel.predict_confidence(rows(11))
    assert confidence[10] == 0 and confidence[:10].all()
    assert len(caught) == 4 and "1 of 11 samples" in str(caught[-1].message)
    with pytest.raises(ConnectionError, match="Every member"):
        panel.predict([10])


def test_junk_from_every_member_is_no_outage(service):
    service.junk.update(a={0: "Pass"}, b={0: "Pass"})
    with pytest.warns(UserWarning):
        assert (
            service.panel("ab", "label", **ABSENT).fit([1]).predict_confidence([0]) == 0
        )


def test_the_cause_is_shown_if_the_combiner_refuses_the_gaps(service):
    clf = ConsensusClassifier(service.judges(), LogisticRegression(), **ABSENT)
    clf.fit(rows(100), TRUTH[:100])
    service.fails["a"] = {3}
    with pytest.warns(UserWarning, match="HTTP"), pytest.raises(ValueError, match="NaN"):
        clf.predict(rows(5))


X_90, Y_90 = row_numbers(90), TRUTH[:90]
FITS = {
    "prefit": lambda judges: ConsensusClassifier(judges, **ABSENT).fit(X_90, Y_90),
    "beside folds": lambda judges: ConsensusClassifier(
        [*judges, ("nb", GaussianNB())], **ABSENT
    ).fit(X_90, Y_90),
    "by order": lambda judges: ConsensusClassifier(
        judges, FixedRuleCombiner(), **ABSENT
    ).fit(X_90, np.unique(Y_90, return_inverse=True)[1]),
    "by order, learning": lambda judges: ConsensusClassifier(judges, **ABSENT).fit(
        X_90, np.unique(Y_90, return_inverse=True)[1]
    ),
    "cascade": lambda judges: CascadeClassifier(
        ConsensusClassifier(judges, FixedRuleCombiner(), **ABSENT)
    ).fit(X_90),
    "rejection": lambda judges: RejectOptionClassifier(
        ConsensusClassifier(judges, **ABSENT), coverage=0.5, cv=3
    ).fit(X_90, Y_90),
    "frozen rejection": lambda judges: RejectOptionClassifier(
        FrozenEstimator(ConsensusClassifier(judges, FixedRuleCombiner(), **ABSENT).fit()),
        coverage=0.5,
    ).fit(X_90, Y_90),
    "cross_val_outputs": lambda judges: cross_val_outputs(judges, X_90, Y_90, **ABSENT),
}


@pytest.mark.parametrize("fit", FITS)
def test_fit_warns_of_a_bad_row_and_refuses_an_outage(service, fit):
    service.fails["b"] = {5}
    with pytest.warns(UserWarning, match="'b' is absent for 1 sample") as caught:
        FITS[fit](service.judges())
    assert len(caught) == 1 and service.most_payments() == 1

    service.fails["b"] = set(rows(90))
    with pytest.raises(ValueError, match=r"'b' failed on all 90 rows.*HTTP 500") as error:
        FITS[fit](service.judges())
    assert isinstance(error.value.__cause__, ConnectionError)

    service.fails.clear()
    service.junk["b"] = dict.fromkeys(rows(90), "I cannot say")
    with pytest.raises(ValueError, match="'b' failed on all 90 rows"):
        FITS[fit](service.judges())


@pytest.mark.parametrize("n_jobs", [None, 8])
@pytest.mark.parametrize(
    ("first_bad", "lost"), [(0, "all 1000 rows"), (10, "990 of 1000 rows")]
)
def test_fit_refuses_an_early_outage_before_the_others_are_paid(
    service, first_bad, lost, n_jobs
):
    service.fails["a"] = set(range(first_bad, 1000))
    clf = ConsensusClassifier(service.judges(batch_size=1), n_jobs=n_jobs, **ABSENT)
    with pytest.raises(ValueError, match=f"'a' failed on {lost}.*HTTP 500"):
        clf.fit(row_numbers(1000), TRUTH[:1000])
    assert len(service.calls["b"]) < 500


def test_fit_learns_from_a_member_that_goes_down_late(service):
    service.fails["a"] = set(range(200, 300))
    clf = ConsensusClassifier(service.judges(batch_size=1), **ABSENT)
    with pytest.warns(UserWarning, match="absent for 100 samples.*down"):
        clf.fit(row_numbers(300), TRUTH[:300])
    assert clf.weights_[0] > 0.2


@pytest.mark.parametrize("prefit", [False, True])
@pytest.mark.parametrize("batch_size", [None, 1])
def test_a_judge_at_the_end_of_a_pipeline_is_paid_once(service, batch_size, prefit):
    judge = service.judge("a", "label", batch_size=batch_size)
    piped = make_pipeline(FunctionTransformer(lambda X: X + 100), judge)
    panel = ConsensusClassifier(
        [("a", piped)], FixedRuleCombiner(), prefit=prefit, **ABSENT
    ).fit(X_90, Y_90)
    service.junk["a"] = {180: "I cannot say"}
    assert absent_rows(panel, X_90) == [80]
    assert service.paid["a"] == dict.fromkeys(range(100, 190), 1)


@pytest.mark.parametrize(("output", "answer"), [("label", "a"), ("proba", [0.2, 0.8])])
def test_a_bare_answer_is_told_to_be_a_list(output, answer):
    judge = FunctionClassifier(
        lambda X: answer, classes=["a", "b"], output=output, batch_size=1
    )
    with pytest.raises(ValueError, match=r"a list.*one sample|one sample.*a list"):
        judge.predict(["p", "q"])


class Fussy(GaussianNB):
    """Raises on one row of iris, in ``predict_proba`` and in ``predict``."""

    def _check_X(self, X):
        if (np.asarray(X)[:, 0] == 7.9).any():
            raise ValueError("too long")
        return super()._check_X(X)


class TestCrossValOutputs:
    def test_members_that_abstain(self, service):
        service.junk["a"][4] = None
        members = [*service.judges("a", output="label"), ("nb", GaussianNB())]
        with pytest.raises(ValueError, match="allow_absent=True"):
            cross_val_outputs(members, X_90, Y_90)
        outputs = cross_val_outputs(members, X_90, Y_90, allow_absent=True)
        assert np.argwhere(np.isnan(outputs)[..., 0]).tolist() == [[4, 0]]

    @pytest.mark.parametrize("n_jobs", [None, 2])
    def test_an_unfitted_member_that_fails_in_one_fold(self, iris, n_jobs):
        members = [("fussy", Fussy()), ("nb", GaussianNB())]
        with pytest.warns(UserWarning, match="for 1 sample.*row 131") as caught:
            outputs = cross_val_outputs(members, *iris, n_jobs=n_jobs, **ABSENT)
        expected = np.array(outputs)[:, 1]
        expected[131] = np.nan
        assert_allclose(np.array(outputs)[:, 0], expected)
        assert len(caught) == 1
        assert (arrays_of(outputs).votes_by_member() < 0).sum() == 1

    @pytest.mark.parametrize("unfitted", [[], [("nb", GaussianNB())]])
    def test_untested_rows_are_absent_and_not_paid_for(self, service, unfitted):
        X, members = pd.DataFrame(X_90, range(100, 190)), [*service.judges(), *unfitted]
        members[0] = "a", service.judge("a", "score")
        outputs = cross_val_outputs(members, X, Y_90, cv=TimeSeriesSplit(2))
        assert outputs.index.equals(X.index)
        assert np.isnan(outputs[:30]).all() and not np.isnan(outputs[30:]).any()
        assert (arrays_of(outputs).votes_by_member()[:, :30] < 0).all()
        assert_allclose(np.array(outputs)[30:, 0], PROBAS["a"][30:90])
        assert service.calls["a"] == [rows(90)[30:]]

    def test_a_combiner_learns_from_the_tested_rows_as_in_the_ensemble(self, iris):
        order = np.random.default_rng(0).permutation(150)
        X, y, cv = iris[0][order], iris[1][order], TimeSeriesSplit(2)
        outputs = cross_val_outputs(trio(), X, y, cv=cv)
        combiner = FixedRuleCombiner(weights="likelihood")
        ensemble = ConsensusClassifier(trio(), combiner, cv=cv).fit(X, y)
        assert_allclose(combiner.fit(outputs, y).weights_, ensemble.weights_)

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"cv": RepeatedKFold()}, "no sample twice"),
            ({"on_member_error": "skip"}, "on_member_error"),
            ({"allow_absent": "yes"}, "allow_absent"),
        ],
    )
    def test_bad_options(self, iris, options, message):
        with pytest.raises((TypeError, ValueError), match=message):
            cross_val_outputs(trio(), *iris, **options)
