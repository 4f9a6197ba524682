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
    """A layer with a `name` is stored as the tensors `name.w` and `name.b`, to be read back."""

    weights: Array
    bias: Array
    activation: str = "identity"
    name: str = ""

    def __call__(self, rows: Array) -> Array:
        result: Array = ACTIVATIONS[self.activation][1](rows @ self.weights + self.bias)
        return result

    def activate(self, product: Value) -> Value:
        operator = ACTIVATIONS[self.activation][0]
        return product.op(operator) if operator else product

    def after_scaling(self, mean: Array | float, scale: Array | float) -> Layer:
        """The layer that takes x where this one took (x - mean) / scale."""
        weights = self.weights.astype(np.float64) / np.reshape(scale, (-1, 1))
        shift = np.broadcast_to(mean, len(weights)) @ weights
        return replace(self, weights=weights, bias=self.bias - shift)


Network = Sequence[Layer]


def named(name: str, network: Network) -> Network:
    return [replace(layer, name=f"{name}.{number}") for number, layer in enumerate(network, 1)]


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


def merged(
    blocks: Sequence[Layer], arrays: Sequence[tuple[Array, Array]], graph: Graph, diagonal: bool
) -> tuple[Value, Value]:
    """The weights and bias of one product that computes all `blocks`, stored as these `arrays`.

    The blocks read the same columns or, if `diagonal`, each its own run of them. They are joined
    at load, so the zeros around diagonal blocks take no room in the file.
    """
    weights, biases = [], []
    width, start = sum(len(block.bias) for block in blocks), 0
    for block, (matrix, bias) in zip(blocks, arrays, strict=True):
        stored = graph.constant(matrix, name=block.name and f"{block.name}.w")
        if diagonal and len(blocks) > 1:
            stored = stored.op("Pad", [0, start, 0, width - start - len(bias)])
        weights.append(stored.cast(np.float32) if matrix.dtype == np.float16 else stored)
        biases.append(graph.constant(bias, name=block.name and f"{block.name}.b"))
        start += len(bias)
    return joined(weights, 0 if diagonal else 1), joined(biases, 0)


def joined(parts: Sequence[Value], axis: int) -> Value:
    return parts[0].op("Concat", *parts[1:], axis=axis) if parts[1:] else parts[0]
