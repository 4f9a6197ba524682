"""A multi-layer perceptron that gets the most out of few weights."""

from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from edgecombo_runtime.arrays import Array

MOMENTUM, VARIANCE_MOMENTUM = 0.9, 0.99
WARM_UP = 0.05


class AnnealedMLP(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A ReLU network for standardised features, trained by AdamW on a falling learning rate.

    scikit-learn's `MLPClassifier` has no such schedule, input noise or label smoothing. The fitted
    attributes are the same as its. `noise` is the standard deviation added to each feature. With
    `warm_start`, `fit` goes on from the present weights.
    """

    activation = "relu"

    def __init__(
        self,
        hidden_layer_sizes: tuple[int, ...] = (128, 128),
        *,
        steps: int = 4000,
        batch_size: int = 128,
        learning_rate: float = 0.01,
        weight_decay: float = 0.05,
        noise: float = 0.1,
        label_smoothing: float = 0.02,
        warm_start: bool = False,
        random_state: Any = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.noise = noise
        self.label_smoothing = label_smoothing
        self.warm_start = warm_start
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, y = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(y)
        classes, truth = np.unique(y, return_inverse=True)
        return self.fit_batches(self._batches(rows, truth), rows.shape[1], classes)

    def fit_batches(
        self, batches: Iterable[tuple[Array, Array]], features: int, classes: ArrayLike
    ) -> Self:
        """Train on `steps` batches, each float32 rows and their indices into `classes`."""
        self.classes_ = np.asarray(classes)
        self.n_features_in_ = features
        self.out_activation_ = "softmax"
        widths = [features, *self.hidden_layer_sizes, len(self.classes_)]
        self._train(self._starting_point(widths), widths, islice(batches, self.steps))
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        blocks = np.split(rows, range(4096, len(rows), 4096))
        return np.vstack([softmax(self._forward(block)[-1], axis=1) for block in blocks])

    def predict(self, X: ArrayLike) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _starting_point(self, widths: list[int]) -> Array:
        """Every parameter in one vector, so that an update is a few array operations."""
        flat = np.zeros(sum((a + 1) * b for a, b in pairwise(widths)), np.float32)
        coefs, intercepts = _layers(flat, widths)
        if self.warm_start and hasattr(self, "coefs_"):
            for new, old in zip(coefs + intercepts, self.coefs_ + self.intercepts_, strict=True):
                new[:] = old
        else:
            random = self._generator()
            for weights in coefs:
                weights[:] = random.normal(0, len(weights) ** -0.5, weights.shape)
        self.coefs_: list[Array] = coefs
        self.intercepts_: list[Array] = intercepts
        return flat

    def _forward(self, rows: Array) -> list[Array]:
        """The input of each layer, and last the logits."""
        values = [rows]
        for weights, bias in zip(self.coefs_, self.intercepts_, strict=True):
            if len(values) > 1:
                np.maximum(values[-1], 0, out=values[-1])
            values.append(values[-1] @ weights + bias)
        return values

    def _train(
        self, flat: Array, widths: list[int], batches: Iterable[tuple[Array, Array]]
    ) -> None:
        random = self._generator()
        gradient, mean, variance = np.zeros((3, len(flat)), np.float32)
        coef_gradients, bias_gradients = _layers(gradient, widths)
        for step, (rows, truth) in enumerate(batches, 1):
            if self.noise:
                rows = rows + self.noise * random.standard_normal(rows.shape, np.float32)
            values = self._forward(rows)
            logits = values.pop()
            # The clip keeps denormal numbers, which are slow, out of the products.
            error = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -30))
            error /= error.sum(axis=1, keepdims=True)
            error -= self.label_smoothing / widths[-1]
            error[np.arange(len(rows)), truth] -= 1 - self.label_smoothing
            for layer in reversed(range(len(values))):
                np.matmul(values[layer].T, error, out=coef_gradients[layer])
                error.sum(axis=0, out=bias_gradients[layer])
                if layer:
                    error = error @ self.coefs_[layer].T
                    error *= values[layer] > 0
            # Likewise: without it, the moments of a dead unit decay into denormal numbers.
            gradient += 1e-15
            mean *= MOMENTUM
            mean += gradient
            variance *= VARIANCE_MOMENTUM
            variance += np.square(gradient, out=gradient)
            rate = self.learning_rate * _schedule(step / (self.steps + 1))
            unbias = ((1 - VARIANCE_MOMENTUM**step) / (1 - VARIANCE_MOMENTUM)) ** 0.5
            update = np.sqrt(variance, out=gradient)
            update += 1e-5
            np.divide(mean, update, out=update)
            update *= rate * (1 - MOMENTUM) * unbias
            flat *= 1 - rate * self.weight_decay
            flat -= update

    def _batches(self, rows: Array, truth: Array) -> Iterator[tuple[Array, Array]]:
        random = self._generator()
        count = -(-len(rows) // self.batch_size)
        while True:
            for batch in np.array_split(random.permutation(len(rows)), count):
                yield rows[batch], truth[batch]

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31))


def _schedule(progress: float) -> float:
    return min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))


def _layers(flat: Array, widths: list[int]) -> tuple[list[Array], list[Array]]:
    """Views of `flat` as each layer's weights and bias."""
    shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise(widths)]
    parts = np.split(flat, np.cumsum([a * b for a, b in shapes])[:-1])
    layers = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
    return [layer[:-1] for layer in layers], [layer[-1] for layer in layers]
