"""A stream's state: graph inputs `state_*` that start as zeros, and outputs `next_state_*`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edgecombo_export.graph import Graph, Value


def state_input(graph: Graph, name: str, shape: list[int]) -> Value:
    return graph.input(f"state_{name}", shape)


def state_output(value: Value, name: str, shape: list[int]) -> Value:
    return value.graph.output(f"next_state_{name}", value, shape)


def state_ports(graph: Graph) -> dict[str, dict[str, Any]]:
    """Each state's shape and type, for runtimes that cannot read them from the graph."""
    return {
        port.name: {
            "shape": [dim.dim_value for dim in port.type.tensor_type.shape.dim],
            "dtype": "float32",
        }
        for port in graph.inputs
        if port.name.startswith("state_")
    }


class History:
    """Rows of a signal, with the `depth` rows before them carried over from the last call."""

    def __init__(self, rows: Value, name: str, width: int, depth: int, per_hop: int = 1) -> None:
        graph = rows.graph
        self._rows = state_input(graph, name, [depth, width]).op("Concat", rows, axis=0)
        state_output(self._rows.slice(-depth), name, [depth, width])
        # Shape arithmetic: an engine that is told the number of hops does it once, at load.
        count = rows.op("Shape", end=1).op("Squeeze")
        self._newest = graph.op("Range", per_hop - 1, count, per_hop).reshape(-1, 1)
        self._depth = depth

    def window(self, ages: ArrayLike) -> Value:
        """For each hop, the rows that are `ages` older than its newest: (hops, ages, width)."""
        return self._rows.op("Gather", self._newest + (self._depth - np.asarray(ages)))
