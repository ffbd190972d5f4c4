"""Cross-validate every member and every rule from one set of fits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from .._base.nesting import is_estimator, tags_of
from .._combiners.adapter import (
    check_combiner,
    needs_training,
    train_combiner,
    wanted_outputs,
)
from .._combiners.fixed import FixedRuleCombiner
from .._combiners.rank import RankCombiner
from .._combiners.yayambo import YayamboCombiner
from .._core.docs import shared_docs
from .._ensemble.consensus import ConsensusClassifier
from .._ensemble.held_out import HeldOut
from .._held_out.fit_params import route_params
from .._held_out.folds import Fold, run_folds
from .._held_out.leaks import refuse_leaks
from .._held_out.splitting import (
    as_splitter,
    check_cv_option,
    make_enough_splits,
    make_splits,
)
from .._held_out.training import MemberTrainer
from .._members.calling.call_log import CallLog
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
from .._members.function import FunctionClassifier
from .._members.rows import read_target
from .._probability.rules import RULES
from .._rank.distances import DISTANCES
from .._validation.labels import to_positions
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


def _replay(
    members: FittedMembers, m: int, X_test: Any, wanted: str, log: CallLog
) -> FunctionClassifier:
    """Return a member over all classes, with its output on ``X_test`` stored."""
    alone = members.take([m]).asking_for(wanted)

    def compute(X: Any, log: CallLog | None = None) -> np.ndarray:
        return alone.call_in_blocks(X, log=log).scores_by_member()[0]

    stored, raw = (
        compute(X_test, log),
        alone.members[0].kind == "score" and wanted == "probas",
    )
    return FunctionClassifier(
        lambda X: stored if X is X_test else compute(X),
        classes=members.classes,
        output="score" if raw else "proba",
    )


def _labels_only(replay: FunctionClassifier) -> FunctionClassifier:
    return FunctionClassifier(replay.predict, classes=replay.classes, output="label")


def _with_votes(replay: FunctionClassifier, voter: FunctionClassifier) -> Any:
    """Return a member with the outputs of one and the ``predict`` of the other."""
    method = "predict_proba" if replay.output == "proba" else "decision_function"
    outputs = {method: getattr(replay, method)}
    return SimpleNamespace(classes_=replay.classes_, predict=voter.predict, **outputs)


def _inner_outputs(
    trainer: MemberTrainer,
    members: FittedMembers,
    X: Any,
    y: np.ndarray,
    member_params: Mapping[str, Any],
    groups: Any,
    sample_weight: Any,
) -> HeldOut:
    """Return out-of-fold outputs on a training part, as an ensemble would learn from."""
    splits = make_enough_splits("auto", X, y, {"groups": groups}, sample_weight)
    splits = splits if trainer.unfitted else []
    outputs, rows = trainer.held_out_outputs(members, X, y, member_params, splits)
    columns = to_positions(y, members.classes)
    refuse_leaks(outputs, rows, X, columns, trainer.unfitted)
    return HeldOut(outputs, rows).with_targets(columns, sample_weight)


def _needs_votes(combiner: Any) -> bool:
    return wanted_outputs(combiner) != "probas"


def _compare_fold(
    trainer: MemberTrainer,
    rules: NamedEstimators,
    y: np.ndarray,
    routes: Mapping[str, Any],
    by_row: Mapping[str, Any],
    scorers: Scorers,
    fold: Fold,
) -> list[tuple[str, str, Scores]]:
    """``by_row`` has the groups and the sample weights, or None for either."""
    X_test, y_train = fold.X_test, y[fold.train]
    member_params = {name: fold.take_params(own) for name, own in routes.items()}
    tested = trainer.log.for_rows(fold.test)
    trainer = replace(trainer, log=trainer.log.for_rows(fold.train))
    # Scorers need a column for every class, even one that the training rows lack.
    members = widen(trainer.fit(fold.X_train, y_train, member_params), np.unique(y))
    replays = [
        (n, _replay(members, m, X_test, "probas", tested))
        for m, n in enumerate(members.names)
    ]
    models = []
    for own, (name, replay) in zip(members, replays, strict=True):
        # Where it can be, a member is scored as itself, as cross_validate would.
        as_itself = tags_of(own.model) and own.labels.tolist() == members.classes.tolist()
        if as_itself and own.method == "func":  # Its calls may be paid for.
            model = _labels_only(replay) if own.kind == "label" else replay
            models.append((name, "member", model, X_test))
        elif as_itself:
            models.append(
                (
                    name,
                    "member",
                    own.model,
                    select_features(name, own.features, X_test)[0],
                )
            )
        else:
            models.append((name, "member", replay, X_test))

    voters = []
    if any(_needs_votes(rule) for _, rule in rules):
        voters = [
            (name, _with_votes(replay, _replay(members, m, X_test, "votes", tested)))
            for m, (name, replay) in enumerate(replays)
        ]
    if learners := [rule for _, rule in rules if needs_training(rule)]:
        asked = members.asking_for(
            "both" if any(map(_needs_votes, learners)) else "probas"
        )
        inner = _inner_outputs(
            trainer,
            asked,
            fold.X_train,
            y_train,
            member_params,
            **fold.take_params(by_row),
        )
    for name, combiner in rules:
        if needs_training(combiner):
            combiner = clone(combiner)
            train_combiner(combiner, inner.outputs, inner.y, inner.sample_weight)
            combiner = FrozenEstimator(combiner)
        inputs = voters if _needs_votes(combiner) else replays
        ensemble = ConsensusClassifier(inputs, combiner, prefit=True).fit()
        models.append((name, "rule", ensemble, X_test))
    return [
        (name, kind, score_model(model, scorers, rows, y[fold.test]))
        for name, kind, model, rows in models
    ]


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
    entries, kept = (
        [name for name, _ in own] for own in (name_members(estimators), members)
    )
    combiners = [(n, clone(r) if is_estimator(r) else r) for n, r in name_rules(rules)]
    for _, combiner in combiners:
        check_combiner(combiner, entries, kept, has_y=True)
    labels = read_target(y, X)
    scorers = check_scorers(scoring, ConsensusClassifier(estimators))
    trainer = MemberTrainer(members, memory=memory)
    routes, for_cv = route_params(
        "compare_rules", estimators, trainer.unfitted, cv, params, groups
    )
    # Fitted members answer the same in every fold, so they are asked once.
    voting = any(_needs_votes(combiner) for _, combiner in combiners)
    replace(trainer, n_jobs=n_jobs).save_answers(
        X, labels, "both" if voting else "probas"
    )
    by_row = {
        "groups": for_cv.get("groups"),
        "sample_weight": (params or {}).get("sample_weight"),
    }
    (folds,) = run_folds(
        {
            "rules": partial(
                _compare_fold, trainer, combiners, labels, routes, by_row, scorers
            )
        },
        X,
        len(labels),
        make_splits(as_splitter(cv, every_class=True), X, labels, for_cv),
        pairwise=any_pairwise(member for _, member in members),
        n_jobs=n_jobs,
    ).values()
    rows = [
        (fold, *row) for same in zip(*folds, strict=True) for fold, row in enumerate(same)
    ]
    fold, name, kind, scores = zip(*rows, strict=True)
    table = {"name": np.array(name), "kind": np.array(kind), "fold": np.array(fold)}
    return table | score_columns(scores)
