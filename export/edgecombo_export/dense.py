"""Dense networks as graph nodes, in float32 or static int8, several of them side by side."""

from collections.abc import Sequence

import numpy as np

from edgecombo_export.graph import Value
from edgecombo_export.int8 import (
    Int8Layer,
    add_int8_product,
    have_like_first_layers,
)
from edgecombo_export.layers import Layer, Network, joined, merged

# A product of this size takes about as long as it takes an engine to start one more node.
MULTIPLY_ADDS_A_NODE = 30_000


def add_network(x: Value, network: Network) -> Value:
    return add_networks(x, [network])


def add_networks(x: Value, networks: Sequence[Network]) -> Value:
    """The float outputs of networks that read the same rows, side by side.

    Their first layers become one wide product where they can, and small last layers one
    block-diagonal product.
    """
    x = _as_read_by(networks[0][0], x)
    if len(networks) == 1 or not have_like_first_layers(networks):
        return joined([_add_layers(x, network) for network in networks], axis=1)
    firsts, rests = [network[0] for network in networks], [network[1:] for network in networks]
    hidden = _as_read_by(rests[0][0], _add_product(x, firsts))
    if _are_small_last_layers(rests):
        return _add_product(hidden, [rest[0] for rest in rests], diagonal=True)
    widths = [len(layer.bias) for layer in firsts]
    parts = x.graph.multi_op("Split", len(widths), hidden, widths, axis=1)
    return joined([_add_layers(*pair) for pair in zip(parts, rests, strict=True)], axis=1)


def _are_small_last_layers(rests: Sequence[Network]) -> bool:
    if any(len(rest) > 1 or rest[0].activation != "identity" for rest in rests):
        return False
    inputs, outputs = np.sum([rest[0].weights.shape for rest in rests], axis=0)
    return bool(inputs * outputs <= MULTIPLY_ADDS_A_NODE * len(rests))


def _as_read_by(layer: Layer, x: Value) -> Value:
    return layer.input.quantise(x) if isinstance(layer, Int8Layer) else x


def _add_layers(x: Value, network: Network) -> Value:
    """`x` is already in the form that the first layer reads."""
    x = _add_product(x, network[:1])
    return add_network(x, network[1:]) if network[1:] else x


def _add_product(x: Value, blocks: Sequence[Layer], diagonal: bool = False) -> Value:
    if int8 := [block for block in blocks if isinstance(block, Int8Layer)]:
        return blocks[0].activate(add_int8_product(x, int8, diagonal))
    arrays = [(block.weights, block.bias) for block in blocks]
    return blocks[0].activate(x.op("Gemm", *merged(blocks, arrays, x.graph, diagonal)))
