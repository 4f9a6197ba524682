"""The packages as users get them: built, in new environments, away from the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_demo_runs_from_a_wheel_and_from_git_and_its_model_on_the_runtime_alone(tmp_path):
    run("git", "clone", "-q", ROOT, "source", cwd=tmp_path)
    for name in ("workstation", "device"):
        run(sys.executable, "-m", "venv", name, cwd=tmp_path)
    run(sys.executable, "-m", "build", "-o", "dist", "source", cwd=tmp_path)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    for source in (wheel, f"git+{(tmp_path / 'source').as_uri()}"):
        run("workstation/bin/pip", "install", "--no-compile", source, cwd=tmp_path)
        demo = ["export", "--demo", "--effort", "0.2", "--device", "rpi-4", "--report", "demo.html"]
        assert "synthetic" in run("workstation/bin/edgecombo", *demo, cwd=tmp_path)
        run("workstation/bin/pip", "uninstall", "-y", "edgecombo", cwd=tmp_path)

    run("device/bin/pip", "install", "--no-compile", "./source/runtime[ort]", cwd=tmp_path)
    assert "scikit-learn" not in run("device/bin/pip", "list", cwd=tmp_path)
    for model in ("demo.onnx", "en-phones"):
        profile = run("device/bin/edgecombo-runtime", "profile", model, cwd=tmp_path)
        assert "onnxruntime" in profile
