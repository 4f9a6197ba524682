"""The workstation's commands. Each module parses and calls; none imports its work until it runs."""

import warnings
from collections.abc import Sequence

from edgecombo_runtime.commands import main as device

COMMANDS = {
    "export": "edgecombo.cli.export",
    "evaluate": "edgecombo.cli.evaluate",
    "compare": "edgecombo.cli.compare",
    "align": "edgecombo.cli.align",
    "compile": "edgecombo.cli.compile",
    "page": "edgecombo.cli.page",
    "devices": "edgecombo.cli.devices",
    **device.COMMANDS,
    "run": "edgecombo.cli.run",
    "profile": "edgecombo.budget.profile_command",
}


def main(argv: Sequence[str] | None = None) -> int:
    # scikit-learn's guess that many rare labels are a regression target; the summary counts them.
    warnings.filterwarnings("ignore", "The number of unique classes")
    description = "Train a small ensemble, export it as one ONNX file, and measure it."
    return device.run_command("edgecombo", description, COMMANDS, argv)
