"""From a graph's nodes to the numpy engine's steps, or to an error that names what it lacks."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from edgecombo_runtime.arrays import Array

# Importing these fills the table of operators.
from edgecombo_runtime.engines import (  # noqa: F401
    ops_arithmetic,
    ops_layout,
    ops_recurrent,
    ops_svm,
    ops_trees,
)
from edgecombo_runtime.engines.operator_table import OPERATORS, Operator
from edgecombo_runtime.engines.schema import to_array
from edgecombo_runtime.engines.tape import Tape
from edgecombo_runtime.errors import ModelFileError

Values = dict[str, Any]
# By AttributeProto's type number.
_ATTRIBUTE_FIELDS = {1: "f", 2: "i", 3: "s", 4: "t", 5: "g", 6: "floats", 7: "ints", 8: "strings"}


@dataclass
class Step:
    """`reads` is `inputs` and what the step's subgraph takes from outside itself."""

    op_type: str
    operator: Operator
    attributes: dict[str, Any]
    inputs: list[str]
    outputs: list[str]
    reads: set[str]
    last_reads: Sequence[str] = ()

    def compute(self, tape: Tape, values: Values) -> list[Array]:
        attributes = self.attributes
        if "body" in attributes:
            attributes = attributes | {"body": partial(attributes["body"].call, values)}
        inputs = [values[name] if name else None for name in self.inputs]
        results = self.operator.function(tape, *inputs, **attributes)
        return results if type(results) is list else [results]


def steps_of(nodes: Sequence[Any], subgraph: Callable[[Any], Any]) -> list[Step]:
    """`subgraph` makes a program of a graph that is a node's attribute."""
    lacking = sorted({node.op_type for node in nodes} - OPERATORS.keys())
    if lacking:
        raise _unsupported(f"the operator{'s' * (len(lacking) > 1)} {', '.join(lacking)}")
    return [_step(node, subgraph) for node in nodes]


def _step(node: Any, subgraph: Callable[[Any], Any]) -> Step:
    operator = OPERATORS[node.op_type]
    parameters = _parameters(operator.prepare or operator.function)
    attributes = {attribute.name: _attribute(attribute, subgraph) for attribute in node.attribute}
    if unknown := sorted(attributes.keys() - parameters.keys()):
        raise _unsupported(f"the attribute {unknown[0]} of {node.op_type}")
    for name, implemented in operator.only.items():
        value = attributes.get(name, parameters[name].default)
        items = value if type(value) is tuple else [value]
        if lacking := [item for item in items if item not in implemented]:
            raise _unsupported(f"{node.op_type} with {name}={lacking[0]}")
    if "outputs" in parameters:
        attributes["outputs"] = len(node.output)
    if operator.prepare:
        attributes = operator.prepare(**attributes)
    reads = set(filter(None, node.input))
    if "body" in attributes:
        reads |= attributes["body"].outer_reads
    return Step(node.op_type, operator, attributes, list(node.input), list(node.output), reads)


@cache
def _parameters(function: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def _attribute(attribute: Any, subgraph: Callable[[Any], Any]) -> Any:
    field = _ATTRIBUTE_FIELDS[attribute.type]
    value = getattr(attribute, field)
    if field in ("t", "g"):
        return to_array(value) if field == "t" else subgraph(value)
    return tuple(value) if len(field) > 1 else value


def _unsupported(what: str) -> ModelFileError:
    return ModelFileError(f"the numpy engine lacks {what}; this model needs onnxruntime")
