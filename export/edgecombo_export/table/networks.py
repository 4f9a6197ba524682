"""Networks that read the same rows, in the fastest form that their shapes allow.

One row a call is bound by the number of nodes, and an integer product is slow to start. So in
int8 only large networks compute in integers.
"""

from collections.abc import Sequence

import numpy as np

from edgecombo_export.dense import add_networks
from edgecombo_export.fusion import fuse_many_logits
from edgecombo_export.graph import Value
from edgecombo_export.int8 import add_stacked_int8, quantise_networks
from edgecombo_export.layers import Layer, Network
from edgecombo_export.table.features import RowTensor
from edgecombo_export.table.stacking import (
    add_alone,
    add_first_layer,
    add_stack,
    side_by_side,
    stackable,
    stacked,
)
from edgecombo_runtime.arrays import Array

# The weights in one product from which it is faster in integers.
INTEGER_FROM = 40_000
# The same for the later layers of a stack, all told.
INTEGER_STACK_FROM = 24_000
# From this many weights in a middle layer, a float stack falls out of the processor's cache.
ALONE_FROM = 50_000


def add_logits(source: RowTensor, networks: Sequence[Network]) -> Value:
    """(rows, networks * classes)."""
    _note(source, networks)
    width = len(networks) * len(networks[0][-1].bias)
    if _stack_in_integers(source, networks):
        return _integer_stack(source, networks).reshape(-1, width)
    if _all_in_integers(source, networks):
        return _add_in_integers(source, networks)
    if _stack_in_float(source, networks):
        return add_stack(source, networks).op("Transpose", perm=[1, 0, 2]).reshape(-1, width)
    parts = [add_alone(source, network) for network in networks]
    return source.build.graph.op("Concat", *parts, axis=1) if len(parts) > 1 else parts[0]


def add_weighted_sum(
    source: RowTensor, networks: Sequence[Network], weights: Array
) -> Value | None:
    """The fused probabilities of networks that can be stacked, with no tensor moved on the way."""
    _note(source, networks)
    graph, classes = source.build.graph, len(networks[0][-1].bias)
    if _stack_in_integers(source, networks):
        logits = _integer_stack(source, networks)
        with graph.stage("fusion"):
            return fuse_many_logits(logits, "sum", weights, classes)
    if not _stack_in_float(source, networks):
        return None
    if classes == 2:
        # A softmax is slow on short rows, and for two classes it is a sigmoid of the difference.
        networks = [[*network[:-1], _differences(network[-1])] for network in networks]
    logits = add_stack(source, networks)
    with graph.stage("fusion"):
        p = logits.op("Sigmoid") if classes == 2 else logits.op("Softmax", axis=-1)
        return graph.op("MatMul", weights, p.reshape(len(networks), -1)).reshape(-1, classes)


def add_float64(source: RowTensor, network: Network) -> Value:
    """One network's logits, for a calibration that magnifies rounding errors."""
    build = source.build
    x = build.cast(source.value, source.dtype, np.float64)
    for layer in network:
        operands = (build.graph.constant(part, np.float64) for part in (layer.weights, layer.bias))
        x = layer.activate(x.op("Gemm", *operands))
    return x


def _note(source: RowTensor, networks: Sequence[Network]) -> None:
    source.build.quantised |= source.build.int8
    source.build.holds(sum(max(len(layer.bias) for layer in network) for network in networks))


def _stack_in_integers(source: RowTensor, networks: Sequence[Network]) -> bool:
    if not (source.build.int8 and stackable(networks) and networks[0][0].activation == "relu"):
        return False
    later = sum(layer.weights.size for network in networks for layer in network[1:])
    return later >= INTEGER_STACK_FROM or _all_in_integers(source, networks)


def _all_in_integers(source: RowTensor, networks: Sequence[Network]) -> bool:
    first = sum(network[0].weights.size for network in networks)
    later = [layer.weights.size for network in networks for layer in network[1:]]
    return source.build.int8 and max(first, *later, 0) >= INTEGER_FROM


def _stack_in_float(source: RowTensor, networks: Sequence[Network]) -> bool:
    if _stack_in_integers(source, networks) or _all_in_integers(source, networks):
        return False
    middle = [layer.weights.size for layer in networks[0][1:-1]]
    return stackable(networks) and max(middle, default=0) < ALONE_FROM


def _integer_stack(source: RowTensor, networks: Sequence[Network]) -> Value:
    """Features are rounded only where there are so many that it pays."""
    first = side_by_side(stacked([network[0] for network in networks]))
    if first.weights.size >= INTEGER_FROM:
        hidden = _add_in_integers(source, [[first]])
    else:
        hidden = add_first_layer(source, first)
    rests = [network[1:] for network in networks]
    return add_stacked_int8(hidden, first(source.calibration), rests)


def _add_in_integers(source: RowTensor, networks: Sequence[Network]) -> Value:
    """The networks' outputs side by side. They read the features standardised, as bytes."""
    mean, spread = source.mean, source.spread
    scaled = [[first.after_scaling(-mean / spread, 1 / spread), *rest] for first, *rest in networks]
    rounded = quantise_networks(scaled, (source.calibration - mean) / spread)
    return add_networks(source.shifted(mean, 1 / spread, np.float32), rounded)


def _differences(last: Layer) -> Layer:
    return Layer(last.weights - last.weights[:, ::-1], last.bias - last.bias[::-1])
