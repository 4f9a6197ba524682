"""A graph whose sizes are fixed, written again with fewer and cheaper nodes.

On a few rows, onnxruntime spends longer on starting a node than on its arithmetic. Each rule here
does the same multiply-adds in the same order, so the answers are the same to the last bit. They
must be: in an int8 model, one bit can move a value across a rounding step.

Shapes are learned from one run, so they must not depend on the values of the inputs.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import wire
from edgecombo_runtime.engines.graph_writer import GraphWriter, Shape, Span
from edgecombo_runtime.engines.widening import is_memory
from edgecombo_runtime.engines.wire import GRAPH, INITIALIZER, INPUT, NODE, OUTPUT, EncodedNode

# Runs a model at the fixed sizes, and gives its inputs and outputs by name.
Run = Callable[[bytes], dict[str, Array]]


class Rewritten(NamedTuple):
    """`spans` make up the new graph's inputs, and the old outputs that it no longer has."""

    data: bytes
    spans: dict[str, list[Span]]


def rewritten(data: bytes, run: Run) -> Rewritten:
    model = wire.read_message(data)
    graph = wire.read_message(b"".join(model[GRAPH]))
    nodes = list(map(EncodedNode.read, graph[NODE]))
    inputs, outputs = (list(map(wire.name_of, graph[ports])) for ports in (INPUT, OUTPUT))
    varying, needed = set(inputs), set[str]()
    for node in nodes:
        if varying.intersection(node.inputs):
            needed.update(node.outputs, node.inputs if node.operator in _RULES else ())
            varying.update(filter(None, node.outputs) if node.operator != "Shape" else ())
    # Fields that are appended to a message are merged into it.
    further = map(wire.untyped_port, sorted(needed - {"", *inputs, *outputs}))
    values = run(data + wire.message({GRAPH: [wire.message({OUTPUT: further})]}))
    writer = GraphWriter(values, varying, inputs)
    unchanged = Rewritten(data, dict(writer.spans))
    if any(varying & node.read_in_bodies() for node in nodes):
        return unchanged

    for node in nodes:
        if node.operator == "Shape" and node.inputs[0] in varying:
            writer.constant(values[node.outputs[0]], node.outputs[0])
        elif varying.isdisjoint(node.outputs):
            writer.nodes.append(node)
        elif not _RULES.get(node.operator, _keep)(writer, node):
            _keep(writer, node)
    copied = {name: parts for name in outputs if (parts := writer.spans.get(writer.source(name)))}
    if len(copied) == len(outputs):
        return unchanged
    outputs = [name for name in outputs if name not in copied]
    for name in filter(writer.shown.__contains__, outputs):
        writer.add("Identity", [writer.read(name)], name)
    graph[NODE] = [node.encoded() for node in writer.nodes]
    graph[INITIALIZER] += writer.constants
    graph[INPUT] = [wire.port(n, values[n].dtype.name, shape) for n, shape in writer.inputs.items()]
    graph[OUTPUT] = list(map(wire.untyped_port, outputs))
    spans = {name: writer.spans[name] for name in writer.inputs} | copied
    return Rewritten(wire.message(model | {GRAPH: [wire.message(graph)]}), spans)


def _keep(writer: GraphWriter, node: EncodedNode) -> bool:
    writer.nodes.append(node._replace(inputs=list(map(writer.read, node.inputs))))
    return True


def _view(writer: GraphWriter, node: EncodedNode) -> bool:
    writer.shown[node.outputs[0]] = writer.source(node.inputs[0])
    return True


def _concat(writer: GraphWriter, node: EncodedNode) -> bool:
    """Inputs end to end are copied together outside the graph, at a tenth of a node's cost."""
    sources = list(map(writer.source, node.inputs))
    if node.values("axis") != [0] or not all(name in writer.spans for name in sources):
        return False
    writer.spans[node.outputs[0]] = [span for name in sources for span in writer.spans[name]]
    return True


def _gather(writer: GraphWriter, node: EncodedNode) -> bool:
    """All the rows, in their order, are a view. A run of the inputs' rows is copied outside."""
    if node.attributes or node.inputs[1] in writer.varying:
        return False
    source, indices = (writer.values[name] for name in node.inputs)
    rows = indices.ravel() % len(source)
    if not len(rows) or (np.diff(rows) != 1).any():
        return False
    if len(rows) == len(source):
        return _view(writer, node)
    if not (spans := writer.spans.get(writer.source(node.inputs[0]))):
        return False
    start, stop = (int(row) * source[0].size for row in (rows[0], rows[-1] + 1))
    part = writer.spans[node.outputs[0]] = []
    for name, first, last in spans:
        if max(start, 0) < min(stop, last - first):
            part.append(Span(name, first + max(start, 0), min(first + stop, last)))
        start, stop = start - (last - first), stop - (last - first)
    return True


def _on_matrices(writer: GraphWriter, node: EncodedNode) -> bool:
    """For an operator that is the same without leading axes of length 1."""
    *given, result = (writer.values[name] for name in (*node.inputs, *node.outputs))
    if node.values("axis") not in ([], [-1]) or result.ndim < 2:
        return False
    inputs = list(map(writer.read, node.inputs, map(_matrix, given)))
    writer.nodes.append(node._replace(inputs=inputs))
    writer.wrote(node.outputs[0], _matrix(result))
    return True


def _product(writer: GraphWriter, node: EncodedNode) -> bool:
    """`Gemm` starts sooner than `MatMul`, which first works out batches."""
    operands = [writer.values[name] for name in node.inputs]
    left, right = map(_matrix, operands)
    if len(left + right) > 4 or operands[1].ndim < 2 or operands[0].dtype != np.float32:
        return False
    writer.add("Gemm", list(map(writer.read, node.inputs, (left, right))), node.outputs[0])
    writer.wrote(node.outputs[0], (left[0], right[1]))
    return True


def _recurrence(writer: GraphWriter, node: EncodedNode) -> bool:
    """One step of a memory is two products, which take half as long as an `RNN` does."""
    known = ("activations", "activation_alpha", "activation_beta")
    function = [value for name in known for value in node.values(name)]
    if (
        function not in (["Relu"], ["Affine", 1, 0])
        or not is_memory(node)
        or writer.varying.intersection(node.inputs[1:4])
    ):
        return False
    x, [weights], [recurrence], biases = (writer.values[name] for name in node.inputs[:4])
    if x.size != x.shape[1]:
        return False
    (taps, state), shape = node.outputs, (x.size, len(recurrence))
    constants = map(writer.constant, (weights.T, biases.reshape(2, -1).sum(axis=0)))
    driven = writer.add("Gemm", [writer.read(node.inputs[0], (1, x.size)), *constants], transA=1)
    operands = [writer.read(node.inputs[5], shape), writer.constant(recurrence.T), driven]
    if function == ["Relu"]:
        writer.add("Relu", [writer.add("Gemm", operands)], state)
    else:
        writer.add("Gemm", operands, state)
    writer.wrote(state, shape)
    writer.shown[taps] = state
    return True


def _matrix(array: Array) -> Shape:
    """The shape with two axes, unless it has more that are not leading ones."""
    shape = (1, 1, *array.shape)
    while len(shape) > 2 and shape[0] == 1:
        shape = shape[1:]
    return shape


# A rule writes what replaces a node, or gives False to leave the node as it is.
_RULES: dict[str, Callable[[GraphWriter, EncodedNode], bool]] = {
    **dict.fromkeys(("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity"), _view),
    **dict.fromkeys(("Add", "Sub", "Mul", "Div", "Max", "Log", "Softmax"), _on_matrices),
    "Concat": _concat,
    "Gather": _gather,
    "MatMul": _product,
    "RNN": _recurrence,
}
