import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import edgecombo
import edgecombo_runtime
from edgecombo.cli.main import main
from edgecombo_runtime import load

COMMAND = [sys.executable, "-c", "from edgecombo.cli.main import main; raise SystemExit(main())"]
FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_help_needs_no_heavy_library():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "export" in done.stdout
    assert not any(f" {name}\n" in done.stderr for name in ("sklearn", "scipy", "onnx", "pandas"))


def test_export_summarises_and_evaluate_scores_by_group(demo_corpus, tmp_path, capsys):
    model, speakers = str(tmp_path / "m.onnx"), ["--speakers", str(demo_corpus / "speakers.csv")]
    training = ["--effort", "0.02", "--group-weights", "child=2", "--members", "mlp,mlp", "mlp"]
    assert main(["export", str(demo_corpus), "-o", model, *speakers, *training]) == 0
    summary = capsys.readouterr().out
    for part in ("3: mlp", "ensemble (ahp)", "consistency ratio", "50 ms look-ahead", "Next: "):
        assert part in summary
    assert main(["evaluate", model, str(demo_corpus), *speakers, "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert sorted(figures["groups"]) == ["child", "man", "woman"]
    assert sum(group["frames"] for group in figures["groups"].values()) == figures["frames"]


@pytest.mark.slow
def test_compare_gives_both_studies(demo_corpus, capsys):
    data = str(demo_corpus)
    assert main(["compare", data, "--test", data, "--effort", "0.02", "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    for mode in ("off", "realtime", "concat"):
        errors = {name: row["frame_error"] for name, row in figures[mode].items()}
        assert errors.keys() >= {"ahp", "product", "bagging", "boosting"}
        assert errors["oracle"] < errors["best member"]
    assert figures["segment_classifiers"]["SVM"]["error"] < 0.1


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["{data}"], 2, "-o MODEL.onnx"),
        (["{tmp}/none", "-o", "{tmp}/m.onnx"], 2, "does not exist"),
        (["{data}", "-o", "{tmp}/no/m.onnx"], 2, "does not exist"),
        (["{data}", "-o", "{tmp}"], 2, "is a folder"),
        (["{data}", "-o", "{data}/man01/1.wav"], 2, "is an input"),
        (["{data}", "-o", "{tmp}/m", "--report", "{tmp}/m"], 2, "both be written"),
        (["{data}", "-o", "{tmp}/m.onnx", "--label", "x"], 2, "does not apply to a speech model"),
        (["{data}", "-o", "{tmp}/m.onnx", "--max-size", "3kB"], 1, "limit of 3 kB"),
    ],
)
def test_mistakes_end_in_one_line(demo_corpus, tmp_path, capsys, arguments, status, cause):
    filled = [argument.format(data=demo_corpus, tmp=tmp_path) for argument in arguments]
    assert main(["export", *filled]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())


def test_a_full_disk_leaves_the_earlier_model_whole(trained_speech, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (tmp_path / "m.onnx").write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(edgecombo_runtime.EdgecomboError, match="No space left"):
        edgecombo.export(trained_speech, tmp_path / "m.onnx")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_export_leaves_the_earlier_model_whole(demo_corpus, tmp_path, stop):
    model = shutil.copy(FIXTURES / "speech-v1.onnx", tmp_path / "m.onnx")
    command = [*COMMAND, "export", demo_corpus, "-o", model, "--effort", "5"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    time.sleep(10)
    process.send_signal(stop)
    assert process.communicate(timeout=60)[1] == ""
    assert process.returncode == (130 if stop == signal.SIGINT else -stop)
    assert model.read_bytes() == (FIXTURES / "speech-v1.onnx").read_bytes()


@pytest.mark.parametrize("engine", ["onnxruntime", "numpy"])
def test_a_speech_file_of_format_version_1_still_answers(engine):
    model = load(FIXTURES / "speech-v1.onnx", engine=engine)
    time_s = np.arange(4800) / 16000
    harmonics = sum(np.sin(2 * np.pi * 130 * n * time_s) / n**1.5 for n in range(1, 30))
    expected = json.loads((FIXTURES / "speech-v1.json").read_text())
    assert model.labels == expected["labels"]
    row = model.analyse(0.1 * harmonics).probabilities[20]
    np.testing.assert_allclose(row, expected["row_20"], atol=1e-4)
