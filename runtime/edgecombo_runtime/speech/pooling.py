"""From a clip's frames, block by block, to one answer: which sound it is, and how good a one."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.speech.goodness import measure_alone
from edgecombo_runtime.speech.scorer import PASS_MARK, Scorer
from edgecombo_runtime.speech.segments import SHORTEST_FRAMES, sliced
from edgecombo_runtime.speech.sounds import NEAR_SHARE, Sounds
from edgecombo_runtime.speech.stream import Frames
from edgecombo_runtime.speech.trellis import LEAST_PROBABILITY

NEAREST_FRAMES = 8
SCORED_FRAMES = 3000
FIRST_FRAME_WEIGHT = 0.25


class Answer(NamedTuple):
    """`label` is None, and every probability zero, where the clip holds no sound of speech."""

    label: str | None
    probabilities: dict[str, float]


class Score(NamedTuple):
    """How well `target` was said, from 0 to 1, and the likeliest other sound with its probability.

    `heard` is the target if it was right, and else the rival. It is None for silence, and for
    speech that is like none of an exercise's sounds.
    """

    target: str
    score: float
    heard: str | None
    rival: str | None
    rival_score: float

    @property
    def ok(self) -> bool:
        return self.score >= PASS_MARK


def classify_frames(sounds: Sounds, blocks: Iterable[Frames]) -> Answer:
    pooled, _ = _pooled(sounds, blocks)
    ranked = {sounds.labels[i]: float(pooled[i]) for i in np.argsort(-pooled, kind="stable")}
    return Answer(next(iter(ranked)) if pooled.any() else None, ranked)


def score_frames(scorer: Scorer, sounds: Sounds, blocks: Iterable[Frames], target: str) -> Score:
    attempt = _Attempt(sounds)
    pooled, nearness = _pooled(sounds, map(attempt.keep, blocks))
    if not pooled.any():
        return Score(target, 0.0, None, None, 0.0)
    chances = dict(zip(sounds.labels, (pooled * nearness).tolist(), strict=True))
    own = chances.pop(target)
    rival = max(chances, key=chances.__getitem__, default=None)
    rival_score = max(chances.values(), default=0.0)
    shortfalls = scorer.curve.shortfalls(attempt.frames())
    score = float(scorer.phones(measure_alone(shortfalls, sounds.column_of(target)))[0])
    if sounds.is_exercise and own < rival_score:
        # An exercise is about telling its sounds apart, however near to each other they are.
        score *= own / rival_score
    heard = target if score >= PASS_MARK else rival if nearness > 0.5 else None
    return Score(target, score, heard, rival, rival_score)


class _Attempt:
    """The frames of a clip that are scored: its latest speech that is near the sounds."""

    def __init__(self, sounds: Sounds) -> None:
        self._sounds = sounds
        self._kept: list[Frames] = []

    def keep(self, block: Frames) -> Frames:
        speech = _rows(block, self._sounds.evidence(block)[0] > 0.5)
        self._kept = [sliced(Frames.joined([*self._kept, speech]), -SCORED_FRAMES, None)]
        return block

    def frames(self) -> Frames:
        (speech,) = self._kept
        activity, evidence = self._sounds.evidence(speech)
        shares = evidence.sum(axis=1) / activity
        return _rows(speech, shares >= min(NEAR_SHARE, np.sort(shares)[-NEAREST_FRAMES:][0]))


def _rows(frames: Frames, chosen: Array) -> Frames:
    return Frames(*(rows[chosen] for rows in frames))


def _pooled(sounds: Sounds, blocks: Iterable[Frames]) -> tuple[Array, float]:
    """Each sound's probability over the frames that are speech, or zeros if there are none; and
    how near that speech comes to these sounds at all, from 0 to 1.
    """
    # The weighted sums, and the same with each frame's weight times its place.
    logs, weight = np.zeros((2, len(sounds.labels))), np.zeros(2)
    nearest, frames, active_frames = np.zeros(0), 0, 0
    for block in blocks:
        activity, evidence = sounds.evidence(block)
        active = activity > 0.5
        evidence = evidence[active].astype(np.float64)
        totals = evidence.sum(axis=1)
        # A geometric mean, in which a frame counts by how sure it is: a sound's edges say little.
        places = active_frames + np.arange(len(totals))
        weights = evidence.max(axis=1) * np.array([np.ones(len(places)), places])
        logs += weights @ np.log(evidence / totals[:, None] + LEAST_PROBABILITY)
        weight += weights.sum(axis=1)
        # The frames nearest to the exercise decide, so that "sun" counts in one of s and sh.
        nearest = np.sort(np.concatenate([nearest, totals / activity[active]]))[-NEAREST_FRAMES:]
        frames += len(active)
        active_frames += len(totals)
    if active_frames < max(min(SHORTEST_FRAMES, frames / 4), 1):
        return np.zeros(len(sounds.labels)), 0.0
    # Late frames count more, since by then the model has heard the sound's length and glide.
    ramp = np.array([FIRST_FRAME_WEIGHT, 1 / active_frames])
    pooled = np.exp(ramp @ logs / (ramp @ weight))
    return pooled / pooled.sum(), min(float(nearest.mean()) / NEAR_SHARE, 1.0)
