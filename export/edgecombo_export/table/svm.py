"""Support vector machines as matrix products."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from edgecombo_export.graph import Value
from edgecombo_export.table.fallback import inline
from edgecombo_export.table.features import TableBuild, TableFeatures, dense
from edgecombo_export.table.outputs import ClassifierOutputs
from edgecombo_export.table.structure import MARGIN_SLOPE
from edgecombo_export.table.vectors import closeness, middle_of, stored
from edgecombo_runtime.arrays import Array

# The node that couples Platt's probabilities holds classes ** 4 / 4 numbers.
MAX_COUPLED_CLASSES = 48
# A class's margin against itself: large, so it is never the minimum, and adds one vote to all.
OWN_MARGIN = 1e30
# Also keeps denormal numbers, which are very slow, out of the products.
LEAST_LEVEL = 1e-3


def add_svc(svc: Any, features: TableFeatures) -> ClassifierOutputs | None:
    classes = len(svc.classes_)
    if svc.kernel not in ("rbf", "linear", "poly", "sigmoid"):
        return None
    build = features.build
    exact_margins = _margins(svc, *_kernel(svc, features), features)
    margins = build.cast(exact_margins, build.work, np.float32)
    features.build.holds(max(len(svc.support_), classes**2))
    logits = margins.op("ReduceMin", axes=[2], keepdims=0) * MARGIN_SLOPE
    wins = margins.op("Greater", 0.0).cast(np.float32).op("ReduceSum", [2], keepdims=0)
    exact_scores = _scores(exact_margins, wins, classes, build)
    scores = build.cast(exact_scores, build.work, np.float32)
    choice = scores if svc.break_ties else wins
    wide = exact_scores if build.work == np.float64 else None
    outputs = ClassifierOutputs(logits.op("Softmax", axis=-1), logits, scores, choice, wide)
    if not hasattr(svc, "predict_proba"):
        return outputs
    if classes <= MAX_COUPLED_CLASSES:
        probabilities = _coupled(svc, margins, classes)
    else:
        value, dtype = inline(svc, features, svc.predict_proba(features.sample))
        probabilities = features.build.cast(value, dtype, np.float32)
    by_platt = ClassifierOutputs.of_probabilities(probabilities)
    return replace(outputs, probabilities=probabilities, logits=by_platt.logits)


def _kernel(svc: Any, features: TableFeatures) -> tuple[Value, float]:
    """(rows, support vectors) less a level, and that level."""
    build, work = features.build, features.build.work
    constant = partial(build.graph.constant, dtype=work)
    vectors, gamma = dense(svc.support_vectors_), float(svc._gamma)
    if svc.kernel == "rbf":
        centre, level = middle_of(vectors), _level(vectors[: svc.n_support_[0]], gamma)
        x = features.shifted(centre, work)
        weights, bias = closeness(stored(vectors - centre, build), gamma, build)
        # The row's own square joins the product as one more feature.
        x = x.op("Concat", x.op("ReduceSumSquare", axes=[1]), axis=1)
        weights = weights.op("Pad", [0, 0, 1, 0], constant(-gamma))
        return x.op("Gemm", weights, bias).op("Exp") - constant(level), level
    products = features.shifted(0, work) @ stored(vectors, build).op("Transpose")
    if svc.kernel == "linear":
        return products, 0
    inner = products * constant(gamma) + constant(svc.coef0)
    return inner.op("Tanh") if svc.kernel == "sigmoid" else inner.op("Pow", constant(svc.degree)), 0


def _level(vectors: Array, gamma: float) -> float:
    """A usual value of the kernel within a class. Without it, sums are smaller and round less."""
    squares = pdist(vectors[:200], "sqeuclidean")
    return float(
        np.float32(max(np.exp(-gamma * squares).sum() / max(len(squares), 1), LEAST_LEVEL))
    )


def _margins(svc: Any, kernel: Value, level: float, features: TableFeatures) -> Value:
    """(rows, classes, classes): the decision value of class i against class j.

    A support vector counts only in the pairs of its own class, so each class has its own product.
    """
    build, graph, classes = features.build, kernel.graph, len(svc.classes_)
    # scikit-learn flips libsvm's signs when there are two classes.
    sign = -1 if classes == 2 else 1
    biases = np.diag(np.full(classes, OWN_MARGIN))
    biases[np.triu_indices(classes, 1)] = sign * svc.intercept_
    biases -= np.triu(biases, 1).T
    by_class = np.split(np.abs(dense(svc.dual_coef_)).T, np.cumsum(svc.n_support_)[:-1])
    coefficients = [np.insert(own, index, 0, axis=1) for index, own in enumerate(by_class)]
    totals = np.array([own.sum(axis=0) for own in coefficients])
    biases += level * (totals - totals.T)
    blocks = graph.multi_op("Split", classes, kernel, svc.n_support_.astype(np.int64), axis=1)
    shares = [
        block @ graph.constant(own, build.work)
        for block, own in zip(blocks, coefficients, strict=True)
    ]
    support = graph.op("Concat", *shares, axis=1).reshape(-1, classes, classes)
    return support - support.op("Transpose", perm=[0, 2, 1]) + graph.constant(biases, build.work)


def _scores(margins: Value, wins: Value, classes: int, build: TableBuild) -> Value:
    """scikit-learn's one-against-rest scores: wins, with summed margins to part equals."""
    constant = partial(build.graph.constant, dtype=build.work)
    total = (margins * constant(1 - np.eye(classes))).op("ReduceSum", [2], keepdims=0)
    if classes == 2:
        return total * constant(0.5)
    squashed = total / ((total.op("Abs") + constant(1)) * constant(3))
    return build.cast(wins, np.float32, build.work) - constant(1) + squashed


def _coupled(svc: Any, margins: Value, classes: int) -> Value:
    """Platt's probabilities, which libsvm finds by an iteration that it stops early.

    Only the same iteration gives the same numbers, and `SVMClassifier` has it. Its slow kernel
    is reduced to passing our margins through: one unit vector for each pair of classes.
    """
    first, second = np.triu_indices(classes, 1)
    pairs = len(first)
    # onnxruntime before 1.26 aborts on a class with no vector, so the last one gets a zero vector.
    picks = np.zeros((classes - 1, pairs + 1))
    picks[second - 1, np.arange(pairs)] = 1
    pairwise = margins.reshape(-1, classes**2).op("Gather", first * classes + second, axis=1)
    return margins.graph.multi_op(
        "SVMClassifier",
        2,
        pairwise,
        domain="ai.onnx.ml",
        classlabels_ints=list(range(classes)),
        kernel_type="LINEAR",
        kernel_params=[0.0, 0.0, 0.0],
        vectors_per_class=[*np.bincount(first).tolist(), 1],
        support_vectors=_floats(np.eye(pairs + 1, pairs)),
        coefficients=_floats(picks),
        rho=_floats(np.zeros(pairs)),
        prob_a=_floats(svc._probA),
        prob_b=_floats(svc._probB),
    )[1]


def _floats(values: Array) -> list[float]:
    return list(map(float, values.ravel()))
