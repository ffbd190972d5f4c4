"""What each member, and each combiner out of fold, answered on the rows of a table."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._combiners.adapter import needs_training
from .._core.columns import one_hot
from .._held_out.cross_fit import cross_fit
from .._held_out.splitting import Split, first_tests
from .._outputs.arrays import OutputArrays
from .._outputs.outputs import MemberOutputs
from .._validation.labels import to_positions
from .table import Table


class Predictions(NamedTuple):
    """With neither probabilities nor scores, a label counts as a probability of 1."""

    rows: np.ndarray  # those that were answered, in order
    labels: np.ndarray  # positions among the classes
    probas: np.ndarray | None = None
    scores: np.ndarray | None = None  # of a decision_function

    def take(self, positions: np.ndarray) -> "Predictions":
        cut: list[Any] = [None if part is None else part[positions] for part in self]
        return Predictions(*cut)

    def probabilities(self, n_classes: int) -> np.ndarray | None:
        only_labels = self.probas is None and self.scores is None
        return one_hot(self.labels, n_classes) if only_labels else self.probas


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
        probas, scores = (
            alone.probas_by_member()[0, rows],
            alone.scores_by_member()[0, rows],
        )
        return Predictions(
            rows, labels, probas, None if np.array_equal(scores, probas) else scores
        )


def answer_out_of_fold(
    combiner: Any,
    table: Table,
    splits: Sequence[Split],
    rows: np.ndarray,
    with_probas: bool,
) -> tuple[Predictions, np.ndarray]:
    """Return a checked combiner's answers on ``rows``, and the weight of each member.

    One that learns answers each row from the first fold that tests it. The weights are
    summed over the folds, and are 0 if it has none.
    """
    if not needs_training(combiner):
        splits = [(table.rows, table.rows)]
    splits = [(train, np.intersect1d(test, rows)) for train, test in splits]
    parts, weights = [], np.zeros(table.outputs.shape[1])
    for fold in cross_fit(combiner, table, splits):
        with warnings.catch_warnings():  # What it then answers is scored like the rest.
            warnings.filterwarnings("ignore", ".* have no answer from any member")
            parts.append(_ask(fold.combiner, fold.outputs, fold.rows, with_probas))
        if hasattr(fold.combiner, "weights_"):
            weights[fold.used] += fold.combiner.weights_[fold.combiner.used_positions()]
    columns: list[Any] = [
        None if any(part is None for part in column) else np.concatenate(column)
        for column in zip(*parts, strict=True)
    ]
    answers = Predictions(*columns)
    return answers.take(first_tests(answers.rows)), weights


def _ask(
    combiner: Any, outputs: MemberOutputs, rows: np.ndarray, with_probas: bool
) -> Predictions:
    labels = to_positions(combiner.predict(outputs), outputs.classes)
    if with_probas and hasattr(combiner, "predict_proba"):
        return Predictions(rows, labels, probas=combiner.predict_proba(outputs))
    if with_probas and hasattr(combiner, "decision_function"):
        return Predictions(rows, labels, scores=combiner.decision_function(outputs))
    return Predictions(rows, labels)


def answered_rows(outputs: OutputArrays) -> np.ndarray:
    """Return the rows that at least one member answered."""
    unanswered = outputs.find_unanswered()
    return np.arange(len(outputs)) if unanswered is None else np.flatnonzero(~unanswered)
