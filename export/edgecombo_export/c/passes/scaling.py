"""The constants that follow an integer product, as one scale and one shift.

Other arithmetic keeps its order: a tree's branch may turn on the last bit of a scaled feature.
"""

import numpy as np

from edgecombo_export.c.tensors import Node, Tensor
from edgecombo_runtime.arrays import Array


def merge_scales(node: Node) -> Tensor | None:
    x, slope, shift = affine_source(node.outputs[0])
    cast = x.made_by("Cast")
    if x is node.outputs[0] or not (cast and cast.inputs[0].made_by("MatMul")):
        return None
    return x * slope + shift


def affine_source(y: Tensor) -> tuple[Tensor, Array, Array]:
    """The earliest x, with constants such that y = x * slope + shift."""
    slope, shift = np.ones(()), np.zeros(())
    while (node := y.made_by("Mul", "Add", "Sub")) and node.inputs[1].is_constant:
        y, operand = node.inputs[0], node.inputs[1].value
        if node.operator == "Mul":
            slope = slope * operand
        else:
            shift = shift + slope * (operand if node.operator == "Add" else -operand)
    return y, slope, shift
