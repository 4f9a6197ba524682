"""Weights that the file stores small stay small. Their scales move to the rows or the result."""

from typing import NamedTuple

import numpy as np

from edgecombo_export.c.tensors import Node, Tensor, constant
from edgecombo_runtime.arrays import Array

# Fewer weights than this save less room than the code that scales them takes.
LEAST_WEIGHTS = 128
MOVES = ("Reshape", "Transpose", "Squeeze", "Unsqueeze", "Slice", "Pad", "Concat")


class Packed(NamedTuple):
    """A constant is `codes * scales + rest`. All three have its shape."""

    codes: Array
    scales: Array
    rest: Array


def keep_packed(node: Node) -> Tensor | None:
    if node.operator == "MatMul" and (packed := _packed(node.inputs[1])):
        return _product(node.inputs[0], packed)
    by_rows = node.operator == "Gather" and node.attributes.get("axis", 0) == 0
    if by_rows and (packed := _packed(node.inputs[0])):
        codes, scales, rest = packed
        if (scales == scales[0]).all() and (rest == rest[0]).all():
            rows = constant(codes, node.outputs[0].dtype).take(node.inputs[1], axis=0)
            return rows * scales[:1] + rest[:1]
    return None


def _product(x: Tensor, packed: Packed) -> Tensor | None:
    codes, scales, rest = packed
    of_outputs = np.abs(scales).max(axis=-2, keepdims=True)
    ratios = scales / np.where(of_outputs > 0, of_outputs, 1)
    of_inputs = np.take_along_axis(ratios, np.abs(ratios).argmax(axis=-1, keepdims=True), -1)
    # An input's rest is often one number, such as the least value that its codes count from.
    shifts = rest[..., :1] * (rest == rest[..., :1]).all(axis=-1, keepdims=True)
    rest = rest - shifts
    others = np.flatnonzero(np.moveaxis(rest, -2, 0).reshape(rest.shape[-2], -1).any(axis=1))
    if 2 * len(others) > x.shape[-1] or not np.allclose(of_inputs * of_outputs, scales, 1e-6, 0):
        return None
    y: Tensor = (x * np.where(of_inputs == 0, 1, of_inputs).swapaxes(-1, -2)) @ codes * of_outputs
    if shifts.any():
        y += x @ shifts
    return y + x.take(others) @ rest[..., others, :] if len(others) else y


def _packed(weights: Tensor) -> Packed | None:
    if not (weights.is_constant and weights.size >= LEAST_WEIGHTS and weights.dtype.kind == "f"):
        return None
    return _unpack(weights) if _is_stored_small(weights) else None


def _is_stored_small(tensor: Tensor) -> bool:
    if tensor.node is None:
        return tensor.dtype in (np.int8, np.uint8, np.int16) and tensor.size > 1
    if tensor.made_by("Concat"):
        return any(map(_is_stored_small, tensor.node.inputs))
    steps = (*MOVES, "Cast", "DequantizeLinear", "Mul", "Div", "Add", "Sub")
    return tensor.node.operator in steps and _is_stored_small(tensor.node.inputs[0])


def _unpack(tensor: Tensor) -> Packed:
    node, zeros = tensor.node, np.zeros(tensor.shape)
    if not _is_stored_small(tensor):
        return Packed(zeros, zeros, zeros + tensor.value)
    if node is None or tensor.dtype.kind != "f":
        return Packed(zeros + tensor.value, zeros + 1, zeros)
    if node.operator == "Concat":
        parts = zip(*map(_unpack, node.inputs), strict=True)
        return Packed(*(node.evaluate(arrays)[0] for arrays in parts))
    codes, scales, rest = inner = _unpack(node.inputs[0])
    others = [operand.value for operand in node.inputs[1:]]
    if node.operator in MOVES:
        # Padding belongs to the rest alone.
        settings = others[:1] if node.operator == "Pad" else others
        unfilled = Node(node.operator, node.inputs[: 1 + len(settings)], node.attributes, [tensor])
        codes, scales = (unfilled.evaluate([array, *settings])[0] for array in (codes, scales))
        return Packed(codes, scales, node.evaluate([rest, *others])[0])
    if node.operator == "DequantizeLinear":
        along = [-1 if axis == node.attributes.get("axis", 1) else 1 for axis in range(codes.ndim)]
        scale, *zero = (each.reshape(along) if each.ndim else each for each in others)
        return Packed(codes - sum(zero), scales * scale, rest)
    if node.operator in ("Mul", "Div"):
        factor = others[0].astype(float) ** (1 if node.operator == "Mul" else -1)
        return Packed(zeros + codes, scales * factor, rest * factor)
    if node.operator in ("Add", "Sub"):
        shift = others[0] if node.operator == "Add" else -others[0]
        return Packed(zeros + codes, zeros + scales, rest + shift)
    return inner
