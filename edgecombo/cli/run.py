"""`run`, with what needs the workstation's readers: tables and CoNLL files."""

import argparse

from edgecombo.cli.kinds import check_suits, commands_for
from edgecombo.options import Options
from edgecombo_runtime import SpeechModel
from edgecombo_runtime.commands import run as on_device

HELP = "Run a model on a file: audio, a table, or text to tag."
add_arguments = on_device.add_arguments


def execute(arguments: argparse.Namespace) -> int:
    model = on_device.prepare(arguments)
    if isinstance(model, SpeechModel):
        on_device.write_answer(model, arguments)
    else:
        check_suits(model.kind, arguments.input)
        commands = commands_for(model.kind, Options())
        commands.run(
            model, arguments.input, arguments.output, arguments.probabilities, arguments.encoding
        )
    return 0
