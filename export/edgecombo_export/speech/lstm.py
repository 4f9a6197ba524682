"""Dense layers with a memory after them: a stage of the encoder, or the start of an LSTM member."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from edgecombo_export.dense import add_network
from edgecombo_export.graph import Graph, Value
from edgecombo_export.int8 import Quantised, stored_as_int8
from edgecombo_export.layers import Network
from edgecombo_export.speech.memory import Memory
from edgecombo_export.speech.state import state_input, state_output, zero_state
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import open_engine


class Cell(NamedTuple):
    """An LSTM layer. Each array has a block of rows a gate: input, output, forget, cell."""

    from_input: Array
    from_state: Array
    bias: Array

    def add(self, rows: Value, name: str, int8: bool = False) -> Value:
        """ONNX has no int8 LSTM, so an int8 file stores bytes and runs them in float32."""
        graph, hidden = rows.graph, self.from_state.shape[1]
        shape, weights = [1, 1, hidden], (self.from_input[None], self.from_state[None])
        outputs, last_output, memory = graph.multi_op(
            "LSTM",
            3,
            rows.reshape(-1, 1, self.from_input.shape[1]),
            *(stored_as_int8(graph, matrix, 2) if int8 else matrix for matrix in weights),
            graph.constant(self.bias[None]).op("Pad", [0, 0, 0, 4 * hidden]),
            None,
            state_input(graph, f"{name}_output", shape),
            state_input(graph, f"{name}_memory", shape),
            hidden_size=hidden,
        )
        state_output(last_output, f"{name}_output", shape)
        state_output(memory, f"{name}_memory", shape)
        return outputs.reshape(-1, hidden)


class Stage(NamedTuple):
    network: Network
    memory: Memory | Cell


@dataclass(frozen=True)
class Recurrent:
    stage: Stage
    last: Network


def add_stage(x: Value | Quantised, stage: Stage, name: str) -> Value | Quantised:
    """An int8 input's sample must be in the order spoken."""
    rows = stage.memory.add(add_network(x, stage.network), name, isinstance(x, Quantised))
    return x.then(rows, _answers(stage, x.sample)) if isinstance(x, Quantised) else rows


def _answers(stage: Stage, sample: Array) -> Array:
    inputs = reduce(lambda rows, layer: layer(rows), stage.network, sample).astype("float32")
    graph = Graph()
    graph.output("rows", stage.memory.add(graph.input("inputs", inputs.shape), ""), ["hops", "all"])
    engine = open_engine(graph.to_bytes())
    return engine.run({"inputs": inputs, **zero_state(engine)})[-1]
