"""Gemm, a 1 x 1 convolution and products with a vector, all as MatMul of matrices."""

from edgecombo_export.c.tensors import ABSENT, Node, Tensor


def as_product(node: Node) -> Tensor | None:
    if node.operator not in ("Gemm", "Conv", "MatMul"):
        return None
    a, b, bias = [*node.inputs, ABSENT][:3]
    option = node.attributes.get
    if node.operator == "MatMul":
        a = a.reshape(1, a.size) if len(a.shape) == 1 else a
        b = b.reshape(b.size, 1) if len(b.shape) == 1 else b
        return a @ b
    if node.operator == "Gemm":
        y = (a.swapped() if option("transA") else a) @ (b.swapped() if option("transB") else b)
        y *= float(option("alpha", 1))
        return y if bias is ABSENT else y + bias * float(option("beta", 1))
    if a.size != a.shape[1] or node.outputs[0].size != b.shape[0] or any(option("pads", [])):
        return None
    groups, inputs = option("group", 1), b.shape[1]
    y = a.reshape(groups, 1, inputs) @ b.reshape(groups, -1, inputs).swapped()
    return y if bias is ABSENT else y + bias.reshape(*y.shape)


def weighted(node: Node) -> tuple[Tensor, Tensor] | None:
    """The rows and the weights, if the node multiplies rows by one constant matrix."""
    if node.operator != "MatMul":
        return None
    x, weights = node.inputs
    if not weights.is_constant or weights.size != weights.shape[-2] * weights.shape[-1]:
        return None
    return x.reshape(x.size // x.shape[-1], x.shape[-1]), weights.reshape(*weights.shape[-2:])
