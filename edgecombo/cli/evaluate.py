"""`evaluate`: a model's scores on labelled data."""

import argparse
from pathlib import Path

from edgecombo.cli.arguments import DATA_HELP, add_data_arguments, options_from
from edgecombo.cli.kinds import check_outputs, check_suits, commands_for
from edgecombo.cli.results import add_result_arguments, deliver
from edgecombo_runtime.commands.run import load_model_for
from edgecombo_runtime.loader import locate

HELP = "Score a model on labelled or transcribed data."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file, or en-phones")
    parser.add_argument("data", metavar="DATA", type=Path, help=DATA_HELP)
    parser.add_argument(
        "--carry-warp",
        action="store_true",
        help="speech: keep each speaker's warp from one of their files to the next",
    )
    add_result_arguments(parser)
    add_data_arguments(parser)


def execute(arguments: argparse.Namespace) -> int:
    options = options_from(arguments)
    model = load_model_for(arguments.model, arguments.data)
    check_suits(model.kind, arguments.data)
    check_outputs([arguments.report], model.kind, arguments.data, options, locate(arguments.model))
    outcome = commands_for(model.kind, options).evaluate(model, arguments.data, options)
    # A report may be passed on, so it names the two without the folders above them.
    names = {"model": Path(arguments.model).name, "data": arguments.data.resolve().name}
    outcome.title = f"{names['model']} on {names['data']}: {outcome.title}"
    outcome.figures = names | outcome.figures
    deliver(outcome, arguments)
    return 0
