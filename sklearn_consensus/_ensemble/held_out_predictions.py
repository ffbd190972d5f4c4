"""Fit any classifier, and get its predictions on rows that it was not fitted on."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._base.nesting import unfreeze
from .._base.subclasses import shortcut_holds
from .._combiners.adapter import needs_training
from .._combiners.base import BaseCombiner, with_some_shares
from .._core.blocks import Arrays
from .._core.warn import hold_back_warnings
from .._held_out.cross_fit import FittedFold, cross_fit, follow_folds
from .._held_out.folds import Fold, run_folds
from .._held_out.leaks import refuse_seen_rows
from .._held_out.record import HeldOut, record_of
from .._held_out.splitting import Split, can_share_folds, is_auto, make_splits
from .._members.calling.fitted import FittedMembers
from .._members.capabilities import any_pairwise, is_frozen
from .._members.cloning import clone_model
from .._outputs.outputs import arrays_of
from .._outputs.schema import read_for_fit
from .backups import Ask, ask_with_backups, fetch_from, train_backups
from .base import fit_and_hold_out, parts_of, predictor_of
from .parts import Predictor
from .training import Training

# What was asked for, and the rows of X that it is for.
Predictions = tuple[Arrays, np.ndarray]

# An ensemble's record stands in for these. See `_base.subclasses`.
_METHODS = ("fit", "predict", "predict_proba", "predict_confidence")


class WrapperFolds(NamedTuple):
    """A wrapper's options for its folds, which are made only if they are needed."""

    cv: Any
    params: Mapping[str, Any]  # for the splitter, such as the groups
    n_jobs: int | None


def fit_and_predict_held_out(
    model: Any,
    X: Any,
    y: Any,
    params: Mapping[str, Any],
    folds: WrapperFolds,
    ask: Ask,
) -> Predictions:
    """Fit ``model`` on all rows, and ``ask`` it or its clones about rows new to them.

    ``y`` is an array, with None for no label. Only a combiner's may have another form.
    """
    refuse_seen_rows(model, X)
    if shortcut_holds(unfreeze(model), "_fit_and_hold_out", _METHODS):
        return _for_ensemble(model, X, y, params, folds, ask)
    model.fit(X, y, **params)
    if isinstance(model, BaseCombiner):
        record = _read_record(model, X, y, params.get("sample_weight"), folds.params)
        return predict_on_record(model, record, folds, ask)
    if is_frozen(model):
        return ask(model, X), np.arange(len(y))
    task = partial(_fit_clone, clone_model(model), y, params, ask)
    return _run_in_folds(task, model, X, y, folds)


def _read_record(
    combiner: BaseCombiner, X: Any, y: Any, weights: Any, split_params: Mapping[str, Any]
) -> HeldOut:
    """Read saved outputs once, so that every fold has all their members and classes."""
    options = combiner.input, combiner.classes, combiner.missing_values
    # With y the wrapper learns, even if its combiner does not.
    outputs, truth, _ = read_for_fit(X, y, *options, allow_strays=y is None)
    groups: Any = split_params.get("groups")
    one_each = np.ndim(groups) == 1 or isinstance(groups, Mapping)
    return record_of(outputs, truth, weights, groups if one_each else None)


def predict_on_record(
    combiner: Any, record: HeldOut, folds: WrapperFolds, ask: Ask
) -> Predictions:
    """``ask`` clones of a combiner about the rows that they did not learn from."""
    splits: list[Split] | None = [(record.rows, record.rows)]
    if needs_training(combiner):
        splits = follow_folds(record) if is_auto(folds.cv) else None
    if splits is None:
        groups = {} if record.groups is None else {"groups": record.groups}
        strata = np.zeros(len(record.rows), int) if record.y is None else record.y
        splits = make_splits(
            folds.cv, strata[:, None], strata, {**folds.params, **groups}
        )
    return _ask_in_folds(combiner, record, splits, ask)


def _ask_in_folds(
    combiner: Any,
    record: HeldOut,
    splits: list[Split],
    ask: Ask,
    members: FittedMembers | None = None,
) -> Predictions:
    """Given an ensemble's ``members``, its backups fill the gaps as they will later."""

    def answer(fold: FittedFold, split: Split) -> Arrays:
        outputs, backups = arrays_of(fold.outputs), []
        if members is not None and outputs.find_unanswered() is not None:
            backups = train_backups(fold.model, members, fold.used, record.take(split[0]))
        fetch = fetch_from(record.outputs.take(split[1]))
        return ask_with_backups(
            ask, with_some_shares(fold.combiner), outputs, backups, fetch
        )

    fitted = list(cross_fit(combiner, record, splits))
    with hold_back_warnings():  # They would be of answers that nobody gets.
        answers = list(map(answer, fitted, splits))
    return _join(answers), np.concatenate([fold.rows for fold in fitted])


def _for_ensemble(
    model: Any,
    X: Any,
    y: np.ndarray,
    params: Mapping[str, Any],
    folds: WrapperFolds,
    ask: Ask,
) -> Predictions:
    """Members are fitted in as few folds as will do, and others get each row once."""
    ensemble = unfreeze(model)
    if is_frozen(model):
        return _ask_in_fit(predictor_of(ensemble, X), X, ask), np.arange(len(y))

    shared = can_share_folds(folds.cv, ensemble.cv)
    training, held_out = fit_and_hold_out(ensemble, X, y, params, all_folds=shared)
    trainer, parts = training.trainer, parts_of(ensemble)
    if not trainer.unfitted and not needs_training(parts.combiner):
        return _ask_in_fit(parts.predictor(trainer.caller), X, ask), np.arange(len(y))
    if held_out is None and is_auto(folds.cv):
        folds = folds._replace(cv=ensemble.cv)
    elif held_out is not None and shared:
        held_out = held_out.without_repeats()
        if splits := _split_record(training, held_out):
            return _ask_in_folds(parts.combiner, held_out, splits, ask, parts.members)

    # A combiner that learns may use other members in a fold.
    trainer.ask_in_advance(parts.used_members if held_out is None else parts.members, X)
    return _run_in_folds(partial(_fit_ensemble, training, ask), ensemble, X, y, folds)


def _split_record(training: Training, held_out: HeldOut) -> list[Split] | None:
    """Return the folds in which to score the combiner, unless they miss many rows."""
    data, marks = training.data, held_out.outputs.folds
    if marks is None:  # The members came fitted, so the record has every row.
        return make_splits(training.settings.cv, data.X, held_out.y, data.cv_params)
    if marks.trained is None and len(held_out.rows) < len(data.y):
        return None
    return follow_folds(held_out)


def _ask_in_fit(predictor: Predictor, X: Any, ask: Ask) -> Arrays:
    members, combiner, caller, backups = predictor
    outputs = caller.call_in_blocks(members, X)
    caller.report_in_fit()
    with caller:
        return ask_with_backups(
            ask,
            with_some_shares(combiner),
            outputs,
            backups,
            lambda others, rows: caller.call_on_rows(others, X, rows),
        )


def _fit_clone(
    model: Any, y: np.ndarray, params: Mapping[str, Any], ask: Ask, fold: Fold
) -> Arrays:
    model = clone_model(model)
    model.fit(fold.X_train, y[fold.train], **fold.take_params(params))
    return ask(model, fold.X_test)


def _fit_ensemble(training: Training, ask: Ask, fold: Fold) -> Arrays:
    in_fold = training.in_fold(fold)
    parts = in_fold.fit_combiner(*in_fold.fit_members())
    predictor = parts.predictor(training.trainer.caller.for_rows(fold.test))
    return predictor.combine(ask, fold.X_test)


def _run_in_folds(
    task: Callable[[Fold], Arrays],
    model: Any,
    X: Any,
    y: np.ndarray,
    folds: WrapperFolds,
) -> Predictions:
    if y.dtype == object:  # Splitters cannot sort labels beside None.
        y = np.unique(y.astype(str), return_inverse=True)[1]
    splits, pairwise = make_splits(folds.cv, X, y, folds.params), any_pairwise([model])
    (answers,) = run_folds(
        {"estimator": task}, X, len(y), splits, pairwise=pairwise, n_jobs=folds.n_jobs
    ).values()
    return _join(answers), np.concatenate([test for _, test in splits])


def _join(answers: list[Arrays]) -> Arrays:
    return tuple(map(np.concatenate, zip(*answers, strict=True)))
