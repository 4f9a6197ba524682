"""Feedback on one clip: which sound it is, how well a target was said, and where each phone lies.

Every function takes int16 samples or floats in [-1, 1]. `only` restricts the answer to an
exercise's sounds, and `warp` starts from a speaker's saved `Stream.warp`.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.assessment import Phone, judged_phones
from edgecombo_runtime.speech.goodness import measure
from edgecombo_runtime.speech.pooling import Answer, Score, classify_frames, score_frames
from edgecombo_runtime.speech.reading import align_readings, analyse_clip
from edgecombo_runtime.speech.scorer import Scorer
from edgecombo_runtime.speech.segments import FRAMES_PER_S, SHORTEST_FRAMES, sliced
from edgecombo_runtime.speech.sounds import Sounds
from edgecombo_runtime.speech.stream import Frames

if TYPE_CHECKING:
    from edgecombo_runtime.speech.model import SpeechModel

Span = tuple[float, float]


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
    return score_frames(Scorer(model), sounds, [frames], target)


def align(
    model: "SpeechModel",
    samples: Array,
    phones: str | Iterable[str],
    sample_rate: int = 16000,
    *,
    warp: float | None = None,
) -> list[Phone]:
    """Find and score each of `phones`, in order. Pauses are found, listed or not."""
    scorer = Scorer(model)
    sounds = scorer.curve.sounds
    names = [name for name in sounds.split(phones) if name not in model.silence_labels]
    # Each phone is a word of its own, so that a pause may follow any.
    words = [[[sounds.column_of(name)]] for name in names]
    if not words:
        raise InputError("there are no phones to align")
    shortfalls = scorer.curve.shortfalls(analyse_clip(model, samples, sample_rate, warp))
    (alignment,) = align_readings([(shortfalls, words)], may_skip=False)
    if alignment is None:
        subject = "a phone needs" if len(words) == 1 else f"{len(words)} phones need"
        raise InputError(
            f"{subject} at least {len(words) * SHORTEST_FRAMES / FRAMES_PER_S:g} s of audio, "
            f"and the clip has {len(shortfalls) / FRAMES_PER_S:g} s"
        )
    goodness = measure(shortfalls, alignment)
    return judged_phones(model.labels, alignment, goodness, scorer.phones(goodness))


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
