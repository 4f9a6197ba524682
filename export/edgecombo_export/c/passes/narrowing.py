"""Operands are kept in their narrowest type, and C widens each value as it reads it."""

import numpy as np

from edgecombo_export.c.tensors import Node, Tensor, constant

# The generator's loops for these read an operand one value at a time.
READ_BY_VALUE = ("MatMul", "Gemm", "Gather", "Mul", "Add", "Sub")
NARROW_TYPES = (np.uint8, np.int8, np.uint16, np.int16)
# Smaller constants are left to the compiler, which can then put them in the instructions.
LEAST_SIZE = 16


def read_narrow(node: Node) -> None:
    if node.operator not in READ_BY_VALUE:
        return
    for index, tensor in enumerate(node.inputs[:2]):
        node.inputs[index] = _narrowest(tensor)
        # One operand must stay wide, or C would compute in `int`.
        exempt = node.operator == "Gather" or tensor.dtype == np.int32
        if node.inputs[index] is not tensor and not exempt:
            return


def _narrowest(tensor: Tensor) -> Tensor:
    if tensor.is_constant:
        values = tensor.value
        if values.size < LEAST_SIZE or not np.array_equal(values, np.rint(values)):
            return tensor
        low, high = values.min(), values.max()
        fitting = (t for t in NARROW_TYPES if np.iinfo(t).min <= low and high <= np.iinfo(t).max)
        dtype = next(fitting, tensor.dtype)
        return tensor if np.dtype(dtype).itemsize >= values.itemsize else constant(values, dtype)
    if move := tensor.made_by("Reshape", "Slice"):
        source = _narrowest(move.inputs[0])
        return tensor if source is move.inputs[0] else source.op(move.operator, *move.inputs[1:])
    cast = tensor.made_by("Cast")
    if cast is None or (source := cast.inputs[0]).dtype.kind == "f":
        return tensor
    return source if np.can_cast(source.dtype, tensor.dtype) or tensor.dtype.kind == "f" else tensor
