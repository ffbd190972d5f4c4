"""One step or plain classifier, run by itself in Python and in the graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import onnxruntime
from scipy.sparse import issparse

from .._probability.ties import TIE
from .converters import needs_float32
from .data import Data, Matrix
from .graph import Port, start_session
from .tables import TEXT, as_cells, as_text, like

# A larger difference than this is not the rounding of float32.
TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Part:
    """A converted model. A ``sample`` is some rows, as that model gets them in Python."""

    who: str
    model: Any
    method: str  # "transform", or the method of a classifier
    data: Data  # its input
    outputs: list[Matrix]

    @property
    def is_step(self) -> bool:
        return self.method == "transform"

    @property
    def ports(self) -> dict[str, Port]:
        return {
            f"consensus/output{i}": (matrix.tensor, matrix.dtype, [None, None])
            for i, matrix in enumerate(self.outputs)
        }

    def in_python(self, sample: Any) -> Any:
        """Return the model's answer, with the columns that the graph has for it."""
        answer = getattr(self.model, self.method)(sample)
        if self.method == "predict":
            return (np.reshape(answer, (-1, 1)) == self.model.classes_).astype(float)
        if self.method == "decision_function" and np.ndim(answer) == 1:
            return np.column_stack([np.zeros_like(answer), answer])
        return answer

    def in_graph(self, sample: Any) -> list[np.ndarray]:
        """Run its nodes alone, so that no earlier step's rounding counts against it."""
        cells = as_cells(sample)
        feed = {}
        for matrix, (sources, places) in self._inputs.items():
            text = matrix.dtype == TEXT
            table = np.full((len(cells), matrix.width), "" if text else 0, matrix.dtype)
            table[:, places] = as_text(cells[:, sources]) if text else cells[:, sources]
            feed[matrix.tensor.name] = table
        return self._session.run(None, feed)

    @cached_property
    def _inputs(self) -> Mapping[Matrix, tuple[list[int], list[int]]]:
        """For each tensor that it reads: columns of a sample, and their places there."""
        inputs: dict[Matrix, tuple[list[int], list[int]]] = {}
        for i, column in enumerate(self.data.columns):
            sources, places = inputs.setdefault(column.matrix, ([], []))
            sources.append(i)
            places.append(column.position)
        return inputs

    @cached_property
    def _session(self) -> onnxruntime.InferenceSession:
        inputs: list[Port] = [(m.tensor, m.dtype, [None, m.width]) for m in self._inputs]
        return start_session(self.outputs[0].tensor.graph.finish(self.ports, inputs))

    def differs(self, found: list[np.ndarray], expected: Any) -> np.ndarray:
        """Return whether each row of the graph's outputs is off by more than rounding."""
        cells = as_cells(expected)
        widths = [table.shape[1] for table in found]
        wrong = np.zeros(len(cells), bool)
        if sum(widths) != cells.shape[1] or len(found[0]) != len(cells):
            return ~wrong
        blocks = np.split(cells, np.cumsum(widths)[:-1], axis=1)
        for table, block in zip(found, blocks, strict=True):
            if table.dtype == TEXT:
                wrong |= (table != as_text(block)).any(axis=1)
                continue
            values = block.astype(float)
            size = np.abs(np.where(np.isfinite(values), values, 0))
            # In a dense row, rounding is as large as the largest terms that cancel.
            size = size if issparse(expected) else size.max(1, keepdims=True, initial=1)
            close = np.abs(table - values) <= TOLERANCE * size
            same = (table == values) | (np.isnan(table) & np.isnan(values))
            wrong |= ~(close | same).all(axis=1)
        # Float32 cannot be held to Python's winner among classes that tie.
        if self.method == "predict_proba" and not needs_float32(self.model):
            wrong |= _winners(found[0]) != _winners(cells)
        if not self.is_step:  # An ensemble raises if a member answers NaN.
            wrong &= np.isfinite(cells).all(axis=1)
        return wrong

    def is_near_a_tie(self, sample: Any) -> np.ndarray:
        """Return whether Python's own answer changes when each row moves very slightly.

        There a tree's threshold or a neighbour's distance ties, and either side is right.
        """
        cells = as_cells(sample)
        tied = np.zeros(len(cells), bool)
        if TEXT in self.data.dtypes:
            return tied
        dtype = cells.dtype if cells.dtype.kind == "f" else np.dtype(float)
        cells, expected = cells.astype(dtype), self.in_python(sample)
        reach = 1e-4 * (np.abs(cells) + self._usual_sizes)
        floats, random = [dtype] * cells.shape[1], np.random.default_rng(0)
        for _ in range(8):
            move = reach * random.uniform(-1, 1, cells.shape)
            for moved in (cells + move, cells - move):
                # Many models refuse negative values.
                moved = np.where(cells == 0, np.abs(moved), moved).astype(dtype)
                try:
                    answer = self.in_python(like(sample, moved, floats))
                except Exception:
                    return tied
                tied |= self.differs([as_cells(answer).astype(float)], expected)
            if tied.all():
                break
        return tied

    @cached_property
    def _usual_sizes(self) -> np.ndarray:
        cells = self.data.first_rows(20).astype(float)
        return np.nan_to_num(np.abs(cells)).max(axis=0)


def _winners(probas: np.ndarray) -> np.ndarray:
    return np.argmax(probas.max(axis=1, keepdims=True) - probas <= TIE, axis=1)
