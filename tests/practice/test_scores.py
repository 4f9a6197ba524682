import numpy as np
import pytest
import soxr

from edgecombo.data.corpus import read_corpus
from edgecombo_runtime import load
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.practice import align, classify, score
from edgecombo_runtime.speech.segments import SegmentStream, find_segments


@pytest.mark.parametrize("vowel", ["iy", "aa", "er"])
def test_a_clip_is_named_however_much_silence_surrounds_it(model, speak, vowel):
    for pause_s in (0, 3):
        answer = classify(model, speak([pause_s, vowel, pause_s])[0])
        assert answer.label == vowel == next(iter(answer.probabilities))
        assert sum(answer.probabilities.values()) == pytest.approx(1)


def test_a_wrong_sound_scores_low_and_is_named(model, speak):
    samples, _ = speak([0.3, "iy", 0.3])
    right, wrong = score(model, samples, "IY"), score(model, samples, "aa")
    assert right.score > 0.7 > 0.1 > wrong.score
    assert (right.heard, wrong.heard, wrong.rival) == ("iy", "iy", "iy")
    assert wrong.rival_score > 0.7 and right.ok and not wrong.ok
    assert right.rival != "iy"


def test_a_span_and_an_exercise_narrow_the_question(model, speak):
    samples, (first, second) = speak([0.2, "iy", 0.2, "aa", 0.2])
    assert classify(model, samples, span_s=first[:2]).label == "iy"
    assert classify(model, samples, span_s=second[:2]).label == "aa"
    assert list(classify(model, samples, only=["uw", "aa"]).probabilities) == ["aa", "uw"]


def test_a_sound_outside_the_exercise_earns_nothing(model, speak):
    samples, _ = speak([0.2, "iy", 0.2])
    scored = score(model, samples, "aa", only="aa,ao")
    assert scored.heard is None
    assert scored.score + scored.rival_score < 0.3
    assert classify(model, samples, only="aa,ao").label in ("aa", "ao")


@pytest.mark.parametrize("level", [0, 0.001, 0.01])
def test_silence_and_steady_noise_are_no_sound(model, level):
    noise = np.random.default_rng(0).normal(0, level, 32000)
    assert find_segments(model, noise) == []
    assert classify(model, noise).label is None
    assert score(model, noise, "iy") == ("iy", 0, None, None, 0)


def test_a_held_sound_is_kept_to_its_end(model, speak):
    samples, _ = speak([0.3, "aa", 0.3], vowel_s=3)
    (segment,) = find_segments(model, samples)
    assert segment[:3] == (pytest.approx(0.3, abs=0.05), pytest.approx(3.3, abs=0.05), "aa")


def test_an_alignment_finds_each_phone_and_the_wrong_one(model, speak):
    samples, spoken = speak([0.4, "iy", "aa", 0.3, "er", "iy", 0.2])
    phones = align(model, samples, "sil iy aa er iy")
    np.testing.assert_allclose([p[:2] for p in phones], [s[:2] for s in spoken], atol=0.041)
    assert [phone.heard for phone in phones] == ["iy", "aa", "er", "iy"]
    mistaken = align(model, samples, ["iy", "aa", "uh", "iy"])
    assert min(mistaken, key=lambda phone: phone.score).label == "uh"


def test_a_stream_at_another_rate_gives_the_clip_s_segments(model, speak):
    samples, spoken = speak([0.2, "iy", 0.2, "aa", 0.3])
    fast = soxr.resample(samples, 16000, 44100)
    stream = SegmentStream(model, 44100)
    found = [s for chunk in np.array_split(fast, 97) for s in stream.push(chunk)]
    assert stream.flush() == []
    assert [s[:3] for s in found] == [s[:3] for s in find_segments(model, fast, 44100)]
    assert [s.label for s in found] == [label for *_, label in spoken]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda m, x: score(m, x, "zz"), "'zz' is not one of the sounds here: aa ao"),
        (lambda m, x: score(m, x, "iy", only="aa er"), "not one of the sounds here: aa er$"),
        (lambda m, x: classify(m, x, span_s=(2, 3)), "no part of a clip of 0.1 s"),
        (lambda m, x: classify(m, x, only=[]), "no sound to choose from"),
        (lambda m, x: align(m, x, "iy aa iy aa"), "4 phones need at least 0.12 s"),
        (lambda m, x: align(m, x, ""), "no phones to align"),
        (lambda m, x: align(m, np.zeros(8000 * 3601, np.int16), "iy", 8000), "may last an hour"),
    ],
)
def test_impossible_questions_get_a_reason(model, ask, message):
    with pytest.raises(InputError, match=message):
        ask(model, np.zeros(1600))


@pytest.mark.slow
def test_the_ready_model_aligns_real_sentences(data_dir):
    model, errors_s = load("en-phones"), []
    for recording in read_corpus(data_dir / "speechocean" / "test").recordings:
        given = [segment for segment in recording.segments if segment.label != "sil"]
        phones = align(model, recording.read(16000), [segment.label for segment in given])
        boundaries = {s.end_s: p.end_s for s, p in zip(given, phones, strict=True)}
        boundaries |= {s.start_s: p.start_s for s, p in zip(given, phones, strict=True)}
        errors_s += [abs(found - true) for true, found in boundaries.items()]
    assert np.mean(np.round(errors_s, 6) <= 0.03) >= 0.78
