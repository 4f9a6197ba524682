"""Trainable blocks for sequences. Rows are shaped (streams, hops, width).

A block carries its state from one `forward` to the next, and `backward` goes back through the last
one only. `starts` marks the hops at which a stream begins a new utterance, from a state of zeros.
"""

from copy import copy
from functools import cache
from typing import Protocol, Self

import numpy as np

from edgecombo.ensemble.backprop import MLP
from edgecombo_export.layers import Layer, Network
from edgecombo_export.speech.memory import Memory
from edgecombo_runtime.arrays import Array

# Stands in for zero in values that fade from hop to hop, which would end as slow denormal numbers.
FAINT = 1e-12


class Module(Protocol):
    networks: list[MLP]

    def forward(self, rows: Array, starts: Array) -> Array: ...

    def backward(self, error: Array) -> Array:
        """From the loss's gradient by the output to that by the input."""

    def replica(self) -> Self:
        """The same weights with a state of its own, for another thread."""


class DenseModule:
    """`after` is the `Memory` whose rows it reads, if any. A `first` block needs no input error."""

    def __init__(self, layers: Network, after: object = None, first: bool = False) -> None:
        # The file has a memory's columns channel by channel. Tap by tap is quicker to train.
        self._order = np.arange(len(layers[0].weights))
        if isinstance(after, Memory):
            self._order = self._order.reshape(after.channels, after.taps).T.ravel()
        self.networks = [MLP.of(_reordered(layers, self._order))]
        self._first = first

    def layers(self) -> Network:
        return _reordered(self.networks[0].layers(), np.argsort(self._order))

    def forward(self, rows: Array, starts: Array) -> Array:
        self._values = self.networks[0].forward(rows.reshape(starts.size, -1))
        return self._values[-1].reshape(*starts.shape, -1)

    def backward(self, error: Array) -> Array:
        (network,), shape = self.networks, error.shape
        error = network.backward(self._values, error.reshape(-1, shape[-1]))
        return error if self._first else (error @ network.coefs[0].T).reshape(*shape[:2], -1)

    def replica(self) -> Self:
        twin = copy(self)
        twin.networks = [self.networks[0].replica()]
        return twin


class MemoryModule:
    """A `Memory` is linear, so all its taps over a run of hops are one product."""

    def __init__(self, memory: Memory) -> None:
        self.networks: list[MLP] = []
        self._memory = memory
        self._state: Array | float = 0.0

    def forward(self, rows: Array, starts: Array) -> Array:
        (streams, hops, channels), taps = rows.shape, self._memory.taps
        known = np.empty((streams, taps + hops, channels), rows.dtype)
        known[:, :taps] = self._state
        known[:, taps:] = rows
        table = _responses(self._memory, hops)
        remembered = table @ known
        # A stream in which an utterance starts forgets what came before that hop.
        self._restarted = np.flatnonzero(starts.any(axis=1))
        utterances = np.cumsum(starts[self._restarted], axis=1)
        same = utterances[:, :, None] == np.pad(utterances, ((0, 0), (taps, 0)))[:, None]
        self._tables = table * np.repeat(same, taps, axis=1)
        remembered[self._restarted] = self._tables @ known[self._restarted]
        self._state = remembered[:, -taps:]
        return np.asarray(remembered).reshape(streams, hops, -1)

    def backward(self, error: Array) -> Array:
        (streams, hops, _), taps = error.shape, self._memory.taps
        error = error.reshape(streams, hops * taps, -1)
        result: Array = _responses(self._memory, hops)[:, taps:].T @ error
        result[self._restarted] = self._tables[..., taps:].mT @ error[self._restarted]
        result += FAINT
        return result

    def replica(self) -> Self:
        return copy(self)


@cache
def _responses(memory: Memory, hops: int) -> Array:
    """(hops * taps, taps + hops): each hop's taps, from the earlier taps and the inputs."""
    taps, table = np.eye(memory.taps + hops, memory.taps), []
    for hop in range(hops):
        taps = taps @ memory.transition
        taps[memory.taps + hop, 0] = 1
        table.append(taps.T)
    responses = np.concatenate(table).astype(np.float32)
    return np.where(responses > 1e-9, responses, 0)


def _reordered(layers: Network, order: Array) -> Network:
    first, *rest = layers
    return [Layer(first.weights[order], first.bias, first.activation), *rest]
