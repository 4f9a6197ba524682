"""Audio as recorders really write it, from files and from pipes."""

import io
import struct
import sys
from types import SimpleNamespace

import av
import numpy as np
import pytest
import soundfile

from edgecombo_runtime.errors import InputError, MissingExtraError
from edgecombo_runtime.speech.audiofile import AudioFile
from edgecombo_runtime.speech.capture import Pipe

RATE = 48000
# Whole 16-bit values, so that every lossless layout holds them exactly.
PCM = (9000 * np.sin(np.arange(RATE) ** 1.3 / 900)).astype("<i2")
PCM += np.random.default_rng(0).integers(-40, 40, RATE, dtype="<i2")
SOUND = PCM / np.float32(32768)
LIST = b"LIST" + struct.pack("<I", 400) + b"INFO" + b"loud" * 99


def wav(data, bits=16, sample_bytes=2, claimed=None, before=b"", after=b""):
    form = struct.pack("<IHHIIHH", 16, 1, 1, RATE, RATE * sample_bytes, sample_bytes, bits)
    size = struct.pack("<I", len(data) if claimed is None else claimed)
    return b"RIFF$\0\0\0WAVE" + before + b"fmt " + form + b"data" + size + data + after


def written(samples, subtype, form):
    file = io.BytesIO()
    soundfile.write(file, samples, RATE, subtype, format=form)
    return file.getvalue()


def encoded(form, codec, live=False, **options):
    """By FFmpeg. With `live` it cannot go back to put the length in the header."""
    file = io.BytesIO()
    target = SimpleNamespace(write=file.write) if live else file
    with av.open(target, "w", format=form, options=options) as media:
        stream = media.add_stream(codec, RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(PCM[None], "s16", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        media.mux([*stream.encode(frame), *stream.encode()])
    return file.getvalue()


def streamed_flac():
    """Its count of samples is zero, which means unknown."""
    data = written(PCM, "PCM_16", "FLAC")
    return data[:22] + bytes(4) + data[26:]


class Trickle(io.BytesIO):
    def read1(self, size):
        return super().read1(min(size, 1001))


def piped(data):
    pipe = Pipe(SimpleNamespace(buffer=Trickle(data), isatty=bool), RATE, 1)
    assert pipe.sample_rate == RATE
    return np.concatenate([block for block, _ in pipe.blocks()])


@pytest.fixture
def opened(tmp_path):
    def open_audio(data):
        (tmp_path / "a.wav").write_bytes(data)
        return AudioFile(tmp_path / "a.wav")

    return open_audio


WIDE = PCM.astype("<i4")
WAVS = {
    "ALSA's 24 in 32": lambda: wav((WIDE << 8).tobytes(), 24, 4),
    "24 in 32, top byte empty": lambda: wav((WIDE << 8 & 0xFFFFFF).tobytes(), 24, 4),
    "24 in 32, low byte empty": lambda: wav((WIDE << 16).tobytes(), 24, 4),
    "zero length": lambda: wav(PCM.tobytes(), claimed=0),
    "stale length": lambda: wav(PCM.tobytes(), claimed=4096),
    "endless length": lambda: wav(PCM.tobytes(), claimed=0xFFFFFFFF),
    "metadata after": lambda: wav(PCM.tobytes(), after=LIST),
    "odd chunk before": lambda: wav(PCM.tobytes(), before=b"JUNK\5\0\0\0data!\0"),
    "extensible": lambda: written(PCM, "PCM_24", "WAVEX"),
    "extensible float": lambda: written(SOUND, "FLOAT", "WAVEX"),
    "double": lambda: written(SOUND, "DOUBLE", "WAV"),
    "RF64": lambda: written(PCM, "PCM_16", "RF64") + LIST,
    "inverted stereo": lambda: written(np.c_[PCM, -PCM], "PCM_16", "WAV"),
    "two of four inverted": lambda: written(np.c_[PCM, -PCM, -PCM, PCM], "PCM_16", "WAV"),
}


@pytest.mark.parametrize("name", WAVS)
def test_wav_gives_its_samples_from_a_file_or_a_pipe_with_no_extra(name, opened, monkeypatch):
    data = WAVS[name]()
    for module in ("soundfile", "av"):
        monkeypatch.setitem(sys.modules, module, None)
    assert opened(data).length == RATE
    np.testing.assert_array_equal(opened(data).read(), SOUND)
    np.testing.assert_array_equal(piped(data), SOUND)


@pytest.mark.parametrize("claimed", [0, 4096, 0xFFFFFFFF])
@pytest.mark.parametrize("subtype", ["ULAW", "ALAW", "IMA_ADPCM", "MS_ADPCM"])
def test_a_compressed_wav_is_read_whole_whatever_its_header_claims(subtype, claimed, opened):
    data = written(PCM, subtype, "WAV")
    at = data.index(b"data") + 4
    audio = opened(data[:at] + struct.pack("<I", claimed) + data[at + 4 :])
    expected = soundfile.read(io.BytesIO(data), dtype="float32")[0]
    assert audio.length == len(expected)
    # Decoders of ADPCM round in different ways.
    np.testing.assert_allclose(audio.read(), expected, atol=0.01 if "ADPCM" in subtype else 0)


def test_metadata_after_a_compressed_wav_is_not_sound(opened):
    assert opened(written(PCM, "ULAW", "WAV") + LIST * 20).length == RATE


def test_a_little_junk_after_a_finished_wav_is_not_sound(opened):
    assert opened(wav(PCM.tobytes(), after=b"made by a recorder\n" * 9)).length == RATE


def test_a_wav_with_only_metadata_is_empty(opened):
    assert opened(wav(b"", after=LIST)).length == 0


def test_an_inverted_channel_is_found_under_an_offset_and_beside_a_dead_one(opened):
    channels = np.c_[0 * SOUND, SOUND + 0.4, 0.4 - SOUND / 2]
    mono = opened(written(channels, "PCM_24", "FLAC")).read()
    np.testing.assert_allclose(mono, SOUND / 2, atol=1e-6)


def test_two_speakers_on_two_channels_are_averaged(opened):
    channels = np.c_[SOUND, -SOUND[::-1]]
    np.testing.assert_array_equal(
        opened(written(channels, "FLOAT", "WAV")).read(), channels.mean(1)
    )


RECORDERS = {
    "memo": ("MP4", lambda: encoded("ipod", "aac")),
    "lossless memo": ("MP4", lambda: encoded("ipod", "alac")),
    "Safari": ("MP4", lambda: encoded("mp4", "alac", True, movflags="frag_keyframe+empty_moov")),
    "Chrome": ("WebM", lambda: encoded("webm", "libopus", True)),
    "streamed FLAC": ("FLAC", streamed_flac),
    "streamed AIFF": ("AIFF", lambda: encoded("aiff", "pcm_s16be", True)),
}


@pytest.mark.parametrize("name", RECORDERS)
def test_recorders_files_are_read_in_time_whatever_their_name(name, opened):
    audio = opened(RECORDERS[name][1]())
    samples = audio.read()
    assert (audio.sample_rate, audio.channels, audio.length) == (RATE, 1, len(samples))
    assert RATE <= len(samples) < RATE + 1024
    assert np.corrcoef(samples[:RATE], SOUND)[0, 1] > 0.99


@pytest.mark.parametrize("name", ["memo", "Chrome", "streamed FLAC"])
def test_a_device_names_the_format_and_the_way_out(name, opened, monkeypatch):
    form, make = RECORDERS[name]
    data = make()
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(MissingExtraError, match=f"is {form}.*pip install av.*ffmpeg -i"):
        opened(data)


def test_a_memo_that_was_cut_short_is_called_damaged(opened):
    with pytest.raises(InputError, match=r"a\.wav is damaged"):
        opened(encoded("ipod", "aac")[:3000])


@pytest.mark.parametrize(
    ("name", "make"),
    [
        *RECORDERS.values(),
        ("AAC", lambda: encoded("adts", "aac")),
        ("MP3", lambda: written(PCM, None, "MP3")),
        ("CAF", lambda: written(PCM, None, "CAF")),
        ("a WAV that is not plain PCM", lambda: written(PCM, "ULAW", "WAV")),
    ],
)
def test_a_pipe_refuses_other_formats_by_name(name, make):
    with pytest.raises(InputError, match=f"must be raw PCM or WAV, and this is {name}"):
        piped(make())


def test_raw_pcm_may_start_as_an_mp3_frame_does():
    np.testing.assert_array_equal(piped(b"\xff\xfb" + PCM.tobytes())[1:], SOUND)
