"""Audio files as blocks of mono samples.

Uncompressed WAV needs no extra. libsndfile reads the studio formats, and FFmpeg, through PyAV,
those of phones and browsers.
"""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError, MissingExtraError
from edgecombo_runtime.speech import wav
from edgecombo_runtime.speech.channels import Downmix
from edgecombo_runtime.speech.containers import CONTAINERS, HEAD_BYTES, Container, identify
from edgecombo_runtime.speech.samples import SAMPLE_RATES, clipped

BLOCK_SAMPLES = 1 << 18
# libsndfile gives a length above this if the header does not say.
_UNKNOWN_LENGTH = 1 << 40
# So few bytes after the audio that a WAV header claims are likelier junk than more audio.
_PADDING_BYTES = 4096


class _Reader(Protocol):
    sample_rate: int
    channels: int

    @property
    def length(self) -> int: ...

    def blocks(self, samples: int) -> Iterator[Array]:
        """Float32 (samples, channels) in [-1, 1], about that many at a time."""


class AudioFile:
    """The header is read at once, the samples on demand. No file is held open in between."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        if self.path.exists() and not self.path.is_file():
            raise InputError(f"cannot read the audio {self.path}: it is not an ordinary file")
        try:
            self._reader = _open_reader(self.path)
        except OSError as error:
            raise InputError(f"cannot read the audio {self.path}: {error.strerror}") from error
        self.sample_rate, self.channels = self._reader.sample_rate, self._reader.channels
        if self.sample_rate not in SAMPLE_RATES:
            raise InputError(
                f"{self.path} has a sample rate of {self.sample_rate} Hz; "
                f"{SAMPLE_RATES[0]:,} to {SAMPLE_RATES[-1]:,} can be read"
            )

    @property
    def length(self) -> int:
        return self._reader.length

    @property
    def duration_s(self) -> float:
        return self.length / self.sample_rate

    def blocks(self, channel: int | None = None) -> Iterator[Array]:
        """Float32 in [-1, 1] at the file's own rate: one channel, or all mixed down."""
        downmix = Downmix(self.channels)
        for block in self._reader.blocks(max(1, BLOCK_SAMPLES // self.channels)):
            yield downmix.mono(block) if channel is None else block[:, channel].copy()

    def read(self, channel: int | None = None) -> Array:
        return np.concatenate([np.zeros(0, np.float32), *self.blocks(channel)])


def _open_reader(path: Path) -> _Reader:
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
        file.seek(wav.SIGNATURE_BYTES)
        container = identify(head)
        if wav.SIGNATURE.match(head) and (header := wav.read_header(file)):
            (layout, claimed), start = header, file.tell()
            size = _audio_bytes(file, claimed)
            if layout:
                return _WavReader(path, layout, start, size)
            if container and size > claimed:
                return _FFmpegReader(
                    path, container, "audio with a wrong length", ignore_length="1"
                )
    if container and not container.libsndfile:
        return _FFmpegReader(path, container)
    try:
        reader = _SoundFileReader(path, container)
    except InputError:
        if container is None:
            raise
        return _FFmpegReader(path, container, "audio with an unusual header or codec")
    is_understated = not reader.length and len(head) == HEAD_BYTES
    if container and (is_understated or reader.length > _UNKNOWN_LENGTH):
        return _FFmpegReader(path, container, "audio with no length in its header")
    return reader


def _audio_bytes(file: BinaryIO, claimed: int) -> int:
    """How many there are in a WAV `file` that is at its first sample."""
    start = file.tell()
    present = file.seek(0, os.SEEK_END) - start
    file.seek(start + min(claimed, present))
    is_padding = claimed and 0 <= present - claimed <= _PADDING_BYTES
    return claimed if is_padding or wav.starts_metadata(file.read(wav.METADATA_BYTES)) else present


class _WavReader:
    def __init__(self, path: Path, layout: wav.Layout, start: int, size: int) -> None:
        self._path, self._layout, self._start = path, layout, start
        self.sample_rate, self.channels = layout.sample_rate, layout.channels
        self.length = size // layout.frame_bytes

    def blocks(self, samples: int) -> Iterator[Array]:
        decoder = wav.PcmDecoder(self._layout)
        with self._path.open("rb") as file:
            file.seek(self._start)
            for start in range(0, self.length, samples):
                count = min(samples, self.length - start)
                block = decoder.decode(file.read(count * self._layout.frame_bytes))
                yield clipped(block, self._path) if self._layout.is_float else block


class _SoundFileReader:
    def __init__(self, path: Path, container: Container | None) -> None:
        self._path, self._container = path, container
        with self._open() as file:
            self.sample_rate: int = file.samplerate
            self.channels: int = file.channels
            self.length: int = file.frames

    def blocks(self, samples: int) -> Iterator[Array]:
        with self._open() as file:
            try:
                while len(block := file.read(samples, "float32", always_2d=True)):
                    yield clipped(block, self._path)
            except RuntimeError as error:
                raise InputError(f"the audio in {self._path} is damaged: {error}") from error

    def _open(self) -> Any:
        try:
            import soundfile
        except (ImportError, OSError) as error:
            found = f"is {self._container.name}, not" if self._container else "is not"
            raise MissingExtraError(
                f"{self._path} {found} a plain PCM WAV file; to read other audio, "
                "run: pip install soundfile soxr"
            ) from error
        try:
            return soundfile.SoundFile(self._path if os.name == "nt" else os.fsencode(self._path))
        except (soundfile.LibsndfileError, TypeError) as error:  # TypeError: headerless .raw
            raise InputError(
                f"{self._path} is damaged, or is not audio of a kind that can be read "
                "(WAV, FLAC, Ogg, MP3, m4a, WebM, AIFF, uncompressed NIST SPHERE)"
            ) from error


class _FFmpegReader:
    """The first audio track. Only decoding tells its rate and length for certain."""

    def __init__(
        self, path: Path, container: Container, what: str = "audio", **options: str
    ) -> None:
        """`options` are for the demuxer."""
        self._path, self._description = path, f"{container.name} {what}"
        self._options = options
        first = next(self._frames(), None)
        if first is None:
            raise InputError(f"{path} is {self._description}, but holds no sound")
        self.sample_rate: int = first.sample_rate
        self.channels: int = len(first.layout.channels)

    @cached_property
    def length(self) -> int:
        return sum(frame.samples for frame in self._frames())

    def blocks(self, samples: int) -> Iterator[Array]:
        parts: list[Array] = []
        held = 0
        for frame in self._frames():
            parts.append(np.frombuffer(frame.planes[0], np.float32, frame.samples * self.channels))
            held += frame.samples
            if held >= samples:
                yield self._block(parts)
                parts, held = [], 0
        if parts:
            yield self._block(parts)

    def _block(self, parts: list[Array]) -> Array:
        return clipped(np.concatenate(parts).reshape(-1, self.channels), self._path)

    def _frames(self) -> Iterator[Any]:
        """As interleaved float32."""
        try:
            import av
        except ImportError as error:
            raise MissingExtraError(
                f"{self._path} is {self._description}, and reading it needs PyAV: pip install av; "
                "or convert it first, as in: ffmpeg -i FILE out.wav"
            ) from error
        # Otherwise FFmpeg follows playlists to other files, and to the network.
        options = {
            "format_whitelist": ",".join(each.demuxer for each in CONTAINERS),
            "protocol_whitelist": "none",
            **self._options,
        }
        try:
            with (
                self._path.open("rb") as file,
                av.open(file, "r", container_options=options) as media,
            ):
                if not media.streams.audio:
                    raise InputError(f"{self._path} has no audio track")
                converter = av.AudioResampler("flt")
                for frame in media.decode(audio=0):
                    yield from converter.resample(frame)
        except InputError:
            raise
        except (av.FFmpegError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(
                f"{self._path} is damaged, or is {self._description} that cannot be read: {cause}"
            ) from error
