"""Take an estimator apart, down to the plain models that skl2onnx converts.

Wrappers are opened here, since skl2onnx lacks several and drops a tuned threshold. It is
also what lets an ensemble stand anywhere, and an error name the part at fault.
"""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from .._base.nesting import unfreeze
from .._combiners.adapter import holds_decision
from .._decision.combiner import DecisionAdapter
from .._ensemble.base import BaseEnsemble, parts_of
from .._members.calling.fitted import FittedMember
from .._members.features import select_features
from .._members.fitting.encoding import LabelEncodedClassifier
from .._members.rows import take_rows
from .._rejection.classifier import RejectOptionClassifier
from .._validation.tables import frame_columns
from .calibration import calibrate
from .combiners import combine, reads_scores
from .converters import (
    as_two_scores,
    convert_classifier,
    convert_transformer,
    method_behind_predict,
)
from .data import Column, Data, Matrix
from .decision import decide
from .graph import Tensor
from .parts import Part
from .refusals import exportable_members, known_formula, refuse_ours

_THRESHOLDS = {
    FixedThresholdClassifier: "threshold",
    TunedThresholdClassifierCV: "best_threshold_",
}


class Exporter:
    """In its methods, ``who`` names the model at hand for the user."""

    def __init__(self) -> None:
        self.parts: list[Part] = []  # the converted models, in the order that they run
        self.has_ours = False
        self._in_ensemble = 0  # how many ensembles are around the model at hand
        self._done: dict[tuple[int, Data, str], Any] = {}

    def _once(self, model: Any, data: Data, method: str, build: Callable[[], Any]) -> Any:
        """The label and the probabilities share their nodes."""
        key = id(model), data, method
        if key not in self._done:
            self._done[key] = build()
        return self._done[key]

    def answer(self, model: Any, data: Data, method: str, who: str) -> Tensor:
        """Return a float64 column for each class or, for "predict", a position."""
        model = _unwrap(model)
        return self._once(
            model, data, method, lambda: self._answer(model, data, method, who)
        )

    def _answer(self, model: Any, data: Data, method: str, who: str) -> Tensor:
        if isinstance(model, Pipeline):
            data = self._transform_steps(model.steps[:-1], data, who)
            return self.answer(model.steps[-1][1], data, method, who)
        if isinstance(model, BaseEnsemble):
            if method == "predict_proba":
                return self._ensemble(model, data, who)
            probas = self.answer(model, data, "predict_proba", who)
            combiner = parts_of(model).adapted_combiner
            if isinstance(combiner, DecisionAdapter):
                return decide(probas, combiner.model.costs_)
            return probas.argmax()
        if holds_decision(model):
            self.has_ours = True
            probas = self.answer(model.estimator_, data, "predict_proba", who)
            return decide(probas, model.costs_) if method == "predict" else probas
        if type(model) in _THRESHOLDS and method == "predict":
            return self._threshold(model, data, who)
        if type(model) in _THRESHOLDS:
            return self.answer(_inner(model), data, method, who)
        if type(model) is RejectOptionClassifier and self._in_ensemble:
            return self.answer(model.estimator_, data, method, who)
        if type(model) is OneVsRestClassifier and method == "decision_function":
            # Its converter normalises the scores as if they were probabilities.
            parts = [self.answer(m, data, method, who) for m in model.estimators_]
            scores = parts[0].graph.concat([part.take([1], 1) for part in parts], 1)
            return as_two_scores(scores) if len(parts) == 1 else scores
        if type(model) is CalibratedClassifierCV and method == "predict_proba":
            return self._calibrated(model, data, who)
        refuse_ours(model, who)
        if method == "predict" and (behind := method_behind_predict(model)):
            return self.answer(model, data, behind, who).argmax()
        answer = convert_classifier(model, data, method, who)
        table = _as_table(answer, method, len(model.classes_))
        output = Matrix(table, np.dtype(float), len(model.classes_))
        self.parts.append(Part(who, model, method, data, [output]))
        return answer

    def _calibrated(self, model: CalibratedClassifierCV, data: Data, who: str) -> Tensor:
        folds = []
        for fold in model.calibrated_classifiers_:
            scores = hasattr(fold.estimator, "decision_function")
            method = "decision_function" if scores else "predict_proba"
            table = self.answer(fold.estimator, data, method, who)
            folds.append(calibrate(fold, table, method))
        return sum(folds[1:], folds[0]) / float(len(folds))

    def _threshold(self, model: Any, data: Data, who: str) -> Tensor:
        inner, attribute = _inner(model), _THRESHOLDS[type(model)]
        method = model.response_method
        if method == "auto":
            has_probas = hasattr(inner, "predict_proba")
            method = "predict_proba" if has_probas else "decision_function"
        threshold = getattr(model, attribute)
        if threshold == "auto":
            threshold = 0.5 if method == "predict_proba" else 0.0
        # The positive class may be hidden in a scorer. With no threshold it always wins.
        eager = copy.copy(model)
        setattr(eager, attribute, -np.inf)
        (label,) = eager.predict(take_rows(data.sample, slice(0, 1)))
        positive = list(model.classes_).index(label)
        table = self.answer(inner, data, method, who)
        score = table.take(positive, 1)
        if method == "decision_function":
            score -= table.take(1 - positive, 1)
        return (score >= float(threshold)).where(positive, 1 - positive)

    def _ensemble(self, ensemble: BaseEnsemble, data: Data, who: str) -> Tensor:
        formula = known_formula(ensemble, who)
        exportable_members(ensemble, who)
        used, outputs = parts_of(ensemble).used_members, []
        for member in used:
            member = member.as_voter() if used.wanted == "votes" else member
            probas, scores = self._member(member, len(used.classes), data, who)
            outputs.append((scores if reads_scores(formula) else probas).expand(1))
        return combine(formula, outputs[0].graph.concat(outputs, 1))

    def _member(
        self, member: FittedMember, n_classes: int, data: Data, who: str
    ) -> tuple[Tensor, Tensor]:
        """Return probabilities, and what ranks are taken from, as Python has them."""
        model, method, who = (
            member.model,
            member.method,
            f"member {member.name!r} of {who}",
        )
        self._in_ensemble += 1
        table = self.answer(model, _columns_read_by(member, data), method, who)
        self._in_ensemble -= 1
        self.has_ours = True
        probas = _as_table(table, method, len(member.columns))
        if method == "decision_function":
            probas = probas.softmax()
        probas = _spread(probas, member.columns, n_classes, 0.0)
        if method == "decision_function":
            return probas, _spread(table, member.columns, n_classes, -np.inf)
        return probas, probas

    def _transform_steps(self, steps: list[Any], data: Data, who: str) -> Data:
        for name, step in steps:
            # Samplers act only in fit.
            if step not in (None, "passthrough") and not hasattr(step, "fit_resample"):
                data = self.transform(step, data, f"step {name!r} of {who}")
        return data

    def transform(self, model: Any, data: Data, who: str) -> Data:
        model = unfreeze(model)

        def build() -> Data:
            result = self._transform(model, data, who)
            if isinstance(model, Pipeline):  # Each of its steps is already in the path.
                return result
            return replace(result, path=(*data.path, model.transform))

        return self._once(model, data, "transform", build)

    def _transform(self, model: Any, data: Data, who: str) -> Data:
        if isinstance(model, Pipeline):
            return self._transform_steps(model.steps, data, who)
        transformed = model.transform(data.sample)
        if type(model) is FunctionTransformer and model.func is None:
            return Data(transformed, data.columns)
        if type(model) is ColumnTransformer:
            return self._column_transformer(model, data, transformed, who)
        if type(model) is FeatureUnion:
            columns = []
            for name, step in model.transformer_list:
                if step != "drop":
                    columns += self._branch(model, name, step, data, who)
            return Data(transformed, columns)
        if not isinstance(model, BaseEnsemble):
            result = convert_transformer(model, data, transformed, who)
            self.parts.append(Part(who, model, "transform", data, result.matrices(float)))
            return result
        members, width = exportable_members(model, who), len(model.classes_)
        tables = [self._member(member, width, data, who)[0] for member in members]
        return Data.of(transformed, [Matrix(t, np.dtype(float), width) for t in tables])

    def _column_transformer(
        self, model: ColumnTransformer, data: Data, transformed: Any, who: str
    ) -> Data:
        columns = []
        for name, step, key in model.transformers_:
            place = model.output_indices_[name]
            if place.start == place.stop:
                continue
            part = data.take(_find_columns(model, key, data))
            columns += self._branch(model, name, step, part, who)
        return Data(transformed, columns)

    def _branch(
        self, model: Any, name: str, step: Any, data: Data, who: str
    ) -> list[Column]:
        data = self._transform_steps([(name, step)], data, who)
        if (weight := (model.transformer_weights or {}).get(name)) is None:
            return data.columns
        (matrix,) = data.matrices(float)
        weighted = matrix._replace(tensor=matrix.tensor * float(weight))
        return Data.of(None, [weighted]).columns


def _unwrap(model: Any) -> Any:
    """Open the wrappers that pass on every answer, with the classes in their places."""
    model = unfreeze(model)
    if isinstance(model, LabelEncodedClassifier):
        return _unwrap(model.estimator_)
    return _unwrap(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def _inner(model: Any) -> Any:
    """A fixed threshold around a fitted model needs no fit of its own."""
    return getattr(model, "estimator_", model.estimator)


def _columns_read_by(member: FittedMember, data: Data) -> Data:
    def select(sample: Any) -> Any:
        return select_features(member.name, member.features, sample)[0]

    if (sample := select(data.sample)) is data.sample:
        return data
    by_name = dict(zip(frame_columns(data.sample) or (), data.columns, strict=True))
    columns = [by_name[name] for name in frame_columns(sample) or ()]
    return Data(sample, columns, (*data.path, select))


def _find_columns(model: ColumnTransformer, key: Any, data: Data) -> Any:
    """Return where the columns that were ``key`` in fit are now."""
    trained = list(getattr(model, "feature_names_in_", ()))
    if isinstance(key, slice) and str in (type(key.start), type(key.stop)):
        start = None if key.start is None else trained.index(key.start)
        key = slice(start, None if key.stop is None else trained.index(key.stop) + 1)
    elif isinstance(np.ravel(key)[0], str):
        key = np.vectorize(trained.index)(key)
    positions = np.arange(model.n_features_in_)[key]
    if trained and (given := frame_columns(data.sample)):
        positions = np.vectorize(lambda i: given.index(trained[i]))(positions)
    return positions.tolist()


def _as_table(answer: Tensor, method: str, n_classes: int) -> Tensor:
    """Return a one-hot vote, scores as they are, or probabilities that sum to 1."""
    if method == "predict":
        return answer.expand(1).equals(np.arange(n_classes)).cast()
    if method == "decision_function":
        return answer
    return _normalised(answer.op("Max", 0.0), n_classes)  # 1 - p can be < 0 in float32.


def _normalised(probas: Tensor, n_columns: int) -> Tensor:
    """As in Python, a row that is off by rounding alone keeps its bits."""
    total = probas.sum(1, keepdims=True)
    return ((total - 1.0).op("Abs") <= 4.5e-16 * n_columns).where(probas, probas / total)


def _spread(table: Tensor, columns: np.ndarray, n_classes: int, fill: float) -> Tensor:
    if columns.tolist() == list(range(n_classes)):
        return table
    sources = np.full(n_classes, len(columns))
    sources[columns] = np.arange(len(columns))
    return table.op("Pad", [0, 0, 0, 1], fill).take(sources, 1)
