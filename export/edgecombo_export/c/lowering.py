"""The passes, in order."""

from edgecombo_export.c.passes.biases import add_in_product
from edgecombo_export.c.passes.blocks import split_blocks
from edgecombo_export.c.passes.flattening import flatten
from edgecombo_export.c.passes.integers import multiply_integers
from edgecombo_export.c.passes.interpolation import interpolate
from edgecombo_export.c.passes.layout import lay_out_product
from edgecombo_export.c.passes.narrowing import read_narrow
from edgecombo_export.c.passes.packed import keep_packed
from edgecombo_export.c.passes.products import as_product
from edgecombo_export.c.passes.recurrences import step_once
from edgecombo_export.c.passes.repeats import merge_repeats
from edgecombo_export.c.passes.rounding import round_by_cast
from edgecombo_export.c.passes.scaling import merge_scales
from edgecombo_export.c.passes.sparse import skip_zeros
from edgecombo_export.c.passes.views import as_view
from edgecombo_export.c.reading import read_program
from edgecombo_export.c.tensors import Program, Rule
from edgecombo_runtime.errors import InputError

PASSES: list[Rule] = [
    step_once,
    interpolate,
    as_product,
    keep_packed,
    multiply_integers,
    merge_scales,
    round_by_cast,
    merge_repeats,
    split_blocks,
    skip_zeros,
    lay_out_product,
    add_in_product,
    flatten,
    read_narrow,
    as_view,
]


def check_kind(kind: str) -> None:
    if kind not in ("speech", "table"):
        raise InputError(
            f"cannot write a {kind} as C: its features and decoding run in the Python runtime"
        )


def lower(data: bytes) -> Program:
    """The file's graph as operators that make small, quick C."""
    program = read_program(data)
    for rule in PASSES:
        program.rewrite(rule)
    return program
