"""Out-of-fold outputs, as a value that the user can keep."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.docs import shared_docs
from .._members.calling.caller import Caller
from .._members.calling.fitted import ON_ERROR
from .._members.estimator_list import check_members
from .._members.fitting.training import MemberTrainer
from .._members.rows import read_target
from .._outputs.arrays import OutputArrays, join_rows
from .._outputs.outputs import MemberOutputs, as_outputs
from .._validation.options import check_flag, check_n_jobs, check_option
from .._validation.tables import pandas_index
from .data import read_arguments
from .hold_out import hold_out
from .record import HeldOut


@shared_docs
def cross_val_outputs(
    estimators: Sequence[Any],
    X: Any,
    y: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    cv: Any = "auto",
    params: Mapping[str, Any] | None = None,
    allow_absent: bool = False,
    on_member_error: str = "raise",
    memory: Any = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> MemberOutputs:
    """Return every member's output on each sample, from the fold that left it out.

    This is ``cross_val_predict`` for several members. Each is fitted once a fold, and
    never on all rows. The result also holds the members' ``predict`` and
    ``decision_function``, so that it serves any combiner and any scorer. A frozen member
    is called as it is. The result remembers its folds and groups, which a combiner and
    :func:`leaderboard` then follow.

    Parameters
    ----------
    $estimators
    $samples
    y : array-like of shape (n_samples,), default=None
        Labels. If all members are frozen or functions, some or all may be missing. No
        folds are made then, and ``cv`` is not used.
    $groups
    cv : "auto", int, splitter or iterable, default="auto"
        Folds that test no sample twice. Every member is absent for a sample that no
        fold tests, such as the first ones under ``TimeSeriesSplit``. See :ref:`folds`.
    params : dict, default=None
        Fit parameters: ``name__param`` for one member, and ``sample_weight`` for all.
        With metadata routing, anything goes to the members that request it. Those with
        a value for each row are cut with the folds.
    $absence
    memory : str or joblib.Memory, default=None
        Where to cache the fits. An ensemble with the same ``memory`` and folds reuses
        them. On a large table, an ensemble's ``cv="auto"`` makes other folds, so pass
        both the same splitter.
    n_jobs : int, default=None
        Jobs for the fits, and the most calls to frozen members at once.
    verbose : bool, default=False
        Show progress over the fits and those calls.

    Returns
    -------
    MemberOutputs
        In the order of X, and with its index if it is a pandas object.

    See Also
    --------
    stack_outputs : Join these outputs with those of further members.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.svm import SVC
    >>> from sklearn_consensus import cross_val_outputs
    >>> cross_val_outputs([GaussianNB(), SVC()], *load_iris(return_X_y=True))
    MemberOutputs(n_samples=150, members=['gaussiannb', 'svc'], classes=[0, 1, 2])
    """
    check_n_jobs(n_jobs)
    title = "cross_val_outputs" if verbose else None
    members = check_members(estimators, prefit=False, taken=["cv"])
    trainer = MemberTrainer(
        members,
        allow_absent=check_flag(allow_absent, "allow_absent"),
        on_error=check_option(on_member_error, "on_member_error", ON_ERROR),
        wanted="all",
        memory=memory,
        n_jobs=n_jobs,
        caller=Caller(n_jobs, title, in_fit=True),
    )
    if y is None and trainer.unfitted:
        raise ValueError(
            f"Fitting member {trainer.unfitted[0][0]!r} requires y to be passed, but the "
            "target y is None. Pass y or, to call a fitted member as it is, wrap it in "
            "sklearn.frozen.FrozenEstimator."
        )
    labels = None if y is None else read_target(y, X, None if trainer.unfitted else ())
    data = read_arguments(
        "cross_val_outputs", estimators, trainer.unfitted, X, labels, cv, params, groups
    )
    data = replace(data, sample_weight=None)  # Only the members are weighted here.
    if labels is None or np.ma.is_masked(labels):
        return as_outputs(hold_out(trainer, trainer.fit(X, labels, {}), data, []).outputs)

    splits = data.split(cv)
    tested = np.concatenate([test for _, test in splits])
    if len(np.unique(tested)) < len(tested):
        raise ValueError(
            "cross_val_outputs only works for partitions of all samples or of some: cv "
            "must test no sample twice. Use KFold or TimeSeriesSplit, for example. "
            "ConsensusClassifier takes any splitter."
        )
    held_out = hold_out(trainer, trainer.without_fitting(X, data.y), data, splits)
    outputs = _with_untested_rows(held_out, len(data.y))
    return as_outputs(replace(outputs, ids=pandas_index(X), groups=data.number_groups()))


def _with_untested_rows(held_out: HeldOut, n_samples: int) -> OutputArrays:
    """Every member is absent on the rows that no fold tested."""
    outputs, rows = held_out.outputs, held_out.rows
    if not len(untested := np.setdiff1d(np.arange(n_samples), rows)):
        return outputs
    gaps = np.full((len(outputs.members), len(untested), len(outputs.classes)), np.nan)
    absent = OutputArrays(outputs.classes, outputs.members, probas=gaps)
    joined = join_rows([outputs, absent]).take(np.append(rows, untested).argsort())
    assert outputs.folds is not None
    return replace(joined, folds=outputs.folds.among(n_samples, rows))
