import pickle
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

from edgecombo_runtime import load
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.lexicon import Lexicon, UnknownWordError, cmudict, g2p

ENGLISH = Lexicon.english()


def said(text, lexicon=ENGLISH):
    (word,) = lexicon.transcribe(text)
    return [" ".join(phones) for phones in word.pronunciations]


def test_words_come_back_as_written():
    text = (
        "“Don\u2019t,” said Zoë—the well-known (1984) vet...<unk> [door slams] 'Stop!' - & go/stay"
    )
    words = "Don\u2019t said Zoë the well-known 1984 vet Stop & go stay"
    assert [word.text for word in ENGLISH.transcribe(text)] == words.split()
    assert ENGLISH.transcribe(" ... <unk> ") == []


def test_the_phones_are_those_of_the_ready_model():
    assert set(ENGLISH.phones) == set(load("en-phones").labels) - {"sil"}


def test_listed_words_agree_with_pocketsphinx():
    pocketsphinx = pytest.importorskip("pocketsphinx")
    listed = {}
    text = Path(pocketsphinx.get_model_path("en-us/cmudict-en-us.dict")).read_text()
    for line in text.splitlines():
        word, phones = line.lower().strip().split(" ", 1)
        listed.setdefault(word.partition("(")[0], []).append(phones)
    for word in random.Random(0).sample([w for w in listed if w.isalpha() and len(w) > 6], 500):
        assert said(word.title()) == list(dict.fromkeys(listed[word]))


@pytest.mark.parametrize(
    ("written", "readings"),
    [
        ("1984", "nineteen eighty four|one thousand nine hundred eighty four"),
        ("1905", "nineteen oh five"),
        ("2005", "two thousand five|two thousand and five|twenty oh five"),
        ("105", "one hundred five|a hundred and five|one oh five"),
        ("1,200,013", "one million two hundred thousand thirteen"),
        ("007", "zero zero seven|oh oh seven"),
        ("3.5", "three point five"),
        (".25", "point two five"),
        ("-4", "minus four"),
        ("2nd", "second"),
        ("120th", "one hundred twentieth"),
        ("1990s", "nineteen nineties"),
        ("$1", "one dollar"),
        ("£4.20", "four pounds and twenty pence|four twenty"),
        ("50%", "fifty percent"),
        ("3/4", "three quarters"),
        ("1½", "one and one half|one and a half"),
        ("3:05pm", "three oh five pm"),
        ("7:00", "seven o'clock"),
        ("5\u20137", "five to seven"),
        ("10kg", "ten kilograms"),
        ("20°C", "twenty degrees celsius"),
        ("VIII", "eight|the eighth"),
        ("Mr.", "mister"),
        ("e.g.", "ee gee|for example"),
        ("R2D2", "are two dee two"),
        ("hedge-sparrow", "hedge sparrow"),
        ("NAÏVE", "naive"),
        ("nai\u0308ve", "naive"),
        ("ﬁsh", "fish"),
        ("ta\u00adble", "table"),
    ],
)
def test_usual_readings(written, readings):
    usual = [
        " ".join(phone for word in words.split() for phone in cmudict.lookup(word)[0])
        for words in readings.split("|")
    ]
    assert said(written)[0] == usual[0]
    assert set(usual) <= set(said(written))
    assert not ENGLISH.transcribe(written)[0].guessed


@pytest.mark.parametrize(
    ("written", "phones"),
    [
        ("walrus\u2019s", "w ao l r ah s ih z"),
        ("teapot's", "t iy p aa t s"),
        ("hedgehog's", "hh eh jh hh aa g z"),
        ("dog'll", "d ao g ah l"),
        ("jumpin'", "jh ah m p ih n"),
        ("'em", "ah m"),
        ("XKCD", "eh k s k ey s iy d iy"),
    ],
)
def test_apostrophes_and_initials(written, phones):
    assert said(written)[0] == phones


@pytest.mark.parametrize(
    ("word", "phones"),
    [
        ("vap", "v ae p"),
        ("blim", "b l ih m"),
        ("thrope", "th r ow p"),
        ("quemp", "k w eh m p"),
        ("snorb", "s n ao r b"),
        ("jound", "jh aw n d"),
    ],
)
def test_the_nonsense_words_of_phonics_are_sounded_out(word, phones):
    assert said(word) == said(word.upper()) == [phones]
    assert ENGLISH.transcribe(word)[0].guessed


def test_the_letter_to_sound_model_knows_english_spelling():
    words = "knight photograph station judge whistle thoughtful chemistry bright exit cute".split()  # noqa: SIM905
    assert all(g2p.predict(word)[0] in cmudict.lookup(word) for word in words)


@pytest.mark.parametrize("word", ["кошка", "猫", "a" * 101, "9" * 5000])
def test_a_word_that_cannot_be_said_is_named(word):
    with pytest.raises(UnknownWordError, match=word[:50]) as caught:
        ENGLISH.transcribe(f"the {word}, too")
    assert pickle.loads(pickle.dumps(caught.value)).word == word


def test_any_text_gives_phones_or_names_a_word():
    rng, pieces = random.Random(0), [*"a'\u2019-.,:/$£%&#°01259sé½²_ <>[]I", "th", "ship", "000"]
    for _ in range(1500):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 8)))
        try:
            words = ENGLISH.transcribe(text)
        except UnknownWordError as error:
            assert not re.fullmatch(r"[a-z0-9.,'-]+", error.word), text
            continue
        for word in words:
            assert word.pronunciations and all(word.pronunciations), text
            assert set(sum(word.pronunciations, ())) <= set(ENGLISH.phones)


def test_own_pronunciations_replace_the_listed_ones_in_a_copy():
    own = ENGLISH.updated({"Ship": "SH IY1 P", "zog": ["z aa g", "z ao g"]})
    assert said("SHIP!", own) == ["sh iy p"]
    assert said("Zog's", own) == ["z aa g z", "z ao g z"]
    assert said("ship") == ["sh ih p"]
    with pytest.raises(InputError, match="phones of 'ship' as a string"):
        ENGLISH.updated({"ship": ""})


def test_the_data_is_small_and_read_only_when_needed():
    assert cmudict.ARCHIVE.stat().st_size + g2p.WEIGHTS.stat().st_size <= 1_500_000
    code = """
import sys
opened = []
sys.addaudithook(lambda event, arguments: event == "open" and opened.append(str(arguments[0])))
from edgecombo_runtime.lexicon import Lexicon
for text in "", "ship", "vap":
    Lexicon.english().transcribe(text)
    print(sum(any(path.endswith(name) for path in opened) for name in ("cmudict.zip", "g2p.npz")))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [*"012"]
