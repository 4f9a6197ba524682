"""Engines run a graph and know nothing of what it means."""

import os
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError, MissingExtraError

# These run any graph. The C engine, "c:FOLDER", runs the one that was compiled into FOLDER.
ENGINES = ("onnxruntime", "numpy")


class Port(NamedTuple):
    """A graph's input or output. A free dimension is given by its name."""

    dtype: str
    shape: tuple[int | str, ...]

    def zeros(self) -> Array:
        """With 1 for each free dimension."""
        return np.zeros([size if isinstance(size, int) else 1 for size in self.shape], self.dtype)


def graph_ports(described: Any) -> dict[str, Port]:
    """From a parsed graph's inputs or outputs."""
    from edgecombo_runtime.engines.schema import DTYPES

    types = {port.name: port.type.tensor_type for port in described}
    return {
        name: Port(
            DTYPES[type_.elem_type],
            tuple(dim.dim_param or dim.dim_value for dim in type_.shape.dim),
        )
        for name, type_ in types.items()
    }


def sized_ports(ports: Mapping[str, Port], sizes: Mapping[Any, int]) -> dict[str, Port]:
    return {
        name: Port(port.dtype, tuple(sizes.get(dim, dim) for dim in port.shape))
        for name, port in ports.items()
    }


class Engine(Protocol):
    name: str
    data: bytes
    metadata: dict[str, str]
    inputs: dict[str, Port]
    outputs: dict[str, Port]

    def run(self, feeds: Mapping[str, Array]) -> list[Array]:
        """Every output, in the graph's order."""

    def bind(self, feeds: Mapping[str, Array], results: Mapping[str, Array]) -> Callable[[], None]:
        """A call that reads the arrays in `feeds` and overwrites those in `results`."""

    def specialised(self, **sizes: int) -> "Engine":
        """The same graph with free dimensions fixed, so that shape arithmetic is done once."""


def open_engine(data: bytes, name: str | None = None, folder: Path = Path()) -> Engine:
    """`name`, else EDGECOMBO_ENGINE, else onnxruntime where it is installed, else numpy.

    The engine "c" is that of `folder`.
    """
    name = name or os.environ.get("EDGECOMBO_ENGINE")
    if name and name.partition(":")[0] == "c":
        from edgecombo_runtime.engines.compiled import CompiledEngine
        from edgecombo_runtime.engines.library import library_for

        folder = Path(name[2:] or folder).expanduser()
        return CompiledEngine(data, library_for(data, folder), f"c:{folder.resolve()}")
    if name and name not in ENGINES:
        known = " and ".join(ENGINES)
        raise InputError(f"there is no engine {name!r}; the engines are {known}, and c or c:FOLDER")
    if name != "numpy" and find_spec("onnxruntime"):
        from edgecombo_runtime.engines.ort import OrtEngine

        return OrtEngine(data)
    if name == "onnxruntime":
        raise MissingExtraError("onnxruntime is not installed: pip install onnxruntime")
    from edgecombo_runtime.engines.numpy_engine import NumpyEngine

    return NumpyEngine(data)
