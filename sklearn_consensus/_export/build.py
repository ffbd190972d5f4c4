"""From a fitted estimator to a checked graph."""

import warnings
from typing import Any

import numpy as np
import onnx

from .boosters import register_boosters
from .check import check_on_x, run
from .data import OUTPUTS, as_feed, check_input, declare_inputs
from .graph import Graph, Port
from .missing_text import choose_spellings
from .models import Exporter
from .probing import probe_parts
from .refusals import refusal

_LABEL_TYPES = {"b": np.bool_, "i": np.int64, "u": np.int64, "f": np.float64, "U": object}


def build(estimator: Any, X: Any, max_mismatch: float) -> onnx.ModelProto:
    check_input(X)
    # Python goes first, since it says best what is wrong with the estimator or with X.
    expected = [np.asarray(estimator.predict(X))]
    register_boosters()
    who, graph, feed, exporter = type(estimator).__name__, Graph(), as_feed(X), Exporter()
    classes = _as_labels(estimator.classes_, who)
    data = declare_inputs(graph, X, feed)
    winner = exporter.answer(estimator, data, "predict", who)
    if not exporter.has_ours:
        raise TypeError(
            f"{who} neither is nor holds an ensemble of ours. Export it with "
            "skl2onnx.to_onnx."
        )
    if not hasattr(estimator, "predict_proba"):
        raise refusal(who, "it has no predict_proba. End it with a model that has one.")
    expected.append(estimator.predict_proba(X))
    probas = exporter.answer(estimator, data, "predict_proba", who)
    ports: list[Port] = [
        (graph.op("Gather", classes, winner), classes.dtype, [None]),
        (probas, np.float64, [None, len(classes)]),
    ]
    choose_spellings(graph, (part.model for part in exporter.parts), feed.values())
    model = graph.finish(dict(zip(OUTPUTS, ports, strict=True)))
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # They would be about rows that we made up.
        probe_parts(exporter.parts, data)
        check_on_x(run(model, feed), expected, exporter.parts, X, feed, max_mismatch)
    return model


def _as_labels(classes: Any, who: str) -> np.ndarray:
    labels = np.asarray(classes)
    labels = np.array(labels.tolist()) if labels.dtype == object else labels
    if labels.dtype.kind not in _LABEL_TYPES:
        raise refusal(
            who, f"ONNX has no labels of type {labels.dtype}. Fit it on text or numbers."
        )
    return labels.astype(_LABEL_TYPES[labels.dtype.kind])
