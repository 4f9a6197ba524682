"""Telephone audio is known as such at any sample rate, and the commands say so."""

import io
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from scipy import signal

from edgecombo_runtime import load
from edgecombo_runtime.commands.main import main
from edgecombo_runtime.speech.bandwidth import BandwidthMeter, bandwidth_hz, bandwidth_note

# Noise that, like speech, is some 35 dB weaker at 8 kHz than at its lowest frequencies.
WIDE = signal.lfilter([0.02], [1, -0.97], np.random.default_rng(0).normal(size=32000))
NARROW = soxr.resample(WIDE, 16000, 8000)


def pcm(samples):
    return np.round(samples * 32767).astype(np.int16)


@pytest.mark.parametrize("rate", [16000, 44100, 48000])
@pytest.mark.parametrize("source_rate", [8000, 11025, 16000])
def test_resampling_up_keeps_the_bandwidth(source_rate, rate):
    samples = pcm(soxr.resample(soxr.resample(WIDE, 16000, source_rate), source_rate, rate))
    assert bandwidth_hz(samples, rate) == pytest.approx(source_rate / 2, rel=0.05)


def test_a_crude_resampler_adds_no_bandwidth():
    joined_by_lines = np.interp(np.arange(32000) / 2, np.arange(16000), NARROW)
    assert bandwidth_hz(pcm(joined_by_lines), 16000) == 4000
    assert bandwidth_hz(pcm(np.repeat(NARROW, 6)), 48000) == 4000


@pytest.mark.parametrize("samples", [np.zeros(0), np.zeros(16000), WIDE[:100], np.ones(16000)])
def test_too_little_sound_is_given_its_full_band(samples):
    assert bandwidth_hz(samples, 16000) == 8000


def test_live_chunks_measure_as_the_whole_does():
    samples, meter = soxr.resample(NARROW, 8000, 16000), BandwidthMeter(16000)
    for chunk in np.array_split(samples, 199):
        meter.push(chunk)
    assert meter.hertz == bandwidth_hz(samples, 16000)


def test_a_model_that_was_taught_telephone_audio_needs_no_note():
    assert bandwidth_note(3500, 4000) is None
    assert "above 3.5 kHz" in bandwidth_note(3500, 8000)


@pytest.mark.parametrize("command", ["run", "listen"])
@pytest.mark.parametrize(
    ("samples", "rate", "notes"),
    [
        (WIDE, 16000, 0),
        (NARROW, 8000, 1),
        (soxr.resample(np.tile(NARROW, 3), 8000, 44100), 44100, 1),
    ],
    ids=["wide", "8 kHz", "resampled up"],
)
def test_the_commands_say_so_once(command, samples, rate, notes, tmp_path, capsys, monkeypatch):
    model, audio = Path(__file__).parents[1] / "fixtures" / "speech-v1.onnx", tmp_path / "a.wav"
    assert load(model).min_bandwidth_hz == 8000
    soundfile.write(audio, samples, rate)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(audio.read_bytes())))
    assert main([command, str(model), str(audio) if command == "run" else "-"]) == 0
    assert capsys.readouterr().err.count("trained on a bandwidth of 8.0 kHz") == notes
