"""The C engine: the library built from what `edgecombo compile` wrote for this one model."""

import ctypes
from collections.abc import Callable, Mapping
from copy import copy
from functools import partial
from pathlib import Path

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import Port, graph_ports, sized_ports
from edgecombo_runtime.engines.schema import parse_model
from edgecombo_runtime.errors import InputError


class CompiledEngine:
    """The library runs one hop or row after another, so it takes any number of them."""

    def __init__(self, data: bytes, library: Path, name: str) -> None:
        model = parse_model(data)
        self.name, self.data = name, data
        self.metadata = {entry.key: entry.value for entry in model.metadata_props}
        self.inputs, self.outputs = graph_ports(model.graph.input), graph_ports(model.graph.output)
        self._ports = self.inputs | self.outputs
        self._rows_input = next(name for name, port in self.inputs.items() if _has_rows(port))
        self.library = ctypes.CDLL(str(library.resolve()))
        self.library.edgecombo_run.restype = None
        self.library.edgecombo_memory_bytes.restype = ctypes.c_size_t
        self.memory_bytes: int = self.library.edgecombo_memory_bytes()

    def run(self, feeds: Mapping[str, Array]) -> list[Array]:
        arrays = {name: np.ascontiguousarray(feeds[name]) for name in self.inputs}
        rows = len(arrays[self._rows_input])
        results = {
            name: np.empty(_shape(self._ports[name], rows), port.dtype)
            for name, port in self.outputs.items()
        }
        self.bind(arrays, results)()
        return list(results.values())

    def bind(self, feeds: Mapping[str, Array], results: Mapping[str, Array]) -> Callable[[], None]:
        arrays = {name: feeds[name] for name in self.inputs} | dict(results)
        rows = len(feeds[self._rows_input])
        for name, array in arrays.items():
            # C checks nothing, and would read or write past a wrong array.
            dtype, shape = self._ports[name].dtype, _shape(self._ports[name], rows)
            if array.dtype != dtype or array.shape != shape or not array.flags.c_contiguous:
                raise InputError(f"{name} must be a contiguous {dtype} array of shape {shape}")
        addresses = [arrays[name].ctypes.data if name in arrays else None for name in self._ports]
        call = partial(
            self.library.edgecombo_run,
            (ctypes.c_double * (self.memory_bytes // 8 + 1))(),
            (ctypes.c_size_t * 1)(rows),
            (ctypes.c_void_p * len(addresses))(*addresses),
        )
        # The library gets bare pointers, so the call must keep their arrays alive.
        call.__dict__["arrays"] = arrays
        return call

    def specialised(self, **sizes: int) -> "CompiledEngine":
        fixed = copy(self)
        fixed.inputs = sized_ports(self.inputs, sizes)
        fixed.outputs = sized_ports(self.outputs, sizes)
        return fixed


def _has_rows(port: Port) -> bool:
    return isinstance(port.shape[0], str)


def _shape(port: Port, rows: int) -> tuple[int, ...]:
    return tuple(rows if isinstance(size, str) else size for size in port.shape)
