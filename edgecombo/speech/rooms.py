"""What a room and an overloaded microphone do to a waveform."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.signal import lfilter, oaconvolve

from edgecombo.data.sounds import read_sounds
from edgecombo_export.speech.frontend import SAMPLE_RATE
from edgecombo_runtime.arrays import Array

LONGEST_ECHO_S = 1.5
# Made-up rooms: the time that sound takes to fade by 60 dB, and the direct sound over the echo.
FADING_S, DIRECT_DB = (0.15, 1.0), (-4.0, 16.0)
RECORDED_SHARE = 0.75
CLIPPED_SHARE, CLIPPING_DB = 0.15, (4.0, 20.0)


def read_rooms(folder: Path | None) -> list[Array]:
    """Impulse responses, each from just before its direct sound, so that it delays nothing."""
    rooms = []
    for samples in read_sounds(folder, SAMPLE_RATE) if folder else ():
        direct = int(np.argmax(np.abs(samples) >= np.abs(samples).max() / 2))
        rooms.append(samples[max(direct - 16, 0) :][: int(LONGEST_ECHO_S * SAMPLE_RATE)].copy())
    return rooms


def in_a_room(samples: Array, rooms: Sequence[Array], random: np.random.Generator) -> Array:
    """In one of the recorded `rooms` or a made-up one, at times clipped, and as loud as before."""
    is_clipped = random.random() < CLIPPED_SHARE
    heard = samples
    if not is_clipped or random.random() < 0.5:
        is_recorded = rooms and random.random() < RECORDED_SHARE
        room = rooms[int(random.integers(len(rooms)))] if is_recorded else made_up_room(random)
        heard = oaconvolve(samples, room)[: len(samples)]
    if is_clipped:
        limit = np.abs(heard).max() * 10 ** (-random.uniform(*CLIPPING_DB) / 20)
        heard = heard.clip(-limit, limit)
    return np.asarray(heard * (np.linalg.norm(samples) / (np.linalg.norm(heard) + 1e-9)))


def made_up_room(random: np.random.Generator) -> Array:
    """The direct sound, then noise that fades, and fades sooner in the treble."""
    fading_s = np.exp(random.uniform(*np.log(FADING_S)))
    time = np.arange(int(fading_s * SAMPLE_RATE)) / SAMPLE_RATE
    noise = random.normal(size=len(time)) * (time > random.uniform(0.002, 0.012))
    bass = lfilter([0.4], [1, -0.6], noise)
    decay = 10 ** (-3 * time / fading_s)
    room = bass * decay + (noise - bass) * decay ** random.uniform(1, 2)
    room[0] = np.linalg.norm(room) * 10 ** (random.uniform(*DIRECT_DB) / 20)
    return np.asarray(room, np.float32)
