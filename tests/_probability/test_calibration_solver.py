"""The calibrated pool's solver, and what large tables change. Passes stand for time."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import lsq_linear

from sklearn_consensus._probability.calibration import (
    curvature,
    design,
    fit_pool,
    fit_pool_on_labels,
    limits,
    newton,
    solve,
)
from sklearn_consensus._probability.calibration.search import UNIT_PENALTIES

from ..memory import peak_bytes
from .test_calibration import every_form, fit, harden, make, predict, sample_of, with_gaps
from .test_calibration_labels import long_table


@pytest.mark.parametrize("seed", range(5))
def test_quadratic_minimum_is_that_of_bounded_least_squares(seed):
    rng = np.random.default_rng(seed)
    A, b = rng.normal(size=(30, 1)) + 0.1 * rng.normal(size=(30, 12)), rng.normal(size=30)
    lower = rng.choice([0.0, -0.1, -np.inf], 12)
    expected = lsq_linear(A, b, (lower, np.inf), method="bvls").x
    assert_allclose(
        newton.minimize_quadratic(A.T @ A, -b @ A, lower), expected, atol=1e-8
    )


@pytest.mark.parametrize("n_pairs", [0, 1, 5])
@pytest.mark.parametrize("size", [4, 9])
def test_step_is_that_of_bfgs_written_out(n_pairs, size):
    rng = np.random.default_rng(0)
    first, true = (np.cov(rng.normal(size=(n, 30))) for n in (size, 9))
    hessian = newton.Hessian(first, rng.uniform(1, 2, 9 - size))
    history = [(step, true @ step) for step in rng.normal(size=(n_pairs, 9))]
    matrix = hessian.times(np.eye(9))
    for step, change in history:
        expected = matrix @ step
        matrix += np.outer(change, change) / (step @ change)
        matrix -= np.outer(expected, expected) / (step @ expected)
    gradient, lower = rng.normal(size=9), np.repeat([-0.1, -np.inf], [4, 5])
    assert_allclose(
        newton.quasi_newton_step(hessian, history, gradient, lower[:size]),
        newton.minimize_quadratic(matrix, gradient, lower),
    )


@pytest.mark.parametrize(
    ("n_rows", "n_classes", "whole"), [(2000, 2, True), (40, 3, False), (40, 150, False)]
)
def test_curvature_on_all_rows_is_the_slope_of_the_gradient(
    n_rows, n_classes, whole, monkeypatch
):
    monkeypatch.setattr(curvature.Curvature, "_chances", lambda _, v: np.ones(v.shape[1]))
    probas, y = make(n_rows, n_classes=n_classes)
    problem = solve.Problem(sample_of(with_gaps(probas), y))
    size, weight = problem.layout.size, np.random.default_rng(0).random((1, n_rows))
    model = np.random.default_rng(1).random((1, size)) / 10
    estimate = curvature.Curvature(problem.sample, problem.layout)
    problem.loss(model, weight, estimate)
    matrix, diagonal = estimate.with_ridge(np.zeros(size))
    up, down = (
        problem.loss(model + move * np.eye(size), weight.repeat(size, axis=0))[1]
        for move in (1e-5, -1e-5)
    )
    expected, n_first = (up - down) / 2e-5, len(matrix)
    assert (n_first == size) == whole
    assert_allclose(matrix, expected[:n_first, :n_first], rtol=1e-5, atol=1e-5)
    assert_allclose(diagonal, expected.diagonal()[n_first:], rtol=1e-5, atol=1e-5)


def solved(probas, y, tol, alpha=1.0):
    """Return the fitted probabilities' log loss on each row, and the number of passes."""
    problem, passes = solve.Problem(sample_of(probas, y)), []
    start, weight = problem.soft_vote[None], problem.sample.weight[None]
    model = problem.solve(start, weight, alpha * UNIT_PENALTIES, tol, passes.append)
    return problem.row_losses(model)[0], len(passes)


@pytest.mark.parametrize(("n_rows", "n_classes"), [(20_000, 3), (3000, 10), (300, 200)])
def test_solver_reaches_scipys_minimum_in_far_fewer_passes(
    n_rows, n_classes, monkeypatch
):
    probas, y = make(n_rows, np.linspace(0.5, 2, 5), n_classes)
    losses, n_passes = solved(probas, y, 1e-6)
    monkeypatch.setattr(solve, "MOST_WEIGHTS", 0)
    monkeypatch.setattr(design, "_SINGLE_PRECISION_FROM", np.inf)
    assert losses.mean() == pytest.approx(solved(probas, y, 1e-12)[0].mean(), rel=1e-3)
    assert n_passes < solved(probas, y, 1e-6)[1] / 1.5


def test_a_rare_class_among_many_rows_is_fitted_as_closely_as_the_others(monkeypatch):
    probas, y = make(50_000, shares=[0.5, 0.4996, 0.0004])
    rare = sample_of(probas, y).classes[sample_of(probas, y).y] == 2
    losses = solved(probas, y, 1e-6)[0]
    monkeypatch.setattr(solve, "MOST_WEIGHTS", 0)
    monkeypatch.setattr(design, "_SINGLE_PRECISION_FROM", np.inf)
    exact = solved(probas, y, 1e-13)[0]
    assert losses[rare].mean() == pytest.approx(exact[rare].mean(), rel=0.01)


def test_many_rows_without_an_error_need_few_passes():
    probas, y = make(100_000, (9, 9, 9))
    losses, n_passes = solved(probas, y, 1e-6)
    assert losses.mean() < 1e-4
    assert n_passes < 30


@pytest.mark.parametrize("alpha", [1e-300, 1e-12, 1e12])
@pytest.mark.parametrize("weight", [1.0, 1e12])
def test_copied_members_under_extreme_penalties(alpha, weight):
    probas, y = make(300, [3.0])
    probas = probas[[0, 0, 0]]
    found = predict(fit(probas, y, np.full(300, weight), alpha), probas)
    assert np.mean(found.argmax(axis=1) == y) > 0.9


@pytest.mark.parametrize("n_classes", [4, 150])
def test_single_precision_keeps_the_guarantees(n_classes, monkeypatch):
    probas, y = make(300, (4, 3, 2), n_classes)
    probas, rng = with_gaps(probas), np.random.default_rng(0)
    counts = rng.integers(3, size=len(y))
    monkeypatch.setattr(design, "_SINGLE_PRECISION_FROM", np.inf)
    double = predict(fit(probas, y, counts, 1.0), probas)
    monkeypatch.setattr(design, "_SINGLE_PRECISION_FROM", 0)
    single = predict(fit(probas, y, counts, 1.0), probas)
    assert_allclose(single, double, atol=1e-3)

    rows = rng.permutation(np.arange(len(y)).repeat(counts))
    classes = rng.permutation(n_classes)
    other = probas[::-1][:, :, classes]
    model = fit(other[:, rows], np.argsort(classes)[y[rows]], alpha=1.0)
    assert_allclose(predict(model, other), single[:, classes], rtol=1e-12)


def test_many_members_of_probabilities():
    probas, y = make(800, np.full(70, 0.4))
    found = predict(fit(probas[:, :400], y[:400]), probas[:, 400:])
    assert np.mean(found.argmax(axis=1) == y[400:]) > 0.9


@pytest.mark.slow
def test_labels_of_many_classes_take_no_room_for_each_class():
    answers, y, _ = long_table(10_000, 5, 3000)
    peak = peak_bytes(fit_pool_on_labels, answers, 3000, y, np.ones(len(y)), "auto")
    assert peak < len(y) * 3000  # bytes, where a logit takes eight


@every_form
def test_progress_names_the_stages_and_changes_nothing(form):
    probas, y = make(300)
    probas, lines = form(probas), []
    arguments = lambda rows: probas[:, rows], probas.shape, y, np.ones(300), "auto"
    model = fit_pool(*arguments, progress=lines.append)
    stages = [line.split()[0] for line in lines]
    assert stages[:5] == [
        "sorting",
        "cross-validating",
        "choosing",
        "choosing",
        "fitting",
    ]
    assert set(stages[5:]) == {"pass"}
    assert_array_equal(predict(model, probas), predict(fit(probas, y), probas))


@pytest.mark.parametrize(
    ("shape", "limit", "n_rows"),
    [
        ((10, 3_000_000, 1000), "20,000,000,000", "2,000,000"),
        ((10, 3_000_000, 80), "2,000,000,000", "2,500,000"),
        ((100, 3_000_000, 100), "2,000,000,000", "200,000"),
    ],
)
def test_hours_of_probabilities_are_refused_after_one_block(shape, limit, n_rows):
    blocks = []

    def read(rows):
        blocks.append(rows)
        return np.full((shape[0], len(rows), shape[2]), 1 / shape[2])

    with pytest.raises(ValueError, match=f"limit is {limit} .* at most {n_rows} rows"):
        fit_pool(read, shape, np.zeros(shape[1], int), np.ones(shape[1]), "auto")
    assert len(blocks) == 1


@pytest.mark.parametrize("limit", ["_MOST_LABELS", "_MOST_LABELS_TIMES_CLASSES"])
def test_the_rows_that_a_refusal_of_labels_advises_are_accepted(limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 600)
    probas, y = make(300)
    with pytest.raises(ValueError, match="900 labels") as error:
        fit(harden(probas), y)
    n_rows = int(re.search(r"at most (\d+) rows", str(error.value))[1])
    assert fit(harden(probas), y, np.arange(300) < n_rows)[
        "shares"
    ].sum() == pytest.approx(1)
