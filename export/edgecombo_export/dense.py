"""Dense networks as graph nodes, in float32 or static int8, several of them side by side."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgecombo_export.graph import Value
from edgecombo_export.int8 import Quantised, add_int8_product
from edgecombo_export.layers import Layer, Network, block_diagonal

# A product of this size takes about as long as it takes an engine to start one more node.
MULTIPLY_ADDS_A_NODE = 30_000


def add_network(x: Value | Quantised, network: Network) -> Value:
    """The network's float output. It runs in int8 if its input is `Quantised`."""
    for layer in network[:-1]:
        x = _hidden_layer(x, layer)
    return _layer(x, network[-1])


def add_networks(x: Value | Quantised, networks: Sequence[Network]) -> Value:
    """The outputs of networks that read the same rows, side by side: (rows, sum of widths).

    Their first layers become one wide product where they can, and small last layers one
    block-diagonal product.
    """
    firsts = [network[0] for network in networks]
    if len(networks) == 1:
        return add_network(x, networks[0])
    if len({layer.activation for layer in firsts}) == 1 and min(map(len, networks)) > 1:
        wide = Layer(
            np.hstack([layer.weights for layer in firsts]),
            np.hstack([layer.bias for layer in firsts]),
            firsts[0].activation,
        )
        hidden = _hidden_layer(x, wide)
        if _are_small_last_layers([network[1:] for network in networks]):
            return _layer(hidden, *(network[1] for network in networks))
        parts = _split(hidden, [len(layer.bias) for layer in firsts])
        outputs = [add_network(part, net[1:]) for part, net in zip(parts, networks, strict=True)]
    else:
        outputs = [add_network(x, network) for network in networks]
    return outputs[0].op("Concat", *outputs[1:], axis=1)


def _are_small_last_layers(rests: Sequence[Network]) -> bool:
    if any(len(rest) > 1 or rest[0].activation != "identity" for rest in rests):
        return False
    inputs, outputs = np.sum([rest[0].weights.shape for rest in rests], axis=0)
    return bool(inputs * outputs <= MULTIPLY_ADDS_A_NODE * len(rests))


def _hidden_layer(x: Value | Quantised, layer: Layer) -> Value | Quantised:
    y = _layer(x, layer)
    return x.then(y, layer(x.sample)) if isinstance(x, Quantised) else y


def _layer(x: Value | Quantised, *blocks: Layer) -> Value:
    """Several `blocks` each read their own run of the columns."""
    if isinstance(x, Quantised):
        y = add_int8_product(x, blocks)
    else:
        weights = block_diagonal(x.graph, [block.weights for block in blocks])
        y = x.op("Gemm", weights, np.hstack([block.bias for block in blocks]))
    return blocks[0].activate(y)


def _split(x: Value | Quantised, widths: list[int]) -> Sequence[Value | Quantised]:
    if not isinstance(x, Quantised):
        return x.graph.multi_op("Split", len(widths), x, widths, axis=1)
    values = x.value.graph.multi_op("Split", len(widths), x.value, widths, axis=1)
    samples = np.split(x.sample, np.cumsum(widths)[:-1], axis=1)
    return [replace(x, value=v, sample=s) for v, s in zip(values, samples, strict=True)]
