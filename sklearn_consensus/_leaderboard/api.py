"""Score the members and some combiners, and compare each with the best member."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.nesting import is_estimator
from .._combiners.adapter import check_combiner, needs_training
from .._combiners.calibrated import CalibratedPoolCombiner
from .._core.docs import shared_docs
from .._core.warn import hold_back_warnings
from .._ensemble.base import BaseEnsemble, kept_record
from .._evaluation.comparison import name_rules
from .._held_out.cross_fit import follow_folds
from .._held_out.splitting import Split, check_cv_option, is_auto, make_splits
from .._members.capabilities import is_frozen
from .._members.cloning import clone_model
from .._members.estimator_list import NamedEstimators
from .._members.fitting.encoding import encode_if_needed
from .._validation.labels import preview
from .._validation.options import check_count, check_share
from .answers import (
    MemberPredictions,
    Predictions,
    answer_out_of_fold,
    answered_rows,
    on_common_rows,
)
from .board import Leaderboard
from .intervals import Estimate, difference_interval, score_interval
from .metrics import ScoreEstimator, make_metric
from .table import Table, as_table, find_ensemble, read_labelled_table


@shared_docs
def leaderboard(
    outputs: Any,
    y: ArrayLike | None = None,
    *,
    combiners: Any = None,
    scoring: Any = "accuracy",
    confidence_level: float = 0.95,
    cv: Any = "auto",
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    max_contributions: int | None = 15,
    input: str = "auto",
    classes: ArrayLike | None = None,
    missing_values: Any = np.nan,
) -> Leaderboard:
    """Score every member and some combiners, with confidence intervals.

    No member is fitted or called. Combiners that learn are scored out of fold. The best
    member is chosen on the rows that score it, which flatters it, so the others' gains
    tend to be too low. See :ref:`leaderboard`.

    Parameters
    ----------
    outputs : MemberOutputs, array-like or ensemble
        The members' outputs on samples that they were not trained on, in any form that a
        combiner takes. Or an ensemble fitted with ``keep_outputs=True``, which brings its
        own y, groups and sample weights.
    y : array-like of shape (n_samples,), default=None
        True labels. Some may be None, if the labelled rows are a random sample. Accuracy
        then uses the other rows too, by prediction-powered inference.
    combiners : list or dict, default=None
        Combiners, other classifiers or names of rules, as in :func:`compare_rules`. None
        is the default combiner and the plain mean. An ensemble's own combiner always
        comes first, as "ensemble", and takes the place of the default one. Give a random
        classifier a ``random_state``. A frozen one must not have seen these rows.
    scoring : str or callable, default="accuracy"
        One scikit-learn scorer. An answer counts as probabilities of 0 and 1.
    confidence_level : float, default=0.95
        Probability with which each interval holds the true value.
    cv : "auto", int, splitter or iterable, default="auto"
        The folds in which combiners that learn are scored. See :ref:`folds`. "auto"
        follows the folds that made the outputs, if they come from an ensemble or from
        :func:`cross_val_outputs`.
    groups : array-like of shape (n_samples,), default=None
        Samples that belong together. They stay in one fold, and count as one observation
        in the intervals.
    sample_weight : array-like of shape (n_samples,), default=None
        How much each sample counts, in the scores and in what combiners learn.
    max_contributions : int or None, default=15
        Each contribution fits the first combiner again in every fold. So only this many
        members get one, and the others NaN. They are those that the combiner weighs most,
        or else those with most answers, and then the best scores. None is all members.
    $reading

    Returns
    -------
    Leaderboard
        A dict of columns, best row first, which prints as a table and has ``plot``.
        Members with under half as many labelled answers as the busiest come last, and
        none of them counts as the best member.

    See Also
    --------
    cross_val_outputs : The outputs of models that are yet to be fitted.
    class_shares : The share of each class, from a few labels.
    compare_rules : Scores fold by fold, from new fits of the members.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.svm import SVC
    >>> from sklearn_consensus import cross_val_outputs, leaderboard
    >>> X, y = load_iris(return_X_y=True)
    >>> board = leaderboard(cross_val_outputs([GaussianNB(), SVC()], X, y), y)
    >>> board.best_member
    'svc'
    >>> bool((board["gain_low"] > 0).any())  # Does anything clearly beat it?
    False
    """
    check_share(confidence_level, "confidence_level")
    check_cv_option(cv)
    if max_contributions not in (None, 0):
        check_count(max_contributions, "max_contributions, if not None or 0,")
    if (ensemble := find_ensemble(outputs)) is None:
        table = read_labelled_table(
            outputs, y, input, classes, missing_values, sample_weight, groups
        )
    elif any(own is not None for own in (y, groups, sample_weight, classes)):
        raise ValueError(
            "An ensemble brings its own y, groups, sample_weight and classes, so leave "
            "those out. To score its members on other rows, pass "
            "ensemble.member_outputs(X) and y. For other labels of the same rows, pass "
            "ensemble.held_out_outputs_ and y."
        )
    else:
        table = as_table(kept_record(ensemble))
    named = _check_combiners(combiners, ensemble, table)
    metric = make_metric(scoring, table)

    splits = []
    if any(needs_training(combiner) for _, combiner in named):
        splits = _split_table(table, cv, ensemble)
    rows = answered_rows(table.outputs)
    combined = [
        answer_out_of_fold(combiner, table, splits, rows, metric.needs_probas)
        for _, combiner in named
    ]
    columns, best, has_few_answers = _score_all(
        [answers for answers, _ in combined], metric, confidence_level
    )

    members = table.outputs.members
    columns["contribution"] = np.full(len(members) + len(named), np.nan)
    if named:
        answers, weights = combined[0]
        keys = [columns[key][: len(members)] for key in ("score", "answered")]
        for m in np.lexsort(-np.array([*keys, weights]))[:max_contributions]:
            columns["contribution"][m] = _contribution(
                named[0][1], m, answers, metric, splits
            )
    columns = {
        "name": np.array(members + [name for name, _ in named]),
        "kind": np.repeat(["member", "combiner"], [len(members), len(named)]),
    } | columns
    comes_last = np.append(has_few_answers, np.zeros(len(named), bool))
    order = np.lexsort((-columns["low"], -columns["score"].round(12), comes_last))
    return Leaderboard(
        {key: column[order] for key, column in columns.items()},
        scoring=scoring if isinstance(scoring, str) else "score",
        confidence_level=confidence_level,
        best_member=None if best is None else members[best],
        n_labelled=int(table.labelled(np.arange(len(table.y))).sum()),
        n_samples=len(table.y),
    )


def _split_table(table: Table, cv: Any, ensemble: BaseEnsemble | None) -> list[Split]:
    """Return the folds in which combiners are scored."""
    if is_auto(cv):
        if table.splits is None and table.outputs.folds is None:
            raise ValueError(
                "This ensemble was saved by sklearn-consensus 0.3, which did not record "
                "the rows that each fold trained on, so a combiner could be trained on "
                "the future. Fit the ensemble again, or pass a cv for its held-out rows."
            )
        if splits := follow_folds(table):
            return splits
        if ensemble is not None and table.splits == []:  # Its members came fitted.
            cv = ensemble.cv
    by_group = {} if table.groups is None else {"groups": table.groups}
    return make_splits(cv, table.y[:, None], table.y, by_group)


def _check_combiners(
    combiners: Any, ensemble: BaseEnsemble | None, table: Table
) -> NamedEstimators:
    """Return checked clones, by name."""
    first = [] if ensemble is None else [("ensemble", ensemble.combiner_)]
    if combiners is None:
        first = first or [("calibrated pool", CalibratedPoolCombiner())]
        combiners = {"mean": "sum"}
    members, checked = table.outputs.members, []
    for name, combiner in first + name_rules(combiners):
        combiner = clone_model(combiner) if is_estimator(combiner) else combiner
        check_combiner(combiner, members, members, has_y=True)
        checked.append((name, encode_if_needed(combiner, table.outputs.classes)))
    return checked


def _score_all(
    combined: Sequence[Predictions], metric: ScoreEstimator, confidence_level: float
) -> tuple[dict[str, np.ndarray], int | None, np.ndarray]:
    """Return columns for the members and combiners, and `_find_best`'s result."""
    table = metric.table
    members, n_members = (
        MemberPredictions(table.outputs, metric.needs_probas),
        len(table.outputs.members),
    )
    best, has_few_answers = _find_best([members[m] for m in range(n_members)], metric)
    rival = None if best is None else members[best]
    of_rival = None if rival is None else metric.estimate(rival)

    def compare(answers: Predictions, own: Estimate) -> tuple[float, float, float]:
        if rival is None or of_rival is None:
            return math.nan, math.nan, math.nan
        first, second = on_common_rows(answers, rival)
        own = own if len(first.rows) == len(answers.rows) else metric.estimate(first)
        other = (
            of_rival if len(first.rows) == len(rival.rows) else metric.estimate(second)
        )
        return own.value - other.value, *difference_interval(own, other, confidence_level)

    rows = []
    for i in range(n_members + len(combined)):
        answers = members[i] if i < n_members else combined[i - n_members]
        own = metric.estimate(answers)
        gain = (0.0, 0.0, 0.0) if i == best else compare(answers, own)
        answered = len(answers.rows) / len(table.y)
        rows.append((own.value, *score_interval(own, confidence_level), *gain, answered))
    names = "score", "low", "high", "gain", "gain_low", "gain_high", "answered"
    columns = dict(zip(names, np.transpose(rows), strict=True))
    if np.isnan(columns["score"]).all():
        unseen = np.setdiff1d(np.arange(len(metric.classes)), table.y)
        raise ValueError(
            "Nothing could be scored. "
            + (
                f"No labelled row has the classes {preview(metric.classes[unseen])}, "
                "which scoring may need. If they mean no answer, list them in "
                "missing_values. Otherwise label more rows, or use 'accuracy' or "
                "'neg_log_loss'."
                if len(unseen)
                else "Too few labelled rows have an answer. Label more rows."
            )
        ) from getattr(metric, "failure", None)
    return columns, best, has_few_answers


def _find_best(
    members: Sequence[Predictions], metric: ScoreEstimator
) -> tuple[int | None, np.ndarray]:
    """Return the best member, and those with so few answers that they may be lucky."""
    scores = np.array([metric.score(own) for own in members]).round(12)
    counts = np.array([metric.table.labelled(own.rows).sum() for own in members])
    counts[np.isnan(scores)] = 0
    has_few_answers = counts < counts.max() / 2
    best = int(np.lexsort((-counts, -scores, has_few_answers))[0])
    return best if counts.any() else None, has_few_answers


def _contribution(
    combiner: Any,
    member: int,
    answers: Predictions,
    metric: ScoreEstimator,
    splits: list[Split],
) -> float:
    """Return what the score of ``answers`` loses if the combiner lacks one member."""
    table = metric.table
    others = np.delete(np.arange(table.outputs.shape[1]), member)
    if is_frozen(combiner) or not len(others):
        return math.nan
    fewer = replace(table, outputs=table.outputs.take(members=others))
    combiner = clone_model(combiner)
    try:
        check_combiner(combiner, table.outputs.members, fewer.outputs.members, True)
        with hold_back_warnings():
            without, _ = answer_out_of_fold(
                combiner, fewer, splits, answers.rows, metric.needs_probas
            )
    except ValueError:  # It cannot do without this member, as when no other has weight.
        return math.nan
    return metric.score(answers) - metric.score(without)
