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
    table = np.transpose([list(own) for own in observers])
    assert krippendorff_alpha(table, missing_values=".") == pytest.approx(0.743, abs=5e-4)


@pytest.mark.parametrize("shape", [(10, 2, 2, 0), (200, 7, 5, 0.5), (50, 40, 12, 0.95)])
def test_against_the_krippendorff_package(shape):
    table, _ = draw(*shape)
    expected = krippendorff.alpha(table.T, level_of_measurement="nominal")
    assert krippendorff_alpha(table) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("table", "message"),
    [([[0, None], [None, 1]], "two members"), ([[0, 0], [1, None]], "the same class")],
)
def test_undefined_agreement_is_refused(table, message):
    with pytest.raises(ValueError, match=message):
        krippendorff_alpha(table)


def test_memory_follows_the_answers():
    rng = np.random.default_rng(0)
    tasks = np.arange(20_000).repeat(2)
    workers = 2 * rng.integers(1000, size=40_000) + np.arange(40_000) % 2
    outputs = MemberOutputs.from_long(tasks, workers, tasks % 50)
    assert krippendorff_alpha(outputs) == 1
    assert peak_bytes(krippendorff_alpha, outputs) < 5e6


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
