"""What a member or a combiner answered on the rows of a table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.columns import one_hot
from .._held_out.splitting import first_tests
from .._outputs.arrays import OutputArrays


class Predictions(NamedTuple):
    """Each array is None if the model lacks the method."""

    rows: np.ndarray  # those that were answered, in order
    labels: np.ndarray  # positions among the classes
    probas: np.ndarray | None = None
    scores: np.ndarray | None = None  # of a decision_function
    softmax: np.ndarray | None = None  # of a member that has only scores

    def take(self, positions: np.ndarray) -> "Predictions":
        cut: list[Any] = [None if part is None else part[positions] for part in self]
        return Predictions(*cut)

    def probabilities(self, n_classes: int) -> np.ndarray | None:
        """With neither probabilities nor scores, a label counts as a probability of 1."""
        if self.probas is not None:
            return self.probas
        return one_hot(self.labels, n_classes) if self.scores is None else self.softmax


def join_folds(folds: Sequence[Predictions]) -> Predictions:
    """Take each row from the first fold that tests it."""
    columns: list[Any] = [
        None if any(part is None for part in column) else np.concatenate(column)
        for column in zip(*folds, strict=True)
    ]
    joined = Predictions(*columns)
    return joined.take(first_tests(joined.rows))


def on_common_rows(
    first: Predictions, second: Predictions
) -> tuple[Predictions, Predictions]:
    places = second.rows.searchsorted(first.rows)
    shared = np.flatnonzero(places < len(second.rows))
    shared = shared[second.rows[places[shared]] == first.rows[shared]]
    return first.take(shared), second.take(places[shared])


class MemberPredictions:
    """Gives the answers of one member at a time, at a cost that follows their number."""

    def __init__(self, outputs: OutputArrays, with_probas: bool) -> None:
        self.outputs, self.with_probas = outputs, with_probas and outputs.has_probas
        self.by_member = outputs.as_votes().to_sparse().T.tocsr()

    def __getitem__(self, member: int) -> Predictions:
        n_classes = self.outputs.shape[2]
        given = self.by_member[member * n_classes : (member + 1) * n_classes].tocoo()
        order = given.col.argsort()
        rows, labels = given.col[order], given.row[order]
        if not self.with_probas:
            return Predictions(rows, labels)
        alone = self.outputs.take(members=slice(member, member + 1))
        probas = alone.probas_by_member()[0, rows]
        if np.array_equal(alone.scores_by_member()[0, rows], probas):
            values = alone.decision_values_by_member()[0, rows]
            return Predictions(rows, labels, probas, if_complete(values))
        scores = alone.scores_for_scorers()[0, rows]
        return Predictions(rows, labels, scores=scores, softmax=probas)


def if_complete(decision_values: np.ndarray) -> np.ndarray | None:
    """Where they lack a row or a class, a model is scored by its probabilities."""
    return decision_values if np.isfinite(decision_values).all() else None
