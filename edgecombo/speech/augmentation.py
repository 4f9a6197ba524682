"""An utterance as another speaker, microphone and room might have given it.

Everything is done on the fine bank, so a fresh copy costs far less than learning from it does.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from edgecombo.speech.utterances import UNLABELLED, Utterance, fine_bank
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS
from edgecombo_export.speech.frontend import CHANNEL_HZ, CHANNELS, SAMPLE_RATE, channel_of
from edgecombo_export.speech.warping import interpolation, piecewise
from edgecombo_runtime.arrays import Array

NATS_A_DB = np.log(10) / 10
OCTAVES = np.log2(CHANNEL_HZ / 1000)
# Smooth curves over the channels, from which random colours and formant shifts are mixed.
RIPPLES = np.cos(np.arange(1, 7)[:, None] * np.linspace(0, np.pi, CHANNELS))
NOISE_SECONDS = 14
# A sound must last this many hops for a speaker to be able to hold it.
HOLDABLE_HOPS = 12


class Example(NamedTuple):
    """Rows as in `Utterance`. The voice's formants were multiplied by `scale`."""

    fine: Array
    truth: Array
    sounding: Array
    scale: float = 1.0


@dataclass(frozen=True)
class Augmentation:
    """Spreads are standard deviations, and shares are of utterances."""

    scale_spread: float = 0.06
    formant_spread_channels: float = 0.3
    tempo_spread: float = 0.08
    gain_db: tuple[float, float] = (-25.0, 8.0)
    tilt_spread_db_an_octave: float = 0.7
    ripple_spread_db: float = 0.6
    noise_share: float = 0.3
    snr_db: tuple[float, float] = (13.0, 38.0)
    hold_share: float = 0.06
    cut_share: float = 0.06
    background_share: float = 0.04

    def __call__(self, utterance: Utterance, random: np.random.Generator) -> Example:
        frames = self._timeline(utterance, random)
        # Row i + 1 is the window centred on frame i.
        after = np.arange(1, LOOK_AHEAD_HOPS) + frames[-1] + 1
        fine = utterance.fine[np.concatenate([frames[:1], frames + 1, after])]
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
        return Example(fine, utterance.truth[frames], utterance.sounding[frames], scale)

    def background(self, frames: int, label: int, random: np.random.Generator) -> Example:
        """Steady noise of any loudness, which may start or stop in digital silence."""
        power = _noise(frames + LOOK_AHEAD_HOPS, np.exp(random.uniform(0, 25)), random)
        power *= self._colour(0, random)
        start, end = np.sort(random.integers(-frames, 2 * frames, 2).clip(0))
        power[start:end] *= random.choice([0, 1, 1])
        return Example(np.log1p(power), np.full(frames, label, np.int16), np.zeros(frames, bool))

    def _timeline(self, utterance: Utterance, random: np.random.Generator) -> Array:
        """The frames to play: at another tempo, perhaps cut short, perhaps with a sound held."""
        truth = utterance.truth
        start, end = 0, len(truth)
        labelled = np.flatnonzero(truth != UNLABELLED)
        if random.random() < self.cut_share:
            start = labelled[random.integers(len(labelled)) // 3]
        step = np.exp(random.normal(0, self.tempo_spread))
        frames = np.arange(start, end - 0.5, step).round().astype(int)
        if random.random() < self.hold_share:
            frames = _with_sound_held(frames, utterance, random)
        return frames

    def _colour(self, gain_db: float, random: np.random.Generator) -> Array:
        tilt = random.normal(0, self.tilt_spread_db_an_octave) * OCTAVES
        ripple = random.normal(0, self.ripple_spread_db, len(RIPPLES)) @ RIPPLES
        return np.exp((gain_db + tilt + ripple) * NATS_A_DB, dtype=np.float32)


def _with_sound_held(frames: Array, utterance: Utterance, random: np.random.Generator) -> Array:
    """Wander about the middle of one long sound, for up to three seconds."""
    truth = utterance.truth[frames]
    edges = np.flatnonzero(np.diff(truth, prepend=-2, append=-2))
    starts, lengths = edges[:-1], np.diff(edges)
    holdable = np.flatnonzero((lengths >= HOLDABLE_HOPS) & utterance.sounding[frames[starts]])
    if not len(holdable):
        return frames
    chosen = random.choice(holdable)
    middle, reach = starts[chosen] + lengths[chosen] // 2, lengths[chosen] // 6
    steps = np.cumsum(random.uniform(0, 1.5, int(np.exp(random.uniform(3, 5.7)))))
    held = frames[middle + np.rint(reach * np.sin(steps / reach)).astype(int)]
    # A label can run on into a pause, and a held pause is no sound.
    if np.exp(utterance.fine[frames[middle] + 1]).sum() < utterance.power / 300:
        return frames
    return np.concatenate([frames[:middle], held, frames[middle:]])


def _noise(frames: int, power: float, random: np.random.Generator) -> Array:
    """White to brown noise, perhaps muffled or with mains hum, of this power over all channels."""
    white, *hums = _noise_banks()
    rows = (random.integers(len(white)) + np.arange(frames)) % len(white)
    slope_db = -np.clip(random.uniform(-1, 7), 0, 6) * OCTAVES
    muffling_db = -np.maximum(OCTAVES - random.uniform(0, 6), 0) * 12
    noise = white[rows] * np.exp((slope_db + muffling_db) * NATS_A_DB, dtype=np.float32)
    if random.random() < 0.2:
        hum = hums[random.integers(len(hums))][rows]
        noise += hum * float(noise.sum() / hum.sum() * np.exp(random.uniform(-2, 8)))
    return np.asarray(noise * float(power * frames / noise.sum()))


@cache
def _noise_banks() -> list[Array]:
    """The channels' power for white noise, and for hum at 50 and 60 Hz with a few harmonics."""
    time = np.arange(NOISE_SECONDS * SAMPLE_RATE) / SAMPLE_RATE
    signals = [np.random.default_rng(0).normal(0, 0.1, len(time))]
    for hz, harmonics in ((50, 3), (50, 7), (60, 3), (60, 7)):
        signals.append(
            sum(np.sin(2 * np.pi * hz * n * time) / n / 10 for n in range(1, harmonics + 1))
        )
    return [np.expm1(fine_bank(signal.astype(np.float32))[10:-10]) for signal in signals]
