"""Orders a product's weights so that its loops read memory in order."""

from edgecombo_export.c.passes.products import weighted
from edgecombo_export.c.tensors import Node, Tensor, constant

# A sum of up to this many terms is unrolled, and the compiler then works on several sums at once.
SHORT_SUM = 40
# Compilers work through int8 weights in vectors of up to this many.
VECTOR = 32


def lay_out_product(node: Node) -> Tensor | None:
    if node.operator != "MatMul" or not node.inputs[1].is_constant:
        return None
    x, weights = weighted(node) or node.inputs
    terms = x.shape[-1]
    if terms <= SHORT_SUM and x.dtype.kind == "f":
        return x @ weights
    whole = terms - terms % VECTOR
    if x.dtype.kind == "i" and len(x.shape) == 2 and 0 < whole < terms:
        # The terms after the last whole vector are a short sum. Else they would go one at a time.
        rest = x.slice(whole, terms) @ weights.value[whole:]
        return _by_output(x.slice(0, whole), constant(weights.value[:whole])) + rest
    return _by_output(x, weights)


def _by_output(x: Tensor, weights: Tensor) -> Tensor:
    """With each output's weights side by side."""
    by_output = constant(weights.value.swapaxes(-1, -2))
    if x.shape[-2] == 1:
        sums = by_output @ x.reshape(*x.shape[:-2], x.shape[-1], 1)
        return sums.reshape(*sums.shape[:-2], 1, sums.shape[-2])
    return x.op("Gemm", by_output, transB=1) if len(x.shape) == 2 else x @ weights
