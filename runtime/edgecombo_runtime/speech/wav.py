"""WAV files and pipes that hold integer or float samples.

The standard library's `wave` seeks, trusts the lengths in the header, and reads neither floats
nor padded samples nor, before Python 3.12, the extensible header.
"""

import re
import struct
from typing import BinaryIO, NamedTuple

import numpy as np

from edgecombo_runtime.arrays import Array

SIGNATURE = re.compile(rb"(RIFF|RF64|BW64).{4}WAVE", re.DOTALL)
SIGNATURE_BYTES = 12
_INTEGER, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_SAMPLE_BYTES = {_INTEGER: (1, 2, 3, 4), _FLOAT: (4, 8)}
_MAX_HEADER_CHUNKS, _MAX_CHUNK_BYTES = 1000, 1 << 26
# A chunk's name and a length under 16 MB, or a tag that a music player appended.
_METADATA = re.compile(rb"\0?([\w ]{4}...\0|ID3[\2-\4]|TAG|APETAGEX)", re.DOTALL)
METADATA_BYTES = 9


class Layout(NamedTuple):
    """How samples lie in bytes. With `padded`, each has 24 bits in 4 bytes."""

    sample_rate: int
    channels: int
    sample_bytes: int = 2
    is_float: bool = False
    padded: bool = False

    @property
    def frame_bytes(self) -> int:
        return self.channels * self.sample_bytes


def read_header(file: BinaryIO) -> tuple[Layout | None, int] | None:
    """Read from after the signature to the first sample, without seeking.

    Gives the layout, which compressed samples lack, and the bytes of audio that the header claims.
    A damaged header gives None.
    """
    layout, long_size = None, 0
    for _ in range(_MAX_HEADER_CHUNKS):
        chunk = file.read(8)
        name, size = chunk[:4], int.from_bytes(chunk[4:], "little")
        if len(chunk) == 8 and name == b"data":
            return layout, long_size or size
        if len(chunk) < 8 or size > _MAX_CHUNK_BYTES:
            break
        body = file.read(size + size % 2)
        if name == b"fmt " and len(body) >= 16:
            layout = _layout(body)
        elif name == b"ds64":
            long_size = int.from_bytes(body[8:16], "little")
    return None


def starts_metadata(data: bytes) -> bool:
    """Whether what follows the audio that a header claims is metadata, and not more audio.

    A recorder that is cut off, or that writes to a pipe, leaves a length that is too short.
    """
    return bool(_METADATA.match(data))


def _layout(chunk: bytes) -> Layout | None:
    coding, channels, sample_rate, _, frame_bytes, bits = struct.unpack_from("<HHIIHH", chunk)
    if coding == _EXTENSIBLE:
        coding = int.from_bytes(chunk[24:26], "little")
    padded = bits == 24 and frame_bytes == 4 * channels
    sample_bytes = 4 if padded else (bits + 7) // 8
    if not channels or sample_bytes not in _SAMPLE_BYTES.get(coding, ()):
        return None
    return Layout(sample_rate, channels, sample_bytes, coding == _FLOAT, padded)


class PcmDecoder:
    """Turns one recording's bytes, whole frames at a time, into float32 (samples, channels)."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._high_aligned = False

    def decode(self, data: bytes) -> Array:
        layout = self._layout
        if layout.is_float:
            with np.errstate(over="ignore", invalid="ignore"):
                samples = np.frombuffer(data, f"<f{layout.sample_bytes}").astype(np.float32)
        else:
            integers = self._integers(data)
            samples = integers.astype(np.float32)
            samples *= np.float32(2.0 ** (1 - 8 * integers.itemsize))
        return samples.reshape(-1, layout.channels)

    def _integers(self, data: bytes) -> Array:
        """Signed, and filling their type."""
        size = self._layout.sample_bytes
        if size == 1:
            return (np.frombuffer(data, np.uint8) ^ np.uint8(128)).view(np.int8)
        if size == 3:
            widened = np.zeros((len(data) // 3, 4), np.uint8)
            widened[:, 1:] = np.frombuffer(data, np.uint8).reshape(-1, 3)
            return widened.view("<i4").ravel()
        integers: Array = np.frombuffer(data, f"<i{size}")
        if not self._layout.padded:
            return integers
        # ALSA leaves the top byte empty or a copy of the sign; other programs leave the lowest.
        shifted: Array = integers << 8
        if not self._high_aligned and not (integers & 0xFF).any():
            self._high_aligned = bool(((shifted >> 8 != integers) & (integers >> 24 != 0)).any())
        return integers if self._high_aligned else shifted
