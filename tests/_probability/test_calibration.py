"""The calibrated pool on arrays, against its formula written out."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime, minimize
from scipy.special import log_softmax, softmax
from sklearn.metrics import log_loss, recall_score

from sklearn_consensus._probability.answers import from_probas
from sklearn_consensus._probability.calibration import (
    apply_pool,
    design,
    fit_pool,
    sample,
)
from sklearn_consensus._probability.calibration.solve import Problem


def make(n_rows, skills=(2.0, 1.5, 1.0), n_classes=3, seed=0, shares=None):
    rng = np.random.default_rng(seed)
    y = rng.choice(n_classes, n_rows, p=shares)
    signal = np.multiply.outer(skills, np.eye(n_classes)[y])
    return softmax(signal + rng.normal(size=signal.shape), axis=2), y


def harden(probas):
    return np.eye(probas.shape[2])[probas.argmax(axis=2)]


def with_gaps(probas, rate=0.2, seed=0):
    absent = np.random.default_rng(seed).random(probas.shape[:2]) < rate
    absent[:, absent.all(axis=0)] = False
    return np.where(absent[:, :, None], np.nan, probas)


FORMS = {
    "probabilities": lambda probas: probas,
    "labels": harden,
    "gaps": with_gaps,
    "labels with gaps": lambda probas: with_gaps(harden(probas)),
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def fit(probas, y, weight=None, alpha="auto"):
    weight = np.ones(len(y)) if weight is None else np.asarray(weight, float)
    return fit_pool(
        lambda rows: probas[:, rows].astype(float), probas.shape, y, weight, alpha
    )


def sample_of(probas, y):
    weight = np.ones(len(y))
    if np.isin(probas[~np.isnan(probas)], [0, 1]).all():
        return sample.make_label_sample(from_probas(probas), probas.shape[2], y, weight)
    return sample.make_sample(lambda rows: probas[:, rows], probas.shape, y, weight)


def predict(model, probas):
    return apply_pool(model, probas[model["shares"] > 0])


@every_form
def test_order_of_members_and_rows_changes_no_bit(form):
    probas, y = make(200, (2, 1.5, 0, 1))
    probas = form(np.concatenate([probas, probas[:1]]))
    weight = np.random.default_rng(0).exponential(0.5, len(y))
    model = fit(probas, y, weight)
    members, rows = [3, 4, 2, 0, 1], np.random.default_rng(1).permutation(len(y))
    other = fit(probas[members][:, rows], y[rows], weight[rows])
    assert_array_equal(predict(other, probas[members]), predict(model, probas))
    assert_allclose(other["shares"], model["shares"][members])


@every_form
def test_weights_are_repeated_rows(form):
    probas, y = make(60)
    probas, weight = form(probas), np.random.default_rng(0).integers(5, size=len(y))
    repeated = fit(probas.repeat(weight, axis=1), y.repeat(weight))
    assert_array_equal(predict(fit(probas, y, weight), probas), predict(repeated, probas))


def test_last_bits_of_the_outputs_do_not_move_the_fit():
    probas, y = make(60)
    noisy = probas * (1 + 1e-13 * np.random.default_rng(0).normal(size=probas.shape))
    assert_array_equal(predict(fit(noisy, y), probas), predict(fit(probas, y), probas))


@pytest.mark.parametrize("scale", [1e-300, 1 / 300, 1000, 1e300])
def test_scale_of_the_weights_matters_little(scale):
    probas, y = make(3300)
    plain, scaled = (fit(probas[:, :300], y[:300], np.full(300, w)) for w in (1, scale))
    losses = [log_loss(y[300:], predict(m, probas[:, 300:])) for m in (plain, scaled)]
    assert losses[1] == pytest.approx(losses[0], rel=0.1 if scale == 1000 else 1e-9)


@every_form
def test_a_row_does_not_depend_on_the_others(form):
    probas, y = make(100, np.linspace(1, 2, 9), n_classes=11)
    probas = form(probas)
    model = fit(probas, y)
    used = np.asfortranarray(probas[model["shares"] > 0])
    used.flags.writeable = False
    whole = apply_pool(model, used)
    alone = np.vstack([apply_pool(model, used[:, [row]]) for row in range(len(y))])
    assert whole.flags.c_contiguous
    assert_allclose(alone, whole, rtol=1e-13)
    assert apply_pool(model, used[:, :0]).shape == (0, 11)


@every_form
@pytest.mark.parametrize("n_rows", [1, 2, 5, 20, 45])
@pytest.mark.parametrize(("n_members", "n_classes"), [(1, 1), (3, 1), (1, 2), (3, 7)])
def test_smallest_problems(form, n_rows, n_members, n_classes):
    probas, y = make(n_rows, [2.0] * n_members, n_classes)
    model = fit(form(probas), y)
    result = predict(model, probas)
    assert result.min() > 0
    assert_allclose(result.sum(axis=1), 1)
    assert model["shares"].sum() == pytest.approx(1)
    assert all(type(value) is np.ndarray for value in model.values())


def test_twenty_rows_beat_the_mean():
    gains = []
    for seed in range(10):
        probas, y = make(1020, (3, 1, 0), seed=seed)
        pooled = predict(fit(probas[:, :20], y[:20]), probas[:, 20:])
        gains.append(log_loss(y[20:], probas[:, 20:].mean(0)) - log_loss(y[20:], pooled))
    assert min(gains) > 0


@pytest.mark.parametrize(
    ("n_classes", "skill"), [(2, 1.0), (2, 2.5), (3, 1.5), (10, 2.5), (10, 3.5)]
)
def test_twenty_rows_do_calibrated_near_copies_no_harm(n_classes, skill):
    ratios = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        y = rng.integers(n_classes, size=1020)
        noise = rng.normal(size=(4, 1020, n_classes))
        evidence = skill * np.eye(n_classes)[y] + (3 * noise[0] + noise[1:]) / 10**0.5
        probas = softmax(skill * evidence, axis=2)
        pooled = predict(fit(probas[:, :20], y[:20]), probas[:, 20:])
        ratios.append(log_loss(y[20:], pooled) / log_loss(y[20:], probas[:, 20:].mean(0)))
    assert np.mean(ratios) < 1.05


def test_separable_rows_leave_some_doubt():
    y = np.arange(40) % 2
    probas = np.eye(2)[np.array([y, y])]
    truth = predict(fit(probas, y), probas)[np.arange(40), y]
    assert 0.9 < truth.min() <= truth.max() < 0.999


def test_constant_members_give_the_class_shares():
    y = np.repeat([0, 1, 2], [700, 200, 100])
    probas = np.broadcast_to([[[0.1, 0.1, 0.8]], [[0.3, 0.4, 0.3]]], (2, 1000, 3))
    assert_allclose(predict(fit(probas, y), probas)[0], [0.7, 0.2, 0.1], atol=0.01)


@every_form
def test_useless_members_are_unused(form):
    probas, y = make(2000, (2, 0, 1.5, 0, 0, 1.5))
    probas[4] = [0.5, 0.3, 0.2]
    shares = fit(form(probas), y)["shares"]
    assert_array_equal(shares > 0, [True, False, True, False, False, True])
    assert shares.argmax() == 0


@pytest.mark.parametrize("n_rows", [10, 100])
def test_a_member_that_never_answered_is_unused(n_rows):
    probas, y = make(n_rows)
    probas[1] = np.nan
    assert_array_equal(fit(probas, y)["shares"] > 0, [True, False, True])


@pytest.mark.parametrize("form", [FORMS["probabilities"], harden])
def test_a_member_that_swaps_classes_is_kept_and_corrected(form):
    probas, y = make(2000, (1, 4))
    probas[1] = probas[1][:, [1, 2, 0]]
    probas = form(probas)
    model = fit(probas[:, :1000], y[:1000])
    assert (predict(model, probas[:, 1000:]).argmax(axis=1) == y[1000:]).mean() > 0.97


def test_class_weights_buy_recall():
    probas, y = make(6000, (1, 1), 2, shares=[0.98, 0.02])
    balanced = (len(y) / 2 / np.bincount(y))[y]
    plain, weighted = (
        recall_score(y, predict(fit(probas, y, weight), probas).argmax(axis=1))
        for weight in (None, balanced)
    )
    assert plain < 0.4 < 0.75 < weighted


def test_sparse_crowd_beats_its_vote():
    skills = np.random.default_rng(0).choice([0.0, 2.5], 150)
    probas, y = make(3000, skills)
    probas = with_gaps(harden(probas), 0.95)
    model = fit(probas[:, :2000], y[:2000])
    test, y = probas[:, 2000:], y[2000:]
    heard = ~np.isnan(test[model["shares"] > 0]).all(axis=(0, 2))
    right = predict(model, test[:, heard]).argmax(axis=1) == y[heard]
    assert right.sum() / len(y) > (np.nanmean(test, 0).argmax(axis=1) == y).mean() + 0.03


def test_alpha_shrinks_toward_the_mean():
    probas, y = make(300, (3, 0.5, 0.5))
    losses = [
        log_loss(y, predict(fit(probas, y, alpha=a), probas)) for a in (0.1, 10, 1e4)
    ]
    assert losses == sorted(losses)
    assert_allclose(fit(probas, y, alpha=1e9)["weights"], 0, atol=1e-6)


@every_form
def test_rows_beyond_the_cache_give_the_same_fit(form, monkeypatch):
    probas, y = make(150)
    probas = form(probas)
    monkeypatch.setattr(design, "_BATCH_SIZE", 100)
    cached = fit(probas, y)
    monkeypatch.setattr(design, "_CACHE_BYTES", 5000)
    assert_array_equal(predict(fit(probas, y), probas), predict(cached, probas))


def test_a_table_of_labels_is_never_expanded():
    rng = np.random.default_rng(0)
    shape = n_members, n_rows, n_classes = 100, 2000, 100
    y = rng.integers(n_classes, size=n_rows)
    guesses = rng.integers(n_classes, size=(n_members, n_rows))
    labels, one_hot = np.where(rng.random(guesses.shape) < 0.07, y, guesses), np.eye(100)
    tracemalloc.start()
    model = fit_pool(
        lambda rows: one_hot[labels[:, rows]], shape, y, np.ones(n_rows), 1.0
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * np.prod(shape) / 3
    assert (
        predict(model, one_hot[labels[:, :200]]).argmax(axis=1) == y[:200]
    ).mean() > 0.7


@pytest.mark.slow
def test_numba_is_not_imported():
    code = """
import sys, numpy as np
from sklearn_consensus._probability.calibration import apply_pool, fit_pool
p = np.random.default_rng(0).dirichlet([1, 1], (1, 30))
apply_pool(fit_pool(lambda r: p[:, r], p.shape, p[0].argmax(1), np.ones(30), "auto"), p)
print("numba" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def literal_logits(model, probas):
    """The formula, one sample and one member at a time."""

    def terms(p):
        return np.array([np.log(p + 0.01), np.log(p + 1e-4), 4 * p, -np.log(1.01 - p)])

    logits = []
    for row in probas.swapaxes(0, 1):
        present = [m for m, p in enumerate(row) if not np.isnan(p).any()]
        total = model["bias"] + model["mean_weights"] @ terms(row[present].mean(axis=0))
        for m in present:
            term = model["weights"][m] @ terms(row[m])
            if model["correction"].size:
                term = term + row[m] @ model["correction"][m]
            total = total + model["stretches"][len(present)] * term
        logits.append(total)
    return np.array(logits)


def literal_loss(model, probas, y, weight, doubt):
    n_classes = probas.shape[2]
    target = np.eye(n_classes)[y] * (1 - doubt) + doubt / n_classes
    return -weight @ (target * log_softmax(literal_logits(model, probas), 1)).sum(axis=1)


@pytest.fixture(params=["corrected", "too many classes"])
def either_size(request, monkeypatch):
    if request.param != "corrected":
        monkeypatch.setattr(sample, "_LARGEST_CORRECTION", 0)


@every_form
def test_apply_is_the_formula(form, either_size):
    probas, y = make(100)
    probas = form(probas)
    model = fit(probas, y)
    ordered = probas[model["shares"] > 0][model["order"]]
    assert_allclose(predict(model, probas), softmax(literal_logits(model, ordered), 1))


@every_form
def test_loss_is_the_formula_and_has_its_gradient(form, either_size):
    probas, y = make(12)
    probas, rng = form(probas), np.random.default_rng(0)
    rows = sample_of(probas, y)
    problem, ordered = (
        Problem(rows),
        probas[np.ix_(rows.members, rows.rows, rows.classes)],
    )
    ordered = np.rint(ordered * sample._STEPS) / sample._STEPS
    models, weight = rng.random((2, problem.layout.size)), rng.random((2, len(rows.y)))

    def literal(flat):
        return sum(
            literal_loss(problem.export(one), ordered, rows.y, w, rows.doubt)
            for one, w in zip(flat.reshape(2, -1), weight, strict=True)
        )

    loss, gradient = problem.loss(models, weight)
    assert loss.sum() == pytest.approx(literal(models))
    assert_allclose(gradient.ravel(), approx_fprime(models.ravel(), literal), atol=1e-4)


@pytest.mark.parametrize("form", [with_gaps, harden])
def test_fit_reaches_the_minimum_that_slsqp_finds(form):
    probas, y = make(18, (2, 1), 2)
    probas = form(probas)
    model = fit(probas, y, alpha=0.1)
    ordered = probas[model["order"]]
    names = "weights", "mean_weights", "bias", "correction"
    ends = np.cumsum([model[name].size for name in names])
    scarcity = 300 / 18
    ridge = np.repeat([6.4, 30, 0.3 * scarcity**2, 0.2], np.diff(ends, prepend=0))
    centre = np.zeros(ends[-1])
    first = 1 if form is harden else 1 / scarcity
    centre[ends[0] : ends[0] + 2] = first, 1 - first

    def objective(flat):
        parts = zip(names, np.split(flat, ends[:-1]), strict=True)
        tried = model | {name: part.reshape(model[name].shape) for name, part in parts}
        loss = literal_loss(tried, ordered, y, np.ones(18), sample._DOUBT / 20)
        return loss + ridge @ (flat - centre) ** 2 / 2

    bounds = [(0, None) if i < ends[1] else (None, None) for i in range(ends[-1])]
    if form is harden:  # Labels have the first transform alone.
        bounds[1:4] = bounds[5:8] = [(0, 0)] * 3
    best = minimize(objective, centre, method="SLSQP", bounds=bounds, tol=1e-9)
    ours = objective(np.concatenate([model[name].ravel() for name in names]))
    assert ours == pytest.approx(best.fun, rel=1e-4)
