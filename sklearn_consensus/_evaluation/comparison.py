"""Cross-validate every member and every rule from one set of fits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from .._base.nesting import is_estimator, tags_of
from .._base.stand_in import StandIn
from .._combiners.adapter import (
    check_combiner,
    needs_training,
    wanted_outputs,
)
from .._combiners.fixed import FixedRuleCombiner
from .._combiners.rank import RankCombiner
from .._combiners.yayambo import YayamboCombiner
from .._core.docs import shared_docs
from .._ensemble.consensus import ConsensusClassifier
from .._held_out.cross_fit import train_on_record
from .._held_out.data import TrainingData, read_arguments
from .._held_out.folds import Fold, run_folds
from .._held_out.hold_out import hold_out, rows_to_learn_from
from .._held_out.leaks import refuse_leaks
from .._held_out.splitting import check_cv_option
from .._members.calling.caller import Caller
from .._members.calling.fitted import FittedMembers
from .._members.capabilities import any_pairwise
from .._members.estimator_list import (
    NamedEstimators,
    check_members,
    name_by_class,
    name_members,
)
from .._members.features import select_features
from .._members.fitting.classes import widen
from .._members.fitting.training import MemberTrainer
from .._members.rows import read_target
from .._outputs.arrays import OutputArrays
from .._probability.rules import RULES
from .._rank.distances import DISTANCES
from .._validation.options import check_n_jobs, check_option
from .scoring import Scorers, Scores, check_scorers, score_columns, score_model

_ALL_RULES = (*RULES, "yayambo", *DISTANCES)
_DEFAULT_RULES = tuple(rule for rule in _ALL_RULES if rule != "vote")


def _as_combiner(rule: Any) -> Any:
    if not isinstance(rule, str):
        return rule
    check_option(rule, "Each of rules", _ALL_RULES)
    if rule in DISTANCES:
        return RankCombiner(distance=rule)
    return YayamboCombiner() if rule == "yayambo" else FixedRuleCombiner(rule=rule)


def name_rules(rules: Any) -> NamedEstimators:
    if isinstance(rules, Mapping):
        return [(str(name), _as_combiner(rule)) for name, rule in rules.items()]
    if rules is None:
        rules = _DEFAULT_RULES
    rules = [rules] if isinstance(rules, str) or hasattr(rules, "fit") else list(rules)
    names = [
        r if isinstance(r, str) else n
        for r, n in zip(rules, name_by_class(rules), strict=True)
    ]
    return list(zip(names, map(_as_combiner, rules), strict=True))


def _replay(alone: FittedMembers, X_test: Any, tested: Caller, kind: str) -> StandIn:
    """Return one member over all classes, which is called only once on ``X_test``.

    It gives what a member of this ``kind`` would.
    """

    def call(wanted: str, X: Any) -> OutputArrays:
        caller = tested if X is X_test else Caller()
        return caller.call_in_blocks(alone.asking_for(wanted), X)

    def labels(X: Any) -> np.ndarray:
        return alone.classes[call("votes", X).votes_by_member()[0]]

    def table(X: Any) -> np.ndarray:
        return call("probas", X).scores_by_member()[0]

    probas, scores = (table if kind == wanted else None for wanted in ("proba", "score"))
    return StandIn(alone.classes, labels, probas, scores)


def _needs_votes(combiner: Any) -> bool:
    return wanted_outputs(combiner) != "probas"


def _compare_fold(
    trainer: MemberTrainer,
    rules: NamedEstimators,
    data: TrainingData,
    scorers: Scorers,
    fold: Fold,
) -> list[tuple[str, str, Scores]]:
    X_test, y_test, classes = fold.X_test, data.y[fold.test], np.unique(data.y)
    tested = trainer.caller.for_rows(fold.test)
    trainer, data = trainer.for_rows(fold.train), data.in_fold(fold)
    # Scorers need a column for every class, even one that the training rows lack.
    members = widen(trainer.fit(data.X, data.y, data.member_params), classes)

    scores, replays = [], []
    for m, member in enumerate(members):
        name, replay = member.name, partial(_replay, members.take([m]), X_test, tested)
        # To the rules, an answer is probabilities of 0 and 1.
        replays.append((name, replay("score" if member.kind == "score" else "proba")))
        model, X = replay(member.kind), X_test
        # Where it can be, a member is scored as itself, as cross_validate would. A
        # function is not, as its calls may be paid for.
        all_classes = member.labels.tolist() == members.classes.tolist()
        if all_classes and tags_of(member.model) and member.method != "func":
            model, X = member.model, select_features(name, member.features, X_test)[0]
        scores.append((name, "member", score_model(model, scorers, X, y_test)))

    if learners := [rule for _, rule in rules if needs_training(rule)]:
        wanted = "both" if any(map(_needs_votes, learners)) else "probas"
        splits = data.split("auto", all_folds=False) if trainer.unfitted else []
        held_out = hold_out(trainer, members.asking_for(wanted), data, splits)
    for name, combiner in rules:
        if needs_training(combiner):
            train_on_record(combiner := clone(combiner), held_out)
            combiner = FrozenEstimator(combiner)
        ensemble = ConsensusClassifier(replays, combiner, prefit=True).fit()
        scores.append((name, "rule", score_model(ensemble, scorers, X_test, y_test)))
    return scores


@shared_docs
def compare_rules(
    estimators: Sequence[Any],
    X: Any,
    y: ArrayLike,
    *,
    rules: Sequence[Any] | Mapping[str, Any] | None = None,
    groups: ArrayLike | None = None,
    cv: Any = "auto",
    scoring: Any = None,
    params: Mapping[str, Any] | None = None,
    memory: Any = None,
    n_jobs: int | None = None,
) -> dict[str, np.ndarray]:
    """Cross-validate the members and the rules, fitting each member once a fold.

    Parameters
    ----------
    estimators : list of (str, estimator), or list of estimator
        The members, as the ensembles take them.
    $samples
    y : array-like of shape (n_samples,)
        Labels.
    rules : list or dict, default=None
        Rules of :func:`fuse`, "yayambo", "condorcet" and "disagreement", all with equal
        weights; by default, all of them but "vote". An entry may also be a combiner,
        which is named by its class, or by its key in a dict. One that learns is fitted
        on out-of-fold outputs within each training part, from inner folds that keep
        ``groups`` whole. That is up to five more fits of each member a fold.
        A frozen one is used as it is, so it must have been fitted on other samples.
    $groups
    cv : "auto", int, splitter or iterable, default="auto"
        The folds. See :ref:`folds`.
    scoring : str, callable, list of str or dict, default=None
        scikit-learn scorers. By default, accuracy.
    params : dict, default=None
        The members' fit parameters, as in :func:`cross_val_outputs`. ``sample_weight``
        also counts in what a combiner learns, and not in the scores.
    memory : str or joblib.Memory, default=None
        Where to cache the members' fits.
    n_jobs : int, default=None
        Jobs for the folds.

    Returns
    -------
    dict of ndarray
        Columns for ``pandas.DataFrame``, with a row for each member or rule and fold:
        ``name``, ``kind`` ("member" or "rule"), ``fold``, and ``test_<scorer>`` for
        each scorer (``test_score`` for None or a callable). A score is NaN where it
        needs probabilities that the member or rule does not give.

    See Also
    --------
    leaderboard : Scores with confidence intervals, from saved outputs.
    cross_val_outputs : Keep the out-of-fold outputs, to search over combiners.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.svm import SVC
    >>> from sklearn_consensus import compare_rules
    >>> X, y = load_iris(return_X_y=True)
    >>> table = compare_rules([GaussianNB(), SVC()], X, y, rules=["yayambo"], cv=2)
    >>> table["name"].tolist()
    ['gaussiannb', 'gaussiannb', 'svc', 'svc', 'yayambo', 'yayambo']
    >>> list(table)
    ['name', 'kind', 'fold', 'test_score']
    """
    check_n_jobs(n_jobs)
    check_cv_option(cv)
    members = check_members(estimators, prefit=False)
    entries, kept = list(dict(name_members(estimators))), list(dict(members))
    combiners = [(n, clone(r) if is_estimator(r) else r) for n, r in name_rules(rules)]
    for _, combiner in combiners:
        check_combiner(combiner, entries, kept, has_y=True)
    scorers = check_scorers(scoring)
    trainer = MemberTrainer(members, memory=memory, caller=Caller(n_jobs, in_fit=True))
    labels = read_target(y, X)
    data = read_arguments(
        "compare_rules", estimators, trainer.unfitted, X, labels, cv, params, groups
    )
    splits = data.split(cv)
    refuse_leaks(members, False, rows_to_learn_from(data, splits))
    wanted = "both" if any(_needs_votes(rule) for _, rule in combiners) else "probas"
    trainer.caller.remember_answers()
    trainer.ask_in_advance(trainer.without_fitting(X, data.y).asking_for(wanted), X)
    # The inner folds are the default ones, which take nothing but groups.
    data = replace(data, cv_params={"groups": data.cv_params.get("groups")})
    (folds,) = run_folds(
        {"rules": partial(_compare_fold, trainer, combiners, data, scorers)},
        X,
        len(data.y),
        splits,
        pairwise=any_pairwise(member for _, member in members),
        n_jobs=n_jobs,
    ).values()
    rows = [
        (fold, *row) for same in zip(*folds, strict=True) for fold, row in enumerate(same)
    ]
    fold, name, kind, scores = zip(*rows, strict=True)
    table = {"name": np.array(name), "kind": np.array(kind), "fold": np.array(fold)}
    return table | score_columns(scores)
