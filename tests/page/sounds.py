"""What the tests say to the page."""

import numpy as np
from scipy import signal

RATE = 48000
AWKWARD = "</script><img src=x> hello"
BANDS_HZ = {"s": (5000, 12000), "sh": (2200, 5500)}


def in_a_room(samples, after_s=1.0):
    padded = np.pad(samples, (int(0.4 * RATE), int(after_s * RATE)))
    return padded + np.random.default_rng(0).normal(0, 5e-4, len(padded))


def hiss(sound, duration_s, after_s=1.0):
    band = signal.butter(4, BANDS_HZ[sound], "band", fs=RATE, output="sos")
    noise = signal.sosfilt(band, np.random.default_rng(1).normal(size=int(duration_s * RATE)))
    return in_a_room(0.05 * noise / noise.std(), after_s)
