"""Krippendorff's alpha, and the forms that it and pairwise_diversity take."""

import krippendorff
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from sklearn_consensus import (
    DiversityDisplay,
    MemberOutputs,
    krippendorff_alpha,
    krippendorff_interval,
    pairwise_diversity,
    stack_outputs,
)

from ..memory import peak_bytes


def draw(n_rows, n_members, n_classes, absent, seed=0):
    rng = np.random.default_rng(seed)
    y, shape = rng.integers(n_classes, size=n_rows), (n_rows, n_members)
    votes = np.where(
        rng.random(shape) < 0.6, y[:, None], rng.integers(n_classes, size=shape)
    )
    return np.where(rng.random(shape) < absent, np.nan, votes), y


def test_the_published_example():
    """Krippendorff (2011), example C: four observers, twelve units, and alpha = 0.743."""
    observers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    table = np.transpose([list(answers) for answers in observers])
    assert krippendorff_alpha(table, missing_values=".") == pytest.approx(0.743, abs=5e-4)
    for level, expected in [("ordinal", 0.815), ("interval", 0.849)]:
        found = krippendorff_alpha(table, level=level, missing_values=".")
        assert found == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize("shape", [(10, 2, 2, 0), (200, 7, 5, 0.5), (50, 40, 12, 0.95)])
@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
def test_against_the_krippendorff_package(shape, level):
    table = draw(*shape)[0] ** 2 - 5
    expected = krippendorff.alpha(table.T, level_of_measurement=level)
    assert krippendorff_alpha(table, level=level) == pytest.approx(expected)


@pytest.mark.parametrize("level", ["ordinal", "interval"])
def test_ratings_may_be_fractions_words_or_large(level):
    table, _ = draw(100, 3, 4, 0.2)
    expected = pytest.approx(krippendorff_alpha(table, level=level))
    for numbers in (table / 4, table + 1e9, -table):
        assert krippendorff_alpha(numbers, level=level) == expected
    for order in (["poor", "fair", "good", "best"], ["8", "9", "10", "11"]):
        words = pd.DataFrame(table).map(dict(enumerate(order)).get)
        assert krippendorff_alpha(words, level=level, order=order) == expected
    assert krippendorff_alpha(words, level=level) == expected


@pytest.mark.parametrize("function", [krippendorff_alpha, krippendorff_interval])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": "ratio"}, "level must be"),
        ({"level": "ordinal"}, "List them in order="),
        ({"level": "interval", "order": ["low"]}, "lacks the classes"),
        ({"order": ["low", "high"]}, "Pass level='ordinal'"),
    ],
)
def test_a_scale_that_is_not_clear_is_refused(function, options, message):
    with pytest.raises(ValueError, match=message):
        function([["low", "low"], ["low", "high"], ["high", "high"]], **options)


def panel(rng, n_rows, skill, shares, group_size):
    """Three members, who know the class or guess by the shares. Alpha is ``skill**2``."""
    y = rng.choice(len(shares), n_rows // group_size, p=shares).repeat(group_size)
    knows = (rng.random((n_rows // group_size, 3)) < skill).repeat(group_size, axis=0)
    return np.where(knows, y[:, None], rng.choice(len(shares), (n_rows, 3), p=shares))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("level", "n_rows", "skill", "shares", "group_size"),
    [
        ("nominal", 30, 0.98, [0.5, 0.5], 1),
        ("nominal", 200, 0.7, [0.93, 0.07], 1),
        ("nominal", 300, 0.7, [0.5, 0.3, 0.2], 10),
        ("ordinal", 100, 0.8, [0.1, 0.1, 0.2, 0.6], 1),
        ("interval", 50, 0.5, [0.2] * 5, 1),
    ],
)
def test_the_interval_holds_the_true_alpha(level, n_rows, skill, shares, group_size):
    rng, groups = np.random.default_rng(0), np.arange(n_rows) // group_size
    tables = [panel(rng, n_rows, skill, shares, group_size) for _ in range(400)]
    low, high = np.transpose(
        [krippendorff_interval(table, level=level, groups=groups) for table in tables]
    )
    assert np.mean((low <= skill**2) & (skill**2 <= high)) > 0.92
    assert np.mean(high - low) < 0.5


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
def test_the_interval_of_a_large_table_is_the_bootstraps(level):
    table, rng = draw(500, 4, 4, 0.3)[0], np.random.default_rng(0)
    counts = (table[:, :, None] == np.arange(4)).sum(axis=1)
    draws = [
        krippendorff.alpha(
            value_counts=rng.choice(counts, 500), level_of_measurement=level
        )
        for _ in range(1000)
    ]
    found = krippendorff_interval(table, level=level, confidence_level=0.8)
    assert_allclose(found, np.quantile(draws, [0.1, 0.9]), atol=0.008)


def test_members_that_never_disagreed_may_still_do_so():
    low, high = krippendorff_interval([[0, 0], [1, 1]] * 25)
    # The rate of disagreement is below 0.071, by the exact binomial interval.
    assert (low, high) == (pytest.approx(1 - 2 * 0.071, abs=0.02), 1)


def test_repeating_the_rows_of_a_group_adds_no_certainty():
    table = pd.DataFrame(draw(200, 3, 3, 0.2)[0].repeat(5, axis=0)).rename(index=str)
    groups = pd.Series(np.arange(1000) // 5, table.index).sample(frac=1, random_state=0)
    once = krippendorff_interval(table[::5])
    assert_allclose(krippendorff_interval(table, groups=groups), once, atol=0.015)
    assert np.ptp(krippendorff_interval(table)) < 0.5 * np.ptp(once)
    with pytest.raises(ValueError, match="two groups"):
        krippendorff_interval(table, groups=np.zeros(1000))


@pytest.mark.parametrize(
    ("table", "message"),
    [([[0, None], [None, 1]], "two members"), ([[0, 0], [1, None]], "the same class")],
)
def test_undefined_agreement_is_refused(table, message):
    with pytest.raises(ValueError, match=message):
        krippendorff_alpha(table)


@pytest.mark.slow
def test_memory_follows_the_answers():
    rng = np.random.default_rng(0)
    tasks = np.arange(20_000).repeat(2)
    workers = 2 * rng.integers(1000, size=40_000) + np.arange(40_000) % 2
    outputs = MemberOutputs.from_long(tasks, workers, tasks % 50)
    assert krippendorff_alpha(outputs) == 1
    assert peak_bytes(krippendorff_alpha, outputs) < 5e6
    assert peak_bytes(krippendorff_interval, outputs) < 8e6


VOTES, TRUTH = draw(60, 3, 2, 0.1)
PROBAS = np.stack([1 - VOTES, VOTES], axis=2)
TEXT = pd.DataFrame(VOTES, columns=list("abc")).map({0: "no", 1: "yes"}.get)
LONG = TEXT.stack().dropna().reset_index().to_numpy().T
FORMS = {
    "pandas": (TEXT, {}),
    "polars": (pl.from_pandas(TEXT), {}),
    "lists": (TEXT.to_numpy().tolist(), {}),
    "marked": (TEXT.fillna("?").to_numpy(str), {"missing_values": "?"}),
    "long": (MemberOutputs.from_long(*LONG), {}),
    "one column": (0.2 + 0.6 * VOTES, {"input": "proba", "classes": ["no", "yes"]}),
    "outputs": (stack_outputs(list(PROBAS.swapaxes(0, 1)), classes=["no", "yes"]), {}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_that_a_combiner_takes(form):
    X, options = FORMS[form]
    assert krippendorff_alpha(X, **options) == pytest.approx(krippendorff_alpha(PROBAS))
    known = np.arange(60) % 3 > 0
    y = np.where(known, np.array(["no", "yes"])[TRUTH], None)
    for measure, rows in [("kappa", slice(None)), ("double_fault", known)]:
        clean = PROBAS[rows].swapaxes(0, 1), TRUTH[rows]
        found = pairwise_diversity(X, y, measure=measure, **options)
        assert_allclose(found, pairwise_diversity(*clean, measure=measure))


def test_an_array_takes_partly_known_y():
    probas, known = PROBAS.swapaxes(0, 1), np.arange(60) < 30
    expected = pairwise_diversity(probas[:, :30], TRUTH[:30], measure="correlation")
    for y, options in [
        (np.where(known, TRUTH, np.nan), {}),
        (np.where(known, TRUTH, -1), {"missing_values": -1}),
        (np.where(known, np.array(["b", "a"])[TRUTH], None), {"classes": ["b", "a"]}),
    ]:
        found = pairwise_diversity(probas, y, measure="correlation", **options)
        assert_allclose(found, expected)


def test_the_display_names_a_tables_members():
    display = DiversityDisplay.from_predictions(TEXT.fillna("?"), missing_values="?")
    assert display.member_names == list("abc")
    assert_allclose(display.diversity, pairwise_diversity(TEXT, measure="disagreement"))


def test_an_array_the_wrong_way_round_is_read_by_y_or_refused():
    rng = np.random.default_rng(0)
    by_member, y = rng.dirichlet(np.ones(3), (4, 300)), rng.integers(3, size=300)
    by_sample = by_member.transpose(1, 0, 2)
    assert_allclose(
        pairwise_diversity(by_sample, y, measure="double_fault"),
        pairwise_diversity(by_member, y, measure="double_fault"),
    )
    with pytest.raises(ValueError, match=r"300 members and 4 samples.*transpose"):
        pairwise_diversity(by_sample, measure="kappa")
    with pytest.raises(ValueError, match=r"300 members and 4 samples.*transpose"):
        krippendorff_alpha(by_member)
