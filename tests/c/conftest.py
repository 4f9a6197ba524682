import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from edgecombo_export.c.folder import compile_model

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "portability"))


@pytest.fixture(scope="session")
def compiled_fixtures(tmp_path_factory):
    """One folder with the C of the version 1 files, named `speech` and `table`."""
    folder = tmp_path_factory.mktemp("c")
    for name in ("speech", "table"):
        compile_model(ROOT / f"tests/fixtures/{name}-v1.onnx", folder, name)
    return folder


@pytest.fixture
def run(tmp_path):
    """Runs a program in `tmp_path`, and gives its output. Skips if it is not installed."""

    def call(program, *arguments):
        if "/" not in str(program) and not shutil.which(program):
            pytest.skip(f"{program} is not installed")
        command = [str(word) for word in (program, *arguments)]
        finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert finished.returncode == 0, finished.stdout + finished.stderr
        return finished.stdout

    return call
