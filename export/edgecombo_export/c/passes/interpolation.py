"""GridSample on an image one pixel high, as two look-ups.

The generator's own works in double precision, which a microcontroller does in software.
"""

import numpy as np

from edgecombo_export.c.tensors import Node, Tensor


def interpolate(node: Node) -> Tensor | None:
    plain = {"align_corners": 1, "padding_mode": b"border", "mode": b"bilinear"}
    if node.operator != "GridSample" or {"mode": b"bilinear"} | node.attributes != plain:
        return None
    image, grid = node.inputs
    width = image.shape[-1]
    if image.size != width or width < 2:
        return None
    line, half = image.reshape(width), (width - 1) / 2
    across = grid.reshape(-1, 2).take(0)
    position = (across * half + half).op("Clip", 0.0, width - 1.0)
    left = position.op("Min", width - 2.0).cast(np.int32)
    low, high = line.take(left), line.slice(1, width).take(left)
    return (high - low) * (position - left.cast(line.dtype)) + low
