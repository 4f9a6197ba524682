"""A graph as a list of steps, with its constants folded, which runs on a tape."""

from collections.abc import Mapping, Sequence
from typing import Any

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines.schema import to_array
from edgecombo_runtime.engines.shortcuts import skip_byte_round_trips
from edgecombo_runtime.engines.steps import Step, Values, steps_of
from edgecombo_runtime.engines.tape import RecordingTape, Tape

_PLAIN = Tape()


class NumpyProgram:
    def __init__(self, graph: Any) -> None:
        self.inputs = [port.name for port in graph.input]
        self.outputs = [port.name for port in graph.output]
        steps = steps_of(graph.node, NumpyProgram)
        read = set(self.outputs).union(*(step.reads for step in steps))
        values = {t.name: to_array(t) for t in graph.initializer if t.name in read}
        made = {name for step in steps for name in step.outputs}
        self.outer_reads = read - made - {*values, *self.inputs}
        self.steps = _fold(steps, values, self.outputs)
        self.constants = values
        skip_byte_round_trips(self.steps, values, self.outputs)

    def run(self, feeds: Mapping[str, Array]) -> list[Array]:
        values = {**self.constants, **feeds}
        _run_steps(self.steps, values)
        return [values[name] for name in self.outputs]

    def call(self, outer: Values, inputs: Sequence[Array]) -> list[Array]:
        """As a subgraph."""
        feeds = {name: outer[name] for name in self.outer_reads}
        return self.run(feeds | dict(zip(self.inputs, inputs, strict=True)))

    def record(self, tape: RecordingTape, feeds: Mapping[str, Array]) -> Values:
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
