"""`profile`: measure a model on this machine, and exit with 1 if it misses its budget."""

import argparse
from pathlib import Path

from edgecombo_runtime.commands.facts import add_model_arguments, print_facts
from edgecombo_runtime.profiling.limits import add_limit_arguments, parse_limits

HELP = "Measure a model's time and memory against its budget."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--audio", type=Path, metavar="FILE", help="use a recording as the input")
    parser.add_argument("--seconds", type=float, default=2, help="how long to measure (default: 2)")
    parser.add_argument(
        "--paced",
        action="store_true",
        help="one call every 10 ms, as from a microphone; counts missed deadlines and CPU share",
    )
    add_limit_arguments(parser.add_argument)


def execute(arguments: argparse.Namespace) -> int:
    from edgecombo_runtime.profiling.measuring import measure, profile_lines

    profile = measure(
        arguments.model,
        parse_limits(vars(arguments)),
        engine=arguments.engine,
        audio=arguments.audio,
        seconds=arguments.seconds,
        paced=arguments.paced,
    )
    print_facts(profile, profile_lines(profile), arguments.json)
    return 0 if profile["within_budget"] else 1
