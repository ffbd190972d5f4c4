"""Ids, names, labels and headings are matched by name, or refused."""

import io
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import LabelEncoder

from sklearn_consensus import (
    CascadeClassifier,
    ConsensusClassifier,
    DawidSkeneCombiner,
    FixedRuleCombiner,
    FunctionClassifier,
    FusionRuleClassifier,
    GreedyCombiner,
    RejectOptionClassifier,
    conjunction_coefficient,
    learn_weights,
    majority_graph,
    pairwise_diversity,
    rank_consensus,
    rank_distance,
    risk_coverage_curve,
    stack_outputs,
)

from ..combiners import make_outputs
from ..members import Saved, row_numbers
from ..memory import peak_bytes

MOODS = np.array(["m\u00eal\u00e9", "negative", "positive"])
PROBAS, CODES = make_outputs(300)
IDS = pd.Index([f"doc{i}" for i in range(300)], name="id")
TABLE = pd.DataFrame(MOODS[PROBAS.argmax(axis=2)], IDS, list("pqrs"))
Y = pd.Series(MOODS[CODES], IDS)
FRAMES = {name: pd.DataFrame(PROBAS[:, m], IDS, MOODS) for m, name in enumerate("pqrs")}


def fitted(X, y=None, **options):
    return DawidSkeneCombiner(**options).fit(X, y)


def assert_clean(X, y=None, clean_y=None, **options):
    model, clean = fitted(X, y, **options), fitted(TABLE, clean_y)
    assert model.classes_.tolist() == MOODS.tolist()
    assert_allclose(model.predict_proba(X), clean.predict_proba(TABLE))


SPELLINGS = pytest.mark.parametrize(
    "respell",
    [str.title, " {} ".format, "{}.".format, lambda s: unicodedata.normalize("NFD", s)],
    ids=["case", "spaces", "full stop", "unicode"],
)


@SPELLINGS
class TestSpellings:
    def test_labels(self, respell):
        messy = TABLE.assign(q=TABLE["q"].map(respell))
        assert_clean(messy)
        assert_clean(stack_outputs(dict(messy)))
        assert_array_equal(fitted(TABLE).predict(messy), fitted(TABLE).predict(TABLE))

    def test_classes_are_spelled_as_stated_or_else_as_y(self, respell):
        other = sorted(map(respell, MOODS))
        assert fitted(TABLE, Y.map(respell)).classes_.tolist() == other
        assert fitted(TABLE, Y, classes=other).classes_.tolist() == other
        assert_array_equal(fitted(stack_outputs(FRAMES), Y.map(respell)).classes_, MOODS)

    def test_headings_and_ids(self, respell):
        messy = FRAMES["q"].rename(index=respell, columns=respell).iloc[::-1, ::-1]
        outputs = stack_outputs(FRAMES | {"q": messy})
        assert outputs.index.equals(IDS)
        assert_allclose(outputs, PROBAS)

    def test_members(self, respell):
        model = fitted(TABLE.add_prefix("judge "))
        messy = TABLE.add_prefix("judge ").rename(columns=respell).iloc[:, ::-1]
        assert_array_equal(model.predict_proba(messy), fitted(TABLE).predict_proba(TABLE))

    def test_a_function_s_labels_and_records(self, respell):
        for output, answer in [
            ("label", respell),
            ("proba", lambda c: {respell(c): 1.0}),
        ]:
            member = FunctionClassifier(
                lambda X, answer=answer: list(map(answer, X)),
                classes=MOODS,
                output=output,
            )
            assert_array_equal(member.predict(MOODS.tolist()), MOODS)

    def test_a_fitted_member_s_classes(self, respell):
        members = [
            Saved(PROBAS[:, 0], MOODS),
            Saved(PROBAS[:, 1], [*map(respell, MOODS)]),
        ]
        clf = FusionRuleClassifier(members, prefit=True).fit()
        assert_allclose(clf.predict_proba(row_numbers(300)), PROBAS[:, :2].mean(axis=1))

    def test_score(self, respell):
        rows, member = (
            row_numbers(300),
            FunctionClassifier(lambda X: PROBAS[X[:, 0], 0], classes=MOODS),
        )
        ensemble = FusionRuleClassifier([member]).fit()
        for model, X in [
            (fitted(TABLE), TABLE),
            (member, rows),
            (ensemble, rows),
            (CascadeClassifier(ensemble).fit(), rows),
            (RejectOptionClassifier(member).fit(rows, Y), rows),
        ]:
            assert model.score(X, Y.map(respell)) == np.mean(model.predict(X) == Y) > 0.8
        assert risk_coverage_curve(Y.map(respell), Y, CODES)[1].max() == 0


def test_numbers_match_the_text_that_spells_them():
    votes = pd.DataFrame(PROBAS.argmax(axis=2))
    mixed = votes.astype({0: str, 1: float})
    assert_array_equal(fitted(mixed).predict(mixed), fitted(votes).predict(votes))
    assert fitted(votes).score(votes, CODES.astype(str)) > 0.9
    by_number = FRAMES["p"].set_axis(range(1, 301))
    assert len(stack_outputs([by_number, by_number.rename(str)[::-1]])) == 300


def test_ids_that_would_match_each_other_match_only_exactly():
    first = pd.Series([0.25, 0.5, 0.75], ["a", "A", "b"])
    assert list(stack_outputs([first, first.rename({"b": "B"})]).index) == list("aAbB")
    with pytest.raises(ValueError, match=r"'a ' could be any of \['a', 'A'\]"):
        stack_outputs([first, first.rename({"a": "a "})])


class TestYById:
    shuffled = Y.sample(frac=1, random_state=0)

    @pytest.mark.parametrize(
        "call",
        [
            lambda X, y: fitted(X, y).predict_proba(X),
            lambda X, y: fitted(X).score(X, y),
            lambda X, y: (
                RejectOptionClassifier(FixedRuleCombiner(), max_risk=0.2)
                .fit(X, y)
                .threshold_
            ),
            lambda X, y: pairwise_diversity(
                stack_outputs(dict(X)), y, measure="correlation"
            ),
            lambda X, y: learn_weights(stack_outputs(dict(X)), y, method="likelihood"),
        ],
    )
    def test_in_any_order_and_for_some_samples(self, call):
        assert_allclose(call(TABLE, self.shuffled), call(TABLE, Y.to_numpy()))
        some = self.shuffled[:100]
        assert_allclose(call(TABLE, some), call(TABLE, some.reindex(IDS).to_numpy()))

    def test_sample_weight_goes_with_it(self):
        weights = pd.Series(np.arange(300) % 4, IDS)
        found = DawidSkeneCombiner().fit(
            TABLE, self.shuffled, weights[self.shuffled.index]
        )
        assert_allclose(
            found.confusion_, DawidSkeneCombiner().fit(TABLE, Y, weights).confusion_
        )

    @pytest.mark.parametrize(
        ("X", "y"),
        [
            (TABLE[:200], Y[100:]),
            (TABLE.reset_index(drop=True), Y.reset_index(drop=True)[::-1]),
            (TABLE.set_axis(range(299, -1, -1)), Y.reset_index(drop=True)),
            (TABLE.set_axis(range(1, 301)), Y.reset_index(drop=True)),
        ],
    )
    def test_what_is_in_doubt_is_refused(self, X, y):
        advice = r"y.reindex\(X.index\)" if X.index.name else r"y.to_numpy\(\).*set_index"
        with pytest.raises(ValueError, match=advice):
            fitted(X, y)

    def test_a_y_with_none_of_the_ids_is_refused(self):
        with pytest.raises(ValueError, match=r"Only 0 .* Index both by the samples' ids"):
            fitted(TABLE, Y.add_prefix("other"))

    def test_a_shuffled_y_stops_cross_validation(self):
        with pytest.raises(ValueError, match=r"y.reindex\(X.index\)"):
            cross_val_score(
                FixedRuleCombiner(), TABLE, self.shuffled, error_score="raise"
            )

    def test_a_side_without_ids_goes_by_position(self):
        for X, y in [
            (TABLE, Y.reset_index(drop=True)),
            (TABLE.reset_index(drop=True), Y),
            (stack_outputs(list(TABLE.to_numpy().T)), Y.set_axis(range(299, -1, -1))),
        ]:
            assert cross_val_score(FixedRuleCombiner(), X, y).min() > 0.85

    def test_ensembles_go_by_position(self, iris):
        X, y = pd.DataFrame(iris[0]), pd.Series(iris[1], range(149, -1, -1))
        assert ConsensusClassifier([GaussianNB()]).fit(X, y).score(X, y) > 0.9


class TestHeadings:
    probas, y = make_outputs(240, 12, (5, 4))

    @pytest.mark.parametrize("pattern", ["p{}", "prob_{}", "P({})", "{}_score"])
    def test_numbered(self, pattern):
        frames = [
            pd.DataFrame(own, columns=map(pattern.format, range(12)))
            for own in self.probas.swapaxes(0, 1)
        ]
        expected, outputs = self.probas.mean(axis=1), stack_outputs(frames)
        for y in (self.y, np.where(self.y < 5, self.y, None)):
            model = FixedRuleCombiner().fit(outputs, y)
            assert model.classes_.tolist() == list(range(12))
            assert_allclose(model.predict_proba(outputs), expected)
        assert_allclose(stack_outputs(frames, classes=range(12)), self.probas)

    def test_a_prefix_is_removed_only_to_reach_known_names(self):
        frame = pd.DataFrame({".pred_yes": [0.75], ".pred_no": [0.25]})
        outputs = stack_outputs([frame, ["no"]])
        assert outputs.classes.tolist() == ["no", "yes"]
        assert np.asarray(outputs).tolist() == [[[0.25, 0.75], [1, 0]]]
        alone = stack_outputs([frame])
        assert FixedRuleCombiner().fit(alone, ["no"]).predict(alone).tolist() == ["yes"]
        irises = ["Iris-setosa", "Iris-virginica"]
        assert stack_outputs([frame.set_axis(irises, axis=1)]).classes.tolist() == irises

    def test_an_array_beside_a_frame_in_another_order(self):
        frame = pd.DataFrame(self.probas[:, 0]).add_prefix("p")
        with pytest.raises(ValueError, match="could follow the sorted classes"):
            stack_outputs([frame, self.probas[:, 1]])
        assert_allclose(
            stack_outputs([frame, self.probas[:, 1]], classes=range(12)), self.probas
        )

    def test_a_lone_column_is_read_once_the_classes_are_known(self):
        probas, codes = make_outputs(n_classes=2)
        cat, dog = (
            pd.DataFrame({f"p_{c}": probas[:, 0, k]})
            for k, c in enumerate(["cat", "dog"])
        )
        y = np.array(["cat", "dog"])[codes]
        for model in (
            FixedRuleCombiner().fit(stack_outputs([cat, dog]), y),
            FixedRuleCombiner(classes=["cat", "dog"]).fit(stack_outputs([dog, dog])),
        ):
            for frames in ([cat, cat], [dog, cat]):
                assert_allclose(model.predict_proba(stack_outputs(frames)), probas[:, 0])

    def test_score_matches_them_too(self):
        outputs = stack_outputs([FRAMES["p"].add_prefix("p_")])
        assert FixedRuleCombiner().fit(outputs).score(outputs, Y) > 0.85
        with pytest.raises(ValueError, match="labels that are predicted"):
            FixedRuleCombiner().fit(outputs).score(outputs, Y.str[:4])

    def test_a_function_s_frame(self):
        def predict(headings):
            frame = pd.DataFrame([[0.7, 0.2, 0.1][: len(headings)]], columns=headings)
            classes = ["setosa", "versicolor", "virginica"][: max(len(headings), 2)]
            return FunctionClassifier(lambda X: frame, classes=classes).predict([0])[0]

        assert predict(["p_virginica", "p_versicolor", "p_setosa"]) == "virginica"
        assert (predict(["p_setosa"]), predict(["p"])) == ("setosa", "versicolor")
        with pytest.raises(ValueError, match="do not name its classes"):
            predict(["a", "b", "c"])

    @pytest.mark.parametrize("labels", [MOODS, np.arange(3)], ids=["text", "numbers"])
    def test_predicted_labels_beside_the_probabilities(self, labels):
        frame = FRAMES["p"].copy()
        frame.insert(0, "predict", labels[PROBAS[:, 0].argmax(axis=1)])
        with pytest.raises(ValueError, match=r"\['predict'\].*predicted labels, drop"):
            stack_outputs([frame])


class TestBlanks:
    def through_csv(self, frame, tail=""):
        lines = [line + "," for line in frame.to_csv().splitlines()]
        return pd.read_csv(io.StringIO("\n".join(lines) + tail), index_col=0)

    def test_blank_text_is_no_answer(self):
        gaps = TABLE.mask(np.eye(300, 4, dtype=bool))
        for blank in ("", "  "):
            assert_array_equal(
                fitted(gaps.fillna(blank)).confusion_, fitted(gaps).confusion_
            )

    def test_empty_rows_and_a_trailing_separator(self):
        frames = {n: self.through_csv(own, "\n,,,,\n,,,,") for n, own in FRAMES.items()}
        assert_allclose(stack_outputs(frames), PROBAS)
        assert_clean(self.through_csv(TABLE))
        assert_clean(TABLE, self.through_csv(Y.to_frame("y"), "\n,,")["y"], Y)
        table = self.through_csv(TABLE, "\n,,,,,\n,,,,,")
        assert_allclose(fitted(table, Y).confusion_, fitted(TABLE, Y).confusion_)


class TestNulls:
    gaps = TABLE.mask(np.eye(300, 4, dtype=bool)).reset_index(drop=True)

    def test_arrow_dictionaries(self):
        table = pa.table(
            {n: pa.array(own).dictionary_encode() for n, own in self.gaps.items()}
        )
        expected = fitted(self.gaps).predict_proba(self.gaps)
        for X in (table, stack_outputs({n: table[n] for n in table.column_names})):
            assert_allclose(fitted(X).predict_proba(X), expected)

    def test_nullable_floats(self):
        frame = FRAMES["p"].astype("Float64")
        frame.iloc[0] = pd.NA
        found = np.asarray(stack_outputs([frame]))[:, 0]
        assert np.isnan(found[0]).all()
        assert_allclose(found[1:], PROBAS[1:, 0])
        column = frame.iloc[:, :1]
        assert len(fitted(column, input="proba").classes_) == 2

    def test_large_integers(self):
        cells = {"p": [2**53, 2**53 + 1, None], "q": [2**53, 2**53 + 1, 2**53]}
        for X in (
            pd.DataFrame(cells, dtype="Int64"),
            pl.DataFrame(cells),
            pa.table(cells),
        ):
            assert FixedRuleCombiner().fit(X).predict(X).tolist() == cells["q"]


def test_a_stated_class_is_not_taken_for_a_mark():
    options = {"classes": ["K", "Na"], "missing_values": "NA"}
    X = [["Na", "Na", "K"], ["NA", "NA", "K"]]
    assert FixedRuleCombiner(**options).fit(X).predict(X).tolist() == ["Na", "K"]
    outputs = stack_outputs(list(zip(*X, strict=True)), **options)
    assert FixedRuleCombiner().fit(outputs).predict(outputs).tolist() == ["Na", "K"]
    with pytest.raises(ValueError, match="'na' could be one of the classes"):
        FixedRuleCombiner(**options).fit([["na"]])


class TestCodes:
    levels, rows = np.array(["low", "medium", "high"]), row_numbers(300)

    def test_a_member_with_codes_in_another_order(self):
        clf = FusionRuleClassifier([Saved(PROBAS[:, 0])], prefit=True)
        with pytest.raises(
            ValueError, match=r"'high' is more likely 'low'.*FunctionClassifier"
        ):
            clf.fit(self.rows, self.levels[CODES])
        with pytest.raises(ValueError, match="more likely"):
            clf.fit(self.rows, CODES + 1)
        assert clf.fit(self.rows, MOODS[CODES]).score(self.rows, Y) > 0.85

    def test_y_with_codes_in_another_order(self):
        clf = FusionRuleClassifier([Saved(PROBAS[:, 0], self.levels)], prefit=True)
        with pytest.raises(ValueError, match="more likely"):
            clf.fit(self.rows, CODES)

    def test_spellings_that_sort_in_another_order(self):
        y = np.array(["no", "yes"] * 5)
        X = np.column_stack([y, *[np.where(y == "yes", "Yes", y)] * 2])
        found = cross_val_predict(FixedRuleCombiner(), X, y, method="predict_proba")
        assert_array_equal(found[:, 1], y == "yes")

    def test_without_labelled_rows(self):
        members = [Saved(PROBAS[:, 0]), Saved(PROBAS[:, 1], MOODS)]
        with pytest.raises(ValueError, match=r"no labelled rows.*FunctionClassifier"):
            FusionRuleClassifier(members, prefit=True).fit()

    @pytest.mark.parametrize(
        "X", [PROBAS, PROBAS.argmax(axis=2)], ids=["probas", "labels"]
    )
    def test_saved_outputs(self, X):
        with pytest.raises(ValueError, match="'high' is more likely 'low'"):
            GreedyCombiner().fit(X, self.levels[CODES])

    def test_one_column_for_the_first_class(self):
        rng = np.random.default_rng(0)
        p = rng.beta(1, 20, 3000)  # It never reaches a half.
        y = np.where(rng.random(3000) < p, "fraud", "legit")
        X = np.column_stack([p, p**2])
        for model, data in [
            (GreedyCombiner(input="proba"), X),
            (GreedyCombiner(input="proba", classes=["fraud", "legit"]), X),
            (GreedyCombiner(), stack_outputs(list(X.T))),
        ]:
            with pytest.raises(
                ValueError, match=r"'legit' is more likely 'fraud'.*classes="
            ):
                model.fit(data, y)
        stated = GreedyCombiner(input="proba", classes=["legit", "fraud"])
        assert stated.fit(X, y).score(X, y) > 0.9

    @pytest.mark.parametrize("n_rows", [6, 20, 100, 3000])
    @pytest.mark.parametrize("n_classes", [2, 3, 6])
    def test_weak_members_and_few_rows_are_not_refused(self, n_rows, n_classes):
        for seed in range(20):
            probas, y = make_outputs(n_rows, n_classes, (0.2, 0.05, 0), seed)
            labels = np.array(list("abcdef"))[y]
            for X in (
                probas,
                np.vstack(
                    [
                        probas.argmax(axis=2)[:-n_classes],
                        np.tile(np.arange(n_classes)[:, None], 3),
                    ]
                ),
            ):
                assert len(FixedRuleCombiner().fit(X, labels).classes_) == n_classes

    def test_a_member_that_favours_a_rare_class_is_not_refused(self):
        rng = np.random.default_rng(0)
        X, y = rng.normal(size=(3000, 1)), (rng.random(3000) < 0.05).astype(int)
        member = LogisticRegression(class_weight={0: 1, 1: 40}).fit(
            X + 0.2 * y[:, None], y
        )
        labels = np.array(["common", "rare"])[y]
        clf = FusionRuleClassifier([member], prefit=True).fit(
            X + 0.2 * y[:, None], labels
        )
        assert clf.score(X, labels) < 0.2

    @pytest.mark.parametrize("pattern", ["{}", "class_{}"])
    def test_numbered_text_is_read_by_name_or_as_label_encoder_does(self, pattern):
        probas, codes = make_outputs(240, 12, (5,))
        X, y = probas[:, 0], np.array([pattern.format(k) for k in codes])
        encoded = GaussianNB().fit(X, LabelEncoder().fit_transform(y))
        assert FusionRuleClassifier([encoded], prefit=True).fit(X, y).score(X, y) > 0.9
        clf = FusionRuleClassifier([GaussianNB().fit(X, y)], prefit=True)
        assert StackingClassifier([("e", clf)]).fit(X, y).score(X, y) > 0.9
        outputs = clf.fit().member_outputs(X)
        found = cross_val_predict(FixedRuleCombiner(), outputs, y, method="predict_proba")
        assert_allclose(found, clf.predict_proba(X))
        if pattern == "{}":
            by_name = FusionRuleClassifier([GaussianNB().fit(X, codes)], prefit=True)
            assert by_name.fit(X, y).score(X, y) > 0.9


class TestColumnsThatAreNoMembers:
    long = TABLE.stack().reset_index()
    numbered = pd.DataFrame(
        {
            "task": np.arange(300).repeat(4),
            "worker": np.tile(range(4), 300),
            "label": PROBAS.argmax(axis=2).ravel(),
        }
    )

    @pytest.mark.parametrize(
        "X",
        [
            TABLE.reset_index().reindex(range(302)),
            TABLE.assign(remark=np.resize(["check this", None, "typo", None], 300)),
            TABLE.assign(id=IDS, file=IDS),
            long,
            numbered,
            numbered.assign(worker=(numbered["task"] + numbered["worker"] + 1) % 300),
            stack_outputs(dict(TABLE.reset_index())),
        ],
        ids=[
            "ids",
            "remarks",
            "two ids",
            "long",
            "numbered",
            "overlapping ids",
            "stacked",
        ],
    )
    def test_they_are_refused(self, X):
        with pytest.raises(ValueError, match="from_long"):
            FixedRuleCombiner().fit(X)

    def test_labelling_rules_and_members_of_many_classes_are_not(self):
        rules = pd.DataFrame({c: Y.where(c == Y) for c in MOODS})
        assert FixedRuleCombiner().fit(rules).score(rules, Y) == 1
        rng = np.random.default_rng(0)
        y, guesses = rng.permutation(1000)[:100], rng.integers(1000, size=(100, 3))
        X = np.where(rng.random((100, 3)) < 0.8, y[:, None], guesses)
        assert FixedRuleCombiner().fit(X).score(X, y) > 0.8


@pytest.mark.parametrize(
    "call",
    [
        rank_consensus,
        conjunction_coefficient,
        lambda ranks: rank_distance(*ranks),
        lambda ranks: majority_graph(np.squeeze(ranks)),
    ],
)
def test_lists_of_class_ids_are_no_ranks(call):
    with pytest.raises(ValueError, match=r"rank 7.*top_k_to_ranks.*scores_to_ranks"):
        call([[[7, 2, 5]], [[7, 5, 2]]])


@pytest.mark.parametrize("shuffle", [False, True])
def test_stacking_takes_under_twice_its_result(shuffle):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.dirichlet([1, 1, 1], 20_000), columns=MOODS, dtype="float32")
    frame.index = frame.index.map("id{}".format)
    frames = [
        frame.sample(frac=1, random_state=m) if shuffle else frame.copy()
        for m in range(30)
    ]
    assert peak_bytes(stack_outputs, frames) < 2 * 30 * frame.size * 8
