"""A stream for searches that can wait a few hops: several at once cost a third as much each."""

from typing import TYPE_CHECKING

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.speech.samples import as_float, checked
from edgecombo_runtime.speech.stream import Frames
from edgecombo_runtime.speech.wordsfile import without_words

if TYPE_CHECKING:
    from edgecombo_runtime.speech.model import SpeechModel

_INT16 = np.dtype(np.int16)


class BatchedStream:
    """Holds samples back until there are `batch_ms` of them."""

    def __init__(
        self, model: "SpeechModel", sample_rate: int, warp: float | None, batch_ms: int
    ) -> None:
        self.stream = without_words(model).stream(sample_rate, warp)
        self._size = sample_rate * batch_ms // 1000
        self._held: list[Array] = []
        self._count = 0

    def push(self, samples: Array) -> Frames | None:
        if not (type(samples) is np.ndarray and samples.dtype is _INT16 and samples.ndim == 1):
            samples = checked(samples)
        self._count += len(samples)
        if self._count < self._size:
            if len(samples):
                # The caller may fill the same array again.
                self._held.append(samples.copy())
            return None
        self._held.append(samples)
        return self._release()

    def flush(self) -> Frames:
        held = [self._release()] if self._held else []
        return Frames.joined([*held, self.stream.flush_frames()])

    def reset(self) -> None:
        self._held, self._count = [], 0
        self.stream.reset()

    def _release(self) -> Frames:
        held, self._held, self._count = self._held, [], 0
        if len({part.dtype for part in held}) > 1:
            held = list(map(as_float, held))
        return self.stream.push_frames(np.concatenate(held) if held[1:] else held[0])
