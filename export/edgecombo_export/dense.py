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
    """uint8 rows in a graph, with float examples of them to calibrate later layers on."""

    value: Value
    quantiser: Quantiser
    sample: Array

    @classmethod
    def of(cls, x: Value, sample: Array) -> "Quantised":
        quantiser = Quantiser.covering(sample)
        return cls(quantiser.quantise(x), quantiser, sample)


def stored_as_int8(graph: Graph, weights: Array, axis: int) -> Value:
    """Float weights at a byte each, with a scale for each line along `axis`. Unpacked at load."""
    scales = np.maximum(np.abs(weights).max(axis=axis, keepdims=True), 1e-12) / 127
    return graph.constant(np.rint(weights / scales), np.int8).cast(np.float32) * scales


def add_network(x: Value | Quantised, network: Network) -> Value:
    """The network's float output. It runs in int8 if its input is `Quantised`."""
    for layer in network[:-1]:
        x = _hidden_layer(x, layer)
    return _layer(x, network[-1])


def add_networks(x: Value | Quantised, networks: Sequence[Network]) -> Value:
    """The outputs of networks that read the same rows, side by side: (rows, sum of widths).

    Their first layers become one wide matrix product where they can.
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
        parts = _split(_hidden_layer(x, wide), [len(layer.bias) for layer in firsts])
        outputs = [add_network(part, net[1:]) for part, net in zip(parts, networks, strict=True)]
    else:
        outputs = [add_network(x, network) for network in networks]
    return outputs[0].op("Concat", *outputs[1:], axis=1)


def _hidden_layer(x: Value | Quantised, layer: Layer) -> Value | Quantised:
    y = _layer(x, layer)
    return Quantised.of(y, layer(x.sample)) if isinstance(x, Quantised) else y


def _layer(x: Value | Quantised, layer: Layer) -> Value:
    y = (
        _int8_product(x, layer)
        if isinstance(x, Quantised)
        else x.op("Gemm", layer.weights, layer.bias)
    )
    operator = ACTIVATIONS[layer.activation][0]
    return y.op(operator) if operator else y


def _int8_product(x: Quantised, layer: Layer) -> Value:
    """Written in the quantise-dequantise form, which runtimes fuse into one integer product."""
    graph = x.value.graph
    # The floor keeps a dead unit's bias within int32.
    floor = np.maximum(np.abs(layer.bias) / x.quantiser.scale / 2**23, 1e-12)
    scales = np.maximum(np.abs(layer.weights).max(axis=0) / WEIGHT_LIMIT, floor).astype(np.float32)
    weights = _rounded(layer.weights / scales, x.sample)
    # Rounding the weights shifts each unit's mean; the bias takes that back.
    bias = layer.bias + x.sample.mean(axis=0) @ (layer.weights - weights * scales)
    bias_scales = graph.constant(scales) * np.float32(x.quantiser.scale)
    whole_bias = np.rint(bias / (scales * np.float32(x.quantiser.scale))).astype(np.int32)
    return x.quantiser.dequantise(x.value).op(
        "Gemm",
        graph.op("DequantizeLinear", weights, scales, np.zeros(len(scales), np.int8), axis=1),
        graph.op("DequantizeLinear", whole_bias, bias_scales, axis=0),
    )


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
    return [Quantised(v, x.quantiser, s) for v, s in zip(values, samples, strict=True)]
