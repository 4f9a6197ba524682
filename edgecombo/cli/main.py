"""The workstation's commands. Each module parses and calls; none imports its work until it runs."""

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
    description = "Train a small ensemble, export it as one ONNX file, and measure it."
    return device.dispatch(device.build_parser("edgecombo", description, COMMANDS), argv)
