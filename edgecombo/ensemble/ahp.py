"""The analytic hierarchy process: member weights from pairwise comparisons.

Each criterion compares every pair of members in a positive reciprocal matrix, whose principal
eigenvector ranks them. The hierarchy joins those vectors, by criterion and by group of rows.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from edgecombo.ensemble.predictions import HeldOutPredictions, smoothed_errors
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError

# Saaty's mean consistency index of random matrices, by their size.
RANDOM_INDEX = dict(
    enumerate([0.52, 0.89, 1.11, 1.25, 1.35, 1.40, 1.45, 1.49, 1.52, 1.54, 1.56, 1.58, 1.59], 3)
)
# Saaty's scale ends at 9, which would leave a useless member a tenth of the weight.
STRONGEST = 99


def priorities(matrix: Array) -> Array:
    """The principal eigenvector, scaled to sum to one."""
    values, vectors = np.linalg.eig(matrix)
    principal = np.abs(vectors[:, values.real.argmax()])
    return np.asarray(principal / principal.sum())


def consistency_ratio(matrix: Array) -> float | None:
    """Saaty's ratio: under 0.1 counts as consistent. Undefined below three members."""
    size = len(matrix)
    if size < 3:
        return None
    index = (np.linalg.eigvals(matrix).real.max() - size) / (size - 1)
    return max(0.0, float(index) / RANDOM_INDEX[min(size, max(RANDOM_INDEX))])


def compare_errors(predictions: HeldOutPredictions) -> Array:
    """How many times fewer errors member i makes than member j."""
    errors = smoothed_errors(predictions.wrong)
    return np.asarray(errors / errors[:, None])


def compare_log_losses(predictions: HeldOutPredictions) -> Array:
    losses = 1 + np.maximum(-np.log(predictions.likelihoods), 0).sum(axis=1)
    return np.asarray(losses / losses[:, None])


def compare_disputes(predictions: HeldOutPredictions) -> Array:
    """Rows that only i gets right, against rows that only j gets right."""
    wrong = predictions.wrong.astype(np.float64)
    wins = (1 - wrong) @ wrong.T + 1
    return np.asarray(wins / wins.T)


def compare_blends(predictions: HeldOutPredictions) -> Array:
    """The ratio in which to mix i and j, were they the only two, for the least squared error.

    Unlike a ratio of errors, it sees whether the weaker member makes other mistakes or the same.
    """
    products = predictions.residual_products
    pull = np.maximum(np.diag(products) - products, 0) + 1
    return np.asarray(np.clip(pull / pull.T, 1 / STRONGEST, STRONGEST))


CRITERIA: dict[str, Callable[[HeldOutPredictions], Array]] = {
    "error": compare_errors,
    "log_loss": compare_log_losses,
    "disputes": compare_disputes,
    "blend": compare_blends,
}
DEFAULT_CRITERIA = {"blend": 0.8, "disputes": 0.1, "error": 0.1}


@dataclass(frozen=True)
class Hierarchy:
    """The comparison matrices by name, such as "error" or "error/child", and what each counts."""

    matrices: dict[str, Array]
    importance: dict[str, float]

    @property
    def weights(self) -> Array:
        parts = [self.importance[name] * priorities(m) for name, m in self.matrices.items()]
        return np.asarray(np.sum(parts, axis=0))

    @property
    def consistency_ratio(self) -> float | None:
        """The worst matrix's. None if all are plain ratios, which cannot be inconsistent."""
        worst = max(consistency_ratio(matrix) or 0.0 for matrix in self.matrices.values())
        return worst if worst > 1e-9 else None


def build_hierarchy(
    predictions: HeldOutPredictions,
    criteria: Mapping[str, float] | None = None,
    sample_size: int | None = None,
    groups: Array | None = None,
    group_weights: Mapping[Any, float] | None = None,
    seed: int | None = 0,
) -> Hierarchy:
    """With `sample_size`, each pair is compared on its own random sample of that many rows."""
    shares = _shares(DEFAULT_CRITERIA if criteria is None else criteria, "criteria")
    if unknown := sorted(set(shares) - set(CRITERIA)):
        raise InputError(f"no criterion is called {unknown[0]!r}: use {', '.join(CRITERIA)}")
    if sample_size is not None and sample_size < 1:
        raise InputError(f"the sample size must be at least 1, not {sample_size}")
    random = np.random.default_rng(seed)
    matrices, importance = {}, {}
    for suffix, part, group_share in _by_group(predictions, groups, group_weights or {}):
        for criterion, share in shares.items():
            compare = CRITERIA[criterion]
            matrices[criterion + suffix] = (
                _sampled(compare, part, sample_size, random) if sample_size else compare(part)
            )
            importance[criterion + suffix] = share * group_share
    return Hierarchy(matrices, importance)


def _by_group(
    predictions: HeldOutPredictions, groups: Array | None, group_weights: Mapping[Any, float]
) -> list[tuple[str, HeldOutPredictions, float]]:
    """A group counts as its rows do, times its weight."""
    if groups is None:
        if group_weights:
            raise InputError("group weights need each row's group")
        return [("", predictions, 1.0)]
    names, group_of_row, rows = np.unique(groups, return_inverse=True, return_counts=True)
    named = {str(name): weight for name, weight in group_weights.items()}
    counted = {str(name): n * named.get(str(name), 1) for name, n in zip(names, rows, strict=True)}
    return [
        (f"/{name}", predictions.of_rows(group_of_row == index), share)
        for index, (name, share) in enumerate(_shares(counted, "group weights").items())
    ]


def _shares(weights: Mapping[str, float], what: str) -> dict[str, float]:
    total = sum(weights.values())
    if not 0 < total < np.inf or min(weights.values()) < 0:
        raise InputError(f"{what} must be finite, not negative, and not all zero")
    return {name: float(weight / total) for name, weight in weights.items()}


def _sampled(
    compare: Callable[[HeldOutPredictions], Array],
    predictions: HeldOutPredictions,
    size: int,
    random: np.random.Generator,
) -> Array:
    matrix = np.ones((predictions.members, predictions.members))
    rows = len(predictions.truth)
    for i, j in combinations(range(predictions.members), 2):
        sample = random.choice(rows, min(size, rows), replace=False)
        pair = HeldOutPredictions(
            predictions.probabilities[[[i], [j]], sample], predictions.truth[sample]
        )
        matrix[i, j] = compare(pair)[0, 1]
        matrix[j, i] = 1 / matrix[i, j]
    return matrix
