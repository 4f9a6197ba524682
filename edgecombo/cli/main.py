"""The workstation's commands. Each module parses and calls; none imports its work until it runs."""

import warnings
from collections.abc import Sequence

from edgecombo.budget import profile_command
from edgecombo.cli import compare, devices, evaluate, export, run
from edgecombo_runtime.commands import main as device

COMMANDS = {
    "export": export,
    "evaluate": evaluate,
    "compare": compare,
    "devices": devices,
    **device.COMMANDS,
    "run": run,
    "profile": profile_command,
}


def main(argv: Sequence[str] | None = None) -> int:
    # scikit-learn's guess that many rare labels are a regression target; the summary counts them.
    warnings.filterwarnings("ignore", "The number of unique classes")
    description = "Train a small ensemble, export it as one ONNX file, and measure it."
    return device.dispatch(device.build_parser("edgecombo", description, COMMANDS), argv)
