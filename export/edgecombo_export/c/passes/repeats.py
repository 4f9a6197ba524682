"""Equal rows of a constant matrix are multiplied once. A Fourier transform has many."""

import numpy as np

from edgecombo_export.c.passes.products import weighted
from edgecombo_export.c.tensors import Node, Tensor, constant
from edgecombo_runtime.arrays import Array

# Merging pays if at most this share of the rows remains, and they are at least this long.
MOST_LEFT, LEAST_LENGTH = 0.6, 8


def merge_repeats(node: Node) -> Tensor | None:
    if node.operator != "MatMul":
        return None
    left, right = node.inputs
    if left.is_constant and len(left.shape) == 2 and (found := _distinct(left.value)):
        return (constant(found[0]) @ right).take(found[1], axis=-2)
    if (product := weighted(node)) and (found := _distinct(product[1].value)):
        rows, places = found
        return product[0] @ np.eye(len(rows))[places] @ rows
    return None


def _distinct(matrix: Array) -> tuple[Array, Array] | None:
    """The different rows in order of appearance, and which of them each row is."""
    if matrix.shape[1] < LEAST_LENGTH or 2 * np.count_nonzero(matrix) < matrix.size:
        return None
    seen: dict[bytes, int] = {}
    places = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in matrix])
    if len(seen) > MOST_LEFT * len(matrix):
        return None
    return matrix[np.unique(places, return_index=True)[1]], places
