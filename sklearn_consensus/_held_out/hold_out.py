"""The one function that scores members on rows that they were not trained on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._members.calling.caller import Caller
from .._members.calling.fitted import FittedMembers
from .._members.capabilities import any_pairwise
from .._members.fitting.encoding import CodesRefusedError
from .._members.fitting.training import FitJob, MemberTrainer
from .._members.rows import holds_inputs, try_take_rows
from .._outputs.arrays import OutputArrays, join_members, join_rows
from .._outputs.fold_marks import FoldMarks
from .._validation.labels import preview, to_positions
from .._validation.matching import NameIndex
from .._validation.options import check_weights
from .._validation.tables import pandas_index
from .data import TrainingData
from .folds import Fold, run_folds
from .leaks import refuse_leaks
from .record import HeldOut
from .score_scales import Scale, measure_scale, on_one_scale
from .splitting import Split


def hold_out(
    trainer: MemberTrainer,
    members: FittedMembers,
    data: TrainingData,
    splits: list[Split],
    *,
    sampled: bool = False,
) -> HeldOut:
    """Return the record of the members' outputs on the rows that ``splits`` test.

    Those that the trainer fits are fitted again in each fold, and the others are just
    called. If all came fitted, there may be no splits, and then all rows are held out.
    ``sampled`` says that the splits test only a sample of the rows that they could.
    """
    X, y, weights = data.X, data.y, data.sample_weight
    asked = [pair for pair in trainer.members if pair[0] in members.names]
    refuse_leaks(
        asked, trainer.prefit, rows_to_learn_from(data, [] if sampled else splits)
    )
    if splits:
        outputs, rows = _run_splits(trainer, members, data, splits)
    else:
        outputs = trainer.caller.call_in_blocks(members, X)
        rows = np.arange(len(outputs))
    trainer.caller.report_in_fit()

    n_samples = len(rows if y is None else y)
    ids, groups = pandas_index(X), data.number_groups(n_samples)
    outputs = replace(
        outputs,
        ids=None if ids is None else ids[rows],
        groups=None if groups is None else groups[rows],
    )
    if weights is not None:
        weights = check_weights(weights, n_samples, "sample_weight", "sample")[rows]
    positions = None if y is None else to_positions(y, members.classes)[rows]
    return HeldOut(outputs, rows, positions, weights, splits, data.order)


def rows_to_learn_from(data: TrainingData, splits: Sequence[Split] = ()) -> Any:
    """Return X without the rows that have no label, or that no fold tests."""
    if data.y is None:
        return data.X
    rows = np.flatnonzero(~np.ma.getmaskarray(data.y))
    if splits:
        rows = np.intersect1d(rows, np.concatenate([test for _, test in splits]))
    if len(rows) == len(data.y):
        return data.X
    return try_take_rows(data.X, rows, len(data.y), holds_inputs(data.X, len(data.y)))


def _run_splits(
    trainer: MemberTrainer,
    members: FittedMembers,
    data: TrainingData,
    splits: list[Split],
) -> tuple[OutputArrays, np.ndarray]:
    """Return the outputs on the tested rows, and those rows, in the order of X."""
    template, caller = members.take([]), trainer.caller
    tasks = {
        name: partial(
            _fit_and_call,
            job,
            data.y,
            data.member_params[name],
            template,
            caller.for_worker(),
        )
        for name, job in trainer.jobs.items()
        if name in members.names
    }
    results = run_folds(
        tasks,
        data.X,
        len(data.y),
        splits,
        pairwise=any_pairwise(member for _, member in trainer.members),
        n_jobs=trainer.n_jobs,
        title=caller.title,
    )
    tested = np.concatenate([test for _, test in splits])
    order = tested.argsort(kind="stable")
    rows, parts = tested[order], {}
    # Once a member is fitted on all rows, it knows the classes that a fold lacked.
    known = dict(zip(members.names, members.empty_outputs().known_classes, strict=True))
    for name in tasks:
        by_fold, scales, workers = zip(*results.pop(name), strict=True)
        joined = join_rows(on_one_scale(by_fold, scales))
        parts[name] = replace(joined.take(order), known=known[name][None])
        for worker in workers:
            caller.merge(worker)
    if len(fitted := trainer.came_fitted(members)):
        distinct, positions = np.unique(rows, return_inverse=True)
        outputs = caller.call_on_rows(fitted, data.X, distinct)
        for m, name in enumerate(fitted.names):
            parts[name] = outputs.take(positions, slice(m, m + 1))
    outputs = join_members([parts[name] for name in members.names])
    return replace(outputs, folds=_mark_folds(splits, len(data.y)).take(order)), rows


def _mark_folds(splits: list[Split], n_samples: int) -> FoldMarks:
    """Return the marks of the tested rows, fold after fold."""
    tests = [test for _, test in splits]
    folds = np.repeat(np.arange(len(splits)), [len(test) for test in tests])
    if all(len(np.union1d(*split)) == n_samples for split in splits):
        return FoldMarks(folds)
    rows = np.concatenate(tests)
    return FoldMarks(
        folds, np.column_stack([np.isin(rows, train) for train, _ in splits])
    )


def _fit_and_call(
    job: FitJob,
    y: np.ndarray,
    params: Any,
    template: FittedMembers,
    caller: Caller,
    fold: Fold,
) -> tuple[OutputArrays, Scale | None, Caller]:
    """Return the outputs on the test rows, with 0 for classes that training lacks."""
    try:
        member, labels = job.fit(fold.X_train, y[fold.train], fold.take_params(params))
    except Exception as error:
        if not len(lacking := np.setdiff1d(y, y[fold.train])):
            raise
        advice = (
            f"Member {job.name!r} failed on a fold whose training rows lack the classes "
            f"{preview(lacking)}. If its settings or its validation set name them, drop "
            "or merge those classes, or pass a cv that trains on them in every fold."
        )
        if isinstance(error, CodesRefusedError):  # It would blame a sound setting.
            raise ValueError(advice) from error.__cause__
        error.add_note(advice)
        raise
    member = replace(member, columns=NameIndex(template.classes.tolist()).find(labels))
    alone, worker = replace(template, members=[member]), caller.for_worker()
    outputs = worker.call_in_blocks(alone, fold.X_test, fold.test)
    return outputs, measure_scale(alone, outputs, fold.X_train), worker
