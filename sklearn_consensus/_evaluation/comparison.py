"""Cross-validate every member and every rule from one set of fits."""

from collections.abc import Mapping, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from .._combiners.driving import needs_outputs, needs_votes, prepare, train
from .._combiners.fixed import FixedRuleCombiner
from .._combiners.rank import RankCombiner
from .._combiners.yayambo import YayamboCombiner
from .._core.docs import shared_docs
from .._ensemble.consensus import ConsensusClassifier
from .._members.calling import select_features
from .._members.folds import Fold, run_folds
from .._members.function import FunctionClassifier
from .._members.kinds import (
    Pairs,
    any_pairwise,
    check_members,
    name_by_class,
    name_members,
    tags_of,
)
from .._members.leaks import refuse_leaks
from .._members.pool import Pool
from .._members.rows import read_target
from .._members.splitting import as_splitter, check_cv_option, make_splits
from .._members.training import Trainer
from .._outputs.stack import Stack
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


def _name_rules(rules: Any) -> Pairs:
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


def _replay(pool: Pool, m: int, X_test: Any, votes: bool) -> FunctionClassifier:
    """Return a member over all classes, with its output on ``X_test`` stored."""

    def compute(X: Any) -> np.ndarray:
        return pool.call(X, [m], probas=not votes, votes=votes).read().scores[0]

    stored = compute(X_test)
    return FunctionClassifier(
        lambda X: stored if X is X_test else compute(X),
        classes=pool.classes,
        output="score" if pool.wiring[m].kind == "score" and not votes else "proba",
    )


def _with_votes(replay: FunctionClassifier, voter: FunctionClassifier) -> Any:
    """Return a member with the outputs of one and the ``predict`` of the other."""
    method = "predict_proba" if replay.output == "proba" else "decision_function"
    outputs = {method: getattr(replay, method)}
    return SimpleNamespace(classes_=replay.classes_, predict=voter.predict, **outputs)


def _inner_outputs(
    trainer: Trainer, pool: Pool, X: Any, y: np.ndarray, groups: Any, votes: bool
) -> tuple[Stack, np.ndarray]:
    """Return out-of-fold outputs on a training part, and their labels as columns."""
    splits = make_splits("auto", X, y, {"groups": groups})
    stack, rows = trainer.held_out(pool, X, y, {}, splits, votes)
    columns = pool.classes.searchsorted(y)
    refuse_leaks(stack, rows, X, columns, trainer.unfitted)
    return stack, columns[rows]


def _compare_fold(
    members: Pairs, rules: Pairs, y: np.ndarray, groups: Any, scorers: Scorers, fold: Fold
) -> list[tuple[str, str, Scores]]:
    trainer, X_test, y_train = Trainer(members), fold.X_test, y[fold.train]
    # Scorers need a column for every class, even one that the training rows lack.
    pool = trainer.fit(fold.X_train, y_train, {}).widen(np.unique(y))
    replays = [(n, _replay(pool, m, X_test, False)) for m, n in enumerate(pool.names)]
    models = []
    for model, own, (name, replay) in zip(pool.models, pool.wiring, replays, strict=True):
        # Where it can be, a member is scored as itself, as cross_validate would.
        if tags_of(model) and own.labels.tolist() == pool.classes.tolist():
            models.append((name, "member", model, select_features(own, X_test)[0]))
        else:
            models.append((name, "member", replay, X_test))

    voters = []
    if any(needs_votes(rule) for _, rule in rules):
        voters = [
            (name, _with_votes(replay, _replay(pool, m, X_test, True)))
            for m, (name, replay) in enumerate(replays)
        ]
    if learners := [rule for _, rule in rules if needs_outputs(rule)]:
        own_groups = None if groups is None else np.asarray(groups)[fold.train]
        votes = any(map(needs_votes, learners))
        inner = _inner_outputs(trainer, pool, fold.X_train, y_train, own_groups, votes)
    for name, rule in rules:
        combiner = (
            FrozenEstimator(train(clone(rule), *inner)) if needs_outputs(rule) else rule
        )
        heard = voters if needs_votes(rule) else replays
        ensemble = ConsensusClassifier(heard, combiner, prefit=True).fit()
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
        on out-of-fold outputs within each training part, from five inner folds that keep
        ``groups`` whole. That is five more fits of each member a fold, for all of them.
        A frozen one is used as it is, so it must have been fitted on other samples.
    $groups
    cv : "auto", int, splitter or iterable, default="auto"
        The folds. See :ref:`folds`.
    scoring : str, callable, list of str or dict, default=None
        scikit-learn scorers. By default, accuracy.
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
    combiners = [
        (n, prepare(rule, entries, kept, True)) for n, rule in _name_rules(rules)
    ]
    labels = read_target(y, X)
    scorers = check_scorers(scoring, ConsensusClassifier(estimators))
    (folds,) = run_folds(
        {"rules": partial(_compare_fold, members, combiners, labels, groups, scorers)},
        X,
        len(labels),
        make_splits(as_splitter(cv, every_class=True), X, labels, {"groups": groups}),
        pairwise=any_pairwise(member for _, member in members),
        n_jobs=n_jobs,
    ).values()
    rows = [
        (fold, *row) for same in zip(*folds, strict=True) for fold, row in enumerate(same)
    ]
    fold, name, kind, scores = zip(*rows, strict=True)
    table = {"name": np.array(name), "kind": np.array(kind), "fold": np.array(fold)}
    return table | score_columns(scores)
