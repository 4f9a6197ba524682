"""Live audio, from a microphone or a pipe, as mono blocks with a flag for lost samples."""

import io
import wave
from collections.abc import Iterator
from typing import Any, TextIO

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError, MissingExtraError
from edgecombo_runtime.speech.audiofile import as_mono, from_pcm

BLOCK_MS = 10
PIPE_BYTES = 1 << 16
_PIPE_EXAMPLE = "arecord -f S16_LE -r 16000 | edgecombo-runtime listen MODEL -"
_OTHER_FORMATS = (b"fLaC", b"OggS", b"ID3\x03", b"ID3\x04", b"FORM", b"NIST", b".snd")


class Pipe:
    """Signed 16-bit little-endian PCM, unless a WAV header, as `arecord` sends, says otherwise."""

    # Samples are taken as they come. What the sender holds back cannot be known here.
    buffer_ms = 0

    def __init__(self, stdin: TextIO | None, sample_rate: int, channels: int) -> None:
        if stdin is None or stdin.isatty():
            raise InputError(f"no audio is piped in; try: {_PIPE_EXAMPLE}")
        self._file: Any = stdin.buffer
        self.sample_rate, self._channels, self._sample_bytes = sample_rate, channels, 2
        self._pending = self._file.read(4)
        if not self._pending:
            raise InputError("no audio arrived on standard input")
        if self._pending in _OTHER_FORMATS:
            raise InputError("standard input must be raw PCM or WAV; for other files, use run")
        if self._pending == b"RIFF":
            self._read_header()

    def blocks(self) -> Iterator[tuple[Array, bool]]:
        data, frame_bytes = self._pending, self._sample_bytes * self._channels
        while True:
            whole = len(data) - len(data) % frame_bytes
            yield _mono(data[:whole], self._sample_bytes, self._channels), False
            if not (more := self._file.read1(PIPE_BYTES)):
                return
            data = data[whole:] + more

    def close(self) -> None:
        """Standard input is not ours to close."""

    def _read_header(self) -> None:
        head = self._pending
        while b"data" not in head[:-4] and len(head) < PIPE_BYTES:
            if not (more := self._file.read1(PIPE_BYTES)):
                break
            head += more
        try:
            # A live sender cannot know the lengths in its header, so they are not heeded.
            rest = io.BytesIO(head[:4] + b"\xff\xff\xff\x7f" + head[8:])
            with wave.open(rest) as header:
                self.sample_rate, self._channels = header.getframerate(), header.getnchannels()
                self._sample_bytes = header.getsampwidth()
                if self._sample_bytes > 4:
                    raise wave.Error
        except (wave.Error, EOFError, RuntimeError) as error:
            raise InputError(
                f"the WAV on standard input is not plain PCM; try: {_PIPE_EXAMPLE}"
            ) from error
        self._pending = rest.read()


class Microphone:
    """Opened at the model's rate where it can be, which saves the resampler's delay."""

    def __init__(self, name: str | None, rate: int | None, model_rate: int, channels: int) -> None:
        sounddevice = _import_sounddevice()
        self._error, self._channels = sounddevice.PortAudioError, channels
        device = int(name) if name and name.isdecimal() else name
        try:
            own_rate = round(sounddevice.query_devices(device, "input")["default_samplerate"])
        except (ValueError, self._error) as error:
            inputs = [d["name"] for d in sounddevice.query_devices() if d["max_input_channels"]]
            found = f"choose with --microphone: {'; '.join(inputs)}" if inputs else None
            raise InputError(
                (f"{name!r} matches no one microphone; " if name else "found no microphone; ")
                + (found or f"plug one in, or pipe audio: {_PIPE_EXAMPLE}")
            ) from error
        for self.sample_rate in [rate] if rate else [model_rate, own_rate]:
            try:
                self._stream = sounddevice.RawInputStream(
                    self.sample_rate, device=device, channels=channels, dtype="int16", latency=0.03
                )
                break
            except self._error as error:
                cause = error
        else:
            raise InputError(f"cannot open the microphone: {cause}")
        self.buffer_ms = round(1000 * self._stream.latency) + BLOCK_MS

    def blocks(self) -> Iterator[tuple[Array, bool]]:
        block = self.sample_rate * BLOCK_MS // 1000
        try:
            self._stream.start()
            while True:
                # Taking all that waits lets a slow device catch up in one call to the model.
                data, overrun = self._stream.read(max(block, self._stream.read_available))
                yield _mono(bytes(data), 2, self._channels), overrun
        except self._error as error:
            raise InputError(f"the microphone stopped: {error}") from error

    def close(self) -> None:
        self._stream.close()


def _mono(data: bytes, sample_bytes: int, channels: int) -> Array:
    return as_mono(from_pcm(data, sample_bytes).reshape(-1, channels))


def _import_sounddevice() -> Any:
    try:
        import sounddevice
    except (ImportError, OSError) as error:
        needed = "pip install sounddevice"
        if isinstance(error, OSError):
            needed = "PortAudio (sudo apt install libportaudio2)"
        raise MissingExtraError(
            f"a microphone needs {needed}; or pipe audio: {_PIPE_EXAMPLE}"
        ) from error
    return sounddevice
