"""The onnxruntime engine: one thread, no spinning, no telemetry."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import onnxruntime

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import Port
from edgecombo_runtime.engines.widening import widened
from edgecombo_runtime.errors import ModelFileError

_DTYPES = {"float": "float32", "double": "float64"}

# Windows builds ignore the variable that the package sets on import, and heed only this.
onnxruntime.disable_telemetry_events()


def _ports(arguments: list[Any]) -> dict[str, Port]:
    types = [argument.type.removeprefix("tensor(").removesuffix(")") for argument in arguments]
    return {
        argument.name: Port(_DTYPES.get(dtype, dtype), tuple(argument.shape))
        for argument, dtype in zip(arguments, types, strict=True)
    }


def _refuse_other_files(data: bytes) -> None:
    """A tensor names its file under this key, so most models need not wait for protobuf."""
    if b"location" in data:
        from edgecombo_runtime.engines.schema import parse_model, refuse_external_data

        refuse_external_data(parse_model(data))


class OrtEngine:
    name = "onnxruntime"

    def __init__(
        self,
        data: bytes,
        sizes: Mapping[str, int] | None = None,
        trace: Path | None = None,
        optimise: bool = True,
    ) -> None:
        _refuse_other_files(data)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.inter_op_num_threads = 1
        options.log_severity_level = 4
        # Otherwise a file can pass itself off as onnxruntime's own format, which is not checked.
        options.add_session_config_entry("session.load_model_format", "ONNX")
        if trace:
            options.enable_profiling, options.profile_file_prefix = True, str(trace)
        if not optimise:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # With fixed sizes, all buffers are one planned block, and an arena only adds work.
        options.enable_cpu_mem_arena = not sizes
        for dimension, size in (sizes or {}).items():
            options.add_free_dimension_override_by_name(dimension, size)
        self.data, data = data, data if sizes else widened(data)
        try:
            self._session = onnxruntime.InferenceSession(
                data, options, ["CPUExecutionProvider"], read_config_from_model=0, enable_fallback=0
            )
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise ModelFileError(f"onnxruntime cannot open the model: {error}") from error
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self.inputs = _ports(self._session.get_inputs())
        self.outputs = _ports(self._session.get_outputs())
        self._output_names = list(self.outputs)

    def run(self, feeds: Mapping[str, Array]) -> list[Array]:
        results: list[Array] = self._session.run(self._output_names, feeds)
        return results

    def bind(self, feeds: Mapping[str, Array], results: Mapping[str, Array]) -> Callable[[], None]:
        binding = self._session.io_binding()
        for bind, arrays in ((binding.bind_input, feeds), (binding.bind_output, results)):
            for name, array in arrays.items():
                bind(name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)
        run_options = onnxruntime.RunOptions()
        run_options.add_run_config_entry("disable_synchronize_execution_providers", "1")
        # The Python wrappers and default run options cost as much as several nodes.
        call = partial(self._session._sess.run_with_iobinding, binding._iobinding, run_options)
        # onnxruntime holds bare pointers, so the call must keep their arrays alive.
        call.__dict__["arrays"] = (*feeds.values(), *results.values())
        return call

    def specialised(self, **sizes: int) -> "OrtEngine":
        from edgecombo_runtime.engines.ort_rewritten import RewrittenEngine

        return RewrittenEngine(self, sizes)

    def end_trace(self) -> list[dict[str, Any]]:
        """An event for each node run so far, if `trace` gave a prefix for a file to hold them."""
        trace = Path(self._session.end_profiling())
        try:
            events = json.loads(trace.read_bytes())
        except (OSError, ValueError) as error:  # onnxruntime does not report a failed write
            raise OSError(
                f"cannot write a temporary file in {trace.parent}: is the disk full?"
            ) from error
        return [event for event in events if event["name"].endswith("_kernel_time")]
