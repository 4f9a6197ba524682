"""Audio in chunks of any length in, one row for each 10 ms out.

The graph does all the signal processing. A stream only cuts the audio into hops, carries the
graph's state from call to call, and hides the rows by which the look-ahead lags.
"""

from collections.abc import Iterable
from copy import copy
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy import multiply, vdot  # Looking them up in `np` on each push is slow.

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.graph import Rows, StatefulGraph
from edgecombo_runtime.speech.samples import (
    INT16_SCALE,
    PEAK_LIMIT,
    as_float,
    checked,
    open_resampler,
    resampler_delay_ms,
)

if TYPE_CHECKING:
    from edgecombo_runtime.speech.model import SpeechModel

# Long input goes through in blocks, because an engine keeps the memory of its largest call.
BLOCK_HOPS = 256
# A live stream binds a call for each count of hops up to this, when it first meets that count.
# The numpy engine keeps every intermediate array of each bound call, so it binds fewer.
BOUND_HOPS, NUMPY_BOUND_HOPS = 16, 7
# The state that outlives an utterance: the warp less 1, and how settled it is, from 0 to 1.
SPEAKER_STATE = "state_speaker"

_INT16, _FLOAT32 = np.dtype(np.int16), np.dtype(np.float32)
_NO_SAMPLES = np.empty(0, np.float32)
# Floats with no more energy than this hold no NaN and no peak above the limit.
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
        self._model, self._sample_rate, self._hop_samples = model, sample_rate, model.hop_samples
        self._resampler = open_resampler(sample_rate, model.sample_rate)
        self._block_samples = int(BLOCK_HOPS * model.hop_samples * sample_rate / model.sample_rate)
        bound_hops = NUMPY_BOUND_HOPS if model.engine.name == "numpy" else BOUND_HOPS
        self._bound_hops = bound_hops if live else 0
        self._graph = StatefulGraph(model, self._bound_hops)
        self._hop_shape, self._hop = (model.hop_samples,), self._graph.audio[: model.hop_samples]
        self._is_direct = live and not self._resampler
        if self._is_direct:
            self._graph.prepare_one_hop()
        self.reset()
        if warp is not None:
            self._start_from(warp)

    @classmethod
    def whole_clip(
        cls, model: "SpeechModel", samples: Array, sample_rate: int, warp: float | None
    ) -> Frames:
        """A push and a flush. The clip's end goes with the flush, which saves a call."""
        stream, samples = cls(model, sample_rate, warp, live=False), checked(samples)
        cut = len(samples) - len(samples) % stream._block_samples
        parts = [stream._push(samples[:cut])] if cut else []
        return Frames.joined(map(_as_frames, [*parts, stream._flush(as_float(samples[cut:]))]))

    @property
    def warp(self) -> float:
        """The current warp factor: above 1 for long vocal tracts, below 1 for short ones."""
        speaker = self._graph.state.get(SPEAKER_STATE)
        return 1.0 if speaker is None else 1.0 + float(speaker.flat[0])

    @property
    def delay_ms(self) -> int:
        """How long a frame's row may be held back, by the look-ahead and the resampler."""
        model = self._model
        return model.look_ahead_ms + resampler_delay_ms(self._sample_rate, model.sample_rate)

    def push(self, samples: Array) -> Array:
        """Take int16 samples, or floats in [-1, 1]; give (frames, labels) probabilities."""
        return self._push(samples)[0].copy()

    def push_frames(self, samples: Array) -> Frames:
        """As `push`, with each frame's warp and speech activity."""
        return _as_frames(self._push(samples))

    def push_outputs(self, samples: Array) -> dict[str, Array]:
        """As `push`, with every output of the graph that has a row for each frame, by name."""
        return self._by_name(self._push(samples))

    def flush(self) -> Array:
        """End the utterance and give the rows held back. The speaker's warp is kept."""
        return self._flush()[0].copy()

    def flush_frames(self) -> Frames:
        """As `flush`, with what `push_frames` gives."""
        return _as_frames(self._flush())

    def flush_outputs(self) -> dict[str, Array]:
        """As `flush`, with what `push_outputs` gives."""
        return self._by_name(self._flush())

    def reset(self) -> None:
        """Start again with a new speaker."""
        for array in self._graph.state.values():
            array.fill(0)
        if self._resampler:
            self._resampler.clear()
        # The samples that wait, at the start of the graph's buffer, for the rest of their hop.
        self._held = 0
        self._rows_to_drop = self._model.look_ahead_hops
        self._in_step = False

    def _push(self, samples: Array) -> Rows:
        """The rows may be the graph's own buffers, so they are copied before a caller gets them."""
        hop = self._hop
        if self._in_step and type(samples) is Array and samples.shape == self._hop_shape:
            # The usual live push: one hop, with nothing to resample, hold back or drop.
            if samples.dtype is _INT16:
                hop[...] = samples
                multiply(hop, INT16_SCALE, hop)
                return self._graph.step(1)
            if samples.dtype is _FLOAT32 and vdot(samples, samples) <= _SAFE_ENERGY:
                hop[...] = samples
                return self._graph.step(1)
        samples = checked(samples)
        size = self._block_samples
        if len(samples) > size:
            blocks = (samples[start : start + size] for start in range(0, len(samples), size))
            # Only the last block can be short enough to come in the graph's own buffers.
            return list(map(np.concatenate, zip(*map(self._push, blocks), strict=True)))
        if self._resampler:
            # As a column, which soxr takes with the least work. It answers in bursts.
            samples = self._resampler.resample_chunk(as_float(samples)[:, None])[:, 0]
            if not len(samples):
                return self._graph.no_rows
        return self._feed(samples, self._bound_hops)

    def _flush(self, rest: Array = _NO_SAMPLES) -> Rows:
        if self._resampler:
            rest = self._resampler.resample_chunk(rest, last=True)
        speaker = copy(self._graph.state.get(SPEAKER_STATE))
        hop = self._hop_samples
        padding = -(self._held + len(rest)) % hop + self._model.look_ahead_hops * hop
        rows = self._feed(np.concatenate([rest, np.zeros(padding, np.float32)]), 0)
        self.reset()
        if speaker is not None:
            self._graph.state[SPEAKER_STATE][...] = speaker
        return rows

    def _feed(self, samples: Array, bound_hops: int) -> Rows:
        """Take samples at the model's rate, and run the hops that they complete."""
        graph, start = self._graph, self._held
        end = start + len(samples)
        hops, held = divmod(end, self._hop_samples)
        if hops <= bound_hops:
            audio = graph.audio
            place = audio[start:end]
            place[...] = samples
            if samples.dtype.kind == "i":
                multiply(place, INT16_SCALE, place)
            rows = graph.step(hops) if hops else graph.no_rows
        else:
            audio = as_float(samples)
            if start:
                audio = np.concatenate([graph.audio[:start], audio])
            rows = graph.run(audio[: end - held].reshape(hops, -1))
        if held and hops:
            graph.audio[:held] = audio[end - held : end]
        self._held = held
        self._in_step = self._is_direct and not held and self._rows_to_drop <= hops
        if self._rows_to_drop:
            dropped = min(self._rows_to_drop, hops)
            self._rows_to_drop -= dropped
            return [output[dropped:] for output in rows]
        return rows

    def _by_name(self, rows: Rows) -> dict[str, Array]:
        return dict(zip(self._model.frame_outputs, map(np.ndarray.copy, rows), strict=True))

    def _start_from(self, warp: float) -> None:
        if SPEAKER_STATE not in self._graph.state:
            raise InputError("this model was trained with VTLN off, so it takes no warp")
        if not 0.5 <= warp <= 2:
            raise InputError(f"a warp factor lies between 0.5 and 2, not at {warp}")
        self._graph.state[SPEAKER_STATE].flat[:2] = warp - 1, 1


def _as_frames(rows: Rows) -> Frames:
    return Frames(rows[0].copy(), rows[1].flatten(), rows[2].flatten())
