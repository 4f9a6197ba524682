"""The LSTM layer of a recurrent member."""

from typing import NamedTuple

from edgecombo_export.graph import Value
from edgecombo_export.int8 import stored_as_int8
from edgecombo_export.speech.state import state_input, state_output
from edgecombo_runtime.arrays import Array


class Lstm(NamedTuple):
    """Each array has a block of rows a gate: input, output, forget, cell."""

    from_input: Array
    from_state: Array
    bias: Array

    @property
    def width(self) -> int:
        return int(self.from_state.shape[1])

    def add(self, rows: Value, name: str, int8: bool = False) -> Value:
        """ONNX has no int8 LSTM, so an int8 file stores bytes and runs them in float32."""
        graph, shape = rows.graph, [1, 1, self.width]
        matrices = {f"{name}.input": self.from_input[None], f"{name}.state": self.from_state[None]}
        outputs, last_output, memory = graph.multi_op(
            "LSTM",
            3,
            rows.reshape(-1, 1, self.from_input.shape[1]),
            *(
                stored_as_int8(graph, matrix, 2, key) if int8 else graph.constant(matrix, name=key)
                for key, matrix in matrices.items()
            ),
            graph.constant(self.bias[None], name=f"{name}.b").op("Pad", [0, 0, 0, 4 * self.width]),
            None,
            state_input(graph, f"{name}_output", shape),
            state_input(graph, f"{name}_memory", shape),
            hidden_size=self.width,
        )
        state_output(last_output, f"{name}_output", shape)
        state_output(memory, f"{name}_memory", shape)
        return outputs.reshape(-1, self.width)
