"""From rows of probabilities to timed sounds, each given once no later audio can change it."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.speech.batching import BatchedStream
from edgecombo_runtime.speech.sounds import Sounds
from edgecombo_runtime.speech.stream import Frames
from edgecombo_runtime.speech.trellis import STEPS_PER_NAT, Trellis, as_scores

if TYPE_CHECKING:
    from edgecombo_runtime.speech.model import SpeechModel

FRAMES_PER_S = 100
BLOCK_FRAMES = 512
SHORTEST_FRAMES = 3
# Starting a sound costs more where the training segments were long: running speech gets the least,
# and held vowels, which would otherwise break into pieces, the most. A pause costs the least.
LEAST_NATS, MOST_NATS = 3, 20
NATS_PER_SQUARE_FRAME = 1 / 30
BATCH_MS = 60


class Segment(NamedTuple):
    """`score` is the geometric mean of the sound's probability over the segment."""

    start_s: float
    end_s: float
    label: str
    score: float


class SegmentDecoder:
    """Decodes a stream's `Frames`. Silence and steady noise give no segment."""

    def __init__(self, model: "SpeechModel", only: str | Iterable[str] | None = None) -> None:
        # In free speech, a sound is as rare as it was in training; in an exercise it is not.
        self.sounds = Sounds(model, prior_power=0) if only is None else Sounds(model, only)
        nats = NATS_PER_SQUARE_FRAME * model.metadata["segment_hops"] ** 2
        self._cost = round(min(max(nats, LEAST_NATS), MOST_NATS) * STEPS_PER_NAT)
        self._entering = np.full(len(self.sounds.labels) + 1, -self._cost, float)
        self._entering[-1] = -LEAST_NATS * STEPS_PER_NAT
        self._origin = 0
        self._begin()

    def push(self, frames: Frames) -> list[Segment]:
        settled = []
        for block in in_blocks(frames):
            settled += self._advance(as_scores(self.sounds.choices(block)))
        return settled

    def flush(self) -> list[Segment]:
        """End the utterance. Times go on counting from where it ended."""
        end = self._trellis.frames
        rest = self._settle(end) if end >= SHORTEST_FRAMES else []
        self._origin += end
        self._begin()
        return rest

    def _begin(self) -> None:
        best_of_all = partial(np.maximum.reduce, axis=1, keepdims=True)
        self._trellis = Trellis(self._entering, best_of_all, SHORTEST_FRAMES)
        # For a boundary at each frame: the start and unit of the segment before it, and the score.
        self._boundaries = {0: (0, 0, 0.0)}
        self._settled = 0

    def _advance(self, scores: Array) -> list[Segment]:
        totals, starts = self._trellis.advance(scores, self._entering)
        now, boundaries = self._trellis.frames, self._boundaries
        # Of equally good paths, the last unit wins, which is silence.
        units = totals.shape[1] - 1 - totals[:, ::-1].argmax(axis=1)
        winners = np.arange(len(units)), units
        found = zip(starts[winners].tolist(), units.tolist(), totals[winners].tolist(), strict=True)
        boundaries.update(enumerate(found, now - len(units) + 1))
        # Whatever comes next, the best path will have its latest boundary at one of these.
        # Traced back, they all meet, and everything before that is settled.
        heads = {
            *starts[-1].tolist(),
            *range(max(now - SHORTEST_FRAMES + 1, SHORTEST_FRAMES), now + 1),
        }
        alive = {}
        while len(heads) > 1:
            heads.remove(latest := max(heads))
            alive[latest] = boundaries[latest]
            heads.add(boundaries[latest][0])
        meeting = heads.pop()
        settled = self._settle(meeting)
        self._boundaries = alive | {meeting: boundaries[meeting]}
        return settled

    def _settle(self, frame: int) -> list[Segment]:
        segments, end = [], frame
        while end > self._settled:
            start, unit, total = self._boundaries[end]
            if unit < len(self.sounds.labels):
                own = total - self._boundaries[start][2] + self._cost
                score = min(math.exp(own / (end - start) / STEPS_PER_NAT), 1.0)
                times = (self._origin + start) / FRAMES_PER_S, (self._origin + end) / FRAMES_PER_S
                segments.append(Segment(*times, self.sounds.labels[unit], score))
            end = start
        self._settled = frame
        return segments[::-1]


class SegmentStream:
    """Like `Stream`, but `push` and `flush` give the segments that have just been settled.

    Audio is gathered for `batch_ms` before it is decoded. Less gives a segment that much sooner,
    and takes more time.
    """

    def __init__(
        self,
        model: "SpeechModel",
        sample_rate: int = 16000,
        *,
        only: str | Iterable[str] | None = None,
        warp: float | None = None,
        batch_ms: int = BATCH_MS,
    ) -> None:
        self._decoder = SegmentDecoder(model, only)
        self._batches = BatchedStream(model, sample_rate, warp, batch_ms)
        self.stream = self._batches.stream

    def push(self, samples: Array) -> list[Segment]:
        frames = self._batches.push(samples)
        return [] if frames is None else self._decoder.push(frames)

    def flush(self) -> list[Segment]:
        return self._decoder.push(self._batches.flush()) + self._decoder.flush()


def find_segments(
    model: "SpeechModel",
    samples: Array,
    sample_rate: int = 16000,
    *,
    only: str | Iterable[str] | None = None,
    warp: float | None = None,
) -> list[Segment]:
    """The sounds in a whole clip."""
    decoder = SegmentDecoder(model, only)
    return decoder.push(model.analyse(samples, sample_rate, warp)) + decoder.flush()


def sliced(frames: Frames, start: int, end: int | None) -> Frames:
    return Frames(*(rows[start:end] for rows in frames))


def in_blocks(frames: Frames) -> Iterator[Frames]:
    """Pieces that are neither empty nor large, so that a search's memory stays flat."""
    count = len(frames.activity)
    for start in range(0, count, BLOCK_FRAMES):
        yield frames if count <= BLOCK_FRAMES else sliced(frames, start, start + BLOCK_FRAMES)
