"""`SVMClassifier`, as `SVC(probability=True)` needs it: a linear kernel, with probabilities."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines.operator_table import OPERATORS, Operator
from edgecombo_runtime.engines.tape import Tape

# libsvm's own limits, which are part of its answer.
LEAST_PROBABILITY, MOST_ITERATIONS, TOLERANCE = 1e-7, 100, 0.005


def _pair_planes(
    classlabels_ints: Sequence[int],
    vectors_per_class: Sequence[int],
    support_vectors: Sequence[float],
    coefficients: Sequence[float],
    rho: Sequence[float],
    prob_a: Sequence[float],
    prob_b: Sequence[float],
    kernel_params: Sequence[float] = (),
    kernel_type: str = "LINEAR",
) -> dict[str, Any]:
    """With a linear kernel, each pair of classes has one plane."""
    classes = len(classlabels_ints)
    owner = np.repeat(np.arange(classes), vectors_per_class)
    shares = np.reshape(coefficients, (classes - 1, len(owner)))
    first, second = np.triu_indices(classes, 1)
    of_pair = shares[second - 1] * (owner == first[:, None]) + shares[first] * (
        owner == second[:, None]
    )
    planes = of_pair @ np.reshape(support_vectors, (len(owner), -1))
    labels, platt = np.array(classlabels_ints, np.int64), np.array([prob_a, prob_b])
    return {"labels": labels, "planes": planes.T, "offsets": np.array(rho), "platt": platt}


def _classify(
    tape: Tape, x: Array, labels: Array, planes: Array, offsets: Array, platt: Array
) -> list[Array]:
    margins, one_hot = x @ planes + offsets, np.eye(len(labels))
    first, second = np.triu_indices(len(labels), 1)
    votes = (margins > 0) @ one_hot[first] + (margins <= 0) @ one_hot[second]
    wins = 1 / (1 + np.exp(margins * platt[0] + platt[1]))
    wins = wins.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    pairwise = np.zeros((len(x), *one_hot.shape))
    pairwise[:, first, second], pairwise[:, second, first] = wins, 1 - wins
    return [labels[votes.argmax(1)], _coupled(pairwise).astype(np.float32)]


def _coupled(pairwise: Array) -> Array:
    """Wu, Lin and Weng's second method. Each row stops on its own, where libsvm would."""
    rows, classes, _ = pairwise.shape
    form = np.eye(classes) * np.square(pairwise).sum(1)[:, None] - pairwise * pairwise.swapaxes(
        1, 2
    )
    shares = np.full((rows, classes), 1 / classes)

    def residuals() -> Array:
        pulls = np.einsum("rij,rj->ri", form, shares)
        return np.asarray((shares * pulls).sum(1, keepdims=True) - pulls)

    for _ in range(MOST_ITERATIONS):
        moving = np.abs(residuals()).max(1) >= TOLERANCE / classes
        if not moving.any():
            break
        for place in range(classes):
            step = moving * residuals()[:, place] / form[:, place, place]
            shares[:, place] += step
            shares /= 1 + step[:, None]
    return shares


OPERATORS["SVMClassifier"] = Operator(
    _classify, only={"kernel_type": ("LINEAR",)}, prepare=_pair_planes
)
