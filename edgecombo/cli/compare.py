"""`compare`: every member and every combiner, trained on one set and scored on another."""

import argparse
from pathlib import Path

from edgecombo.cli.arguments import (
    DATA_HELP,
    add_data_arguments,
    add_training_arguments,
    options_from,
)
from edgecombo.cli.kinds import commands_for, kind_of
from edgecombo.cli.results import add_result_arguments, deliver
from edgecombo_runtime.errors import InputError

HELP = "Train members once, and score each of them and every combiner on test data."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", type=Path, help=DATA_HELP)
    parser.add_argument("--test", metavar="DATA", type=Path, required=True, help="to score on")
    add_result_arguments(parser, report=False)
    add_training_arguments(parser)
    add_data_arguments(parser)


def execute(arguments: argparse.Namespace) -> int:
    options = options_from(arguments)
    kind, test_kind = kind_of(arguments.data, options), kind_of(arguments.test, options)
    if kind != test_kind:
        raise InputError(
            f"{arguments.data} is {kind} data, but {arguments.test} is {test_kind} data"
        )
    deliver(commands_for(kind, options).compare(arguments.data, arguments.test, options), arguments)
    return 0
