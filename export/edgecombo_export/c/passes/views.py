"""A node whose output is a run of its input, in the same order, needs neither code nor memory."""

import numpy as np

from edgecombo_export.c.tensors import Node, Tensor

RESHAPES = ("Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity")
PICKS = ("Slice", "Split", "Gather", "Transpose")


def as_view(node: Node) -> list[Tensor] | None:
    source, *settings = node.inputs
    # A Gather may widen its values as it reads them: see `narrowing`.
    if source.dtype != node.outputs[0].dtype:
        return None
    if node.operator in RESHAPES:
        return [_view(source, 0, node.outputs[0])]
    if node.operator not in PICKS or not all(setting.is_constant for setting in settings):
        return None
    places = np.arange(source.size).reshape(source.shape)
    picked = node.evaluate([places, *(setting.value for setting in settings)])
    if not all(each.size and (np.diff(each.ravel()) == 1).all() for each in picked):
        return None
    return [
        _view(source, each.min(), like) for each, like in zip(picked, node.outputs, strict=True)
    ]


def _view(source: Tensor, start: int, like: Tensor) -> Tensor:
    node = Node("View", [source], {"start": int(start)})
    node.outputs = [Tensor(like.dtype, like.shape, node)]
    return node.outputs[0]
