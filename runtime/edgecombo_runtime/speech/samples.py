"""What a stream accepts as audio, and how it comes to the model's rate."""

from typing import Any

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError, MissingExtraError

INT16_SCALE = np.array(1 / 32768, np.float32)
# Decoders and resamplers overshoot 1 a little. Floats at int16 scale overshoot it by far more.
PEAK_LIMIT = 4.0
SAMPLE_RATES = range(4_000, 384_001)


def checked(samples: Any) -> Array:
    """The samples as a one-dimensional array of int16 or of sound floats."""
    if isinstance(samples, bytes | bytearray):
        raise InputError("samples are bytes: pass numpy.frombuffer(samples, numpy.int16)")
    array: Array = np.asarray(samples)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(
            f"samples must be mono, with shape (n,), not {array.shape}: "
            "pick one channel of stereo audio, or average them"
        )
    if array.dtype.kind == "i" and array.dtype.itemsize == 2:
        return array
    if array.dtype.kind != "f":
        raise InputError(f"samples must be int16, or float in [-1, 1], not {array.dtype}")
    peak = max(array.max(initial=0), -array.min(initial=0))
    if not np.isfinite(peak):
        raise InputError("samples hold NaN or infinity")
    if peak > PEAK_LIMIT:
        raise InputError(
            f"float samples must lie in [-1, 1], and these reach {peak:g}: "
            "divide by 32768, or pass them as int16"
        )
    return array


def as_float(samples: Array) -> Array:
    floats: Array = np.ascontiguousarray(samples, np.float32)
    return floats * INT16_SCALE if samples.dtype.kind == "i" else floats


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
