"""From an ONNX file to the program of one hop or row."""

from collections import ChainMap
from collections.abc import MutableMapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgecombo_export.c.passes.trees import walk_trees
from edgecombo_export.c.tensors import ABSENT, Node, Program, Tensor, UnsupportedError, constant

Scope = MutableMapping[str, Tensor]
# What users call the members that need an operator of `ai.onnx.ml`.
MEMBERS = {"SVMClassifier": "an SVC with probability=True"}


def read_program(data: bytes) -> Program:
    graph = onnx.load_from_string(data).graph
    inputs = {port.name: _input(port.type.tensor_type) for port in graph.input}
    outputs = _read(graph, {"": ABSENT, **inputs})
    return Program(inputs, dict(zip((port.name for port in graph.output), outputs, strict=True)))


def _input(port: Any) -> Tensor:
    dtype = np.dtype(helper.tensor_dtype_to_np_dtype(port.elem_type))
    return Tensor(dtype, tuple(dim.dim_value or 1 for dim in port.shape.dim))


def _read(graph: onnx.GraphProto, scope: Scope) -> list[Tensor]:
    scope.update(
        {stored.name: constant(numpy_helper.to_array(stored)) for stored in graph.initializer}
    )
    for node in graph.node:
        scope.update(zip(node.output, _outputs(node, scope), strict=True))
        scope[""] = ABSENT
    return [scope[port.name] for port in graph.output]


def _outputs(node: onnx.NodeProto, scope: Scope) -> list[Tensor]:
    inputs = [scope[name] for name in node.input]
    attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    if node.op_type == "TreeEnsembleRegressor":
        return [walk_trees(inputs[0], attributes)]
    if node.domain or node.op_type in ("If", "Loop"):
        raise UnsupportedError(MEMBERS.get(node.op_type, f"the operator {node.op_type}"))
    if node.op_type == "Scan":
        return _scan_once(inputs, attributes, scope)
    if node.op_type == "Shape":
        span = slice(attributes.get("start"), attributes.get("end"))
        return [constant(inputs[0].shape[span], np.int64)]
    return Node.of(node.op_type, inputs, attributes, len(node.output)).outputs


def _scan_once(inputs: list[Tensor], attributes: dict[str, Any], outer: Scope) -> list[Tensor]:
    """A loop over one hop is its body."""
    body, states = attributes["body"], len(inputs) - attributes["num_scan_inputs"]
    axes = [*attributes.get("scan_input_axes", []), *attributes.get("scan_output_axes", [])]
    if any(axes) or any(rows.shape[0] != 1 for rows in inputs[states:]):
        raise UnsupportedError("a Scan over something other than the hops")
    given = inputs[:states] + [rows.reshape(*rows.shape[1:]) for rows in inputs[states:]]
    names = (port.name for port in body.input)
    results = _read(body, ChainMap(dict(zip(names, given, strict=True)), outer))
    return results[:states] + [row.reshape(1, *row.shape) for row in results[states:]]
