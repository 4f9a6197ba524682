"""Several channels as one."""

import numpy as np

from edgecombo_runtime.arrays import Array

# Channels that hear different things correlate far more weakly than this.
INVERTED_CORRELATION = -0.3


class Downmix:
    """The mean of one recording's channels, block by block.

    A channel that is wired the other way round would cancel the rest, so it is turned over first.
    """

    def __init__(self, channels: int) -> None:
        # Sums over all the audio so far: each channel's square, and its product with the lead.
        self._energy, self._shared = np.zeros((2, channels))

    def mono(self, block: Array) -> Array:
        """`block` is float32 (samples, channels)."""
        if block.shape[1] == 1 or not len(block):
            return block[:, 0]
        channels = np.ascontiguousarray(block.T)
        centred = channels - channels.mean(axis=1, keepdims=True)
        self._energy += np.einsum("ij,ij->i", centred, centred)
        # The first channel that is not nearly silent keeps its sign.
        lead = int((self._energy >= self._energy.max() / 100).argmax())
        self._shared += centred @ centred[lead]
        inverted = self._shared < INVERTED_CORRELATION * np.sqrt(self._energy * self._energy[lead])
        weights = np.where(inverted, -1, 1) / len(channels)
        mono: Array = weights.astype(np.float32) @ channels
        return mono
