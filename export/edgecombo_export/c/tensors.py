"""A graph with every shape known. Nodes are ONNX operators, and passes rewrite them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from edgecombo_export.graph import OPSETS, tensor_type
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import ExportError

# Constants up to this size may be shapes, axes or counts, on which other shapes depend.
SHAPE_SIZE = 1024


class UnsupportedError(ExportError):
    def __init__(self, part: str) -> None:
        super().__init__(f"cannot write this model as C: it has {part}")


@dataclass(eq=False)
class Tensor:
    """A graph input, stored `data`, or a node's output.

    What is computed from constants alone is a constant too. It keeps its node, so that a pass can
    see how the file stored it.
    """

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    node: Node | None = None
    data: Array | None = None
    is_constant: bool = False

    __array_ufunc__ = None

    @property
    def size(self) -> int:
        return prod(self.shape)

    @cached_property
    def value(self) -> Array:
        """Of a constant."""
        if self.node is None:
            return np.asarray(self.data)
        results = self.node.evaluate([operand.value for operand in self.node.inputs])
        return results[self.node.outputs.index(self)]

    def made_by(self, *operators: str) -> Node | None:
        return self.node if self.node and self.node.operator in operators else None

    def op(self, operator: str, *others: Operand, **attributes: Any) -> Tensor:
        """Floats among `others` that are not tensors become constants of this tensor's type."""
        operands = [self, *(self._like(other) for other in others)]
        return Node.of(operator, operands, attributes).outputs[0]

    def reshape(self, *shape: int) -> Tensor:
        source = node.inputs[0] if (node := self.made_by("Reshape")) else self
        return source if source.shape == shape else source.op("Reshape", np.array(shape, np.int64))

    def cast(self, dtype: DTypeLike) -> Tensor:
        return self if self.dtype == dtype else self.op("Cast", to=tensor_type(dtype))

    def slice(self, start: int, stop: int, axis: int = -1) -> Tensor:
        return self.op("Slice", [start], [stop], [axis])

    def take(self, indices: Operand, axis: int = -1) -> Tensor:
        places = indices if isinstance(indices, Tensor) else constant(indices, np.int32)
        return self.op("Gather", places, axis=axis % len(self.shape))

    def swapped(self) -> Tensor:
        """With the last two axes exchanged."""
        *batch, rows, columns = range(len(self.shape))
        return self.op("Transpose", perm=[*batch, columns, rows])

    def __add__(self, other: Operand) -> Tensor:
        return self._unless(0, "Add", other)

    def __sub__(self, other: Operand) -> Tensor:
        return self._unless(0, "Sub", other)

    def __mul__(self, other: Operand) -> Tensor:
        return self._unless(1, "Mul", other)

    def __matmul__(self, other: Operand) -> Tensor:
        return self.op(
            "MatMul", other if isinstance(other, Tensor) else constant(other, self.dtype)
        )

    def _unless(self, neutral: int, operator: str, other: Operand) -> Tensor:
        operand = other if isinstance(other, Tensor) else constant(other, self.dtype)
        if operand.is_constant and np.broadcast_shapes(self.shape, operand.shape) == self.shape:
            values = np.unique(operand.value)
            if len(values) == 1:
                return self if values[0] == neutral else self.op(operator, constant(values[0]))
        return self.op(operator, operand)

    def _like(self, other: Operand) -> Tensor:
        if isinstance(other, Tensor):
            return other
        return constant(other, self.dtype if np.asarray(other).dtype.kind == "f" else None)


Operand = Tensor | ArrayLike
# Stands for an optional input that is left out.
ABSENT = Tensor(np.dtype(np.float32), (0,), data=np.zeros(0, np.float32), is_constant=True)


def constant(values: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    array = np.asarray(values, dtype)
    return Tensor(array.dtype, array.shape, data=array, is_constant=True)


def joined(parts: Sequence[Tensor], axis: int = -1) -> Tensor:
    return parts[0].op("Concat", *parts[1:], axis=axis) if parts[1:] else parts[0]


@dataclass(eq=False)
class Node:
    """`types` are those that the operator computes in. An input may be stored in a narrower one."""

    operator: str
    inputs: list[Tensor]
    attributes: dict[str, Any]
    outputs: list[Tensor] = field(default_factory=list)
    types: list[np.dtype[Any]] = field(default_factory=list)

    @classmethod
    def of(
        cls, operator: str, inputs: list[Tensor], attributes: dict[str, Any], outputs: int = 1
    ) -> Node:
        node = cls(operator, inputs, attributes, types=[tensor.dtype for tensor in inputs])
        is_constant = all(tensor.is_constant for tensor in inputs)
        for dtype, shape in node._infer(outputs):
            node.outputs.append(Tensor(dtype, shape, node, is_constant=is_constant))
        return node

    def as_onnx(self, prefix: str = "", outputs: int | None = None) -> onnx.NodeProto:
        """Its inputs are named `<prefix>i0` and so on, and its outputs `<prefix>o0`."""
        reads = ["" if t is ABSENT else f"{prefix}i{n}" for n, t in enumerate(self.inputs)]
        writes = [f"{prefix}o{n}" for n in range(outputs or len(self.outputs))]
        return helper.make_node(self.operator, reads, writes, **self.attributes)

    def evaluate(self, values: Sequence[Array]) -> list[Array]:
        # The reference has DequantizeLinear only from opset 19, where it means the same.
        opset = 19 if self.operator == "DequantizeLinear" else OPSETS[""]
        evaluator = ReferenceEvaluator(self.as_onnx(), opsets={"": opset})
        results = evaluator.run(None, {f"i{n}": value for n, value in enumerate(values)})
        return [np.asarray(result) for result in results]

    def _infer(self, outputs: int) -> Iterator[tuple[np.dtype[Any], tuple[int, ...]]]:
        proto = self.as_onnx(outputs=outputs)
        named = {name: t for name, t in zip(proto.input, self.inputs, strict=True) if name}
        types = {
            name: helper.make_tensor_type_proto(tensor_type(tensor.dtype), tensor.shape)
            for name, tensor in named.items()
        }
        known = {
            name: numpy_helper.from_array(tensor.value)
            for name, tensor in named.items()
            if tensor.is_constant
            and (
                self.operator == "Range" or (tensor.dtype == np.int64 and tensor.size < SHAPE_SIZE)
            )
        }
        schema = onnx.defs.get_schema(self.operator, OPSETS[""])
        inferred = onnx.shape_inference.infer_node_outputs(schema, proto, types, known)
        for name in proto.output:
            found = inferred[name].tensor_type
            if not found.HasField("shape") or not all(
                d.HasField("dim_value") for d in found.shape.dim
            ):
                raise UnsupportedError(f"a {self.operator} whose shape depends on the input")
            dtype = np.dtype(helper.tensor_dtype_to_np_dtype(found.elem_type))
            yield dtype, tuple(dim.dim_value for dim in found.shape.dim)


# Gives the tensors that take the place of a node's outputs, or None to keep the node.
Rule = Callable[[Node], Tensor | Sequence[Tensor] | None]


@dataclass
class Program:
    """One hop or row of a model."""

    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]

    def nodes(self) -> list[Node]:
        """Those that must run, each after the nodes that it reads."""
        order: dict[Node, None] = {}
        waiting = [t.node for t in reversed(self.outputs.values()) if t.node and not t.is_constant]
        while waiting:
            sources = (t.node for t in waiting[-1].inputs if t.node and not t.is_constant)
            if first := next((node for node in sources if node not in order), None):
                waiting.append(first)
            else:
                order[waiting.pop()] = None
        return list(order)

    def rewrite(self, rule: Rule) -> None:
        replaced: dict[Tensor, Tensor] = {}
        for node in self.nodes():
            node.inputs = [replaced.get(tensor, tensor) for tensor in node.inputs]
            if (result := rule(node)) is not None:
                results = [result] if isinstance(result, Tensor) else result
                for old, new in zip(node.outputs, results, strict=False):
                    replaced[old] = new if new.shape == old.shape else new.reshape(*old.shape)
        self.outputs = {name: replaced.get(t, t) for name, t in self.outputs.items()}
