"""Parses the command line, calls one command and turns errors into one line and a status."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from edgecombo_runtime.commands import inspect, listen, profile, run
from edgecombo_runtime.errors import EdgecomboError
from edgecombo_runtime.text import for_terminal

# Each module has HELP, add_arguments(parser) and execute(arguments) -> exit status.
COMMANDS = {"run": run, "listen": listen, "profile": profile, "inspect": inspect}


class _ShowVersion(argparse.Action):
    """Looks the version up only when asked, since that takes longer than loading a model."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import distributions

        # The full package holds the runtime's code too.
        found = (each for name in (parser.prog, "edgecombo") for each in distributions(name=name))
        print(parser.prog, next((each.version for each in found), "(not installed)"))
        parser.exit()


def dispatch(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label such as ʃ has no place in ASCII, or in the code page of a pipe on Windows.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = arguments.execute(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has what it wants. Python would complain while flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (EdgecomboError, OSError) as error:
        print(f"{parser.prog}: {for_terminal(error)}", file=sys.stderr)
        return error.exit_status if isinstance(error, EdgecomboError) else 2
    return status


def build_parser(
    program: str, description: str, commands: dict[str, ModuleType]
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=program, description=description)
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in commands.items():
        subparser = subparsers.add_parser(name, help=command.HELP, description=command.HELP)
        command.add_arguments(subparser)
        subparser.set_defaults(execute=command.execute)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    description = "Run, profile and inspect edgecombo models."
    return dispatch(build_parser("edgecombo-runtime", description, COMMANDS), argv)
