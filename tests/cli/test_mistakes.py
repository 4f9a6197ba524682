import io
import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
import soundfile

from edgecombo.cli.kinds import check_outputs, kind_of
from edgecombo.cli.main import main
from edgecombo.data.synthetic import Voice
from edgecombo.options import Options
from edgecombo_runtime.commands import main as device
from edgecombo_runtime.errors import InputError

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for kind in ("speech", "table", "tagger"):
        shutil.copy(FIXTURES / f"{kind}-v1.onnx", f"{kind}.onnx")
    vowel = Voice("man", np.random.default_rng(0)).vowel("iy")
    soundfile.write("iy.wav", np.pad(vowel, 3200), 16000)
    soundfile.write("short.wav", vowel[:30], 16000)
    Path("clips").mkdir()
    Path("clips.csv").write_text("Take,label,speaker\niy.wav,iy,anna\n")
    Path("features.csv").write_text("path,pitch,label\niy.wav,120,iy\n")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("run iy.wav speech.onnx", "the model comes first: give speech.onnx, and then iy.wav"),
        ("run iy.wav en-phones", "the model comes first"),
        ("evaluate clips speech.onnx", "the model comes first"),
        ("evaluate none.onnx speech.onnx", "cannot read the model none.onnx"),
        ("evaluate speech.onnx table.onnx", "table.onnx is a model"),
        ("export speech.onnx -o clips.csv", "speech.onnx is a model"),
        ("evaluate table.onnx clips", "clips is a folder, and this table model reads a CSV"),
        ("run tagger.onnx iy.wav", "iy.wav is audio, and this tagger model reads"),
        ("run table.onnx features.csv --json", "--json is for speech models"),
        ("run table.onnx features.csv -o out.json", "only a speech model writes .json files"),
        ("run speech.onnx short.wav --align iy,aa", "2 phones need at least 0.06 s"),
        ("export clips.csv -o m.onnx", "call the column 'Take' 'path'"),
        ("evaluate speech.onnx features.csv --report speech.onnx", "it is an input"),
        ("evaluate speech.onnx features.csv --report iy.wav", "it is an input"),
        ("export clips.csv -o m.onnx --sequence File --group-weights a=2", "does not apply"),
        ("export iy.wav -o m.onnx", "iy.wav is audio but no labels come with it"),
    ],
)
def test_one_line_names_the_mistake(tmp_path, capsys, command, cause):
    before = set(tmp_path.iterdir())
    assert main(command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert set(tmp_path.iterdir()) == before


def test_an_earlier_model_is_replaced_without_reading_the_corpus(tmp_path):
    Path("iy.phn").write_text("damaged")
    check_outputs([Path("speech.onnx")], "speech", tmp_path, Options())
    Path("iy.phn").write_text("0 8000 iy")
    Path("link.onnx").symlink_to("iy.phn")
    with pytest.raises(InputError, match=r"link\.onnx: it is an input"):
        check_outputs([Path("link.onnx")], "speech", tmp_path, Options())


@pytest.mark.parametrize(("command", "name"), [(main, ""), (device.main, "-runtime")])
def test_both_commands_give_the_version(capsys, command, name):
    project = tomllib.loads((FIXTURES.parents[1] / "pyproject.toml").read_text())["project"]
    with pytest.raises(SystemExit, match="0"):
        command(["--version"])
    assert capsys.readouterr().out == f"edgecombo{name} {project['version']}\n"


def test_the_summary_counts_what_was_left_out(capsys):
    Path("iy.phn").write_text("3200 6400 iy\n90000 91000 aa\n")
    assert main(["evaluate", "speech.onnx", "."]) == 0
    summary = capsys.readouterr().out
    assert "Audio files skipped for having no labels: 1 (short.wav)" in summary
    assert "Labels skipped for lying outside their audio: 1 (iy.wav)" in summary


def test_a_summary_survives_an_output_that_is_not_unicode(monkeypatch):
    Path("iy.phn").write_text("3200 4800 iy\n4800 6400 ʃ\n", "utf-8")
    monkeypatch.setattr("sys.stdout", output := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["evaluate", "speech.onnx", "iy.wav"]) == 0
    assert b"\\u0283" in output.buffer.getvalue()


def test_features_beside_an_ignored_path_are_a_table():
    assert kind_of(Path("features.csv"), Options()) == "speech"
    assert kind_of(Path("features.csv"), Options(ignore=("Path",))) == "table"


def test_run_takes_json_like_the_other_commands(capsys):
    assert main(["run", "speech.onnx", "iy.wav", "--json"]) == 0
    assert [segment["label"] for segment in json.loads(capsys.readouterr().out)] == ["iy"]
