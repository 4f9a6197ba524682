"""Quicker forms of the `RNN` that holds a model's memory: one input and a few taps a channel."""

from math import gcd

import numpy as np

from edgecombo_runtime.engines import wire
from edgecombo_runtime.engines.graph_writer import GraphWriter
from edgecombo_runtime.engines.wire import EncodedNode

CHANNELS_A_ROW = 4

_FUNCTION = ("activations", "activation_alpha", "activation_beta")


def rewrite_memory(writer: GraphWriter, node: EncodedNode) -> bool:
    function = [value for name in _FUNCTION for value in node.values(name)]
    steps, _, inputs = writer.values[node.inputs[0]].shape
    if (
        function not in (["Relu"], ["Affine", 1, 0])
        or inputs != 1
        or node.attributes.keys() - {*_FUNCTION, "hidden_size"}
        or list(map(bool, (*node.inputs, *node.outputs))) != [*[True] * 4, False, *[True] * 3]
        or writer.varying.intersection(node.inputs[1:4])
    ):
        return False
    (_write_one_step if steps == 1 else _write_in_wider_rows)(writer, node)
    return True


def _write_one_step(writer: GraphWriter, node: EncodedNode) -> None:
    """Two products, which take half as long as an `RNN` does."""
    x, [weights], [recurrence], biases = (writer.values[name] for name in node.inputs[:4])
    (taps, state), shape = node.outputs, (x.size, len(recurrence))
    constants = map(writer.constant, (weights.T, biases.reshape(2, -1).sum(axis=0)))
    driven = writer.add("Gemm", [writer.read(node.inputs[0], (1, x.size)), *constants], transA=1)
    operands = [writer.read(node.inputs[5], shape), writer.constant(recurrence.T), driven]
    if node.values("activations") == ["Relu"]:
        writer.add("Relu", [writer.add("Gemm", operands)], state)
    else:
        writer.add("Gemm", operands, state)
    writer.wrote(state, shape)
    writer.shown[taps] = state


def _write_in_wider_rows(writer: GraphWriter, node: EncodedNode) -> None:
    """Channels share a row, which then fills a processor's vectors. Added zeros change no sum."""
    x, weights, recurrence, biases = (writer.values[name] for name in node.inputs[:4])
    steps, group = len(x), gcd(x.shape[1], CHANNELS_A_ROW)
    rows, width = x.shape[1] // group, group * recurrence.shape[1]
    diagonal = np.eye(group, dtype=np.float32)
    inputs = [
        writer.read(node.inputs[0], (steps, rows, group)),
        *(writer.constant(np.kron(diagonal, matrix)) for matrix in (weights, recurrence)),
        writer.constant(np.tile(biases.reshape(2, -1), group).reshape(1, -1)),
        "",
        writer.read(node.inputs[5], (1, rows, width)),
    ]
    attributes = node.attributes | wire.numbers({"hidden_size": width})
    writer.nodes.append(node._replace(inputs=inputs, attributes=attributes))
    writer.wrote(node.outputs[0], (steps, 1, rows, width))
    writer.wrote(node.outputs[1], (1, rows, width))
