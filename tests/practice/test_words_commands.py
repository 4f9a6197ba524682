import io
import json
import sys

import pytest
import soundfile

from edgecombo_export.words import add_words
from edgecombo_runtime import Lexicon, Spotter, choose
from edgecombo_runtime.commands.main import main

PHRASES = "first,second"


@pytest.fixture
def lexicon(tmp_path):
    (tmp_path / "words.dict").write_text("first iy aa er uw\nsecond er iy aa eh\n")
    return tmp_path / "words.dict"


@pytest.fixture
def wav(tmp_path, speak):
    soundfile.write(tmp_path / "a.wav", speak([0.4, "er", "iy", "aa", "eh", 0.5], 0.15)[0], 16000)
    return tmp_path / "a.wav"


@pytest.fixture
def command(wav, capsys, monkeypatch):
    def call_with(*arguments, status=0):
        piped = io.BufferedReader(io.BytesIO(wav.read_bytes()))
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
        assert main(list(map(str, arguments))) == status
        return capsys.readouterr()[bool(status)]

    return call_with


def test_run_gives_the_choice(command, speech_model, model, wav, lexicon, speak):
    run = ("run", speech_model, wav, "--words", PHRASES, "--lexicon", lexicon)
    expected = choose(model, soundfile.read(wav)[0], PHRASES, pronunciations=Lexicon.read(lexicon))
    found = json.loads(command(*run, "--json"))
    assert found["text"] == expected.text == "second"
    assert found["scores"] == pytest.approx(expected.scores, abs=1e-3)
    assert command(*run).startswith("Heard: second\n")
    assert command(*run, "--format", "csv").splitlines()[1].endswith(",True")
    soundfile.write(wav, speak([1])[0], 16000)
    assert command(*run).startswith("Heard: none of them\n")


def test_listen_gives_the_detections(command, speech_model, model, wav, lexicon):
    spotter = Spotter(model, PHRASES, pronunciations=Lexicon.read(lexicon), warn=False)
    (expected,) = spotter.push(soundfile.read(wav)[0]) + spotter.flush()
    lines = command("listen", speech_model, "-", "--words", PHRASES, "--lexicon", lexicon)
    start, found = map(json.loads, lines.splitlines())
    assert list(start["thresholds"]) == ["first", "second"]
    assert (found["event"], found["text"], found["end_s"]) == (
        "detection",
        "second",
        expected.end_s,
    )


def test_a_file_s_own_words_are_the_default(command, speech_model, wav, lexicon, tmp_path):
    path = tmp_path / "words.onnx"
    add_words(speech_model.read_bytes(), PHRASES, pronunciations=Lexicon.read(lexicon)).write(path)
    assert command("run", path, wav).startswith("Heard: second\n")
    assert '"detection"' in command("listen", path, "-")
    assert command("run", path, wav, "--classify") == command(
        "run", speech_model, wav, "--classify"
    )
    assert '"segment"' in command("listen", path, "-", "--target", "iy")


def test_options_that_do_not_suit_are_refused(command, speech_model, wav, lexicon):
    for start in (("run", speech_model, wav), ("listen", speech_model, "-")):
        assert "goes with --words" in command(*start, "--sensitivity", 0, status=2)
        assert "--lexicon goes with" in command(*start, "--lexicon", lexicon, status=2)
        assert "--only" in command(*start, "--words", "ah", "--only", "iy", status=2)
