"""A recorder for ONNX graphs, so that graph code reads like the arithmetic that it emits."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

IR_VERSION = 8
OPSETS = {"": 17, "ai.onnx.ml": 3}

Shape = Sequence[int | str]


def tensor_type(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


@dataclass(frozen=True)
class Value:
    """A tensor in a graph."""

    graph: Graph
    name: str

    # Makes numpy hand `array @ value` to `__rmatmul__`.
    __array_ufunc__ = None

    def op(self, op_type: str, *others: Operand | None, **attributes: Any) -> Value:
        return self.graph.op(op_type, self, *others, **attributes)

    def reshape(self, *shape: int) -> Value:
        return self.op("Reshape", shape)

    def cast(self, dtype: DTypeLike) -> Value:
        return self.op("Cast", to=tensor_type(dtype))

    def slice(self, start: int, stop: int = 2**31, axis: int = 0) -> Value:
        return self.op("Slice", [start], [stop], [axis])

    def __add__(self, other: Operand) -> Value:
        return self.op("Add", other)

    def __sub__(self, other: Operand) -> Value:
        return self.op("Sub", other)

    def __rsub__(self, other: Operand) -> Value:
        return self.graph.op("Sub", other, self)

    def __mul__(self, other: Operand) -> Value:
        return self.op("Mul", other)

    def __truediv__(self, other: Operand) -> Value:
        return self.op("Div", other)

    def __matmul__(self, other: Operand) -> Value:
        return self.op("MatMul", other)

    def __rmatmul__(self, other: Operand) -> Value:
        return self.graph.op("MatMul", other, self)


Operand = Value | ArrayLike


class Graph:
    """Nodes in the order recorded. Operands that are not `Value`s become constants."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, onnx.TensorProto] = {}
        self.inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._stored: list[onnx.TensorProto] = []
        self._known_constants: dict[bytes, Value] = {}
        self._names = 0
        self._stage = ""

    def fresh_name(self) -> str:
        """Short, since every mention of a name counts against the size budget."""
        self._names += 1
        return f"_{self._names:x}"

    def input(self, name: str, shape: Shape, dtype: DTypeLike = np.float32) -> Value:
        self.inputs.append(helper.make_tensor_value_info(name, tensor_type(dtype), shape))
        return Value(self, name)

    def output(self, name: str, value: Value, shape: Shape, dtype: DTypeLike = np.float32) -> Value:
        """Publish `value`. From here on, use the value returned: the old name is gone."""
        if not value.name.startswith("_") or value.name in self.constants:
            value = value.op("Identity")
        for node in self.nodes:
            for names in (node.input, node.output):
                names[:] = [name if old == value.name else old for old in names]
        self._outputs.append(helper.make_tensor_value_info(name, tensor_type(dtype), shape))
        return Value(self, name)

    def constant(self, values: ArrayLike, dtype: DTypeLike | None = None, name: str = "") -> Value:
        """Stored once for each `name`. Floats are float32 unless `dtype` says otherwise."""
        array = np.asarray(values, dtype)
        if dtype is None and array.dtype == np.float64:
            array = array.astype(np.float32)
        tensor = numpy_helper.from_array(array, name)
        key = tensor.SerializeToString()
        if key not in self._known_constants:
            tensor.name = name or self.fresh_name()
            self.constants[tensor.name] = tensor
            self._known_constants[key] = Value(self, tensor.name)
        return self._known_constants[key]

    def store(self, name: str, array: ArrayLike) -> None:
        """Keep a tensor in the file for the runtime to read by name, though no node uses it."""
        self._stored.append(numpy_helper.from_array(np.asarray(array), name))

    def op(self, op_type: str, *operands: Operand | None, **attributes: Any) -> Value:
        return self.multi_op(op_type, 1, *operands, **attributes)[0]

    def multi_op(
        self, op_type: str, outputs: int, *operands: Operand | None, **attributes: Any
    ) -> list[Value]:
        """A node with several outputs. `None` skips an optional input."""
        inputs = ["" if operand is None else self._value(operand).name for operand in operands]
        names = [self.fresh_name() for _ in range(outputs)]
        node_name = self._stage + names[0] if self._stage else None
        self.nodes.append(helper.make_node(op_type, inputs, names, node_name, **attributes))
        return [Value(self, name) for name in names]

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Name the nodes recorded inside `<name>_<id>`, for the profiler's split of the time."""
        outer, self._stage = self._stage, name
        yield
        self._stage = outer

    def to_bytes(self, metadata: Mapping[str, str] | None = None) -> bytes:
        """The ONNX model, without the nodes and constants that no output needs."""
        needed = {output.name for output in self._outputs}
        nodes = []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                # A body, such as Scan's, may read values of the outer graph.
                readers = [node, *(inner for part in node.attribute for inner in part.g.node)]
                needed.update(name for reader in readers for name in reader.input if name)
                nodes.append(node)
        constants = [tensor for name, tensor in self.constants.items() if name in needed]
        constants += self._stored
        graph = helper.make_graph(nodes[::-1], "edgecombo", self.inputs, self._outputs, constants)
        domains = sorted({""} | {node.domain for node in nodes})
        opsets = [helper.make_opsetid(domain, OPSETS[domain]) for domain in domains]
        model = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets)
        helper.set_model_props(model, dict(metadata or {}))
        return bytes(model.SerializeToString())

    def _value(self, operand: Operand) -> Value:
        return operand if isinstance(operand, Value) else self.constant(operand)
