"""Refuse a fitted member that recalls the rows from which a combiner is to learn."""

from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array

from .._members.capabilities import holds_fitted
from .._members.estimator_list import NamedEstimators
from .._members.rows import take_rows
from .._outputs.arrays import OutputArrays
from .._validation.labels import ABSENT
from .record import HeldOut

# A model recalls its training rows almost without error. Honest members differ less.
_ERROR_RATIO, _LOSS_RATIO = 20, 2
# With fewer errors than this among the others, a flawless member may just be lucky.
_FEWEST_ERRORS = 10
_MOST_NEIGHBOURS = 3_000


def refuse_leaks(held_out: HeldOut, X: Any, out_of_fold: NamedEstimators) -> None:
    """Judge the members that were scored ``out_of_fold``, and the others by those."""
    outputs, y = held_out.outputs, held_out.y
    names = [name for name, member in out_of_fold if not holds_fitted(member)]
    honest = np.isin(outputs.members, names)
    if y is not None and honest.any() and not honest.all():
        _refuse_recall(outputs, held_out.rows, X, y, honest)


def _neighbour_error(X: Any, rows: np.ndarray, y: np.ndarray) -> float:
    """Return how often a row's nearest neighbour has another class, or else 1."""
    some = np.random.default_rng(0).permutation(len(y))[:_MOST_NEIGHBOURS]
    try:
        table = check_array(take_rows(X, rows[some]))
    except (IndexError, TypeError, ValueError):  # Only a table of numbers has distances.
        return 1.0
    search = NearestNeighbors(n_neighbors=1).fit(StandardScaler().fit_transform(table))
    return float((y[some][search.kneighbors()[1][:, 0]] != y[some]).mean())


def _refuse_recall(
    outputs: OutputArrays, rows: np.ndarray, X: Any, y: np.ndarray, honest: np.ndarray
) -> None:
    votes, truth = (
        outputs.votes_by_member(),
        outputs.probas_by_member()[:, np.arange(len(y)), y],
    )
    answered = (votes != ABSENT).sum(axis=1)
    counts = np.maximum(answered, 1)
    error = ((votes != y) & (votes != ABSENT)).sum(axis=1) / counts
    loss = np.nansum(-np.log(np.maximum(truth, 1e-3)), axis=1) / counts
    best_error, best_loss = error[honest].min(), loss[honest].min()

    def beat(rival: float) -> np.ndarray:
        return (error * _ERROR_RATIO <= rival) & (rival * answered >= _FEWEST_ERRORS)

    suspect = beat(best_error) & (loss * _LOSS_RATIO < best_loss)
    if suspect.any():  # The task may be easy, and the other members too stiff for it.
        suspect &= beat(_neighbour_error(X, rows, y))
    if suspect.any():
        m = suspect.argmax()
        name = outputs.members[m]
        raise ValueError(
            f"The fitted member {name!r} seems to have been trained on these rows, and "
            f"would take all the weight. It has a log loss of {loss[m]:.3f} and "
            f"{error[m]:.1%} errors, against {best_loss:.3f} and {best_error:.1%} for "
            "the best members scored out of fold. Pass it unfitted, or fit the combiner "
            "on other rows, by giving fit an X that this member never saw.\n"
            "If it never saw these rows and is just that good, fit the combiner apart, "
            "and pass that to ConsensusClassifier:\n"
            "    others = cross_val_outputs(other_members, X, y)\n"
            f"    own = {{{name!r}: member.predict_proba(X)}}\n"
            "    outputs = stack_outputs({'others': others, **own})\n"
            "    combiner = FrozenEstimator(CalibratedPoolCombiner().fit(outputs, y))"
        )
