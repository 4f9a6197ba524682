"""The tracker and the activity gate, on what a microphone really hears."""

import numpy as np
import pytest
from scipy.signal import lfilter

from edgecombo.data.corpus import read_corpus
from edgecombo_runtime import load
from edgecombo_runtime.speech.segments import find_segments


@pytest.fixture(scope="module")
def model(speech_model):
    return load(speech_model)


@pytest.fixture(scope="module")
def voices(demo_corpus):
    return {
        name: np.concatenate([r.read(16000) for r in read_corpus(demo_corpus / name).recordings])
        for name in ("man01", "child01")
    }


def noise(slope, level, seconds=12):
    """Power falls as frequency to the `slope`: 0 is white, 1 pink and 2 brown."""
    spectrum = np.fft.rfft(np.random.default_rng(slope).normal(size=seconds * 16000))
    samples = np.fft.irfft(spectrum / np.maximum(np.arange(len(spectrum)), 100) ** (slope / 2))
    return samples * level / samples.std()


def test_the_warp_settles_within_a_second_of_speech(model, voices):
    for samples in voices.values():
        frames = model.analyse(samples)
        spoken = frames.warp[frames.activity > 0.5]
        assert spoken[100] == pytest.approx(spoken[-1], abs=0.05)


def test_the_warp_follows_a_new_speaker_within_five_seconds(model, voices):
    man, child = (model.analyse(samples).warp[-1] for samples in voices.values())
    stream = model.stream()
    stream.push(voices["man01"])
    stream.push(voices["child01"][: 5 * 16000])
    assert abs(stream.warp - child) < 0.25 * (man - child)


@pytest.mark.parametrize("slope", [0, 1, 2])
@pytest.mark.parametrize("level", [1e-4, 3e-3, 0.1])
@pytest.mark.parametrize("name", ["demo", "en-phones"])
def test_steady_noise_is_no_sound_and_moves_no_warp(model, name, slope, level):
    model = model if name == "demo" else load(name)
    segments = find_segments(model, noise(slope, level))
    assert {segment.label for segment in segments} <= set(model.silence_labels)
    assert model.analyse(noise(slope, level), warp=1.1).warp[-1] == pytest.approx(1.1, abs=0.01)


def test_a_saved_warp_is_where_a_stream_starts(model):
    assert model.stream(warp=0.85).warp == pytest.approx(0.85)
    with pytest.raises(ValueError, match="between"):
        model.stream(warp=85)


def test_a_held_vowel_is_heard_to_its_end(model):
    samples = np.zeros(3 * 16000)
    samples[::123] = 1
    samples = lfilter([1], [1, -0.95], samples - samples.mean())
    for hz in (343, 2323, 3001, 3658):
        samples = lfilter([1], [1, -2 * 0.98 * np.cos(2 * np.pi * hz / 16000), 0.98**2], samples)
    samples = np.pad(0.3 * samples / np.abs(samples).max(), 8000) + noise(1, 3e-4, 4)
    frames = model.analyse(samples)
    assert {model.labels[best] for best in frames.probabilities[70:345].argmax(axis=1)} == {"iy"}
    assert frames.activity[70:345].min() > 0.5
    assert load("en-phones").analyse(samples).activity[70:345].min() > 0.5


def test_a_held_hiss_is_heard_to_its_end():
    model = load("en-phones")
    hz = np.fft.rfftfreq(3 * 16000, 1 / 16000)
    spectrum = np.fft.rfft(noise(0, 0.1, 3)) * np.exp(-(((hz - 6500) / 1500) ** 2))
    samples = np.pad(np.fft.irfft(spectrum), 8000) + noise(1, 1e-3, 4)
    frames = model.analyse(samples)
    assert {model.labels[best] for best in frames.probabilities[70:345].argmax(axis=1)} <= {
        "s",
        "z",
    }
