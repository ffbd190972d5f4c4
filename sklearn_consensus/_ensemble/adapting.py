"""Adapt the fitted parts of an ensemble to new class shares."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._base.nesting import unfreeze
from .._combiners.adapter import holds_decision
from .._combiners.base import with_names_of
from .._combiners.calibrated import CalibratedPoolCombiner
from .backups import Backup
from .parts import FittedParts


def find_pool(parts: FittedParts) -> Any:
    """Return the calibrated pool that gives the probabilities, or None."""
    model = unfreeze(parts.combiner)
    # A decision that was tuned for a metric suits only the shares that it was tuned on.
    while holds_decision(model) and model.scoring is None:
        model = unfreeze(model.estimator_)
    if not isinstance(model, CalibratedPoolCombiner):
        return None
    return with_names_of(model, parts.used_members.empty_outputs())


def with_class_shares(parts: FittedParts, shares: np.ndarray) -> FittedParts:
    backups = [Backup(_adapt(old.model, shares), old.members) for old in parts.backups]
    return replace(parts, combiner=_adapt(parts.combiner, shares), backups=backups)


def _adapt(model: Any, shares: np.ndarray) -> Any:
    if isinstance(model, FrozenEstimator):
        return FrozenEstimator(_adapt(model.estimator, shares))
    if isinstance(model, CalibratedPoolCombiner):
        return model.adapted_to(class_shares=shares)
    if holds_decision(model):
        model = copy.copy(model)
        model.estimator_ = _adapt(model.estimator_, shares)
    return model  # A backup may be the plain mean, which stays as it is.
