"""A product with a matrix of mostly zeros, such as the mel bank, reads only what it needs."""

from collections.abc import Iterator

import numpy as np

from edgecombo_export.c.passes.products import weighted
from edgecombo_export.c.tensors import Node, Tensor, constant, joined
from edgecombo_runtime.arrays import Array

# Looking a value up makes a weight about this many times as costly.
LOOK_UP_COST = 3
# One more group of columns costs as much as this many weights.
GROUP_COST = 50


def skip_zeros(node: Node) -> Tensor | None:
    if not (product := weighted(node)):
        return None
    x, weights = product[0], product[1].value
    if (sums := _plain_sums(x, weights)) is not None:
        return sums
    counts = np.maximum(np.count_nonzero(weights, axis=0), 1)
    if x.shape[0] > 1 or LOOK_UP_COST * counts.sum() + 2 * GROUP_COST > weights.size:
        return None
    parts = []
    for columns in _groups(counts):
        block = weights[:, columns].T
        places = np.argsort(block == 0, axis=1, stable=True)[:, : counts[columns].max()]
        kept = constant(np.take_along_axis(block, places, 1)[:, None])
        parts.append((kept @ x.reshape(x.size).take(places[..., None])).reshape(len(block)))
    return joined(parts)


def _plain_sums(x: Tensor, weights: Array) -> Tensor | None:
    """For a matrix of ones and zeros that adds up equal runs of neighbouring inputs."""
    inputs, outputs = weights.shape
    terms = inputs // outputs
    if terms < 2 or inputs % outputs or np.count_nonzero(weights) != inputs:
        return None
    run = int(np.diff(np.flatnonzero(weights[:, 0]))[:1].sum())
    if not run or outputs % run:
        return None
    adding = np.kron(np.eye(outputs // run), np.tile(np.eye(run), (terms, 1)))
    if not np.array_equal(weights, adding):
        return None
    return x.reshape(-1, terms, run).op("ReduceSum", [1], keepdims=0)


def _groups(counts: Array) -> Iterator[slice]:
    """Runs of columns, each padded to the count of its fullest."""
    start = 0
    for stop in range(1, len(counts)):
        grown = counts[start : stop + 1]
        if grown.max() * len(grown) - grown.sum() > GROUP_COST:
            yield slice(start, stop)
            start = stop
    yield slice(start, len(counts))
