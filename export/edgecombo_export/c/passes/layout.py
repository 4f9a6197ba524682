"""Orders a product's weights so that its loops read memory in order."""

from edgecombo_export.c.passes.products import weighted
from edgecombo_export.c.tensors import Node, Tensor, constant

# A sum of up to this many terms is unrolled, and the compiler then works on several sums at once.
SHORT_SUM = 40


def lay_out_product(node: Node) -> Tensor | None:
    if node.operator != "MatMul" or not node.inputs[1].is_constant:
        return None
    x, weights = weighted(node) or node.inputs
    if x.shape[-1] <= SHORT_SUM and x.dtype.kind == "f":
        return x @ weights
    by_output = constant(weights.value.swapaxes(-1, -2))
    if x.shape[-2] == 1:
        return by_output @ x.reshape(*x.shape[:-2], x.shape[-1], 1)
    return x.op("Gemm", by_output, transB=1) if len(x.shape) == 2 else None
