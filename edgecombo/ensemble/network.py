"""A multi-layer perceptron that gets the most out of few weights."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from edgecombo.ensemble.backprop import MLP, Schedule, fit, forward, softmax_error
from edgecombo.ensemble.weighting import checked_weights
from edgecombo_runtime.arrays import Array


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

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Batches draw each row in step with its `sample_weight`."""
        rows, y = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(y)
        classes, truth = np.unique(y, return_inverse=True)
        weights = None if sample_weight is None else checked_weights(sample_weight, len(rows))
        return self.fit_batches(self._batches(rows, truth, weights), rows.shape[1], classes)

    def fit_batches(
        self, batches: Iterable[tuple[Array, Array]], features: int, classes: ArrayLike
    ) -> Self:
        """Train on `steps` batches, each float32 rows and their indices into `classes`."""
        self.classes_ = np.asarray(classes)
        self.n_features_in_ = features
        self.out_activation_ = "softmax"
        widths = [features, *self.hidden_layer_sizes, len(self.classes_)]
        self._train(self._starting_point(widths), islice(batches, self.steps))
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        blocks = np.split(rows, range(4096, len(rows), 4096))
        logits = (forward(block, self.coefs_, self.intercepts_)[-1] for block in blocks)
        return np.vstack([softmax(block, axis=1) for block in logits])

    def predict(self, X: ArrayLike) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _starting_point(self, widths: list[int]) -> MLP:
        network = MLP(widths, self._generator())
        if self.warm_start and hasattr(self, "coefs_"):
            fresh = network.coefs + network.intercepts
            for new, old in zip(fresh, self.coefs_ + self.intercepts_, strict=True):
                new[:] = old
        self.coefs_: list[Array] = network.coefs
        self.intercepts_: list[Array] = network.intercepts
        return network

    def _train(self, network: MLP, batches: Iterable[tuple[Array, Array]]) -> None:
        random = self._generator()

        def backward(batch: tuple[Array, Array]) -> None:
            rows, truth = batch
            if self.noise:
                rows = rows + self.noise * random.standard_normal(rows.shape, np.float32)
            values = network.forward(rows)
            network.backward(values, softmax_error(values[-1], truth, self.label_smoothing))

        schedule = Schedule(self.steps, self.learning_rate, self.weight_decay, orthogonal=False)
        fit([network], backward, batches, schedule)

    def _batches(
        self, rows: Array, truth: Array, weights: Array | None
    ) -> Iterator[tuple[Array, Array]]:
        random = self._generator()
        count = -(-len(rows) // self.batch_size)
        while True:
            if weights is None:
                order = random.permutation(len(rows))
            else:
                order = random.choice(len(rows), len(rows), p=weights / weights.sum())
            for batch in np.array_split(order, count):
                yield rows[batch], truth[batch]

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31))
