"""The numpy engine: the same graph, for machines where onnxruntime has no wheel."""

from collections.abc import Callable, Mapping
from copy import copy

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import graph_ports, sized_ports
from edgecombo_runtime.engines.program import NumpyProgram
from edgecombo_runtime.engines.schema import parse_model, refuse_external_data
from edgecombo_runtime.engines.tape import RecordingTape
from edgecombo_runtime.errors import ModelFileError


class NumpyEngine:
    """ONNX lets infinities and NaN pass in silence, so numpy's warnings are off in here."""

    name = "numpy"

    def __init__(self, data: bytes) -> None:
        model = parse_model(data)
        refuse_external_data(model)
        try:
            with np.errstate(all="ignore"):
                self._program = NumpyProgram(model.graph)
            self.inputs = graph_ports(model.graph.input)
            self.outputs = graph_ports(model.graph.output)
            if self._program.outer_reads:
                raise ValueError(f"nothing gives {min(self._program.outer_reads)}")
        except ModelFileError:
            raise
        except (LookupError, MemoryError, TypeError, ValueError) as error:
            raise ModelFileError(f"the numpy engine cannot open the model: {error}") from error
        self.data = data
        self.metadata = {entry.key: entry.value for entry in model.metadata_props}

    def run(self, feeds: Mapping[str, Array]) -> list[Array]:
        with np.errstate(all="ignore"):
            # A result may be a view of a constant, or of the caller's array.
            return [result.copy() for result in self._program.run(feeds)]

    def bind(self, feeds: Mapping[str, Array], results: Mapping[str, Array]) -> Callable[[], None]:
        tape = RecordingTape()
        with np.errstate(all="ignore"):
            values = self._program.record(tape, feeds)
        for name, result in results.items():
            tape.again(result.__setitem__, ..., values[name])
        calls = tape.calls

        def replay() -> None:
            with np.errstate(all="ignore"):
                for call in calls:
                    call()

        return replay

    def specialised(self, **sizes: int) -> "NumpyEngine":
        """Only the ports differ: `bind` does the shape arithmetic once for any sizes."""
        fixed = copy(self)
        fixed.inputs = sized_ports(self.inputs, sizes)
        fixed.outputs = sized_ports(self.outputs, sizes)
        return fixed
