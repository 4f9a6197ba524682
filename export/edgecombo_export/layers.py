"""Dense layers as plain arrays, and ways to lay several of them out as one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from edgecombo_export.graph import Graph, Value
from edgecombo_runtime.arrays import Array

ACTIVATIONS: dict[str, tuple[str | None, Any]] = {
    "identity": (None, lambda x: x),
    "relu": ("Relu", lambda x: np.maximum(x, 0)),
    "tanh": ("Tanh", np.tanh),
    "logistic": ("Sigmoid", expit),
}


@dataclass(frozen=True)
class Layer:
    weights: Array
    bias: Array
    activation: str = "identity"

    def __call__(self, rows: Array) -> Array:
        result: Array = ACTIVATIONS[self.activation][1](rows @ self.weights + self.bias)
        return result

    def activate(self, product: Value) -> Value:
        operator = ACTIVATIONS[self.activation][0]
        return product.op(operator) if operator else product

    def after_scaling(self, mean: Array | float, scale: Array | float) -> "Layer":
        """The layer that takes x where this one took (x - mean) / scale."""
        weights = self.weights.astype(np.float64) / np.reshape(scale, (-1, 1))
        shift = np.broadcast_to(mean, len(weights)) @ weights
        return replace(self, weights=weights, bias=self.bias - shift)


Network = Sequence[Layer]


def mlp_layers(mlp: Any) -> list[Layer]:
    """A fitted scikit-learn MLP up to its raw outputs: for a classifier, a logit a class."""
    pairs = list(zip(mlp.coefs_, mlp.intercepts_, strict=True))
    weights, bias = pairs.pop()
    if mlp.out_activation_ == "logistic":
        weights, bias = np.hstack([-weights, weights]) / 2, np.hstack([-bias, bias]) / 2
    return [*(Layer(w, b, mlp.activation) for w, b in pairs), Layer(weights, bias)]


def padded(arrays: Sequence[Array], filler: float = 0) -> Array:
    """The arrays stacked, each filled up to the largest along every axis."""
    shape = np.max([array.shape for array in arrays], axis=0)
    stack = np.full((len(arrays), *shape), filler, arrays[0].dtype)
    for place, array in zip(stack, arrays, strict=True):
        place[tuple(map(slice, array.shape))] = array
    return stack


def block_diagonal(graph: Graph, blocks: Sequence[Array]) -> Value:
    """The zeros around the blocks are added at load, and take no room in the file."""
    if len(blocks) == 1:
        return graph.constant(blocks[0])
    ends = np.cumsum([block.shape[1] for block in blocks])
    rows = [
        graph.op("Pad", block, [0, end - block.shape[1], 0, ends[-1] - end])
        for block, end in zip(blocks, ends, strict=True)
    ]
    return graph.op("Concat", *rows, axis=0)
