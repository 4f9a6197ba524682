import tracemalloc

import numpy as np
import pytest

from edgecombo_runtime import InputError
from edgecombo_runtime.speech.spotting import Spotter
from words.scripted import PHONES, babble, say, scripted_draft

LIGHTS_ON, LIGHTS_OFF = "l ay t s aa n", "l ay t s ao f"


def spot(model, phrases, samples, cuts=(), **options):
    spotter = Spotter(model, phrases, warn=False, **options)
    found = [each for part in np.split(samples, cuts) for each in spotter.push(part)]
    return found + spotter.flush()


def texts(*arguments, **options):
    return [each.text for each in spot(*arguments, **options)]


def test_a_phrase_is_found_among_other_speech_with_its_times(model):
    (found,) = spot(model, ["lights on"], say(f"sil:50 dh ah {LIGHTS_ON} p l iy z sil:30"))
    assert found.text == "lights on"
    assert (found.start_s, found.end_s) == pytest.approx((0.66, 1.14), abs=0.035)


@pytest.mark.parametrize(
    "script",
    ["sil:200", "b ae d w eh dh er", "n aa s t ay l", "l ay sil:40", "l ay t s sil:900 aa n"],
)
def test_other_speech_and_silence_give_nothing(model, script):
    assert spot(model, ["lights on"], say(f"sil {script} sil:30")) == []


@pytest.mark.parametrize("last_hops", [8, 25])
def test_it_is_reported_once_and_soon_after_its_end(model, last_hops):
    spotter, samples = Spotter(model, "lights on"), say(f"sil {LIGHTS_ON}:{last_hops} sil:99")
    arrivals = [
        hop for hop, part in enumerate(samples.reshape(-1, 160)) for _ in spotter.push(part)
    ]
    assert len(arrivals) == 1 and 0 < arrivals[0] - (48 + last_hops) <= 20
    assert spotter.flush() == []


def test_a_word_said_twice_quickly_is_two_words(model):
    first, second = spot(model, ["go"], say("sil g:5 ow:9 g:5 ow:9 sil:20"))
    assert first.end_s == pytest.approx(second.start_s, abs=0.03)


@pytest.mark.parametrize("vowel_hops", [8, 30])
def test_of_two_phrases_that_are_alike_only_the_one_said_is_reported(model, vowel_hops):
    samples = say(f"sil l ay t s ao:{vowel_hops} f sil:40 {LIGHTS_ON} sil")
    assert texts(model, "lights on,lights off", samples) == ["lights off", "lights on"]


def test_any_pronunciation_counts_and_the_users_replace_them(model):
    samples = say("sil t ah m ey t ow sil:30 t ah m aa t ow sil")
    assert [each.score > 0.9 for each in spot(model, ["tomato"], samples)] == [True, True]
    own = {"tomato": "z uw k iy n iy"}
    assert texts(model, ["tomato"], samples, pronunciations=own) == []
    assert texts(model, ["tomato"], say("z uw k iy n iy"), pronunciations=own) == ["tomato"]


@pytest.mark.parametrize("seed", range(3))
def test_chunking_changes_nothing(model, seed):
    samples, phrases = babble(seed, ["g", "ow", "n", "sil"], 300), "go,no,no go"
    whole = spot(model, phrases, samples)
    assert len(whole) > 10
    cuts = np.sort(np.random.default_rng(seed).integers(len(samples), size=400))
    assert spot(model, phrases, samples, cuts) == whole


def test_a_caller_may_refill_its_array_and_mix_sample_types(model):
    samples, spotter, found = say(f"sil {LIGHTS_ON} sil:30"), Spotter(model, "lights on"), []
    buffers = np.empty(160, np.int16), np.empty(160, np.float32)
    for index, hop in enumerate(samples.reshape(-1, 160)):
        buffers[0][:], buffers[1][:] = hop * 32768, hop
        found += spotter.push(buffers[index % 3 == 0])
    assert [each[:3] for each in found] == [each[:3] for each in spot(model, "lights on", samples)]
    with pytest.raises(InputError, match="NaN"):
        spotter.push(np.full(160, np.nan))


def test_times_go_on_after_a_flush_and_start_again_after_a_reset(model):
    spotter, samples = Spotter(model, "lights on"), say(f"sil:52 {LIGHTS_ON}")
    ends = [each.end_s for _ in range(2) for each in spotter.push(samples) + spotter.flush()]
    spotter.reset()
    ends += [each.end_s for each in spotter.push(samples) + spotter.flush()]
    assert ends == [1.0, 2.0, 1.0]


def test_more_sensitivity_finds_more(model):
    """Each time, a rival is more likely than the phrase's own sounds."""
    samples = say(f"sil:30 {LIGHTS_ON} " * 20).reshape(20, -1, 160) / 100
    samples[:, 30:, PHONES.index("m")] = np.geomspace(0.005, 0.2, 20)[:, None]
    samples = samples.ravel()
    counts = [len(spot(model, "lights on", samples, sensitivity=level)) for level in (0, 0.5, 1)]
    assert counts[0] < counts[1] < counts[2]


def test_a_short_phrase_is_named_and_held_to_more(model):
    with pytest.warns(UserWarning, match="'up' is too short to be safe") as caught:
        spotter = Spotter(model, ["up", "open the window"])
    assert len(caught) == len(spotter.notes) == 1
    assert spotter.thresholds["up"] > spotter.thresholds["open the window"]


def test_memory_stays_flat(model):
    spotter, samples = Spotter(model, "go,no", warn=False), babble(0, ["g", "ow", "n", "s"], 50)
    spotter.push(samples)
    tracemalloc.start()
    sizes = []
    for _ in range(12):
        spotter.push(samples)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[3] < 10_000


def test_a_model_of_whole_words_is_taken_at_its_word():
    labels = ["yes", "no", "lights_on"]
    model = scripted_draft(labels, segment_hops=45).load()
    samples = say("sil yes sil:15 yes sil no:4 sil lights_on:150 sil no sil", labels, hops=45)
    spotter = Spotter(model, "Yes, no, lights on")
    found = spotter.push(samples)
    assert [each.text for each in found] == ["Yes", "Yes", "lights on", "no"]
    assert found[0][1:3] == pytest.approx((0.45, 0.9), abs=0.05)
    with pytest.raises(InputError, match="'maybe' is not one of the sounds here: yes no"):
        Spotter(model, ["maybe"])


@pytest.mark.parametrize(
    ("phrases", "options", "message"),
    [
        ([], {}, "no phrase"),
        (" , ", {}, "no phrase"),
        (None, {}, "holds no phrases"),
        (["?!"], {}, "no word"),
        ([3], {}, "is a string"),
        (["go " * 200], {}, "characters"),
        (map(str, range(10**9)), {}, "at most"),
        ("go", {"sensitivity": float("nan")}, "between 0 and 1"),
        ("go", {"pronunciations": {"go": "g oh"}}, "'oh'"),
    ],
)
def test_mistakes_are_named(model, phrases, options, message):
    with pytest.raises(InputError, match=message):
        Spotter(model, phrases, **options)


def test_phrases_as_people_type_them(model):
    typed = " Lights on , lights  off,\r\n1,000 stars,Lights on,"
    assert Spotter(model, typed).phrases == ["Lights on", "lights  off", "1,000 stars"]


def test_a_phrase_after_a_pause_scores_higher_than_one_that_runs_on(model):
    scripts = (f"{before} {LIGHTS_ON} sil" for before in ("m ah sil:15", "m ah"))
    (paused,), (run_on,) = (spot(model, "lights on", say(script)) for script in scripts)
    assert paused.score > 0.9 > run_on.score
    assert (paused.start_s, run_on.start_s) == pytest.approx((0.31, 0.16), abs=0.035)
