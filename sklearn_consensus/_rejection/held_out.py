"""A classifier's predictions on rows that it was not fitted on, with its confidence."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._base.nesting import unfreeze
from .._combiners.adapter import needs_training
from .._combiners.base import ask_with_confidence
from .._ensemble.base import BaseEnsemble
from .._ensemble.consensus import ConsensusClassifier
from .._held_out.folds import Fold, run_folds
from .._held_out.splitting import Split, can_share_folds
from .._members.calling.call_log import CallLog
from .._members.capabilities import any_pairwise, is_frozen
from .._members.cloning import clone_model
from .._outputs.outputs import as_outputs
from .confidence import predict_with_confidence

Labelled = tuple[np.ndarray, np.ndarray]  # labels, and the confidence in each
Predictions = tuple[np.ndarray, np.ndarray, np.ndarray]  # those, and their rows of X


class Folds(NamedTuple):
    """The wrapper's ``cv``. Its splits are made only if they are needed."""

    cv: Any
    make_splits: Callable[[], list[Split]]
    n_jobs: int | None

    def predict(
        self, task: Callable[[Fold], Labelled], model: Any, X: Any, n_samples: int
    ) -> Predictions:
        splits, pairwise = self.make_splits(), any_pairwise([model])
        (results,) = run_folds(
            {"estimator": task},
            X,
            n_samples,
            splits,
            pairwise=pairwise,
            n_jobs=self.n_jobs,
        ).values()
        labels, confidence = map(np.concatenate, zip(*results, strict=True))
        return labels, confidence, np.concatenate([test for _, test in splits])


def fit_and_predict(
    model: Any, X: Any, y: np.ndarray, params: Mapping[str, Any], folds: Folds
) -> Predictions:
    """Fit ``model`` on all rows, and return held-out predictions of it or its clones."""
    if _is_our_ensemble(model):
        return _fit_and_predict_ensemble(model, X, y, params, folds)
    model.fit(X, y, **params)
    if _needs_no_folds(model):
        return *predict_with_confidence(model, X), np.arange(len(y))
    task = partial(_predict_fold, clone_model(model), y, params)
    return folds.predict(task, model, X, len(y))


def _is_our_ensemble(model: Any) -> bool:
    """A user's subclass that fits or answers in its own way does not count."""
    kind = type(unfreeze(model))
    return issubclass(kind, BaseEnsemble) and all(
        getattr(kind, name) is getattr(BaseEnsemble, name)
        for name in ("fit", "predict", "predict_confidence")
    )


def _needs_no_folds(model: Any) -> bool:
    """Whether ``model`` can be scored on the rows that it is fitted on.

    One weight a member hardly overfits, but a trained combiner can.
    """
    if isinstance(model, ConsensusClassifier) and needs_training(model.get_combiner()):
        return False
    return is_frozen(model) or (
        isinstance(model, BaseEnsemble) and not model.unfitted_members()
    )


def _predict_fold(
    estimator: Any, y: np.ndarray, params: Mapping[str, Any], fold: Fold
) -> Labelled:
    model = clone_model(estimator)
    model.fit(fold.X_train, y[fold.train], **fold.take_params(params))
    return predict_with_confidence(model, fold.X_test)


def _fit_and_predict_ensemble(
    model: Any, X: Any, y: np.ndarray, params: Mapping[str, Any], folds: Folds
) -> Predictions:
    """As for any classifier, but a member that came fitted gets each row only once."""
    ensemble, log, held_out = unfreeze(model), CallLog(for_fit=True).saving(), None
    if not is_frozen(model):
        shared = can_share_folds(folds.cv, ensemble.cv)
        held_out = ensemble.fit_and_hold_out(X, y, params, all_rows=shared, log=log)
        # Folds that test only some rows leave too few to both train and test a combiner.
        if held_out is not None and shared and len(held_out.rows) == len(y):
            return ensemble.cross_fit_combiner(X, params, held_out)
    if _needs_no_folds(model):
        predicted = _predict_with_log(ensemble, X, log)
        log.report_in_fit()
        return *predicted, np.arange(len(y))

    # A combiner that learns may use other members in a fold.
    members = ensemble.used_members() if held_out is None else ensemble.fitted_members()
    trained = dict(ensemble.unfitted_members())
    if fitted := [m for m, name in enumerate(members.names) if name not in trained]:
        members.take(fitted).call_in_blocks(X, log=log)
        log.report_in_fit()
    task = partial(_predict_ensemble_fold, clone_model(ensemble), y, params, log)
    return folds.predict(task, ensemble, X, len(y))


def _predict_ensemble_fold(
    estimator: Any, y: np.ndarray, params: Mapping[str, Any], log: CallLog, fold: Fold
) -> Labelled:
    ensemble, params = clone_model(estimator), fold.take_params(params)
    ensemble.fit_and_hold_out(
        fold.X_train, y[fold.train], params, log=log.for_rows(fold.train)
    )
    with log.for_rows(fold.test) as tested:
        return _predict_with_log(ensemble, fold.X_test, tested)


def _predict_with_log(ensemble: BaseEnsemble, X: Any, log: CallLog) -> Labelled:
    ensemble.check_input(X)
    outputs = ensemble.used_members().call_in_blocks(X, log=log)
    return ask_with_confidence(ensemble.adapted_combiner(), as_outputs(outputs))
