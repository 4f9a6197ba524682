"""Training data comes as a stream of shards, and a network learns from each in batches."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from edgecombo.ensemble.backprop import Perceptron, annealed
from edgecombo_export.layers import Layer
from edgecombo_runtime.arrays import Array


class Shard(NamedTuple):
    """Rows in the order spoken. They span the training from `start` to `end`, out of 1.

    `firsts` marks each utterance's first row.
    """

    rows: Array
    targets: Array
    firsts: Array
    start: float
    end: float

    def only(self, kept: Array) -> "Shard":
        return Shard(self.rows[kept], self.targets[kept], self.firsts[kept], self.start, self.end)


class Schedule(NamedTuple):
    learning_rate: float
    weight_decay: float
    batch_size: int

    def shuffled(self, shard: Shard, random: np.random.Generator) -> Iterator[tuple[Array, float]]:
        """The rows of each batch, and its learning rate."""
        order = random.permutation(len(shard.rows))
        count = -(-len(order) // self.batch_size)
        return self._with_rates(np.resize(order, (count, self.batch_size)), shard)

    def pieces(self, shard: Shard) -> Iterator[tuple[Array, float]]:
        """The same for a network with memory: a batch is the next few hops of several streams.

        Errors flow back within a piece. The state itself is carried on to the next.
        """
        hops = round((2 * self.batch_size) ** 0.5)
        count = -(-len(shard.rows) // self.batch_size)
        order = np.resize(np.arange(len(shard.rows)), (self.batch_size // hops, count, hops))
        return self._with_rates(order.transpose(1, 2, 0), shard)

    def _with_rates(self, batches: Array, shard: Shard) -> Iterator[tuple[Array, float]]:
        for index, batch in enumerate(batches):
            progress = shard.start + (shard.end - shard.start) * (index + 0.5) / len(batches)
            yield batch, self.learning_rate * annealed(progress)


def teach(
    network: Perceptron,
    shards: Iterable[Shard],
    error: Callable[[Array, Array], Array],
    schedule: Schedule,
    random: np.random.Generator,
) -> None:
    """`error` gives the loss's gradient from the outputs and the targets."""
    for shard in shards:
        for batch, rate in schedule.shuffled(shard, random):
            values = network.forward(shard.rows[batch])
            network.backward(values, error(values[-1], shard.targets[batch]))
            network.step(rate, schedule.weight_decay, orthogonal=True)


def layers_of(network: Perceptron) -> list[Layer]:
    *hidden, last = zip(network.coefs, network.intercepts, strict=True)
    return [*(Layer(*pair, "relu") for pair in hidden), Layer(*last)]
