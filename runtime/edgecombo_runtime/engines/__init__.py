"""Engines run a graph and know nothing of what it means."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from edgecombo_runtime.arrays import Array


class Port(NamedTuple):
    """A graph's input or output. A free dimension is given by its name."""

    dtype: str
    shape: tuple[int | str, ...]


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
    from edgecombo_runtime.engines.ort import OrtEngine

    return OrtEngine(data)
