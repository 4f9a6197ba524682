"""Static int8: the ranges of activations, the rounding of weights, and integer products."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgecombo_export.graph import Graph, Value
from edgecombo_export.layers import Layer, Network, merged, padded
from edgecombo_runtime.arrays import Array

# Two products of a uint8 and a 7-bit weight fit an int16, so x86 without VNNI cannot saturate.
WEIGHT_LIMIT = 63
# Room above the largest value seen in calibration, before an activation is clipped.
HEADROOM = 1.1
# More again for logits, since two that were clipped would tie.
LOGIT_HEADROOM = 1.6
# A class whose logit is this far below the best has under 1e-5 of its probability.
NEGLIGIBLE_LOGIT = 11.5
# Making up for rounding errors takes time cubic in a layer's inputs.
MAX_COMPENSATED_INPUTS = 2500


@dataclass(frozen=True)
class Quantiser:
    """A fixed map between floats and uint8. Values beyond its range are clipped."""

    scale: float
    zero: int = 0

    @classmethod
    def covering(cls, values: Array) -> Quantiser:
        low = min(float(values.min()), 0.0) * HEADROOM
        high = max(float(values.max()), 1e-6) * HEADROOM
        scale = _short((high - low) / 255)
        return cls(scale, round(-low / scale))

    def quantise(self, x: Value) -> Value:
        return x.op("QuantizeLinear", np.float32(self.scale), np.uint8(self.zero))

    def dequantise(self, x: Value) -> Value:
        return x.op("DequantizeLinear", np.float32(self.scale), np.uint8(self.zero))


@dataclass(frozen=True, kw_only=True)
class Int8Layer(Layer):
    """A layer whose weights are whole multiples of `scales`: one number, or one for each unit."""

    input: Quantiser
    scales: Array

    @property
    def integers(self) -> tuple[Array, Array]:
        """The int8 weights and the int32 bias."""
        bias = self.bias / self.scales / self.input.scale
        return np.rint(self.weights / self.scales).astype(np.int8), np.rint(bias).astype(np.int32)

    @classmethod
    def of(cls, integers: Layer, quantiser: Quantiser, scales: Array) -> Int8Layer:
        steps = scales.astype(np.float64)
        weights, bias = integers.weights * steps, integers.bias * steps * quantiser.scale
        return cls(weights, bias, integers.activation, input=quantiser, scales=scales)


def quantise_networks(
    networks: Sequence[Network],
    sample: Array,
    quantiser: Quantiser | None = None,
    one_scale: bool = False,
) -> list[list[Int8Layer]]:
    """The int8 form of networks that read the same rows, of which `sample` holds examples.

    With `one_scale`, a layer's weights share a scale, where otherwise each unit has its own. That
    is quicker to start, and loses nothing if training has made the units alike in size.
    """
    results: list[list[Int8Layer]] = [[] for _ in networks]
    inputs = [sample] * len(networks)
    for depth in range(max(map(len, networks))):
        present = [index for index, network in enumerate(networks) if depth < len(network)]
        # Layers that may be merged into one product must round their input alike.
        is_shared = depth == 0 or (depth == 1 and have_like_first_layers(networks))
        for group in [present] if is_shared else [[index] for index in present]:
            layers, samples = [networks[i][depth] for i in group], [inputs[i] for i in group]
            given = quantiser if depth == 0 else None
            rounded = _int8_layers(layers, samples, given, one_scale)
            for index, layer, new in zip(group, layers, rounded, strict=True):
                results[index].append(new)
                inputs[index] = layer(inputs[index])
    return results


def have_like_first_layers(networks: Sequence[Network]) -> bool:
    activations = {network[0].activation for network in networks}
    return len(activations) == 1 and min(map(len, networks)) > 1


def stored_as_int8(graph: Graph, weights: Array, axis: int, name: str = "") -> Value:
    """Float weights at a byte each, with a scale for each line along `axis`. Unpacked at load."""
    scales = np.maximum(np.abs(weights).max(axis=axis, keepdims=True), 1e-12) / 127
    integers = graph.constant(np.rint(weights / scales), np.int8, name).cast(np.float32)
    return integers * graph.constant(scales, name=name and f"{name}.scales")


def add_int8_product(x: Value, blocks: Sequence[Int8Layer], diagonal: bool) -> Value:
    """For uint8 rows, in the quantise-dequantise form, which runtimes fuse into one product."""
    graph, quantiser = x.graph, blocks[0].input
    weights, bias = merged(blocks, [block.integers for block in blocks], graph, diagonal)
    scales = blocks[0].scales
    if scales.ndim:
        scales = np.hstack([block.scales for block in blocks])
    stored, zeros = graph.constant(scales), np.zeros(scales.shape, np.int8)
    return quantiser.dequantise(x).op(
        "Gemm",
        weights.op("DequantizeLinear", stored, zeros, axis=1),
        bias.op("DequantizeLinear", stored * np.float32(quantiser.scale), axis=0),
    )


def add_stacked_int8(x: Value, sample: Array, networks: Sequence[Network]) -> Value:
    """The logits of ReLU classifiers of equal depth, side by side: (1, rows, networks * classes).

    Each reads an equal share of the columns of `x`, of which `sample` holds examples.

    A convolution with a kernel of one is a matrix product for each group of channels, so a layer
    of all the networks is one node, with its bias, its ReLU and the rounding of its output.
    Narrower layers are padded with zeros.
    """
    quantiser = Quantiser.covering(sample)
    value = quantiser.quantise(x).reshape(1, -1, sample.shape[1]).op("Transpose", perm=[0, 2, 1])
    shares = zip(np.hsplit(sample, len(networks)), networks, strict=True)
    samples = [share[:, : len(network[0].weights)] for share, network in shares]
    stack = list(zip(*([*hidden, _centred(last)] for *hidden, last in networks), strict=True))
    for layers in stack:
        product = _int8_convolution(value, quantiser, layers, samples)
        samples = [layer(rows) for layer, rows in zip(layers, samples, strict=True)]
        low, high = min(map(np.min, samples)), max(map(np.max, samples))
        if layers is stack[-1]:
            least_best = min(logits.max(axis=1).min() for logits in samples)
            low, high = max(low, least_best - NEGLIGIBLE_LOGIT), high * LOGIT_HEADROOM
        # In a hidden layer the bytes start at zero, which is its ReLU.
        quantiser = Quantiser.covering(np.array([low, high]))
        value = quantiser.quantise(product)
    return quantiser.dequantise(value.op("Transpose", perm=[0, 2, 1]))


def _centred(last: Layer) -> Layer:
    """The same probabilities from logits that sum to zero, and so need the least range."""
    return Layer(last.weights - last.weights.mean(axis=1)[:, None], last.bias - last.bias.mean())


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


def _int8_layers(
    layers: Sequence[Layer], samples: Sequence[Array], quantiser: Quantiser | None, one_scale: bool
) -> list[Int8Layer]:
    quantiser = quantiser or Quantiser.covering(np.array([(s.min(), s.max()) for s in samples]))
    step = np.float32(quantiser.scale)
    all_scales = [_unit_scales(layer, step) for layer in layers]
    if one_scale:
        all_scales = [np.array(_short(np.hstack(all_scales).max()), np.float32)] * len(layers)
    return [
        Int8Layer.of(
            Layer(*_as_integers(layer, sample, scales, step), layer.activation), quantiser, scales
        )
        for layer, sample, scales in zip(layers, samples, all_scales, strict=True)
    ]


def _short(scale: float) -> float:
    """Four digits, which metadata can repeat exactly in a few bytes."""
    return float(f"{scale:.4g}")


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
