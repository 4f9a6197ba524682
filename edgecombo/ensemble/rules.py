"""Combination rules: from probabilities (members, rows, classes) to scores (rows, classes)."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax
from scipy.stats import rankdata

from edgecombo_export.fusion import FLOOR
from edgecombo_runtime.arrays import Array


def weighted_sum(p: Array, weights: Array) -> Array:
    return np.tensordot(weights, p, 1)


def product(p: Array, weights: Array) -> Array:
    return np.asarray(softmax(np.log(np.maximum(p, FLOOR)).sum(axis=0), axis=-1))


def maximum(p: Array, weights: Array) -> Array:
    return _normalised(p.max(axis=0))


def minimum(p: Array, weights: Array) -> Array:
    return _normalised(p.min(axis=0))


def median(p: Array, weights: Array) -> Array:
    return _normalised(np.median(p, axis=0))


def vote(p: Array, weights: Array) -> Array:
    return weighted_sum(p.argmax(axis=-1)[..., None] == np.arange(p.shape[-1]), weights)


def borda(p: Array, weights: Array) -> Array:
    """A member gives each class a point for every class that it finds less probable."""
    ranks = rankdata(np.maximum(p, FLOOR), "min", axis=-1) - 1
    return _normalised(weighted_sum(ranks, weights))


def _normalised(scores: Array) -> Array:
    """Uniform where all scores are zero."""
    scores = np.maximum(scores, FLOOR)
    return np.asarray(scores / scores.sum(axis=-1, keepdims=True))


RULES: dict[str, Callable[[Array, Array], Array]] = {
    "sum": weighted_sum,
    "product": product,
    "max": maximum,
    "min": minimum,
    "median": median,
    "vote": vote,
    "borda": borda,
}
