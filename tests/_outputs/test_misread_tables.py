"""Tables that could be misread are refused, and the advice of each error is right."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.model_selection import GridSearchCV

from sklearn_consensus import (
    DawidSkeneCombiner,
    DecisionClassifier,
    FixedRuleCombiner,
    MemberOutputs,
    RankCombiner,
    RejectOptionClassifier,
    class_shares,
    fuse,
    krippendorff_alpha,
    leaderboard,
    pairwise_diversity,
    rank_consensus,
    stack_outputs,
)

MOODS = np.array(["negative", "neutral", "positive"])


def make_panel(labels=MOODS, n_samples=300, n_members=3, skill=0.6, seed=0):
    rng, labels = np.random.default_rng(seed), np.asarray(labels)
    y = rng.integers(len(labels), size=n_samples)
    guesses = rng.integers(len(labels), size=(n_samples, n_members))
    votes = np.where(rng.random(guesses.shape) < skill, y[:, None], guesses)
    table = pd.DataFrame(labels[votes], columns=list("pqrstuvw")[:n_members])
    return table, pd.Series(labels[y])


TABLE, Y = make_panel()


def as_log(table):
    log = table.stack().dropna().reset_index()
    return [column for _, column in log.items()]


def answers(X, y=None, **options):
    return DawidSkeneCombiner(**options).fit(X, y).predict_proba(X)


def through_csv(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


every_form = pytest.mark.parametrize(
    "form",
    [
        lambda table, **options: table,
        lambda table, **options: stack_outputs(dict(table), **options),
        lambda table, **options: MemberOutputs.from_long(*as_log(table), **options),
    ],
    ids=["table", "stacked", "long"],
)
learners_and_scorers = pytest.mark.parametrize(
    "call",
    [
        answers,
        lambda *data, **options: leaderboard(*data, combiners=[], **options)["score"],
        lambda *data, **options: class_shares(*data, **options)["share"],
        lambda *data, **options: pairwise_diversity(
            *data, measure="correlation", **options
        ),
    ],
    ids=["fit", "leaderboard", "shares", "diversity"],
)


class TestStrays:
    few = Y.where(Y.index % 5 == 0)

    @every_form
    @learners_and_scorers
    def test_a_word_for_no_label_in_y(self, form, call):
        X, y = form(TABLE), self.few.fillna("unknown")
        with pytest.raises(ValueError, match=r"no member.*missing_values=\['unknown'\]"):
            call(X, y)
        assert_allclose(call(X, y, missing_values=["unknown"]), call(X, self.few))

    def test_a_word_for_no_label_in_score(self):
        y = self.few.fillna("unknown")
        with pytest.raises(ValueError, match=r"missing_values=\['unknown'\]"):
            DawidSkeneCombiner().fit(TABLE).score(TABLE, y)
        combiner = DawidSkeneCombiner(missing_values=["unknown"]).fit(TABLE)
        assert combiner.score(TABLE, y) == combiner.score(TABLE, self.few) > 0.7

    @pytest.mark.parametrize(
        "wrap",
        [
            lambda combiner: DecisionClassifier(combiner, scoring="f1_macro", cv=2),
            lambda combiner: RejectOptionClassifier(combiner, max_risk=0.3, cv=2),
        ],
    )
    def test_a_word_for_no_label_in_a_wrapper(self, wrap):
        y = self.few.fillna("unknown")
        with pytest.raises(ValueError, match=r"missing_values=\['unknown'\]"):
            wrap(FixedRuleCombiner()).fit(TABLE, y)
        with pytest.raises(ValueError, match=r"missing_values=\['unknown'\]"):
            wrap(DawidSkeneCombiner()).fit(TABLE, Y).score(TABLE, y)
        model = wrap(FixedRuleCombiner(missing_values=["unknown"])).fit(TABLE, y)
        expected = wrap(FixedRuleCombiner()).fit(TABLE, self.few).score(TABLE, self.few)
        assert model.score(TABLE, y) == expected > 0.7

    @learners_and_scorers
    def test_y_has_another_name_for_a_class(self, call):
        X = TABLE.replace("neutral", "neu")
        with pytest.raises(ValueError, match=r"y holds \['neutral'\].*another name"):
            call(X, Y)
        assert_allclose(call(X, Y.replace("neutral", "neu")), call(TABLE, Y))

    @every_form
    def test_a_member_counts_from_one(self, form):
        table, _ = make_panel(range(3))
        shifted = table.assign(q=table["q"] + 1)
        with pytest.raises(ValueError, match=r"member 'q' gives \[3\].*counts them"):
            answers(form(shifted))
        assert_allclose(answers(form(shifted.assign(q=shifted["q"] - 1))), answers(table))

    def test_a_column_of_one_remark(self):
        X = TABLE.assign(remark=np.where(Y.index % 9, None, "check this"))
        with pytest.raises(ValueError, match=r"'remark' gives.*remarks, drop it"):
            answers(X)
        assert_allclose(answers(X.drop(columns="remark")), answers(TABLE))

    @pytest.mark.parametrize("n_replies", [6, 200])
    @every_form
    def test_unparsed_replies(self, form, n_replies):
        X, gaps = TABLE.copy(), TABLE.copy()
        for i in range(n_replies):
            X.iloc[i, i % 3], gaps.iloc[i, i % 3] = f"As a model, I think {i}", None
        with pytest.raises(ValueError, match=r"As a model.*handle_unknown='ignore'"):
            answers(form(X))
        with pytest.raises(ValueError, match=r"As a model.*handle_unknown='ignore'"):
            answers(form(X, classes=MOODS), classes=MOODS)
        options = {"classes": MOODS, "handle_unknown": "ignore"}
        outputs = form(X, **options)
        if not isinstance(outputs, MemberOutputs):
            outputs = stack_outputs([stack_outputs(dict(X))], **options)
        assert_allclose(answers(outputs), answers(gaps))

    @every_form
    def test_stating_the_classes_ends_it(self, form):
        X, classes = (
            TABLE.assign(q=TABLE["q"].mask(Y.index < 40, "rare")),
            [*MOODS, "rare"],
        )
        with pytest.raises(ValueError, match="list all classes in classes="):
            answers(form(X))
        assert_allclose(answers(form(X), classes=classes), answers(X, classes=classes))
        assert answers(X, classes=classes).shape == (300, 4)

    def test_fixed_rules_and_alpha_are_exempt(self):
        X = TABLE.assign(q=TABLE["q"].mask(Y.index < 40, "rare"))
        for combiner in (FixedRuleCombiner(rule="vote"), RankCombiner()):
            assert combiner.fit(X).score(X, Y) > 0.7
        assert 0.2 < krippendorff_alpha(X) < krippendorff_alpha(TABLE)

    def test_classes_that_the_outputs_state_do_not_vouch_for_y(self):
        X, y = stack_outputs(dict(TABLE), classes=MOODS), self.few.fillna("unknown")
        with pytest.raises(ValueError, match=r"missing_values=\['unknown'\]"):
            answers(X, y)
        assert_allclose(answers(X, y, missing_values=["unknown"]), answers(X, self.few))

    def test_a_member_that_is_added_later(self):
        new = TABLE["r"].replace("neutral", "neu")
        stated = stack_outputs(dict(TABLE[["p", "q"]]), classes=MOODS)
        with pytest.raises(ValueError, match=r"Only member 'r' gives \['neu'\]"):
            answers(stack_outputs({"old": stated, "r": new}))
        frame = pd.DataFrame(np.asarray(stated)[:, 0], columns=MOODS)
        for old in (frame, stack_outputs([frame])):
            for added in (new, stack_outputs({"r": new})):
                with pytest.raises(ValueError, match=r"\['neu'\].*Correct them"):
                    stack_outputs({"old": old, "r": added})
            assert stack_outputs({"old": old, "r": TABLE["r"]}).shape == (300, 2, 3)

    def test_replies_beside_numbers(self):
        table, _ = make_panel(range(3))
        X = table.astype(object).mask(np.eye(300, 3, dtype=bool), "I cannot say")
        with pytest.raises(ValueError, match="handle_unknown='ignore'"):
            answers(X)
        outputs = stack_outputs(dict(X), classes=range(3), handle_unknown="ignore")
        assert_allclose(answers(outputs), answers(table.mask(X == "I cannot say")))

    def test_a_rare_class_is_kept(self):
        X = TABLE.assign(q=TABLE["q"].mask(Y.index % 40 == 1, "rare"))
        assert answers(X, Y.mask(Y.index % 50 == 2, "rarer")).shape == (300, 5)

    def test_our_folds_are_not_checked_again(self):
        X = TABLE.assign(q=TABLE["q"].mask(Y.index % 5 == 1, "rare"))
        X.loc[1, "p"] = "rare"  # One fold lacks the second source.
        search = GridSearchCV(DawidSkeneCombiner(), {"max_iter": [9]}, cv=2)
        board = leaderboard(X, Y, combiners={"search": search}, max_contributions=0)
        assert board["score"].min() > 0.5


def test_ratings_on_a_fine_scale_are_no_ids():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(1000, size=(40, 1)) + rng.integers(200, size=(40, 3)))
    X = X.mask(np.eye(40, 3, dtype=bool))
    stated = krippendorff_alpha(X, classes=range(1200))
    assert_allclose(krippendorff_alpha(X), stated)
    assert_allclose(krippendorff_alpha(X / 7, input="label"), stated)
    with pytest.raises(ValueError, match="does not look like a member"):
        krippendorff_alpha(X.reset_index())


class TestIgnoringUnknownAnswers:
    def test_ratings_beside_text_and_fractions(self):
        replies = ["4", "4.0", " 5.", "3.5", "I cannot say", None]
        options = {"classes": range(1, 6), "handle_unknown": "ignore"}
        expected = stack_outputs([[4, 4, 5, None, None, None]], classes=range(1, 6))
        assert_array_equal(stack_outputs([replies], **options), expected)
        assert_array_equal(stack_outputs([[4, 4, 5, 3.5, 9, None]], **options), expected)
        long = MemberOutputs.from_long(range(6), ["p"] * 6, replies, **options)
        assert_array_equal(long, expected)

    def test_probabilities_are_not_taken_for_unknown_answers(self):
        column = ["0.2", "0.9", "error", "1.0"]
        options = {"classes": [0, 1], "handle_unknown": "ignore"}
        with pytest.raises((TypeError, ValueError), match="error"):
            stack_outputs([column], **options)
        outputs = stack_outputs([column], missing_values="error", **options)
        assert_allclose(np.asarray(outputs)[:, 0, 1], [0.2, 0.9, np.nan, 1])

    @pytest.mark.parametrize(
        ("entry", "options", "message"),
        [
            (["a"], {"classes": None}, "needs those"),
            (["a"], {"handle_unknown": "drop"}, "'error', 'ignore'"),
            (["yes", "no"], {}, r"None of the answers \['yes', 'no'\]"),
            (pd.DataFrame({"a": [0.5], "c": [0.5]}), {}, r"labels \['c'\]"),
        ],
    )
    def test_refusals(self, entry, options, message):
        options = {"classes": ["a", "b"], "handle_unknown": "ignore"} | options
        with pytest.raises(ValueError, match=message):
            stack_outputs([entry], **options)


@pytest.mark.parametrize("kind", [DawidSkeneCombiner, FixedRuleCombiner])
class TestFiles:
    def assert_clean(self, kind, X):
        assert_array_equal(kind().fit(X).predict(X), kind().fit(TABLE).predict(TABLE))

    def test_semicolons(self, kind):
        text = TABLE.to_csv(sep=";", index=False)
        for y in (None, Y):
            with pytest.raises(ValueError, match="sep=';'"):
                kind().fit(through_csv(text), y)
        self.assert_clean(kind, through_csv(text, sep=";"))

    @pytest.mark.parametrize("row", ["label,label,label", "v1,v2,v2", "p,q,r"])
    def test_a_second_header_row(self, kind, row):
        text = TABLE.to_csv(index=False).replace("\n", f"\n{row}\n", 1)
        with pytest.raises(ValueError, match=r"second header row.*skiprows=\[1\]"):
            kind().fit(through_csv(text))
        self.assert_clean(kind, through_csv(text, skiprows=[1]))

    def test_semicolons_in_one_file_for_each_member(self, kind):
        def read(**options):
            files = {name: TABLE[name].to_csv(sep=";") for name in TABLE}
            return stack_outputs({n: through_csv(f, **options) for n, f in files.items()})

        with pytest.raises(ValueError, match="sep=';'"):
            kind().fit(read())
        self.assert_clean(kind, read(sep=";", index_col=0))

    def test_a_rare_class_in_the_first_row(self, kind):
        X, y = TABLE.copy(), Y.mask(Y.index == 0, "rare")
        X.iloc[0] = "rare"
        assert "rare" in kind().fit(X, y).classes_

    def test_logs_joined_with_their_header_rows(self, kind):
        log = pd.concat(as_log(TABLE.rename("{:03}".format)), axis=1)
        log.columns = ["task", "judge", "answer"]
        log = through_csv(log[:90].to_csv(index=False) + log[90:].to_csv(index=False))
        with pytest.raises(ValueError, match=r"header rows\. Drop those rows"):
            MemberOutputs.from_long(*dict(log).values())
        log = log[log["task"] != "task"]
        self.assert_clean(kind, MemberOutputs.from_long(*dict(log).values()))

    def test_a_title_above_the_header_row(self, kind):
        text = "Results,,\n,,\n" + TABLE.to_csv(index=False)
        with pytest.raises(ValueError, match=r"Row 1 holds.*header row"):
            kind().fit(through_csv(text))
        self.assert_clean(kind, through_csv(text, skiprows=2))

    def test_a_row_of_totals(self, kind):
        X, _ = make_panel(range(3))
        X.loc["total"] = X.sum()
        with pytest.raises(ValueError, match=r"Row 300 holds.*totals"):
            kind().fit(X)
        assert kind().fit(X[:-1]).classes_.tolist() == [0, 1, 2]

    def test_semicolons_in_the_index(self, kind):
        text = TABLE.to_csv(sep=";")
        for call in (kind().fit, lambda frame: stack_outputs([frame])):
            with pytest.raises(ValueError, match=r"no columns.*sep=';'"):
                call(through_csv(text, index_col=0))
        self.assert_clean(kind, through_csv(text, index_col=0, sep=";"))

    def test_files_joined_with_their_header_rows(self, kind):
        X = through_csv(
            "".join(TABLE[i : i + 100].to_csv(index=False) for i in (0, 100, 200))
        )
        with pytest.raises(ValueError, match=r"Row 100 holds \['p', 'q', 'r'\]"):
            kind().fit(X)
        self.assert_clean(kind, X[X["p"] != "p"])


class TestSpellings:
    genotypes = ("AA", "Aa", "aa")

    @every_form
    @pytest.mark.parametrize("n_samples", [12, 100, 1000])
    def test_genotypes(self, form, n_samples):
        X, _ = make_panel(self.genotypes, n_samples)
        with pytest.raises(ValueError, match=r"differ only in spelling.*classes="):
            FixedRuleCombiner().fit(form(X))
        codes, _ = make_panel(range(3), n_samples)
        outputs = form(X, classes=self.genotypes)
        assert_allclose(answers(outputs, classes=self.genotypes), answers(codes))

    def test_y_is_a_source(self):
        X, y = make_panel(self.genotypes)
        with pytest.raises(ValueError, match="differ only in spelling"):
            leaderboard(X[["p"]].replace("aa", "b"), y.replace("aa", "b"))

    def test_one_member_with_three_spellings_of_its_only_class(self):
        with pytest.raises(ValueError, match="differ only in spelling"):
            stack_outputs([self.genotypes])
        assert stack_outputs([["No", "no"]]).shape == (2, 1, 1)

    def test_one_stated_spelling_merges_them(self):
        X = pd.concat([TABLE[:150], TABLE[150:].map(str.title)])
        with pytest.raises(ValueError, match="only one if they mean the same"):
            answers(X)
        assert_allclose(answers(X, classes=MOODS), answers(TABLE))

    @every_form
    @pytest.mark.parametrize("share", [0.01, 0.1, 0.4])
    def test_habits_and_stray_typing_merge(self, form, share):
        for seed in range(8):
            table, _ = make_panel(["no", "yes"], 100, 5, seed=seed)
            slips = np.random.default_rng(seed).random(table.shape) < share
            X = table.mask(slips, table.map(str.title)).assign(p=table["p"].str.upper())
            combiner = FixedRuleCombiner().fit(form(X))
            assert len(combiner.classes_) == 2

    @every_form
    @pytest.mark.parametrize("respell", ["{}.0".format, " {}".format, "{}.".format])
    def test_spaces_full_stops_and_decimals_always_merge(self, form, respell):
        table, _ = make_panel(["1", "18", "20"])
        X = pd.concat([table[:200], table[200:].map(respell)])
        assert_allclose(answers(form(X)), answers(table))


class TestEntriesForOneClass:
    frame = pd.DataFrame({"yes": [0.35], "Yes": [0.25], "no": [0.4]})

    def test_columns_that_match_one_stated_class_are_added(self):
        for frame in (self.frame, self.frame.add_prefix("p_")):
            outputs = stack_outputs([frame], classes=["yes", "no"])
            assert_allclose(outputs, [[[0.4, 0.6]]])
        outputs = stack_outputs([self.frame])
        for kind in (FixedRuleCombiner, RankCombiner):
            combiner = kind(classes=["yes", "no"]).fit(outputs)
            assert combiner.predict(outputs).tolist() == ["yes"]

    @pytest.mark.parametrize("headings", [["4", " 4", "5"], ["4", "4", "5"]])
    @pytest.mark.parametrize("classes", [None, [4, 5], ["4", "5"]])
    def test_columns_that_differ_only_in_spaces_are_added(self, headings, classes):
        outputs = stack_outputs([self.frame.set_axis(headings, axis=1)], classes=classes)
        assert_allclose(outputs, [[[0.6, 0.4]]])

    def test_stated_classes_stay_apart(self):
        frame = self.frame.set_axis(["a", " a", "b"], axis=1)
        outputs = stack_outputs([frame], classes=list(frame))
        assert_allclose(outputs, [[[0.25, 0.35, 0.4]]])


class TestTransposed:
    @pytest.mark.parametrize(
        "call",
        [
            answers,
            krippendorff_alpha,
            lambda X: leaderboard(X, Y.to_numpy(), combiners=[])["score"],
            lambda X: class_shares(X, Y.to_numpy())["share"],
        ],
    )
    def test_it_is_refused(self, call):
        expected, outputs = call(TABLE), stack_outputs(dict(TABLE))
        for X in (TABLE.T, TABLE.to_numpy().T):
            with pytest.raises(
                ValueError, match=r"300 members and 3 samples.*table\.transpose"
            ):
                call(X)
            assert_allclose(call(X.T), expected)
        X = np.asarray(outputs).transpose(1, 0, 2)
        with pytest.raises(ValueError, match=r"array.transpose\(1, 0, 2\)"):
            call(X)
        assert_allclose(call(X.transpose(1, 0, 2)), expected, atol=1e-6)

    def test_beside_a_y_with_ids(self):
        with pytest.raises(ValueError, match="looks transposed"):
            answers(TABLE.T, Y)
        with pytest.raises(ValueError, match=r"X has \['p', 'q', 'r'\]. Index both"):
            answers(TABLE.T, Y[::5])

    def test_many_members_on_few_samples(self):
        X, expected = TABLE.T, TABLE.mode().iloc[0].tolist()
        outputs = stack_outputs(dict(X))
        assert FixedRuleCombiner().fit(outputs).predict(outputs).tolist() == expected
        assert FixedRuleCombiner().fit(X, expected).predict(X).tolist() == expected
        assert FixedRuleCombiner().fit(X[:1]).predict(X).tolist() == expected


class TestCounts:
    panel = make_panel(n_members=6)[0].mask(np.eye(300, 6, dtype=bool))
    counts = pd.DataFrame(
        {
            c: column.sum(axis=1)
            for c, column in zip(MOODS, map(panel.eq, MOODS), strict=True)
        }
    )

    @pytest.mark.parametrize("call", [answers, krippendorff_alpha])
    def test_they_are_refused(self, call):
        for X in (self.counts, self.counts.to_numpy(), self.counts.replace(0, np.nan)):
            with pytest.raises(ValueError, match=r"counts of votes.*sum to about 6"):
                call(X)

    def test_the_advice(self):
        counts = self.counts.replace(0, np.nan)
        outputs = stack_outputs([counts.fillna(0).div(counts.sum(axis=1), axis=0)])
        assert_allclose(
            FixedRuleCombiner().fit(outputs).predict_proba(outputs),
            FixedRuleCombiner().fit(self.panel).predict_proba(self.panel),
        )
        votes = pd.DataFrame(
            [
                pd.Series(counts.columns.repeat(row))
                for row in counts.fillna(0).to_numpy(int)
            ]
        )
        assert_allclose(krippendorff_alpha(votes), krippendorff_alpha(self.panel))

    def test_counts_with_gaps_of_votes_that_mostly_agree(self):
        votes = make_panel(skill=0.9)[0].stack()
        counts = votes.groupby(level=0).value_counts().unstack()
        for X in (counts, counts.fillna(0).astype(int).astype(str)):
            with pytest.raises(ValueError, match="counts of votes"):
                krippendorff_alpha(X)

    @pytest.mark.parametrize("ratings", [[1, 2], [1, 2, 3], [2, 4, 4, 5, 5]])
    def test_a_crowd_with_three_ratings_a_task_is_not_counts(self, ratings):
        X = make_panel(ratings, n_members=8, skill=0.4)[0]
        X = X.where(np.random.default_rng(0).random(X.shape).argsort(axis=1) < 3)
        assert_allclose(answers(X), answers(X, classes=np.unique(ratings)))

    def test_members_that_seldom_change_their_answer_are_not_counts(self):
        X = (np.random.default_rng(0).random((300, 3)) < [0.99, 0.02, 0.02]).astype(int)
        assert FixedRuleCombiner().fit(X).predict(X).mean() < 0.1


class TestOtherNumbers:
    logits = np.random.default_rng(0).normal(size=(2, 6, 3)) * 3

    @pytest.mark.parametrize(
        "values", [logits, logits - 20, logits + 20, np.log(softmax(logits, axis=-1))]
    )
    def test_logits(self, values):
        frames = [pd.DataFrame(v, columns=MOODS) for v in values]
        for call in (
            lambda: stack_outputs(frames),
            lambda: stack_outputs(list(values)),
            lambda: answers(values.swapaxes(0, 1)),
            lambda: fuse(values),
        ):
            with pytest.raises(ValueError, match=r"softmax\(values, axis=-1\)"):
                call()
        for frame in frames:
            frame[:] = softmax(frame, axis=-1)
        expected = softmax(self.logits, axis=-1).swapaxes(0, 1)
        assert_allclose(stack_outputs(frames), expected)

    def test_logits_of_which_some_look_like_probabilities(self):
        frame = pd.DataFrame({"a": [0.5, -1.2], "b": [2.25, -3.5], "c": [0.3, 4.1]})
        with pytest.raises(ValueError, match="softmax"):
            stack_outputs([frame])

    def test_extra_axes(self):
        images = softmax(self.logits, axis=-1).reshape(2, 1, 2, 3, 3)
        for call in (
            lambda: stack_outputs(list(images)),
            lambda: stack_outputs(images),
            lambda: answers(images),
            lambda: fuse(images),
        ):
            with pytest.raises(ValueError, match=r"p.reshape\(-1, n_classes\)"):
                call()
        outputs = stack_outputs([p.reshape(-1, 3) for p in images])
        assert_array_equal(fuse(outputs).winner, images.mean(axis=0).argmax(-1).ravel())

    def test_nan_among_ranks(self):
        ranks = np.array([[[np.nan, 1, 2]], [[2, 1, 3]], [[np.nan, 2, 1]]])
        with pytest.raises(ValueError, match=r"inf.*last place.*not supported"):
            rank_consensus(ranks)
        last = rank_consensus(np.nan_to_num(ranks, nan=np.inf))
        assert last.order.tolist() == [[1, 2, 0]]


def test_outputs_are_checked_after_pickling():
    X = TABLE.assign(q=TABLE["q"].mask(Y.index < 40, "rare"))
    with pytest.raises(ValueError, match="Only member 'q'"):
        answers(pickle.loads(pickle.dumps(stack_outputs(dict(X))[:200])))
