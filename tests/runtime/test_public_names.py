"""What `edgecombo_runtime` exports, and how a loaded model travels."""

import ast
import os
import pickle
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import edgecombo_runtime
from edgecombo_runtime import InputError, SpeechModel, TableModel, load

FIXTURES = Path(__file__).parents[1] / "fixtures"
# The import paths that a released manual shows.
RELEASED = {
    "edgecombo_runtime": "load EdgecomboError",
    "edgecombo_runtime.errors": "InputError ModelFileError ExportError BudgetError",
    "edgecombo_runtime.loader": "locate",
    "edgecombo_runtime.speech.practice": "align classify score",
    "edgecombo_runtime.speech.segments": "SegmentStream find_segments",
}


def python(code, **environment):
    kept = {k: v for k, v in os.environ.items() if k not in ("CI", "ORT_DISABLE_TELEMETRY")}
    done = subprocess.run(
        [sys.executable, "-c", code], env=kept | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_released_import_paths_give_the_public_names():
    for module, names in RELEASED.items():
        for name in names.split():
            assert getattr(import_module(module), name) is getattr(edgecombo_runtime, name)


def test_type_checkers_see_the_names_that_programs_get():
    tree = ast.parse(Path(edgecombo_runtime.__file__).read_text())
    (typed,) = (node for node in tree.body if isinstance(node, ast.If))
    homes = {alias.name: line.module for line in typed.body for alias in line.names}
    assert sorted(homes) == sorted(edgecombo_runtime.__all__)
    for name, module in homes.items():
        assert getattr(edgecombo_runtime, name) is getattr(import_module(module), name)
    assert not hasattr(edgecombo_runtime, "misspelt")


def test_the_command_starts_without_numpy():
    code = "import sys, edgecombo_runtime.commands.main; print('numpy' in sys.modules)"
    assert python(code) == "False"


@pytest.mark.parametrize("package", ["edgecombo_runtime", "edgecombo_export"])
def test_importing_turns_telemetry_off(package):
    assert python(f"import os, {package}; print(os.environ['ORT_DISABLE_TELEMETRY'])") == "1"


def test_builds_that_ignore_the_variable_are_told_by_a_call():
    code = (
        "import edgecombo_runtime, onnxruntime\n"
        "onnxruntime.disable_telemetry_events = lambda: print('off')\n"
        "edgecombo_runtime.load('en-phones', engine='onnxruntime')"
    )
    assert python(code) == "off"


@pytest.mark.slow
def test_mypy_knows_a_model_after_an_isinstance_check(tmp_path):
    (tmp_path / "program.py").write_text(
        "from edgecombo_runtime import SpeechModel, load\n"
        "model = load('en-phones')\n"
        "model.stream()\n"
        "if isinstance(model, SpeechModel):\n"
        "    reveal_type(model.stream())\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--follow-imports=silent", "program.py"],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": str(Path(edgecombo_runtime.__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    assert '"Model" has no attribute "stream"' in done.stdout
    assert 'Revealed type is "edgecombo_runtime.speech.stream.Stream"' in done.stdout


def test_require_names_both_kinds():
    model = load(FIXTURES / "table-v1.onnx")
    assert model.require(TableModel) is model
    with pytest.raises(InputError, match="listen needs a speech model, not a table model"):
        model.require(SpeechModel, "listen")


@pytest.mark.parametrize("engine", ["onnxruntime", "numpy"])
@pytest.mark.parametrize(
    ("kind", "answer"),
    [
        ("speech", lambda model: model.stream().push(np.sin(np.arange(1600.0)) / 9)),
        ("table", lambda model: model.predict_proba(np.ones((1, model.width)))),
        ("tagger", lambda model: model.predict_proba(model.examples()[0])),
    ],
)
def test_a_used_model_pickles_as_its_bytes(kind, answer, engine):
    model = load(FIXTURES / f"{kind}-v1.onnx", engine=engine)
    expected = answer(model)
    data = pickle.dumps(model)
    assert len(data) < model.size_bytes + 300
    assert pickle.loads(data).engine.name == engine
    np.testing.assert_array_equal(answer(pickle.loads(data)), expected)
