import numpy as np
import parselmouth
import pytest
from scipy import signal

from edgecombo.data.clips import sounding_spans
from edgecombo.data.corpus import read_corpus
from edgecombo.data.synthetic import FORMANTS_HZ, Voice, write_demo_corpus


def hiss(seconds, level=0.05):
    noise = np.diff(np.random.default_rng(1).normal(size=round(16000 * seconds) + 2), 2)
    return level * noise / noise.std()


def vowel(seconds):
    samples = Voice("woman", np.random.default_rng(0)).vowel("aa", seconds)
    return 0.05 * samples / samples.std()


def in_room(parts, snr_db):
    clean = np.concatenate([np.zeros(round(16000 * p)) if np.isscalar(p) else p for p in parts])
    room = signal.lfilter([1], [1, -0.9], np.random.default_rng(2).normal(size=len(clean)))
    return clean + room / room.std() * 0.05 * 10 ** (-snr_db / 20)


@pytest.mark.parametrize("sound", [hiss, vowel])
@pytest.mark.parametrize("snr_db", [15, 30, 200])
@pytest.mark.parametrize(("before", "length", "after"), [(0.5, 0.3, 2), (0.1, 3, 0.1), (0, 1, 0)])
def test_the_label_covers_the_sound(sound, snr_db, before, length, after):
    (span,) = sounding_spans(in_room([before, sound(length), after], snr_db))
    assert span == pytest.approx((before, before + length), abs=0.021)


def test_a_weak_hiss_is_found_under_rumble():
    (span,) = sounding_spans(in_room([0.5, hiss(0.5), 0.5], snr_db=0))
    assert span == pytest.approx((0.5, 1), abs=0.021)


def test_a_sound_that_dies_away_is_kept_whole():
    assert sounding_spans(hiss(2) * np.logspace(0, -1, 32000)) == [(0, 2)]


def test_repeats_are_separate_and_a_click_is_not_one():
    spans = sounding_spans(in_room([0.1, hiss(0.003, 0.4), 0.297, vowel(0.3), 0.4, vowel(0.3)], 30))
    np.testing.assert_allclose(spans, [(0.4, 0.7), (1.1, 1.4)], atol=0.021)


def test_a_silence_label_covers_its_clip_and_a_dead_clip_is_counted(put, tmp_path):
    put("s/1.wav", in_room([0.3, hiss(0.4), 0.3], 30))
    put("s/dead.wav", np.zeros(8000))
    put("silence/1.wav", in_room([0.5, hiss(0.1), 0.4], 30))
    corpus = read_corpus(tmp_path)
    assert [r.segments for r in corpus.recordings] == [[(0.3, 0.7, "s")], [(0, 1, "silence")]]
    assert corpus.notes[-1] == "Clips skipped for holding no sound: 1 (s/dead.wav)."


def test_a_failed_take_is_named_once(put, tmp_path):
    for name in ("s/1.wav", "s/2.wav", "sh/1.wav"):
        put(name, in_room([0.3, hiss(0.4), 0.3], 30))
    put("s/room.wav", in_room([1], 45))
    put("sh/empty.wav", np.zeros(0))
    corpus = read_corpus(tmp_path)
    assert len(corpus.recordings) == 4
    assert corpus.notes[1:] == [
        "Clips skipped for holding no sound: 1 (sh/empty.wav).",
        "Clips kept though far quieter than their label's others: 1 (s/room.wav).",
    ]


@pytest.mark.slow
def test_real_vowels_are_kept_whole_alone_and_found_in_a_room(data_dir):
    kept, errors = [], []
    for recording in read_corpus(data_dir / "hillenbrand" / "train").recordings[::3]:
        start_s, end_s, _ = recording.segments[0]
        cut = recording.read(16000)[round(16000 * start_s) : round(16000 * end_s)]
        kept.append(sum(b - a for a, b in sounding_spans(cut)) / (end_s - start_s))
        spans = sounding_spans(in_room([0.4, 0.05 * cut / cut.std(), 0.4], 25))
        errors += [spans[0][0] - 0.4, spans[-1][1] - 0.4 - (end_s - start_s)]
    assert np.percentile(kept, 2) > 0.85
    assert np.percentile(np.abs(errors), 98) < 0.03


def test_praat_finds_the_demo_s_formants_and_pitch_in_order(tmp_path):
    write_demo_corpus(tmp_path, seed=3, speakers_per_group=5)
    corpus = read_corpus(tmp_path, speakers=tmp_path / "speakers.csv")
    assert corpus.notes == []
    ratios, pitches = {}, {}
    for recording in corpus.recordings:
        column = ["man", "woman", "child"].index(recording.group)
        sound = parselmouth.Sound(recording.read(16000), 16000)
        formants = sound.to_formant_burg(None, 4, [4200, 4900, 5200][column])
        for start_s, end_s, label in recording.segments[1::2]:
            found = [formants.get_value_at_time(n, (start_s + end_s) / 2) for n in (1, 2)]
            ratios.setdefault(column, []).append(np.divide(found, FORMANTS_HZ[label][column][:2]))
        pitch = sound.to_pitch().selected_array["frequency"]
        pitches.setdefault(recording.group, []).extend(pitch[pitch > 0])
    np.testing.assert_allclose([np.median(r, axis=0) for r in ratios.values()], 1, atol=0.08)
    assert np.median(pitches["man"]) < 160 < np.median(pitches["child"])


def test_the_demo_depends_on_its_seed_alone(tmp_path):
    folders = [write_demo_corpus(tmp_path / n, seed=n == "c", speakers_per_group=1) for n in "abc"]
    first, second, third = ((folder / "child01/1.wav").read_bytes() for folder in folders)
    assert first == second != third
