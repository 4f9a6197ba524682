"""Engines run a graph and know nothing of what it means."""

import os
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from typing import NamedTuple, Protocol

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError, MissingExtraError

ENGINES = ("onnxruntime", "numpy")


class Port(NamedTuple):
    """A graph's input or output. A free dimension is given by its name."""

    dtype: str
    shape: tuple[int | str, ...]

    def zeros(self) -> Array:
        """With 1 for each free dimension."""
        return np.zeros([size if isinstance(size, int) else 1 for size in self.shape], self.dtype)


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


def open_engine(data: bytes, name: str | None = None) -> Engine:
    """`name`, else EDGECOMBO_ENGINE, else onnxruntime where it is installed, else numpy."""
    name = name or os.environ.get("EDGECOMBO_ENGINE")
    if name and name not in ENGINES:
        raise InputError(f"there is no engine {name!r}; the engines are {' and '.join(ENGINES)}")
    if name != "numpy" and find_spec("onnxruntime"):
        from edgecombo_runtime.engines.ort import OrtEngine

        return OrtEngine(data)
    if name == "onnxruntime":
        raise MissingExtraError("onnxruntime is not installed: pip install onnxruntime")
    from edgecombo_runtime.engines.numpy_engine import NumpyEngine

    return NumpyEngine(data)
