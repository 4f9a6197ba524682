"""The encoder: stages of dense layers and memory that all MLP members read, and train together."""

from collections.abc import Iterable, Sequence

import numpy as np

from edgecombo.ensemble.backprop import Perceptron, softmax_error
from edgecombo.speech.shards import Schedule, Shard, layers_of
from edgecombo.speech.utterances import UNLABELLED
from edgecombo_export.speech.lstm import Stage
from edgecombo_export.speech.memory import Memory
from edgecombo_runtime.arrays import Array

# Stands in for zero in what fades from hop to hop, which would end as slow denormal numbers.
FAINT = 1e-12


class Encoder:
    """Each of `shapes` is a stage's hidden widths and its memory. With none, rows pass through."""

    def __init__(
        self,
        inputs: int,
        shapes: Sequence[tuple[Sequence[int], Memory]],
        random: np.random.Generator,
    ) -> None:
        self.stages = []
        self.width = inputs
        for hidden, memory in shapes:
            self.stages.append((Perceptron([self.width, *hidden, memory.channels], random), memory))
            self.width = memory.width

    def __call__(self, rows: Array) -> Array:
        """For rows in the order spoken, from a new stream."""
        for network, memory in self.stages:
            codes = network.forward(rows)[-1][:, None]
            zeros = np.zeros((1, memory.channels, memory.taps), codes.dtype)
            rows = _remember(codes, zeros, memory, {}).reshape(len(rows), -1)
        return rows

    def exported(self) -> list[Stage]:
        return [Stage(layers_of(network), memory) for network, memory in self.stages]

    def learn(
        self, shards: Iterable[Shard], heads: Sequence[Perceptron], schedule: Schedule
    ) -> None:
        """Each head lowers its own cross-entropy, and the encoder the sum of them."""
        networks = [*heads, *(network for network, _ in self.stages)]
        for shard in shards:
            states: list[Array | float] = [0.0] * len(self.stages)
            for piece, rate in schedule.pieces(shard):
                self._find_gradients(shard, piece, heads, states)
                for network in networks:
                    network.step(rate, schedule.weight_decay, orthogonal=True)

    def _find_gradients(
        self, shard: Shard, piece: Array, heads: Sequence[Perceptron], states: list[Array | float]
    ) -> None:
        """`piece` is (hops, streams) of row numbers. `states` move on to its end."""
        firsts = shard.firsts[piece]
        restarts = {int(hop): firsts[hop] for hop in np.flatnonzero(firsts.any(axis=1))}
        rows, passes = shard.rows[piece.ravel()], []
        for index, (network, memory) in enumerate(self.stages):
            passes.append(network.forward(rows))
            codes = passes[-1][-1].reshape(*piece.shape, -1)
            taps = _remember(codes, states[index], memory, restarts)
            states[index], rows = taps[-1], taps.reshape(piece.size, -1)
        truth, error = shard.targets[piece.ravel()], np.full_like(rows, FAINT)
        for head in heads:
            values = head.forward(rows)
            own = softmax_error(values[-1], truth)
            own[truth == UNLABELLED] = 0
            error += head.backward(values, own) @ head.coefs[0].T
        for (network, memory), values in zip(self.stages[::-1], passes[::-1], strict=True):
            by_tap = error.reshape(*piece.shape, memory.channels, memory.taps)
            error = _blame(by_tap, memory, restarts).reshape(piece.size, -1) * (values[-1] > 0)
            error = network.backward(values, error)
            if values is not passes[0]:
                error = error @ network.coefs[0].T + FAINT


def _remember(
    codes: Array, state: Array | float, memory: Memory, restarts: dict[int, Array]
) -> Array:
    """From (hops, streams, channels) to each one's taps. `restarts` marks streams, by hop."""
    taps = np.zeros((len(codes) + 1, *codes.shape[1:], memory.taps), codes.dtype)
    taps[0] = state
    flat = taps.reshape(len(taps), -1, memory.taps)
    for hop, inputs in enumerate(np.maximum(codes, FAINT), 1):
        np.matmul(flat[hop - 1], memory.transition, out=flat[hop])
        if hop - 1 in restarts:
            taps[hop, restarts[hop - 1]] = 0
        taps[hop, ..., 0] = inputs
    return taps[1:]


def _blame(errors: Array, memory: Memory, restarts: dict[int, Array]) -> Array:
    """`_remember` backwards: from the error of each tap to that of each input."""
    back = np.ascontiguousarray(memory.transition.T)
    for hop in range(len(errors) - 1, 0, -1):
        carried = (errors[hop].reshape(-1, memory.taps) @ back).reshape(errors[hop].shape)
        if hop in restarts:
            carried[restarts[hop]] = 0
        errors[hop - 1] += carried
    return errors[..., 0]
