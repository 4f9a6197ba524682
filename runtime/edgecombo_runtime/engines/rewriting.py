"""A graph whose sizes are fixed, written again with fewer and cheaper nodes.

On one row, onnxruntime spends longer on starting a node than on its arithmetic. Each rule here
does the same multiply-adds in the same order, so the answers are the same to the last bit. They
must be: in an int8 model, one bit can move a value across a rounding step.

A tensor keeps its name and its values, but may take any shape of the same size. A `Reshape` is
written only where a node needs another shape than the one that it is given. Shapes are learned
from one run, so they must not depend on the values of the inputs.
"""

from collections.abc import Callable, Sequence

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import wire
from edgecombo_runtime.engines.wire import GRAPH, INITIALIZER, INPUT, NODE, OUTPUT, EncodedNode

Shape = tuple[int, ...]


def rewritten(data: bytes, run: Callable[[bytes], dict[str, Array]]) -> bytes:
    """`run` runs a model at the fixed sizes, and gives its inputs and outputs by name."""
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
    if any(varying & node.read_in_bodies() for node in nodes):
        return data

    writer = _Writer(values, varying, inputs)
    for node in nodes:
        if node.operator == "Shape" and node.inputs[0] in varying:
            writer.constant(values[node.outputs[0]], node.outputs[0])
        elif varying.isdisjoint(node.outputs):
            writer.nodes.append(node)
        elif not _RULES.get(node.operator, _keep)(writer, node):
            _keep(writer, node)
    for name in filter(writer.shown.__contains__, outputs):
        writer.add("Identity", [writer.read(name)], name)
    graph[NODE] = [node.encoded() for node in writer.nodes]
    graph[INITIALIZER] += writer.constants
    graph[INPUT] = list(map(wire.reshaped_port, graph[INPUT], map(writer.shape, inputs)))
    graph[OUTPUT] = list(map(wire.untyped_port, outputs))
    return wire.message(model | {GRAPH: [wire.message(graph)]})


class _Writer:
    """`values` are from one run of the old graph. The `varying` ones depend on its inputs."""

    def __init__(self, values: dict[str, Array], varying: set[str], inputs: list[str]) -> None:
        self.values, self.varying = values, varying
        self.nodes: list[EncodedNode] = []
        self.constants: list[bytes] = []
        # The tensor that each view shows, and each tensor's names by the shape that they have.
        self.shown: dict[str, str] = {}
        self._written: dict[str, dict[Shape, str]] = {name: {} for name in inputs}

    def read(self, name: str, shape: Shape | None = None) -> str:
        """The name of this tensor in that shape, or else in the shape that it had."""
        if shape is None:
            return self.read(name, self.values[name].shape) if name in self.varying else name
        name = self.shown.get(name, name)
        written = self._written.setdefault(name, {self.values[name].shape: name})
        if not written:  # An input takes the shape that its first reader needs.
            written[shape] = name
        if shape not in written:
            written[shape] = self.add("Reshape", [name, self.constant(np.array(shape, np.int64))])
        return written[shape]

    def shape(self, name: str) -> Shape:
        return next(iter(self._written[name]), self.values[name].shape)

    def wrote(self, name: str, shape: Shape) -> None:
        self._written[name] = {shape: name}

    def constant(self, array: Array, name: str = "") -> str:
        name = name or f"/constant{len(self.constants)}"
        self.constants.append(wire.tensor(name, array))
        return name

    def add(self, operator: str, inputs: Sequence[str], output: str = "", flag: str = "") -> str:
        output = output or f"/value{len(self.nodes)}"
        self.nodes.append(EncodedNode(operator, inputs, [output], wire.flag(flag) if flag else {}))
        return output


def _keep(writer: _Writer, node: EncodedNode) -> bool:
    writer.nodes.append(node._replace(inputs=list(map(writer.read, node.inputs))))
    return True


def _view(writer: _Writer, node: EncodedNode) -> bool:
    writer.shown[node.outputs[0]] = writer.shown.get(node.inputs[0], node.inputs[0])
    return True


def _gather(writer: _Writer, node: EncodedNode) -> bool:
    """All the rows, in their order, are a view."""
    source, indices = (writer.values[name] for name in node.inputs)
    is_fixed = not node.attributes and node.inputs[1] not in writer.varying
    return is_fixed and indices.ravel().tolist() == [*range(len(source))] and _view(writer, node)


def _on_matrices(writer: _Writer, node: EncodedNode) -> bool:
    """For an operator that is the same without leading axes of length 1."""
    *given, result = (writer.values[name] for name in (*node.inputs, *node.outputs))
    if node.values("axis") not in ([], [-1]) or result.ndim < 2:
        return False
    inputs = list(map(writer.read, node.inputs, map(_matrix, given)))
    writer.nodes.append(node._replace(inputs=inputs))
    writer.wrote(node.outputs[0], _matrix(result))
    return True


def _product(writer: _Writer, node: EncodedNode) -> bool:
    """`Gemm` starts sooner than `MatMul`, which first works out batches."""
    operands = [writer.values[name] for name in node.inputs]
    left, right = map(_matrix, operands)
    if len(left + right) > 4 or operands[1].ndim < 2 or operands[0].dtype != np.float32:
        return False
    writer.add("Gemm", list(map(writer.read, node.inputs, (left, right))), node.outputs[0])
    writer.wrote(node.outputs[0], (left[0], right[1]))
    return True


def _recurrence(writer: _Writer, node: EncodedNode) -> bool:
    """One step of a memory is two products, which take half as long as an `RNN` does."""
    known = ("activations", "activation_alpha", "activation_beta")
    function = [value for name in known for value in node.values(name)]
    if (
        function not in (["Relu"], ["Affine", 1, 0])
        or node.attributes.keys() - {*known, "hidden_size"}
        or list(map(bool, (*node.inputs, *node.outputs))) != [*[True] * 4, False, *[True] * 3]
        or writer.varying.intersection(node.inputs[1:4])
    ):
        return False
    x, [weights], [recurrence], biases = (writer.values[name] for name in node.inputs[:4])
    if x.size != x.shape[1]:
        return False
    (taps, state), shape = node.outputs, (x.size, len(recurrence))
    constants = map(writer.constant, (weights.T, biases.reshape(2, -1).sum(axis=0)))
    driven = writer.add(
        "Gemm", [writer.read(node.inputs[0], (1, x.size)), *constants], "", "transA"
    )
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
_RULES: dict[str, Callable[[_Writer, EncodedNode], bool]] = {
    **dict.fromkeys(("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity"), _view),
    **dict.fromkeys(("Add", "Sub", "Mul", "Div", "Max", "Log", "Softmax"), _on_matrices),
    "Gather": _gather,
    "MatMul": _product,
    "RNN": _recurrence,
}
