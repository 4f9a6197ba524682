"""A shortcut for int8 graphs, whose products the numpy engine computes in float32 anyway.

Between two layers, values are quantised to bytes and at once dequantised. Rounding them to the
same grid, without leaving float32, gives the same numbers in half the calls.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines.operator_table import OPERATORS, Operator
from edgecombo_runtime.engines.ops_arithmetic import clip
from edgecombo_runtime.engines.steps import Step, Values
from edgecombo_runtime.engines.tape import Tape


def skip_byte_round_trips(steps: list[Step], constants: Values, outputs: Sequence[str]) -> None:
    readers: dict[str, list[Step | None]] = defaultdict(list, {name: [None] for name in outputs})
    for step in steps:
        for name in step.reads:
            readers[name].append(step)
    not_negative = {step.outputs[0] for step in steps if step.op_type == "Relu"}
    for step in steps:
        if step.op_type != "QuantizeLinear" or not _has_one_fixed_grid(step, constants):
            continue
        ends = _final_readers(step, readers)
        if all(_undoes(end, step) for end in ends):
            step.operator = Operator(_round_to_grid, (0,))
            step.attributes = {"not_negative": step.inputs[0] in not_negative}
            for end in filter(None, ends):
                end.operator, end.attributes = OPERATORS["Identity"], {}
                del end.inputs[1:]


def _has_one_fixed_grid(step: Step, constants: Values) -> bool:
    grid = step.inputs[1:]
    return len(grid) == 2 and all(name in constants and not constants[name].ndim for name in grid)


def _undoes(end: Step | None, start: Step) -> bool:
    return end is not None and (end.op_type, end.inputs[1:]) == (
        "DequantizeLinear",
        start.inputs[1:],
    )


def _final_readers(step: Step, readers: dict[str, list[Step | None]]) -> list[Step | None]:
    """Those that read the step's outputs, seen through splits. None is the graph's caller."""
    found: list[Step | None] = []
    for name in step.outputs:
        for reader in readers[name]:
            if reader and reader.op_type == "Split":
                found += _final_readers(reader, readers)
            else:
                found.append(reader)
    return found


def _round_to_grid(tape: Tape, x: Array, scale: Array, zero: Array, not_negative: bool) -> Array:
    limits = np.iinfo(zero.dtype)
    low, high = limits.min - int(zero), limits.max - int(zero)
    steps = tape.each(np.rint, tape.each(np.divide, x, scale))
    return tape.each(np.multiply, clip(tape, steps, None if not_negative else low, high), scale)
