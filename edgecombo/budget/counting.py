"""Counts the work of one frame or row, in the graph as onnxruntime runs it.

That graph differs from the stored one: constants are folded and int8 layers are fused. So the
model is run once, and the shapes in the run's trace are counted. No time is read from it.
"""

from collections import Counter
from dataclasses import dataclass
from math import log2, prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx

from edgecombo_runtime.engines.ort import OrtEngine

_FLOAT_PRODUCTS = {"Gemm", "FusedGemm", "MatMul", "FusedMatMul"}
_INT8_PRODUCTS = {"QGemm", "QLinearMatMul", "MatMulInteger", "MatMulIntegerToFloat"}
_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_VIEWS = {"Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity"}
_PICKERS = {"Gather", "GatherElements", "Slice", "GridSample"}


@dataclass(frozen=True)
class Work:
    """`int8_products` and `recurrences` count nodes again that are slow to start.

    `elements` are the values that nodes other than matrix products pass over. `table_bytes` are
    the constants that such nodes read.
    """

    nodes: int = 0
    int8_products: int = 0
    recurrences: int = 0
    float_multiply_adds: int = 0
    int8_multiply_adds: int = 0
    elements: int = 0
    tree_steps: int = 0
    tree_nodes: int = 0
    table_bytes: int = 0

    @property
    def multiply_adds(self) -> int:
        return self.float_multiply_adds + self.int8_multiply_adds

    @property
    def weight_bytes(self) -> int:
        """For one row, each multiply-add has a weight of its own."""
        return 4 * self.float_multiply_adds + self.int8_multiply_adds


def count_work(data: bytes) -> Work:
    counts: Counter[str] = Counter()
    for node in _trace(data):
        inputs, outputs = _shapes(node["input_type_shape"]), _shapes(node["output_type_shape"])
        counts.update(nodes=1, table_bytes=int(node["parameter_size"]))
        counts.update(_node_work(node["op_name"], inputs, outputs))
    graph = onnx.load_from_string(data).graph
    for stored in graph.node:
        counts.update(_attribute_work(stored))
    counts.update(int8_multiply_adds=_convolution_weights(graph))
    return Work(**counts)


def _trace(data: bytes) -> list[dict[str, Any]]:
    inputs = onnx.load_from_string(data).graph.input
    free = {dim.dim_param: 1 for port in inputs for dim in port.type.tensor_type.shape.dim}
    with TemporaryDirectory() as folder:
        engine = OrtEngine(data, {name: 1 for name in free if name}, Path(folder) / "trace")
        engine.run({name: port.zeros() for name, port in engine.inputs.items()})
        return [event["args"] for event in engine.end_trace()]


def _shapes(typed_shapes: list[dict[str, list[int]]]) -> list[list[int]]:
    return [shape for typed in typed_shapes for shape in typed.values()]


def _node_work(operator: str, inputs: list[list[int]], outputs: list[list[int]]) -> dict[str, int]:
    if operator in _FLOAT_PRODUCTS:
        return {"float_multiply_adds": prod(outputs[0]) * inputs[0][-1]}
    if operator in _INT8_PRODUCTS:
        return {"int8_products": 1, "int8_multiply_adds": prod(outputs[0]) * inputs[0][-1]}
    if operator == "QLinearConv":
        return {"int8_products": 1}
    if operator in _GATES:
        *rows, width = inputs[0]
        hidden = outputs[0][-1]
        weights = _GATES[operator] * hidden * (width + hidden)
        return {
            "recurrences": 1,
            "float_multiply_adds": prod(rows) * weights,
            "elements": _GATES[operator] * prod(outputs[0]),
        }
    if operator in _VIEWS:
        return {}
    return {
        "elements": max(map(prod, outputs if operator in _PICKERS else inputs + outputs), default=0)
    }


def _convolution_weights(graph: onnx.GraphProto) -> int:
    """onnxruntime packs these at load, and its trace then leaves them out."""
    kernels = {node.input[1] for node in graph.node if node.op_type == "Conv"}
    sizes = {tensor.name: prod(tensor.dims) for tensor in graph.initializer}
    return sum(sizes[node.input[0]] for node in graph.node if node.output[0] in kernels)


def _attribute_work(node: onnx.NodeProto) -> dict[str, int]:
    """The operators of `ai.onnx.ml` keep their parameters in attributes, which no trace shows."""
    attributes = {attribute.name: attribute for attribute in node.attribute}
    if "nodes_treeids" in attributes:
        tree_sizes = Counter(attributes["nodes_treeids"].ints).values()
        steps = round(sum(log2(size + 1) for size in tree_sizes))
        return {"tree_steps": steps, "tree_nodes": sum(tree_sizes)}
    tables = attributes.keys() & {"support_vectors", "coefficients"}
    return {"float_multiply_adds": sum(len(attributes[name].floats) for name in tables)}
