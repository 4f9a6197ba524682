"""Weights on rows, for estimators and combiners that may take none."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError

# Repeating rows makes a table at most about this many times as long.
MAX_GROWTH = 4


def checked_weights(sample_weight: ArrayLike, rows: int) -> Array:
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape != (rows,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"sample_weight must be {rows} numbers, and none negative")
    if not weights.any():
        raise InputError("sample_weight must not be all zero")
    return weights


def repeated_by_weight(weights: Array) -> Array:
    """The index of each row, at least once, and more often in step with its weight."""
    shares = weights / max(weights.min(), weights.mean() / MAX_GROWTH)
    counts = np.diff(np.rint(np.cumsum(shares)), prepend=0).astype(int)
    return np.repeat(np.arange(len(weights)), np.maximum(counts, 1))


def fit_weighted(estimator: Any, X: Any, y: Array, weights: Array | None, **others: Any) -> Any:
    """An estimator that takes no `sample_weight` gets its heavier rows repeated."""
    if weights is None:
        return estimator.fit(X, y, **others)
    last, prefix = estimator, ""
    while isinstance(last, Pipeline):
        name, last = last.steps[-1]
        prefix += f"{name}__"
    if has_fit_parameter(last, "sample_weight"):
        return estimator.fit(X, y, **{f"{prefix}sample_weight": weights}, **others)
    rows = repeated_by_weight(weights)
    return estimator.fit(_safe_indexing(X, rows), y[rows])
