"""Training ReLU networks: the one optimiser and loop, for tables and speech alike."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from edgecombo_export.layers import Layer, Network
from edgecombo_runtime.arrays import Array

MOMENTUM, VARIANCE_MOMENTUM = 0.9, 0.99
WARM_UP = 0.05
# Odd polynomials that in turn move a matrix's singular values towards 1: the Polar Express
# (Amsel et al. 2025).
POLYNOMIALS = (
    (8.205, -22.902, 16.461),
    (4.067, -2.861, 0.518),
    (3.909, -2.823, 0.525),
    (3.286, -2.415, 0.485),
)
# The root mean square of a typical Adam step, so that one learning rate suits both methods.
ADAM_STEP = 0.2


class MLP:
    """Dense layers with a ReLU between them, and the optimiser's memory of their gradients.

    The parameters are one vector, so that an update is a few array operations.
    """

    def __init__(self, widths: Sequence[int], random: np.random.Generator) -> None:
        self._widths = widths
        size = sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths))
        self._parameters = np.zeros(size, np.float32)
        self._gradient, self._mean, self._variance = np.zeros((3, size), np.float32)
        self.coefs, self.intercepts = self._layers(self._parameters)
        self.coef_gradients, self.bias_gradients = self._layers(self._gradient)
        self._steps = 0
        self._replica_gradients: list[Array] = []
        for weights in self.coefs:
            weights[:] = random.normal(0, len(weights) ** -0.5, weights.shape)

    @classmethod
    def of(cls, layers: Network) -> Self:
        """Starts from a copy of these layers' weights."""
        widths = [len(layers[0].weights), *(len(layer.bias) for layer in layers)]
        network = cls(widths, np.random.default_rng(0))
        for weights, bias, layer in zip(network.coefs, network.intercepts, layers, strict=True):
            weights[...], bias[...] = layer.weights, layer.bias
        return network

    def layers(self) -> list[Layer]:
        pairs = zip(self.coefs, self.intercepts, strict=True)
        *hidden, last = ((weights.copy(), bias.copy()) for weights, bias in pairs)
        return [*(Layer(*pair, "relu") for pair in hidden), Layer(*last)]

    def replica(self) -> Self:
        """For another thread: it shares the weights, and its gradient is added at each `step`."""
        twin = copy(self)
        self._replica_gradients.append(np.zeros_like(self._gradient))
        twin.coef_gradients, twin.bias_gradients = self._layers(self._replica_gradients[-1])
        return twin

    def forward(self, rows: Array) -> list[Array]:
        return forward(rows, self.coefs, self.intercepts)

    def backward(self, values: list[Array], error: Array) -> Array:
        """Note the gradient for `error` in the output. Gives the error of the first product."""
        for layer in reversed(range(len(self.coefs))):
            np.matmul(values[layer].T, error, out=self.coef_gradients[layer])
            error.sum(axis=0, out=self.bias_gradients[layer])
            if layer:
                error = error @ self.coefs[layer].T
                error *= values[layer] > 0
        return error

    def step(self, rate: float, weight_decay: float, *, orthogonal: bool = False) -> None:
        """AdamW. With `orthogonal`, weight matrices take Muon's step: as far in every direction."""
        self._steps += 1
        gradient, mean, variance = self._gradient, self._mean, self._variance
        for other in self._replica_gradients:
            gradient += other
        # Without this, the moments of a dead unit decay into denormal numbers, which are slow.
        gradient += 1e-15
        mean *= MOMENTUM
        mean += gradient
        ahead = self._layers(gradient + MOMENTUM * mean)[0] if orthogonal else []
        variance *= VARIANCE_MOMENTUM
        variance += np.square(gradient, out=gradient)
        unbias = ((1 - VARIANCE_MOMENTUM**self._steps) / (1 - VARIANCE_MOMENTUM)) ** 0.5
        update = np.sqrt(variance, out=gradient)
        update += 1e-5
        np.divide(mean, update, out=update)
        update *= rate * (1 - MOMENTUM) * unbias
        for matrix, direction in zip(self.coef_gradients, ahead, strict=False):
            np.multiply(orthogonal_step(direction), rate, out=matrix)
        self._parameters *= 1 - rate * weight_decay
        self._parameters -= update

    def _layers(self, flat: Array) -> tuple[list[Array], list[Array]]:
        """Views of `flat` as each layer's weights and bias."""
        layers, start = [], 0
        for inputs, outputs in pairwise(self._widths):
            layers.append(flat[start : start + (inputs + 1) * outputs].reshape(-1, outputs))
            start += layers[-1].size
        return [layer[:-1] for layer in layers], [layer[-1] for layer in layers]


@dataclass(frozen=True)
class Schedule:
    """The learning rate rises briefly to its peak, then falls to zero over `steps` batches."""

    steps: int
    learning_rate: float
    weight_decay: float
    orthogonal: bool = True


def fit[Batch](
    networks: Sequence[MLP],
    backward: Callable[[Batch], object],
    batches: Iterable[Batch],
    schedule: Schedule,
    each: Callable[..., Iterator[Any]] = map,
) -> None:
    """Take a step for each of the `schedule.steps` batches.

    `backward` leaves a batch's gradients in the `networks`. `each` may be a thread pool's `map`.
    """

    def update(network: MLP, rate: float) -> None:
        network.step(rate, schedule.weight_decay, orthogonal=schedule.orthogonal)

    for step, batch in enumerate(batches, 1):
        backward(batch)
        rate = schedule.learning_rate * annealed(step / (schedule.steps + 1))
        list(each(update, networks, [rate] * len(networks)))


def shuffled_batches(
    pools: Iterable[tuple[Array, Array]], size: int, random: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Each pool of rows and targets in random order, in batches of about `size`."""
    for rows, targets in pools:
        for batch in np.array_split(random.permutation(len(rows)), -(-len(rows) // size)):
            yield rows[batch], targets[batch]


def forward(rows: Array, coefs: Sequence[Array], intercepts: Sequence[Array]) -> list[Array]:
    """The input of each layer, and last the output."""
    values = [rows]
    for weights, bias in zip(coefs, intercepts, strict=True):
        if len(values) > 1:
            # Against a row of zeros, numpy is three times as quick as against one zero.
            np.maximum(values[-1], np.zeros(len(weights), values[-1].dtype), out=values[-1])
        values.append(values[-1] @ weights)
        values[-1] += bias
    return values


def softmax_error(logits: Array, truth: Array, smoothing: float = 0) -> Array:
    """The gradient of the cross-entropy."""
    # The clip keeps denormal numbers out of the products.
    error: Array = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -30))
    error /= error.sum(axis=1, keepdims=True)
    error -= smoothing / logits.shape[1]
    error[np.arange(len(logits)), truth] -= 1 - smoothing
    return error


def annealed(progress: float) -> float:
    """The share of the learning rate: a short rise, then a straight fall to zero."""
    return min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))


def orthogonal_step(direction: Array) -> Array:
    """Roughly the nearest orthogonal matrix, at the size of an Adam step."""
    if len(direction) > direction.shape[1]:
        return orthogonal_step(direction.T).T
    # The offset, again, keeps dead units' products from being denormal.
    matrix: Array = direction / (float(np.linalg.norm(direction)) + 1e-12) + 1e-9
    for index, (linear, cubic, quintic) in enumerate(POLYNOMIALS):
        gram = matrix @ matrix.T
        squared = gram @ gram
        # This brings the largest singular value close under 1, so the small ones start higher.
        scale = 1 if index else 0.99 / (float(np.linalg.norm(squared)) ** 0.25 + 1e-3)
        factor = cubic * scale**3 * gram + quintic * scale**5 * squared
        factor.flat[:: len(factor) + 1] += linear * scale
        matrix = factor @ matrix
    return matrix * float(ADAM_STEP * np.sqrt(direction.shape[1]))
