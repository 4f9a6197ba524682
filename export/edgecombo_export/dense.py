"""Dense networks as graph nodes, in float32 or static int8, several of them side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from edgecombo_export.graph import Graph, Value
from edgecombo_runtime.arrays import Array

# Two products of a uint8 and a 7-bit weight fit an int16, so x86 without VNNI cannot saturate.
WEIGHT_LIMIT = 63
# Room above the largest value seen in calibration, before an activation is clipped.
HEADROOM = 1.1
# More again for logits, since two that were clipped would tie.
LOGIT_HEADROOM = 1.6
# A class whose logit is this far below the best has under 1e-5 of its probability.
NEGLIGIBLE_LOGIT = 11.5
# A product of this size takes about as long as it takes an engine to start one more node.
MULTIPLY_ADDS_A_NODE = 30_000
# Making up for rounding errors takes time cubic in a layer's inputs.
MAX_COMPENSATED_INPUTS = 2500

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


@dataclass(frozen=True)
class Quantiser:
    """A fixed map between floats and uint8. Values beyond its range are clipped."""

    scale: float
    zero: int = 0

    @classmethod
    def covering(cls, values: Array) -> "Quantiser":
        low = min(float(values.min()), 0.0) * HEADROOM
        high = max(float(values.max()), 1e-6) * HEADROOM
        scale = (high - low) / 255
        return cls(scale, round(-low / scale))

    def quantise(self, x: Value) -> Value:
        return x.op("QuantizeLinear", np.float32(self.scale), np.uint8(self.zero))

    def dequantise(self, x: Value) -> Value:
        return x.op("DequantizeLinear", np.float32(self.scale), np.uint8(self.zero))


@dataclass(frozen=True)
class Quantised:
    """uint8 rows in a graph, with float examples of them to calibrate later layers on.

    With `one_scale`, a layer's weights share a scale, where otherwise each unit has its own. That
    is quicker to start, and loses nothing if training has made the units alike in size.
    """

    value: Value
    quantiser: Quantiser
    sample: Array
    one_scale: bool = False

    @classmethod
    def of(cls, x: Value, sample: Array) -> "Quantised":
        quantiser = Quantiser.covering(sample)
        return cls(quantiser.quantise(x), quantiser, sample)

    def then(self, x: Value, sample: Array) -> "Quantised":
        """Rows that were computed from these."""
        return replace(Quantised.of(x, sample), one_scale=self.one_scale)


def stored_as_int8(graph: Graph, weights: Array, axis: int) -> Value:
    """Float weights at a byte each, with a scale for each line along `axis`. Unpacked at load."""
    scales = np.maximum(np.abs(weights).max(axis=axis, keepdims=True), 1e-12) / 127
    return graph.constant(np.rint(weights / scales), np.int8).cast(np.float32).op("Mul", scales)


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


def add_stacked_int8(x: Quantised, networks: Sequence[Network]) -> Value:
    """The logits of ReLU classifiers of equal depth, side by side: (1, rows, networks * classes).

    Each reads an equal share of the columns. A convolution with a kernel of one is a matrix
    product for each group of channels, so a layer of all the networks is one node, with its bias,
    its ReLU and the rounding of its output. Narrower layers are padded with zeros.
    """
    quantiser = x.quantiser
    value = x.value.reshape(1, -1, x.sample.shape[1]).op("Transpose", perm=[0, 2, 1])
    shares = zip(np.hsplit(x.sample, len(networks)), networks, strict=True)
    samples = [share[:, : len(network[0].weights)] for share, network in shares]
    stack = list(zip(*([*hidden, _centred(last)] for *hidden, last in networks), strict=True))
    for layers in stack:
        product = _int8_convolution(value, quantiser, layers, samples)
        samples = [layer(sample) for layer, sample in zip(layers, samples, strict=True)]
        low, high = min(map(np.min, samples)), max(map(np.max, samples))
        if layers is stack[-1]:
            least_best = min(logits.max(axis=1).min() for logits in samples)
            low, high = max(low, least_best - NEGLIGIBLE_LOGIT), high * LOGIT_HEADROOM
        # In a hidden layer the bytes start at zero, which is its ReLU.
        quantiser = Quantiser.covering(np.array([low, high]))
        value = quantiser.quantise(product)
    return quantiser.dequantise(value.op("Transpose", perm=[0, 2, 1]))


def padded(arrays: Sequence[Array], filler: float = 0) -> Array:
    """The arrays stacked, each filled up to the largest along every axis."""
    shape = np.max([array.shape for array in arrays], axis=0)
    stack = np.full((len(arrays), *shape), filler, arrays[0].dtype)
    for place, array in zip(stack, arrays, strict=True):
        place[tuple(map(slice, array.shape))] = array
    return stack


def _centred(last: Layer) -> Layer:
    """The same probabilities from logits that sum to zero, and so need the least range."""
    return Layer(last.weights - last.weights.mean(axis=1)[:, None], last.bias - last.bias.mean())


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
        y = _int8_product(x, blocks)
    else:
        weights = _diagonal(x.graph, [block.weights for block in blocks])
        y = x.op("Gemm", weights, np.hstack([block.bias for block in blocks]))
    return blocks[0].activate(y)


def _diagonal(graph: Graph, blocks: Sequence[Array]) -> Value:
    """The zeros around the blocks are added at load, and take no room in the file."""
    if len(blocks) == 1:
        return graph.constant(blocks[0])
    ends = np.cumsum([block.shape[1] for block in blocks])
    rows = [
        graph.op("Pad", block, [0, end - block.shape[1], 0, ends[-1] - end])
        for block, end in zip(blocks, ends, strict=True)
    ]
    return graph.op("Concat", *rows, axis=0)


def _int8_product(x: Quantised, blocks: Sequence[Layer]) -> Value:
    """Written in the quantise-dequantise form, which runtimes fuse into one integer product."""
    graph, step = x.value.graph, np.float32(x.quantiser.scale)
    samples = np.split(x.sample, np.cumsum([len(block.weights) for block in blocks])[:-1], axis=1)
    unit_scales = [_unit_scales(block, step) for block in blocks]
    scales = np.hstack(unit_scales)
    if x.one_scale:
        scales = scales.max()
        unit_scales = [scales] * len(blocks)
    parts = [_as_integers(*each, step) for each in zip(blocks, samples, unit_scales, strict=True)]
    weights, biases = zip(*parts, strict=True)
    stored, zeros = graph.constant(scales), np.zeros(scales.shape, np.int8)
    return x.quantiser.dequantise(x.value).op(
        "Gemm",
        _diagonal(graph, weights).op("DequantizeLinear", stored, zeros, axis=1),
        graph.op("DequantizeLinear", np.hstack(biases), stored * step, axis=0),
    )


def _int8_convolution(
    x: Value, quantiser: Quantiser, layers: Sequence[Layer], samples: Sequence[Array]
) -> Value:
    """Each layer reads its own group of the channels of (1, channels, rows)."""
    graph, step = x.graph, np.float32(quantiser.scale)
    layer_scales = [_unit_scales(layer, step) for layer in layers]
    parts = [_as_integers(*each, step) for each in zip(layers, samples, layer_scales, strict=True)]
    weights, biases = zip(*parts, strict=True)
    kernels = np.concatenate(padded([each.T[..., None] for each in weights]))
    scales = graph.constant(padded(layer_scales, 1).ravel())
    return quantiser.dequantise(x).op(
        "Conv",
        graph.op("DequantizeLinear", kernels, scales, np.zeros(len(kernels), np.int8), axis=0),
        graph.op("DequantizeLinear", padded(biases).ravel(), scales * step, axis=0),
        kernel_shape=[1],
        group=len(layers),
    )


def _unit_scales(layer: Layer, step: np.float32) -> Array:
    # The floor keeps a dead unit's bias within int32.
    floor = np.maximum(np.abs(layer.bias) / step / 2**23, 1e-12)
    return np.asarray(
        np.maximum(np.abs(layer.weights).max(axis=0) / WEIGHT_LIMIT, floor), "float32"
    )


def _as_integers(
    layer: Layer, sample: Array, scales: Array, step: np.float32
) -> tuple[Array, Array]:
    """int8 weights and an int32 bias."""
    weights = _rounded(layer.weights / scales, sample)
    # Rounding the weights shifts each unit's mean; the bias takes that back.
    bias = layer.bias + sample.mean(axis=0) @ (layer.weights - weights * scales)
    return weights, np.rint(bias / (scales * step)).astype(np.int32)


def _rounded(weights: Array, sample: Array) -> Array:
    """Round one input's weights at a time, and let correlated inputs make up for the error.

    This is the method of GPTQ (Frantar et al., 2022). The damping keeps the result close to plain
    rounding in directions that the sample does not show.
    """
    inputs = len(weights)
    if not inputs <= min(len(sample), MAX_COMPENSATED_INPUTS):
        return np.rint(weights).astype(np.int8)
    covariance = np.atleast_2d(np.cov(sample, rowvar=False))
    covariance += (0.02 * np.trace(covariance) / inputs + 1e-12) * np.eye(inputs)
    factor = np.linalg.cholesky(np.linalg.inv(covariance))
    rounded, errors = np.empty(weights.shape, np.int8), np.empty(weights.shape)
    for index in range(inputs):
        wanted = weights[index] - factor[index, :index] @ errors[:index]
        rounded[index] = np.rint(wanted).clip(-WEIGHT_LIMIT, WEIGHT_LIMIT)
        errors[index] = (wanted - rounded[index]) / factor[index, index]
    return rounded


def _split(x: Value | Quantised, widths: list[int]) -> Sequence[Value | Quantised]:
    if not isinstance(x, Quantised):
        return x.graph.multi_op("Split", len(widths), x, widths, axis=1)
    values = x.value.graph.multi_op("Split", len(widths), x.value, widths, axis=1)
    samples = np.split(x.sample, np.cumsum(widths)[:-1], axis=1)
    return [replace(x, value=v, sample=s) for v, s in zip(values, samples, strict=True)]
