"""The graph does not depend on numpy's default integer, which is int32 on Windows."""

import sys

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier

from sklearn_consensus import (
    ConsensusClassifier,
    FixedRuleCombiner,
    YayamboCombiner,
    to_onnx,
)

from ..combiners import each
from .helpers import assert_exported, make_data

pytest.importorskip("skl2onnx", exc_type=ImportError)


class NumpyOnWindows:
    """Before numpy 2, Python's integers become int32 there unless a type is given."""

    def __getattr__(self, name):
        function = getattr(np, name)
        if name not in ("array", "asarray", "arange", "full"):
            return function

        def narrow(*args, **kwargs):
            array = function(*args, **kwargs)
            given = (*args, *kwargs.values())
            typed = any(isinstance(v, type | np.dtype | np.ndarray) for v in given)
            if typed or array.dtype != np.int64 or abs(array).max(initial=0) >= 2**31:
                return array
            return array.astype(np.int32)

        return narrow


@each([None, YayamboCombiner(), *(FixedRuleCombiner(rule=r) for r in ("vote", "median"))])
def test_the_same_graph_where_integers_are_int32(combiner, monkeypatch):
    X, y = make_data(2)
    ensemble = ConsensusClassifier([LogisticRegression(), RidgeClassifier()], combiner)
    clf = FixedThresholdClassifier(ensemble, threshold=0.7).fit(X, y)
    usual = to_onnx(clf, X)
    for name, module in list(sys.modules.items()):
        if name.startswith("sklearn_consensus._export.") and hasattr(module, "np"):
            monkeypatch.setattr(module, "np", NumpyOnWindows())
    assert sys.modules["sklearn_consensus._export.graph"].np.asarray(1).dtype == np.int32
    assert assert_exported(clf, X) == usual
