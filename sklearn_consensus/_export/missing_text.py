"""ONNX has no missing text. Let "nan" and "None" both stand for it, where they can."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer

from .data import Column, Data
from .graph import Graph, Tensor
from .tables import TEXT

_SPELLINGS = ("nan", "None")
_MISSING = (*_SPELLINGS, "<NA>")  # how NaN, None and pandas.NA are written in a graph
# A constant that says for each spelling, and last for any other text, if it is replaced.
# It is known only once every step has been seen.
_IS_REPLACED = "consensus/is_missing_text"


def _values_known_to(step: Any) -> list[list[Any]]:
    """Return for each column the values that an imputer or an encoder looks for."""
    if isinstance(step, SimpleImputer):
        return [[step.missing_values]] * step.n_features_in_
    return [list(categories) for categories in getattr(step, "categories_", ())]


def respell_missing_text(step: Any, data: Data) -> Data:
    """Return the step's input, with missing text spelled as the step knows it."""
    columns = list(data.columns)
    for i, known in enumerate(_values_known_to(step)):
        missing = [str(v) for v in known if not isinstance(v, str) and str(v) in _MISSING]
        if missing and columns[i].matrix.dtype == TEXT:
            matrix, position = columns[i]
            text = matrix.tensor.take([position], 1)
            found = text.op(
                "LabelEncoder",
                domain="ai.onnx.ml",
                keys_strings=_SPELLINGS,
                values_int64s=range(len(_SPELLINGS)),
                default_int64=len(_SPELLINGS),
            )
            replaced = Tensor(text.graph, _IS_REPLACED).op("Gather", found)
            text = replaced.where(missing[0], text)
            columns[i] = Column(matrix._replace(tensor=text, width=1), 0)
    return Data(data.sample, columns, data.path)


def choose_spellings(graph: Graph, steps: Iterable[Any], inputs: Iterable[Any]) -> None:
    """Replace no spelling that has a meaning, as the category "None" may have."""
    columns = [known for step in steps for known in _values_known_to(step)]
    columns += [array.ravel() for array in inputs if array.dtype == TEXT]
    taken = {str(value) for column in columns for value in column}
    replaced = [spelling not in taken for spelling in _SPELLINGS]
    graph.constant(np.array([*replaced, False]), _IS_REPLACED)
