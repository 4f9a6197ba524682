"""Audio in chunks of any length in, one row for each 10 ms out.

The graph does all the signal processing. A stream only cuts the audio into hops, carries the
graph's state from call to call, and hides the rows by which the look-ahead lags.
"""

from collections.abc import Callable, Iterable
from copy import copy
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.samples import (
    INT16_SCALE,
    PEAK_LIMIT,
    as_float,
    checked,
    open_resampler,
)

if TYPE_CHECKING:
    from edgecombo_runtime.speech.model import SpeechModel

# Long input goes through in blocks, because an engine keeps the memory of its largest call.
BLOCK_HOPS = 256
# Up to this many hops, repeating the pre-bound call beats one general call.
FEW_HOPS = {"onnxruntime": 2, "numpy": 16}
# The state that outlives an utterance: the warp less 1, and how settled it is, from 0 to 1.
SPEAKER_STATE = "state_speaker"
# soxr's default quality holds back up to this much.
RESAMPLER_DELAY_MS = 40

_INT16, _FLOAT32 = np.dtype(np.int16), np.dtype(np.float32)
_SAFE_ENERGY = PEAK_LIMIT**2


class Frames(NamedTuple):
    """A row for each 10 ms. `activity` is the probability that the frame is a sound of speech."""

    probabilities: Array
    warp: Array
    activity: Array

    @classmethod
    def joined(cls, parts: Iterable["Frames"]) -> "Frames":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Stream:
    """One speaker's audio on its way through a model. Get one from `SpeechModel.stream`."""

    def __init__(
        self, model: "SpeechModel", sample_rate: int, warp: float | None, live: bool
    ) -> None:
        self._model = model
        self._resampler = open_resampler(sample_rate, model.sample_rate)
        self._hop_shape = (model.hop_samples,)
        self._hop = np.zeros(model.hop_samples, np.float32)
        self._row = self._empty_frames(1)
        # A one-hop call reads one set of state and writes the other; `_turn` is the current one.
        self._states = [self._zero_state(), self._zero_state()]
        self._turn = 0
        self._steps = [self._bind(0), self._bind(1)] if live else []
        self.reset()
        if warp is not None:
            self._start_from(warp)

    @property
    def warp(self) -> float:
        """The current warp factor: above 1 for long vocal tracts, below 1 for short ones."""
        speaker = self._states[self._turn].get(SPEAKER_STATE)
        return 1.0 if speaker is None else 1.0 + float(speaker.flat[0])

    @property
    def delay_ms(self) -> int:
        """How long a frame's row may be held back, by the look-ahead and the resampler."""
        return self._model.look_ahead_ms + (RESAMPLER_DELAY_MS if self._resampler else 0)

    def push(self, samples: Array) -> Array:
        """Take int16 samples, or floats in [-1, 1]; give (frames, labels) probabilities."""
        if self._took_one_hop(samples):
            return self._row[0].copy()
        return self._push(samples).probabilities

    def push_frames(self, samples: Array) -> Frames:
        """As `push`, with each frame's warp and speech activity."""
        if self._took_one_hop(samples):
            probabilities, warp, activity = self._row
            return Frames(probabilities.copy(), warp.copy(), activity.copy())
        return self._push(samples)

    def flush(self) -> Array:
        """End the utterance and give the rows held back. The speaker's warp is kept."""
        return self.flush_frames().probabilities

    def flush_frames(self) -> Frames:
        """As `flush`, with each frame's warp and speech activity."""
        rest = np.empty(0, np.float32)
        if self._resampler:
            rest = self._resampler.resample_chunk(rest, last=True)
        speaker = copy(self._states[self._turn].get(SPEAKER_STATE))
        hop = self._model.hop_samples
        padding = -(len(self._pending) + len(rest)) % hop + self._model.look_ahead_hops * hop
        frames = self._feed(np.concatenate([rest, np.zeros(padding, np.float32)]))
        self.reset()
        if speaker is not None:
            self._states[self._turn][SPEAKER_STATE][...] = speaker
        return frames

    def reset(self) -> None:
        """Start again with a new speaker."""
        for array in self._states[self._turn].values():
            array.fill(0)
        if self._resampler:
            self._resampler.clear()
        self._pending = np.empty(0, np.float32)
        self._rows_to_drop = self._model.look_ahead_hops
        self._in_step = False

    def _took_one_hop(self, samples: Array) -> bool:
        """The usual live push, with nothing to resample, buffer or drop: one pre-bound call."""
        if not (self._in_step and type(samples) is np.ndarray and samples.shape == self._hop_shape):
            return False
        hop, dtype = self._hop, samples.dtype
        if dtype is _INT16:
            hop[...] = samples
            np.multiply(hop, INT16_SCALE, hop)
        elif dtype is _FLOAT32 and np.vdot(samples, samples) <= _SAFE_ENERGY:
            hop[...] = samples
        else:
            hop[...] = as_float(checked(samples))
        self._steps[self._turn]()
        self._turn ^= 1
        return True

    def _push(self, samples: Array) -> Frames:
        samples = checked(samples)
        size = BLOCK_HOPS * self._model.hop_samples
        if len(samples) <= size:
            return self._feed(self._at_model_rate(samples))
        blocks = (samples[start : start + size] for start in range(0, len(samples), size))
        return Frames.joined(self._feed(self._at_model_rate(block)) for block in blocks)

    def _at_model_rate(self, samples: Array) -> Array:
        floats = as_float(samples)
        return self._resampler.resample_chunk(floats) if self._resampler else floats

    def _feed(self, samples: Array) -> Frames:
        if len(self._pending):
            samples = np.concatenate([self._pending, samples])
        count = len(samples) // self._model.hop_samples
        whole = count * self._model.hop_samples
        hops = samples[:whole].reshape(count, self._model.hop_samples)
        few = count <= (FEW_HOPS[self._model.engine.name] if self._steps else 0)
        frames = self._step_through(hops) if few else self._run(hops)
        self._pending = samples[whole:].copy()
        if self._rows_to_drop:
            dropped = min(self._rows_to_drop, count)
            self._rows_to_drop -= dropped
            frames = Frames(*(rows[dropped:] for rows in frames))
        held = len(self._pending) or self._rows_to_drop or self._resampler
        self._in_step = bool(self._steps) and not held
        return frames

    def _step_through(self, hops: Array) -> Frames:
        frames = self._empty_frames(len(hops))
        for index in range(len(hops)):
            self._hop[...] = hops[index]
            self._steps[self._turn]()
            self._turn ^= 1
            for rows, row in zip(frames, self._row, strict=True):
                rows[index] = row[0]
        return frames

    def _run(self, hops: Array) -> Frames:
        engine, state = self._model.engine, self._states[self._turn]
        results = dict(zip(engine.outputs, engine.run({"audio": hops, **state}), strict=True))
        for name, array in state.items():
            array[...] = results[f"next_{name}"]
        return Frames(results["probabilities"], results["warp"][:, 0], results["activity"][:, 0])

    def _bind(self, turn: int) -> Callable[[], None]:
        rows = {name: row.reshape(1, -1) for name, row in self._row._asdict().items()}
        following = {f"next_{name}": array for name, array in self._states[1 - turn].items()}
        feeds = {"audio": self._hop[None], **self._states[turn]}
        return self._model.one_hop_engine.bind(feeds, rows | following)

    def _start_from(self, warp: float) -> None:
        if SPEAKER_STATE not in self._states[self._turn]:
            raise InputError("this model was trained with VTLN off, so it takes no warp")
        if not 0.5 <= warp <= 2:
            raise InputError(f"a warp factor lies between 0.5 and 2, not at {warp}")
        self._states[self._turn][SPEAKER_STATE].flat[:2] = warp - 1, 1

    def _zero_state(self) -> dict[str, Array]:
        ports = self._model.metadata["state"].items()
        return {name: np.zeros(port["shape"], port["dtype"]) for name, port in ports}

    def _empty_frames(self, count: int) -> Frames:
        probabilities = np.empty((count, len(self._model.labels)), np.float32)
        return Frames(probabilities, np.empty(count, np.float32), np.empty(count, np.float32))
