"""`CalibratedClassifierCV`: each fold's sigmoids, temperature or isotonic curves."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV

from edgecombo_export.graph import Value
from edgecombo_export.table.features import TableBuild, TableFeatures
from edgecombo_export.table.outputs import ClassifierOutputs
from edgecombo_runtime.arrays import Array

# How far float32 may move a score, relative to its size.
ROUNDING = 2e-6


def add_calibrated(
    add_classifier: Callable[[Any, TableFeatures], ClassifierOutputs],
    model: CalibratedClassifierCV,
    features: TableFeatures,
) -> ClassifierOutputs | None:
    folds = []
    for fold in model.calibrated_classifiers_:
        inner = add_classifier(fold.estimator, features)
        by_scores = not hasattr(fold.estimator, "predict_proba")
        response = inner.scores if by_scores else inner.probabilities
        if response is None:
            return None
        if model.method == "isotonic":
            wide = inner.scores_float64
            if wide and not by_scores:
                wide = wide.op("Softmax", axis=-1)
            wide = wide or response.cast(np.float64)
            folds.append(_by_isotonic_curves(fold, wide, by_scores, features.build))
        else:
            if not by_scores:
                response = _logits(fold, response, features.sample[:1])
            calibrate = _by_temperature if model.method == "temperature" else _by_sigmoids
            folds.append(calibrate(fold, response, by_scores).op("Softmax", axis=-1))
    return ClassifierOutputs.of_probabilities(sum(folds[1:], folds[0]) / float(len(folds)))


def rows_on_a_step(model: CalibratedClassifierCV, rows: Any) -> Array:
    """Where an isotonic curve is so steep that rounding a score changes the probability."""
    steep = np.zeros(rows.shape[0], bool)
    for fold in model.calibrated_classifiers_:
        respond = getattr(fold.estimator, "predict_proba", None) or fold.estimator.decision_function
        scores = respond(rows).reshape(len(steep), -1).T[-len(fold.calibrators) :]
        below, above = (
            np.array([curve.predict(x) for curve, x in zip(fold.calibrators, moved, strict=True)])
            for moved in (scores + sign * ROUNDING * (1 + abs(scores)) for sign in (-1, 1))
        )
        total = below.sum(axis=0) if len(scores) > 1 else 1
        steep |= (above - below).sum(axis=0) > 1e-4 * total
    return steep


def _logits(fold: Any, probabilities: Value, row: Any) -> Value:
    """Logarithms for a temperature, and log-odds for sigmoids, clipped as scikit-learn's are."""
    least = float(np.finfo(fold.estimator.predict_proba(row).dtype).eps)
    own = probabilities.op("Max", least).op("Log")
    if fold.method == "temperature":
        return own
    # The others' sum keeps the digits that 1 - p would lose.
    others = probabilities.op("Gemm", 1 - np.eye(len(fold.classes)))
    return own - others.op("Max", least).op("Log")


def _by_temperature(fold: Any, response: Value, by_scores: bool) -> Value:
    beta = float(fold.calibrators[0].beta_)
    return response * (2 * beta if by_scores and len(fold.classes) == 2 else beta)


def _by_sigmoids(fold: Any, response: Value, by_scores: bool) -> Value:
    slopes, biases = np.array([(c.a_, c.b_) for c in fold.calibrators], np.float64).T
    if len(fold.classes) > 2:
        return response.op("Mul", slopes).op("Add", biases).op("Softplus").op("Neg")
    # The first class's logit; the second's is zero.
    second = np.array([-1.0 if by_scores else 0.0, 1.0])
    return response.op("Gemm", np.outer(second, [slopes[0], 0]), [biases[0], 0.0])


def _by_isotonic_curves(fold: Any, response: Value, by_scores: bool, build: TableBuild) -> Value:
    """A curve is a sum of ramps. They can be very steep, so all is in float64."""
    build.wants_float64_work = not build.int8

    def constant(values: Any) -> Value:
        return build.graph.constant(values, np.float64)

    binary = len(fold.classes) == 2
    # With two classes, the one curve is the second's, and the first has the rest.
    to_classes = np.array([[-1.0, 1.0]]) if binary else np.eye(len(fold.classes))
    if binary:
        response = response @ constant([[-1 if by_scores else 0], [1]])
    ramps = [(0, 0.0, 1.0, 0.0)]
    for index, curve in enumerate(fold.calibrators):
        x, y = curve.X_thresholds_.astype(np.float64), curve.y_thresholds_
        ramps += [
            (index, x[i], x[i + 1] - x[i], y[i + 1] - y[i]) for i in np.flatnonzero(np.diff(y))
        ]
    curves, starts, lengths, rises = map(np.array, zip(*ramps, strict=True))
    build.holds(len(ramps))
    along = (response.op("Gather", curves, axis=1) - constant(starts)) / constant(lengths)
    # The margin keeps a ramp's foot at exactly zero, since all zeros mean equal probabilities.
    along = (along - constant(1e-9)).op("Max", constant(0)).op("Min", constant(1))
    lowest = [curve.y_thresholds_[0] for curve in fold.calibrators] @ to_classes
    lowest = lowest + ([1, 0] if binary else 1e-30)
    shares = along.op("Gemm", constant(rises[:, None] * to_classes[curves]), constant(lowest))
    return (shares / shares.op("ReduceSum", [1])).cast(np.float32)
