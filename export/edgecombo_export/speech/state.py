"""A stream's state: graph inputs `state_*` that start as zeros, and outputs `next_state_*`."""

from typing import Any

from edgecombo_export.graph import Graph, Value
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import Engine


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


def zero_state(engine: Engine) -> dict[str, Array]:
    return {name: port.zeros() for name, port in engine.inputs.items() if name.startswith("state_")}
