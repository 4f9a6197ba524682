"""Training rows that a model keeps: support vectors and neighbours."""

import numpy as np

from edgecombo_export.graph import Value
from edgecombo_export.table.features import TableBuild
from edgecombo_runtime.arrays import Array

LEVELS = 255


def middle_of(vectors: Array) -> Array:
    """A centre that keeps products small and, being a value of each column, whole numbers whole."""
    return np.asarray(np.quantile(vectors, 0.5, axis=0, method="lower"))


def stored(vectors: Array, build: TableBuild) -> Value:
    """`vectors` in the working type. They are kept as bytes in int8, or if that loses nothing.

    Pixels and counts, scaled or not, lie on a grid. Engines unpack the bytes once, at load.
    """
    graph, work = build.graph, build.work
    build.holds_training_rows = True
    low, span = vectors.min(axis=0), np.ptp(vectors, axis=0)
    gaps = np.diff(np.sort(vectors, axis=0), axis=0)
    finest = gaps.min(axis=0, initial=np.inf, where=gaps > 1e-6 * span)
    step = np.where(span > 0, span, 1) / np.clip(np.rint(span / finest), 1, LEVELS)
    places = (vectors - low) / step
    on_grid = np.abs(places - np.rint(places)).max(axis=0) < 1e-9
    if not (build.int8 or on_grid.all()):
        return graph.constant(vectors, work)
    build.quantised |= not on_grid.all()
    step = np.where(on_grid, step, span / LEVELS)
    codes = graph.constant(np.rint((vectors - low) / step), np.uint8)
    return codes.cast(work) * graph.constant(step, work) + graph.constant(low, work)


def closeness(vectors: Value, factor: float, build: TableBuild) -> tuple[Value, Value]:
    """The weights and bias that take x to factor * (x.x - the squared distance to each vector)."""
    squares = vectors.op("ReduceSumSquare", axes=[1], keepdims=0)
    weights = (vectors * build.graph.constant(2 * factor, build.work)).op("Transpose")
    return weights, squares * build.graph.constant(-factor, build.work)
