import csv
import io
import json
import sys

import numpy as np
import parselmouth
import pytest
import soundfile
from parselmouth.praat import call
from sklearn.linear_model import LogisticRegression

from edgecombo import export
from edgecombo.data.corpus import read_corpus
from edgecombo_runtime.commands.main import main
from edgecombo_runtime.speech import audiofile, formats
from edgecombo_runtime.speech.practice import score
from edgecombo_runtime.speech.segments import Segment, find_segments


@pytest.fixture
def wav(tmp_path, speak):
    path = tmp_path / "speech.wav"
    soundfile.write(path, speak([0.2, "iy", 0.2, "aa", 0.2, "aa"])[0][:-700], 16000)
    return path


@pytest.fixture
def run(speech_model, wav, capsys):
    def call_with(*options, status=0):
        assert main(["run", str(speech_model), str(wav), *map(str, options)]) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return call_with


def intervals_by_praat(path):
    grid = parselmouth.read(str(path))
    queries = ("Get start time of interval", "Get end time of interval", "Get label of interval")
    numbers = range(1, call(grid, "Get number of intervals", 1) + 1)
    return [tuple(call(grid, query, 1, number) for query in queries) for number in numbers]


def test_each_format_holds_the_same_segments(run, model, wav, monkeypatch):
    expected = [segment[:3] for segment in find_segments(model, soundfile.read(wav)[0])]
    assert [label for *_, label in expected] == ["iy", "aa", "aa"]
    monkeypatch.setitem(sys.modules, "soundfile", None)
    tables = [
        [line.split() for line in run().splitlines()[1:]],
        [line.split("\t") for line in run("--format", "audacity").splitlines()],
        list(csv.reader(io.StringIO(run("--format", "csv"))))[1:],
        [list(row.values()) for row in json.loads(run("--format", "json"))],
    ]
    for rows in tables:
        assert [(float(a), float(b), label) for a, b, label, *_ in rows] == expected


def test_praat_opens_the_textgrid_and_it_serves_as_labels(run, wav):
    assert run("-o", wav.with_suffix(".TextGrid")) == ""
    intervals = intervals_by_praat(wav.with_suffix(".TextGrid"))
    assert [label for *_, label in intervals if label] == ["iy", "aa", "aa"]
    assert (intervals[0][0], intervals[-1][1]) == (0, soundfile.info(wav).duration)
    assert read_corpus(wav).recordings[0].segments == [row for row in intervals if row[2]]


def test_awkward_labels_stay_text(tmp_path):
    labels = ['ʃ"a', "=1+1", "a,b\x1b[2J"]
    rows = [Segment(i / 2, (i + 1) / 2, label, 0.5) for i, label in enumerate(labels)]
    written = {n: "".join(w(Segment._fields, rows, 1.5)) for n, w in formats.WRITERS.items()}
    (tmp_path / "a.TextGrid").write_text(written["textgrid"], encoding="utf-8")
    assert [row[2] for row in intervals_by_praat(tmp_path / "a.TextGrid")][:2] == labels[:2]
    assert [row["label"] for row in json.loads(written["json"])] == labels
    assert [row["label"] for row in csv.DictReader(io.StringIO(written["csv"]))][1] == "'=1+1"
    assert not any("\x1b" in text for text in written.values())


def test_probabilities_are_the_model_s(run, model, wav):
    expected = model.analyse(soundfile.read(wav)[0]).probabilities
    header, *rows = csv.reader(io.StringIO(run("--probabilities")))
    assert header == ["time_s", *model.labels]
    np.testing.assert_allclose(np.float64(rows)[:, 0], np.arange(len(expected)) / 100)
    np.testing.assert_allclose(np.float64(rows)[:, 1:], expected, atol=1e-5)
    found = json.loads(run("--probabilities", "--format", "json"))
    np.testing.assert_allclose(found["probabilities"], expected, atol=1e-5)
    assert run("--probabilities", "--only", "iy,aa").startswith("time_s,iy,aa\n")


def test_practice_questions(run):
    assert json.loads(run("--classify", "--only", "iy,er", "--format", "json"))[0]["label"] == "iy"
    (scored,) = json.loads(run("--target", "uw", "--format", "json"))
    assert (scored["target"], scored["heard"]) == ("uw", "aa")
    aligned = json.loads(run("--align", "iy aa aa", "--format", "json"))
    assert [row["start_s"] for row in aligned] == pytest.approx([0.2, 0.7, 1.2], abs=0.041)


def test_a_clip_is_scored_block_by_block(run, wav, model, monkeypatch):
    whole = score(model, soundfile.read(wav)[0], "iy", only="iy,er")
    monkeypatch.setattr(audiofile, "BLOCK_SAMPLES", 3000)
    monkeypatch.delattr(audiofile.AudioFile, "read")
    (scored,) = json.loads(run("--target", "iy", "--only", "iy,er", "--json"))
    assert scored == pytest.approx(whole._asdict(), abs=0.002)
    assert json.loads(run("--classify", "--json"))[0]["label"] == "aa"


def test_an_empty_file_gives_valid_empty_results(run, wav):
    soundfile.write(wav, np.zeros(0), 16000)
    assert json.loads(run("--format", "json")) == []
    assert json.loads(run("--probabilities", "--format", "json"))["probabilities"] == []
    run("-o", wav.with_suffix(".TextGrid"))
    assert intervals_by_praat(wav.with_suffix(".TextGrid")) == [(0, 0.01, "")]


def test_mistakes_get_one_line_and_lose_nothing(run, wav, speech_model):
    before = wav.read_bytes()
    assert "it is an input" in run("-o", wav, status=2)
    assert "it is an input" in run("-o", speech_model, status=2)
    assert wav.read_bytes() == before
    assert "timed sounds only" in run("--probabilities", "--format", "textgrid", status=2)
    assert "'s' is not one of the sounds" in run("--only", "s,sh", status=2)
    wav.write_text("not audio")
    assert "speech.wav is damaged, or is not audio" in run(status=2)


def test_a_table_model_points_to_the_full_package(tmp_path, capsys):
    rows = np.arange(8.0).reshape(4, 2)
    export(LogisticRegression().fit(rows, list("aabb")), tmp_path / "table.onnx", sample=rows)
    assert main(["run", str(tmp_path / "table.onnx"), "rows.csv"]) == 2
    assert "use `edgecombo run`" in capsys.readouterr().err
    assert main(["listen", str(tmp_path / "table.onnx"), "-"]) == 2
    assert "needs a speech model" in capsys.readouterr().err
