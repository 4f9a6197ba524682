"""A recurrent member as graph nodes: a dense layer, LSTM layers and a logit a class.

ONNX has no int8 LSTM, so an int8 file stores those weights as bytes and runs them in float32.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgecombo_export.dense import Layer, Quantised, add_network, stored_as_int8
from edgecombo_export.graph import Graph, Value
from edgecombo_export.speech.state import state_input, state_output
from edgecombo_runtime.arrays import Array


class Cell(NamedTuple):
    """Each has a block of rows a gate, in ONNX's order: input, output, forget, cell."""

    from_input: Array
    from_state: Array
    bias: Array


@dataclass(frozen=True)
class Recurrent:
    first: Layer
    cells: Sequence[Cell]
    last: Layer


def add_recurrent(x: Value | Quantised, member: Recurrent, name: str, temperature: float) -> Value:
    """The member's tempered logits, (hops, classes)."""
    rows, int8 = add_network(x, [member.first]), isinstance(x, Quantised)
    for number, cell in enumerate(member.cells, 1):
        rows = _add_cell(rows, cell, f"{name}_layer{number}", int8)
    cooling = np.float32(1 / temperature)
    weights = _stored(rows.graph, member.last.weights * cooling, 0, int8)
    return rows.reshape(-1, len(member.last.weights)).op(
        "Gemm", weights, member.last.bias * cooling
    )


def _add_cell(rows: Value, cell: Cell, name: str, int8: bool) -> Value:
    graph, hidden = rows.graph, cell.from_state.shape[1]
    shape = [1, 1, hidden]
    outputs, last_output, memory = graph.multi_op(
        "LSTM",
        3,
        rows.reshape(-1, 1, cell.from_input.shape[1]),
        _stored(graph, cell.from_input[None], 2, int8),
        _stored(graph, cell.from_state[None], 2, int8),
        graph.constant(cell.bias[None]).op("Pad", [0, 0, 0, 4 * hidden]),
        None,
        state_input(graph, f"{name}_output", shape),
        state_input(graph, f"{name}_memory", shape),
        hidden_size=hidden,
    )
    state_output(last_output, f"{name}_output", shape)
    state_output(memory, f"{name}_memory", shape)
    return outputs


def _stored(graph: Graph, weights: Array, axis: int, int8: bool) -> Value:
    return stored_as_int8(graph, weights, axis) if int8 else graph.constant(weights)
