"""A graph as a list of steps, with its constants folded, which runs on a tape."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import ops_arithmetic, ops_layout, ops_recurrent, ops_trees  # noqa: F401
from edgecombo_runtime.engines.operator_table import OPERATORS, Operator
from edgecombo_runtime.engines.schema import to_array
from edgecombo_runtime.engines.tape import Recording, Tape
from edgecombo_runtime.errors import ModelFileError

Values = dict[str, Any]
_PLAIN = Tape()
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


class Program:
    def __init__(self, graph: Any) -> None:
        self.inputs = [port.name for port in graph.input]
        self.outputs = [port.name for port in graph.output]
        steps = _steps(graph.node)
        read = set(self.outputs).union(*(step.reads for step in steps))
        values = {t.name: to_array(t) for t in graph.initializer if t.name in read}
        made = {name for step in steps for name in step.outputs}
        self.outer_reads = read - made - {*values, *self.inputs}
        self.steps = _fold(steps, values, self.outputs)
        self.constants = values

    def run(self, feeds: Mapping[str, Array]) -> list[Array]:
        values = {**self.constants, **feeds}
        _run_steps(self.steps, values)
        return [values[name] for name in self.outputs]

    def call(self, outer: Values, inputs: Sequence[Array]) -> list[Array]:
        """As a subgraph."""
        feeds = {name: outer[name] for name in self.outer_reads}
        return self.run(feeds | dict(zip(self.inputs, inputs, strict=True)))

    def record(self, tape: Recording, feeds: Mapping[str, Array]) -> Values:
        """Run once. The tape's calls then refresh the values returned from what `feeds` hold.

        Shapes cannot change in a replay, so all that follows from them alone is left off the tape.
        """
        values, varying = {**self.constants, **feeds}, set(feeds)
        for step in self.steps:
            replayed = step.op_type != "Shape" and not varying.isdisjoint(step.reads)
            if replayed and _reads_only_through_tape(step, varying):
                results = step.compute(tape, values)
            else:
                results = step.compute(_PLAIN, values)
                if replayed:
                    results = [result.copy() for result in results]
                    tape.again(_recompute, step, {n: values[n] for n in step.reads}, results)
            values.update(zip(step.outputs, results, strict=False))
            if replayed:
                varying.update(filter(None, step.outputs))
        return values


def _fold(steps: list[Step], values: Values, outputs: list[str]) -> list[Step]:
    """Compute into `values` the steps that read only constants, and give the others."""
    known, folded, left = set(values), [], []
    for step in steps:
        if step.reads <= known:
            known.update(step.outputs)
            folded.append(step)
        else:
            left.append(step)
    # What is read for the last time can be let go, which keeps the peak memory down.
    needed = set(outputs)
    for step in reversed(folded + left):
        step.last_reads = tuple(step.reads - needed)
        needed |= step.reads
    _run_steps(folded, values)
    return left


def _run_steps(steps: list[Step], values: Values) -> None:
    for step in steps:
        values.update(zip(step.outputs, step.compute(_PLAIN, values), strict=False))
        for name in step.last_reads:
            del values[name]


def _reads_only_through_tape(step: Step, varying: set[str]) -> bool:
    places = (place for place, name in enumerate(step.inputs) if name in varying)
    return "body" not in step.attributes and all(place in step.operator.live for place in places)


def _recompute(step: Step, values: Values, results: list[Array]) -> None:
    for result, fresh in zip(results, step.compute(_PLAIN, values), strict=True):
        result[...] = fresh


def _steps(nodes: Sequence[Any]) -> list[Step]:
    lacking = sorted({node.op_type for node in nodes} - OPERATORS.keys())
    if lacking:
        raise _unsupported(f"the operator{'s' * (len(lacking) > 1)} {', '.join(lacking)}")
    return [_step(node) for node in nodes]


def _step(node: Any) -> Step:
    operator = OPERATORS[node.op_type]
    parameters = _parameters(operator.prepare or operator.function)
    attributes = {attribute.name: _attribute(attribute) for attribute in node.attribute}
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


def _attribute(attribute: Any) -> Any:
    field = _ATTRIBUTE_FIELDS[attribute.type]
    value = getattr(attribute, field)
    if field in ("t", "g"):
        return to_array(value) if field == "t" else Program(value)
    return tuple(value) if len(field) > 1 else value


def _unsupported(what: str) -> ModelFileError:
    return ModelFileError(f"the numpy engine lacks {what}; this model needs onnxruntime")
