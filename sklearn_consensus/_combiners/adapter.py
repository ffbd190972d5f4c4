"""Let an ensemble use a frozen combiner, or any other classifier, as one of ours."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._base.nesting import innermost, is_estimator, tags_of, unfreeze
from .._base.subclasses import shortcut_holds
from .._core.blocks import Arrays
from .._core.columns import spread
from .._outputs.arrays import OutputArrays
from .._outputs.outputs import MemberOutputs, arrays_of, as_outputs
from .._outputs.schema import Schema, schema_of
from .._validation.class_order import match_codes
from .._validation.grades import are_numbers_out_of_order
from .._validation.labels import ABSENT, check_classes, list_missing, preview, to_labels
from .._validation.matching import NameIndex, find_missing
from .base import (
    BaseCombiner,
    Formula,
    as_tuple,
    find_used,
    fit_on_arrays,
    learns,
    unknown_formula,
    with_names_of,
)


def combiners_in(model: Any) -> list[BaseCombiner]:
    """Return our combiners among the model and what it wraps."""
    parts = innermost(model, "estimator")
    return [part for part in parts if isinstance(part, BaseCombiner)]


def input_form(model: Any) -> str:
    """Return what a classifier gets: "outputs", a 3-D "array", or a flat "table"."""
    parts, ours = innermost(model, "estimator"), combiners_in(model)
    if len(ours) == len(parts):
        return "outputs"
    known = filter(None, map(tags_of, [model, *parts]))
    return "array" if any(tags.input_tags.three_d_array for tags in known) else "table"


def holds_decision(model: Any) -> bool:
    """Whether it is a DecisionClassifier, with no method replaced by a subclass."""
    methods = "fit", "predict", "predict_proba", "predict_confidence"
    return shortcut_holds(model, "__as_combiner__", methods)


def refuse_lost_order(models: Iterable[Any], order: list[Any] | None) -> None:
    """Refuse the order of a Categorical y if a decision would take its codes for values.

    The ``models`` will get y as an array. Text needs no check, as a decision refuses it.
    """
    if order is None or not are_numbers_out_of_order(order):
        return
    for model in filter(is_estimator, models):
        for part in filter(holds_decision, [model, *model.get_params().values()]):
            if isinstance(part.costs, str) and part.order is None:
                raise ValueError(
                    f"y has the order {preview(order)}, which a DecisionClassifier does "
                    "not see from inside another estimator. Give it that as order=."
                )


def as_combiner(model: Any) -> BaseCombiner:
    """Return one of our combiners as it is, and anything else in an adapter."""
    inner = unfreeze(model)
    if isinstance(inner, BaseCombiner):
        return inner
    return inner.__as_combiner__() if holds_decision(inner) else ClassifierAdapter(model)


def needs_training(model: Any) -> bool:
    """Whether fitting it takes the members' outputs on held-out rows."""
    return not isinstance(model, FrozenEstimator) and learns(as_combiner(model))


def accepts_weights(model: Any) -> bool:
    """With metadata routing, an outside classifier gets weights only on request."""
    if isinstance(model, BaseCombiner) or not get_config()["enable_metadata_routing"]:
        return True
    return bool(get_routing_for_object(model).consumes("fit", ["sample_weight"]))


def wanted_outputs(model: Any) -> str:
    """Return what to ask of the members: "probas", their "votes", or "both"."""
    if as_combiner(model).uses_own_votes:
        return "votes"
    if holds_decision(decision := unfreeze(model)):
        return wanted_outputs(getattr(decision, "estimator_", decision.estimator))
    # A search may yet choose a rule that reads votes.
    inner = [] if isinstance(unfreeze(model), BaseCombiner) else combiners_in(model)
    votes = (part.uses_own_votes or not part.__sklearn_is_fitted__() for part in inner)
    return "both" if any(votes) else "probas"


def check_combiner(
    model: Any, entries: Sequence[str], kept: Sequence[str], has_y: bool
) -> None:
    """Check the clone of a combiner, and cut its options to the ``kept`` members."""
    if isinstance(model, type | str) or not all(
        hasattr(model, method) for method in ("fit", "predict", "get_params")
    ):
        raise TypeError(
            "combiner must be a classifier of the members' outputs, such as "
            f"CalibratedPoolCombiner() or LogisticRegression(); got {model!r}."
        )
    if isinstance(model, FrozenEstimator):
        check_is_fitted(model.estimator)
    else:
        as_combiner(model).drop_members(entries, kept)
        as_combiner(model).check_params(kept, has_y)


def train_combiner(
    model: Any,
    outputs: OutputArrays,
    y: np.ndarray | None,
    sample_weight: Any = None,
    verbose: bool = False,
) -> np.ndarray:
    """Fit a checked combiner, unless it is frozen, and return the members that it uses.

    ``y`` holds positions of classes.
    """
    combiner, classes = as_combiner(model), outputs.classes
    if not isinstance(model, FrozenEstimator):
        _check_class_options(combiner, classes.tolist())
        fit_on_arrays(combiner, outputs, y, sample_weight, verbose)
    if isinstance(combiner, ClassifierAdapter):
        return combiner.find_used(outputs)
    if combiner is model:
        return combiner.used_positions()
    # A frozen one may know the members in another order, or the classes by their codes.
    if _place_classes(combiner, classes).tolist() != list(range(len(classes))):
        raise ValueError(
            f"The combiner knows the classes {preview(combiner.classes_)}, but the "
            f"members have {preview(classes)}. Fit it on these members' outputs."
        )
    used = find_used(combiner, outputs)
    combiner.check_members(as_outputs(outputs.take(members=used)))
    return used


def adapt_combiner(model: Any, form: str, used: OutputArrays) -> BaseCombiner:
    """Return a fitted model as a combiner of the ``used`` members' outputs."""
    combiner = as_combiner(model)
    if isinstance(combiner, ClassifierAdapter):
        return combiner.bind(form, used)
    return combiner if combiner is model else with_names_of(combiner, used)


def _place_classes(model: Any, classes: np.ndarray) -> np.ndarray:
    """Return where a fitted model's classes are among the members'."""
    fitted, known = np.asarray(model.classes_).tolist(), classes.tolist()
    found = NameIndex(known).find(match_codes(fitted, known) or fitted, distinct=True)
    if ABSENT in found:
        raise ValueError(
            f"The combiner was fitted on the classes {preview(fitted)}, but the members "
            f"have {preview(classes)}. Fit it on these members' outputs."
        )
    return found


def _check_class_options(combiner: BaseCombiner, classes: list[Any]) -> None:
    """In an ensemble the members say what the classes are, and the combiner cannot."""
    marked = find_missing(classes, list_missing(combiner.missing_values), classes)
    if marked.any():
        raise ValueError(
            "The combiner's missing_values include "
            f"{preview(np.array(classes)[marked])}, which the members have as a class. "
            "Drop the samples without a label from X and y."
        )
    stated = None if combiner.classes is None else check_classes(combiner.classes)
    if stated and set(match_codes(stated, classes) or stated) != set(classes):
        raise ValueError(
            f"The combiner has classes={preview(stated)}, but the members have "
            f"{preview(classes)}. Inside an ensemble, leave classes at None."
        )


class ClassifierAdapter(BaseCombiner):
    """Any classifier as a combiner. It sees every row, and deals with gaps itself."""

    requires_labels = True

    def __init__(self, model: Any) -> None:
        self.model = model

    @property
    def gives_probabilities(self) -> bool:  # type: ignore[override]
        return hasattr(self.model, "predict_proba")

    @property
    def learns(self) -> bool:
        return True

    @property
    def weights_(self) -> np.ndarray:
        return self.model.weights_

    def formula(self) -> Formula | str:
        return unknown_formula(unfreeze(self.model))

    def _fit_arrays(
        self,
        outputs: OutputArrays,
        y: np.ndarray | None,
        sample_weight: Any = None,
        schema: Schema | None = None,
        verbose: bool = False,
    ) -> None:
        assert y is not None
        self._form = input_form(self.model)
        if ABSENT in y and self._form != "outputs":
            rows = np.flatnonzero(y != ABSENT)
            outputs, y = outputs.take(rows), y[rows]
            sample_weight = None if sample_weight is None else sample_weight[rows]
        labels = to_labels(y, outputs.classes)
        weighted = sample_weight is not None and accepts_weights(self.model)
        params = {"sample_weight": sample_weight} if weighted else {}
        try:
            self.model.fit(self._convert(as_outputs(outputs)), labels, **params)
        except Exception as error:
            error.add_note(f"Raised by the combiner, whose X is {_FORMS[self._form]}")
            raise

    def find_used(self, outputs: OutputArrays) -> np.ndarray:
        """Return the positions of the members that the fitted model reads."""
        return np.arange(outputs.shape[1])

    def bind(self, form: str, like: OutputArrays) -> Self:
        """Get ready to answer for outputs ``like`` these, once the model is fitted."""
        self._form, self._schema = form, schema_of(like)
        self.classes_, self.n_features_in_ = like.classes, like.shape[1]
        self._class_shares = np.ones(len(self.classes_)) / len(self.classes_)
        _place_classes(self.model, self.classes_)  # It refuses classes of another task.
        return self

    @property
    def _columns(self) -> np.ndarray:
        """They are looked up each time, as the user may fit the model again."""
        return _place_classes(self.model, self.classes_)

    def _convert(self, outputs: MemberOutputs) -> Any:
        if self._form == "outputs":
            return outputs
        array = np.asarray(outputs)
        return array if self._form == "array" else array.reshape(len(array), -1)

    def _apply_to_block(
        self, function: Any, block: OutputArrays, fallback: Any
    ) -> Arrays:
        if not len(block):  # scikit-learn's classifiers refuse an X without rows.
            return super()._apply_to_block(function, block, fallback)
        return as_tuple(function(as_outputs(block)))

    def _row_size(self, outputs: OutputArrays) -> int:
        return 0  # The ensemble's blocks are small enough, and a call may be dear.

    def combine(self, outputs: MemberOutputs) -> np.ndarray:
        return self._spread(self.model.predict_proba(self._convert(outputs)), 0.0)

    def _probabilities(self, outputs: MemberOutputs) -> np.ndarray:
        return self.combine(outputs)

    def _spread(self, table: Any, fill: float) -> np.ndarray:
        return spread(
            np.asarray(table, np.float64), self._columns, len(self.classes_), fill
        )

    def choose(self, outputs: MemberOutputs) -> np.ndarray:
        predicted = np.ravel(self.model.predict(self._convert(outputs))).tolist()
        return self._columns[
            NameIndex(np.asarray(self.model.classes_).tolist()).find(predicted)
        ]

    def choose_with_confidence(self, outputs: MemberOutputs) -> Arrays:
        winner = self.choose(outputs)
        if hasattr(self.model, "predict_confidence"):
            return winner, self.model.predict_confidence(self._convert(outputs))
        probas = self.combine(outputs) if self.gives_probabilities else _mean(outputs)
        return winner, probas[np.arange(len(winner)), winner]

    def _best_columns(self, outputs: MemberOutputs, k: int) -> np.ndarray:
        if self.gives_probabilities:
            scores = self.combine(outputs).copy()
        elif hasattr(self.model, "decision_function"):
            scores = self._scores(outputs)
        else:
            scores = _mean(outputs)
        scores[np.arange(len(scores)), self.choose(outputs)] = np.inf
        return np.argsort(-scores, axis=1, kind="stable")[:, :k]

    def _scores(self, outputs: MemberOutputs) -> np.ndarray:
        scores = np.array(
            self.model.decision_function(self._convert(outputs)), np.float64
        )
        return self._spread(
            np.column_stack([-scores, scores]) if scores.ndim == 1 else scores, -np.inf
        )

    @available_if(lambda self: hasattr(self.model, "decision_function"))
    def decision_function(self, X: MemberOutputs) -> np.ndarray:
        scores = self._scores(X) if len(X) else np.empty(X.shape[::2])
        return scores[:, 1] if len(self.classes_) == 2 else scores


_FORMS = {
    "outputs": "MemberOutputs.",
    "array": "an array of shape (n_samples, n_members, n_classes).",
    "table": (
        "a table of shape (n_samples, n_members * n_classes). To get three dimensions, "
        "set input_tags.three_d_array in its __sklearn_tags__."
    ),
}


def _mean(outputs: MemberOutputs) -> np.ndarray:
    probas = arrays_of(outputs).probas_by_member()
    return np.ma.masked_invalid(probas).mean(axis=0).filled(0.0)
