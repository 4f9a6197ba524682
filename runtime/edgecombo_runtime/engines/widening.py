"""A graph whose memories have several channels in each row, for calls of several hops.

A memory is an `RNN` with a row of a few taps for each channel, and onnxruntime is slow on rows that
fill no vector. Here the weights are repeated along a diagonal. The added zeros change no sum, so
the answers keep their bits.
"""

from collections.abc import Iterator
from math import gcd

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import wire
from edgecombo_runtime.engines.wire import GRAPH, INITIALIZER, INPUT, NODE, EncodedNode

CHANNELS_A_ROW = 4

_ELEMENTWISE = {"activations", "activation_alpha", "activation_beta"}


def widened(data: bytes) -> bytes:
    """Bytes that cannot be read come back as they are, for onnxruntime to name the fault."""
    try:
        return _widened(data) if b"RNN" in data else data
    except (LookupError, TypeError, ValueError):
        return data


def is_memory(node: EncodedNode) -> bool:
    """An `RNN` that runs forward, from a given state, through all of its input."""
    return (
        node.operator == "RNN"
        and node.attributes.keys() <= {*_ELEMENTWISE, "hidden_size"}
        and list(map(bool, (*node.inputs, *node.outputs))) == [*[True] * 4, False, *[True] * 3]
    )


def _widened(data: bytes) -> bytes:
    model = wire.read_message(data)
    graph = wire.read_message(b"".join(model[GRAPH]))
    tensors = {wire.tensor_name(tensor): tensor for tensor in graph[INITIALIZER]}
    ports = {wire.name_of(port): port for port in graph[INPUT]}
    nodes: list[bytes] = []
    for encoded in graph[NODE]:
        node = EncodedNode.read(encoded) if b"RNN" in encoded else None
        if node and is_memory(node) and {*node.inputs[1:4]} <= tensors.keys():
            tables = (wire.read_floats(tensors[name]) for name in node.inputs[1:4])
            constants: dict[str, Array] = {}
            channels = wire.port_shape(ports[node.inputs[5]])[1]
            nodes += (new.encoded() for new in _in_wide_rows(node, channels, constants, *tables))
            graph[INITIALIZER] += map(wire.tensor, constants, constants.values())
        else:
            nodes.append(encoded)
    return wire.message(model | {GRAPH: [wire.message(graph | {NODE: nodes})]})


def _in_wide_rows(
    node: EncodedNode, channels: int, constants: dict[str, Array], *tables: Array
) -> Iterator[EncodedNode]:
    """The nodes that replace a memory. They add what they need to `constants`."""

    def constant(array: Array) -> str:
        constants[name := f"{taps}/constant{len(constants)}"] = array
        return name

    def reshape(source: str, target: str, *shape: int) -> EncodedNode:
        return EncodedNode("Reshape", [source, constant(np.array(shape, np.int64))], [target], {})

    (weights, recurrence, biases), (taps, state) = tables, node.outputs
    (_, size, inputs), group = weights.shape, gcd(channels, CHANNELS_A_ROW)
    rows, diagonal = channels // group, np.eye(group, dtype=np.float32)
    x, first, wide_taps, wide_state = (f"{taps}/{part}" for part in ("x", "first", "taps", "state"))
    matrices = (constant(np.kron(diagonal, matrix)) for matrix in (weights, recurrence))
    bias = constant(np.tile(biases.reshape(2, -1), group).reshape(1, -1))
    attributes = node.attributes | wire.numbers({"hidden_size": group * size})
    yield reshape(node.inputs[0], x, -1, rows, group * inputs)
    yield reshape(node.inputs[5], first, 1, rows, group * size)
    yield EncodedNode("RNN", [x, *matrices, bias, "", first], [wide_taps, wide_state], attributes)
    yield reshape(wide_taps, taps, -1, 1, channels, size)
    yield reshape(wide_state, state, 1, channels, size)
