"""Networks that read the same rows, in as few nodes as their shapes allow.

One row a call is bound by the number of nodes, and an integer product takes a microsecond to
start. So in int8 only large layers use one: the weights of small ones are unpacked at load.
"""

from collections.abc import Sequence

import numpy as np

from edgecombo_export.dense import Layer, Network, Quantised, add_networks
from edgecombo_export.graph import Value
from edgecombo_export.table.features import Source
from edgecombo_export.table.stacking import (
    activated,
    add_first_layer,
    add_stack,
    float_weights,
    stackable,
)
from edgecombo_runtime.arrays import Array

# The weights in a layer from which the whole network is faster in integers.
ALL_INTEGER_FROM = 40_000


def add_logits(source: Source, networks: Sequence[Network]) -> Value:
    """(rows, networks * classes)."""
    _note(source, networks)
    if _all_integer(source, networks):
        mean, spread = source.mean, source.spread
        x = Quantised.of(
            source.shifted(mean, 1 / spread, np.float32), (source.sample - mean) / spread
        )
        return add_networks(
            x, [[net[0].after_scaling(-mean / spread, 1 / spread), *net[1:]] for net in networks]
        )
    if stackable(networks):
        width = len(networks) * len(networks[0][-1].bias)
        return add_stack(source, networks).op("Transpose", perm=[1, 0, 2]).reshape(-1, width)
    parts = [_alone(source, network) for network in networks]
    return source.build.graph.op("Concat", *parts, axis=1) if len(parts) > 1 else parts[0]


def add_weighted_sum(source: Source, networks: Sequence[Network], weights: Array) -> Value | None:
    """The fused probabilities of networks that can be stacked, with no tensor moved on the way."""
    if _all_integer(source, networks) or not stackable(networks):
        return None
    _note(source, networks)
    graph, classes = source.build.graph, len(networks[0][-1].bias)
    if classes == 2:
        # A softmax is slow on short rows, and for two classes it is a sigmoid of the difference.
        networks = [[*network[:-1], _differences(network[-1])] for network in networks]
    logits = add_stack(source, networks)
    with graph.stage("fusion"):
        p = logits.op("Sigmoid") if classes == 2 else logits.op("Softmax", axis=-1)
        return graph.op("MatMul", weights, p.reshape(len(networks), -1)).reshape(-1, classes)


def _note(source: Source, networks: Sequence[Network]) -> None:
    source.build.quantised |= source.build.int8
    source.build.holds(sum(max(len(layer.bias) for layer in network) for network in networks))


def _all_integer(source: Source, networks: Sequence[Network]) -> bool:
    """A stack chooses for its own middle layers."""
    first = sum(network[0].weights.size for network in networks)
    later = slice(-1, None) if stackable(networks) else slice(1, None)
    sizes = [layer.weights.size for network in networks for layer in network[later]]
    return source.build.int8 and max(first, *sizes, 0) >= ALL_INTEGER_FROM


def _differences(last: Layer) -> Layer:
    return Layer(last.weights - last.weights[:, ::-1], last.bias - last.bias[::-1])


def _alone(source: Source, network: Network) -> Value:
    x = add_first_layer(source, network[0])
    for layer in network[1:]:
        x = activated(x.op("Gemm", float_weights(source.build, layer.weights), layer.bias), layer)
    return x
