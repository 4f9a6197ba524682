"""Live audio, from a microphone or a pipe, as mono blocks with a flag for lost samples."""

from collections.abc import Iterator
from typing import Any, TextIO

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError, MissingExtraError
from edgecombo_runtime.speech import containers, wav
from edgecombo_runtime.speech.channels import Downmix
from edgecombo_runtime.speech.samples import clipped

BLOCK_MS = 10
PIPE_BYTES = 1 << 16
_PIPE_EXAMPLE = "arecord -t raw -f S16_LE -r 16000 | edgecombo-runtime listen MODEL -"


class Pipe:
    """Signed 16-bit little-endian PCM, unless a WAV header says otherwise."""

    # Samples are taken as they come. What the sender holds back cannot be known here.
    buffer_ms = 0

    def __init__(self, stdin: TextIO | None, sample_rate: int, channels: int) -> None:
        if stdin is None or stdin.isatty():
            raise InputError(f"no audio is piped in; try: {_PIPE_EXAMPLE}")
        self._file: Any = stdin.buffer
        head = self._file.read(wav.SIGNATURE_BYTES)
        if not head:
            raise InputError("no audio arrived on standard input")
        if containers.may_be_frames(head):
            head += self._file.read(containers.HEAD_BYTES)
        header = wav.read_header(self._file) if wav.SIGNATURE.match(head) else None
        layout, claimed_bytes = header or (None, 0)
        if layout:
            self._layout = layout
            self._chunks = self._wav_chunks(claimed_bytes)
        elif container := containers.identify(head):
            name = "a WAV that is not plain PCM" if container.name == "WAV" else container.name
            raise InputError(
                f"standard input must be raw PCM or WAV, and this is {name}: use `run` on the "
                "file, or decode it, as in: ffmpeg -i FILE -f wav - | edgecombo-runtime listen "
                "MODEL -"
            )
        else:
            self._layout = wav.Layout(sample_rate, channels)
            self._chunks = self._raw_chunks(head)
        self.sample_rate = self._layout.sample_rate

    def blocks(self) -> Iterator[tuple[Array, bool]]:
        layout, data = self._layout, b""
        decoder, downmix = wav.PcmDecoder(layout), Downmix(layout.channels)
        for chunk in self._chunks:
            data += chunk
            whole = len(data) - len(data) % layout.frame_bytes
            block, data = decoder.decode(data[:whole]), data[whole:]
            if layout.is_float:
                clipped(block, "standard input")
            yield downmix.mono(block), False

    def close(self) -> None:
        """Standard input is not ours to close."""

    def _raw_chunks(self, head: bytes) -> Iterator[bytes]:
        yield head
        while chunk := self._file.read1(PIPE_BYTES):
            yield chunk

    def _wav_chunks(self, left: int) -> Iterator[bytes]:
        """A live sender cannot know the length, so the audio ends only where metadata follows."""
        while left and (chunk := self._file.read1(min(left, PIPE_BYTES))):
            left -= len(chunk)
            yield chunk
        if not wav.starts_metadata(more := self._file.read(wav.METADATA_BYTES)):
            yield from self._raw_chunks(more)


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
        decoder = wav.PcmDecoder(wav.Layout(self.sample_rate, self._channels))
        downmix = Downmix(self._channels)
        try:
            self._stream.start()
            while True:
                # Taking all that waits lets a slow device catch up in one call to the model.
                data, overrun = self._stream.read(max(block, self._stream.read_available))
                yield downmix.mono(decoder.decode(bytes(data))), overrun
        except self._error as error:
            raise InputError(f"the microphone stopped: {error}") from error

    def close(self) -> None:
        self._stream.close()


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
