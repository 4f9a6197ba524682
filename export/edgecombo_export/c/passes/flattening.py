"""An elementwise node as one loop, where its operands need no broadcasting but of one value."""

from edgecombo_export.c.memory import ELEMENTWISE
from edgecombo_export.c.tensors import Node, Tensor


def flatten(node: Node) -> Tensor | None:
    size = node.outputs[0].size
    if node.operator not in {*ELEMENTWISE, "Cast"} or len(node.outputs[0].shape) < 2:
        return None
    if any(tensor.size not in (1, size) for tensor in node.inputs):
        return None
    first, *others = (
        tensor.reshape(tensor.size) if tensor.shape else tensor for tensor in node.inputs
    )
    return first.op(node.operator, *others, **node.attributes)
