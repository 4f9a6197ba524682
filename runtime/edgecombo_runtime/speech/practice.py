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
from edgecombo_runtime.speech.segments import FRAMES_PER_S, SHORTEST_FRAMES, sliced
from edgecombo_runtime.speech.sounds import NEAR_SHARE, Sounds
from edgecombo_runtime.speech.stream import Frames
from edgecombo_runtime.speech.trellis import LEAST_PROBABILITY

if TYPE_CHECKING:
    from edgecombo_runtime.speech.model import SpeechModel

NEAREST_FRAMES = 8

Span = tuple[float, float]


class Answer(NamedTuple):
    """`label` is None, and every probability zero, where the clip holds no sound of speech."""

    label: str | None
    probabilities: dict[str, float]


class Score(NamedTuple):
    """How well `target` was said, from 0 to 1, and the likeliest other sound with its score.

    `heard` is the likelier of the two. It is None for silence, and for speech that is like none of
    an exercise's sounds.
    """

    target: str
    score: float
    heard: str | None
    rival: str | None
    rival_score: float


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
    pooled = _pooled(sounds, _within(model.analyse(samples, sample_rate, warp), span_s))
    ranked = {sounds.labels[i]: float(pooled[i]) for i in np.argsort(-pooled, kind="stable")}
    return Answer(next(iter(ranked)) if pooled.any() else None, ranked)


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
    return score_frames(sounds, _within(model.analyse(samples, sample_rate, warp), span_s), target)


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
        scored = score_frames(sounds, sliced(frames, start, end), label)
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


def _pooled(sounds: Sounds, frames: Frames) -> Array:
    """Each sound's probability over the frames that are speech; zeros if there are none."""
    activity, evidence = sounds.evidence(frames)
    active = activity > 0.5
    if active.sum() < max(min(SHORTEST_FRAMES, len(active) / 4), 1):
        return np.zeros(len(sounds.labels))
    # A geometric mean, in which a frame counts by how sure it is: the edges of a sound say little.
    evidence = evidence[active].astype(np.float64)
    weights = evidence.max(axis=1) ** 2
    shares = evidence / evidence.sum(axis=1, keepdims=True)
    pooled: Array = np.exp(weights @ np.log(shares + LEAST_PROBABILITY) / weights.sum())
    pooled /= pooled.sum()
    return pooled


def score_frames(sounds: Sounds, frames: Frames, target: str) -> Score:
    """As `score`, for frames that a stream has already given."""
    pooled = _pooled(sounds, frames)
    if not pooled.any():
        return Score(target, 0.0, None, None, 0.0)
    activity, evidence = sounds.evidence(frames)
    shares = (evidence.sum(axis=1) / np.maximum(activity, 0.5))[activity > 0.5]
    # The frames nearest to the exercise decide, so that "sun" counts in an exercise of s and sh.
    nearness = min(float(np.sort(shares)[-NEAREST_FRAMES:].mean()) / NEAR_SHARE, 1.0)
    scores = dict(zip(sounds.labels, (pooled * nearness).tolist(), strict=True))
    own = scores.pop(target)
    rival = max(scores, key=scores.__getitem__, default=None)
    rival_score = max(scores.values(), default=0.0)
    heard = target if own >= rival_score else rival
    return Score(target, own, heard if nearness > 0.5 else None, rival, rival_score)
