"""An utterance as another speaker, microphone and place might have given it.

All but the room is done on the fine bank, so a fresh copy costs far less than learning from it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from edgecombo.speech.noises import OCTAVES, flicker, other_sound, steady_noise
from edgecombo.speech.timelines import Timeline, is_hiss, random_hops
from edgecombo.speech.utterances import (
    HOPS_A_SECOND,
    NATS_A_DB,
    PACKING_STEP,
    UNLABELLED,
    Utterance,
)
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS
from edgecombo_export.speech.frontend import CHANNEL_HZ, CHANNELS, OVERSAMPLING, channel_of
from edgecombo_export.speech.warping import interpolation, piecewise
from edgecombo_runtime.arrays import Array

# Smooth curves over the channels, from which random colours and formant shifts are mixed.
RIPPLES = np.cos(np.arange(1, 7)[:, None] * np.linspace(0, np.pi, CHANNELS))
CHILD_SCALES, SLOW_TEMPOS = (1.08, 1.25), (0.6, 0.85)
# Where narrow audio ends: 8 kHz files mostly, then telephone lines, 11 kHz files and lossy codecs.
CUT_OFFS_HZ = (3850, 3850, 3850, 3850, 3850, 3400, 3400, 5300, 7000)
LEAST_BANDWIDTH_HZ = 4000
BACKGROUND_SECONDS = (0.5, 8.0)
# Only one held frame in so many has a label. They are all alike, and would outweigh real speech.
HOLD_LABEL_STEP = 2
HELD_ALONE_SHARE = 0.5


class Example(NamedTuple):
    """Rows as in `Utterance`. The voice's formants were multiplied by `scale`."""

    fine: Array
    truth: Array
    sounding: Array
    scale: float = 1.0


@dataclass(frozen=True)
class Augmentation:
    """Spreads are standard deviations, and shares are of utterances.

    `noises` are recorded ones, from `read_noises`.
    """

    scale_spread: float = 0.07
    child_share: float = 0.08
    formant_spread_channels: float = 0.6
    tempo_spread: float = 0.06
    slow_share: float = 0.12
    trimmed_share: float = 0.85
    cut_share: float = 0.06
    gain_db: tuple[float, float] = (-25.0, 8.0)
    tilt_spread_db_an_octave: float = 0.7
    ripple_spread_db: float = 0.6
    room_share: float = 0.33
    narrow_share: float = 0.17
    steady_share: float = 0.25
    steady_snr_db: tuple[float, float] = (8.0, 34.0)
    other_share: float = 0.35
    other_snr_db: tuple[float, float] = (3.0, 22.0)
    words_a_minute: float = 12.0
    holds_a_minute: float = 2.0
    backgrounds_a_minute: float = 2.5
    noises: Sequence[Array] = ()

    def with_more_exercises(self) -> Augmentation:
        """For the last pass: held sounds and melodies are rare, and soon forgotten."""
        holds, backgrounds = self.holds_a_minute, self.backgrounds_a_minute
        return replace(self, holds_a_minute=2.5 * holds, backgrounds_a_minute=1.6 * backgrounds)

    def examples(
        self, utterance: Utterance, timeline: Timeline, background: int, random: np.random.Generator
    ) -> Iterator[Example]:
        """The utterance; then perhaps single words or a held sound from it, or no speech at all."""
        rates = self.words_a_minute, self.holds_a_minute, self.backgrounds_a_minute
        words, holds, backgrounds = random.poisson(
            np.multiply(rates, len(utterance.truth) / (60 * HOPS_A_SECOND))
        )
        frames = self._whole(utterance, timeline, random)
        if holds and timeline.has_steady_sound:
            yield self._with_sound_held(utterance, timeline, frames, random)
        else:
            yield self.played(utterance, frames, random)
        for _ in range(words * timeline.has_words):
            yield self.played(utterance, timeline.word(random), random)
        for _ in range(backgrounds):
            yield self._background(background, random)

    def played(
        self,
        utterance: Utterance,
        frames: Array,
        random: np.random.Generator,
        held: slice = slice(0),
    ) -> Example:
        """These frames of the utterance, in a new voice and place."""
        packed = utterance.packed
        if random.random() < self.room_share and utterance.in_rooms:
            packed = utterance.in_rooms[int(random.integers(len(utterance.in_rooms)))]
        # Row i + 1 is the window centred on frame i.
        rows = np.concatenate(
            [frames[:1], frames + 1, frames[-1] + np.arange(2, LOOK_AHEAD_HOPS + 1)]
        )
        fine = np.multiply(packed[rows], PACKING_STEP, dtype=np.float32)
        if held.stop:
            _steady(fine[1:][held], random)
        _soften_cuts(fine, rows)
        scale = float(np.exp(random.normal(0, self.scale_spread)))
        if random.random() < self.child_share and utterance.recording.group != "child":
            scale = random.uniform(*CHILD_SCALES)
        positions = channel_of(piecewise(CHANNEL_HZ, scale))
        positions = positions + random.normal(0, self.formant_spread_channels, 6) @ RIPPLES
        power = np.exp(fine @ interpolation(positions))
        power -= 1
        if random.random() < self.steady_share:
            noise = steady_noise(len(power), random)
            power += _at_level(noise, utterance.power, -random.uniform(*self.steady_snr_db))
        if random.random() < self.other_share:
            noise = other_sound(len(power), self.noises, random)
            power += _at_level(noise, utterance.power, -random.uniform(*self.other_snr_db))
        fine = self._recorded(power, random.uniform(*self.gain_db), random)
        truth = utterance.truth[frames]
        truth[held][np.arange(len(truth[held])) % HOLD_LABEL_STEP > 0] = UNLABELLED
        return Example(fine, truth, utterance.sounding[frames], scale)

    def _whole(
        self, utterance: Utterance, timeline: Timeline, random: np.random.Generator
    ) -> Array:
        """The frames to play: at another tempo, and perhaps from the middle of a sound."""
        start, end = 0, len(utterance.truth)
        if random.random() < self.trimmed_share:
            start, end = timeline.trimmed(random)
        if random.random() < self.cut_share:
            start += int(random.integers(end - start)) // 3
        tempo = float(np.exp(random.normal(0, self.tempo_spread)))
        if timeline.is_sentence and random.random() < self.slow_share:
            tempo = random.uniform(*SLOW_TEMPOS)
        return np.arange(start, end - 0.5, tempo).round().astype(int)

    def _with_sound_held(
        self, utterance: Utterance, timeline: Timeline, frames: Array, random: np.random.Generator
    ) -> Example:
        """In its sentence, or alone between pauses as in a speech exercise."""
        middle, sound = timeline.held(random)
        before, after = frames[frames < middle], frames[frames >= middle]
        if random.random() < HELD_ALONE_SHARE:
            before, after = timeline.pause(70, random), timeline.pause(30, random)
        # A quiet hiss must stay above any noise, or it could not be told from that noise.
        quiet = replace(self, other_share=0, narrow_share=0, steady_snr_db=(28.0, 40.0))
        held = slice(len(before), len(before) + len(sound))
        return quiet.played(utterance, np.concatenate([before, sound, after]), random, held)

    def _background(self, label: int, random: np.random.Generator) -> Example:
        """No speech, at any loudness. It may start or stop in digital silence."""
        frames = random_hops(BACKGROUND_SECONDS, random)
        rows, level = frames + LOOK_AHEAD_HOPS, float(np.exp(random.uniform(3, 25)))
        power = _at_level(steady_noise(rows, random), level, 0)
        if random.random() < 0.5:
            # Melodies are the nearest to speech, so they get more than their usual share.
            sound = other_sound(rows, self.noises if random.random() < 0.45 else (), random)
            power = _at_level(sound, np.exp(random.uniform(14, 25)), 0) + power / level**0.6
        start, end = np.sort(random.integers(-frames, 2 * frames, 2).clip(0))
        power[start:end] *= random.choice([0, 1, 1])
        fine = self._recorded(power, 0, random)
        return Example(fine, np.full(frames, label, np.int16), np.zeros(frames, bool))

    def _recorded(self, power: Array, gain_db: float, random: np.random.Generator) -> Array:
        """The fine bank through a microphone of random colour, and perhaps a narrow channel."""
        tilt = random.normal(0, self.tilt_spread_db_an_octave) * OCTAVES
        ripple = random.normal(0, self.ripple_spread_db, len(RIPPLES)) @ RIPPLES
        gains = np.exp((gain_db + tilt + ripple) * NATS_A_DB)
        # Half of all narrow audio has been rounded to 16 bits again, which leaves a faint hiss.
        floor = np.ones(CHANNELS, np.float32)
        if random.random() < self.narrow_share:
            cut_off_hz = random.choice(CUT_OFFS_HZ) * random.uniform(0.97, 1.03)
            gains *= _below(cut_off_hz) + np.exp(random.uniform(-28, -16))
            if cut_off_hz < 3600:
                gains *= 1.001 - _below(random.uniform(200, 350))
            floor += random.choice([0, 1]) * np.sqrt(CHANNEL_HZ / 4000)
        power *= gains.astype(np.float32)
        power += floor
        return np.asarray(np.log(power, out=power))


_AMOUNTS = (field.name for field in fields(Augmentation) if field.type is float)
UNCHANGED = replace(Augmentation(gain_db=(0, 0)), **dict.fromkeys(_AMOUNTS, 0))  # type: ignore[arg-type]


def conditions(noises: Sequence[Array]) -> dict[str, Augmentation]:
    """The hard places in which members are compared, one change at a time."""
    return {
        "telephone": replace(UNCHANGED, narrow_share=1),
        "room": replace(UNCHANGED, room_share=1),
        "noise": replace(UNCHANGED, other_share=1, other_snr_db=(10, 10), noises=noises),
    }


def _at_level(noise: Array, power: float, relative_db: float) -> Array:
    """With this mean power over all channels, times `relative_db`."""
    return noise * float(power * np.exp(relative_db * NATS_A_DB) * len(noise) / noise.sum())


def _below(hz: float) -> Array:
    """The share of each triangular filter that lies below a frequency."""
    x = ((channel_of(hz) - np.arange(CHANNELS)) / OVERSAMPLING).clip(-1, 1)
    return np.asarray(0.5 + x - x * np.abs(x) / 2)


def _soften_cuts(fine: Array, rows: Array) -> None:
    """Where frames that were far apart now meet, no window could change so suddenly."""
    for cut in np.flatnonzero(np.abs(np.diff(rows)) > 8):
        fine[cut : cut + 2] = np.array([[0.7, 0.3], [0.3, 0.7]]) @ fine[cut : cut + 2]


def _steady(fine: Array, random: np.random.Generator) -> None:
    """A few frames, repeated, lack a real sound's flicker: a hiss flickers as noise does."""
    mean = fine.mean(axis=0)
    hisses = bool(is_hiss(mean))
    fine += min(random.uniform(0, 2 + hisses), 1) * (mean - fine)
    fine += random.uniform(*((0.7, 1.1) if hisses else (0, 0.5))) * flicker(len(fine), random)
    # People blow harder when they hold a hiss than when they pass through it.
    fine += hisses * random.uniform(0, 12) * NATS_A_DB * (1 - _below(700))
    np.maximum(fine, 0, out=fine)
