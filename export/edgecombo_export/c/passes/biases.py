"""A small product and the sum after it as one Gemm, which saves a pass over the result."""

from edgecombo_export.c.tensors import Node, Tensor


def add_in_product(node: Node) -> Tensor | None:
    if node.operator != "Add" or len(node.outputs[0].shape) != 2 or node.types[0].kind != "f":
        return None
    for result, bias in (node.inputs, node.inputs[::-1]):
        product = result.made_by("MatMul")
        if product and result.shape == node.outputs[0].shape and result.shape[0] > 1:
            # With both axes, a bias cannot be taken for that of the other axis.
            sides = (1, 1, *bias.shape)[-2:]
            return product.inputs[0].op("Gemm", product.inputs[1], bias.reshape(*sides))
    return None
