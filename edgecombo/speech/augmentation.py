"""An utterance as another speaker, microphone and room might have given it.

Everything is done on the fine bank, so a fresh copy costs far less than learning from it does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from edgecombo.speech.graphs import fine_bank
from edgecombo.speech.utterances import (
    HOPS_A_SECOND,
    PACKING_STEP,
    UNLABELLED,
    Utterance,
)
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS
from edgecombo_export.speech.frontend import CHANNEL_HZ, CHANNELS, SAMPLE_RATE, channel_of
from edgecombo_export.speech.warping import interpolation, piecewise
from edgecombo_runtime.arrays import Array

NATS_A_DB = np.log(10) / 10
OCTAVES = np.log2(CHANNEL_HZ / 1000)
# Smooth curves over the channels, from which random colours and formant shifts are mixed.
RIPPLES = np.cos(np.arange(1, 7)[:, None] * np.linspace(0, np.pi, CHANNELS))
BANK_SECONDS = 14
# A sound must last this many hops for a speaker to be able to hold it.
HOLDABLE_HOPS = 8
AUDIBLE_DB = 6
# A held hiss is the hardest sound to tell from steady noise, so it is held more often.
HISS_ODDS = 3
# Long enough for the slowest memory to settle.
HOLD_SECONDS, NOISE_SECONDS = (0.8, 4.5), (0.5, 8.0)
# Only one held frame in so many has a label. They are all alike, and would outweigh real speech.
HOLD_LABEL_STEP = 3
ALONE_SHARE = 0.5


class Example(NamedTuple):
    """Rows as in `Utterance`. The voice's formants were multiplied by `scale`."""

    fine: Array
    truth: Array
    sounding: Array
    scale: float = 1.0


@dataclass(frozen=True)
class Augmentation:
    """Spreads are standard deviations, and shares are of utterances."""

    scale_spread: float = 0.07
    formant_spread_channels: float = 0.6
    tempo_spread: float = 0.06
    gain_db: tuple[float, float] = (-25.0, 8.0)
    tilt_spread_db_an_octave: float = 0.7
    ripple_spread_db: float = 0.6
    noise_share: float = 0.4
    snr_db: tuple[float, float] = (12.0, 34.0)
    holds_a_minute: float = 4.0
    cut_share: float = 0.06
    noises_a_minute: float = 2.5

    def __call__(
        self, utterance: Utterance, priors: Sequence[float], random: np.random.Generator
    ) -> Example:
        """`priors` are the labels' shares of the corpus."""
        frames = self._timeline(utterance, random)
        held = slice(0)
        if random.random() < self.holds_a_minute * len(frames) / (60 * HOPS_A_SECOND):
            frames, held = _with_sound_held(frames, utterance, priors, random)
            if held.stop and random.random() < ALONE_SHARE:
                frames, held = _alone(frames, held, utterance, random)
        # Row i + 1 is the window centred on frame i.
        after = np.arange(1, LOOK_AHEAD_HOPS) + frames[-1] + 1
        fine = utterance.fine[np.concatenate([frames[:1], frames + 1, after])]
        if held.stop:
            _steady(fine[1:][held], random)
        scale = float(np.exp(random.normal(0, self.scale_spread)))
        positions = channel_of(piecewise(CHANNEL_HZ, scale))
        positions = positions + random.normal(0, self.formant_spread_channels, 6) @ RIPPLES
        power = np.exp(fine @ interpolation(positions))
        power -= 1
        if random.random() < self.noise_share:
            snr = np.exp(random.uniform(*self.snr_db) * NATS_A_DB)
            power += _noise(len(power), utterance.power / snr, random)
        power *= self._colour(random.uniform(*self.gain_db), random)
        power += 1
        fine = np.log(power, out=power)
        truth = utterance.truth[frames]
        truth[held][np.arange(len(truth[held])) % HOLD_LABEL_STEP > 0] = UNLABELLED
        return Example(fine, truth, utterance.sounding[frames], scale)

    def background(self, label: int, random: np.random.Generator) -> Example:
        """Steady noise of any loudness, which may start or stop in digital silence."""
        frames = _hops(NOISE_SECONDS, random)
        power = _noise(frames + LOOK_AHEAD_HOPS, np.exp(random.uniform(3, 25)), random)
        power *= self._colour(0, random)
        start, end = np.sort(random.integers(-frames, 2 * frames, 2).clip(0))
        power[start:end] *= random.choice([0, 1, 1])
        return Example(np.log1p(power), np.full(frames, label, np.int16), np.zeros(frames, bool))

    def _timeline(self, utterance: Utterance, random: np.random.Generator) -> Array:
        """The frames to play: at another tempo, and perhaps from the middle of a sound."""
        start = 0
        if random.random() < self.cut_share:
            labelled = np.flatnonzero(utterance.truth != UNLABELLED)
            start = labelled[random.integers(len(labelled)) // 3]
        step = np.exp(random.normal(0, self.tempo_spread))
        return np.arange(start, len(utterance.truth) - 0.5, step).round().astype(int)

    def _colour(self, gain_db: float, random: np.random.Generator) -> Array:
        tilt = random.normal(0, self.tilt_spread_db_an_octave) * OCTAVES
        ripple = random.normal(0, self.ripple_spread_db, len(RIPPLES)) @ RIPPLES
        return np.asarray(np.exp((gain_db + tilt + ripple) * NATS_A_DB, dtype=np.float32))


def _hops(seconds: tuple[float, float], random: np.random.Generator) -> int:
    """A length between these two, more often short than long."""
    return int(HOPS_A_SECOND * np.exp(random.uniform(*np.log(seconds))))


def _with_sound_held(
    frames: Array, utterance: Utterance, priors: Sequence[float], random: np.random.Generator
) -> tuple[Array, slice]:
    """Wander about the middle of one long sound. Gives the frames, and which of them are held."""
    truth = utterance.truth[frames]
    edges = np.flatnonzero(np.diff(truth, prepend=-2, append=-2))
    starts, lengths = edges[:-1], np.diff(edges)
    middles = starts + lengths // 2
    # A label can run on into a pause, and a held pause is no sound.
    levels = utterance.packed[:-LOOK_AHEAD_HOPS].mean(axis=1) * PACKING_STEP
    audible = levels[frames[middles]] > np.quantile(levels, 0.05) + AUDIBLE_DB * NATS_A_DB
    holdable = (lengths >= HOLDABLE_HOPS) & utterance.sounding[frames[middles]] & audible
    if not holdable.any():
        return frames, slice(0)
    odds = holdable * np.where(_is_hiss(utterance.packed[frames[middles] + 1]), HISS_ODDS, 1)
    # A rare sound is as likely as a common one to be held in an exercise.
    odds = odds / np.take(priors, truth[middles], mode="clip")
    chosen = random.choice(len(odds), p=odds / odds.sum())
    middle, reach = middles[chosen], lengths[chosen] // 5
    steps = np.cumsum(random.uniform(0, 1.5, _hops(HOLD_SECONDS, random)))
    held = frames[middle + np.rint(reach * np.sin(steps / reach)).astype(int)]
    return np.insert(frames, middle, held), slice(middle, middle + len(held))


def _alone(
    frames: Array, held: slice, utterance: Utterance, random: np.random.Generator
) -> tuple[Array, slice]:
    """The held sound between two pauses, as in a speech exercise."""
    sounding = np.flatnonzero(utterance.sounding)
    before, after = frames[frames < sounding[0] - 3], frames[frames > sounding[-1] + 3]
    before, after = before[: random.integers(70)], after[-random.integers(1, 30) :]
    sound = frames[held]
    return np.concatenate([before, sound, after]), slice(len(before), len(before) + len(sound))


def _steady(fine: Array, random: np.random.Generator) -> None:
    """A few frames, repeated, lack a real sound's flicker: a hiss flickers as noise does."""
    mean, white = fine.mean(axis=0), _noise_banks()[0]
    flicker = np.log(white[random.integers(len(white) - len(fine)) :][: len(fine)])
    flicker -= flicker.mean(axis=0)
    is_hiss = bool(_is_hiss(mean))
    fine += min(random.uniform(0, 2 + is_hiss), 1) * (mean - fine)
    fine += random.uniform(*((0.7, 1.1) if is_hiss else (0, 0.5))) * flicker
    np.maximum(fine, 0, out=fine)


def _is_hiss(fine: Array) -> Array:
    high, low = fine[..., CHANNEL_HZ > 2500], fine[..., CHANNEL_HZ < 1000]
    return np.asarray(high.max(axis=-1) > low.max(axis=-1))


def _noise(frames: int, power: float, random: np.random.Generator) -> Array:
    """White to brown noise, perhaps muffled or with mains hum, of this power over all channels."""
    white, *hums = _noise_banks()
    rows = (random.integers(len(white)) + np.arange(frames)) % len(white)
    slope_db = -np.clip(random.uniform(-2, 7), 0, 6) * OCTAVES
    muffling_db = -np.maximum(OCTAVES - random.uniform(0, 6), 0) * 12
    noise = white[rows] * np.exp((slope_db + muffling_db) * NATS_A_DB, dtype=np.float32)
    if random.random() < 0.3:
        hum = hums[random.integers(len(hums))][rows]
        noise += hum * float(noise.sum() / hum.sum() * np.exp(random.uniform(-2, 11)))
    return np.asarray(noise * float(power * frames / noise.sum()))


@cache
def _noise_banks() -> list[Array]:
    """The channels' power for white noise, and for hum at 50 and 60 Hz with a few harmonics."""
    time = np.arange(BANK_SECONDS * SAMPLE_RATE) / SAMPLE_RATE
    signals = [np.random.default_rng(0).normal(0, 0.1, len(time))]
    for hz, harmonics in ((50, 3), (50, 7), (60, 3), (60, 7)):
        partials = [np.sin(2 * np.pi * hz * n * time) / n / 10 for n in range(1, harmonics + 1)]
        signals.append(np.sum(partials, axis=0))
    return [np.expm1(fine_bank(signal.astype(np.float32))[10:-10]) for signal in signals]
