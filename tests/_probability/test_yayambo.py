import math
import sys
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from sklearn_consensus import (
    YayamboClassifier,
    YayamboCombiner,
    fuse,
    yayambo,
    yayambo_path,
)
from sklearn_consensus._probability.rounds import vector_log

from ..members import Saved, row_numbers
from ..oracles import literal_yayambo, yayambo_round
from ..strategies import artificial_members, probas_and_weights, random_probas

PAIR = np.array([[0.3, 0.7], [0.8, 0.2]])


def test_table_i():
    path = yayambo_path(PAIR, smoothing=1e-3)
    second = [
        [0.7, 0.2],
        [0.2870, 0.4542],
        [0.2606, 0.2411],
        [0.1006, 0.1008],
        [0.0124, 0.0124],
    ]
    assert len(path) == 8
    assert_allclose(path[:5, :, 1], second, atol=5e-5)
    assert_allclose(path[5:, :, 1].T, [[1.5727e-4, 2.4740e-8, 6.1208e-16]] * 2, rtol=1e-4)
    assert_allclose(path.sum(axis=2), 1)
    fused = [0.55, 0.6294, 0.7491, 0.8993, 0.9876]
    assert_allclose(path[:5, :, 0].mean(axis=1), fused, atol=5e-5)
    change = np.linalg.norm(np.diff(path, axis=0), axis=2).sum(axis=1)
    assert_allclose(
        change[:6], [0.9435, 0.3387, 0.4247, 0.2498, 0.0346, 0.0004], atol=5e-5
    )
    assert_allclose(change[6], 6.9976e-8, rtol=1e-4)


def test_reference_values():
    second = yayambo_path(PAIR)[1:5, :, 1].mean(axis=1)
    assert_allclose(
        second, [0.3705727341, 0.2507372933, 0.1005862416, 0.0123526368], atol=1e-10
    )
    assert yayambo(PAIR[:, None]).n_rounds == [7]
    assert_allclose(
        yayambo(PAIR[:, None], output="tempered").probas, [[0.568, 0.432]], atol=5e-5
    )

    three = [[[0.6, 0.3, 0.1]], [[0.2, 0.5, 0.3]], [[0.1, 0.5, 0.4]]]
    first = yayambo(three, max_rounds=1)
    assert_allclose(first.probas, [[0.18269372, 0.61903318, 0.19827310]], atol=1e-8)
    assert not first.converged[0]
    assert yayambo(three).n_rounds == [6]


def test_table_xiv():
    probas, y = artificial_members(200_000)
    expected = {"borda": 0.913, "majority": 0.913, "product": 0.907, "sum": 0.938}
    for rule, accuracy in expected.items():
        assert np.mean(fuse(probas, rule=rule).winner == y) == pytest.approx(
            accuracy, abs=3e-3
        )
    assert np.mean(yayambo(probas).winner == y) == pytest.approx(0.935, abs=3e-3)


@given(probas_and_weights(), st.sampled_from([0, 1e-6, 1e-3]))
def test_each_round_is_the_literal_equations(case, smoothing):
    probas, weights = case
    voting = weights > 0
    result = yayambo(probas, weights=weights, smoothing=smoothing)
    for sample in range(probas.shape[1]):
        path = yayambo_path(probas[:, sample], weights=weights, smoothing=smoothing)
        assert (path[:, ~voting] == probas[~voting, sample]).all()
        # Round by round, because mirrored inputs double any rounding error.
        for old, new in zip(path[:12, voting], path[1:, voting], strict=False):
            literal = yayambo_round(old.tolist(), weights[voting].tolist(), smoothing)
            assert_allclose(new, literal, rtol=1e-11, atol=1e-300)
        assert result.n_rounds[sample] == len(path) - 1
        mean = np.average(path[-1], axis=0, weights=weights)
        assert_allclose(result.probas[sample], mean, atol=1e-12)


@pytest.mark.parametrize("weights", [[1, 1, 1, 1, 1], [0.5, 2, 1, 4, 0.7]])
def test_whole_run_is_the_literal_equations(weights):
    probas = random_probas(5, 40, 6)
    probas[0] = np.eye(6)[probas[0].argmax(axis=1)]
    result = yayambo(probas, weights=weights)
    for sample in range(40):
        path = literal_yayambo(probas[:, sample], weights)
        assert result.n_rounds[sample] == len(path) - 1
        assert_allclose(
            result.probas[sample], np.average(path[-1], 0, weights), atol=1e-9
        )


@pytest.mark.parametrize("n_members", range(2, 11))
def test_one_hot_members_anywhere_among_the_others(n_members):
    # Members are sorted by weight, and meet the others by fours, twos and ones.
    probas, weights = random_probas(n_members, 12, 3), np.arange(2, n_members + 2)
    hot = np.random.default_rng(0).random((n_members, 12)) < np.linspace(0, 1, 12)
    probas[hot] = np.eye(3)[probas[hot].argmax(axis=1)]
    result = yayambo(probas, weights=weights, max_rounds=10)
    for sample in range(12):
        path = literal_yayambo(probas[:, sample], weights, max_rounds=10)
        assert result.n_rounds[sample] == len(path) - 1
        assert_allclose(
            result.probas[sample], np.average(path[-1], 0, weights), atol=1e-11
        )


def test_integer_weights_repeat_members():
    probas = random_probas(3, 50, 4)
    repeated = yayambo(probas.repeat([1, 3, 2], axis=0))
    assert_allclose(yayambo(probas, weights=[1, 3, 2]).probas, repeated.probas, atol=1e-9)


def test_a_member_without_support_keeps_its_row():
    assert_allclose(yayambo([[[1, 0]], [[1, 0]], [[0, 1]]]).probas, [[2 / 3, 1 / 3]])
    alone = random_probas(1, 9, 3)
    assert_array_equal(yayambo(alone).probas, alone[0])


def test_mirrored_inputs_do_not_depend_on_member_order():
    half = random_probas(2, 300, 2)
    probas = np.concatenate([half, half[:, :, ::-1]])
    assert_array_equal(yayambo(probas).probas, yayambo(probas[[2, 0, 3, 1]]).probas)


@given(probas_and_weights(), st.sampled_from(["consensus", "tempered"]))
def test_early_exit_gives_the_same_labels(case, output):
    probas, weights = case
    clf = YayamboClassifier(
        list(map(Saved, probas)), weights=weights, output=output, prefit=True
    )
    predicted = clf.fit().predict(row_numbers(probas.shape[1]))
    assert_array_equal(predicted, yayambo(probas, weights=weights, output=output).winner)


@pytest.mark.parametrize("n_members", [2, 3, 5, 12])
@pytest.mark.parametrize("n_classes", [2, 3, 8])
def test_a_firm_majority_is_never_overturned(n_members, n_classes):
    rng = np.random.default_rng(0)
    probas = rng.dirichlet(np.full(n_classes, 0.15), (n_members, 4000))
    hot = rng.random((n_members, 4000)) < np.linspace(0, 1, 4000)
    probas[hot] = np.eye(n_classes)[probas[hot].argmax(axis=1)]
    X = probas.transpose(1, 0, 2)
    for weights in (None, rng.integers(1, 20, n_members)):
        predicted = YayamboCombiner(weights=weights).fit(X[:1]).predict(X)
        assert_array_equal(predicted, yayambo(probas, weights=weights).winner)


def tempered_in_decimals(rows, weights, smoothing, n_rounds):
    with localcontext(prec=40, Emin=-(10**12)):
        lift = Decimal(smoothing)
        p = [[(Decimal(v) + lift) / (1 + len(row) * lift) for v in row] for row in rows]
        for _ in range(n_rounds):
            p = yayambo_round(p, weights, lift)
        roots = [float(v ** (Decimal(1) / 2**n_rounds)) for v in np.dot(weights, p)]
    return roots / np.sum(roots)


@pytest.fixture
def left_to_logs(monkeypatch):
    """The number of samples in each call of the slow tempered kernel."""
    module, counts = sys.modules[yayambo.__module__], []
    real = module.negotiate_in_logs

    def spy(probas, *args):
        counts.append(probas.shape[1])
        return real(probas, *args)

    monkeypatch.setattr(module, "negotiate_in_logs", spy)
    return counts


def far_apart():
    """Four members, who are one-hot and at odds on the second of three samples."""
    probas = random_probas(4, 3, 4)
    probas[0, 0], probas[:, 1] = [1, 0, 0, 0], np.eye(4)[[0, 1, 2, 2]]
    return probas


@pytest.mark.parametrize(
    ("smoothing", "in_logs"), [(1e3, []), (1e-6, []), (1e-59, [1]), (1e-200, [3])]
)
def test_tempered_output_is_the_definition_in_decimals(smoothing, in_logs, left_to_logs):
    probas, weights = far_apart(), [1, 2, 1, 50]
    result = yayambo(
        probas,
        weights=weights,
        smoothing=smoothing,
        output="tempered",
        tol=0,
        max_rounds=16,
    )
    assert left_to_logs == in_logs
    assert not result.converged.any()
    assert_array_equal(result.n_rounds, 16)
    for sample in range(3):
        expected = tempered_in_decimals(probas[:, sample], weights, smoothing, 16)
        assert_allclose(result.probas[sample], expected, rtol=1e-10)


@pytest.mark.parametrize("smoothing", [1e-6, 1e-59, 1e-200])
def test_tempered_output_with_absent_members(smoothing):
    probas, weights = np.tile(far_apart(), (1, 4, 1)), np.array([1, 2, 1, 50])
    absent = np.arange(12) // 3
    probas[absent, np.arange(12)] = np.nan
    X = probas.transpose(1, 0, 2)
    combiner = YayamboCombiner(
        weights=weights, smoothing=smoothing, output="tempered", tol=0, max_rounds=8
    )
    for sample, fused in enumerate(combiner.fit(X).predict_proba(X)):
        kept = np.arange(4) != absent[sample]
        expected = tempered_in_decimals(
            X[sample, kept], weights[kept].tolist(), smoothing, 8
        )
        assert_allclose(fused, expected, rtol=1e-10)


@pytest.mark.parametrize("n_members", [1, 4])
def test_tempered_output_of_identical_members_is_their_lifted_input(n_members):
    one = np.array([[[0.0, 0.25, 0.75]]])
    result = yayambo(one.repeat(n_members, axis=0), output="tempered", smoothing=0.01)
    assert_allclose(result.probas, (one[0] + 0.01) / 1.03)
    assert result.converged.all()


def test_tempered_output_survives_any_number_of_rounds():
    probas = random_probas(3, 5, 4)
    long = yayambo(probas, output="tempered", tol=0, max_rounds=5000)
    assert_allclose(long.probas, yayambo(probas, output="tempered").probas, atol=1e-5)


def test_vector_log_is_accurate():
    rng = np.random.default_rng(0)
    values = [
        1.0,
        0.5,
        2**-0.5,
        2**0.5,
        *rng.uniform(0.5, 2, 500),
        *10 ** rng.uniform(-300, 300, 500),
    ]
    assert_allclose(
        list(map(vector_log, values)), list(map(math.log, values)), rtol=1e-15
    )
    assert math.isfinite(vector_log(0.0))


def test_mirrored_inputs_do_not_depend_on_the_scale_of_the_weights():
    probas = [[[0.5, 0, 0.5]], [[0.4, 0.4, 0.2]], [[0.2, 0.4, 0.4]]]
    scaled = yayambo(probas, weights=[0.2, 0.3, 0.3])
    assert_array_equal(scaled.probas, yayambo(probas, weights=[2, 3, 3]).probas)


@pytest.mark.parametrize(
    ("output", "smoothing"),
    [("consensus", 1e-6), ("tempered", 1e-6), ("tempered", 1e-59), ("tempered", 1e-200)],
)
def test_pausing_between_rounds_changes_nothing(output, smoothing, monkeypatch):
    probas = random_probas(4, 30, 6)
    probas[:2] = np.eye(6)[probas[:2].argmax(axis=2)]
    expected = yayambo(probas, output=output, smoothing=smoothing, tol=1e-9)
    assert expected.n_rounds.max() > 16
    monkeypatch.setattr("sklearn_consensus._probability.yayambo._SLICE", 0)
    paused = yayambo(probas, output=output, smoothing=smoothing, tol=1e-9)
    assert_array_equal(paused.probas, expected.probas)
    assert_array_equal(paused.n_rounds, expected.n_rounds)


@pytest.mark.parametrize("output", ["consensus", "tempered"])
@pytest.mark.parametrize("smoothing", [5e-324, 1e308])
def test_extreme_smoothing(output, smoothing):
    result = yayambo([[[0.3, 0.7]], [[1, 0]]], smoothing=smoothing, output=output)
    assert_allclose(result.probas.sum(), 1)


def test_the_tempered_output_keeps_the_label_of_the_paper():
    probas = np.random.default_rng(0).dirichlet(np.full(4, 0.05), (3, 3000))
    paper, tempered = yayambo(probas), yayambo(probas, output="tempered")
    assert_array_equal(tempered.winner, paper.winner)
    assert_array_equal(tempered.probas.argmax(axis=1), paper.winner)
    assert_allclose(tempered.probas.sum(axis=1), 1)
    second, first = np.sort(tempered.probas)[:, -2:].T
    assert (
        0 < np.mean((first > second) & (first - second < 1e-8)) < 0.03
    )  # Those rows were raised.


def test_probabilities_are_tempered_by_default():
    X, y = load_breast_cancer(return_X_y=True)
    clf = YayamboClassifier([GaussianNB(), KNeighborsClassifier()])
    assert cross_val_score(clf, X, y, scoring="neg_log_loss").mean() > -0.3
    assert YayamboCombiner().output == "tempered"
