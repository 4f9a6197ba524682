"""A product of dequantised rows and whole weights, computed in integers."""

import numpy as np

from edgecombo_export.c.tensors import Node, Tensor
from edgecombo_runtime.arrays import Array


def multiply_integers(node: Node) -> Tensor | None:
    if node.operator != "MatMul" or not node.inputs[1].is_constant:
        return None
    x, weights = node.inputs
    reshape = x.made_by("Reshape")
    source = (reshape.inputs[0] if reshape else x).made_by("DequantizeLinear")
    if source is None or source.inputs[1].size != 1:
        return None
    codes = weights.value
    if (codes % 1).any() or 255 * np.abs(codes).sum(axis=-2).max() >= 2**31:
        return None
    rows, scale, *zero = source.inputs
    # Compilers turn sums of 16-bit products into dot-product instructions on most processors.
    sums = rows.cast(np.int16).reshape(*x.shape).cast(np.int32) @ codes
    offsets: Array = codes.sum(axis=-2, keepdims=True) * (
        float(zero[0].value.item()) if zero else 0
    )
    return (sums.cast(x.dtype) - offsets) * scale
