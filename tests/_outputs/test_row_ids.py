"""y and other values for each sample go with the right rows, or are refused."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import (
    GridSearchCV,
    cross_val_predict,
    cross_val_score,
    train_test_split,
)

from sklearn_consensus import (
    DawidSkeneCombiner,
    DecisionClassifier,
    DiversityDisplay,
    FixedRuleCombiner,
    MemberOutputs,
    RejectOptionClassifier,
    RiskCoverageDisplay,
    class_shares,
    leaderboard,
    learn_weights,
    pairwise_diversity,
    stack_outputs,
)

from .test_misread_tables import TABLE, Y, answers, as_log

IDS = pd.Index([f"t{i}" for i in range(300)], name="task")
BY_ID = Y.set_axis(IDS)
LOG = as_log(TABLE.set_axis(IDS))
OUTPUTS = MemberOutputs.from_long(*LOG)
IN_ORDER = BY_ID.reindex(OUTPUTS.index)
NEEDS_IDS = r"from_long sorted the samples.*Series indexed by id.*outputs\[:\]"


SEARCH = GridSearchCV(DawidSkeneCombiner(), {"max_iter": [3]}, cv=2)


def rejecting(X, y, combiner=None, **params):
    model = RejectOptionClassifier(combiner or DawidSkeneCombiner(), coverage=0.7, cv=2)
    return model.fit(X, y, **params).threshold_


def as_chances(values):
    if isinstance(values, dict):
        return {key: 1 / value for key, value in values.items()}
    return 1 / values


class TestSortedIds:
    @pytest.mark.parametrize(
        "call",
        [
            answers,
            rejecting,
            lambda X, y: rejecting(X, y, SEARCH),
            lambda X, y: (
                DecisionClassifier(FixedRuleCombiner(), scoring="f1_macro")
                .fit(X, y)
                .score(X, y)
            ),
            lambda X, y: FixedRuleCombiner().fit(X).score(X, y),
            lambda X, y: leaderboard(X, y, combiners=["sum"])["score"],
            lambda X, y: (
                RiskCoverageDisplay.from_estimator(FixedRuleCombiner().fit(X), X, y).risk
            ),
            lambda X, y: class_shares(X, y)["share"],
            lambda X, y: pairwise_diversity(X, y, measure="correlation"),
            lambda X, y: learn_weights(X, y, method="likelihood"),
        ],
    )
    def test_y_needs_ids(self, call):
        for y in (Y.to_numpy(), Y, Y.tolist()):
            with pytest.raises(ValueError, match=NEEDS_IDS):
                call(OUTPUTS, y)
        expected = call(OUTPUTS[:], IN_ORDER.to_numpy())
        for y in (BY_ID, IN_ORDER, BY_ID.to_dict()):
            assert_allclose(call(OUTPUTS, y), expected)

    def test_the_display_takes_y_by_id(self):
        display = DiversityDisplay.from_predictions(OUTPUTS, BY_ID, measure="correlation")
        assert_allclose(
            display.diversity, pairwise_diversity(TABLE, Y, measure="correlation")
        )

    @pytest.mark.parametrize(
        "call",
        [
            lambda X, y, v: DawidSkeneCombiner().fit(X, y, v).confusion_,
            lambda X, y, v: FixedRuleCombiner().fit(X).score(X, y, v),
            lambda X, y, v: leaderboard(X, y, combiners=[], sample_weight=v)["score"],
            lambda X, y, v: leaderboard(X, y, combiners=[], groups=v)["low"],
            lambda X, y, v: learn_weights(X, y, method="likelihood", sample_weight=v),
            lambda X, y, v: rejecting(X, y, sample_weight=v),
            lambda X, y, v: rejecting(X, y, groups=v),
            lambda X, y, v: rejecting(X, y, SEARCH, sample_weight=v),
            lambda X, y, v: class_shares(X, y, label_probability=as_chances(v))["share"],
        ],
    )
    def test_weights_and_groups_need_ids(self, call):
        values = pd.Series(1 + np.arange(300) // 10, IDS)
        with pytest.raises(ValueError, match=NEEDS_IDS):
            call(OUTPUTS, BY_ID, values.to_numpy())
        expected = call(OUTPUTS[:], IN_ORDER, values[OUTPUTS.index].to_numpy())
        for given in (values, values.to_dict()):
            assert_allclose(call(OUTPUTS, BY_ID, given), expected)

    def test_it_outlasts_all_but_a_selection_of_rows(self):
        more = {"log": OUTPUTS, "s": BY_ID[::2]}
        for X in (
            OUTPUTS[:, :2],
            pickle.loads(pickle.dumps(OUTPUTS)),
            stack_outputs(more),
        ):
            assert X.index.equals(OUTPUTS.index)
            with pytest.raises(ValueError, match=NEEDS_IDS):
                answers(X, Y.to_numpy())

    def test_a_further_member_needs_ids(self):
        with pytest.raises(ValueError, match=r"'s' has no ids.*outputs\[:\]"):
            stack_outputs({"log": OUTPUTS, "s": Y.to_numpy()})
        assert_array_equal(
            stack_outputs({"log": OUTPUTS, "s": BY_ID}),
            stack_outputs({"log": OUTPUTS[:], "s": IN_ORDER.to_numpy()}),
        )

    def test_a_log_that_was_in_order_needs_none(self):
        outputs = MemberOutputs.from_long(*as_log(TABLE))
        assert_allclose(answers(outputs, Y.to_numpy()), answers(TABLE, Y))

    def test_cross_validation_and_searches(self):
        combiner = DawidSkeneCombiner()
        for y in (IN_ORDER, IN_ORDER.to_numpy()):
            assert cross_val_score(combiner, OUTPUTS, y).mean() > 0.75
            probas = cross_val_predict(combiner, OUTPUTS, y, method="predict_proba")
            assert np.mean(OUTPUTS.classes[probas.argmax(axis=1)] == y) > 0.75
        search = GridSearchCV(combiner, {"max_iter": [5]}, cv=2)
        assert search.fit(OUTPUTS, IN_ORDER).score(OUTPUTS, BY_ID) > 0.75


class TestDicts:
    def test_with_polars(self):
        outputs = MemberOutputs.from_long(*(pl.Series(list(column)) for column in LOG))
        some = BY_ID[::-7]
        assert_allclose(answers(outputs, some.to_dict()), answers(OUTPUTS, some))

    def test_other_keys_are_refused(self):
        with pytest.raises(ValueError, match=r"keys \['t300'\].*leave them out"):
            answers(OUTPUTS, BY_ID.to_dict() | {"t300": "neutral"})

    def test_x_needs_ids(self):
        with pytest.raises(ValueError, match=r"X has no ids.*list in the order"):
            answers(TABLE.to_numpy(), Y.to_dict())
        assert_allclose(answers(TABLE.to_numpy(), list(Y)), answers(TABLE, Y.to_dict()))


@pytest.mark.parametrize("n_rows", [300, 100])
def test_default_row_numbers_beside_a_shuffled_y(n_rows):
    X_test = TABLE.sample(n_rows, random_state=0)
    X, y_test = X_test.reset_index(drop=True), Y[X_test.index]
    with pytest.raises(ValueError, match=r"y.to_numpy\(\).*set_index") as caught:
        answers(X, y_test)
    assert "reindex" not in str(caught.value)
    expected = answers(X_test, y_test)
    assert_allclose(answers(X, y_test.to_numpy()), expected)
    assert_allclose(answers(X.assign(id=X_test.index).set_index("id"), y_test), expected)


def test_row_numbers_that_are_the_ids():
    shuffled, _ = train_test_split(Y, test_size=1, random_state=0)
    y = shuffled.reindex(Y.index[::-1])
    with pytest.raises(ValueError, match=r"rename_axis\('id'\)"):
        answers(TABLE, y)
    found = answers(TABLE.rename_axis("id"), y.rename_axis("id"))
    assert_allclose(found, answers(TABLE, shuffled))


def test_one_column_of_polars_with_gaps_as_y():
    few = Y.where(Y.index % 3 == 0)
    assert_allclose(
        answers(TABLE, pl.from_pandas(few.to_frame("y"))), answers(TABLE, few)
    )
