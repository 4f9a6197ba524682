"""Listening for phrases in an endless stream."""

import warnings
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.speech.batching import BatchedStream
from edgecombo_runtime.speech.peaks import SETTLE_FRAMES, Peaks, due, track, unbeaten
from edgecombo_runtime.speech.phrases import Phrases, Texts
from edgecombo_runtime.speech.phrasesearch import SCALE, PhraseSearch, unpacked
from edgecombo_runtime.speech.reading import Pronouncing
from edgecombo_runtime.speech.segments import FRAMES_PER_S, in_blocks
from edgecombo_runtime.speech.stream import Frames

if TYPE_CHECKING:
    from edgecombo_runtime.speech.model import SpeechModel

BATCH_MS = 50


class Detection(NamedTuple):
    """Times count from the start of the stream. `score` is from 0 to 1."""

    text: str
    start_s: float
    end_s: float
    score: float


class PhraseDecoder:
    """Finds phrases in a stream's `Frames`."""

    def __init__(self, phrases: Phrases) -> None:
        self._phrases = phrases
        self._search = PhraseSearch(phrases.spotting_graph())
        self._bars = phrases.spotting_thresholds * SCALE
        self._now: int
        self.reset()

    def push(self, frames: Frames) -> list[Detection]:
        found = []
        for block in in_blocks(frames):
            totals = self._search.advance(self._phrases.curve.shortfalls(block))
            is_over = totals > self._bars
            end = self._now + len(totals)
            if self._now < self._open_until or is_over.any():
                found += self._follow(totals, is_over)
            self._now = end
        return found

    def flush(self) -> list[Detection]:
        """End the utterance. Times go on counting from where it ended."""
        now = self._now
        totals = np.tile(self._bars - SCALE, (SETTLE_FRAMES, 1))
        found = self._follow(totals, totals > self._bars)
        self.reset()
        self._now = self._tracked = self._origin = now
        return found

    def reset(self) -> None:
        self._search.reset()
        self._peaks = Peaks(*np.zeros((3, len(self._bars))))
        self._now = self._tracked = self._origin = self._open_until = 0

    def _follow(self, totals: Array, is_over: Array) -> list[Detection]:
        """Peaks are tracked only at the frames where one may change or fall due."""
        nats, lengths = unpacked(totals)
        heights = nats - self._phrases.spotting_thresholds + 1
        found = []
        for index, any_over in enumerate(np.logical_or.reduce(is_over, 1)):
            now = self._now + index + 1
            if any_over:
                self._open_until = now + SETTLE_FRAMES
            elif now > self._open_until:
                continue
            height, start, end = self._peaks
            idle, self._tracked = now - 1 - self._tracked, now
            peaks = Peaks(height, start + idle, end + idle) if idle else self._peaks
            self._peaks = track(np, peaks, heights[index], lengths[index])
            if (ready := due(np, self._peaks)).any():
                found += self._detections(ready & unbeaten(np, self._peaks, self._phrases.lifts))
        return found

    def _detections(self, chosen: Array) -> list[Detection]:
        phrases, (heights, starts, ends) = self._phrases, self._peaks
        scores = phrases.scores(heights - 1 + phrases.spotting_thresholds)
        return [
            Detection(
                phrases.texts[index],
                max(self._tracked - int(starts[index]), self._origin) / FRAMES_PER_S,
                (self._tracked - int(ends[index])) / FRAMES_PER_S,
                float(scores[index]),
            )
            for index in np.flatnonzero(chosen)
        ]


class Spotter:
    """Reports each of `phrases` soon after it has been said. For one thread.

    Without `phrases`, it listens for those in the model's file. A higher `sensitivity`, from 0 to
    1, misses fewer and gives more false alarms. `notes` names the phrases that are too short to be
    safe, and each is also a warning unless `warn` is off.
    """

    def __init__(
        self,
        model: "SpeechModel",
        phrases: Texts = None,
        sample_rate: int = 16000,
        *,
        pronunciations: Pronouncing = None,
        sensitivity: float | None = None,
        warp: float | None = None,
        warn: bool = True,
    ) -> None:
        known = Phrases(model, phrases, pronunciations, sensitivity)
        self.phrases, self.notes = known.texts, known.notes
        thresholds = known.scores(known.spotting_thresholds).tolist()
        self.thresholds: dict[str, float] = dict(zip(known.texts, thresholds, strict=True))
        self._decoder = PhraseDecoder(known)
        self._batches = BatchedStream(model, sample_rate, warp, BATCH_MS)
        self.stream = self._batches.stream
        for note in self.notes if warn else []:
            warnings.warn(note, stacklevel=2)

    def push(self, samples: Array) -> list[Detection]:
        """Take int16 samples, or floats in [-1, 1], of any length."""
        frames = self._batches.push(samples)
        return [] if frames is None else self._decoder.push(frames)

    def flush(self) -> list[Detection]:
        """End the utterance, and give what was held back. Times go on counting."""
        return self._decoder.push(self._batches.flush()) + self._decoder.flush()

    def reset(self) -> None:
        """Start again, at time 0 and with a new speaker."""
        self._batches.reset()
        self._decoder.reset()
