"""The forward and backward passes of linear chains, as graph nodes.

Inside, arrays are (steps, members, sequences, states). The last state is the boundary, which
stands before and after every sequence.
"""

import numpy as np
from onnx import helper

from edgecombo_export.graph import Value, tensor_type
from edgecombo_runtime.arrays import Array

# A Scan costs onnxruntime over a microsecond a step, and an LSTM node a quarter of that. But an
# LSTM does eight times the arithmetic, and keeps within float32 only if the transitions are mild.
LSTM_STATES, LSTM_NATS = 40, 12
MIN_EMISSION = 1e-20
_INPUT_GATE, _OUTPUT_GATE, _CELL = 0, 1, 3


def add_chains(scores: Value, potentials: Value, transitions: Array) -> Value:
    """From scores (sequences, steps, members, states) to marginals that are not yet normalised.

    `transitions` is (members, states, states), and `potentials` its exponential in the graph.
    """
    members, states, _ = transitions.shape
    emissions = scores.op("Softmax", axis=-1).op("Transpose", perm=[1, 2, 0, 3])
    transposed = potentials.op("Transpose", perm=[0, 2, 1])
    if members == 1 and states <= LSTM_STATES and np.ptp(transitions) <= LSTM_NATS:
        return _by_lstm(emissions, potentials, transposed, transitions[0])
    return _by_scan(emissions, potentials, transposed, members, states)


def _by_scan(
    emissions: Value, potentials: Value, transposed: Value, members: int, states: int
) -> Value:
    """Both directions of every member and sequence advance side by side."""
    graph = emissions.graph
    both_ways = emissions.op("Concat", _reversed(emissions), axis=1)
    start = graph.op("Expand", np.eye(states)[-1], both_ways.op("Shape", start=1))
    body = _step(potentials.op("Concat", transposed, axis=0))
    _, messages = graph.multi_op("Scan", 2, start, both_ways, body=body, num_scan_inputs=1)
    forward, backward = graph.multi_op("Split", 2, messages, [members, members], axis=1)
    return forward * emissions * _reversed(backward)


def _step(potentials: Value) -> object:
    """The Scan's body: it emits the message into a step, and keeps the belief after it."""
    nodes = [
        helper.make_node("MatMul", ["before", potentials.name], ["message"]),
        helper.make_node("Mul", ["message", "emissions"], ["product"]),
        helper.make_node("LpNormalization", ["product"], ["after"], p=1, axis=-1),
    ]
    inputs, outputs = (
        [helper.make_tensor_value_info(name, tensor_type(np.float32), None) for name in names]
        for names in (("before", "emissions"), ("after", "message"))
    )
    return helper.make_graph(nodes, "step", inputs, outputs)


def _by_lstm(emissions: Value, potentials: Value, transposed: Value, transitions: Array) -> Value:
    """An LSTM with ReLUs and no memory: `belief = gain * emissions * (belief before @ potentials)`.

    The emissions are its input gate, and the gain its output gate. It cannot normalise, so one more
    unit watches the beliefs' total: above 1 the gain is too low for any growth, and below 1/2 too
    high for any decay. The total so keeps within about twice the transitions' range in nats.
    """
    graph, states = emissions.graph, len(transitions)
    units, watcher = states + 1, states
    low, high = np.exp(-transitions.max()) / 2, 2 * np.exp(-transitions.min())

    def filled(value: float, rows: int, columns: int) -> Value:
        return graph.op("Expand", float(value), [1, rows, columns])

    def padded(
        block: Value, *, above: int = 0, below: int = 0, left: int = 0, right: int = 0
    ) -> Value:
        return block.op("Pad", [0, above, left, 0, below, right])

    # A weight matrix has rows for the input gate, output gate, forget gate and cell, in turn.
    each = np.arange(states, dtype=np.int32)
    identity = graph.op("Equal", each[None, :, None], each).cast(np.float32)
    from_emissions = padded(identity, below=3 * units + 1)
    to_gain = padded(filled(high / low, states, 1), above=units, below=2 * units + 1, left=states)
    to_watcher = padded(filled(-1, 1, states), above=3 * units + watcher, right=1)
    biases = np.zeros((8, units))
    biases[_OUTPUT_GATE], biases[[_INPUT_GATE, _CELL], watcher] = low, 1

    emissions += MIN_EMISSION
    steps = emissions.op("Squeeze", [1])
    # Any step's emissions sum to 1, so this puts every sequence at the boundary.
    start = steps.op("Gather", [0]) @ padded(filled(1, states, 1), left=states - 1, right=1)

    def beliefs(steps: Value, into: Value) -> Value:
        recurrence = padded(into, above=3 * units, below=1, right=1) + to_gain + to_watcher
        operands = from_emissions, recurrence, biases.reshape(1, -1), None, start
        return steps.op("LSTM", *operands, hidden_size=units, activations=["Relu"] * 3)

    both = beliefs(steps, transposed) * _reversed(beliefs(_reversed(steps), potentials))
    return both.slice(0, states, axis=3) / emissions


def _reversed(steps: Value) -> Value:
    return steps.op("Slice", [-1], [-(2**62)], [0], [-1])
