"""Nearest neighbours: a matrix product draws up a shortlist, and exact differences settle it."""

from typing import Any

import numpy as np

from edgecombo_export.graph import Value
from edgecombo_export.table.features import TableFeatures, dense
from edgecombo_export.table.outputs import ClassifierOutputs
from edgecombo_export.table.vectors import closeness, middle_of, stored
from edgecombo_runtime.arrays import Array

# The product rounds, so the shortlist is this much longer than the number of neighbours.
SPARE = 3
POWERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1}
# Distances closer than this share of the larger are equal, as far as float32 can tell.
TIE = 2e-6


def add_knn(knn: Any, features: TableFeatures) -> ClassifierOutputs | None:
    power = _power(knn)
    if power is None or knn.weights not in ("uniform", "distance", None):
        return None
    build, graph, work = features.build, features.build.graph, features.build.work
    rows = dense(knn._fit_X).astype(np.float64)
    centre = middle_of(rows)
    x, vectors = features.shifted(centre, work), stored(rows - centre, build)
    truth = graph.constant(knn._y, np.min_scalar_type(len(knn.classes_))).cast(np.int64)
    if power == 2:
        build.holds(len(rows))
        length = min(knn.n_neighbors + SPARE, len(rows))
        near = x.op("Gemm", *closeness(vectors, 1, build))
        _, shortlist = graph.multi_op("TopK", 2, near, [length])
        sums = _differences(vectors.op("Gather", shortlist), x).op(
            "ReduceSumSquare", axes=[2], keepdims=0
        )
        sums, places = graph.multi_op("TopK", 2, sums, [knn.n_neighbors], largest=0)
        nearest = shortlist.op("GatherElements", places, axis=1)
    else:
        build.holds(rows.size)
        terms = _differences(vectors, x).op("Abs")
        terms = terms if power == 1 else terms.op("Pow", graph.constant(power, work))
        sums = terms.op("ReduceSum", [2], keepdims=0)
        sums, nearest = graph.multi_op("TopK", 2, sums, [knn.n_neighbors], largest=0)
    votes = graph.constant(np.eye(len(knn.classes_))).op("Gather", truth.op("Gather", nearest))
    if knn.weights == "distance":
        # A neighbour at no distance takes all of the vote.
        nearness = build.cast(sums, work, np.float32).op("Max", 1e-30).op("Pow", -1 / power)
        votes = votes * nearness.op("Unsqueeze", [2])
    counts = votes.op("ReduceSum", [1], keepdims=0)
    return ClassifierOutputs.of_probabilities(counts / counts.op("ReduceSum", [1]))


def tied_rows(knn: Any, rows: Any) -> Array:
    """Where the last neighbour is as far as the next: scikit-learn picks either, by rounding."""
    if knn.n_neighbors >= knn.n_samples_fit_:
        return np.zeros(rows.shape[0], bool)
    distances, _ = knn.kneighbors(rows, knn.n_neighbors + 1)
    # Rounding goes with the size of the features, however near the neighbours are.
    size = np.linalg.norm(dense(knn._fit_X).std(axis=0))
    return np.asarray(distances[:, -1] - distances[:, -2] <= TIE * (distances[:, -1] + size / 10))


def _differences(vectors: Value, x: Value) -> Value:
    return vectors - x.op("Unsqueeze", [1])


def _power(knn: Any) -> float | None:
    options = knn.effective_metric_params_
    if knn.effective_metric_ == "minkowski" and options.get("w") is None:
        return float(options["p"])
    return POWERS.get(knn.effective_metric_)
