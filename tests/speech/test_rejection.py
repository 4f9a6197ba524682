import numpy as np
import pytest
import soundfile
from scipy import signal

from edgecombo import train_speech
from edgecombo.data.synthetic import Voice
from edgecombo.speech.generator import Script, english
from edgecombo.speech.hearing import Heard
from edgecombo.speech.rejection import verdicts
from edgecombo.speech.utterances import SOME_SOUND, UNLABELLED
from edgecombo_runtime import classify, find_segments

HISSES_HZ = {"s": (4500, 7800), "sh": (2200, 5000)}
NONE = 7


def numbered(text):
    return tuple(map(english().phones.index, text.split()))


def verdict_of_each(text, heard):
    phones = np.array(numbered(text))
    return verdicts(Script(phones, np.full(len(phones), 10), True), heard, NONE)[5::10].tolist()


def say(text, random):
    voice, parts = Voice(random.choice(["man", "woman"]), random), []
    for phone in text.split():
        if phone in HISSES_HZ:
            band = signal.butter(4, HISSES_HZ[phone], "bandpass", fs=16000, output="sos")
            noise = random.normal(0, voice.level / 2, random.integers(2200, 3400))
            parts.append(signal.sosfilt(band, noise) * signal.windows.tukey(len(noise), 0.3))
        else:
            parts.append(voice.vowel(phone))
    sound = np.pad(np.concatenate(parts), 3200)
    return sound + random.normal(0, voice.room_level, len(sound))


def trained_on(texts, folder, effort):
    random = np.random.default_rng(0)
    for text in texts:
        (own := folder / text.replace(" ", "_")).mkdir()
        for index in range(20):
            soundfile.write(own / f"{index}.wav", say(text, random), 16000)
    trained = train_speech(folder, effort=effort, jobs=1)
    return trained.draft().load(), " ".join(trained.summary.notes)


def test_a_sound_of_the_models_own_is_never_taught_as_none():
    heard = {0: Heard([], False, [numbered("s")], {numbered("s"), numbered("z")})}
    assert verdict_of_each("sil s ah z sil", heard) == [NONE, SOME_SOUND, NONE, UNLABELLED, NONE]


def test_nor_is_a_word_of_its_own_though_its_pieces_are():
    heard = {0: Heard([], True, [numbered("g ow")], {numbered("g ow")})}
    assert verdict_of_each("n ow ah g ow", heard) == [NONE, NONE, NONE, UNLABELLED, UNLABELLED]


@pytest.mark.slow
def test_a_model_of_two_hisses_hears_none_in_a_vowel_and_its_own_in_a_word(tmp_path):
    (model, notes), random = trained_on(HISSES_HZ, tmp_path, 0.6), np.random.default_rng(1)
    assert "single sounds" in notes
    assert [classify(model, say(each, random)).label for each in ("aa", "iy", "er")] == [None] * 3
    assert [classify(model, say(f"{each} aa", random)).label for each in HISSES_HZ] == ["s", "sh"]


@pytest.mark.slow
def test_a_model_of_two_words_rejects_others_and_counts_repeats(tmp_path):
    (model, notes), random = trained_on(["s iy", "sh aa"], tmp_path, 0.6), np.random.default_rng(1)
    assert "as words" in notes

    def labels(text):
        return [classify(model, say(text, random)).label for _ in range(6)]

    assert labels("s iy").count("s_iy") + labels("sh aa").count("sh_aa") >= 10
    assert labels("er uw").count(None) + labels("uw").count(None) >= 9
    twice = [len(find_segments(model, say("s iy s iy", random))) for _ in range(6)]
    assert twice.count(2) >= 4
