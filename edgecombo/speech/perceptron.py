"""Training a scikit-learn MLP on a stream of fresh rows, with a falling learning rate."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from edgecombo_export.dense import Layer, mlp_layers
from edgecombo_runtime.arrays import Array

WARM_UP = 0.04
# `partial_fit` checks its input on every call, so each call gets this many batches.
BATCHES_A_CALL = 8
# Networks learn from (row - mean) / SPREAD. A power of two folds into their weights exactly.
SPREAD = 4.0


class Shard(NamedTuple):
    """Rows in the order spoken. They span the training from `start` to `end`, out of 1."""

    rows: Array
    targets: Array
    start: float
    end: float


class Schedule(NamedTuple):
    learning_rate: float
    weight_decay: float

    def scaled(self, boldness: float) -> "Schedule":
        return self._replace(learning_rate=self.learning_rate * boldness)

    def rate(self, progress: float) -> float:
        rising, falling = (progress + 0.002) / WARM_UP, (1 - progress) / (1 - WARM_UP)
        return self.learning_rate * min(rising, falling, 1)


def train_mlp(
    mlp: Any,
    shards: Iterable[Shard],
    schedule: Schedule,
    random: np.random.Generator,
    classes: int | None = None,
) -> None:
    """AdamW, on top of `partial_fit`. It goes on from the weights that `mlp` has."""
    arguments = {} if classes is None else {"classes": np.arange(classes)}
    for shard in shards:
        order = random.permutation(len(shard.rows))
        calls = max(len(order) // (mlp.batch_size * BATCHES_A_CALL), 1)
        # Whole batches only: a last small one would be a noisy step.
        batches = max(len(order) // (calls * mlp.batch_size), 1)
        parts = np.resize(order, (calls, batches * mlp.batch_size))
        for part, progress in zip(
            parts, np.linspace(shard.start, shard.end, calls + 1), strict=False
        ):
            rate = mlp.learning_rate_init = schedule.rate(progress)
            if hasattr(mlp, "_optimizer"):
                # scikit-learn has no public way to change Adam's rate between calls.
                mlp._optimizer.learning_rate_init = rate
            mlp.partial_fit(shard.rows[part], shard.targets[part], **arguments)
            for weights in mlp.coefs_:
                weights *= np.float32((1 - rate * schedule.weight_decay) ** batches)


def mlp_settings(hidden: tuple[int, ...], batch_size: int, seed: int) -> dict[str, Any]:
    return {
        "hidden_layer_sizes": hidden,
        "batch_size": batch_size,
        "alpha": 0.0,
        "beta_2": 0.99,
        "shuffle": False,
        "random_state": seed,
    }


def folded_layers(mlp: Any, mean: Array | float) -> list[Layer]:
    """The network for raw rows."""
    first, *rest = mlp_layers(mlp)
    return [first.after_scaling(mean, SPREAD), *rest]
