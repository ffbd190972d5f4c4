"""CalibratedClassifierCV as nodes.

Its converter takes no ensemble and no frame, and does not interpolate an isotonic curve.
"""

from typing import Any

import numpy as np

from .graph import Tensor


def calibrate(fold: Any, table: Tensor, method: str) -> Tensor:
    """Return one fold's probabilities from ``table``, its estimator's ``method``."""
    n_classes, fitted_classes = len(fold.classes), fold.estimator.classes_
    if fold.method == "temperature":
        if method == "predict_proba":
            table = (table + 1e-12).log()
        elif n_classes == 2:  # It reads (-d, d), where the table holds (0, d).
            table = table * 2.0
        return (table * float(fold.calibrators[0].beta_)).softmax()

    curve = _isotonic if fold.method == "isotonic" else _sigmoid
    first = int(len(fitted_classes) == 2)  # Of two columns only the second is calibrated.
    columns = [
        curve(calibrator, table.take([i], 1))
        for i, calibrator in enumerate(fold.calibrators, first)
    ]
    if n_classes == 2:
        return table.graph.concat([1.0 - columns[0], columns[0]], 1)
    places = np.searchsorted(fold.classes, fitted_classes)[: len(columns)]
    probas = table.graph.concat(columns, 1) @ np.eye(n_classes)[places]
    total = probas.sum(1, keepdims=True)
    return total.equals(0.0).where(1 / n_classes, probas / total)


def _sigmoid(calibrator: Any, score: Tensor) -> Tensor:
    logit = score * float(calibrator.a_) + float(calibrator.b_)
    return score.graph.op("Reciprocal", 1.0 + logit.op("Exp"))


def _isotonic(calibrator: Any, score: Tensor) -> Tensor:
    """Add up the part of each segment's rise that lies below the score."""
    x, y = calibrator.X_thresholds_.astype(float), calibrator.y_thresholds_.astype(float)
    # A flat last segment gives a curve of one point a segment too.
    widths, rises = np.append(np.diff(x), 1.0), np.diff(y, append=y[-1])
    passed = ((score - x) / widths).op("Clip", 0.0, 1.0)
    return passed @ rises[:, None] + y[0]
