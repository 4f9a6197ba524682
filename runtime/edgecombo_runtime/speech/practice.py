"""Feedback on one clip: which sound it is, how well a target was said, and where each phone lies.

Every function takes int16 samples or floats in [-1, 1]. `only` restricts the answer to an
exercise's sounds, and `warp` starts from a speaker's saved `Stream.warp`.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.alignment import align_frames, check_size
from edgecombo_runtime.speech.pooling import Answer, Score, classify_frames, score_frames
from edgecombo_runtime.speech.segments import FRAMES_PER_S, sliced
from edgecombo_runtime.speech.sounds import Sounds
from edgecombo_runtime.speech.stream import Frames

if TYPE_CHECKING:
    from edgecombo_runtime.speech.model import SpeechModel

Span = tuple[float, float]


class Phone(NamedTuple):
    """One aligned phone. The fields after `label` are as in `Score`."""

    start_s: float
    end_s: float
    label: str
    score: float
    heard: str | None
    rival: str | None
    rival_score: float


def classify(
    model: "SpeechModel",
    samples: Array,
    sample_rate: int = 16000,
    *,
    span_s: Span | None = None,
    only: str | Iterable[str] | None = None,
    warp: float | None = None,
) -> Answer:
    """The sound in a clip, or in the part of it between the two times of `span_s`."""
    sounds = Sounds(model, only)
    return classify_frames(sounds, [_within(model.analyse(samples, sample_rate, warp), span_s)])


def score(
    model: "SpeechModel",
    samples: Array,
    target: str,
    sample_rate: int = 16000,
    *,
    span_s: Span | None = None,
    only: str | Iterable[str] | None = None,
    warp: float | None = None,
) -> Score:
    """How well a clip, or the part of it in `span_s`, matches the sound `target`."""
    sounds = Sounds(model, only)
    target = sounds.find(target)
    frames = _within(model.analyse(samples, sample_rate, warp), span_s)
    return score_frames(sounds, [frames], target)


def align(
    model: "SpeechModel",
    samples: Array,
    phones: str | Iterable[str],
    sample_rate: int = 16000,
    *,
    warp: float | None = None,
) -> list[Phone]:
    """Find and score each of `phones`, in order. Pauses are found, listed or not."""
    sounds = Sounds(model)
    names = [name for name in sounds.split(phones) if name not in model.silence_labels]
    labels = [sounds.find(name) for name in names]
    if np.ndim(samples) and sample_rate > 0:
        check_size(-(-len(samples) * FRAMES_PER_S // sample_rate), len(labels))
    frames = model.analyse(samples, sample_rate, warp)
    columns = [sounds.labels.index(label) for label in labels]
    spans = align_frames(sounds.choices(frames), columns)
    aligned = []
    for label, (start, end) in zip(labels, spans, strict=True):
        scored = score_frames(sounds, [sliced(frames, start, end)], label)
        aligned.append(Phone(start / FRAMES_PER_S, end / FRAMES_PER_S, *scored))
    return aligned


def _within(frames: Frames, span_s: Span | None) -> Frames:
    if span_s is None:
        return frames
    duration_s = len(frames.activity) / FRAMES_PER_S
    if not (0 <= span_s[0] < span_s[1] and span_s[0] < duration_s):
        raise InputError(
            f"{span_s[0]:g} to {span_s[1]:g} s is no part of a clip of {duration_s:g} s"
        )
    start, end = (round(min(time, duration_s) * FRAMES_PER_S) for time in span_s)
    return sliced(frames, start, max(end, start + 1))
