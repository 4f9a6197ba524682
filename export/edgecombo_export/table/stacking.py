"""Networks of equal depth, with each layer of all of them in one product.

A unit of constant value in each hidden layer carries the next layer's bias, which saves a node.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from edgecombo_export.dense import (
    ACTIVATIONS,
    WEIGHT_LIMIT,
    Layer,
    Network,
    Quantiser,
    stored_as_int8,
)
from edgecombo_export.graph import Value
from edgecombo_export.table.features import Build, Source
from edgecombo_runtime.arrays import Array

# Features this many deviations from zero are centred before a product.
CENTRE_BEYOND = 10
# Narrower networks are padded with zeros, if that adds no more than this share of weights.
MOST_PADDING = 0.2
# The weights in each hidden layer from which integer products are the faster.
INTEGER_MIDDLE_FROM = 12_000
# The constant unit as a byte: larger would coarsen the biases, and smaller the other weights.
CONSTANT_CODE = 48


def stackable(networks: Sequence[Network]) -> bool:
    if len(networks) < 2 or len({tuple(layer.activation for layer in net) for net in networks}) > 1:
        return False
    shapes = np.array([[layer.weights.shape for layer in network] for network in networks])
    padded = len(networks) * shapes.max(axis=0).prod(axis=1).sum()
    return bool(padded <= (1 + MOST_PADDING) * shapes.prod(axis=2).sum())


def add_stack(source: Source, networks: Sequence[Network]) -> Value:
    """Logits as (networks, rows, classes)."""
    build, activation = source.build, networks[0][0].activation
    sizes = [layer.weights.size for layer in networks[0][1:-1]]
    integer = build.int8 and activation == "relu" and min(sizes, default=0) >= INTEGER_MIDDLE_FROM
    quantisers = _quantisers(source.sample, networks) if integer else []
    constants = [CONSTANT_CODE * q.scale for q in quantisers] or [1.0] * (len(networks[0]) - 1)
    # Products work on 16 columns at once, so in a middle layer one more can cost more than a node.
    aligned = bool(sizes) and len(networks[0][-1].weights) % 16 == 0
    carriers = constants[:-1] if aligned else constants
    first, *later = (_padded(*pair) for pair in zip_longest(zip(*networks, strict=True), carriers))
    for index, constant in enumerate(carriers):
        later[index] = replace(
            later[index], bias=later[index].bias / ACTIVATIONS[activation][1](constant)
        )
    wide = replace(first, weights=np.hstack(list(first.weights)), bias=first.bias.ravel())
    x = add_first_layer(source, wide)
    if integer:
        x, later = _integer_middle(x, later[:-1], quantisers), later[-1:]
    else:
        x = x.reshape(-1, *first.bias.shape).op("Transpose", perm=[1, 0, 2])
    for layer in later:
        weights, bias = float_weights(build, layer.weights), layer.bias[:, None]
        if aligned and layer is later[-1]:
            return x @ weights + bias
        x = activated(x @ weights.op("Concat", bias, axis=1), layer)
    return x


def add_first_layer(source: Source, layer: Layer) -> Value:
    """In float at any precision, so that no feature is clipped or rounded."""
    build, spread = source.build, source.spread
    centre = source.mean * (build.int8 or source.offset > CENTRE_BEYOND)
    weights: Value | Array = layer.weights
    if build.int8:
        # Rounded as for standardised features, so that no feature's unit matters.
        weights = float_weights(build, layer.weights * spread[:, None]) / spread[:, None]
    x = source.shifted(centre, np.ones_like(spread), np.float32)
    return activated(x.op("Gemm", weights, layer.bias + centre @ layer.weights), layer)


def float_weights(build: Build, weights: Array) -> Value:
    if build.int8:
        return stored_as_int8(build.graph, weights, axis=-2)
    return build.graph.constant(weights, np.float32)


def activated(x: Value, layer: Layer) -> Value:
    operator = ACTIVATIONS[layer.activation][0]
    return x.op(operator) if operator else x


def _padded(layers: Sequence[Layer], constant: float | None) -> Layer:
    """One layer of every network: weights (networks, inputs, units), any constant unit last."""
    inputs, units = np.max([layer.weights.shape for layer in layers], axis=0)
    units += constant is not None
    weights = np.zeros((len(layers), inputs, units))
    bias = np.full((len(layers), units), constant or 0.0)
    for index, layer in enumerate(layers):
        weights[index, : len(layer.weights), : len(layer.bias)] = layer.weights
        bias[index, : len(layer.bias)] = layer.bias
    return Layer(weights, bias, layers[0].activation)


def _quantisers(sample: Array, networks: Sequence[Network]) -> list[Quantiser]:
    """One for each hidden layer, shared by the networks."""
    values, quantisers = [sample] * len(networks), []
    for layers in list(zip(*networks, strict=True))[:-1]:
        values = [layer(rows) for layer, rows in zip(layers, values, strict=True)]
        quantisers.append(Quantiser.covering(np.hstack(values)))
    return quantisers


def _integer_middle(x: Value, layers: list[Layer], quantisers: list[Quantiser]) -> Value:
    """From the first layers side by side to (networks, rows, units). Quantising is also the ReLU.

    Each network has its own product here: only two-dimensional weights are packed at load.
    """
    graph, (count, inputs, _) = x.graph, layers[0].weights.shape
    parts = graph.multi_op("Split", count, quantisers[0].quantise(x), [inputs + 1] * count, axis=1)
    for layer, before, after in zip(layers, quantisers, quantisers[1:], strict=False):
        for index, weights in enumerate(np.concatenate([layer.weights, layer.bias[:, None]], 1)):
            scales = np.maximum(np.abs(weights).max(axis=0), 1e-12) / WEIGHT_LIMIT
            codes, zeros = np.rint(weights / scales).astype(np.int8), np.zeros(len(scales), np.int8)
            unpacked = graph.op("DequantizeLinear", codes, scales, zeros, axis=1)
            parts[index] = after.quantise(before.dequantise(parts[index]) @ unpacked)
    joined = quantisers[-1].dequantise(graph.op("Concat", *parts, axis=0))
    return joined.reshape(count, -1, layers[-1].bias.shape[1])
