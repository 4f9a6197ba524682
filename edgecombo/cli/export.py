"""`export`: labelled data in, one verified ONNX file out."""

import argparse
import shlex
from pathlib import Path

from edgecombo.cli.arguments import (
    DATA_HELP,
    add_data_arguments,
    add_training_arguments,
    options_from,
)
from edgecombo.cli.kinds import KINDS, check_outputs, commands_for, kind_of
from edgecombo.cli.results import add_result_arguments, deliver
from edgecombo.options import Options
from edgecombo.report.outcome import Outcome
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.files import check_model_output

HELP = "Train an ensemble, fit it to a budget and write it as one ONNX file."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("data", metavar="DATA", nargs="?", type=Path, help=DATA_HELP)
    source.add_argument(
        "--demo", action="store_true", help="train on synthetic vowels, then run and profile"
    )
    parser.add_argument(
        "-o", "--output", metavar="MODEL.onnx", type=Path, help="for --demo, default: demo.onnx"
    )
    speech = parser.add_argument_group("building on a speech model")
    speech.add_argument(
        "--from",
        dest="base",
        metavar="MODEL",
        type=Path,
        help="a file, or a ready model such as en-phones, to adapt, shrink or give words to",
    )
    speech.add_argument("--words", metavar='"A,B"', help="phrases for the file to listen for")
    speech.add_argument(
        "--sensitivity", metavar="0..1", type=float, help="higher misses fewer (default: 0.5)"
    )
    add_result_arguments(parser)
    add_training_arguments(parser)
    add_data_arguments(parser)


def execute(arguments: argparse.Namespace) -> int:
    if not (arguments.data or arguments.demo or arguments.base):
        raise InputError("name the DATA to learn from, a model with --from, or --demo")
    if arguments.sensitivity is not None and arguments.words is None:
        raise InputError("--sensitivity is for phrases: name them with --words")
    output = arguments.output or (Path("demo.onnx") if arguments.demo else None)
    if output is None:
        raise InputError("name the file to write: -o MODEL.onnx")
    if arguments.report and arguments.report.resolve() == output.resolve():
        raise InputError(f"the model and the report cannot both be written to {output}")
    options = options_from(arguments)
    if arguments.demo:
        from edgecombo.speech.demo import demo_corpus, try_out

        with demo_corpus(options) as (data, options):
            outcome = _export(data, output, options, arguments)
        try_out(output, outcome, options.seed)
    else:
        outcome = _export(arguments.data, output, options, arguments)
    deliver(outcome, arguments)
    return 0


def _export(
    data: Path | None, output: Path, options: Options, arguments: argparse.Namespace
) -> Outcome:
    kind = kind_of(data, options) if data else "speech"
    device = arguments.device and Path(arguments.device)
    check_outputs([output, arguments.report], kind, data, options, arguments.measured, device)
    check_model_output(output)
    commands = commands_for(kind, options)
    if data:
        draft, outcome = commands.train(data, options)
    else:
        from edgecombo.speech.commands import rebuild

        draft, outcome = rebuild(options)
    draft.write(output)
    quoted = shlex.quote(str(output))
    on_device = f"On the device: edgecombo-runtime profile {quoted}"
    if options.budget.hardware.is_microcontroller:
        on_device = f"For the device: edgecombo compile {quoted} -o FOLDER"
    outcome.next_steps = [
        f"Wrote {output}. Next: {KINDS[kind].run_command.format(quoted)}",
        on_device,
    ]
    return outcome
