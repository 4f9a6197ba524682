import re
import sys

import numpy as np
import pytest
import soundfile

from edgecombo.data.corpus import read_corpus
from edgecombo_runtime.errors import InputError, MissingExtraError
from edgecombo_runtime.speech import audiofile
from edgecombo_runtime.speech.audiofile import AudioFile


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32"])
@pytest.mark.parametrize("channels", [1, 2, 3])
def test_plain_wav_reads_as_libsndfile_does_without_it(put, monkeypatch, subtype, channels):
    noise = np.random.default_rng(channels).uniform(-1, 1, (2500, channels))
    path = put("a.wav", noise, subtype=subtype)
    expected = soundfile.read(path, always_2d=True)[0]
    monkeypatch.setitem(sys.modules, "soundfile", None)
    monkeypatch.setattr(audiofile, "BLOCK_SAMPLES", 1000)
    assert AudioFile(path).read().dtype == np.float32
    np.testing.assert_allclose(AudioFile(path).read(), expected.mean(axis=1), atol=2e-7)
    np.testing.assert_allclose(AudioFile(path).read(channels - 1), expected[:, -1], atol=2e-7)


@pytest.mark.parametrize(
    ("name", "rate", "options"),
    [
        ("a.wav", 44100, {"subtype": "FLOAT"}),
        ("a.wav", 8000, {"subtype": "ULAW"}),
        ("a.WAV", 48000, {"format": "WAVEX", "subtype": "PCM_24"}),
        ("a.WAV", 16000, {"format": "NIST"}),
        ("a.FLAC", 22050, {}),
        ("a.ogg", 32000, {}),
        ("a.mp3", 44100, {}),
        ("a.aiff", 11025, {}),
    ],
)
def test_every_format_and_rate_gives_the_same_tone_and_times(put, tmp_path, name, rate, options):
    put(name, rate=rate, **options)
    put("a.PHN", f"{rate // 5} {rate * 4 // 5} a\n")
    (recording,) = read_corpus(tmp_path).recordings
    assert recording.segments == [(0.2, 0.8, "a")]
    tone = 0.3 * np.sin(2 * np.pi * 440 * np.arange(16000) / 16000)
    np.testing.assert_allclose(recording.read(16000)[2000:14000], tone[2000:14000], atol=0.03)


def test_one_corpus_may_mix_rates_and_channels(put, tmp_path):
    for name, rate, channels in ("a", 8000, 1), ("b", 44100, 2):
        burst = np.repeat([0, 0.5, 0, 0], rate // 4)
        put(f"{name}.wav", np.tile(burst[:, None], channels), rate)
        put(f"{name}.phn", f"{rate // 4} {rate // 2} s\n")
    first, second = read_corpus(tmp_path).recordings
    assert first.segments == second.segments == [(0.25, 0.5, "s")]
    for recording in first, second:
        loud = np.flatnonzero(recording.read(16000) > 0.25)
        assert loud[[0, -1]] == pytest.approx([4000, 8000], abs=2)


def test_an_interrupted_recording_gives_the_samples_that_are_there(put):
    path = put("a.wav")
    whole = AudioFile(path).read()
    path.write_bytes(path.read_bytes()[:-2001])
    assert AudioFile(path).length == 14999
    np.testing.assert_array_equal(AudioFile(path).read(), whole[:14999])


def test_other_formats_name_the_extra_when_it_is_missing(put, monkeypatch):
    path = put("a.flac")
    monkeypatch.setitem(sys.modules, "soundfile", None)
    with pytest.raises(MissingExtraError, match="pip install soundfile"):
        AudioFile(path)


@pytest.mark.parametrize("value", [np.nan, np.inf, 20000.0])
def test_float_files_that_are_not_audio_are_refused(put, value):
    with pytest.raises(InputError, match=r"a\.wav holds samples"):
        AudioFile(put("a.wav", np.full(100, value), subtype="FLOAT")).read()


def test_damaged_headers_give_samples_or_a_message(put):
    random = np.random.default_rng(0)
    original = put("a.wav", np.zeros(400)).read_bytes()
    refused = 0
    for _ in range(300):
        data = bytearray(original[: random.choice([random.integers(50), len(original)])])
        for place in random.integers(44, size=2):
            data[place : place + 1] = random.bytes(1)
        try:
            assert np.isfinite(AudioFile(put("b.wav", bytes(data))).read()).all()
        except InputError as error:
            refused += "b.wav" in str(error)
    assert 100 < refused < 300


def test_real_files_read_as_their_sources_say(data_dir):
    lines = (data_dir / "formats" / "sources.tsv").read_text().splitlines()
    rows = [row for line in lines if (row := line.split("\t"))[6] == "soundfile"]
    assert rows
    for name, *_, reading in rows:
        rate, channels, frames, _, peak = map(float, re.findall(r" ([\d.]+)", reading))
        audio = AudioFile(data_dir / "formats" / name)
        assert (audio.sample_rate, audio.channels, audio.length) == (rate, channels, frames)
        peaks = [np.abs(audio.read(channel)).max() for channel in range(audio.channels)]
        assert max(peaks) == pytest.approx(peak, abs=1e-4)
