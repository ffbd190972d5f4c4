"""What the combiners share that give each member one weight."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.blocks import Arrays
from .._core.sums import weighted_mean
from .._outputs.arrays import OutputArrays
from .._outputs.outputs import MemberOutputs, arrays_of, as_outputs, keep_used
from .._probability.rules import check_rule_weights
from .._probability.weights import METHODS, check_learnable, fit_weights
from .._validation.labels import preview
from .._validation.matching import order_by_member
from .._validation.options import check_option, check_weights
from .._validation.target import weigh_labelled
from .base import BaseCombiner, shortcut

# What a member that gives probabilities leaves to its other classes when it is certain.
_DOUBT = 1e-6


class WeightedCombiner(BaseCombiner):
    """A combiner with ``weights_``. Members of weight 0 are never read."""

    weights_: np.ndarray
    learns_from_repeats = True  # Its weights minimise a mean.

    def used_positions(self) -> np.ndarray:
        return self.weights_.nonzero()[0]

    def _with_weights(self, outputs: MemberOutputs) -> tuple[OutputArrays, np.ndarray]:
        """Return the outputs of the members of positive weight, and those weights."""
        used = self.used_positions()
        return keep_used(outputs, used), self.weights_[used]

    def _with_mean_probability(self, outputs: MemberOutputs) -> Arrays:
        """Return the winners, and the members' mean probability for each."""
        winner, (arrays, weights) = self.choose(outputs), self._with_weights(outputs)
        backing = arrays.probas_by_member()[:, np.arange(len(winner)), winner]
        mean = weighted_mean(backing, weights, arrays.present_by_member())
        return winner, np.minimum(mean, 1.0)


class RuleCombiner(WeightedCombiner):
    """A combiner that applies a rule, with ``weights`` that are given or learned."""

    weights: Any

    def _weights_rule(self) -> str:
        """Return the fixed rule whose weights these are."""
        return "sum"

    @property
    def learns(self) -> bool:
        return isinstance(self.weights, str)

    def _store_settings(self, outputs: OutputArrays) -> None:
        """Keep the rule's options as they are in ``fit``."""

    def drop_members(self, entries: Sequence[str], kept: Sequence[str]) -> None:
        if self.weights is not None and not isinstance(self.weights, str):
            by_name = order_by_member(self.weights, entries, kept, "weights")
            if by_name is None:
                checked = check_weights(
                    self.weights, len(entries), unit="entry of estimators"
                )
                by_name = checked[np.isin(entries, kept)].tolist()
            self.weights = by_name

    def _given_weights(self, members: Sequence[str]) -> np.ndarray:
        by_name = order_by_member(self.weights, members, members, "weights")
        weights = self.weights if by_name is None else by_name
        return check_rule_weights(weights, len(members), self._weights_rule())

    def check_params(self, members: Sequence[str], has_y: bool) -> None:
        super().check_params(members, has_y)
        if isinstance(self.weights, str):
            check_option(self.weights, "weights, if not numbers,", METHODS)
            check_learnable(self.weights, self._weights_rule(), len(members), has_y)
        else:
            self._given_weights(members)

    def learn(
        self, outputs: MemberOutputs, y: np.ndarray, sample_weight: np.ndarray
    ) -> None:
        arrays = arrays_of(outputs)
        self.weights_ = self._find_weights(arrays, y, sample_weight)
        self._store_settings(arrays)

    def _find_weights(
        self, arrays: OutputArrays, y: np.ndarray, sample_weight: np.ndarray
    ) -> np.ndarray:
        if not isinstance(self.weights, str):
            return self._given_weights(arrays.members)
        if self.weights == "likelihood":
            y, sample_weight = weigh_labelled(y, sample_weight)
        return fit_weights(
            arrays.read_probas,
            arrays.shape_by_member,
            y,
            self.weights,
            self._weights_rule(),
            sample_weight,
        )

    def _refuse_vetoed_classes(self, outputs: MemberOutputs, rule: str) -> None:
        """Refuse a class that loses even if every member that knows it is certain of it.

        The others are then as certain of their last class, which loses any tie.
        """
        if arrays_of(outputs).known_classes.all():
            return
        arrays = keep_used(outputs, self.used_positions())
        known = arrays.known_classes
        present = arrays.present_by_member()
        if present is not None:  # A member that abstains leaves the class its chance.
            known = known | ~present.all(axis=1, keepdims=True)
        doubt = np.where(arrays.kinds == "label", 0.0, _DOUBT)[:, None]
        last = known.shape[1] - 1 - known[:, ::-1].argmax(axis=1)
        for k in np.flatnonzero(known.any(axis=0) & ~known.all(axis=0)):
            probas = doubt * known / known.sum(axis=1, keepdims=True)
            probas[np.arange(len(known)), np.where(known[:, k], k, last)] += (
                1 - doubt[:, 0]
            )
            certain = OutputArrays(arrays.classes, arrays.members, probas=probas[:, None])
            if shortcut(self, "choose")(as_outputs(certain))[0] != k:
                lacking = [
                    m
                    for m, knows in zip(arrays.members, known, strict=True)
                    if not knows[k]
                ]
                raise ValueError(
                    f"Under {rule}, the class {arrays.classes.tolist()[k]!r} can never "
                    f"win: the members {preview(lacking)} never saw it, and their "
                    "probability of 0 is a veto. Use the default combiner of "
                    "ConsensusClassifier, CalibratedPoolCombiner, which learns from "
                    "labels what such a 0 is worth."
                )
