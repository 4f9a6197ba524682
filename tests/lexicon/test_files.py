import unicodedata

import pytest

from edgecombo_runtime.errors import InputError
from edgecombo_runtime.lexicon import Lexicon, UnknownWordError

FORMS = {
    "cmudict 0.7": ";;; a comment\nREAD  R EH1 D\nREAD(1)  R IY1 D\n",
    "cmudict.dict": "read R EH1 D\nread(2) R IY1 D # present\n",
    "kaldi": "!SIL SIL\n<UNK> SPN\nREAD R EH D\nREAD R IY D\nREAD R IY0 D\n",
    "kaldi with probabilities": "<unk> 1 spn\nread 0.4 r iy d\nread 1 r eh d\n",
    "mfa": "[laugh]\tspn\nread\t0.3\t0.1\t1.0\t1.0\tR IY1 D\nread\t1\t0.05\t1.2\t0.9\tR EH1 D",
    "windows": "\ufeffread\tR EH D \r\n\r\nread\tR IY D\r\n",
    "tabs throughout": "read\tR\tEH\tD\nread\tR\tIY\tD\n",
}


def read(tmp_path, text, encoding=None):
    (tmp_path / "words.dict").write_bytes(text.encode() if isinstance(text, str) else text)
    return Lexicon.read(tmp_path / "words.dict", encoding)


def spoken(lexicon, text):
    return {word.text: " ".join(word.pronunciations[0]) for word in lexicon.transcribe(text)}


@pytest.mark.parametrize("form", FORMS)
def test_the_usual_forms(tmp_path, form):
    lexicon = read(tmp_path, FORMS[form])
    assert lexicon.transcribe("Read")[0].pronunciations == (("r", "eh", "d"), ("r", "iy", "d"))
    assert lexicon.phones == ("d", "eh", "iy", "r")


def test_other_phone_sets_are_kept_as_written(tmp_path):
    lexicon = read(tmp_path, "schön S 2: n\n妈 m a1\nmy m 1\ny 1\n")
    assert lexicon.phones == ("1", "2:", "S", "a1", "m", "n")
    assert spoken(lexicon.updated({"sch": "S"}), "sch y") == {"sch": "S", "y": "1"}


def test_any_script(tmp_path):
    lexicon = read(tmp_path, "кот k o t\nहिंदी h i n d i\nl' l\nété e t e\n你好 n i h ao\n你 n i\n")
    assert spoken(lexicon, "«Кот», हिंदी। L\u2019été: 你好你。") == {
        "Кот": "k o t",
        "हिंदी": "h i n d i",
        "L\u2019été": "l e t e",
        "你好": "n i h ao",
        "你": "n i",
    }
    assert list(spoken(lexicon, unicodedata.normalize("NFD", "été")).values()) == ["e t e"]


@pytest.mark.parametrize("word", ["ship", "12", "kutya's"])
def test_another_language_never_falls_back_on_english(tmp_path, word):
    with pytest.raises(UnknownWordError, match=word):
        read(tmp_path, "kutya k u c O\n").transcribe(f"kutya {word}")


def test_only_arpabet_may_lie_over_english(tmp_path):
    both = Lexicon.english().updated(read(tmp_path, "TOMATO T AH0 M AA1 T OW2\n"))
    assert spoken(both, "tomato 2") == {"tomato": "t ah m aa t ow", "2": "t uw"}
    with pytest.raises(InputError, match="not in ARPAbet: it has the phone 'O'"):
        Lexicon.english().updated(read(tmp_path, "kutya k u c O\n"))


def test_another_encoding_is_read_when_named(tmp_path):
    data = "año a J o\n".encode("latin-1")
    with pytest.raises(InputError, match="--encoding"):
        read(tmp_path, data)
    assert spoken(read(tmp_path, data, "latin-1"), "Año") == {"Año": "a J o"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (";;; nothing\n", "holds no pronunciations"),
        ("a AH\nship\n", "line 2: expected a word, a space and its phones"),
        ("a 1.0 AH\nship 0.5\n", "line 2: 'ship' has no phones"),
        ("ship,SH IH P\nsip,S IH P\n", "put a space or a tab between"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
