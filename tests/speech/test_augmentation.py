"""Changes made on the fine bank, against the same changes made to the waveform."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import soundfile
import soxr

from edgecombo.data.corpus import read_corpus
from edgecombo.speech import augmentation
from edgecombo.speech.augmentation import UNCHANGED
from edgecombo.speech.dataset import Dataset
from edgecombo.speech.graphs import fine_bank
from edgecombo.speech.noises import read_noises
from edgecombo.speech.rooms import in_a_room, made_up_room, read_rooms
from edgecombo.speech.utterances import LabelSet, read_utterances
from edgecombo_export.speech.frontend import CHANNEL_HZ
from edgecombo_runtime.errors import InputError


@pytest.fixture(scope="module")
def dataset(demo_corpus):
    recordings = read_corpus(demo_corpus, speakers=demo_corpus / "speakers.csv").recordings
    labels = LabelSet.of(recordings)
    return Dataset(read_utterances(recordings, labels), labels)


def played(change, utterance, seed=0):
    return change.played(utterance, np.arange(len(utterance.truth)), np.random.default_rng(seed))


def test_no_change_gives_the_utterance_back(dataset):
    utterance = dataset.utterances[0]
    example = played(UNCHANGED, utterance)
    np.testing.assert_allclose(example.fine, utterance.fine, atol=1e-3)
    assert (example.truth == utterance.truth).all()


def test_a_narrow_channel_is_like_a_file_at_8_khz(dataset, monkeypatch):
    monkeypatch.setattr(augmentation, "CUT_OFFS_HZ", (3850,))
    utterance = dataset.utterances[0]
    narrow = soxr.resample(soxr.resample(utterance.recording.read(16000), 16000, 8000), 8000, 16000)
    real, made = fine_bank(narrow), played(replace(UNCHANGED, narrow_share=1), utterance).fine
    errors = np.abs(made - real[: len(made)]).mean(axis=0)
    assert errors[CHANNEL_HZ < 3400].max() < 0.2
    assert errors[CHANNEL_HZ > 4500].max() < 1 < utterance.fine[:, CHANNEL_HZ > 4500].mean()


def test_a_recorded_noise_is_mixed_in_at_its_level(dataset, tmp_path):
    soundfile.write(tmp_path / "tone.wav", np.sin(np.arange(32000) * 2 * np.pi * 6 / 16) / 9, 16000)
    change = augmentation.conditions(read_noises(tmp_path))["noise"]
    utterance, peaks = dataset.utterances[0], []
    for seed in range(8):
        added = (np.exp(played(change, utterance, seed).fine) - np.exp(utterance.fine)).mean(axis=0)
        assert added.sum() == pytest.approx(utterance.power / 10, rel=0.02)
        peaks.append(CHANNEL_HZ[added.argmax()])
    assert np.median(peaks) == pytest.approx(6000, rel=0.03)


def test_a_recorded_room_delays_nothing(tmp_path):
    soundfile.write(tmp_path / "hall.wav", np.pad([0.9, 0, 0, -0.1], (4800, 9000)), 48000)
    click, random = np.eye(1, 8000, 1000, dtype=np.float32)[0], np.random.default_rng(0)
    for _ in range(20):
        heard = in_a_room(click, read_rooms(tmp_path), random)
        assert 1000 <= np.flatnonzero(np.abs(heard) > 0.02)[0] < 1020
        assert np.linalg.norm(heard) == pytest.approx(1, rel=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_a_made_up_room_fades_by_60_db(seed):
    echo = made_up_room(np.random.default_rng(seed))[200:] ** 2
    fifths = 10 * np.log10([part.sum() for part in np.array_split(echo, 5)])
    assert 40 < fifths[0] - fifths[-1] < 60


@pytest.mark.parametrize("reader", [read_rooms, read_noises])
def test_a_folder_without_sounds_is_refused(reader, tmp_path):
    with pytest.raises(InputError, match="holds no audio"):
        reader(tmp_path)
    with pytest.raises(InputError, match="does not exist"):
        reader(tmp_path / "none")


def test_children_are_heard_more_often_where_adults_outnumber_them(dataset):
    adults = [u for u in dataset.utterances if u.recording.group == "man"] * 10
    children = [u for u in dataset.utterances if u.recording.group == "child"]
    warps = {utterance.speaker: 0.8 for utterance in children}
    unequal = Dataset(adults + children, dataset.label_set, warps, UNCHANGED)
    drawn = [warp for _, warp in islice(unequal.examples(np.random.default_rng(0)), 600)]
    assert 0.15 < np.mean(np.equal(drawn, 0.8)) < 0.25
