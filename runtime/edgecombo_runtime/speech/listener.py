"""From live audio to the events that `listen` shows. They do not depend on the chunks' sizes."""

import math
from collections import deque
from typing import Any

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.speech.model import SpeechModel
from edgecombo_runtime.speech.pooling import score_frames
from edgecombo_runtime.speech.scorer import Scorer
from edgecombo_runtime.speech.segments import FRAMES_PER_S, Segment, SegmentDecoder, sliced
from edgecombo_runtime.speech.sounds import Sounds
from edgecombo_runtime.speech.spotting import Detection, Spotter
from edgecombo_runtime.speech.stream import Frames

UPDATE_FRAMES = 5
LEADING_SOUNDS = 5
# An attempt at the target ends with this many quiet updates, and is scored on its last 30 s.
PAUSE_UPDATES = 4
ATTEMPT_UPDATES = 600

Event = dict[str, Any]


class Listener:
    def __init__(
        self, model: SpeechModel, sample_rate: int, only: str | None, target: str | None
    ) -> None:
        self._model, self._rate, self._target = model, sample_rate, target
        self._stream = model.stream(sample_rate)
        self._decoder = SegmentDecoder(model, only)
        self._sounds = Sounds(model, only)
        self._scorer = Scorer(model)
        self._samples = np.zeros(0, np.float32)
        self._frames = self._stream.push_frames(self._samples)
        self._frame = 0
        self._attempt: deque[Frames] = deque(maxlen=ATTEMPT_UPDATES)
        self._quiet_updates = 0

    def start(self, input_buffer_ms: int) -> Event:
        parts = {
            "buffer": input_buffer_ms + 1000 * UPDATE_FRAMES // FRAMES_PER_S,
            "resampler": self._stream.delay_ms - self._model.look_ahead_ms,
            "look_ahead": self._model.look_ahead_ms,
        }
        delay_ms = {"total": sum(parts.values()), **parts}
        event = {"event": "start", "sample_rate": self._rate, "delay_ms": delay_ms}
        return event | {"sounds": self._sounds.labels, "target": self._target}

    def push(self, samples: Array, overrun: bool = False) -> list[Event]:
        """`overrun` says that samples were lost before these."""
        self._samples = np.concatenate([self._samples, samples])
        lost = [{"event": "overrun", "time_s": self._frame / FRAMES_PER_S}] if overrun else []
        return lost + self._updates(self._stream.push_frames(samples), UPDATE_FRAMES)

    def flush(self) -> list[Event]:
        events = self._updates(self._stream.flush_frames(), 1)
        return events + list(map(_segment, self._decoder.flush())) + self._end_attempt()

    def _updates(self, new: Frames, least_frames: int) -> list[Event]:
        waiting = Frames.joined([self._frames, new])
        events = []
        while len(waiting.activity) >= least_frames:
            frames = sliced(waiting, 0, UPDATE_FRAMES)
            waiting = sliced(waiting, UPDATE_FRAMES, None)
            events += [update := self._update(frames), *map(_segment, self._decoder.push(frames))]
            if self._target is not None:
                events += self._follow_attempt(frames, update["activity"] > 0.5)
        self._frames = waiting
        return events

    def _update(self, frames: Frames) -> Event:
        first = self._frame * self._rate // FRAMES_PER_S
        self._frame += len(frames.activity)
        count = self._frame * self._rate // FRAMES_PER_S - first
        samples, self._samples = self._samples[:count], self._samples[count:]
        *scores, _ = self._sounds.choices(frames).mean(axis=0).tolist()
        by_label = dict(zip(self._sounds.labels, scores, strict=True))
        leading = sorted(by_label, key=by_label.__getitem__, reverse=True)[:LEADING_SOUNDS]
        event: Event = {
            "event": "update",
            "time_s": self._frame / FRAMES_PER_S,
            "level_db": round(10 * math.log10(float(samples @ samples) / count + 1e-10), 1),
            "warp": round(float(frames.warp[-1]), 3),
            "activity": round(float(frames.activity.mean()), 3),
            "sounds": {label: round(by_label[label], 3) for label in leading},
        }
        if self._target is not None:
            curve, column = self._scorer.curve, self._sounds.column_of(self._target)
            score = float(curve.scores(column, curve.shortfalls(frames)[:, column].mean()))
            if self._sounds.is_exercise:
                score *= by_label[self._target] / by_label[leading[0]] if max(scores) else 0
            event["score"] = round(score * min(2 * event["activity"], 1), 3)
        return event

    def _follow_attempt(self, frames: Frames, active: bool) -> list[Event]:
        self._quiet_updates = 0 if active else self._quiet_updates + 1
        if active or self._attempt:
            self._attempt.append(frames)
        return self._end_attempt() if self._quiet_updates == PAUSE_UPDATES else []

    def _end_attempt(self) -> list[Event]:
        if not self._attempt or self._target is None:
            return []
        scored = score_frames(
            self._scorer, self._sounds, [Frames.joined(self._attempt)], self._target
        )
        self._attempt.clear()
        event = {"event": "attempt", "time_s": self._frame / FRAMES_PER_S}
        return [event | _rounded(scored._asdict())]


class PhraseListener:
    """As `Listener`, with the phrases that a `Spotter` finds as its only news."""

    def __init__(self, spotter: Spotter, sample_rate: int) -> None:
        self._spotter, self._rate, self._samples = spotter, sample_rate, 0

    def start(self, input_buffer_ms: int) -> Event:
        thresholds = _rounded(self._spotter.thresholds)
        return {"event": "start", "sample_rate": self._rate, "thresholds": thresholds}

    def push(self, samples: Array, overrun: bool = False) -> list[Event]:
        lost = [{"event": "overrun", "time_s": self._samples / self._rate}] if overrun else []
        self._samples += len(samples)
        return lost + list(map(_detection, self._spotter.push(samples)))

    def flush(self) -> list[Event]:
        return list(map(_detection, self._spotter.flush()))


def _detection(detection: Detection) -> Event:
    return {"event": "detection", **_rounded(detection._asdict())}


def _segment(segment: Segment) -> Event:
    return {"event": "segment", **_rounded(segment._asdict())}


def _rounded(fields: Event) -> Event:
    return {key: round(v, 3) if isinstance(v, float) else v for key, v in fields.items()}
