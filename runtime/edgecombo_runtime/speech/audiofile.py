"""Audio files as blocks of mono samples. Plain WAV needs no extra; libsndfile reads the rest."""

import os
import wave
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError, MissingExtraError
from edgecombo_runtime.speech.samples import SAMPLE_RATES

BLOCK_SAMPLES = 1 << 18
# Float recorders and lossy decoders overshoot full scale, but not by 24 dB.
LARGEST_SAMPLE = 16.0


class AudioFile:
    """The header is read at once, the samples on demand. No file is held open in between."""

    sample_rate: int
    channels: int
    length: int

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._sample_bytes = 0  # stays zero unless the file is plain WAV
        if self.path.exists() and not self.path.is_file():
            raise InputError(f"cannot read the audio {self.path}: it is not an ordinary file")
        try:
            self._read_plain_header()
        except OSError as error:
            raise InputError(f"cannot read the audio {self.path}: {error.strerror}") from error
        if not self._sample_bytes:
            with self._open_soundfile() as file:
                self.sample_rate, self.channels = file.samplerate, file.channels
                self.length = file.frames
        if self.sample_rate not in SAMPLE_RATES:
            raise InputError(
                f"{self.path} has a sample rate of {self.sample_rate} Hz; "
                f"{SAMPLE_RATES[0]:,} to {SAMPLE_RATES[-1]:,} can be read"
            )

    @property
    def duration_s(self) -> float:
        return self.length / self.sample_rate

    def blocks(self, channel: int | None = None) -> Iterator[Array]:
        """Float32 in [-1, 1] at the file's own rate: one channel, or the mean of all."""
        for block in self._plain_blocks() if self._sample_bytes else self._soundfile_blocks():
            yield as_mono(block) if channel is None else np.ascontiguousarray(block[:, channel])

    def read(self, channel: int | None = None) -> Array:
        return np.concatenate([np.zeros(0, np.float32), *self.blocks(channel)])

    def _read_plain_header(self) -> None:
        # `wave` raises RuntimeError for a chunk that is longer than the file.
        not_plain = suppress(wave.Error, EOFError, RuntimeError)
        with self.path.open("rb") as raw, not_plain, wave.open(raw) as file:
            if file.getnframes() and file.getsampwidth() <= 4:
                self.sample_rate, self.channels = file.getframerate(), file.getnchannels()
                self._sample_bytes, self._data_offset = file.getsampwidth(), raw.tell()
                # A recorder that was interrupted leaves a header that promises more.
                present = self.path.stat().st_size - self._data_offset
                self.length = min(file.getnframes(), present // self._sample_bytes // self.channels)

    def _plain_blocks(self) -> Iterator[Array]:
        step = max(1, BLOCK_SAMPLES // self.channels)
        with self.path.open("rb") as file:
            file.seek(self._data_offset)
            for start in range(0, self.length, step):
                count = min(step, self.length - start) * self.channels
                data = file.read(count * self._sample_bytes)
                yield from_pcm(data, self._sample_bytes).reshape(-1, self.channels)

    def _soundfile_blocks(self) -> Iterator[Array]:
        step = max(1, BLOCK_SAMPLES // self.channels)
        with self._open_soundfile() as file:
            try:
                while len(block := file.read(step, "float32", always_2d=True)):
                    if not np.abs(block).max() <= LARGEST_SAMPLE:
                        raise InputError(
                            f"{self.path} holds samples that are not numbers or lie far outside "
                            "[-1, 1]; if they are 16-bit values, divide them by 32768"
                        )
                    yield np.clip(block, -1, 1, out=block)
            except RuntimeError as error:
                raise InputError(f"the audio in {self.path} is damaged: {error}") from error

    def _open_soundfile(self) -> Any:
        try:
            import soundfile
        except (ImportError, OSError) as error:
            raise MissingExtraError(
                f"{self.path} is not a plain PCM WAV file; to read other audio, "
                "run: pip install soundfile soxr"
            ) from error
        try:
            return soundfile.SoundFile(self.path if os.name == "nt" else os.fsencode(self.path))
        except (soundfile.LibsndfileError, TypeError) as error:  # TypeError: headerless .raw
            raise InputError(
                f"{self.path} is damaged, or is not audio of a kind that can be read "
                "(WAV, FLAC, Ogg, MP3, AIFF, uncompressed NIST SPHERE)"
            ) from error


def as_mono(block: Array) -> Array:
    """The mean of (samples, channels). Adding columns is much quicker than `mean` on short rows."""
    first, *others = block.T
    mono: Array = sum(others, first) / np.float32(block.shape[1]) if others else first
    return mono


def from_pcm(data: bytes, sample_bytes: int) -> Array:
    """WAV's integer samples as float32 in [-1, 1]."""
    if sample_bytes == 1:
        return (np.frombuffer(data, np.uint8) - np.float32(128)) / np.float32(128)
    if sample_bytes == 3:
        widened = np.zeros((len(data) // 3, 4), np.uint8)
        widened[:, 1:] = np.frombuffer(data, np.uint8).reshape(-1, 3)
        return from_pcm(widened.tobytes(), 4)
    samples = np.frombuffer(data, f"<i{sample_bytes}").astype(np.float32)
    samples *= np.float32(2.0 ** (1 - 8 * sample_bytes))
    return samples
