"""A recording's bandwidth: the frequency above which it holds nothing.

Telephone audio ends near 4 kHz, and still does once it is resampled to a higher rate. Speech and
room noise fade gradually with frequency, but a low-pass filter leaves a cliff in the long-term
spectrum, and the spectrum never rises again above it. The bandwidth is where that cliff is.
A crude resampler leaves a mirror image of the telephone band instead, which is looked for too.
"""

import sys
from collections.abc import Callable

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.speech.samples import as_float

BIN_HZ = 62.5
# A cliff falls by this much within this width.
CLIFF_DB, CLIFF_HZ = 24, 750
# A vowel's spectrum can fall as steeply below this; no telephone codec cuts so low.
LOWEST_HZ = 3000
# The bins just below 4 kHz, and how closely their mirror image must follow them.
TELEPHONE_HZ, MIRRORED_BINS, MIRROR_CORRELATION = 4000, np.arange(2, 14), 0.6
# Resamplers and codecs give up the top of a band, which costs a model little.
TOLERATED_SHARE = 0.8
# Frames with less than this mean square (-70 dBFS) are too quiet to show a cliff.
AUDIBLE_POWER = 1e-7
# Audible frames, of 16 ms each: the fewest that tell anything, and enough to stop measuring.
LEAST_FRAMES, ENOUGH_FRAMES = 12, 250


class BandwidthMeter:
    """Measures the first few seconds of sound that are pushed, and then costs nothing."""

    def __init__(self, sample_rate: int) -> None:
        self._sample_rate = sample_rate
        self._size = round(sample_rate / BIN_HZ)
        # Its side lobes are low enough that loud vowels do not fill an empty band.
        self._window = np.kaiser(self._size, 12)
        self._spectra: list[Array] = []
        self._pending = np.empty(0, np.float32)
        self._frames = 0

    @property
    def settled(self) -> bool:
        return self._frames >= ENOUGH_FRAMES

    @property
    def hertz(self) -> float:
        """Half the sample rate, unless the sound so far is seen to end below that."""
        if self._frames < LEAST_FRAMES:
            return self._sample_rate / 2
        spectra = np.concatenate(self._spectra)
        cliff = _cliff_bin(spectra.sum(axis=0))
        hertz = self._sample_rate * (cliff / self._size if cliff else 0.5)
        return TELEPHONE_HZ if hertz > TELEPHONE_HZ and _is_mirrored(spectra) else hertz

    def push(self, samples: Array) -> None:
        """Mono int16, or floats in [-1, 1]."""
        step = 4 * ENOUGH_FRAMES * self._size
        for start in range(0, len(samples), step):
            if self.settled:
                return
            block = np.concatenate([self._pending, as_float(samples[start : start + step])])
            whole = len(block) - len(block) % self._size
            frames, self._pending = block[:whole].reshape(-1, self._size), block[whole:]
            audible = frames[frames.var(axis=1) > AUDIBLE_POWER]
            if count := min(len(audible), ENOUGH_FRAMES - self._frames):
                spread = audible[np.arange(count) * len(audible) // count]
                self._spectra.append(np.abs(np.fft.rfft(spread * self._window)) ** 2 + 1e-20)
                self._frames += count


def _cliff_bin(power: Array) -> int | None:
    loudest_above = np.maximum.accumulate(10 * np.log10(power[::-1]))[::-1]
    width, lowest = round(CLIFF_HZ / BIN_HZ), round(LOWEST_HZ / BIN_HZ)
    fall = (loudest_above[:-width] - loudest_above[width:])[lowest:]
    if fall.max(initial=0) < CLIFF_DB:
        return None
    top = loudest_above[lowest + fall.argmax()]
    return int(np.count_nonzero(loudest_above > top - CLIFF_DB / 2))


def _is_mirrored(spectra: Array) -> bool:
    """Whether, frame by frame, the spectrum's fine detail is the same on both sides of 4 kHz."""
    centre = round(TELEPHONE_HZ / BIN_HZ)
    if centre + MIRRORED_BINS[-1] >= spectra.shape[1]:
        return False
    detail = np.diff(np.log(spectra[:, [centre - MIRRORED_BINS, centre + MIRRORED_BINS]]))
    below, above = (detail - detail.mean(axis=0)).swapaxes(0, 1)
    norms = np.linalg.norm(below) * np.linalg.norm(above)
    return bool(np.vdot(below, above) > MIRROR_CORRELATION * norms)


def bandwidth_hz(samples: Array, sample_rate: int) -> float:
    """The bandwidth of one recording."""
    meter = BandwidthMeter(sample_rate)
    meter.push(samples)
    return meter.hertz


def bandwidth_note(hertz: float, min_bandwidth_hz: float) -> str | None:
    """One line for the user, if audio of `hertz` is narrower than any that a model was taught."""
    if hertz >= TOLERATED_SHARE * min_bandwidth_hz:
        return None
    return (
        f"The audio holds nothing above {hertz / 1000:.1f} kHz, and the model was trained on a "
        f"bandwidth of {min_bandwidth_hz / 1000:.1f} kHz or more: expect more errors, most of all "
        "in sounds such as s and f."
    )


def _to_standard_error(note: str) -> None:
    print(note, file=sys.stderr)


class BandwidthCheck(BandwidthMeter):
    """A meter that tells the user, once, if the audio is too narrow for the model."""

    def __init__(
        self,
        sample_rate: int,
        min_bandwidth_hz: float,
        tell: Callable[[str], None] = _to_standard_error,
    ) -> None:
        super().__init__(sample_rate)
        self._min_bandwidth_hz, self._tell, self._finished = min_bandwidth_hz, tell, False

    def push(self, samples: Array) -> None:
        if not self._finished:
            super().push(samples)
            if self.settled:
                self.finish()

    def finish(self) -> None:
        """Call at the end of the audio, which may have been too short to settle the meter."""
        if not self._finished and (note := bandwidth_note(self.hertz, self._min_bandwidth_hz)):
            self._tell(note)
        self._finished = True
