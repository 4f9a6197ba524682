"""Collects the nodes of a rewritten graph, and knows the shapes in which each tensor exists.

A tensor keeps its name and its values, but may take any shape of the same size. A node to reshape
it is written only where a reader needs another shape than those that it has.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import wire
from edgecombo_runtime.engines.wire import EncodedNode

Shape = tuple[int, ...]


class Span(NamedTuple):
    """A run of an input's values, as if it had one axis."""

    input: str
    start: int
    stop: int


class GraphWriter:
    """`values` are from one run of the old graph. The `varying` ones depend on its inputs."""

    def __init__(self, values: dict[str, Array], varying: set[str], inputs: list[str]) -> None:
        self.values, self.varying = values, varying
        self.nodes: list[EncodedNode] = []
        self.constants: list[bytes] = []
        # The tensor that each view shows.
        self.shown: dict[str, str] = {}
        # Tensors that are only pieces of the inputs. The caller copies them together.
        self.spans = {name: [Span(name, 0, values[name].size)] for name in inputs}
        # Those of them that a node reads, in the shape that the first reader needed.
        self.inputs: dict[str, Shape] = {}
        self._written: dict[str, dict[Shape, str]] = {}

    def source(self, name: str) -> str:
        return self.shown.get(name, name)

    def read(self, name: str, shape: Shape | None = None) -> str:
        """The name of this tensor in that shape, or else in the shape that it had."""
        if shape is None:
            return self.read(name, self.values[name].shape) if name in self.varying else name
        name = self.source(name)
        if name in self.spans:
            self.inputs.setdefault(name, shape)
        first: Shape = self.inputs.get(name) or self.values[name].shape
        written = self._written.setdefault(name, {first: name})
        if shape not in written:
            written[shape] = self._reshaped(name, shape)
        return written[shape]

    def wrote(self, name: str, shape: Shape) -> None:
        self._written[name] = {shape: name}

    def constant(self, array: Array, name: str = "") -> str:
        name = name or f"/constant{len(self.constants)}"
        self.constants.append(wire.tensor(name, array))
        return name

    def add(self, operator: str, inputs: Sequence[str], output: str = "", **attributes: int) -> str:
        output = output or f"/value{len(self.nodes)}"
        self.nodes.append(EncodedNode(operator, inputs, [output], wire.numbers(attributes)))
        return output

    def _reshaped(self, name: str, shape: Shape) -> str:
        if shape == (1, prod(shape)):  # This starts sooner, since it reads no shape.
            return self.add("Flatten", [name], axis=0)
        return self.add("Reshape", [name, self.constant(np.array(shape, np.int64))])
