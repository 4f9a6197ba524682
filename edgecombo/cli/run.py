"""`run`, with what needs the workstation's readers: tables and CoNLL files."""

import argparse

from edgecombo.cli.kinds import commands_for
from edgecombo.options import Options
from edgecombo_runtime.commands import run as on_device
from edgecombo_runtime.files import check_output
from edgecombo_runtime.loader import load, locate

HELP = "Run a model on a file: audio, a table, or text to tag."
add_arguments = on_device.add_arguments


def execute(arguments: argparse.Namespace) -> int:
    model = load(arguments.model)
    if model.kind == "speech":
        return on_device.execute(arguments)
    on_device.check_options(arguments, model.kind)
    if arguments.output:
        check_output(arguments.output, [locate(arguments.model), arguments.input])
    commands = commands_for(model.kind, Options())
    commands.run(model, arguments.input, arguments.output, arguments.probabilities)
    return 0
