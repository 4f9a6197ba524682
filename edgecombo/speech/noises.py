"""Sounds that are not speech, as power in each channel of the fine bank."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from edgecombo.data.sounds import read_sounds
from edgecombo.speech.graphs import fine_bank
from edgecombo.speech.utterances import NATS_A_DB, PACKING_STEP, pack
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS
from edgecombo_export.speech.frontend import CHANNEL_HZ, SAMPLE_RATE
from edgecombo_runtime.arrays import Array

OCTAVES = np.log2(CHANNEL_HZ / 1000)
STEADY_SECONDS = 14
MADE_UP_SOUNDS, MADE_UP_SECONDS = 400, 2.0
# Recorded noises take this share of the draws, where there are any.
RECORDED_SHARE = 0.75


def read_noises(folder: Path | None) -> list[Array]:
    """Each file's packed fine bank."""
    return [_packed(samples) for samples in (read_sounds(folder, SAMPLE_RATE) if folder else ())]


def steady_noise(frames: int, random: np.random.Generator) -> Array:
    """White to brown noise, perhaps muffled or with mains hum."""
    white, *hums = _steady_banks()
    rows = (random.integers(len(white)) + np.arange(frames)) % len(white)
    slope_db = -np.clip(random.uniform(-2, 7), 0, 6) * OCTAVES
    muffling_db = -np.maximum(OCTAVES - random.uniform(0, 6), 0) * 12
    noise: Array = white[rows] * np.exp((slope_db + muffling_db) * NATS_A_DB, dtype=np.float32)
    if random.random() < 0.3:
        hum = hums[random.integers(len(hums))][rows]
        noise += hum * float(noise.sum() / hum.sum() * np.exp(random.uniform(-2, 11)))
    return noise


def other_sound(frames: int, recorded: Sequence[Array], random: np.random.Generator) -> Array:
    """One of the `recorded` noises, or a made-up melody, alarm or knocking, looped."""
    if recorded and random.random() < RECORDED_SHARE:
        bank = recorded[int(random.integers(len(recorded)))]
    else:
        bank = _made_up_sound(int(random.integers(MADE_UP_SOUNDS)))
    rows = bank[(random.integers(len(bank)) + np.arange(frames)) % len(bank)]
    return np.asarray(np.exp(np.multiply(rows, PACKING_STEP, dtype=np.float32)))


def flicker(frames: int, random: np.random.Generator) -> Array:
    """How white noise's log power varies about its mean."""
    white = _steady_banks()[0]
    rows = np.log(white[random.integers(len(white) - frames) :][:frames])
    return np.asarray(rows - rows.mean(axis=0))


def _packed(samples: Array) -> Array:
    return pack(fine_bank(samples * (0.5 / np.abs(samples).max()))[:-LOOK_AHEAD_HOPS])


@cache
def _steady_banks() -> list[Array]:
    """White noise, and hum at 50 and 60 Hz with a few harmonics."""
    time = np.arange(STEADY_SECONDS * SAMPLE_RATE) / SAMPLE_RATE
    signals = [np.random.default_rng(0).normal(0, 0.1, len(time))]
    for hz, harmonics in ((50, 3), (50, 7), (60, 3), (60, 7)):
        partials = [np.sin(2 * np.pi * hz * n * time) / n / 10 for n in range(1, harmonics + 1)]
        signals.append(np.sum(partials, axis=0))
    return [np.expm1(fine_bank(signal)[10:-10]) for signal in signals]


@cache
def _made_up_sound(seed: int) -> Array:
    """A run of notes on one instrument, of chords, or of knocks."""
    random = np.random.default_rng(seed)
    samples = np.zeros(int(MADE_UP_SECONDS * SAMPLE_RATE), np.float32)
    beat_s, base_hz = np.exp(random.uniform(np.log([0.1, 150]), np.log([0.7, 1200])))
    time = np.arange(int(beat_s * random.uniform(0.6, 2) * SAMPLE_RATE), dtype=np.float32)
    time /= SAMPLE_RATE
    is_knock, voices = seed % 5 == 0, random.choice([1, 1, 2, 3])
    fading = random.uniform(20, 150) if is_knock else random.choice([0, 0, 3, 10])
    rise_s = 0.002 if is_knock else np.exp(random.uniform(*np.log([0.002, 0.1])))
    envelope = np.exp(-fading * time) * np.minimum(np.minimum(time, time[::-1]) / rise_s, 1)
    # An instrument's partials fall off evenly, where a voice's have formants.
    partials = np.arange(1, random.choice([1, 2, 3, 4, 6, 8, 12, 24]) + 1, random.choice([1, 1, 2]))
    strengths = (partials ** -random.uniform(0.5, 2)).astype(np.float32)
    wavering = time + random.choice([0, 0, 3e-4]) * np.sin(35 * time)
    for start in range(0, len(samples), int(beat_s * SAMPLE_RATE)):
        for hz in base_hz * 2 ** (random.integers(-5, 8, voices) / 12):
            if is_knock:
                ring = [1, -1.8 * np.cos(2 * np.pi * hz / SAMPLE_RATE), 0.81]
                note = lfilter([1], ring, random.normal(size=len(time)))
            else:
                phases = np.outer(2 * np.pi * hz * wavering, partials).astype(np.float32)
                note = np.sin(phases) @ (strengths * (hz * partials < SAMPLE_RATE / 2))
            samples[start:][: len(time)] += (note * envelope)[: len(samples) - start]
    return _packed(samples)
