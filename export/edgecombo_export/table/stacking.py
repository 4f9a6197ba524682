"""Networks in float, with each layer of all those of equal depth in one product.

In an int8 model their weights are stored as bytes, and unpacked at load.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgecombo_export.graph import Value
from edgecombo_export.int8 import stored_as_int8
from edgecombo_export.layers import ACTIVATIONS, Layer, Network, padded
from edgecombo_export.table.features import RowTensor, TableBuild
from edgecombo_runtime.arrays import Array

# Features this many deviations from zero are centred before a product.
CENTRE_BEYOND = 10
# Narrower networks are padded with zeros, if that adds no more than this share of weights.
MOST_PADDING = 0.2


def stackable(networks: Sequence[Network]) -> bool:
    if len(networks) < 2 or len({tuple(layer.activation for layer in net) for net in networks}) > 1:
        return False
    shapes = np.array([[layer.weights.shape for layer in network] for network in networks])
    with_padding = len(networks) * shapes.max(axis=0).prod(axis=1).sum()
    return bool(with_padding <= (1 + MOST_PADDING) * shapes.prod(axis=2).sum())


def add_stack(source: RowTensor, networks: Sequence[Network]) -> Value:
    """Logits as (networks, rows, classes).

    A unit of constant value in a hidden layer carries the next layer's bias, which saves a node.
    """
    stack = [stacked(layers) for layers in zip(*networks, strict=True)]
    # Products work on 16 columns at once, so in a middle layer one more can cost more than a node.
    aligned = len(stack) > 2 and stack[-1].weights.shape[1] % 16 == 0
    carriers = len(stack) - 1 - aligned
    first, *later = [*map(_with_constant_unit, stack[:carriers]), *stack[carriers:]]
    constant = ACTIVATIONS[first.activation][1](1.0)
    x = add_first_layer(source, side_by_side(first))
    x = x.reshape(-1, *first.bias.shape).op("Transpose", perm=[1, 0, 2])
    for index, layer in enumerate(later):
        weights, bias = _weights(source.build, layer.weights), layer.bias[:, None]
        if index < carriers:
            x = layer.activate(x @ weights.op("Concat", bias / constant, axis=1))
        else:
            x = x @ weights + bias
    return x


def add_alone(source: RowTensor, network: Network) -> Value:
    x = add_first_layer(source, network[0])
    for layer in network[1:]:
        x = layer.activate(x.op("Gemm", _weights(source.build, layer.weights), layer.bias))
    return x


def add_first_layer(source: RowTensor, layer: Layer) -> Value:
    """In float at any precision, so that no feature is clipped or rounded."""
    build, spread = source.build, source.spread
    centre = source.mean * (source.offset > CENTRE_BEYOND)
    x = source.shifted(centre, np.ones_like(spread), np.float32)
    if not build.int8:
        return layer.activate(x.op("Gemm", layer.weights, layer.bias + centre @ layer.weights))
    # Rounded as for standardised features, so that neither a feature's unit nor its mean matters.
    weights = _weights(build, layer.weights * spread[:, None]) / spread[:, None]
    bias = (layer.bias + source.mean @ layer.weights) - (source.mean - centre) @ weights
    return layer.activate(x.op("Gemm", weights, bias))


def stacked(layers: Sequence[Layer]) -> Layer:
    """One layer of every network: weights (networks, inputs, units), bias (networks, units)."""
    weights, biases = zip(*((layer.weights, layer.bias) for layer in layers), strict=True)
    return Layer(padded(weights), padded(biases), layers[0].activation)


def side_by_side(stack: Layer) -> Layer:
    """Stacked layers that read the same rows, as one wide layer."""
    return replace(stack, weights=np.hstack(list(stack.weights)), bias=stack.bias.ravel())


def _with_constant_unit(stack: Layer) -> Layer:
    weights = np.pad(stack.weights, [(0, 0), (0, 0), (0, 1)])
    bias = np.pad(stack.bias, [(0, 0), (0, 1)], constant_values=1)
    return replace(stack, weights=weights, bias=bias)


def _weights(build: TableBuild, weights: Array) -> Value:
    if build.int8:
        return stored_as_int8(build.graph, weights, axis=-2)
    return build.graph.constant(weights, np.float32)
