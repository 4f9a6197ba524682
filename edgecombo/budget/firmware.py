"""Estimates what a model takes as C on a Cortex-M with an FPU: flash, RAM and instructions.

Constants and buffers are counted exactly, from the plan that `compile` follows. Code, stack and
instructions come from the rates here, which were read off gcc 12 with newlib for a Cortex-M4F.
`benchmarks/c_footprint.py` checks them against the linker and an emulator.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from edgecombo_export.c.kernels import PRODUCTS, signature
from edgecombo_export.c.memory import Plan, operands
from edgecombo_export.c.passes.layout import SHORT_SUM
from edgecombo_export.c.tensors import Node


class Rates(NamedTuple):
    """Instructions for each value, bytes of the loop, and the function of libm that it calls."""

    instructions: float = 7
    code_bytes: int = 42
    function: str = ""


OPERATORS = {
    "Clip": Rates(11, 56),
    "Concat": Rates(2.5, 100),
    "Copy": Rates(2.5, 26),
    "Gather": Rates(9),
    "Exp": Rates(82, function="exp"),
    "Log": Rates(82, function="log"),
    "Pow": Rates(270, function="pow"),
    "Sigmoid": Rates(88, 56, "exp"),
    "Softmax": Rates(95, 170, "exp"),
    "Softplus": Rates(180, 70, "other"),
    "Sqrt": Rates(15, 56, "sqrt"),
    "Tanh": Rates(130, function="tanh"),
    "TopK": Rates(20, 460),
    **dict.fromkeys(["Greater", "Less", "Equal", "Max", "Min", "Relu", "Where"], Rates(10, 50)),
    **dict.fromkeys(["ArgMax", "Hardmax", "ReduceMax", "ReduceMin"], Rates(10, 90)),
    **dict.fromkeys(["ReduceSum", "ReduceSumSquare"], Rates(5, 64)),
    **dict.fromkeys(["Cos", "Sin", "Mod", "Erf"], Rates(200, function="other")),
}
FUNCTION_BYTES = {"exp": 770, "log": 640, "pow": 2540, "sqrt": 100, "tanh": 960, "other": 5000}
# memcpy and memset; libm's errno; and arithmetic in double, which these cores do in software.
MEMORY_FUNCTION_BYTES, ERRNO_BYTES, DOUBLE_BYTES = 480, 104, 2100
DOUBLE_INSTRUCTIONS = 65
INTERFACE_BYTES = {"speech": 420, "table": 170}
STACK_BYTES = {"speech": 400, "table": 84}


@dataclass(frozen=True)
class Firmware:
    """Flash and RAM are upper bounds. RAM includes the stack. Instructions are of a hop or row."""

    flash_bytes: int
    ram_bytes: int
    instructions: int


def estimate_firmware(plan: Plan, metadata: dict[str, Any]) -> Firmware:
    kind = metadata["kind"]
    flash = (
        _constant_bytes(plan) + _text_bytes(metadata) + _code_bytes(plan) + INTERFACE_BYTES[kind]
    )
    instructions = sum(map(_instructions, plan.steps)) + 14 * _input_size(plan)
    return Firmware(flash, _ram_bytes(plan, kind), round(instructions))


def _rates(step: Node) -> Rates:
    return OPERATORS.get(step.operator, Rates())


def _in_double(step: Node) -> bool:
    return any(tensor.dtype == np.float64 for tensor in step.inputs + step.outputs)


def _input_size(plan: Plan) -> int:
    return sum(t.size for t, name in plan.arrays.items() if name in ("audio", "features"))


def _terms(product: Node) -> int:
    return product.inputs[0].shape[-1]


def _converts(product: Node) -> bool:
    """Whether each weight is turned from an integer into a float."""
    return len({tensor.dtype.kind == "f" for tensor in product.inputs[:2]}) == 2


def _instructions(step: Node) -> float:
    size = step.outputs[0].size
    if step.operator in PRODUCTS:
        # Two loads and a multiply-add. Short sums keep one operand in registers, if it is reused.
        each = 3.3 if _terms(step) > SHORT_SUM else 2.3 if size > 8 * _terms(step) else 3.1
        each += 2 * _converts(step) + 2 * DOUBLE_INSTRUCTIONS * _in_double(step)
        return 20 + size * (each * _terms(step) + (28 if _terms(step) > SHORT_SUM else 5))
    if step.operator not in ("Gather", "GatherElements", "Slice"):
        size = max(tensor.size for tensor in operands(step) + step.outputs)
    rates = _rates(step)
    if _in_double(step) and step.operator not in ("Gather", "Concat", "Copy"):
        return 6 + size * (25 * rates.instructions if rates.function else DOUBLE_INSTRUCTIONS)
    return 6 + size * rates.instructions


def _constant_bytes(plan: Plan) -> int:
    tensors = (tensor for step in plan.steps for tensor in operands(step) if tensor.is_constant)
    distinct = {(tensor.dtype, tensor.value.tobytes()) for tensor in tensors}
    return sum(len(data) + -len(data) % 4 for _, data in distinct)


def _text_bytes(metadata: dict[str, Any]) -> int:
    """Each string is padded to a word, and has a pointer. A category has its codes too."""
    words = metadata.get("words") or {}
    categories = [text for column in metadata.get("categories") or [] for text in column or []]
    sounds = [label for phrase in words.get("sounds", []) for label in phrase]
    phrases = words.get("phrases", [])
    texts = [*metadata["labels"], *(metadata.get("columns") or []), *categories, *phrases]
    strings = sum(len(str(text).encode(errors="replace")) // 4 * 4 + 8 for text in texts)
    gaps = metadata["features"] + 40 if metadata.get("gaps") else 0
    return (
        strings
        + 8 * len(categories)
        + 80 * bool(categories)
        + 4 * len(sounds)
        + 12 * len(phrases)
        + gaps
    )


def _code_bytes(plan: Plan) -> int:
    # Short runs of memory are copied and cleared without a call.
    moves = [step.outputs[0].size for step in plan.steps if step.operator in ("Copy", "Concat")]
    total = MEMORY_FUNCTION_BYTES * (max(moves) > 4) + DOUBLE_BYTES * any(
        map(_in_double, plan.steps)
    )
    for step in plan.steps:
        loop = 16 if step.operator in PRODUCTS else _rates(step).code_bytes + 12 * _in_double(step)
        total += loop if step.outputs[0].size > 4 else loop * 4 // 5
    for step in {signature(s): s for s in plan.steps if s.operator in PRODUCTS}.values():
        # A long sum is unrolled 16 times, and then nearly once more for its remainder.
        copies = _terms(step) if _terms(step) <= SHORT_SUM else 32
        each = 32 if _in_double(step) else 22 if _converts(step) else 12 if copies <= 24 else 15
        total += 40 + copies * each
    functions = {(_rates(step).function, _in_double(step)) for step in plan.steps}
    return total + sum(FUNCTION_BYTES.get(name, 0) * (1 + wide) for name, wide in functions)


def _ram_bytes(plan: Plan, kind: str) -> int:
    """A speech model keeps its input in its state. A table copies its row only to widen it."""
    arrays = sum(
        tensor.size * tensor.dtype.itemsize
        for tensor, name in plan.arrays.items()
        if name != "features" or tensor.dtype == np.float64
    )
    scratch = sum(dtype.itemsize * length for dtype, length in plan.scratch.items())
    calls_libm = any(_rates(step).function for step in plan.steps)
    products = [step for step in plan.steps if step.operator in PRODUCTS]
    # The compiler spills registers in a long function, and in an unrolled sum.
    spills = 5 * min(len(plan.steps), 80) // 4 + 20 * sum(
        s.outputs[0].size for s in plan.steps if s.operator == "TopK"
    )
    spills += 140 * any(_in_double(step) or 24 < _terms(step) <= SHORT_SUM for step in products)
    spills += 80 * any(_in_double(step) or _rates(step).function == "pow" for step in plan.steps)
    return arrays + scratch + STACK_BYTES[kind] + spills + ERRNO_BYTES * calls_libm
