import numpy as np
import pytest

from edgecombo_runtime.speech.choosing import choose
from words.scripted import say, scripted_draft


@pytest.mark.parametrize(
    ("script", "phrases", "answer"),
    [
        ("sh ih p", "ship,sip", "ship"),
        ("s ih p", "ship,sip", "sip"),
        ("sh iy:25 p", "ship,sheep", "sheep"),
        ("sh iy:6 ih:22 p", "ship,sheep", "ship"),
        ("s t aa p", "top,stop", "stop"),
        ("t aa p", "top,stop", "top"),
        ("l ay t s sil:30 ao f", "lights on,lights off", "lights off"),
        ("ah:30 m sil:20 sh ih p", "ship,sip", "ship"),
        ("k ae t", "ship,sip", None),
        ("z iy r ow", "go,no", None),
        ("sil:100", "ship,sip", None),
    ],
)
def test_the_phrase_that_was_said_is_chosen(model, script, phrases, answer):
    choice = choose(model, say(f"sil:20 {script} sil:20"), phrases.split(","))
    assert choice.text == answer
    assert sorted(choice.scores) == sorted(phrases.split(","))
    assert all(0 <= score <= 1 for score in choice.scores.values())
    assert answer in (None, max(choice.scores, key=choice.scores.get))


def test_silence_around_a_word_changes_nothing(model):
    tight, loose = (choose(model, say(f"{s} sh ih p {s}"), "ship,sip") for s in ("", "sil:3000"))
    assert tight.text == loose.text == "ship"
    assert tight.scores["ship"] == pytest.approx(loose.scores["ship"], abs=0.01)


@pytest.mark.parametrize("count", [0, 1, 200])
def test_a_clip_with_nothing_in_it_is_none(model, count):
    assert choose(model, np.zeros(count, np.int16), "ship,sip").text is None


def test_sensitivity_decides_a_near_miss(model):
    samples = say("sil ch ih p sil")
    answers = [choose(model, samples, ["ship"], sensitivity=level).text for level in (0, 1)]
    assert answers == [None, "ship"]


def test_a_model_of_whole_words_chooses_among_its_labels():
    labels = ["yes", "no", "stop"]
    model = scripted_draft(labels, segment_hops=45).load()
    scripts = ["no/yes:10 no:35", "stop:45", "sil:45"]
    answers = [choose(model, say(f"sil {s} sil", labels), "yes,no").text for s in scripts]
    assert answers == ["no", None, None]
