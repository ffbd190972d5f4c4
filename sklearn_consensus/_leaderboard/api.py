"""Score the members and some combiners, and compare each with the best member."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._combiners.adapter import needs_training, refuse_lost_order
from .._core.docs import shared_docs
from .._decision.classifier import deciding_as
from .._ensemble.base import kept_record
from .._held_out.cross_fit import cross_fit
from .._held_out.splitting import check_cv_option
from .._validation.options import check_count, check_share
from .baseline import beats_baseline, score_baseline
from .board import Leaderboard
from .combiners import check_combiners, predict_folds, split_table, splits_for
from .contributions import choose_members, measure_contributions, ready_for_refits
from .guesses import guess_classes
from .metrics import make_metric
from .ranking import Entries, order_rows, score_entries
from .reading import as_table, find_ensemble, read_record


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
    label_probability: ArrayLike | None = None,
    max_contributions: int | None = 15,
    input: str = "auto",
    classes: ArrayLike | None = None,
    missing_values: Any = np.nan,
) -> Leaderboard:
    """Score every member and some combiners, with confidence intervals.

    No member is fitted or called. Combiners that learn are scored out of fold. The
    intervals allow for the best member being chosen on the rows that score it. See
    :ref:`leaderboard`.

    Parameters
    ----------
    outputs : MemberOutputs, array-like or ensemble
        The members' outputs on samples that they were not trained on, in any form that a
        combiner takes. Or an ensemble fitted with ``keep_outputs=True``, which brings its
        y, groups and sample weights.
    y : array-like of shape (n_samples,), default=None
        True labels. Some may be None, if the labelled rows are a random sample or
        have a ``label_probability``. Accuracy then uses the other rows too, by
        prediction-powered inference.
    combiners : list or dict, default=None
        Combiners, other classifiers or names of rules, as in :func:`compare_rules`. None
        is the default combiner and the plain mean. An ensemble's combiner always
        comes first, as "ensemble", and takes the place of the default one. Give a random
        classifier a ``random_state``. A frozen one must not have seen these rows.
    scoring : str or callable, default="accuracy"
        One scikit-learn scorer. An answer counts as probabilities of 0 and 1.
    confidence_level : float, default=0.95
        Probability with which each interval holds the true value. Those of the gains all
        hold together.
    cv : "auto", int, splitter or iterable, default="auto"
        The folds in which combiners that learn are scored. See :ref:`folds`. "auto"
        follows the folds that made the outputs, if they come from an ensemble or from
        :func:`cross_val_outputs`.
    groups : array-like of shape (n_samples,), default=None
        Samples that belong together. They stay in one fold, and count as one observation
        in the intervals.
    sample_weight : array-like of shape (n_samples,), default=None
        How much each sample counts, in the scores and in what combiners learn.
    $label_probability
    max_contributions : int or None, default=15
        Each contribution fits the first combiner again in every fold. So only this many
        members get one, and the others NaN. They are those that the combiner weighs most,
        or else those with most answers, and then the best scores. None is all members.
    $reading

    Returns
    -------
    Leaderboard
        A dict of columns, best row first, which prints as a table and has ``plot``.
        Rows with too few labels to be ranked come last.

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
        record = read_record(
            outputs, y, input, classes, missing_values, sample_weight, groups
        )
    elif any(given is not None for given in (y, groups, sample_weight, classes)):
        raise ValueError(
            "An ensemble brings its own y, groups, sample_weight and classes, so leave "
            "those out. To score its members on other rows, pass "
            "ensemble.member_outputs(X) and y. For other labels of the same rows, pass "
            "ensemble.held_out_outputs_ and y."
        )
    else:
        record = kept_record(ensemble)
    table = as_table(record, label_probability)
    first = None if ensemble is None else deciding_as(outputs, ensemble.combiner_)
    named = check_combiners(combiners, first, table)
    models = [combiner for _, combiner in named]
    if models and max_contributions != 0:
        models[0] = ready_for_refits(models[0])
    refuse_lost_order(models, record.order)
    metric = make_metric(scoring, table, guess_classes(table))

    splits = split_table(table, cv, ensemble) if any(map(needs_training, models)) else []
    fitted: list[Any] = [
        cross_fit(m, table, splits_for(m, table, splits)) for m in models
    ]
    if models:  # The contributions need the first combiner's folds again.
        fitted[0] = list(fitted[0])
    entries = Entries(metric, [predict_folds(f, metric.needs_probas) for f in fitted])
    columns, best = score_entries(entries, confidence_level)

    members = table.outputs.members
    contributions = np.full((len(entries), 3), np.nan)
    if models:
        chosen = choose_members(fitted[0], columns, len(members))[:max_contributions]
        found = measure_contributions(
            models[0], fitted[0], entries[len(members)], chosen, metric, splits
        )
        for member, lost in found.items():
            contributions[member] = lost.value, *lost.interval(confidence_level)
    columns = {
        "name": np.array(members + [name for name, _ in named]),
        "kind": np.repeat(["member", "combiner"], [len(members), len(named)]),
        **columns,
        "contribution": contributions[:, 0],
        "contribution_low": contributions[:, 1],
        "contribution_high": contributions[:, 2],
    }

    order, baseline = order_rows(columns, best), score_baseline(metric)
    return Leaderboard(
        {key: column[order] for key, column in columns.items()},
        scoring=scoring if isinstance(scoring, str) else "score",
        confidence_level=confidence_level,
        best_member=None if best is None else members[best],
        n_labelled=table.count_labelled(table.rows),
        n_samples=len(table.y),
        baseline=baseline.estimate.value,
        beats_baseline=beats_baseline(entries, baseline, confidence_level),
        uses_unlabelled_rows=metric.guesses is not None,
    )
