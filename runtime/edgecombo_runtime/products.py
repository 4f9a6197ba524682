"""Matrix products that stay on the caller's thread.

numpy's BLAS spreads larger ones over threads that wait by spinning. Where another core is busy,
that takes many times as long as the product itself.
"""

import numpy as np

from edgecombo_runtime.arrays import Array

# The most multiply-adds that OpenBLAS does on one thread.
ONE_THREAD = 2**18


def product(left: Array, right: Array) -> Array:
    """`left @ right`, in pieces along the longer side of the result."""
    rows, columns = len(left), right.shape[1]
    if rows * right.size <= ONE_THREAD:
        result: Array = left.dot(right)
        return result
    result = np.empty((rows, columns), np.result_type(left, right))
    # The transposes are views, so the pieces land in `result` either way.
    long, other, out = (left, right, result) if rows > columns else (right.T, left.T, result.T)
    step = max(ONE_THREAD // other.size, 1)
    for start in range(0, len(long), step):
        np.matmul(long[start : start + step], other, out[start : start + step])
    return result
