"""QuantizeLinear as a product, a sum, a clip and a cast. DequantizeLinear as its arithmetic.

The scales, bias and ReLU of the layer before fold into those four steps. A cast is one
instruction, where `nearbyintf` is a call on a Cortex-M4. Exact halves round up, not to even.
"""

import numpy as np

from edgecombo_export.c.passes.scaling import affine_source
from edgecombo_export.c.tensors import Node, Tensor


def round_by_cast(node: Node) -> Tensor | None:
    if node.operator == "Cast" and (clipped := _clipped_to_bytes(node.inputs[0])):
        # What fits a byte need not pass through one on its way to a wider integer.
        return clipped.cast(np.int16) if node.outputs[0].dtype == np.int16 else None
    if node.operator not in ("QuantizeLinear", "DequantizeLinear") or node.inputs[1].size != 1:
        return None
    x, scale = node.inputs[0], float(node.inputs[1].value.item())
    zero = float(node.inputs[2].value.item()) if node.inputs[2:] else 0.0
    if node.operator == "DequantizeLinear":
        return (x.cast(np.float32) - zero) * scale
    if node.outputs[0].dtype != np.uint8:
        return None
    relu = x.made_by("Relu")
    x, slope, shift = affine_source(relu.inputs[0] if relu else x)
    steps: Tensor = x * (slope / scale) + (shift / scale + zero + 0.5)
    return steps.op("Clip", zero if relu else 0.0, 255.0).cast(np.uint8)


def _clipped_to_bytes(codes: Tensor) -> Tensor | None:
    """The floats that `codes` were cast from, if they lie between 0 and 255."""
    cast = codes.made_by("Cast") if codes.dtype == np.uint8 else None
    clip = cast.inputs[0].made_by("Clip") if cast else None
    bounds = [b.value.item() for b in clip.inputs[1:] if b.is_constant and b.size] if clip else []
    return (
        clip.outputs[0]
        if clip and len(bounds) == 2 and bounds[0] >= 0 and bounds[1] <= 255
        else None
    )
