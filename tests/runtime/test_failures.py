"""Full disks, signals and misleading names end in one line, and leave nothing behind."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from edgecombo_runtime import InputError, load, locate
from edgecombo_runtime.commands.main import main
from edgecombo_runtime.engines.ort import OrtEngine
from edgecombo_runtime.files import check_model_output
from edgecombo_runtime.inputs import read_text
from edgecombo_runtime.modelfile import METADATA_KEY, seal

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
COMMAND = "import sys; from edgecombo_runtime.commands.main import main; sys.exit(main())"
# A write past this limit is cut short and then fails, as on a full disk.
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def python(code, *arguments, stdout=None, **environment):
    command = [sys.executable, "-B", "-c", code, *arguments]
    options = {"stdout": stdout, "stderr": subprocess.PIPE, "env": os.environ | environment}
    done = subprocess.run(command, text=True, **options)
    return done.returncode, done.stderr


@posix
@pytest.mark.parametrize("unbuffered", ["1", ""])
def test_output_that_is_cut_off_gives_status_2_and_one_line(unbuffered, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(800), 16000)
    arguments = ["run", "en-phones", tmp_path / "a.wav", "--probabilities"]
    with (tmp_path / "out.csv").open("wb") as out:
        done = python(FULL_DISK + COMMAND, *arguments, stdout=out, PYTHONUNBUFFERED=unbuffered)
    assert done == (2, "edgecombo-runtime: [Errno 27] File too large\n")


@posix
def test_a_trace_that_is_cut_off_blames_the_disk(tmp_path):
    code = (
        "import pathlib, sys, edgecombo_runtime\n"
        "from edgecombo_runtime.engines.ort import OrtEngine\n"
        "data = edgecombo_runtime.locate('en-phones').read_bytes()\n"
        "engine = OrtEngine(data, {'hops': 1}, pathlib.Path(sys.argv[1]))\n"
        "engine.run({name: port.zeros() for name, port in engine.inputs.items()})\n"
        "engine.end_trace()"
    )
    _, errors = python(FULL_DISK + code, tmp_path / "trace")
    assert errors.endswith(f"in {tmp_path}: is the disk full?\n")


@pytest.mark.parametrize("left", ["", "[", '[\n{"args": {"output_type_shape": [{"float": [1]'])
def test_a_trace_blames_the_disk_wherever_it_is_cut(left, tmp_path, monkeypatch):
    engine = OrtEngine(locate("en-phones-tiny").read_bytes())
    (tmp_path / "trace").write_text(left)
    monkeypatch.setattr(engine._session, "end_profiling", lambda: tmp_path / "trace")
    with pytest.raises(OSError, match="is the disk full"):
        engine.end_trace()


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_termination_during_a_write_leaves_only_the_old_file(name, tmp_path):
    (tmp_path / "out").write_text("old")
    code = (
        "import pathlib, signal, sys\n"
        "from edgecombo_runtime.files import write_atomically\n"
        f"signal.signal(signal.{name}, signal.SIG_DFL)\n"
        f"pieces = (signal.raise_signal(signal.{name}) if n else b'new' for n in range(2))\n"
        "write_atomically(pathlib.Path(sys.argv[1]), pieces)"
    )
    assert python(code, tmp_path / "out") == (-getattr(signal, name), "")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    "program", [COMMAND, COMMAND.replace("_runtime.commands", ".cli")], ids=["device", "full"]
)
@pytest.mark.parametrize("module", ["numpy", "datetime"])
def test_ctrl_c_during_start_up_is_quiet(program, module):
    """numpy's compiled core imports datetime, and reports any failure there as its own."""
    interrupt = (
        "import signal, sys\n"
        "sys.addaudithook(lambda event, arguments: event == 'import'"
        f" and arguments[0] == {module!r} and signal.raise_signal(signal.SIGINT))\n"
    )
    assert python(interrupt + program, "inspect", "en-phones") == (130, "")


@pytest.mark.parametrize("name", ["m.tflite", "m.TFLite", "m.mlmodel", "m.pt", "m.onnx.gz", "m.h"])
def test_a_model_is_not_written_under_another_formats_name(name, tmp_path):
    with pytest.raises(InputError, match=r"cannot write .*\.onnx"):
        check_model_output(tmp_path / name)


def test_export_refuses_such_a_name_before_it_reads_the_data(tmp_path, capsys):
    from edgecombo.cli.main import main as workstation

    assert workstation(["export", str(tmp_path), "-o", str(tmp_path / "model.tflite")]) == 2
    assert "writes no .tflite files" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_run_names_the_encoding_option_which_reads_the_file(tmp_path, capsys):
    model = load(FIXTURES / "tagger-v1.onnx")
    token = "/".join(["café", *["N"] * (len(model.columns) - 1)])
    (tmp_path / "a.txt").write_text(f"\n{token}\n", "cp1252")
    arguments = ["run", str(FIXTURES / "tagger-v1.onnx"), str(tmp_path / "a.txt")]
    assert main(arguments) == 2
    assert "line 2" in (errors := capsys.readouterr().err) and "--encoding" in errors
    assert main([*arguments, "--encoding", "cp1252"]) == 0
    assert capsys.readouterr().out.startswith("café\t")
    assert main([*arguments, "--encoding", "base64"]) == 2
    assert "no text encoding 'base64'" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_long_text_keeps_its_lines_in_any_unicode_form(encoding, tmp_path):
    (tmp_path / "a.txt").write_bytes(("Kraków\r\nb\r" * 20_000).encode(encoding))
    assert read_text(tmp_path / "a.txt") == "Kraków\nb\n" * 20_000


@pytest.mark.parametrize("holds", [True, False])
def test_inspect_says_when_a_file_holds_training_rows(holds, tmp_path, capsys):
    import onnx

    file = onnx.load(FIXTURES / "table-v1.onnx")
    metadata = load(FIXTURES / "table-v1.onnx").metadata | {"holds_training_rows": holds}
    onnx.helper.set_model_props(file, {METADATA_KEY: json.dumps(metadata)})
    (tmp_path / "m.onnx").write_bytes(seal(file.SerializeToString()))
    assert main(["inspect", str(tmp_path / "m.onnx")]) == 0
    assert ("holds training rows" in capsys.readouterr().out) == holds


@pytest.mark.parametrize("project", ["runtime", "."])
def test_the_mic_extra_can_resample(project):
    tomllib = pytest.importorskip("tomllib")
    package = tomllib.loads((ROOT / project / "pyproject.toml").read_text())["project"]
    needs = package["dependencies"] + package["optional-dependencies"]["mic"]
    assert any(need.startswith("soxr") for need in needs)
