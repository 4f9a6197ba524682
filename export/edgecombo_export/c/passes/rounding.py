"""QuantizeLinear as a product, a sum, a clip and a cast. DequantizeLinear as its arithmetic.

The scales, bias and ReLU of the layer before fold into those four steps. A cast is one
instruction, where `nearbyintf` is a call on a Cortex-M4. Exact halves round up, not to even.
"""

import numpy as np

from edgecombo_export.c.passes.scaling import affine_source
from edgecombo_export.c.tensors import Node, Tensor


def round_by_cast(node: Node) -> Tensor | None:
    if node.operator == "Cast" and (cast := node.inputs[0].made_by("Cast")):
        # Values that were clipped to a byte's range need not pass through a byte.
        clip, dtype = cast.inputs[0].made_by("Clip"), node.outputs[0].dtype
        is_byte = clip and [bound.value >= 0 and bound.value <= 255 for bound in clip.inputs[1:]]
        if is_byte == [True, True] and cast.outputs[0].dtype == np.uint8 and dtype == np.int16:
            return cast.inputs[0].cast(dtype)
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
    steps = x * (slope / scale) + (shift / scale + zero + 0.5)
    return steps.op("Clip", zero if relu else 0.0, 255.0).cast(np.uint8)
