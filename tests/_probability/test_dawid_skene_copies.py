"""Which members are taken for copies, and what that does to the fit."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from sklearn_consensus import DawidSkeneCombiner
from sklearn_consensus._probability.answers import from_labels
from sklearn_consensus._probability.dawid_skene import closeness
from sklearn_consensus._probability.dawid_skene.copies import find_copies

from ..crowds import independent_judges, labelling_rules, misled_panel
from ..memory import peak_bytes

CODES, TRUTH = independent_judges([0.85, 0.8, 0.8, 0.65], 2000)


def with_twins(codes, originals, rate, seed=0):
    """Add a twin of each of ``originals``, with that share of its two classes swapped."""
    twins, rng = codes[originals], np.random.default_rng(seed)
    for twin in twins:
        twin[rng.permutation(len(twin))[: round(rate * len(twin))]] ^= 1
    return np.vstack([codes, twins])


def with_gaps(codes, share):
    return np.where(np.random.default_rng(1).random(codes.shape) < share, -1, codes)


def fit(codes):
    """Return the sets of copies, as strings of letters, and the predictions."""
    table = pd.DataFrame(codes.T, columns=list("abcdefghijklmnop"[: len(codes)]))
    combiner = DawidSkeneCombiner(missing_values=-1).fit(table[(table >= 0).any(axis=1)])
    predicted = combiner.predict(table[(table >= 0).any(axis=1)])
    return ["".join(names) for names in combiner.copies_], predicted


@pytest.mark.parametrize("rate", [0, 1 / 2000, 0.02, 0.05])
@pytest.mark.parametrize("n_twins", [1, 4])
def test_twins_of_a_weak_judge_count_once(rate, n_twins):
    copies, predicted = fit(with_twins(CODES, [3] * n_twins, rate))
    assert copies == ["defgh"[: n_twins + 1]]
    assert np.mean(predicted == TRUTH) > 0.89


@pytest.mark.parametrize("n_twins", [1, 3])
def test_twins_with_gaps_do_no_harm(n_twins):
    codes = with_gaps(with_twins(CODES, [3] * n_twins, 0.05), 0.2)
    answered = (codes[:4] >= 0).any(axis=0)
    codes, y = codes[:, answered], TRUTH[answered]
    copies, predicted = fit(codes)
    assert copies == ["defg"[: n_twins + 1]]
    assert np.mean(predicted == y) > np.mean(fit(codes[:4])[1] == y) - 0.005


def test_every_judge_may_have_a_twin():
    copies, predicted = fit(with_twins(CODES, [0, 1, 2, 3], 0.02))
    assert copies == ["ae", "bf", "cg", "dh"]
    assert np.mean(predicted == TRUTH) > 0.89


@pytest.mark.parametrize(
    "accuracies",
    [[0.98, 0.98, 0.6, 0.6, 0.6], [0.99, 0.99, 0.7, 0.7], [0.97, 0.97, 0.65], [0.98] * 5],
)
@pytest.mark.parametrize("n_samples", [200, 2000])
def test_excellent_judges_are_not_copies(accuracies, n_samples):
    codes, y = independent_judges(accuracies, n_samples)
    copies, predicted = fit(codes)
    assert copies == []
    assert np.mean(predicted == y) > accuracies[0] - 0.02


@pytest.mark.parametrize("n_twins", [1, 3])
def test_twins_of_a_poor_judge_do_not_make_excellent_ones_look_like_copies(n_twins):
    codes, y = independent_judges([0.99, 0.99, 0.6, 0.6], 2000)
    copies, predicted = fit(with_twins(codes, [3] * n_twins, 0.05))
    assert copies == ["defg"[: n_twins + 1]]
    assert np.mean(predicted == y) > 0.98


def test_copies_need_fifty_samples_in_common():
    codes = CODES[[0, 1, 2, 3, 3]]
    assert fit(codes[:, :50])[0] == ["de"]
    assert fit(codes[:, :49])[0] == []


def test_rules_for_one_class_are_not_near_copies():
    assert fit(labelling_rules(12, 3000, [0.5, 0.5])[0])[0] == []


def test_members_that_merely_err_together_are_not_copies():
    assert fit(misled_panel(8, 2000)[0].argmax(axis=2))[0] == []


def test_probabilities_are_compared_by_their_answers():
    probas = misled_panel(5, 2000)[0][[0, 1, 2, 3, 4, 4]]
    probas[5] = 0.9 * probas[5] + 0.1 / 3
    (copies,) = DawidSkeneCombiner().fit(probas.swapaxes(0, 1)).copies_
    assert [name[-1] for name in copies] == ["4", "5"]


def test_order_names_and_repeated_rows_change_nothing():
    rng = np.random.default_rng(0)
    X = with_gaps(with_twins(CODES, [3, 3, 1], 0.03), 0.1).T
    times, members = rng.integers(3, size=2000), rng.permutation(7)
    other = np.where(X < 0, -1, 1 - X)[:, members]
    weighted = DawidSkeneCombiner(missing_values=-1).fit(X, sample_weight=times)
    repeated = DawidSkeneCombiner(missing_values=-1).fit(other.repeat(times, 0)[::-1])
    assert len(weighted.copies_) == 2
    found = repeated.predict_proba(other)[:, ::-1]
    assert_allclose(found, weighted.predict_proba(X), atol=1e-7)


def test_disagreement_equals_a_loop_over_pairs(monkeypatch):
    monkeypatch.setattr(closeness, "BLOCK_SIZE", 10)
    codes = with_gaps(independent_judges([0.7] * 8, 100, 3)[0], 0.4)
    weights = np.random.default_rng(0).uniform(1, 2, 100)
    expected = {}
    for a, b in combinations(range(8), 2):
        common = weights * (codes[a] >= 0) * (codes[b] >= 0)
        if common.sum() >= 50:
            expected[a, b] = np.average(codes[a] != codes[b], weights=common)
    blocks = closeness.compare_pairs(from_labels(codes, 3), 3, weights)
    found = {(a, b): rate for block in blocks for a, b, rate in zip(*block, strict=True)}
    assert 0 < len(expected) < 28
    assert found == pytest.approx(expected)


def test_outsiders_show_how_often_distinct_members_disagree():
    codes, _ = independent_judges([0.8, 0.8, 0.9, 0.9, 0.9], 50_000)
    labels, sets = from_labels(codes, 2), np.array([0, 0, 1, 2, 3])
    found = closeness.disagreement_if_distinct(labels, 2, np.ones(50_000), sets, 3)
    # The answer is capped by the disagreement with outsiders, which are better here.
    assert_allclose(found, [0.8 * 0.1 + 0.2 * 0.9, 0, 0, 0], atol=0.01)
    sets = np.array([0, 1, 2, 2, 3])
    found = closeness.disagreement_if_distinct(labels, 2, np.ones(50_000), sets, 3)
    assert_allclose(found, [0, 0, 2 * 0.9 * 0.1, 0], atol=0.015)


def test_memory_follows_the_answers_of_a_crowd_that_works_in_teams():
    n_teams, team = 400, with_twins(CODES[:, :200], [3], 0.01)
    samples = np.arange(200 * n_teams).repeat(5)
    members = samples // 200 * 5 + np.tile(np.arange(5), 200 * n_teams)
    cells = samples, 2 * members + np.tile(team.T.ravel(), n_teams)
    answers, weights = csr_array((np.ones(len(samples)), cells)), np.ones(200 * n_teams)
    assert find_copies(answers, 2, weights).max() + 1 == 4 * n_teams
    # A float for each pair of members would add 80 an answer, and a byte a cell 400.
    assert peak_bytes(find_copies, answers, 2, weights) < 150 * answers.nnz


def test_a_good_majority_is_not_merged_beside_two_members_that_err_together():
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=1000)
    good = np.where(rng.random((3, 1000)) < 0.98, y, rng.integers(10, size=(3, 1000)))
    # Half of the time the two give the same wrong class, or else each a random one.
    wrong = np.where(rng.random(1000) < 0.5, 0, rng.integers(10, size=(2, 1000)))
    poor = np.where(rng.random(1000) < 0.45, y, wrong)
    answers = np.vstack([good, poor]).T
    combiner = DawidSkeneCombiner().fit(answers)
    assert combiner.copies_ == []
    assert combiner.score(answers, y) > 0.97
