"""Where the sound lies in a clip that has one label for all of it."""

from collections.abc import Mapping
from statistics import median_high

import numpy as np
from scipy import ndimage, signal

from edgecombo_runtime.arrays import Array

RATE = 16000
HOP = 160
# Audio this far below the clip's peak level is background.
AUDIBLE_DB = 35.0
# Louder audio is background only if it is a steady noise floor, this far below the sound.
LEAST_CONTRAST_DB = 8.0
LEAST_CONTRAST_IN_SPREADS = 5.0
SHORTEST_PAUSE_HOPS = 10

_ABOVE_HUM = signal.butter(4, 150, "highpass", fs=RATE, output="sos")


def sounding_spans(samples: Array) -> list[tuple[float, float]]:
    """Start and end in seconds of each sound in 16 kHz audio; none if it is all zeros."""
    if len(samples) < 3 * HOP:
        return [(0.0, len(samples) / RATE)] if samples.any() else []
    filtered = signal.sosfilt(_ABOVE_HUM, samples - samples.mean())
    # A weak fricative may stand out of a room's rumble only in the treble.
    for band in (filtered, np.diff(filtered, prepend=0)):
        levels = _levels_db(band)
        if levels.max() < -120:
            return []
        sounding = levels > _threshold_db(levels)
        if sounding.mean() < 0.9:
            break
    runs: list[list[int]] = []
    for start, end in np.flatnonzero(np.diff(sounding, prepend=0, append=0)).reshape(-1, 2):
        if runs and start - runs[-1][1] < SHORTEST_PAUSE_HOPS:
            runs[-1][1] = int(end)
        else:
            runs.append([int(start), int(end)])
    # A breath or a knock is much weaker than the sound, or much shorter.
    masses = [float(np.sum(10 ** (levels[start:end] / 20))) for start, end in runs]
    return [
        (start * HOP / RATE, (end * HOP if end < len(levels) else len(samples)) / RATE)
        for (start, end), mass in zip(runs, masses, strict=True)
        if mass > 0.1 * max(masses)
    ]


def faint_clips(peaks: Mapping[str, float]) -> list[str]:
    """The clips of one label whose peak is so far below the median that they may be empty."""
    least = median_high(peaks.values()) * 10 ** (-AUDIBLE_DB / 20)
    return [name for name, peak in peaks.items() if peak < least]


def _levels_db(samples: Array) -> Array:
    power = np.square(samples[: len(samples) // HOP * HOP]).reshape(-1, HOP).mean(axis=1)
    levels: Array = ndimage.median_filter(10 * np.log10(power + 1e-14), 3, mode="mirror")
    return levels


def _threshold_db(levels: Array) -> float:
    audible = float(levels.max() - AUDIBLE_DB)
    ordered = np.sort(levels[levels > audible])
    if len(ordered) < 8:
        return audible
    # Otsu's split of the levels into a quiet and a loud class.
    sizes = np.arange(1, len(ordered))
    between = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (sizes * sizes[::-1])
    quiet, loud = np.split(ordered, [int(between.argmax()) + 1])
    low, floor, high = np.percentile(quiet, [25, 50, 75])
    contrast = np.median(loud) - floor
    if len(quiet) < 4 or contrast < max(
        LEAST_CONTRAST_DB, LEAST_CONTRAST_IN_SPREADS * (high - low)
    ):
        return audible
    return float(floor + max(0.3 * contrast, 4.0))
