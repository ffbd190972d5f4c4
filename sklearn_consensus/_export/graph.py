"""Write an ONNX graph as arithmetic on tensors."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import DTypeLike
from onnx import compose, helper, numpy_helper

OPSETS = {"": 18, "ai.onnx.ml": 3}
_IR_VERSION = 8  # the one that came with those opsets
# numpy's default integer is int32 on Windows before numpy 2, and ONNX mixes no types.
_CONSTANT_TYPES = {"i": np.int64, "u": np.int64, "U": object}


def _binary(op: str, reflected: bool = False) -> Callable[["Tensor", Any], "Tensor"]:
    def apply(self: "Tensor", other: Any) -> "Tensor":
        return self.graph.op(op, *((other, self) if reflected else (self, other)))

    return apply


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a graph. Python's floats and ints beside it are float64 and int64."""

    graph: "Graph"
    name: str

    __array_ufunc__ = None  # An array on the left then defers to the methods below.
    __add__, __radd__ = _binary("Add"), _binary("Add", True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", True)
    __truediv__, __matmul__ = _binary("Div"), _binary("MatMul")
    __lt__, __le__ = _binary("Less"), _binary("LessOrEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterOrEqual")
    equals = _binary("Equal")

    def op(self, op: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.graph.op(op, self, *others, **attributes)

    def cast(self, dtype: DTypeLike = np.float64) -> "Tensor":
        return self.op("Cast", to=element_type(dtype))

    def where(self, chosen: Any, otherwise: Any) -> "Tensor":
        return self.op("Where", chosen, otherwise)

    def take(self, positions: Any, axis: int) -> "Tensor":
        return self.op("Gather", np.asarray(positions, np.int64), axis=axis)

    def expand(self, axis: int) -> "Tensor":
        return self.op("Unsqueeze", [axis])

    def sum(self, axis: int, keepdims: bool = False) -> "Tensor":
        return self.op("ReduceSum", [axis], keepdims=int(keepdims))

    def max(self, axis: int, keepdims: bool = False) -> "Tensor":
        return self.op("ReduceMax", [axis], keepdims=int(keepdims))

    def min(self, axis: int, keepdims: bool = False) -> "Tensor":
        return self.op("ReduceMin", [axis], keepdims=int(keepdims))

    def log(self) -> "Tensor":
        return self.op("Log")

    def softmax(self) -> "Tensor":
        return self.op("Softmax", axis=-1)

    def argmax(self) -> "Tensor":
        """Return the first largest along the last axis."""
        return self.op("ArgMax", axis=-1, keepdims=0)


# (the round, from 0; the state) -> (whether to go on, the new state)
Body = Callable[[Tensor, list[Tensor]], tuple[Tensor, list[Tensor]]]
# A tensor, its type and its shape, in which None is the number of rows.
Port = tuple[Tensor, DTypeLike, Sequence[int | None]]


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._functions: dict[tuple[str, str], onnx.FunctionProto] = {}
        self._opsets = dict(OPSETS)
        self._numbers = itertools.count()

    def _name(self, stem: str) -> str:
        return f"consensus/{stem}{next(self._numbers)}"

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | None]) -> Tensor:
        self._inputs.append(_declare(name, dtype, shape))
        return Tensor(self, name)

    def constant(self, value: Any, name: str | None = None) -> Tensor:
        if isinstance(value, Tensor):
            return value
        array, name = np.asarray(value), name or self._name("constant")
        array = array.astype(_CONSTANT_TYPES.get(array.dtype.kind, array.dtype))
        self._constants.append(numpy_helper.from_array(array, name))
        return Tensor(self, name)

    def ops(self, op: str, *inputs: Any, n_outputs: int, **options: Any) -> list[Tensor]:
        names = [self.constant(value).name for value in inputs]
        outputs = [self._name(op) for _ in range(n_outputs)]
        self._nodes.append(helper.make_node(op, names, outputs, outputs[0], **options))
        return [Tensor(self, name) for name in outputs]

    def op(self, op: str, *inputs: Any, **options: Any) -> Tensor:
        return self.ops(op, *inputs, n_outputs=1, **options)[0]

    def concat(self, tensors: Sequence[Tensor], axis: int) -> Tensor:
        return tensors[0] if len(tensors) == 1 else self.op("Concat", *tensors, axis=axis)

    def loop(
        self,
        max_rounds: int,
        is_needed: Tensor | bool,
        state: Sequence[tuple[Tensor, DTypeLike]],
        body: Body,
    ) -> list[Tensor]:
        """Run ``body`` if it is needed, and return the last state. Shapes may change."""
        types = [np.bool_, *(dtype for _, dtype in state)]
        count, *before = (Tensor(self, self._name("state")) for _ in [0, *types])
        outer, self._nodes = self._nodes, []
        going, after = body(count, before[1:])

        def declare(tensors: list[Tensor]) -> list[onnx.ValueInfoProto]:
            shapes = [(), *[None] * len(state)]
            return list(map(_declare, (t.name for t in tensors), types, shapes))

        inputs = [_declare(count.name, np.int64, ()), *declare(before)]
        outputs = declare([going, *after])
        inner = helper.make_graph(self._nodes, self._name("body"), inputs, outputs)
        self._nodes = outer
        start = (tensor for tensor, _ in state)
        return self.ops(
            "Loop", max_rounds, is_needed, *start, n_outputs=len(state), body=inner
        )

    def embed(
        self, model: onnx.ModelProto, inputs: Sequence[Tensor], title: str
    ) -> list[Tensor]:
        """Add a model's nodes, with ``title`` in their names. Return its outputs."""
        part = compose.add_prefix_graph(model.graph, f"{self._name('model')}/{title}/")
        for tensor, inner in zip(inputs, part.input, strict=True):
            self._nodes.append(helper.make_node("Identity", [tensor.name], [inner.name]))
        self._nodes += part.node
        self._constants += part.initializer
        self._functions |= {
            (function.domain, function.name): function for function in model.functions
        }
        for opset in model.opset_import:
            self._opsets.setdefault(opset.domain, opset.version)
        return [Tensor(self, output.name) for output in part.output]

    def finish(
        self, outputs: Mapping[str, Port], inputs: Sequence[Port] = ()
    ) -> onnx.ModelProto:
        """Return the model, without the nodes that ``outputs`` do not need.

        Given ``inputs``, it starts at those tensors, and not at the graph's own inputs.
        """
        declared = [_declare(port[0].name, *port[1:]) for port in inputs]
        given = {value.name for value in declared}
        named = [
            helper.make_node("Identity", [tensor.name], [name])
            for name, (tensor, _, _) in outputs.items()
        ]
        needed, kept = set(outputs), []
        for node in reversed([*self._nodes, *named]):
            if needed.intersection(node.output) - given:
                needed.update(_names_read([node]))
                kept.append(node)
        graph = helper.make_graph(
            kept[::-1],
            "ensemble",
            declared or self._inputs,
            [_declare(name, *port[1:]) for name, port in outputs.items()],
            [constant for constant in self._constants if constant.name in needed],
        )
        return helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid(*pair) for pair in self._opsets.items()],
            functions=list(self._functions.values()),
            ir_version=_IR_VERSION,
            producer_name="sklearn-consensus",
        )


def _names_read(nodes: Iterable[onnx.NodeProto]) -> Iterator[str]:
    for node in nodes:
        yield from node.input
        for attribute in node.attribute:
            yield from _names_read(attribute.g.node)


def element_type(dtype: DTypeLike) -> int:
    dtype = np.dtype(dtype)
    return helper.np_dtype_to_tensor_dtype(
        np.dtype(object) if dtype.kind == "U" else dtype
    )


def _declare(
    name: str, dtype: DTypeLike, shape: Sequence[int | None] | None
) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type(dtype), shape)


def start_session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Its errors are raised too.
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
