"""The leaderboard follows the folds that made the outputs."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

from sklearn_consensus import (
    BaseCombiner,
    ConsensusClassifier,
    FunctionClassifier,
    cross_val_outputs,
)
from sklearn_consensus._base.state import MIGRATIONS

from ..stored import FOLDER, fit
from .panels import frame

N_ROWS = 300


def draw_series():
    """The first column is the time, from 0 to 1."""
    rng = np.random.default_rng(0)
    X = np.c_[np.linspace(0, 1, N_ROWS), rng.normal(size=(N_ROWS, 2))]
    return X, (X[:, 1] + rng.normal(size=N_ROWS) > 0).astype(int)


@pytest.fixture
def spy():
    """A combiner that notes the last time it learned from, and the first it is asked."""

    class Spy(BaseCombiner):
        seen = []  # noqa: RUF012

        def learn(self, outputs, y, sample_weight):
            self.latest_ = self.times(outputs).max()

        def combine(self, outputs):
            self.seen.append((self.latest_, self.times(outputs).min()))
            return np.nanmean(np.asarray(outputs), axis=1)

        def times(self, outputs):
            if "clock" not in outputs.members:
                raise ValueError("It needs the clock.")
            return np.asarray(outputs[:, ["clock"]])[:, 0, 1]

    return Spy()


@pytest.mark.parametrize("source", ["ensemble", "cross_val_outputs"])
def test_no_combiner_learns_from_later_rows(source, spy):
    (X, y), cv = draw_series(), TimeSeriesSplit(5)
    clock = FunctionClassifier(lambda X: X[:, 0], classes=[0, 1])
    members = [("clock", clock), ("nb", GaussianNB()), ("lr", LogisticRegression())]
    if source == "ensemble":
        clf = ConsensusClassifier(members, spy, cv=cv, keep_outputs=True).fit(X, y)
        spy.seen.clear()
        row = frame(clf).loc["ensemble"]
    else:
        outputs = cross_val_outputs(members, X, y, cv=cv)
        row = frame(outputs, y, combiners={"spy": spy}).loc["spy"]
    # The first fold has no earlier outputs. The others run again for two contributions.
    assert len(spy.seen) == 4 * 3 and row["n_labelled"] == 4 * N_ROWS / 6
    assert all(latest < first for latest, first in spy.seen)


def load_version_3(monkeypatch, **changes):
    upgrade = MIGRATIONS[3]

    def change_and_upgrade(target, state):
        state.update(changes if "cv" in state else {})
        upgrade(target, state)

    monkeypatch.setitem(MIGRATIONS, 3, change_and_upgrade)
    return pickle.loads((FOLDER / "v3-keeping.pkl").read_bytes())


def test_an_ensemble_of_state_version_3(monkeypatch):
    old, options = load_version_3(monkeypatch), {"combiners": [LogisticRegression()]}
    found = frame(old, **options)
    assert found.equals(frame(fit(clone(old), "keeping"), **options))
    assert found["n_labelled"]["logisticregression"] == 30


def test_one_whose_folds_ran_forward_in_time_is_refused_with_advice(monkeypatch):
    old = load_version_3(monkeypatch, cv=TimeSeriesSplit(3))
    options = {"combiners": {"c": LogisticRegression()}}
    with pytest.raises(
        ValueError, match=r"Fit the ensemble again.*cv=TimeSeriesSplit\(4\)"
    ):
        frame(old, **options)
    assert frame(old, cv=TimeSeriesSplit(4), **options)["n_labelled"]["c"] == 24
    assert frame(fit(clone(old), "keeping"), **options)["n_labelled"]["c"] == 14
