import json

import pytest
import soundfile

from edgecombo.cli.main import main
from edgecombo.speech.spotting_errors import times_said
from edgecombo_export.words import add_words
from words.scripted import say, scripted_draft

ON, OTHER = "l ay t s aa n sil:30", "b ae d w eh dh er sil:30"


@pytest.fixture
def folder(tmp_path):
    """Of three times that the text has the phrase one is missed, and one more is heard."""
    rows = [(f"{ON} {OTHER} {ON}", "Lights on! Bad weather: lights on."), (OTHER, "lights on")]
    rows += [(ON, "nights on"), (OTHER, "the lights only")]
    lines = ["path\ttext"]
    for index, (script, text) in enumerate(rows):
        soundfile.write(tmp_path / f"{index}.wav", say(script), 16000, "FLOAT")
        lines.append(f"{index}.wav\t{text}")
    (tmp_path / "list.tsv").write_text("\n".join(lines))
    scripted_draft().write(tmp_path / "plain.onnx")
    add_words(scripted_draft().to_bytes(), "lights on,good morning").write(tmp_path / "words.onnx")
    return tmp_path


@pytest.mark.parametrize(
    ("name", "options"), [("words", []), ("plain", ["--words", "lights on,good morning"])]
)
def test_misses_and_false_alarms_are_counted(folder, capsys, name, options):
    command = ["evaluate", str(folder / f"{name}.onnx"), str(folder / "list.tsv"), *options]
    assert main([*command, "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    hours = (3 * 0.78 + 3 * 0.86) / 3600
    expected = {"said": 3, "missed": 1, "miss_rate": 1 / 3, "false_alarms": 1}
    expected["false_alarms_per_hour"] = 1 / hours
    assert figures["phrases"]["lights on"] == pytest.approx(expected)
    assert figures["phrases"]["good morning"]["miss_rate"] is None
    assert figures["false_alarms_per_hour"] == pytest.approx(0.5 / hours)
    assert main([*command, "--report", str(folder / "page.html")]) == 0
    assert "33.3%" in capsys.readouterr().out


def test_a_sensitivity_needs_phrases(folder, capsys):
    command = ["evaluate", str(folder / "plain.onnx"), str(folder / "list.tsv")]
    assert main([*command, "--sensitivity", "0.3"]) == 2
    assert "--words" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("phrase", "text", "count"),
    [
        ("channel 4", "CHANNEL FOUR, channel 4.", 2),
        ("Smart mirror", "smart_mirror", 1),
        ("go", "go go gopher ago", 2),
        ("hey zorblax", "Hey, Zorblax!", 1),
        ("свет", "Свет, светло", 1),
    ],
)
def test_a_phrase_is_counted_in_text_as_it_would_be_said(phrase, text, count):
    assert times_said([phrase], [text]) == [count]
