"""The same files elsewhere. `python portability/prepare.py` fetches what these need."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from edgecombo import export

SCRIPTS = Path(__file__).parents[2] / "portability"
sys.path.append(str(SCRIPTS))

from compare import Difference  # noqa: E402
from targets import TARGETS  # noqa: E402


def script(name, target, *arguments):
    if not TARGETS[target].is_prepared():
        pytest.skip("run portability/prepare.py first")
    command = [sys.executable, SCRIPTS / name, *arguments]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@pytest.fixture(scope="module")
def models(trained_speech, speech_model, table_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("portable") / "float.onnx"
    return speech_model, export(trained_speech, path, precision="float32"), table_model


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_the_target_answers_as_this_machine_does(target, models):
    assert script("compare.py", target, *models, "--target", target).count("agrees") == len(models)


@pytest.mark.slow
def test_instructions_are_counted(table_model):
    text = script("count_instructions.py", "cortex-a53", table_model)
    onnxruntime, numpy = (int(n.replace(",", "")) for n in re.findall(r"[\d,]{2,}", text))
    assert 10_000 < onnxruntime < numpy < 10_000_000


@pytest.mark.parametrize("given", [[[0.52, 0.48]], [[None, 0.5]], [[0.5, 0.5]] * 2])
@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_a_wrong_answer_is_not_taken_for_rounding(given, precision):
    assert not Difference.of([[0.5, 0.5]], given).is_rounding(precision)
