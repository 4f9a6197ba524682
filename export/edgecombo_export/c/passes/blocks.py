"""A block-diagonal matrix, such as the members' last layers side by side, as a product a block."""

from itertools import pairwise

import numpy as np

from edgecombo_export.c.passes.products import weighted
from edgecombo_export.c.tensors import Node, Tensor, joined

# A smaller block saves less than its own loop costs.
LEAST_WEIGHTS = 64


def split_blocks(node: Node) -> Tensor | None:
    if not (product := weighted(node)):
        return None
    x, weights = product[0], product[1].value
    used, rows = weights != 0, np.arange(len(weights))[:, None]
    # For each column: where it and those before it end, and where it and those after it start.
    ends = np.maximum.accumulate(np.where(used, rows + 1, 0).max(axis=0))
    starts = np.minimum.accumulate(np.where(used, rows, len(weights)).min(axis=0)[::-1])[::-1]
    cuts, used_before = [(0, 0)], np.cumsum([0, *used.sum(axis=0)])
    for column in 1 + np.flatnonzero(ends[:-1] <= starts[1:]):
        if np.diff(used_before[[cuts[-1][1], int(column), -1]]).min() >= LEAST_WEIGHTS:
            cuts.append((int(ends[column - 1]), int(column)))
    if len(cuts) == 1 or 2 * len(cuts) * used.sum() < used.size:
        return None
    return joined(
        [
            x.slice(top, bottom) @ weights[top:bottom, first:last]
            for (top, first), (bottom, last) in pairwise([*cuts, weights.shape])
        ]
    )
