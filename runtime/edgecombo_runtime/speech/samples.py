"""What a stream accepts as audio, and how it comes to the model's rate."""

from functools import cache
from math import ceil
from typing import Any

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError, MissingExtraError

INT16_SCALE = np.array(1 / 32768, np.float32)
# Decoders and resamplers overshoot 1 a little. Floats at int16 scale overshoot it by far more.
PEAK_LIMIT = 4.0
# Float recorders and lossy decoders overshoot full scale, but not by 24 dB.
LARGEST_SAMPLE = 16.0
SAMPLE_RATES = range(4_000, 384_001)


def checked(samples: Any) -> Array:
    """The samples as a one-dimensional array of int16, or of floats that can be sound."""
    array: Array = samples
    if type(samples) is not np.ndarray or samples.ndim != 1:
        array = _one_dimensional(samples)
    if array.dtype.kind == "f":
        # On a short chunk, `argmax` takes a fraction of the time of `max`. Both find NaN.
        peak = max(array.item(array.argmax()), -array.item(array.argmin())) if len(array) else 0
        if peak <= PEAK_LIMIT:
            return array
        if not np.isfinite(peak):
            raise InputError("samples hold NaN or infinity")
        raise InputError(
            f"float samples must lie in [-1, 1], and these reach {peak:g}: "
            "divide by 32768, or pass them as int16"
        )
    if array.dtype.char != "h":
        raise InputError(f"samples must be int16, or float in [-1, 1], not {array.dtype}")
    return array


def _one_dimensional(samples: Any) -> Array:
    if isinstance(samples, bytes | bytearray):
        raise InputError("samples are bytes: pass numpy.frombuffer(samples, numpy.int16)")
    array: Array = np.asarray(samples)
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != 1:
        raise InputError(
            f"samples must be mono, with shape (n,), not {array.shape}: "
            "pick one channel of stereo audio, or average them"
        )
    return array


def clipped(block: Array, source: object) -> Array:
    """Float samples from a file or pipe, cut to [-1, 1] in place."""
    if not np.abs(block).max(initial=0) <= LARGEST_SAMPLE:
        raise InputError(
            f"{source} holds samples that are not numbers or lie far outside [-1, 1]; "
            "if they are 16-bit values, divide them by 32768"
        )
    np.clip(block, -1, 1, out=block)
    return block


def as_float(samples: Array) -> Array:
    if samples.dtype.kind != "i":
        return np.ascontiguousarray(samples, np.float32)
    floats = samples.astype(np.float32)
    floats *= INT16_SCALE
    return floats


def open_resampler(from_rate: int, to_rate: int) -> Any:
    """A soxr stream, or None where the rates are equal."""
    if from_rate == to_rate:
        return None
    if from_rate not in SAMPLE_RATES:
        raise InputError(f"the sample rate must be 4,000 to 384,000 Hz, not {from_rate!r}")
    try:
        import soxr
    except ImportError as error:
        raise MissingExtraError(
            f"audio at {from_rate} Hz must be resampled to {to_rate} Hz, which needs soxr: "
            "pip install soxr"
        ) from error
    return soxr.ResampleStream(from_rate, to_rate, 1, dtype="float32")


@cache
def resampler_delay_ms(from_rate: int, to_rate: int) -> int:
    """The most audio that soxr holds back. Its block sizes set that, so it is measured."""
    resampler = open_resampler(from_rate, to_rate)
    if resampler is None:
        return 0
    chunk = np.zeros(int(from_rate) // 1000, np.float32)
    given = np.cumsum([len(resampler.resample_chunk(chunk)) for _ in range(1000)])
    # A sample may wait until the end of the next chunk.
    taken = len(chunk) * np.arange(2, len(given) + 2) - 1
    return ceil(1000 * float((taken / from_rate - given / to_rate).max()))
