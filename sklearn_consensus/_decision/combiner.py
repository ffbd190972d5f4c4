"""A DecisionClassifier as the combiner of an ensemble."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._combiners.adapter import (
    ClassifierAdapter,
    adapt_combiner,
    as_combiner,
    check_combiner,
    needs_training,
    train_combiner,
    wanted_outputs,
)
from .._combiners.base import (
    Formula,
    formula_of,
    knows_shares,
    shares_of,
    with_some_shares,
)
from .._core.blocks import Arrays
from .._ensemble.held_out_predictions import WrapperFolds, predict_on_record
from .._held_out.record import record_of
from .._members.cloning import clone_model
from .._members.fitting.encoding import encode_if_needed
from .._outputs.arrays import OutputArrays
from .._outputs.outputs import MemberOutputs
from .._outputs.schema import Schema
from .._validation.options import check_weights
from .costs import decide
from .options import check_options, choose_costs, refuse_without_probabilities
from .probabilities import ask_probabilities, ask_with_answered, confidence_in
from .tuning import Sample


class DecisionAdapter(ClassifierAdapter):
    """It needs, reads and weighs the members as the combiner inside the decision does."""

    @property
    def learns(self) -> bool:
        return self.model.scoring is not None or needs_training(self.model.estimator)

    @property
    def learns_from_repeats(self) -> bool:  # type: ignore[override]
        inner = as_combiner(self.model.estimator)
        return self.model.scoring is None and inner.learns_from_repeats

    @property
    def uses_own_votes(self) -> bool:  # type: ignore[override]
        inner = getattr(self.model, "estimator_", self.model.estimator)
        return wanted_outputs(inner) == "votes"

    @property
    def weights_(self) -> np.ndarray:
        return self._inner.weights_[self._inner.used_positions()]

    def formula(self) -> Formula | str:
        return formula_of(self._inner)

    def drop_members(self, entries: Sequence[str], kept: Sequence[str]) -> None:
        if not isinstance(self.model.estimator, FrozenEstimator):
            as_combiner(self.model.estimator).drop_members(entries, kept)

    def check_params(self, members: Sequence[str], has_y: bool) -> None:
        check_options(self.model, has_y)
        check_combiner(self.model.estimator, members, members, has_y)
        refuse_without_probabilities(self.model.estimator)

    def _fit_arrays(
        self,
        outputs: OutputArrays,
        y: np.ndarray | None,
        sample_weight: Any = None,
        schema: Schema | None = None,
        verbose: bool = False,
    ) -> None:
        model, classes, sample = self.model, outputs.classes, None
        inner = model.estimator_ = encode_if_needed(clone_model(model.estimator), classes)
        train_combiner(inner, outputs, y, sample_weight, verbose)
        if model.scoring is not None and y is not None:
            weights = check_weights(sample_weight, len(y), "sample_weight", "sample")
            record, folds = (
                record_of(outputs, y, sample_weight),
                WrapperFolds(model.cv, {}, None),
            )
            (probas, _), rows = predict_on_record(inner, record, folds, ask_with_answered)
            sample = Sample(probas, y[rows], weights[rows])
        model.classes_ = classes
        model.costs_ = choose_costs(model, classes, model.order, sample)

    def find_used(self, outputs: OutputArrays) -> np.ndarray:
        return train_combiner(FrozenEstimator(self.model.estimator_), outputs, None)

    def bind(self, form: str, like: OutputArrays) -> Self:
        super().bind(form, like)
        inner = adapt_combiner(FrozenEstimator(self.model.estimator_), form, like)
        self._inner, self._knows_shares = with_some_shares(inner), knows_shares(inner)
        self._class_shares = shares_of(inner, self.classes_)
        return self

    def combine(self, outputs: MemberOutputs) -> np.ndarray:
        return ask_probabilities(self._inner, outputs)

    def choose(self, outputs: MemberOutputs) -> np.ndarray:
        return self._decide(self.combine(outputs))

    def choose_with_confidence(self, outputs: MemberOutputs) -> Arrays:
        probas, answered = ask_with_answered(self._inner, outputs)
        winner = self._decide(probas)
        return winner, confidence_in(winner, probas, answered)

    def _decide(self, probas: np.ndarray) -> np.ndarray:
        """A frozen decision may know only some of the members' classes."""
        return self._columns[decide(probas[:, self._columns], self.model.costs_)]
