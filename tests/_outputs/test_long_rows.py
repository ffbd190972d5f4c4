"""MemberOutputs.from_long: one answer a row."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from sklearn_consensus import (
    CalibratedPoolCombiner,
    DawidSkeneCombiner,
    FixedRuleCombiner,
    MemberOutputs,
    stack_outputs,
)

from ..combiners import ANIMALS, COMBINERS, each, scores
from ..memory import peak_bytes


def make_log(n_samples=120, n_members=5, n_answers=4):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=n_samples)
    samples = np.arange(n_samples).repeat(n_answers)
    members = (
        rng.integers(n_members, size=(n_samples, 1)) + np.arange(n_answers)
    ) % n_members
    right = rng.random(len(samples)) < 0.75
    labels = np.where(right, y[samples], rng.integers(3, size=len(samples)))
    log = pd.DataFrame(
        {"task": samples + 10, "worker": members.ravel(), "label": ANIMALS[labels]}
    )
    return log.sample(frac=1, random_state=0), pd.Series(
        ANIMALS[y], np.arange(n_samples) + 10
    )


LOG, Y = make_log()
PIVOT = LOG.pivot(index="task", columns="worker", values="label")


def read(log, **options):
    return MemberOutputs.from_long(log["task"], log["worker"], log["label"], **options)


@pytest.mark.parametrize(
    "convert",
    [
        lambda log: log,
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda log: log.to_dict("list"),
    ],
)
def test_it_is_the_pivot(convert):
    outputs = read(convert(LOG))
    assert (list(outputs.index), outputs.members) == (list(PIVOT.index), list("01234"))
    assert_array_equal(outputs, stack_outputs(dict(PIVOT)))
    assert FixedRuleCombiner().fit(outputs).score(outputs, Y[::-2]) > 0.85


@each(COMBINERS)
def test_every_combiner_answers_as_on_the_pivot(combiner):
    outputs = read(LOG)
    found, expected = (clone(combiner).fit(X, Y) for X in (outputs, PIVOT))
    assert_allclose(scores(found, outputs), scores(expected, PIVOT), atol=1e-7)
    assert_allclose(
        found.predict_confidence(outputs), expected.predict_confidence(PIVOT), atol=1e-7
    )


def test_it_is_cut_and_pickled():
    outputs = pickle.loads(pickle.dumps(read(LOG)[::-3, ["4", "1"]]))
    assert_array_equal(outputs, np.asarray(read(LOG))[::-3, [4, 1]])
    assert cross_val_score(DawidSkeneCombiner(), read(LOG), Y).mean() > 0.85


def test_later_rows_may_lack_members_and_classes_but_add_none():
    model = DawidSkeneCombiner().fit(read(LOG))
    later = LOG[(LOG["worker"] > 1) & (LOG["label"] != "cat")]
    table = later.pivot(index="task", columns="worker", values="label").reindex(
        columns=PIVOT.columns
    )
    assert_allclose(model.predict_proba(read(later)), model.predict_proba(table))
    with pytest.raises(ValueError, match=r"knows nothing of \['5'\]"):
        model.predict(read(later.assign(worker=later["worker"] + 1)))


def test_repeats_spellings_marks_and_blank_rows():
    again = LOG[:9].assign(label=LOG["label"][:9].str.upper())
    skipped = LOG[:3].assign(label="skip")
    log = pd.concat([LOG, again, skipped], ignore_index=True).reindex(
        range(len(LOG) + 14)
    )
    outputs = read(log, missing_values="skip")
    assert repr(outputs) == repr(read(LOG))
    assert_array_equal(outputs, read(LOG))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (
            ([1, 1], ["w", "w"], ["cat", "dog"]),
            r"'w' gave sample 1 two.*\['cat', 'dog'\]",
        ),
        (([1, None], ["v", "w"], ["cat", "dog"]), "samples is blank in row 1"),
        (([1, 2], ["v", "w"], ["cat", "?"]), "missing_values"),
        (([1, 2], ["v"], ["cat", "dog"]), "equal length"),
        (([1, "x"], ["v", "w"], ["cat", "dog"]), "one type"),
        ((LOG["task"], LOG["worker"][::-1], LOG["label"]), "different indexes"),
        ((["t1", "T1 "], ["v", "w"], ["cat", "dog"]), "'T1 ' and 't1'.*one id or two"),
        (([1, 2], ["ann", "Ann"], ["cat", "dog"]), "one id or two"),
        (([1, 2], ["v", "w"], [0.2, 0.7]), "does not look like a label"),
        (([], [], []), "no label"),
    ],
)
def test_refusals(columns, message):
    with pytest.raises((TypeError, ValueError), match=message):
        MemberOutputs.from_long(*columns)


@pytest.mark.slow
@each(
    [
        DawidSkeneCombiner(max_iter=3),
        FixedRuleCombiner(rule="vote"),
        CalibratedPoolCombiner(alpha=1),
    ]
)
def test_memory_follows_the_answers(combiner):
    log, y = make_log(20_000, 5_000, 5)

    def run():
        outputs = read(log)
        assert clone(combiner).fit(outputs, y[::2]).score(outputs, y) > 0.85

    # One byte for each cell would be 1,000 an answer. The pool's optimiser also keeps a
    # history of its nine parameters for each member.
    limit = 900 if isinstance(combiner, CalibratedPoolCombiner) else 400
    assert peak_bytes(run) < limit * len(log)


def test_ids_that_one_member_tells_apart_are_distinct():
    assert MemberOutputs.from_long(list("aAa"), list("vvw"), [0, 1, 0]).shape == (2, 2, 2)


class TestRepeatedRuns:
    runs = pd.concat(
        [LOG, LOG, LOG[::2].assign(label=np.resize(ANIMALS, 240))], ignore_index=True
    )
    shares = stack_outputs(
        {
            worker: pd.crosstab(rows["task"], rows["label"], normalize="index").reindex(
                PIVOT.index
            )
            for worker, rows in runs.groupby("worker")
        }
    )

    def test_the_refusal_names_the_option_first(self):
        columns = [1, 1, 1], ["w"] * 3, ["ok", "ok", "bad"]
        with pytest.raises(ValueError, match=r"repeats='average'.*drop_duplicates"):
            MemberOutputs.from_long(*columns)
        outputs = MemberOutputs.from_long(*columns, repeats="average")
        assert_allclose(outputs, [[[1 / 3, 2 / 3]]])

    def test_they_are_shares_when_cut_pickled_and_stacked(self):
        outputs, expected = read(self.runs, repeats="average"), self.shares
        assert_allclose(stack_outputs([outputs]), expected)
        for members in (["4", "1"], slice(1, 3), slice(None, None, -2)):
            cut = pickle.loads(pickle.dumps(outputs[::-3, members]))
            assert_allclose(cut, expected[::-3, members])

    @each([*COMBINERS, *(FixedRuleCombiner(rule=r) for r in ("majority", "borda"))])
    def test_every_combiner_answers_as_on_the_shares(self, combiner):
        outputs, dense = read(self.runs, repeats="average"), self.shares
        found, expected = (clone(combiner).fit(X, Y) for X in (outputs, dense))
        assert_allclose(scores(found, outputs), scores(expected, dense), atol=1e-6)

    def test_runs_without_an_answer_do_not_count(self):
        columns = [1] * 4, ["w"] * 4, ["ok", "skip", "bad", "ok"]
        outputs = MemberOutputs.from_long(*columns, repeats="average")
        combiner = FixedRuleCombiner(missing_values="skip").fit(outputs)
        assert_allclose(combiner.predict_proba(outputs), [[1 / 3, 2 / 3]])

    @pytest.mark.slow
    def test_memory_follows_the_answers(self):
        log, y = make_log(5_000, 2_000, 5)
        log = pd.concat([log, log, log[:99].assign(label="cat")])

        def run():
            outputs = read(log, repeats="average")
            for combiner in (DawidSkeneCombiner(max_iter=3), FixedRuleCombiner()):
                assert combiner.fit(outputs).score(outputs, y) > 0.85

        assert peak_bytes(run) < 400 * len(log)
