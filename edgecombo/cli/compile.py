"""`compile`: a model as C source."""

import argparse
from pathlib import Path

from edgecombo.cli.results import add_result_arguments, deliver

HELP = "Write a model as plain C, for microcontrollers, phones and the web."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a speech or table model, or en-phones")
    parser.add_argument("-o", "--output", metavar="FOLDER", type=Path, required=True)
    parser.add_argument("--name", help="of the files and functions; default: from the model's file")
    parser.add_argument("--wasm", action="store_true", help="also build NAME.wasm")
    parser.add_argument(
        "--device",
        metavar="NAME|FILE.toml",
        help="a microcontroller: the status is 1 if the model misses its budget",
    )
    add_result_arguments(parser, report=False)


def execute(arguments: argparse.Namespace) -> int:
    from edgecombo.budget.compiling import compile_and_price

    outcome = compile_and_price(
        arguments.model, arguments.output, arguments.name, arguments.wasm, arguments.device
    )
    deliver(outcome, arguments)
    return 1 if outcome.figures["missed"] else 0
