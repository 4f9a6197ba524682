"""The numpy engine: the same graph, for machines where onnxruntime has no wheel."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import Port
from edgecombo_runtime.engines.program import Program
from edgecombo_runtime.engines.schema import DTYPES, parse_model, refuse_external_data
from edgecombo_runtime.engines.tape import Recording
from edgecombo_runtime.errors import ModelFileError


class NumpyEngine:
    """ONNX lets infinities and NaN pass in silence, so numpy's warnings are off in here."""

    name = "numpy"

    def __init__(self, data: bytes) -> None:
        model = parse_model(data)
        refuse_external_data(model)
        try:
            with np.errstate(all="ignore"):
                self._program = Program(model.graph)
            self.inputs = _ports(model.graph.input)
            self.outputs = _ports(model.graph.output)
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
        tape = Recording()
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
        fixed.inputs, fixed.outputs = _sized(self.inputs, sizes), _sized(self.outputs, sizes)
        return fixed


def _ports(described: Any) -> dict[str, Port]:
    types = {port.name: port.type.tensor_type for port in described}
    return {
        name: Port(
            DTYPES[type_.elem_type],
            tuple(dim.dim_param or dim.dim_value for dim in type_.shape.dim),
        )
        for name, type_ in types.items()
    }


def _sized(ports: Mapping[str, Port], sizes: Mapping[Any, int]) -> dict[str, Port]:
    return {
        name: Port(port.dtype, tuple(sizes.get(dim, dim) for dim in port.shape))
        for name, port in ports.items()
    }
