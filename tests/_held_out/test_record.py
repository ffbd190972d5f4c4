"""Held-out outputs remember their folds and groups, whoever made them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_classification
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

from sklearn_consensus import (
    BaseCombiner,
    CascadeClassifier,
    ConsensusClassifier,
    RejectOptionClassifier,
    compare_rules,
    cross_val_outputs,
    stack_outputs,
)
from sklearn_consensus._ensemble.base import kept_record
from sklearn_consensus._outputs.outputs import arrays_of

from ..members import trio

X, y = make_classification(120, n_features=5, n_redundant=0, random_state=0)
GROUPS = np.arange(120) // 6

# Each gets a cv, and fit parameters.
ENTRANCES = {
    "ensemble": lambda cv, **p: ConsensusClassifier(trio(), cv=cv).fit(X, y, **p),
    "cross_val_outputs": lambda cv, **p: cross_val_outputs(trio(), X, y, cv=cv, params=p),
    "compare_rules": lambda cv, **p: compare_rules(trio(), X, y, cv=cv, params=p),
    "rejection": lambda cv, **p: RejectOptionClassifier(
        ConsensusClassifier(trio(), cv=cv), coverage=0.8
    ).fit(X, y, **p),
    "cascade": lambda cv, **p: CascadeClassifier(
        ConsensusClassifier(trio(), cv=cv), max_change=0.2, member_costs=[1, 2, 3]
    ).fit(X, y, **p),
}


def test_the_record_has_whole_splits_weights_and_groups():
    cv, weights = TimeSeriesSplit(3, gap=4), 1.0 + np.arange(120) % 3
    clf = ConsensusClassifier(trio(), cv=list(cv.split(X)), keep_outputs=True)
    record = kept_record(clf.fit(X, y, groups=GROUPS, nb__sample_weight=weights))
    for kept, given in zip(record.splits, cv.split(X), strict=True):
        assert_array_equal(kept[0], given[0])
        assert_array_equal(kept[1], given[1])
    assert_array_equal(record.rows, np.arange(30, 120))
    assert_array_equal(record.y, y[30:])
    assert_array_equal(record.groups, GROUPS[30:])


@pytest.mark.parametrize(
    "change",
    [
        lambda outputs: outputs,
        lambda outputs: pickle.loads(pickle.dumps(outputs)),
        lambda outputs: stack_outputs({"old": outputs, "new": np.eye(2)[y]}),
    ],
)
def test_outputs_keep_their_folds_and_groups(change):
    outputs = cross_val_outputs(trio(), X, y, cv=GroupKFold(4), groups=GROUPS)
    rows = np.array([100, 3, 50, 51])
    arrays = arrays_of(change(outputs)[rows])
    folds = np.empty(120, int)
    for k, (_, test) in enumerate(GroupKFold(4).split(X, y, GROUPS)):
        folds[test] = k
    assert_array_equal(arrays.folds.tested, folds[rows])
    assert_array_equal(arrays.groups, GROUPS[rows])


def test_rejection_never_trains_a_combiner_on_the_future():
    frame, trained_until = pd.DataFrame(X), []

    class Watching(BaseCombiner):
        def learn(self, outputs, y, sample_weight):
            trained_until.append(max(outputs.index))

        def combine(self, outputs):
            return np.asarray(outputs).mean(axis=1)

    ensemble = ConsensusClassifier(trio(), Watching(), cv=TimeSeriesSplit(5))
    RejectOptionClassifier(ensemble, coverage=0.8).fit(frame, y)
    assert trained_until == [119, 39, 59, 79, 99]


@pytest.mark.parametrize("entrance", ENTRANCES)
@pytest.mark.parametrize("cv", ["auto", GroupKFold(3)], ids=str)
@pytest.mark.parametrize(
    "groups",
    [
        np.where(GROUPS < 15, GROUPS, np.nan),
        [f"s{g}" if g < 15 else None for g in GROUPS],
        pd.Series([f"s{g}" if g < 15 else np.nan for g in GROUPS]),
        np.array([f"s{g}" if g < 15 else " " for g in GROUPS]),
    ],
    ids=["nan", "none", "series", "blank"],
)
def test_groups_with_gaps_are_refused(entrance, cv, groups):
    with pytest.raises(ValueError, match="missing for 30, first at row 90"):
        ENTRANCES[entrance](cv, groups=groups)


@pytest.mark.parametrize("entrance", ENTRANCES)
def test_groups_may_have_an_alias(entrance, routing):
    cv = GroupKFold(3).set_split_request(groups="site")
    ENTRANCES[entrance](cv, site=GROUPS)
    with pytest.raises(ValueError, match="missing for 120"):
        ENTRANCES[entrance](cv, site=np.full(120, np.nan))


def test_an_alias_gives_the_same_folds(routing):
    cv = GroupKFold(3).set_split_request(groups="site")
    aliased = ENTRANCES["ensemble"](cv, site=GROUPS)
    plain = ENTRANCES["ensemble"](GroupKFold(3), groups=GROUPS)
    assert_array_equal(aliased.predict_proba(X), plain.predict_proba(X))


def test_a_splitter_that_ignores_groups_is_still_refused():
    with pytest.raises(ValueError, match="ignores groups"):
        ENTRANCES["ensemble"](KFold(3), groups=GROUPS)
